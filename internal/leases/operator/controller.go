// Package operator is the controller of BerthLeases. It may import api, lease,
// hubclient, the operator's target and underway, and controller-runtime.
//
// Pods are born gated. One is written into the status before its gate is lifted, and
// stays there until it has ended. So the status names every pod that can be running,
// and whichever process reads it can stop them all before the lease is released.
package operator

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/leases/operator/target"
	"github.com/lockstep-fleet/lockstep/internal/operator/underway"
	"github.com/lockstep-fleet/lockstep/lease"
)

const (
	workers          = 32
	reconcileTimeout = 15 * time.Second
	// maxBackoff is short, because a retry may be all that stops a pod in time.
	maxBackoff = time.Second
)

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Controller keeps the BerthLeases of one cluster.
type Controller struct {
	// Client must not read from a cache.
	Client client.Client
	Hub    *lease.Client
	// Cluster stands for $(CLUSTER), and Namespace is the operator's own.
	Cluster, Namespace string
	Log                *slog.Logger

	cache      cache.Cache
	events     events.EventRecorder
	controller controller.Controller
	queue      workQueue
	kinds      sync.Map
	locks      underway.Locks

	mu      sync.Mutex
	holders map[types.NamespacedName]*holder
}

// Add has a manager run the controller while it leads.
func (c *Controller) Add(mgr manager.Manager) (err error) {
	c.cache, c.events, c.holders = mgr.GetCache(), mgr.GetEventRecorder(v1alpha1.FieldManager), map[types.NamespacedName]*holder{}
	c.controller, err = controller.New("berthlease", mgr, controller.Options{
		Reconciler: c, MaxConcurrentReconciles: workers, ReconciliationTimeout: reconcileTimeout, SkipNameValidation: new(true),
		UsePriorityQueue: new(false),
		RateLimiter:      workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, maxBackoff),
	})
	if err != nil {
		return err
	}
	for _, events := range []source.Source{
		source.Func(func(_ context.Context, queue workQueue) error { c.queue = queue; return nil }),
		source.Kind[client.Object](c.cache, &v1alpha1.BerthLease{}, &handler.EnqueueRequestForObject{}),
		c.source(&corev1.Namespace{}, func(*v1alpha1.BerthLease, client.Object) bool { return true }),
		c.source(&corev1.Pod{}, func(l *v1alpha1.BerthLease, pod client.Object) bool {
			// A pod that no webhook has marked may be anyone's stray.
			name := pod.GetAnnotations()[v1alpha1.LeaseAnnotation]
			return name == l.Name || name == "" && len(pod.GetOwnerReferences()) > 0
		}),
	} {
		if err := c.controller.Watch(events); err != nil {
			return err
		}
	}
	return nil
}

// source wakes the leases with targets that an object concerns, of those in its
// namespace, or in the namespace that it is.
func (c *Controller) source(kind client.Object, concerns func(*v1alpha1.BerthLease, client.Object) bool) source.Source {
	return source.Kind(c.cache, kind,
		handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
			var list v1alpha1.BerthLeaseList
			_ = c.cache.List(ctx, &list, client.InNamespace(cmp.Or(object.GetNamespace(), object.GetName())), client.UnsafeDisableDeepCopy)
			for i := range list.Items {
				if l := &list.Items[i]; l.Spec.Target != nil && concerns(l, object) {
					requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(l)})
				}
			}
			return requests
		}))
}

// watchKind starts to follow a kind of target, once that kind exists.
func (c *Controller) watchKind(kind schema.GroupVersionKind) error {
	if _, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return err
	} else if _, watched := c.kinds.LoadOrStore(kind, true); watched {
		return nil
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return c.controller.Watch(c.source(object, func(l *v1alpha1.BerthLease, object client.Object) bool {
		return target.Is(l.Spec.Target, kind.GroupKind(), object.GetName())
	}))
}

func (c *Controller) find(key types.NamespacedName) *holder {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holders[key]
}

// holderOf resumes the stored tenure when this process first meets a lease.
func (c *Controller) holderOf(ctx context.Context, l *v1alpha1.BerthLease) (*holder, error) {
	key, w := client.ObjectKeyFromObject(l), l.Status.Workload
	if h := c.find(key); h != nil && h.uid == l.UID {
		return h, nil
	} else if err := c.forget(ctx, key); err != nil {
		return nil, err
	}
	h := &holder{
		met: time.Now(), uid: l.UID, hub: c.Hub, namespace: l.Namespace, name: l.Spec.LeaseName,
		identity: cmp.Or(w.Holder, strings.ReplaceAll(l.Spec.HolderIdentity, "$(CLUSTER)", c.Cluster)),
		wake:     func() { c.queue.Add(reconcile.Request{NamespacedName: key}) }, drop: func() {},
		stored: *w.DeepCopy(), changed: make(chan struct{}), guards: guards{unpinned: map[string]int{}, pinned: map[asker]int{}},
	}
	// Until the pods have been read, any may have a guard that believes in a pin.
	for _, pod := range w.Pods {
		h.guards.running = append(h.guards.running, pod.UID)
	}
	h.life, h.end = context.WithCancel(context.Background())
	if w.Session != "" && w.Times != nil && w.Deadline != nil {
		if err := h.resume(lease.Standing{Token: w.Token, Session: w.Session, Deadline: w.Deadline.Time, Pin: w.Pin}, *w.Times); err != nil {
			c.Log.Error("the stored tenure cannot be resumed", "berthlease", key, "error", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holders[key] = h
	return h, nil
}

// forget drops a lease that has gone. If its finalizer was taken off by hand, it
// may have left pods, which have until the tenure expires.
func (c *Controller) forget(ctx context.Context, key types.NamespacedName) error {
	h := c.find(key)
	if h == nil {
		return nil
	}
	var pods []*corev1.Pod
	for _, pod := range h.stored.Pods {
		pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}})
	}
	if err := c.evict(ctx, pods); err != nil {
		return err
	}
	h.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.holders, key)
	return nil
}

// Close stops every renewal, and releases nothing: the next leader carries on.
func (c *Controller) Close() {
	c.mu.Lock()
	holders := c.holders
	c.holders = map[types.NamespacedName]*holder{}
	c.mu.Unlock()
	for _, h := range holders {
		h.end()
	}
	for _, h := range holders {
		h.close()
	}
}
