package flux

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
)

const (
	// bootstrapName is that of the namespace, the source and the Kustomization that Flux starts with.
	bootstrapName  = "flux-system"
	kustomizeGroup = "kustomize.toolkit.fluxcd.io"
	partOfLabel    = "app.kubernetes.io/part-of"
)

// An id names one of Flux's resources, a Secret or a ConfigMap.
type id struct{ kind, namespace, name string }

func (i id) String() string { return i.kind + " " + i.namespace + "/" + i.name }

// An object is one of a Kustomization's, after substitution.
type object struct {
	manifest.Object
	// written is the same before substitution.
	written manifest.Object
	holder  *kustomization
}

func (o *object) id() id { return id{o.Kind, o.Namespace, o.Name} }

func (o *object) origin() importer.Origin {
	return importer.Origin{File: o.File, Line: o.Line, Object: o.written.Title()}
}

// target is what a reference in the object leads to.
func (o *object) target(r reference) id { return id{r.Kind, cmp.Or(r.Namespace, o.Namespace), r.Name} }

// isFluxResource leaves out the operator's ResourceSets, which make objects that Lockstep cannot know.
func isFluxResource(o manifest.Object) bool {
	group := o.Group()
	return strings.HasSuffix(group, ".toolkit.fluxcd.io") || group == "source.extensions.fluxcd.io" || o.Kind == "FluxInstance"
}

func isFluxComponent(o manifest.Object) bool {
	return o.Labels[partOfLabel] == "flux" && o.Labels["app.kubernetes.io/instance"] != ""
}

func hasKeys(o manifest.Object) bool {
	return o.APIVersion == "v1" && (o.Kind == "Secret" || o.Kind == "ConfigMap")
}

func isEncrypted(o manifest.Object) bool { return bytes.Contains(o.JSON, []byte(sops.Sealed)) }

// policy reads one of Flux's switches, which may be an annotation or a label.
func policy(o manifest.Object, name string) string {
	key := kustomizeGroup + "/" + name
	return strings.ToLower(cmp.Or(o.Annotations[key], o.Labels[key]))
}

// selecting returns the target that matches only this object.
func selecting(o manifest.Object) map[string]any {
	target := map[string]any{"kind": o.Kind, "name": regexp.QuoteMeta(o.Name)}
	if o.Namespace != "" {
		target["namespace"] = regexp.QuoteMeta(o.Namespace)
	}
	return target
}

// decode fills in a spec, or refuses the object.
func (r *reader) decode(o *object, spec any) bool {
	if isEncrypted(o.Object) {
		r.Refuse(o.origin(), "it is encrypted, and a stack file holds no secret; move its secrets to a Secret, and refer to that")
		return false
	}
	err := decodeSpec(o.JSON, spec)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.Refuse(o.origin(), "its field %s has the wrong type, or a variable that is not in the repository; correct it", wrong.Field)
	} else if err != nil {
		r.Refuse(o.origin(), "its spec has the %s, which may change the objects; remove it", strings.TrimPrefix(err.Error(), "json: "))
	}
	return err == nil
}

func decodeSpec(data []byte, spec any) error {
	var whole struct{ Spec json.RawMessage }
	if err := json.Unmarshal(data, &whole); err != nil || whole.Spec == nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(whole.Spec))
	d.DisallowUnknownFields()
	d.UseNumber()
	return d.Decode(spec)
}
