package deploy

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// RecordName names the record of a release, or the ledger of a stack.
type RecordName = state.RecordName

// Versions gives a text for each release and stack of a namespace, or of all, that changes with its record.
func (c *Cluster) Versions(ctx context.Context, namespace string) (map[RecordName]string, error) {
	if c.IsTarget() {
		return nil, c.errTarget()
	}
	return state.Versions(ctx, c.Client(), namespace)
}

// ID is how a ledger knows a cluster that is dialled.
func (c *Cluster) ID(ctx context.Context) (string, error) { return c.kube.ID(ctx) }

// StackInspection follows the ledger that a cluster has of a stack, and needs no file.
type StackInspection struct{ home *state.StackHome }

// InspectStack sends no request. It is not for a target.
func (c *Cluster) InspectStack(namespace, name string) *StackInspection {
	return &StackInspection{state.NewStackHome(c.Client(), namespace, name)}
}

// Ledger is empty unless the cluster has been the stack's home. It reads again only the revisions whose members have changed.
func (i *StackInspection) Ledger(ctx context.Context) (*releases.Ledger, error) {
	ledger, err := i.home.Load(ctx, nil)
	if err != nil || ledger.Version == "" {
		return ledger, err
	}
	return ledger, i.home.Damage()
}

// Locked is [Inspection.Locked] for the stack's lock.
func (i *StackInspection) Locked(ctx context.Context) bool {
	lock, err := i.home.LockState(ctx, state.AtOnce)
	return err == nil && lock == state.LockHeld
}

// Inspection is one reading of a member's record, for a reporter that then asks only for what it lacks.
// Nothing in it is redacted.
type Inspection struct {
	// Latest is nil if there is no such release.
	Latest  *release.Release
	History []release.Release

	rel   *kube.Release
	store *state.Store
	home  *state.Home
}

// Inspect reads a lone cluster's record as it is stored, and waits for nothing.
func (d *Deployment) Inspect(ctx context.Context) (*Inspection, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	i := &Inspection{rel: rel, store: rel.Stored(), home: state.NewHome(d.Clusters[0].Client(), d.Namespace, d.Name)}
	return i, i.load(ctx)
}

func (i *Inspection) load(ctx context.Context) error {
	err := i.store.Load(ctx)
	i.Latest, i.History = i.store.Latest(), i.store.History()
	return err
}

// Running reports a process that is at work on what is unfinished. It may bring Latest and History up to date.
func (i *Inspection) Running(ctx context.Context) (bool, error) {
	if i.Latest == nil || !i.Latest.Unfinished() {
		return false, nil
	} else if i.Locked(ctx) {
		return true, nil
	}
	// It may have finished, and released its lock, since the first reading.
	return false, i.load(ctx)
}

// Locked reports a lock that is being renewed. A reader without rights to Leases sees none.
func (i *Inspection) Locked(ctx context.Context) bool {
	alive, _ := i.store.Alive(ctx)
	return alive
}

// Ledger is empty unless the cluster has been a fleet's home.
func (i *Inspection) Ledger(ctx context.Context) (*releases.Ledger, error) {
	return i.home.Load(ctx, nil)
}

// Input returns what a revision was made from.
func (i *Inspection) Input(ctx context.Context, revision int) (Input, error) {
	return i.rel.Get(ctx, revision)
}

// Status judges the objects.
func (i *Inspection) Status(ctx context.Context) (*ReleaseStatus, error) { return i.rel.Status(ctx) }

// Drift compares the objects with the record.
func (i *Inspection) Drift(ctx context.Context) (*ReleaseDrift, error) { return i.rel.Drift(ctx) }
