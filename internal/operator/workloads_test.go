package operator_test

import (
	"slices"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/leases/operator/target"
)

func (r *rig) run(tests map[string]func(*scene)) {
	for name, test := range tests {
		r.t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(r.scene(t))
		})
	}
}

func TestWorkloads(t *testing.T) {
	newRig(t).run(map[string]func(*scene){
		"no target": noTarget, "registration": registration, "handoff": handoff, "deletion": deletion, "enrol": enrol, "recreated": recreated,
		"StatefulSet": statefulSet, "Job": job, "CronJob": cronJob, "custom resource": customResource, "longer grace": longerGrace,
		"overlap": overlap,
	})
}

// A lock holds up every handoff in its cluster, so this shares its rig with none.
func TestAHandoffWaitsForARelease(t *testing.T) {
	s := newRig(t).scene(t)
	l := s.berthLease("apps/v1", "Deployment")
	s.create(l, s.deployment(1, template(1)), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "lockstep.shop"},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("ada"), LeaseDurationSeconds: new(int32(3600))}})
	before := s.awaitPods(1, "1")[0]
	s.handOff()
	s.awaitReason("HandoffWaits", "ReleaseInProgress")

	// It can still be withdrawn, and the pod never hears of it.
	_, err := s.hub.Handoff(s.Context(), s.ns, "app", "east", false)
	must(t, err)
	s.until("nothing waits", func() bool { return meta.FindStatusCondition(s.status().Conditions, "HandoffWaits") == nil })
	s.handOff()
	s.awaitReason("HandoffWaits", "ReleaseInProgress")
	if now := s.awaitPods(1, "1")[0]; now.UID != before.UID || s.status().LeaseState != "held" {
		t.Fatal("the pod was stopped in mid-release")
	}
	must(t, s.patch(l, `{"metadata":{"annotations":{"lockstep.dev/handoff-waits":"false"}}}`))
	s.west()
	s.awaitPods(0, "")
}

func noTarget(s *scene) {
	west := s.west()
	l := s.berthLease("", "")
	s.create(l)
	s.until("it waits for west", func() bool { st := s.status(); return st.LeaseState == "waiting" && st.CurrentHolder == "west" })
	must(s.T, west.Release(s.Context()))
	s.awaitState("held")
	if st := s.status(); st.CurrentHolder != "east" || st.FencingToken != 2 || st.ExpiresAt == nil || st.ObservedGeneration != 1 {
		s.Errorf("the status is %+v", st)
	}
	must(s.T, s.cluster.Delete(s.Context(), l))
	s.until("the lease is free", func() bool { return s.onHub().Holder == "" })
}

// registration compares resource versions, which in the sandbox are one etcd's.
func registration(s *scene) {
	l := s.berthLease("apps/v1", "Deployment")
	s.create(l)
	since := &client.ListOptions{Namespace: s.ns, Raw: &metav1.ListOptions{ResourceVersion: l.ResourceVersion}}
	podEvents, err := s.cluster.Watch(s.Context(), &corev1.PodList{}, since)
	must(s.T, err)
	leaseEvents, err := s.cluster.Watch(s.Context(), &v1alpha1.BerthLeaseList{}, since)
	must(s.T, err)
	s.create(s.deployment(3, template(1)))
	s.awaitPods(3, "1")

	version := func(o client.Object) int { n, _ := strconv.Atoi(o.GetResourceVersion()); return n }
	for seen, registered := map[string]bool{}, map[string]int{}; len(seen) < 3; {
		pod := (<-podEvents.ResultChan()).Object.(*corev1.Pod)
		uid := string(pod.UID)
		if target.Gated(pod) || seen[uid] {
			continue
		}
		for seen[uid] = true; registered[uid] == 0; {
			l := (<-leaseEvents.ResultChan()).Object.(*v1alpha1.BerthLease)
			for i := 0; l.Status.Workload != nil && i < len(l.Status.Workload.Pods); i++ {
				if uid := l.Status.Workload.Pods[i].UID; registered[uid] == 0 {
					registered[uid] = version(l)
				}
			}
		}
		if registered[uid] > version(pod) || pod.Annotations[v1alpha1.TokenAnnotation] != "1" {
			s.Errorf("pod %s was ungated at %d with %v, and registered at %d", pod.Name, version(pod), pod.Annotations, registered[uid])
		}
	}
	if d := s.liveDeployment(); d.Annotations[v1alpha1.LeaseAnnotation] != "app" || s.status().Workload.TargetUID != string(d.UID) {
		s.Errorf("the target %s has the annotations %v, and the status is %+v", d.UID, d.Annotations, s.status().Workload)
	}
	var sets appsv1.ReplicaSetList
	must(s.T, s.cluster.List(s.Context(), &sets, client.InNamespace(s.ns)))
	if len(sets.Items) != 1 || sets.Items[0].Generation != 1 {
		s.Errorf("the target was scaled, though the lease was free: %+v", sets.Items)
	}
	// With no acquire action, the count is the user's while the lease is held.
	s.until("the count is forgotten", func() bool { return s.status().Workload.Replicas == 0 })
	must(s.T, s.patch(s.deployment(0, template(1)), `{"spec":{"replicas":1}}`))
	s.awaitPods(1, "1")
	s.until("ended pods are struck off", func() bool { return len(s.status().Workload.Pods) == 1 })
}

// startStubborn runs one pod that stops only when it is let go.
func (s *scene) startStubborn() (token func() string, letGo func()) {
	s.Helper()
	pod, token, letGo := s.stubborn()
	s.create(s.berthLease("apps/v1", "Deployment"), s.deployment(1, pod))
	s.until("the process has its token", func() bool { return token() == "1" })
	return token, letGo
}

// awaitStopping checks that the lease is kept for as long as the pod takes.
func (s *scene) awaitStopping() {
	s.Helper()
	s.awaitState("stopping")
	s.until("the pod is told to stop", func() bool { pods := s.pods(); return len(pods) == 1 && pods[0].DeletionTimestamp != nil })
	s.awaitRenewals()
	if now, w := s.onHub(), s.status().Workload; now.Holder != "east" || now.FencingToken != 1 || w.Phase != "Stopping" || len(w.Pods) != 1 {
		s.Fatalf("while the pod runs, the hub has %+v and the status %+v", now, w)
	}
}

func handoff(s *scene) {
	token, letGo := s.startStubborn()
	s.handOff()
	s.awaitStopping()
	letGo()
	west := s.west()
	if pods, d := s.pods(), s.liveDeployment(); len(pods) != 0 || *d.Spec.Replicas != 0 {
		s.Errorf("west has the lease, and east has %d pods of %d", len(pods), *d.Spec.Replicas)
	}
	s.awaitState("waiting")
	must(s.T, west.Release(s.Context()))
	s.until("a new process has the new token", func() bool { return token() == "3" })
}

func deletion(s *scene) {
	_, letGo := s.startStubborn()
	must(s.T, s.cluster.Delete(s.Context(), s.berthLease("", "")))
	s.awaitStopping()
	letGo()
	s.until("the BerthLease has gone", func() bool {
		return apierrors.IsNotFound(s.cluster.Get(s.Context(), s.key(), &v1alpha1.BerthLease{}))
	})
	if d := s.liveDeployment(); s.onHub().Holder != "" || *d.Spec.Replicas != 0 || d.Annotations[v1alpha1.LeaseAnnotation] != "" ||
		len(s.pods()) != 0 {
		s.Errorf("the hub has %+v, and the target %d replicas and the annotations %v", s.onHub(), *d.Spec.Replicas, d.Annotations)
	}
}

func recreated(s *scene) {
	_, letGo := s.startStubborn()
	old, next := s.liveDeployment(), s.deployment(2, template(1))
	must(s.T, s.cluster.Delete(s.Context(), &old))
	s.create(next)
	s.awaitReason("Eligible", "TargetReplaced")
	s.awaitStopping()
	if uid := s.status().Workload.TargetUID; uid != string(old.UID) {
		s.Errorf("target %s was taken up while a pod of %s ran", uid, old.UID)
	}
	letGo()
	s.awaitPods(2, "2")
	if uid := s.status().Workload.TargetUID; uid != string(next.UID) {
		s.Errorf("the target is %s, not %s", uid, next.UID)
	}
}

func enrol(s *scene) {
	pod, token, letGo := s.stubborn()
	s.create(s.deployment(1, pod))
	s.awaitPods(1, "")
	s.until("the process runs", func() bool { return token() == "none" })
	s.create(s.berthLease("apps/v1", "Deployment"))
	s.awaitReason("Eligible", "TargetNotEnrolled")
	s.awaitPods(1, "")

	done, err := target.Enrol(s.Context(), s.cluster, s.key())
	if err != nil || done.Already || done.TargetUID != s.liveDeployment().UID {
		s.Fatalf("enrolling gave %+v, %v", done, err)
	}
	s.until("the old pod is told to stop", func() bool { return s.pods()[0].DeletionTimestamp != nil })
	if now := s.onHub(); now.FencingToken != 0 {
		s.Errorf("the lease was asked for while an unregistered pod ran: %+v", now)
	}
	letGo()
	s.awaitPods(1, "1")
	if done, err := target.Enrol(s.Context(), s.cluster, s.key()); err != nil || !done.Already {
		s.Errorf("enrolling again gave %+v, %v", done, err)
	}
}

// thereAndBack hands the lease to west, checks what has stopped, and takes it back.
func (s *scene) thereAndBack(pods int, stopped func() bool) {
	s.Helper()
	s.awaitPods(pods, "1")
	s.handOff()
	west := s.west()
	if left := s.pods(); len(left) != 0 || !stopped() {
		s.Fatalf("west has the lease, and east's target has not stopped; it has %d pods", len(left))
	}
	must(s.T, west.Release(s.Context()))
}

func statefulSet(s *scene) {
	l := s.berthLease("apps/v1", "StatefulSet")
	l.Spec.AcquireAction = &v1alpha1.LeaseAction{Scale: &v1alpha1.ScaleAction{Replicas: 2}}
	set := &appsv1.StatefulSet{ObjectMeta: s.meta(),
		Spec: appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template(1)}}
	s.create(l, set)
	s.thereAndBack(2, func() bool { return s.cluster.Get(s.Context(), s.key(), set) == nil && *set.Spec.Replicas == 0 })
	s.awaitPods(2, "3")
}

func (s *scene) jobSpec() batchv1.JobSpec {
	pod, _, letGo := s.stubborn()
	letGo()
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return batchv1.JobSpec{Template: pod}
}

func (s *scene) suspended(job *batchv1.Job) bool {
	must(s.T, s.cluster.Get(s.Context(), client.ObjectKeyFromObject(job), job))
	return *job.Spec.Suspend
}

func job(s *scene) {
	job := &batchv1.Job{ObjectMeta: s.meta(), Spec: s.jobSpec()}
	job.Spec.Suspend = new(true)
	s.create(s.berthLease("batch/v1", "Job"), job)
	s.thereAndBack(1, func() bool { return s.suspended(job) })
	s.until("the Job is resumed", func() bool { return !s.suspended(job) })
}

func cronJob(s *scene) {
	cron := &batchv1.CronJob{ObjectMeta: s.meta(),
		Spec: batchv1.CronJobSpec{Schedule: "0 0 29 2 *", JobTemplate: batchv1.JobTemplateSpec{Spec: s.jobSpec()}}}
	s.create(s.berthLease("batch/v1", "CronJob"), cron)
	s.awaitState("held")
	run := &batchv1.Job{ObjectMeta: s.meta(), Spec: cron.Spec.JobTemplate.Spec}
	run.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cron, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	s.create(run)
	cronSuspended := func() bool { must(s.T, s.cluster.Get(s.Context(), s.key(), cron)); return *cron.Spec.Suspend }
	s.thereAndBack(1, func() bool { return cronSuspended() && s.suspended(run) })
	s.until("both are resumed", func() bool { return !cronSuspended() && !s.suspended(run) })
}

func customResource(s *scene) {
	s.create(s.berthLease("example.com/v1", "Herd"))
	s.awaitReason("Eligible", "TargetMissing")
	must(s.T, client.IgnoreAlreadyExists(s.cluster.Create(s.Context(), parse(s.T, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: herds.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Herd, plural: herds}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
     subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}`))))
	herd := parse(s.T, `{apiVersion: example.com/v1, kind: Herd, metadata: {name: app, namespace: `+s.ns+`}, spec: {size: 4}}`)
	s.until("the kind is served", func() bool { return s.cluster.Create(s.Context(), herd) == nil })
	s.awaitState("held")
	// The kind has no template, so the tenure learns the grace period from this pod.
	pod := &corev1.Pod{ObjectMeta: s.meta(), Spec: template(20).Spec}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(herd, herd.GroupVersionKind())}
	s.create(pod)
	size := func() int64 {
		must(s.T, s.cluster.Get(s.Context(), s.key(), herd))
		size, _, _ := unstructured.NestedInt64(herd.Object, "spec", "size")
		return size
	}
	s.thereAndBack(1, func() bool { return size() == 0 })
	s.until("the size is restored", func() bool { return size() == 4 })
}

func longerGrace(s *scene) {
	l, d := s.berthLease("apps/v1", "Deployment"), s.deployment(1, template(1))
	s.create(l, d)
	first := s.awaitPods(1, "1")[0]
	must(s.T, s.patch(d, `{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":70}}}}`))
	s.awaitReason("Eligible", "TTLTooShort")
	s.awaitReason("PodsGated", "GraceTooLong")
	if pod := s.awaitPods(1, "1")[0]; pod.UID != first.UID {
		s.Fatal("the pod with too long a grace period runs")
	}
	must(s.T, s.patch(l, `{"spec":{"ttlSeconds":90}}`))
	s.until("the rollout ends, in the same tenure", func() bool { return s.awaitPods(1, "1")[0].UID != first.UID })
}

func overlap(s *scene) {
	l := s.berthLease("apps/v1", "Deployment")
	l.Spec.Semantics = v1alpha1.AtLeastOnce
	s.create(l, s.deployment(2, template(100)))
	s.until("the hub hears that east is ready", func() bool { return s.onHub().Ready })
	before := s.awaitPods(2, "1")
	s.handOff()
	west := s.west()
	s.awaitReason("Overlap", "Overlap")
	s.until("east has seen west, and queues", func() bool {
		return s.status().CurrentHolder == "west" && slices.Contains(s.onHub().Waiting, "east")
	})
	if now := s.awaitPods(2, "1"); now[0].UID != before[0].UID || s.status().Workload.Phase != "Active" {
		s.Fatal("east stopped before west was ready")
	}
	west.SetReady(true)
	s.awaitPods(0, "")
	s.awaitReason("Overlap", "NoOverlap")
	s.until("there is an Event", func() bool {
		var events corev1.EventList
		must(s.T, s.cluster.List(s.Context(), &events, client.InNamespace(s.ns), client.MatchingFields{"reason": "Overlap"}))
		return len(events.Items) > 0
	})
}
