// Package kustomize builds kustomizations, and patches the objects of any source, with
// Kustomize's own library. Each file passes through package yaml on its way in.
package kustomize

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const (
	originAnnotation = "config.kubernetes.io/origin"
	longestName      = 253
)

// kustomizeMutex runs one build at a time, since Kustomize keeps the OpenAPI
// schema of a build in package variables.
var kustomizeMutex sync.Mutex

// Read builds the kustomization at location, which is its folder or its file.
func (b Builder) Read(ctx context.Context, location string) (*yaml.Result, error) {
	k, err := b.top(ctx, location)
	if err != nil {
		return nil, err
	}
	return k.run(ctx)
}

func (b Builder) top(ctx context.Context, location string) (*buildFiles, error) {
	dir := location
	if b.Disk.IsFile(location) {
		dir = filepath.Dir(location)
	}
	root, err := b.Disk.RealPath(dir)
	if err != nil {
		return nil, textfile.WithoutPath(err)
	}
	k := b.files(ctx, dir, root)
	k.withEdits(b.Edits)
	k.sealed = b.Sealed
	k.filtered = !b.Globs.IsZero()
	if k.filter, err = b.Globs.Filter(); err != nil {
		return nil, err
	}
	if b.Edits != nil && yaml.KustomizationOn(b.Disk, root) == "" {
		if err := k.generate(); err != nil {
			return nil, err
		}
	}
	return k, nil
}

func (b Builder) files(ctx context.Context, dir, root string) *buildFiles {
	k := newBuildFiles(ctx, dir, root)
	k.remotes, k.pinning, k.quiet, k.within, k.unfilled = b.Remotes, b.Pinning, b.Quiet, b.Within, b.Unfilled
	if b.Disk != nil {
		k.disk, k.budget.Disk, k.FileSystem = b.Disk, b.Disk, recordedFiles{filesys.MakeFsInMemory(), b.Disk}
	}
	return k
}

// run builds the kustomization and checks its output.
func (k *buildFiles) run(ctx context.Context) (*yaml.Result, error) {
	return yaml.Start(ctx, func() (*yaml.Result, error) {
		resources, err := k.build()
		if stop := k.budget.Err(ctx); stop != nil {
			return nil, stop
		}
		if k.unsendable != nil {
			return nil, k.unsendable
		}
		// Faulty documents are kept from Kustomize, so after a fault its own
		// error is most likely about their absence.
		if err != nil && len(k.result.Faults) == 0 {
			k.refuseBuild(err)
		}
		b := new(yaml.Budget)
		b.Objects.Store(int64(len(resources)))
		for _, r := range resources {
			k.addResource(r)
		}
		slices.Sort(k.result.Warnings)
		k.result.Warnings = slices.Compact(k.result.Warnings)
		return &k.result, b.Err(ctx)
	})()
}

// kustomize runs Kustomize on files, with its defaults, which allow no plugins,
// functions or Helm and, unless an edit lifts that, no file from outside its kustomization's folder.
func (k *buildFiles) kustomize(files filesys.FileSystem) (_ []*resource.Resource, err error) {
	kustomizeMutex.Lock()
	defer kustomizeMutex.Unlock()
	// Kustomize would repeat its notes on deprecated fields for each part.
	if _, isPart := files.(*partFiles); isPart {
		stderr := os.Stderr
		os.Stderr = nil
		defer func() { os.Stderr = stderr }()
	}
	defer func() {
		if k.customSchema {
			openapi.ResetOpenAPI()
		}
		// Some malformed patches make it panic, with a value that may be secret.
		if recover() != nil {
			err = errors.New("it crashed, which a field of the wrong type in a patch or a resource can cause")
		}
	}()
	if k.disk != nil {
		files = newOffline(k, files)
	}
	options := krusty.MakeDefaultOptions()
	if k.unrestricted {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	built, err := krusty.MakeKustomizer(options).Run(files, k.root)
	if err != nil {
		return nil, err
	}
	for _, r := range built.Resources() {
		// As a library it does not know its version, and writes what no label may hold.
		if labels := r.GetLabels(); labels[konfig.ManagedbyLabelKey] == "kustomize-(devel)" {
			if err := r.PipeE(kyaml.SetLabel(konfig.ManagedbyLabelKey, "kustomize-v5.8.1")); err != nil {
				return nil, err
			}
		}
	}
	return built.Resources(), nil
}

// addResource checks one object of Kustomize's output, and traces it and its
// faults to the file that it came from.
func (k *buildFiles) addResource(r *resource.Resource) {
	file, candidates := k.origin(r)
	data, err := r.MarshalJSON()
	t := textfile.ParseJSON(data)
	v := &t.Root
	from := closest(candidates, r)
	index, given := k.given.trace(v)
	if given {
		from = writtenObject{Object: k.given.objects[index]}
		file = from.File
	}
	if err != nil || len(t.Faults) > 0 {
		k.result.Refuse(file, r.GetKind()+" "+r.GetName(),
			textfile.Faultf(from.Line, "Kustomize cannot write it as JSON; put keys that are numbers or booleans in quotes"))
		return
	}
	if !k.keepOrigins {
		removeAnnotation(v, originAnnotation)
	}
	if strings.Contains(r.GetName(), unnamedPrefix) {
		v.At("metadata").Remove("name")
	}

	// Kustomize turns a bare annotation into some string, so
	// those are judged as they were written. The rest may have been patched.
	// A build with edits takes the place of another tool's, which has been applying that string.
	faults := slices.DeleteFunc(slices.Clone(from.faults), func(p textfile.Fault) bool {
		return k.edits != nil || !strings.HasPrefix(p.Field, "metadata.")
	})
	for _, p := range yaml.Check(v, k.unfilled) {
		p.Line = from.Line
		if i := slices.IndexFunc(from.faults, func(q textfile.Fault) bool { return q.Field == p.Field }); i >= 0 {
			p = from.faults[i]
		}
		faults = append(faults, p)
	}
	o := yaml.Describe(v, file)
	o.Line = from.Line
	if len(faults) > 0 {
		k.result.Refuse(file, o.Title(), faults...)
		return
	}
	o.Definition = from.Definition
	if given {
		k.given.patched[index] = yaml.WithContent(o, v)
		return
	}
	k.result.Objects = append(k.result.Objects, yaml.WithContent(o, v))
}

// origin returns the file that r came from, and the objects in it that r may have been made from.
func (k *buildFiles) origin(r *resource.Resource) (string, []writtenObject) {
	origin, err := r.GetOrigin()
	switch {
	case err != nil, origin == nil, origin.Repo != "", isRemote(origin.Path):
	case origin.Path != "":
		if path, err := k.disk.RealPath(filepath.Join(k.root, origin.Path)); err == nil {
			return k.typed(path), k.candidates(path, r.GetName())
		}
	case origin.ConfiguredIn != "":
		return k.typed(filepath.Join(k.root, origin.ConfiguredIn)), nil
	}
	return k.typed(k.kustomizationIn(k.root)), nil
}

// candidates returns the only object of a file, or those whose names are a part of name.
func (k *buildFiles) candidates(path, name string) (found []writtenObject) {
	if len(k.written[path]) == 1 {
		return k.written[path]
	}
	if k.writtenByName[path] == nil {
		k.writtenByName[path] = map[string][]writtenObject{}
		for _, w := range k.written[path] {
			k.writtenByName[path][w.Name] = append(k.writtenByName[path][w.Name], w)
		}
	}
	byName := k.writtenByName[path]
	for start := range len(name) {
		for end := start + 1; end <= min(len(name), start+longestName); end++ {
			if part := name[start:end]; byName[part] != nil && strings.Index(name, part) == start {
				found = append(found, byName[part]...)
			}
		}
	}
	return found
}

// closest picks the object that r was made from, allowing for a name prefix
// and suffix. Where it cannot tell, it gives one without a line.
func closest(candidates []writtenObject, r *resource.Resource) writtenObject {
	if len(candidates) == 1 {
		return candidates[0]
	}
	kind, namespace := r.GetKind(), r.GetNamespace()
	var best writtenObject
	bestScore := 0
	for _, c := range candidates {
		if c.Kind != kind {
			continue
		}
		score := 2 * len(c.Name)
		if c.Namespace == namespace {
			score++
		}
		if score > bestScore {
			best, bestScore = c, score
		} else if score == bestScore {
			best = writtenObject{}
		}
	}
	return best
}

func annotate(v *textfile.Value, key, value string) {
	annotations := v.Get("metadata", "annotations")
	annotations.Kind = textfile.Mapping
	annotations.Set(key, textfile.NewString(value))
	v.At("metadata").Set("annotations", annotations)
}

// removeAnnotation looks at every depth, because a replacement can copy an
// object's annotations into its pod template.
func removeAnnotation(v *textfile.Value, key string) {
	if annotations := v.At("annotations"); annotations != nil && annotations.At(key) != nil {
		annotations.Remove(key)
		if len(annotations.Items) == 0 {
			v.Remove("annotations")
		}
	}
	for i := range v.Items {
		removeAnnotation(&v.Items[i], key)
	}
}
