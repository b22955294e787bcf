package console

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// freshTime is how long a reading stands, however many pages are open.
	freshTime = 3 * time.Second
	// A page waits this long for a cluster, and then shows what was last known.
	waitTime    = 2 * time.Second
	readTimeout = time.Minute
	readsAtOnce = 16
	// staleTime is the age past which a reading is marked, while the next is not yet there.
	staleTime = 30 * time.Second
)

// Reader reads one cluster.
type Reader interface {
	Releases(context.Context) (*inventory.Releases, error)
	Release(ctx context.Context, namespace, name string) (*inventory.ReleaseDetail, error)
	Stack(ctx context.Context, namespace, name string) (*inventory.StackDetail, error)
	Machines(context.Context) (*inventory.Machines, error)
}

// reading is the last result of a slow look-up. Only a page that asks starts the next.
type reading[T any] struct {
	mu    sync.Mutex
	value *T
	err   error
	// ended is when the last look-up did. done is nil unless one is under way.
	began, ended time.Time
	done         chan struct{}
	// readAt is when the value was had.
	readAt time.Time
	// expired is when something was last changed from here.
	expired time.Time
}

var errSilent = errors.New("it has not answered yet")

// get keeps the last value beside an error, since unknown is not absent.
func (r *reading[T]) get(ctx context.Context, turns chan struct{}, look func(context.Context) (*T, error)) (*T, time.Time, error) {
	r.mu.Lock()
	if r.done == nil && (time.Since(r.ended) > freshTime || r.expired.After(r.began)) {
		r.began, r.done = time.Now(), make(chan struct{})
		go r.refresh(context.WithoutCancel(ctx), turns, look)
	}
	if done, left := r.done, waitTime-time.Since(r.began); done != nil {
		r.mu.Unlock()
		select {
		case <-done:
		case <-time.After(left):
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
	defer r.mu.Unlock()
	if r.ended.IsZero() {
		return nil, r.readAt, errSilent
	}
	return r.value, r.readAt, r.err
}

func (r *reading[T]) refresh(ctx context.Context, turns chan struct{}, look func(context.Context) (*T, error)) {
	turns <- struct{}{}
	defer func() { <-turns }()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	value, err := look(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err, r.ended = err, time.Now()
	if err == nil {
		r.value, r.readAt = value, r.ended
	}
	close(r.done)
	r.done = nil
}

func (r *reading[T]) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expired = time.Now()
}

// dialled is a cluster that the console reads itself.
type dialled struct {
	Reader
	releases reading[inventory.Releases]
	machines reading[inventory.Machines]
	// details has a reading of each release and stack that a page has shown, by its subject.
	details sync.Map
}

// direct is the clusters of a kubeconfig.
type direct struct {
	byName map[string]*dialled
	turns  chan struct{}
}

func (d *direct) list(ctx context.Context) []inventory.Cluster {
	all := make([]inventory.Cluster, len(d.byName))
	var work sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(d.byName)) {
		c, out := d.byName[name], &all[i]
		out.Name, out.Releases, out.Machines = name, &inventory.Releases{}, &inventory.Machines{}
		work.Go(func() { fillIn(out.Releases, &out.Releases.View)(c.releases.get(ctx, d.turns, c.Releases)) })
		work.Go(func() { fillIn(out.Machines, &out.Machines.View)(c.machines.get(ctx, d.turns, c.Machines)) })
	}
	work.Wait()
	return all
}

// fillIn copies a reading, which pages share, so that its view can be marked.
func fillIn[T any](into *T, view *inventory.View) func(*T, time.Time, error) {
	return func(value *T, readAt time.Time, err error) {
		if value != nil {
			*into = *value
			view.ReportedAt, view.Stale = readAt, time.Since(readAt) > staleTime
		}
		if err != nil {
			view.Error = err.Error()
		}
	}
}

// subject is what a page is about. Its kind is "release" or "stack".
type subject struct{ kind, namespace, name string }

func (d *direct) release(ctx context.Context, cluster, namespace, name string) (detail inventory.ReleaseDetail, err error) {
	err = readDetail(ctx, d, cluster, subject{"release", namespace, name}, Reader.Release, fillIn(&detail, &detail.View))
	return detail, err
}

func (d *direct) stack(ctx context.Context, cluster, namespace, name string) (detail inventory.StackDetail, err error) {
	err = readDetail(ctx, d, cluster, subject{"stack", namespace, name}, Reader.Stack, fillIn(&detail, &detail.View))
	return detail, err
}

func readDetail[T any](
	ctx context.Context, d *direct, cluster string, s subject,
	read func(Reader, context.Context, string, string) (*T, error), fill func(*T, time.Time, error),
) error {
	c := d.byName[cluster]
	if c == nil {
		return web.Refusal(http.StatusNotFound, "This console does not show a cluster %.80q. Start it with that --context.", cluster)
	} else if err := release.ValidateName(s.name); err != nil {
		return web.Refusal(http.StatusBadRequest, "%v", err)
	}
	kept, _ := c.details.LoadOrStore(s, &reading[T]{})
	value, readAt, err := kept.(*reading[T]).get(ctx, d.turns, func(ctx context.Context) (*T, error) {
		return read(c.Reader, ctx, s.namespace, s.name)
	})
	if errors.Is(err, release.ErrNotFound) {
		return web.Refusal(http.StatusNotFound, "There is no %s %s/%s in %s.", s.kind, s.namespace, s.name, cluster)
	} else if value == nil {
		return web.Refusal(http.StatusBadGateway, "Cluster %s cannot be read: %v", cluster, err)
	}
	fill(value, readAt, err)
	return nil
}

// expire has the next page read what an order was about again.
func (d *direct) expire(o steer.Order) {
	s := subject{"release", o.Namespace, o.Name}
	if o.Stack {
		s.kind = "stack"
	}
	if kept, ok := d.byName[o.Clusters[0]].details.Load(s); ok {
		kept.(interface{ expire() }).expire()
	}
	for i := 0; o.Freezes() && i < len(o.Clusters); i++ {
		d.byName[o.Clusters[i]].releases.expire()
	}
}
