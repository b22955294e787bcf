package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/release"
)

// Recover aborts a rollout whose process has died, and collects what members owe.
// It finishes one that must not be reverted, and leaves a parked one parked.
func (c *Coordinator) Recover(ctx context.Context) (*Result, error) {
	r := c.start()
	defer r.unlock()
	if err := r.findHome(ctx, false); err != nil {
		return r.finish(err)
	}
	orphaned := func(l *Ledger) bool { return l.Pending() != nil && !l.Pending().Rollout.Parked }
	orphan := orphaned(r.ledger())
	err := r.recover(ctx, func(l *Ledger) bool { return orphaned(l) || len(r.due()) > 0 })
	if pending := r.ledger().Pending(); err == nil && pending != nil {
		r.id = pending.ID
		if r.unlock(); orphan && pending.Rollout.Owner == "" && !pending.Rollout.Next(time.Now()).Waits() {
			err = r.follow(ctx)
		}
	}
	if debts := r.ledger().Debts(); err == nil && len(debts) > 0 {
		err = ErrOwed
	}
	return r.finish(err)
}

// due returns the members that have something to settle.
func (r *run) due() []*member {
	owing, pending := r.owing(), r.ledger().Pending()
	return r.where(func(m *member) bool {
		return owing[m.State().ID] || m.State().Unfinished && (pending == nil || !m.State().awaits(pending.ID))
	})
}

func (r *run) recover(ctx context.Context, needed func(*Ledger) bool) error {
	for needed(r.ledger()) {
		// A member that no revision lists may not even have a place for the lock.
		listed := r.ledger().Last().ByID()
		due := r.due()
		wanted := r.where(func(m *member) bool {
			return listed[m.State().ID] != nil && listed[m.State().ID].Owes || slices.Contains(due, m)
		})
		if err := r.lock(ctx, wanted, r.LockWait, needed); errors.Is(err, errMoot) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.endOrphan(ctx); err != nil {
			return err
		}
		r.collect(ctx)
		// Another change may have begun and died while this run waited.
		if r.result.Unsettled != nil || !slices.ContainsFunc(r.due(), func(m *member) bool { return !m.locked }) {
			break
		}
		r.unlock()
	}
	return r.result.Unsettled.orNil()
}

// Decide settles the undecided members by the user's word, for a home that is
// gone for good. It refuses what the members show to be wrong, but it cannot see
// what a member that is not among them has done.
func (c *Coordinator) Decide(ctx context.Context, commit bool) (*Result, error) {
	r := c.start()
	defer r.unlock()
	if err := r.look(ctx, r.members); err != nil {
		return r.finish(err)
	}
	change, awaited := r.lastChange()
	if !awaited {
		return r.finish(errors.Join(r.losses().orNil(), errors.New("no cluster that answers holds an undecided change")))
	}
	for _, m := range r.where(func(m *member) bool { return m.State().ID == change.Home }) {
		if l, err := m.Home().Load(ctx, nil); err != nil {
			return r.finish(Failures{{m.Name(), err}})
		} else if l.Find(change.ID) != nil {
			return r.finish(fmt.Errorf("the home, %s, answers and knows of fleet revision %d; recover without --decide", m.Name(), change.Revision))
		}
	}
	// Any member will do to be locked first.
	r.home = r.where(func(m *member) bool { return m.State().awaits(change.ID) })[0]
	involved := r.where(func(m *member) bool { return m.State().Change != nil && m.State().Change.Home == change.Home })
	if err := r.lock(ctx, involved, r.LockWait, func(*Ledger) bool { return true }); err != nil {
		return r.finish(err)
	}
	involved = r.where(func(m *member) bool { return m.locked })
	if err := each(involved, 0, func(m *member) error { return contradicts(m.State(), change, commit) }); err != nil {
		return r.finish(fmt.Errorf("that cannot have been the decision:\n%w", err))
	}
	r.result.Decided = change
	verdict := Verdict{Commit: commit, Cause: "It was aborted by " + r.Actor + ", without its home."}
	return r.finish(each(involved, 0, func(m *member) error { return r.settle(context.WithoutCancel(ctx), m, verdict) }))
}

// contradicts says how a member shows that the change was not decided that way.
func contradicts(state State, change *release.FleetChange, commit bool) error {
	switch {
	case state.Change.ID != change.ID && state.Undecided() && (commit || state.Change.Revision > change.Revision):
		return fmt.Errorf("it holds fleet revision %d, not %d; decide for it by itself", state.Change.Revision, change.Revision)
	case state.Change.ID != change.ID && state.Change.Revision > change.Revision && commit:
		return fmt.Errorf("it has gone on to fleet revision %d; decide for the others by themselves", state.Change.Revision)
	case state.Change.ID != change.ID:
		return nil
	case commit && state.Phase == Aborted:
		return errors.New("it has reverted the change")
	case commit && state.Phase == Enlisted:
		return errors.New("the change is not in place there")
	case !commit && state.Phase == Committed:
		return errors.New("it has committed the change")
	}
	return nil
}
