//go:build unix

package e2e

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestStack_RollsATargetBackToARevisionThatItSkipped(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	// The ledger has never seen west, and the release that comes back is in no later revision.
	r.leave("west")
	r.lists(edges, "a", "gone")
	r.sets("a=1 gone=1")
	r.does("apply").exits(0)
	r.lists(edges, "a", "b")
	r.sets("a=2 b=2")
	r.does("apply --yes").exits(0)
	r.connect("west")
	r.awaitLevel(t)
	r.does("rollback 1 --yes").exits(0, "on 3 clusters")
	r.holds("a=1 gone=1", "a=1 gone=1", "a=1 gone=1")

	// Revision 5 takes a from 4, which it skips too, and gone from what it ran before.
	r.leave("west")
	r.lists(edges, "a", "b", "gone")
	r.sets("a=4 b=5")
	r.does("apply --only a").exits(0)
	r.does("apply --only b").exits(0)
	r.sets("a=6 b=6 gone=6")
	r.does("apply").exits(0)
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=6 b=6 gone=6", "a=6 b=6 gone=6")
	r.leave("west")
	r.does("rollback --yes").exits(0, "A target catches up when its worker is back.")
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=4 b=5 gone=1", "a=4 b=5 gone=1", "a=4 b=5 gone=1")
}

func TestStack_RollsBackWhatOnlyATargetThatIsAwayWasTold(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	r.lists(strings.Replace(edges, "{target: west, labels: {tier: edge}}, ", "", 1), "a")
	r.sets("a=1")
	r.does("apply").exits(0)
	own := strings.Replace(edges, "west, labels: {", "west, labels: {own: it, ", 1)
	r.lists(own, "a")
	r.sets("a=2 e=3")
	r.does("apply").exits(0)
	r.leave("west")
	r.lists(own, "a", "e, selector: own")
	r.does("apply").exits(0)
	r.does("rollback --yes").exits(0, "rollback to 2")

	// It came after revision 1, so that has nothing for it. It is not given what was rolled back, either.
	r.sets("a=5")
	r.does("apply").exits(0)
	r.does("rollback 1 --yes").exits(0, "Left out, and behind: west. The next apply catches up.")
	r.connect("west")
	r.does("status").exits(0, "behind: the next apply catches up")
	r.holds("a=1", "a=2", "a=1")
}

func TestStack_ATargetCatchesUpToASavedPlan(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	key := "LOCKSTEP_PLAN_KEY=" + strings.Repeat("k", 64)
	r.lists(edges, "a", "b")
	r.sets("a=1 b=1")
	r.does("apply").exits(0)

	r.leave("west")
	r.lists(edges, "a", "c")
	r.sets("a=planned-Xq9 c=2")
	r.does("plan --out plan.gz", key).exits(0, "left out: west")
	file, err := os.Open(filepath.Join(r.dir, "plan.gz"))
	r.user.check(err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	r.user.check(err)
	if text, _ := io.ReadAll(unzipped); !strings.Contains(string(text), `"west":{"order":`) || strings.Contains(string(text), "Xq9") {
		t.Errorf("the plan is %s", text)
	}
	r.sets("a=unplanned c=unplanned")
	r.does("apply --plan plan.gz --yes", key).exits(0, "A target catches up when its worker is back.")
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=planned-Xq9 c=2", "a=planned-Xq9 c=2", "a=planned-Xq9 c=2")

	// It has planned, and then skips the plan. A rollback applies that, though the cluster has moved on.
	r.sets("a=3 c=2")
	r.does("plan --out plan.gz", key).exits(0)
	r.leave("west")
	r.does("apply --plan plan.gz", key).exits(0)
	r.sets("a=4 c=4")
	r.does("apply").exits(0)
	r.connect("west")
	r.awaitLevel(t)
	r.does("rollback --yes", key).exits(0, "on 3 clusters")
	r.holds("a=3 c=2", "a=3 c=2", "a=3 c=2")

	// It is back in time for a plan that was made without it.
	r.leave("west")
	r.sets("a=6 c=2")
	r.does("plan --out plan.gz", key).exits(0)
	r.connect("west")
	r.does("apply --plan plan.gz", key).exits(0, "on 3 clusters")
	r.holds("a=6 c=2", "a=6 c=2", "a=6 c=2")
}

func TestFleet_ATargetGetsTheValuesOfTheCommitsThatItSkips(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	fleet := " --fleet fleet.yaml -n " + r.Namespace
	chart := func(version string) {
		r.givesChart("app", versioned("app", version+`-{{ required "x is required" .Values.x }}{{ .Values.y }}`))
	}
	returns := func(want string) {
		t.Helper()
		r.connect("west")
		kubetest.Eventually(t, "a fleet that is level", func() bool {
			return strings.Count(r.does("status app -o json"+fleet).exits(0), `"state": "current"`) == 3
		})
		r.holds(want, want, want)
	}
	r.leave("west")
	r.write("fleet.yaml", strings.Replace(edges, "{target: west, labels: {tier: edge}}, ", "", 1))
	chart("1")
	r.does("apply app ./app --set x=a" + fleet).exits(0)
	r.write("fleet.yaml", edges)
	r.does("apply app ./app"+fleet).exits(1, "no values were given, and west had no part")

	r.does("plan app ./app --reuse-values --set y=c"+fleet).exits(0, "west had no part in fleet revision 1, and so reuses other values")

	// Nothing is installed there, and the last commit gives no values.
	r.does("apply app ./app --set x=b" + fleet).exits(0)
	r.does("apply app ./app --reuse-values --set y=c" + fleet).exits(0)
	chart("2")
	r.does("apply app ./app" + fleet).exits(0)
	written := r.watchWrites("west")
	returns("app=2-bc")
	same(t, "the versions that west has had", "2-bc", written())

	// The revision that it is rolled back to reuses the values that it ran before, and not those that it has now.
	r.leave("west")
	chart("3")
	r.does("apply app ./app" + fleet).exits(0)
	r.does("apply app ./app --set x=d" + fleet).exits(0)
	returns("app=3-d")
	r.does("rollback app"+fleet).exits(0, "on 3 clusters")
	r.holds("app=3-bc", "app=3-bc", "app=3-bc")

	// It finds its part of a saved plan, though it is away by then. The next plan is made without it.
	key := "LOCKSTEP_PLAN_KEY=" + strings.Repeat("k", 64)
	r.does("plan app ./app --set x=e --out plan.gz"+fleet, key).exits(0)
	r.leave("west")
	r.does("apply --plan plan.gz"+fleet, key).exits(0)
	returns("app=3-e")
	r.leave("west")
	r.does("plan app ./app --set x=f --out plan.gz"+fleet, key).exits(0)
	r.does("apply --plan plan.gz"+fleet, key).exits(0)
	returns("app=3-f")

	// The values that it reuses are those of a saved plan.
	r.does("plan app ./app --set x=g --out plan.gz"+fleet, key).exits(0)
	r.leave("west")
	r.does("apply --plan plan.gz"+fleet, key).exits(0)
	r.does("apply app ./app --reuse-values --set y=h" + fleet).exits(0)
	returns("app=3-gh")

	// The commit that has made the namespace is skipped.
	r.leave("west")
	fleet += "-new"
	r.does("apply app ./app --create-namespace --set x=i" + fleet).exits(0)
	r.does("upgrade app ./app --set x=j" + fleet).exits(0)
	returns("app=3-gh")
}

func TestStack_ATargetKeepsWhatItHadInPlaceWhenTheCommitLeftItOut(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	const edgeFirst = "clusters: [{context: east, labels: {tier: core}}, {target: west, labels: {tier: edge}}, " +
		"{target: north, labels: {tier: edge}}]\nwaves: [{name: edge, selector: tier=edge, lag: 1}, {name: core, selector: tier=core"
	r.lists(edgeFirst+"}]\n", "a", "gone", "same")
	r.sets("a=1 gone=1 same=1")
	r.does("apply").exits(0)
	r.lists(edgeFirst+", approval: true}]\n", "a", "new, needs: [a]", "same")
	r.sets("a=2 new=2")
	r.does("apply --park --yes").exits(0)
	r.leave("west")
	r.does("approve").exits(0)
	_ = r.does("resume").Wait()
	r.holds("a=2 new=2 same=1", "a=2 gone=1 new=2 same=1")
	written := r.watchWrites("west")
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=2 new=2 same=1", "a=2 new=2 same=1")
	same(t, "the versions that west has been given since", "", strings.Trim(written(), "2 "))

	// The stack has installed the new release there, so a rollback uninstalls it.
	r.does("rollback --yes").exits(0)
	r.holds("a=1 gone=1 same=1", "a=1 gone=1 same=1")

	// It leaves the list while it is behind, and nothing else changes.
	r.leave("west")
	r.lists(edges, "a", "gone", "same")
	r.does("apply").exits(0)
	r.lists(strings.Replace(edges, "{target: west, labels: {tier: edge}}, ", "", 1), "a", "gone", "same")
	r.does("apply").exits(0, "left alone: west")
	r.connect("west")
	r.lists(edges, "a", "gone", "same")
	r.does("plan").exits(0)
	r.holds("a=2 gone=1 same=1", "a=1 gone=1 same=1")
}
