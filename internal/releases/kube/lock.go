package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

func (o Options) lockOptions() state.LockOptions {
	return state.LockOptions{Actor: o.Actor, TTL: o.LockTTL, Patience: o.Patience, Abandon: o.Abandon}
}

// LockWait bounds the wait for the locks of so many members. A dead holder's must have time to expire,
// however short the timeout.
func (o Options) LockWait(members int) time.Duration {
	return cmp.Or(o.Timeout, DefaultTimeout) + max(o.LockExpiry(members), DefaultLockTTL)
}

// LockExpiry is how long the locks of so many members outlive their holder.
func (o Options) LockExpiry(members int) time.Duration {
	return max(cmp.Or(o.LockTTL, DefaultLockTTL), time.Duration(members)*ttlPerLock)
}

// RetryTime is Patience, or its default.
func (o Options) RetryTime() time.Duration { return o.withDefaults().Patience }

func (r *Release) lock(ctx context.Context) (*state.Lock, bool, error) {
	limit := r.LockWait(1)
	waiting, cancel := r.client.WithTimeout(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	options := r.lockOptions()
	options.Waiting = func(holder string) {
		r.Progress.Note("Waiting for the lock, held by " + holder + ". If that process has died, this takes " +
			r.Wording.Phrase(r.record.Remedy(remedy.LockTTL)) + ", 15s by default.")
	}
	if r.Blocked != nil {
		options.Waiting = r.Blocked
	}
	lock, moved, err := r.record.Lock(waiting, options)
	if err != nil {
		return nil, false, fmt.Errorf("take the release's lock: %w", err)
	}
	if r.Fence != nil {
		if err := r.Fence(); err != nil {
			lock.Unlock()
			return nil, false, err
		}
	}
	mended, err := r.mend(ctx, lock)
	if err != nil {
		lock.Unlock()
		return nil, false, err
	}
	return lock, moved || mended, nil
}

// RunState says what has become of the process of an unfinished revision.
type RunState string

// The states of a run.
const (
	RunRunning RunState = "running"
	// RunInterrupted is a process that died, or gave up, before its work was done.
	RunInterrupted RunState = "interrupted"
	// RunWaiting is a part of a rollout that no process is at work on.
	RunWaiting RunState = "waiting"
	// RunUnknown is what a reader sees who may not get Leases.
	RunUnknown RunState = "unknown"
)

// Running reports whether a living process holds the release's lock. That takes a few
// seconds at most or, to be certain, as long as the lock lasts.
func (r *Release) Running(ctx context.Context, certain bool) (bool, error) {
	lock, err := r.record.LockState(ctx, certaintyOf(certain))
	return lock == state.LockHeld, err
}

func certaintyOf(certain bool) state.Certainty {
	if certain {
		return state.Certain
	}
	return state.Soon
}

// RunOf judges a revision that was read as unfinished. The state is empty if it has
// been finished since.
func (r *Release) RunOf(ctx context.Context, latest *release.Release, certain bool) (RunState, error) {
	lock, err := r.record.LockState(ctx, certaintyOf(certain))
	switch {
	case client.IsForbidden(err) && !certain:
		return RunUnknown, nil
	case err != nil:
		return RunUnknown, err
	case lock == state.LockHeld:
		return RunRunning, nil
	case lock == state.LockAbandoned:
		return RunInterrupted, nil
	}
	if err := r.record.Load(ctx); err != nil && !errors.Is(err, state.ErrDamaged) {
		return RunUnknown, err
	}
	switch now := r.record.Latest(); {
	case now == nil || !now.Unfinished():
		return "", nil
	case now.Revision != latest.Revision:
		return RunRunning, nil
	case now.Undecided():
		return RunWaiting, nil
	}
	return RunInterrupted, nil
}
