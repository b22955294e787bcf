package drift

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// maxListed bounds the findings in the Lease, which is written with each renewal.
const maxListed = 30

// outage is for whatever has failed to be reached.
var outage = retry.Backoff{First: 200 * time.Millisecond, Max: 30 * time.Second}

// A Keeper remembers what it has seen from one call of Keep to the next. So a commit costs a list of metadata
// for each kind, and a look at the members that have changed.
type Keeper struct {
	Log *slog.Logger
	// Report is called from several goroutines at once, and must not block.
	Report func(Report)

	stack string
	// mu lets Count read clusters, which only one of Keep's goroutines changes at a time.
	mu       sync.Mutex
	clusters map[string]*cluster
	// listed is what the Lease has, and changed says that the findings may differ from it.
	listed  following.Drift
	changed signal
}

// A Stack is one as it was last committed.
type Stack struct {
	Deployment *deploy.Deployment
	Ledger     *releases.Ledger
}

// A signal holds one wake-up.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Keep watches and repairs the members of a ledger's last commit, until ctx ends. Calls must not overlap.
// Targets come and go, and catch up, with no new commit: later has the stack and its ledger as they then are.
func (k *Keeper) Keep(ctx context.Context, first Stack, later <-chan Stack) {
	d := first.Deployment
	lease := d.Follower()
	found, err := lease.Read(ctx)
	for failures := 1; err != nil; failures++ {
		if outage.Wait(ctx, failures) != nil {
			return
		}
		found, err = lease.Read(ctx)
	}
	stored := cmp.Or(found, &following.Follower{}).Drift
	// The last write may have landed without its reply.
	ours := reflect.DeepEqual(stored, k.listed) || reflect.DeepEqual(stored, k.open())
	if stack := d.Namespace + "/" + d.Name; k.stack != stack || !ours {
		k.stack = stack
		k.inherit(d.Name, stored.Objects)
	}
	k.listed = stored
	k.forgetOthers(d)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	members := newRoster(d, first.Ledger)
	for _, own := range d.Clusters {
		if !own.IsTarget() {
			c := k.cluster(d.Name, own.Name)
			tasks.Go(func() { c.keep(ctx, own, members) })
		}
	}
	tasks.Go(func() { k.keepTargets(ctx, first, members, later) })
	k.list(ctx, lease)
}

// forgetOthers closes the findings of the clusters that the stack no longer has.
func (k *Keeper) forgetOthers(d *deploy.Deployment) {
	has := map[string]bool{}
	for _, own := range d.Clusters {
		has[own.Name] = true
	}
	for name := range k.clusters {
		if !has[name] {
			k.forget(name)
		}
	}
}

// forget needs the cluster to be at rest.
func (k *Keeper) forget(name string) {
	k.clusters[name].adopt(nil)
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.clusters, name)
}

func (k *Keeper) cluster(stack, name string) *cluster {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.clusters[name] == nil {
		k.clusters[name] = newCluster(k, stack, name)
	}
	return k.clusters[name]
}

// inherit starts afresh from what another has reported, so as not to report that again.
func (k *Keeper) inherit(stack string, open []following.Drifted) {
	k.mu.Lock()
	k.clusters, k.changed = map[string]*cluster{}, make(signal, 1)
	k.mu.Unlock()
	for _, o := range open {
		k.cluster(stack, o.Cluster).inherit(o)
	}
	for _, c := range k.clusters {
		c.publish()
	}
}

func (c *cluster) inherit(o following.Drifted) {
	f := c.member(o.Release).finding(o.Ref)
	f.told, f.cause = State(o.State), o.Cause
	f.last = planner.Deviation{Ref: o.Ref, Missing: o.Deleted, Fields: o.Fields, Managers: o.Managers}
	if f.told == Fight {
		f.repairs, f.repaired, f.due = freeRepairs, time.Now(), time.Now().Add(minCalm)
	}
}

func (c *cluster) publish() {
	for _, m := range c.members {
		m.publish()
	}
}

// list keeps the open findings in the Lease, for those who ask for the stack's status.
func (k *Keeper) list(ctx context.Context, lease following.Lease) {
	for failures := 0; ctx.Err() == nil; {
		if open := k.open(); !reflect.DeepEqual(open, k.listed) {
			if err := lease.SaveDrift(ctx, open); err != nil {
				failures++
				k.Log.Debug("cannot list drift in the Lease", "error", err)
				_ = outage.Wait(ctx, failures)
				continue
			}
			k.listed, failures = open, 0
		}
		select {
		case <-ctx.Done():
		case <-k.changed:
		}
	}
}

// Count gives the number of objects in a state that is open, as of when this replica last led.
func (k *Keeper) Count(state State) int {
	return len(slices.DeleteFunc(k.findings(), func(o following.Drifted) bool { return o.State != string(state) }))
}

func (k *Keeper) findings() (all []following.Drifted) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.clusters {
		all = append(all, c.findings()...)
	}
	return all
}

func (c *cluster) findings() (all []following.Drifted) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		all = append(all, m.open...)
	}
	return all
}

// open is what the Lease is to have. Drift that is about to be repaired is not worth a write.
func (k *Keeper) open() following.Drift {
	all := slices.DeleteFunc(k.findings(), func(o following.Drifted) bool { return o.State == string(Found) })
	if len(all) == 0 {
		return following.Drift{}
	}
	slices.SortFunc(all, func(a, b following.Drifted) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Release.String(), b.Release.String()), a.Ref.Compare(b.Ref))
	})
	return following.Drift{Objects: all[:min(len(all), maxListed)], More: max(len(all)-maxListed, 0)}
}
