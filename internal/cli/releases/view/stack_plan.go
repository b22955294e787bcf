package view

import (
	"cmp"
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

const (
	// fewNewObjects is how many objects the releases to be installed may have, for their fields to be shown without --full.
	fewNewObjects = 50
	// fewReasons is how many lines an overview gives to each kind of doubt.
	fewReasons = 10
	// fewInCell is how many clusters a table's cell names.
	fewInCell = 3
)

// stackPlan is the JSON of a plan for a stack.
type stackPlan struct {
	fleetPlan
	Summary  map[action]int `json:"summary"`
	Releases []releasePlan  `json:"releases"`
}

type releasePlan struct {
	place
	Needs  []string         `json:"needs,omitempty"`
	Groups []stackPlanGroup `json:"groups"`
}

type stackPlanGroup struct {
	Action action `json:"action"`
	planGroup
	// Unhealthy is set if a release that changes needs this one, and would wait for it.
	Unhealthy    string `json:"unhealthy,omitempty"`
	ChangedAlone bool   `json:"changedAlone,omitempty"`
}

func plannedAction(m deploy.MemberPlan) action { return actionOf(m.Part, m.Installs, m.Joins) }

func unhealthyNeed(m deploy.MemberPlan) string {
	if !m.Part.Awaited {
		return ""
	}
	return m.Plan.Unhealthy()
}

func (p *Printer) stackPlan(plan *deploy.Plan, err error) {
	groups := byRelease(plan.Members, plan.Graph, func(m deploy.MemberPlan) deploy.Member { return m.Member })
	by := membersByAction{}
	for _, m := range slices.Concat(groups...) {
		by[plannedAction(m)] = append(by[plannedAction(m)], m.Name)
	}
	if p.WantsJSON() {
		p.PrintJSON(stackPlan{p.planJSON(plan, err), by.counts(), releasePlans(groups, plan.Graph)})
		return
	}
	brief := !p.Full && newObjects(plan) > fewNewObjects
	sections := sectionsOf(groups, func(m deploy.MemberPlan) (deploy.Member, []func(*term.Writer)) {
		if m.Plan.Quiet {
			return m.Member, nil
		} else if brief && m.Installs {
			return m.Member, objects.PlanBlocks(withoutNewFields(m.Plan), false)
		}
		return m.Member, objects.PlanBlocks(m.Plan, p.Full)
	})
	overview := func(w *term.Writer) {
		p.printActions(w, groups)
		p.printWaves(w, plan)
		p.printMembership(w, by)
		p.printDoubts(w, slices.Concat(groups...))
		if brief {
			w.Line(term.Faint, "The objects of new releases are only named; --full shows their fields.")
		}
	}
	p.stackDocument("Plan for", p.stackSummary(plan, by, err), p.firstOf(p.planWarnings(plan), maxLeftovers), overview, sections)
}

func releasePlans(groups [][]deploy.MemberPlan, graph releases.Graph) []releasePlan {
	index, _ := graph.Edges()
	plans := make([]releasePlan, len(groups))
	for i, members := range groups {
		own := &plans[i]
		own.place = placeOf(members[0].Member)
		if at, known := index[own.key()]; known {
			own.Needs = graph[at].Needs
		}
		for group, clusters := range Alike(members, stackPlanGroupOf) {
			group.Clusters = clusters
			own.Groups = append(own.Groups, group)
		}
	}
	return plans
}

func stackPlanGroupOf(m deploy.MemberPlan) (cluster string, _ stackPlanGroup) {
	group := planGroup{Quiet: m.Plan.Quiet, Changes: []deploy.ObjectChange{}, Counts: m.Plan.Counts()}
	if !group.Quiet {
		group.Changes, group.Hooks = m.Plan.Changes, m.Plan.Hooks
	}
	return m.Cluster, stackPlanGroup{plannedAction(m), group, unhealthyNeed(m), m.Alone != 0}
}

func (p *Printer) stackSummary(plan *deploy.Plan, by membersByAction, err error) string {
	name, only, tally := p.Deployment.Name, p.Deployment.Stack.Only, by.tally(false)
	if len(by[actionNone]) == len(plan.Members) {
		tally += "; only the stack's own record changes"
	}
	switch {
	case err != nil:
		return "This plan cannot be applied."
	case plan.Quiet && len(plan.Members) == 0:
		return fmt.Sprintf("No changes: %s has no releases.", name)
	case plan.Quiet && len(only) > 0:
		return fmt.Sprintf("No changes to %s. The rest of %s was not planned.", few(only), name)
	case plan.Quiet:
		return fmt.Sprintf("No changes: %s is up to date, with %s.", name, extent(by[actionNone]))
	case p.Output == "markdown": // A preview may have read no ledger, and then knows no number.
		return strings.TrimPrefix(fmt.Sprintf("Revision %d: **%s**.", plan.Revision, tally), "Revision 0: ")
	}
	return fmt.Sprintf("Plan for %s, %s: %s.", name, p.revision(plan.Revision), tally)
}

// printActions gives a row to each thing that is done to a release.
func (p *Printer) printActions(w *term.Writer, groups [][]deploy.MemberPlan) {
	var rows []term.Row
	for _, members := range groups {
		for _, a := range actions {
			var clusters []string
			var plans []*deploy.ReleasePlan
			for _, m := range members {
				if plannedAction(m) == a.action {
					clusters, plans = append(clusters, m.Cluster), append(plans, m.Plan)
				}
			}
			if len(plans) > 0 {
				rows = append(rows, term.Row{Style: a.style,
					Cells: []string{a.sign + " " + string(a.action), releaseOf(members[0].Name), p.whereInCell(clusters), objectRanges(plans)}})
			}
		}
	}
	if len(rows) > 0 {
		// In Markdown, a fence sets the table off from the summary.
		if p.Output != "markdown" {
			w.Line(term.Plain, "")
		}
		w.Table([]string{"ACTION", "RELEASE", "CLUSTERS", "OBJECTS IN EACH"}, rows)
		w.Line(term.Plain, "")
	}
}

func (p *Printer) whereInCell(clusters []string) string {
	if all := len(p.Deployment.Clusters); !p.Full && len(clusters) > fewInCell && len(clusters) < all {
		return fmt.Sprintf("%d of %d", len(clusters), all)
	}
	return p.where(clusters)
}

// objectRanges gives such as "2 create, 1-3 update", for plans that may differ.
func objectRanges(plans []*deploy.ReleasePlan) string {
	counts := make([]map[release.Action]int, len(plans))
	for i, plan := range plans {
		counts[i] = map[release.Action]int{}
		for _, c := range plan.Changes {
			if !c.InPlace {
				counts[i][c.Action]++
			}
		}
	}
	var parts []string
	for _, a := range []release.Action{release.ActionCreate, release.ActionUpdate, release.ActionAdopt, release.ActionReference,
		release.ActionPrune, release.ActionConflict} {
		least, most := counts[0][a], 0
		for _, own := range counts {
			least, most = min(least, own[a]), max(most, own[a])
		}
		if least < most {
			parts = append(parts, fmt.Sprintf("%d-%d %s", least, most, a))
		} else if most > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", most, a))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

// printMembership spells out who comes and goes, which a row among forty would not make plain.
func (p *Printer) printMembership(w *term.Writer, by membersByAction) {
	if names := by[actionJoin]; len(names) > 0 {
		w.Line(term.Cyan, "> Installed already, and joining the stack: %s.", p.who(names))
	}
	if names := by[actionDisown]; len(names) > 0 {
		w.Line(term.Cyan, "< Leaving the stack, and not uninstalled: %s.", p.who(names))
	}
	if names := by[actionUninstall]; len(names) > 0 {
		w.Line(term.Red, "- To be UNINSTALLED, after the commit: %s.", p.who(names))
	}
}

// printDoubts says what may make the apply go otherwise than its reader expects.
func (p *Printer) printDoubts(w *term.Writer, members []deploy.MemberPlan) {
	var alone []string
	var unhealthy, unvalidated command.SharedText
	for _, m := range members {
		if m.Alone != 0 && !m.Plan.Quiet {
			alone = append(alone, m.Name)
		}
		if cause := unhealthyNeed(m); cause != "" {
			unhealthy.Add(m.Name, cause)
		}
		for _, c := range m.Plan.Changes {
			if c.Unvalidated != "" && !m.Plan.Quiet {
				unvalidated.Add(m.Name, c.Unvalidated)
			}
		}
	}
	if len(alone) > 0 {
		w.Line(term.Yellow, "! Changed alone since the stack's last commit, which this plan overrides: %s.", p.who(alone))
	}
	list := func(style term.Style, title string, shared command.SharedText) {
		if len(shared.Texts) > 0 {
			w.Line(style, "! %s:", title)
		}
		for _, line := range p.firstOf(p.sharedLines(shared), fewReasons) {
			w.Line(style, "  %s", line)
		}
	}
	list(term.Red, "Not healthy, so the releases that need them would wait, and may fail", unhealthy)
	list(term.Yellow, "Some objects could not be validated", unvalidated)
}

func (p *Printer) firstOf(lines []string, limit int) []string {
	if p.Full {
		return lines
	}
	return prose.First(lines, limit)
}

// newObjects counts those of the releases to be installed, once for all clusters.
func newObjects(plan *deploy.Plan) int {
	refs := map[release.OwnerRef]bool{}
	for _, m := range plan.Members {
		for i := 0; m.Installs && i < len(m.Plan.Changes); i++ {
			refs[m.Plan.Changes[i].Ref] = true
		}
	}
	return len(refs)
}

func withoutNewFields(plan *deploy.ReleasePlan) *deploy.ReleasePlan {
	changes := slices.Clone(plan.Changes)
	for i, c := range changes {
		if !c.Exists {
			changes[i].Diff, changes[i].Unvalidated = nil, ""
		}
	}
	return &deploy.ReleasePlan{Changes: changes, Hooks: plan.Hooks}
}
