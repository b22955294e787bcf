package source

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/oci"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// IsGit reports a source in a Git repository. In a stack, every URL is one unless it is a chart's.
func (s Spec) IsGit() bool {
	location := s.Ref.Location
	return !chart.IsOCI(location) && (s.Git != GitPlace{} || s.Ref.Repo == "" && git.IsAddress(location) ||
		s.Pins != nil && strings.Contains(location, "://") && !s.Ref.IsChart())
}

func (s Spec) gitAddress() (git.Address, error) {
	a, err := git.Parse(s.Ref.Location, s.Git.Ref, s.Git.Path)
	a.Access = s.gitAccess()
	return a, err
}

func (s Spec) gitAccess() git.Access {
	r := s.Ref
	return git.Access{Username: r.Username, Password: r.Password, CAFile: r.CAFile, CertFile: r.CertFile, KeyFile: r.KeyFile,
		Insecure: r.InsecureSkipTLSVerify}
}

// Requests lists what the spec itself asks of servers. A kustomization may ask for more.
func (s Spec) Requests() (requests []pin.Request, _ error) {
	if s.IsGit() {
		a, err := s.gitAddress()
		if err != nil {
			return nil, err
		}
		requests = append(requests, a.Request())
	} else if s.Ref.IsRemote() {
		requests = append(requests, s.Ref.Request())
	}
	addresses, repositories, err := s.remoteValues()
	for _, address := range addresses {
		requests = append(requests, chart.FileRequest(address))
	}
	for _, a := range repositories {
		requests = append(requests, a.Request())
	}
	return requests, err
}

// A place is a spec's source once it is at hand. It fetches what that names in turn, and
// words the paths of the cache as the addresses that they stand for.
type place struct {
	loader *Loader
	// ref and trust lead to the chart or the manifests.
	ref   chart.Ref
	trust chart.Trust
	// tree is set for what came from Git or an artifact of manifests.
	tree   *cache.Tree
	commit string
	// These are the spec's, as they apply to this source.
	globs    yaml.Globs
	edits    []kustomize.Edit
	passes   []kustomize.Pass
	unfilled bool

	// These are set for a source that is rendered on another machine than the one that reads it, and the last two on that other one.
	disk    *disk.Disk
	remotes kustomize.Remotes
	sent    *Portable
	receive func(context.Context, sentChart) (*chart.Chart, error)

	mutex sync.Mutex
	// renames has pairs of a path and its address.
	renames []string
	// failure is the first of a kustomization's downloads that failed.
	failure error
}

func (l *Loader) locate(ctx context.Context, spec Spec) (*place, error) {
	p := &place{loader: l, ref: spec.Ref, trust: chart.Trust{Pins: spec.Pins, CosignKey: spec.Verify.CosignKey, Keyring: spec.Verify.Keyring}}
	shown := download.WithoutCredentials(spec.Ref.Location)
	var err error
	switch inRegistry := chart.IsOCI(spec.Ref.Location); {
	case inRegistry:
		err = p.pull(ctx, spec)
	case spec.IsGit():
		a, malformed := spec.gitAddress()
		if malformed != nil {
			return nil, malformed
		}
		err = p.checkOut(ctx, a)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read source %q: %w", shown, p.reword(err))
	case spec.Verify.CosignKey != "" && !chart.IsOCI(spec.Ref.Location):
		return nil, fmt.Errorf("a cosign key verifies what is in an OCI registry, and %s is not; remove the key", shown)
	case spec.Verify.Keyring != "" && !p.ref.IsChart():
		return nil, fmt.Errorf("a keyring verifies a chart's archive, and %s is not one; remove the keyring", shown)
	}
	return p, p.settle(spec)
}

func (p *place) pull(ctx context.Context, spec Spec) error {
	if spec.Git.Ref != "" {
		return remedy.Errorf("a ref is for a Git repository; give the tag as %s", remedy.ChartVersion)
	}
	a, err := p.loader.fetcher.Pull(ctx, p.ref, p.trust)
	switch {
	case err != nil:
		return err
	case a.IsChart && spec.Git.Path != "":
		return errors.New("it is a chart, which has no path to choose; remove the path")
	case a.IsChart:
		return nil
	}
	tree, err := p.loader.unpacked.Do(ctx, a.Digest, func() (*cache.Tree, error) {
		files, err := a.Files()
		if err != nil {
			return nil, err
		}
		return cache.PutTree(ctx, files)
	})
	if err != nil {
		return err
	}
	repository, _ := oci.Split(download.WithoutCredentials(p.ref.Location))
	p.ref.Version = ""
	return p.enter(tree, repository+"@"+a.Digest, spec.Git.Path)
}

func (p *place) checkOut(ctx context.Context, a git.Address) error {
	checkout, err := p.loader.repositories.Fetch(ctx, a, p.trust.Pins)
	if err != nil {
		return err
	}
	p.commit = checkout.Commit
	return p.enter(checkout.Tree, a.Shown(), a.Path)
}

func (p *place) enter(tree *cache.Tree, address, within string) error {
	p.rename(tree.Dir, address)
	located, err := tree.Locate(within)
	p.tree, p.trust.CosignKey = tree, ""
	// The credentials were for the tree's server, and not for those that a chart in it depends on.
	if !p.ref.PassCredentials {
		p.ref = chart.Ref{Version: p.ref.Version, DependencyUpdate: p.ref.DependencyUpdate, PlainHTTP: p.ref.PlainHTTP, Wording: p.ref.Wording}
	}
	p.ref.Location, p.ref.Repo, p.ref.Shown, p.ref.Within = located, "", p.shown(located), tree.Dir
	return err
}

func (p *place) rename(dir, address string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.renames = append(p.renames, dir+string(filepath.Separator), address+"//", dir, address)
}

func (p *place) shown(text string) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for pair := range slices.Chunk(p.renames, 2) {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func (p *place) reword(err error) error {
	if err == nil || p.shown(err.Error()) == err.Error() {
		return err
	}
	faults, ok := errors.AsType[textfile.Faults](err)
	if !ok {
		return remedy.Attach(errors.New(p.shown(err.Error())), remedy.In(err)...)
	}
	faults = slices.Clone(faults)
	for i, f := range faults {
		faults[i].File, faults[i].Cause = p.shown(f.File), p.shown(f.Cause)
	}
	return faults
}

// rewordAll changes a rendering that is the caller's own.
func (p *place) rewordAll(in *manifest.Rendered) {
	in.Source.Location = p.shown(in.Source.Location)
	in.Warnings, in.EmptyFiles = slices.Clone(in.Warnings), slices.Clone(in.EmptyFiles)
	for _, texts := range [][]string{in.Warnings, in.EmptyFiles} {
		for i := range texts {
			texts[i] = p.shown(texts[i])
		}
	}
	for i, o := range in.Objects {
		if shown := p.shown(o.File); shown != o.File {
			in.Objects[i].File = shown
		}
	}
}

// builder returns one for the user's own patches, which may name any file.
func (p *place) builder() kustomize.Builder {
	pins := p.trust.Pins
	b := kustomize.Builder{Remotes: p, Pinning: pins != nil || p.tree != nil, Quiet: pins != nil && pins.Quiet, Unfilled: p.unfilled}
	if p.disk != nil {
		b.Disk, b.Remotes, b.Pinning = p.disk, p.remotes, true
	}
	return b
}

func (p *place) noted(err error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.failure == nil {
		p.failure = err
	}
	return err
}

// Chart serves [kustomize.Remotes].
func (p *place) Chart(ctx context.Context, r chart.Ref) (*chart.Chart, error) {
	r.Wording = p.ref.Wording
	c, err := p.loader.fetcher.Open(ctx, r, chart.Trust{Pins: p.trust.Pins})
	return c, p.noted(err)
}

// File serves [kustomize.Remotes].
func (p *place) File(ctx context.Context, address string) ([]byte, error) {
	data, err := p.loader.fetcher.File(ctx, address, p.trust.Pins)
	return data, p.noted(err)
}

// Base serves [kustomize.Remotes].
func (p *place) Base(ctx context.Context, a git.Address) (dir, top string, _ error) {
	checkout, err := p.loader.repositories.Fetch(ctx, a, p.trust.Pins)
	if err != nil {
		return "", "", p.noted(err)
	}
	p.rename(checkout.Tree.Dir, a.Shown())
	dir, err = checkout.Tree.Locate(a.Path)
	return dir, checkout.Tree.Dir, p.noted(err)
}
