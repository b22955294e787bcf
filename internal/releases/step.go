package releases

import (
	"fmt"
	"time"
)

// Step is what a rollout does next.
type Step struct {
	Kind StepKind `json:"kind"`
	// Wave is the first that has not passed. It is empty after the last.
	Wave string `json:"wave,omitempty"`
	// Text says it in words that follow "The rollout".
	Text string `json:"text"`
}

// StepKind tells the steps apart.
type StepKind string

// The steps. At all but the first two, the rollout is parked.
const (
	StepWave     StepKind = "wave"
	StepCommit   StepKind = "commit"
	StepHalted   StepKind = "halted"
	StepPaused   StepKind = "paused"
	StepHotfix   StepKind = "hotfix"
	StepApproval StepKind = "approval"
	StepWindow   StepKind = "window"
)

const waitsForFreeze = "waits for the freeze to be lifted and then for a resume"

// Waits reports a step at which the rollout parks.
func (s Step) Waits() bool { return s.Kind != StepWave && s.Kind != StepCommit }

// Next is the rollout's state machine.
func (r *Rollout) Next(now time.Time) Step {
	var wave Wave
	if r.Passed < len(r.Waves) {
		wave = r.Waves[r.Passed]
	}
	step := func(kind StepKind, format string, args ...any) Step {
		return Step{Kind: kind, Wave: wave.Name, Text: fmt.Sprintf(format, args...)}
	}
	switch {
	case r.PausedBy != "" && r.Yield:
		return step(StepHotfix, "is paused for a hotfix by %s", r.PausedBy)
	case r.Halted != "" && r.Frozen:
		return step(StepHalted, "is halted, and "+waitsForFreeze)
	case r.Halted != "":
		return step(StepHalted, "is halted at a failure")
	case r.PausedBy != "":
		return step(StepPaused, "is paused by %s", r.PausedBy)
	case r.Passed >= len(r.Waves):
		return step(StepCommit, "is ready to commit")
	case wave.Because != "" && wave.ApprovedBy == "":
		return step(StepApproval, "waits for the approval of wave %s, because %s", wave.Name, wave.Because)
	case wave.PreventSelfApproval && wave.ApprovedBy == "":
		return step(StepApproval, "waits for the approval of wave %s, by someone other than its author", wave.Name)
	case wave.Approval && wave.ApprovedBy == "":
		return step(StepApproval, "waits for the approval of wave %s", wave.Name)
	case !wave.Window.Open(now):
		return step(StepWindow, "waits for the window of wave %s (%s), which opens at %s",
			wave.Name, wave.Window, wave.Window.Next(now).Format("2006-01-02 15:04:05 MST"))
	}
	if left := r.SoakEnds.Sub(now).Round(time.Second); left > 0 && !r.Parked {
		return step(StepWave, "is at wave %s, which soaks for another %s", wave.Name, left)
	}
	return step(StepWave, "is at wave %s", wave.Name)
}
