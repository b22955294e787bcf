package offline

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/window"
)

func TestTheWavesOfFormat1AreReadAsFields(t *testing.T) {
	stored, _ := json.Marshal("Wave canary: east.\n" +
		"Wave prod: a, b; c, kind.local; needs approval; starts only mon-thu,sat 09:00-16:00 Europe/Berlin or daily 22:00-02:00:30 UTC; " +
		"2 at a time; soaks for 1.5s; checks errors, latency.\n" +
		"Wave last: west; soaks for 5m0s.")
	want := []Wave{
		{releases.Wave{Name: "canary"}, []string{"east"}},
		{releases.Wave{Name: "prod", Approval: true, MaxParallel: 2, Soak: 1500 * time.Millisecond, Checks: []string{"errors", "latency"},
			Window: window.Schedule{
				{Days: []string{"mon-thu", "sat"}, From: "09:00", To: "16:00", Zone: "Europe/Berlin"}, {From: "22:00", To: "02:00:30"},
			}}, []string{"a, b; c", "kind.local"}},
		{releases.Wave{Name: "last", Soak: 5 * time.Minute}, []string{"west"}},
	}
	waves, err := ReadWaves(stored)
	if err != nil || !slices.EqualFunc(waves, want, sameWave) {
		t.Fatalf("got %+v, %v", waves, err)
	}
	for name, change := range map[string]func(*Wave){
		"name": func(w *Wave) { w.Name = "other" }, "clusters": func(w *Wave) { w.Clusters = w.Clusters[:1] },
		"approval": func(w *Wave) { w.Approval = false }, "self-approval": func(w *Wave) { w.PreventSelfApproval = true },
		"window": func(w *Wave) { w.Window = w.Window[:1] }, "pace": func(w *Wave) { w.MaxParallel = 0 },
		"soak": func(w *Wave) { w.Soak = 0 }, "checks": func(w *Wave) { w.Checks = w.Checks[:1] },
	} {
		other := want[1]
		change(&other)
		if sameWave(waves[1], other) {
			t.Errorf("a wave with another %s passes for the saved one", name)
		}
	}
	for _, damaged := range []string{``, `"Wave"`, `7`} {
		if waves, err := ReadWaves(json.RawMessage(damaged)); err == nil {
			t.Errorf("%q is read as %+v", damaged, waves)
		}
	}
}
