// Package gitops reads and patches the resources through which Argo CD and Flux manage objects. Such a resource may have a
// chart's values inline, and an object's annotations may have a copy of it. So all that is returned is a view: only the
// fields that say who manages what, and whether it is at work. A view has no secret, and may leave its cluster.
//
// It may import client, object and redact.
package gitops

import (
	"maps"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
)

// The groups and kinds of the controllers' resources.
const (
	GroupArgo      = "argoproj.io"
	GroupKustomize = "kustomize.toolkit.fluxcd.io"
	GroupHelm      = "helm.toolkit.fluxcd.io"

	Application    = "Application"
	ApplicationSet = "ApplicationSet"
	Kustomization  = "Kustomization"
	HelmRelease    = "HelmRelease"
)

// The labels and annotations by which the tools know their objects.
const (
	ArgoTracking  = "argocd.argoproj.io/tracking-id"
	ArgoInstance  = "argocd.argoproj.io/instance"
	AppInstance   = "app.kubernetes.io/instance"
	HelmName      = "meta.helm.sh/release-name"
	HelmNamespace = "meta.helm.sh/release-namespace"
	// FluxOperator is in the keys of that operator's labels.
	FluxOperator = "fluxcd.controlplane.io/"
)

// The annotations of a resource that is suspended. Record is Lockstep's own.
const (
	ArgoSkip      = "argocd.argoproj.io/skip-reconcile"
	FluxReconcile = GroupKustomize + "/reconcile"
	FluxRequest   = "reconcile.fluxcd.io/requestedAt"
	Record        = "lockstep.dev/suspended"
)

// fields selects from a map, or from each map in a list. A nil entry has all of its value, and an empty one only that it is there.
type fields map[string]fields

func these(names ...string) fields {
	f := fields{}
	for _, name := range names {
		f[name] = nil
	}
	return f
}

// and returns the fields of both.
func (f fields) and(more fields) fields {
	both := maps.Clone(f)
	for name, inner := range more {
		if both[name] != nil {
			inner = both[name].and(inner)
		}
		both[name] = inner
	}
	return both
}

var (
	marks = fields{"apiVersion": nil, "kind": nil, "metadata": {
		"name": nil, "namespace": nil, "managedFields": these("manager", "subresource"),
		"annotations": these(ArgoTracking, HelmName, HelmNamespace),
		"labels": these(ArgoInstance, AppInstance,
			GroupKustomize+"/name", GroupKustomize+"/namespace", GroupHelm+"/name", GroupHelm+"/namespace"),
	}}
	// settings are what a patch may name. A view has each whole, and each map above one, so a merge patch
	// between two views is the one between the resources themselves.
	settings = fields{
		"metadata": {"resourceVersion": nil, "finalizers": nil, "annotations": these(ArgoSkip, FluxReconcile, FluxRequest, Record)},
		"spec": {"suspend": nil, "syncPolicy": these("automated"), "preservedFields": these("annotations"),
			"ignoreApplicationDifferences": nil},
	}
	resource = marks.and(settings).and(fields{
		"metadata":  {"deletionTimestamp": nil, "ownerReferences": these("kind", "name")},
		"operation": {},
		"spec": {"destination": these("server", "name"), "kubeConfig": {}, "dependsOn": these("namespace", "name"),
			"targetNamespace": nil, "releaseName": nil, "storageNamespace": nil},
		"status": {"resources": these("group", "kind", "namespace", "name", "hook"), "inventory": {"entries": these("id")},
			"operationState": these("phase"), "conditions": these("type", "status", "reason"),
			"storageNamespace": nil, "lastHandledReconcileAt": nil},
	})
)

// of gives nil for a scalar in the place of a map.
func (f fields) of(value any) any {
	if f == nil {
		return value
	}
	switch value := value.(type) {
	case object.Map:
		kept := object.Map{}
		for name, inner := range f {
			if child, has := value[name]; has {
				kept[name] = inner.of(child)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = f.of(item)
		}
		return kept
	}
	return nil
}

// Marks is the view of any object: its name, the tools' marks on it, and the names of its field managers.
func Marks(m object.Map) object.Map { return marks.of(m).(object.Map) }

func viewOf(m object.Map) object.Map {
	view := resource.of(m).(object.Map)
	for key := range object.Get[object.Map](m, "metadata", "labels") {
		if strings.Contains(key, FluxOperator) {
			object.Set(view, "", "metadata", "labels", key)
		}
	}
	return view
}
