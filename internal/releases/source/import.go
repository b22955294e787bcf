package source

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// An Importer renders what a less trusted machine has exported. Whatever that is, it reads and writes no file, and calls
// only the cluster and the key services that [sops.ListedOnly] allows. It is safe for concurrent use.
type Importer struct {
	// Warn is as for [NewLoader], but may be called concurrently.
	Warn func(warning string)

	charts memo.Map[string, *chart.Chart]
}

// Load is [Loader.Load], for what the items of each digest and the rules make whole.
func (i *Importer) Load(
	ctx context.Context, s Portable, items map[string][]disk.Item, rules Annotator, config *rest.Config,
) (manifest.Rendered, error) {
	if err := s.check(); err != nil {
		return manifest.Rendered{}, fmt.Errorf("the source that was sent is damaged: %w", err)
	}
	var recorded []disk.Item
	for _, digest := range slices.Compact(slices.Sorted(slices.Values(s.Records))) {
		if _, sent := items[digest]; !sent {
			return manifest.Rendered{}, fmt.Errorf("the source that was sent is damaged: it lacks its record %.12q", digest)
		}
		recorded = append(recorded, items[digest]...)
	}
	// A loader shares files by their names, which mean something only within one source.
	l := NewLoader(func() io.Reader { return nil }, i.Warn)
	p := &place{
		loader: l, ref: chart.Ref{Location: s.Location}, trust: chart.Trust{Pins: &pin.Set{Quiet: s.Quiet}},
		globs: s.Reshape.Globs, edits: s.Edits, passes: s.Passes, unfilled: s.Reshape.substitutes() && s.Kind != chartKind,
		disk: disk.Replay(recorded), sent: &s,
		receive: func(ctx context.Context, c sentChart) (*chart.Chart, error) {
			return i.charts.Do(ctx, fmt.Sprintf("%q", c), func() (*chart.Chart, error) {
				received, err := chart.Receive(items[c.Items], c.About)
				if err != nil {
					return nil, fmt.Errorf("cannot open chart %q: %w", c.Location, err)
				}
				return received, nil
			})
		},
	}
	p.remotes = recordedRemotes{place: p}
	l.References.Disk, l.References.NoLiveSecrets = p.disk, s.NoLiveSecrets
	if s.Tree != "" {
		p.tree = &cache.Tree{Dir: s.Tree}
	}
	for _, dir := range slices.Sorted(maps.Keys(s.Trees)) {
		p.rename(dir, s.Trees[dir])
	}
	spec := Spec{
		Release: s.Release, Namespace: s.Namespace, Values: s.Values, ValuesFrom: s.ValuesFrom, Target: s.Target,
		ChartOnly: s.ChartOnly, Reshape: s.Reshape, Rules: rules, ShowsSecrets: s.ShowsSecrets,
		Ref: chart.Ref{Wording: func(remedy.Remedy) string { return s.DropValues }},
	}
	loaded, err := l.loadFrom(sops.ListedOnly(ctx), spec, p)
	if err != nil {
		return manifest.Rendered{}, err
	}
	in := loaded(config)
	if render := in.Render; render != nil {
		in.Render = func(ctx context.Context, basis manifest.Basis) (manifest.Rendered, error) {
			return render(sops.ListedOnly(ctx), basis)
		}
	}
	return in, nil
}
