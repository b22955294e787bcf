package offline

import (
	"context"
	"errors"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Target is a cluster whose worker renders against it, with its own keys. No secret leaves it, so a rendering that has one
// is refused, unless they are to be hidden. Its objects come with only their JSON.
type Target struct {
	Name  string
	Queue releases.Queue
}

// Render is [Render] for a source that is yet to be read.
func (t Target) Render(
	ctx context.Context, loader *source.Loader, spec source.Spec, o RenderOptions,
) (_ []manifest.Object, warnings []string, _ error) {
	owner, packer := release.OwnedBy{Namespace: o.Namespace, Release: spec.Release}, pack.NewPacker(loader)
	packed, err := packToRender(ctx, packer, spec)
	if err != nil {
		return nil, nil, err
	}
	job := whole.Job{Cluster: t.Name, Release: owner}
	rendered, warnings, err := t.send(ctx, job, packer, []whole.Renderable{{Owner: owner, Source: packed, Shown: true}}, o)
	if len(rendered) == 0 {
		return nil, warnings, err
	}
	return rendered[0].Objects, append(warnings, rendered[0].Warnings...), err
}

// RenderStack is [RenderStack] for the target.
func (t Target) RenderStack(
	ctx context.Context, file *stackfile.File, only []string, loader *source.Loader, o RenderOptions,
) (_ []RenderedRelease, warnings []string, _ error) {
	parts, warnings, err := partsOf(file, t.Name, only)
	if err != nil {
		return nil, nil, err
	}
	// Only the worker finds out which releases can see those that they need.
	shown := map[string]bool{}
	for _, p := range parts {
		shown[p.Owner.String()] = p.Shown && p.wanted != nil
	}
	needed, _ := GraphOf(file.Stack).Around(shown)
	packer, all := pack.NewPacker(loader), make([]whole.Renderable, len(parts))
	for i, p := range parts {
		all[i] = p.Renderable
		if p.wanted == nil || !p.Shown && !needed[p.Owner.String()] {
			continue
		}
		spec, err := specToRender(p.wanted, o)
		if err == nil {
			all[i].Source, err = packToRender(ctx, packer, spec)
		}
		if err != nil && (p.Shown || ctx.Err() != nil) {
			return nil, warnings, p.located(err)
		} else if err != nil {
			all[i].Unread = err.Error()
		}
	}
	job := whole.Job{Cluster: t.Name, Release: release.OwnedBy{Namespace: file.Stack.Namespace, Release: file.Stack.Name}, Stack: true}
	rendered, more, err := t.send(ctx, job, packer, all, o)
	return rendered, append(warnings, more...), err
}

func packToRender(ctx context.Context, packer *pack.Packer, spec source.Spec) (*pack.Source, error) {
	// The worker must find the secrets even if it is not to hide them.
	spec.ShowsSecrets = false
	packed, err := packer.Pack(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &packed, nil
}

func (t Target) send(
	ctx context.Context, job whole.Job, packer *pack.Packer, all []whole.Renderable, o RenderOptions,
) (rendered []RenderedRelease, warnings []string, _ error) {
	to := whole.Target{Job: job, Queue: t.Queue, Detail: "render", Blobs: map[string][]byte{}}
	for _, r := range all {
		for i := 0; r.Source != nil && i < len(r.Source.Blobs); i++ {
			to.Blobs[r.Source.Blobs[i]] = packer.Blob(r.Source.Blobs[i])
		}
	}
	answer, err := whole.Render.Do(ctx, to, whole.Rendering{Releases: all, Upgrade: o.Upgrade, HideSecrets: o.HideSecrets,
		NoHooks: o.NoHooks, SkipTests: o.SkipTests, Only: o.Only})
	for _, r := range answer.Releases {
		own := RenderedRelease{OwnedBy: r.Owner, Warnings: r.Warnings}
		for _, text := range r.Objects {
			own.Objects = append(own.Objects, manifest.Object{JSON: []byte(text)})
		}
		rendered = append(rendered, own)
	}
	return rendered, answer.Warnings, err
}

// maxRenderables is above the most releases that a stack's file can have.
const maxRenderables = 1000

// RenderSent is the worker's end of a [Target].
func RenderSent(ctx context.Context, job whole.Job, in whole.Rendering, blobs releases.Blobs, config *rest.Config) (whole.Rendered, error) {
	if len(in.Releases) > maxRenderables || !job.Stack && (len(in.Releases) != 1 || in.Releases[0].Source == nil) {
		return whole.Rendered{}, errors.New("these are not the releases of that rendering")
	}
	var warnings []string
	sources := pack.NewUnpacker(blobs, func(text string) { warnings = append(warnings, text) })
	defer sources.Close()
	// One release may copy what another has made, so each one's secrets are looked for in all.
	found := &finder{secrets: redact.New()}
	parts := make([]part, len(in.Releases))
	for i, r := range in.Releases {
		found.secrets.Public(r.Owner.Release, r.Owner.Namespace)
		parts[i].Renderable = r
		if r.Source != nil {
			parts[i].load = sync.OnceValues(func() (manifest.Rendered, error) { return sources.Load(ctx, *r.Source, config) })
		} else if r.Unread != "" {
			parts[i].load = func() (manifest.Rendered, error) { return manifest.Rendered{}, errors.New(r.Unread) }
		}
	}
	o := RenderOptions{Upgrade: in.Upgrade, NoHooks: in.NoHooks, SkipTests: in.SkipTests, Only: in.Only, finder: found}
	var (
		rendered []RenderedRelease
		more     []string
		err      error
	)
	if job.Stack {
		rendered, more, err = renderParts(ctx, parts, o)
	} else {
		rendered = make([]RenderedRelease, 1)
		rendered[0], err = parts[0].render(ctx, o)
	}
	out, secret := found.hide(rendered, append(warnings, more...))
	if err == nil && len(secret) > 0 && !in.HideSecrets {
		const few = 5
		err = remedy.Errorf("the output would show a secret in %s, and none leaves target %s; %s, or %s",
			prose.Names(secret, few), job.Cluster, remedy.HideSecrets, remedy.DialCluster)
	}
	for i := 0; err != nil && i < len(out.Releases); i++ {
		out.Releases[i].Objects = nil
	}
	return out, found.secrets.Error(err)
}

// A finder gathers the secrets of some renderings. It is safe on nil, and for the concurrent lookups of a chart.
type finder struct {
	mu      sync.Mutex
	secrets *redact.Redactor
}

func (f *finder) rendered(in manifest.Rendered) {
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		in.AddSecretsTo(f.secrets)
	}
}

// lookedUp takes all of a Secret. A rendering lists only the long texts that it has copied whole, since that list is recorded.
func (f *finder) lookedUp(m object.Map) {
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.secrets.AddSecrets(m)
	}
}

// hide also names the objects that had a secret. The others stay as they are, byte for byte.
func (f *finder) hide(rendered []RenderedRelease, warnings []string) (out whole.Rendered, secret []string) {
	texts := func(all []string) (hidden []string) {
		for _, text := range all {
			hidden = append(hidden, f.secrets.Text(text))
		}
		return hidden
	}
	out.Warnings = texts(warnings)
	for _, r := range rendered {
		own := whole.RenderedRelease{Owner: r.OwnedBy, Warnings: texts(r.Warnings)}
		for _, o := range r.Objects {
			m := object.Decoded(o.JSON)
			if hidden := f.secrets.Keys(f.secrets.Object(m)).(object.Map); !object.Equal(m, hidden) {
				o.JSON, secret = object.Encode(hidden), append(secret, o.Title())
			}
			own.Objects = append(own.Objects, string(o.JSON))
		}
		out.Releases = append(out.Releases, own)
	}
	return out, secret
}
