package node

import (
	"context"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
)

// A kubelet looks after every pod that is bound, whichever Node it is bound to.
type kubelet struct {
	*Node
	seen   *watches
	queue  queue
	events record.EventRecorder
	pods   sync.Map // of *podRun, by UID
}

func (n *Node) startKubelet(seen *watches) error {
	k := &kubelet{Node: n, seen: seen, queue: newQueue()}
	k.events = n.tasks.recorder(n.asKubelet, corev1.EventSource{Component: "kubelet", Host: Name})
	return reconcile(n.tasks, seen.pods, k.queue, 16, k.sync)
}

func (k *kubelet) sync(ctx context.Context, uid types.UID) error {
	pod := k.seen.pods.get(uid)
	known, ok := k.pods.Load(uid)
	if !ok {
		if pod == nil || pod.Spec.NodeName == "" {
			return nil
		}
		known = k.admit(pod)
		k.pods.Store(uid, known)
	}
	p := known.(*podRun)
	if pod == nil {
		return k.forget(ctx, p)
	}

	p.pod = pod
	if pod.DeletionTimestamp != nil {
		p.stopWithin(time.Duration(valueOr(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	}
	// The status is worth writing even if a look-up failed.
	advanceErr := p.advance(ctx)

	pods := k.asKubelet.Pods(pod.Namespace)
	// Whoever else ends a pod, such as the garbage collector, has the last word.
	if status := p.status(); !finished(pod.Status.Phase) && !equality.Semantic.DeepEqual(status, &pod.Status) {
		updated := pod.DeepCopy()
		updated.Status = *status
		if _, err := pods.UpdateStatus(ctx, updated, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	// A grace period of zero means that only finalizers keep the pod.
	if valueOr(pod.DeletionGracePeriodSeconds, 0) > 0 && !p.anyRunning() {
		return ignoreNotFound(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      &metav1.Preconditions{UID: &uid},
		}))
	}
	return advanceErr
}

// forget ends a pod that the API server no longer has.
func (k *kubelet) forget(ctx context.Context, p *podRun) error {
	p.stopWithin(0)
	if err := p.advance(ctx); err != nil || p.anyRunning() {
		return err
	}
	k.pods.Delete(p.pod.UID)
	k.network.release(p.ip)
	if reallyRuns(p.pod) {
		return os.RemoveAll(k.podDir(p.pod))
	}
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
