// Package upkeep keeps a release's objects as its deployed revision has them. A repair applies the recorded
// objects that differ, under the release's lock and fence. It runs no hook, deletes nothing, and adds no
// revision. Since it only ever writes what is already on record, it needs no journal: the next one finishes it.
//
// It may import the other packages below kube.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/applier"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	concurrency = 8
	lockPoll    = 200 * time.Millisecond
	// lateClaim is how long a request for the lock outlives its context. Cut short, it could leave the lock to expire.
	lateClaim = time.Second
)

// ErrMoved says that the record has changed since it was read.
var ErrMoved = errors.New("the release has changed meanwhile")

// Release is what it takes to keep one. It sends no request until it is read.
type Release struct {
	Client  *client.Client
	Owner   release.OwnedBy
	Actor   string
	LockTTL time.Duration
	Wording remedy.Wording
}

// A Reading is a release's record at one time.
type Reading struct {
	// Busy is set during a change, Held after one that has failed and stayed in place, and Absent if nothing is
	// installed. There is then nothing to compare with.
	Busy, Held, Absent bool
	// Refs has the release's objects.
	Refs []release.OwnerRef

	of       Release
	record   *record.Store
	revision int
	known    *planner.Verdicts
}

// Read loads the record. Its comparisons share what is known with those of earlier readings.
func (r Release) Read(ctx context.Context, known *planner.Verdicts) (*Reading, error) {
	r.Client = r.Client.Renewed()
	// Saving receipts must cost no history, however much the last change has kept.
	store := record.New(r.Client, r.Owner, state.Retention{Revisions: state.MaxHistory}, r.Wording)
	if err := store.Load(ctx); err != nil {
		return nil, err
	}
	reading, latest := &Reading{of: r, record: store, known: known}, store.Latest()
	switch {
	case latest != nil && latest.Unfinished():
		reading.Busy = true
	// A unit's release has the unit's own rights, and is no stack's to keep.
	case !latest.Installed() || store.InPlace() == 0 || latest.Source.Type == "unit":
		reading.Absent = true
	case latest.Deployed == 0:
		reading.Held = true
	default:
		reading.revision = latest.Revision
		for _, h := range latest.Owns {
			if h.State != release.Kept && h.State != release.Absent {
				reading.Refs = append(reading.Refs, h.Ref)
			}
		}
	}
	return reading, nil
}

func (r *Reading) planner() *planner.Planner {
	return planner.New(planner.Options{Client: r.of.Client, Record: r.record, Concurrency: concurrency, InStack: true})
}

// moved judges the record as it was last loaded.
func (r *Reading) moved() bool {
	latest := r.record.Latest()
	return latest == nil || latest.Revision != r.revision || latest.Unfinished() || r.record.Damage() != nil
}

// Compare writes nothing. What it has found may come with an error for the rest.
func (r *Reading) Compare(ctx context.Context) ([]planner.Deviation, error) {
	found, err := r.planner().Deviations(ctx, r.known, nil)
	if len(found) == 0 && err == nil {
		return nil, nil
	}
	// A change that began after the record was read would pass for drift.
	if err := r.record.Load(ctx); err != nil {
		return nil, err
	} else if r.moved() {
		return nil, ErrMoved
	}
	return found, err
}

// Repair returns how it went for each of the objects that still needed one. When ctx ends, it frees the lock at once.
func (r *Reading) Repair(ctx context.Context, refs []release.OwnerRef) (map[release.OwnerRef]error, error) {
	lock, err := r.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	if r.moved() {
		return nil, ErrMoved
	}
	only := map[release.OwnerRef]bool{}
	for _, ref := range refs {
		only[ref] = true
		r.known.Forget(ref)
	}
	p := r.planner()
	found, err := p.Deviations(ctx, r.known, only)
	stages := map[int][]*managed.Item{}
	for _, d := range found {
		if stage := kinds.StageOf(d.Ref); d.Blocked == "" {
			stages[stage] = append(stages[stage], p.Items[d.Ref])
		}
	}
	if len(stages) == 0 {
		return nil, err
	}
	if frozen, err := freeze.Get(ctx, r.of.Client); err != nil {
		return nil, err
	} else if frozen != nil {
		return nil, releases.ErrFrozen
	}
	if err := lock.Confirm(ctx); err != nil {
		return nil, err
	}
	a, outcomes := applier.New(p, lock, applier.Options{}), map[release.OwnerRef]error{}
	var mu sync.Mutex
	for _, stage := range slices.Sorted(maps.Keys(stages)) {
		// One object's failure does not stop the others, and the end of ctx shows in what is missing.
		_ = client.ForEach(ctx, concurrency, stages[stage], func(ctx context.Context, it *managed.Item) error {
			err := a.Repair(ctx, it)
			mu.Lock()
			defer mu.Unlock()
			outcomes[it.Ref] = err
			return nil
		})
	}
	r.saveReceipts(ctx, p, outcomes)
	return outcomes, nil
}

// lock waits for as long as it takes.
func (r *Reading) lock(ctx context.Context) (*state.Lock, error) {
	claim, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = retry.Sleep(claim, lateClaim)
		cancel()
	})()
	options := state.LockOptions{Actor: r.of.Actor, TTL: r.of.LockTTL, Patience: r.of.LockTTL / 3, Abandon: ctx.Done()}
	for {
		lock, _, err := r.record.Lock(claim, options)
		if err == nil {
			return lock, nil
		} else if !errors.Is(err, releases.ErrLocked) || retry.Sleep(ctx, lockPoll) != nil {
			return nil, fmt.Errorf("take the release's lock: %w", err)
		}
	}
}

// saveReceipts lets the record vouch for what was repaired. Without that, the objects only cost a dry run more.
func (r *Reading) saveReceipts(ctx context.Context, p *planner.Planner, outcomes map[release.OwnerRef]error) {
	latest, changed := *r.record.Latest(), false
	latest.Owns = slices.Clone(latest.Owns)
	for i, h := range latest.Owns {
		if err, tried := outcomes[h.Ref]; tried && err == nil && p.Items[h.Ref].Known() && p.Items[h.Ref].Hash == h.ContentHash {
			latest.Owns[i].Receipt, changed = p.Items[h.Ref].Live.Load().Receipt(), true
		}
	}
	if changed {
		_ = r.record.Save(ctx, &latest)
	}
}
