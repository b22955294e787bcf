package helmfile

import (
	"maps"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// patches carries them over in the order in which helmfile applies them.
func (x *entry) patches() {
	for _, patch := range x.inline("jsonPatches") {
		if len(fields(patch).list("patch")) == 0 {
			x.refuse("an entry of jsonPatches has no patch of its own; put its operations under patch")
		}
		x.Options.Add("patches", map[string]any{"target": patch["target"], "patch": patch["patch"]})
	}
	for _, item := range x.list("strategicMergePatches") {
		f := x.load("strategicMergePatches", item)
		if f.path != "" && len(f.documents) > 0 {
			x.Options.Add("patches", importer.Path(f.path))
			continue
		}
		for _, patch := range f.documents {
			x.refuseSecret(patch)
			x.Options.Add("patches", map[string]any{"patch": patch})
		}
	}
	var transformers []any
	for _, transformer := range x.inline("transformers") {
		if transformer["apiVersion"] != "builtin" || transformer["path"] != nil || transformer["paths"] != nil {
			x.refuse("a transformer is a plugin, or reads a file; use one of Kustomize's own, with its patch inline")
		}
		transformers = append(transformers, transformer)
	}
	if len(transformers) > 0 {
		x.Options.Add("patches", map[string]any{"kustomize": map[string]any{"transformers": transformers}})
	}
}

func (x *entry) refuseSecret(patch fields) {
	if patch["kind"] == "Secret" && len(patch.at("data"))+len(patch.at("stringData")) > 0 {
		x.refuse("a patch has a Secret's values, which a stack file must not hold; move it to a plain file, which SOPS may encrypt")
	}
}

// inline returns the mappings of a list whose entries may be files.
func (x *entry) inline(key string) (all []map[string]any) {
	for _, item := range x.list(key) {
		all = append(all, x.load(key, item).documents...)
	}
	return all
}

// kustomization carries over the overlay that helmfile builds a kustomization in, whose fields are the release's values.
func (x *entry) kustomization() {
	given := fields{}
	for _, d := range x.inline("values") {
		maps.Copy(given, d)
	}
	own, overlay := map[string]any{"loadRestrictor": "none"}, map[string]any{}
	if x.text("namespace") != "" {
		given["namespace"] = x.text("namespace")
	}
	for _, key := range given.set() {
		switch key {
		case "namespace":
			own[key] = given[key]
		case "images", "namePrefix", "nameSuffix":
			overlay[key] = given[key]
		}
	}
	x.Options["kustomize"] = own
	if len(overlay) > 0 {
		x.Options.Add("patches", map[string]any{"kustomize": overlay})
	}
	if len(x.list("secrets"))+len(x.list("set")) > 0 {
		x.refuse("a kustomization takes no secrets or set; remove them")
	}
}
