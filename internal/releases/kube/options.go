package kube

import (
	"cmp"
	"context"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/wait"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Defaults and limits of [Options].
const (
	DefaultTimeout     = wait.DefaultTimeout
	DefaultSettle      = wait.DefaultSettle
	DefaultGrace       = wait.DefaultGrace
	DefaultLockTTL     = state.DefaultTTL
	DefaultHistory     = state.DefaultHistory
	MaxHistory         = state.MaxHistory
	DefaultConcurrency = 32
	defaultPatience    = 30 * time.Second
)

// NoSettling is the [Options.Settle] that believes the first good verdict.
const NoSettling time.Duration = -1

// Options adjust the operations on a release. Zero values mean the defaults.
type Options struct {
	Actor string
	// Wording words the remedies in messages, some of which are stored or passed on as text.
	Wording remedy.Wording
	// UserKey, if set, encrypts a saved plan for which the cluster has no key.
	UserKey UserKey

	Adopt, Atomic, Detach, PruneFirst bool
	CreateNamespace, AllowEmpty       bool
	NoHooks                           bool
	// NamespaceMetadata is the JSON of the labels and annotations for a namespace that CreateNamespace makes.
	NamespaceMetadata string
	// TakeFrom, if set, picks the releases whose objects may be taken over without Adopt.
	TakeFrom func(release.OwnedBy) bool
	// TakingOver plans over a Helm release of the same name as if that had been migrated, and takes the fields
	// that a GitOps controller has on shared objects. The caller sees to it that the controller is stopped.
	TakingOver bool
	// HelmStorage is the namespace of Helm's records, and HelmManager the field manager that an eject gives
	// the objects to. Flux's differ from Helm's own.
	HelmStorage, HelmManager string
	// OnlyInstall and OnlyUpgrade refuse a release that is, or is not, installed.
	OnlyInstall, OnlyUpgrade bool
	// KeepHistory lets an uninstall be rolled back.
	KeepHistory bool
	// OverrideFreeze lets a change into a frozen cluster.
	OverrideFreeze bool
	// Lean suits one of very many small releases, none of them Helm's. It keeps a
	// small record inside the head, makes no dry run of a first install that a
	// revert could take back whole, and looks at pods later.
	Lean bool
	// Requires lists the releases that must be deployed before this one is applied.
	// An empty namespace means this release's.
	Requires []release.OwnedBy

	// Timeout is how long a change, its revert or its pruning may go without progress.
	// It also bounds the wait for the lock.
	Timeout time.Duration
	Grace   time.Duration
	// Settle is how long a container without a readiness probe must stay up, or [NoSettling].
	Settle  time.Duration
	LockTTL time.Duration
	// Patience is how long a failing request is retried under the lock.
	Patience    time.Duration
	History     int
	Concurrency int

	// Progress may be called from several goroutines at once.
	Progress Progress
	// Blocked, if set, is told of each holder of the lock that is waited for, in place of a note to Progress.
	Blocked func(holder string)
	// Confirm, if set, is asked before a plan that deletes is carried out.
	Confirm func(*Plan) error
	// Admit, if set, is asked about each plan in place of Confirm. The one that is carried out is then made under the lock.
	Admit func(*Plan) error
	// Fence, if set, is called under the lock before any write, and its error stops
	// the change. A run with nothing to do then locks too, to shut out an earlier
	// one that has passed its own fence and been paused.
	Fence func() error
	// Health, if set, is told each verdict of a wait, from several goroutines.
	Health func(release.OwnerRef, health.Report)
	// Dependents, if set, acts on what uses the release's objects. It is part of each
	// verification, a revert's included, so it must be safe to repeat.
	Dependents func(context.Context, *client.Client) error
	// Abandon stops all work at once when it is closed, leaving the journal.
	Abandon <-chan struct{}

	// inline keeps a small record inside the head, as Lean does.
	inline bool
}

func (o Options) withDefaults() Options {
	o.Timeout, o.Grace = cmp.Or(o.Timeout, DefaultTimeout), cmp.Or(o.Grace, DefaultGrace)
	o.LockTTL, o.Patience = cmp.Or(o.LockTTL, DefaultLockTTL), cmp.Or(o.Patience, min(defaultPatience, o.Timeout))
	o.Settle, o.Concurrency = cmp.Or(o.Settle, DefaultSettle), cmp.Or(o.Concurrency, DefaultConcurrency)
	if o.Progress == nil {
		o.Progress = silent{}
	}
	return o
}

// Progress is told what an operation is doing.
type Progress interface {
	Event(release.Event)
	// Waiting reports how many objects are not yet healthy, and one of them.
	Waiting(pending int, example string)
	Note(text string)
}

type silent struct{}

func (silent) Event(release.Event) {}
func (silent) Waiting(int, string) {}
func (silent) Note(string)         {}
