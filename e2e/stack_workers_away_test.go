//go:build unix

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
)

// In edges, one of west and north may lag.
const edges = "clusters: [{context: east, labels: {tier: core}}, {target: west, labels: {tier: edge}}, " +
	"{target: north, labels: {tier: edge}}]\nwaves: [{name: core, selector: tier=core}, {name: edge, selector: tier=edge, lag: 1}]\n"

// watchWrites returns what gives the versions that a cluster's ConfigMaps have been written at since.
func (r *workerRig) watchWrites(cluster string) func() string {
	var mu sync.Mutex
	var versions []string
	r.at(func(context string, request kubetest.Request) bool {
		_, rest, found := strings.Cut(string(request.Sent()), `"v":"`)
		if context == cluster && found && request.Writes() && !request.OfState() {
			mu.Lock()
			defer mu.Unlock()
			versions = append(versions, rest[:strings.Index(rest, `"`)])
		}
		return false
	}, nil)
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(versions))), " ")
	}
}

func TestStack_AWorkerThatIsAwayCatchesUpToTheCommit(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	r.leave("west")
	r.lists(edges, "a", "b, needs: [a]")
	r.sets("a=1 b=1")
	r.does("apply").exits(0, "Left out, and behind: west. A target catches up when its worker is back.")
	r.does("status").exits(0, "a, b in west: behind: worker west of target west is offline; it catches up when its worker is back")
	r.holds("a=1 b=1", "", "a=1 b=1")
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=1 b=1", "a=1 b=1", "a=1 b=1")
	r.does("recover").exits(0)
	same(t, "who is behind by the ledger alone", "", strings.Join(deploy.Behind(r.ledger().Current()), " "))

	// A rollback that comes while it catches up waits, and takes back what that has installed.
	r.leave("west")
	r.lists(edges, "a", "b, needs: [a]", "brief")
	r.sets("brief=1")
	r.does("apply").exits(0)
	rollback := make(chan *process, 1)
	r.at(func(context string, q kubetest.Request) bool {
		return context == "west" && q.WritesTo("/configmaps/brief")
	}, func() bool {
		rollback <- r.does("rollback --yes")
		kubetest.Eventually(t, "its session", func() bool { return strings.Contains(r.does("audit").exits(0), "release.rollback") })
		return true
	})
	r.connect("west")
	(<-rollback).exits(0)
	r.holds("a=1 b=1", "a=1 b=1", "a=1 b=1")

	// It misses a commit, one that is about another release, and a change that is reverted.
	r.leave("west")
	r.lists(edges, "a", "c, needs: [a]")
	r.sets("a=2 c=2")
	r.does("apply").exits(1, "uninstall b from", "west")
	r.does("apply --yes").exits(0)
	r.sets("a=unselected c=3")
	r.does("apply --only c").exits(0)
	r.sets("a=4 c=4")
	r.refuses("north", "c", "4")
	r.does("apply").exits(1, "failed on c@north")
	written := r.watchWrites("west")
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=2 c=3", "a=2 c=3", "a=2 c=3")
	same(t, "the versions that west has had since", "2 3", written())

	// It misses two commits, and the rollback to the first.
	r.leave("west")
	r.sets("a=5 c=5")
	r.does("apply").exits(0)
	r.lists(edges, "a", "c, needs: [a]", "d")
	r.sets("a=6 c=6 d=6")
	r.does("apply").exits(0)
	r.does("rollback --yes").exits(0)
	r.leave("north")
	r.does("apply").exits(1, "wave edge lets 1 of its clusters lag, and not 2")
	written = r.watchWrites("west")
	r.connect("west", "north")
	r.lists(edges, "a", "c, needs: [a]")
	r.awaitLevel(t)
	r.holds("a=5 c=5", "a=5 c=5", "a=5 c=5")
	same(t, "the versions that west has had since", "5", written())

	// A change that is only for the cluster that is away is committed all the same, and once.
	r.leave("west")
	r.sets("a=5 c=5 e=7")
	r.lists(strings.Replace(edges, "west, labels: {", "west, labels: {own: it, ", 1), "a", "c, needs: [a]", "e, selector: own")
	r.does("apply").exits(0)
	last := r.ledger().Last().ID
	r.does("apply").exits(0)
	same(t, "the last revision", last, r.ledger().Last().ID)
	r.connect("west")
	r.awaitLevel(t)
	r.holds("a=5 c=5", "a=5 c=5 e=7", "a=5 c=5")

	// A catch-up that fails is undone as a whole, and said.
	r.leave("west")
	r.sets("a=8 c=8")
	r.refuses("west", "c", "8")
	r.does("apply").exits(0)
	r.connect("west")
	kubetest.Eventually(t, "the failure", func() bool { return strings.Contains(r.does("status").exits(0), "could not catch up") })
	r.holds("a=8 c=8", "a=5 c=5 e=7", "a=8 c=8")
}

func TestStack_AWorkerThatIsCutOffLearnsTheDecision(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("east", "west")
	targets := strings.Replace(mixed, "context: east", "target: east", 1)
	r.lists(targets, "a", "b, needs: [a]")
	r.sets("a=1 b=1")
	r.does("apply").exits(0)
	// A short timeout also shortens the wait for a worker that has gone.
	const apply = "apply --timeout=5s " + shortLock
	cutOff := func() bool {
		r.stop("west", syscall.SIGKILL)
		return false
	}
	settled := func(status releases.Status) {
		t.Helper()
		if debts := r.ledger().Debts(); len(debts) == 0 || r.ledger().Last().Status != status {
			t.Fatalf("the last revision is %s, with the debts %v", r.ledger().Last().Status, debts)
		}
		r.connect("west")
		// No command runs meanwhile: the home's own worker records it.
		kubetest.Eventually(t, "no debts", func() bool { return len(r.ledger().Debts()) == 0 })
	}

	r.sets("a=2 b=2")
	r.at(func(context string, q kubetest.Request) bool { return context == "west" && q.WritesTo("/configmaps/b") }, cutOff)
	r.does(apply).exits(1)
	r.holds("a=1 b=1", "a=2 b=1")
	settled(releases.StatusAborted)
	r.holds("a=1 b=1", "a=1 b=1")

	r.lists(targets, "a")
	r.at(atTheCommit(), func() bool { return !cutOff() })
	_ = r.does(apply + " --yes").Wait()
	r.holds("a=2", "a=2 b=1")
	settled(releases.StatusCommitted)
	r.holds("a=2", "a=2")

	// A worker that only restarts, as one does that the stack upgrades, fails no rollout.
	r.sets("a=3")
	r.at(func(context string, q kubetest.Request) bool { return context == "west" && q.WritesTo("/configmaps/a") }, func() bool {
		r.stop("west", syscall.SIGTERM)
		r.restart("west")
		return false
	})
	r.does("apply " + shortLock).exits(0)
	r.holds("a=3", "a=3")
	r.decided("committed aborted committed committed")
}

func TestFleet_ATargetLagsAndCatchesUp(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	r.write("fleet.yaml", edges)
	fleet := " --fleet fleet.yaml -n " + r.Namespace
	r.sets("app=1")
	r.does("apply app ./app" + fleet).exits(0)
	r.leave("west")
	r.sets("app=2")
	r.does("apply app ./app" + fleet).exits(0)
	r.holds("app=2", "app=1", "app=2")
	returns := func() {
		r.connect("west")
		kubetest.Eventually(t, "a fleet that is level", func() bool {
			return strings.Count(r.does("status app -o json"+fleet).exits(0), `"state": "current"`) == 3
		})
	}
	returns()
	r.holds("app=2", "app=2", "app=2")
	r.leave("west")
	r.does("rollback app" + fleet).exits(0)
	r.holds("app=1", "app=2", "app=1")
	returns()
	r.holds("app=1", "app=1", "app=1")
}

func TestStack_IsAbortedWhileTheHubIsDown(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west")
	r.lists(eastAndTarget, "a")
	r.sets("a=1")
	r.does("apply").exits(0)
	r.lists(strings.Replace(mixed, "tier=prod}", "tier=prod, approval: true}", 1), "a")
	r.sets("a=2")
	r.does("apply --park").exits(0)
	r.stop("hub", syscall.SIGKILL)
	r.does("abort").exits(1, "a in west owes its revert", "recover")
	r.holds("a=1", "a=1")
	r.restart("hub")
	kubetest.Eventually(t, "a recovery", func() bool { return r.does("recover").Wait() == nil })
	r.decided("committed aborted")
}

func TestStack_ATargetThatLeavesTheListLosesItsCatchUp(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	r.lists(edges, "a")
	r.sets("a=1")
	r.does("apply").exits(0)

	// A catch-up that waits for a freeze has not failed. A real freeze would stop the other tests.
	freeze := func(context string, q kubetest.Request) (*http.Response, error) {
		if context == "west" && strings.HasSuffix(q.URL.Path, "/lockstep-freeze") {
			return kubetest.Reply(http.StatusOK, "a damaged marker counts as a freeze")
		}
		return q.Forward()
	}
	r.hook.Store(&freeze)
	r.leave("west")
	r.sets("a=2")
	r.does("apply").exits(0)
	r.connect("west")
	kubetest.Eventually(t, "the wait", func() bool { return strings.Contains(r.does("status").exits(0), "it waits to catch up") })
	r.does("status --exit-code").exits(0, "lift the freeze")

	r.lists(strings.Replace(edges, "{target: west, labels: {tier: edge}}, ", "", 1), "a")
	r.does("rollback --yes").exits(0, "left alone: west")
	r.hook.Store(nil)
	// The orders that are due run before a worker that has just started answers.
	r.connect("west")
	r.lists(edges, "a")
	r.does("status").exits(0, "a in west: behind: the next apply catches up")
	r.holds("a=1", "a=1", "a=1")
	r.does("apply").exits(0)
	r.awaitLevel(t)
}

func TestStack_DropsATargetOnlyWithTheRightOnIt(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	r.does("target update west --label tier=edge").exits(0)
	r.does("target update north --label tier=edge").exits(0)
	const selected = "clusters: [{context: east, labels: {tier: core}}, {targets: tier=edge}]\n" +
		"waves: [{name: core, selector: tier=core}, {name: edge, selector: tier=edge, lag: 1}]\n"
	r.lists(selected, "a")
	r.sets("a=1")
	r.does("apply").exits(0)
	r.sets("a=2")
	half := r.token("half", "release.apply,target.use@north")
	r.does("plan", half).exits(1, "release.apply on target west")
	r.does("apply", half).exits(1, "release.apply on target west")
	r.holds("a=1", "a=1", "a=1")

	// With no target left in the file, the hub is still told.
	r.leave("west")
	r.does("apply").exits(0)
	r.lists("clusters: [{context: east}]\n", "a")
	r.does("rollback --yes", half).exits(1, "release.apply on target west")
	r.does("rollback --yes").exits(0)
	r.connect("west")
	r.lists(selected, "a")
	r.does("status").exits(0, "behind: the next apply catches up")
	r.holds("a=1", "a=1", "a=2")
}

func TestStack_DropsATargetsCatchUpWithTheCommitThatDropsIt(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	without := strings.Replace(edges, "{target: west, labels: {tier: edge}}, ", "", 1)
	r.lists(edges, "a")
	r.sets("a=1")
	r.does("apply").exits(0)
	r.leave("west")
	r.sets("a=2")
	r.does("apply").exits(0)

	// A change that would have dropped it is reverted, so it catches up after all.
	r.lists(without, "a")
	r.sets("a=bad")
	r.does("apply").exits(1)
	r.connect("west")
	r.lists(edges, "a")
	r.awaitLevel(t)
	r.leave("west")
	r.sets("a=4")
	r.does("apply").exits(0)

	// The coordinator dies before it can tell the hub.
	r.lists(without, "a")
	started := make(chan *process, 1)
	commit := atTheCommit()
	dies := func(context string, q kubetest.Request) (*http.Response, error) {
		if !commit(context, q) {
			return q.Forward()
		}
		r.hook.Store(nil)
		q.Deliver()
		_ = (<-started).Process.Signal(syscall.SIGKILL)
		return nil, errCutOff
	}
	r.hook.Store(&dies)
	rollback := r.does("rollback 1 --yes " + shortLock)
	started <- rollback
	if rollback.Wait() == nil || r.ledger().Current().RollbackTo != 1 {
		t.Fatalf("it was not killed at its commit:\n%s", rollback.Output())
	}
	r.lists(edges, "a")
	r.sets("a=bad")
	for _, line := range []string{"plan", "apply", "plan"} {
		// The orders that are due run before a worker that has just started answers.
		r.connect("west")
		_ = r.does(line).Wait()
	}
	r.holds("a=1", "a=2", "a=1")
}
