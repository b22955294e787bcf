package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/release"
)

// Change is what is planned or applied: a [Source], [Rendered], [Saved], [Rollback], [Uninstall] or [Migrate].
type Change interface {
	// direct prepares the change for a lone cluster, and writes nothing.
	direct(context.Context, *Deployment, *kube.Release) (directChange, error)
	// onFleet tells each member what to plan, and returns how to roll that out.
	onFleet(context.Context, *fleet) (releases.Change, error)
}

type directChange struct {
	plan  func(context.Context) (*kube.Plan, error)
	apply func(context.Context) (*kube.Result, error)
}

// Wave is a wave of a change, and its clusters.
type Wave = offline.Wave

// change is the rollout that the file and the options describe.
func (f *fleet) change(description string) releases.Change {
	change := releases.Change{
		Description: description, Redact: f.redact, NamedBy: f.Rollout.NamedBy, Waves: slices.Clone(f.file.Waves), WaveOf: f.file.WaveOf,
		Tolerate: int(min(f.Rollout.Tolerate, uint(len(f.Clusters)))), Hold: !f.Options.Atomic, Supersede: f.Rollout.Supersede,
		History: cmp.Or(f.Options.History, DefaultHistory),
	}
	if f.stack != nil {
		own := f.file.Stack
		change.History, change.Unlisted = cmp.Or(own.History, change.History), f.file.Unlisted
		set(&change.History, f.Stack.Settings.History)
	}
	return change
}

// ungated is a change that keeps the waves' order and pace, and waits for nothing.
func (f *fleet) ungated(operation release.Operation) releases.Change {
	change := f.change("")
	change.Operation = operation
	for i, wave := range change.Waves {
		change.Waves[i] = wave.Ungated()
	}
	return change
}

func (f *fleet) wavesOf(bare []releases.Wave) []Wave {
	waves := make([]Wave, len(bare))
	for i, wave := range bare {
		waves[i] = Wave{Wave: wave, Clusters: f.file.ClustersOf(wave.Name)}
	}
	return waves
}

// require adds the file's required releases to those of the options.
func (f *fleet) require() {
	all := slices.Concat(f.Options.Requires, f.file.Requires)
	for _, m := range f.members {
		m.task.Requires = all
	}
}

// Rendered applies the same objects to every member.
type Rendered struct{ Input Input }

func (c Rendered) direct(_ context.Context, _ *Deployment, rel *kube.Release) (directChange, error) {
	return directChange{
		plan:  func(ctx context.Context) (*kube.Plan, error) { return rel.Plan(ctx, c.Input) },
		apply: func(ctx context.Context) (*kube.Result, error) { return rel.Apply(ctx, c.Input) },
	}, nil
}

func (c Rendered) onFleet(_ context.Context, f *fleet) (releases.Change, error) {
	if f.stack != nil {
		return releases.Change{}, errors.New("a stack takes its objects from the sources in its file")
	}
	for _, m := range f.members {
		m.task = member.Task{Action: member.Apply, Input: &c.Input}
	}
	f.require()
	return f.change(c.Input.Description), nil
}

// Uninstall deletes the release's objects, except those that are kept.
type Uninstall struct {
	// IfPresent makes it no error that there is nothing to uninstall. A lone cluster then gives [ErrNothingToUninstall].
	IfPresent bool
}

// ErrNothingToUninstall is no failure; see [Uninstall].
var ErrNothingToUninstall = errors.New("the release is not installed")

func (c Uninstall) direct(ctx context.Context, _ *Deployment, rel *kube.Release) (directChange, error) {
	if c.IfPresent && !installed(ctx, rel) {
		return directChange{}, ErrNothingToUninstall
	}
	return directChange{rel.PlanUninstall, rel.Uninstall}, nil
}

// installed is false only if there is surely nothing to uninstall.
func installed(ctx context.Context, rel *kube.Release) bool {
	history, err := rel.Revisions(ctx)
	if errors.Is(err, release.ErrNotFound) {
		// Its objects may have outlived its record.
		_, err = rel.PlanUninstall(ctx)
		return !errors.Is(err, release.ErrNotFound)
	}
	return err != nil || history[len(history)-1].Status != release.StatusUninstalled
}

func (c Uninstall) onFleet(ctx context.Context, f *fleet) (releases.Change, error) {
	f.mustExist = !c.IfPresent
	change := f.ungated(release.OperationUninstall)
	change.Hold = false
	if f.stack != nil {
		return c.onStack(ctx, f, change)
	}
	for _, m := range f.members {
		m.task.Action = member.Uninstall
	}
	return change, nil
}

// Migrate makes a Helm release Lockstep's, with its history. It changes only who owns the objects.
type Migrate struct{}

func (Migrate) direct(_ context.Context, _ *Deployment, rel *kube.Release) (directChange, error) {
	return directChange{
		plan: func(ctx context.Context) (*kube.Plan, error) {
			result, err := rel.Migrate(ctx, true)
			return result.Plan, err
		},
		apply: func(ctx context.Context) (*kube.Result, error) { return rel.Migrate(ctx, false) },
	}, nil
}

func (Migrate) onFleet(context.Context, *fleet) (releases.Change, error) {
	return releases.Change{}, errOneCluster
}
