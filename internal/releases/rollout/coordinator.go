package rollout

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// DefaultParallel is how many clusters are worked on at once.
	DefaultParallel = 100
	// poll is how often the ledger is read for what others have written there.
	poll = 500 * time.Millisecond
)

// Coordinator runs operations on a fleet or a stack, one at a time.
type Coordinator struct {
	// Members starts with the home, unless there is a Stack.
	Members []releases.Member
	Stack   *Stack
	// ClusterOf, if set, makes those of a fleet's members one cluster to which it gives the same.
	ClusterOf map[string]string
	// ID is unique to this coordinator.
	ID    string
	Actor string
	// Checks holds the checks by the name of their wave.
	Checks map[string][]Check
	// LockWait bounds the wait for the locks.
	LockWait time.Duration
	// Stay keeps an operation waiting while its rollout is parked.
	Stay bool
	// Shown, if set, is the ID of the revision that the user has seen as the latest.
	// An order or a change is refused with [ErrMovedOn] once there is another.
	Shown string
	// Reports are laid over each reading of the ledger.
	Reports []releases.Report
	// CatchUp, if set, is the committed revision that an apply redoes, for members that it has left out. The home is then a stand-in.
	CatchUp *release.FleetChange
	// Observe, if set, is told of progress, from several goroutines at once.
	Observe func(Event)
}

// run is the state of one operation.
type run struct {
	*Coordinator
	// homes are those that may be the home: a fleet's members. all has each of both once.
	members, homes, all []*member
	home                *member
	jitter              *rand.Rand
	// former is the ledger of an earlier home, which this one continues. floor is
	// the highest revision that any member knows of.
	former *releases.Ledger
	floor  int
	// id is the revision that the operation is about, once it has one.
	id string
	// overtaken is the revision that it has taken over from, if any.
	overtaken *releases.Revision
	// author is the user of a change, as the home knows them.
	author string
	result releases.Result

	mu     sync.Mutex
	latest *releases.Ledger
}

type member struct {
	releases.Member
	// release is empty but in a stack.
	cluster, release string
	locked           bool
	proposal         *releases.Proposal
	// lost says why the member is out of this run. In a soak, run.mu guards it.
	lost error
}

func (m *member) clusterID() string {
	return releases.Part{ID: m.State().ID, Release: m.release}.ClusterID()
}

func (c *Coordinator) start() *run {
	seed := fnv.New64a()
	_, _ = seed.Write([]byte(c.ID))
	r := &run{Coordinator: c, latest: &releases.Ledger{}, jitter: rand.New(rand.NewPCG(seed.Sum64(), 0))}
	for _, m := range c.Members {
		r.members = append(r.members, &member{Member: m, cluster: cmp.Or(c.ClusterOf[m.Name()], m.Name())})
	}
	r.homes, r.all = r.members, r.members
	if c.Stack != nil {
		r.homes = nil
		for _, m := range c.Stack.Homes {
			r.homes = append(r.homes, &member{Member: m, cluster: m.Name()})
		}
		for _, m := range r.members {
			place := c.Stack.Places[m.Name()]
			m.cluster, m.release = place.Cluster, place.Release
		}
		r.all = slices.Concat(r.homes, r.members)
	}
	r.home = r.homes[0]
	return r
}

func (r *run) emit(e Event) {
	if r.Observe != nil {
		r.Observe(e)
	}
}

func (r *run) note(format string, args ...any) {
	r.emit(Event{Kind: EventNote, Text: fmt.Sprintf(format, args...)})
}

// where returns the members that are not lost, and match.
func (r *run) where(match func(*member) bool) []*member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return those(r.members, func(m *member) bool { return m.lost == nil && match(m) })
}

// those returns the members that match, lost or not.
func those(members []*member, match func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !match(m) })
}

func (r *run) present() []*member { return r.where(func(*member) bool { return true }) }

// homesWith returns the homes that are not lost, and have that ID.
func (r *run) homesWith(id string) []*member {
	return those(r.homes, func(m *member) bool { return m.lost == nil && m.State().ID == id })
}

func (r *run) lose(m *member, why error) {
	r.mu.Lock()
	m.lost = why
	r.mu.Unlock()
	r.loseClusters(m)
}

func (r *run) isLost(m *member) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return m.lost != nil
}
