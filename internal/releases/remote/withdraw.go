package remote

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Departures deals with the targets of the last commit that an operation does not have: they are now dialled, or no longer listed.
type Departures struct {
	// Intent has the targets that stay.
	Intent releases.Intent
	// Queue is called only if there is something to ask or to tell. It may be nil.
	Queue func() (releases.Queue, error)
}

// among names those that have a chosen part in a revision, which may be nil.
func (d Departures) among(r *releases.Revision, chosen func(releases.Part) bool) (names []string) {
	listed := slices.Sorted(slices.Values(d.Intent.Targets))
	for i := 0; r != nil && i < len(r.Parts); i++ {
		p := r.Parts[i]
		if _, stays := slices.BinarySearch(listed, p.ClusterName()); !stays && p.Target && chosen(p) {
			names = append(names, p.ClusterName())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// begin gives them a session of their own, since one reaches only the targets that it began with.
func (d Departures) begin(ctx context.Context, targets []string) (releases.Session, error) {
	if d.Queue == nil {
		return nil, releases.ErrUnavailable
	}
	queue, err := d.Queue()
	if err != nil {
		return nil, err
	}
	d.Intent.Targets, d.Intent.Detail = targets, "no longer among its targets"
	return queue.Begin(ctx, d.Intent)
}

// Admit refuses to go on without a target on which the caller lacks the right. A selector passes over such a one, so the change
// would land on only some. A cluster that is dialled needs the right only if its catch-up must be dropped.
func (d Departures) Admit(ctx context.Context, current *releases.Revision, dialled func(cluster string) bool) error {
	names := d.among(current, func(p releases.Part) bool { return p.LeftOut != "" || !p.Role.Leaves() && !dialled(p.ClusterName()) })
	if len(names) == 0 {
		return nil
	}
	session, err := d.begin(ctx, names)
	if err != nil && len(d.Intent.Targets) == 0 {
		// What has no target must be able to do without a hub.
		return nil
	} else if err != nil {
		return fmt.Errorf("ask the hub about %s: %w", prose.Names(names, 5), err)
	}
	defer session.Close()
	for _, name := range names {
		if err := session.Forbids(name); err != nil {
			return fmt.Errorf("%s has %s, and it takes the right on a target to change it or to leave it out: %w", current.Title(), name, err)
		}
	}
	return nil
}

// Withdraw drops the catch-ups that a new commit cannot replace. Their workers would apply a revision that is outdated, or
// even rolled back.
func (d Departures) Withdraw(ctx context.Context, result *releases.Result) error {
	commit := result.Revision
	if commit == nil || commit.Status != releases.StatusCommitted || result.Quiet || result.Unrecorded {
		return nil
	}
	before := result.Ledger.Latest(func(r *releases.Revision) bool {
		return r.Status == releases.StatusCommitted && r.Number < commit.Number
	})
	names := d.among(before, func(p releases.Part) bool { return p.LeftOut != "" })
	if len(names) == 0 {
		return nil
	}
	if session, err := d.begin(ctx, names); err == nil {
		defer session.Close()
		// That passes over any target which the hub refuses.
		if session.Resolve(ctx, releases.Resolution{Change: commit.ID, Level: names}) == nil {
			names = slices.DeleteFunc(names, func(name string) bool { return session.Forbids(name) == nil })
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the hub may still have a catch-up to revision %d for %s, which a worker that returns would apply; "+
		"to drop that, delete the worker at the hub, or apply with it as a target", before.Number, prose.Names(names, 5))
}
