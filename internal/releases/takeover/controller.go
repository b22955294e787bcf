package takeover

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/release"
)

// Controller is a resource through which Argo CD or Flux manages objects.
type Controller struct {
	Context string `json:"context"`
	release.OwnerRef
	// Suspended says that it has all the settings that a takeover gives it, and so needs no consent.
	Suspended bool `json:"suspended"`
	// Above is set for one that would undo the suspension of this other.
	Above *release.OwnerRef `json:"above,omitempty"`
	// Left has its objects that no release of this run has. They go on running, and nothing manages them.
	Left []release.OwnerRef `json:"left,omitempty"`
	// StaysFor names, in an eject, the releases that keep it suspended.
	StaysFor []string `json:"staysFor,omitempty"`

	cluster *cluster
	// live is its view.
	live object.Map
	// members are those that it is suspended or resumed for.
	members []*Member
}

func (c *Controller) String() string { return c.OwnerRef.String() + " in " + c.Context }

func (c *Controller) spec(path ...string) string {
	return object.Get[string](object.Get[object.Map](c.live, "spec"), path...)
}

// local reports one that surely deploys to its own cluster. Another may too, by that cluster's public address.
func (c *Controller) local() bool {
	if c.Group != gitops.GroupArgo {
		return object.Get[object.Map](c.live, "spec", "kubeConfig") == nil
	}
	server, name := c.spec("destination", "server"), c.spec("destination", "name")
	return strings.HasPrefix(server, "https://kubernetes.default.svc") || name == "in-cluster"
}

// inventory lists the objects that its status says that it manages.
func (c *Controller) inventory() (refs []release.OwnerRef) {
	for _, r := range object.Maps(c.live, "status", "resources") {
		if c.Kind == gitops.Application && r["hook"] != true {
			text := func(key string) string { return object.Get[string](r, key) }
			refs = append(refs, release.OwnerRef{Group: text("group"), Kind: text("kind"), Namespace: text("namespace"), Name: text("name")})
		}
	}
	for _, entry := range object.Maps(c.live, "status", "inventory", "entries") {
		// An ID is NAMESPACE_NAME_GROUP_KIND, with two underscores for each colon in the name.
		parts := strings.Split(object.Get[string](entry, "id"), "_")
		if n := len(parts); c.Kind == gitops.Kustomization && n >= 4 {
			name := strings.ReplaceAll(strings.Join(parts[1:n-2], "_"), "__", ":")
			refs = append(refs, release.OwnerRef{Group: parts[n-2], Kind: parts[n-1], Namespace: parts[0], Name: name})
		}
	}
	return refs
}

// helmRelease gives the release of a HelmRelease, and the namespace of its records.
func (c *Controller) helmRelease() (_ release.OwnedBy, storage string) {
	target := c.spec("targetNamespace")
	name := cmp.Or(c.spec("releaseName"), strings.TrimPrefix(target+"-"+c.Name, "-"))
	if len(name) > 53 {
		// This is how Flux fits Helm's limit.
		name = fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
	}
	storage = cmp.Or(object.Get[string](c.live, "status", "storageNamespace"), c.spec("storageNamespace"), c.Namespace)
	return release.OwnedBy{Namespace: cmp.Or(target, c.Namespace), Release: name}, storage
}

// dependsOn lists the resources that Flux makes it wait for.
func (c *Controller) dependsOn() (refs []release.OwnerRef) {
	for _, d := range object.Maps(c.live, "spec", "dependsOn") {
		refs = append(refs, release.OwnerRef{Group: c.Group, Kind: c.Kind,
			Namespace: cmp.Or(object.Get[string](d, "namespace"), c.Namespace), Name: object.Get[string](d, "name")})
	}
	return refs
}

func label(m object.Map, key string) string { return object.Get[string](m, "metadata", "labels", key) }

func annotation(m object.Map, key string) string {
	return object.Get[string](m, "metadata", "annotations", key)
}

func refOf(m object.Map) release.OwnerRef {
	group, _ := client.SplitAPIVersion(object.Get[string](m, "apiVersion"))
	return release.OwnerRef{Group: group, Kind: object.Get[string](m, "kind"),
		Namespace: object.Get[string](m, "metadata", "namespace"), Name: object.Get[string](m, "metadata", "name")}
}

// trackers lists the resources that an object's marks name. An Application in Argo CD's own namespace is named without it.
func trackers(m object.Map) (refs []release.OwnerRef) {
	for _, ref := range gitops.Kinds {
		if ref.Group == gitops.GroupArgo {
			continue
		}
		ref.Namespace, ref.Name = label(m, ref.Group+"/namespace"), label(m, ref.Group+"/name")
		// Several charts may have one CRD in crds/, and it has the labels of the last.
		if ref.Name != "" && (ref.Kind != gitops.HelmRelease || m["kind"] != client.Definitions.Kind) {
			refs = append(refs, ref)
		}
	}
	id := annotation(m, gitops.ArgoTracking)
	app, _, _ := strings.Cut(id, ":")
	if id == "" {
		app = label(m, gitops.ArgoInstance)
	} else if !strings.HasSuffix(id, "/"+refOf(m).Name) {
		// It was copied from another object, and Argo CD ignores it too.
		return refs
	}
	if app == "" && object.HasManager(m, "argocd-controller") {
		app = label(m, gitops.AppInstance)
	}
	if namespace, name, qualified := strings.Cut(app, "_"); qualified {
		return append(refs, release.OwnerRef{Group: gitops.GroupArgo, Kind: gitops.Application, Namespace: namespace, Name: name})
	} else if app != "" {
		return append(refs, release.OwnerRef{Group: gitops.GroupArgo, Kind: gitops.Application, Name: app})
	}
	return refs
}

// isToolsOwn reports a resource that only tells Argo CD or Flux what to do.
func isToolsOwn(ref release.OwnerRef) bool {
	return strings.HasSuffix(ref.Group, ".toolkit.fluxcd.io") ||
		ref.Group == gitops.GroupArgo && slices.Contains([]string{gitops.Application, gitops.ApplicationSet, "AppProject"}, ref.Kind)
}
