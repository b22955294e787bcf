package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/release"
)

// LockOptions say how a lock is taken and held.
type LockOptions struct {
	// Actor is shown to those who wait, and so is Stack, the NAMESPACE/NAME of one that the lock is taken for.
	Actor, Stack string
	TTL          time.Duration
	// Patience is how long a failing request is retried under the lock.
	Patience time.Duration
	// Waiting is called with each holder that is waited for. If it is nil, a lock
	// that is held is refused at once, and the store goes on timing its expiry.
	Waiting func(holder string)
	// Abandon ends the tenure at once when it is closed, as a crash would.
	Abandon <-chan struct{}
}

// Lock is one tenure of a release's lock.
type Lock struct {
	// Token is higher than that of every earlier tenure.
	Token int64
	// Client sends nothing once the tenure has ended.
	Client *client.Client

	store *Store
	lease *lease
	life  context.Context
	end   context.CancelCauseFunc
	kept  chan struct{}

	confirming sync.Mutex
	// started counts the checks of the head begun; passed is the last good one.
	started atomic.Int64
	passed  int64
}

const releaseTimeout = 3 * time.Second

// Lock waits for the release's Lease, then raises the token in the head, which
// stops the previous holder from saving. The store is up to date afterwards;
// moved reports whether it had to be loaded again. ctx bounds only the wait.
func (s *Store) Lock(ctx context.Context, o LockOptions) (lock *Lock, moved bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := takeLease(ctx, s.client, leaseTarget(s.namespace, s.name), &s.observed, o)
	if err != nil {
		return nil, false, err
	}
	l.store, l.Client = s, l.lease.client.WithGuard(l.guard)

	err = client.RetryConflicts(ctx, func() error {
		next := s.head
		next.Token, next.Holder = max(next.Token, s.floor)+1, l.lease.holder
		err := s.swap(ctx, next)
		if !raced(s.headTarget(), err) {
			return err
		}
		moved = true
		if err := s.load(ctx); err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		// The Lease is confirmed after the head is read. Otherwise a process
		// that was paused here could raise the token over its successor's.
		if err := l.lease.renew(ctx, 0); err != nil {
			return err
		}
		return &client.StatusError{Code: http.StatusConflict, Message: "the release's head keeps changing"}
	})
	if err != nil {
		l.stop()
		return nil, false, err
	}
	l.Token = s.head.Token
	s.lock, s.token, s.client = l, l.Token, l.Client
	return l, moved, nil
}

// takeLease begins a tenure, which has no token yet.
func takeLease(ctx context.Context, c *client.Client, target client.Target, seen *observedLease, o LockOptions) (*Lock, error) {
	l := &Lock{kept: make(chan struct{}), lease: &lease{
		client: c.WithPatience(o.Patience), target: target, holder: o.Actor + " (" + strings.ToLower(rand.Text()[:8]) + ")", ttl: o.TTL,
		stack: o.Stack,
	}}
	if err := l.lease.acquire(ctx, seen, o.Waiting); err != nil {
		return nil, err
	}
	l.life, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	go l.keep(o.Abandon)
	return l, nil
}

// keep renews the Lease in the background until the tenure ends.
func (l *Lock) keep(abandon <-chan struct{}) {
	defer close(l.kept)
	// A renewal has a goroutine of its own, so that this one, of which a stack has thousands, stays small.
	var renewal sync.WaitGroup
	defer renewal.Wait()
	for due := time.NewTimer(l.lease.ttl / renewalsPerTTL); ; {
		select {
		case <-abandon:
			l.end(fmt.Errorf("%w: it was told to stop at once", release.ErrFenced))
			return
		case <-l.life.Done():
			return
		case <-due.C:
		}
		renewal.Go(func() {
			// A request that hangs must not use up the time for the next.
			ctx, cancel := context.WithTimeout(l.life, l.lease.ttl/2)
			defer cancel()
			l.endIfFenced(l.lease.renew(ctx, 0))
			due.Reset(l.lease.ttl / renewalsPerTTL)
		})
	}
}

func (l *Lock) endIfFenced(err error) {
	if errors.Is(err, release.ErrFenced) {
		l.end(err)
	}
}

// guard holds a request back while the Lease may have lapsed, as it has after
// a pause. The fence does not depend on it, except for creates.
func (l *Lock) guard(ctx context.Context) error {
	if err := context.Cause(l.life); err != nil {
		return err
	}
	err := l.lease.renew(ctx, l.lease.ttl*3/4)
	l.endIfFenced(err)
	return err
}

// Bind returns a context that also ends with the tenure.
func (l *Lock) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.life, func() { cancel(context.Cause(l.life)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Confirm proves that the token was still ours at some time after the call
// began. Whatever was read before the call may then serve as a precondition: a
// successor changes the head first, and the objects only afterwards. Callers
// that queue behind one check share the next.
func (l *Lock) Confirm(ctx context.Context) error {
	before := l.started.Load()
	l.confirming.Lock()
	defer l.confirming.Unlock()
	if l.passed > before {
		return nil
	}
	check := l.started.Add(1)
	if _, err := l.checkHead(ctx); err != nil {
		return err
	}
	l.passed = check
	return nil
}

func (l *Lock) checkHead(ctx context.Context) (metadata, error) {
	h, meta, err := l.store.readHead(ctx, l.Client)
	if err == nil && (h.Token != l.Token || h.Holder != l.lease.holder) {
		err = fmt.Errorf("%w: another process took it over", release.ErrFenced)
		l.end(err)
	}
	return meta, err
}

// Unlock tidies up and frees the lock. Whatever fails here, the next holder does.
func (l *Lock) Unlock() { l.unlock(true) }

// Drop frees the lock without tidying up, for a cluster that may not answer.
func (l *Lock) Drop() { l.unlock(false) }

func (l *Lock) unlock(tidy bool) {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if tidy && !s.unsure && s.damage == nil {
		ctx, cancel := context.WithTimeout(l.life, 10*releaseTimeout)
		s.sweep(ctx, head{}, s.head.emptied())
		cancel()
	}
	s.lock, s.client = nil, l.lease.client
	l.stop()
}

func (l *Lock) stop() {
	l.end(fmt.Errorf("%w: it was released", release.ErrFenced))
	<-l.kept
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.life), releaseTimeout)
	defer cancel()
	l.lease.release(ctx)
}
