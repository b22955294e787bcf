// Package outage tells a failure to reach a server from a fault of a source.
//
// A source's errors become text on their way, in Kustomize and in lists of faults, and one that was
// [releases.ErrUnavailable] during a plan would pass for a cluster that may be left out. So the context carries the fact.
package outage

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

type key struct{}

// Watch returns a context for reading sources, and a function that applies [Mark] to the result if [Note] was called under it.
func Watch(ctx context.Context) (context.Context, func(error) error) {
	seen := new(atomic.Bool)
	return context.WithValue(ctx, key{}, seen), func(err error) error {
		if seen.Load() {
			return Mark(err)
		}
		return err
	}
}

// Note says that a source cannot be read, because a server is down, is busy or refuses the login.
func Note(ctx context.Context) {
	if seen, ok := ctx.Value(key{}).(*atomic.Bool); ok {
		seen.Store(true)
	}
}

// Mark makes an error [releases.ErrUnavailable], and keeps its text. Nil stays nil.
func Mark(err error) error {
	if err == nil || Is(err) {
		return err
	}
	return marked{err}
}

// Is reports a marked error.
func Is(err error) bool { return errors.Is(err, releases.ErrUnavailable) }

// IsStatus reports an HTTP status that says nothing of what was asked for.
func IsStatus(code int) bool {
	return code == 401 || code == 403 || code == 407 || code == 408 || code == 429 || code >= 500
}

type marked struct{ error }

func (m marked) Unwrap() []error { return []error{m.error, releases.ErrUnavailable} }
