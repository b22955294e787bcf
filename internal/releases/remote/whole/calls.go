package whole

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// The calls are named as deploy's methods are. Save plans, and saves that plan.
var (
	Plan    = call[Change, Planned]("plan", releases.VerbPlan)
	Save    = call[Change, Planned]("save", releases.VerbPlan)
	Apply   = Call[Change, Outcome]{"apply", Change.verb}
	Recover = call[None, Outcome]("recover", releases.VerbRecover)
	Eject   = call[None, Outcome]("eject", releases.VerbUninstall)
	Test    = call[Tests, []kube.TestResult]("test", releases.VerbTest)

	Status  = call[StatusQuery, Standing]("status", releases.VerbRead)
	Drift   = call[None, *planner.Drift]("drift", releases.VerbRead)
	History = call[uint, []release.Release]("history", releases.VerbRead)
	Diff    = call[[2]int, Difference]("diff", releases.VerbDiff)
	Get     = call[int, *Stored]("get", releases.VerbDiff)

	List         = call[ListQuery, Listing]("list", releases.VerbRead)
	HelmReleases = call[string, []helmstore.Name]("helmReleases", releases.VerbRead)
	Freeze       = call[string, None]("freeze", releases.VerbFreeze)
	Unfreeze     = call[None, *freeze.Freeze]("unfreeze", releases.VerbUnfreeze)
)

// None stands for no argument, or no result.
type None = struct{}

// Change has a Source with its Description, or one of the others.
type Change struct {
	Source      *pack.Source    `json:"source,omitempty"`
	Description string          `json:"description,omitempty"`
	Saved       *kube.SavedPlan `json:"saved,omitempty"`
	RollbackTo  *int            `json:"rollbackTo,omitempty"`
	Reviewed    *Review         `json:"reviewed,omitempty"`
	// Uninstall says whether the release may be absent.
	Uninstall *bool `json:"uninstall,omitempty"`
	Migrate   bool  `json:"migrate,omitempty"`
}

// Review is a person's word on the plan of a rollback.
type Review struct {
	// Digest is the plan's, and Delete lets it delete objects.
	Digest string `json:"digest"`
	Delete bool   `json:"delete,omitempty"`
}

func (c Change) verb() releases.Verb {
	switch {
	case c.RollbackTo != nil:
		return releases.VerbRollback
	case c.Uninstall != nil:
		return releases.VerbUninstall
	}
	return releases.VerbApply
}

// Pack reads a source for the target's release, and keeps its blobs.
func (t *Target) Pack(ctx context.Context, l *source.Loader, spec source.Spec) (*pack.Source, error) {
	spec.Release, spec.Namespace = t.Release.Release, t.Release.Namespace
	packer := pack.NewPacker(l)
	packed, err := packer.Pack(ctx, spec)
	t.Blobs = map[string][]byte{}
	for _, digest := range packed.Blobs {
		t.Blobs[digest] = packer.Blob(digest)
	}
	return &packed, err
}

// Planned has no Plan if none was made. Absent is set for the uninstall of a release that is absent, and may be.
type Planned struct {
	Plan   *kube.Plan `json:"plan,omitempty"`
	Facts  kube.Facts `json:"facts,omitzero"`
	Absent bool       `json:"absent,omitempty"`
	// File is for [Save], and is encrypted.
	File []byte `json:"file,omitempty"`
}

// PlannedOf takes nil too.
func PlannedOf(plan *kube.Plan) Planned {
	if plan == nil {
		return Planned{}
	}
	return Planned{Plan: plan, Facts: plan.Facts(false)}
}

// Received returns the plan, with its methods working.
func (p Planned) Received() *kube.Plan {
	if p.Plan != nil {
		p.Plan.Sent = &p.Facts
	}
	return p.Plan
}

// Outcome says nothing else unless Begun is set.
type Outcome struct {
	Planned
	Begun      bool                `json:"begun,omitempty"`
	Changed    bool                `json:"changed,omitempty"`
	Quiet      bool                `json:"quiet,omitempty"`
	Record     *Record             `json:"record,omitempty"`
	Recovered  *Record             `json:"recovered,omitempty"`
	Unverified []kube.ObjectStatus `json:"unverified,omitempty"`
	Undo       string              `json:"undo,omitempty"`
}

// Record is deploy's, with all of its fields sent.
type Record struct {
	*release.Release `json:"summary"`

	Unfinished bool `json:"unfinished,omitempty"`
	Journaled  bool `json:"journaled,omitempty"`
}

// Tests chooses test hooks by name: those of Only, or without it all, less those of Except. With Logs, those that pass have theirs too.
type Tests struct {
	Only   []string `json:"only,omitempty"`
	Except []string `json:"except,omitempty"`
	Logs   bool     `json:"logs,omitempty"`
}

// Has reports a test that is chosen.
func (t Tests) Has(name string) bool {
	return !slices.Contains(t.Except, name) && (t.Only == nil || slices.Contains(t.Only, name))
}

// Stored is what a revision was made from.
type Stored struct {
	Summary release.Release `json:"summary"`
	// Metadata is a chart's.
	Metadata json.RawMessage   `json:"metadata,omitempty"`
	Objects  []manifest.Object `json:"objects"`
	Hooks    []manifest.Object `json:"hooks"`
	Notes    string            `json:"notes,omitempty"`
	// Values are those that were given, and Computed has them over the chart's defaults.
	Values   object.Map `json:"values"`
	Computed object.Map `json:"computed"`
}

// These are deploy's arguments and results, for one member.
type (
	StatusQuery struct {
		Revision int  `json:"revision,omitempty"`
		Certain  bool `json:"certain,omitempty"`
	}
	Standing struct {
		Status    *kube.Status     `json:"status"`
		Restored  *release.Release `json:"restored,omitempty"`
		Attention bool             `json:"attention,omitempty"`
	}
	Difference struct {
		From int                `json:"from"`
		To   int                `json:"to"`
		Diff *kube.RevisionDiff `json:"diff"`
	}
	ListQuery struct {
		Namespace string `json:"namespace,omitempty"`
		Runs      bool   `json:"runs,omitempty"`
	}
	Listing struct {
		Releases   []Listed     `json:"releases"`
		Unreadable []*rpc.Error `json:"unreadable,omitempty"`
	}
	Listed struct {
		release.Release `json:"summary"`

		Unfinished bool          `json:"unfinished,omitempty"`
		Run        kube.RunState `json:"run,omitempty"`
		Damage     string        `json:"damage,omitempty"`
	}
)
