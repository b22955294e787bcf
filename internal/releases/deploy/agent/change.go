package agent

import (
	"context"
	"errors"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
)

func (s session) handleChanges() {
	onRelease(s, whole.Plan, func(ctx context.Context, d *deploy.Deployment, c whole.Change) (whole.Planned, error) {
		return s.plan(ctx, d, c, false)
	})
	onRelease(s, whole.Save, func(ctx context.Context, d *deploy.Deployment, c whole.Change) (whole.Planned, error) {
		return s.plan(ctx, d, c, true)
	})
	onRelease(s, whole.Apply, func(ctx context.Context, d *deploy.Deployment, c whole.Change) (whole.Outcome, error) {
		var w warnings
		change, err := s.change(ctx, d, c, w.add)
		if err != nil {
			return whole.Outcome{}, err
		}
		o, err := outcomeOf(d.Apply(ctx, change))
		w.addTo(o.Plan)
		return o, err
	})
	onRelease(s, whole.Recover, func(ctx context.Context, d *deploy.Deployment, _ whole.None) (whole.Outcome, error) {
		return outcomeOf(d.Recover(ctx))
	})
	onRelease(s, whole.Eject, func(ctx context.Context, d *deploy.Deployment, _ whole.None) (whole.Outcome, error) {
		return outcomeOf(d.Eject(ctx))
	})
	onRelease(s, whole.Test, func(ctx context.Context, d *deploy.Deployment, tests whole.Tests) ([]deploy.TestResult, error) {
		return d.Test(ctx, tests)
	})
}

// change takes them in the order that gives a change its verb.
func (s session) change(ctx context.Context, d *deploy.Deployment, c whole.Change, warn func(string)) (deploy.Change, error) {
	switch {
	case c.RollbackTo != nil:
		return deploy.Rollback{To: *c.RollbackTo, Reviewed: c.Reviewed}, nil
	case c.Uninstall != nil:
		return deploy.Uninstall{IfPresent: *c.Uninstall}, nil
	case c.Migrate:
		return deploy.Migrate{}, nil
	case c.Saved != nil:
		return deploy.SavedOf(c.Saved), nil
	case c.Source == nil:
		return nil, errors.New("the change is of a kind that this worker does not know; upgrade it")
	}
	sources := pack.NewUnpacker(s.server.Blobs, warn)
	defer sources.Close()
	in, err := sources.Load(ctx, *c.Source, d.Clusters[0].Config())
	return deploy.Rendered{Input: deploy.Input{Rendered: in, Description: c.Description}}, err
}

func (s session) plan(ctx context.Context, d *deploy.Deployment, c whole.Change, save bool) (whole.Planned, error) {
	var w warnings
	change, err := s.change(ctx, d, c, w.add)
	if err != nil {
		return whole.Planned{}, err
	}
	plan, err := d.Plan(ctx, change)
	if plan == nil {
		return whole.Planned{Absent: errors.Is(err, deploy.ErrNothingToUninstall)}, err
	}
	planned := whole.PlannedOf(plan.Members[0].Plan)
	w.addTo(planned.Plan)
	if save && err == nil {
		planned.File, err = plan.Save(ctx)
	}
	return planned, err
}

func outcomeOf(o *deploy.Outcome, err error) (whole.Outcome, error) {
	if o == nil {
		return whole.Outcome{Planned: whole.Planned{Absent: errors.Is(err, deploy.ErrNothingToUninstall)}}, err
	}
	m := o.Members[0]
	return whole.Outcome{Begun: true, Planned: whole.PlannedOf(m.Plan), Changed: o.Changed, Quiet: o.Quiet,
		Record: (*whole.Record)(m.Record), Recovered: (*whole.Record)(m.Recovered), Unverified: m.Unverified, Undo: m.Undo}, err
}

// warnings are those that a loader would print.
type warnings struct {
	mu    sync.Mutex
	texts []string
}

func (w *warnings) add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

func (w *warnings) addTo(plan *deploy.ReleasePlan) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if plan != nil {
		plan.Warnings = append(w.texts, plan.Warnings...)
	}
}
