package offline

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/window"
)

// Wave is a wave of a change, and its clusters.
type Wave struct {
	releases.Wave
	Clusters []string `json:"clusters"`
}

// Sorted orders each wave's clusters by name, since a plan promises no order among them.
func Sorted(waves []Wave) []Wave {
	waves = slices.Clone(waves)
	for i, wave := range waves {
		waves[i].Clusters = slices.Sorted(slices.Values(wave.Clusters))
	}
	return waves
}

// SameWaves compares the waves of a saved plan with those that a change has now.
func SameWaves(saved, now []Wave) bool { return slices.EqualFunc(saved, Sorted(now), sameWave) }

func sameWave(a, b Wave) bool {
	// In format 1, a name with a comma in it cannot be told from two.
	sameNames := func(a, b []string) bool { return strings.Join(a, ", ") == strings.Join(b, ", ") }
	return a.Name == b.Name && a.Soak == b.Soak && a.MaxParallel == b.MaxParallel && a.Window.String() == b.Window.String() &&
		a.Approval == b.Approval && a.PreventSelfApproval == b.PreventSelfApproval && a.Lag == b.Lag &&
		sameNames(a.Clusters, b.Clusters) && sameNames(a.Checks, b.Checks)
}

// ReadWaves reads those of a saved plan. Format 1 has a sentence for each.
func ReadWaves(stored json.RawMessage) (waves []Wave, err error) {
	var sentences string
	if json.Unmarshal(stored, &sentences) != nil {
		err = json.Unmarshal(stored, &waves)
		return waves, err
	}
	for sentence := range strings.SplitSeq(sentences, "\n") {
		wave, ok := parseWave(sentence)
		if !ok {
			return nil, errors.New("not a wave")
		}
		waves = append(waves, wave)
	}
	return waves, nil
}

var (
	waveSentence = regexp.MustCompile(`^Wave (.+?): (.*?)(; needs approval)?(?:; starts only (.+?))?(?:; (\d+) at a time)?` +
		`(?:; soaks for (\S+))?(?:; checks (.+))?\.$`)
	windowPhrase = regexp.MustCompile(`(?:daily|(\S+)) ([\d:]+)-([\d:]+) (\S+)`)
)

func parseWave(sentence string) (wave Wave, ok bool) {
	m := waveSentence.FindStringSubmatch(sentence)
	if m == nil {
		return wave, false
	}
	list := func(text, separator string) []string {
		if text == "" {
			return nil
		}
		return strings.Split(text, separator)
	}
	wave.Name, wave.Clusters, wave.Approval, wave.Checks = m[1], list(m[2], ", "), m[3] != "", list(m[7], ", ")
	for _, w := range windowPhrase.FindAllStringSubmatch(m[4], -1) {
		wave.Window = append(wave.Window, window.Window{Days: list(w[1], ","), From: w[2], To: w[3], Zone: w[4]})
	}
	// A gate that is not there is zero.
	wave.MaxParallel, _ = strconv.Atoi(m[5])
	wave.Soak, _ = time.ParseDuration(m[6])
	return wave, true
}
