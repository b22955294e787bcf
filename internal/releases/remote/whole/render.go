package whole

import (
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/release"
)

// Render has a worker render against its cluster, with its keys. Like a plan, it can show what those open.
var Render = call[Rendering, Rendered]("render", releases.VerbPlan)

// Rendering has one release, or a stack's in their order. Its options are those of package offline.
type Rendering struct {
	Releases []Renderable `json:"releases"`

	Upgrade, HideSecrets, NoHooks, SkipTests bool     `json:",omitempty"`
	Only                                     []string `json:",omitempty"`
}

// Renderable is a release of a [Rendering]. It has no Source if the cluster does not get it, or nothing that is shown needs it.
type Renderable struct {
	Owner  release.OwnedBy   `json:"owner"`
	Needs  []release.OwnedBy `json:"needs,omitempty"`
	Source *pack.Source      `json:"source,omitempty"`
	// Unread says why there is no Source, for a release that is only needed.
	Unread string `json:"unread,omitempty"`
	// Place is where a stack's file has it.
	Place   string `json:"place,omitempty"`
	Shown   bool   `json:"shown,omitempty"`
	NoHooks bool   `json:"noHooks,omitempty"`
}

// Rendered has the releases that are shown, and no secret.
type Rendered struct {
	Releases []RenderedRelease `json:"releases,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
}

// RenderedRelease has its objects' JSON as text, so that it arrives byte for byte.
type RenderedRelease struct {
	Owner    release.OwnedBy `json:"owner"`
	Objects  []string        `json:"objects,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}
