package source

import (
	"context"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

// Fetch gets and verifies all that a spec needs from servers, so that its Pins have it. It renders
// only kustomizations, whose needs show no other way.
func (l *Loader) Fetch(ctx context.Context, spec Spec) error {
	addresses, repositories, err := spec.remoteValues()
	if err != nil {
		return err
	}
	for _, a := range repositories {
		if _, err := l.repositories.Fetch(ctx, a, spec.Pins); err != nil {
			return fmt.Errorf("cannot read values from %q: %w", a.Shown(), err)
		}
	}
	for _, address := range addresses {
		if _, err := l.fetcher.File(ctx, address, spec.Pins); err != nil {
			return fmt.Errorf("cannot read values file %q: %w", chart.FileRequest(address).Source, err)
		}
	}
	p, err := l.locate(ctx, spec)
	if err != nil {
		return err
	}
	switch kind, unknown := typeOf(p.ref.Location); {
	case p.ref.IsChart() && (p.ref.IsRemote() || p.tree != nil):
		_, err = l.fetcher.Open(ctx, p.ref, p.trust)
	case p.ref.IsChart() && p.ref.DependencyUpdate:
		var c *chart.Chart
		if c, err = l.fetcher.Open(ctx, p.ref, p.trust); err == nil && c.Folder != "" {
			l.fetcher.PinDependencies(ctx, p.ref, c, spec.Pins)
		}
	case p.ref.IsChart():
	case kind == "kustomize" || p.edits != nil || unknown != nil:
		_, err = p.read(ctx)
	}
	if err != nil {
		return p.reword(err)
	}
	for _, pass := range p.passes {
		// Without the source's objects a patch may well fail, but only once it has fetched its resources.
		_, _ = p.patch(ctx, new(manifest.Rendered), pass)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return p.reword(p.failure)
}
