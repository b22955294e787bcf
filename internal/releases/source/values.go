package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// chartValues are the user's, merged. They may be shared, and must not be changed.
type chartValues struct {
	values                          map[string]any
	sensitive, warnings, emptyFiles []string
	// passes have the same variables filled in as the values.
	passes []kustomize.Pass
}

type valuesFor func(context.Context, keyref.Cluster) (chartValues, error)

// valuesOf reads a chart's values, and returns what gives them for a cluster. Only live references make clusters differ.
func (p *place) valuesOf(ctx context.Context, spec Spec, c *chart.Chart) (valuesFor, error) {
	l := p.loader
	flags := spec.Values
	flags.Warn, flags.Fetcher, flags.Pins = func(warning string) { l.warn(p.shown(warning)) }, &l.fetcher, spec.Pins
	layers, entries, err := p.findValues(ctx, spec, c)
	if err != nil {
		return nil, err
	}
	flags.Layers, flags.Disk = layers, p.disk
	merge := func(ctx context.Context, entries []valuesfrom.Entry, cluster keyref.Cluster) (v chartValues, err error) {
		flags := flags
		flags.Empty = func(file string) { v.emptyFiles = append(v.emptyFiles, p.shown(file)) }
		if spec.Reshape.substitutes() {
			if flags.Variables, v.warnings, err = l.variables(ctx, spec.Reshape, cluster); err != nil {
				return v, err
			}
		}
		from := valuesfrom.Merger{Files: flags, References: &l.References, Cluster: cluster}
		if len(entries) > 0 {
			flags.Combine = func(own map[string]any) (map[string]any, error) { return from.Merge(ctx, entries, own) }
		}
		v.values, v.sensitive, err = flags.Merge(ctx, l.stdin())
		if err != nil {
			return v, p.reword(err)
		}
		v.sensitive, v.warnings = slices.Concat(v.sensitive, from.Sensitive), slices.Concat(v.warnings, from.Warnings)
		v.passes, err = p.filledPasses(flags.Variables)
		if run := flags.Variables; run != nil {
			run.Follow(v.sensitive)
			v.sensitive, v.warnings = slices.Concat(v.sensitive, run.Sensitive()), slices.Concat(v.warnings, run.Warnings())
		}
		return v, err
	}
	if slices.ContainsFunc(spec.Reshape.From, keyref.Ref.IsLive) {
		// A file need not be YAML until it has its variables.
		return func(ctx context.Context, cluster keyref.Cluster) (chartValues, error) {
			return merge(ctx, entries, cluster)
		}, nil
	}
	// This finds the faults of all files before any cluster is asked.
	local := slices.DeleteFunc(slices.Clone(entries), valuesfrom.Entry.IsLive)
	fixed, err := merge(ctx, local, keyref.Cluster{})
	return func(ctx context.Context, cluster keyref.Cluster) (chartValues, error) {
		if len(local) == len(entries) {
			return fixed, nil
		}
		return merge(ctx, entries, cluster)
	}, err
}

// findValues locates the files that are in the chart or in Git, and leaves out optional ones that are missing.
func (p *place) findValues(ctx context.Context, spec Spec, c *chart.Chart) (layers []chart.Layer, entries []valuesfrom.Entry, err error) {
	if p.sent != nil {
		return spec.Values.Layers, spec.ValuesFrom, nil
	}
	find := func(layer *chart.Layer) (found bool) {
		failure := p.findLayer(ctx, spec, c, layer)
		if failure != nil && (!layer.Optional || !errors.Is(failure, fs.ErrNotExist)) {
			err = fmt.Errorf("%s: cannot read the values file: %w", layer.Origin, failure)
		}
		return failure == nil
	}
	for _, layer := range spec.Values.Layers {
		if err == nil && find(&layer) {
			layers = append(layers, layer)
		}
	}
	for _, e := range spec.ValuesFrom {
		if err == nil && find(&e.File) {
			entries = append(entries, e)
		}
	}
	return layers, entries, err
}

func (p *place) findLayer(ctx context.Context, spec Spec, c *chart.Chart, layer *chart.Layer) (err error) {
	switch {
	case layer.InGit != "":
		a, err := spec.valuesAddress(layer.InGit)
		if err != nil {
			return err
		}
		checkout, err := p.loader.repositories.Fetch(ctx, a, spec.Pins)
		if err != nil {
			// Only a missing file is optional, and not a missing program or key.
			return unreachable{err}
		}
		p.rename(checkout.Tree.Dir, a.Shown())
		layer.File, err = locateIn(checkout.Tree, a.Shown(), a.Path)
		return err
	case layer.InChart == "" && layer.Optional:
		_, err = confine.Stat(layer.File)
	case layer.InChart == "":
	case c.Folder == "":
		layer.File, layer.Text = c.Location+"//"+layer.InChart, c.File(path.Clean(layer.InChart))
		if layer.Text == nil {
			err = fmt.Errorf("chart %s %s has no %.200q (%w); correct the path", c.Name, c.Version, layer.InChart, fs.ErrNotExist)
		}
	case p.tree != nil:
		below, _ := filepath.Rel(p.tree.Dir, c.Folder) // The chart is in the tree.
		layer.File, err = locateIn(p.tree, p.shown(p.tree.Dir), filepath.Join(below, layer.InChart))
	default:
		// A folder is read from the disk, since .helmignore often leaves out the values of each environment.
		layer.File = filepath.Join(c.Folder, layer.InChart)
		if _, err = confine.Stat(layer.File); err != nil {
			err = fmt.Errorf("%w; correct the path", err)
		}
	}
	return err
}

// unreachable keeps an error's text and remedies, but is no [fs.ErrNotExist].
type unreachable struct{ cause error }

func (u unreachable) Error() string             { return u.cause.Error() }
func (u unreachable) Remedies() []remedy.Remedy { return remedy.In(u.cause) }

func locateIn(tree *cache.Tree, address, name string) (string, error) {
	file, err := tree.Locate(name)
	if err != nil {
		return "", fmt.Errorf("%s: %w", address, err)
	}
	return file, nil
}

// valuesAddress has the source's credentials only if it is on the source's server, or they are to be passed on.
func (s Spec) valuesAddress(location string) (git.Address, error) {
	a, err := git.Parse(location, "", "")
	source := cmp.Or(s.Ref.Repo, s.Ref.Location)
	if own, err := s.gitAddress(); err == nil && s.IsGit() {
		source = own.URL
	}
	if s.Ref.PassCredentials || sameServer(a.URL, source) {
		a.Access = s.gitAccess()
	}
	return a, err
}

func sameServer(a, b string) bool {
	first, err := url.Parse(a)
	second, otherErr := url.Parse(b)
	return err == nil && otherErr == nil && first.Host != "" && first.Host == second.Host && first.Scheme == second.Scheme
}

// remoteValues lists the URLs and the repositories that the values are read from.
func (s Spec) remoteValues() (addresses []string, repositories []git.Address, _ error) {
	flags := s.Values
	for _, e := range s.ValuesFrom {
		flags.Layers = append(slices.Clip(flags.Layers), e.File)
	}
	for _, layer := range flags.Layers {
		if layer.InGit == "" {
			continue
		}
		a, err := s.valuesAddress(layer.InGit)
		if err != nil {
			return nil, nil, err
		}
		repositories = append(repositories, a)
	}
	return flags.URLs(), repositories, nil
}
