package gitops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/release"
)

// fieldManager is none of those whose edits Flux undoes, such as kubectl's.
const fieldManager = "lockstep-takeover"

// Kinds are the only ones that are read or patched here. An ApplicationSet comes after what it makes.
var Kinds = []release.OwnerRef{
	{Group: GroupArgo, Kind: Application}, {Group: GroupKustomize, Kind: Kustomization},
	{Group: GroupHelm, Kind: HelmRelease}, {Group: GroupArgo, Kind: ApplicationSet},
}

func resourceOf(ctx context.Context, c *client.Client, ref release.OwnerRef) (_ client.Resource, served bool, _ error) {
	if !slices.Contains(Kinds, release.OwnerRef{Group: ref.Group, Kind: ref.Kind}) {
		return client.Resource{}, false, fmt.Errorf("%.80q is no kind through which Argo CD or Flux manages objects", ref.Kind+"."+ref.Group)
	}
	return c.AnyVersion(ctx, ref.Group, ref.Kind)
}

// List returns the views of a kind's resources in all namespaces, and none if the cluster does not serve it.
func List(ctx context.Context, c *client.Client, kind release.OwnerRef) (views []object.Map, _ error) {
	res, served, err := resourceOf(ctx, c, kind)
	if err != nil || !served {
		return nil, err
	}
	items, _, err := c.List(ctx, client.Query{Resource: res})
	for _, raw := range items {
		views = append(views, viewOf(object.Decoded(raw)))
	}
	return views, err
}

// Get returns a resource's view, or nil if it is gone.
func Get(ctx context.Context, c *client.Client, ref release.OwnerRef) (object.Map, error) {
	res, served, err := resourceOf(ctx, c, ref)
	if err != nil || !served {
		return nil, err
	}
	raw, err := c.Get(ctx, res.At(ref.Namespace, ref.Name))
	if raw == nil {
		return nil, err
	}
	return viewOf(object.Decoded(raw)), err
}

// Patch merges a patch into a resource, unless that has changed since the patch's resourceVersion.
// It refuses one that names more than the settings by which a resource is suspended.
func Patch(ctx context.Context, c *client.Client, ref release.OwnerRef, patch object.Map) (stale bool, _ error) {
	if !object.Equal(settings.of(patch), patch) {
		return false, fmt.Errorf("the patch changes more than a suspension does; has someone edited the annotation %s?", Record)
	}
	res, served, err := resourceOf(ctx, c, ref)
	if err != nil || !served {
		return err == nil, err
	}
	target := res.At(ref.Namespace, ref.Name)
	_, err = c.Patch(ctx, target, object.Encode(patch), client.Write{Manager: fieldManager, Strict: true})
	if client.IsConflict(err) {
		return true, nil
	} else if refusal, ok := errors.AsType[*client.StatusError](err); ok {
		raw, _ := c.Get(ctx, target) // Without it, the reason is withheld.
		return false, withoutValues(refusal, object.Decoded(raw))
	}
	return false, err
}

// withoutValues takes out of a refusal what it quotes of the resource. A schema's has all of that, and a webhook's may have any part.
func withoutValues(refusal *client.StatusError, live object.Map) error {
	message := refusal.Message
	if i := strings.LastIndex(message, "strict decoding error: "); i >= 0 {
		message = message[i:]
	}
	if live == nil {
		return fmt.Errorf("the server has refused the patch, with status %d", refusal.Code)
	}
	secrets := redact.New()
	secrets.Public(object.Get[string](live, "metadata", "name"), object.Get[string](live, "metadata", "namespace"))
	secrets.AddUnsure(object.Map{"spec": live["spec"], "operation": live["operation"], "status": live["status"],
		"annotations": object.Get[object.Map](live, "metadata", "annotations")})
	return errors.New(secrets.Text(message))
}
