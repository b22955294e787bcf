package substitute

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestAnEncryptedValueStaysSecretOnceFilledIn(t *testing.T) {
	var r Run
	const secret = "db://hunter-two${Xq9}@${HOST}"
	err := r.Set(map[string]string{"HOST": "db"}, false)
	_, failure := r.YAML([]byte("url: " + secret))
	r.Follow([]string{secret})
	if err != nil || failure != nil || !slices.Contains(r.Sensitive(), "db://hunter-two@db") {
		t.Errorf("got %q, %v, %v", r.Sensitive(), err, failure)
	}
	if warnings := r.Warnings(); len(warnings) != 1 || strings.Contains(warnings[0], "Xq9") {
		t.Errorf("got %q", warnings)
	}
}

func TestWhatIsInsertedHasALimit(t *testing.T) {
	var r Run
	err := r.Set(map[string]string{"A": strings.Repeat("a", 1<<20)}, false)
	if _, failure := r.YAML([]byte(strings.Repeat("${A}", 65))); err != nil || !errors.Is(failure, errTooLarge) {
		t.Errorf("got %v, %v", err, failure)
	}
}
