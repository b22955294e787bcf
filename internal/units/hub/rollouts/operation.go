package rollouts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/worker"
)

// The steps that only the hub knows of, beside a [worker.StepType]. A wave's check is stepCheck and its name.
const (
	stepPlan  = "Plan"
	stepAdmit = "Admit"
	stepCheck = "Check"
)

// task is what a step asks of the worker: to bring the unit to a revision, to destroy it for 0, or to run checks.
// With no step, it is a change of its own.
type task struct {
	step string
	// of is set for an abort, which may be that of an overtaken rollout's stage.
	of       Ref
	revision int64
	verdict  releases.Verdict
	checks   probe.Checking
}

func (t task) is(step worker.StepType) bool { return t.step == string(step) }
func (t task) settles() bool                { return t.is(worker.StepCommit) || t.is(worker.StepAbort) }
func (t task) repeats() bool                { return strings.HasPrefix(t.step, stepCheck) }

var errStranded = catalog.Conflict("it has lost its target")

// failedAfter is a failure that no repeat would mend: that of what follows a destroy, or of an abort that comes too late.
type failedAfter struct{ error }

func (m *member) step(ctx context.Context, t task) error {
	m.turn.Lock()
	defer m.turn.Unlock()
	select {
	case m.steps <- struct{}{}:
		defer func() { <-m.steps }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var o *catalog.Operation
	if err := m.edit(func(tx *catalog.Tx, r *UnitRollout, p *Part) error {
		last, err := tx.OperationsByID(p.Operation)
		if err != nil {
			return err
		} else if len(last) > 0 && p.Step == t.step {
			// A check is asked afresh, and a decision is tried until it holds.
			if o = last[0]; !o.Status.Final() || !t.repeats() && (!t.settles() || o.Status == worker.ActionStatusCompleted || spent(o)) {
				return nil
			}
		}
		o, err = m.enqueue(tx, r, p, t)
		return err
	}); err != nil {
		return err
	}
	return m.await(ctx, o, t.settles())
}

// spent reports a step that has done all that it ever will, even if it has failed.
func spent(o *catalog.Operation) bool {
	step := o.Apply.Rollout
	return o.Status.Final() && (o.Result == worker.ActionResultDestroyCompleted ||
		o.Result == worker.ActionResultIrreversible && step != nil && step.Step == worker.StepAbort)
}

func (m *member) enqueue(tx *catalog.Tx, r *UnitRollout, p *Part, t task) (*catalog.Operation, error) {
	found, err := tx.UnitsByID(p.UnitID)
	u := found[p.UnitID]
	if err != nil || u == nil || u.Target != p.Target {
		return nil, cmp.Or(err, errStranded)
	}
	target, err := tx.Target(p.Target)
	if err != nil {
		return nil, err
	}
	if t.is(worker.StepStage) && !p.Touched {
		if err := refuseAhead(tx, r, p); err != nil {
			return nil, err
		}
		// A catch-up may have failed since the start.
		if !p.Changed() {
			p.From = u.Due()
		}
		p.Touched = true
	}
	o := m.operation(r, p, t)
	if o.Action == worker.ActionCheck {
		o.Check.Vars = maps.Clone(o.Check.Vars)
		for key, value := range target.Labels {
			o.Check.Vars["labels."+key] = value
		}
	}
	tx.Enqueue(o, u, target)
	p.Step, p.Operation = t.step, o.ID
	return o, nil
}

func (r *run) operation(rollout *UnitRollout, p *Part, t task) *catalog.Operation {
	o := &catalog.Operation{Outcome: catalog.Outcome{Action: worker.ActionApply}, Actor: cmp.Or(rollout.AbortedBy, rollout.Actor),
		Revision: t.revision, DryRun: t.step == stepPlan || t.step == stepAdmit, Routine: t.repeats()}
	if len(t.checks.Checks) > 0 {
		o.Action, o.Check = worker.ActionCheck, t.checks
		return o
	}
	o.Apply = worker.ApplyParams{Adopt: rollout.Adopt, OverrideFreeze: rollout.OverrideFreeze, TimeoutSeconds: rollout.TimeoutSeconds}
	if p.Undo == worker.UndoStaged && t.step != "" {
		of := cmp.Or(t.of, Ref{rollout.ID, rollout.Name})
		o.Apply.Rollout = &worker.RolloutStep{ID: of.ID, Name: of.Name, Home: r.service.ID, Step: worker.StepType(t.step),
			Cause: catalog.Brief(t.verdict.Cause), AbortedBy: t.verdict.AbortedBy,
			Supersede: t.step == stepPlan && len(rollout.Supersedes) > 0 || t.is(worker.StepStage) && len(p.Inherited) > 0}
		if o.Routine || o.DryRun {
			o.Apply.Rollout.Step = worker.StepStage
		}
	}
	if t.revision == 0 && (o.Apply.Rollout == nil || !t.is(worker.StepAbort)) {
		o.Action = worker.ActionDestroy
	}
	return o
}

// withdraw cancels a part's step, if it is under way, so that the next is a new try. A stage that no worker has seen needs no undoing.
func withdraw(tx *catalog.Tx, p *Part) error {
	last, err := tx.OperationsByID(p.Operation)
	if err != nil || len(last) == 0 {
		return err
	} else if p.Step == string(worker.StepStage) {
		p.Tried = p.Tried || last[0].Starts > 0 || last[0].Token != 0
		p.Touched = p.Tried
	}
	p.Step = ""
	return tx.Cancel(last[0], catalog.HubActor)
}

// await bears with a worker that is offline for a while. A decision is not waited for
// at all then: it stays queued, as a debt, and holds up no other unit.
func (m *member) await(ctx context.Context, o *catalog.Operation, settling bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	view, online := m.service.View(m.life, m.tenant), time.Now()
	return m.service.Until(ctx, o.Batch, time.Second, func() (bool, error) {
		if err := m.persist(func() error {
			now, err := view.Operation(o.ID)
			if err == nil {
				o, err = now, view.Explain([]*catalog.Operation{now})
			}
			return err
		}); err != nil {
			return true, err
		}
		switch {
		case o.Status == worker.ActionStatusCompleted:
			return true, nil
		case spent(o) && o.Apply.Rollout != nil:
			return true, failedAfter{errors.New(o.Message)}
		case o.Status.Final() && o.Result == worker.ActionResultFrozen:
			return true, fmt.Errorf("%s%.0w", o.Message, releases.ErrFrozen)
		case o.Status.Final():
			return true, errors.New(cmp.Or(o.Message, "its operation has ended as "+string(o.Status)))
		case o.Waiting == "":
			online = time.Now()
			return false, nil
		case settling:
			return true, errors.New(o.Waiting)
		}
		w, err := m.workerOf(o.Target)
		if err != nil || w == nil {
			return false, err
		}
		return false, m.giveUp(w, online)
	})
}
