package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/units/document"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Limits of one block of text on a page.
const (
	maxLines = 3000
	maxBytes = 512 << 10
)

func functions() template.FuncMap {
	return template.FuncMap{
		"keeping": keeping, "searches": searches,
		"at": link.Page, "link": link.With, "unitAt": link.Unit, "releaseAt": link.Release, "fleetAt": link.Fleet,
		"outcomeBadge": overview.OutcomeBadge, "commitBadge": overview.CommitBadge, "names": prose.Names, "narrowed": narrowed,
		"join": strings.Join, "count": prose.Count, "number": prose.Number, "sentence": prose.Sentence, "spans": spans, "lines": lines,
		"fields": fields,
		"span":   span, "stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"format":     func(t worker.ToolchainType) string { return document.Format(t).Short() },
		"cents":      func(c int64) string { return fmt.Sprintf("$%d.%02d", c/100, c%100) },
		"list":       func(items ...any) []any { return items },
		"asOf":       overview.AsOf,
		"leaseBadge": overview.LeaseBadge, "seatBadge": overview.SeatBadge, "messageBadge": overview.MessageBadge,
		"doubt": overview.Doubt, "seen": web.StateDigest, "unitBadge": overview.UnitBadge,
	}
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return "under 1s"
	case d < time.Hour:
		return strings.Replace(d.Round(time.Second).String(), "m0s", "m", 1)
	case d < 48*time.Hour:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return prose.Count(int(d/(24*time.Hour)), "day")
}

// piece is a part of a text, with its class in the style sheet.
type piece struct{ Class, Text string }

// spans marks the commands that a message has in backquotes.
func spans(text string) (pieces []piece) {
	parts := strings.Split(text, "`")
	if len(parts)%2 == 0 {
		return []piece{{Text: text}}
	}
	for i, part := range parts {
		pieces = append(pieces, piece{[]string{"", "code"}[i%2], part})
	}
	return pieces
}

// lines divides a file or a unified diff, and says so where it cuts one short.
func lines(text string, diff bool) (pieces []piece) {
	size := 0
	for line := range strings.Lines(text) {
		if size += len(line); len(pieces) == maxLines || size > maxBytes {
			return append(pieces, piece{"hunk", "… The rest is too long for a page. The command line shows all of it."})
		}
		p := piece{Text: strings.TrimRight(line, "\r\n")}
		if diff && (strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ")) {
			p.Class = "file"
		} else if diff {
			p.Class = lineClasses[line[0]]
		}
		pieces = append(pieces, p)
	}
	return pieces
}

var lineClasses = map[byte]string{'+': "added", '-': "removed", '@': "hunk", '~': "changed"}

// fields is lines for changes as the command line prints them, where a sign may be indented.
func fields(text string) []piece {
	pieces := lines(text, false)
	for i, p := range pieces {
		if sign := strings.TrimLeft(p.Text, " "); sign != "" && p.Class == "" && sign != p.Text {
			pieces[i].Class = lineClasses[sign[0]]
		} else if p.Class == "" {
			pieces[i].Class = "object"
		}
	}
	return pieces
}
