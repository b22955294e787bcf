package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/release"
	"github.com/lockstep-fleet/lockstep/worker"
)

// In a rollout the release is a member of a fleet whose home is the hub. A step's input is nil for a destroy.

func (op *operation) change() release.FleetChange {
	step := op.params.Rollout
	return release.FleetChange{ID: step.ID, Home: step.Home, HomeName: "the hub", Rollout: cmp.Or(step.Name, step.ID)}
}

// plan refuses a rollout that a freeze would only halt at its first step. Any other dry run warns of the freeze.
func (op *operation) plan(ctx context.Context, in *deploy.Input) (summary string, _ error) {
	step, change := op.params.Rollout, deploy.Change(deploy.Uninstall{})
	if in != nil {
		change = deploy.Rendered{Input: *in}
	}
	plan, err := op.deployment().Plan(ctx, change)
	if step != nil && step.Supersede && errors.Is(err, release.ErrUndecided) {
		return "Would take over from the rollout under way.", op.deployment().Participant().Superseding(true).Plan(ctx, op.change(), in)
	} else if err == nil && step != nil && !plan.Quiet {
		err = op.deployment().Participant().RefuseFrozen(ctx)
	}
	return preview(plan), err
}

func (op *operation) stage(ctx context.Context, in *deploy.Input) (report worker.ActionResult, err error) {
	step := op.params.Rollout
	if step.Step != worker.StepStage {
		return report, fmt.Errorf("this worker knows no such step as %.40q here; upgrade it", step.Step)
	}
	part, err := op.deployment().Participant().Superseding(step.Supersede).Stage(ctx, op.change(), in)
	if part.Record.Undecided() && !part.Record.Revertible() {
		err = cmp.Or(err, op.progress.tell(worker.ActionResultIrreversible))
	}
	if errors.Is(err, releases.ErrFrozen) {
		op.failed = worker.ActionResultFrozen
		return report, err
	} else if err != nil {
		op.noteWaitFailure(err)
		return report, err
	}
	if in == nil {
		return bridge.Outcome(worker.ActionResultDestroyCompleted, "%s is uninstalled when rollout %s commits.", op.where(), step.Name), nil
	}
	report = bridge.Outcome(worker.ActionResultApplyCompleted, "%s is in place and healthy, for rollout %s.", op.where(), step.Name)
	if part.Plan != nil {
		op.progress.inPlace(part.Plan)
	}
	if len(part.Live) > 0 {
		report.LiveData = op.liveData(part.Live)
	}
	return report, nil
}

func (op *operation) commit(ctx context.Context, in *deploy.Input) (report worker.ActionResult, err error) {
	name := op.params.Rollout.Name
	report = bridge.Outcome(worker.ActionResultApplyCompleted, "%s has committed rollout %s.", op.where(), name)
	if in == nil {
		report.Result = worker.ActionResultDestroyCompleted
	}
	if op.payload.DryRun {
		report.Message = "Rollout " + name + " would be committed."
		return report, nil
	}
	switch part, err := op.deployment().Participant().CommitStaged(ctx, op.change(), in); {
	case err != nil || !part.Joined:
		op.noteWaitFailure(err)
		return report, err
	case in != nil:
		report.Message = bridge.Lines(report.Message, leftovers(part.Record))
		return report, nil
	case part.Record.Cause != "":
		op.failed = worker.ActionResultDestroyCompleted
		return report, errors.New(bridge.Lines(part.Record.Cause, leftovers(part.Record), uninstalled))
	default:
		return op.destroyed(part.Record), nil
	}
}

func (op *operation) abort(ctx context.Context) (report worker.ActionResult, err error) {
	step := op.params.Rollout
	if op.payload.DryRun {
		return bridge.Outcome(worker.ActionResultApplyCompleted, "Rollout %s would be reverted.", step.Name), nil
	}
	// The journal says what to restore. The data, if any, only says what to read back.
	in, unusable := op.input(ctx, op.payload.Data)
	verdict := deploy.Verdict{Cause: cmp.Or(step.Cause, "The rollout was aborted."), AbortedBy: step.AbortedBy}
	part, err := op.deployment().Participant().AbortStaged(ctx, op.change(), verdict)
	switch {
	case err != nil:
		return report, errors.New(bridge.Lines(err.Error(), leftovers(part.Record)))
	case !part.Joined:
		return bridge.Outcome(worker.ActionResultApplyCompleted, "Rollout %s had changed nothing here.", step.Name), nil
	case part.Record.Held:
		op.failed = worker.ActionResultIrreversible
		return report, errors.New("the change " + held)
	}
	report = bridge.Outcome(worker.ActionResultApplyCompleted, "%s",
		bridge.Lines("Rollout "+step.Name+" is reverted here. "+op.reverted(), leftovers(part.Record)))
	if unusable == nil {
		// The abort stands, even if its result cannot be read.
		if comparisons, err := op.deployment().Compare(ctx, in); err == nil {
			report.LiveData = op.liveData(op.progress.compared(comparisons))
		}
	}
	return report, nil
}

func (op *operation) check(ctx context.Context) (report worker.ActionResult, err error) {
	// The data only says what to hide.
	_, _ = op.input(ctx, op.payload.Data)
	cluster := bridge.Cluster{Namespace: op.state.Namespace, Expect: op.deployment().Participant().Expect}
	return report, op.Checks.RunChecks(ctx, op.payload, cluster)
}
