package kustomize

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// unnamedPrefix starts the stand-in name of an object that has only a
// generateName, since Kustomize insists on a name.
const unnamedPrefix = "lockstep-unnamed-"

// buildFiles is the disk as Kustomize sees it. Each manifest passes through
// Lockstep's parser first, which applies the limits, decodes the text,
// and finds faults with their lines and without their values.
type buildFiles struct {
	filesys.FileSystem
	result yaml.Result
	ctx    context.Context // FileSystem's methods take none
	budget *yaml.Budget
	disk   *disk.Disk
	// gathering is set if nothing is built. unsendable is the first reason why a worker cannot build it.
	gathering  *gathering
	unsendable error

	// dir is the top kustomization's folder as typed; root is its real path.
	dir, root string

	uses    map[string]fileUse         // by real path
	written map[string][]writtenObject // by real path
	// writtenByName indexes each of those, once the build has ended.
	writtenByName map[string]map[string][]writtenObject
	secrets       secrets
	unnamed       int

	// referenced lists the real paths that entries have named, and rewritten counts the entries that were URLs.
	referenced []string
	rewritten  int

	remotes        Remotes
	pinning, quiet bool
	// within is the checkout that the build may not leave, and checkouts are those of its bases.
	within    string
	checkouts []string
	// inherited has, for each base that is yet to be read, the namespaces of those that name it, the nearest last.
	inherited map[string][]string

	// wholeOnly is set by what a build in parts could not repeat.
	keepOrigins, customSchema, wholeOnly bool
	// tentative is set while a build may be given up for one in parts.
	tentative bool

	// edits and filter apply to the top kustomization. invented is its path, if it is not on the disk.
	edits    []Edit
	filter   yaml.Filter
	invented string

	filtered, unrestricted, unfilled, sealed bool

	// given is set when the kustomization patches another source's objects.
	given *givenObjects
	// virtual holds the files that are not on the disk, by path.
	virtual map[string][]byte
	// addresses has the URL of each of those that was downloaded.
	addresses map[string]string
}

// A writtenObject is a resource as it stands in its file, before any patch.
type writtenObject struct {
	manifest.Object
	faults []textfile.Fault
}

func newBuildFiles(ctx context.Context, dir, root string) *buildFiles {
	return &buildFiles{
		FileSystem: filesys.MakeFsOnDisk(),
		ctx:        ctx, budget: new(yaml.Budget), dir: dir, root: root,
		virtual: map[string][]byte{}, addresses: map[string]string{}, writtenByName: map[string]map[string][]writtenObject{},
		uses: map[string]fileUse{}, written: map[string][]writtenObject{}, secrets: secrets{}, inherited: map[string][]string{},
	}
}

func (k *buildFiles) newBudget() *yaml.Budget { return &yaml.Budget{Disk: k.disk} }

// typed returns a real path as the user would type it.
func (k *buildFiles) typed(path string) string {
	if address, downloaded := k.addresses[path]; downloaded {
		return address
	}
	rel, err := filepath.Rel(k.root, path)
	if err != nil || k.checkoutOf(path) != "" {
		return path
	}
	return filepath.Join(k.dir, rel)
}

// CleanedAbs is how Kustomize finds a file before reading it, and the last
// place where a linked kustomization file still has its telling name.
func (k *buildFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, virtual := k.virtual[path]; virtual {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	} else if path == k.root && k.invented != "" {
		return filesys.ConfirmedDir(path), "", nil
	}
	dir, name, err := k.FileSystem.CleanedAbs(path)
	if real := dir.Join(name); err == nil && slices.Contains(yaml.KustomizationNames, filepath.Base(path)) && k.uses[real].roles&asData == 0 {
		k.uses[real] = fileUse{roles: asKustomization, dir: filepath.Dir(path)}
	}
	return dir, name, err
}

// resolve returns the real path of a file. Kustomize finds that itself only when it has a restriction to check.
func (k *buildFiles) resolve(path string) (string, error) {
	if !k.unrestricted {
		return path, nil
	}
	dir, name, err := k.CleanedAbs(path)
	path = dir.Join(name)
	// Kustomize reads field names in any case, so a fetched base may have named a file in a way that was not checked.
	if _, virtual := k.virtual[path]; err == nil && !virtual && len(k.checkouts) > 0 && k.uses[path].roles == 0 && k.checkoutOf(path) == "" {
		return "", errOutside
	}
	return path, err
}

// ReadFile returns a file in the form that its use calls for.
func (k *buildFiles) ReadFile(path string) ([]byte, error) {
	if err := k.budget.Err(k.ctx); err != nil {
		return nil, err
	}
	path, err := k.resolve(path)
	if err != nil {
		return nil, err
	}
	data, virtual := k.virtual[path]
	if !virtual && k.isOutside(path) {
		return nil, errOutside
	}
	if !virtual {
		data, err = k.budget.ReadFile(path)
	}
	use, file := k.uses[path], k.typed(path)
	if err != nil {
		// Kustomize would report an unreadable kustomization as a missing one.
		if use.roles&asKustomization != 0 && k.disk.IsFile(path) {
			k.result.Refuse(file, "", textfile.Faultf(0, "cannot be read: %v; repair or remove it", err))
		}
		return nil, err
	}
	if !virtual {
		data = k.open(file, data, use)
	}
	if use.roles&asSecret != 0 {
		k.secrets.addLines(string(data))
	}
	if use.roles&(asEnv|asManifest) == 0 {
		return data, nil
	}

	text := textfile.Clean(data)
	if use.roles&asEnv != 0 {
		text, err = textfile.Decode(file, text)
	}
	switch faults, refused := errors.AsType[textfile.Faults](err); {
	case refused:
		k.result.Refuse(file, "", faults...)
	case use.roles&asManifest != 0:
		text = k.manifest(path, text, use)
	case use.roles&asSecret != 0:
		k.secrets.addLines(string(text))
	}
	if use.roles&asData != 0 && len(k.result.Faults) == 0 {
		text = data // a generator takes it too, and must get every byte
	}
	if k.tentative && k.budget.Objects.Load() > maxAtOnce {
		return nil, errBuildInParts
	}
	return text, k.budget.Err(k.ctx)
}

// open returns a file byte for byte, or as it would be without encryption.
func (k *buildFiles) open(file string, data []byte, use fileUse) []byte {
	k.result.NoteIfEmpty(file, data)
	if !sops.Encrypted(textfile.Clean(data)) {
		return data
	}
	known := len(k.result.Sensitive)
	switch {
	case use.roles&asPublic != 0:
		k.result.Refuse(file, "", textfile.Faultf(0, "it is encrypted with SOPS, and a ConfigMap would show it to all who may read one; "+
			"list it under secretGenerator"))
		return nil
	case k.sealed:
		return sops.Seal(data)
	case use.roles&(asEnv|asData) != 0:
		plain, values, err := sops.DecryptFile(k.ctx, file, cmp.Or(use.key, file), textfile.Clean(data))
		faults, _ := errors.AsType[textfile.Faults](err)
		k.result.Add(&yaml.Result{Faults: faults, Sensitive: values, Decrypted: true})
		data = plain
	default:
		data = k.result.Open(k.ctx, file, data)
	}
	for _, value := range k.result.Sensitive[known:] {
		k.secrets.addLines(value)
	}
	return data
}

// manifest returns the sound documents of text, with plain separators.
func (k *buildFiles) manifest(path string, text []byte, use fileUse) []byte {
	file := k.typed(path)
	var documents [][]byte
	k.written[path] = nil
	for d, t := range k.budget.Trees(k.ctx, file, text) {
		k.result.Warn(file, t.Warnings...)
		k.secrets.collect(&t.Root)
		faults, rewritten, changed := len(k.result.Faults), k.rewritten, false
		switch {
		case use.roles&asResource != 0:
			changed = k.resources(path, t)
		case len(t.Faults) > 0:
			k.result.Refuse(file, "", t.Faults...)
		case t.Root.Kind == textfile.Null:
		case use.roles&asKustomization != 0 && len(documents) > 0:
			k.result.Refuse(file, "", textfile.Faultf(d.Line, "Kustomize would ignore this second document; merge it into the first"))
		case use.roles&asKustomization != 0:
			changed = k.kustomization(file, use.dir, &t.Root)
		default:
			k.configuration(file, use.dir, &t.Root)
		}
		switch {
		case len(k.result.Faults) > faults, t.Root.Kind == textfile.Null:
		case changed, k.rewritten > rewritten, t.FromJSON, bytes.HasPrefix(d.Text, []byte("---")):
			documents = append(documents, t.Root.AppendYAML(nil, 0))
		default:
			documents = append(documents, d.Text)
		}
	}
	return bytes.Join(documents, []byte("---\n"))
}

// resources notes the objects of a document, and refuses those that Kustomize
// would fail on. It reports whether it changed the tree.
func (k *buildFiles) resources(path string, t *textfile.Tree) (changed bool) {
	file := k.typed(path)
	if t.Root.Kind == textfile.Null {
		k.result.Refuse(file, "", t.Faults...)
		return false
	}
	for v, faults := range yaml.Objects(t) {
		k.budget.Objects.Add(1)
		o := yaml.Describe(v, file)
		if o.APIVersion == "builtin" { // a folder of transformers lists them as resources
			k.configuration(file, filepath.Dir(path), v)
			if k.gathering != nil {
				// Its paths start from the kustomization that uses it.
				k.gathering.unsure = true
			}
		}
		if !isLocalConfig(v) {
			faults = slices.Concat(faults, yaml.CheckIdentity(yaml.Identifiable(v, k.unfilled)))
		}
		if len(faults) > 0 {
			k.result.Refuse(file, o.Title(), slices.Concat(faults, yaml.CheckStrings(v))...)
			continue
		}
		if o.Name == "" && o.GenerateName != "" {
			k.unnamed++
			o.Name, changed = fmt.Sprintf("%s%d-", unnamedPrefix, k.unnamed), true
			v.At("metadata").Set("name", textfile.NewString(o.Name))
		}
		faults, mended := yaml.MendStrings(v)
		changed = changed || mended
		k.written[path] = append(k.written[path], writtenObject{o, faults})
	}
	return changed
}

// isLocalConfig reports whether v only feeds the build and is never applied.
func isLocalConfig(v *textfile.Value) bool {
	mark := v.Get("metadata", "annotations", "config.kubernetes.io/local-config")
	return mark.Kind != textfile.Null && mark.Text != "false"
}
