package wait

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
)

// podWatch is what a wait knows of the pods of one namespace.
type podWatch struct {
	// pods has the subjects' own, by UID.
	pods map[string]pod
	// listed is set once the pods are known, or known to be hidden.
	listed bool
	// leaving has the UIDs of anybody's pods that are being deleted, and so still hold
	// quota. freed is when the last went.
	leaving map[string]bool
	freed   time.Time
}

func (n *podWatch) known() bool { return n != nil && n.listed }

// watchPods starts a watch in each namespace where a workload is awaited. If it is
// refused, a pod that cannot start is found only by the timeout, and a crash only by
// its workload's status.
func (w *waiter) watchPods(ctx context.Context, running *sync.WaitGroup) {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := w.client.Now().Sub(w.start) >= w.PodsAfter
	for _, a := range w.all {
		if w.namespaces[a.Namespace] != nil || !a.awaitsPods() || !due && !a.settling {
			continue
		}
		watch := &podWatch{pods: map[string]pod{}, leaving: map[string]bool{}}
		w.namespaces[a.Namespace] = watch
		running.Go(func() { w.feedOf(a.Namespace).serve(ctx, w, a.Namespace, watch) })
	}
}

func (w *waiter) resetPods(watch *podWatch, present map[string]*pod) {
	for _, p := range present {
		w.seePod(watch, p, false)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	watch.listed = true
	maps.DeleteFunc(watch.pods, func(uid string, _ pod) bool { return present[uid] == nil })
	maps.DeleteFunc(watch.leaving, func(uid string, _ bool) bool { return present[uid] == nil })
}

// seePod leaves seen as it is, since other waits have it too.
func (w *waiter) seePod(watch *podWatch, seen *pod, deleted bool) {
	owner := w.owners.of(seen)
	if owner == nil && !deleted && !seen.terminating {
		return
	}
	p := *seen
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.client.Now()
	if owner != nil && (deleted || p.terminating || p.ended) {
		delete(w.byTarget[owner.Target].crashedAfter, p.uid)
	}
	if deleted {
		watch.freed = now
		delete(watch.leaving, p.uid)
		delete(watch.pods, p.uid)
		return
	}
	if p.terminating {
		watch.leaving[p.uid] = true
	}
	if owner == nil {
		return
	}
	before := watch.pods[p.uid]
	p.follows(before, now, max(w.Settle, w.Grace))
	watch.pods[p.uid] = p

	a := w.byTarget[owner.Target]
	if p.terminating {
		return
	}
	if a.reach("pod "+p.milestone, now) {
		w.progressed = now
	}
	a.slowestStartup = max(a.slowestStartup, p.startup)
	if p.trouble.Cause == health.Crashing {
		a.podTrouble = p.describe()
	}
	if before.ready && !p.ended && p.ownerKind != "Job" && (p.restarts > before.restarts || p.trouble.Cause == health.Crashing) {
		if a.crashedAfter == nil {
			a.crashedAfter = map[string]time.Duration{}
		}
		a.crashedAfter[p.uid] = min(now.Sub(before.readyChanged), now.Sub(before.shaken))
	}
	// A container can crash and be back before its workload's status shows it.
	if p.shaken.After(a.passingSince) && !a.passingSince.IsZero() && !p.ended {
		a.passingSince = p.shaken
		w.judge(a, now)
	}
}
