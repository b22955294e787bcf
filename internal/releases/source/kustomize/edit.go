package kustomize

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// An Edit has fields to set on a kustomization, in memory.
type Edit struct {
	// JSON is a mapping with a kustomization's fields, and perhaps loadRestrictor.
	JSON string
	// Dir is where its paths start, and Origin the "file:line" where it is written.
	Dir, Origin string
}

// fields have no lines, since those would be taken for the kustomization's.
func (e Edit) fields() textfile.Value {
	var unplace func(v *textfile.Value)
	unplace = func(v *textfile.Value) {
		v.Line = 0
		for i := range v.Items {
			unplace(&v.Items[i])
		}
	}
	v := textfile.ParseJSON([]byte(e.JSON)).Root
	unplace(&v)
	return v
}

// withEdits keeps the edits for when the top kustomization is read.
func (k *buildFiles) withEdits(edits []Edit) {
	k.edits = edits
	for _, e := range edits {
		fields := e.fields()
		if restrictor := fields.Str("loadRestrictor"); restrictor != "" {
			k.unrestricted = restrictor == "none"
		}
	}
}

// edit changes the top kustomization, and reports whether there was anything to do.
func (k *buildFiles) edit(v *textfile.Value) bool {
	if resources := v.At("resources"); resources != nil && resources.Kind == textfile.List {
		resources.Items = slices.DeleteFunc(resources.Items, k.isFilteredOut)
	}
	for _, e := range k.edits {
		for _, field := range e.fields().Items {
			k.locate(e, &field)
			if field.Key != "loadRestrictor" {
				v.Set(field.Key, merged(v.Get(field.Key), field))
			}
		}
	}
	if k.edits != nil {
		dropStars(v)
	}
	// Kustomize refuses a kustomization that says nothing, and Flux does not.
	if k.edits != nil && v.Get("resources").Kind == textfile.Null {
		v.Set("resources", textfile.Value{Kind: textfile.List})
	}
	return k.edits != nil || k.filtered
}

// isFilteredOut holds the globs against an entry of resources that is within the source's folder.
func (k *buildFiles) isFilteredOut(entry textfile.Value) bool {
	if !k.filtered || !filepath.IsLocal(entry.Text) || isRemote(entry.Text) {
		return false
	}
	rel := filepath.Clean(entry.Text)
	if inner := yaml.KustomizationOn(k.disk, filepath.Join(k.root, rel)); inner != "" {
		return k.filter.Excludes(rel) || !k.filter.Takes(filepath.Join(rel, filepath.Base(inner)))
	}
	return !k.filter.Takes(rel)
}

// merged leaves a field of the wrong type for Kustomize to refuse.
func merged(own, given textfile.Value) textfile.Value {
	switch {
	case own.Kind == textfile.Null, given.Kind == textfile.String, given.Key == "buildMetadata":
		return given
	case own.Kind != given.Kind:
		return own
	}
	own.Items = slices.Clone(own.Items)
	for _, item := range given.Items {
		if own.Kind == textfile.Mapping {
			own.Set(item.Key, item)
		} else if i := slices.IndexFunc(own.Items, func(old textfile.Value) bool { return replaces(given.Key, item, old) }); i >= 0 {
			own.Items[i] = keeping(own.Items[i], item)
		} else {
			own.Items = append(own.Items, item)
		}
	}
	return own
}

func replaces(field string, item, old textfile.Value) bool {
	return (field == "images" || field == "replicas") && item.Str("name") == old.Str("name")
}

// keeping gives each field that is "*" its old value, as "kustomize edit set image" does.
func keeping(old, item textfile.Value) textfile.Value {
	for _, key := range imageParts {
		if was := old.At(key); was != nil && item.Str(key) == "*" {
			item.Set(key, *was)
		}
	}
	return item
}

var imageParts = []string{"newName", "newTag", "digest"}

// dropStars removes each "*" that had no value to keep.
func dropStars(kustomization *textfile.Value) {
	images := kustomization.Get("images").Items
	for i := range images {
		for _, key := range imageParts {
			if images[i].Str(key) == "*" {
				images[i].Remove(key)
			}
		}
	}
}

// locate makes the paths in a field start from the top kustomization, and drops the entries that it refuses.
func (k *buildFiles) locate(e Edit, field *textfile.Value) {
	if !slices.Contains([]string{"components", "transformers", "patches"}, field.Key) {
		return
	}
	var kept []textfile.Value
	for _, item := range field.Items {
		entry := &item
		if field.Key == "transformers" && item.Kind == textfile.Mapping {
			item = textfile.NewString(string(item.AppendYAML(nil, 0)))
		} else if field.Key == "patches" {
			entry = item.At("path")
			if patch := item.At("patch"); patch != nil && patch.Kind != textfile.String {
				item.Set("patch", textfile.NewString(string(patch.AppendYAML(nil, 0))))
			}
		}
		if entry != nil && !strings.Contains(entry.Text, "\n") && !isRemote(entry.Text) {
			name, err := k.reach(e.Dir, entry.Text)
			if err != nil {
				k.result.Refuse(e.Origin, "", textfile.Faultf(0, "cannot read %.400q of %s: %v", entry.Text, field.Key, err))
				continue
			}
			entry.Text = name
		}
		kept = append(kept, item)
	}
	field.Items = kept
}

// reach returns the name by which the top kustomization can have a path. Kustomize
// takes no file from another folder, so a file gets a stand-in beside the kustomization.
func (k *buildFiles) reach(dir, written string) (string, error) {
	path := written
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	real, err := k.disk.RealPath(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("%w; correct or remove the entry", textfile.WithoutPath(err))
	case k.leaves(dir, real):
		return "", errOutside
	case !k.disk.IsFile(real):
		return filepath.Rel(k.root, real)
	}
	name := virtualName(".file", real)
	standIn := filepath.Join(k.root, name)
	if _, known := k.virtual[standIn]; !known {
		data, err := k.budget.ReadFile(real)
		if err != nil {
			return "", err
		}
		k.virtual[standIn], k.addresses[standIn] = k.open(path, data, fileUse{}), path
	}
	k.use(standIn, k.root, asConfiguration)
	return name, nil
}
