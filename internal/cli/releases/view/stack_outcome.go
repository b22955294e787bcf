package view

import (
	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// memberOutcome is a clusterOutcome whose "release" is a name, as elsewhere in a stack's JSON.
type memberOutcome struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Action    action `json:"action,omitempty"`
	// Record is left out for a member that is unchanged.
	Record *deploy.Record `json:"record,omitempty"`
	clusterOutcome
}

// memberOutcomes leaves out the releases that the stack only remembers.
func memberOutcomes(o *deploy.Outcome) []memberOutcome {
	members := []memberOutcome{}
	for _, m := range o.Members {
		if m.Part == nil && m.Err == nil && (m.Record == nil || m.Record.Status == release.StatusUninstalled) {
			continue
		}
		shown := memberOutcome{m.Release, m.Namespace, actionDone(m), m.Record, clusterOutcomeOf(m)}
		if shown.Action == actionNone {
			shown.Record = nil
		}
		members = append(members, shown)
	}
	return members
}

// actionDone is empty for a member that has had no part.
func actionDone(m deploy.MemberOutcome) action {
	if m.Part == nil || m.Part.LeftOut != "" {
		return ""
	}
	return actionOf(*m.Part, m.Installs, m.Joins)
}

func actionsDone(o *deploy.Outcome) membersByAction {
	by := membersByAction{}
	for _, m := range o.Members {
		by[actionDone(m)] = append(by[actionDone(m)], m.Name)
	}
	return by
}

func (p *Printer) reportActions(r *report, by membersByAction) {
	for _, a := range actions {
		if names := by[a.action]; len(names) > 0 {
			r.say(term.Plain, "%s: %s.", prose.Capital(a.done), p.who(names))
		}
	}
}

// reportUndone names the releases that an abort has taken back, or kept from starting.
func (p *Printer) reportUndone(r *report, o *deploy.Outcome) {
	var undone []string
	for _, m := range o.Members {
		if m.Part != nil && m.Part.Changes() && !m.Part.Owes && m.Record != nil && m.Record.Reverted {
			undone = append(undone, m.Name)
		}
	}
	if len(undone) == 0 {
		return
	}
	rest := ""
	if count := actionsDone(o).counts()[actionNone]; count > 0 {
		rest = " The revision had no change for " + prose.Plural(count, "other release") + "."
	}
	r.say(term.Plain, "Undone, or never begun: %s.%s", p.who(undone), rest)
}

// printStackNotes prints the notes of each chart that has changed, for the first of its clusters and those that share them.
func (p *Printer) printStackNotes(o *deploy.Outcome) {
	if !o.Changed {
		return
	}
	for _, members := range byRelease(o.Members, o.Revision.Graph, func(m deploy.MemberOutcome) deploy.Member { return m.Member }) {
		var notes command.SharedText
		for _, m := range members {
			if text := p.notesOf(m.Plan); text != "" && m.Part != nil && m.Part.Changes() {
				notes.Add(m.Cluster, text)
			}
		}
		if len(notes.Texts) == 0 {
			continue
		}
		m, text := members[0], notes.Texts[0]
		p.Out.Line(term.Bold, "Notes for %s in %s:", releaseOf(m.Name), p.where(notes.Clusters[text]))
		p.Out.Line(term.Plain, "%s\n", text)
		if len(notes.Texts) > 1 {
			other := p.Cluster.Naming(command.FlagFor(p.Deployment, notes.Clusters[notes.Texts[1]][0]))
			p.Out.Line(term.Faint, "Other clusters' notes differ; see `%s`.\n", other.ReleaseCommand("get notes", m.Namespace, m.Release))
		}
	}
}
