package console

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/steer"
)

// maxInquiries are kept of each kind.
const maxInquiries = 32

// inquiries keeps what the clusters have answered to one kind of question, since each asking is in the audit log.
type inquiries[T any] struct {
	mu sync.Mutex
	// kept has the oldest first.
	kept []*inquiry[T]
}

type inquiry[T any] struct {
	key   string
	began time.Time
	// The rest is set before done is closed.
	done  chan struct{}
	value T
	err   error
}

func (r *inquiry[T]) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// start shares an inquiry only among one person's pages, since it was made with their rights. One that has ended may be stale.
func (all *inquiries[T]) start(
	v *visit, o steer.Order, stale func(*inquiry[T]) bool, read func(context.Context, Steerer) (T, error),
) *inquiry[T] {
	key := fmt.Sprintf("%#v %q %#v", v.Who, v.Tenant, o)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.kept = slices.DeleteFunc(all.kept, func(r *inquiry[T]) bool { return r.key == key && r.ended() && stale(r) })
	if i := slices.IndexFunc(all.kept, func(r *inquiry[T]) bool { return r.key == key }); i >= 0 {
		return all.kept[i]
	}
	r, steerer := &inquiry[T]{key: key, began: time.Now(), done: make(chan struct{})}, v.steering.as(v)
	all.kept = append(slices.Delete(all.kept, 0, max(0, len(all.kept)+1-maxInquiries)), r)
	go func() {
		defer close(r.done)
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
		defer cancel()
		r.err = together(into(&r.value, func() (T, error) { return read(ctx, steerer) }))[0]
	}()
	return r
}

// await reports whether the inquiry has ended, after a moment at most.
func (r *inquiry[T]) await(v *visit) bool {
	// A stream asks again in a moment, and would rest for long after a wait.
	if !v.Streaming() {
		select {
		case <-r.done:
		case <-time.After(waitTime - time.Since(r.began)):
		case <-v.Request.Context().Done():
		}
	}
	return r.ended()
}
