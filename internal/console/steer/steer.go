// Package steer gives deploy the orders of a console's pages, whether its clusters are dialled or are a hub's targets.
// It may import deploy, and the printing of objects. It knows no page, and checks no right: the clusters or the hub do that.
package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
)

// Order is about a release on a fleet, a stack, or a release alone.
type Order struct {
	// Verb is approve, pause, resume, abort, recover, rollback, diff, retry, freeze or unfreeze.
	Verb            string
	Namespace, Name string
	// Stack is set if the names are a stack's, and Alone if the order is for one cluster's own history.
	Stack, Alone bool
	// Clusters are those of the console that take part, the home first.
	Clusters []string
	// Members has those names by what a report calls a cluster's member, since the ledger may have others.
	Members map[string]string
	// Shown is the ID of the revision that the person saw, and Wave the one to approve.
	Shown, Wave string
	Reason      string
	// Commit is the ID of the one to retry.
	Commit string
	// From and To are as for [deploy.Deployment.Diff]. To is also the revision to roll back to, or 0 for the one before.
	From, To int
	// SkipHome leaves the home's own releases out of a diff.
	SkipHome bool
	// Plan is the digest of the rollback's plan that the person saw, and Delete lets it delete objects.
	Plan   string
	Delete bool
	// Followed leaves the rollout to its follower, which has the commit's own file and checks.
	Followed bool
	// MayNotRun is set if the person may give the order, but not change the clusters.
	MayNotRun bool
}

// Freezes reports an order that is about the clusters, and not the rollout.
func (o Order) Freezes() bool { return o.Verb == "freeze" || o.Verb == "unfreeze" }

// Taken is an order that has been recorded.
type Taken struct {
	// Parked says why the rollout does not go on, after an approval or a resume.
	Parked string
	// Rest must be called, unless it is nil. It lasts as long as the work does.
	Rest func() error
}

// Work is the long part of an order.
type Work = func(context.Context) (*deploy.Outcome, error)

// Steerer carries out orders.
type Steerer struct {
	// Open sends no request. The deployment has at least the order's clusters.
	Open func(context.Context, Order) (*deploy.Deployment, error)
	// Run gives the work a context that outlasts the request.
	Run func(*deploy.Deployment, Work) error
}

func (s Steerer) open(ctx context.Context, o Order) (*deploy.Deployment, error) {
	d, err := s.Open(ctx, o)
	if err == nil {
		d.Rollout.Park, d.Rollout.Shown, d.Options.Atomic = true, o.Shown, o.Verb == "rollback"
	}
	return d, err
}

// Steer does what of an order is quick.
func (s Steerer) Steer(ctx context.Context, o Order) (Taken, error) {
	switch o.Verb {
	case "approve", "resume", "pause", "retry":
		return s.tellHome(ctx, o)
	}
	d, err := s.open(ctx, o)
	if err != nil {
		return Taken{}, err
	}
	var work Work
	switch o.Verb {
	case "freeze", "unfreeze":
		return Taken{}, freezeAll(ctx, d, o)
	case "abort":
		work = recalling(d, o, func(ctx context.Context) (*deploy.Outcome, error) { return d.Abort(ctx, o.Reason) })
	case "recover":
		work = recalling(d, o, d.Recover)
	case "rollback":
		work, err = rollBack(ctx, d, o)
	default:
		err = fmt.Errorf("there is no order %.40q", o.Verb)
	}
	if err != nil {
		return Taken{}, err
	}
	return Taken{Rest: func() error { return s.Run(d, work) }}, nil
}

// recalling is for work that must be done even without the settings, since it undoes or settles a change.
func recalling(d *deploy.Deployment, o Order, work Work) Work {
	return func(ctx context.Context) (*deploy.Outcome, error) {
		_ = recall(ctx, d, o)
		return work(ctx)
	}
}

// tellHome gives an order that needs no other cluster, and then sees whether the rollout can go on from here.
func (s Steerer) tellHome(ctx context.Context, o Order) (Taken, error) {
	atHome := o
	atHome.Clusters = o.Clusters[:1]
	home, err := s.open(ctx, atHome)
	if err != nil {
		return Taken{}, err
	}
	var ordered *deploy.Outcome
	switch o.Verb {
	case "pause":
		_, err = home.Pause(ctx)
	case "retry":
		_, err = home.Retry(ctx, o.Commit)
	case "approve":
		ordered, err = home.Approve(ctx, deploy.Approval{Wave: o.Wave})
	default:
		ordered, err = home.Unpause(ctx)
	}
	if err != nil || ordered == nil || ordered.Revision == nil || ordered.Revision.Rollout == nil {
		return Taken{}, err
	}
	return s.carryOn(ctx, o, ordered.Revision), nil
}

// carryOn says why a rollout will not go on after an order, if it will not.
func (s Steerer) carryOn(ctx context.Context, o Order, pending *releases.Revision) (taken Taken) {
	switch step := pending.Rollout.Next(time.Now()); {
	case step.Waits():
		return Taken{Parked: "It " + step.Text}
	case o.Followed:
		return taken
	case o.MayNotRun:
		return Taken{Parked: "You may not change its clusters, so it takes a process that still waits for it, or a resume by someone who may"}
	}
	d, err := s.open(ctx, o)
	if err == nil {
		err = recall(ctx, d, o)
	}
	if err == nil && pending.Rollout.Parked {
		err = d.CanCarryOn(ctx)
	}
	if err != nil {
		return Taken{Parked: "Only a process that still waits for it can carry it on, and not this one: " + obstaclesIn(err)[0]}
	}
	return Taken{Rest: func() error { return s.Run(d, d.CarryOn) }}
}

func freezeAll(ctx context.Context, d *deploy.Deployment, o Order) error {
	if err := freeze.CheckReason(o.Reason); err != nil && o.Verb == "freeze" {
		return err
	}
	failures := make([]error, len(d.Clusters))
	var work errgroup.Group
	work.SetLimit(rollout.DefaultParallel)
	for i, c := range d.Clusters {
		// The file may list others than the page has named.
		if !slices.Contains(o.Clusters, c.Name) {
			continue
		}
		work.Go(func() (err error) {
			if o.Verb == "freeze" {
				err = c.Freeze(ctx, o.Reason, d.Options.Actor)
			} else {
				_, err = c.Unfreeze(ctx)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", c.Name, err)
			}
			return nil
		})
	}
	_ = work.Wait()
	return errors.Join(failures...)
}
