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
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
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
) (rendered []RenderedRelease, warnings []string, err error) {
	graph := GraphOf(file.Stack)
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
	// Only what is rendered late, such as a chart, can see the releases that it needs. The loader reads each source once.
	shown, sees := map[string]bool{}, map[string]bool{}
	for _, r := range file.Stack.Releases {
		shown[r.String()] = selected == nil || selected[r.OwnedBy]
		if selected[r.OwnedBy] && r.On[context] != nil {
			in, _ := loadPlacement(ctx, r.On[context], loader, o)
			sees[r.String()] = in.Render != nil
		}
	}
	needed, _ := graph.Around(sees)
	// kinds has those that each release serves, or that those which it needs do.
	kinds := map[release.OwnedBy][]string{}
	made, shared := map[string][]manifest.Object{}, new(sync.Map)
	for i, r := range file.Stack.Releases {
		for _, need := range r.Needs {
			kinds[r.OwnedBy] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kinds[r.OwnedBy], kinds[need]))))
		}
		if r.On[context] == nil || !shown[r.String()] && !needed[r.String()] {
			continue
		}
		var whole manifest.Rendered
		o.Namespace, o.unhidden = r.Namespace, func(in manifest.Rendered) {
			in.Objects = slices.Clone(in.Objects)
			whole, made[r.String()] = in, in.Objects
		}
		o.outlook = manifest.Outlook{Kinds: kinds[r.OwnedBy], Objects: madeAhead(graph, r.OwnedBy, made), Manager: marks.FieldManager,
			Shared: shared}
		own, err := renderPlacement(ctx, r.On[context], loader, o)
		if o.Each != nil && ctx.Err() == nil {
			o.Each(r.OwnedBy, whole, err)
		} else if err = InRelease(file, &file.Stack.Releases[i], err); err != nil && (shown[r.String()] || ctx.Err() != nil) {
			return nil, warnings, err
		} else if err != nil {
			warnings = append(warnings, "the releases that need "+r.Release+" are rendered without its kinds and objects: "+err.Error())
		}
		own.OwnedBy, kinds[r.OwnedBy] = r.OwnedBy, append(kinds[r.OwnedBy], planner.DefinedKinds(own.Objects)...)
		if shown[r.String()] {
			rendered = append(rendered, own)
		}
	}
	return rendered, warnings, nil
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

func loadPlacement(ctx context.Context, p *stackfile.Placement, loader *source.Loader, o RenderOptions) (manifest.Rendered, error) {
	spec, err := SpecOf(p)
	if err != nil {
		return manifest.Rendered{}, err
	}
	spec.ShowsSecrets, spec.Target.KubeVersion = !o.HideSecrets, cmp.Or(o.KubeVersion, spec.Target.KubeVersion)
	spec.Target.APIVersions = slices.Concat(spec.Target.APIVersions, o.APIVersions)
	return loader.Load(ctx, spec, o.Config)
}

func renderPlacement(ctx context.Context, p *stackfile.Placement, loader *source.Loader, o RenderOptions) (own RenderedRelease, _ error) {
	in, err := loadPlacement(ctx, p, loader, o)
	if err != nil {
		return own, err
	}
	o.NoHooks = o.NoHooks || p.Settings.NoHooks != nil && *p.Settings.NoHooks
	own.Objects, own.Warnings, err = Render(ctx, in, o)
	return own, err
}
