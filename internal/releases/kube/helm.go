package kube

import (
	"context"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// finishMigration hides Helm's record once ours has taken its place. It is the
// last step of a migration, which the next run repeats in case it was not reached.
func (r *Release) finishMigration(ctx context.Context) error {
	if latest := r.record.Latest(); latest == nil || latest.Operation != release.OperationMigrate || latest.Status != release.StatusDeployed {
		return nil
	}
	return helmstore.Hide(ctx, r.client, r.HelmStorage, r.owner.Release)
}

// Migrate makes a Helm release Lockstep's. It copies the history, and adds a
// revision that changes only who owns the objects, so no pod restarts. With
// dryRun it only plans.
func (r *Release) Migrate(ctx context.Context, dryRun bool) (*Result, error) {
	r.migrating, r.Adopt, r.Atomic, r.Detach, r.NoHooks, r.AllowEmpty = true, true, true, true, true, true
	var history []*release.Release
	makePlan := func(ctx context.Context) (*Plan, error) {
		if latest := r.record.Latest(); latest.Installed() {
			return nil, fmt.Errorf("%s is a Lockstep release already, at revision %d", r.owner.Release, latest.Revision)
		}
		revisions, err := helmstore.History(ctx, r.client, r.HelmStorage, r.owner.Release)
		if err != nil {
			return nil, err
		}
		if len(revisions) == 0 || revisions[len(revisions)-1].Info.Status == "uninstalled" {
			return nil, fmt.Errorf("there is no Helm release %s in namespace %s, at least none that is stored in Secrets",
				r.owner.Release, r.owner.Namespace)
		} else if target := revisions[len(revisions)-1].Namespace; target != "" && target != r.owner.Namespace {
			return nil, fmt.Errorf("the Helm release %s is only stored in namespace %s; it runs in %s, so list it in a stack with that namespace",
				r.owner.Release, r.HelmStorage, target)
		}
		var in record.Input
		if history, in, err = fromHelm(revisions, r.Wording); err != nil {
			return nil, err
		}
		if r.locked {
			if err := r.record.Import(ctx, history); err != nil {
				return nil, fmt.Errorf("copy Helm's history: %w", err)
			}
		}
		plan, err := r.plan(ctx, in)
		if plan != nil {
			plan.Revision = history[len(history)-1].Revision + 1
		}
		return plan, err
	}
	if dryRun {
		plan, err := r.preview(ctx, makePlan)
		return &Result{Plan: plan}, err
	}
	result, err := r.change(ctx, makePlan)
	if err == nil {
		err = r.finishMigration(context.WithoutCancel(ctx))
	}
	return result, err
}

// asMigrated has a chart rendered as it will be after a migration: as an upgrade, and one revision on.
func (r *Release) asMigrated(ctx context.Context, in record.Input) (record.Input, error) {
	render := in.Render
	last, err := helmstore.LastRevision(ctx, r.client, r.HelmStorage, r.owner.Release)
	if render != nil && last > 0 {
		in.Render = func(ctx context.Context, basis manifest.Basis) (manifest.Rendered, error) {
			basis.Upgrade, basis.Revision = true, last+2
			return render(ctx, basis)
		}
	}
	return in, err
}

// Eject hands a chart's release back to Helm, with its history, and changes only
// who owns the objects. Like an uninstall it is recorded first and then only
// rolls forward, so the next run finishes one that was cut short.
func (r *Release) Eject(ctx context.Context) (*Result, error) {
	result := &Result{}
	if _, err := r.load(ctx); err != nil {
		return result, err
	}
	if err := r.RefuseUndecided(); err != nil {
		return result, err
	}
	if err := r.refuseFrozen(ctx); err != nil {
		return result, err
	}
	lock, _, err := r.lock(ctx)
	if err != nil {
		return result, err
	}
	defer lock.Unlock()
	if result.Recovered, err = r.settle(ctx, lock, false); err != nil {
		return result, err
	}
	latest := r.record.Latest()
	switch {
	case result.Recovered != nil && latest.Operation == release.OperationEject:
		return &Result{Release: latest}, nil
	case latest.Held:
		return result, fmt.Errorf("revision %d is held after an irreversible hook, which Helm's record could not show; apply a fix first",
			latest.Revision)
	case latest.Deployed == 0:
		return result, fmt.Errorf("release %s has no deployed revision to hand over; apply or roll back first", r.owner.Release)
	}
	if _, err := r.helmRecords(ctx, latest.Deployed); err != nil {
		return result, err
	}
	if theirs, err := helmstore.History(ctx, r.client, r.HelmStorage, r.owner.Release); err != nil {
		return result, err
	} else if len(theirs) > 0 && latest.Operation != release.OperationMigrate {
		return result, fmt.Errorf("there is a Helm release %s already, or the history of one; see `helm history %[1]s -n %s`",
			r.owner.Release, r.HelmStorage)
	}
	result.Release = &release.Release{Name: latest.Name, Namespace: latest.Namespace, Revision: latest.Revision + 1,
		Status: release.StatusUninstalling, Operation: release.OperationEject, Description: release.OperationEject.Describe(0),
		Actor: r.Actor, StartedAt: time.Now().UTC(), Source: latest.Source, Manifest: latest.Manifest, Deployed: latest.Deployed,
		Owns: latest.Owns}
	if err := r.record.Save(context.WithoutCancel(ctx), result.Release); err != nil {
		return &Result{}, err
	}
	result.Release, err = r.finishEject(ctx, lock)
	return result, err
}

func (r *Release) finishEject(ctx context.Context, lock *state.Lock) (*release.Release, error) {
	ctx, cancel := r.bound(context.WithoutCancel(ctx))
	defer cancel()
	latest := r.record.Latest()
	records, err := r.helmRecords(ctx, latest.Deployed)
	if err != nil {
		return latest, err
	}
	err = r.newApplier(r.newPlanner(), lock).HandOver(ctx, latest.Owns, r.HelmManager, true)
	for _, record := range records {
		if err == nil {
			err = record.Write(ctx, lock.Client, r.HelmStorage)
		}
	}
	if err == nil {
		err = helmstore.DeleteHidden(ctx, lock.Client, r.HelmStorage, r.owner.Release)
	}
	if err != nil {
		return latest, err
	}
	done := *latest
	done.Status, done.Deployed, done.Owns, done.FinishedAt = release.StatusUninstalled, 0, nil, time.Now().UTC()
	if err := r.record.Save(ctx, &done); err != nil {
		return latest, err
	}
	return &done, nil
}
