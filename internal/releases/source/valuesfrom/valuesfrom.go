// Package valuesfrom merges the values that a release takes from Secrets, ConfigMaps and files, as Flux's helm-controller does.
//
// Of Lockstep's sources it may import chart, keyref, sops and substitute.
package valuesfrom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/substitute"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const defaultKey = "values.yaml"

// An Entry is a key of the object that Ref names or, if that has no Kind, a File or the value that it has at the path Key.
type Entry struct {
	Ref  keyref.Ref
	Key  string
	File chart.Layer
	// TargetPath makes the text one value, which is read as by --set unless it is Literal.
	TargetPath string
	Literal    bool
}

// IsLive reports an entry that must be read anew for each plan.
func (e Entry) IsLive() bool { return e.Ref.Kind != "" && e.Ref.IsLive() }

func (e Entry) String() string {
	if e.Ref.Kind == "" {
		return "its file"
	}
	return fmt.Sprintf("the key %s of %s", cmp.Or(e.Key, defaultKey), e.Ref)
}

// A Merger serves one rendering.
type Merger struct {
	Files      chart.ValueFlags
	References *keyref.Reader
	Cluster    keyref.Cluster

	// These gather what Merge has found. Sensitive is as [redact.At] gives it.
	Sensitive, Warnings []string
}

// Merge returns the entries' values, in their order, under those of the release, and then those picked from files. It may change own.
//
// Flux lays own over the result before each targetPath, and once more at the end. Its merges share the mappings that
// only one side has, so a targetPath may also write into own, and thus win. The same steps give the same outcome here.
func (m *Merger) Merge(ctx context.Context, entries []Entry, own map[string]any) (map[string]any, error) {
	result := map[string]any{}
	var placed []placement
	for _, e := range entries {
		if e.isPick() {
			continue
		}
		text, secret, err := m.read(ctx, e)
		// A file of values gets its variables as it is parsed, and what is in a cluster has had them.
		if err == nil && !e.IsLive() && (e.Ref.Kind != "" || e.TargetPath != "") {
			if text, err = m.Files.Variables.YAML(text); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", e.Ref.Origin, e, err)
			}
		}
		switch {
		case err != nil:
			return nil, err
		case text == nil && e.Ref.Kind != "":
		case e.TargetPath == "":
			values, err := m.parse(ctx, e, text, secret)
			if err != nil {
				return nil, err
			}
			result = loader.MergeMaps(result, values)
		default:
			if text, err = m.variablesOf(e).YAML(text); err != nil {
				return nil, fmt.Errorf("%s: %w", e.Ref.Origin, err)
			}
			p := placement{e, string(text)}
			result, placed = loader.MergeMaps(result, own), append(placed, p)
			alone, err := p.set(result)
			if err != nil {
				return nil, err
			} else if secret {
				m.keepSecret(nil, alone)
			}
		}
	}
	result = loader.MergeMaps(result, own)
	for _, e := range entries {
		if !e.isPick() {
			continue
		}
		if err := m.pick(ctx, e, result); err != nil {
			return nil, err
		}
	}
	for _, p := range placed {
		if !p.holdsIn(result) {
			m.Warnings = append(m.Warnings, fmt.Sprintf("%s: targetPath %.200q has no effect, since values or a later entry sets it too; "+
				"set it once", p.Ref.Origin, p.TargetPath))
		}
	}
	return result, nil
}

// variablesOf is nil for what is in a cluster or a chart, where no kustomization would have filled them in.
func (m *Merger) variablesOf(e Entry) *substitute.Run {
	if e.IsLive() || e.File.InChart != "" {
		return nil
	}
	return m.Files.Variables
}

// read returns nil for an optional key that is missing, and for a whole file of values, which parse shares among releases.
func (m *Merger) read(ctx context.Context, e Entry) (text []byte, secret bool, err error) {
	if e.Ref.Kind == "" {
		text, err = m.readFile(ctx, e)
		return text, false, err
	}
	keys, err := m.References.Read(ctx, e.Ref, m.Cluster)
	if keys.Warning != "" {
		m.Warnings = append(m.Warnings, keys.Warning)
	}
	key := cmp.Or(e.Key, defaultKey)
	value, found := keys.Data[key]
	switch {
	case keys.Withheld:
		return []byte(confine.StandIn), true, nil
	case err != nil || !found && e.Ref.Optional:
		return nil, false, err
	case !found:
		return nil, false, fmt.Errorf("%s: %s has no key %.253q; give the right one as key, or make the reference optional",
			e.Ref.Origin, e.Ref, key)
	}
	return append([]byte{}, value...), keys.Secret, nil
}

func (m *Merger) readFile(ctx context.Context, e Entry) (text []byte, err error) {
	text = e.File.Text
	if text == nil && e.TargetPath != "" {
		if text, err = m.Files.Read(ctx, e.File.File, nil); err != nil {
			return nil, fmt.Errorf("%s: cannot read its file: %w", e.Ref.Origin, err)
		}
	}
	if e.TargetPath != "" && sops.Encrypted(text) {
		return nil, fmt.Errorf("%s: its file is encrypted with SOPS, and so is not one value; "+
			"remove targetPath, or name one of its values as key", e.Ref.Origin)
	}
	return text, nil
}

func (m *Merger) parse(ctx context.Context, e Entry, text []byte, secret bool) (map[string]any, error) {
	if rest, unread := strings.CutPrefix(string(text), confine.StandIn); unread && confine.Active() {
		m.Sensitive = append(m.Sensitive, confine.Unknown+rest+e.String())
		return nil, nil
	}
	files, layer := m.Files, e.File
	if e.Ref.Kind != "" {
		// A warning may quote the text, and would be repeated for each cluster.
		files, layer = chart.ValueFlags{Variables: m.variablesOf(e), Disk: files.Disk}, chart.Layer{File: e.String(), Text: text}
	}
	values, decrypted, err := files.ReadLayer(ctx, layer, nil)
	if err != nil && secret {
		where := ""
		if faults, ok := errors.AsType[textfile.Faults](err); ok && faults[0].Line > 0 {
			where = fmt.Sprintf(" (see its line %d)", faults[0].Line)
		}
		return nil, fmt.Errorf("%s: %s is not a mapping of values%s; correct it, or give a targetPath", e.Ref.Origin, e, where)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Ref.Origin, err)
	}
	m.Sensitive = append(m.Sensitive, decrypted...)
	if secret {
		m.keepSecret(nil, values)
	}
	return values, nil
}

// keepSecret notes each scalar, as if SOPS had decrypted it.
func (m *Merger) keepSecret(path []string, value any) {
	switch value := value.(type) {
	case object.Map:
		for key, inner := range value {
			m.keepSecret(append(slices.Clip(path), key), inner)
		}
	case []any:
		for _, item := range value {
			m.keepSecret(path, item)
		}
	default:
		if value != nil && value != "" {
			m.Sensitive = append(m.Sensitive, redact.At(path, value))
		}
	}
}
