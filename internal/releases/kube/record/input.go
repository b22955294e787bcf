package record

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// Input is a rendered source, as the next revision of a release.
type Input struct {
	manifest.Rendered
	Description string

	// Operation picks the hooks. It defaults to an install or an upgrade.
	Operation release.Operation `json:"-"`
	// RollbackTo is the revision that a rollback applies again.
	RollbackTo int `json:"-"`
	// Attempted holds, in a migration, the objects of Helm's unfinished revisions.
	Attempted []manifest.Object `json:"-"`
	// Blind is set for a plan whose author may learn no secret from it, not even by a guess. It tells the objects that count
	// as unchanged, and those that get no dry run. The plan's diffs, and what it says of health, must not be shown.
	Blind func(manifest.Object) (same, untried bool) `json:"-"`
	// Skipped, if set, has the changes that were meant to come before this one.
	Skipped *Skipped `json:"-"`
}

func (in Input) render(ctx context.Context, basis manifest.Basis) (_ Input, err error) {
	in.Rendered, err = in.Render(ctx, basis)
	return in, err
}

// Event names the hooks of an input's operation.
func (in Input) Event() string {
	if in.Operation == release.OperationInstall || in.Operation == release.OperationRollback {
		return string(in.Operation)
	}
	return marks.EventUpgrade
}

// EmptyNames are the same wherever the source is checked out.
func (in Input) EmptyNames() (names []string) {
	for _, file := range in.EmptyFiles {
		name, err := filepath.Rel(in.Source.Location, file)
		if err != nil || !filepath.IsLocal(name) {
			name = filepath.Base(file)
		}
		names = append(names, filepath.ToSlash(name))
	}
	return names
}

// The attachments of a record.
const (
	AttachedHooks     = "hooks"
	attachedChart     = "chart"
	attachedNotes     = "notes"
	attachedSensitive = "sensitive"
	// AttachedEmptyFiles lists the files that were empty when a revision was made.
	AttachedEmptyFiles = "emptyFiles"
	// AttachedTakenAlong lists the objects of no release that a plan has shown to go with a
	// Namespace or a CRD. It is in the record because another process may prune, much later.
	AttachedTakenAlong = "takenAlong"
)

func (in Input) Attachments() map[string]json.RawMessage {
	attached := map[string]json.RawMessage{}
	var hooks []json.RawMessage
	for _, o := range in.Objects {
		if o.IsHook() {
			hooks = append(hooks, o.JSON)
		}
	}
	attach := func(name string, value any, present bool) {
		if present {
			attached[name], _ = json.Marshal(value)
		}
	}
	attach(AttachedHooks, hooks, len(hooks) > 0)
	attach(attachedChart, in.Chart, len(in.Chart) > 0)
	attach(AttachedEmptyFiles, in.EmptyNames(), len(in.EmptyFiles) > 0)
	attach(attachedNotes, in.Notes, in.Notes != "")
	attach(attachedSensitive, in.Sensitive, len(in.Sensitive) > 0)
	return attached
}

// recordedInput turns a revision back into the input that made it.
func recordedInput(rel *release.Release) (Input, error) {
	revision := rel.Revision
	in := Input{Description: rel.Description, Rendered: manifest.Rendered{Source: rel.Source, Package: rel.Manifest, Values: rel.Values,
		Digest: rel.RenderedDigest, InputDigest: rel.InputDigest, Chart: rel.Attachments[attachedChart]}}
	file := fmt.Sprintf("revision %d", revision)
	for _, resource := range rel.Resources {
		o := ObjectOf(resource.Content, file)
		o.Definition = resource.Reference
		in.Objects = append(in.Objects, o)
	}
	var hooks []json.RawMessage
	for name, into := range map[string]any{AttachedHooks: &hooks, attachedNotes: &in.Notes, attachedSensitive: &in.Sensitive} {
		if data := rel.Attachments[name]; data != nil && json.Unmarshal(data, into) != nil {
			return Input{}, fmt.Errorf("the %s of revision %d are damaged", name, revision)
		}
	}
	for _, hook := range hooks {
		// Encoded again, so that it hashes as it did in the source.
		in.Objects = append(in.Objects, ObjectOf(object.Encode(object.Decoded(hook)), file))
	}
	return in, nil
}

func ObjectOf(raw []byte, file string) manifest.Object {
	m := object.Decoded(raw)
	meta := object.Get[object.Map](m, "metadata")
	annotations := map[string]string{}
	for key, value := range object.Get[object.Map](meta, "annotations") {
		annotations[key], _ = value.(string)
	}
	return manifest.Object{
		APIVersion: object.Get[string](m, "apiVersion"), Kind: object.Get[string](m, "kind"), Namespace: object.Get[string](meta, "namespace"),
		Name: object.Get[string](meta, "name"), GenerateName: object.Get[string](meta, "generateName"),
		Annotations: annotations, JSON: raw, File: file,
	}
}

// MayHaveHooks needs only a summary: a chart or a hook gives it an input digest.
func MayHaveHooks(rel *release.Release) bool { return rel.InputDigest != "" }
