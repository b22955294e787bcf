package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// fleetProgress prints a line per step of a rollout. On a terminal it draws the
// waves and clusters instead, and prints only what should outlast the picture.
type fleetProgress struct {
	screen
	printer *Printer
	board   board
	said    map[string]int
	// batches is used only by a stack.
	batches batches
}

func newFleetProgress(printer *Printer) *fleetProgress {
	p := &fleetProgress{printer: printer, said: map[string]int{}, board: board{members: map[string]*boardMember{}}}
	p.log, p.erase = printer.Log, func() { p.log.Draw(nil) }
	p.board.stack = printer.isStack()
	p.batches = batches{due: map[string]int{}, troubles: map[rollout.EventKind]int{}, leftOut: map[string]bool{}}
	if p.log.Live() {
		go p.animate(func(spin rune) { p.log.Draw(p.picture(spin)) })
	}
	return p
}

// enrol puts a member on the board. It is called for each, before any event.
func (p *fleetProgress) enrol(m deploy.Member) deploy.Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.board.members[m.Name] == nil {
		p.board.members[m.Name] = &boardMember{name: m.Name}
	}
	return memberProgress{p, m.Name}
}

// picture reads only the board, since the members are at work meanwhile.
func (p *fleetProgress) picture(spin rune) []term.Styled {
	columns, rows := p.log.Room()
	return p.board.lines(spin, time.Now(), columns, rows)
}

// step is a line that the picture makes needless. A recovery has no waves to draw.
func (p *fleetProgress) step(style term.Style, format string, args ...any) {
	if !p.log.Live() || len(p.board.waves) == 0 {
		p.line(style, format, args...)
	}
}

func (p *fleetProgress) event(e deploy.Event) {
	if e.Kind == rollout.EventNote {
		p.Note(e.Text)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, state := range e.States {
		p.board.members[name].state = state
	}
	if e.Tally != "" {
		p.board.members[e.Cluster].changes = e.Tally
	}
	p.hidden = false
	if e.Cluster == "" {
		p.flush()
	}
	p.board.apply(e.Event)
	if p.board.stack && p.stackStep(e) {
		return
	}
	switch e.Kind {
	case rollout.EventParked:
		p.line(term.Yellow, "%s %s.", p.board.name(e.Revision), e.Revision.Rollout.Standing(time.Now()))
		p.line(term.Plain, "%s", p.printer.whileWaiting(e.Revision))
	case rollout.EventDecided:
		if e.Revision.Status == releases.StatusAborted {
			p.step(term.Yellow, "Reverting every cluster.")
		}
	case rollout.EventWave:
		p.lastWaiting = time.Now()
		p.step(term.Bold, "Wave %s: %s.", e.Wave, prose.Plural(len(p.board.wave(e.Wave).members), "cluster"))
	case rollout.EventSoaking:
		if left := time.Until(e.Until).Round(time.Second); left > 0 {
			p.step(term.Plain, "  soaking for %s", left)
		} else {
			p.step(term.Plain, "  running its checks")
		}
	case rollout.EventStaged:
		p.step(term.Green, "  %s: %s", e.Cluster, p.board.members[e.Cluster].detail)
	case rollout.EventFailed:
		p.step(term.Red, "  %s: failed", e.Cluster)
	case rollout.EventLeftOut:
		p.line(term.Yellow, "  %s: left out: %s", e.Cluster, e.Text)
	case rollout.EventReverted:
		p.step(term.Yellow, "  %s: %s", e.Cluster, p.board.members[e.Cluster].revertedText())
	case rollout.EventOwes:
		p.line(term.Red, "  %s: not settled: %s", e.Cluster, e.Text)
	default:
	}
}

// Stop leaves the last picture of a rollout on the screen.
func (p *fleetProgress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush()
	p.stopped = true
	p.board.end()
	p.log.Leave(p.picture(' '))
}

// memberProgress gives the detail on one member.
type memberProgress struct {
	*fleetProgress
	name string
}

// Note does not repeat for each cluster of a large fleet what they all say.
func (p memberProgress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.said[text]++
	if p.said[text] <= fewNotes {
		p.line(term.Yellow, "%s: %s", p.name, text)
	} else if p.said[text] == fewNotes+1 {
		p.line(term.Yellow, "More clusters: %s", text)
	}
}

func (p memberProgress) Event(e release.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.board.members[p.name]
	switch {
	case e.Ref == release.OwnerRef{}:
		c.done, c.total = 0, e.Total
	case e.Phase == release.PhaseRevert:
		c.reverted++
		fallthrough
	default:
		c.done++
	}
	if c.busy {
		// Verifying and a hook have no steps to count.
		c.detail = strings.ToLower(phaseTitle[e.Phase])
		if e.Phase != release.PhaseVerify && e.Phase != release.PhaseHook {
			c.detail += fmt.Sprintf(" %d/%d", c.done, c.total)
		}
	}
}

func (p memberProgress) Waiting(pending int, example string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, text := p.board.members[p.name], waitingText(pending, example)
	if c.busy {
		c.detail = text
	}
	if time.Since(p.lastWaiting) >= waitingInterval {
		p.lastWaiting = time.Now()
		p.step(term.Faint, "  %s: %s", p.name, text)
	}
}
