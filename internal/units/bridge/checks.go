package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Checks makes a bridge a [worker.CheckingWorker]. A hub's users write the checks, so the worker's owner says what those may use.
type Checks struct{ Allowed probe.Allowed }

// Cluster runs the CEL checks of a target that is one.
type Cluster struct {
	Namespace string
	Expect    func(context.Context, probe.CEL, time.Duration) error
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
		run, err := b.admit(check, params.Vars, cluster)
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

func (b Checks) admit(check probe.WaveCheck, vars probe.Vars, cluster Cluster) (run func(context.Context) error, _ error) {
	if err := check.Storable(); err != nil {
		return nil, err
	} else if check.CEL != nil && cluster.Expect == nil {
		return nil, errors.New("a cel check needs a cluster")
	} else if check.CEL != nil {
		if check.CEL.Namespace == "" {
			check.CEL.Namespace = cluster.Namespace
		}
		return func(ctx context.Context) error { return cluster.Expect(ctx, *check.CEL, check.Timeout()) }, nil
	}
	admitted, err := b.Allowed.Admit(check, vars)
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, check.Timeout())
		defer cancel()
		return admitted.Run(ctx, vars)
	}, err
}
