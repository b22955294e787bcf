package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxRaces bounds the fresh starts of a change that rivals keep beating.
const maxRaces = 5

// Apply makes the change everywhere or nowhere. Ending ctx fails the change,
// unless it is parked.
func (c *Coordinator) Apply(ctx context.Context, change releases.Change) (*releases.Result, error) {
	r := c.start()
	defer r.unlock()
	if err := r.findHome(ctx, true); err != nil {
		return r.finish(err)
	}
	if err := r.prepare(ctx, change); err != nil || r.result.Quiet {
		return r.finish(err)
	}
	err := r.open(ctx, change)
	for race := 0; errors.Is(err, errRaced) && race < maxRaces; race++ {
		r.unlock()
		err = r.open(ctx, change)
	}
	if err != nil || r.result.Quiet {
		return r.finish(err)
	}
	err = r.drive(ctx, func(ctx context.Context) error { return r.enlist(ctx, change) })
	r.unlock()
	if errors.Is(err, errPark) {
		err = r.follow(ctx)
	}
	return r.finish(err)
}

// prepare plans without locks, so that bad input and a run with nothing to do
// take none, and a hotfix that cannot work disturbs no rollout.
func (r *run) prepare(ctx context.Context, change releases.Change) error {
	pending := r.ledger().Pending()
	if err := r.upToDate(); err != nil {
		return err
	} else if pending != nil && pending.Rollout.Parked && !change.Supersede {
		return &underWayError{pending}
	}
	// What one member has yet to settle may change the plans of the others in its cluster.
	unsettled := map[string]bool{}
	for _, m := range r.present() {
		if m.State().Unfinished && (!change.Supersede || pending == nil || !m.State().Awaits(pending.ID)) {
			unsettled[m.cluster] = true
		}
	}
	draft, err := r.plan(ctx, change, r.where(func(m *member) bool { return !unsettled[m.cluster] }))
	if err != nil {
		return err
	}
	owing := r.owing()
	if pending == nil && r.quiet(draft) && len(r.where(func(m *member) bool { return owing[m.State().ID] })) == 0 {
		return r.stayQuiet(ctx, draft)
	}
	if err := r.identifyAuthor(ctx, change.Waves); err != nil || pending == nil || !change.Supersede {
		return err
	}
	return r.update(ctx, func(l *releases.Ledger) error {
		if pending := l.Pending(); pending != nil {
			pending.Rollout.PausedBy, pending.Rollout.Yield = r.Actor, true
			return nil
		}
		return errSame
	})
}

// open takes the locks, settles what is left of earlier changes, and adds the
// revision to the ledger.
func (r *run) open(ctx context.Context, change releases.Change) error {
	unparked := func(l *releases.Ledger) bool {
		return change.Supersede || l.Pending() == nil || !l.Pending().Rollout.Parked
	}
	if err := r.lock(ctx, r.involved(), r.LockWait, unparked); errors.Is(err, errMoot) {
		return &underWayError{r.ledger().Pending()}
	} else if err != nil {
		return err
	}
	// A rival may have moved the home while this run waited.
	if err := r.askMembers(ctx, true, nil); err != nil {
		return err
	} else if err := r.upToDate(); err != nil {
		return err
	}
	if !change.Supersede {
		if err := r.endOrphan(ctx); err != nil {
			return err
		} else if pending := r.ledger().Pending(); pending != nil {
			return &underWayError{pending}
		}
	}
	seen := r.ledger()
	if err := r.clear(ctx); err != nil {
		return err
	}
	draft, err := r.plan(ctx, change, r.present())
	if err != nil {
		return err
	} else if r.quiet(draft) && seen.Pending() == nil {
		return r.stayQuiet(ctx, draft)
	} else if len(r.where(func(m *member) bool { return !m.locked && !m.proposal.Quiet })) > 0 {
		// It was not known to have work when the locks were taken.
		return errRaced
	}
	err = r.update(ctx, func(l *releases.Ledger) error { return r.add(l, seen, draft, change.History) })
	if !errors.Is(err, errRaced) {
		r.id, r.overtaken = draft.ID, seen.Pending()
	}
	if err == nil && r.former != nil {
		r.note("The home has moved to %s.", r.home.Name())
	}
	return err
}

// add appends the draft to a ledger that has decided nothing since it was seen.
func (r *run) add(l, seen *releases.Ledger, draft *releases.Revision, history int) error {
	if l.Find(draft.ID) != nil {
		return errSame
	}
	if now, then := l.Last(), seen.Last(); (now == nil) != (then == nil) || now != nil && (now.ID != then.ID || now.Status != then.Status) {
		return errRaced
	}
	if overtaken := l.Pending(); overtaken != nil {
		overtaken.Decide(releases.StatusOvertaken, fmt.Sprintf("It was superseded by %s, by %s.", draft.Title(), r.Actor))
	}
	r.inherit(l)
	l.Revisions = append(l.Revisions, draft)
	l.Trim(history)
	return nil
}

func (r *run) enlist(ctx context.Context, change releases.Change) error {
	revision := r.revision()
	named := release.FleetChange{ID: revision.ID, Revision: revision.Number, Home: r.home.State().ID, HomeName: r.home.Name(),
		NamedBy: change.NamedBy}
	if r.Stack != nil {
		named.Stack = r.Stack.Name
	}
	if r.CatchUp != nil {
		named = *r.CatchUp
	}
	if change.Opened != nil {
		if err := change.Opened(revision, r.history().Current(), named); err != nil {
			return &incompleteError{err}
		}
	}
	// It is not interrupted, since a rollout cannot be resumed from half an enlisting.
	ctx = context.WithoutCancel(ctx)
	if err := each(r.where(func(m *member) bool { return !m.proposal.Quiet }), 0, func(m *member) error {
		if r.isLost(m) {
			return nil
		}
		return r.excuse(ctx, m, m.Enlist(ctx, named))
	}); err != nil {
		return &incompleteError{err}
	}
	return nil
}
