package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/fleet"
	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const (
	// boardRows is how many clusters get a line. In a larger fleet, those are the
	// ones that are busy or in trouble.
	boardRows = 12
	barWidth  = 20
)

// board is the picture of a rollout.
type board struct {
	title       string
	waves       []*boardWave
	clusters    map[string]*boardCluster
	lastWaiting time.Time
}

type boardWave struct {
	name, state string
	style       term.Style
	until       time.Time
	clusters    []*boardCluster
}

type boardCluster struct {
	member                *kube.Member
	style                 term.Style
	detail                string
	busy, inPlace         bool
	done, total, reverted int
}

func (b *board) wave(name string) *boardWave {
	if i := slices.IndexFunc(b.waves, func(w *boardWave) bool { return w.name == name }); i >= 0 {
		return b.waves[i]
	}
	return &boardWave{}
}

func (b *board) lay(revision *fleet.Revision) {
	b.title, b.waves = fmt.Sprintf("Fleet revision %d", revision.Number), nil
	for i, wave := range revision.Rollout.Waves {
		w := &boardWave{name: wave.Name, state: strings.TrimPrefix(gates(wave), "; "), style: term.Faint}
		if b.waves = append(b.waves, w); i < revision.Rollout.Passed {
			w.state, w.style = "passed", term.Green
		}
	}
	byID := map[string]*boardCluster{}
	for _, c := range b.clusters {
		byID[c.member.State().ID] = c
	}
	for _, p := range revision.Parts {
		c, w := byID[p.ID], b.wave(p.Wave)
		if p.ID == "" || c == nil {
			c = b.clusters[p.Name]
		}
		if c == nil {
			continue
		}
		switch w.clusters = append(w.clusters, c); {
		case p.LeftOut != "":
			c.style, c.detail = term.Yellow, "left out"
		case w.state == "passed":
			c.style, c.detail, c.inPlace = term.Green, "in place", true
		default:
			c.style, c.detail = term.Faint, "waiting"
		}
	}
}

func (b *board) apply(e fleet.Event) {
	w, c := b.wave(e.Wave), b.clusters[e.Cluster]
	set := func(style term.Style, detail string, busy, inPlace bool) {
		c.style, c.detail, c.busy, c.inPlace = style, detail, busy, inPlace
	}
	switch e.Kind {
	case fleet.EventPlanning:
		b.title = "Planning on " + plural(len(b.clusters), "cluster")
	case fleet.EventRunning:
		b.lay(e.Revision)
	case fleet.EventParked:
		b.lay(e.Revision)
		b.title += " " + e.Text
	case fleet.EventDecided:
		b.title = fmt.Sprintf("Fleet revision %d is %s", e.Revision.Number, e.Revision.Status)
		for _, w := range b.waves {
			if w.until = (time.Time{}); e.Revision.Status != fleet.StatusCommitted {
				w.state, w.style = "aborted", term.Yellow
			}
		}
	case fleet.EventWave:
		w.state, w.style, b.lastWaiting = "applying", term.Cyan, time.Now()
	case fleet.EventSoaking:
		w.state, w.until = "soaking", e.Until
	case fleet.EventPassed:
		w.state, w.style, w.until = "passed", term.Green, time.Time{}
	case fleet.EventStaging:
		set(term.Cyan, "starting", true, false)
	case fleet.EventStaged:
		if set(term.Green, "in place", false, true); c.member.Planned() != nil {
			c.detail += " (" + tally(c.member.Planned()) + ")"
		}
	case fleet.EventFailed, fleet.EventOwes:
		set(term.Red, e.Text, false, false)
	case fleet.EventLeftOut:
		set(term.Yellow, "left out", false, false)
	case fleet.EventReverting:
		set(term.Yellow, "reverting", true, false)
	case fleet.EventReverted:
		if set(term.Yellow, "reverted "+plural(c.reverted, "change"), false, false); c.reverted == 0 {
			c.detail = "nothing was reverted"
		}
	case fleet.EventCommitted:
		set(term.Green, strings.Replace(c.detail, "in place", "committed", 1), false, true)
	case fleet.EventNote:
	}
}

func (b *board) lines(spin rune, now time.Time) []term.Styled {
	var r report
	if b.title != "" {
		r.say(term.Bold, "%c %s", spin, b.title)
	}
	width, rows := 0, 0
	for _, w := range b.waves {
		width = max(width, len(w.name))
		for _, c := range w.clusters {
			width = max(width, min(len(c.member.Name())+2, barWidth*2))
		}
	}
	for _, w := range b.waves {
		inPlace, state := 0, w.state
		for _, c := range w.clusters {
			if c.inPlace {
				inPlace++
			}
		}
		if left := w.until.Sub(now).Round(time.Second); !w.until.IsZero() && left > 0 {
			state += fmt.Sprintf(", %s left", left)
		}
		filled := barWidth * inPlace / max(len(w.clusters), 1)
		r.say(w.style, "  %-*s  %s%s %d/%d  %s", width, w.name, strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), inPlace, len(w.clusters), state)
		for _, c := range w.clusters {
			if rows < boardRows && (len(b.clusters) <= boardRows || c.busy || c.style == term.Red) {
				rows++
				r.say(c.style, "    %-*s  %s", width-2, c.member.Name(), c.detail)
			}
		}
	}
	return r
}
