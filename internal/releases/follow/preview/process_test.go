package preview

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAPreviewGetsNoTokenForTheHub(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lockstep.yaml")
	if err := os.WriteFile(path, []byte("# ${env.LOCKSTEP_TOKEN} ${env.LOCKSTEP_TOKEN_FILE} ${env.REGION}"), 0o600); err != nil {
		t.Fatal(err)
	}
	p := &Previewer{Environment: []string{"LOCKSTEP_TOKEN=a", "LOCKSTEP_TOKEN_FILE=b", "REGION=eu"}}
	got := p.variablesIn(path)
	if !maps.Equal(got, map[string]string{"REGION": "eu"}) || slices.ContainsFunc(p.Environment, settings.MatchString) {
		t.Errorf("it gets the variables %v, or takes one for a setting", got)
	}
}
