package rollouts_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/lease"
	"github.com/lockstep-fleet/lockstep/worker"
)

type object = map[string]any

// rig is a hub with the units a/app and a/db, and a worker that refuses the data "V=bad".
type rig struct {
	*testing.T
	client *hubclient.Client
	// target has the data of each unit that the worker has applied.
	target sync.Map
	// applied has each UNIT DATA that was ever applied, with its number in their order.
	applied sync.Map
	count   atomic.Int64
	// lenient lets bad data through.
	lenient atomic.Bool
	config  lease.Config
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, config: workertest.Hub(hubtest.Start(t, hub.Config{}).URL, hubtest.AdminToken)}
	r.client, _ = hubclient.New(r.config.Hubs, r.config.Token, nil)
	r.work("edge")
	r.do("POST /spaces", object{"name": "a"})
	r.create("app", "edge")
	r.create("db", "edge")
	return r
}

// work starts a worker with one target, of the same name.
func (r *rig) work(name string, allowed ...string) (stop func()) {
	return workertest.Start(r, &worker.Connector{Name: name, Hub: r.config, Log: slog.New(slog.DiscardHandler),
		Bridges: []worker.BridgeWorker{&workertest.Bridge{Target: name, Do: r.deliver, Checks: bridge.Checks{Allowed: allowed}}}})
}

func (r *rig) create(name, target string) {
	unit := object{"name": name, "format": "env", "data": "V=1", "target": target}
	workertest.Until(r, func() bool { return r.try("POST /spaces/a/units", unit, nil) == nil })
}

func (r *rig) deliver(action worker.ActionType, _ workertest.Link, p workertest.Payload) error {
	switch {
	case p.DryRun:
	case action == worker.ActionDestroy:
		r.target.Delete(p.UnitSlug)
	case strings.Contains(string(p.Data), "bad") && !r.lenient.Load():
		return errors.New("it is refused")
	case action == worker.ActionApply:
		r.target.Store(p.UnitSlug, strings.TrimSpace(string(p.Data)))
		r.applied.Store(p.UnitSlug+" "+strings.TrimSpace(string(p.Data)), r.count.Add(1))
	}
	return nil
}

func (r *rig) try(route string, in, out any) error {
	method, path, _ := strings.Cut(route, " ")
	return r.client.Do(r.Context(), method, "/v1alpha1"+path, in, out)
}

func (r *rig) do(route string, in any) (answer rollouts.UnitRollout) {
	r.Helper()
	var out any
	if strings.Contains(route, "/rollouts") {
		out = &answer
	}
	if err := r.try(route, in, out); err != nil {
		r.Fatalf("%s: %v", route, err)
	}
	return answer
}

func (r *rig) refuses(route string, in any, text string) {
	r.Helper()
	if err := r.try(route, in, nil); err == nil || !strings.Contains(err.Error(), text) {
		r.Errorf("%s %v gave %v, want %q", route, in, err, text)
	}
}

func (r *rig) edit(unit, data string, base int) {
	r.do("PATCH /spaces/a/units/"+unit, object{"data": data, "baseRevisionNum": base})
}

// reaches waits for a rollout to rest, and checks how, and what app and db then have on the target.
func (r *rig) reaches(name string, status rollouts.Status, data string) (found rollouts.UnitRollout) {
	r.Helper()
	workertest.Until(r, func() bool {
		found = r.do("GET /rollouts/"+name, nil)
		return found.Status.Final() || found.Status == status
	})
	app, _ := r.target.Load("app")
	db, _ := r.target.Load("db")
	if got := fmt.Sprint(app, " ", db); found.Status != status || got != data {
		r.Fatalf("%s is %s with %s, want %s with %s: %s", name, found.Status, got, status, data, found.Message)
	}
	return found
}

const start = "POST /rollouts"

var canary = rollouts.WaveSpec{Name: "canary", Where: "name = 'app'"}

func request(name string, waves ...rollouts.WaveSpec) object {
	return object{"name": name, "space": "a", "waves": waves}
}

func TestAFailureInTheLastWaveUndoesTheFirst(t *testing.T) {
	r := newRig(t)
	r.do(start, request("one"))
	r.reaches("one", rollouts.Committed, "V=1 V=1")
	r.edit("app", "V=2", 1)
	r.edit("db", "V=bad", 1)
	r.do(start, request("two", canary))
	if failed := r.reaches("two", rollouts.Aborted, "V=1 V=1").Failed; fmt.Sprint(failed) != "[a/db]" {
		t.Errorf("it blames %v", failed)
	}
	r.refuses(start+"/two/rollback", object{}, "only one that is Committed")
}

func TestAWaveWaitsForItsApprovalAndKeepsItsUnits(t *testing.T) {
	r := newRig(t)
	gated := rollouts.WaveSpec{Name: "prod", Pace: releases.Pace{Approval: true}}
	r.do(start, request("one", canary, gated))
	r.reaches("one", rollouts.Waiting, "V=1 <nil>")
	r.refuses(start, request("rival"), "rollout one")
	r.do(start+"/one/abort", object{})
	if by := r.reaches("one", rollouts.Aborted, "<nil> <nil>").AbortedBy; by != "admin" {
		t.Errorf("it was aborted by %q", by)
	}

	r.do(start, request("two", canary, gated))
	r.reaches("two", rollouts.Waiting, "V=1 <nil>")
	r.do(start+"/two/approve", object{})
	r.reaches("two", rollouts.Committed, "V=1 V=1")
}

func TestOnlyTheLatestChangeIsRolledBackAndOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.do(start, request("one"))
	r.reaches("one", rollouts.Committed, "V=1 V=1")
	r.edit("app", "V=2", 1)
	if two := r.do(start, request("two")); two.Units != 1 {
		t.Errorf("it has %d units, of which one has changed", two.Units)
	}
	r.reaches("two", rollouts.Committed, "V=2 V=1")
	r.refuses(start+"/one/rollback", object{}, "a/app has changed since")
	r.reaches(r.do(start+"/two/rollback", object{}).Name, rollouts.Committed, "V=1 V=1")
	r.refuses(start+"/two/rollback", object{}, "rolled back already")
}

func TestWavesFollowLinksAndEachMustTakeAUnit(t *testing.T) {
	r := newRig(t)
	r.do("POST /links", object{"unit": "a/app", "needs": "a/db"})
	r.refuses(start, request("one", canary), "a/app is linked to a/db, which is in a later wave")
	r.refuses(start, request("one", rollouts.WaveSpec{Name: "typo", Where: "name = 'ap'"}), `wave "typo" matches none`)
	r.refuses(start, request("one", canary, canary), `"canary" twice`)
	var got []string
	for _, part := range r.do(start, object{"name": "one", "space": "a", "dryRun": true}).Parts {
		got = append(got, part.Unit+" in "+part.Wave)
	}
	if want := "a/db in all, a/app in all (step 2)"; strings.Join(got, ", ") != want {
		t.Errorf("the plan has %q, want %s", got, want)
	}
	r.refuses("GET /rollouts/one", nil, "there is no rollout")
}
