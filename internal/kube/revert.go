package kube

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/release"
)

// revertPatience is how long a revert waits for one deletion. It is above a
// pod's default grace period.
const revertPatience = 45 * time.Second

// Revert implements [release.Applier].
func (a *applier) Revert(ctx context.Context, ref release.OwnerRef) error {
	ctx, cancel := a.during(ctx)
	defer cancel()
	a.reverting.Store(true)
	entry, ok := a.journal.Entry(ref)
	if !ok {
		return errors.New("it is not in the journal")
	}
	var before object.Map
	if len(entry.PreImage) > 0 {
		before = decoded(entry.PreImage)
	}
	it, _ := a.item(ref)
	it.shared = entry.Action == release.ActionReference
	if served, err := a.locate(ctx, it, object.Get[string](before, "apiVersion")); !served {
		return err
	}
	undo := func(l *live) error { return a.undo(ctx, it, entry, before, l) }
	err := a.fenced(ctx, it, true, undo)
	// The server hears late of a webhook's removal, and of quota that was freed.
	lagging := func() bool {
		return client.IsWebhookDown(err) || client.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
	}
	for start := time.Now(); lagging() && time.Since(start) < settleTime && client.Sleep(ctx, retryPause) == nil; {
		err = a.fenced(ctx, it, true, undo)
	}
	if it.served == nil && !a.resumed && !it.touched && client.IsRefusal(err) {
		// Its CRD never came to be served, so it cannot have been created.
		return nil
	}
	return it.scrub(err, before)
}

func (a *applier) undo(ctx context.Context, it *item, entry release.JournalEntry, before object.Map, l *live) error {
	pruned := entry.Action == release.ActionPrune || entry.Replace
	switch {
	case before == nil:
		ran := l.stampedBy(a.owner) && kindOf(it.ref) == kindJob && object.Get[any](l.object(), "status", "startTime") != nil
		if err := a.remove(ctx, it, l); err != nil || !ran {
			return err
		}
		return &release.Leftover{Ref: it.ref, Kind: release.LeftIrreversible, Reason: "it is deleted, but " + jobHasRun}
	case pruned && l == nil:
		return a.recreate(ctx, it, before)
	case pruned && l.terminating:
		if err := a.awaitGone(ctx, it, l.object()); err != nil {
			return err
		}
		return errMoved
	case l == nil:
		return &release.Leftover{Ref: it.ref, Kind: release.LeftIrreversible, Reason: "something else has deleted it"}
	case l.uid != object.Get[string](before, "metadata", "uid"):
		// What a revert has recreated has the old token, and a replacement a new one.
		if pruned && l.token == object.Get[string](before, "metadata", "annotations", annotationToken) {
			return a.finishRecreate(ctx, it, before, l)
		} else if entry.Replace && l.stampedBy(a.owner) {
			return cmp.Or(a.delete(ctx, it, l), errMoved)
		}
		return &release.Leftover{Ref: it.ref, Kind: release.LeftIrreversible, Reason: "something else has replaced it"}
	case l.owner != nil && !l.stampedBy(a.owner) && !it.shared && (l.owner.Release != object.Get[string](before, "metadata", "labels", labelRelease) ||
		l.owner.Namespace != object.Get[string](before, "metadata", "labels", labelNamespace)):
		return &release.Leftover{Ref: it.ref, Kind: release.LeftIrreversible, Reason: "release " + l.owner.String() + " has taken it"}
	}
	return a.restore(ctx, it, before, l, entry.Action == release.ActionAdopt)
}

// restore puts back the values and then the ownership of our fields. The first
// write also sets a label, so that the version moves even if no value does.
func (a *applier) restore(ctx context.Context, it *item, before object.Map, l *live, tookOver bool) error {
	manager, now := it.manager(a.owner), l.object()
	if !a.resumed && !it.touched && l.fingerprint == object.Fingerprint(before, manager) {
		// Every write was refused, so none is in flight.
		return nil
	}
	it.touched = true
	// A copy, since Restore's result shares values with what it is given.
	restored := decoded(object.Encode(object.Restore(before, now, manager, tookOver)))
	stays := irreversibleUpdate(it.ref, restored, now)
	if stays != "" {
		keepIrreversible(it.ref, restored, now)
	}
	object.Set(restored, a.token, "metadata", "labels", labelFence)
	l, err := a.patch(ctx, it, l, object.MergePatch(now, restored))
	if err == nil {
		err = a.restoreOwnership(ctx, it, before, l, tookOver)
	}
	if err == nil && stays != "" {
		return &release.Leftover{Ref: it.ref, Kind: release.LeftIrreversible, Reason: stays}
	}
	return err
}

func (a *applier) restoreOwnership(ctx context.Context, it *item, before object.Map, l *live, tookOver bool) error {
	managed := object.RestoreOwnership(before, l.object(), it.manager(a.owner), tookOver)
	_, err := a.patch(ctx, it, l, object.Map{"metadata": object.Map{"managedFields": managed, "labels": object.Map{labelFence: nil}}})
	return err
}

func (a *applier) patch(ctx context.Context, it *item, l *live, patch object.Map) (*live, error) {
	reply, err := a.client.Patch(ctx, it.target(), object.Encode(l.precondition(patch)), client.Write{Manager: it.manager(a.owner)})
	if err != nil {
		return nil, err
	}
	return a.remember(it, reply)
}

// recreate brings back an object that was pruned or replaced before the commit.
func (a *applier) recreate(ctx context.Context, it *item, before object.Map) error {
	body := decoded(object.Encode(object.Content(before)))
	if kindOf(it.ref) == kindJob && !object.Get[bool](body, "spec", "manualSelector") {
		// These hold the old UID, and the server makes them anew.
		object.Delete(body, "spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			object.Delete(body, "spec", "template", "metadata", "labels", label)
		}
	}
	reply, err := a.client.Create(ctx, it.target(), object.Encode(body), client.Write{Manager: it.manager(a.owner)})
	if err != nil {
		return err
	}
	l, err := a.remember(it, reply)
	if err != nil {
		return err
	}
	return a.finishRecreate(ctx, it, before, l)
}

func (a *applier) finishRecreate(ctx context.Context, it *item, before object.Map, l *live) error {
	if err := a.restoreOwnership(ctx, it, before, l, true); err != nil {
		return err
	}
	return &release.Leftover{Ref: it.ref, Kind: release.LeftIrreversible, Reason: "it is recreated, with a new UID"}
}
