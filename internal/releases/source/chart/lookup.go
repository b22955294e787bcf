package chart

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

// lookups answers the template function lookup for one call of Render. Unlike
// Helm's, it needs no discovery of its own.
type lookups struct {
	// Without a cluster, nothing is found.
	cluster *cluster
	view    func(object map[string]any) (visible bool)
	// ahead is [manifest.Outlook.Objects].
	ahead   func(group, kind string) []map[string]any
	secrets []string
	// owner is the answer to whoseSecret.
	owner string
	// shared has the generated values that are the same for all clusters, by call.
	shared *sync.Map
}

type question struct{ APIVersion, Kind, Namespace, Name string }

// An answer may be a failure, which the templates then report with its place.
type answer struct {
	Found map[string]any
	Error string
}

func (l *lookups) lookup(ctx context.Context, q question) answer {
	if q == whoseSecret {
		return answer{Found: map[string]any{"owner": l.owner}}
	}
	if q.Kind == sharedKind {
		first, _ := l.shared.LoadOrStore(q.Namespace, q.Name)
		return answer{Found: map[string]any{"value": first}}
	}
	if l.cluster == nil {
		return answer{}
	}
	found, err := l.cluster.ask(ctx, q)
	if err != nil {
		// Taking this for "absent" would make a chart replace its generated passwords.
		return answer{Error: fmt.Sprintf("cannot look up %s %s: %v", q.APIVersion, q.Kind, err)}
	}
	found = l.inView(q, l.withAhead(q, found))
	if q.Kind == "Secret" {
		l.noteSecrets(found)
	}
	return answer{Found: found}
}

// withAhead lays over what was found the objects that the releases ahead are about to write.
func (l *lookups) withAhead(q question, found map[string]any) map[string]any {
	if l.ahead == nil {
		return found
	}
	for _, wanted := range l.ahead(schema.FromAPIVersionAndKind(q.APIVersion, q.Kind).Group, q.Kind) {
		namespace, name := object.Get[string](wanted, "metadata", "namespace"), object.Get[string](wanted, "metadata", "name")
		items, _ := found["items"].([]any)
		switch {
		case namespace != "" && namespace != q.Namespace && (q.Namespace != "" || q.Name != ""), q.Name != "" && q.Name != name:
		case q.Name != "":
			found = object.Overlay(object.Overlay(object.Map{}, found), wanted)
		default:
			at := slices.IndexFunc(items, func(item any) bool {
				meta := object.Get[object.Map](item.(object.Map), "metadata")
				return meta["name"] == name && object.Get[string](meta, "namespace") == namespace
			})
			if at < 0 {
				at, items = len(items), append(items, object.Map{})
			}
			items[at] = object.Overlay(items[at].(object.Map), wanted)
			found = object.Map{"apiVersion": q.APIVersion, "kind": q.Kind + "List", "items": items}
		}
	}
	return found
}

// inView passes an object, or each item of a list, through the view.
func (l *lookups) inView(q question, found map[string]any) map[string]any {
	switch {
	case l.view == nil || found == nil:
	case q.Name == "":
		items, _ := found["items"].([]any)
		found["items"] = slices.DeleteFunc(items, func(item any) bool {
			object, _ := item.(map[string]any)
			return !l.view(object)
		})
	case !l.view(found):
		return nil
	}
	return found
}

func (c *cluster) ask(ctx context.Context, q question) (map[string]any, error) {
	kind := schema.FromAPIVersionAndKind(q.APIVersion, q.Kind)
	resource, exists := c.resources[kind]
	switch broken := c.broken[kind.GroupVersion()]; {
	case broken != nil:
		return nil, fmt.Errorf("%w; repair its APIService", broken)
	case !c.served[q.APIVersion]:
		return nil, errors.New("the cluster does not serve that API version; install it first, or test .Capabilities.APIVersions in the template")
	case !exists, confine.Active():
		return nil, nil
	case !resource.Namespaced:
		q.Namespace = ""
	}
	connection, err := c.client()
	if err != nil {
		return nil, err
	}
	client := connection.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(q.Namespace)
	var found runtime.Unstructured
	if q.Name == "" {
		found, err = client.List(ctx, metav1.ListOptions{})
	} else {
		found, err = client.Get(ctx, q.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return found.UnstructuredContent(), nil
}

// noteSecrets takes the values of a Secret, or of a list of them.
func (l *lookups) noteSecrets(object map[string]any) {
	items, _ := object["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		l.noteSecrets(secret)
	}
	data, _ := object["data"].(map[string]any)
	for _, value := range data {
		encoded, _ := value.(string)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			l.secrets = append(l.secrets, string(plain))
		}
	}
}

// minBorrowed is the length below which a Secret's value, such as a user's name, may be in the output by chance.
const minBorrowed = 8

// borrowedBy picks from the secrets only those that the output has anyway, since they are recorded with it.
func (l *lookups) borrowedBy(r *Rendered) (borrowed []string) {
	for _, secret := range l.secrets {
		if len(secret) < minBorrowed || !utf8.ValidString(secret) {
			continue
		}
		quoted := object.Encode(object.Map{"": secret})
		escaped, encoded := quoted[len(`{"":"`):len(quoted)-len(`"}`)], base64.StdEncoding.AppendEncode(nil, []byte(secret))
		if strings.Contains(r.Notes, secret) || slices.ContainsFunc(r.Source.Objects, func(o manifest.Object) bool {
			return o.Kind != "Secret" && (bytes.Contains(o.JSON, escaped) || bytes.Contains(o.JSON, encoded))
		}) {
			borrowed = append(borrowed, secret)
		}
	}
	return borrowed
}
