package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/substitute"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Reshape has what a stack may do to a source's objects, in the order in which it is done.
type Reshape struct {
	Globs yaml.Globs
	// FolderOnly names, as the user gave it, a setting for which any source but a folder is refused.
	FolderOnly string
	// Kustomize edits the source's own kustomization. A file or a chart gets a pass in place of that.
	Kustomize []kustomize.Edit
	Passes    []kustomize.Pass
	Omit      []kustomize.Target
	// Variables win over those From references, and later ones over earlier. They go into a chart's values and passes, not its objects.
	From      []keyref.Ref
	Variables map[string]string
	// Nested are variables whose values use those From references. They rank between the two.
	Nested map[string]string
}

func (r Reshape) substitutes() bool { return len(r.From)+len(r.Variables)+len(r.Nested) > 0 }

// settle decides what the spec's Reshape means for the source that is at hand.
func (p *place) settle(spec Spec) error {
	r := spec.Reshape
	kind, _ := typeOf(p.ref.Location)
	isFolder := !p.ref.IsChart() && (kind == "folder" || kind == "kustomize")
	if r.FolderOnly != "" && (p.ref.IsChart() || kind == "file") {
		return fmt.Errorf("%s is for a folder of manifests, and the source is not one; remove it", r.FolderOnly)
	}
	edits := slices.Clone(r.Kustomize)
	for i := 0; p.tree != nil && i < len(edits); i++ {
		edits[i].Dir = p.tree.Dir
	}
	p.globs, p.unfilled = r.Globs, r.substitutes() && !p.ref.IsChart()
	if isFolder {
		p.edits = edits
	} else if slices.ContainsFunc(edits, func(e kustomize.Edit) bool { return e.JSON != "{}" }) {
		p.passes = []kustomize.Pass{{Edits: edits}}
	}
	p.passes = append(p.passes, r.Passes...)
	for _, location := range spec.Patches {
		if location != "" {
			p.passes = append(p.passes, kustomize.Pass{Location: location})
		}
	}
	return nil
}

func (p *place) patch(ctx context.Context, in *manifest.Rendered, pass kustomize.Pass) (*manifest.Rendered, error) {
	return p.passBuilder(pass).Patch(ctx, in, pass)
}

// passBuilder lets only the user's own pass name any file.
func (p *place) passBuilder(pass kustomize.Pass) kustomize.Builder {
	builder := p.builder()
	if p.tree != nil && pass.Edits != nil && pass.Edits[0].Dir == p.tree.Dir {
		builder.Within = p.tree.Dir
	}
	return builder
}

// variables starts a run of substitution. Warnings are of the references.
func (l *Loader) variables(ctx context.Context, r Reshape, c keyref.Cluster) (_ *substitute.Run, warnings []string, _ error) {
	run := new(substitute.Run)
	for _, ref := range r.From {
		keys, err := l.References.Read(ctx, ref, c)
		if err != nil {
			return nil, nil, err
		}
		if err := run.Set(keys.Data, keys.Secret); err != nil {
			return nil, nil, fmt.Errorf("%s: %s: %w", ref.Origin, ref, err)
		}
		if keys.Withheld {
			run.Withhold()
		}
		if keys.Warning != "" {
			warnings = append(warnings, keys.Warning)
		}
	}
	if err := run.Nest(r.Nested); err != nil {
		return nil, nil, err
	}
	return run, warnings, run.Set(r.Variables, false)
}

// fillIn substitutes the variables of manifests, and then applies the rules. What a cluster has is read anew for each plan.
func (l *Loader) fillIn(ctx context.Context, spec Spec, unfilled manifest.Rendered) (forCluster, error) {
	fill := func(ctx context.Context, c keyref.Cluster) (manifest.Rendered, error) {
		run, warnings, err := l.variables(ctx, spec.Reshape, c)
		if err != nil {
			return manifest.Rendered{}, err
		}
		result, err := run.Objects(ctx, unfilled.Objects)
		if err != nil {
			return manifest.Rendered{}, err
		}
		run.Follow(unfilled.Sensitive)
		filled, err := result.Rendered(unfilled.Source)
		faults, _ := errors.AsType[textfile.Faults](err)
		in := unfilled
		in.Objects, in.Digest, in.Faults = filled.Objects, filled.Digest, slices.Concat(in.Faults, faults)
		in.Warnings = slices.Concat(in.Warnings, warnings, run.Warnings())
		in.Sensitive = secretsAmong(slices.Concat(in.Sensitive, run.Sensitive()), in.Objects)
		for i, o := range in.Objects {
			in.Objects[i].Labels, in.Objects[i].Annotations = maps.Clone(o.Labels), maps.Clone(o.Annotations)
		}
		spec.annotate(&in)
		return in, nil
	}
	if !slices.ContainsFunc(spec.Reshape.From, keyref.Ref.IsLive) {
		in, err := fill(ctx, keyref.Cluster{})
		return func(*rest.Config) manifest.Rendered { return in }, err
	}
	return func(config *rest.Config) manifest.Rendered {
		return manifest.Rendered{Render: func(ctx context.Context, basis manifest.Basis) (manifest.Rendered, error) {
			return fill(ctx, keyref.Cluster{Config: config, Outlook: basis.Outlook})
		}}
	}, nil
}

// filledPasses returns a chart's passes, with the variables filled into what the stack's file has of them.
func (p *place) filledPasses(run *substitute.Run) ([]kustomize.Pass, error) {
	passes := slices.Clone(p.passes)
	for i := range passes {
		passes[i].Edits = slices.Clone(passes[i].Edits)
		for j, e := range passes[i].Edits {
			filled, err := run.JSON([]byte(e.JSON))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.Origin, err)
			}
			passes[i].Edits[j].JSON = string(filled)
		}
	}
	return passes, nil
}
