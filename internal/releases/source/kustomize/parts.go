package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Kustomize compares each resource with every other, at each step of a build. So a
// large kustomization is built several times over, each time with a part of its resources.
//
// What becomes of a resource depends only on the settings, and on the resources whose
// names it holds. So a part also has those, and all whose names are in the settings.
// Each resource is taken from the one part that owns it. If a part fails, or its output
// shows that the reasoning does not hold, the whole is built at once instead.

// maxAtOnce is the number of resources above which parts are tried.
const maxAtOnce = 150

var errBuildInParts = errors.New("too many resources for one build")

// A part holds names of resources.
type part struct{ owns, has map[string]bool }

// A placed resource knows its place in the output of the whole.
type placed struct {
	*resource.Resource
	// position counts the resources read up to it, or for a generated one, before it.
	position  int
	generated bool
}

// build tries the whole first, and gives that up as soon as it has met too many resources.
func (k *buildFiles) build() ([]*resource.Resource, error) {
	k.tentative = true
	resources, err := k.kustomize(k)
	k.tentative = false
	if k.budget.Objects.Load() <= maxAtOnce || k.budget.Err(k.ctx) != nil {
		return resources, err
	}
	k.budget = k.newBudget()
	if x := k.index(); x != nil {
		if resources, ok := k.buildInParts(x, x.parts()); ok {
			return resources, nil
		}
	}
	if err := k.budget.Err(k.ctx); err != nil {
		return nil, err
	}
	k.budget = k.newBudget()
	return k.kustomize(k)
}

func (k *buildFiles) buildInParts(x *resourceIndex, parts []part) (_ []*resource.Resource, ok bool) {
	files := &partFiles{buildFiles: k, index: x, found: map[string]foundPath{}}
	var all, generated []placed
	for i, p := range parts {
		built, ok := files.buildPart(p)
		if !ok {
			return nil, false
		}
		own := slices.DeleteFunc(slices.Clone(built), func(r placed) bool { return r.generated })
		made := slices.DeleteFunc(built, func(r placed) bool { return !r.generated })
		if i == 0 {
			generated = made
		}
		if !slices.EqualFunc(generated, made, func(a, b placed) bool { return a.CurId() == b.CurId() }) {
			return nil, false
		}
		for j := range generated {
			generated[j].position = max(generated[j].position, made[j].position)
		}
		all = append(all, own...)
	}
	return inOrder(append(all, generated...))
}

// inOrder reports false if there is nothing, or if two parts have made the same object.
func inOrder(all []placed) (resources []*resource.Resource, ok bool) {
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.position, b.position) })
	seen := map[manifest.Identity]bool{}
	for _, r := range all {
		id := manifest.Identity{Group: r.GetApiVersion(), Kind: r.GetKind(), Namespace: r.CurId().EffectiveNamespace(), Name: r.GetName()}
		if seen[id] {
			return nil, false
		}
		seen[id], resources = true, append(resources, r.Resource)
	}
	return resources, len(resources) > 0
}

// parts returns none if they would be no faster than the whole.
func (x *resourceIndex) parts() (parts []part) {
	// Costs are in comparisons of two resources.
	const perKustomization, perFile = 400, 5
	size := func(names map[string]bool) (n int) {
		for name := range names {
			n += len(x.byName[name])
		}
		return n
	}
	pinned := x.pinned()
	overhead := perKustomization*x.kustomizations + perFile*len(x.files)
	best := int(math.Sqrt(float64(overhead + size(pinned)*size(pinned))))

	var total, cost, owned int
	for _, name := range x.names {
		if len(parts) == 0 || owned >= best {
			parts, owned = append(parts, part{map[string]bool{}, maps.Clone(pinned)}), 0
		}
		p := parts[len(parts)-1]
		p.owns[name] = true
		x.include(p.has, name)
		owned, total = owned+len(x.byName[name]), total+len(x.byName[name])
	}
	for _, p := range parts {
		cost += overhead + size(p.has)*size(p.has)
	}
	if cost >= total*total {
		return nil
	}
	return parts
}

// partFiles is the disk as the build of one part sees it.
type partFiles struct {
	*buildFiles
	index *resourceIndex
	found map[string]foundPath

	part part
	// served are the resources that the build has been given, of the number that it asked for.
	served []servedResource
	asked  int
}

type foundPath struct {
	dir  filesys.ConfirmedDir
	name string
	err  error
}

type servedResource struct {
	*indexed
	position int
}

func (f *partFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	found, known := f.found[path]
	if !known {
		found.dir, found.name, found.err = f.buildFiles.CleanedAbs(path)
		f.found[path] = found
	}
	return found.dir, found.name, found.err
}

func (f *partFiles) ReadFile(path string) ([]byte, error) {
	path, err := f.resolve(path)
	if err != nil {
		return nil, err
	}
	if text, known := f.index.texts[path]; known {
		return text, f.ctx.Err()
	}
	docs, known := f.index.files[path]
	if !known {
		return f.buildFiles.ReadFile(path)
	}
	var texts [][]byte
	for _, doc := range docs {
		f.asked++
		f.budget.Bytes.Add(int64(len(doc.text)))
		if doc.builtin {
			texts = append(texts, doc.text)
		} else if f.part.has[doc.name] {
			texts, f.served = append(texts, doc.text), append(f.served, servedResource{doc, f.asked})
		}
	}
	f.budget.Objects.Add(int64(len(docs)))
	return bytes.Join(texts, []byte("---\n")), f.budget.Err(f.ctx)
}

// buildPart returns what the part owns, and what was generated.
func (f *partFiles) buildPart(p part) (built []placed, ok bool) {
	f.part, f.served, f.asked, f.budget = p, nil, 0, f.newBudget()
	resources, err := f.kustomize(f)
	if err != nil || len(f.result.Faults) > 0 {
		return nil, false
	}
	// The output is in the order of the input, less what patches have deleted.
	rest, position, deleted, ambiguous := f.served, 0, false, false
	for _, r := range resources {
		if origin, err := r.GetOrigin(); err == nil && origin != nil && origin.ConfiguredIn != "" {
			built = append(built, placed{r, position, true})
			continue
		}
		names := f.index.meant(r.GetName())
		i := slices.IndexFunc(rest, func(s servedResource) bool { return s.kind == r.GetKind() && slices.Contains(names, s.name) })
		if i < 0 {
			return nil, false
		}
		from := rest[i]
		rest, position, deleted, ambiguous = rest[i+1:], from.position, deleted || i > 0, ambiguous || len(names) > 1
		if !p.owns[from.name] {
			continue
		}
		if !f.hasAllNamedBy(r) {
			return nil, false
		}
		built = append(built, placed{r, position, false})
	}
	return built, !ambiguous || !deleted && len(rest) == 0
}

// hasAllNamedBy catches a name that a replacement has put together.
func (f *partFiles) hasAllNamedBy(r *resource.Resource) bool {
	data, err := r.MarshalJSON()
	t, texts := textfile.ParseJSON(data), map[string]bool{}
	collectStrings(&t.Root, texts)
	for text := range texts {
		if slices.ContainsFunc(f.index.meant(text), func(name string) bool { return !f.part.has[name] }) {
			return false
		}
	}
	return err == nil
}
