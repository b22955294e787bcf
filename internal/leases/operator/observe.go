package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/leases/operator/target"
	"github.com/lockstep-fleet/lockstep/lease"
)

// fault is the reason and the message of a condition. The zero value is no fault.
type fault struct{ reason, message string }

// observation is what one reconcile has read of the cluster.
type observation struct {
	// object is the target if it is enrolled, and workload if it is also taken up.
	object   *unstructured.Unstructured
	workload *target.Workload
	pods     podSet
	// times are those that the spec and the pods ask for.
	times v1alpha1.Times
	// fault rules out a start. If fatal, it also stops what runs.
	fault fault
	fatal bool
	// err is a read that failed, which alone is no reason to stop.
	err error
}

func (s *observation) halt(reason, format string, args ...any) {
	s.fault, s.fatal = fault{reason, fmt.Sprintf(format, args...)}, true
}

func (c *Controller) observe(ctx context.Context, l *v1alpha1.BerthLease, h *holder) (s observation, err error) {
	if l.Spec.Target != nil {
		if s.err = c.observeTarget(ctx, l, h, &s); s.err != nil && s.fault.reason == "" {
			s.fault = fault{"Unreadable", s.err.Error()}
		}
		if s.pods, err = c.count(ctx, l, &h.pods); err != nil {
			return s, err
		}
	}
	var grace int64
	if s.object != nil {
		grace = target.TemplateGrace(s.object)
	}
	for _, pod := range s.pods.registered {
		grace = max(grace, target.Grace(pod))
	}
	for _, pod := range s.pods.gated {
		// One odd pod stays gated. A kind with no template has nothing else to go by.
		if grace == 0 || target.Check(target.TimesOf(l, target.Grace(pod))) == nil {
			grace = max(grace, target.Grace(pod))
		}
	}
	s.times = target.TimesOf(l, grace)
	if err := target.Check(s.times); err != nil && s.fault.reason == "" {
		s.fault = fault{"TTLTooShort", err.Error()}
	}
	if l.DeletionTimestamp != nil {
		s.halt("Deleting", "the BerthLease goes once its pods have ended")
	}
	return s, nil
}

func (c *Controller) observeTarget(ctx context.Context, l *v1alpha1.BerthLease, h *holder, s *observation) error {
	w, name := l.Status.Workload, target.Name(l)
	if l.Namespace == c.Namespace {
		s.halt("NamespaceNotEnabled", "the webhooks never cover the operator's own namespace; move %s to another", name)
		return nil
	}
	err := target.OptedIn(ctx, c.cache, l.Namespace)
	if _, out := errors.AsType[target.NotOptedInError](err); out {
		s.halt("NamespaceNotEnabled", "%v", err)
	} else if err != nil {
		return err
	}
	if err := c.watchKind(target.Kind(l.Spec.Target)); err != nil {
		return err
	}
	object, err := target.Get(ctx, c.Client, l)
	if err != nil {
		return err
	}
	var rivals v1alpha1.BerthLeaseList
	if err := c.cache.List(ctx, &rivals, client.InNamespace(l.Namespace)); err != nil {
		return err
	}
	switch governor := target.Governor(rivals.Items, target.Kind(l.Spec.Target).GroupKind(), l.Spec.Target.Name); {
	case object != nil && string(object.GetUID()) == w.TargetUID:
	case s.fatal:
		return nil
	case governor != nil && governor.Name != l.Name:
		s.halt("TargetTaken", "%s is the target of BerthLease %s", name, governor.Name)
		return nil
	case object == nil:
		s.halt("TargetMissing", "%s does not exist", name)
		return nil
	case !slices.Contains(w.AdmittedUIDs, string(object.GetUID())):
		s.halt("TargetNotEnrolled", "%s was not created under this BerthLease, and is left alone; run `lockstep lease enrol %s -n %s`",
			name, l.Name, l.Namespace)
		return nil
	case w.Phase != "" || len(w.Pods) > 0 || len(h.pods.strays) > 0:
		s.object = object
		s.halt("TargetReplaced", "%s is new, and waits for the pods of the one before it to end", name)
		return nil
	default:
		w.TargetUID, w.Replicas = string(object.GetUID()), 0
		w.AdmittedUIDs = slices.DeleteFunc(w.AdmittedUIDs, func(uid string) bool { return uid == w.TargetUID })
	}
	s.object = object
	if object.GetDeletionTimestamp() != nil {
		s.halt("TargetMissing", "%s is being deleted", name)
	}
	if s.workload, err = target.Open(ctx, c.Client, l, object); errors.Is(err, target.ErrNoScale) {
		s.halt("TargetUnsupported", "%v", err)
		return nil
	}
	return err
}

// holdOf goes past the end of an at-least-once context, which a hub that is merely
// out of reach brings about.
func holdOf(v view, overlaps bool) (holdState, lease.Standing) {
	if v.leaving != nil {
		standing, _ := v.leaving.Standing()
		return releasing, standing
	} else if v.tenure == nil {
		return none, lease.Standing{}
	}
	standing, _ := v.tenure.Standing()
	if standing.Lost || standing.Lease.HandoffTo != "" && v.postponed == "" || !overlaps && v.tenure.Context().Err() != nil {
		return over, standing
	}
	return live, standing
}

// retime carries a tenure over to a keeper with other times.
func (h *holder) retime(times v1alpha1.Times, overlaps bool) error {
	v := h.look()
	hold, standing := holdOf(v, overlaps)
	if hold != live || standing.Err != nil {
		return nil //nolint:nilerr // What cannot be read is reported with the observation.
	}
	if standing.Pin == 0 && time.Until(standing.Deadline) < target.Keeper(times).Margin+time.Second/2 {
		// A longer margin would end the tenure now, so the longer TTL goes first.
		times.Strict, times.GraceSeconds = v.times.Strict, v.times.GraceSeconds
	}
	if valid := target.Check(times) == nil; !valid || times == v.times {
		return nil
	}
	v.tenure.Abandon()
	standing, _ = v.tenure.Standing()
	return h.resume(standing, times)
}
