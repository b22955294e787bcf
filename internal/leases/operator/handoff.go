package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
)

// postpone says what a handoff waits for, if anything. A workload that was stopped in mid-change would pass
// its health checks and its soak without having run. Each renewal asks again.
func (c *Controller) postpone(ctx context.Context, l *v1alpha1.BerthLease) string {
	if l.Status.Workload.Phase != v1alpha1.PhaseActive || l.Annotations[v1alpha1.HandoffWaitsAnnotation] == "false" {
		return ""
	}
	// Handoffs are too rare to keep a watch for.
	change, err := c.locks.Change(ctx, c.Client,
		client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)})
	if apierrors.IsForbidden(err) {
		c.Log.Warn("a handoff waits for no release, since the operator may not list Leases", "berthlease", client.ObjectKeyFromObject(l))
	} else if err != nil {
		return err.Error()
	}
	return change
}
