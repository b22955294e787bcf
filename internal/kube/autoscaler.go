package kube

import (
	"cmp"
	"context"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/release"
)

// autoscalerTargets returns a test of whether an item's replica count has left
// the source for an autoscaler, of this release or already in the cluster.
func (s *survey) autoscalerTargets(ctx context.Context) func(*item) bool {
	var mu sync.Mutex
	targets, searched := map[release.OwnerRef]bool{}, map[string]bool{}
	note := func(namespace string, autoscaler object.Map) {
		target := object.Get[object.Map](autoscaler, "spec", "scaleTargetRef")
		// KEDA lets the kind default.
		kind := cmp.Or(object.Get[string](target, "kind"), "Deployment")
		targets[release.OwnerRef{Kind: kind, Namespace: namespace, Name: object.Get[string](target, "name")}] = true
	}
	search := func(namespace string) {
		for _, it := range s.wanted {
			if it.ref.Namespace == namespace && (it.ref.Kind == client.Autoscalers.Kind || it.ref.Kind == "ScaledObject") {
				note(namespace, decoded(it.source.JSON))
			}
		}
		// If they cannot be listed, the plan shows the count change.
		found, _, _ := s.client.List(ctx, client.Query{Resource: client.Autoscalers, Namespace: namespace})
		for _, raw := range found {
			note(namespace, decoded(raw))
		}
	}
	return func(it *item) bool {
		l := it.live.Load()
		if l == nil || stageOf(it.ref) < stageWorkloads || object.Get[any](decoded(it.source.JSON), "spec", "replicas") != nil {
			return false
		}
		now := l.object()
		if !object.Owns(now, append(object.Predecessors(now, it.wanted(), fieldManager), fieldManager), "spec", "replicas") {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if !searched[it.ref.Namespace] {
			searched[it.ref.Namespace] = true
			search(it.ref.Namespace)
		}
		return targets[release.OwnerRef{Kind: it.ref.Kind, Namespace: it.ref.Namespace, Name: it.ref.Name}]
	}
}
