package rollout

import (
	"context"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// StandIn takes the place of a home that is out of reach, for members that only carry out what it has decided.
// It has the home's ID and as much of its ledger as concerns them, in memory, and no part in a change.
func StandIn(id string, ledger *releases.Ledger) releases.Member {
	s := &standIn{id: id}
	s.ledger.Store(ledger)
	return s
}

type standIn struct {
	id     string
	ledger atomic.Pointer[releases.Ledger]
}

func (*standIn) Name() string                                      { return "(home)" }
func (s *standIn) State() releases.State                           { return releases.State{ID: s.id} }
func (s *standIn) Home() releases.Home                             { return s }
func (*standIn) Look(context.Context) error                        { return nil }
func (*standIn) Lock(context.Context) error                        { return nil }
func (*standIn) Unlock(bool)                                       {}
func (*standIn) Enlist(context.Context, release.FleetChange) error { return nil }
func (*standIn) Stage(context.Context) error                       { return nil }
func (*standIn) Check(context.Context) error                       { return nil }
func (*standIn) Settle(context.Context, releases.Verdict) error    { return nil }

func (*standIn) Plan(context.Context) (releases.Proposal, error) {
	return releases.Proposal{Quiet: true}, nil
}

func (s *standIn) Load(context.Context, *releases.Ledger) (*releases.Ledger, error) {
	return s.ledger.Load(), nil
}

func (s *standIn) Swap(_ context.Context, ledger *releases.Ledger) error {
	if before := s.ledger.Load(); before.Serial+1 != ledger.Serial || !s.ledger.CompareAndSwap(before, ledger) {
		return releases.ErrConflict
	}
	return nil
}
