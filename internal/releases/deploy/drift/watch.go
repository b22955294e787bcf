package drift

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// listPatience is how long a member waits for its watches to start, before it is compared without them.
const listPatience = time.Second

var errNotServed = errors.New("the cluster has no such kind")

// A scope is what one watch covers: a kind in a namespace, or in all.
type scope struct{ group, kind, namespace string }

// records stands for the Secrets that change with the members' records. No kind has a space in its name.
var records = scope{kind: "release records"}

func kindOf(ref release.OwnerRef) scope { return scope{group: ref.Group, kind: ref.Kind} }

func (s scope) in(namespace string) scope { return scope{s.group, s.kind, namespace} }

// A view is what the watches of a scope have seen. It outlasts them, so that the next one finds what changed in between.
type view struct {
	// objects is nil before the first list.
	objects map[release.OwnerRef]sighting
	// blind is set if a member may have been compared while nothing was watching.
	blind, warned bool
}

// A sighting is one object's metadata.
type sighting struct {
	// print changes with all but the status.
	print uint64
	// recordOf is set for a release's record.
	recordOf string
}

func sight(of scope, raw []byte) (release.OwnerRef, sighting) {
	var o struct {
		Metadata struct {
			Name, Namespace, UID, ResourceVersion, DeletionTimestamp string
			Generation                                               int64
			Labels, Annotations                                      map[string]string
			ManagedFields                                            []struct {
				Manager, Subresource, Time string
				FieldsV1                   json.RawMessage
			}
		}
	}
	// The client has parsed it.
	_ = json.Unmarshal(raw, &o)
	meta, hash, hasStatus := o.Metadata, fnv.New64a(), false
	_, _ = fmt.Fprintln(hash, meta.UID, meta.Generation, meta.DeletionTimestamp, meta.Labels, meta.Annotations)
	// Whoever changes a field takes it from its manager, which shows here even for a kind that has no generation.
	for _, entry := range meta.ManagedFields {
		if entry.Subresource == "status" {
			hasStatus = true
		} else {
			_, _ = fmt.Fprintf(hash, "%s %s %s\n", entry.Manager, entry.Time, entry.FieldsV1)
		}
	}
	if meta.Generation == 0 && !hasStatus {
		_, _ = fmt.Fprint(hash, meta.ResourceVersion)
	}
	ref := release.OwnerRef{Group: of.group, Kind: of.kind, Namespace: meta.Namespace, Name: meta.Name}
	return ref, sighting{hash.Sum64(), meta.Labels[state.LabelRelease]}
}

// A watch is that of one scope, in one session.
type watch struct {
	scope
	*view
	// started is closed once it has listed, or failed to.
	started chan struct{}
	// narrowed is set if each namespace must be watched by itself.
	narrowed atomic.Bool
}

// watchAll returns once the scopes are watched, so that no later change is missed.
func (s *session) watchAll(ctx context.Context, scopes map[scope]bool) {
	patience, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	await := func(w *watch) {
		select {
		case <-w.started:
		case <-patience.Done():
			s.mu.Lock()
			defer s.mu.Unlock()
			select {
			case <-w.started:
			default:
				w.blind = w.blind || w.objects == nil && ctx.Err() == nil
			}
		}
	}
	for of := range scopes {
		s.watch(ctx, of.in(""))
	}
	for of := range scopes {
		w := s.watch(ctx, of.in(""))
		await(w)
		if w.narrowed.Load() {
			await(s.watch(ctx, of))
		}
	}
}

func (s *session) watch(ctx context.Context, of scope) *watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches[of] == nil {
		if s.views[of] == nil {
			s.views[of] = &view{}
		}
		w := &watch{scope: of, view: s.views[of], started: make(chan struct{})}
		s.watches[of] = w
		s.tasks.Go(func() { s.run(ctx, w) })
	}
	return s.watches[of]
}

func (s *session) run(ctx context.Context, w *watch) {
	start := sync.OnceFunc(func() { close(w.started) })
	follower := client.Follower{
		Reset: func(items [][]byte) {
			now := make(map[release.OwnerRef]sighting, len(items))
			for _, raw := range items {
				ref, seen := sight(w.scope, raw)
				now[ref] = seen
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.reset(w, now)
			start()
		},
		Change: func(raw []byte, deleted bool) {
			ref, seen := sight(w.scope, raw)
			s.mu.Lock()
			defer s.mu.Unlock()
			if deleted || w.objects[ref] != seen {
				s.changed(ref, seen)
			}
			w.objects[ref] = seen
			if deleted {
				delete(w.objects, ref)
			}
		},
	}
	for failures, c := 1, s.client; ; failures, c = failures+1, s.client.Renewed() {
		began := time.Now()
		query, err := s.query(ctx, c, w.scope)
		if err == nil {
			err = c.Follow(ctx, query, "", follower)
		}
		if ctx.Err() != nil {
			return
		}
		w.narrowed.Store(client.IsForbidden(err) && query.Namespaced && w.namespace == "")
		s.mu.Lock()
		s.lost(w, err)
		start()
		s.mu.Unlock()
		if time.Since(began) > time.Minute {
			failures = 1
		}
		if w.narrowed.Load() || outage.Wait(ctx, failures) != nil {
			return
		}
	}
}

func (s *session) query(ctx context.Context, c *client.Client, of scope) (client.Query, error) {
	q := client.Query{Resource: client.Secrets, Namespace: of.namespace, Labels: state.HeadSelector, MetadataOnly: true}
	if of.in("") == records {
		return q, nil
	}
	resource, served, err := c.AnyVersion(ctx, of.group, of.kind)
	if err == nil && !served {
		err = errNotServed
	}
	q.Resource, q.Labels = resource, s.selector
	return q, err
}

// reset takes a list. Like lost and changed, it needs the mutex.
func (s *session) reset(w *watch, now map[release.OwnerRef]sighting) {
	if w.blind {
		s.wakeAll()
	}
	for ref, seen := range now {
		if w.objects != nil && w.objects[ref] != seen {
			s.changed(ref, seen)
		}
	}
	for ref, seen := range w.objects {
		if _, stays := now[ref]; !stays {
			s.changed(ref, seen)
		}
	}
	w.objects, w.blind = now, false
}

// lost takes the failure of a watch.
func (s *session) lost(w *watch, err error) {
	if w.narrowed.Load() {
		// Members that have relied on it must start their own.
		if w.objects != nil || w.blind || time.Since(s.began) > listPatience {
			s.wakeAll()
		}
		w.objects, w.blind = nil, false
		return
	}
	kindIsGone := errors.Is(err, errNotServed) || client.Code(err) == http.StatusNotFound
	if kindIsGone {
		w.blind = false
		s.reset(w, nil)
	} else if !w.warned {
		w.warned = true
		s.keeper.Log.Warn("cannot watch for drift", "cluster", s.name, "kind", w.kind, "namespace", w.namespace, "error", err)
	}
	// A list that works before each watch that is refused shows what has changed.
	w.blind = w.objects == nil || !client.IsForbidden(err)
}

func (s *session) changed(ref release.OwnerRef, seen sighting) {
	if kindOf(ref) == records {
		if m := s.members[release.OwnedBy{Namespace: ref.Namespace, Release: seen.recordOf}]; m != nil {
			m.rouse()
		}
	}
	for _, m := range s.holders[ref] {
		if !m.muted[ref] {
			m.rouse()
		}
	}
}
