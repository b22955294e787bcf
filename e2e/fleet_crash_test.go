//go:build unix

package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestFleet_KilledJustAfterTheCommitIsFinished(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	f.installed()
	f.killUpgrade(atTheCommit(), true)
	f.unpruned("east west north")
	f.run("status", "--exit-code").exits(2, "2, committed", "east, west, north owe their commit")

	f.run("recover").exits(0, "Recovered fleet revision 2: it is committed.")
	f.colours("blue blue blue")
	f.unpruned("")
	f.run("status", "--exit-code").exits(0)
}

func TestFleet_StatusTellsALiveSoakFromADeadOne(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("soak: 1h", ""))
	before := f.installed()
	p := f.apply(kubetest.After)
	p.await("soaking for 1h")
	f.run("status", "--exit-code").exits(0, "is at wave canary", "run by")

	_ = p.Process.Kill()
	_ = p.Wait()
	for _, cluster := range f.in {
		expireLocks(cluster)
	}
	f.run("status", "--exit-code").exits(2, "has stopped, and a decision is owed", "in place, undecided", "lockstep recover app")
	f.run("recover").exits(0, "Recovered fleet revision 2: it is reverted.")
	same(t, "objects", before, f.snapshots())
	f.run("status", "--exit-code").exits(0, "2, aborted")
}

func TestFleet_RecoverKnowsClustersUnderOtherNames(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	before := f.installed()
	f.killUpgrade(midway("north"), true)

	// The home comes last, and has the name that another cluster had.
	elsewhere := f.fixture
	elsewhere.kubeconfig = kubetest.ProxyEach(t,
		map[string]*rest.Config{"east": f.in["north"].Config, "oregon": f.in["west"].Config, "west": f.in["east"].Config},
		func(_ string, r kubetest.Request) (*http.Response, error) { return r.Forward() })
	elsewhere.lockstep("recover", "app", "--context=east", "--context=oregon", "--context=west").
		exits(0, "Recovered fleet revision 2: it is reverted.")
	same(t, "objects", before, f.snapshots())
	f.run("status", "--exit-code").exits(0, "2, aborted")
}

func TestFleet_AStoppedCoordinatorOverwritesNothing(t *testing.T) {
	t.Parallel()
	successor := kubetest.Before + kubetest.ConfigMap("successor", "k: v")
	recovery := func(f fleetFixture) { f.run("recover").exits(0, "it is reverted") }
	change := func(f fleetFixture) { f.apply(successor).exits(0, "app is at fleet revision 3") }
	for _, c := range []struct {
		name     string
		at       moment
		overtake func(fleetFixture)
	}{
		{"in a wave, by a recovery", midway("west"), recovery},
		{"in a wave, by a change", midway("west"), change},
		{"at the commit, by a recovery", atTheCommit(), recovery},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			// A create that is on its way cannot be fenced, so no other cluster may be at work.
			f := newFleet(t, twoWaves("", "maxParallel: 1"))
			f.installed()
			stale, deliver := f.signalUpgrade(syscall.SIGSTOP, c.at)
			c.overtake(f)
			objects, history := f.snapshots(), f.run("history", "-o", "json").exits(0)

			deliver()
			if err := stale.Process.Signal(syscall.SIGCONT); err != nil {
				t.Fatal(err)
			}
			stale.exits(1, "Fleet revision 2 is aborted")
			f.colours("red red red")
			same(t, "objects", objects, f.snapshots())
			same(t, "history", history, f.run("history", "-o", "json").exits(0))
			f.run("status", "--exit-code").exits(0)
		})
	}
}

func TestFleet_CtrlCInAWaveRevertsEverywhere(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	before := f.installed()
	p, deliver := f.signalUpgrade(syscall.SIGINT, midway("north"))
	p.await("Interrupted")
	deliver()
	p.exits(1, "east: reverted 6 changes", "Fleet revision 2 is aborted; app is back at fleet revision 1 everywhere.")
	same(t, "objects", before, f.snapshots())
	f.run("status", "--exit-code").exits(0, "interrupted")
}

func TestFleet_CtrlCLeavesAParkedRolloutParked(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", "approval: true"))
	f.installed()
	p := f.upgrade()
	p.await("This process waits.")
	_ = p.Process.Signal(syscall.SIGINT)
	p.exits(1, "is parked: it waits for the approval of wave prod", "lockstep approve app")
	f.colours("blue red red")
	f.run("status", "--exit-code").exits(0, "is parked")

	f.run("approve").exits(0)
	f.run("resume").exits(0, "app is at fleet revision 2")
	f.colours("blue blue blue")
}
