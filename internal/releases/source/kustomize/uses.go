package kustomize

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// A role is what a kustomization wants a file for. Kustomize asks for files by
// path alone, so the roles are learnt from each kustomization as it is read.
type role uint8

const (
	asKustomization role = 1 << iota
	asResource
	asConfiguration // a patch, a replacement, a transformer and the like
	asEnv
	asData // a generator's file, taken byte for byte
	asSecret
	asPublic // a generator takes it for what is no Secret

	asManifest = asKustomization | asResource | asConfiguration
)

type fileUse struct {
	roles role
	// dir is the folder that the paths inside the file start from.
	dir string
	// key is the name under which a generator takes it, if that is not its own.
	key string
}

// fieldRoles covers the fields that name files, in a kustomization and in the
// configuration of a built-in generator or transformer.
var fieldRoles = map[string]role{
	"resources": asResource, "bases": asResource, "components": asResource,
	"path": asConfiguration, "paths": asConfiguration, "patch": asConfiguration, "jsonOp": asConfiguration,
	"patches": asConfiguration, "patchesStrategicMerge": asConfiguration, "targetFilePath": asConfiguration,
	"configurations": asConfiguration, "crds": asConfiguration,
	"generators": asConfiguration, "transformers": asConfiguration, "validators": asConfiguration,
	"env": asEnv, "envs": asEnv, "files": asData,
}

// nestingFields hold mappings whose own fields are in fieldRoles.
var nestingFields = []string{"patches", "patchesJson6902", "replacements", "openapi", "configMapGenerator", "secretGenerator"}

// kustomization learns from a kustomization. It makes the top one record each
// object's origin, and reports whether it changed v.
func (k *buildFiles) kustomization(file, dir string, v *textfile.Value) (changed bool) {
	if v.Kind != textfile.Mapping {
		k.result.Refuse(file, "",
			textfile.Faultf(v.Line, `a kustomization is a mapping with fields such as "resources", and this is %s; correct it`, v.Kind))
		return false
	}
	edited := dir == k.root && k.edit(v)
	if old := v.Get("helmChartInflationGenerator"); len(old.Items) > 0 {
		k.result.Refuse(file, "", textfile.Faultf(old.Line, "helmChartInflationGenerator is deprecated; write it as helmCharts"))
	}
	k.customSchema = k.customSchema || v.At("openapi") != nil
	namespace, known := k.namespaceOf(dir, v), len(k.referenced)
	k.learn(file, dir, v, 0)
	for _, base := range k.referenced[known:] {
		k.inherited[base] = append(k.inherited[base], namespace)
	}
	changed = k.helmCharts(file, dir, namespace, v)
	// A base that is named twice may have its charts in two namespaces.
	k.wholeOnly = k.wholeOnly || changed && dir != k.root
	changed = changed || edited
	if resources := v.Get("resources"); k.given != nil && dir == k.root &&
		(resources.Kind == textfile.Null || resources.Kind == textfile.List) {
		v.Set("resources",
			textfile.Value{Kind: textfile.List, Items: append([]textfile.Value{textfile.NewString(givenFile)}, resources.Items...)})
		changed = true
	}

	// An empty kustomization must stay empty, for Kustomize to refuse it.
	hasContent := slices.ContainsFunc(v.Items, func(m textfile.Value) bool {
		return m.Kind != textfile.Null && m.Key != "apiVersion" && m.Key != "kind"
	})
	options := v.Get("buildMetadata")
	if dir != k.root || !hasContent || options.Kind != textfile.Null && options.Kind != textfile.List {
		return changed
	}
	const option = "originAnnotations"
	if k.keepOrigins = slices.ContainsFunc(options.Items, func(o textfile.Value) bool { return o.Text == option }); k.keepOrigins {
		return changed
	}
	v.Set("buildMetadata", textfile.Value{Kind: textfile.List, Items: append(slices.Clone(options.Items), textfile.NewString(option))})
	return true
}

// namespaceOf returns the namespace for a kustomization's charts: its own, or that of the nearest overlay.
func (k *buildFiles) namespaceOf(dir string, v *textfile.Value) string {
	above := k.inherited[dir]
	if len(above) == 0 {
		return v.Str("namespace")
	}
	k.inherited[dir] = above[:len(above)-1]
	return cmp.Or(v.Str("namespace"), above[len(above)-1])
}

// configuration learns from a document that is neither kustomization nor resource.
func (k *buildFiles) configuration(file, dir string, v *textfile.Value) {
	switch {
	case v.Str("apiVersion") != "builtin":
	case v.Str("kind") == "SecretGenerator":
		k.learn(file, dir, v, asSecret)
	default:
		k.learn(file, dir, v, 0)
	}
}

func (k *buildFiles) learn(file, dir string, v *textfile.Value, secret role) {
	for i, field := range v.Items {
		entries := field.Items
		if field.Kind != textfile.List {
			entries = v.Items[i : i+1]
		}
		for j := range entries {
			entry := &entries[j]
			k.checkSendable(file, field, entry)
			switch {
			case entry.Kind == textfile.Mapping && field.Key == "secretGenerator":
				k.learn(file, dir, entry, asSecret)
			case entry.Kind == textfile.Mapping && slices.Contains(nestingFields, field.Key):
				k.learn(file, dir, entry, secret)
			case field.Key == "literals" && secret != 0:
				k.secrets.addValue(entry)
			case entry.Kind == textfile.String && fieldRoles[field.Key] != 0:
				k.reference(file, dir, entry, fieldRoles[field.Key]|secret)
			}
		}
	}
}

// reference learns from an entry that is a path, an address or inline YAML.
func (k *buildFiles) reference(file, dir string, entry *textfile.Value, r role) {
	path, key := entry.Text, ""
	if before, after, keyed := strings.Cut(path, "="); keyed && r&asData != 0 {
		path, key = after, before
	}
	if r&(asEnv|asData) != 0 && r&asSecret == 0 {
		r |= asPublic
	}
	written := path
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	real, err := k.disk.RealPath(path)
	_, virtual := k.virtual[path]
	switch {
	case virtual && dir == k.root:
	case err == nil && k.leaves(dir, real):
		k.refuseEntry(file, entry.Line, "cannot read this entry", errOutside)
	case err == nil:
		k.use(real, dir, r)
		k.uses[real] = fileUse{roles: k.uses[real].roles, dir: dir, key: key}
	case r&asConfiguration != 0 && strings.ContainsAny(entry.Text, "\n {["):
		k.inline(file, dir, entry)
	case isRemote(written):
		if !k.quiet {
			k.result.Warn(file,
				textfile.Faultf(entry.Line, "this entry is fetched anew by every run; pin it to a commit, or copy it into the source"))
		}
		k.remote(file, dir, entry, written, r)
	case r&asResource != 0:
		k.result.Refuse(file, "", textfile.Faultf(entry.Line, "cannot read %q: %v; correct or remove the entry",
			entry.Text, textfile.WithoutPath(err)))
	}
}

func (k *buildFiles) use(real, dir string, r role) {
	k.uses[real], k.referenced = fileUse{roles: k.uses[real].roles | r, dir: dir}, append(k.referenced, real)
}

// remote makes an entry name the download of its address, if that is a file.
func (k *buildFiles) remote(file, dir string, entry *textfile.Value, address string, r role) {
	get := k.download
	if k.unsendable != nil {
		return
	}
	if k.checkoutOf(dir) != "" && strings.Contains(strings.ToLower(address), "file://") {
		k.refuseEntry(file, entry.Line, "cannot read this entry", errOutside)
		return
	}
	if k.pinning {
		get = k.pinned
	}
	switch name, err := get(address, dir, r); {
	case err != nil:
		k.refuseEntry(file, entry.Line, "cannot fetch this entry", err)
	case name == "":
		k.wholeOnly = true
	default:
		entry.Text = strings.TrimSuffix(entry.Text, address) + name
		k.rewritten++
	}
}

// inline checks YAML inside a string, which Kustomize would expand unbounded.
func (k *buildFiles) inline(file, dir string, entry *textfile.Value) {
	for _, t := range k.budget.Trees(k.ctx, file, []byte(entry.Text)) {
		k.secrets.collect(&t.Root)
		for _, p := range t.Faults {
			k.result.Refuse(file, "", textfile.Faultf(entry.Line, "line %d of the YAML in this value: %s", p.Line, p.Cause))
		}
		if len(t.Faults) == 0 {
			k.configuration(file, dir, &t.Root)
		}
	}
}

// isRemote recognizes what Kustomize takes for a URL or a Git repository.
func isRemote(entry string) bool {
	entry = strings.ToLower(entry)
	first, _, _ := strings.Cut(entry, "/")
	return strings.Contains(entry, "://") || strings.Contains(first, "@") ||
		strings.HasPrefix(entry, "git::") || strings.HasPrefix(entry, "github.com")
}
