package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

func (r *run) asShown() error {
	if last := r.history().Last(); r.Shown != "" && (last == nil || last.ID != r.Shown) {
		return releases.ErrMovedOn
	}
	return nil
}

// order edits the pending revision, without a lock. Its runner reads it there.
func (r *run) order(ctx context.Context, edit func(*releases.Revision) error) error {
	if err := r.findPending(ctx); err != nil {
		return err
	}
	return r.editPending(ctx, edit)
}

// findPending makes the run about the revision that is pending now.
func (r *run) findPending(ctx context.Context) error {
	if err := r.findHome(ctx, false); err != nil {
		return err
	} else if err := r.asShown(); err != nil {
		return err
	}
	pending := r.ledger().Pending()
	if pending == nil {
		return releases.ErrNoRollout
	}
	r.id = pending.ID
	return nil
}

func (r *run) editPending(ctx context.Context, edit func(*releases.Revision) error) error {
	number := r.revision().Number
	return r.update(ctx, func(l *releases.Ledger) error {
		if revision := l.Find(r.id); revision != nil && revision.Rollout != nil {
			return edit(revision)
		}
		return fmt.Errorf("%w: fleet revision %d has just ended", releases.ErrNoRollout, number)
	})
}

// Pause parks the rollout once the members under way have finished.
func (c *Coordinator) Pause(ctx context.Context) (*releases.Result, error) {
	r := c.start()
	return r.finish(r.order(ctx, func(revision *releases.Revision) error {
		revision.Rollout.PausedBy = cmp.Or(revision.Rollout.PausedBy, r.Actor)
		return nil
	}))
}

// Abort decides against the rollout, and returns once the members are reverted,
// by its runner or else by this process.
func (c *Coordinator) Abort(ctx context.Context, reason string) (*releases.Result, error) {
	r := c.start()
	defer r.unlock()
	err := r.order(ctx, func(revision *releases.Revision) error {
		cause := strings.TrimSuffix("It was aborted by "+r.Actor+": "+reason, ": ")
		if halted := revision.Rollout.Halted; halted != "" {
			cause += "\nIt had halted: " + halted
		}
		revision.Decide(releases.StatusAborted, cause)
		revision.AbortedBy = r.Actor
		return nil
	})
	// The swap may have met its own first try, or someone else's abort.
	revision := r.revision()
	if revision == nil || revision.Status != releases.StatusAborted {
		return r.finish(err)
	}
	r.result.Revision = revision
	err = r.recover(ctx, func(l *releases.Ledger) bool { return l.OwesFor(revision) })
	if errors.Is(err, releases.ErrOutdated) {
		// The abort stands, and a fresh start would be about another rollout. Any debt is reported.
		err = nil
	}
	return r.finish(err)
}

func unpause(revision *releases.Revision) error {
	revision.Rollout.PausedBy, revision.Rollout.Yield, revision.Rollout.Halted = "", false, ""
	revision.Rollout.Frozen = false
	revision.MarkFailed(nil)
	return nil
}

// Unpause lifts a pause or a halt, and leaves the rollout to whoever runs it.
func (c *Coordinator) Unpause(ctx context.Context) (*releases.Result, error) {
	r := c.start()
	return r.finish(r.order(ctx, unpause))
}
