package takeover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

const pollPause = 250 * time.Millisecond

// record is what a takeover leaves on a resource that it suspends.
type record struct {
	For []entry `json:"for"`
	// Undo is the merge patch that brings back the earlier settings.
	Undo json.RawMessage `json:"undo"`
}

// entry is a member that a resource is suspended for.
type entry struct {
	Stack   string `json:"stack"`
	Release string `json:"release"`
	// Context is empty for the resource's own cluster, which each user may call by another name.
	Context string `json:"context,omitempty"`
	// Above is set if the resource does not manage the member's objects, but a resource that does.
	Above bool `json:"above,omitempty"`
}

func entryOf(stack string, c *Controller, m *Member) entry {
	e := entry{Stack: stack, Release: m.owner().String(), Above: !slices.Contains(m.Controllers, c.OwnerRef)}
	if m.cluster != c.cluster {
		e.Context = m.Context
	}
	return e
}

func (r record) find(stack string, c *Controller, m *Member) *entry {
	for i, e := range r.For {
		if e.Stack == stack && e.Release == m.owner().String() && cmp.Or(e.Context, c.Context) == m.Context {
			return &r.For[i]
		}
	}
	return nil
}

func (c *Controller) record() (r record, _ error) {
	text := annotation(c.live, gitops.Record)
	if text != "" && (json.Unmarshal([]byte(text), &r) != nil || object.Decoded(r.Undo) == nil) {
		return record{}, fmt.Errorf("the annotation %s of %s is damaged; restore the resource from its source, and remove the annotation",
			gitops.Record, c)
	}
	return r, nil
}

func (c *Controller) copy() object.Map { return object.Decoded(object.Encode(c.live)) }

// stopped returns the resource with the settings under which it neither writes to its objects nor deletes them when it goes.
func (c *Controller) stopped() object.Map {
	m := c.copy()
	switch c.Kind {
	case gitops.Application:
		// Argo CD before 2.7 knows no such annotation, and goes by the policy alone.
		object.Set(m, "true", "metadata", "annotations", gitops.ArgoSkip)
		object.Delete(m, "spec", "syncPolicy", "automated")
		// Its finalizers delete the objects, or run hooks that take them for deleted.
		if all := object.Get[[]any](m, "metadata", "finalizers"); slices.ContainsFunc(all, isArgoFinalizer) {
			object.Set(m, slices.DeleteFunc(all, isArgoFinalizer), "metadata", "finalizers")
		}
	case gitops.ApplicationSet:
		// It cannot be suspended, but it can be told to leave these settings of its Applications alone.
		include(m, gitops.ArgoSkip, "spec", "preservedFields", "annotations")
		include(m, gitops.Record, "spec", "preservedFields", "annotations")
		include(m, object.Map{"jsonPointers": []any{"/spec/syncPolicy", "/metadata/finalizers"}}, "spec", "ignoreApplicationDifferences")
	default:
		// Flux's finalizers neither prune nor uninstall for a suspended resource.
		object.Set(m, true, "spec", "suspend")
	}
	if label(m, gitops.GroupKustomize+"/name") != "" {
		// The Kustomization that has applied it then neither updates nor prunes it.
		object.Set(m, "disabled", "metadata", "annotations", gitops.FluxReconcile)
	}
	return m
}

func isArgoFinalizer(name any) bool {
	text, _ := name.(string)
	return strings.Contains(text, "-finalizer.argocd.argoproj.io")
}

// include adds an item to the list at a path, unless it is there.
func include(m object.Map, item any, path ...string) {
	if list := object.Get[[]any](m, path...); !slices.ContainsFunc(list, func(have any) bool { return object.Equal(have, item) }) {
		object.Set(m, append(list, item), path...)
	}
}

// busy reports a sync or a reconciliation that is under way, and that no setting stops.
func (c *Controller) busy() bool {
	if c.Kind == gitops.Application {
		phase := object.Get[string](c.live, "status", "operationState", "phase")
		return annotation(c.live, gitops.ArgoSkip) != "true" && (c.live["operation"] != nil || phase == "Running" || phase == "Terminating")
	}
	// Flux works on a resource once at a time, so its answer to the request that came with the suspension follows any earlier work.
	request := annotation(c.live, gitops.FluxRequest)
	if request != "" && request == object.Get[string](c.live, "status", "lastHandledReconcileAt") {
		return false
	}
	return slices.ContainsFunc(object.Maps(c.live, "status", "conditions"), func(condition object.Map) bool {
		return condition["type"] == "Reconciling" && condition["status"] == "True" && condition["reason"] == "Progressing"
	})
}

// refresh reports whether the resource still exists.
func (c *Controller) refresh(ctx context.Context) (bool, error) {
	live, err := c.cluster.rivals.Controller(ctx, c.OwnerRef)
	if live != nil {
		c.live = live
	}
	return live != nil, err
}

type writer func(context.Context, release.OwnerRef, object.Map) (stale bool, _ error)

// update writes the patch that edit makes from the resource as it is now, on condition that it still is. A nil patch is a wait.
func (t *Takeover) update(ctx context.Context, c *Controller, write writer, edit func() (patch object.Map, _ error)) error {
	timeout := cmp.Or(t.Stack.Options.Timeout, deploy.DefaultTimeout)
	for start, noted := time.Now(), false; ; {
		if exists, err := c.refresh(ctx); !exists {
			return err
		}
		patch, err := edit()
		late := c.stillBusy(timeout)
		switch {
		case err != nil || patch != nil && len(patch) == 0:
			return err
		case patch != nil:
			object.Set(patch, object.Get[string](c.live, "metadata", "resourceVersion"), "metadata", "resourceVersion")
			if stale, err := write(ctx, c.OwnerRef, patch); !stale {
				return err
			}
			late = fmt.Errorf("it has kept changing for %s; stop whatever writes that resource", timeout)
		case !noted:
			noted = true
			t.note("Waiting for %s to finish what it has begun.", c)
		}
		if time.Since(start) > timeout {
			return late
		}
		if err := retry.Sleep(ctx, pollPause); err != nil {
			return err
		}
	}
}

func (c *Controller) stillBusy(timeout time.Duration) error {
	if c.Kind == gitops.Application {
		return fmt.Errorf("it is still syncing after %s; end that with `argocd app terminate-op %s`", timeout, c.Name)
	}
	return fmt.Errorf("it is still reconciling after %s; if its controller is not running, start it", timeout)
}

// suspend stops a controller for its members, and records that, in one write.
func (t *Takeover) suspend(ctx context.Context, c *Controller) error {
	err := t.update(ctx, c, c.cluster.rivals.Suspend, func() (object.Map, error) {
		r, err := c.record()
		if err != nil || c.Kind == gitops.Application && c.busy() {
			// Suspended now, a sync would stay half done.
			return nil, err
		}
		before, after := c.copy(), c.stopped()
		if c.Group != gitops.GroupArgo && !object.Get[bool](before, "spec", "suspend") {
			request := "lockstep-" + object.Get[string](before, "metadata", "resourceVersion")
			object.Set(after, request, "metadata", "annotations", gitops.FluxRequest)
		}
		if r.Undo == nil {
			// With the record on both sides, the patch names single annotations, and never all of them.
			object.Set(before, "", "metadata", "annotations", gitops.Record)
			object.Set(after, "", "metadata", "annotations", gitops.Record)
			r.Undo = object.Encode(object.MergePatch(after, before))
		}
		for _, m := range c.members {
			if r.find(t.name(), c, m) == nil {
				r.For = append(r.For, entryOf(t.name(), c, m))
			}
		}
		text, err := json.Marshal(r)
		object.Set(after, string(text), "metadata", "annotations", gitops.Record)
		return object.MergePatch(c.live, after), err
	})
	if err == nil && !c.Suspended {
		t.note("Suspended %s.", c)
	}
	return err
}

// awaitStopped waits out the work that was under way, and makes sure that nothing has undone a suspension.
func (t *Takeover) awaitStopped(ctx context.Context, controllers []*Controller) error {
	return client.ForEach(ctx, atOnce, controllers, func(ctx context.Context, c *Controller) error {
		err := t.update(ctx, c, nil, func() (object.Map, error) {
			if !object.Equal(c.stopped(), c.live) {
				return nil, errors.New("something has undone its suspension; stop whatever writes that resource")
			} else if c.busy() {
				return nil, nil
			}
			return object.Map{}, nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
		return nil
	})
}

// resume takes the controller's members off its record. With the last, it gets its earlier settings back.
func (t *Takeover) resume(ctx context.Context, c *Controller) error {
	return t.update(ctx, c, c.cluster.rivals.Restore, func() (object.Map, error) {
		r, err := c.record()
		if r.Undo == nil {
			return object.Map{}, err
		}
		if r.For = t.others(r, c); len(r.For) > 0 {
			text, err := json.Marshal(r)
			return object.Map{"metadata": object.Map{"annotations": object.Map{gitops.Record: string(text)}}}, err
		}
		patch := object.Decoded(r.Undo)
		object.Set(patch, nil, "metadata", "annotations", gitops.Record)
		// Other finalizers may have come or gone since.
		if earlier := object.Get[[]any](patch, "metadata", "finalizers"); earlier != nil {
			object.Set(patch, object.Get[[]any](c.copy(), "metadata", "finalizers"), "metadata", "finalizers")
			for _, name := range earlier {
				if isArgoFinalizer(name) {
					include(patch, name, "metadata", "finalizers")
				}
			}
		}
		return patch, nil
	})
}

// others returns the entries of a record that are not the controller's members'.
func (t *Takeover) others(r record, c *Controller) []entry {
	rest := slices.Clone(r.For)
	for _, m := range c.members {
		if own := r.find(t.name(), c, m); own != nil {
			rest = slices.DeleteFunc(rest, func(e entry) bool { return e == *own })
		}
	}
	return rest
}
