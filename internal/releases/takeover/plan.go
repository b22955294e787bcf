package takeover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Plan is what a takeover or an eject would do, with secrets hidden.
type Plan struct {
	// Members is empty if there is nothing to do.
	Members []*Member `json:"members"`
	// Controllers are suspended or resumed in this order.
	Controllers []*Controller `json:"controllers"`
	// Remaining is what the other tools go on managing.
	Remaining []Remaining `json:"remaining,omitempty"`
	Warnings  []string    `json:"warnings,omitempty"`

	clusters       clusters
	byPlace        map[deploy.Member]*Member
	unsettled      bool
	ignoresMissing bool
	refusals       []error
	// reported has the resources that could not be found, so that each is named once.
	reported map[string]bool
}

func (p *Plan) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, text) {
		p.Warnings = append(p.Warnings, text)
	}
}

func (p *Plan) refuse(format string, args ...any) {
	p.refusals = append(p.refusals, remedy.Errorf(format, args...))
}

// newPlan reads the clusters, and the records of the members that pick leaves.
func (t *Takeover) newPlan(ctx context.Context, purpose string, pick func([]deploy.StackMember) []deploy.StackMember) (*Plan, error) {
	p := &Plan{Controllers: []*Controller{}, byPlace: map[deploy.Member]*Member{}, reported: map[string]bool{},
		ignoresMissing: t.IgnoreMissing}
	if err := t.open(ctx, purpose); err != nil {
		return nil, err
	}
	places, unsettled, err := t.Stack.Members(ctx)
	if err != nil {
		return nil, err
	}
	if p.clusters, err = t.readClusters(ctx); err != nil {
		return nil, err
	}
	members, err := readMembers(ctx, p.clusters, pick(places))
	if err != nil {
		return nil, err
	}
	p.Members, p.unsettled = append([]*Member{}, members...), unsettled
	for _, m := range members {
		p.byPlace[m.place] = m
	}
	for _, c := range p.clusters {
		p.Warnings = append(p.Warnings, c.warnings...)
	}
	return p, nil
}

// notYetTaken leaves the members of the releases that some cluster has outside the stack.
func notYetTaken(places []deploy.StackMember) []deploy.StackMember {
	outside := map[[2]string]bool{}
	for _, m := range places {
		if !m.Belongs {
			outside[[2]string{m.Namespace, m.Release}] = true
		}
	}
	return slices.DeleteFunc(places, func(m deploy.StackMember) bool { return !outside[[2]string{m.Namespace, m.Release}] })
}

// Plan writes nothing. One that must not be carried out comes with the reasons as an error.
func (t *Takeover) Plan(ctx context.Context) (*Plan, error) {
	p, err := t.newPlan(ctx, "migrate", notYetTaken)
	if err != nil || len(p.Members) == 0 {
		return p, err
	}
	helmReleases := p.clusters.helmReleases()
	err = client.ForEach(ctx, atOnce, p.Members, func(ctx context.Context, m *Member) error {
		return named(m, m.findHelm(ctx, helmReleases[m.owner()]))
	})
	if err != nil {
		return nil, err
	}
	adoption, err := t.adopting(p).Plan(ctx, deploy.Source{Loader: t.Loader})
	if err != nil {
		return nil, err
	}
	plans := map[*Member]*deploy.ReleasePlan{}
	for _, own := range adoption.Members {
		if m := p.byPlace[own.Member]; m != nil {
			plans[m] = own.Plan
		}
	}
	p.Warnings = append(p.Warnings, adoption.Fleet.Warnings...)
	p.recall(t.name())
	others, err := p.readHelm(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range p.Members {
		for _, c := range helmReleases[m.owner()] {
			if c.cluster == m.cluster && c.local() {
				p.manage(m, c)
			}
		}
		if plans[m] != nil {
			p.examine(m, plans[m], others[m.cluster])
		}
	}
	err = client.ForEach(ctx, atOnce, p.Members, func(ctx context.Context, m *Member) error {
		return named(m, t.planMigration(ctx, m, plans[m]))
	})
	if err != nil {
		return nil, err
	}
	p.check(plans)
	if err := p.findRemains(ctx, t, plans, others); err != nil {
		return nil, err
	}
	if n := p.Changes(); n > 0 && !t.AllowChanges {
		p.refuse("taking over would change %s; make the stack match what runs, or %s", prose.Plural(n, "object"), remedy.AllowChanges)
	}
	return p, errors.Join(append(p.refusals, t.refuseFrozen(ctx, p))...)
}

func named(m *Member, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name(), err)
	}
	return nil
}

// examine finds who manages a member's objects, and what its plan would change.
func (p *Plan) examine(m *Member, plan *deploy.ReleasePlan, helms []deploy.HelmRelease) {
	claimed := map[release.OwnedBy]bool{}
	for _, live := range plan.Marks() {
		m.Objects++
		for _, c := range p.managers(m.cluster, live, "") {
			p.manage(m, c)
		}
		other := release.OwnedBy{Namespace: annotation(live, gitops.HelmNamespace), Release: annotation(live, gitops.HelmName)}
		installed := label(live, gitops.GroupHelm+"/name") != "" ||
			slices.Contains(helms, deploy.HelmRelease{Namespace: other.Namespace, Name: other.Release})
		adopted := func(c deploy.ObjectChange) bool { return c.Action == release.ActionAdopt && c.Ref == refOf(live) }
		if other.Release != "" && other != m.owner() && installed && !claimed[other] && slices.ContainsFunc(plan.Changes, adopted) {
			claimed[other] = true
			p.refuse("%s: %s belongs to Helm's release %s; give the stack's release that name and namespace", m.Name(), refOf(live), other)
		}
	}
	for _, c := range plan.Changes {
		if c.Conflict != nil && c.Conflict.OwnedBy != nil && *c.Conflict.OwnedBy != m.owner() && !claimed[*c.Conflict.OwnedBy] {
			claimed[*c.Conflict.OwnedBy] = true
			p.refuse("%s: %s belongs to Lockstep's release %s; move it with an apply", m.Name(), c.Ref, c.Conflict.OwnedBy)
		}
	}
	m.Changes = m.changesIn(plan)
	for _, warning := range plan.Warnings {
		p.warn("%s: %s", m.Name(), warning)
	}
}

// manage notes that a controller manages a member's objects.
func (p *Plan) manage(m *Member, c *Controller) {
	m.add(c)
	c.Above = nil
	p.hold(m, c)
}

// hold has a controller suspended for a member, after all that would undo that.
func (p *Plan) hold(m *Member, c *Controller) {
	if slices.Contains(c.members, m) {
		return
	}
	first := len(c.members) == 0
	c.members = append(c.members, m)
	for _, parent := range p.parents(c) {
		if len(parent.members) == 0 {
			parent.Above = &c.OwnerRef
		}
		p.hold(m, parent)
	}
	if first {
		p.Controllers = append(p.Controllers, c)
	}
}

// recall finds the controllers that an earlier run has suspended, whose marks the objects may have lost.
func (p *Plan) recall(stack string) {
	for _, in := range p.clusters {
		for _, c := range in.controllers {
			r, _ := c.record()
			for _, m := range p.Members {
				if entry := r.find(stack, c, m); entry != nil && !entry.Above {
					p.manage(m, c)
				}
			}
		}
	}
}

// planMigration has Helm's release judged, and adds the objects that it has and the source lacks, which the apply would prune.
func (t *Takeover) planMigration(ctx context.Context, m *Member, plan *deploy.ReleasePlan) error {
	// One that was cut short is judged once it has been undone.
	if !m.migrates || plan == nil || m.latest != nil && m.latest.Unfinished {
		return nil
	}
	migration, err := t.alone(m).Plan(ctx, deploy.Migrate{})
	if err != nil {
		return err
	}
	wanted := map[release.OwnerRef]bool{}
	for _, c := range plan.Changes {
		wanted[c.Ref] = true
	}
	for _, c := range migration.Members[0].Plan.Changes {
		if c.Exists && !wanted[c.Ref] && !c.Ref.Shared() {
			prune := release.PlannedChange{Ref: c.Ref, Action: release.ActionPrune, Exists: true}
			m.Changes = append(m.Changes, Change{ObjectChange: deploy.ObjectChange{PlannedChange: prune}})
		}
	}
	return nil
}

// check finds the controllers that cannot be kept suspended.
func (p *Plan) check(plans map[*Member]*deploy.ReleasePlan) {
	for _, m := range p.Members {
		if plans[m] == nil {
			continue
		}
		for _, change := range plans[m].Changes {
			if isToolsOwn(change.Ref) && slices.ContainsFunc(m.cluster.find(change.Ref), func(c *Controller) bool { return len(c.members) > 0 }) {
				p.refuse("%s has %s, and would undo its suspension; leave it out with the release's omit key", m.Name(), change.Ref)
			}
		}
	}
	for _, c := range p.Controllers {
		c.Suspended = object.Equal(c.stopped(), c.live)
		if _, err := c.record(); err != nil {
			p.refusals = append(p.refusals, err)
		}
		if object.Get[string](c.live, "metadata", "deletionTimestamp") != "" {
			p.refuse("%s is being deleted, and may take its objects along; wait until it is gone", c)
		}
		labels := slices.Collect(maps.Keys(object.Get[object.Map](c.live, "metadata", "labels")))
		if slices.ContainsFunc(labels, func(key string) bool { return strings.Contains(key, gitops.FluxOperator) }) {
			p.warn("%s comes from the Flux Operator, which may undo its suspension; stop that from reconciling it", c)
		}
	}
}
