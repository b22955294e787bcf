package member

import (
	"context"
	"encoding/json"
	"path/filepath"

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
	if t.Parts = nil; part != nil {
		t.Parts = map[string]*releases.Part{part.ID: part}
	}
	if t.Action == ApplySaved {
		whole := t.Saved
		t.Saved = &kube.SavedPlan{}
		for _, part := range whole.Fleet {
			if part != nil && part.Cluster == id {
				t.Saved.Fleet = append(t.Saved.Fleet, part)
			}
		}
	}
	return t
}

// Wanted is a text that changes with what the task would have its member run. It is empty for one that is kept.
func (t Task) Wanted() []byte {
	if t.Action == Keep || t.Action == "" {
		return nil
	}
	text, _ := json.Marshal([]any{t.Action, t.Source.Content(), t.Revision, t.Saved})
	return text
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
