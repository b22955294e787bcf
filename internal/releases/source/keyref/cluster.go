package keyref

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/connect"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

func (r *Reader) fromCluster(ctx context.Context, ref Ref, c Cluster) (_ Keys, err error) {
	if confine.Active() {
		return c.confined(ctx, ref)
	}
	var found object.Map
	barred := r.NoLiveSecrets && ref.Kind == Secret
	asks := c.Config != nil && !barred
	if asks {
		// To take a failure for an absence would drop the values of an optional object.
		if found, err = c.live(ctx, ref); err != nil {
			return Keys{}, fmt.Errorf("cannot read %s: %w", ref, err)
		}
	}
	found = c.withAhead(ref, found)
	switch {
	case found != nil:
		return keysOf(ref, found, false)
	case asks && ref.Optional:
		return Keys{}, nil
	case asks:
		return Keys{}, remedy.Errorf("there is no %s; if a release has it, list that in needs; if an operator makes it, %s; "+
			"or make the reference optional", ref, remedy.ApplyFirst)
	case ref.Optional:
		return Keys{Warning: fmt.Sprintf("%s: the optional %s is left out, since it is not read from the cluster", ref.Origin, ref)}, nil
	case barred:
		return Keys{}, fmt.Errorf("%s is in the cluster, whose Secrets may not be read here; give the reference a file that has it", ref)
	}
	return Keys{}, remedy.Errorf("%s is in the cluster, and none is read here; give the reference a file that has it, "+
		"list the release that has it in needs, or %s", ref, remedy.ReadCluster)
}

// withAhead returns the object as it will be once the releases ahead have written it.
func (c Cluster) withAhead(ref Ref, found object.Map) object.Map {
	if c.Outlook.Objects == nil {
		return found
	}
	for _, wanted := range c.Outlook.Objects("", ref.Kind) {
		meta := object.Get[object.Map](wanted, "metadata")
		if meta["name"] != ref.Name || meta["namespace"] != ref.Namespace {
			continue
		} else if found == nil {
			return wanted
		}
		object.FoldStringData(wanted)
		return object.Merge(object.Decoded(object.Encode(found)), wanted, []string{c.Outlook.Manager})
	}
	return found
}

// A question is a key of [manifest.Outlook.Shared], so that the releases of one plan share a request, and see the same answer.
type question struct {
	config                *rest.Config
	kind, namespace, name string
}

// live returns nil if there is no such object. The result is shared.
func (c Cluster) live(ctx context.Context, ref Ref) (object.Map, error) {
	q := question{c.Config, ref.Kind, ref.Namespace, ref.Name}
	if c.Outlook.Shared == nil {
		return q.ask(ctx)
	}
	answers, _ := c.Outlook.Shared.LoadOrStore(q, new(memo.Map[question, object.Map]))
	return answers.(*memo.Map[question, object.Map]).Do(ctx, q, func() (object.Map, error) { return q.ask(ctx) })
}

func (q question) ask(ctx context.Context) (object.Map, error) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	_, client, err := connect.To(ctx, q.config)
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(q.kind) + "s"}
	found, err := client.Resource(resource).Namespace(q.namespace).Get(ctx, q.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return found.Object, nil
}

// confined reads only a ConfigMap that the trusted input reads too, and that no release has written, perhaps from secrets.
func (c Cluster) confined(ctx context.Context, ref Ref) (Keys, error) {
	withheld := Keys{Secret: true, Withheld: true}
	if ahead := c.withAhead(ref, nil); ahead != nil {
		return keysOf(ref, ahead, false)
	} else if ref.Kind == Secret || c.Config == nil || !confine.Allows(ref.String()) {
		return withheld, nil
	}
	found, err := c.live(ctx, ref)
	if err != nil {
		return Keys{}, fmt.Errorf("cannot read %s: %w", ref, err)
	} else if found == nil && ref.Optional {
		return Keys{}, nil
	}
	isOurs := func(entry any) bool {
		fields, _ := entry.(object.Map)
		return strings.HasPrefix(object.Get[string](fields, "manager"), c.Outlook.Manager)
	}
	if found == nil || slices.ContainsFunc(object.Get[[]any](found, "metadata", "managedFields"), isOurs) {
		return withheld, nil
	}
	return keysOf(ref, found, false)
}
