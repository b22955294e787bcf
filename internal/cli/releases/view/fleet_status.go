package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// fleetStatus is the JSON of how a release stands on a fleet.
type fleetStatus struct {
	subject
	Home      string             `json:"home"`
	Latest    *releases.Revision `json:"latest,omitempty"`
	Committed int                `json:"committed,omitempty"`
	Next      *releases.Step     `json:"next,omitempty"`
	Running   bool               `json:"running"`
	Owed      []releases.Debt    `json:"owed,omitempty"`
	Damage    string             `json:"damage,omitempty"`
	// NextCommand mends or settles the fleet.
	NextCommand string                `json:"nextCommand,omitempty"`
	Attention   bool                  `json:"needsAttention"`
	Healthy     bool                  `json:"healthy"`
	Clusters    []deploy.MemberStatus `json:"clusters,omitzero"`
	Departed    []string              `json:"departed,omitempty"`
	// A stack has these, and no Clusters.
	Releases releases.Graph  `json:"releases,omitempty"`
	Members  []memberStatus  `json:"members,omitzero"`
	Follower *followerStatus `json:"follower,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	command.Failure
}

func (p *Printer) fleetStatus(s *deploy.Status, err error) {
	p.fleet, p.follower = s.Fleet, read.Follower(s.Follower)
	shown := &fleetStatus{subject: p.subject(), Home: s.Fleet.Home, Latest: s.Latest, Next: s.Next, Running: s.Running, Owed: s.Fleet.Owed,
		Damage: s.Damage, Attention: s.Attention, Healthy: s.Healthy, Clusters: s.Members, Departed: s.Fleet.Departed,
		Releases: s.Graph, Follower: p.followerStatus(s), Warnings: s.Fleet.Warnings, Failure: command.FailureOf(err)}
	if s.Fleet.Committed != nil {
		shown.Committed = s.Fleet.Committed.Number
	}
	if s.NeedsRecover {
		shown.NextCommand = strings.Trim(p.command("recover"), "`")
	} else if s.NeedsApply && p.isStack() {
		shown.NextCommand = strings.Trim(p.command("apply"), "`")
	} else if s.NeedsApply {
		shown.NextCommand = p.Cluster.Naming(p.Deployment.Rollout.NamedBy).ReleaseCommand("apply", shown.Namespace, shown.Release, "SOURCE")
	}
	switch {
	case p.WantsJSON() && p.isStack():
		shown.Clusters, shown.Members = nil, memberStatuses(s.Members)
		p.PrintJSON(shown)
	case p.WantsJSON():
		p.PrintJSON(shown)
	case len(s.Members) == 0 && s.Graph == nil && s.Latest != nil:
		p.printEarlier(shown)
	default:
		p.printFleetStatus(shown, s.Irreversible)
	}
}

// printEarlier shows an earlier fleet revision, and each cluster's part in it.
func (p *Printer) printEarlier(status *fleetStatus) {
	r := status.Latest
	if p.isStack() {
		p.field(term.Bold, "Stack", "%s; its home is %s", status.Stack, status.Home)
	} else {
		p.field(term.Bold, "Release", "%s, in namespace %s; its home is %s", status.Release, status.Namespace, status.Home)
	}
	p.field(revisionStyle(r), "Revision", "%d, %s (%s by %s, %s)", r.Number, r.Status, r.Description, r.Actor, command.TimeText(r.StartedAt))
	p.optional(term.Plain, "Git", commitText(r.Commit))
	p.field(term.Plain, "Source", "%s", revisionSource(r))
	p.optional(term.Plain, "Cause", r.Cause)
	if p.isStack() {
		p.printParts(r)
		return
	}
	rows := make([]term.Row, len(r.Parts))
	for i, part := range r.Parts {
		rows[i].Cells = []string{part.Name, part.Wave, strconv.Itoa(part.Revision), part.LeftOut}
	}
	p.Out.Line(term.Plain, "")
	p.Out.Table([]string{"CLUSTER", "WAVE", "ITS REVISION", "LEFT OUT"}, rows)
}

func (p *Printer) printFleetStatus(status *fleetStatus, irreversible bool) {
	if p.isStack() {
		p.field(term.Bold, "Stack", "%s, with %s; its home is %s", status.Stack, extent(namesOf(status.Clusters)), status.Home)
	} else {
		p.field(term.Bold, "Release", "%s, in namespace %s, on %s; its home is %s",
			status.Release, status.Namespace, prose.Plural(len(status.Clusters), "cluster"), status.Home)
	}
	if r := status.Latest; r != nil {
		p.field(revisionStyle(r), "Revision", "%d, %s (%s by %s, %s)",
			r.Number, r.Status, r.Description, actorText(r.Actor, r.User), command.TimeText(r.StartedAt))
		p.optional(term.Plain, "Git", commitText(r.Commit))
		if status.Committed != 0 && status.Committed != r.Number {
			p.field(term.Plain, "Commit", "%s is the last", p.withCommit(p.fleet.Committed))
		}
		p.optional(term.Plain, "Source", revisionSource(r))
		p.optional(term.Plain, "Cause", r.Cause)
		for _, approval := range r.Approvals {
			p.field(term.Plain, "Approved", "wave %s", approvalText(approval))
		}
		p.printRollout(r, status.Running, irreversible)
	}
	p.printRepair(status)
	p.printFollower(status)
	var owed report
	p.reportDebts(&owed)
	for _, line := range owed {
		p.field(line.Style, "Owed", "%s", line.Text)
	}
	if len(status.Departed) > 0 {
		p.field(term.Yellow, "Note", "%s", p.departedText(status.Departed))
	}
	p.PrintWarnings(status.Warnings)
	p.printRemarks(status.Clusters)
	if p.isStack() {
		p.printMembers(status.Clusters, status.Releases)
		return
	}
	rows := make([]term.Row, len(status.Clusters))
	for i, c := range status.Clusters {
		rows[i] = memberRow(c)
	}
	p.Out.Line(term.Plain, "")
	p.Out.Table([]string{"CLUSTER", "WAVE", "REVISION", "STATE", "HEALTH", "REASON"}, rows)
}

// printRemarks says once what the clusters' own statuses would warn of.
func (p *Printer) printRemarks(clusters []deploy.MemberStatus) {
	var warnings, leftovers command.SharedText
	for _, c := range clusters {
		if c.Status != nil {
			warnings.AddAll(c.Name, c.Status.Warnings)
			leftovers.AddAll(c.Name, leftoverLines(c.Status.Latest.Leftovers))
		}
	}
	p.PrintWarnings(p.sharedLines(warnings))
	p.caution(p.firstLines(leftovers))
}

func (p *Printer) printRollout(r *releases.Revision, running, irreversible bool) {
	switch rollout := r.Rollout; {
	case rollout == nil:
	case rollout.Parked:
		p.field(term.Yellow, "Rollout", "it %s", rollout.Standing(time.Now()))
		p.optional(term.Red, "Cause", rollout.Halted)
		p.field(term.Plain, "Next", "%s", p.nextStep(r))
	case running:
		p.field(term.Yellow, "Rollout", "it %s, run by %s", rollout.Standing(time.Now()), rollout.Runner)
	case p.followerRuns(r):
		p.field(term.Yellow, "Rollout", "its process, of %s, has stopped; the follower's leader carries it on", rollout.Runner)
	default:
		p.field(term.Red, "Rollout", "its process, of %s, has stopped, and a decision is owed", rollout.Runner)
		undo := "recover"
		if irreversible {
			// Recovery finishes such a rollout.
			undo = "abort"
		}
		p.field(term.Plain, "Next", "%s reverts it; %s carries it on", p.command(undo), p.command("resume"))
	}
}

func memberRow(c deploy.MemberStatus) term.Row {
	revision := "-"
	if c.FleetRevision != 0 {
		revision = strconv.Itoa(c.FleetRevision)
	}
	style, healthText, reason := judge(c)
	return term.Row{Style: style, Cells: []string{c.Cluster, c.Wave, revision, c.State, healthText, reason}}
}

// judge sums up a member's health, and gives the first thing that is wrong with it.
func judge(c deploy.MemberStatus) (style term.Style, healthText, reason string) {
	style, healthText, reason = term.Yellow, "-", term.Shorten(c.Error, causeLimit)
	if c.State == deploy.StateCurrent {
		style = term.Plain
	}
	if c.Error != "" {
		style, healthText = term.Red, "unreachable"
	} else if c.Status != nil && len(c.Status.Objects) > 0 {
		healthy, unverified := 0, 0
		for _, o := range c.Status.Objects {
			if o.State == deploy.Healthy || o.NoWait {
				healthy++
			} else if o.State == deploy.Unverified {
				unverified++
			} else if reason == "" {
				style, reason = term.Red, term.Shorten(shortRef(o.Ref, c.Status.Latest.Namespace)+": "+o.Message, causeLimit)
			}
		}
		healthText = fmt.Sprintf("%d/%d", healthy, len(c.Status.Objects))
		if unverified > 0 {
			healthText += fmt.Sprintf(", %d unverified", unverified)
		}
	}
	if c.CatchUp != "" {
		style, reason = term.Yellow, term.Shorten(strings.TrimPrefix(c.Error+"; "+c.CatchUp, "; "), 3*causeLimit)
	}
	if c.State == deploy.StateHeld {
		style, reason = term.Red, cmp.Or(reason, "a failed change was not reverted; apply a fix, or roll back")
	}
	if c.Status != nil && c.Status.Freeze != nil && reason == "" {
		reason = term.Shorten("frozen: "+c.Status.Freeze.Reason, causeLimit)
	}
	return style, healthText, reason
}

func (p *Printer) printRepair(status *fleetStatus) {
	if status.Damage != "" {
		p.field(term.Red, "Damage", "%s: %s", status.Home, status.Damage)
	}
	for _, c := range status.Clusters {
		if c.Status != nil && c.Status.Damage != "" {
			p.field(term.Red, "Damage", "%s: %s", c.Name, c.Status.Damage)
		} else if c.Status != nil && c.Status.Run == deploy.RunInterrupted && len(status.Owed) == 0 {
			p.field(term.Red, "Run", "%s: the process of its revision %d was interrupted", c.Name, c.Status.Latest.Revision)
		}
	}
	// A rollout and a debt have their own lines.
	if status.NextCommand != "" && len(status.Owed) == 0 && (status.Latest == nil || status.Latest.Rollout == nil) {
		p.field(term.Plain, "Next", "`%s`", status.NextCommand)
	}
}
