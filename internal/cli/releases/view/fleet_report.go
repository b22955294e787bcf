package view

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// report is a series of sentences.
type report []term.Styled

func (r *report) say(style term.Style, format string, args ...any) {
	*r = append(*r, term.Styled{Style: style, Text: fmt.Sprintf(format, args...)})
}

func (r report) print(w *term.Writer) {
	for _, line := range r {
		w.Line(line.Style, "%s", line.Text)
	}
}

// report says how an operation has left the fleet.
func (p *Printer) report(o *deploy.Outcome, err error) report {
	var r report
	revision, pending := o.Revision, o.Fleet.Pending
	if old := o.Recovered; old != nil && old.Status == releases.StatusCommitted {
		r.say(term.Plain, "Recovered %s: it is committed.", p.revision(old.Number))
	} else if old != nil {
		r.say(term.Plain, "Recovered %s: it is reverted.", p.revision(old.Number))
	}
	if !o.Quiet {
		p.reportLeftovers(&r, o)
	}
	switch {
	case o.Unknown:
		r.say(term.Red, "Every cluster has %s in place, and owes its commit or its revert. When the home answers, run %s.",
			p.revision(revision.Number), p.command("recover"))
		return r
	case o.Decided != nil && err == nil:
		r.say(term.Green, "%s is settled on the clusters that answered.", prose.Capital(p.revision(o.Decided.Revision)))
	case o.Decided != nil:
		r.say(term.Red, "%s is settled on some clusters only. Run this again, with the same decision.",
			prose.Capital(p.revision(o.Decided.Revision)))
	case o.WrittenOff != nil:
		r.say(term.Yellow, "Wrote off what %s owed.", few(o.WrittenOff))
	case o.Quiet && err == nil:
		p.reportQuiet(&r, o)
	case (revision == nil || o.Quiet) && err != nil && o.Recovered == nil && len(p.fleet.Owed) == 0 && !p.TakesOver:
		r.say(term.Plain, "Nothing was changed.")
	case revision == nil || o.Quiet:
		if err == nil && o.Recovered == nil {
			r.say(term.Plain, "%s has nothing to recover.", p.Deployment.Name)
		}
	case revision.Status == releases.StatusCommitted:
		p.reportCommit(&r, o)
	case revision.Status == releases.StatusAborted:
		p.reportAbort(&r, o)
	}
	if pending != nil && (revision == nil || revision.Status != releases.StatusOvertaken) {
		r.say(term.Yellow, "%s %s.", prose.Capital(p.revision(pending.Number)), pending.Rollout.Standing(time.Now()))
		r.say(term.Plain, "%s", p.nextStep(pending))
	}
	if names := deploy.Behind(revision); len(names) > 0 && (o.Quiet || revision.Status == releases.StatusCommitted) {
		r.say(term.Yellow, "Left out, and behind: %s. %s", few(names),
			p.whoMends(names, "A target catches up when its worker is back.", "The next apply catches up."))
	} else if revision == nil && err == nil && len(o.Lost) > 0 {
		r.say(term.Yellow, "Not reached: %v", o.Lost)
	}
	if len(o.Fleet.Departed) > 0 && (p.isStack() && revision != nil || !p.isStack() && o.Members[0].Plan != nil) {
		r.say(term.Yellow, "%s", p.departedText(o.Fleet.Departed))
	}
	p.reportDebts(&r)
	p.reportFollower(&r, o)
	return r
}

func (p *Printer) departedText(names []string) string {
	if p.isStack() {
		return fmt.Sprintf("No longer among the stack's clusters, and left alone: %s.", few(names))
	}
	return fmt.Sprintf("No longer in the fleet, and left alone: %s.", few(names))
}

func (p *Printer) reportQuiet(r *report, o *deploy.Outcome) {
	on := prose.Plural(len(o.Members)-len(o.Lost), "cluster")
	if p.isStack() {
		on = prose.Plural(len(p.Deployment.Clusters)-len(deploy.Behind(o.Revision)), "cluster") + ": " + actionsDone(o).tally(true)
	}
	switch current := o.Fleet.Committed; {
	case o.Revision.Operation == release.OperationUninstall:
		r.say(term.Plain, "%s is not installed.", p.Deployment.Name)
	case current == nil:
		r.say(term.Green, "No changes: %s is up to date on %s.", p.Deployment.Name, on)
	default:
		r.say(term.Green, "No changes: %s is at %s on %s.", p.Deployment.Name, p.revision(current.Number), on)
	}
}

func (p *Printer) reportCommit(r *report, o *deploy.Outcome) {
	revision, debts, tally := o.Revision, o.Fleet.Owed, ""
	on := prose.Plural(clustersOf(revision)-len(deploy.Behind(revision)), "cluster")
	if p.isStack() {
		by := actionsDone(o)
		p.reportActions(r, by)
		tally = ": " + by.tally(true)
	}
	switch {
	case slices.ContainsFunc(debts, func(d releases.Debt) bool { return d.Revision == revision.Number && d.Owes == "commit" }):
		r.say(term.Yellow, "%s is committed, but not every cluster has settled it.", prose.Capital(p.revision(revision.Number)))
	case revision.Operation == release.OperationUninstall:
		r.say(term.Green, "%s is uninstalled from %s.", p.Deployment.Name, on)
	default:
		r.say(term.Green, "%s is at %s (%s) on %s, after %s%s.",
			p.Deployment.Name, p.revision(revision.Number), revision.Description, on, o.Took.Round(100*time.Millisecond), tally)
	}
	if p.Deployment.Options.Detach {
		r.say(term.Plain, "Health was not awaited; see %s.", p.command("status"))
	}
}

func (p *Printer) reportAbort(r *report, o *deploy.Outcome) {
	if names := o.Revert.Unread; len(names) > 0 {
		r.say(term.Yellow, "What the revert has left is not known of %s; `lockstep status` there shows it.", p.who(names))
	}
	if names := o.Revert.Irreversible; len(names) > 0 {
		r.say(term.Red, "Held in place, because an irreversible hook has run: %s. Apply a fix, or roll back if that is safe.", p.who(names))
	}
	if names := o.Revert.Damaged; len(names) > 0 {
		r.say(term.Red, "Held in place, because a damaged record cannot be reverted: %s. Apply a source again.", p.who(names))
	}
	if p.isStack() {
		p.reportUndone(r, o)
	}
	state := "every cluster is as it was before"
	if p.TakesOver {
		state = "these releases have not joined the stack"
	} else if o.Revert.Level {
		state = fmt.Sprintf("%s is back at %s everywhere", p.Deployment.Name, p.revision(o.Fleet.Committed.Number))
	} else if o.Revision.Operation == release.OperationInstall {
		state = p.Deployment.Name + " is installed nowhere"
	}
	if !o.Revert.Whole {
		state += ", except as said here"
	}
	r.say(term.Yellow, "%s is aborted; %s.", prose.Capital(p.revision(o.Revision.Number)), state)
}

func (p *Printer) reportLeftovers(r *report, o *deploy.Outcome) {
	var leftovers command.SharedText
	for _, m := range o.Members {
		leftovers.AddAll(m.Name, leftoverLines(m.Leftovers))
	}
	for _, line := range p.firstLines(leftovers) {
		r.say(term.Yellow, "%s", line)
	}
}

func (p *Printer) reportDebts(r *report) {
	var debts command.SharedText
	var owing []string
	for _, debt := range p.fleet.Owed {
		owing = append(owing, debt.Cluster)
		debts.Add(debt.Member, fmt.Sprintf("%s of %s", debt.Owes, p.revision(debt.Revision)))
	}
	for _, what := range debts.Texts {
		verb := "owe their"
		if len(debts.Clusters[what]) == 1 {
			verb = "owes its"
		}
		r.say(term.Red, "%s %s %s.", p.who(debts.Clusters[what]), verb, what)
	}
	if p.fleet.Unrecorded {
		r.say(term.Red, "The home, %s, has not recorded this.", p.fleet.Home)
	}
	if p.isStack() && p.fleet.OwedElsewhere {
		r.say(term.Plain, "%s collects what is owed, once the stack's file lists those clusters again.", p.command("recover"))
	} else if p.fleet.Unrecorded {
		r.say(term.Plain, "%s collects what is owed.", p.collecting())
	} else if len(owing) > 0 {
		r.say(term.Plain, "%s", p.whoMends(owing, "A worker that was cut off settles when it is back.", p.collecting()+" collects what is owed."))
	}
}

// whoMends says what becomes of some clusters: the first of the targets among them, and the second of the others.
func (p *Printer) whoMends(names []string, byWorker, byUser string) string {
	lost := sets.New(names...)
	targets := lost.Intersection(sets.New(p.fleet.Told...)).Len()
	if targets == 0 {
		return byUser
	} else if targets == len(lost) {
		return byWorker
	}
	return byWorker + " " + byUser
}
