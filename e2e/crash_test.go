//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// signalAt runs a process that is sent a signal as a chosen request arrives.
// The request then goes on only if then says so.
func (f fixture) signalAt(
	signal syscall.Signal, chosen func(kubetest.Request) bool, then func() bool, start func(fixture) *process,
) *process {
	started := make(chan struct{})
	var p *process
	p = start(f.through(func(r kubetest.Request) (*http.Response, error) {
		if !chosen(r) {
			return r.Forward()
		}
		<-started
		_ = p.Process.Signal(signal)
		if then() {
			r.Deliver()
		}
		return nil, errors.New("no reply")
	}))
	close(started)
	return p
}

// TestKilledAtRandomPoints sends SIGKILL during an upgrade and, half the time,
// during its recovery too. The lock is left to expire.
func TestKilledAtRandomPoints(t *testing.T) {
	t.Parallel()
	reference := newFixture(t)
	reference.apply(kubetest.Before).exits(0)
	var log kubetest.Log
	reference.through(log.Hook).apply(kubetest.After).exits(0)
	whollyNew, requests := reference.Content(), len(log.Lines(nil))

	for seed := range testenv.Sample[uint64](1, 4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			kill := func(at int, start func(fixture) *process) {
				delivered := random.IntN(2) == 0
				_ = f.signalAt(syscall.SIGKILL, func(r kubetest.Request) bool { return r.N == at }, func() bool { return delivered }, start).Wait()
			}
			recovery := func(f fixture) *process { return f.lockstep("recover", "app", shortLock) }
			for range 5 {
				f.apply(kubetest.Before).exits(0)
				whollyOld := f.Snapshot()
				// The first third of the requests only reads.
				at := requests/3 + random.IntN(requests-requests/3)
				kill(at, func(f fixture) *process { return f.apply(kubetest.After, shortLock) })
				if random.IntN(2) == 0 {
					kill(10+random.IntN(25), recovery)
				}
				what := fmt.Sprint("after a kill at request ", at)
				if random.IntN(3) == 0 {
					f.apply(kubetest.After).exits(0)
					same(t, what, whollyNew, f.Content())
				} else {
					recovery(f).exits(0)
					if f.Content() != whollyNew {
						same(t, what, whollyOld, f.Snapshot())
					}
				}
			}
		})
	}
}

func TestStoppedSupersededAndContinued(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(kubetest.Before).exits(0)

	// The write that is in flight when the process stops is delivered late too.
	stopped, superseded := make(chan struct{}), make(chan struct{})
	var once atomic.Bool
	stale := f.signalAt(syscall.SIGSTOP,
		func(r kubetest.Request) bool { return r.WritesTo("/configmaps/settings") && !once.Swap(true) },
		func() bool { close(stopped); <-superseded; return true },
		func(f fixture) *process { return f.apply(kubetest.After, "--concurrency=1", shortLock) })
	<-stopped

	successor := kubetest.Before + kubetest.ConfigMap("successor", "k: v")
	f.apply(successor).exits(0, "Waiting for the lock", "Recovered revision 2")
	want := f.Snapshot()

	close(superseded)
	if err := stale.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	stale.exits(1, "no longer holds the release's lock")
	same(t, "objects", want, f.Snapshot())
	f.apply(successor).exits(0, "No changes: app is at revision 3")
}

func TestTwoAppliesRunOneAfterTheOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var mu sync.Mutex
	var writers []string
	// Both plan a first install before either may lock.
	var planned sync.WaitGroup
	planned.Add(2)
	processes := map[string]*process{}
	for name, source := range map[string]string{"A": kubetest.Before, "B": kubetest.After} {
		arrive := sync.OnceFunc(planned.Done)
		processes[name] = f.through(func(r kubetest.Request) (*http.Response, error) {
			if r.Writes() {
				arrive()
				planned.Wait()
			}
			if r.Writes() && !r.OfState() {
				mu.Lock()
				writers = append(writers, name)
				mu.Unlock()
			}
			return r.Forward()
		}).apply(source)
	}
	for _, p := range processes {
		p.exits(0)
	}
	order := strings.Join(writers, "")
	if strings.Contains(order, "AB") == strings.Contains(order, "BA") {
		t.Fatalf("the writes came in the order %s", order)
	}
	last := map[byte]string{'A': kubetest.Before, 'B': kubetest.After}[order[len(order)-1]]
	f.apply(last).exits(0, "No changes: app is at revision 2")
}

// hanging never becomes healthy, and is not failed early either.
var hanging = kubetest.Workload("Deployment", "huge", "", "image: web, resources: {requests: {cpu: 1000}}")

func TestASignalReverts(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		f := newFixture(t)
		f.apply(kubetest.Before).exits(0)
		want := f.Snapshot()
		p := f.apply(kubetest.After + hanging)
		p.await("waiting for")
		_ = p.Process.Signal(signal)
		p.exits(1, "interrupted", "Reverted 7 changes; app is back at revision 1.")
		same(t, "objects", want, f.Snapshot())
	}
}

func TestASecondSignalLeavesTheJournal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(kubetest.Before).exits(0)
	want := f.Snapshot()

	ended := make(chan struct{})
	p := f.signalAt(syscall.SIGINT,
		func(r kubetest.Request) bool {
			return r.WritesTo("/configmaps/settings") && strings.Contains(r.Header.Get("Content-Type"), "merge-patch")
		},
		func() bool { <-ended; return false },
		func(f fixture) *process { return f.apply(kubetest.After+hanging, "--lock-ttl=1h") })
	p.await("waiting for")
	_ = p.Process.Signal(syscall.SIGINT)
	p.exits(1, "Revision 2 is left to its journal", "lockstep recover app")
	close(ended)

	f.lockstep("status", "app").exits(0, "2, pending", "lockstep recover app")
	f.lockstep("recover", "app").exits(0, "app is back at revision 1")
	same(t, "objects", want, f.Snapshot())
	f.lockstep("history", "app").exits(0, "upgrade: interrupted")
}

func TestListAndStatus_TellAKilledRunFromALiveOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(kubetest.ConfigMap("a", "v: one")).exits(0)
	writes := func(r kubetest.Request) bool { return r.WritesTo("/configmaps/a") }
	upgrade := func(f fixture) *process { return f.apply(kubetest.ConfigMap("a", "v: two"), "--lock-ttl=1h") }

	arrived, looked := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	p := upgrade(f.through(func(r kubetest.Request) (*http.Response, error) {
		if writes(r) {
			arrive()
			<-looked
		}
		return r.Forward()
	}))
	<-arrived
	status, list := f.lockstep("status", "app", "-o", "json"), f.lockstep("list")
	status.exits(0, `"run": "running"`)
	list.exits(0, "pending, running")
	_ = p.Process.Kill()
	_ = p.Wait()
	close(looked)
	expireLocks(f.Cluster)

	next := "lockstep recover app -n " + f.Namespace
	status, list = f.lockstep("status", "app"), f.lockstep("list", "-o", "json")
	status.exits(0, "interrupted", "`"+next)
	list.exits(0, `"run": "interrupted"`, `"next": "`+next)
	f.lockstep("recover", "app").exits(0, "back at revision 1")
}
