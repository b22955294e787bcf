package fleet

import (
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/window"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxParts bounds the history of a large fleet, so that the ledger stays small.
const maxParts = 30_000

// Ledger is the home's record of one release's fleet changes.
type Ledger struct {
	// Version is the store's, for the swap. Serial counts the swaps.
	Version string `json:"-"`
	Serial  int    `json:"serial"`
	// Revisions are oldest first. Only the last can be pending.
	Revisions []*Revision `json:"revisions"`
}

// Status is the decision on a revision.
type Status string

// The statuses. An overtaken revision is one that a hotfix has aborted.
const (
	StatusPending   Status = "pending"
	StatusCommitted Status = "committed"
	StatusAborted   Status = "aborted"
	StatusOvertaken Status = "overtaken"
)

// Revision is one change to the fleet.
type Revision struct {
	Number      int                     `json:"revision"`
	ID          string                  `json:"id"`
	Status      Status                  `json:"status"`
	Description string                  `json:"description"`
	Actor       string                  `json:"actor"`
	Source      release.ReleaseSource   `json:"source,omitzero"`
	Package     release.RunesetManifest `json:"package,omitzero"`
	StartedAt   time.Time               `json:"startedAt"`
	FinishedAt  time.Time               `json:"finishedAt,omitzero"`
	// Cause says why it was aborted.
	Cause string `json:"cause,omitempty"`
	Parts []Part `json:"clusters"`
	// Rollout is set while the revision is pending.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Part is one member's share in a revision.
type Part struct {
	// ID is empty for a member that could not be reached.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	Wave string `json:"wave,omitempty"`
	// Revision is the member's own, and Digest covers its objects.
	Revision int    `json:"revision,omitempty"`
	Digest   string `json:"digest,omitempty"`
	Quiet    bool   `json:"quiet,omitempty"`
	// LeftOut says why the change goes on without the member. For it alone,
	// that is a decision to abort.
	LeftOut string `json:"leftOut,omitempty"`
	// Owes is set until the member is known to have settled.
	Owes bool `json:"owes,omitempty"`
}

// Rollout is how far a pending revision has come, and what it has been told.
type Rollout struct {
	// Owner is the run that may commit, and Runner the actor behind it.
	Owner  string `json:"owner"`
	Runner string `json:"runner"`
	Waves  []Wave `json:"waves"`
	// Passed counts the waves that are staged and have soaked.
	Passed   int `json:"passed"`
	Tolerate int `json:"tolerate,omitempty"`
	// SoakEnds is only for display.
	SoakEnds time.Time `json:"soakEnds,omitzero"`
	// Hold halts the rollout at a failure, in place of an abort.
	Hold bool `json:"hold,omitempty"`

	// Parked is set while no process runs the rollout, and none has died at it.
	Parked bool `json:"parked,omitempty"`
	// Halted is the failure that it has stopped at.
	Halted   string `json:"halted,omitempty"`
	PausedBy string `json:"pausedBy,omitempty"`
	// Yield makes a pause interrupt the members under way, for a hotfix.
	Yield bool `json:"yield,omitempty"`
}

// Wave is a group of members that change together.
type Wave struct {
	Name string        `json:"name"`
	Soak time.Duration `json:"soakNanoseconds,omitempty"`
	// MaxParallel bounds the members that change at once.
	MaxParallel int             `json:"maxParallel,omitempty"`
	Window      window.Schedule `json:"window,omitempty"`
	Approval    bool            `json:"approval,omitempty"`
	ApprovedBy  string          `json:"approvedBy,omitempty"`
	// Checks has only names. A command or a credential that was read from the
	// ledger would let whoever can write there act on the resumer's machine.
	Checks []string `json:"checks,omitempty"`
}

func (w Wave) proves() bool { return w.Soak > 0 || len(w.Checks) > 0 }

// Last returns the latest revision, or nil.
func (l *Ledger) Last() *Revision { return l.latest(func(*Revision) bool { return true }) }

// Pending returns the undecided revision, or nil.
func (l *Ledger) Pending() *Revision {
	return l.latest(func(r *Revision) bool { return r.Status == StatusPending })
}

// Current returns the last revision that was committed, or nil.
func (l *Ledger) Current() *Revision {
	return l.latest(func(r *Revision) bool { return r.Status == StatusCommitted })
}

// Find returns the revision with that ID, or nil.
func (l *Ledger) Find(id string) *Revision {
	return l.latest(func(r *Revision) bool { return r.ID == id })
}

func (l *Ledger) latest(match func(*Revision) bool) *Revision {
	for _, r := range slices.Backward(l.Revisions) {
		if match(r) {
			return r
		}
	}
	return nil
}

func (l *Ledger) number() int {
	if last := l.Last(); last != nil {
		return last.Number
	}
	return 0
}

func (l *Ledger) clone() *Ledger {
	copied := &Ledger{Version: l.Version, Serial: l.Serial}
	for _, original := range l.Revisions {
		revision := *original
		revision.Parts = slices.Clone(revision.Parts)
		if revision.Rollout != nil {
			revision.Rollout = new(*revision.Rollout)
			revision.Rollout.Waves = slices.Clone(revision.Rollout.Waves)
		}
		copied.Revisions = append(copied.Revisions, &revision)
	}
	return copied
}

// trim forgets the oldest revisions, but no decision that is still owed.
func (l *Ledger) trim(keep int) {
	excess := len(l.Revisions) - max(2, min(keep, maxParts/max(len(l.Last().Parts), 1)))
	current, last := l.Current(), l.Last()
	l.Revisions = slices.DeleteFunc(l.Revisions, func(r *Revision) bool {
		if excess <= 0 || r == current || r == last || r.owed() {
			return false
		}
		excess--
		return true
	})
}

// ByID indexes the parts of a revision, which may be nil.
func (r *Revision) ByID() map[string]*Part {
	parts := map[string]*Part{}
	for i := 0; r != nil && i < len(r.Parts); i++ {
		if r.Parts[i].ID != "" {
			parts[r.Parts[i].ID] = &r.Parts[i]
		}
	}
	return parts
}

func (r *Revision) owed() bool {
	return slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Owes })
}

func (r *Revision) decide(status Status, cause string) {
	r.Status, r.Cause, r.Rollout, r.FinishedAt = status, brief(cause), nil, time.Now().UTC()
}

// maxCause bounds a failure's text in the ledger. Members keep their own.
const maxCause = 2000

func brief(text string) string {
	if runes := []rune(text); len(runes) > maxCause {
		return string(runes[:maxCause]) + "…"
	}
	return text
}
