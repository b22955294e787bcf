package state

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// DefaultTTL is how long a lock outlives its holder.
	DefaultTTL     = 15 * time.Second
	renewalsPerTTL = 4
	waitPoll       = 200 * time.Millisecond
	microTime      = "2006-01-02T15:04:05.000000Z07:00"
	// stackAnnotation tells the cluster's operator which stack it waits for.
	stackAnnotation = "lockstep.dev/stack"
)

type leaseObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Holder    string `json:"holderIdentity,omitempty"`
		Seconds   int    `json:"leaseDurationSeconds,omitempty"`
		RenewTime string `json:"renewTime,omitempty"`
	} `json:"spec"`
}

// lease is one process's claim on a release's Lease.
type lease struct {
	client *client.Client
	target client.Target
	holder string
	stack  string
	ttl    time.Duration

	renewing sync.Mutex
	meta     metadata

	mu sync.Mutex
	// sent is when the last successful write was sent. No waiter can have seen
	// it earlier, so none takes over before sent plus ttl.
	sent time.Time
}

func leaseTarget(namespace, name string) client.Target {
	return client.Leases.At(namespace, "lockstep."+name)
}

// readLease returns the zero value for a Lease that does not exist.
func readLease(ctx context.Context, c *client.Client, t client.Target) (found leaseObject, err error) {
	raw, err := c.Get(ctx, t)
	if err == nil && raw != nil {
		err = json.Unmarshal(raw, &found)
	}
	return found, err
}

// claim writes us in as holder of the Lease at that version, or creates it.
func (l *lease) claim(ctx context.Context, over metadata) error {
	sent := time.Now()
	next := leaseObject{Metadata: metadata{Name: l.target.Name, ResourceVersion: over.ResourceVersion}}
	if l.stack != "" || over.Annotations[stackAnnotation] != "" {
		next.Metadata.Annotations = map[string]string{stackAnnotation: l.stack}
	}
	next.Spec.Holder, next.Spec.RenewTime = l.holder, sent.UTC().Format(microTime)
	next.Spec.Seconds = int((l.ttl + time.Second - 1) / time.Second)
	body, err := json.Marshal(next)
	if err != nil {
		return err
	}
	write := l.client.Patch
	if over.UID == "" {
		write = l.client.Create
	}
	reply, err := write(ctx, l.target, body, client.Write{Manager: manager})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply, &next); err != nil {
		return err
	}
	l.meta = next.Metadata
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = sent
	return nil
}

// observedLease is a Lease, and since when it has been seen unchanged. That is timed on
// our monotonic clock: the times written in a Lease come from another machine's.
type observedLease struct {
	leaseObject
	since time.Time
}

func (s *observedLease) see(found leaseObject) {
	if found.Metadata.ResourceVersion != s.Metadata.ResourceVersion {
		*s = observedLease{found, time.Now()}
	}
}

func (s *observedLease) free() bool {
	return s.Spec.Holder == "" || time.Since(s.since) > time.Duration(s.Spec.Seconds)*time.Second
}

// acquire waits until the Lease is free, or has stayed unchanged for its whole
// duration. Without a function to call while waiting, it does not wait.
func (l *lease) acquire(ctx context.Context, seen *observedLease, waiting func(holder string)) error {
	for looked := false; ; looked = true {
		if seen.free() || seen.Spec.Holder == l.holder {
			if err := l.claim(ctx, seen.Metadata); !raced(l.target, err) {
				*seen = observedLease{}
				return err
			}
		} else if waiting == nil && looked {
			return fmt.Errorf("%w by %s", releases.ErrLocked, seen.Spec.Holder)
		} else if looked {
			if err := retry.Sleep(ctx, waitPoll); err != nil {
				return fmt.Errorf("%w by %s: %w", releases.ErrLocked, seen.Spec.Holder, err)
			}
		}
		found, err := readLease(ctx, l.client, l.target)
		if err != nil && ctx.Err() != nil && seen.Spec.Holder != "" {
			return fmt.Errorf("%w by %s: %w", releases.ErrLocked, seen.Spec.Holder, err)
		} else if err != nil {
			return err
		}
		if holder := found.Spec.Holder; waiting != nil && holder != seen.Spec.Holder && holder != "" && holder != l.holder {
			waiting(holder)
		}
		seen.see(found)
	}
}

func (l *lease) age() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.sent)
}

// renew makes sure that the Lease was ours no more than maxAge ago. One that
// has lapsed is still ours if nobody took it.
func (l *lease) renew(ctx context.Context, maxAge time.Duration) error {
	if l.age() < maxAge {
		return nil
	}
	l.renewing.Lock()
	defer l.renewing.Unlock()
	if l.age() < maxAge {
		return nil
	}
	return client.RetryConflicts(ctx, func() error {
		err := l.claim(ctx, l.meta)
		if !raced(l.target, err) {
			return err
		}
		found, readErr := readLease(ctx, l.client, l.target)
		if readErr != nil {
			return readErr
		}
		if found.Spec.Holder != l.holder {
			return fmt.Errorf("%w: another process took it over", release.ErrFenced)
		}
		l.meta = found.Metadata
		return err
	})
}

// release deletes the Lease if it is ours. On failure it expires by itself.
func (l *lease) release(ctx context.Context) {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	_ = client.RetryConflicts(ctx, func() error {
		_, err := l.client.Delete(ctx, l.target, client.Preconditions{UID: l.meta.UID, ResourceVersion: l.meta.ResourceVersion}, false)
		if client.IsConflict(err) {
			found, readErr := readLease(ctx, l.client, l.target)
			if readErr != nil || found.Spec.Holder != l.holder {
				return readErr
			}
			l.meta = found.Metadata
		}
		return err
	})
}

// Holder names whoever last claimed the lock and has not released it. They may
// have died since, so this starts timing the lock's expiry.
func (s *Store) Holder(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, err := readLease(ctx, s.client, leaseTarget(s.namespace, s.name))
	if err == nil {
		s.observed.see(found)
	}
	return found.Spec.Holder, err
}

// LockState says whether a lock has a holder, and whether that lives.
type LockState int

// The states of a lock.
const (
	LockFree LockState = iota
	LockHeld
	LockAbandoned
)

// Certainty says how long [Store.LockState] may watch for a renewal.
type Certainty int

const (
	// AtOnce does not watch. A holder counts as living until its lock expires.
	AtOnce Certainty = iota
	// Soon watches until a renewal is overdue, if that is within maxWatch.
	Soon
	// Certain watches for the lock's whole duration, and trusts no clock but our own.
	Certain
)

const (
	renewalGrace = 2 * time.Second
	maxWatch     = DefaultTTL/renewalsPerTTL + renewalGrace
)

// LockState tells a living holder from a dead one, whatever its clock and ours show.
func (s *Store) LockState(ctx context.Context, certainty Certainty) (LockState, error) {
	return lockState(ctx, s.client, leaseTarget(s.namespace, s.name), certainty)
}

func lockState(ctx context.Context, c *client.Client, target client.Target, certainty Certainty) (LockState, error) {
	raw, now, err := c.GetDated(ctx, target)
	var first leaseObject
	if err == nil && raw != nil {
		err = json.Unmarshal(raw, &first)
	}
	if err != nil || first.Spec.Holder == "" {
		return LockFree, err
	}
	// Both times are the server's, in whole seconds.
	var age time.Duration
	if renewed := first.Metadata.written(); !renewed.IsZero() && now.After(renewed) {
		age = now.Sub(renewed) - time.Second
	}
	ttl := time.Duration(first.Spec.Seconds) * time.Second
	watch := min(ttl, ttl/renewalsPerTTL+renewalGrace) - age
	switch {
	case certainty == Certain:
		watch = ttl
	case certainty == AtOnce && age < ttl, watch > maxWatch:
		return LockHeld, nil
	}
	for start := time.Now(); time.Since(start) <= watch; {
		if err := retry.Sleep(ctx, waitPoll); err != nil {
			return LockFree, err
		}
		// A Lease that has gone was released by a holder that lived.
		found, err := readLease(ctx, c, target)
		if err != nil || found.Metadata.ResourceVersion != first.Metadata.ResourceVersion {
			return LockHeld, err
		}
	}
	return LockAbandoned, nil
}

// Alive reports whether the lock has a holder and has not expired. It does not wait.
func (s *Store) Alive(ctx context.Context) (bool, error) {
	state, err := s.LockState(ctx, AtOnce)
	return err == nil && state == LockHeld, err
}
