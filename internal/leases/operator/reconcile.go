package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/leases/operator/target"
)

const (
	// recheck is for what no event announces, such as a kind that is yet to be defined.
	recheck = 5 * time.Second
	// maxSettling keeps a target whose controller is dead from holding up a deletion.
	maxSettling = time.Minute
)

// Reconcile reads, decides, stores the decision, and only then acts on it.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// A stale status would start pods that a newer one has ruled out.
	l := &v1alpha1.BerthLease{}
	if err := c.Client.Get(ctx, request.NamespacedName, l); apierrors.IsNotFound(err) {
		return reconcile.Result{}, c.forget(ctx, request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	switch err := c.reconcile(ctx, l); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	case l.Status.LeaseState == v1alpha1.StateWaiting || l.Status.LeaseState == v1alpha1.StateHeld:
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (c *Controller) reconcile(ctx context.Context, l *v1alpha1.BerthLease) error {
	if l.DeletionTimestamp == nil && controllerutil.AddFinalizer(l, v1alpha1.Finalizer) {
		if err := c.Client.Update(ctx, l); err != nil {
			return err
		}
	}
	before := l.Status.DeepCopy()
	if l.Status.Workload == nil {
		l.Status.Workload = &v1alpha1.WorkloadStatus{}
	}
	w, overlaps := l.Status.Workload, l.Spec.Semantics == v1alpha1.AtLeastOnce
	h, err := c.holderOf(ctx, l)
	if err != nil {
		return err
	}
	s, err := c.observe(ctx, l, h)
	if err != nil {
		return err
	}
	if s.fault.reason == "" {
		if err := h.retime(s.times, overlaps); err != nil {
			return err
		}
	} else if !s.fatal && w.Times != nil {
		// What runs goes on by the times that it has.
		s.fatal = s.times.Strict && !w.Times.Strict && s.err == nil
		s.times = *w.Times
	}

	v := h.look()
	hold, standing := holdOf(v, overlaps)
	if standing.Lease.HandoffTo != "" && hold == over && !s.fatal {
		v.postponed = c.postpone(ctx, l)
		hold, standing = holdOf(v, overlaps)
	}
	next := decide(facts{
		phase: w.Phase, hold: hold, mayStart: s.fault.reason == "", mustStop: s.fatal, overlaps: overlaps,
		running:        len(s.pods.registered)+len(s.pods.strays) > 0,
		successorReady: l.Spec.Target == nil || v.seen.Ready && v.seen.FencingToken > w.Token,
	})
	active := next.phase == v1alpha1.PhaseActive
	var gated fault
	if active && hold == none {
		gated = s.pods.register(s.times)
	} else if active && v.times.Strict == s.times.Strict {
		gated = s.pods.register(v.times)
	}
	if s.workload != nil {
		w.Replicas = s.workload.Remember(w.Replicas, w.Phase == v1alpha1.PhaseActive, active)
	}
	w.Phase, w.Pods = next.phase, s.pods.permitted()
	recordTenure(w, h, v, hold, standing)
	report(l, v, hold, standing, s.fault, gated)
	unheard := reportGuards(l, s.pods.registered, h.silence)
	if unheard {
		c.queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(l)}, recheck)
	}

	doomed := s.pods.strays
	if !active {
		doomed = slices.Concat(doomed, s.pods.registered)
	}
	if !equality.Semantic.DeepEqual(before, &l.Status) {
		if err := c.Client.Status().Update(ctx, l); apierrors.IsConflict(err) {
			return err
		} else if err != nil {
			// The deadline does not wait for the status.
			return errors.Join(err, c.evict(ctx, doomed))
		}
		c.announce(l, before)
	}
	h.wrote(l.Status.Workload, &s.pods)
	if err := c.act(ctx, l, h, v, &s, next, doomed); err != nil || s.err != nil {
		return errors.Join(err, s.err)
	}
	// A hub that does not answer keeps the object only while it keeps the lease.
	if free := w.Phase == "" && hold == none || hold == releasing && lapsed(standing); l.DeletionTimestamp != nil && free && len(doomed) == 0 {
		return c.finalize(ctx, l, &s)
	}
	return nil
}

func (c *Controller) act(
	ctx context.Context, l *v1alpha1.BerthLease, h *holder, v view, s *observation, next step, doomed []*corev1.Pod,
) error {
	if next.queue {
		h.queue(s.times)
	} else {
		h.leave()
	}
	if next.release {
		h.release()
	}
	var failures []error
	if w := l.Status.Workload; next.phase == v1alpha1.PhaseActive {
		if s.workload != nil {
			failures = append(failures, s.workload.Start(ctx, w.Replicas))
		}
		if hold, _ := holdOf(v, l.Spec.Semantics == v1alpha1.AtLeastOnce); hold == live || l.Spec.Semantics == v1alpha1.AtLeastOnce {
			failures = append(failures, c.ungate(ctx, s.pods.registered, w.Token))
		}
		if v.tenure != nil && s.err == nil && errors.Join(failures...) == nil {
			v.tenure.SetReady(s.workload == nil || s.pods.ready() >= s.workload.Wanted())
		}
	} else if s.workload != nil && (!next.queue || v.denied) {
		// The gates hold the pods until the hub has answered. The controller of a target that was
		// stopped for only that moment would delete a pod that has just been let start.
		failures = append(failures, s.workload.Stop(ctx))
	}
	failures = append(failures, c.evict(ctx, doomed))
	if s.object != nil && l.DeletionTimestamp == nil {
		failures = append(failures, target.Mark(ctx, c.Client, s.object, l.Name, true))
	}
	return errors.Join(failures...)
}

// finalize leaves the target stopped. It waits for the target's controller to know
// that, since nothing would gate the pods that it made meanwhile.
func (c *Controller) finalize(ctx context.Context, l *v1alpha1.BerthLease, s *observation) error {
	if s.workload != nil && !s.workload.Settled() && time.Since(l.DeletionTimestamp.Time) < maxSettling {
		return nil
	}
	if s.object != nil {
		if err := target.Mark(ctx, c.Client, s.object, l.Name, false); err != nil {
			return err
		}
	}
	if !controllerutil.RemoveFinalizer(l, v1alpha1.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(c.Client.Update(ctx, l))
}
