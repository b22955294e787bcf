package agent

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/rivals"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
)

func onRivals[In, Out any](s session, call whole.Call[In, Out], do func(*rivals.Cluster, context.Context, In) (Out, error)) {
	onCluster(s, call, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, in In) (Out, error) {
		return do(rivals.Dialled(c), ctx, in)
	})
}

func (s session) handleTakeover() {
	onRivals(s, whole.Controllers, (*rivals.Cluster).Controllers)
	onRivals(s, whole.Controller, (*rivals.Cluster).Controller)
	onRivals(s, whole.Namespace, (*rivals.Cluster).Namespace)
	onRivals(s, whole.Helms, (*rivals.Cluster).Helms)
	onRivals(s, whole.WasHelms, (*rivals.Cluster).WasHelms)
	onCluster(s, whole.Frozen, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, _ whole.None) (*freeze.Freeze, error) {
		return rivals.Dialled(c).Frozen(ctx)
	})
	onCluster(s, whole.Suspend, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, p whole.Patch) (bool, error) {
		return rivals.Dialled(c).Suspend(ctx, p.Ref, p.Merge)
	})
	onCluster(s, whole.Restore, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, p whole.Patch) (bool, error) {
		return rivals.Dialled(c).Restore(ctx, p.Ref, p.Merge)
	})
	onRelease(s, whole.LetGo, func(ctx context.Context, d *deploy.Deployment, manager string) (whole.None, error) {
		return whole.None{}, d.LetGo(ctx, manager)
	})
}
