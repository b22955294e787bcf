package kube_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
	"github.com/lockstep-fleet/lockstep/release"
)

// A fault strikes at the Nth request. after says that the server has acted on it.
type fault struct {
	after bool
	// reply is what the struck request gets: 0 for a cut connection.
	reply int
	// lasting makes every later request fail too, as if the process had died.
	lasting bool
}

func (f fault) at(n int, struck *atomic.Bool) kubetest.Hook {
	return func(r kubetest.Request) (*http.Response, error) {
		if r.N < n || r.N > n && !f.lasting {
			return r.Forward()
		}
		struck.Store(true)
		if r.N == n && f.after {
			r.Deliver()
		}
		if f.reply != 0 {
			return kubetest.Reply(f.reply, "injected")
		}
		return nil, errCut
	}
}

func impatient(r *run) { r.Patience = time.Nanosecond }

// TestEveryRequestMayFail strikes an upgrade at each of its requests in turn. In a sample, each
// request meets a death, one of the faults that are retried, and one of the others.
// Recovery alternates between recover and the next apply.
func TestEveryRequestMayFail(t *testing.T) {
	t.Parallel()
	reference := newFixture(t)
	reference.apply(kubetest.After)
	whollyNew := reference.Content()

	faults := map[string]struct {
		fault
		// first and step choose the requests of a sample.
		first, step int
	}{
		"dies after":        {fault{lasting: true, after: true}, 1, 1},
		"dies before":       {fault{lasting: true}, 1, 3},
		"refused":           {fault{reply: http.StatusForbidden}, 2, 3},
		"no retries, after": {fault{after: true}, 3, 3},
		"cut before":        {fault{}, 1, 3},
		"cut after":         {fault{after: true}, 2, 3},
		"503 after":         {fault{after: true, reply: http.StatusServiceUnavailable}, 3, 3},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			outcomes := map[string]int{}
			for n := testenv.Sample(fault.first, 1); ; n += testenv.Sample(fault.step, 1) {
				f.apply(kubetest.Before)
				whollyOld := f.Snapshot()

				var struck atomic.Bool
				options := []option{through(fault.at(n, &struck))}
				retried := !fault.lasting && fault.reply != http.StatusForbidden && !strings.HasPrefix(name, "no retries")
				if !retried {
					options = append(options, impatient)
				}
				_, err := f.try(kubetest.After, options...)
				if !struck.Load() {
					break
				}
				if retried && err != nil {
					t.Errorf("request %d: one passing fault failed the change: %v", n, err)
				}
				// Waiting for the dead process's lock to expire is tested elsewhere.
				f.Delete("Lease/lockstep.app")

				outcome := f.settle(n, whollyOld, whollyNew)
				if err == nil && outcome != "new" || t.Failed() {
					t.Fatalf("request %d: the cluster is %s, and apply returned %v", n, outcome, err)
				}
				outcomes[outcome]++
			}
			t.Log(outcomes)
			if outcomes["new"] == 0 || outcomes["old"] == 0 && (fault.lasting || fault.reply == http.StatusForbidden) {
				t.Errorf("the faults did not fall on both sides of the commit: %v", outcomes)
			}
		})
	}
}

// settle recovers, and says which of two states the cluster is then in.
func (f fixture) settle(n int, whollyOld, whollyNew string) string {
	f.t.Helper()
	if n%4 == 0 {
		f.apply(kubetest.After)
	} else if _, err := f.open().Recover(f.t.Context()); err != nil {
		f.t.Fatalf("request %d: recover: %v", n, err)
	}
	if f.Content() == whollyNew {
		f.expectQuiet(kubetest.After)
		return "new"
	}
	same(f.t, fmt.Sprintf("request %d: neither new nor old", n), whollyOld, f.Snapshot())
	f.expectQuiet(kubetest.Before)
	return "old"
}

// TestRecoveryMayDieToo cuts off, at each request, the recovery of a change that
// made all its writes and died before its commit.
func TestRecoveryMayDieToo(t *testing.T) {
	f := setUp(t)
	f.apply(kubetest.Before)
	f.Patch("kubectl-edit", "ConfigMap/settings", "data: {colour: green, theirs: mine}")
	whollyOld := f.Snapshot()
	for n := 1; ; n++ {
		f.dieAfter("/deployments/web", kubetest.After)
		var struck atomic.Bool
		_, _ = f.open(impatient, through(fault{lasting: true, after: true}.at(n, &struck))).Recover(t.Context())
		f.Delete("Lease/lockstep.app")
		result, err := f.open().Recover(t.Context())
		if err != nil || !result.Release.Reverted {
			t.Fatalf("request %d: recover: %v, with %+v", n, err, result.Release)
		}
		same(t, fmt.Sprint("request ", n), whollyOld, f.Snapshot())
		if !struck.Load() || t.Failed() {
			return
		}
	}
}

// dieAfter applies a source in a process that dies once it has written to a path.
func (f fixture) dieAfter(path, source string, options ...option) {
	f.t.Helper()
	var dead atomic.Bool
	_, err := f.try(source, append(options, impatient, through(func(r kubetest.Request) (*http.Response, error) {
		if dead.Load() {
			return nil, errCut
		}
		if !r.WritesTo(path) {
			return r.Forward()
		}
		// A conflict with a status write does not count.
		if code := r.Deliver(); code == http.StatusConflict {
			return kubetest.Reply(code, "conflict")
		}
		dead.Store(true)
		return nil, errCut
	}))...)
	mentions(f.t, err, errCut.Error())
	f.Delete("Lease/lockstep.app")
}

func TestRecover_FinishesANonAtomicChange(t *testing.T) {
	f := setUp(t)
	f.apply(kubetest.Before)
	f.dieAfter("/serviceaccounts/web", kubetest.After, nonAtomic)

	result, err := f.open().Recover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	same(t, "deployed", 2, result.Recovered.Deployed)
	f.expect("ConfigMap/settings", "data.colour", "blue")
	f.expectAbsent("ConfigMap/old")
	f.expectQuiet(kubetest.After)
}

func TestRecover_FinishesAnUninstall(t *testing.T) {
	f := setUp(t)
	f.apply(kubetest.Before)
	var dead atomic.Bool
	_, err := f.open(impatient, through(func(r kubetest.Request) (*http.Response, error) {
		if r.WritesTo("/configmaps/old") {
			dead.Store(true)
		}
		if dead.Load() {
			return nil, errCut
		}
		return r.Forward()
	})).Uninstall(t.Context())
	mentions(t, err, errCut.Error())
	f.expectPresent("ConfigMap/old")

	same(t, "status", release.StatusUninstalled, f.uninstall().Release.Status)
	same(t, "objects", "", f.Snapshot())
	same(t, "state", []string{"Secret/lockstep-head.app"}, f.State())
}

func TestRollback_OfAnInterruptedChangeOnlyUndoesIt(t *testing.T) {
	f := setUp(t)
	f.apply(kubetest.ConfigMap("a", "v: one"))
	f.apply(kubetest.ConfigMap("a", "v: two"))
	f.dieAfter("/configmaps/a", kubetest.ConfigMap("a", "v: three"))
	if _, err := f.open().Rollback(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	f.expect("ConfigMap/a", "data.v", "two")
}

func TestRefusedRevert_NamesWhatRemainsAndIsSuperseded(t *testing.T) {
	f := setUp(t)
	f.apply(kubetest.Before)
	whollyOld := f.Snapshot()
	refuseUndo := through(func(r kubetest.Request) (*http.Response, error) {
		if r.WritesTo("/configmaps/settings") && strings.Contains(r.Header.Get("Content-Type"), "merge-patch") {
			return kubetest.Reply(http.StatusForbidden, "policy says no")
		}
		return r.Forward()
	})

	result := f.fails(kubetest.After+broken, []string{"cannot pull", "1 could not be reverted"}, refuseUndo)
	same(t, "leftovers", []string{"ConfigMap/settings owed"}, leftovers(result.Release))
	f.expect("Service/web", "spec.ports.0.port", "80")
	if _, err := f.open().Recover(t.Context()); err != nil {
		t.Fatal(err)
	}
	same(t, "after a recovery that is allowed", whollyOld, f.Snapshot())

	f.fails(kubetest.After+broken, []string{"1 could not be reverted"}, refuseUndo)
	f.apply(kubetest.Before, refuseUndo)
	f.expect("ConfigMap/settings", "data", `{"colour":"red","dropped":"here"}`)
	f.expectQuiet(kubetest.Before)
}

func TestFailedPrune_KeepsTheCommitAndIsOwed(t *testing.T) {
	f := setUp(t)
	f.apply(kubetest.Before)
	result := f.fails(kubetest.After, []string{"prune ConfigMap", "not now"}, through(func(r kubetest.Request) (*http.Response, error) {
		if r.WritesTo("/configmaps/old") {
			return kubetest.Reply(http.StatusForbidden, "not now")
		}
		return r.Forward()
	}))
	same(t, "status", release.StatusDeployed, result.Release.Status)
	f.expect("ConfigMap/settings", "data.colour", "blue")
	f.apply(kubetest.After)
	f.expectAbsent("ConfigMap/old")
}

func TestUnknownIsNotAbsent(t *testing.T) {
	for name, code := range map[string]int{"server error": 500, "bare 404": 404, "forbidden": 403} {
		for _, path := range []string{"/configmaps", "/apis/apps/v1"} {
			t.Run(name+path, func(t *testing.T) {
				f := setUp(t)
				f.apply(kubetest.Before)
				before := f.Snapshot()
				var log kubetest.Log
				_, err := f.try(kubetest.Service("web", 80), through(func(r kubetest.Request) (*http.Response, error) {
					if r.Method == http.MethodGet && strings.Contains(r.URL.Path, path) {
						return kubetest.Reply(code, "injected")
					}
					return log.Hook(r)
				}))
				mentions(t, err, "cannot be read")
				same(t, "writes", nil, log.Lines(kubetest.Request.Writes))
				same(t, "objects", before, f.Snapshot())
			})
		}
	}
}
