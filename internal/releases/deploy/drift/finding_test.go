package drift

import (
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
)

func TestFinding(t *testing.T) {
	fight := strings.Repeat("drift=found repair=repaired 10s ", freeRepairs) + "drift=fight "
	// A step is a time that passes, or an event and what it reports. At "due" and "early" a repair is or is not to be made.
	for name, script := range map[string]string{
		"repaired":            "drift=found drift= due repair=repaired match= 3m spent",
		"undone by hand":      "drift=found match=gone match=",
		"reported once":       "blocked=reported early blocked= match=gone",
		"a freeze is lifted":  "blocked=reported 1h drift=found due repair=repaired",
		"deleted in time":     "going= early 5s drift=found due",
		"held by a finalizer": "going= 29s going= 1s going=reported",
		"failing":             "drift=found fail= early 1s due fail= fail= fail=failed 1s drift= early 1s due fail= repair=repaired",
		"seldom is no fight":  strings.Repeat("drift=found due repair=repaired 3m ", 2*freeRepairs),
		"the pause doubles":   fight + "early 1s due repair= drift= 1s early 1s due repair= drift= 3s early 1s due",
		"the fight ends":      fight + "1s repair= match= 29s match= 1s match=gone 3m drift=found due",
		"the other gives in":  fight + "match= 30s match=gone",
		"it flares up":        fight + "1s repair= 30s match=gone 5s drift=fight early",
	} {
		f, now := &finding{}, time.Now()
		for i, step := range strings.Fields(script) {
			event, want, _ := strings.Cut(step, "=")
			got, holds := State(""), true
			switch event {
			case "drift":
				got = f.drifted(planner.Deviation{}, now, now)
			case "blocked":
				got = f.drifted(planner.Deviation{Blocked: "frozen"}, now, now)
			case "going":
				got = f.drifted(planner.Deviation{Blocked: "being deleted", Terminating: true}, now, now)
			case "repair":
				got = f.wasRepaired(now)
			case "fail":
				got = f.failed(now.String(), now)
			case "match":
				got = f.matches(now)
			case "due", "early":
				holds = f.needsRepair(now) == (event == "due")
			case "spent":
				holds = f.spent(now)
			default:
				passed, err := time.ParseDuration(step)
				now, holds = now.Add(passed), err == nil
			}
			if !holds || got != State(want) {
				t.Errorf("%s: step %d, %s, does not hold; it reports %q", name, i+1, step, got)
				break
			}
		}
	}
}
