// Package confine holds a process that renders untrusted input to what a trusted input has needed.
//
// Such a process calls [Begin], renders the trusted input, and calls [Enforce]. Whatever reads a file, calls a server or
// sends a credential for a source asks here first. In any other process, the answer is always yes.
// The state is the process's, so that a caller cannot lose it by not passing something on.
//
// It imports only the standard library.
package confine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// StandIn starts each text that takes the place of a secret. It passes for base64, and for a name.
const StandIn = "lockstepsealed00"

// Unknown starts an entry among a rendering's secrets that says that its objects may differ in any way from the real ones.
const Unknown = StandIn + "unknown0"

type state struct {
	// root has no links.
	root      string
	enforcing atomic.Bool
	learnt    sync.Map
}

var current atomic.Pointer[state]

// Begin confines the process to the files below root, for good.
func Begin(root string) error {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	current.Store(&state{root: root})
	// These stop a library that would fetch by itself, as Kustomize does with an entry whose key is in other case.
	http.DefaultTransport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a preview does not fetch this")
	}}
	return os.Setenv("GIT_ALLOW_PROTOCOL", "none")
}

// Enforce ends the rendering of the trusted input.
func Enforce() { current.Load().enforcing.Store(true) }

// Active reports a process that is confined.
func Active() bool { return current.Load() != nil }

// Allows reports whether the trusted input has asked the same. Use has all that tells one such request from another.
func Allows(use ...any) bool {
	s := current.Load()
	if s == nil {
		return true
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%#v", use))
	if !s.enforcing.Load() {
		s.learnt.Store(key, true)
	}
	_, learnt := s.learnt.Load(key)
	return learnt
}
