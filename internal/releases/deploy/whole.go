package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/release"
)

// A call on a lone target is sent whole to its worker, where package agent makes it again.

func (c *Cluster) target() whole.Target {
	return whole.Target{Job: whole.Job{Cluster: c.Name}, Queue: c.queue}
}

func (c *Cluster) errTarget() error {
	return fmt.Errorf("%s is a target, and this needs the cluster's own credentials", c.Name)
}

func (d *Deployment) onTarget() bool {
	return d.Stack == nil && len(d.Clusters) == 1 && d.Clusters[0].IsTarget()
}

func (d *Deployment) target(detail string) whole.Target {
	t := d.Clusters[0].target()
	t.Release, t.Options, t.Confirm, t.Detail = release.OwnedBy{Namespace: d.Namespace, Release: d.Name}, d.optionsAt(0), d.Confirm, detail
	return t
}

// onLone makes a call on a target, or else does the same here.
func onLone[In, Out any](
	ctx context.Context, d *Deployment, call whole.Call[In, Out], in In, here func(*kube.Release) (Out, error),
) (out Out, _ error) {
	if d.onTarget() {
		return call.Do(ctx, d.target(""), in)
	}
	rel, err := d.only()
	if err != nil {
		return out, err
	}
	return here(rel)
}

func (d *Deployment) send(ctx context.Context, change Change) (t whole.Target, sent whole.Change, err error) {
	t = d.target("")
	switch c := change.(type) {
	case Source:
		sent.Description = c.Description
		sent.Source, err = t.Pack(ctx, c.Loader, c.Spec)
	case Saved:
		sent.Saved = c.plan
	case Uninstall:
		sent.Uninstall = &c.IfPresent
	case Migrate:
		sent.Migrate, t.Detail = true, "migrate"
	case Rollback:
		sent.RollbackTo, sent.Reviewed = &c.To, c.Reviewed
	default:
		err = errors.New("a worker renders for its target, and takes no objects that are rendered already")
	}
	return t, sent, err
}

func (d *Deployment) planOnTarget(ctx context.Context, c Change) (*Plan, error) {
	t, change, err := d.send(ctx, c)
	if err != nil {
		return nil, err
	}
	planned, err := whole.Plan.Do(ctx, t, change)
	if planned.Absent {
		return nil, ErrNothingToUninstall
	} else if planned.Plan == nil {
		return nil, err
	}
	plan := d.planOf(planned.Received())
	// The worker has forgotten that plan, so the one that it saves takes its place.
	plan.Save = func(ctx context.Context) ([]byte, error) {
		saved, err := whole.Save.Do(ctx, t, change)
		if saved.Plan != nil {
			plan.Revision, plan.Quiet, plan.Members[0].Plan = saved.Plan.Revision, saved.Plan.Quiet, saved.Received()
		}
		return saved.File, err
	}
	return plan, err
}

func runOnTarget[In any](ctx context.Context, d *Deployment, call whole.Call[In, whole.Outcome], t whole.Target, in In) (*Outcome, error) {
	start := time.Now()
	o, err := call.Do(ctx, t, in)
	if o.Absent {
		return nil, ErrNothingToUninstall
	} else if !o.Begun {
		return nil, err
	}
	return &Outcome{Changed: o.Changed, Quiet: o.Quiet, Took: time.Since(start), Members: []MemberOutcome{{
		Member: d.member(0), Plan: o.Received(), Record: (*Record)(o.Record), Recovered: (*Record)(o.Recovered),
		Unverified: o.Unverified, Undo: o.Undo, Err: err,
	}}}, err
}

func (c *Cluster) listOnTarget(ctx context.Context, q Query) (list []*Listed, unreadable []error, _ error) {
	all, err := whole.List.Do(ctx, c.target(), whole.ListQuery{Namespace: q.Namespace, Runs: q.Runs})
	for _, one := range all.Releases {
		if q.Match == nil || q.Match(one.Release) {
			list = append(list, new(Listed(one)))
		}
	}
	for _, e := range all.Unreadable {
		unreadable = append(unreadable, e.Err())
	}
	return list, unreadable, err
}
