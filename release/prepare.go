package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// PreparedCast is a change that is planned, and not yet begun.
type PreparedCast struct {
	// Release is the record that Execute starts with.
	Release *Release
	Plan    *Plan
	// Quiet is set when there is nothing to change. Execute then only verifies
	// health: it writes nothing, and adds no revision.
	Quiet bool
	// Execute makes the change, once, and returns the last record that it
	// saved, which comes with an error too if anything was begun. It does not
	// depend on the context given to Prepare, and may run in any goroutine.
	// Ending ctx fails the change; a revert or committed prune still runs.
	Execute func(ctx context.Context, applier Applier) (*Release, error)
}

// Prepare plans a change and writes nothing. If the plan is rejected, with a
// [*ConflictError] or [ErrDetachWouldPrune], the result still holds it for
// display, and its Execute returns the same error.
func (e *Engine) Prepare(ctx context.Context, spec ReleaseSpec) (*PreparedCast, error) {
	c, err := e.newCast(ctx, spec)
	if err != nil {
		return nil, err
	}
	prepared := &PreparedCast{Release: c.record, Plan: c.plan, Execute: c.execute}
	if err := c.rejection(); err != nil {
		prepared.Execute = func(context.Context, Applier) (*Release, error) { return nil, err }
		return prepared, err
	}
	if c.quiet() {
		prepared.Quiet, prepared.Release = true, c.deployedRecord()
		prepared.Execute = func(ctx context.Context, applier Applier) (*Release, error) {
			ctx, cancel := e.bounded(ctx)
			defer cancel()
			return prepared.Release, c.verify(ctx, applier)
		}
	}
	return prepared, nil
}

// PrepareUninstall plans the removal of a release. An uninstall only rolls
// forward: it is committed before anything is deleted.
func (e *Engine) PrepareUninstall(ctx context.Context, namespace, name, actor string) (*PreparedCast, error) {
	c, err := e.newCast(ctx, ReleaseSpec{Name: name, Namespace: namespace, Actor: actor, Description: "uninstall"})
	if err != nil {
		return nil, err
	}
	if c.previous == nil || c.previous.Status == StatusUninstalled {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, c.spec.owner())
	}
	c.record.Status, c.record.Deployed = StatusUninstalling, 0
	c.record.Source, c.record.Manifest = c.previous.Source, c.previous.Manifest
	return &PreparedCast{Release: c.record, Plan: c.plan, Execute: c.uninstall}, nil
}

func (e *Engine) newCast(ctx context.Context, spec ReleaseSpec) (*cast, error) {
	if err := ValidateName(spec.Name); err != nil {
		return nil, err
	}
	previous, found, err := e.Records.Get(ctx, spec.Namespace, spec.Name)
	if err != nil {
		return nil, err
	}
	c := &cast{Engine: e, spec: spec, record: &Release{
		Name: spec.Name, Namespace: spec.Namespace, Revision: 1, Status: StatusPending,
		Source: spec.Source, Manifest: spec.Manifest, RenderedDigest: spec.RenderedDigest,
		Actor: spec.Actor, Values: spec.Values, Resources: spec.Resources,
	}}
	description := "install"
	if found {
		c.previous = previous
		c.record.Revision, c.record.Deployed, c.record.Owns = previous.Revision+1, previous.Deployed, previous.Owns
		if slices.ContainsFunc(previous.Owns, Holding.active) || previous.Deployed != 0 {
			description = "upgrade"
		}
		if previous.Journal != nil {
			// It starts from a half-reverted state, and can return only to that.
			c.record.Deployed = 0
		}
	}
	c.record.Description = cmp.Or(spec.Description, description)
	c.held = holdingsOf(c.record.Owns)
	if c.plan, err = buildPlan(spec, c.held, e.Live); err != nil {
		return nil, err
	}
	c.inherited = c.inherit()
	return c, nil
}

func (c *cast) rejection() error {
	if conflicts := c.plan.With(ActionConflict); len(conflicts) > 0 {
		return &ConflictError{Conflicts: conflicts}
	}
	if prunes := c.plan.With(ActionPrune); c.spec.Detach && len(prunes) > 0 {
		return fmt.Errorf("%w, and the plan prunes %d, starting with %s", ErrDetachWouldPrune, len(prunes), prunes[0].Ref)
	}
	return nil
}

// quiet reports whether both the target and the record are as the spec wants.
func (c *cast) quiet() bool {
	if c.previous == nil || c.previous.Deployed == 0 || c.previous.Unfinished() {
		return false
	}
	for _, change := range c.plan.Changes {
		holding, recorded := c.held[change.Ref]
		if change.Writes() || change.Action == ActionPrune || !recorded || holding.State != Owned {
			return false
		}
	}
	return true
}

// deployedRecord describes the deployed revision, which is not the latest
// after a reverted attempt.
func (c *cast) deployedRecord() *Release {
	if c.previous.Status == StatusDeployed {
		return c.previous
	}
	record := *c.record
	record.Revision, record.Status = record.Deployed, StatusDeployed
	return &record
}
