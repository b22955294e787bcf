package deploy

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/inspect"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
)

// RecordName names the record of a release, or the ledger of a stack.
type RecordName = state.RecordName

// Versions gives a text for each release and stack of a namespace, or of all, that changes with its record.
func (c *Cluster) Versions(ctx context.Context, namespace string) (map[RecordName]string, error) {
	if c.IsTarget() {
		return nil, c.errTarget()
	}
	return state.Versions(ctx, c.Client(), namespace)
}

// ID is how a ledger knows a cluster that is dialled.
func (c *Cluster) ID(ctx context.Context) (string, error) { return c.kube.ID(ctx) }

// StackInspection follows the ledger that a cluster has of a stack, and Inspection is one reading of a member's record.
type (
	StackInspection = inspect.Stack
	Inspection      = inspect.Release
)

// InspectStack sends no request. It is not for a target.
func (c *Cluster) InspectStack(namespace, name string) *StackInspection {
	return inspect.NewStack(c.Client(), namespace, name)
}

// Inspect reads a lone cluster's record as it is stored, and waits for nothing.
func (d *Deployment) Inspect(ctx context.Context) (*Inspection, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	return inspect.Read(ctx, rel, state.NewHome(d.Clusters[0].Client(), d.Namespace, d.Name))
}
