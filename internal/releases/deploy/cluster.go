package deploy

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/release"
)

// Cluster is a connection to one cluster, which deployments may share.
type Cluster struct {
	// Name is what the user calls it, such as its context.
	Name   string
	config *rest.Config
	kube   *kube.Cluster
	// queue is set, in place of those two, for a target.
	queue releases.Queue
}

// Target is a cluster that a worker reaches. The targets of one deployment have one queue.
func Target(name string, queue releases.Queue) *Cluster { return &Cluster{Name: name, queue: queue} }

// IsTarget reports a cluster that has no Client and no Config here.
func (c *Cluster) IsTarget() bool { return c.queue != nil }

// Queue is nil unless it is a target.
func (c *Cluster) Queue() releases.Queue { return c.queue }

// Connect sends no request.
func Connect(name string, config *rest.Config) (*Cluster, error) {
	cluster, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{Name: name, config: config, kube: cluster}, nil
}

// Renewed returns the connection for one operation of a process that outlives what it has discovered.
func (c *Cluster) Renewed() *Cluster {
	if c.IsTarget() {
		return c
	}
	return &Cluster{Name: c.Name, config: c.config, kube: c.kube.Renewed()}
}

// Client is for requests that concern no release. A target has none.
func (c *Cluster) Client() *client.Client { return c.kube.Client() }

// Config is for a library that makes its own client.
func (c *Cluster) Config() *rest.Config { return c.config }

// Freeze makes changes to the cluster refuse, until Unfreeze.
func (c *Cluster) Freeze(ctx context.Context, reason, actor string) error {
	if c.IsTarget() {
		t := c.target()
		t.Options.Actor, t.Detail = actor, reason
		_, err := whole.Freeze.Do(ctx, t, reason)
		return err
	}
	return c.kube.Freeze(ctx, reason, actor)
}

// Unfreeze returns the freeze that it has lifted, or nil if there was none.
func (c *Cluster) Unfreeze(ctx context.Context) (*freeze.Freeze, error) {
	if c.IsTarget() {
		return whole.Unfreeze.Do(ctx, c.target(), whole.None{})
	}
	return c.kube.Unfreeze(ctx)
}

// HelmReleases lists Helm's releases in a namespace, or in all if it is empty.
func (c *Cluster) HelmReleases(ctx context.Context, namespace string) ([]HelmRelease, error) {
	if c.IsTarget() {
		return whole.HelmReleases.Do(ctx, c.target(), namespace)
	}
	return c.kube.HelmReleases(ctx, namespace)
}

// Listed is a release's latest revision. Its Status is empty if its head is lost.
type Listed struct {
	release.Release
	Unfinished bool `json:"-"`
	// Run is set for one that is unfinished, if it was asked for.
	Run    RunState `json:"run,omitempty"`
	Damage string   `json:"damage,omitempty"`
}

// Query says which releases to list, and how much to read of each.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// Match, if set, picks the releases.
	Match func(release.Release) bool
	// Runs finds out whether a process is at work on those that are unfinished, which may take some seconds.
	Runs bool
	// Causes makes the causes of failures fit to be shown, by reading the secrets that they may quote.
	Causes bool
}

// List also returns an error for each release whose record cannot be read.
func (c *Cluster) List(ctx context.Context, q Query) (list []*Listed, unreadable []error, err error) {
	if c.IsTarget() {
		return c.listOnTarget(ctx, q)
	}
	all, unreadable, err := c.kube.List(ctx, q.Namespace)
	// All locks are watched at once, so that the waits do not add up.
	var reads sync.WaitGroup
	defer reads.Wait()
	for _, found := range all {
		if q.Match != nil && !q.Match(found.Latest) {
			continue
		}
		listed := &Listed{Release: found.Latest, Unfinished: found.Unfinished}
		if found.Damage != nil {
			listed.Damage = found.Damage.Error()
		}
		list = append(list, listed)
		if run, cause := q.Runs && found.Unfinished, q.Causes && record.QuotesFailure(found.Latest); run || cause {
			reads.Go(func() { c.readMore(ctx, listed, run, cause) })
		}
	}
	return list, unreadable, err
}

func (c *Cluster) readMore(ctx context.Context, listed *Listed, run, cause bool) {
	rel, err := c.kube.Release(listed.Namespace, listed.Name, Options{})
	if err != nil {
		return
	}
	if cause {
		rel.RedactListed(ctx, &listed.Release)
	}
	if run {
		// After an error the state is unknown, and says so.
		listed.Run, _ = rel.RunOf(ctx, &listed.Release, false)
	}
}
