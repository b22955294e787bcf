package console

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// A worker reports as soon as an order has ended. The console waits this long for that, and looks this often.
const reportTime, reportPoll = 5 * time.Second, 50 * time.Millisecond

// onTargets acts as the visitor, through the workers that report the clusters. When the hub stops, the visitor's
// client has fallen silent before the work is told, so a rollout is left as a crash would leave it, and not reverted.
func onTargets(v *visit, draining <-chan struct{}) Steerer {
	workers, actor := queue.NewClient(v.Client()), v.Who.Name
	open := func(_ context.Context, o steer.Order) (*deploy.Deployment, error) {
		d := &deploy.Deployment{Name: o.Name, Namespace: o.Namespace, Options: deploy.Options{Actor: actor}}
		var listed []stackfile.Cluster
		for _, name := range o.Clusters {
			d.Clusters, listed = append(d.Clusters, deploy.Target(name, workers)), append(listed, stackfile.Cluster{Context: name, Target: true})
		}
		if !o.Alone {
			d.File = stackfile.OneWave(listed)
		}
		if o.Stack {
			// The ledger names the members.
			d.Stack, d.File.Stack = &deploy.StackOptions{}, &stackfile.Stack{Name: o.Name, Namespace: o.Namespace}
		}
		return d, nil
	}
	run := func(_ *deploy.Deployment, work steer.Work) error {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		go func() {
			select {
			case <-draining:
				cancel()
			case <-ctx.Done():
			}
		}()
		_, err := work(ctx)
		return err
	}
	return steer.Steerer{Open: open, Run: run}
}

// awaitReport returns a function that waits until the home is reported to be otherwise than it is now, and at rest if that is asked for.
func awaitReport(ctx context.Context, hub *hubclient.Client, o steer.Order) func(atRest bool) {
	before, _, _ := reported(ctx, hub, o)
	return func(atRest bool) {
		ctx, cancel := context.WithTimeout(context.Background(), reportTime)
		defer cancel()
		for {
			now, running, err := reported(ctx, hub, o)
			if err != nil || now != before && (!atRest || !running) || retry.Sleep(ctx, reportPoll) != nil {
				return
			}
		}
	}
}

// reported gives a digest of what an order can change at its home.
func reported(ctx context.Context, hub *hubclient.Client, o steer.Order) (state string, running bool, _ error) {
	var home inventory.Cluster
	err := hub.Do(ctx, http.MethodGet, "/v1alpha1"+link.Route("clusters", o.Clusters[0]), nil, &home)
	list := cmp.Or(home.Releases, &inventory.Releases{})
	if o.Freezes() {
		return list.Frozen, false, err
	}
	for _, s := range list.Stacks {
		if o.Stack && s.Namespace == o.Namespace && s.Name == o.Name {
			return inventory.Digest(s.Rollout), s.Rollout.Running, err
		}
	}
	for _, r := range list.Items {
		if !o.Stack && r.Namespace == o.Namespace && r.Name == o.Name {
			return inventory.Digest([]any{r.Rollout, r.Revision, r.Status, r.Owed}), r.Running || r.Rollout != nil && r.Rollout.Running, err
		}
	}
	return "", false, err
}
