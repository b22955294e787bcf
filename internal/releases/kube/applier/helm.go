package applier

import (
	"context"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/release"
)

// claim swaps Helm's marks on an object for our stamp, and takes Helm's fields.
func (a *Applier) claim(ctx context.Context, it *managed.Item, l **managed.Live) error {
	if *l == nil {
		return nil
	}
	patch := object.Map{"metadata": object.Map{"annotations": object.Map{marks.AnnotationHelmName: nil, marks.AnnotationHelmNamespace: nil}}}
	if object.Get[any](it.Wanted(), "metadata", "labels", marks.LabelManagedBy) == nil {
		object.Set(patch, nil, "metadata", "labels", marks.LabelManagedBy)
	}
	marks.Stamp(patch, a.owner, a.token)
	if err := a.send(ctx, it, l, a.client.Patch, patch); err != nil {
		return err
	}
	return a.takeOver(ctx, it, l, marks.FieldManager, it.Predecessors)
}

// HandOver takes our stamp off the objects, and gives our fields to another manager. For Helm, its marks take the stamp's place.
func (a *Applier) HandOver(ctx context.Context, holdings []release.Holding, manager string, helm bool) error {
	return client.ForEach(ctx, a.plan.Concurrency, holdings, func(ctx context.Context, holding release.Holding) error {
		it, _ := a.item(holding.Ref)
		if served, err := a.locate(ctx, it, ""); !served || holding.State == release.Absent {
			return err
		}
		err := a.fenced(ctx, it, true, func(l *managed.Live) error { return a.handOver(ctx, it, l, manager, helm) })
		if err != nil {
			return fmt.Errorf("hand over %s: %w", it.Ref, it.Scrub(err))
		}
		return nil
	})
}

func (a *Applier) handOver(ctx context.Context, it *managed.Item, l *managed.Live, manager string, helm bool) error {
	if l.StampedBy(a.owner) {
		labels, annotations := object.Map{marks.LabelRelease: nil, marks.LabelNamespace: nil}, object.Map{marks.AnnotationToken: nil}
		if helm {
			labels[marks.LabelManagedBy] = "Helm"
			annotations[marks.AnnotationHelmName], annotations[marks.AnnotationHelmNamespace] = a.owner.Release, a.owner.Namespace
		}
		patch := object.Map{"metadata": object.Map{"labels": labels, "annotations": annotations}}
		if err := a.send(ctx, it, &l, a.client.Patch, patch); err != nil {
			return err
		}
	}
	if l == nil || l.Owner != nil || helm && marks.HelmOwner(l.Object()) != a.owner {
		return nil
	}
	return a.takeOver(ctx, it, &l, manager, []string{marks.FieldManager, marks.SharedManager(a.owner)})
}
