package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/internal/render"
	"github.com/lockstep-fleet/lockstep/release"
)

// Input is a rendered source.
type Input struct {
	Objects []render.Object
	// Faults are those that rendering found. They are reported together with
	// the cluster's, and nothing is changed.
	Faults      render.Faults
	Source      release.ReleaseSource
	Package     release.RunesetManifest
	Values      map[string]any
	Digest      string
	Description string
}

// Plan is the core's plan with what the cluster adds to it.
type Plan struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// Revision is the one that applying would add or, if Quiet, the deployed one.
	Revision int      `json:"revision"`
	Quiet    bool     `json:"quiet"`
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`

	survey *survey
	cast   *release.PreparedCast
	// makeNamespace is set when the release's namespace must be created.
	makeNamespace bool
}

// Change is the plan for one object.
type Change struct {
	release.PlannedChange
	Diff []object.Change `json:"diff,omitempty"`
	// Unvalidated says why a dry run could not judge the change.
	Unvalidated string `json:"unvalidated,omitempty"`
	// Irreversible says what a revert could not undo.
	Irreversible string `json:"irreversible,omitempty"`
}

// Deletes lists the objects that the plan removes from the cluster.
func (p *Plan) Deletes() []release.OwnerRef {
	var refs []release.OwnerRef
	for _, c := range p.Changes {
		if c.Action == release.ActionPrune && c.Exists && c.Writes() {
			refs = append(refs, c.Ref)
		}
	}
	return refs
}

// Plan says what Apply would do, and writes nothing. A plan that has conflicts
// is returned along with the error.
func (r *Release) Plan(ctx context.Context, in Input) (*Plan, error) {
	if err := r.store.Load(ctx); err != nil {
		return nil, withFaults(in.Faults, err)
	}
	plan, err := r.plan(ctx, in)
	r.describe(plan)
	return plan, err
}

// describe adds what only a reader of a plan needs.
func (r *Release) describe(plan *Plan) {
	if plan == nil {
		return
	}
	for i := range plan.Changes {
		c := &plan.Changes[i]
		if it := plan.survey.items[c.Ref]; it.source != nil && !c.Exists {
			c.Diff = slices.DeleteFunc(object.Diff(nil, it.wanted()), func(d object.Change) bool {
				return slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, d.Path)
			})
		}
	}
	if latest := r.store.Latest(); latest != nil && latest.Unfinished() {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf(
			"revision %d is under way or unfinished, so this plan may change: an apply waits for it, or recovers it, first", latest.Revision))
	}
}

// withFaults keeps the source's faults from being hidden by another error.
func withFaults(faults render.Faults, err error) error {
	if len(faults) == 0 {
		return err
	}
	return errors.Join(faults, err)
}

// plan works from the record that the store has loaded.
func (r *Release) plan(ctx context.Context, in Input) (*Plan, error) {
	if len(in.Objects)+len(in.Faults) == 0 && !r.AllowEmpty {
		return nil, fmt.Errorf("%s has no objects, so the whole release would be pruned; pass --allow-empty if that is meant", in.Source.Location)
	}
	next, deployed := 1, 0
	if latest := r.store.Latest(); latest != nil {
		next, deployed = latest.Revision+1, latest.Deployed
	}
	// A generated name lasts for one revision: it stays if nothing else changes.
	if deployed != 0 && slices.ContainsFunc(in.Objects, func(o render.Object) bool { return o.Name == "" }) {
		if plan, err := r.planAs(ctx, in, deployed); err == nil && plan.Quiet {
			return plan, nil
		}
	}
	return r.planAs(ctx, in, next)
}

func (r *Release) planAs(ctx context.Context, in Input, revision int) (*Plan, error) {
	s := r.newSurvey()
	s.faults = slices.Clone(in.Faults)
	if err := s.resolve(ctx, in.Objects, fmt.Sprint(revision)); err != nil {
		return nil, withFaults(in.Faults, err)
	}
	sound := len(s.faults) == 0
	missing, err := s.namespaceMissing(ctx)
	if err == nil {
		err = s.readRecorded(ctx)
	}
	if err == nil {
		err = s.validate(ctx)
	}
	if err != nil {
		return nil, withFaults(s.faults, err)
	}
	s.faultUnread()

	spec := release.ReleaseSpec{
		Name: r.owner.Release, Namespace: r.owner.Namespace, Source: in.Source, Manifest: in.Package, Values: in.Values,
		RenderedDigest: in.Digest, Resources: s.resources(), Actor: r.Actor, Description: in.Description,
		Detach: r.Detach, Atomic: r.Atomic, Options: release.Options{Adopt: r.Adopt, Prune: release.PruneAfterCommit},
	}
	if r.PruneFirst {
		spec.Options.Prune = release.PruneFirst
	}
	cast, err := r.engine(s).Prepare(ctx, spec)
	showable := len(s.faults) == 0
	if order, ok := errors.AsType[*release.OrderError](err); ok {
		s.fault(s.items[order.Ref].fault("it " + order.Reason))
	} else if conflict, ok := errors.AsType[*release.ConflictError](err); ok {
		for _, c := range conflict.Conflicts {
			s.fault(s.items[c.Ref].fault("it " + c.Conflict.Reason + "; pass --adopt to take it over"))
		}
	}
	// With objects missing from the source, the prunes would be wrong.
	if cast != nil && sound {
		if err := s.validatePrunes(ctx, cast.Plan); err != nil {
			return nil, withFaults(s.faults, err)
		}
	}
	if faults := s.err(); faults != nil {
		err = faults
	}
	if cast == nil || !showable {
		return nil, err
	}
	plan := s.present(cast)
	plan.makeNamespace = missing
	return plan, err
}

// readRecorded reads all that is wanted or in the latest record.
func (s *survey) readRecorded(ctx context.Context) error {
	if latest := s.store.Latest(); latest != nil {
		if err := s.include(ctx, latest.Owns); err != nil {
			return err
		}
	}
	if err := s.read(ctx); err != nil {
		return err
	}
	// A pending revision's new objects are in its journal.
	if latest := s.store.Latest(); latest != nil && latest.Journal == nil {
		s.warnOfStrays()
	}
	return nil
}

// namespaceMissing fails if the release's namespace is absent and will stay so.
func (s *survey) namespaceMissing(ctx context.Context) (bool, error) {
	if s.store.Exists() {
		return false, nil
	}
	name := s.owner.Namespace
	raw, err := s.client.Get(ctx, client.Namespaces.At("", name))
	switch {
	case client.IsForbidden(err):
		// Someone confined to a namespace may not see it. The dry runs will tell.
		return false, nil
	case err != nil || raw != nil:
		return false, err
	case !s.willExist(name):
		return false, fmt.Errorf("namespace %s does not exist; pass --create-namespace, or add it to the source", name)
	}
	return true, nil
}

func (s *survey) present(cast *release.PreparedCast) *Plan {
	plan := &Plan{Release: s.owner.Release, Namespace: s.owner.Namespace, Revision: cast.Release.Revision, Quiet: cast.Quiet,
		Changes: make([]Change, len(cast.Plan.Changes)), Warnings: s.sortedWarnings(), survey: s, cast: cast}
	for i, planned := range cast.Plan.Changes {
		it := s.items[planned.Ref]
		plan.Changes[i] = Change{PlannedChange: planned, Diff: it.diff, Unvalidated: it.unvalidated, Irreversible: it.irreversible}
		if s.PruneFirst && planned.Action == release.ActionPrune && planned.Exists && planned.Writes() {
			plan.Changes[i].Irreversible = "it is pruned first, so a revert recreates it with a new UID"
		}
	}
	return plan
}
