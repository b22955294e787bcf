package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/applier"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/release"
)

// Plan is the core's plan with what the cluster adds to it.
type Plan struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// Revision is the one that applying would add or, if Quiet, the deployed one.
	Revision int      `json:"revision"`
	Quiet    bool     `json:"quiet"`
	Changes  []Change `json:"changes"`
	// Hooks lists those that will run. No revert undoes what they do.
	Hooks    []release.Hook `json:"hooks,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`

	// Sent is set for a plan that a worker has made, and stands for all below.
	Sent *Facts `json:"-"`
	// healthy stands for the objects of a quiet plan that has shed them.
	healthy bool
	planner *planner.Planner
	cast    *release.PreparedCast
	// applier is set once the plan is carried out.
	applier *applier.Applier
	// stale says how it differs from the saved plan that it was made for, if it does.
	stale error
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

// Facts is what a plan's methods say, with no secret.
type Facts struct {
	Notes      string             `json:"notes,omitempty"`
	Unhealthy  string             `json:"unhealthy,omitempty"`
	Uninstalls bool               `json:"uninstalls,omitempty"`
	TakenAlong []release.OwnerRef `json:"takenAlong,omitempty"`
	// Values is nil unless the source is a chart. Reused is set if those of the revision before have played a part.
	Values map[string]any `json:"values,omitzero"`
	Reused bool           `json:"reused,omitempty"`
	// Marks is set for the plan that a takeover shows.
	Marks []object.Map `json:"marks,omitempty"`
}

// Facts leaves out the values unless asked, since hiding their secrets takes time.
func (p *Plan) Facts(values bool) Facts {
	if p.Sent != nil {
		return *p.Sent
	}
	facts := Facts{Notes: p.Notes(), Unhealthy: p.planner.Record.Redact(p.Unhealthy()), Uninstalls: p.Uninstalls(), TakenAlong: p.takenAlong()}
	if values && p.OfChart() {
		facts.Values = object.Overlay(object.Map{}, p.planner.Record.Redactor().Values(p.Values()))
		facts.Reused = p.planner.Input.ReusesValues && len(facts.Values) > 0
	}
	if p.planner.TakingOver && p.planner.Reviewing {
		facts.Marks = p.Marks()
	}
	return facts
}

// Notes returns the chart's notes, with secret values hidden.
func (p *Plan) Notes() string {
	if p.Sent != nil {
		return p.Sent.Notes
	}
	return p.planner.Record.Redact(p.planner.Input.Notes)
}

func (p *Plan) takenAlong() []release.OwnerRef {
	if p.Sent != nil {
		return p.Sent.TakenAlong
	}
	return p.planner.TakenAlong()
}

// OfChart reports a plan whose source is a chart.
func (p *Plan) OfChart() bool {
	return p.Sent != nil && p.Sent.Values != nil || p.Sent == nil && p.planner.Input.Chart != nil
}

// Values returns the values that the chart was rendered with. They may be secret.
func (p *Plan) Values() map[string]any { return p.planner.Input.Values }

// Unverified lists the objects that carrying out the plan has passed without evidence.
func (p *Plan) Unverified() []ObjectStatus {
	if p == nil {
		return nil
	}
	return unverifiedBy(p.applier)
}

func unverifiedBy(a *applier.Applier) (objects []ObjectStatus) {
	if a == nil {
		return nil
	}
	for _, ref := range slices.SortedFunc(maps.Keys(a.Unverified), release.OwnerRef.Compare) {
		objects = append(objects, ObjectStatus{Ref: ref, State: health.Unverified, Message: a.Unverified[ref]})
	}
	return objects
}

// Uninstalls is false for nil.
func (p *Plan) Uninstalls() bool {
	if p != nil && p.Sent != nil {
		return p.Sent.Uninstalls
	}
	return p != nil && p.cast != nil && p.cast.Release.Operation == release.OperationUninstall && !p.Quiet
}

// Unhealthy names an object that was not healthy when the plan read it. It is empty if all were.
func (p *Plan) Unhealthy() string {
	if p.Sent != nil {
		return p.Sent.Unhealthy
	} else if p.healthy {
		return ""
	}
	return p.planner.Unhealthy()
}

// shed frees what only carrying the plan out needs, since a stack may hold thousands. It is safe on nil.
func (p *Plan) shed() {
	if p == nil {
		return
	}
	p.planner.ForgetLive()
	if p.cast != nil {
		p.cast = &release.PreparedCast{Release: Summary(p.cast.Release), Quiet: p.Quiet}
	}
}

// Deletes lists the objects that the plan removes from the cluster, and then what goes with them.
func (p *Plan) Deletes() []release.OwnerRef {
	var refs []release.OwnerRef
	for _, c := range p.Changes {
		if c.Action == release.ActionPrune && c.Exists && c.Writes() {
			refs = append(refs, c.Ref)
		}
	}
	return append(refs, p.takenAlong()...)
}

// Counts says how many objects have each action.
func (p *Plan) Counts() map[release.Action]int {
	counts := map[release.Action]int{}
	for _, c := range p.Changes {
		counts[c.Action]++
	}
	return counts
}

var tallyOrder = []release.Action{
	release.ActionCreate, release.ActionUpdate, release.ActionAdopt, release.ActionReference,
	release.ActionPrune, release.ActionConflict, release.ActionUnchanged,
}

// Tally gives such as "2 create, 1 prune, 7 unchanged".
func (p *Plan) Tally() string {
	var parts []string
	counts := p.Counts()
	for _, action := range tallyOrder {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
		}
	}
	if len(parts) == 0 {
		return "no objects"
	}
	return strings.Join(parts, ", ")
}

// Live returns the wanted objects that exist, as the server last showed them: once
// the plan is carried out, its replies to the writes.
func (p *Plan) Live() []object.Map { return p.planner.LiveObjects() }

// Marks is Live with only what says which other tool manages each object.
func (p *Plan) Marks() (marks []object.Map) {
	if p.Sent != nil {
		return p.Sent.Marks
	}
	for _, live := range p.Live() {
		marks = append(marks, gitops.Marks(live))
	}
	return marks
}

// present gives nil for nil.
func (r *Release) present(p *planner.Planner, cast *release.PreparedCast) *Plan {
	if cast == nil {
		return nil
	}
	plan := &Plan{Release: r.owner.Release, Namespace: r.owner.Namespace, Revision: cast.Release.Revision, Quiet: cast.Quiet,
		Changes: make([]Change, len(cast.Plan.Changes)), Hooks: cast.Plan.Hooks, Warnings: p.SortedWarnings(), planner: p, cast: cast}
	for i, planned := range cast.Plan.Changes {
		it := p.Items[planned.Ref]
		r.record.RedactChanges(it.Diff)
		plan.Changes[i] = Change{PlannedChange: planned, Diff: it.Diff, Unvalidated: r.record.Redact(it.Unvalidated),
			Irreversible: it.Irreversible}
		if taker, moves := p.Yields[planned.Ref]; moves && planned.Action == release.ActionPrune {
			plan.Changes[i].Keep = "it moves to release " + taker.String()
		}
		if p.PruneFirst && planned.Action == release.ActionPrune && planned.Exists && planned.Writes() {
			plan.Changes[i].Irreversible = "it is pruned first, so a revert recreates it with a new UID"
		}
	}
	return plan
}

// describe adds what only a reader of a plan needs.
func (r *Release) describe(ctx context.Context, plan *Plan) {
	if plan == nil {
		return
	}
	for i := range plan.Changes {
		c := &plan.Changes[i]
		if it := plan.planner.Items[c.Ref]; it.Source != nil && !c.Exists {
			c.Diff = slices.DeleteFunc(object.Diff(nil, it.Wanted()), func(d object.Change) bool {
				return slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, d.Path)
			})
			r.record.RedactChanges(c.Diff)
		}
	}
	if !plan.Quiet {
		if err := r.refuseFrozen(ctx); err != nil {
			plan.Warnings = append(plan.Warnings, err.Error())
		}
	}
	if latest := r.record.Latest(); latest.Undecided() {
		plan.Warnings = append(plan.Warnings, latest.Fleet.String()+" is undecided, and this plan starts from what it has changed so far")
	} else if latest != nil && latest.Unfinished() {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf(
			"revision %d is under way or unfinished, so this plan may change: an apply waits for it, or recovers it, first", latest.Revision))
	}
}
