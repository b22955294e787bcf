package managed

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/release"
)

// Wanted returns the source's object, in the form in which it is applied.
func (it *Item) Wanted() object.Map {
	m := object.Decoded(it.Source.JSON)
	object.DropServerMetadata(m)
	marks.Unstamp(m)
	object.FoldStringData(m)
	object.Set(m, it.Ref.Name, "metadata", "name")
	object.Delete(m, "metadata", "namespace")
	if it.Ref.Namespace != "" {
		object.Set(m, it.Ref.Namespace, "metadata", "namespace")
	}
	if path := PodSpecPaths[kinds.Of(it.Ref)]; path != nil {
		dropHiddenVariables(object.Get[object.Map](m, path...))
	}
	if kinds.Of(it.Ref) == kinds.ClusterRole && m["aggregationRule"] != nil {
		// A controller writes these; applying "rules: []" would empty the role.
		delete(m, "rules")
	}
	return m
}

// Body returns what to apply over the live object l, without a precondition.
func (it *Item) Body(l *Live, owner release.OwnedBy, token string) object.Map {
	m := it.Wanted()
	// A shared object is stamped only by the release that made it.
	if !it.Shared || l == nil || l.StampedBy(owner) {
		marks.Stamp(m, owner, token)
	}
	kind, managers := kinds.Of(it.Ref), append([]string{marks.FieldManager}, it.Predecessors...)
	now := sync.OnceValue(l.Object)
	// Leaving out a count that we own would reset it to 1. It is repeated until
	// the autoscaler first changes it, and so takes the field.
	if count := it.Autoscaled; count != nil && object.Owns(now(), managers, count...) {
		object.Set(m, object.Get[any](now(), count...), count...)
	}
	if l != nil {
		for _, path := range it.LeftAlone(l) {
			path.Carry(m, now())
		}
	}
	switch {
	case kind == kinds.CRD && l == nil && it.Placeholders != nil:
		// With it the CRD is not served until the injector has come, which may need a resource of it.
		object.Delete(m, strings.Split(caBundlePaths[kinds.CRD], ".")...)
	case kind == kinds.CRD:
		keepStoredVersions(m, now())
	case kind == kinds.Claim:
		keepBinding(m, now(), managers)
	case PodSpecPaths[kind] != nil && l != nil && kind != "Pod":
		alignServiceAccount(m, now(), PodSpecPaths[kind])
	}
	return m
}

var operatorsFields, _ = object.ParsePaths("spec.replicas, spec.suspend")

// LeftAlone returns the fields that the object asks to have ignored, and those that
// a lease's operator, an autoscaler or an injector decides.
func (it *Item) LeftAlone(l *Live) []object.Path {
	ignored := it.Ignored
	if managers := it.IgnoredManagers(); l != nil && managers != nil {
		ignored = slices.Concat(ignored, object.PathsOf(l.Object(), it.Wanted(), managers))
	}
	if l != nil && l.Leased {
		return slices.Concat(ignored, operatorsFields)
	}
	if it.Autoscaled != nil {
		count, _ := object.ParsePaths(strings.Join(it.Autoscaled, "."))
		return slices.Concat(ignored, count)
	}
	return slices.Concat(ignored, it.Placeholders)
}

// IgnoredManagers are those whose fields the object asks to have left alone.
func (it *Item) IgnoredManagers() []string {
	if it.Source == nil {
		return nil
	}
	return marks.Managers(it.Source.Annotations[marks.AnnotationIgnoreManagers])
}

// Ignores reports a change to a field that is left alone.
func (it *Item) Ignores(c object.Change) bool {
	return slices.Contains(it.IgnoredManagers(), c.Manager) ||
		slices.ContainsFunc(it.LeftAlone(it.Live.Load()), func(path object.Path) bool { return path.Covers(c) })
}

// keepBinding repeats the fields that tie a claim to its volume, once they have
// left the source, since the server would refuse their removal.
func keepBinding(wanted, now object.Map, managers []string) {
	if object.Get[any](wanted, "spec", "volumeName") == "" {
		object.Delete(wanted, "spec", "volumeName")
	}
	for _, field := range []string{"storageClassName", "volumeName", "volumeMode"} {
		if object.Get[any](wanted, "spec", field) == nil && object.Owns(now, managers, "spec", field) {
			object.Set(wanted, object.Get[any](now, "spec", field), "spec", field)
		}
	}
}

// caBundlePaths has the fields that injectors fill in, by kind.
var caBundlePaths = map[string]string{
	kinds.CRD: "spec.conversion.webhook.clientConfig.caBundle", "APIService.apiregistration.k8s.io": "spec.caBundle",
	"MutatingWebhookConfiguration." + kinds.GroupAdmission:   "webhooks[*].clientConfig.caBundle",
	"ValidatingWebhookConfiguration." + kinds.GroupAdmission: "webhooks[*].clientConfig.caBundle",
}

// findPlaceholders returns the path of a source's CA bundles if none of them is one, as in
// the many charts that have a line end there for an injector to replace.
func (it *Item) findPlaceholders() []object.Path {
	text := caBundlePaths[kinds.Of(it.Ref)]
	if text == "" || !bytes.Contains(it.Source.JSON, []byte(`"caBundle"`)) {
		return nil
	}
	m := object.Decoded(it.Source.JSON)
	spec := object.Get[object.Map](m, "spec")
	holders := []object.Map{spec, object.Get[object.Map](spec, "conversion", "webhook", "clientConfig")}
	for _, webhook := range object.Maps(m, "webhooks") {
		holders = append(holders, object.Get[object.Map](webhook, "clientConfig"))
	}
	holders = slices.DeleteFunc(holders, func(holder object.Map) bool { _, set := holder["caBundle"]; return !set })
	if len(holders) == 0 || slices.ContainsFunc(holders, hasCertificate) {
		return nil
	}
	paths, _ := object.ParsePaths(text)
	return paths
}

func hasCertificate(holder object.Map) bool {
	bundle, _ := base64.StdEncoding.DecodeString(object.Get[string](holder, "caBundle"))
	block, _ := pem.Decode(bundle)
	return block != nil
}

var templatePath = []string{"spec", "template", "spec"}

// PodSpecPaths has the built-in kinds that hold a pod's spec.
var PodSpecPaths = map[string][]string{
	"Pod": {"spec"}, "ReplicationController": templatePath, "ReplicaSet.apps": templatePath, "Deployment.apps": templatePath,
	kinds.StatefulSet: templatePath, "DaemonSet.apps": templatePath, kinds.Job: templatePath,
	"CronJob.batch": {"spec", "jobTemplate", "spec", "template", "spec"},
}

func ContainersOf(podSpec object.Map) []object.Map {
	return slices.Concat(object.Maps(podSpec, "initContainers"), object.Maps(podSpec, "containers"))
}

// dropHiddenVariables leaves only the last of a container's variables of one name, which
// is the one that the kubelet uses. One stays if a later variable is made from it.
func dropHiddenVariables(podSpec object.Map) {
	for _, container := range ContainersOf(podSpec) {
		env := object.Get[[]any](container, "env")
		var kept []any
		// hidden has the names that are set again before anything reads them.
		hidden := map[string]bool{}
		for _, entry := range slices.Backward(env) {
			variable, _ := entry.(object.Map)
			name := object.Get[string](variable, "name")
			if hidden[name] {
				continue
			}
			kept, hidden[name] = append(kept, entry), name != ""
			for _, rest := range strings.Split(object.Get[string](variable, "value"), "$(")[1:] {
				read, _, _ := strings.Cut(rest, ")")
				delete(hidden, read)
			}
		}
		if len(kept) < len(env) {
			slices.Reverse(kept)
			container["env"] = kept
		}
	}
}

// alignServiceAccount sets both names of a pod's account. The server fills in each from
// the other, so the one that it had filled in would keep the old account.
func alignServiceAccount(m, now object.Map, path []string) {
	spec, was := object.Get[object.Map](m, path...), object.Get[object.Map](now, path...)
	if spec == nil || object.Get[string](spec, "serviceAccountName") != "" || was["serviceAccountName"] == nil {
		return
	}
	if account := object.Get[string](spec, "serviceAccount"); account != "" {
		spec["serviceAccountName"] = account
		return
	}
	for _, field := range []string{"serviceAccountName", "serviceAccount"} {
		if object.Owns(now, []string{marks.FieldManager}, append(slices.Clip(path), field)...) {
			spec["serviceAccountName"], spec["serviceAccount"] = "", ""
		}
	}
}
