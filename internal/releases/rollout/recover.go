package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Recover aborts a rollout whose process has died, and collects what members owe.
// It finishes one that must not be reverted, and leaves a parked one parked.
func (c *Coordinator) Recover(ctx context.Context) (*releases.Result, error) {
	r := c.start()
	defer r.unlock()
	if err := r.findHome(ctx, false); err != nil {
		return r.finish(err)
	}
	orphaned := func(l *releases.Ledger) bool { return l.Pending() != nil && !l.Pending().Rollout.Parked }
	orphan := orphaned(r.ledger())
	err := r.recover(ctx, func(l *releases.Ledger) bool { return orphaned(l) || len(r.due()) > 0 })
	if pending := r.ledger().Pending(); err == nil && pending != nil {
		r.id = pending.ID
		r.unlock()
		if orphan && pending.Rollout.Owner == "" && !pending.Rollout.Next(time.Now()).Waits() {
			err = r.follow(ctx)
		}
	}
	if err == nil {
		err = r.storeReports(ctx)
	}
	if debts := r.ledger().Debts(); err == nil && len(debts) > 0 {
		err = errors.Join(releases.ErrOwed, r.lostClusters().OrNil())
	}
	return r.finish(err)
}

// due returns the members that have something to settle.
func (r *run) due() []*member {
	owing, pending := r.owing(), r.ledger().Pending()
	return r.where(func(m *member) bool {
		return owing[m.State().ID] || m.State().Unfinished && (pending == nil || !m.State().Awaits(pending.ID))
	})
}

func (r *run) recover(ctx context.Context, needed func(*releases.Ledger) bool) error {
	for needed(r.ledger()) {
		// A member that no revision lists may not even have a place for the lock.
		listed := r.ledger().Last().ByID()
		due := map[*member]bool{}
		for _, m := range r.due() {
			due[m] = true
		}
		wanted := r.where(func(m *member) bool {
			return listed[m.State().ID] != nil && listed[m.State().ID].Owes || due[m]
		})
		if err := r.lock(ctx, wanted, r.LockWait, needed); errors.Is(err, errMoot) {
			return nil
		} else if err != nil {
			return err
		}
		if r.Stack != nil && r.ledger().Number() > r.Stack.Seen.Number() {
			// A change that came while this run waited may have members that it lacks.
			return releases.ErrOutdated
		}
		if err := r.endOrphan(ctx); err != nil {
			return err
		}
		r.collect(ctx, true)
		// Another change may have begun and died while this run waited.
		if r.result.Unsettled != nil || !slices.ContainsFunc(r.due(), func(m *member) bool { return !m.locked }) {
			break
		}
		r.unlock()
	}
	return r.result.Unsettled.OrNil()
}

// storeReports writes into the ledger what is otherwise only laid over it, for those who read it without the hub.
func (r *run) storeReports(ctx context.Context) error {
	if len(r.Reports) == 0 || r.result.Unrecorded {
		return nil
	}
	if stored, err := r.home.Home().Load(ctx, nil); err != nil || stored.With(r.Reports) == stored {
		return err
	}
	return r.update(ctx, func(*releases.Ledger) error { return nil })
}
