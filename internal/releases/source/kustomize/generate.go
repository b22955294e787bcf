package kustomize

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// notManifests are the folders and YAML files that Flux leaves out of a repository.
var notManifests = []string{".git", ".github", ".circleci", ".sops.yaml", ".flux.yaml", ".travis.yml", ".gitlab-ci.yml", ".drone.yml",
	".goreleaser.yml", "appveyor.yml", "cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"}

// generate gives a folder the kustomization that Flux would: each YAML file below it is
// a resource, but a folder with a kustomization of its own is one resource.
func (k *buildFiles) generate() error {
	names, err := disk.Value(k.disk, "resources in "+k.root, k.listResources)
	resources, kustomization := textfile.Value{Kind: textfile.List}, textfile.Value{Kind: textfile.Mapping}
	for _, name := range names {
		// With the dot, no name is taken for an address.
		resources.Items = append(resources.Items, textfile.NewString("./"+name))
	}
	kustomization.Set("resources", resources)
	k.invent(kustomization.AppendJSON(nil), k.dir)
	return err
}

func (k *buildFiles) listResources() (names []string, _ error) {
	err := filepath.WalkDir(k.root, func(path string, entry fs.DirEntry, err error) error {
		rel, _ := filepath.Rel(k.root, path) // path is below the root
		isKustomization := entry != nil && entry.IsDir() && yaml.KustomizationIn(path) != ""
		switch {
		case k.ctx.Err() != nil:
			return context.Cause(k.ctx)
		case err != nil:
			return fmt.Errorf("%s: %w", k.typed(path), textfile.WithoutPath(err))
		case path == k.root:
			return nil
		case slices.Contains(notManifests, entry.Name()), k.filter.Excludes(rel):
		case isKustomization, !entry.IsDir() && slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)):
			names = append(names, filepath.ToSlash(rel))
		default:
			return nil
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return names, err
}

// invent gives the root a kustomization that is not on the disk, and that faults call shown.
func (k *buildFiles) invent(text []byte, shown string) {
	k.invented = filepath.Join(k.root, yaml.KustomizationNames[0])
	k.virtual[k.invented], k.addresses[k.invented] = text, shown
	k.uses[k.invented] = fileUse{roles: asKustomization, dir: k.root}
}

// kustomizationIn is [yaml.KustomizationIn] that knows of an invented one.
func (k *buildFiles) kustomizationIn(dir string) string {
	if dir == k.root && k.invented != "" {
		return k.invented
	}
	return yaml.KustomizationOn(k.disk, dir)
}

func virtualName(prefix, of string) string {
	return fmt.Sprintf("%s-%.8x.yaml", prefix, sha256.Sum256([]byte(of)))
}

// editsPatcher builds in a folder that does not exist. It is below that of the edits, so that no component is above it.
func (b Builder) editsPatcher(ctx context.Context, edits []Edit) (patcher, error) {
	dir, err := b.Disk.RealPath(edits[0].Dir)
	const name = ".lockstep-pass"
	return patcher{selects: everything, files: func() *buildFiles {
		k := b.files(ctx, filepath.Join(edits[0].Dir, name), filepath.Join(dir, name))
		k.withEdits(edits)
		k.invent([]byte("{}"), edits[0].Origin)
		return k
	}}, textfile.WithoutPath(err)
}
