package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/release"
)

const kindStatefulSet = "StatefulSet.apps"

func deletesClaims(m object.Map, when string) bool {
	return object.Get[string](m, "spec", "persistentVolumeClaimRetentionPolicy", when) == "Delete" &&
		len(object.Maps(m, "spec", "volumeClaimTemplates")) > 0
}

// spareClaims cuts a StatefulSet's claims loose before it is deleted, if its
// retention policy would take them along. It returns the StatefulSet's new state.
func (a *applier) spareClaims(ctx context.Context, it *item, l *live) (*live, error) {
	m := l.object()
	if kindOf(it.ref) != kindStatefulSet || l.reclaim == release.ReclaimDelete || len(object.Maps(m, "spec", "volumeClaimTemplates")) == 0 {
		return l, nil
	}
	// The annotation remembers, across a crash, that claims may still be tied.
	const annotationSparing = "lockstep.dev/sparing-claims"
	if deletesClaims(m, "whenDeleted") {
		patch := object.Map{}
		object.Set(patch, "Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		object.Set(patch, "true", "metadata", "annotations", annotationSparing)
		if _, err := a.patch(ctx, it, l, patch); err != nil {
			return nil, err
		}
		return nil, errMoved
	}
	if object.Get[any](m, "metadata", "annotations", annotationSparing) == nil {
		return l, nil
	}
	// Until the controller has seen the new policy, it would tie them again.
	if object.Get[int64](m, "status", "observedGeneration") < object.Get[int64](m, "metadata", "generation") {
		return nil, errMoved
	}
	claims, _, err := a.client.List(ctx, client.Query{Resource: client.Claims, Namespace: it.ref.Namespace, MetadataOnly: true})
	if err == nil {
		err = a.held.Confirm(ctx)
	}
	for _, raw := range claims {
		meta := object.Get[object.Map](decoded(raw), "metadata")
		owners := object.Get[[]any](meta, "ownerReferences")
		others := slices.DeleteFunc(slices.Clone(owners), func(owner any) bool { return owner.(object.Map)["uid"] == l.uid })
		if err == nil && len(others) < len(owners) {
			patch := object.Map{"metadata": object.Map{"resourceVersion": meta["resourceVersion"], "ownerReferences": others}}
			_, err = a.client.Patch(ctx, client.Claims.At(it.ref.Namespace, object.Get[string](meta, "name")), object.Encode(patch), client.Write{Manager: fieldManager})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("keep its claims: %w", err)
	}
	return l, nil
}

// keepBinding repeats the fields that tie a claim to its volume, once they have
// left the source, since the server would refuse their removal.
func keepBinding(wanted, now object.Map, managers []string) {
	for _, field := range []string{"storageClassName", "volumeName", "volumeMode"} {
		if object.Get[any](wanted, "spec", field) == nil && object.Owns(now, managers, "spec", field) {
			object.Set(wanted, object.Get[any](now, "spec", field), "spec", field)
		}
	}
}
