package releases

import "time"

// Standing completes the sentence "Fleet revision 4 …", or "Rollout NAME …".
func (r *Rollout) Standing(now time.Time) string {
	switch step := r.Next(now); {
	case !r.Parked:
		return step.Text
	case step.Kind == StepHalted && step.Wave != "" && r.Frozen:
		return "is halted at wave " + step.Wave + ", and " + waitsForFreeze
	case step.Kind == StepHalted && step.Wave != "":
		return "is halted at wave " + step.Wave + ", and held as it is"
	case step.Waits():
		return "is parked: it " + step.Text
	}
	return "is parked, and can go on"
}

// PartState says how far a member has come in a rollout, whether it is a cluster, a stack's release or a unit.
type PartState string

// The states of a part.
const (
	PartWaiting    PartState = "waiting"
	PartApplying   PartState = "applying"
	PartBegun      PartState = "partly in place"
	PartInPlace    PartState = "in place"
	PartQuiet      PartState = "unchanged"
	PartFailed     PartState = "failed"
	PartLeftOut    PartState = "left out"
	PartBehind     PartState = "behind"
	PartCommitting PartState = "committing"
	PartOwesCommit PartState = "owes its commit"
	PartCommitted  PartState = "committed"
	PartReverting  PartState = "reverting"
	PartOwesRevert PartState = "owes its revert"
	PartReverted   PartState = "reverted"
	PartOvertaken  PartState = "overtaken"
	PartHeld       PartState = "held"
)

// PartFacts is what is known of a part.
type PartFacts struct {
	// Status is the revision's. Running is set while something works on the part, or will soon.
	Status  Status
	Running bool
	// Owes is as in a [Debt].
	Owes                   string
	Failed, LeftOut, Quiet bool
	// Behind is set if it was left out, and is to catch up. Held is set if an aborted change has stayed.
	Behind, Held  bool
	Begun, Staged bool
	// Taken is set if a hotfix has taken its change over.
	Taken bool
}

// State lets what needs a person come first.
func (f PartFacts) State() PartState {
	switch {
	case f.Taken:
		return PartOvertaken
	case f.Owes == "commit" && f.Running:
		return PartCommitting
	case f.Owes == "commit":
		return PartOwesCommit
	case f.Owes != "" && f.Running:
		return PartReverting
	case f.Owes != "":
		return PartOwesRevert
	case f.Failed:
		return PartFailed
	case f.Behind:
		return PartBehind
	case f.LeftOut:
		return PartLeftOut
	case f.Quiet:
		return PartQuiet
	case f.Status == StatusCommitted:
		return PartCommitted
	case f.Status != StatusPending && f.Held:
		return PartHeld
	case f.Status != StatusPending:
		return PartReverted
	case f.Staged:
		return PartInPlace
	case f.Begun && f.Running:
		return PartApplying
	case f.Begun:
		return PartBegun
	}
	return PartWaiting
}
