package flux

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// build finds the options that give a Kustomization's objects, and builds it with them.
func (c *cluster) build(ctx context.Context, k *kustomization) {
	k.built, k.release, k.options = true, k.identity(), importer.Options{}
	if c.deferred.occursIn(k.spec.Path + k.spec.SourceRef.Name) {
		c.refuseDeferred(k.origin(), "source", k.spec.Path+k.spec.SourceRef.Name)
		return
	}
	t, dir := c.folderOf(ctx, k.object, k.target(k.spec.SourceRef), k.spec.Path)
	if t == nil {
		return
	}
	folder := filepath.Join(t.dir, dir)
	if t.dir != "" && !isDir(folder) {
		c.Refuse(k.origin(), "its source has no folder %s; correct the path, or name the top of the right repository", dir)
		return
	}
	if own := yaml.KustomizationIn(folder); t.dir != "" && own != "" && t.hides(path.Join(dir, filepath.Base(own))) {
		c.Refuse(k.origin(), "Flux does not see %s, and a stack would build it; remove it, or let Flux see it", own)
		return
	}
	k.tree, k.incomplete = t, t.dir == ""
	t.locate(k.options, dir)
	fields, generated := c.editsOf(k, dir), k.incomplete || yaml.KustomizationIn(folder) == ""
	if generated && !k.incomplete {
		hidden, _ := t.hiddenIn(dir, ".")
		k.options.Add("exclude", hidden...)
	}
	if !k.incomplete {
		c.run(ctx, k, folder, fields)
	}
	dropFluxPatches(fields)
	if generated || len(fields) > 0 {
		k.options["kustomize"] = map[string]any(fields)
	}
}

func (c *cluster) editsOf(k *kustomization, dir string) importer.Options {
	fields, t := c.kustomize(k.object, k.spec.edits), k.tree
	for key, text := range map[string]string{
		"namespace": k.spec.TargetNamespace, "namePrefix": k.spec.NamePrefix, "nameSuffix": k.spec.NameSuffix,
	} {
		if text != "" {
			fields[key] = text
		}
	}
	for _, option := range k.spec.BuildMetadata {
		fields.Add("buildMetadata", option)
	}
	for _, component := range k.spec.Components {
		switch name := path.Join(dir, component); {
		case path.IsAbs(component) || !filepath.IsLocal(name):
			c.Refuse(k.origin(), "its component %s is outside its source; correct the path", component)
		case k.spec.IgnoreMissingComponents && t.dir != "" && !isDir(filepath.Join(t.dir, name)):
		case t.remote == nil:
			fields.Add("components", importer.Path(filepath.Join(t.dir, name)))
		default:
			fields.Add("components", name)
		}
	}
	return fields
}

// run lifts Kustomize's restriction on files, which Flux does not have, only if the build needs that.
func (c *cluster) run(ctx context.Context, k *kustomization, folder string, fields importer.Options) {
	remotes := &remotes{Remotes: c.loader.Remotes(), offline: c.Offline}
	defer remotes.close()
	b := kustomize.Builder{Remotes: remotes, Pinning: true, Quiet: true, Unfilled: true, Sealed: true}
	edit := kustomize.Edit{Dir: ".", Origin: k.Place()}
	if k.tree.remote != nil {
		b.Within, edit.Dir = k.tree.dir, k.tree.dir
	}
	excluded, _ := k.options["exclude"].([]any)
	for _, glob := range excluded {
		b.Globs.Exclude = append(b.Globs.Exclude, glob.(string))
	}
	read := func() (*yaml.Result, error) {
		text, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		edit.JSON = string(text)
		b.Edits = []kustomize.Edit{edit}
		result, err := b.Read(ctx, folder)
		if err != nil {
			return nil, err
		}
		return result, result.Err()
	}
	result, err := read()
	if err != nil {
		fields["loadRestrictor"] = "none"
		result, err = read()
	}
	if faults, placed := errors.AsType[textfile.Faults](err); placed {
		c.Refused = append(c.Refused, faults...)
		return
	} else if err != nil {
		c.Refuse(k.origin(), "cannot build it: %v", err)
		return
	}
	k.written, k.incomplete = result.Objects, remotes.missed
	if k.incomplete {
		c.Leave(k.origin(), unfetched)
	}
	c.checkFiles(k)
}

// checkFiles refuses a build that has read what Flux's artifact lacks. Flux has then failed, or has read another file.
func (c *cluster) checkFiles(k *kustomization) {
	for _, o := range k.written {
		if file, inTree := within(k.tree.dir, o.File); inTree && k.tree.isArtifact && o.Line > 0 && k.tree.hides(file) {
			c.Refuse(k.origin(), "it builds %s, which its artifact has elsewhere or not at all; keep the repository's layout", file)
			return
		}
	}
}

// dropFluxPatches removes those that are only for Flux's resources, which the release omits.
func dropFluxPatches(fields importer.Options) {
	patches, _ := fields["patches"].([]any)
	patches = slices.DeleteFunc(slices.Clone(patches), func(entry any) bool {
		target, _ := entry.(map[string]any)["target"].(map[string]string)
		return strings.HasSuffix(target["group"], ".toolkit.fluxcd.io") || target["group"] == "" && target["kind"] == "HelmRelease"
	})
	delete(fields, "patches")
	fields.Add("patches", patches...)
}

// remotes gives a build nothing in place of what cannot be fetched. The release itself will fetch it, or fail.
type remotes struct {
	kustomize.Remotes
	offline, missed bool
	// empty is the folder of a kustomization without resources.
	empty string
}

func (r *remotes) Chart(context.Context, chart.Ref) (*chart.Chart, error) {
	return nil, errors.New("a Kustomization of Flux cannot have helmCharts; write a HelmRelease")
}

func (r *remotes) File(ctx context.Context, address string) ([]byte, error) {
	if !r.offline {
		if data, err := r.Remotes.File(ctx, address); err == nil {
			return data, nil
		}
	}
	r.missed = true
	return []byte("# not fetched\n"), nil
}

func (r *remotes) Base(ctx context.Context, a git.Address) (dir, top string, err error) {
	if !r.offline {
		if dir, top, err := r.Remotes.Base(ctx, a); err == nil {
			return dir, top, nil
		}
	}
	r.missed = true
	if r.empty == "" {
		if r.empty, err = os.MkdirTemp("", "lockstep-import-"); err != nil {
			return "", "", err
		}
	}
	if dir, err = os.MkdirTemp(r.empty, ""); err != nil {
		return "", "", err
	}
	return dir, dir, os.WriteFile(filepath.Join(dir, yaml.KustomizationNames[0]), []byte("resources: []\n"), 0o600)
}

func (r *remotes) close() {
	if r.empty != "" {
		_ = os.RemoveAll(r.empty)
	}
}
