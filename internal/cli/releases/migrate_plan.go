package releases

import (
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view/objects"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/takeover"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// fewLeft is how many of the things that a takeover leaves are named in one place. JSON has all.
const fewLeft = 20

// planWriter still shows a plan to someone who is asked about it, when the result is for a program.
func (a *commands) planWriter() *term.Writer {
	if a.WantsJSON() {
		return a.Log
	}
	return a.Out
}

func (a *commands) printTakeover(plan *takeover.Plan, d *deploy.Deployment) {
	w := a.planWriter()
	if len(plan.Members) == 0 {
		w.Line(term.Plain, "There is nothing to take over: stack %s has these releases already.", d.Name)
		return
	}
	var rows []term.Row
	for _, m := range plan.Members {
		rows = append(rows, term.Row{Cells: []string{m.Name(), managersOf(m, "no tool"), fmt.Sprint(m.Objects), effectOf(m)}})
	}
	w.Table([]string{"MEMBER", "MANAGED BY", "OBJECTS", "CHANGES"}, rows)
	for _, c := range plan.Controllers {
		switch {
		case c.Suspended:
			w.Line(term.Faint, "  %s is suspended already", c)
		case c.Above != nil:
			w.Line(term.Cyan, "> %s %s, which would undo the suspension of %s", stopVerb(c), c, c.Above.Name)
		default:
			w.Line(term.Cyan, "> %s %s", stopVerb(c), c)
		}
		if len(c.Left) > 0 {
			w.Line(term.Yellow, "    it also has these, which no release here takes; they go on running, unmanaged:")
			printFew(w, term.Yellow, "      ", c.Left, func(i int) string { return c.Left[i].String() })
		}
	}
	if len(plan.Remaining) > 0 {
		w.Line(term.Plain, "Not taken over:")
		printFew(w, term.Plain, "  ", plan.Remaining, func(i int) string {
			return plan.Remaining[i].String() + " in " + plan.Remaining[i].Context
		})
	}
	for _, m := range plan.Members {
		if len(m.Changes) == 0 {
			continue
		}
		w.Line(term.Bold, "%s differs from what runs:", m.Name())
		own := &deploy.ReleasePlan{}
		for _, c := range m.Changes {
			own.Changes = append(own.Changes, c.ObjectChange)
		}
		for _, block := range objects.PlanBlocks(own, false) {
			block(w)
		}
	}
	a.PrintWarnings(plan.Warnings)
}

func printFew[T any](w *term.Writer, style term.Style, indent string, all []T, text func(i int) string) {
	for i := range min(len(all), fewLeft) {
		w.Line(style, "%s%s", indent, text(i))
	}
	if len(all) > fewLeft {
		w.Line(term.Faint, "%s… and %d more; -o json has all", indent, len(all)-fewLeft)
	}
}

// stopVerb allows for an ApplicationSet, which goes on working.
func stopVerb(c *takeover.Controller) string {
	if c.Kind == "ApplicationSet" {
		return "restrain"
	}
	return "suspend"
}

func managersOf(m *takeover.Member, none string) string {
	var names []string
	for _, ref := range m.Controllers {
		names = append(names, ref.String())
	}
	if m.Helm {
		names = append(names, "Helm")
	}
	if len(names) == 0 {
		return none
	}
	return strings.Join(names, ", ")
}

func effectOf(m *takeover.Member) string {
	var restarts []string
	for _, c := range m.Changes {
		if c.Restarts {
			restarts = append(restarts, c.Ref.Kind+" "+c.Ref.Name)
		}
	}
	switch count := prose.Plural(len(m.Changes), "object"); {
	case len(restarts) > 0:
		return count + "; restarts " + prose.Names(restarts, 3)
	case len(m.Changes) > 0:
		return count
	}
	return "none"
}

func (a *commands) printEject(plan *takeover.Plan, d *deploy.Deployment) {
	w := a.planWriter()
	if len(plan.Members) == 0 {
		w.Line(term.Plain, "There is nothing to eject: stack %s has none of these releases.", d.Name)
		return
	}
	var rows []term.Row
	for _, m := range plan.Members {
		rows = append(rows, term.Row{Cells: []string{m.Name(), destinationOf(m)}})
	}
	w.Table([]string{"MEMBER", "GOES TO"}, rows)
	for _, c := range plan.Controllers {
		if len(c.StaysFor) > 0 {
			w.Line(term.Yellow, "  %s stays as it is, for %s", c, prose.Names(c.StaysFor, fewLeft))
		} else {
			w.Line(term.Cyan, "> restore %s", c)
		}
	}
	a.PrintWarnings(plan.Warnings)
}

func destinationOf(m *takeover.Member) string {
	switch {
	case m.Installed():
		return managersOf(m, "no tool; it stays a release of its own")
	case m.Helm:
		return managersOf(m, "") + ", already"
	}
	return managersOf(m, "no tool; Lockstep has no release of it")
}
