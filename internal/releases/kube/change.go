package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// planShelfLife is how long a plan may wait for an answer or the lock before it
// is made again. Within it, an unchanged head shows that no release has run,
// and each write's precondition covers what others did.
const planShelfLife = 2 * time.Second

// planFunc plans from the record that the store has loaded. It may be called again.
type planFunc func(context.Context) (*Plan, error)

// Result is the outcome of an operation that may write. It comes with an error
// too, once anything has been begun.
type Result struct {
	// Plan is nil if none was made.
	Plan *Plan
	// Release is the last record saved or, if nothing was to change, the
	// deployed one.
	Release *release.Release
	// Recovered is the earlier revision that had to be settled first, if any.
	Recovered *release.Release
}

// Apply makes the cluster match the input.
func (r *Release) Apply(ctx context.Context, in record.Input) (*Result, error) {
	if len(in.Faults) > 0 {
		_, err := r.Plan(ctx, in)
		return &Result{}, err
	}
	return r.change(ctx, func(ctx context.Context) (*Plan, error) { return r.plan(ctx, in) })
}

// change is the path of every operation that adds a revision. It plans without
// the lock, so that bad input and a run with nothing to do never take it.
func (r *Release) change(ctx context.Context, makePlan planFunc) (_ *Result, err error) {
	defer r.record.RedactError(&err)
	result := &Result{}
	if err := r.open(ctx); err != nil {
		return result, err
	}
	if err := r.RefuseUndecided(); err != nil {
		return result, err
	}
	if err := r.finishMigration(ctx); err != nil {
		return result, err
	}
	var planned time.Time
	var agreed []release.OwnerRef
	plan := func() (err error) {
		if result.Plan, err = r.planMending(ctx, makePlan); err != nil {
			return err
		}
		planned = time.Now()
		if !result.Plan.Quiet {
			if err := r.refuseFrozen(ctx); err != nil {
				return err
			}
		}
		if r.Admit != nil {
			return r.Admit(result.Plan)
		} else if deletes := result.Plan.Deletes(); r.Confirm != nil && len(deletes) > 0 && !slices.Equal(deletes, agreed) {
			agreed = deletes
			return r.Confirm(result.Plan)
		}
		return nil
	}

	if latest := r.record.Latest(); latest == nil || !latest.Unfinished() {
		switch err := plan(); {
		case r.Fence != nil && r.Exists() && (err == nil || errors.Is(err, release.ErrNotFound)):
		case err != nil:
			return result, err
		case result.Plan.Quiet:
			result.Release, err = r.execute(ctx, result.Plan, nil)
			return result, err
		default:
			if err := r.makeNamespace(ctx, result.Plan); err != nil {
				return result, err
			}
		}
	}

	lock, moved, err := r.lock(ctx)
	if err != nil {
		return result, err
	}
	defer lock.Unlock()
	r.locked = true
	result.Recovered, err = r.settle(ctx, lock, false)
	// Nobody should go on past an irreversible hook's failure without having seen it.
	if old := result.Recovered; errors.Is(err, release.ErrOwed) || err != nil && old != nil && !old.Unfinished() && !old.Held &&
		ctx.Err() == nil {
		r.Progress.Note(fmt.Sprintf("Revision %d did not end well (%v); this change takes over from it.", old.Revision, err))
	} else if err != nil {
		return result, fmt.Errorf("recover the unfinished revision: %w", err)
	}
	if moved || result.Plan == nil || r.migrating || r.Admit != nil || time.Since(planned) > planShelfLife {
		r.client.ForgetKinds()
		if err := plan(); err != nil {
			return result, err
		}
	}
	result.Release, err = r.execute(ctx, result.Plan, lock)
	return result, err
}

func (r *Release) execute(ctx context.Context, plan *Plan, lock *state.Lock) (*release.Release, error) {
	r.noteWarnings(plan.Warnings)
	plan.applier = r.newApplier(plan.planner, lock)
	return plan.cast.Execute(ctx, plan.applier)
}

func (r *Release) noteWarnings(warnings []string) {
	for _, warning := range warnings {
		r.Progress.Note("Warning: " + warning)
	}
}

// makeNamespace creates the release's namespace, which the lock and the journal
// need. It is never undone.
func (r *Release) makeNamespace(ctx context.Context, plan *Plan) error {
	if !plan.planner.MakeNamespace {
		return nil
	}
	var stamp *release.OwnedBy
	// A chart that lists the namespace may look it up, to see whether it is its own.
	if it := plan.planner.Items[kinds.NamespaceRef(r.owner.Namespace)]; it != nil && it.Source != nil {
		stamp = &r.owner
	}
	return createNamespace(ctx, r.client, r.owner.Namespace, r.NamespaceMetadata, stamp)
}

func createNamespace(ctx context.Context, c *client.Client, name, metadata string, stamp *release.OwnedBy) error {
	body := object.Map{"apiVersion": "v1", "kind": kinds.Namespace, "metadata": object.Decoded([]byte(cmp.Or(metadata, "{}")))}
	object.Set(body, name, "metadata", "name")
	if stamp != nil {
		marks.Stamp(body, *stamp, "0")
	}
	_, err := c.Create(ctx, client.Namespaces.At("", name), object.Encode(body), client.Write{Manager: marks.FieldManager, MetadataOnly: true})
	if err != nil && !client.IsConflict(err) {
		return fmt.Errorf("create namespace %s: %w", name, err)
	}
	return nil
}

func (r *Release) preview(ctx context.Context, makePlan planFunc) (*Plan, error) {
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	plan, err := r.planMending(ctx, makePlan)
	r.describe(ctx, plan)
	return plan, err
}
