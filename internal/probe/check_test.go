package probe

import (
	"runtime"
	"testing"
)

func TestAnAllowedProgramDoesNotGetTheWorkersToken(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	t.Setenv("LOCKSTEP_TOKEN", "sesame")
	vars := Vars{"context": "east"}
	check := WaveCheck{Command: &Command{Argv: []string{"sh", "-c", `test "$LOCKSTEP_TOKEN/$LOCKSTEP_CONTEXT" = /east`}}}
	admitted, err := Allowed{"sh"}.Admit(check, vars)
	if err == nil {
		err = admitted.Run(t.Context(), vars)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestOnlyAnOriginIsAllowedAsAURL(t *testing.T) {
	for entry, valid := range map[string]bool{"https://a.test:9090": true, "/bin/smoke": true, "env.TOKEN": true,
		"https://a.test/health": false, "https://me@a.test": false, "ftp://a.test": false, "": false, "/bin/${wave}": false} {
		if err := (Allowed{entry}).Validate(); (err == nil) != valid {
			t.Errorf("%q gave %v", entry, err)
		}
	}
}
