package member

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// Action is what a member plans. Each stands for the method of [kube.Member] that is named after it.
type Action string

// The actions.
const (
	Apply      Action = "apply"
	ApplySaved Action = "applySaved"
	ApplyPart  Action = "applyPart"
	Reapply    Action = "reapply"
	RollBack   Action = "rollBack"
	ReturnTo   Action = "returnTo"
	Uninstall  Action = "uninstall"
	Remove     Action = "remove"
	Keep       Action = "keep"
)

// Task is what a member is to plan. It can be sent to a worker, and stored until that is back.
type Task struct {
	Action Action `json:"action,omitempty"`
	// An apply has an Input or, for a target, a Source that its worker makes one of.
	Input    *record.Input `json:"-"`
	Source   *pack.Source  `json:"source,omitempty"`
	Followed *Followed     `json:"followed,omitempty"`
	// Skipped is for the apply of a fleet's target, if it has not had the commits before this one.
	Skipped *Skipped `json:"skipped,omitempty"`
	// Description is the change's, as the user gave it.
	Description string          `json:"description,omitempty"`
	Saved       *kube.SavedPlan `json:"saved,omitempty"`
	// Revision is the fleet's for a rollback, which has its Parts by their IDs, and the member's own for a return.
	Revision int                       `json:"revision,omitempty"`
	Parts    map[string]*releases.Part `json:"parts,omitempty"`
	// KeepHistory is for a removal, and Watch for a member that is kept.
	KeepHistory bool `json:"keepHistory,omitempty"`
	Watch       bool `json:"watch,omitempty"`
	// Untouched marks a member that the change is not about.
	Untouched bool `json:"untouched,omitempty"`

	// Needs and Preview are as in a [kube.Member]. Requires, if set, replaces that of the options.
	Needs    []release.OwnedBy `json:"needs,omitempty"`
	Requires []release.OwnedBy `json:"requires,omitempty"`
	Preview  bool              `json:"preview,omitempty"`
	// Redact, if set, hides the secrets of all the members, which share one description.
	Redact func(string) string `json:"-"`
}

// Skipped is a [record.Skipped] as it is sent. Saved, if set, comes before the sources, and Over does not count.
type Skipped struct {
	Over    int             `json:"over,omitempty"`
	Saved   *kube.SavedPlan `json:"saved,omitempty"`
	Sources []pack.Source   `json:"sources,omitempty"`
}

// Blobs has the digests that its sources name.
func (t Task) Blobs() (digests []string) {
	if t.Source != nil {
		digests = append(digests, t.Source.Blobs...)
	}
	for i := 0; t.Skipped != nil && i < len(t.Skipped.Sources); i++ {
		digests = append(digests, t.Skipped.Sources[i].Blobs...)
	}
	return digests
}

// Part is the one that a rollback goes back to, once [Task.For] has chosen it, or nil.
func (t Task) Part() *releases.Part {
	for _, part := range t.Parts {
		return part
	}
	return nil
}

// For leaves out what is about other members than one. A fleet's member that is away has no ID, and is known by its name.
func (t Task) For(id, name string) Task {
	part := t.Parts[id]
	if id == "" {
		for _, p := range t.Parts {
			if p.Name == name && p.LeftOut == "" && p.Revision != 0 {
				part = p
			}
		}
	}
	if t.Parts = nil; part != nil && part.LeftOut == "" && part.Revision != 0 {
		t.Parts = map[string]*releases.Part{part.ID: part}
	}
	return t
}

// Wanted is the [releases.Part.Wanted] of a task that [Task.For] has returned. It is empty if the task has nothing to run,
// and a member that is kept is told nothing new.
func (t Task) Wanted() (digest string, told bool) {
	switch part := t.Part(); {
	case t.Action == Keep || t.Action == "":
		return "", false
	case t.Action == RollBack && part == nil, t.Action == ApplySaved && len(t.Saved.Fleet) == 0:
		return "", true
	case t.Action == RollBack && part.Wanted != "":
		return part.Wanted, true
	}
	text, _ := json.Marshal([]any{t.Action, t.Source.Content(), t.Revision, t.Saved})
	return fmt.Sprintf("%.6x", sha256.Sum256(text)), true
}

// Followed marks a stack's change as a follower's, which no person has read.
type Followed struct {
	Commit release.Commit `json:"commit"`
	// Dir is where the commit is checked out.
	Dir string `json:"dir"`
	// Again is as in a [releases.Change].
	Again bool `json:"-"`
}

// Origin gives a source in the checkout its place in the repository.
func (f *Followed) Origin(s release.ReleaseSource) release.ReleaseSource {
	if path, err := filepath.Rel(f.Dir, s.Location); err == nil && filepath.IsLocal(path) {
		s.Location, s.GitCommit, s.GitDirty = filepath.ToSlash(path), f.Commit.ID, false
	}
	return s
}

func (t Task) input() record.Input {
	in := *t.Input
	if t.Followed == nil {
		return in
	}
	in.Source = t.Followed.Origin(in.Source)
	if render := in.Render; render != nil {
		in.Render = func(ctx context.Context, basis manifest.Basis) (manifest.Rendered, error) {
			rendered, err := render(ctx, basis)
			rendered.Source = t.Followed.Origin(rendered.Source)
			return rendered, err
		}
	}
	return in
}

// Failing is an input whose source could not be read, which its member's plan then says.
func Failing(err error) *record.Input {
	render := func(context.Context, manifest.Basis) (manifest.Rendered, error) { return manifest.Rendered{}, err }
	return &record.Input{Rendered: manifest.Rendered{Render: render}}
}

// Memoized is for [Task.Redact]. All members have one description, and its secrets are known once they have planned.
func Memoized(redact func(string) string) func(string) string {
	var redacted sync.Map
	return func(text string) string {
		once, _ := redacted.LoadOrStore(text, sync.OnceValue(func() string { return redact(text) }))
		return once.(func() string)()
	}
}
