package bridge

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Checks makes a bridge a [worker.CheckingWorker]. A hub's users write the checks, so the worker's owner says what those may use.
type Checks struct{ Allowed probe.Allowed }

// Cluster runs the CEL checks of a target that is one.
type Cluster struct {
	Namespace string
	Expect    probe.Expect
}

// Check is for a target that is no cluster.
func (b Checks) Check(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.RunChecks(c.Context(), p, Cluster{})
}

// RunChecks stops at the first that fails.
func (b Checks) RunChecks(ctx context.Context, p worker.BridgeWorkerPayload, cluster Cluster) error {
	params, err := Params[probe.Checking](p.ExtraParams)
	if err != nil {
		return err
	} else if cluster.Namespace != "" && params.Vars != nil {
		params.Vars["namespace"] = cluster.Namespace
	}
	for _, check := range params.Checks {
		if check.CEL != nil && check.CEL.Namespace == "" {
			check.CEL.Namespace = cluster.Namespace
		}
		run, err := b.Allowed.Bind(check, params.Vars, cluster.Expect)
		if lacking, ok := errors.AsType[*probe.NotAllowedError](err); ok {
			err = fmt.Errorf("%w there; start its worker with --allow-check %.300s", err, prose.ShellWord(lacking.Entry))
		}
		if err != nil {
			return fmt.Errorf("check %s cannot run on target %s: %w", check.Name, p.TargetSlug, err)
		} else if p.DryRun {
			continue
		} else if err := run(ctx); err != nil {
			return err
		}
	}
	return nil
}
