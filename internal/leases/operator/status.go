package operator

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/operator/underway"
	"github.com/lockstep-fleet/lockstep/lease"
)

// stamp rounds down as the API server will, which for a deadline is the safe side.
func stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

// recordTenure stores what the next process needs to carry the tenure on, or end it.
func recordTenure(w *v1alpha1.WorkloadStatus, h *holder, v view, hold holdState, s lease.Standing) {
	switch {
	case w.Phase == "":
		*w = v1alpha1.WorkloadStatus{TargetUID: w.TargetUID, AdmittedUIDs: w.AdmittedUIDs, Replicas: w.Replicas, Pods: w.Pods}
	case hold == none:
		w.Session, w.Deadline, w.Pin, w.LiftedPin = "", nil, 0, 0
	default:
		w.LeaseName, w.Holder, w.Token, w.Session, w.Times = h.name, h.identity, s.Token, s.Session, &v.times
		w.Deadline, w.Pin = stamp(s.Deadline), s.Pin
		if s.Lease.Pin == lease.PinLifting {
			w.LiftedPin = s.Lease.PinID
		}
	}
}

func setCondition(l *v1alpha1.BerthLease, kind string, value metav1.ConditionStatus, f fault) {
	meta.SetStatusCondition(&l.Status.Conditions, metav1.Condition{Type: kind, Status: value, Reason: f.reason, Message: f.message,
		ObservedGeneration: l.Generation})
}

// report fills in the part of the status that is for people.
func report(l *v1alpha1.BerthLease, v view, hold holdState, s lease.Standing, unfit, gated fault) {
	status, phase := &l.Status, l.Status.Workload.Phase
	status.ObservedGeneration = l.Generation
	switch {
	case phase == v1alpha1.PhaseStopping:
		status.LeaseState = v1alpha1.StateStopping
	case phase == v1alpha1.PhaseActive && hold == live && lapsed(s):
		status.LeaseState = v1alpha1.StateUnconfirmed
	case phase == v1alpha1.PhaseActive && hold == live:
		status.LeaseState = v1alpha1.StateHeld
	case phase == "" && unfit.reason != "":
		status.LeaseState = v1alpha1.StateBlocked
	default:
		status.LeaseState = v1alpha1.StateWaiting
	}

	if v.tenure == nil || s.Lost {
		seen := v.seen
		if v.tenure != nil {
			seen = s.Lease
		}
		status.CurrentHolder, status.Tenant, status.AcquiredAt = seen.Holder, seen.Tenant, stamp(seen.AcquiredAt)
		status.FencingToken, status.ExpiresAt, status.LastHeartbeat = 0, nil, nil
	} else if own := s.Lease; own.Holder != "" {
		status.CurrentHolder, status.Tenant, status.AcquiredAt = own.Holder, own.Tenant, stamp(own.AcquiredAt)
		status.FencingToken, status.ExpiresAt, status.LastHeartbeat = s.Token, stamp(own.ExpiresAt), stamp(own.RenewedAt)
	}

	if unfit.reason == "" {
		setCondition(l, v1alpha1.ConditionEligible, metav1.ConditionTrue, fault{reason: "Eligible"})
	} else {
		setCondition(l, v1alpha1.ConditionEligible, metav1.ConditionFalse, unfit)
	}
	if err := cmp.Or(v.err, s.Err); tokenRefused(err) {
		setCondition(l, v1alpha1.ConditionHubReachable, metav1.ConditionFalse, fault{"TokenRefused", err.Error() + "; give the operator another"})
	} else if err != nil {
		setCondition(l, v1alpha1.ConditionHubReachable, metav1.ConditionFalse, fault{"RequestFailed", err.Error()})
	} else if status.Tenant != "" {
		setCondition(l, v1alpha1.ConditionHubReachable, metav1.ConditionTrue, fault{reason: "Answered"})
	}
	if gated.reason != "" {
		setCondition(l, v1alpha1.ConditionPodsGated, metav1.ConditionTrue, gated)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionPodsGated)
	}
	if v.postponed != "" && hold == live && s.Lease.HandoffTo != "" {
		setCondition(l, v1alpha1.ConditionHandoffWaits, metav1.ConditionTrue,
			fault{underway.Reason, fmt.Sprintf("the handoff to %s waits: %s", s.Lease.HandoffTo, v.postponed)})
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionHandoffWaits)
	}
	switch {
	case l.Spec.Semantics != v1alpha1.AtLeastOnce || l.Spec.Target == nil:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionOverlap)
	case status.LeaseState == v1alpha1.StateUnconfirmed:
		setCondition(l, v1alpha1.ConditionOverlap, metav1.ConditionUnknown,
			fault{"Unconfirmed", "the pods run on past the deadline, and another cluster may have the lease"})
	case phase == v1alpha1.PhaseActive && hold != live || phase == v1alpha1.PhaseStopping && hold == none:
		setCondition(l, v1alpha1.ConditionOverlap, metav1.ConditionTrue, fault{"Overlap",
			fmt.Sprintf("the pods of token %d run without the lease, until the next holder is ready", status.Workload.Token)})
	default:
		setCondition(l, v1alpha1.ConditionOverlap, metav1.ConditionFalse, fault{reason: "NoOverlap"})
	}
}

// announce logs what a write of the status has changed, and makes Events of it.
func (c *Controller) announce(l *v1alpha1.BerthLease, before *v1alpha1.BerthLeaseStatus) {
	say := func(kind string, f fault) {
		c.Log.Info(f.message, "berthlease", l.Namespace+"/"+l.Name)
		c.events.Eventf(l, nil, kind, f.reason, "Reconcile", "%.1000s", f.message)
	}
	if state, w := l.Status.LeaseState, l.Status.Workload; state != before.LeaseState {
		switch state {
		case v1alpha1.StateHeld:
			say(corev1.EventTypeNormal, fault{"Held", fmt.Sprintf("%s holds lease %s, with token %d", w.Holder, w.LeaseName, w.Token)})
		case v1alpha1.StateStopping:
			say(corev1.EventTypeNormal, fault{"Stopping", fmt.Sprintf("stopping the pods of token %d", w.Token)})
		case v1alpha1.StateWaiting:
			say(corev1.EventTypeNormal, fault{"Waiting", "waiting for lease " + l.Spec.LeaseName})
		}
	}
	for _, now := range l.Status.Conditions {
		was := meta.FindStatusCondition(before.Conditions, now.Type)
		if now.Message != "" && now.Reason != "Deleting" && (was == nil || was.Reason != now.Reason) {
			say(corev1.EventTypeWarning, fault{now.Reason, now.Message})
		}
	}
}
