package operator

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/leases/operator/target"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/lease"
)

// refusalPause spaces the tries at a hub that has refused for good, as the access
// token or the hub's rules may be mended.
const refusalPause = 5 * time.Second

// holder is one BerthLease's dealings with the hub. It does all the waiting, so that
// a reconcile never waits for the hub, and calls wake when there is news.
type holder struct {
	uid                       types.UID
	hub                       *lease.Client
	namespace, name, identity string
	wake                      func()
	// met is when this process took the lease on.
	met   time.Time
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	// Only reconciles use these, one at a time.
	pods podMemory
	// leaveQueue is set while queueing, and returns once that has stopped.
	leaveQueue func()

	mu sync.Mutex
	view
	// drop ends the tenure's renewals.
	drop func()
	// stored is the workload's status as the API server last had it.
	stored v1alpha1.WorkloadStatus
	guards guards
	// changed is closed when stored or guards change.
	changed chan struct{}
}

// view is what a reconcile needs of a holder.
type view struct {
	tenure *lease.Tenure
	// times are those of the tenure, or of the wait for one.
	times v1alpha1.Times
	// leaving is a tenure that is being released.
	leaving *lease.Tenure
	// seen and err are the last news from the queue.
	seen lease.Lease
	err  error
	// denied is set once a request for the lease has ended without it.
	denied bool
	// postponed is what a handoff waits for. Each reconcile finds that out for its own copy.
	postponed string
}

func (h *holder) look() view {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.view
}

func (h *holder) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *holder) keeper(times v1alpha1.Times) *lease.Keeper {
	k := target.Keeper(times)
	k.Client, k.Namespace, k.Name, k.Holder, k.Record = h.hub, h.namespace, h.name, h.identity, h.record
	k.ManualHandoff = true
	k.Waiting = func(grant lease.Grant, err error) { h.hear(grant.Lease, err) }
	return k
}

func (h *holder) hear(seen lease.Lease, err error) {
	var news bool
	h.update(func() {
		news = err == nil || h.err == nil
		h.err, h.denied = err, true
		if err == nil {
			h.seen = seen
		}
	})
	if news {
		h.wake()
	}
}

// queue waits for the lease in the background, unless that is under way already.
func (h *holder) queue(times v1alpha1.Times) {
	if h.leaveQueue != nil && h.look().times == times {
		return
	}
	h.leave()
	if h.look().tenure != nil {
		return
	}
	h.update(func() { h.times = times })
	ctx, cancel := context.WithCancel(h.life)
	done := make(chan struct{})
	h.leaveQueue = func() { cancel(); <-done }
	h.tasks.Go(func() {
		defer close(done)
		defer cancel()
		for ctx.Err() == nil {
			tenure, err := h.keeper(times).Acquire(ctx)
			if err == nil {
				cancel()
				h.keep(tenure, times)
				return
			} else if ctx.Err() == nil {
				h.hear(lease.Lease{}, err)
				_ = retry.Sleep(ctx, refusalPause)
			}
		}
	})
	// The queue says nothing of who takes over, or of when they are ready.
	h.tasks.Go(func() {
		for ctx.Err() == nil {
			_ = h.hub.Watch(ctx, h.namespace, h.name, func(seen lease.Lease) {
				h.update(func() {
					// News that is late would outlast the tenure that it preceded.
					if ctx.Err() == nil {
						h.seen = seen
					}
				})
				h.wake()
			})
			_ = retry.Sleep(ctx, time.Second)
		}
	})
}

func (h *holder) leave() {
	if h.leaveQueue != nil {
		h.leaveQueue()
		h.leaveQueue = nil
	}
}

func (h *holder) resume(standing lease.Standing, times v1alpha1.Times) error {
	tenure, err := h.keeper(times).Resume(standing)
	if err == nil {
		h.keep(tenure, times)
	}
	return err
}

// keep takes on a tenure in place of any other, and passes on its news.
func (h *holder) keep(tenure *lease.Tenure, times v1alpha1.Times) {
	ctx, cancel := context.WithCancel(h.life)
	h.update(func() {
		h.drop()
		h.view, h.drop = view{tenure: tenure, times: times}, cancel
	})
	context.AfterFunc(tenure.Context(), h.wake)
	h.tasks.Go(func() {
		defer tenure.Abandon()
		for told := [2]bool{}; ctx.Err() == nil; {
			standing, changed := tenure.Standing()
			// Failed renewals come several a second, and most are no news.
			if now := [2]bool{standing.Err != nil, lapsed(standing)}; standing.Err == nil || now != told {
				told = now
				h.wake()
			}
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	})
}

// release tries until the hub answers: a lease that is left to expire costs the
// next holder a TTL, and a pinned one never does.
func (h *holder) release() {
	tenure := h.look().tenure
	h.update(func() {
		h.drop()
		h.tenure, h.leaving = nil, tenure
	})
	h.tasks.Go(func() {
		defer h.wake()
		for h.life.Err() == nil {
			ctx, cancel := context.WithTimeout(h.life, refusalPause)
			err := tenure.Release(ctx)
			cancel()
			if err == nil || hubclient.Refused(err) && !tokenRefused(err) {
				h.update(func() { h.view = view{err: err} })
				return
			}
			h.hear(lease.Lease{}, err)
			_ = retry.Sleep(h.life, time.Second)
		}
	})
}

// close leaves any tenure to be resumed, or to expire.
func (h *holder) close() {
	h.end()
	h.tasks.Wait()
}

// tokenRefused is true of an error that ends when the access token is replaced.
func tokenRefused(err error) bool { return hubclient.Status(err) == http.StatusUnauthorized }

func lapsed(s lease.Standing) bool { return s.Pin == 0 && !time.Now().Before(s.Deadline) }
