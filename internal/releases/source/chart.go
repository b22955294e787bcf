package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

type finisher func([]kustomize.Pass, *manifest.Rendered, error) (manifest.Rendered, error)

// once has renderings that are the same share one patching, and its result.
func once(finish finisher) finisher {
	var finished sync.Map
	return func(passes []kustomize.Pass, in *manifest.Rendered, err error) (manifest.Rendered, error) {
		if err != nil {
			return finish(passes, in, err)
		}
		key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %#v", in.Digest, in.Sensitive, in.Warnings, passes))
		first, _ := finished.LoadOrStore(key, sync.OnceValues(func() (manifest.Rendered, error) { return finish(passes, in, nil) }))
		return first.(func() (manifest.Rendered, error))()
	}
}

func (p *place) openChart(ctx context.Context) (*chart.Chart, error) {
	if p.sent != nil {
		return p.receive(ctx, p.sent.Chart)
	}
	return p.loader.fetcher.Open(ctx, p.ref, p.trust)
}

func (l *Loader) loadChart(ctx context.Context, spec Spec, p *place, finish finisher) (forCluster, error) {
	c, err := p.openChart(ctx)
	if err != nil {
		return nil, err
	}
	valuesIn, err := p.valuesOf(ctx, spec, c)
	if err != nil {
		return nil, err
	}
	var traces sync.Map
	renderFor := func(ctx context.Context, config *rest.Config, basis manifest.Basis) (manifest.Rendered, error) {
		given, err := valuesIn(ctx, keyref.Cluster{Config: config, Outlook: basis.Outlook})
		if err != nil {
			return manifest.Rendered{}, err
		}
		values, sensitive := given.values, given.sensitive
		target := spec.Target
		target.Name = cmp.Or(target.Name, spec.Release)
		target.Namespace, target.Revision, target.IsUpgrade = basis.Namespace, basis.Revision, basis.Upgrade
		target.Config, target.Sensitive = config, slices.Concat(sensitive, basis.Sensitive)
		target.View, target.Outlook = basis.View, basis.Outlook
		if basis.Chart != nil && (basis.Upgrade || basis.Inherited) {
			target.Previous = &chart.Previous{Values: basis.Values, Info: basis.Chart}
		}
		rendered, err := c.Render(ctx, values, target)
		if rendered == nil {
			return manifest.Rendered{}, err
		}
		// A value that is reused stays as secret as it was.
		rendered.Source.Sensitive = slices.Concat(sensitive, redact.Remaining(basis.Sensitive, rendered.Values), rendered.Borrowed)
		in, err := finish(given.passes, rendered.Source, err)
		in.Package = release.RunesetManifest{Name: c.Name, Version: c.Version}
		in.Values, in.Chart, in.Notes = rendered.Values, rendered.Info, rendered.Notes
		if !target.ChoosesValues() && len(values) == 0 && len(rendered.Values) > 0 {
			in.Warnings = append(slices.Clip(in.Warnings), "no values were given, so those of the deployed revision are kept; "+
				spec.Ref.Wording.Phrase(remedy.Remedy{Action: remedy.DropValues})+" drops them")
		}
		in.ReusesValues = target.WantsPrevious(values)
		in.EmptyFiles, in.Warnings = slices.Concat(in.EmptyFiles, given.emptyFiles), slices.Concat(in.Warnings, given.warnings)
		var text []byte
		if len(in.Values) > 0 {
			text, _ = json.Marshal(in.Values)
		}
		in.InputDigest = fmt.Sprintf("sha256:%x", sha256.Sum256(append(text, c.Digest...)))
		if in.InputDigest == basis.InputDigest {
			in.Sensitive = slices.Concat(in.Sensitive, basis.Sensitive)
		} else if !spec.ShowsSecrets {
			trace, _ := traces.LoadOrStore(in.InputDigest, sync.OnceValue(func() []string { return c.Trace(ctx, rendered, target) }))
			in.Sensitive = slices.Concat(in.Sensitive, trace.(func() []string)())
		}
		if !spec.ShowsSecrets {
			in.Sensitive = slices.Concat(in.Sensitive, c.TraceLookups(ctx, rendered, target))
		}
		in.Sensitive = slices.Compact(slices.Sorted(slices.Values(in.Sensitive)))
		return in, err
	}
	return func(config *rest.Config) manifest.Rendered {
		return manifest.Rendered{Render: func(ctx context.Context, basis manifest.Basis) (manifest.Rendered, error) {
			return renderFor(ctx, config, basis)
		}}
	}, nil
}
