package kube

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// Home returns the member that keeps the ledger and the stack's lock, if this cluster is the home.
func (s *Stack) Home() *StackHome { return &StackHome{stack: s} }

// StackHome is a [releases.Member] of no release.
type StackHome struct {
	stack  *Stack
	looked bool
}

func (h *StackHome) Name() string { return h.stack.cluster }

func (h *StackHome) State() releases.State {
	return releases.State{ID: releases.HomeID(h.stack.ID(), h.stack.name.String())}
}

func (h *StackHome) Home() releases.Home { return reachableHome{Home: h.stack.ledger} }

func (h *StackHome) Look(ctx context.Context) error {
	if h.looked {
		return marked(h.stack.reach(ctx))
	}
	h.looked = true
	return marked(h.stack.reachedAtFirst())
}

// Lock creates the ledger's namespace if it is missing.
func (h *StackHome) Lock(ctx context.Context) error {
	s := h.stack
	err := s.ledger.Lock(ctx, s.options.lockOptions())
	if resource, _ := client.Missing(err); resource == client.Namespaces.Plural {
		if err = createNamespace(ctx, s.direct, s.name.Namespace, "", nil); err == nil {
			err = s.ledger.Lock(ctx, s.options.lockOptions())
		}
	}
	return marked(err)
}

func (h *StackHome) Unlock(bool) { h.stack.ledger.Unlock() }

var errNoPart = errors.New("a stack's home has no part in a change")

func (*StackHome) Plan(context.Context) (releases.Proposal, error) {
	return releases.Proposal{}, errNoPart
}
func (*StackHome) Enlist(context.Context, release.FleetChange) error { return errNoPart }
func (*StackHome) Stage(context.Context) error                       { return errNoPart }
func (*StackHome) Check(context.Context) error                       { return errNoPart }
func (*StackHome) Settle(context.Context, releases.Verdict) error    { return errNoPart }

// User implements [rollout.Authenticator].
func (h *StackHome) User(ctx context.Context) (string, error) { return userOf(ctx, h.stack.direct) }

// Running is [Release.Running] for the stack's lock.
func (h *StackHome) Running(ctx context.Context, certain bool) (bool, error) {
	lock, err := h.stack.ledger.LockState(ctx, certaintyOf(certain))
	if err != nil {
		return false, fmt.Errorf("read the stack's lock: %w", err)
	}
	return lock == state.LockHeld, nil
}

// LedgerDamage says what is wrong with the ledger that was last read here, or is nil.
func (h *StackHome) LedgerDamage() error { return h.stack.ledger.Damage() }
