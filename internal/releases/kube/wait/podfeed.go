package wait

import (
	"context"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
)

// podFeed is one watch of a namespace's pods, for any number of waits. With a watch each, the
// releases of a namespace would cost the server the square of their number.
type podFeed struct {
	mu       sync.Mutex
	watchers map[*podWatch]*waiter
	// watch is nil while none is under way.
	watch *feedWatch
}

type feedWatch struct {
	// pods goes by UID, and is nil until they are listed.
	pods  map[string]*pod
	stop  context.CancelFunc
	ended chan struct{}
}

// feedKey is a namespace.
type feedKey string

func (w *waiter) feedOf(namespace string) *podFeed {
	feed := &podFeed{watchers: map[*podWatch]*waiter{}}
	if !w.SharePods {
		return feed
	}
	shared, _ := w.client.Shared().LoadOrStore(feedKey(namespace), feed)
	return shared.(*podFeed)
}

// serve keeps a wait told until ctx ends. The last to leave ends the watch.
func (f *podFeed) serve(ctx context.Context, w *waiter, namespace string, to *podWatch) {
	f.mu.Lock()
	f.watchers[to] = w
	if f.watch == nil {
		// The watch may outlast this wait, and its release's lock.
		life, stop := context.WithCancel(context.WithoutCancel(ctx))
		f.watch = &feedWatch{stop: stop, ended: make(chan struct{})}
		go f.follow(life, w.client.WithGuard(nil), namespace, f.watch)
	} else if f.watch.pods != nil {
		w.resetPods(to, f.watch.pods)
	}
	f.mu.Unlock()

	<-ctx.Done()
	f.mu.Lock()
	delete(f.watchers, to)
	last := f.watch
	if len(f.watchers) > 0 || last == nil {
		f.mu.Unlock()
		return
	}
	f.watch = nil
	f.mu.Unlock()
	last.stop()
	<-last.ended
}

// follow leaves the waits with no pods if it is refused. The next wait tries again, for them all.
func (f *podFeed) follow(ctx context.Context, c *client.Client, namespace string, own *feedWatch) {
	defer close(own.ended)
	defer own.stop()
	ifCurrent := func(do func()) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.watch == own {
			do()
		}
	}
	reset := func(pods map[string]*pod) {
		own.pods = pods
		for to, w := range f.watchers {
			w.resetPods(to, pods)
		}
	}
	_ = c.Follow(ctx, client.Query{Resource: client.Pods, Namespace: namespace}, "", client.Follower{
		Reset: func(items [][]byte) {
			pods := make(map[string]*pod, len(items))
			for _, raw := range items {
				p := podOf(object.Decoded(raw))
				pods[p.uid] = &p
			}
			ifCurrent(func() { reset(pods) })
		},
		Change: func(raw []byte, deleted bool) {
			p := podOf(object.Decoded(raw))
			ifCurrent(func() {
				own.pods[p.uid] = &p
				if deleted {
					delete(own.pods, p.uid)
				}
				for to, w := range f.watchers {
					w.seePod(to, &p, deleted)
				}
			})
		},
	})
	ifCurrent(func() {
		reset(nil)
		f.watch = nil
	})
}
