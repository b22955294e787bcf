// Package inspect reads records and ledgers as they are stored, for deploy's callers who report on a cluster that they dial.
package inspect

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// Stack follows the ledger that a cluster has of a stack, and needs no file.
type Stack struct{ home *state.StackHome }

// NewStack sends no request.
func NewStack(c *client.Client, namespace, name string) *Stack {
	return &Stack{state.NewStackHome(c, namespace, name)}
}

// Ledger is empty unless the cluster has been the stack's home. It reads again only the revisions whose members have changed.
func (i *Stack) Ledger(ctx context.Context) (*releases.Ledger, error) {
	ledger, err := i.home.Load(ctx, nil)
	if err != nil || ledger.Version == "" {
		return ledger, err
	}
	return ledger, i.home.Damage()
}

// Locked is [Release.Locked] for the stack's lock.
func (i *Stack) Locked(ctx context.Context) bool {
	lock, err := i.home.LockState(ctx, state.AtOnce)
	return err == nil && lock == state.LockHeld
}

// Release is one reading of a member's record, for a reporter that then asks only for what it lacks.
// Nothing in it is redacted.
type Release struct {
	// Latest is nil if there is no such release.
	Latest  *release.Release
	History []release.Release

	rel   *kube.Release
	store *state.Store
	home  *state.Home
}

// Read may return what is left of a damaged record with the error.
func Read(ctx context.Context, rel *kube.Release, home *state.Home) (*Release, error) {
	i := &Release{rel: rel, store: rel.Stored(), home: home}
	return i, i.load(ctx)
}

func (i *Release) load(ctx context.Context) error {
	err := i.store.Load(ctx)
	i.Latest, i.History = i.store.Latest(), i.store.History()
	return err
}

// Running reports a process that is at work on what is unfinished. It may bring Latest and History up to date.
func (i *Release) Running(ctx context.Context) (bool, error) {
	if i.Latest == nil || !i.Latest.Unfinished() {
		return false, nil
	} else if i.Locked(ctx) {
		return true, nil
	}
	// It may have finished, and released its lock, since the first reading.
	return false, i.load(ctx)
}

// Locked reports a lock that is being renewed. A reader without rights to Leases sees none.
func (i *Release) Locked(ctx context.Context) bool {
	alive, _ := i.store.Alive(ctx)
	return alive
}

// Ledger is empty unless the cluster has been a fleet's home.
func (i *Release) Ledger(ctx context.Context) (*releases.Ledger, error) {
	return i.home.Load(ctx, nil)
}

// Input returns what a revision was made from.
func (i *Release) Input(ctx context.Context, revision int) (record.Input, error) {
	return i.rel.Get(ctx, revision)
}

// Status judges the objects.
func (i *Release) Status(ctx context.Context) (*kube.Status, error) { return i.rel.Status(ctx) }

// Drift compares the objects with the record.
func (i *Release) Drift(ctx context.Context) (*planner.Drift, error) { return i.rel.Drift(ctx) }
