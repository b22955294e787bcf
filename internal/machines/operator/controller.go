package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	kubeclient "github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/operator/underway"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/lease"
)

const (
	visitors    = 64
	writers     = 4
	workTimeout = time.Minute
)

type queue = workqueue.TypedRateLimitingInterface[string]

// Controller keeps the machines of one cluster.
type Controller struct {
	// Client must not read from a cache.
	Client client.Client
	// Hub and Leases are nil without a hub.
	Hub    *hubclient.Client
	Leases *lease.Client
	// Cluster is this one's name on the hub, and Namespace is the operator's own.
	Cluster, Namespace string
	Log                *slog.Logger
	// Ready is called after the first plan.
	Ready func()

	cache  cache.Cache
	core   typedcorev1.CoreV1Interface
	events events.EventRecorder
	ledger *ledger
	gates  *gates

	plans, visits, statuses, requests queue
	// plan is the latest, and planned is called after each.
	plan    atomic.Pointer[plan]
	planned func()

	// These are the planner's alone.
	operations map[types.UID]*operation
	gone       map[types.UID]bool
	aligned    time.Time

	// These are by machine, and the last by operation.
	turns, progress, writes sync.Map
}

// Add has a manager run the controller while it leads.
func (c *Controller) Add(mgr manager.Manager) error {
	api, err := kubeclient.New(mgr.GetConfig())
	if err != nil {
		return err
	} else if c.core, err = typedcorev1.NewForConfig(mgr.GetConfig()); err != nil {
		return err
	}
	c.cache, c.events, c.gates = mgr.GetCache(), mgr.GetEventRecorder(v1alpha1.FieldManager),
		&gates{Controller: c, api: api, shut: map[string]closure{}}
	return mgr.Add(manager.RunnableFunc(c.lead))
}

func (c *Controller) lead(running context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancelCause(running)
	defer stop(nil)
	for _, q := range []*queue{&c.plans, &c.visits, &c.statuses, &c.requests} {
		*q = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, maxPoll))
		defer (*q).ShutDown()
	}
	c.plan.Store(&plan{})
	c.ledger = &ledger{client: c.Client, key: client.ObjectKey{Namespace: c.Namespace, Name: ledgerName}, deposed: func() { stop(errDeposed) },
		changed: func(machine string) { c.visits.Add(machine); c.plans.Add("") }}
	if err := c.watch(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch the machines: %w", err)
	}
	// Leases are kept by the same process, so a ledger that cannot be read must not end it.
	for err := c.ledger.open(ctx, c.adopt); err != nil && ctx.Err() == nil; err = c.ledger.open(ctx, c.adopt) {
		c.Log.Error("machines wait until their permits can be read", "error", err)
		_ = retry.Sleep(ctx, maxPoll)
	}
	serve := func(count int, q queue, work func(context.Context, string) (time.Duration, error)) {
		for range count {
			workers.Go(func() { c.serve(ctx, q, work) })
		}
	}
	// A pause is known only from a plan, so the others wait for the first.
	c.planned = sync.OnceFunc(func() {
		serve(visitors, c.visits, c.advance)
		serve(writers, c.statuses, c.report)
		serve(writers, c.requests, c.answer)
		c.Ready()
	})
	c.plans.Add("")
	serve(1, c.plans, c.schedule)
	<-ctx.Done()
	if running.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

// serve does a queue's work until it is shut down.
func (c *Controller) serve(ctx context.Context, q queue, work func(context.Context, string) (time.Duration, error)) {
	for name, over := q.Get(); !over && ctx.Err() == nil; name, over = q.Get() {
		bounded, cancel := context.WithTimeout(ctx, workTimeout)
		after, err := work(bounded, name)
		cancel()
		if err != nil {
			if !stale(err) && ctx.Err() == nil {
				c.Log.Warn("work on machines failed, and will be tried again", "name", name, "error", err)
			}
			q.AddRateLimited(name)
		} else {
			q.Forget(name)
			if after > 0 {
				q.AddAfter(name, after)
			}
		}
		q.Done(name)
	}
}

// stale reports a failure that only means that there is news to read.
func stale(err error) bool {
	return errors.Is(err, errBehind) || errors.Is(err, errMoved) || apierrors.IsConflict(err)
}

// watch returns once the cache is filled.
func (c *Controller) watch(ctx context.Context) error {
	err := c.cache.IndexField(ctx, &v1alpha1.MachineOperation{}, byRequester, func(op client.Object) []string {
		return []string{requester(op)}
	})
	on := func(kind client.Object, wake func(name string, object client.Object)) {
		informer, failure := c.cache.GetInformer(ctx, kind)
		see := func(object any) {
			if last, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = last.Obj
			}
			if object, ok := object.(client.Object); ok {
				wake(object.GetName(), object)
			}
		}
		if failure == nil {
			_, failure = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: see, DeleteFunc: see,
				UpdateFunc: func(_, object any) { see(object) }})
		}
		err = errors.Join(err, failure)
	}
	machine := func(name string, _ client.Object) { c.visits.Add(name); c.requests.Add(name); c.plans.Add("") }
	on(&v1alpha1.Machine{}, machine)
	on(&corev1.Node{}, machine)
	on(&v1alpha1.MachineBudget{}, func(string, client.Object) { c.plans.Add("") })
	on(&v1alpha1.MachineOperation{}, func(name string, op client.Object) {
		c.plans.Add("")
		if requester(op) != "" {
			c.requests.Add(requester(op))
		}
		c.statuses.Add(name)
	})
	on(&v1alpha1.MachineConfiguration{}, func(string, client.Object) {
		members, _ := listMembers(ctx, c.cache)
		for _, m := range members {
			c.requests.Add(m.Machine.Name)
		}
	})
	on(&coordinationv1.Lease{}, func(name string, _ client.Object) {
		if underway.IsLock(name) {
			c.plans.Add("")
		}
	})
	return err
}
