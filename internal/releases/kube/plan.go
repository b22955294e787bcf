package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Plan says what Apply would do, and writes nothing. A plan that has conflicts
// is returned along with the error.
func (r *Release) Plan(ctx context.Context, in record.Input) (*Plan, error) {
	if err := r.open(ctx); err != nil {
		return nil, planner.WithFaults(in.Faults, err)
	}
	plan, err := r.planMending(ctx, func(ctx context.Context) (*Plan, error) { return r.plan(ctx, in) })
	r.describe(ctx, plan)
	return plan, err
}

// plan works from the record that the store has loaded.
func (r *Release) plan(ctx context.Context, in record.Input) (*Plan, error) {
	latest := r.record.Latest()
	if !latest.Installed() && !r.migrating && !r.Lean {
		var err error
		if r.TakingOver && r.reviewing {
			in, err = r.asMigrated(ctx, in)
		} else {
			err = r.refuseHelms(ctx)
		}
		if err != nil {
			return nil, planner.WithFaults(in.Faults, err)
		}
	}
	if r.OnlyInstall && latest.Installed() {
		return nil, r.Wording.Errorf("release %s is installed already; %s", r.owner.Release, remedy.Upgrade)
	} else if r.OnlyUpgrade && !latest.Installed() {
		return nil, r.Wording.Errorf("release %s is not installed; %s", r.owner.Release, remedy.Install)
	}
	if err := r.refuseUnmet(ctx); err != nil {
		return nil, planner.WithFaults(in.Faults, err)
	}
	in, err := r.record.Render(ctx, in)
	if err != nil {
		return nil, err
	}
	if in.Operation == "" {
		in.Faults = slices.Concat(in.Faults, marks.MaskFaults(in.Objects))
	}
	if !slices.ContainsFunc(in.Objects, func(o manifest.Object) bool { return !o.IsHook() || !latest.Installed() }) && len(in.Faults) == 0 &&
		!r.AllowEmpty {
		return nil, r.Wording.Errorf("%s has no objects, so the whole release would be pruned; %s if that is meant",
			in.Source.Location, remedy.AllowEmpty)
	}
	if latest.Installed() {
		in.Operation = cmp.Or(in.Operation, release.OperationUpgrade)
	}
	in.Operation = cmp.Or(in.Operation, release.OperationInstall)
	next, deployed := 1, 0
	if latest != nil {
		next, deployed = latest.Revision+1, latest.Deployed
	}
	// A generated name lasts for one revision: it stays if nothing else changes.
	if deployed != 0 && slices.ContainsFunc(in.Objects, func(o manifest.Object) bool { return o.Name == "" && !o.IsHook() }) {
		if plan, err := r.planAs(ctx, in, deployed); err == nil && plan.Quiet {
			return plan, nil
		}
	}
	return r.planAs(ctx, in, next)
}

func (r *Release) planAs(ctx context.Context, in record.Input, revision int) (*Plan, error) {
	p := r.newPlanner()
	cast, err := p.Prepare(ctx, r.engine(p), in, revision)
	return r.present(p, cast), err
}

// RefuseUndecided returns [release.ErrUndecided] if, as last read, the cluster is part of a fleet that has not decided.
func (r *Release) RefuseUndecided() error {
	latest := r.record.Latest()
	if !latest.Undecided() {
		return nil
	}
	change := latest.Fleet
	if change.Rollout != "" {
		return r.Wording.Errorf("revision %d of %s is part of a hub's rollout, which is undecided here; see %s%.0w",
			latest.Revision, latest.Name, remedy.RolloutStatus.With(change.Rollout), release.ErrUndecided)
	}
	if change.Stack != "" {
		return r.Wording.Errorf("release %s is part of %s, which is undecided here; its home, %s, has the decision.\n"+
			"%s: it settles a rollout that has died, and says what to do about one that is parked.%.0w",
			latest.Name, change, change.HomeName, remedy.RecoverStack.With(change.NamedBy), release.ErrUndecided)
	}
	return r.Wording.Errorf("this cluster is part of fleet revision %d, which is undecided here; its home, %s, has the decision.\n"+
		"%s: it settles a rollout that has died, and says what to do about one that is parked.%.0w",
		change.Revision, change.HomeName, r.record.Remedy(remedy.RecoverFleet, change.NamedBy), release.ErrUndecided)
}

// refuseUnmet stops a release whose required releases are not deployed.
func (r *Release) refuseUnmet(ctx context.Context) error {
	return client.ForEach(ctx, r.Concurrency, r.Requires, func(ctx context.Context, required release.OwnedBy) error {
		required.Namespace = cmp.Or(required.Namespace, r.owner.Namespace)
		store := state.New(r.client, required.Namespace, required.Release, state.Retention{})
		if err := store.Load(ctx); err != nil && !errors.Is(err, state.ErrDamaged) {
			return fmt.Errorf("look for the required release %s: %w", required, err)
		} else if latest := store.Latest(); latest == nil || latest.Deployed == 0 {
			return fmt.Errorf("%s requires release %s, which is not deployed; apply that first", r.owner.Release, required)
		}
		return nil
	})
}

// RefuseFrozen is for a change that is planned in one process, and made in another.
func (r *Release) RefuseFrozen(ctx context.Context) error { return r.refuseFrozen(ctx) }

func (r *Release) refuseFrozen(ctx context.Context) error {
	if r.OverrideFreeze {
		return nil
	}
	f, err := freeze.Get(ctx, r.client)
	if f == nil {
		return err
	}
	return r.Wording.Errorf("the cluster is %w, by %s since %s: %s; %s",
		releases.ErrFrozen, f.Actor, f.Since.Local().Format(time.DateTime), f.Reason, remedy.Unfreeze)
}

// refuseHelms stops an install over a Helm release of the same name.
func (r *Release) refuseHelms(ctx context.Context) error {
	found, err := helmstore.Installed(ctx, r.client, r.owner.Namespace, r.owner.Release)
	if len(found) > 0 {
		return r.Wording.Errorf("%s is a Helm release; take it over, with its history, by %s", r.owner.Release, r.record.Remedy(remedy.Migrate))
	} else if client.IsClusterWide(ctx, err) {
		return err
	}
	return nil
}
