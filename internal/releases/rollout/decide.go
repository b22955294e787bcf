package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// conclude turns the end of the waves into a decision, a halt or a parking.
func (r *run) conclude(ctx context.Context, failure error) error {
	// A member that was out of reach may be back, and spare everyone a recovery.
	if err := r.look(context.WithoutCancel(ctx), those(r.all, func(m *member) bool { return m.locked && m.lost != nil })); err != nil {
		failure = err
	}
	if failure == nil {
		failure = r.edit(ctx, func(revision *releases.Revision) error {
			if revision.Rollout.PausedBy != "" {
				return errPark
			}
			revision.Decide(releases.StatusCommitted, "")
			return nil
		})
		if _, unsure := errors.AsType[*homeError](failure); unsure {
			r.result.Unknown = true
			return fmt.Errorf("whether the change is committed is unknown: %w", failure)
		}
	}
	if errors.Is(failure, errPark) {
		if failure = r.park(ctx, nil); failure == nil {
			return errPark
		}
	}
	revision := r.revision()
	if r.own(revision) == nil && failure != nil {
		_, incomplete := errors.AsType[*incompleteError](failure)
		if !incomplete && (revision.Rollout.Hold || r.irreversible() || errors.Is(failure, releases.ErrFrozen)) {
			if r.irreversible() {
				failure = fmt.Errorf("%w\nNothing is reverted, because an irreversible hook has run", failure)
			}
			if err := r.park(ctx, failure); !errors.Is(err, errEnded) {
				return errors.Join(failure, err)
			}
		} else if err := r.abortOwn(ctx, failure); err != nil {
			return err
		}
	}
	if revision = r.revision(); revision == nil || revision.Status == releases.StatusPending {
		return errTakenOver
	}
	// If this run was paused, another may have settled everything meanwhile.
	if revision.Status != releases.StatusOvertaken && (revision.Owed() || r.overtaken != nil && r.ledger().OwesFor(r.overtaken)) {
		r.emit(Event{Kind: EventDecided, Revision: revision})
		r.collect(ctx, true)
	}
	if revision.Status == releases.StatusCommitted || errors.Is(failure, errEnded) {
		return failureOf(revision)
	}
	return failure
}

// failureOf is the outcome of a decided revision, for a process that did not cause it.
func failureOf(r *releases.Revision) error {
	if r.Status == releases.StatusCommitted {
		return nil
	}
	return fmt.Errorf("%s has ended. %s", r.Title(), r.Cause)
}

func (r *run) irreversible() bool {
	return slices.ContainsFunc(r.members, func(m *member) bool { return m.State().Irreversible })
}

// incomplete reports a revision that a locked member should hold, and does not.
func (r *run) incomplete(revision *releases.Revision) bool {
	parts := revision.ByID()
	return slices.ContainsFunc(r.members, func(m *member) bool {
		p := parts[m.State().ID]
		return m.locked && p != nil && p.LeftOut == "" && !p.Quiet && !m.State().Awaits(revision.ID)
	})
}

func (r *run) park(ctx context.Context, failure error) error {
	return r.edit(ctx, func(revision *releases.Revision) error {
		revision.Rollout.Parked, revision.Rollout.Halted, revision.Rollout.Frozen = true, "", releases.OnlyFrozen(failure)
		if failure != nil {
			revision.Rollout.Halted = releases.Brief(failure.Error())
		}
		if revision.Rollout.Frozen {
			revision.MarkFailed(nil)
		} else {
			revision.MarkFailed(failure)
		}
		return nil
	})
}

// abortOwn records the abort or, failing that, presumes it, as rule 4 allows.
func (r *run) abortOwn(ctx context.Context, failure error) error {
	var err error
	if r.home.lost == nil {
		err = r.edit(ctx, func(revision *releases.Revision) error {
			revision.Decide(releases.StatusAborted, failure.Error())
			revision.MarkFailed(failure)
			revision.Inconclusive = errors.Is(failure, releases.ErrUnavailable) || errors.Is(failure, release.ErrFenced) ||
				errors.Is(failure, errNotHeld)
			return nil
		})
	}
	if _, unsure := errors.AsType[*homeError](err); unsure || r.home.lost != nil {
		presumed := r.ledger().Clone()
		if revision := presumed.Find(r.id); r.own(revision) == nil {
			revision.Decide(releases.StatusAborted, failure.Error())
		}
		r.latest, r.result.Unrecorded = presumed, true
	} else if errors.Is(err, errTakenOver) {
		return errors.Join(failure, err)
	}
	return nil
}

// endOrphan deals with a rollout whose process has died, as the home's lock
// shows. One that must not be reverted is parked, if it could ever go on.
func (r *run) endOrphan(ctx context.Context) error {
	orphan := r.ledger().Pending()
	if orphan == nil || orphan.Rollout.Parked {
		return nil
	}
	r.note("Recovering %s (%s by %s), whose process has stopped.", orphan.Title(), orphan.Description, orphan.Actor)
	return r.update(ctx, func(l *releases.Ledger) error {
		switch now := l.Find(orphan.ID); {
		case now == nil || now.Status != releases.StatusPending || now.Rollout.Parked || now.Rollout.Owner != orphan.Rollout.Owner:
			return errSame
		case (now.Rollout.Hold || r.irreversible()) && !r.incomplete(now):
			now.Rollout.Parked, now.Rollout.Owner = true, ""
		default:
			now.Decide(releases.StatusAborted, "The process stopped before the commit.")
			now.Inconclusive = true
		}
		return nil
	})
}
