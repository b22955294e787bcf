package offline

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// RenderedRelease is one of a stack's, for one cluster.
type RenderedRelease struct {
	release.OwnedBy
	Objects  []manifest.Object
	Warnings []string
}

// RenderStack gives the objects of the releases that a cluster of the file gets, in their order, and needs no cluster.
// A release sees the kinds, Secrets and ConfigMaps of those that it needs. If only is set, the other releases are left out.
func RenderStack(
	ctx context.Context, file *stackfile.File, context string, only []string, loader *source.Loader, o RenderOptions,
) (_ []RenderedRelease, warnings []string, _ error) {
	parts, warnings, err := partsOf(file, context, only)
	if err != nil {
		return nil, nil, err
	}
	for i, p := range parts {
		if p.wanted == nil {
			continue
		}
		parts[i].load = func() (manifest.Rendered, error) {
			spec, err := specToRender(p.wanted, o)
			if err != nil {
				return manifest.Rendered{}, err
			}
			return loader.Load(ctx, spec, o.Config)
		}
	}
	rendered, more, err := renderParts(ctx, parts, o)
	return rendered, append(warnings, more...), err
}

// A part is a release of a stack, for one cluster. wanted and load are nil if the cluster does not get it.
type part struct {
	whole.Renderable
	wanted *stackfile.Placement
	// load reads its source once, however often it is called.
	load func() (manifest.Rendered, error)
}

// partsOf gives each release of the file, with no way to load it yet.
func partsOf(file *stackfile.File, context string, only []string) (parts []part, warnings []string, _ error) {
	var known []release.OwnedBy
	for _, r := range file.Stack.Releases {
		known = append(known, r.OwnedBy)
	}
	selected, err := FindReleases(file, known, only)
	if err != nil {
		return nil, nil, err
	}
	if warnings, err = file.Pin(); err != nil {
		return nil, nil, err
	}
	for _, r := range file.Stack.Releases {
		wanted := r.On[context]
		parts = append(parts, part{wanted: wanted, Renderable: whole.Renderable{
			Owner: r.OwnedBy, Needs: r.Needs, Place: textfile.Place(file.Path, r.Line), Shown: selected == nil || selected[r.OwnedBy],
			NoHooks: wanted != nil && wanted.Settings.NoHooks != nil && *wanted.Settings.NoHooks,
		}})
	}
	return parts, warnings, nil
}

func renderParts(ctx context.Context, parts []part, o RenderOptions) (rendered []RenderedRelease, warnings []string, _ error) {
	graph, sees := make(releases.Graph, len(parts)), map[string]bool{}
	some := slices.ContainsFunc(parts, func(p part) bool { return !p.Shown })
	for i, p := range parts {
		graph[i].Release = p.Owner.String()
		for _, need := range p.Needs {
			graph[i].Needs = append(graph[i].Needs, need.String())
		}
		// Only what is rendered late, such as a chart, can see the releases that it needs.
		if some && p.Shown && p.load != nil {
			in, _ := p.load()
			sees[p.Owner.String()] = in.Render != nil
		}
	}
	needed, _ := graph.Around(sees)
	// kinds has those that each release serves, or that those which it needs do.
	kinds := map[release.OwnedBy][]string{}
	made, shared := map[string][]manifest.Object{}, new(sync.Map)
	for _, p := range parts {
		for _, need := range p.Needs {
			kinds[p.Owner] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kinds[p.Owner], kinds[need]))))
		}
		if p.load == nil || !p.Shown && !needed[p.Owner.String()] {
			continue
		}
		var all manifest.Rendered
		o.unhidden = func(in manifest.Rendered) {
			in.Objects = slices.Clone(in.Objects)
			all, made[p.Owner.String()] = in, in.Objects
		}
		o.outlook = manifest.Outlook{Kinds: kinds[p.Owner], Objects: madeAhead(graph, p.Owner, made), Manager: marks.FieldManager,
			Shared: shared}
		own, err := p.render(ctx, o)
		switch {
		case o.Each != nil && ctx.Err() == nil:
			o.Each(p.Owner, all, err)
		case err != nil && (p.Shown || ctx.Err() != nil):
			return nil, warnings, p.located(err)
		case err != nil:
			warnings = append(warnings,
				"the releases that need "+p.Owner.Release+" are rendered without its kinds and objects: "+p.located(err).Error())
		}
		kinds[p.Owner] = append(kinds[p.Owner], planner.DefinedKinds(own.Objects)...)
		if p.Shown {
			rendered = append(rendered, own)
		}
	}
	return rendered, warnings, nil
}

func (p part) located(err error) error { return inRelease(p.Place, p.Owner.Release, err) }

func (p part) render(ctx context.Context, o RenderOptions) (RenderedRelease, error) {
	own := RenderedRelease{OwnedBy: p.Owner}
	in, err := p.load()
	if err != nil {
		return own, err
	}
	o.Namespace, o.NoHooks = p.Owner.Namespace, o.NoHooks || p.NoHooks
	own.Objects, own.Warnings, err = Render(ctx, in, o)
	return own, err
}

// madeAhead is the [manifest.Outlook.Objects] of a release, for Secrets and ConfigMaps. made has each release's objects.
func madeAhead(graph releases.Graph, owner release.OwnedBy, made map[string][]manifest.Object) func(group, kind string) []object.Map {
	return func(group, kind string) (found []object.Map) {
		if group != "" || kind != keyref.Secret && kind != keyref.ConfigMap {
			return nil
		}
		needed, _ := graph.Around(map[string]bool{owner.String(): true})
		for _, node := range graph {
			for _, o := range made[node.Release] {
				if needed[node.Release] && o.APIVersion == "v1" && o.Kind == kind && !o.IsHook() {
					m := object.Decoded(o.JSON)
					object.FoldStringData(m)
					namespace, _, _ := strings.Cut(node.Release, "/")
					object.Set(m, cmp.Or(o.Namespace, namespace), "metadata", "namespace")
					found = append(found, m)
				}
			}
		}
		return found
	}
}

func specToRender(p *stackfile.Placement, o RenderOptions) (source.Spec, error) {
	spec, err := SpecOf(p)
	spec.ShowsSecrets, spec.Target.KubeVersion = !o.HideSecrets, cmp.Or(o.KubeVersion, spec.Target.KubeVersion)
	spec.Target.APIVersions = slices.Concat(spec.Target.APIVersions, o.APIVersions)
	return spec, err
}
