package chart

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/subchart"
)

// withDependencies is "helm dependency build" in memory, for a chart that lacks any.
func (f *Fetcher) withDependencies(ctx context.Context, r Ref, c *Chart, pins *pin.Set) (*Chart, error) {
	if subchart.Missing(c.loaded) == nil {
		return c, nil
	}
	needs, key := subchart.Needs(c.loaded), fmt.Sprintf("%p", c)
	parts := []*helm.Chart{c.loaded}
	var warnings []string
	for _, n := range needs {
		if slices.ContainsFunc(c.loaded.Dependencies(), n.MetBy) {
			continue
		}
		sub, err := f.dependency(ctx, r, c, n, pins)
		if err != nil {
			return nil, fmt.Errorf("cannot fetch its dependency %s: %w", n.Name, err)
		} else if !n.MetBy(sub.loaded) {
			return nil, fmt.Errorf("it needs %s %s, and finds %s %s; correct its dependencies", n.Name, n.Version, sub.Name, sub.Version)
		}
		if n.Unlocked {
			warnings = append(warnings, fmt.Sprintf(`the lock file of chart %s has no version of %s that fits, so %s is used; `+
				`run "helm dependency update"`, c.Name, n.Name, sub.Version))
		}
		// Two ranges may lead to one version.
		if !strings.Contains(key, sub.Digest) {
			parts, key = append(parts, sub.loaded), key+" "+sub.Digest
		}
	}
	return f.charts.Do(ctx, key, func() (*Chart, error) {
		described := r.describe(assemble(parts), c.Folder)
		described.parts = parts
		described.warnings = append(described.warnings, warnings...)
		return described, nil
	})
}

// assemble returns the first chart with the others as its dependencies.
func assemble(parts []*helm.Chart) *helm.Chart {
	whole, needs, fetched := clone(parts[0]), subchart.Needs(parts[0]), parts[1:]
	// Helm would render a stale version beside the right one.
	whole.SetDependencies(slices.DeleteFunc(whole.Dependencies(), func(old *helm.Chart) bool {
		return slices.ContainsFunc(fetched, func(sub *helm.Chart) bool { return sub.Name() == old.Name() }) &&
			!slices.ContainsFunc(needs, func(n subchart.Need) bool { return n.MetBy(old) })
	})...)
	for _, sub := range fetched {
		whole.AddDependency(clone(sub))
		// This brings it under the chart's digest.
		whole.Raw = append(slices.Clip(whole.Raw), &common.File{Name: "charts/" + digest(sub)})
	}
	return whole
}

// PinDependencies fetches even those that the charts/ folder has, since another checkout may lack them.
func (f *Fetcher) PinDependencies(ctx context.Context, r Ref, c *Chart, pins *pin.Set) {
	for _, n := range subchart.Needs(c.loaded) {
		// One that is missing has been fetched already, and one that is kept with the chart may have no server any more.
		_, _ = f.dependency(ctx, r, c, n, pins)
	}
}

func (f *Fetcher) dependency(ctx context.Context, r Ref, c *Chart, n subchart.Need, pins *pin.Set) (*Chart, error) {
	if n.IsLocal() {
		folder, err := n.Folder(c.Folder, r.Within)
		if err != nil {
			return nil, err
		}
		return f.charts.Do(ctx, "dependency in "+folder, func() (*Chart, error) {
			loaded, err := loadFolder(folder)
			if err != nil {
				return nil, err
			}
			return Ref{Location: folder}.describe(loaded, folder), nil
		})
	}
	address, err := n.URL()
	if err != nil {
		return nil, err
	}
	// The chart chooses the servers. As in Helm, a repository has only the settings that were stored for it.
	if !IsOCI(address) && !r.PassCredentials {
		r = Ref{}
	}
	r.Location, r.Repo, r.Version, r.Shown, r.Within = n.Name, address, n.Version, "", ""
	if IsOCI(address) {
		r.Location, r.Repo = address+"/"+n.Name, ""
	}
	return f.open(ctx, r, Trust{Pins: pins})
}
