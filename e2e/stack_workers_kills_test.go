//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
)

// TestStack_WithAWorkerKilledAtRandomPoints kills the coordinator, the hub and the worker in turn, as often in all as
// LOCKSTEP_TEST_KILLS says. With -v it prints what became of them.
func TestStack_WithAWorkerKilledAtRandomPoints(t *testing.T) {
	t.Parallel()
	kills, err := strconv.Atoi(os.Getenv("LOCKSTEP_TEST_KILLS"))
	if err != nil {
		kills = 3
	}
	// A round mostly waits for a session, a lease or a lock to expire.
	lanes := min(kills, 5)
	tally := counter{of: map[string]int{}}
	var running sync.WaitGroup
	for lane := range lanes {
		running.Go(func() {
			t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
				k := newWorkerKiller(t, contexts[lane%2], &tally)
				for round := lane; round < kills; round += lanes {
					// A process may end before its moment comes, and that is no kill.
					for attempt := uint64(0); !k.round(round, rand.New(rand.NewPCG(uint64(round), attempt))); attempt++ {
						if attempt == 10 {
							t.Fatalf("round %d never reaches its kill", round)
						}
					}
				}
			})
		})
	}
	running.Wait()
	for _, name := range slices.Sorted(maps.Keys(tally.of)) {
		t.Logf("%4d %s", tally.of[name], name)
	}
}

// workerKiller has the files of newKilledStack, with west as a target, and 3.yaml, which fails there in its last release.
type workerKiller struct {
	*workerRig
	home  string
	tally *counter
	// writes is how many an upgrade makes that nothing disturbs, and whollyNew is its end.
	writes    int
	whollyNew string
}

func newWorkerKiller(t *testing.T, home string, tally *counter) *workerKiller {
	f := newKilledStack(t)
	k := &workerKiller{workerRig: newWorkerRig(stackFolder{f, filepath.Dir(f.file)}, nil), home: home, tally: tally}
	var text string
	for _, file := range []string{"1.yaml", "2.yaml"} {
		dialled, err := os.ReadFile(filepath.Join(k.dir, file))
		k.user.check(err)
		text = "home: " + home + "\n" + strings.Replace(string(dialled), "context: west", "target: west", 1)
		k.write(file, text)
	}
	k.write("failing.yaml", versioned("failing", "bad"))
	k.write("3.yaml", text+fmt.Sprintf("  - {name: failing, namespace: %s, source: ./failing.yaml, needs: [app], selector: tier=prod}\n",
		f.Namespace))
	k.connect("west")
	k.apply(1).exits(0)
	var writes atomic.Int64
	k.at(func(_ string, r kubetest.Request) bool {
		if changesState(r) {
			writes.Add(1)
		}
		return false
	}, nil)
	k.apply(2).exits(0)
	k.writes, k.whollyNew = int(writes.Load()), k.contents()
	return k
}

func changesState(r kubetest.Request) bool { return r.Writes() && !ofLease(r) }

func (k *workerKiller) apply(version int) *process {
	return k.does(fmt.Sprintf("apply --stack %d.yaml --yes --lock-ttl=2s", version))
}

func (k *workerKiller) ledger() *releases.Ledger {
	home := stackFolder{fleetFixture: fleetFixture{fixture: fixture{k.in[k.home], k.t, ""}}}
	ledger, err := state.NewStackHome(home.homeClient(), k.Namespace, "platform").Load(k.t.Context(), nil)
	k.user.check(err)
	return ledger
}

// round kills one process at a random write of an upgrade, clears up after it, and checks both clusters.
func (k *workerKiller) round(round int, random *rand.Rand) (killed bool) {
	k.apply(1).exits(0)
	whollyOld, before := k.snapshots(), k.ledger().Current().Number
	victim, version, delivered := []string{"coordinator", "hub", "west"}[round%3], 2, random.IntN(2) == 0
	if round%4 == 3 {
		version = 3
	}
	// The worker that is killed comes back at once, or only after the coordinator has given up on it.
	staysAway := victim == "west" && round/3%3 == 2
	var coordinator *process
	var started, over sync.Mutex
	started.Lock()
	k.at(passing(random.IntN(k.writes), changesState), func() bool {
		over.Lock()
		defer over.Unlock()
		started.Lock()
		defer started.Unlock()
		switch {
		case victim == "coordinator":
			killed = coordinator.Process.Signal(syscall.SIGKILL) == nil
		case staysAway:
			killed = true
			k.stop(victim, syscall.SIGKILL)
		default:
			killed = true
			k.restart(victim)
		}
		return delivered
	})
	coordinator = k.apply(version)
	started.Unlock()
	succeeded := coordinator.Wait() == nil
	k.hook.Store(nil)
	over.Lock()
	defer over.Unlock()
	if killed && staysAway {
		k.restart(victim)
	}
	var recovery *process
	defer func() {
		if k.t.Failed() {
			k.t.Logf("round %d killed the %s in the change to %d:\n%s\nthen:\n%s", round, victim, version, coordinator.Output(), recovery.Output())
		}
	}()
	kubetest.Eventually(k.t, "a recovery", func() bool {
		recovery = k.does("recover --stack 1.yaml --lock-ttl=2s")
		return recovery.Wait() == nil
	})

	ledger := k.ledger()
	committed := ledger.Current().Number > before
	switch {
	case ledger.Pending() != nil || len(ledger.Debts()) > 0:
		k.t.Fatalf("after a recovery, %v is pending, and %v is owed", ledger.Pending(), ledger.Debts())
	case succeeded && !committed || committed && version == 3:
		k.t.Fatalf("the coordinator succeeded: %t, and the change is committed: %t", succeeded, committed)
	case committed:
		same(k.t, "objects after a commit", k.whollyNew, k.contents())
	default:
		same(k.t, "objects without a commit", whollyOld, k.snapshots())
	}
	k.does(fmt.Sprintf("status --exit-code --stack %d.yaml", map[bool]int{false: 1, true: 2}[committed])).exits(0)
	k.tally.add(fmt.Sprintf("kills of the %s, committed: %t", strings.Replace(victim, "west", "worker", 1), committed), killed)
	k.tally.add("kills that the coordinator outlasted", killed && succeeded)
	k.tally.add("kills in a change that fails", killed && version == 3)
	k.tally.add("kills with the home behind the worker", killed && k.home == "west")
	return killed
}
