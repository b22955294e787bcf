package releases

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/release"
)

// What the ports report.
var (
	// ErrUnavailable is a member that cannot take part, which may be tolerated.
	ErrUnavailable = errors.New("unavailable")
	// ErrLocked is a lock that someone else holds.
	ErrLocked = errors.New("the release is locked")
	// ErrFrozen is a member that takes no changes for now.
	ErrFrozen = errors.New("frozen")
	// ErrConflict is a ledger that has changed since it was loaded.
	ErrConflict = errors.New("the fleet's record has changed")
)

// Member is one target of a fleet. Its methods are called one at a time, except
// for the first three. After an error, a write may or may not have happened. Once
// another process has taken the lock, no write of this one's takes effect.
type Member interface {
	// Name is what the user calls the member. Another machine may differ.
	Name() string
	// State is as of the last Look, Lock or write.
	State() State
	// Home is the ledger that this member keeps, or would if it were the home.
	Home() Home

	// Look reads the member's record. Under the lock it only needs an answer.
	Look(ctx context.Context) error
	// Lock takes the lock and brings State up to date, or returns [ErrLocked] at
	// once. It succeeds when repeated for long enough after the holder has died.
	Lock(ctx context.Context) error
	// Unlock frees the lock. If hurry is set, the member is probably out of reach.
	Unlock(hurry bool)

	// Plan works out and validates the member's part, and writes nothing. If
	// the member is undecided, the part takes over that change's journal.
	Plan(ctx context.Context) (Proposal, error)
	// Enlist records the part that was last planned as undecided.
	Enlist(ctx context.Context, change release.FleetChange) error
	// Stage returns once the undecided part is in place and healthy, and that is
	// on record. It may be repeated, by any process, and succeeds only if the
	// lock was held after it was called. With no such part it checks health.
	Stage(ctx context.Context) error
	// Check fails if what the member runs has lost its health.
	Check(ctx context.Context) error
	// Settle commits or reverts an undecided part, and finishes whatever else is
	// unfinished. Like Stage, it succeeds only under the lock. [release.ErrOwed]
	// means that the verdict is on record, and some objects remain.
	Settle(ctx context.Context, verdict Verdict) error
}

// State is what a member's record says.
type State struct {
	// ID is the same from every machine.
	ID string
	// Change is the last fleet change that the member was enlisted in, if any,
	// and Phase is how far its part has come.
	Change *release.FleetChange
	Phase  Phase
	// Irreversible marks an undecided part that an abort would leave in place.
	Irreversible bool
	// Unfinished is set while Settle has anything to do.
	Unfinished bool
}

// Phase is how far a member's part has come.
type Phase string

// The phases. An enlisted part may be partly in place.
const (
	Enlisted  Phase = "enlisted"
	Staged    Phase = "staged"
	Committed Phase = "committed"
	Aborted   Phase = "aborted"
)

// Undecided reports a member that waits for the home's decision.
func (s State) Undecided() bool { return s.Phase == Enlisted || s.Phase == Staged }

// Awaits reports a member that waits for the decision on that change.
func (s State) Awaits(id string) bool { return s.Undecided() && s.Change.ID == id }

// Proposal is a member's plan, in brief.
type Proposal struct {
	// Quiet is set when the member has nothing to change. It is then not enlisted.
	Quiet bool
	// Record is the revision that would be added or, if Quiet, is in place.
	Record release.Release
	// Healthy is set for a stack's quiet member that was so when it was read.
	Healthy bool
}

// Verdict is the home's decision for one member.
type Verdict struct {
	Commit bool
	// Cause says why not, and AbortedBy is the person who has said so, if one has.
	Cause, AbortedBy string
	// Presumed marks an abort that the ledger may not have. It holds only under a lock that has been held throughout.
	Presumed bool
}

// Home stores a ledger.
type Home interface {
	// Load returns the ledger, which is empty if none is stored. If known is
	// still the latest, it may return that. Nobody changes a loaded ledger.
	Load(ctx context.Context, known *Ledger) (*Ledger, error)
	// Swap stores the ledger if the stored one still has its Version, and else
	// returns [ErrConflict]. After any error, that one included, the swap may have
	// happened; after any other, it may happen yet.
	Swap(ctx context.Context, ledger *Ledger) error
}
