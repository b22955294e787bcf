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

// Hold suspends the catch-ups that a revision would outdate, in case its coordinator dies at the decision.
// A failure is left for Withdraw to report, since what has no target must be able to do without a hub.
func (d Departures) Hold(ctx context.Context, opened, current *releases.Revision) {
	names := releases.Outdated(current, opened)
	if len(names) == 0 {
		return
	}
	session, err := d.begin(ctx, names)
	if err != nil {
		return
	}
	defer session.Close()
	holds := map[string]releases.Order{}
	for _, name := range names {
		holds[name] = releases.Order{}
	}
	_ = session.Hold(ctx, opened.ID, holds)
}

// Withdraw drops the catch-ups that the last commit has outdated, and lets those go on that an aborted revision has held.
func (d Departures) Withdraw(ctx context.Context, result *releases.Result) error {
	last, commit := result.Ledger.Last(), result.Ledger.Current()
	recovering := d.Intent.Verb == releases.VerbRecover
	if last == nil || last.Status == releases.StatusPending || result.Unrecorded || !recovering && (result.Quiet || result.Revision == nil) {
		return nil
	}
	if last != commit {
		// A hold that stays does no harm, and the next operation on its target ends it.
		d.resolve(ctx, result.Ledger, releases.Outdated(commit, last), nil)
	}
	if commit == nil || last != commit && !recovering {
		return nil
	}
	before := result.Ledger.Latest(func(r *releases.Revision) bool {
		return r.Status == releases.StatusCommitted && r.Number < commit.Number
	})
	names := releases.Outdated(before, commit)
	names = d.resolve(ctx, result.Ledger, names, &releases.Resolution{Change: commit.ID, Level: names})
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the hub may still have a catch-up to revision %d for %s, which a worker that returns would apply; "+
		"to drop that, run a recovery once the hub answers, or delete the worker there", before.Number, prose.Names(names, 5))
}

// resolve gives the hub a commit's resolution, which may be nil, and then ends the targets' holds for what was reverted.
// It returns those that the hub has not heard about.
func (d Departures) resolve(ctx context.Context, ledger *releases.Ledger, names []string, first *releases.Resolution) (untold []string) {
	if len(names) == 0 {
		return nil
	}
	session, err := d.begin(ctx, names)
	if err != nil {
		return names
	}
	defer session.Close()
	if first != nil && session.Resolve(ctx, *first) != nil {
		return names
	}
	var held []string
	for _, name := range names {
		held = append(held, session.Held(name)...)
	}
	for _, r := range decided(ledger, held) {
		// Any other may be one that the target is to catch up to.
		if r.Status == releases.StatusAborted || r.Status == releases.StatusOvertaken {
			_ = session.Resolve(ctx, releases.Resolution{Change: r.ID})
		}
	}
	// The hub passes over any target that it refuses.
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return session.Forbids(name) == nil })
}
