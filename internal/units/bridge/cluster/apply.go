package cluster

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/worker"
)

func (op *operation) apply(ctx context.Context) (report worker.ActionResult, err error) {
	if op.params, err = bridge.Params[worker.ApplyParams](op.payload.ExtraParams); err != nil {
		return report, err
	}
	step := op.params.Rollout
	if step != nil && step.Step == worker.StepAbort {
		return op.abort(ctx)
	}
	in, err := op.input(ctx, op.payload.Data)
	if step != nil && step.Step == worker.StepCommit {
		// A staged change is committed from its record, whatever has become of the unit.
		return op.commit(ctx, &in)
	}
	if err == nil {
		err = op.follow(ctx)
	}
	if err == nil {
		err = op.noteStarted(ctx)
	}
	if err != nil {
		return report, err
	}
	if step != nil && !op.payload.DryRun {
		return op.stage(ctx, &in)
	}
	if op.payload.DryRun {
		summary, err := op.plan(ctx, &in)
		return bridge.Outcome(worker.ActionResultApplyCompleted, "%s", summary), err
	}

	outcome, err := op.deployment().Apply(ctx, deploy.Rendered{Input: in})
	if err != nil {
		return report, op.explain(outcome, err)
	}
	m := outcome.Members[0]
	report = bridge.Outcome(worker.ActionResultApplyCompleted, "%s", bridge.Lines(op.tally(m.Plan), leftovers(m.Record.Release)))
	report.LiveData = op.liveData(m.Plan.Live())
	op.progress.inPlace(m.Plan)
	return report, nil
}
