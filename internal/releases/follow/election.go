package follow

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// lastWords is how long a leader that is told to stop lets its rollout run, in case that is about to end.
const lastWords = 10 * time.Second

// campaign stands for election, and leads if it wins. It returns when it has lost the lead, or the Lease has moved.
func (f *Follower) campaign(ctx context.Context) {
	at, won := f.stack.Load(), make(chan context.Context, 1)
	defer func() {
		if at.Line != nil && (ctx.Err() != nil || !at.sharesLease(f.stack.Load().Deployment)) {
			at.Line.Close()
		}
	}()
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
	lock, err := f.lock(ctx, at)
	if err != nil {
		return nil, err
	}
	// A standby goes by whole seconds.
	timed := &timedLock{Interface: lock, lasts: max(f.LeaseDuration.Truncate(time.Second), time.Second) * 5 / 6}
	timed.expired, timed.expire = context.WithCancel(context.Background())
	started := func(elected context.Context) {
		term, end := context.WithCancel(elected)
		context.AfterFunc(timed.expired, end)
		won <- term
	}
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: timed, LeaseDuration: f.LeaseDuration, RenewDeadline: f.LeaseDuration * 2 / 3, RetryPeriod: f.LeaseDuration / 6,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: started, OnStoppedLeading: func() {}},
	})
}

func (f *Follower) lock(ctx context.Context, at *stack) (resourcelock.Interface, error) {
	lease := at.Follower()
	found, err := lease.Read(ctx)
	if lease.Relay != nil {
		return &relayedLock{Lease: lease, identity: f.Identity}, err
	} else if err == nil && found == nil {
		err = lease.MakeNamespace(ctx)
	}
	leases, badConfig := coordination.NewForConfig(at.Clusters[0].Config())
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: at.Namespace, Name: lease.Name()}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: f.Identity}, Labels: map[string]string{following.Label: "true"},
	}, errors.Join(err, badConfig)
}

// timedLock ends a term before a standby can take the Lease, counting from when the last renewal was sent. The elector alone
// does not: it counts from the reply, and then first tries to release the Lease, which takes long if it is cut off.
type timedLock struct {
	resourcelock.Interface
	lasts   time.Duration
	timer   *time.Timer
	expired context.Context
	expire  func()
}

func (l *timedLock) Create(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, r, l.Interface.Create)
}

func (l *timedLock) Update(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, r, l.Interface.Update)
}

func (l *timedLock) write(
	ctx context.Context, r resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	ends := time.Now().Add(l.lasts)
	if err := send(ctx, r); err != nil {
		return err
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(time.Until(ends), l.expire)
	return nil
}

// relayedLock is [resourcelock.LeaseLock] through a worker. Both write the same Lease, so a home can become a target.
type relayedLock struct {
	following.Lease
	identity string
	// last is the spec as it was read or written.
	last *coordinationv1.LeaseSpec
}

func (l *relayedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	raw, err := l.Raw(ctx)
	if err != nil {
		return nil, nil, err
	} else if raw == nil {
		return nil, nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), l.Name())
	}
	var lease coordinationv1.Lease
	if err := json.Unmarshal(raw, &lease); err != nil {
		return nil, nil, err
	}
	l.last = &lease.Spec
	// The spec has microseconds, so that a standby sees each renewal.
	text, err := json.Marshal(lease.Spec)
	return resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec), text, err
}

func (l *relayedLock) Create(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	l.last = nil
	return l.Update(ctx, r)
}

func (l *relayedLock) Update(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	spec := resourcelock.LeaderElectionRecordToLeaseSpec(&r)
	if err := l.Relay.Claim(ctx, l.last, &spec); err != nil {
		return err
	}
	l.last = &spec
	return nil
}

func (l *relayedLock) RecordEvent(string) {}
func (l *relayedLock) Identity() string   { return l.identity }
func (l *relayedLock) Describe() string   { return l.Namespace + "/" + l.Name() }

// leadUntil never interrupts a rollout, as that would revert it.
func (f *Follower) leadUntil(ctx, term context.Context, at *stack) {
	f.Log.Info("leading", "stack", at.Name, "home", at.Clusters[0].Name)
	f.leading.Store(true)
	defer f.leading.Store(false)
	taking, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(term, func() {
		f.Log.Warn("no longer leading", "stack", at.Name)
		stop()
	})()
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
