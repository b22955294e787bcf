package rollouts_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

func hotfix(name string, units ...string) object {
	return object{"name": name, "units": units, "supersede": true}
}

// parks commits V=1, and leaves the rollout "parked" with V=2 in place for app and db, and still to come for web.
func (r *rig) parks() {
	r.withFar()
	r.do(start, request("one"))
	r.reaches("one", rollouts.Committed, "V=1 V=1")
	for _, unit := range []string{"app", "db", "web"} {
		r.edit(unit, "V=2", 1)
	}
	r.do(start, byFile("parked", twoWaves("approval: true")))
	if found := r.reaches("parked", rollouts.Waiting, "V=2 V=2"); found.Word() != "parked" || len(found.Passed()) != 1 {
		r.Errorf("it is %s, and has passed %v", found.Word(), found.Passed())
	}
}

func (r *rig) ends(name string) (found rollouts.UnitRollout) {
	defer func() { r.Logf("%s is %s: %s", name, found.Status, found.Message) }()
	workertest.Until(r, func() bool {
		found = r.do("GET /rollouts/"+name, nil)
		return found.Status.Final()
	})
	return found
}

func TestAHotfixTakesItsUnitsOverAndTheOthersAreReverted(t *testing.T) {
	r := newRig(t)
	r.parks()
	r.edit("app", "V=3", 2)
	r.applied.Delete("app V=1")
	r.refuses(start, object{"units": []string{"a/app"}}, "is in rollout parked")

	// It takes the right to abort the other, which has a second target.
	var made struct{ Token string }
	rights := []object{{"scope": "a", "verbs": []string{"unit.*"}}, {"scope": "edge", "verbs": []string{"target.use"}}}
	if err := r.try("POST /tokens", object{"name": "ada", "rights": rights}, &made); err != nil {
		t.Fatal(err)
	}
	client, _ := hubclient.New(r.config.Hubs, workertest.Hub("", made.Token).Token, nil)
	(&rig{T: t, client: client}).refuses(start, hotfix("fix", "a/app"), "far")

	for _, dryRun := range []bool{true, false} {
		fix := hotfix("fix", "a/app")
		fix["dryRun"] = dryRun
		started := r.do(start, fix)
		if got, want := fmt.Sprint(started.Parts[0].From, started.Overtakes), "1 [{parked [a/db] [] [a/web]}]"; got != want {
			t.Errorf("with dryRun %v it goes from, and overtakes, %s; want %s", dryRun, got, want)
		}
	}
	old := r.ends("parked")
	r.wants(old, "app overtaken, db reverted, web unchanged", "It was superseded by rollout fix, by admin.")
	r.reaches("fix", rollouts.Committed, "V=3 V=1")
	if _, back := r.applied.Load("app V=1"); back || old.Word() != "overtaken" {
		t.Errorf("the old one is %s, and app went back on its way to the hotfix: %v", old.Word(), back)
	}
	r.reaches(r.do(start+"/fix/rollback", object{}).Name, rollouts.Committed, "V=1 V=1")
}

func TestAHotfixThatFailsReturnsToTheLastCommit(t *testing.T) {
	r := newRig(t)
	r.parks()
	r.do("POST /links", object{"unit": "a/db", "needs": "a/app"})
	r.refuses(start, hotfix("fix", "a/db"), "would be reverted with rollout parked; select it too")

	// One that cannot be planned disturbs nothing.
	refused := byFile("refused", "waves: [{name: all, checks: [{command: [./smoke.sh]}]}]")
	refused["supersede"] = true
	r.do(start, refused)
	r.reaches("refused", rollouts.Aborted, "V=2 V=2")
	r.reaches("parked", rollouts.Waiting, "V=2 V=2")

	// It never gets to db, and reverts that too.
	r.edit("app", "V=bad", 2)
	r.do(start, hotfix("fix", "a/app", "a/db"))
	r.wants(r.reaches("fix", rollouts.Aborted, "V=1 V=1"), "app failed, db reverted", "it is refused")
	r.wants(r.ends("parked"), "app overtaken, db overtaken, web unchanged", "")
}

func TestAHotfixInterruptsAStageAndAbortsItOnceItsWorkerIsBack(t *testing.T) {
	r, steps := newRig(t), make(chan string, 20)
	staging := func() (stop func()) {
		do := func(_ worker.ActionType, link workertest.Link, p workertest.Payload) error {
			params, err := bridge.Params[worker.ApplyParams](p.ExtraParams)
			if err != nil || p.DryRun {
				return err
			}
			step := params.Rollout
			steps <- fmt.Sprint(step.Step, " ", step.Name, " ", step.Supersede)
			if step.Step == worker.StepStage {
				<-link.Context().Done()
			}
			return link.Context().Err()
		}
		return workertest.Start(r, &worker.Connector{Name: "far", Hub: r.config, Log: slog.New(slog.DiscardHandler),
			Bridges: []worker.BridgeWorker{&workertest.Bridge{Target: "far", Undo: worker.UndoStaged, Do: do}}})
	}
	stop := staging()
	r.create("web", "far")
	r.do(start, hotfix("one", "a/web"))
	got := []string{<-steps}
	r.do(start, hotfix("two", "a/web"))
	got = append(got, <-steps)
	stop()
	workertest.Until(r, func() bool {
		var list catalog.Items[catalog.Worker]
		return r.try("GET /workers", nil, &list) == nil && slices.ContainsFunc(list.Items, func(w catalog.Worker) bool { return !w.Online })
	})

	r.edit("db", "V=bad", 1)
	last := hotfix("three", "a/web", "a/db")
	last["timeoutSeconds"], last["waves"] = 1, []rollouts.WaveSpec{{Name: "all", Pace: releases.Pace{Lag: 1}}}
	r.do(start, last)
	r.wants(r.ends("three"), "db failed, web owes its revert", "")
	staging()
	workertest.Until(r, func() bool { return r.unit("web").Behind == nil })
	for len(steps) > 0 {
		got = append(got, <-steps)
	}
	if want := "Stage one false, Stage two true, Abort two false, Abort one false"; strings.Join(got, ", ") != want {
		t.Errorf("the worker was sent %q, want %s", got, want)
	}
}
