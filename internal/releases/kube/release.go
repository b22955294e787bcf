package kube

import (
	"cmp"
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/applier"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/wait"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Release is a handle on one release, installed or not. It runs one operation
// at a time.
type Release struct {
	Options
	owner  release.OwnedBy
	client *client.Client
	record *record.Store
	// interrupted is set once this handle has undone an unfinished change.
	interrupted bool
	// migrating makes a change take objects as they are, without applying them.
	migrating bool
	// locked is set once a change has the lock.
	locked bool
	// inFleet is set on any member, ledger on a fleet's, and siblings on a stack's.
	inFleet  bool
	ledger   *state.Home
	siblings *applier.Siblings
	// These are what a stack tells the planner.
	ahead  []*planner.Planner
	yields map[release.OwnerRef]release.OwnedBy
	leaves func(release.OwnedBy) bool
	// reviewing is set for a plan that is only shown or saved.
	reviewing bool

	// mended is set once this handle has saved a rebuilt record.
	mended bool
	// revising makes a plan add a revision, even if no object changes.
	revising bool
	// These are what the last search could not do, and what it found and did not take up.
	searchWarnings []string
	unrecorded     []release.OwnerRef
}

// Release checks the names, and sends no request.
func (c *Cluster) Release(namespace, name string, o Options) (*Release, error) {
	if err := errors.Join(release.ValidateName(name), kinds.ValidateNamespace(namespace)); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	o.HelmStorage, o.HelmManager = cmp.Or(o.HelmStorage, namespace), cmp.Or(o.HelmManager, "helm")
	owner := release.OwnedBy{Release: name, Namespace: namespace}
	keep := state.Retention{Revisions: o.History, AfterUninstall: o.KeepHistory, Inline: o.Lean || o.inline}
	return &Release{Options: o, owner: owner, client: c.client, record: record.New(c.client, owner, keep, o.Wording)}, nil
}

// Exists reports whether the release had a head when it was last read. Without
// one, nobody has taken its lock.
func (r *Release) Exists() bool { return r.record.Exists() }

// Stored is the record as it is stored, for a reader that mends and redacts nothing.
func (r *Release) Stored() *state.Store { return r.record.Store }

func (r *Release) engine(lookup release.LiveLookup) *release.Engine {
	return &release.Engine{Records: r.record, Live: lookup, Concurrency: r.Concurrency, Bound: r.bound, Observe: r.Progress.Event}
}

// bound gives work the timeout, which each write starts afresh.
func (r *Release) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return r.client.WithIdleTimeout(ctx, r.Timeout, wait.TimeoutError(r.Timeout))
}

func (r *Release) notFound() error {
	return r.Wording.Errorf("%w: there is no %s in namespace %s; see %s",
		release.ErrNotFound, r.owner.Release, r.owner.Namespace, remedy.List)
}

// load returns the latest record, which must exist.
func (r *Release) load(ctx context.Context) (*release.Release, error) {
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	if latest := r.record.Latest(); latest != nil {
		return latest, nil
	}
	return nil, r.notFound()
}

func (r *Release) newPlanner() *planner.Planner {
	// Whoever resumes a rollout does not know what moves, and would delete that before it is taken.
	pruneFirst := r.PruneFirst && len(r.yields) == 0
	return planner.New(planner.Options{Client: r.client, Record: r.record, Actor: r.Actor, Concurrency: r.Concurrency,
		Adopt: r.Adopt, Atomic: r.Atomic, Detach: r.Detach, PruneFirst: pruneFirst, CreateNamespace: r.CreateNamespace,
		AllowEmpty: r.AllowEmpty, NoHooks: r.NoHooks, Lean: r.Lean, TakeFrom: r.TakeFrom,
		Migrating: r.migrating, TakingOver: r.TakingOver, InFleet: r.inFleet, InStack: r.siblings != nil, Revising: r.revising,
		Ahead: r.ahead, Yields: r.yields, Leaves: r.leaves, Reviewing: r.reviewing})
}

// newApplier carries out what p has planned. The lock is nil when there is nothing to write.
func (r *Release) newApplier(p *planner.Planner, lock *state.Lock) *applier.Applier {
	// A member's client has more patience once it holds the lock.
	p.Client = r.client
	return applier.New(p, lock, applier.Options{Timeout: r.Timeout, Grace: r.Grace, Settle: r.Settle,
		Progress: r.Progress, Health: r.Health, Dependents: r.Dependents, Siblings: r.siblings})
}
