package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestFleet_PauseResumeAndAbortFromAnotherProcess(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("soak: 1h", ""))
	before := f.installed()
	p := f.apply(kubetest.After)
	p.await("soaking")
	f.lockstep("pause", "app", "--context=east").exits(0, "Paused fleet revision 2")
	p.await("is paused by")
	f.holdsNoLock()

	// The process that waits has the other clusters, so the home is enough here.
	f.lockstep("resume", "app", "--context=east").exits(0)
	kubetest.Eventually(t, "a second soak", func() bool { return strings.Count(p.Output(), "soaking") == 2 })

	f.run("abort", "--reason=second thoughts").exits(0, "back at fleet revision 1 everywhere")
	same(t, "objects", before, f.snapshots())
	p.exits(1, "second thoughts")
}

func TestFleet_AHotfixTakesOverWithoutGoingBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("soak: 1h", ""))
	f.installed()
	soaking := f.apply(kubetest.After)
	soaking.await("soaking")

	hotfix := strings.Replace(kubetest.Before, "red", "green", 1)
	quick := f.with(twoWaves("", ""))
	// One that cannot work leaves the rollout running.
	quick.apply(hotfix+kubetest.Service("bad", 99999), "--supersede").exits(1, "99999")
	f.run("status").exits(0, "it is at wave canary, which soaks for another")

	quick.through(func(context string, r kubetest.Request) (*http.Response, error) {
		if r.WritesTo("/configmaps/settings") && strings.Contains(r.Header.Get("Content-Type"), "merge-patch") {
			t.Errorf("%s was reverted on the way", context)
		}
		return r.Forward()
	}).apply(hotfix, "--supersede").exits(0, "app is at fleet revision 3")
	soaking.exits(1, "superseded by fleet revision 3")
	f.colours("green green green")
	same(t, "the canary, beside a cluster that never had the first change", f.in["west"].Content(), f.in["east"].Content())
	f.run("status", "--exit-code").exits(0)
	f.run("history").exits(0, "overtaken")
	f.run("rollback").exits(0, "rollback to 1")
}

func TestFleet_AFailedHotfixReturnsToTheLastCommit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", "approval: true"))
	f.license("east", "west")
	before := f.installed()
	f.apply(kubetest.After, "--park").exits(0)
	hotfix := strings.Replace(kubetest.After, "blue", "green", 1) + needy
	f.with(twoWaves("", "")).apply(hotfix, "--supersede", "--grace=1s").exits(1, "failed on north", "back at fleet revision 1 everywhere")
	same(t, "objects", before, f.snapshots())
	f.run("status", "--exit-code").exits(0)
	f.apply(kubetest.Before).exits(0, "No changes")
}

func TestFleet_AClusterThatAHotfixOmitsOwesItsRevertUntilWrittenOff(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", "approval: true"))
	f.installed()
	f.apply(kubetest.After, "--park").exits(0)
	two := f.with("clusters: [{context: east}, {context: west}]")
	two.apply(kubetest.After, "--supersede").exits(1, "north owes its revert of fleet revision 2", "--context east --context north` collects")
	two.run("status", "--exit-code").exits(2)
	f.run("recover", "--write-off=north").exits(1, "north answers")
	two.run("recover", "--write-off=west").exits(1, "owes anything")
	two.run("recover", "--write-off=north").exits(0, "Wrote off what north owed")
	two.run("status", "--exit-code").exits(0)
	// While the home still has the decision, one that comes back is settled by it.
	f.with(threeClusters).apply(kubetest.After).exits(0)
	f.colours("blue blue blue")
}

func TestFleet_RivalsWithDifferentHomesTakeTurns(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeClusters)
	// Each holds its own home before it may ask for another lock.
	var homes sync.WaitGroup
	homes.Add(2)
	start := func(source string, order ...string) *process {
		arrive := sync.OnceFunc(homes.Done)
		return f.with("clusters: [{context: " + strings.Join(order, "}, {context: ") + "}]").
			through(func(context string, r kubetest.Request) (*http.Response, error) {
				if context != order[0] && r.Writes() {
					arrive()
					homes.Wait()
				}
				return r.Forward()
			}).apply(source)
	}
	for _, p := range []*process{start(kubetest.Before, "east", "west", "north"), start(kubetest.After, "north", "west", "east")} {
		p.exits(0)
	}
	same(t, "west beside east", f.in["east"].Content(), f.in["west"].Content())
	same(t, "north beside east", f.in["east"].Content(), f.in["north"].Content())
	f.run("status", "--exit-code").exits(0, "Revision: 2, committed")
}

// TestFleet_Freeze is not parallel, since a freeze covers whole clusters.
func TestFleet_Freeze(t *testing.T) {
	f := newFleet(t, twoWaves("", "approval: true"))
	before := f.installed()
	defer func() { f.lockstep("unfreeze", "--fleet", f.file).exits(0) }()
	f.lockstep("freeze", "--context=north", "--reason=stocktaking").exits(0)

	f.apply(kubetest.After).exits(1, "north: the cluster is frozen", "stocktaking", "Nothing was changed.")
	f.run("uninstall").exits(1, "frozen")
	f.command(kubetest.After, "lockstep", "apply", "app", "-", "--context=north").start().exits(1, "frozen", "--override-freeze")
	f.lockstep("uninstall", "app", "--context=north").exits(1, "frozen")
	f.apply(kubetest.After, "--dry-run").exits(0, "Warning: north: the cluster is frozen")
	f.apply(kubetest.Before).exits(0, "No changes")
	f.run("status").exits(0, "frozen: stocktaking")
	same(t, "objects", before, f.snapshots())

	// A rollout that meets a freeze halts, and can still be reverted.
	f.apply(kubetest.After, "--override-freeze", "--park").exits(0)
	f.lockstep("freeze", "--fleet", f.file, "--reason=incident").exits(0, "All 3 clusters")
	f.run("approve").exits(0)
	f.run("resume").exits(1, "frozen", "incident", "is halted", "waits for the freeze")
	f.run("status").exits(0, "waits for the freeze")
	f.colours("blue red red")
	f.run("abort").exits(0)
	same(t, "objects", before, f.snapshots())

	f.with(threeClusters).apply(kubetest.After, "--override-freeze").exits(0)
	f.run("rollback").exits(1, "frozen")
	f.lockstep("unfreeze", "--fleet", f.file).exits(0, "Lifted the freeze")
	f.run("rollback").exits(0)
	f.colours("red red red")
}
