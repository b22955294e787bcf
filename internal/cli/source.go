package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/internal/render"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

const gitTimeout = 3 * time.Second

// load renders a source. Its faults are left in the input, to be reported
// together with those that the cluster finds.
func (a *app) load(ctx context.Context, location string) (kube.Input, error) {
	origin := make(chan release.ReleaseSource, 1)
	go func() { origin <- gitOrigin(ctx, location) }()

	source, err := render.Load(ctx, location, render.Options{Stdin: a.in})
	faults, faulty := errors.AsType[render.Faults](err)
	if err != nil && (!faulty || source == nil) {
		return kube.Input{}, err
	}
	for _, warning := range source.Warnings {
		a.log.Line(term.Yellow, "Warning: %s", warning)
	}
	in := kube.Input{Objects: source.Objects, Faults: faults, Digest: source.Digest, Source: <-origin}
	in.Source.Type, in.Source.Location = source.Type, source.Location
	return in, nil
}

// openWithSource is what plan and apply start with.
func (a *app) openWithSource(ctx context.Context, name, location string, o kube.Options) (*kube.Release, kube.Input, error) {
	rel, openErr := a.open(name, o)
	in, err := a.load(ctx, location)
	if openErr != nil && len(in.Faults) > 0 {
		err = in.Faults
	}
	return rel, in, errors.Join(openErr, err)
}

// gitOrigin finds the commit of the work tree that holds location, if any.
func gitOrigin(ctx context.Context, location string) (origin release.ReleaseSource) {
	info, err := os.Stat(location)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return origin
	}
	dir, path := location, "."
	if !info.IsDir() {
		dir, path = filepath.Dir(location), filepath.Base(location)
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// A repository's own configuration must not get to run a monitor program.
	git := exec.CommandContext(ctx, "git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false",
		"status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--", path)
	git.Dir = dir
	out, err := git.Output()
	if err != nil {
		return origin
	}
	for line := range strings.Lines(string(out)) {
		if commit, ok := strings.CutPrefix(strings.TrimSpace(line), "# branch.oid "); ok && commit != "(initial)" {
			origin.GitCommit = commit
		} else if !strings.HasPrefix(line, "#") {
			origin.GitDirty = origin.GitCommit != ""
		}
	}
	return origin
}
