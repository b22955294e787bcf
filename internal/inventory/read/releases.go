package read

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// refreshes bounds the unchanged releases that one listing reads again.
	refreshes   = 8
	readers     = 4
	maxWarnings = 20
	// noLedger stands for the version of a stack that has only a follower.
	noLedger = "none"
)

// entry is the last reading of a release, or of a stack.
type entry struct {
	// version is that of its record, at the listing before the reading.
	version string
	readAt  time.Time
	// detail is nil if it has no revision, or if its record could not be read, as fault then says.
	detail *inventory.ReleaseDetail
	fault  error
	past   *past
	// stack is in place of detail, for a stack.
	stack  *inventory.StackDetail
	ledger *deploy.StackInspection
}

// due reports whether a release may have changed though its record has not.
func (e entry) due(now time.Time, refresh time.Duration) bool {
	old := now.Sub(e.readAt) >= refresh
	if e.stack != nil {
		// A follower comes, goes and refuses commits without a word in the ledger.
		return e.stack.Stack.Rollout.Running || e.stack.Stack.Follower != nil || old
	} else if e.fault != nil || e.detail == nil {
		return (e.fault != nil || e.version == noLedger) && old
	}
	r := e.detail.Release
	return r.Running || r.Rollout != nil && r.Rollout.Running || r.Health == inventory.Progressing || r.Health != "" && old
}

// Releases costs one list of metadata, and a reading of each release whose record has changed.
// Of the others, it reads a few that are due, those that have waited longest first.
func (t *Tracker) Releases(ctx context.Context) (*inventory.Releases, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	versions, limited, err := t.versions(ctx)
	if err != nil {
		return nil, err
	}
	t.readWhole(ctx)
	for _, stack := range t.whole.followed {
		// Until it has a ledger, only its follower tells of it.
		name := record(stack.Namespace, stack.Release, true)
		versions[name] = cmp.Or(versions[name], noLedger)
	}
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, name := range t.toRead(versions) {
		group.Go(func() error {
			e := t.read(reading, name, t.options.ForHub)
			if client.IsClusterWide(reading, e.fault) {
				return e.fault
			}
			e.version = versions[name]
			t.mu.Lock()
			defer t.mu.Unlock()
			t.known[name] = e
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	list := t.list(limited)
	if err := t.addWhole(ctx, list); err != nil {
		return nil, err
	}
	return list, nil
}

// toRead also forgets the releases that have gone.
func (t *Tracker) toRead(versions map[deploy.RecordName]string) (changed []deploy.RecordName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.known, func(name deploy.RecordName, _ entry) bool { _, exists := versions[name]; return !exists })
	var due []deploy.RecordName
	now := t.options.Now()
	for name, version := range versions {
		// A stack does not queue behind its members, which are due whenever it is.
		if e := t.known[name]; e.version != version || name.Stack && e.due(now, t.options.Refresh) {
			changed = append(changed, name)
		} else if e.due(now, t.options.Refresh) {
			due = append(due, name)
		}
	}
	slices.SortFunc(due, func(a, b deploy.RecordName) int { return t.known[a].readAt.Compare(t.known[b].readAt) })
	return append(changed, due[:min(len(due), refreshes)]...)
}

func (t *Tracker) list(warnings []string) *inventory.Releases {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := &inventory.Releases{Items: []inventory.Release{}, Warnings: warnings}
	for _, name := range slices.SortedFunc(maps.Keys(t.known), func(a, b deploy.RecordName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Release, b.Release))
	}) {
		if e := t.known[name]; e.stack != nil {
			list.Stacks = append(list.Stacks, e.stack.Stack)
		} else if e.fault != nil && name.Stack {
			list.Warnings = append(list.Warnings, clip(fmt.Sprintf("stack %s cannot be read: %v", name.OwnedBy, e.fault), maxLine))
		} else if e.fault != nil {
			list.Unreadable++
			list.Warnings = append(list.Warnings, clip(fmt.Sprintf("release %s cannot be read: %v", name.OwnedBy, e.fault), maxLine))
		} else if e.detail != nil && e.detail.Release.Status != string(release.StatusUninstalled) {
			list.Items = append(list.Items, e.detail.Release)
			if list.CheckedAt.IsZero() || e.readAt.Before(list.CheckedAt) {
				list.CheckedAt = e.readAt
			}
		}
	}
	list.Warnings = prose.First(list.Warnings, maxWarnings)
	return list
}

// Release reads one release afresh. The error for one that does not exist is a [release.ErrNotFound].
func (t *Tracker) Release(ctx context.Context, namespace, name string) (*inventory.ReleaseDetail, error) {
	e, err := t.afresh(ctx, record(namespace, name, false))
	return e.detail, err
}

// Stack is Release for a stack whose home the cluster is.
func (t *Tracker) Stack(ctx context.Context, namespace, name string) (*inventory.StackDetail, error) {
	e, err := t.afresh(ctx, record(namespace, name, true))
	return e.stack, err
}

func (t *Tracker) afresh(ctx context.Context, name deploy.RecordName) (entry, error) {
	e := t.read(ctx, name, true)
	if e.fault != nil {
		return entry{}, e.fault
	} else if e.detail == nil && e.stack == nil {
		return e, fmt.Errorf("%w: there is no %s in namespace %s; see `lockstep list -A`", release.ErrNotFound, name.Release, name.Namespace)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e.version = t.known[name].version
	t.known[name] = e
	return e, nil
}

// Known gives the detail of a release of the last listing, without a request.
func (t *Tracker) Known(r inventory.Release) *inventory.ReleaseDetail {
	return t.entry(record(r.Namespace, r.Name, false)).detail
}

// KnownStack is Known for a stack.
func (t *Tracker) KnownStack(s inventory.Stack) *inventory.StackDetail {
	return t.entry(record(s.Namespace, s.Name, true)).stack
}

func (t *Tracker) entry(name deploy.RecordName) entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known[name]
}

func record(namespace, name string, stack bool) deploy.RecordName {
	return deploy.RecordName{OwnedBy: release.OwnedBy{Namespace: namespace, Release: name}, Stack: stack}
}
