package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// causeLimit keeps a table readable; status and -o json give the whole cause.
const causeLimit = 120

// commitWidth does the same for a commit's author and subject.
const commitWidth = 50

// History prints the revisions of a fleet, or of one cluster.
func (p *Printer) History(history deploy.History) {
	switch direct := p.Deployment.Direct(); {
	case direct && p.WantsJSON():
		p.PrintJSON(history.Records)
	case direct:
		p.printRecords(history.Records)
	case p.WantsJSON():
		p.PrintJSON(history.Revisions)
	default:
		p.printRevisions(history.Revisions)
	}
}

func (p *Printer) printRecords(history []release.Release) {
	rows := make([]term.Row, len(history))
	for i, r := range history {
		description := r.Description
		if r.Fleet != nil {
			description += fmt.Sprintf(" (%s)", r.Fleet)
		}
		rows[i] = term.Row{Style: statusStyle(r), Cells: []string{
			strconv.Itoa(r.Revision), statusText(r), command.TimeText(r.StartedAt), r.Actor, read.Source(r), withCause(description, r.Cause)}}
	}
	p.Out.Table([]string{"REVISION", "STATUS", "STARTED", "ACTOR", "SOURCE", "DESCRIPTION"}, rows)
}

func (p *Printer) printRevisions(history []*releases.Revision) {
	header := []string{"REVISION", "STATUS", "CLUSTERS", "STARTED", "ACTOR", "SOURCE", "DESCRIPTION"}
	if p.isStack() {
		header = slices.Insert(header, 3, "RELEASES")
	}
	// Where there are commits, they say more than the path of the stack's file.
	source := slices.Index(header, "SOURCE")
	followed := slices.ContainsFunc(history, func(r *releases.Revision) bool { return r.Commit.ID != "" })
	if followed {
		header = slices.Replace(header, source, source+1, "COMMIT", "AUTHOR", "SUBJECT")
	}
	approved := slices.ContainsFunc(history, func(r *releases.Revision) bool { return len(r.Approvals) > 0 })
	if approved {
		header = append(header, "APPROVED")
	}
	rows := make([]term.Row, len(history))
	for i, r := range history {
		all := clustersOf(r)
		clusters := strconv.Itoa(all)
		if leftOut := len(deploy.Behind(r)); leftOut > 0 {
			clusters = fmt.Sprintf("%d of %d", all-leftOut, all)
		}
		rows[i] = term.Row{Style: revisionStyle(r), Cells: []string{
			strconv.Itoa(r.Number), string(r.Status), clusters, command.TimeText(r.StartedAt), r.Actor, revisionSource(r),
			withCause(r.Description, r.Cause)}}
		if p.isStack() {
			rows[i].Cells = slices.Insert(rows[i].Cells, 3, touchedBy(r))
		}
		if followed {
			rows[i].Cells = slices.Replace(rows[i].Cells, source, source+1, command.Dash(r.Commit.Short()),
				command.Dash(term.Shorten(r.Commit.Author, commitWidth)), command.Dash(term.Shorten(r.Commit.Subject, commitWidth)))
		}
		if approved {
			var texts []string
			for _, approval := range r.Approvals {
				texts = append(texts, approvalText(approval))
			}
			rows[i].Cells = append(rows[i].Cells, strings.Join(texts, "; "))
		}
	}
	p.Out.Table(header, rows)
}

// touchedBy names the releases that a stack's revision changes, and before them those that leave: with a minus, if they are uninstalled.
func touchedBy(r *releases.Revision) string {
	var leaving, changing []string
	for _, part := range r.Parts {
		if part.Role == releases.RoleDisowned {
			leaving = append(leaving, releaseOf(part.Name)+" (disowned)")
		} else if part.Role.Leaves() {
			leaving = append(leaving, "-"+part.Name)
		} else if part.Changes() {
			changing = append(changing, part.Name)
		}
	}
	return command.Dash(prose.Names(clustersByRelease(append(leaving, changing...)).Texts, fewInCell))
}

func withCause(description, cause string) string {
	if cause, _, _ = strings.Cut(cause, "\n"); cause != "" {
		return description + ": " + term.Shorten(cause, causeLimit)
	}
	return description
}

func statusStyle(rel release.Release) term.Style {
	return map[release.Status]term.Style{release.StatusDeployed: term.Green, release.StatusFailed: term.Red,
		release.StatusPending: term.Yellow, release.StatusUninstalling: term.Yellow}[rel.Status]
}

func statusText(rel release.Release) string {
	if rel.Reverted {
		return "failed, reverted"
	}
	if rel.Held {
		return "failed, held"
	}
	return string(rel.Status)
}

func revisionStyle(r *releases.Revision) term.Style {
	return map[releases.Status]term.Style{releases.StatusCommitted: term.Green, releases.StatusAborted: term.Red,
		releases.StatusPending: term.Yellow}[r.Status]
}

func revisionSource(r *releases.Revision) string {
	return read.Source(release.Release{Source: r.Source, Manifest: r.Package})
}

// approvalText gives such as "prod by ada@laptop as ada@example.com, 2026-01-31 09:00:00".
func approvalText(approval releases.Approval) string {
	return fmt.Sprintf("%s by %s, %s", approval.Wave, actorText(approval.Actor, approval.User), command.TimeText(approval.At))
}

func actorText(actor, user string) string {
	if user == "" || user == actor {
		return actor
	}
	return actor + " as " + user
}
