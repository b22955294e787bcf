package console_test

import (
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

func preview(b *browsertest.Browser, function, arguments string) {
	b.Until(`document.querySelector("[name=function]").value = ` + browsertest.JSON(function))
	b.Until(`document.querySelector("[name=arguments]").value = ` + browsertest.JSON(arguments))
	b.Until(`globalThis.former = true`)
	b.Press("Preview")
	b.Until(`!globalThis.former`)
}

func pod(image string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: api\nspec:\n  containers:\n  - name: api\n    image: " + image + "\n"
}

func TestABulkEditKeepsItsFilterAndIsDelivered(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shop()
	r.ask("POST /spaces/prod/units", object{"name": "western", "format": "env", "data": "VERSION=1\n"}, nil)
	b := r.browser(admin)
	b.Open("/console/units?q=west")
	b.Press("Edit in bulk")
	preview(b, "set-string-path", "VERSION\n3")
	b.Sees("2 of 2 units would change")
	b.Press("prod/west")
	b.Sees("Revisions")
	b.Until("history.back() || true")
	holds(b, "[name=q]", "west")
	b.Until(`document.querySelector(".crumbs a").search.includes("q=west")`)
	preview(b, "set-string-path", "VERSION\n3")
	b.Press("Change 2 units")
	b.Sees("You have changed 2 units", "-VERSION=1", "+VERSION=3", "has no target")
	b.Until(`document.querySelector(".crumbs a").search.includes("q=west")`)
	if head := r.unit("prod/east").HeadRevisionNum; head != 2 {
		t.Errorf("a unit outside the filter is at revision %d", head)
	}
	r.edit("prod/west", "VERSION=4\n")
	b.Press("Apply…")
	b.Press("Apply 1 unit")
	b.Sees("nothing was done", "+VERSION=4")
	b.Press("Apply…")
	b.Press("Apply 1 unit")
	b.Sees("1 unit is queued", "Revision 4 is live")
	r.runs(1, 4)

	b.Open("/console/edit?where=" + url.QueryEscape("target != ''"))
	preview(b, "set-string-path", "VERSION\n5")
	b.Press("Change 2 units")
	b.Press("Start a rollout…")
	b.Fill("[name=canary]", "target = 'north'\r")
	b.Sees("matches none of the units")
	holds(b, "[name=canary]", "target = 'north'")
	b.Fill("[name=canary]", "target = 'east'\r")
	b.Sees("Approve wave rest")
	r.runs(5, 4)
}

func TestWhereFindsWhatRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.format = worker.ToolchainKubernetesYAML
	r.work("east", "east")
	r.ask("POST /spaces", object{"name": "prod"}, nil)
	r.ask("POST /spaces/prod/units", object{"name": "api", "data": pod("api:1"), "target": "east"}, nil)
	r.ask("POST /rollouts", object{"name": "first", "space": "prod"}, nil)
	r.await("first", rollouts.Committed)
	r.edit("prod/api", pod("api:2"))
	r.ask("POST /rollouts", object{"name": "second", "space": "prod"}, nil)
	r.await("second", rollouts.Committed)
	var undo rollouts.UnitRollout
	r.ask("POST /rollouts/second/rollback", object{}, &undo)
	r.await(undo.Name, rollouts.Committed)
	r.ask("POST /spaces/prod/units", object{"name": "draft", "data": pod("api:1")}, nil)
	r.ask("POST /spaces/prod/units", object{"name": "env", "format": "env", "data": "A=1\n"}, nil)

	b := r.browser(admin)
	b.Open("/console/units")
	b.Fill("[name=where]", "image = 'api:1'\r")
	b.Sees("prod/api", "searches what is live")
	b.Lacks("prod/draft")
	b.Press("Edit in bulk")
	preview(b, "set-image", "api\napi:3")
	b.Sees("1 of 1 unit would change", "prod/api")
	b.Open("/console/units?where=" + url.QueryEscape("image = 'api:1'"))
	b.Press("Search the heads")
	b.Sees("prod/draft", "searches the heads")
	b.Lacks("prod/api")
	b.Open("/console/units?where=" + url.QueryEscape("name = 'draft'"))
	b.Sees("prod/draft")

	// A block is one argument, and a unit of another format is passed over.
	b.Open("/console/edit")
	preview(b, "upsert-resource", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: added\ndata:\n  a: b\n")
	b.Sees("2 of 2 units would change", "+  name: added")
	preview(b, "set-annotation", "note\n|\n  a:\n    b: c\n\n  d: e\nPod/api")
	b.Sees("note:")
	b.Press("Change 2 units")
	b.Sees("You have changed 2 units")
	var found struct {
		Items []struct {
			Outputs []struct{ Values []struct{ Value string } }
		}
	}
	r.ask("POST /functions/run", object{"units": []string{"prod/api"},
		"functions": []object{{"FunctionName": "get-string-path", "Arguments": []object{{"Value": "metadata.annotations.note"}}}}}, &found)
	if got := fmt.Sprintf("%q", found.Items); !strings.Contains(got, `"a:\n  b: c\n\nd: e\n"`) {
		t.Errorf("the annotation is %s", got)
	}
}

func TestAnEarlierRevisionIsApprovedAndApplied(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shop()
	r.edit("prod/east", "VERSION=3\n")
	r.edit("prod/east", "VERSION=4\n")
	r.ask("POST /operations", object{"units": []string{"prod/east"}, "action": "Apply"}, nil)
	workertest.Until(t, func() bool { return r.unit("prod/east").LiveRevisionNum == 4 })
	r.ask("POST /spaces/prod/triggers", object{"name": "reviewed", "function": object{"FunctionName": "is-approved"}}, nil)
	r.agent(admin).page("/console/?only=approvals", "held by the gate reviewed")
	r.agent(admin).page("/console/units/prod/east?to=2", "You count as its author", "!>Approve<")
	b := r.browser(r.token("ada", "*"))
	b.Open("/console/units/prod/east")
	b.Press("Revision 3")
	b.Sees("Against what is live", "-VERSION=4")
	b.Press("Apply…")
	b.Press("Apply revision 3")
	b.Sees("is blocked by")
	b.Press("Approve")
	b.Sees("You have approved revision 3")
	b.Press("Apply…")
	b.Press("Apply revision 3")
	b.Sees("Revision 3 is live")
	r.runs(3, 1)
}

func TestAProposalIsWithdrawnOrAcceptedDespiteAConflict(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.ask("POST /spaces", object{"name": "prod"}, nil)
	r.ask("POST /spaces/prod/units", object{"name": "app", "format": "env", "data": "A=1\nB=1\n"}, nil)
	author := r.token("ada", "unit.read,unit.propose")
	for _, data := range []string{"A=2\nB=1\n", "A=3\nB=3\n", "A=4\nB=1\n"} {
		must(0, r.client(author).Do(t.Context(), "POST", "/v1alpha1/spaces/prod/units/app/proposals", object{"data": data}, nil))
	}
	r.edit("prod/app", "A=9\nB=1\n")
	b := r.browser(author)
	b.Open("/console/units/prod/app?proposal=1")
	b.Press("Withdraw")
	b.Sees("Proposal 1 is withdrawn")

	b = r.browser(admin)
	b.Open("/console/units/prod/app?proposal=2")
	b.Sees(`A: was "1"; local "9"; incoming "3"`)
	b.Press("Accept, keeping the head's values")
	b.Sees("Proposal 2 is in the head", "A=9", "+B=3")
	b.Press("Proposal 3")
	b.Press("Accept, with the proposal's values")
	b.Sees("Proposal 3 is in the head", "+A=4", "B=3")
}

func TestListsAreWholeAndInOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shop()
	r.seat()
	before := r.unit("prod/east").Operations
	r.ask("PATCH /spaces/prod", object{"driftSeconds": 1}, nil)
	for i := range 130 {
		r.ask("POST /organizations/ops/seats/lead/messages", object{"text": fmt.Sprint(i)}, nil)
	}
	b := r.browser(admin)
	b.Open("/console/seats/ops/lead?messages=pending")
	for next := 129; next >= 0; {
		b.Until(fmt.Sprintf(`document.querySelector(".said").innerText === "%d"`, next))
		next -= browsertest.Eval[int](b, `document.querySelectorAll(".said").length`)
		if next >= 0 {
			b.Until(`document.querySelector("[rel=next]").click() || true`)
		}
	}
	b.Until(`!document.querySelector("[rel=next]")`)

	// A check for drift is routine, and goes last in a worker's queue. It is listed until a later operation ends.
	workertest.Until(t, func() bool { return r.unit("prod/east").Operations > before })
	r.gate.Lock()
	defer r.gate.Unlock()
	r.ask("POST /operations", object{"units": []string{"prod/east"}, "action": "Apply"}, nil)
	b.Open("/console/units/prod/east")
	actions := browsertest.Eval[[]string](b, `[...document.querySelectorAll("tbody th")].map(e => e.innerText)`)
	if len(actions) < 2 || actions[0] != "Apply 2" || !strings.HasPrefix(actions[1], "Refresh") {
		t.Errorf("the latest operations are %q", actions)
	}
}

func TestTheAuditLogNamesWhoSteeredARollout(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shop()
	r.roll()
	r.await("second", rollouts.Waiting)
	ada := r.client(r.token("ada", "*"))
	order := func(path string, out any) {
		must(0, ada.Do(t.Context(), "POST", "/v1alpha1/rollouts/"+path, object{"reason": "errors"}, out))
	}
	order("second/abort", nil)
	r.await("second", rollouts.Aborted)
	// With a lag the hub has a part of its own, and an abort takes a second swap to settle that.
	r.ask("POST /rollouts", object{"name": "lagging", "space": "prod", "waves": []object{{"name": "all", "approval": true, "lag": 1}}}, nil)
	r.await("lagging", rollouts.Waiting)
	order("lagging/abort", nil)
	r.await("lagging", rollouts.Aborted)
	r.ask("POST /rollouts", object{"name": "third", "space": "prod", "waves": []object{{"name": "everyone", "approval": true}}}, nil)
	r.await("third", rollouts.Waiting)
	order("third/approve", nil)
	r.await("third", rollouts.Committed)
	var undo rollouts.UnitRollout
	order("third/rollback", &undo)

	b := r.browser(admin)
	b.Open("/console/audit?action=rollout.*")
	rows := browsertest.Eval[[]string](b,
		`[...document.querySelectorAll("tbody tr")].map(r => [0, 2, 3, 4].map(i => r.cells[i].innerText).join("|"))`)
	for _, want := range []string{"rollout.abort|ada|second|wave rest: errors", "rollout.aborted|ada|second|It was aborted by ada: errors",
		"rollout.approve|ada|third|wave everyone: errors", "rollout.rollback|ada|third|by rollout " + undo.Name + ": errors"} {
		if !slices.Contains(rows, want) {
			t.Errorf("the audit log lacks %q:\n%s", want, strings.Join(rows, "\n"))
		}
	}
	if all := strings.Join(rows, "\n"); strings.Count(all, "rollout.abort|ada|lagging") != 1 {
		t.Errorf("the audit log has one order more than once:\n%s", all)
	}
}

func TestAUnitsDriftIsShownByLine(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	workertest.Start(t, &worker.Connector{Name: "east", Hub: workertest.Hub(r.URL, admin), Log: slog.New(slog.DiscardHandler),
		Bridges: []worker.BridgeWorker{&workertest.Bridge{Target: "east",
			Do: func(action worker.ActionType, link workertest.Link, _ workertest.Payload) error {
				if action != worker.ActionRefresh {
					return nil
				}
				found := bridge.Outcome(worker.ActionResultRefreshAndDrifted, "PORT differs")
				found.Data = []byte("PORT=81\nKEY=newsesame\n")
				return bridge.Finish(link, found, worker.ActionResultRefreshFailed, nil)
			}}}})
	r.awaitTargets("east")
	r.ask("POST /spaces", object{"name": "prod"}, nil)
	r.ask("POST /spaces/prod/units",
		object{"name": "app", "format": "env", "data": "PORT=80\nKEY=oldsesame\n", "sensitive": []string{"oldsesame"}, "target": "east"}, nil)
	r.ask("POST /operations", object{"units": []string{"prod/app"}, "action": "Apply"}, nil)
	r.ask("POST /operations", object{"units": []string{"prod/app"}, "action": "Refresh", "dryRun": true}, nil)
	workertest.Until(t, func() bool { return r.unit("prod/app").Drift != "" })
	r.agent(admin).page("/console/units/prod/app", "-PORT=80", "PORT=81", "hidden, changed", "!sesame")
}
