package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view/objects"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// fleetPlan is the JSON of a plan for a fleet.
type fleetPlan struct {
	subject
	Home     string        `json:"home"`
	Revision int           `json:"revision"`
	Quiet    bool          `json:"quiet"`
	Groups   []planGroup   `json:"groups,omitempty"`
	Waves    []deploy.Wave `json:"waves"`
	Behind   []string      `json:"behind,omitempty"`
	Departed []string      `json:"departed,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	command.Failure
}

// planGroup is the plan that some clusters share.
type planGroup struct {
	Clusters []string               `json:"clusters"`
	Quiet    bool                   `json:"quiet"`
	Changes  []deploy.ObjectChange  `json:"changes"`
	Hooks    []release.Hook         `json:"hooks,omitempty"`
	Counts   map[release.Action]int `json:"counts"`
}

// Plan prints a plan, which may be nil if there is an error.
func (p *Printer) Plan(plan *deploy.Plan, err error) {
	switch {
	case plan == nil:
	case p.isStack():
		p.stackPlan(plan, err)
	case plan.Fleet != nil:
		p.fleetPlan(plan, err)
	default:
		p.lonePlan(plan.Members[0].Plan, err)
	}
}

func (p *Printer) lonePlan(plan *deploy.ReleasePlan, err error) {
	if p.WantsJSON() {
		p.PrintJSON(struct {
			*deploy.ReleasePlan
			Counts map[release.Action]int `json:"counts"`
			command.Failure
		}{plan, plan.Counts(), command.FailureOf(err)})
		return
	}
	summary := fmt.Sprintf("Plan for %s in %s, revision %d: %s.", plan.Release, plan.Namespace, plan.Revision, plan.Tally())
	switch {
	case p.Output == "markdown" && plan.Quiet:
		summary = fmt.Sprintf("No changes: it matches revision %d.", plan.Revision)
	case p.Output == "markdown":
		summary = fmt.Sprintf("Revision %d: **%s**.", plan.Revision, plan.Tally())
	case plan.Quiet:
		summary = fmt.Sprintf("No changes: %s matches revision %d (%s).",
			plan.Release, plan.Revision, prose.Plural(len(plan.Changes), "object"))
	}
	p.document("Plan for", summary, plan.Warnings, func(w *term.Writer) {
		for _, block := range objects.PlanBlocks(plan, p.Full) {
			block(w)
		}
	})
}

func (p *Printer) fleetPlan(plan *deploy.Plan, err error) {
	if !p.WantsJSON() {
		p.document("Plan for", p.planSummary(plan, err), p.planWarnings(plan), func(w *term.Writer) { p.printFleetPlan(w, plan) })
		return
	}
	shown := p.planJSON(plan, err)
	for group, clusters := range Alike(plan.Members, func(m deploy.MemberPlan) (string, planGroup) {
		return m.Cluster, planGroup{Quiet: m.Plan.Quiet, Changes: m.Plan.Changes, Hooks: m.Plan.Hooks, Counts: m.Plan.Counts()}
	}) {
		group.Clusters = clusters
		shown.Groups = append(shown.Groups, group)
	}
	p.PrintJSON(shown)
}

// planJSON has all but the members' plans.
func (p *Printer) planJSON(plan *deploy.Plan, err error) fleetPlan {
	return fleetPlan{subject: p.subject(), Home: plan.Fleet.Home, Revision: plan.Revision, Quiet: plan.Quiet, Waves: plan.Waves,
		Behind: plan.Behind, Departed: plan.Fleet.Departed, Warnings: p.planWarnings(plan), Failure: command.FailureOf(err)}
}

func (p *Printer) planWarnings(plan *deploy.Plan) []string {
	var warnings command.SharedText
	for _, m := range plan.Members {
		warnings.AddAll(m.Name, m.Plan.Warnings)
	}
	return slices.Concat(plan.Fleet.Warnings, p.sharedLines(warnings))
}

// printFleetPlan shows each object's change once, so that clusters which differ in one object still share the rest.
func (p *Printer) printFleetPlan(w *term.Writer, plan *deploy.Plan) {
	var blocks command.SharedBlocks
	for _, m := range plan.Members {
		blocks.Add(m.Cluster, objects.PlanBlocks(m.Plan, p.Full)...)
		if m.Plan.Quiet && !plan.Quiet {
			blocks.Add(m.Cluster, func(w *term.Writer) { w.Line(term.Faint, "no changes") })
		}
	}
	blocks.Write(w, len(p.Deployment.Clusters), p.names())
	p.printWaves(w, plan)
}

// printWaves gives the order of the clusters, and those that have no part.
func (p *Printer) printWaves(w *term.Writer, plan *deploy.Plan) {
	for _, wave := range plan.Waves {
		if p.Deployment.File.Path != "" && !plan.Quiet {
			w.Line(term.Plain, "%s", WaveText(wave, p.names()))
		}
	}
	if len(plan.Behind) > 0 {
		w.Line(term.Yellow, "Out of reach, and left out: %s.", prose.Names(plan.Behind, p.names()))
	}
	if len(plan.Fleet.Departed) > 0 {
		w.Line(term.Yellow, "%s", p.departedText(plan.Fleet.Departed))
	}
}

// WaveText is the sentence for a wave, which names up to so many of its clusters.
func WaveText(wave deploy.Wave, names int) string {
	return fmt.Sprintf("Wave %s: %s%s.", wave.Name, prose.Names(wave.Clusters, names), gates(wave.Wave))
}

func (p *Printer) planSummary(plan *deploy.Plan, err error) string {
	d, unchanged := p.Deployment, 0
	for _, m := range plan.Members {
		if m.Plan.Quiet {
			unchanged++
		}
	}
	switch {
	case err != nil:
		return "This plan cannot be applied."
	case plan.Quiet:
		return fmt.Sprintf("No changes: %s is up to date on %s.", d.Name, prose.Plural(unchanged, "cluster"))
	}
	return fmt.Sprintf("Plan for %s in %s, fleet revision %d: %s to change, %d unchanged.",
		d.Name, d.Namespace, plan.Revision, prose.Plural(len(plan.Members)-unchanged, "cluster"), unchanged)
}

// gates gives such as "; needs approval; soaks for 5m0s".
func gates(wave releases.Wave) string {
	var text strings.Builder
	gate := func(present bool, format string, args ...any) {
		if present {
			fmt.Fprintf(&text, "; "+format, args...)
		}
	}
	gate(wave.Approval, "needs approval")
	gate(wave.PreventSelfApproval, "not by the author")
	gate(len(wave.Window) > 0, "starts only %s", wave.Window)
	gate(wave.MaxParallel > 0, "%d at a time", wave.MaxParallel)
	gate(wave.Lag > 0, "%d may lag", wave.Lag)
	gate(wave.Soak > 0, "soaks for %s", wave.Soak)
	gate(len(wave.Checks) > 0, "checks %s", strings.Join(wave.Checks, ", "))
	return text.String()
}
