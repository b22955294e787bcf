package view

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view/objects"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	redrawInterval = 100 * time.Millisecond
	// waitingInterval spaces the lines about a wait, where none can be redrawn.
	waitingInterval = 5 * time.Second
)

var (
	spinner   = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	pastTense = map[release.Action]string{
		release.ActionCreate: "created", release.ActionUpdate: "updated", release.ActionAdopt: "adopted",
		release.ActionReference: "applied", release.ActionPrune: "pruned",
	}
	phaseTitle = map[release.Phase]string{
		release.PhaseHook:  "Running a hook",
		release.PhaseApply: "Applying", release.PhaseVerify: "Verifying", release.PhasePrune: "Pruning", release.PhaseRevert: "Reverting",
	}
)

// screen is a log below whose lines, on a terminal, a picture is kept up to date.
type screen struct {
	log *term.Writer
	// erase removes the picture.
	erase func()

	mu              sync.Mutex
	lastWaiting     time.Time
	hidden, stopped bool
}

// animate turns a spinner until the screen is stopped.
func (s *screen) animate(draw func(spin rune)) {
	for frame, more := 0, true; more; frame++ {
		time.Sleep(redrawInterval)
		s.mu.Lock()
		more = !s.stopped
		if more && !s.hidden {
			draw(spinner[frame%len(spinner)])
		}
		s.mu.Unlock()
	}
}

func (s *screen) line(style term.Style, format string, args ...any) {
	if !s.stopped {
		s.erase()
		s.log.Line(style, format, args...)
	}
}

func (s *screen) Note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.line(term.Yellow, "%s", text)
}

func (s *screen) pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidden = true
	s.erase()
}

// Progress prints a line per object. Its picture is one more line.
type Progress struct {
	screen
	start time.Time

	phase                 release.Phase
	done, total, reverted int
	waiting               string
}

// NewProgress starts the display.
func NewProgress(log *term.Writer) *Progress {
	p := &Progress{screen: screen{log: log, erase: func() { log.Status("") }, hidden: true}, start: time.Now()}
	if log.Live() {
		go p.animate(p.draw)
	}
	return p
}

func (p *Progress) draw(spin rune) {
	detail := p.waiting
	if detail == "" && p.phase != release.PhaseVerify {
		detail = fmt.Sprintf("%d/%d", p.done, p.total)
	}
	p.log.Status(fmt.Sprintf("%c %s %s %s", spin, time.Since(p.start).Round(time.Second), phaseTitle[p.phase], detail))
}

func (p *Progress) Event(e release.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = ""
	switch {
	case e.Ref == release.OwnerRef{}:
		p.phase, p.done, p.total, p.lastWaiting, p.hidden = e.Phase, 0, e.Total, time.Time{}, false
		if e.Phase == release.PhaseRevert {
			p.reverted = 0
			p.line(term.Yellow, "Reverting %s.", prose.Plural(e.Total, "change"))
		}
	case e.Phase == release.PhaseHook:
		p.line(term.Cyan, "  ran hook %s", e.Ref)
	case e.Phase == release.PhaseRevert:
		p.done++
		p.reverted++
		p.line(term.Yellow, "  reverted %s", e.Ref)
	default:
		p.done++
		p.line(objects.ActionStyle[e.Action], "  %s %s", pastTense[e.Action], e.Ref)
	}
}

func (p *Progress) Waiting(pending int, example string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = waitingText(pending, example)
	if !p.log.Live() && time.Since(p.lastWaiting) >= waitingInterval {
		p.lastWaiting = time.Now()
		p.line(term.Faint, "  %s", p.waiting)
	}
}

func waitingText(pending int, example string) string {
	return fmt.Sprintf("waiting for %s (%s)", prose.Plural(pending, "object"), example)
}

// Stop ends the display.
func (p *Progress) Stop() {
	p.pause()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
}

// lastReverted counts the changes of the last revert.
func (p *Progress) lastReverted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reverted
}

// display shows the progress of a change.
type display interface {
	// pause clears it until there is more to show, to make way for a prompt.
	pause()
	Stop()
	Note(text string)
}

// Change runs an operation of the deployment with progress and a prompt, and prints its outcome.
func (p *Printer) Change(ctx context.Context, operation func(context.Context) (*deploy.Outcome, error)) error {
	d := p.Deployment
	var shown display
	var lone *Progress
	interrupted := "Interrupted. A rollout that is not parked is now reverted; interrupt again to stop at once."
	if d.Direct() {
		lone = NewProgress(p.Log)
		shown, d.Progress = lone, func(deploy.Member) deploy.Progress { return lone }
		interrupted = "Interrupted. Interrupt again to stop at once, and leave the rest to `lockstep recover`."
	} else {
		fleet := newFleetProgress(p)
		shown, d.Observe, d.Progress = fleet, fleet.event, fleet.enrol
	}
	if p.Asks(p.Yes) {
		d.Confirm = func(ctx context.Context, deletes []release.OwnerRef, members int) error {
			shown.pause()
			return p.confirm(ctx, deletes, members)
		}
	}
	if d.Stack != nil {
		d.Stack.ConfirmRemoval = func(ctx context.Context, members []deploy.Member) error {
			shown.pause()
			return p.confirmRemoval(ctx, members)
		}
	}
	defer context.AfterFunc(ctx, func() { shown.Note(interrupted) })()
	o, err := operation(ctx)
	shown.Stop()
	if o != nil && o.Fleet != nil && !o.Quiet && (err == nil || o.Fleet.Pending != nil && o.Fleet.Pending.Followed) {
		p.FindFollower(ctx)
	}
	switch {
	case o == nil:
		return err
	case lone != nil:
		return p.outcome(o, lone.lastReverted(), err)
	}
	return p.fleetOutcome(o, err)
}

func (p *Printer) confirm(ctx context.Context, deletes []release.OwnerRef, members int) error {
	for _, ref := range deletes {
		p.Log.Line(term.Red, "- %s", ref)
	}
	where := ""
	if !p.Deployment.Direct() {
		where = " in " + prose.Plural(members, "cluster")
	}
	return p.AskBeforeDeleting(ctx, fmt.Sprintf("Delete %s%s?", prose.Plural(len(deletes), "object"), where))
}
