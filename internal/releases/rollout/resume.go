package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// Handover is how long a process that waits at a parked rollout may take to
// notice that it can go on.
const Handover = 6 * poll

// Resume lifts a pause or a halt, and carries the rollout on. If another process
// does so first, Resume waits for the outcome. A rollout whose process has died
// can be resumed too.
func (c *Coordinator) Resume(ctx context.Context) (*releases.Result, error) {
	r := c.start()
	defer r.unlock()
	if err := r.order(ctx, unpause); err != nil {
		return r.finish(err)
	}
	unfit := r.fit(r.revision())
	if unfit == nil {
		return r.finish(r.follow(ctx))
	}
	// A process that waits may have what this one lacks.
	for start := time.Now(); time.Since(start) < Handover && retry.Sleep(ctx, poll) == nil && r.reload(ctx) == nil; {
		if revision := r.revision(); revision != nil && (revision.Rollout == nil || !revision.Rollout.Parked) {
			return r.finish(nil)
		}
	}
	return r.finish(fmt.Errorf("any pause is lifted, but this process cannot carry the rollout on: %w", unfit))
}

// Continue takes the latest revision as far as its orders allow: through its waves,
// even if its process has died, or to the end of its debts.
func (c *Coordinator) Continue(ctx context.Context) (*releases.Result, error) {
	r := c.start()
	defer r.unlock()
	if err := r.findHome(ctx, false); err != nil || r.ledger().Last() == nil {
		return r.finish(cmp.Or(err, releases.ErrNoRollout))
	} else if err := r.asShown(); err != nil {
		return r.finish(err)
	}
	r.id = r.ledger().Last().ID
	return r.finish(r.follow(ctx))
}

// follow waits at a parked rollout, and takes it up whenever it can go on.
func (r *run) follow(ctx context.Context) error {
	workToDo := func(l *releases.Ledger) bool {
		revision := l.Find(r.id)
		if revision == nil || revision.Rollout == nil {
			return revision != nil && revision.Status != releases.StatusOvertaken && l.OwesFor(revision)
		}
		return !revision.Rollout.Parked || !revision.Rollout.Next(time.Now()).Waits()
	}
	for said := ""; ; {
		revision := r.revision()
		switch {
		case revision == nil:
			return errEnded
		case workToDo(r.ledger()):
			said = ""
			err := r.takeUp(ctx, workToDo)
			r.unlock()
			if !errors.Is(err, errPark) && !errors.Is(err, errMoot) {
				return err
			}
			continue
		case revision.Rollout == nil:
			return failureOf(revision)
		case revision.Rollout.Next(time.Now()).Kind == releases.StepHalted:
			return errors.New(revision.Rollout.Halted)
		case !r.Stay:
			return nil
		}
		if step := revision.Rollout.Next(time.Now()); step.Text != said {
			said = step.Text
			r.emit(Event{Kind: EventParked, Revision: revision, Wave: step.Wave, Text: step.Text})
		}
		if err := retry.Sleep(ctx, poll); err != nil {
			return err
		}
		_ = r.reload(ctx)
	}
}

// takeUp locks the fleet, and becomes the owner of the revision or settles it.
func (r *run) takeUp(ctx context.Context, needed func(*releases.Ledger) bool) error {
	if err := r.look(ctx, those(r.all, func(m *member) bool { return m.lost != nil })); err != nil {
		return err
	}
	parts, owing := r.revision().ByID(), r.owing()
	// There is no limit to the wait: whoever has the locks is running this rollout.
	involved := r.where(func(m *member) bool {
		p := parts[m.State().ID]
		return p != nil && (r.Stack == nil || p.Owes) || r.Stack != nil && owing[m.State().ID]
	})
	if err := r.lock(ctx, involved, 0, needed); err != nil {
		return err
	} else if !needed(r.ledger()) {
		return errMoot
	}
	if revision := r.revision(); revision.Rollout == nil {
		r.collect(ctx, true)
		return failureOf(revision)
	}
	err := r.update(ctx, func(l *releases.Ledger) error {
		revision := l.Find(r.id)
		if revision == nil || revision.Rollout == nil {
			return errMoot
		} else if err := r.fit(revision); err != nil {
			return err
		}
		r.leaveOutLost(revision)
		revision.Rollout.Owner, revision.Rollout.Runner, revision.Rollout.Parked = r.ID, r.Actor, false
		return nil
	})
	if err != nil {
		return err
	}
	return r.drive(ctx, r.restage)
}

// restage sees for itself, as rule 1 demands, that the earlier waves are in place.
func (r *run) restage(ctx context.Context) error {
	revision := r.revision()
	if err := r.own(revision); err != nil {
		return err
	}
	parts, rollout := revision.ByID(), revision.Rollout
	if err := each(r.inWaves(anyPart, rollout.Waves...), 0, func(m *member) error {
		switch state, quiet := m.State(), parts[m.State().ID].Quiet; {
		case !quiet && !state.Awaits(r.id):
			return &incompleteError{errNotHeld}
		case quiet && state.Undecided():
			// Nothing kept it for this rollout, and Stage puts in place whatever it holds.
			return errors.New("it holds a change of another fleet")
		}
		return nil
	}); err != nil {
		return fmt.Errorf("the rollout cannot go on: %w", err)
	}
	if err := each(r.inWaves(watched, rollout.Waves[:rollout.Passed]...), 0, func(m *member) error {
		return r.excuse(ctx, m, stageOrCheck(ctx, m, parts[m.State().ID]))
	}); errors.Is(err, releases.ErrFrozen) {
		return fmt.Errorf("the rollout cannot go on: %w", err)
	} else if err != nil {
		return fmt.Errorf("an earlier wave failed on %w", err)
	}
	return nil
}
