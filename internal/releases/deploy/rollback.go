package deploy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Rollback applies an earlier revision again, from its record. A fleet's waves keep their order, and wait for nothing.
type Rollback struct {
	// To is the revision, or 0 for the last that was in place before the present state.
	To int
	// Reviewed, if set, stops a rollback that differs from the plan that was read. Nobody is asked to confirm it.
	Reviewed *Review
}

// Review is a person's word on a plan.
type Review = whole.Review

func (c Rollback) direct(_ context.Context, d *Deployment, rel *kube.Release) (directChange, error) {
	if c.Reviewed != nil {
		rel.Admit = func(plan *kube.Plan) error { return d.holdTo(*c.Reviewed, d.planOf(plan), plan.Deletes()) }
	}
	return directChange{
		plan:  func(ctx context.Context) (*kube.Plan, error) { return rel.PlanRollback(ctx, c.To) },
		apply: func(ctx context.Context) (*kube.Result, error) { return rel.Rollback(ctx, c.To) },
	}, nil
}

func (c Rollback) onFleet(ctx context.Context, f *fleet) (releases.Change, error) {
	ledger, err := f.ledger(ctx)
	if err != nil {
		return releases.Change{}, err
	}
	target, err := f.rollbackTarget(ledger, c.To)
	if err != nil {
		return releases.Change{}, err
	}
	change := f.ungated(release.OperationRollback)
	change.RollbackTo = target.Number
	if c.Reviewed != nil {
		change.Confirm = func() error {
			deletes, _ := f.deletes(nil, nil)
			if !f.allPlanned() {
				return f.holdTo(*c.Reviewed, nil, deletes)
			}
			return f.holdTo(*c.Reviewed, &Plan{Members: f.plans(nil)}, deletes)
		}
	}
	skipped, err := f.hub.Skipped(ctx, target)
	if err != nil {
		return change, err
	} else if f.stack != nil {
		return f.rollBackStack(ctx, change, target, skipped)
	}
	parts := target.ByID()
	for _, m := range f.members {
		m.task = member.Task{Action: member.RollBack, Revision: target.Number, Parts: parts}
		for _, own := range skipped[m.Name()] {
			m.task = own.Task
		}
	}
	return change, nil
}

// ledger also has the members read their records.
func (f *fleet) ledger(ctx context.Context) (*releases.Ledger, error) {
	result, err := f.coordinator.Look(ctx)
	if f.stack != nil {
		// Its members were chosen by that one.
		return f.stack.ledger, f.located(err)
	}
	return result.Ledger, f.located(err)
}

// WholeRollback returns the rollback to a fleet revision, or to the one before, unless the deployment lacks one of the fleet's clusters.
func (d *Deployment) WholeRollback(ctx context.Context, to int) (Rollback, error) {
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if err != nil {
		return Rollback{}, err
	}
	target, err := f.rollbackTarget(result.Ledger, to)
	if err != nil {
		return Rollback{}, err
	} else if len(result.Departed) > 0 {
		return Rollback{}, d.errorf("the fleet also has %s; %s", prose.Names(result.Departed, fewNames), remedy.GiveAllClusters)
	}
	return Rollback{To: target.Number}, nil
}

func (f *fleet) rollbackTarget(ledger *releases.Ledger, number int) (target *releases.Revision, err error) {
	switch {
	case number != 0:
		target, err = f.numbered(ledger, number)
	case slices.ContainsFunc(f.members, func(m *slot) bool { return m.Record().Held() }):
		// Someone who rolls back a change that is held means to undo only that.
		target = ledger.Current()
	default:
		target = f.previous(ledger)
	}
	switch {
	case err != nil:
		return nil, err
	case target == nil:
		return nil, f.errorf("%s that is known to be the one before; name one from %s", f.lacks("earlier "), f.history())
	case target.Status != releases.StatusCommitted || target.Operation == release.OperationUninstall:
		return nil, f.errorf("%s (%s) is %s, and never was in place; see %s",
			target.Title(), target.Description, target.Status, f.history())
	}
	return target, nil
}

// holdTo takes nil for a plan that is not whole yet.
func (d *Deployment) holdTo(review Review, plan *Plan, deletes []release.OwnerRef) error {
	if plan != nil && plan.Digest() != review.Digest {
		return errors.New("the rollback would do more, or less, than you were shown, since a cluster has changed; read its plan again")
	} else if len(deletes) == 0 || review.Delete {
		return nil
	}
	names := make([]string, len(deletes))
	for i, ref := range deletes {
		names[i] = ref.String()
	}
	slices.Sort(names)
	return d.errorf("the rollback would delete %s; to allow that, %s", prose.Names(names, fewNames), remedy.AllowDeletion)
}

// Digest changes with anything that the plan overwrites or deletes.
func (p *Plan) Digest() string {
	effects := map[string]any{}
	for _, m := range p.Members {
		if m.Plan.Quiet && m.Name != m.Cluster {
			// A stack's draft may not list it.
			continue
		}
		overwritten := slices.DeleteFunc(slices.Clone(m.Plan.Changes), func(c ObjectChange) bool { return !c.Exists || !c.Writes() })
		effects[m.Name] = []any{m.Plan.Revision, overwritten, m.Plan.Deletes()}
	}
	text, _ := json.Marshal(effects)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// previous is the revision before the present state, or before that of the releases that the call names.
func (f *fleet) previous(ledger *releases.Ledger) *releases.Revision {
	if f.stack != nil && f.stack.only != nil {
		ledger = ledger.Clone()
		for _, r := range ledger.Revisions {
			for i, p := range r.Parts {
				if !f.stack.only[ownerOf(p.Release)] {
					r.Parts[i].Role = releases.RoleDisowned
				}
			}
		}
	}
	return ledger.Previous()
}
