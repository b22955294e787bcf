package hub_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

// The sample was written by the hub and the worker of commit 5bb1c31, which had a real cluster. It is never written again.
func TestRolloutsThatAnEarlierHubHasParkedFinish(t *testing.T) {
	t.Parallel()
	const dir = "testdata/parked-rollouts"
	var stored storedHub
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "answers.json"))), &stored))
	visit(t, stored.config(dir, unpackDatabase(t, dir)), func(s site) {
		for path, want := range stored.Answers {
			for _, fault := range lacks(path, want, s.answer(path)) {
				t.Error(fault)
			}
		}
		var mu sync.Mutex
		var steps []string
		note := func(_ worker.ActionType, _ workertest.Link, p workertest.Payload) error {
			var params worker.ApplyParams
			err := json.Unmarshal(p.ExtraParams, &params)
			mu.Lock()
			defer mu.Unlock()
			if params.Rollout != nil && p.RevisionNum == 2 {
				steps = append(steps, string(params.Rollout.Step)+" "+p.UnitSlug)
			}
			return err
		}
		defer workertest.Start(t, &worker.Connector{Name: "edge", Hub: workertest.Hub(s.url, hubtest.AdminToken),
			Log: slog.New(slog.DiscardHandler), Bridges: []worker.BridgeWorker{&workertest.Bridge{Target: "east", Do: note}}})()
		for name, order := range map[string]string{"gated": "approve", "paused": "resume"} {
			s.expect(200, "", hubtest.AdminToken, "POST /v1alpha1/rollouts/"+name+"/"+order, "{}")
			workertest.Until(t, func() bool { return s.answer("/rollouts/" + name).(map[string]any)["status"] == "Committed" })
		}
		mu.Lock()
		defer mu.Unlock()
		if got, want := slices.Compact(slices.Sorted(slices.Values(steps))), []string{"Commit app", "Commit cache", "Commit db", "Commit web",
			"Stage app", "Stage cache", "Stage db", "Stage web"}; !slices.Equal(got, want) {
			t.Errorf("the worker was sent %q, want %q", got, want)
		}
	})
}
