package release

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrDetachWouldPrune refuses a detached change whose plan prunes.
	ErrDetachWouldPrune = errors.New("a detached change cannot prune")
	// ErrUnfinished refuses to start a revision while another is pending.
	ErrUnfinished = errors.New("an earlier change is unfinished")
	// ErrUndecided refuses to settle a revision whose fate is decided elsewhere.
	ErrUndecided = errors.New("a fleet change is undecided")
	// ErrStale refuses a plan that was made before the record last changed.
	ErrStale = errors.New("the release changed after the plan was made")
	// ErrNotFound reports a release that is not installed.
	ErrNotFound = errors.New("release not found")
	// ErrOwed reports a revert or prune that failed for some resources. The
	// record lists them. Recovery tries again, and a new revision may take over.
	ErrOwed = errors.New("some resources remain")
	// ErrFenced is what a port returns once its caller may no longer write. The
	// engine then stops at once, and leaves the journal to the next holder.
	ErrFenced = errors.New("this process no longer holds the release's lock")
)

// ConflictError rejects a plan because resources belong to someone else.
type ConflictError struct {
	Conflicts []PlannedChange
}

func (e *ConflictError) Error() string {
	lines := make([]string, len(e.Conflicts))
	for i, c := range e.Conflicts {
		lines[i] = c.Ref.String() + " " + c.Conflict.Reason
	}
	return strings.Join(lines, "\n")
}

// maxJoined keeps a cause readable when a whole stage fails the same way.
const maxJoined = 10

func join(errs []error) error {
	for _, err := range errs {
		if errors.Is(err, ErrFenced) {
			return err
		}
	}
	if more := len(errs) - maxJoined; more > 0 {
		errs = append(errs[:maxJoined:maxJoined], fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}
