package sops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
)

const (
	serviceTimeout = 30 * time.Second
	// pgpTimeout leaves time to type a passphrase, or to touch a card.
	pgpTimeout = 2 * time.Minute
	// maxWrapped is several times what the largest master keys make of a data key.
	maxWrapped = 16 << 10
)

var (
	// ErrDamaged says that a key's entry is not as SOPS writes it.
	ErrDamaged = errors.New("its entry in the sops metadata is damaged; restore the file")
	// ErrUnsupported says that nothing here reads a kind of key.
	ErrUnsupported = errors.New(`such keys are not supported; add another with "sops rotate", or decrypt it first with "sops decrypt"`)
)

// A KeyService returns what a key of any kind but age wraps. It may be called concurrently.
// Its errors are shown, so each is one line with a cause and a next step, and holds no credential.
// One that says nothing of the key is marked as an outage.
type KeyService func(ctx context.Context, key Key) ([]byte, error)

// A keyring has the keys of one run, and remembers the key service's answers, good or bad.
type keyring struct {
	age     func() *ageKeys
	service KeyService

	answers sync.Map // *answer, by all of a key's fields
	silent  sync.Map // the error of each server that timed out
}

type answer struct {
	turn  chan struct{} // a lock that a caller can stop waiting for
	known bool
	plain []byte
	err   error
}

type keyringKey struct{}

// WithKeys starts a run. Under the result, [Decrypt] also has the keys of service, and asks for each only once.
func WithKeys(ctx context.Context, service KeyService) context.Context {
	return context.WithValue(ctx, keyringKey{}, newKeyring(service))
}

// Renew starts another run with the same service, for a process that outlives its keys and the service's failures.
func Renew(ctx context.Context) context.Context { return WithKeys(ctx, keyringOf(ctx).service) }

func newKeyring(service KeyService) *keyring {
	return &keyring{age: sync.OnceValue(loadAgeKeys), service: service}
}

func keyringOf(ctx context.Context) *keyring {
	if r, ok := ctx.Value(keyringKey{}).(*keyring); ok {
		return r
	}
	return newKeyring(nil)
}

func (r *keyring) unwrap(ctx context.Context, key Key) ([]byte, error) {
	switch {
	case key.Kind == Age:
		return r.age().unwrap(key)
	case r.service == nil:
		return nil, ErrUnsupported
	case key.Wrapped == "" || len(key.Wrapped) > maxWrapped:
		return nil, ErrDamaged
	}
	if err := checkListed(ctx, key); err != nil {
		return nil, err
	}
	stored, _ := r.answers.LoadOrStore(fmt.Sprintf("%#v", key), &answer{turn: make(chan struct{}, 1)})
	a := stored.(*answer)
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !a.known {
		a.plain, a.err = r.ask(ctx, key)
		// That one caller gave up is no answer for the others.
		a.known = a.err == nil || ctx.Err() == nil
	}
	return a.plain, a.err
}

// ask waits for a silent server only once, or each file would add its timeout to the run.
func (r *keyring) ask(ctx context.Context, key Key) ([]byte, error) {
	if err, ok := r.silent.Load(server(key)); ok {
		return nil, err.(error)
	}
	timeout, advice := serviceTimeout, "check the network, and the service's health"
	if key.Kind == PGP {
		timeout, advice = pgpTimeout, "unlock the key in gpg-agent first"
	}
	silence := outage.Mark(fmt.Errorf("no answer came within %d s; %s", timeout/time.Second, advice))
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, silence)
	defer cancel()

	// Not every way to find credentials heeds a context, and some clients panic at a malformed reply.
	done := make(chan answer, 1)
	go func() {
		a := answer{err: errors.New("the service's answer was malformed; check its address")}
		defer func() {
			_ = recover()
			done <- a
		}()
		a.plain, a.err = r.service(ctx, key)
	}()
	select {
	case a := <-done:
		if a.err == nil || ctx.Err() == nil {
			return a.plain, a.err
		}
	case <-ctx.Done():
	}
	if errors.Is(context.Cause(ctx), silence) {
		r.silent.Store(server(key), silence)
	}
	return nil, context.Cause(ctx)
}

// server tells apart what can fail alone.
func server(key Key) string {
	switch key.Kind {
	case PGP:
		// One key may wait for a passphrase while another needs none.
		return key.String()
	case AWS:
		_, rest, _ := strings.Cut(key.ARN, ":kms:")
		region, _, _ := strings.Cut(rest, ":")
		return key.Kind.String() + region
	}
	return key.Kind.String() + key.VaultAddress + key.VaultURL
}
