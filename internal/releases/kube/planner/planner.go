// Package planner sets a source beside the record and the cluster. It asks the server by
// dry runs what would change or be refused, and finds drift. It writes nothing.
package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/inuse"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// Options say what is planned, and how.
type Options struct {
	Client      *client.Client
	Record      *record.Store
	Actor       string
	Concurrency int

	// These are those of the release's options.
	Adopt, Atomic, Detach, PruneFirst, CreateNamespace, AllowEmpty, NoHooks, Lean bool
	TakeFrom                                                                      func(release.OwnedBy) bool

	// Migrating takes objects as they are, without applying them.
	Migrating bool
	// TakingOver is that of the release's options.
	TakingOver bool
	// InFleet lets a plan take over from an undecided revision.
	InFleet, InStack bool
	// Revising adds a revision, even if no object changes.
	Revising bool
	// Ahead has the plans of the releases that this one needs, and that are applied before it.
	Ahead []*Planner
	// Yields has the objects that leave this release for another of its stack.
	Yields map[release.OwnerRef]release.OwnedBy
	// Leaves, if set, picks the other releases that the same change uninstalls.
	Leaves func(release.OwnedBy) bool
	// Reviewing is for a plan that someone else may apply, so a dry run that its author may not make is no fault.
	Reviewing bool
}

// Planner is what one plan knows: the objects that are wanted or recorded, how
// they stand in the cluster, and what is wrong. It is filled by resolve,
// include, read and validate, in that order.
type Planner struct {
	Options
	owner release.OwnedBy
	Items map[release.OwnerRef]*managed.Item
	// Wanted keeps the source's order.
	Wanted []*managed.Item
	// Hooks are not among the items, as one may have an item's name.
	Hooks []*managed.Item
	Input record.Input
	// firstWave is the lowest sync wave, and at most 0.
	firstWave int
	// revision is the one that is planned.
	revision int
	// sound is set if every object of the source was understood.
	sound bool
	// MakeNamespace is set when the release's namespace must be created.
	MakeNamespace bool
	// findAdditions has dry runs list others' fields too, which only drift shows.
	findAdditions bool

	Usage   inuse.Finder
	makers  func() map[string][]*managed.Item
	defined func() map[typeKey]definition
	earlier struct {
		read sync.Once
		// objects has the sources of the revision in place, by kind, namespace and name.
		objects map[[3]string][]byte
	}

	mu       sync.Mutex
	faults   textfile.Faults
	warnings map[string]bool
	// missingNamespaces holds those that a dry run found absent.
	missingNamespaces sync.Map
}

// New sends no request.
func New(o Options) *Planner {
	p := &Planner{Options: o, owner: o.Record.Owner, Items: map[release.OwnerRef]*managed.Item{}, warnings: map[string]bool{}}
	p.makers, p.Usage.Record = sync.OnceValue(p.findMakers), o.Record
	p.defined = sync.OnceValue(func() map[typeKey]definition { return definedTypes(p.Input.Objects) })
	return p
}

func (p *Planner) fault(f textfile.Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.Cause = p.Record.Redact(p.Record.Wording.Text(f.Cause, remedy.Remedy{Action: f.Remedy}))
	p.faults = append(p.faults, f)
}

func (p *Planner) warn(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings[fmt.Sprintf(format, args...)] = true
}

func (p *Planner) SortedWarnings() []string {
	warnings := slices.Sorted(maps.Keys(p.warnings))
	for i, warning := range warnings {
		warnings[i] = p.Record.Redact(warning)
	}
	return warnings
}

// err returns every fault as one error, in the order of the source.
func (p *Planner) err() error {
	if len(p.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(p.faults, func(a, b textfile.Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Object, b.Object))
	})
	return p.faults
}

// Lookup implements [release.LiveLookup] from what was read.
func (p *Planner) Lookup(ref release.OwnerRef) (release.LiveState, error) {
	it := p.Items[ref]
	if it == nil {
		return release.LiveState{}, errors.New("it was not read")
	}
	if it.Source != nil && it.Expired() {
		return release.LiveState{Exists: true, OwnedBy: &p.owner, Content: release.ContentMatches}, nil
	}
	l := it.Live.Load()
	if it.Unread != nil || l == nil {
		return release.LiveState{}, it.Unread
	}
	state := release.LiveState{
		Exists: true, OwnedBy: l.Owner, Content: it.Content, Reclaim: l.Reclaim, InUse: it.InUse, Keep: it.Holds,
		KeepOnChange: l.KeptBy("Prune"), KeepOnUninstall: l.KeptBy("Delete"),
		Unstamped: l.Owner == nil && l.SameObjectAs(it.Holding.Receipt), Unclaimed: it.Unclaimed(l) || p.mayTake(l),
	}
	if it.Source == nil && slices.ContainsFunc(p.Hooks, func(hook *managed.Item) bool { return hook.Ref == ref }) {
		state.Keep = "it has become a hook"
	}
	if taker, moves := p.Yields[ref]; moves && it.Source == nil {
		state.OwnedBy = &taker
	}
	return state, nil
}

func (p *Planner) mayTake(l *managed.Live) bool {
	return l.Owner != nil && p.TakeFrom != nil && p.TakeFrom(*l.Owner)
}

// ours reports whether the live object may be written without [Options.Adopt].
func (p *Planner) ours(it *managed.Item, l *managed.Live) bool {
	return l.StampedBy(p.owner) || l.Owner == nil && it.Known() && l.SameObjectAs(it.Holding.Receipt)
}

// wants reports whether the source, or that of a release ahead of it, has an object for which match holds.
func (p *Planner) wants(match func(*managed.Item) bool) bool {
	return slices.ContainsFunc(p.Wanted, match) || slices.ContainsFunc(p.Hooks, match) ||
		slices.ContainsFunc(p.Ahead, func(ahead *Planner) bool { return slices.ContainsFunc(ahead.Wanted, match) })
}

func (p *Planner) HasWebhook() bool {
	return p.wants(func(it *managed.Item) bool { return it.Ref.Group == kinds.GroupAdmission })
}

func (p *Planner) resources() []release.DesiredResource {
	resources := make([]release.DesiredResource, len(p.Wanted))
	for i, it := range p.Wanted {
		resources[i] = release.DesiredResource{
			Ref: it.Ref, ContentHash: it.Hash, Content: it.Source.JSON, DependsOn: it.Deps,
			Stage: it.SyncWave*release.SyncWaveStages + p.stage(it), Reference: it.Source.Definition,
		}
	}
	return resources
}

// MayWrite reports a live object that is ours, or that the options let us take.
func (p *Planner) MayWrite(it *managed.Item, l *managed.Live) bool {
	return it.Shared || p.Adopt || p.mayTake(l) || p.ours(it, l)
}

// recallOldSide learns the secrets that the old side of a diff may hold. If a revision
// cannot be read, redactChanges shows nothing of that side.
func (p *Planner) recallOldSide(ctx context.Context) {
	_ = p.Record.RecallLive(ctx)
	var secrets []manifest.Object
	for _, it := range p.Items {
		if l := it.Live.Load(); l != nil && kinds.Of(it.Ref) == "Secret" && (it.Source == nil || len(it.Diff) > 0) {
			secrets = append(secrets, manifest.Object{Kind: it.Ref.Kind, Name: it.Ref.Name, JSON: l.Raw})
		}
	}
	p.Record.NoteLive(secrets)
}
