package stackfile

import (
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/release"
)

// DefaultPath is the stack file of a command that names neither a release nor a file.
const DefaultPath = "lockstep.yaml"

// Stack is what a file with a name and releases adds to a fleet.
type Stack struct {
	// Namespace is that of the ledger, at the home.
	Name, Namespace string
	// Releases has each after those that it needs, and otherwise in the file's order.
	Releases []Release
	// Hold halts a rollout at a failure, in place of reverting it. Tolerate is how many clusters a change may go on without.
	Hold     bool
	Tolerate uint
	// History is how many revisions the ledger keeps, or 0 for the default.
	History int
	// After is nil for a stack whose follower takes each commit at once.
	After *After
}

// After names the stack that must have held a commit, in good health, before this one's follower takes it.
type After struct {
	Stack string
	Held  time.Duration
	// Context is that stack's cluster, if no file lists its clusters. It defaults to this one's home. Target marks a target's name.
	Context string
	Target  bool
}

// Release is one of a stack's.
type Release struct {
	release.OwnedBy
	Needs []release.OwnedBy
	// Disown takes it out of the stack, and leaves it running. It then has no placement.
	Disown bool
	// On has what each cluster that it selects is to get, by context. Clusters that get the same share one.
	On   map[string]*Placement
	Line int
}

// Placement is a release as some clusters get it: with the defaults, the overrides and their variables filled in.
type Placement struct {
	// Spec has no Rules yet. They are in Rules.
	Spec     source.Spec
	Rules    []Rules
	Requires []release.OwnedBy
	Settings Settings
	Drift    releases.DriftPolicy
	// DefaultRules is how many of Rules, from the first, come from the defaults.
	DefaultRules int
}

// Settings are a release's own.
type Settings = releases.Settings
