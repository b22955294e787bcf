package sandbox_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func workload(kind, image, extra string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: w}, spec: {selector: {matchLabels: {app: w}},
		template: {metadata: {labels: {app: w}}, spec: {containers: [{name: app, image: %s}]}}, %s}}`, kind, image, extra)
}

func TestDeployment_RollsOutAndBacksAService(t *testing.T) {
	f := newFixture(t)
	f.apply("{apiVersion: v1, kind: Service, metadata: {name: w}, spec: {selector: {app: w}, ports: [{port: 80}]}}")
	for i, image := range []string{"one", "two"} {
		f.apply(workload("Deployment", image, "replicas: 2"))
		eventually(f, fmt.Sprint(i+1, 2, 2, 2), func() (any, error) {
			d, err := f.AppsV1().Deployments(f.ns).Get(f.Context(), "w", metav1.GetOptions{})
			return fmt.Sprint(d.Status.ObservedGeneration, d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas), err
		})
	}
	eventually(f, "2 endpoints", func() (any, error) {
		slices, err := f.DiscoveryV1().EndpointSlices(f.ns).List(f.Context(), metav1.ListOptions{})
		n := 0
		for _, slice := range slices.Items {
			n += len(slice.Endpoints)
		}
		return fmt.Sprint(n, " endpoints"), err
	})
}

func TestDaemonSet_GetsOnePod(t *testing.T) {
	f := newFixture(t)
	f.apply(workload("DaemonSet", "app", ""))
	eventually(f, "1 of 1", func() (any, error) {
		d, err := f.AppsV1().DaemonSets(f.ns).Get(f.Context(), "w", metav1.GetOptions{})
		return fmt.Sprint(d.Status.NumberAvailable, " of ", d.Status.DesiredNumberScheduled), err
	})
}

func TestStatefulSet_GetsItsClaimsAndRollsOut(t *testing.T) {
	f := newFixture(t)
	for i, image := range []string{"one", "two"} {
		f.apply(workload("StatefulSet", image, "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: {"+size("1Gi")+"}}]"))
		eventually(f, fmt.Sprint(i+1, 2, 2), func() (any, error) {
			s, err := f.AppsV1().StatefulSets(f.ns).Get(f.Context(), "w", metav1.GetOptions{})
			return fmt.Sprint(s.Status.ObservedGeneration, s.Status.UpdatedReplicas, s.Status.ReadyReplicas), err
		})
	}
}

func TestJob_CompletesOrFails(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		image, policy string
		backoffLimit  int
		want          string
	}{
		{"app", "Never", 0, "Complete"},
		{"app", "OnFailure", 0, "Complete"},
		{"crash", "Never", 0, "Failed BackoffLimitExceeded"},
		{"crash", "OnFailure", 3, "Failed BackoffLimitExceeded"},
	} {
		t.Run(c.image+c.policy, func(t *testing.T) {
			f := newFixture(t)
			f.apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {backoffLimit: %d,
				template: {spec: {restartPolicy: %s, containers: [{name: app, image: %s}]}}}}`, c.backoffLimit, c.policy, c.image))
			eventually(f, c.want, func() (any, error) {
				job, err := f.BatchV1().Jobs(f.ns).Get(f.Context(), "j", metav1.GetOptions{})
				var conditions []string
				for _, c := range job.Status.Conditions {
					conditions = append(conditions, string(c.Type), c.Reason)
				}
				return conditions, err
			})
		})
	}
}

func TestLoadBalancer_GetsALoopbackAddress(t *testing.T) {
	f := newFixture(t)
	f.apply("{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 80}]}}")
	f.apply("{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 80}], type: LoadBalancer}}")
	var service *corev1.Service
	eventually(f, "127.97.", func() (_ any, err error) {
		service, err = f.CoreV1().Services(f.ns).Get(f.Context(), "s", metav1.GetOptions{})
		return service.Status.LoadBalancer.Ingress, err
	})
	wantManagers(f, service, "kube-controller-manager/status", "test/")
}
