package drift

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/followed"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxRepairing bounds the sessions that repairs have at the hub.
const maxRepairing = 16

// targets are a stack's, for the length of one call of Keep. They share a session that may only read, and so is not audited,
// and keeps no worker's orders waiting.
type targets struct {
	keeper    *Keeper
	stack     release.OwnedBy
	queue     releases.Queue
	members   atomic.Pointer[roster]
	repairing chan struct{}
	watched   map[string]*target
	tasks     sync.WaitGroup
	sessions  []*remote.Operation
}

// A target is the follower's end of one worker's watch. Its cluster has no goroutine, and only mirrors the worker's findings.
type target struct {
	*targets
	cluster *cluster
	// amended says that its members may have changed, and stop returns once its cluster is at rest.
	amended signal
	stop    func()
}

func (k *Keeper) keepTargets(ctx context.Context, s Stack, members *roster, later <-chan Stack) {
	all := &targets{keeper: k, stack: release.OwnedBy{Namespace: s.Deployment.Namespace, Release: s.Deployment.Name},
		repairing: make(chan struct{}, maxRepairing), watched: map[string]*target{}}
	defer all.close()
	for {
		all.members.Store(members)
		all.amend(ctx, s)
		select {
		case <-ctx.Done():
			return
		case s = <-later:
			members = newRoster(s.Deployment, s.Ledger)
		}
	}
}

func (all *targets) close() {
	all.tasks.Wait()
	// The workers may not repair without leave, so a rollout need not wait for a hub that is slow to close a session.
	for _, op := range all.sessions {
		go op.Close()
	}
}

// amend disturbs only the targets that have changed.
func (all *targets) amend(ctx context.Context, s Stack) {
	has, intent := map[string]bool{}, releases.Intent{Verb: releases.VerbRead, Subject: followed.Subject(all.stack)}
	for _, c := range s.Deployment.Clusters {
		has[c.Name] = true
		if t := all.watched[c.Name]; t != nil {
			t.amended.send()
		} else if c.IsTarget() {
			intent.Targets = append(intent.Targets, c.Name)
			if all.queue == nil {
				all.queue = c.Queue()
			}
		}
	}
	for name, t := range all.watched {
		if !has[name] {
			t.stop()
			all.keeper.forget(name)
			delete(all.watched, name)
		}
	}
	if len(intent.Targets) == 0 {
		return
	}
	op := remote.Begin(ctx, all.queue, intent)
	all.sessions = append(all.sessions, op)
	for _, name := range intent.Targets {
		own, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		t := &target{targets: all, cluster: all.keeper.cluster(all.stack.Release, name), amended: make(signal, 1), stop: func() {
			cancel()
			<-done
		}}
		all.watched[name] = t
		all.tasks.Go(func() {
			defer close(done)
			t.keep(own, op)
		})
	}
}

var errAmended = errors.New("the target's members have changed")

func (t *target) keep(ctx context.Context, op *remote.Operation) {
	for failures, said := 1, ""; ctx.Err() == nil; failures++ {
		began := time.Now()
		err := t.watch(ctx, op)
		if errors.Is(err, errAmended) {
			continue
		} else if time.Since(began) > time.Minute {
			failures = 1
		}
		// To be away is a worker's right.
		if err != nil && ctx.Err() == nil && !errors.Is(err, releases.ErrUnavailable) && err.Error() != said {
			said = err.Error()
			t.keeper.Log.Warn("cannot watch for drift", "cluster", t.cluster.name, "error", err)
		}
		_ = outage.Wait(ctx, failures)
	}
}

// watch has the worker keep the members, until those change or the connection ends.
func (t *target) watch(ctx context.Context, op *remote.Operation) error {
	ctx, end := context.WithCancelCause(ctx)
	var hearing sync.Mutex
	var tasks sync.WaitGroup
	defer func() {
		hearing.Lock()
		end(nil)
		hearing.Unlock()
		tasks.Wait()
	}()
	client, err := op.Dial(ctx, t.cluster.name, func(_ string, body json.RawMessage) {
		hearing.Lock()
		defer hearing.Unlock()
		var n notice
		if ctx.Err() != nil || json.Unmarshal(body, &n) != nil {
			return
		} else if n.Repair != nil {
			tasks.Go(func() { t.permit(ctx, *n.Repair) })
		}
		t.hear(n)
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, client.Close)
	id, err := callIdentify.Do(ctx, client, none{})
	if err != nil {
		return err
	}
	r := t.members.Load()
	in := keeping{Members: r.in(t.cluster.name, id), Settings: remote.SettingsOf(r.options), Open: t.cluster.findings()}
	tasks.Go(func() {
		for slices.Equal(in.Members, t.members.Load().in(t.cluster.name, id)) {
			select {
			case <-ctx.Done():
				return
			case <-t.amended:
			}
		}
		end(errAmended)
	})
	_, err = callKeep.Do(ctx, client, in)
	return cmp.Or(context.Cause(ctx), err)
}

// hear gives a worker no say about any cluster but its own.
func (t *target) hear(n notice) {
	c := t.cluster
	if r := n.Report; r != nil && slices.Contains([]State{Found, Repaired, Reported, Failed, Fight, Gone}, r.State) {
		r.Stack, r.Cluster, r.Fields, r.Managers, r.Cause = c.stack, c.name, few(r.Fields), few(r.Managers), releases.Brief(r.Cause)
		t.keeper.Report(*r)
	}
	if n.Open == nil {
		return
	}
	c.mu.Lock()
	clear(c.members)
	c.mu.Unlock()
	for _, o := range (*n.Open)[:min(len(*n.Open), maxSent)] {
		o.Fields, o.Managers, o.Cause = few(o.Fields), few(o.Managers), releases.Brief(o.Cause)
		c.inherit(o)
	}
	c.publish()
	t.keeper.changed.send()
}

// permit lets one repair be made, in a session of its own. The hub audits that, and the worker admits it only between its orders.
func (t *target) permit(ctx context.Context, r request) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	select {
	case t.repairing <- struct{}{}:
		defer func() { <-t.repairing }()
	case <-ctx.Done():
		return
	}
	op := remote.Begin(ctx, t.queue, releases.Intent{Verb: releases.VerbRepair, Subject: followed.Subject(t.stack),
		Targets: []string{t.cluster.name}, Detail: "drift of " + r.Owner.String()})
	defer op.Close()
	client, err := op.Dial(ctx, t.cluster.name, func(string, json.RawMessage) {})
	if err == nil {
		context.AfterFunc(ctx, client.Close)
		_, err = callRepair.Do(ctx, client, r)
	}
	if err != nil && ctx.Err() == nil {
		t.keeper.Log.Warn("cannot repair drift", "cluster", t.cluster.name, "release", r.Owner.String(), "error", err)
	}
}
