package whole

import (
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/release"
)

// These are a takeover's, and are named as the methods of package deploy/rivals are. Its reads lead to writes,
// and are of more than releases, so they need a plan's right. Each object in an answer is a view of package gitops.
var (
	Controllers = call[release.OwnerRef, Found[object.Map]]("controllers", releases.VerbPlan)
	Controller  = call[release.OwnerRef, object.Map]("controller", releases.VerbPlan)
	Namespace   = call[string, object.Map]("namespace", releases.VerbPlan)
	Helms       = call[string, Found[helmstore.Name]]("helms", releases.VerbPlan)
	WasHelms    = call[helmstore.Name, bool]("wasHelms", releases.VerbPlan)
	Frozen      = call[None, *freeze.Freeze]("frozen", releases.VerbPlan)

	// These answer whether the patch was stale.
	Suspend = call[Patch, bool]("suspend", releases.VerbApply)
	Restore = call[Patch, bool]("restore", releases.VerbUninstall)

	// LetGo is deploy's.
	LetGo = call[string, None]("letGo", releases.VerbUninstall)
)

// Found is a list, or the cluster's refusal to give it.
type Found[T any] struct {
	Items     []T    `json:"items,omitempty"`
	Forbidden string `json:"forbidden,omitempty"`
}

// Patch is a merge patch of a controller's resource.
type Patch struct {
	Ref   release.OwnerRef `json:"ref"`
	Merge object.Map       `json:"merge"`
}
