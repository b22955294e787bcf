package follow

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// lastWords is how long a leader that is told to stop lets its rollout run, in case that is about to end.
const lastWords = 10 * time.Second

// campaign stands for election, and leads if it wins. It returns when it has lost the lead, or the Lease has moved.
func (f *Follower) campaign(ctx context.Context) {
	at, won := f.stack.Load(), make(chan context.Context, 1)
	elector, err := f.elector(ctx, at, won)
	if err != nil {
		f.Log.Warn("cannot stand for election", "error", err)
		_ = retry.Sleep(ctx, min(f.Interval, f.LeaseDuration/3))
		return
	}
	// The Lease is kept until the work has stopped.
	standing, withdraw := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.FromSlogHandler(f.Log.Handler()).V(4)))
	var election sync.WaitGroup
	defer election.Wait()
	defer withdraw()
	election.Go(func() { elector.Run(standing) })
	for at.sharesLease(f.stack.Load().Deployment) {
		select {
		case <-ctx.Done():
			return
		case <-f.news:
			f.findStack(ctx)
		case term := <-won:
			f.leadUntil(ctx, term, at)
			return
		}
	}
}

func (f *Follower) elector(ctx context.Context, at *stack, won chan<- context.Context) (*leaderelection.LeaderElector, error) {
	lease := at.lease()
	found, err := lease.Read(ctx)
	if err == nil && found == nil {
		namespace := object.Encode(object.Map{"apiVersion": "v1", "kind": "Namespace", "metadata": object.Map{"name": at.Namespace}})
		_, err = lease.Client.Create(ctx, client.Namespaces.At("", at.Namespace), namespace, client.Write{Manager: "lockstep"})
		if client.IsConflict(err) || client.IsForbidden(err) {
			err = nil
		}
	}
	leases, badConfig := coordination.NewForConfig(at.Clusters[0].Config())
	if err := errors.Join(err, badConfig); err != nil {
		return nil, err
	}
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: at.Namespace, Name: lease.Name()}, Client: leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: f.Identity}, Labels: map[string]string{following.Label: "true"},
		},
		LeaseDuration: f.LeaseDuration, RenewDeadline: f.LeaseDuration * 2 / 3, RetryPeriod: f.LeaseDuration / 6, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { won <- term }, OnStoppedLeading: func() {}},
	})
}

// leadUntil never interrupts a rollout, as that would revert it.
func (f *Follower) leadUntil(ctx, term context.Context, at *stack) {
	f.Log.Info("leading", "stack", at.Name, "home", at.Clusters[0].Name)
	f.leading.Store(true)
	defer f.leading.Store(false)
	taking, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(term, stop)()
	done := make(chan struct{})
	go func() {
		defer close(done)
		newLeader(f, at, term).run(taking)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(lastWords):
			f.Log.Info("leaving the rollout to the next leader")
		}
	}
}
