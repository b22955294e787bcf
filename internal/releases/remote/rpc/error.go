package rpc

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// kinds are the errors that callers tell apart, by their names on the wire.
var kinds = map[string]error{
	"unavailable": releases.ErrUnavailable, "locked": releases.ErrLocked, "frozen": releases.ErrFrozen, "conflict": releases.ErrConflict,
	"detachWouldPrune": release.ErrDetachWouldPrune, "unfinished": release.ErrUnfinished, "undecided": release.ErrUndecided,
	"stale": release.ErrStale, "notFound": release.ErrNotFound, "owed": release.ErrOwed, "fenced": release.ErrFenced,
	"canceled": context.Canceled, "deadline": context.DeadlineExceeded,
}

// Error is an error as it is sent. It has only what the error's text shows, since one that is redacted wraps one that is not.
type Error struct {
	Text   string          `json:"text"`
	Kinds  []string        `json:"kinds,omitempty"`
	Advice []remedy.Remedy `json:"remedies,omitempty"`
	Faults textfile.Faults `json:"faults,omitempty"`
}

// ErrorOf gives nil for nil.
func ErrorOf(err error) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Text: err.Error(), Advice: remedy.In(err)}
	for name, kind := range kinds {
		if errors.Is(err, kind) {
			e.Kinds = append(e.Kinds, name)
		}
	}
	if faults, ok := errors.AsType[textfile.Faults](err); ok && faults.Error() == e.Text {
		e.Faults = faults
	}
	return e
}

// Unavailable makes an error [releases.ErrUnavailable] too, and keeps its text.
func Unavailable(err error) error {
	e := ErrorOf(err)
	e.Kinds = append(e.Kinds, "unavailable")
	return e
}

// Err gives nil for nil.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *Error) Error() string             { return e.Text }
func (e *Error) Remedies() []remedy.Remedy { return e.Advice }

func (e *Error) Is(target error) bool {
	return slices.ContainsFunc(e.Kinds, func(name string) bool { return kinds[name] != nil && errors.Is(kinds[name], target) })
}

func (e *Error) Unwrap() error {
	if e.Faults == nil {
		return nil
	}
	return e.Faults
}
