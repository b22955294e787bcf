package steer

import (
	"cmp"
	"context"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view/objects"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
)

// RollbackPlan is what a rollback would do, with secrets hidden.
type RollbackPlan struct {
	// Revision is the one to go back to.
	Revision int
	Groups
	// Digest changes with anything that the rollback overwrites or deletes, and Deletes is set if it deletes an object anywhere.
	Digest  string
	Deletes bool
	// Behind names the clusters that are away, and would be left out.
	Behind []string
}

// PlanRollback changes nothing.
func (s Steerer) PlanRollback(ctx context.Context, o Order) (*RollbackPlan, error) {
	d, err := s.open(ctx, o)
	if err != nil {
		return nil, err
	}
	rollback, err := rollbackOf(ctx, d, o)
	if err != nil {
		return nil, err
	}
	plan, err := d.Plan(ctx, rollback)
	if err != nil {
		return nil, err
	}
	shown := &RollbackPlan{Revision: rollback.To, Digest: plan.Digest(), Behind: plan.Behind}
	var alike grouper
	for _, m := range plan.Members {
		if o.Stack && m.Plan.Quiet {
			continue
		}
		g := Group{Changes: printed(objects.PlanBlocks(m.Plan, false)), Warnings: m.Plan.Warnings, Alone: m.Alone}
		for _, ref := range m.Plan.Deletes() {
			g.Deletes, shown.Deletes = append(g.Deletes, ref.String()), true
		}
		alike.add(o, m.Member, g)
	}
	// What is lost comes first, so that the limit leaves out something else.
	slices.SortStableFunc(alike.all, func(a, b *Group) int { return cmp.Or(b.Alone-a.Alone, min(len(b.Deletes), 1)-min(len(a.Deletes), 1)) })
	shown.Groups = alike.bounded()
	return shown, nil
}

func rollbackOf(ctx context.Context, d *deploy.Deployment, o Order) (deploy.Rollback, error) {
	if o.Alone {
		return deploy.Rollback{To: o.To}, nil
	} else if err := recall(ctx, d, o); err != nil {
		return deploy.Rollback{}, err
	}
	return d.WholeRollback(ctx, o.To)
}

func rollBack(ctx context.Context, d *deploy.Deployment, o Order) (Work, error) {
	rollback, err := rollbackOf(ctx, d, o)
	rollback.Reviewed = &deploy.Review{Digest: o.Plan, Delete: o.Delete}
	return func(ctx context.Context) (*deploy.Outcome, error) { return d.Apply(ctx, rollback) }, err
}
