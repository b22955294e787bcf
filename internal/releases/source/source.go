// Package source turns what a user names (a file, a folder, standard input, a
// kustomization or a chart, here or in Git or a registry) into Kubernetes objects.
// It changes no cluster, and reads one only for a chart's capabilities and lookups.
//
// A [Spec] says what to render, and a [Loader] renders it with the packages below:
// yaml, kustomize, chart, sops, git and oci. What they give is in package manifest.
// None of them may import kube or the command line.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// A Spec says what to render.
type Spec struct {
	Release string
	// Namespace is the release's, which an object without one of its own will be in.
	Namespace string
	// Ref has the location of any source, and the way to it if it is a chart.
	Ref    chart.Ref
	Values chart.ValueFlags
	// ValuesFrom lies under the layers of Values.
	ValuesFrom []valuesfrom.Entry
	// Git says where in a repository the source is, if Ref.Location is one. Its Path serves an OCI artifact too.
	Git    GitPlace
	Verify Verify
	// Pins is set for a release of a stack.
	Pins *pin.Set
	// Target has a chart's options. What it says of the release and the cluster is filled in for each rendering.
	Target chart.Target
	// ChartOnly names, as the user gave it, a setting for which any source but a chart is refused.
	ChartOnly string

	Reshape Reshape
	// Patches are files of patches, or kustomizations. They apply in order, and then the Rules do, if there are any.
	Patches []string
	Rules   Annotator
	// ShowsSecrets spares the work of finding them.
	ShowsSecrets bool
}

// GitPlace is a branch, tag or commit, and a path in it. They default to the repository's HEAD and its top.
type GitPlace struct{ Ref, Path string }

// Verify names the files of the keys by which a source must be signed.
type Verify struct {
	// CosignKey is for what comes from an OCI registry, and Keyring for a chart's provenance file.
	CosignKey, Keyring string
}

// An Annotator changes the annotations of objects in place.
type Annotator interface {
	Apply(objects []manifest.Object, namespace string) (warnings []string)
}

// A Loader reads the sources of one change. What several releases or clusters
// share, it reads once. It is safe for concurrent use, and so is what it returns.
type Loader struct {
	// References follows those of the specs. Its options are to be set before the first Load.
	References keyref.Reader

	stdin func() io.Reader
	warn  func(warning string)

	loaded   memo.Map[string, forCluster] // by the spec
	readings memo.Map[string, reading]
	unpacked memo.Map[string, *cache.Tree] // by the artifact's digest

	fetcher      chart.Fetcher
	repositories git.Fetcher
	workTrees    git.WorkTrees
}

type forCluster func(*rest.Config) manifest.Rendered

// NewLoader returns a loader that calls stdin for each spec, in case it names "-", and tells warn of doubtful values files.
// It makes one such call at a time.
func NewLoader(stdin func() io.Reader, warn func(warning string)) *Loader {
	var mutex sync.Mutex
	return &Loader{
		stdin: func() io.Reader {
			mutex.Lock()
			defer mutex.Unlock()
			return stdin()
		},
		warn: func(warning string) {
			mutex.Lock()
			defer mutex.Unlock()
			if warn != nil {
				warn(warning)
			}
		},
	}
}

// Load reads a source. Faults are left in the result, to be reported together with those
// that the cluster finds. A chart is rendered later, by the result's Render, against config
// if that is not nil.
func (l *Loader) Load(ctx context.Context, spec Spec, config *rest.Config) (manifest.Rendered, error) {
	loaded, err := l.loaded.Do(ctx, fmt.Sprintf("%#v", spec), func() (forCluster, error) { return l.load(ctx, spec) })
	if err != nil {
		return manifest.Rendered{}, err
	}
	return loaded(config), nil
}

func (l *Loader) load(ctx context.Context, spec Spec) (forCluster, error) {
	p, err := l.locate(ctx, spec)
	if err != nil {
		return nil, err
	}
	return l.loadFrom(ctx, spec, p)
}

// origin has only the commit.
func (p *place) origin(ctx context.Context) release.ReleaseSource {
	switch {
	case p.sent != nil:
		return p.sent.Origin
	case p.tree != nil:
		return release.ReleaseSource{GitCommit: p.commit}
	}
	return p.loader.workTrees.Origin(ctx, p.ref.Location)
}

func (p *place) isChart() bool {
	if p.sent != nil {
		return p.sent.Kind == chartKind
	}
	return p.ref.IsChart()
}

func (l *Loader) loadFrom(ctx context.Context, spec Spec, p *place) (forCluster, error) {
	// A chart is finished when it is rendered, which may be after this call's context has ended.
	later := context.WithoutCancel(ctx)
	origin := sync.OnceValue(func() release.ReleaseSource { return p.origin(later) })
	go origin()
	if p.isChart() {
		finish := once(func(passes []kustomize.Pass, in *manifest.Rendered, err error) (manifest.Rendered, error) {
			return spec.finish(later, p, origin, passes, in, err)
		})
		loaded, err := l.loadChart(ctx, spec, p, finish)
		return loaded, p.reword(err)
	}
	read, err := p.read(ctx)
	in, err := spec.finish(ctx, p, origin, p.passes, read, err)
	if err == nil && spec.ChartOnly != "" {
		return nil, fmt.Errorf("%s is for charts, and %s is not one", spec.ChartOnly, in.Source.Location)
	}
	if err == nil && p.unfilled {
		return l.fillIn(ctx, spec, in)
	}
	return func(*rest.Config) manifest.Rendered { return in }, err
}

// finish patches and annotates what a reader has returned.
func (s Spec) finish(
	ctx context.Context, p *place, origin func() release.ReleaseSource, passes []kustomize.Pass, read *manifest.Rendered, err error,
) (manifest.Rendered, error) {
	for _, pass := range passes {
		if err == nil {
			read, err = p.patch(ctx, read, pass)
		}
	}
	err = p.reword(err)
	faults, faulty := errors.AsType[textfile.Faults](err)
	if err != nil && (!faulty || read == nil) {
		return manifest.Rendered{}, err
	}
	in, commit := *read, origin()
	if len(s.Reshape.Omit) > 0 {
		if in.Objects, err = kustomize.Omit(in.Objects, s.Reshape.Omit); err != nil {
			return manifest.Rendered{}, err
		}
		in.Digest = manifest.Digest(in.Objects)
	}
	p.rewordAll(&in)
	in.Faults, in.Sensitive = faults, secretsAmong(in.Sensitive, in.Objects)
	in.Source.GitCommit, in.Source.GitDirty = commit.GitCommit, commit.GitDirty
	if !p.unfilled {
		s.annotate(&in)
	}
	return in, nil
}

func (s Spec) annotate(in *manifest.Rendered) {
	if s.Rules != nil {
		in.Warnings = append(in.Warnings, s.Rules.Apply(in.Objects, s.Namespace)...)
		// A rollback tells revisions apart by this.
		in.Digest = manifest.Digest(in.Objects)
	}
}

// secretsAmong drops the names from a list of decrypted values: a manifest that
// is encrypted whole has them too, and they are in every message.
func secretsAmong(values []string, objects []manifest.Object) []string {
	public := map[string]bool{}
	for i := 0; i < len(objects) && len(values) > 0; i++ {
		o := objects[i]
		public[o.Name], public[o.Namespace], public[o.Kind], public[o.APIVersion] = true, true, true, true
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(secret string) bool {
		_, value := redact.Split(secret)
		return public[value]
	})
}
