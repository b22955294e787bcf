package kustomize

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// readPatchFile makes a kustomization of a file of strategic-merge patches, and
// adds the file's faults to r. Only the objects that a patch names go through
// Kustomize, which would take seconds over a large chart.
func (b Builder) readPatchFile(ctx context.Context, objects []manifest.Object, file string, r *yaml.Result) (patcher, error) {
	budget := &yaml.Budget{Disk: b.Disk}
	data, err := budget.Read(ctx, file, nil)
	if err != nil {
		return patcher{}, err
	}
	var targets []manifest.Object
	var entries []textfile.Value
	for _, t := range budget.Trees(ctx, file, r.Open(ctx, file, data)) {
		r.Warn(file, t.Warnings...)
		if t.Root.Kind == textfile.Null {
			r.Refuse(file, "", t.Faults...)
			continue
		}
		for v, faults := range yaml.Objects(t) {
			target := yaml.Describe(v, file)
			// In a patch, null removes the key.
			faults = slices.Concat(faults, yaml.CheckIdentity(v), yaml.CheckStringsOrNull(v, func(*textfile.Value) {}))
			if len(faults) == 0 && !slices.ContainsFunc(objects, func(o manifest.Object) bool { return patches(target, o) }) {
				faults = append(faults,
					textfile.Faultf(v.Line, "the source has no such object; correct the patch's apiVersion, kind, name and namespace, or remove it"))
			}
			r.Refuse(file, target.Title(), faults...)
			if len(faults) == 0 {
				targets, entries = append(targets, target), append(entries, patchEntry(target, v))
			}
		}
	}
	if err := budget.Err(ctx); err != nil || len(entries) == 0 {
		return patcher{}, err
	}
	kustomization := textfile.Value{Kind: textfile.Mapping}
	kustomization.Set("patches", textfile.Value{Kind: textfile.List, Items: entries})
	return patcher{
		selects: func(o manifest.Object) bool {
			return slices.ContainsFunc(targets, func(target manifest.Object) bool { return patches(target, o) })
		},
		files: func() *buildFiles { return Builder{Disk: b.Disk}.inMemory(ctx, file, &kustomization) },
	}, nil
}

// patches reports whether the patch target is meant for o. Without a namespace it
// fits any, so that one file serves a chart wherever that is released.
func patches(target, o manifest.Object) bool {
	return target.Group() == o.Group() && target.Kind == o.Kind && target.Name != "" && target.Name == o.Name &&
		(target.Namespace == "" || o.Namespace == "" || target.Namespace == o.Namespace)
}

func patchEntry(target manifest.Object, v *textfile.Value) textfile.Value {
	selector := textfile.Value{Kind: textfile.Mapping}
	selector.Set("group", textfile.NewString("("+regexp.QuoteMeta(target.Group())+")"))
	selector.Set("kind", textfile.NewString(target.Kind))
	selector.Set("name", textfile.NewString(regexp.QuoteMeta(target.Name)))
	if target.Namespace != "" {
		// Kustomize takes an object without a namespace to be in "default".
		selector.Set("namespace", textfile.NewString(regexp.QuoteMeta(target.Namespace)+"|default|_non_namespaceable_"))
	}
	entry := textfile.Value{Kind: textfile.Mapping}
	entry.Set("target", selector)
	entry.Set("patch", textfile.NewString(string(v.AppendYAML(nil, 0))))
	return entry
}

// inMemory reports its faults as those of file.
func (b Builder) inMemory(ctx context.Context, file string, kustomization *textfile.Value) *buildFiles {
	const root = "/lockstep-patch"
	k := b.files(ctx, file, root)
	k.FileSystem = filesys.MakeFsInMemory()
	_ = k.MkdirAll(root) // an empty tree in memory has nothing in the way
	path := filepath.Join(root, yaml.KustomizationNames[0])
	k.virtual = map[string][]byte{path: kustomization.AppendYAML(nil, 0)}
	k.uses[path] = fileUse{roles: asKustomization, dir: root}
	return k
}
