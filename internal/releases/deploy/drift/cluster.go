package drift

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/upkeep"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// maxComparing is how many of a cluster's members are read at once.
	maxComparing = 4
	// thawPoll is how often a freeze is read while drift waits for its end. The right to watch it is not everyone's.
	thawPoll = 500 * time.Millisecond
)

// A cluster is what the keeper knows of one.
type cluster struct {
	keeper      *Keeper
	stack, name string

	mu      sync.Mutex
	members map[release.OwnedBy]*member
	// holders has the members of each object, since several may share one.
	holders map[release.OwnerRef][]*member
	views   map[scope]*view
}

func newCluster(k *Keeper, stack, name string) *cluster {
	return &cluster{keeper: k, stack: stack, name: name, members: map[release.OwnedBy]*member{},
		holders: map[release.OwnerRef][]*member{}, views: map[scope]*view{}}
}

// A session is a cluster for the length of one call of Keep.
type session struct {
	*cluster
	client *client.Client
	// permit, if set, waits for leave to repair a member. That lasts for as long as its context, or until done is called.
	permit func(context.Context, release.OwnedBy) (_ context.Context, done func(), _ error)
	// selector has the labels of the members' objects.
	selector  string
	began     time.Time
	tasks     sync.WaitGroup
	comparing chan struct{}

	// These are guarded by the cluster's mutex. frozen has the members that wait for a freeze to end.
	watches map[scope]*watch
	frozen  map[*member]bool
}

// keep is for a cluster that this process dials.
func (c *cluster) keep(ctx context.Context, own *deploy.Cluster, r *roster) {
	id, err := own.ID(ctx)
	for failures := 1; err != nil; failures++ {
		if failures == 1 && ctx.Err() == nil {
			c.keeper.Log.Warn("cannot watch for drift", "cluster", c.name, "error", err)
		}
		if outage.Wait(ctx, failures) != nil {
			return
		}
		id, err = own.ID(ctx)
	}
	c.adopt(r.in(c.name, id))
	c.session(own.Client(), r.options).keepAll(ctx)
}

func (c *cluster) session(through *client.Client, o deploy.Options) *session {
	for _, m := range c.members {
		m.record = upkeep.Release{Client: through, Owner: m.Owner, Actor: o.Actor, Wording: o.Wording,
			LockTTL: cmp.Or(o.LockTTL, deploy.DefaultLockTTL)}
	}
	selector := marks.SelectorForAny(marks.LabelRelease, slices.Collect(maps.Keys(c.members)))
	return &session{cluster: c, client: through, selector: selector, began: time.Now(), comparing: make(chan struct{}, maxComparing),
		watches: map[scope]*watch{}, frozen: map[*member]bool{}}
}

// keepAll returns once ctx has ended, or at once if there is no member.
func (s *session) keepAll(ctx context.Context) {
	for _, m := range s.members {
		s.tasks.Go(func() { m.keep(ctx, s) })
	}
	s.tasks.Wait()
}

// adopt makes these the members, and forgets the others. Nothing else of the cluster's may be running.
func (c *cluster) adopt(all []kept) {
	stays, watched := map[*member]bool{}, map[scope]bool{records: true}
	for _, own := range all {
		if own.Policy == releases.DriftIgnore {
			continue
		}
		m := c.member(own.Owner)
		if own != m.kept {
			m.next = time.Time{}
		}
		m.kept, stays[m] = own, true
		for _, ref := range m.refs {
			watched[kindOf(ref)] = true
		}
	}
	for _, m := range c.members {
		if !stays[m] {
			m.closeAll("the release is no longer watched")
			c.index(m, nil)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.members, func(_ release.OwnedBy, m *member) bool { return !stays[m] })
	maps.DeleteFunc(c.views, func(of scope, _ *view) bool { return !watched[of.in("")] })
}

func (c *cluster) member(owner release.OwnedBy) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members[owner] == nil {
		c.members[owner] = newMember(c, owner)
	}
	return c.members[owner]
}

// index has a change to any of the objects wake the member.
func (c *cluster) index(m *member, refs []release.OwnerRef) {
	if slices.Equal(m.refs, refs) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ref := range m.refs {
		if c.holders[ref] = slices.DeleteFunc(c.holders[ref], func(holder *member) bool { return holder == m }); len(c.holders[ref]) == 0 {
			delete(c.holders, ref)
		}
	}
	for _, ref := range refs {
		c.holders[ref] = append(c.holders[ref], m)
	}
	m.refs = refs
}

// wakeAll has every member compared, and its failed repairs tried, at once. It needs the mutex.
func (c *cluster) wakeAll() {
	for _, m := range c.members {
		m.hurry = true
		m.rouse()
	}
}

// awaitThaw wakes the member when the freeze is lifted, or the session ends.
func (s *session) awaitThaw(ctx context.Context, m *member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	polled := len(s.frozen) > 0
	s.frozen[m] = true
	if polled {
		return
	}
	s.tasks.Go(func() {
		for retry.Sleep(ctx, thawPoll) == nil {
			if frozen, err := freeze.Get(ctx, s.client); frozen == nil && err == nil {
				break
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for m := range s.frozen {
			m.rouse()
		}
		clear(s.frozen)
	})
}
