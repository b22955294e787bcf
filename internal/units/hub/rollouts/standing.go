package rollouts

import (
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// sentence says how a pending rollout stands, in the words of a stack's status.
func sentence(pending *releases.Rollout, now time.Time) string {
	return strings.TrimSpace("It " + pending.Standing(now) + ".\n" + pending.Halted)
}

// complete adds what only an answer on one rollout has.
func (r *UnitRollout) complete(view *catalog.Reader) (err error) {
	if r.Parts, err = readParts(view, r); err != nil {
		return err
	}
	var ids []string
	for _, p := range r.Parts {
		if p.LeftOut != "" {
			ids = append(ids, p.UnitID)
		}
	}
	lagging, err := view.UnitsByID(ids...)
	for _, p := range r.Parts {
		p.State = r.facts(p, lagging[p.UnitID]).State()
	}
	if err != nil || r.Status != Running || r.wave().SoakSeconds == 0 {
		return err
	}
	ledger, err := readLedger(view, r.ID, nil)
	if err == nil && ledger.Pending() != nil {
		r.Message = sentence(ledger.Pending().Rollout, time.Now())
	}
	return err
}

// facts takes the unit only of a part that was left out.
func (r *UnitRollout) facts(p *Part, u *catalog.Unit) releases.PartFacts {
	f := releases.PartFacts{Status: releases.StatusPending, Running: r.Status == Running, Begun: p.Touched, Staged: p.Phase == releases.Staged,
		Taken:   p.TakenBy != "",
		Failed:  slices.Contains(r.Failed, p.Unit) || slices.Contains(r.Failed, p.Target),
		LeftOut: slices.Contains(r.LeftOut, p.Target)}
	switch r.Status {
	case Committing, Committed:
		f.Status, f.Owes = releases.StatusCommitted, "commit"
		f.Behind = u != nil && u.Behind != nil
		f.LeftOut = p.LeftOut != "" && (u == nil || u.LiveRevisionNum != p.To)
	case Reverting, Aborted:
		f.Status, f.Held, f.Quiet = releases.StatusAborted, p.Message != "", !p.Changed()
		if p.Changed() && (p.LeftOut == "" || u != nil && u.Behind != nil && u.Behind.Rollout == r.Name) {
			f.Owes = "revert"
		}
	default:
		return f
	}
	if p.settled() {
		f.Owes = ""
	}
	// A part has a message once it has failed to settle.
	f.Running = !r.Status.Final() && p.Message == ""
	return f
}

// wave is the one that the rollout has reached, or empty.
func (r *UnitRollout) wave() WaveSpec {
	if i := slices.IndexFunc(r.Waves, func(w WaveSpec) bool { return w.Name == r.Wave }); i >= 0 {
		return r.Waves[i]
	}
	return WaveSpec{}
}

// canGoOn is false while only an order would help, or a window is closed.
func (r *UnitRollout) canGoOn(now time.Time) bool {
	return r.Status != Waiting || r.Awaits == releases.StepWindow && r.wave().Window.Open(now)
}

// Word says how it stands as a stack's status would. The API's Status is older than those words.
func (r *UnitRollout) Word() string {
	switch {
	case r.Status == Waiting && r.Awaits == releases.StepHalted:
		return string(releases.StepHalted)
	case r.Status == Waiting:
		return "parked"
	case r.Status == Aborted && r.OvertakenBy != "":
		return string(releases.StatusOvertaken)
	}
	return strings.ToLower(string(r.Status))
}

// Passed returns the waves that are in place and have soaked, until it is decided.
func (r *UnitRollout) Passed() []WaveSpec {
	if r.Status != Running && r.Status != Waiting {
		return nil
	} else if i := slices.IndexFunc(r.Waves, func(w WaveSpec) bool { return w.Name == r.Wave }); i >= 0 {
		return r.Waves[:i]
	}
	return r.Waves
}
