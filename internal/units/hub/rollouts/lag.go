package rollouts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/worker"
)

// briefAbsence is how long a rollout that can do without a worker waits for it. A fleet gives a cluster as long to answer.
const briefAbsence = 15 * time.Second

// tolerance is how many targets the rollout could go on without, at most.
func (r *UnitRollout) tolerance() int {
	total := r.Tolerate
	for _, w := range r.Waves {
		total += w.Lag
	}
	return min(total, maxUnits)
}

// giveUp says why an offline worker, which has been needed since then, is waited for no longer, if so.
func (r *run) giveUp(w *catalog.Worker, needed time.Time) error {
	patience, away := time.Duration(r.rollout.TimeoutSeconds)*time.Second, time.Since(needed)
	if r.rollout.tolerance() > 0 {
		patience, away = min(patience, briefAbsence), r.service.Now().Sub(w.Since)
	}
	if w.Online || away <= patience {
		return nil
	}
	return fmt.Errorf("worker %s has been offline for more than %s%.0w", w.Name, patience, releases.ErrUnavailable)
}

// workerOf is nil if the target is gone, which a step then reports.
func (r *run) workerOf(target string) (w *catalog.Worker, _ error) {
	view := r.service.View(r.life, r.tenant)
	err := r.persist(func() error {
		t, err := view.Target(target)
		if err == nil {
			w, err = view.Worker(t.Worker)
		}
		return err
	})
	if catalog.Refusal(err) {
		return nil, nil
	}
	return w, err
}

// reach lets all the members of a target be left out of the plan together, even those that would not ask their worker.
func (r *run) reach(ctx context.Context, target string) error {
	if r.rollout.tolerance() == 0 {
		return nil
	}
	needed := time.Now()
	return r.service.Until(ctx, "", time.Second, func() (bool, error) {
		w, err := r.workerOf(target)
		if err != nil || w == nil || w.Online {
			return true, err
		}
		return false, r.giveUp(w, needed)
	})
}

// refuseAhead keeps a unit from going before one that it needs. Its target is then out of reach for the rollout too.
func refuseAhead(tx *catalog.Tx, r *UnitRollout, p *Part) error {
	needs, err := tx.UnitsByID(p.Needs...)
	for _, id := range p.Needs {
		if u := needs[id]; u != nil && (u.Behind != nil || slices.Contains(r.LeftOut, u.Target)) {
			return fmt.Errorf("it is linked to %s, which is behind%.0w", u.Path(), releases.ErrUnavailable)
		}
	}
	return err
}

// catchUp comes with the commit. It leaves each unit that was left out its revision in the worker's queue, and lets go of it.
// Nothing is queued sooner, so a worker that returns never gets a revision that is then aborted.
func (h *home) catchUp(tx *catalog.Tx, r *UnitRollout, revision *releases.Revision) error {
	parts, err := readParts(&tx.Reader, r)
	decided := revision.ByID()
	for _, p := range parts {
		if p.LeftOut = decided[p.UnitID].LeftOut; err != nil || p.LeftOut == "" {
			continue
		}
		if err = h.leaveBehind(tx, r, p, true); err == nil {
			p.Phase, p.Message = releases.Committed, ""
			savePart(tx, r, p)
			err = free(tx, r, p)
		}
	}
	return err
}

// leaveBehind queues the steps that carry out the decision.
func (h *home) leaveBehind(tx *catalog.Tx, r *UnitRollout, p *Part, commit bool) error {
	if err := withdraw(tx, p); err != nil {
		return err
	}
	found, err := tx.UnitsByID(append(slices.Clone(p.Needs), p.UnitID)...)
	u := found[p.UnitID]
	if err != nil || u == nil || u.Target != p.Target {
		return err
	}
	target, err := tx.Target(p.Target)
	if err != nil {
		return err
	}
	enqueue := func(step task) *catalog.Operation {
		o := h.operation(r, p, step)
		o.CatchUp = true
		tx.Enqueue(o, u, target)
		return o
	}
	var o *catalog.Operation
	last, earlier := task{revision: p.To}, u.Behind
	if p.Undo == worker.UndoStaged && p.Phase == releases.Staged {
		last.step = string(worker.StepCommit)
	} else if p.Undo == worker.UndoStaged || !commit && p.Undo != worker.UndoNever {
		// A stage that was cut short must be decided before anything else can be applied.
		for _, of := range p.stages(r) {
			o = enqueue(task{step: string(worker.StepAbort), of: of, revision: p.From, verdict: releases.Verdict{Cause: p.LeftOut}})
		}
	}
	if commit {
		o = enqueue(last)
	} else if o == nil {
		return nil
	}
	for _, id := range p.Needs {
		if need := found[id]; commit && need != nil && need.Behind != nil {
			tx.Await(o, need.Behind.Operation)
		}
	}
	u.Behind = &catalog.CatchUp{Rollout: r.Name, RevisionNum: o.Revision, Operation: o.ID}
	tx.SaveUnit(u)
	if earlier == nil {
		return nil
	}
	// The unit goes straight to the last commit, unless its worker has to hear of the earlier one.
	old, err := tx.Operation(earlier.Operation)
	if err != nil || old.Token != 0 || old.Apply.Rollout != nil {
		return err
	} else if err := tx.AwaitInstead(old.ID, o.ID); err != nil {
		return err
	}
	return tx.Cancel(old, catalog.HubActor)
}
