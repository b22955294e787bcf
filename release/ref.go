package release

import "cmp"

// OwnerRef identifies a resource. It has no API version, because one resource
// can be read through several.
type OwnerRef struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives the form used in messages, such as "Deployment shop/cart".
func (r OwnerRef) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Compare orders references by kind, namespace, name and group.
func (r OwnerRef) Compare(o OwnerRef) int {
	return cmp.Or(cmp.Compare(r.Kind, o.Kind), cmp.Compare(r.Namespace, o.Namespace),
		cmp.Compare(r.Name, o.Name), cmp.Compare(r.Group, o.Group))
}

// Shared reports whether releases refer to the resource without owning it,
// which is so for Namespaces and StorageClasses.
func (r OwnerRef) Shared() bool {
	return r.is("", "Namespace") || r.is("storage.k8s.io", "StorageClass")
}

func (r OwnerRef) is(group, kind string) bool { return r.Kind == kind && r.Group == group }

// OwnedBy is the stamp that a release leaves on a live resource.
type OwnedBy struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
}

// String gives "namespace/release".
func (o OwnedBy) String() string { return o.Namespace + "/" + o.Release }

// Reclaim is a resource's own say in whether it may be deleted.
type Reclaim string

// The reclaim policies. The empty one leaves the decision to the kind.
const (
	ReclaimRetain Reclaim = "retain"
	ReclaimDelete Reclaim = "delete"
)

// KeepReason says why a prune or a revert by owner must leave the resource in
// place. It is empty when the resource may be deleted.
func (r OwnerRef) KeepReason(policy Reclaim, owner OwnedBy) string {
	switch {
	case r.is("", "Namespace") && r.Name == owner.Namespace:
		return "it holds the release's record"
	case policy == ReclaimDelete:
		return ""
	case policy != "":
		// A misspelt policy was surely meant to protect something.
		return "its reclaim policy is " + string(policy)
	case r.Shared():
		return "others may use it"
	case r.is("", "PersistentVolumeClaim"), r.is("", "PersistentVolume"),
		r.is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return "it may hold data"
	}
	return ""
}
