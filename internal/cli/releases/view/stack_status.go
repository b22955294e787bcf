package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view/grid"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const (
	// pageWidth is what a grid may take if it is not on a terminal.
	pageWidth = 120
	// sourceWidth is the most that a release's source takes beside it.
	sourceWidth = 32
)

// memberStatus is the JSON of how a stack's member stands.
type memberStatus struct {
	place
	deploy.MemberStatus
}

func memberStatuses(members []deploy.MemberStatus) []memberStatus {
	shown := make([]memberStatus, len(members))
	for i, m := range members {
		shown[i] = memberStatus{placeOf(m.Member), m}
	}
	return shown
}

func namesOf(members []deploy.MemberStatus) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}

var (
	markOK = newMark('●', "ok", term.Plain, 0)
	// stateMarks has the states that the next apply ends, each with what that will do.
	stateMarks = map[string]struct {
		glyph rune
		next  string
	}{
		deploy.StateAlone:     {'~', "the next apply makes it what the file says"},
		deploy.StateNotJoined: {'>', "it joins with the next apply"},
		deploy.StateAbsent:    {'+', "the next apply installs it or, if another tool runs it, `migrate` takes it over"},
		deploy.StateBehind:    {'«', "the next apply catches up"},
	}
)

// markOf gives a member's cell, and what else there is to say of it.
func markOf(m deploy.MemberStatus) (_ mark, reason string) {
	style, _, reason := judge(m)
	state, settled := stateMarks[m.State]
	switch {
	case m.CatchUp != "":
		return newMark(state.glyph, m.State, term.Yellow, 2), reason
	case m.Error != "":
		return newMark('?', "unreachable", term.Red, 5), reason
	case strings.HasPrefix(m.State, "owes") || m.State == deploy.StateDamaged || m.State == deploy.StateHeld:
		return newMark('!', m.State, term.Red, 6), reason
	case style == term.Red && m.State == deploy.StateCurrent && !m.Leaving:
		return newMark('✗', "unhealthy", term.Red, 4), reason
	case m.Leaving && (settled || m.State == deploy.StateCurrent):
		return newMark('-', "leaving", term.Yellow, 3), cmp.Or(reason, "the next apply takes it out of the stack, as the file says")
	case m.State == deploy.StateCurrent:
		return markOK, reason
	case settled:
		return newMark(state.glyph, m.State, style, 2), cmp.Or(reason, state.next)
	}
	return newMark('○', m.State, style, 1), reason
}

// printMembers prints a grid of all members, and then those of which there is more to say.
func (p *Printer) printMembers(members []deploy.MemberStatus, graph releases.Graph) {
	if len(members) == 0 {
		return
	}
	var clusters []string
	for _, c := range p.Deployment.Clusters {
		clusters = append(clusters, c.Name)
	}
	g := grid.New(clusters)
	type remark struct {
		mark
		reason string
	}
	var remarks []remark
	var sources []string
	names := map[remark][]string{}
	for _, group := range byRelease(members, graph, func(m deploy.MemberStatus) deploy.Member { return m.Member }) {
		row := g.Add(releaseOf(group[0].Name))
		sources = append(sources, sourcesOf(group))
		for _, m := range group {
			own, reason := markOf(m)
			g.Set(row, m.Cluster, own)
			if r := (remark{own, reason}); reason != "" || own.Style == term.Red {
				if names[r] == nil {
					remarks = append(remarks, r)
				}
				names[r] = append(names[r], m.Name)
			}
		}
	}
	g.AddColumn("SOURCE", sources)
	width := pageWidth
	if p.Out.Live() {
		width, _ = p.Out.Room()
	}
	p.printHealth(members)
	p.Out.Line(term.Plain, "")
	report(g.Lines(g.Rows, width, 0)).print(p.Out)

	slices.SortStableFunc(remarks, func(a, b remark) int { return b.Urgency - a.Urgency })
	for i, r := range remarks {
		if i == 0 {
			p.Out.Line(term.Plain, "")
		} else if i == maxLeftovers {
			p.Out.Line(term.Plain, "And %d more; -o json lists them all.", len(remarks)-i)
			break
		}
		p.Out.Line(r.Style, "%s", strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", p.who(names[r]), r.Word, r.reason), ": "))
	}
}

// printHealth counts the members that have objects, or may have.
func (p *Printer) printHealth(members []deploy.MemberStatus) {
	style, healthy, total := term.Green, 0, 0
	for _, m := range members {
		switch {
		case m.Error == "" && (m.Status == nil || len(m.Status.Objects) == 0):
		case m.Error == "" && m.Status.Healthy:
			healthy, total = healthy+1, total+1
		default:
			style, total = term.Red, total+1
		}
	}
	if total > 0 {
		p.field(style, "Health", "%d of %s healthy", healthy, prose.Plural(total, "member"))
	}
}

// sourcesOf gives the source that a release runs, or the first of several.
func sourcesOf(members []deploy.MemberStatus) string {
	var sources command.SharedText
	for _, m := range members {
		if m.Status != nil && m.State != deploy.StateAbsent {
			latest := *cmp.Or(m.Status.Restored, &m.Status.Latest)
			if filepath.IsAbs(latest.Source.Location) {
				latest.Source.Location = filepath.Base(latest.Source.Location)
			}
			sources.Add(m.Cluster, read.Source(latest))
		}
	}
	if len(sources.Texts) == 0 {
		return "-"
	}
	return grid.ShortName(prose.Names(sources.Texts, 1), sourceWidth)
}

// printParts shows what an earlier revision has done with each release.
func (p *Printer) printParts(r *releases.Revision) {
	var shared command.SharedText
	for _, part := range r.Parts {
		release, cluster := splitName(part.Name)
		what, revision := string(actionOf(part, part.Revision == 1, false)), strconv.Itoa(part.Revision)
		if part.LeftOut != "" {
			what, revision = "left out", "-"
		} else if part.Failed {
			what += ", failed"
		}
		shared.Add(cluster, strings.Join([]string{release, what, revision}, "\n"))
	}
	slices.Sort(shared.Texts)
	rows := make([]term.Row, len(shared.Texts))
	for i, text := range shared.Texts {
		rows[i].Cells = append(strings.SplitN(text, "\n", 3), p.where(shared.Clusters[text]))
	}
	p.Out.Line(term.Plain, "")
	p.Out.Table([]string{"RELEASE", "ACTION", "ITS REVISION", "CLUSTERS"}, rows)
}
