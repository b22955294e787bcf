package view

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// fleetOutcome is the JSON result of a command that may write to a fleet.
type fleetOutcome struct {
	subject
	Home string `json:"home"`
	// Changed is set if Revision is committed, and Parked while it waits.
	Changed   bool               `json:"changed"`
	Revision  *releases.Revision `json:"revision,omitempty"`
	Parked    *releases.Step     `json:"parked,omitempty"`
	Recovered *releases.Revision `json:"recovered,omitempty"`
	Clusters  []clusterOutcome   `json:"clusters,omitzero"`
	Members   []memberOutcome    `json:"members,omitzero"`
	Owed      []releases.Debt    `json:"owed,omitempty"`
	Behind    []string           `json:"behind,omitempty"`
	Departed  []string           `json:"departed,omitempty"`
	Warnings  []string           `json:"warnings,omitempty"`
	command.Failure
}

type clusterOutcome struct {
	Context    string                 `json:"context"`
	Release    *deploy.Record         `json:"release,omitempty"`
	Counts     map[release.Action]int `json:"counts,omitempty"`
	Warnings   []string               `json:"warnings,omitempty"`
	Error      string                 `json:"error,omitempty"`
	Unverified []deploy.ObjectStatus  `json:"unverified,omitempty"`
}

func (p *Printer) outcomeJSON(o *deploy.Outcome, err error) fleetOutcome {
	shown := fleetOutcome{subject: p.subject(), Home: o.Fleet.Home, Changed: o.Changed, Revision: o.Revision, Recovered: o.Recovered,
		Owed: o.Fleet.Owed, Behind: deploy.Behind(o.Revision), Departed: o.Fleet.Departed, Warnings: o.Fleet.Warnings,
		Failure: command.FailureOf(err)}
	if o.Quiet {
		shown.Revision = o.Fleet.Committed
	}
	if pending := o.Fleet.Pending; pending != nil && pending.Rollout.Parked {
		shown.Parked = new(pending.Rollout.Next(time.Now()))
	}
	if p.isStack() {
		shown.Members = memberOutcomes(o)
		return shown
	}
	for _, m := range o.Members {
		shown.Clusters = append(shown.Clusters, clusterOutcomeOf(m))
	}
	return shown
}

func clusterOutcomeOf(m deploy.MemberOutcome) clusterOutcome {
	c := clusterOutcome{Context: m.Cluster, Release: m.Record, Error: command.FailureOf(m.Err).Error, Unverified: m.Unverified}
	if m.Plan != nil {
		c.Counts, c.Warnings = m.Plan.Counts(), m.Plan.Warnings
	}
	return c
}

func (p *Printer) fleetOutcome(o *deploy.Outcome, err error) error {
	p.fleet = o.Fleet
	lines := p.report(o, err)
	if err != nil {
		err = p.explained(err, lines)
	}
	if p.WantsJSON() {
		p.PrintJSON(p.outcomeJSON(o, err))
		return err
	}
	p.PrintWarnings(o.Fleet.Warnings)
	if err != nil {
		return err
	}
	// The notes of a stack's many charts would push its outcome off the screen.
	if p.isStack() {
		p.printStackNotes(o)
	} else {
		defer p.printNotes(o)
	}
	var unverified command.SharedText
	for _, m := range o.Members {
		unverified.AddAll(m.Name, unverifiedLines(m.Unverified))
	}
	p.caution(p.firstLines(unverified))
	lines.print(p.Out)
	return nil
}

// explained follows an error with what it has left, and what to do next.
func (p *Printer) explained(err error, lines report) error {
	unknown, _ := errors.AsType[*rollout.UnknownError](err)
	recovery := func(flags string) string {
		reach := p.reach(unknown.Change.NamedBy+flags, unknown.Change.Stack != "" || p.isStack())
		return "`" + reach.ReleaseCommand("recover", p.Deployment.Namespace, p.Deployment.Name) + "`"
	}
	switch {
	case unknown != nil && unknown.Forgotten:
		lines.say(term.Plain, "%s undoes it, or `--decide commit` commits it; see `lockstep recover --help`.",
			recovery(" --decide abort"))
	case unknown != nil:
		lines.say(term.Plain, "Once the home answers, %s settles it. If it is gone for good, see `lockstep recover --help` for --decide.",
			recovery(""))
	}
	for _, line := range lines {
		err = fmt.Errorf("%w\n%s", err, line.Text)
	}
	return err
}

func (p *Printer) printNotes(o *deploy.Outcome) {
	if !o.Changed {
		return
	}
	var notes command.SharedText
	for _, m := range o.Members {
		if text := p.notesOf(m.Plan); text != "" {
			notes.Add(m.Cluster, text)
		}
	}
	for i, text := range notes.Texts {
		if i == fewNotes {
			p.Out.Line(term.Plain, "\n%s shows the other clusters' notes.", p.command("get notes"))
			break
		}
		p.Out.Line(term.Plain, "\nNotes for %s:\n%s", few(notes.Clusters[text]), text)
	}
}

func (p *Printer) notesOf(plan *deploy.ReleasePlan) string {
	if p.HideNotes || plan == nil || plan.Quiet {
		return ""
	}
	return strings.TrimSpace(plan.Notes())
}

// Order prints the outcome of a command that only leaves word at the home: as JSON, or with text.
func (p *Printer) Order(o *deploy.Outcome, err error, text func(*deploy.Outcome)) error {
	if refused, ok := errors.AsType[*deploy.ApprovalError](err); ok {
		p.fleet = refused.Fleet
		if refused.Wave == "" {
			err = fmt.Errorf("%w; see %s", err, p.command("status"))
		} else {
			err = fmt.Errorf("%w.\nIf you mean that, run %s", err, p.approving(p.fleet.Pending, refused.Wave))
		}
	}
	if err != nil && p.isStack() {
		return fmt.Errorf("stack %s: %w", p.Deployment.Name, err)
	} else if err != nil {
		return fmt.Errorf("release %s in namespace %s: %w", p.Deployment.Name, p.Deployment.Namespace, err)
	}
	p.fleet = o.Fleet
	if p.WantsJSON() {
		p.PrintJSON(p.outcomeJSON(o, nil))
	} else {
		text(o)
	}
	return nil
}

// Paused is the text of a pause.
func (p *Printer) Paused(o *deploy.Outcome) {
	members := "Clusters"
	if p.isStack() {
		members = "Releases"
	}
	p.Out.Line(term.Yellow, "Paused %s. %s that are under way finish first.", p.withCommit(o.Revision), members)
	if p.followerRuns(o.Revision) {
		p.Out.Line(term.Plain, "%s", p.followedStep(o.Revision))
	} else {
		p.Out.Line(term.Plain, "%s carries it on.", p.command("resume"))
	}
}

// Approved is the text of an approval.
func (p *Printer) Approved(o *deploy.Outcome) {
	if wave, err := o.Revision.Rollout.Gate(o.Approved); err == nil && wave.ApprovedBy != p.Deployment.Options.Actor {
		p.Out.Line(term.Green, "%s has approved wave %s of %s already.", wave.ApprovedBy, wave.Name, p.withCommit(o.Revision))
	} else {
		p.Out.Line(term.Green, "Approved wave %s of %s.", o.Approved, p.withCommit(o.Revision))
	}
	p.printWhatFollows(o.Revision)
}

func (p *Printer) printWhatFollows(pending *releases.Revision) {
	switch step := nextOf(pending); {
	case step.Kind == releases.StepApproval:
		p.Out.Line(term.Yellow, "It still %s: %s.", step.Text, p.approving(pending, step.Wave))
	case step.Waits():
		p.Out.Line(term.Yellow, "It still %s.", step.Text)
	case p.followerRuns(pending):
		p.Out.Line(term.Plain, "%s", p.followedStep(pending))
	case pending.Followed:
		p.Out.Line(term.Yellow, "No follower is alive. The next one carries it on, and so does %s.", p.command("resume"))
	case pending.Rollout.Parked:
		p.Out.Line(term.Plain, "Unless a process is waiting for it, %s carries it on.", p.command("resume"))
	}
}
