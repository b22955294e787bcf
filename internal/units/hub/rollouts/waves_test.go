package rollouts_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

// withFar adds the target far, of the tier prod, with the unit a/web. The target edge is the canary.
func (r *rig) withFar(allowed ...string) (stop func()) {
	stop = r.work("far", allowed...)
	r.create("web", "far")
	r.do("PATCH /targets", object{"name": "edge", "labels": object{"tier": "canary"}})
	r.do("PATCH /targets", object{"name": "far", "labels": object{"tier": "prod"}})
	return stop
}

// byFile has a short timeout, which for these bridges only bounds the wait for a worker that is offline.
func byFile(name, text string) object {
	return object{"name": name, "space": "a", "timeoutSeconds": 1, "waveFile": rollouts.WaveFile{Name: "waves.yaml", Text: text}}
}

// twoWaves takes more keys for the second.
func twoWaves(keys string) string {
	return "waves:\n- {name: canary, selector: tier=canary}\n- {name: prod, selector: tier=prod, " + keys + "}"
}

func (r *rig) wants(found rollouts.UnitRollout, states, message string) {
	r.Helper()
	var got []string
	for _, p := range found.Parts {
		got = append(got, p.Unit[2:]+" "+string(p.State))
	}
	if strings.Join(got, ", ") != states || !strings.Contains(found.Message, message) {
		r.Errorf("%s has %q and says %q; want %s, and %q", found.Name, got, found.Message, states, message)
	}
}

func (r *rig) unit(name string) (u *catalog.Unit) {
	r.Helper()
	var list catalog.Items[*catalog.Unit]
	if err := r.try("GET /units?space=a", nil, &list); err != nil {
		r.Fatal(err)
	}
	return catalog.Index(list.Items, func(u *catalog.Unit) string { return u.Name })[name]
}

func TestAFileOfWavesIsRefusedByItsLines(t *testing.T) {
	r := newRig(t)
	r.withFar()
	for _, c := range [][2]string{
		{"", "list its waves"},
		{"clusters: []", `unknown key "clusters" in a file of waves`},
		{twoWaves("soack: 1m"), `waves.yaml:3: unknown key "soack"`},
		{twoWaves("") + "\n- {name: typo, selector: tier=prd}", `waves.yaml:4: wave "typo" selects no cluster`},
		{"waves: [{name: canary, selector: tier=canary}]", `cluster "far" is in no wave`},
		{twoWaves("checks: [{cel: {apiVersion: v1, kind: Secret, expression: 'true'}}]"), "cannot read Secrets"},
		{twoWaves("checks: [{http: {url: 'http://ada:sesame@127.0.0.1'}}]"), "the hub would show the URL's user and password"},
		{twoWaves("checks: [{http: {url: 'http://127.0.0.1', headers: {Authorization: sesame}}}]"), "would show header Authorization"},
		{"#" + strings.Repeat("x", rollouts.MaxWaveFile), "may have 32 KiB"},
	} {
		r.refuses(start, byFile("one", c[0]), c[1])
	}
	r.refuses(start, object{"space": "a", "waves": []object{{"name": "all", "checks": []object{{"name": "own"}}}}}, "take no checks")
	r.refuses(start, object{"space": "a", "waves": []object{{"name": "all", "window": []object{{"from": "9", "to": "x"}}}}}, "bad window")
}

func TestAWorkerRunsOnlyTheChecksThatItAllows(t *testing.T) {
	var asked atomic.Value
	var broken atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Store(r.URL.Path); broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	r := newRig(t)
	r.withFar(server.URL)
	check := func(more string) string {
		return "checks: [{name: smoke, http: {url: '" + server.URL + "/${wave}/${context}/${labels.tier}', " + more + "}}]"
	}
	for i, c := range []struct{ text, lacks string }{
		{"waves: [{name: all, " + check("") + "}]", server.URL},
		{twoWaves(check("headers: {Authorization: '${env.HOME}'}")), "env.HOME"},
		{twoWaves(check("headers: {Host: other.test}")), "http://other.test"},
		{twoWaves(check("caFile: ./ca.pem")), "./ca.pem"},
		{twoWaves("checks: [{name: smoke, command: [./smoke.sh]}]"), "./smoke.sh"},
	} {
		name := r.do(start, byFile(fmt.Sprint("refused-", i), c.text)).Name
		r.wants(r.reaches(name, rollouts.Aborted, "<nil> <nil>"), "app "+[]string{"failed", "unchanged"}[min(i, 1)]+", db unchanged, web "+
			[]string{"unchanged", "failed"}[min(i, 1)], "--allow-check "+c.lacks)
	}
	if asked.Load() != nil {
		t.Fatal("a check was sent, though its rollout was refused")
	}

	r.do(start, byFile("one", twoWaves(check(""))))
	r.reaches("one", rollouts.Committed, "V=1 V=1")
	if asked.Load() != "/prod/far/prod" {
		t.Errorf("the check asked for %v", asked.Load())
	}
	broken.Store(true)
	r.edit("app", "V=2", 1)
	r.edit("web", "V=2", 1)
	r.do(start, byFile("two", twoWaves(check(""))))
	r.wants(r.reaches("two", rollouts.Aborted, "V=1 V=1"), "app reverted, web failed", "check smoke of wave prod failed on a/web: GET")
}

func TestAHeldFailureIsTriedAgainByAResume(t *testing.T) {
	r := newRig(t)
	r.edit("db", "V=bad", 1)
	r.do(start, object{"name": "one", "space": "a", "waves": []any{canary}, "hold": true})
	r.wants(r.reaches("one", rollouts.Waiting, "V=1 <nil>"), "app in place, db failed",
		"It is halted at wave rest, and held as it is.\nwave rest failed on a/db: it is refused")
	r.lenient.Store(true)
	r.do(start+"/one/resume", object{})
	r.reaches("one", rollouts.Committed, "V=1 V=bad")
}

func TestAGateWantsAnotherPersonEvenIfItsWaveHasNoChange(t *testing.T) {
	r := newRig(t)
	r.withFar()
	r.do(start, object{"name": "one", "units": []string{"a/app", "a/db"}})
	r.reaches("one", rollouts.Committed, "V=1 V=1")
	as := func(name string) *rig {
		var made struct{ Token string }
		if err := r.try("POST /tokens", object{"name": name, "rights": []object{{"scope": "*", "verbs": []string{"unit.*", "target.use"}}}},
			&made); err != nil {
			t.Fatal(err)
		}
		config := workertest.Hub(r.config.Hubs[0], made.Token)
		client, _ := hubclient.New(config.Hubs, config.Token, nil)
		return &rig{T: t, client: client}
	}
	ada, bob := as("ada"), as("bob")
	ada.do(start, byFile("two", "waves: [{name: canary, selector: tier=canary, approval: true, preventSelfApproval: true},\n"+
		"  {name: prod, selector: tier=prod}]"))
	r.wants(r.reaches("two", rollouts.Waiting, "V=1 V=1"), "web waiting", "approval of wave canary, by someone other than its author")
	ada.refuses(start+"/two/approve", object{}, "knows you as ada, who started rollout two")
	// Whoever made ada's token may be ada.
	r.refuses(start+"/two/approve", object{}, "other than the author")
	bob.do(start+"/two/approve", object{})
	if given := r.reaches("two", rollouts.Committed, "V=1 V=1").Approvals; len(given) != 1 || given[0].Actor != "bob" {
		t.Errorf("it has the approvals %v", given)
	}
}

func TestAWaveWaitsForItsWindow(t *testing.T) {
	r := newRig(t)
	r.withFar()
	window := func(opens time.Duration) string {
		from := time.Now().UTC().Add(opens)
		return twoWaves(fmt.Sprintf("window: {from: %q, to: %q}", from.Format(time.TimeOnly), from.Add(time.Hour).Format(time.TimeOnly)))
	}
	r.do(start, byFile("shut", window(5*time.Hour)))
	r.wants(r.reaches("shut", rollouts.Waiting, "V=1 V=1"), "app in place, db in place, web waiting", "waits for the window of wave prod")
	r.do(start+"/shut/abort", object{})
	r.reaches("shut", rollouts.Aborted, "<nil> <nil>")
	r.do(start, byFile("soon", window(3*time.Second)))
	r.reaches("soon", rollouts.Committed, "V=1 V=1")
}

func TestUnitsThatLagCatchUpToTheLastCommitOnly(t *testing.T) {
	r := newRig(t)
	stop := r.withFar()
	r.create("front", "far")
	r.do("POST /links", object{"unit": "a/front", "needs": "a/web"})
	stop()
	lagging := func(name string) object {
		return object{"name": name, "space": "a", "timeoutSeconds": 1, "waves": []rollouts.WaveSpec{{Name: "all", Pace: releases.Pace{Lag: 1}}}}
	}
	r.do(start, byFile("strict", twoWaves("")))
	r.wants(r.reaches("strict", rollouts.Aborted, "<nil> <nil>"), "app unchanged, db unchanged, web failed, front failed",
		"to go on without 1 of the 2 clusters")

	// One target lags, however many units and steps it has.
	r.do(start, lagging("one"))
	r.wants(r.reaches("one", rollouts.Committed, "V=1 V=1"), "app committed, db committed, web behind, front behind", "without far")
	if state := r.unit("web").State(); state != "behind" {
		t.Errorf("the unit is %s", state)
	}
	r.edit("web", "V=2", 1)
	r.do(start, object{"name": "two", "units": []string{"a/web"}, "timeoutSeconds": 1, "tolerate": 1})
	r.reaches("two", rollouts.Committed, "V=1 V=1")
	r.edit("web", "V=3", 2)
	r.do(start, lagging("rolled-back"))
	r.reaches("rolled-back", rollouts.Committed, "V=1 V=1")
	r.reaches(r.do(start+"/rolled-back/rollback", object{}).Name, rollouts.Committed, "V=1 V=1")
	r.edit("web", "V=4", 3)
	r.edit("db", "V=bad", 1)
	r.do(start, lagging("aborted"))
	r.reaches("aborted", rollouts.Aborted, "V=1 V=1")

	r.work("far")
	workertest.Until(r, func() bool { return r.unit("front").State() == "live" })
	order := map[any]any{}
	for unit, number := range r.applied.Range {
		if text := unit.(string); strings.HasPrefix(text, "web") || strings.HasPrefix(text, "front") {
			order[unit] = number
		}
	}
	if web, ok := order["web V=2"].(int64); !ok || len(order) != 2 || web > order["front V=1"].(int64) || r.unit("web").Behind != nil {
		t.Errorf("the worker has applied %v, want web V=2 and then front V=1", order)
	}
	r.wants(r.do("GET /rollouts/two", nil), "web committed", "")
}

func TestATargetIsCheckedEvenIfTheLastStepHasNoneOfItsUnits(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/near" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	r := newRig(t)
	r.withFar(server.URL)
	r.work("near", server.URL)
	r.create("cache", "near")
	r.do("POST /links", object{"unit": "a/web", "needs": "a/cache"})
	request := byFile("one", "waves: [{name: all, checks: [{http: {url: '"+server.URL+"/${context}'}}]}]")
	delete(request, "space")
	request["units"] = []string{"a/web", "a/cache"}
	r.do(start, request)
	r.wants(r.reaches("one", rollouts.Aborted, "<nil> <nil>"), "cache reverted, web reverted", "failed on target near")
}

func TestAWorkerThatIsCutOffInAStageAbortsItAndCatchesUp(t *testing.T) {
	r, steps := newRig(t), make(chan string, 10)
	staging := func(hangs bool) (stop func()) {
		do := func(_ worker.ActionType, link workertest.Link, p workertest.Payload) error {
			params, err := bridge.Params[worker.ApplyParams](p.ExtraParams)
			if err != nil || p.DryRun {
				return err
			}
			steps <- fmt.Sprint(cmp.Or(params.Rollout, &worker.RolloutStep{Step: "Apply"}).Step, " ", p.RevisionNum)
			if hangs {
				<-link.Context().Done()
			}
			return link.Context().Err()
		}
		return workertest.Start(r, &worker.Connector{Name: "far", Hub: r.config, Log: slog.New(slog.DiscardHandler),
			Bridges: []worker.BridgeWorker{&workertest.Bridge{Target: "far", Undo: worker.UndoStaged, Do: do}}})
	}
	stop := staging(true)
	r.create("web", "far")
	r.do(start, byFile("one", "waves: [{name: all, lag: 1}]"))
	got := []string{<-steps}
	stop()
	r.wants(r.reaches("one", rollouts.Committed, "V=1 V=1"), "app committed, db committed, web behind", "without far")
	staging(false)
	workertest.Until(r, func() bool { return r.unit("web").State() == "live" })
	for len(steps) > 0 {
		got = append(got, <-steps)
	}
	if want := "Stage 1, Abort 0, Apply 1"; strings.Join(got, ", ") != want {
		t.Errorf("the worker was sent %q, want %s", got, want)
	}
}
