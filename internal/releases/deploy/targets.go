package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/release"
)

// Protocol is the version that a worker announces.
const Protocol = remote.Protocol

// AgentOptions describe one target of a worker.
type AgentOptions struct {
	// Connect is called for each operation, so that a context that is broken fails only its own.
	Connect func() (*Cluster, error)
	// Namespace is the target's own.
	Namespace string
	Abandon   <-chan struct{}
	Allowed   probe.Allowed
}

// NewAgent returns what takes a coordinator's steps on a target. Package agent adds the calls on a lone target.
func NewAgent(o AgentOptions) *remote.Agent {
	return &remote.Agent{Abandon: o.Abandon, Allowed: o.Allowed, Dial: func(scope member.Scope) (member.Share, error) {
		c, err := o.Connect()
		if err != nil {
			return nil, err
		}
		return member.Dial(c.kube.Renewed(), c.config, scope, new(atomic.Int64)), nil
	}}
}

// openShares begins a session with the hub, if any cluster is a target.
func (f *fleet) openShares(ctx context.Context, intent releases.Intent) {
	scope := member.Scope{Name: release.OwnedBy{Namespace: f.Namespace, Release: f.Name}, Stack: f.Stack != nil, Options: f.Options}
	var queue releases.Queue
	for _, c := range f.Clusters {
		if c.IsTarget() {
			queue, intent.Targets = c.queue, append(intent.Targets, c.Name)
		}
	}
	intent.Subject = scope.Subject()
	f.departures = remote.Departures{Intent: intent, Queue: f.Hub}
	if queue != nil {
		f.departures.Queue = func() (releases.Queue, error) { return queue, nil }
		f.hub = remote.Begin(ctx, queue, intent)
		f.coordinator.Reports = f.hub.Reports()
	}
	locks := new(atomic.Int64)
	for _, c := range f.Clusters {
		scope.Cluster = c.Name
		if c.IsTarget() {
			f.shares = append(f.shares, f.hub.Share(scope))
		} else {
			f.shares = append(f.shares, member.Dial(c.kube, c.config, scope, locks))
		}
	}
}

// load gives the task that applies a source in a cluster. A target's is only packed, and so is not decrypted here.
func (c Source) load(ctx context.Context, f *fleet, cluster *Cluster, spec source.Spec) (member.Task, error) {
	task := member.Task{Action: member.Apply, Description: c.Description, Followed: c.Followed}
	if cluster.IsTarget() {
		packed, err := f.packer.Pack(ctx, spec)
		task.Source = &packed
		return task, err
	}
	in, err := c.Loader.Load(ctx, spec, cluster.config)
	task.Input = &Input{Rendered: in, Description: c.Description}
	return task, err
}

// admitDepartures has a change refuse to drop a target on which the caller has no right, and hold the catch-ups of those that it drops.
func (f *fleet) admitDepartures(ctx context.Context, change *releases.Change) {
	next, hold := change.Admit, change.Opened
	change.Opened = func(opened, current *releases.Revision, named release.FleetChange) error {
		f.departures.Hold(ctx, opened, current)
		if hold == nil {
			return nil
		}
		return hold(opened, current, named)
	}
	change.Admit = func(current *releases.Revision) error {
		err := f.departures.Admit(ctx, current, func(cluster string) bool { return f.homes[cluster] != nil })
		if err != nil || next == nil {
			return err
		}
		return next(current)
	}
}

// send gives the hub the targets' sources, and has the change leave it their catch-ups.
func (f *fleet) send(ctx context.Context, change *releases.Change) error {
	if f.hub == nil {
		return nil
	}
	blobs := map[string][]byte{}
	change.Targets, change.Wanted = map[string]bool{}, map[string]string{}
	for _, m := range f.members {
		if !m.remote {
			continue
		}
		m.task, change.Targets[m.Name()] = m.task.For(m.State().ID, m.Name()), true
		if wanted, told := m.task.Wanted(); told {
			change.Wanted[m.Name()] = wanted
		}
		// Without a packer, the sources are those that the hub has kept.
		for i, digests := 0, m.task.Blobs(); f.packer != nil && i < len(digests); i++ {
			blobs[digests[i]] = f.packer.Blob(digests[i])
		}
	}
	var members map[string]releases.Part
	if f.stack != nil {
		members = f.stack.belongs
	}
	change.Opened = func(r, current *releases.Revision, named release.FleetChange) error {
		return f.hub.Hold(ctx, r, current, named, *change, members)
	}
	if err := f.hub.Store(ctx, blobs); err != nil {
		return fmt.Errorf("give the hub the sources of the targets: %w", err)
	}
	return nil
}

// conclude leaves word for the workers that are away.
func (f *fleet) conclude(ctx context.Context, result *releases.Result) {
	if err := f.departures.Withdraw(ctx, result); err != nil {
		f.warnings = append(f.warnings, err.Error())
	}
	home := f.homes[result.Home]
	if f.hub == nil || home == nil {
		return
	}
	if err := f.hub.Conclude(ctx, result, home.State().ID); err != nil {
		f.untold = true
		f.warnings = append(f.warnings, "the hub has not heard the decision, so a worker that is away waits for the next recovery "+
			"or change: "+err.Error())
	}
}

// told names the targets that are away or behind, unless the hub has missed the decision.
func (f *fleet) told(result *releases.Result) (names []string) {
	lagging := result.Revision.Lagging()
	for _, lost := range result.Lost {
		i := f.byName[lost.Cluster]
		if _, behind := lagging[f.places[i].Cluster]; !behind && f.members[i].remote && errors.Is(lost.Err, releases.ErrUnavailable) {
			lagging[f.places[i].Cluster] = true
		}
	}
	for name, told := range lagging {
		if told && !f.untold {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
