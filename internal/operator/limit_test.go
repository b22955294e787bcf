package operator_test

import (
	"os"
	"testing"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
)

func TestOfMoreThanTheMostPodsOneStaysGated(t *testing.T) {
	if os.Getenv("LOCKSTEP_TEST_SLOW") == "" {
		t.Skip("this makes 1,025 pods; set LOCKSTEP_TEST_SLOW=1")
	}
	s := newRig(t).scene(t)
	// They need not run to count.
	pod := template(1)
	pod.Spec.NodeSelector = map[string]string{"node": "none"}
	s.create(s.berthLease("apps/v1", "Deployment"), s.deployment(v1alpha1.MaxPods+1, pod))
	for some := 128; some <= v1alpha1.MaxPods; some += 128 {
		s.until("more pods are registered", func() bool { return len(s.status().Workload.Pods) >= some })
	}
	s.awaitReason(v1alpha1.ConditionPodsGated, "TooManyPods")
	s.until("the registered pods lose their gates", func() bool { return len(s.pods()) >= v1alpha1.MaxPods })
	if ungated, registered := len(s.pods()), len(s.status().Workload.Pods); ungated != v1alpha1.MaxPods || registered != v1alpha1.MaxPods {
		t.Errorf("%d pods have no gate, and %d are registered", ungated, registered)
	}
}
