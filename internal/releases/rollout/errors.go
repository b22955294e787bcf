package rollout

import (
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

var (
	errTakenOver = errors.New("another process has taken the rollout over")
	errEnded     = errors.New("the rollout has been decided elsewhere")
	errRaced     = errors.New("another change to the fleet came first")
	// errNotHeld is a member that the revision's first process did not live to enlist.
	errNotHeld = errors.New("it does not hold the change")
	// errPark ends the work under way, so that the rollout can park.
	errPark = errors.New("the rollout is to park")
)

// TwinsError refuses a fleet that has one member under two names.
type TwinsError struct{ First, Second string }

func (e *TwinsError) Error() string {
	return fmt.Sprintf("contexts %s and %s are the same cluster; keep one", e.First, e.Second)
}

// underWayError refuses a change while the rollout of another is parked.
type underWayError struct{ Revision *releases.Revision }

func (e *underWayError) Error() string {
	r := e.Revision
	return fmt.Sprintf("another rollout is under way: %s (%s by %s)", r.Title(), r.Description, r.Actor)
}

// UnknownError reports a change whose decision cannot be read.
type UnknownError struct {
	Change release.FleetChange
	Reason string
	// Forgotten is set if the home answers, and has lost the change.
	Forgotten bool
}

func (e *UnknownError) Error() string {
	return fmt.Sprintf("fleet revision %d is decided at its home, %s, which %s", e.Change.Revision, e.Change.HomeName, e.Reason)
}

// incompleteError is a change that some member does not hold. No later attempt
// could commit it, so it is aborted even if failures are to be held.
type incompleteError struct{ error }

func (e *incompleteError) Unwrap() error { return e.error }

// homeError is a write to the ledger whose outcome is unknown.
type homeError struct {
	home string
	err  error
}

func (e *homeError) Error() string {
	return fmt.Sprintf("write the fleet's record at its home, %s: %v", e.home, e.err)
}

func (e *homeError) Unwrap() error { return e.err }
