package kustomize

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const (
	// givenFile is the name under which Kustomize finds the objects to patch.
	givenFile = "lockstep-source.yaml"
	// traceAnnotation follows an object through a build. Kustomize keeps those
	// with this prefix even when a JSON patch replaces all annotations.
	traceAnnotation = "internal.config.kubernetes.io/lockstep-index"
)

// A Pass is one run of Kustomize over a source's objects.
type Pass struct {
	// Location is a file of strategic-merge patches, or a kustomization (its folder or its file) to whose resources the objects are added.
	Location string
	// Edits, in its place, make up such a kustomization.
	Edits []Edit
	// OnlyPatches is set if the Edits have nothing else, so that more patches may join them.
	OnlyPatches bool
}

// Patch returns source after Kustomize has changed it.
//
// Objects keep their order, File, Line and Definition; those that a kustomization
// adds come last. If the error is a [textfile.Faults], the result holds the objects unpatched.
func (b Builder) Patch(ctx context.Context, source *manifest.Rendered, pass Pass) (*manifest.Rendered, error) {
	r, err := b.patch(ctx, source, pass)
	if err != nil && pass.Edits != nil {
		return nil, fmt.Errorf("%s: %w", pass.Edits[0].Origin, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read patch %q: %w", pass.Location, err)
	}
	slices.Sort(r.Warnings)
	r.Warnings, r.EmptyFiles = slices.Concat(source.Warnings, slices.Compact(r.Warnings)), slices.Concat(source.EmptyFiles, r.EmptyFiles)
	r.Sensitive = append(r.Sensitive, source.Sensitive...)
	r.Decrypted = r.Decrypted || len(r.Sensitive) > 0
	patched, err := r.Rendered(source.Source)
	if err != nil {
		patched.Objects, patched.Digest = source.Objects, source.Digest
	}
	return patched, err
}

// A patcher prepares one build over the objects that it selects.
type patcher struct {
	selects func(manifest.Object) bool
	files   func() *buildFiles
}

func everything(manifest.Object) bool { return true }

func (b Builder) choosePatcher(ctx context.Context, objects []manifest.Object, pass Pass, r *yaml.Result) (patcher, error) {
	if pass.Edits != nil {
		return b.editsPatcher(ctx, pass.Edits)
	}
	dir := pass.Location
	if b.isPatchFile(dir) {
		return b.readPatchFile(ctx, objects, dir, r)
	}
	switch folder, err := b.Disk.IsFolder(dir); {
	case err != nil:
		return patcher{}, fmt.Errorf("%w; name a file of patches or a kustomization", textfile.WithoutPath(err))
	case !folder:
		dir = filepath.Dir(dir)
	case yaml.KustomizationOn(b.Disk, dir) == "":
		return patcher{}, fmt.Errorf("the folder has no %s; add one, or name a file of patches", yaml.KustomizationNames[0])
	}
	root, err := b.Disk.RealPath(dir)
	return patcher{
		selects: everything,
		files:   func() *buildFiles { return b.files(ctx, dir, root) },
	}, textfile.WithoutPath(err)
}

// isPatchFile asks the disk once. A pipe's path may lead to no entry, and mean another pipe later.
func (b Builder) isPatchFile(location string) bool {
	isFile, _ := disk.Value(b.Disk, "is a file: "+location, func() (bool, error) { return yaml.IsFile(location), nil })
	return isFile && !isKustomizationName(location)
}

// patch builds once, unless hooks share a name, which Kustomize refuses. Then
// each further build puts the next namesake in the place of the one before, so
// that all get the same patches and every reference is still found.
func (b Builder) patch(ctx context.Context, source *manifest.Rendered, pass Pass) (*yaml.Result, error) {
	r, objects := new(yaml.Result), source.Objects
	p, err := b.choosePatcher(ctx, objects, pass, r)
	if err != nil || len(r.Faults) > 0 || p.files == nil {
		r.Objects = slices.Clone(objects)
		return r, err
	}
	patched := map[int]manifest.Object{}
	var namesakes [][]int
	places := map[manifest.Identity]int{}
	builds := 1
	for i, o := range objects {
		id := kustomizeIdentity(o)
		switch place, taken := places[id]; {
		case !p.selects(o):
			patched[i] = o
		case taken && o.Name != "":
			namesakes[place] = append(namesakes[place], i)
			builds = max(builds, len(namesakes[place]))
		default:
			places[id] = len(namesakes)
			namesakes = append(namesakes, []int{i})
		}
	}

	var added []manifest.Object
	for build := range builds {
		given := &givenObjects{objects: objects, patched: patched}
		for _, all := range namesakes {
			given.chosen = append(given.chosen, all[min(build, len(all)-1)])
		}
		k := p.files()
		k.unfilled = b.Unfilled
		k.give(given)
		for _, value := range slices.Concat(source.Sensitive, r.Sensitive) {
			k.secrets.addLines(value)
		}
		built, err := k.run(ctx)
		if err != nil {
			return nil, err
		}
		built.RefuseCiphertext()
		added, built.Objects = built.Objects, nil
		r.Add(built)
		if len(r.Faults) > 0 {
			return r, nil
		}
	}
	for i := range objects {
		if o, kept := patched[i]; kept {
			r.Objects = append(r.Objects, o)
		}
	}
	r.Objects = append(r.Objects, added...)
	return r, nil
}

// kustomizeIdentity tells objects apart as Kustomize does.
func kustomizeIdentity(o manifest.Object) manifest.Identity {
	id := o.Identity()
	id.Hook = ""
	if id.Namespace == "default" {
		id.Namespace = ""
	}
	return id
}

// givenObjects are a source's objects on their way through one build.
type givenObjects struct {
	objects []manifest.Object
	// chosen and patched go by the index in objects.
	chosen  []int
	patched map[int]manifest.Object
}

// give makes the chosen objects a resource of the top kustomization.
func (k *buildFiles) give(g *givenObjects) {
	var text []byte
	for _, i := range g.chosen {
		v := textfile.ParseJSON(g.objects[i].JSON).Root
		annotate(&v, traceAnnotation, strconv.Itoa(i))
		text = v.AppendYAML(append(text, "---\n"...), 0)
	}
	path := filepath.Join(k.root, givenFile)
	k.given, k.virtual[path], k.uses[path] = g, text, fileUse{roles: asResource, dir: k.root}
}

// trace returns the index of the object that v was made from, and takes the mark
// off v. Where a patch has replaced the mark, it goes by the name.
func (g *givenObjects) trace(v *textfile.Value) (index int, found bool) {
	if g == nil {
		return 0, false
	}
	index, err := strconv.Atoi(v.Str("metadata", "annotations", traceAnnotation))
	removeAnnotation(v, traceAnnotation)
	if err == nil && slices.Contains(g.chosen, index) {
		return index, true
	}
	id := kustomizeIdentity(yaml.Describe(v, ""))
	for _, i := range g.chosen {
		if kustomizeIdentity(g.objects[i]) == id {
			return i, true
		}
	}
	return 0, false
}
