package cluster

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/release"
	"github.com/lockstep-fleet/lockstep/worker"
)

func (op *operation) destroy(ctx context.Context) (report worker.ActionResult, err error) {
	if op.params, err = bridge.Params[worker.ApplyParams](op.payload.ExtraParams); err != nil {
		return report, err
	}
	// The record says what to delete. The data only says what to hide.
	_, _ = op.input(ctx, op.payload.Data)
	op.progress.removing = true
	if op.file != nil {
		// A pod that is restarted without its file cannot start.
		op.file.restart = false
	}
	switch step := op.params.Rollout; {
	case step != nil && step.Step == worker.StepCommit:
		return op.commit(ctx, nil)
	case step != nil && !op.payload.DryRun:
		return op.stage(ctx, nil)
	}
	var summary string
	var outcome *deploy.Outcome
	if op.payload.DryRun {
		summary, err = op.plan(ctx, nil)
	} else {
		outcome, err = op.deployment().Apply(ctx, deploy.Uninstall{})
	}
	switch {
	case errors.Is(err, release.ErrNotFound):
		return bridge.Outcome(worker.ActionResultDestroyCompleted, "There is nothing to destroy."), nil
	case err != nil:
		return report, op.explain(outcome, err)
	case op.payload.DryRun:
		return bridge.Outcome(worker.ActionResultDestroyCompleted, "%s", summary), nil
	}
	return op.destroyed(outcome.Members[0].Record.Release), nil
}

func (op *operation) destroyed(rel *release.Release) worker.ActionResult {
	return bridge.Outcome(worker.ActionResultDestroyCompleted, "%s", bridge.Lines(op.where()+" is uninstalled.", leftovers(rel)))
}

func (op *operation) finalize(ctx context.Context) (worker.ActionResult, error) {
	if op.payload.DryRun {
		return bridge.Outcome(worker.ActionResultNone, "%s would be forgotten, and its objects would stay.", op.where()), nil
	}
	err := op.deployment().LetGo(ctx, "")
	return bridge.Outcome(worker.ActionResultNone, "%s is forgotten, and its objects stay.", op.where()), err
}
