// Package agent is a worker's whole side of releases on one target: the steps that a coordinator takes, and the calls
// on that target alone, which it makes on package deploy as the command line would. It answers only with what may be shown.
package agent

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/followed"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/release"
)

// New returns the agent of one target. planKey, if set, encrypts a saved plan for which the cluster has no key.
func New(o deploy.AgentOptions, planKey kube.UserKey) releases.Agent {
	a := deploy.NewAgent(o)
	a.PlanKey = planKey
	keeper := &drift.Worker{Connect: o.Connect}
	a.Extend = func(server *rpc.Server, v remote.Visit) {
		s := session{whole.NewServer(a, server, v), o.Connect}
		s.handleCluster()
		s.handleReads()
		s.handleChanges()
		s.handleTakeover()
		followed.Handle(server, v, s.client)
		keeper.Handle(server, v)
	}
	return a
}

// session is one connection.
type session struct {
	server  *whole.Server
	connect func() (*deploy.Cluster, error)
}

func (s session) client() (*client.Client, error) {
	c, err := s.connect()
	if err != nil {
		return nil, err
	}
	return c.Client(), nil
}

func onCluster[In, Out any](s session, call whole.Call[In, Out], do func(context.Context, *deploy.Cluster, whole.Job, In) (Out, error)) {
	call.Handle(s.server, func(ctx context.Context, job whole.Job, in In) (out Out, _ error) {
		shared, err := s.connect()
		if err != nil {
			return out, err
		}
		c := shared.Renewed()
		c.Name = job.Cluster
		return do(ctx, c, job, in)
	})
}

func onRelease[In, Out any](s session, call whole.Call[In, Out], do func(context.Context, *deploy.Deployment, In) (Out, error)) {
	onCluster(s, call, func(ctx context.Context, c *deploy.Cluster, job whole.Job, in In) (out Out, _ error) {
		if job.Stack {
			return out, errors.New("the hub has admitted a stack, and this call is about one release")
		}
		d := &deploy.Deployment{Name: job.Release.Release, Namespace: job.Release.Namespace, Clusters: []*deploy.Cluster{c},
			Options: job.Options, Confirm: job.Confirm}
		stored, err := d.Inspect(ctx)
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return out, err
		} else if n := len(stored.History); n > 0 && isUnit(stored.History[n-1]) {
			return out, remote.ErrUnit
		}
		return do(ctx, d, in)
	})
}

func isUnit(r release.Release) bool { return r.Source.Type == "unit" }

func (s session) handleCluster() {
	onCluster(s, whole.List, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, q whole.ListQuery) (all whole.Listing, _ error) {
		// A cause that has not been made fit to be shown may quote a secret.
		list, unreadable, err := c.List(ctx, deploy.Query{Namespace: q.Namespace, Runs: q.Runs, Causes: true,
			Match: func(r release.Release) bool { return !isUnit(r) }})
		for _, one := range list {
			all.Releases = append(all.Releases, whole.Listed(*one))
		}
		for _, err := range unreadable {
			all.Unreadable = append(all.Unreadable, rpc.ErrorOf(err))
		}
		return all, err
	})
	onCluster(s, whole.HelmReleases, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, in string) ([]deploy.HelmRelease, error) {
		return c.HelmReleases(ctx, in)
	})
	onCluster(s, whole.Render, func(ctx context.Context, c *deploy.Cluster, job whole.Job, in whole.Rendering) (whole.Rendered, error) {
		return offline.RenderSent(ctx, job, in, s.server.Blobs, c.Config())
	})
	onCluster(s, whole.Freeze, func(ctx context.Context, c *deploy.Cluster, job whole.Job, reason string) (none whole.None, _ error) {
		if err := freeze.CheckReason(reason); err != nil {
			return none, err
		}
		return none, c.Freeze(ctx, reason, job.Options.Actor)
	})
	onCluster(s, whole.Unfreeze, func(ctx context.Context, c *deploy.Cluster, _ whole.Job, _ whole.None) (*freeze.Freeze, error) {
		return c.Unfreeze(ctx)
	})
}

func (s session) handleReads() {
	onRelease(s, whole.Status, func(ctx context.Context, d *deploy.Deployment, q whole.StatusQuery) (whole.Standing, error) {
		status, err := d.Status(ctx, deploy.StatusQuery(q))
		if err != nil {
			return whole.Standing{}, err
		}
		own := status.Members[0].Status
		return whole.Standing{Status: own, Restored: own.Restored, Attention: status.Attention}, nil
	})
	onRelease(s, whole.Drift, func(ctx context.Context, d *deploy.Deployment, _ whole.None) (*deploy.ReleaseDrift, error) {
		drift, err := d.Drift(ctx)
		if err != nil {
			return nil, err
		}
		return drift.Members[0].Drift, nil
	})
	onRelease(s, whole.History, func(ctx context.Context, d *deploy.Deployment, most uint) ([]release.Release, error) {
		history, err := d.History(ctx, most)
		return history.Records, err
	})
	onRelease(s, whole.Diff, func(ctx context.Context, d *deploy.Deployment, between [2]int) (whole.Difference, error) {
		diff, err := d.Diff(ctx, between[0], between[1])
		if err != nil {
			return whole.Difference{}, err
		}
		return whole.Difference{From: diff.From, To: diff.To, Diff: diff.Members[0].Diff}, nil
	})
	onRelease(s, whole.Get, func(ctx context.Context, d *deploy.Deployment, revision int) (*deploy.Stored, error) {
		return d.Get(ctx, revision, false)
	})
}
