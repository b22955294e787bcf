// Package git fetches a repository's files, and tells which commit a local source comes from, by running the git program.
package git

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/release"
)

const statusTimeout = 3 * time.Second

// WorkTrees asks git about each work tree once. It is safe for concurrent use.
type WorkTrees struct{ byTop memo.Map[string, status] }

type status struct {
	commit string
	// changed has paths from the top, each with a slash at its end.
	changed []string
}

// Origin finds the commit of the work tree that holds location, if any.
func (w *WorkTrees) Origin(ctx context.Context, location string) (origin release.ReleaseSource) {
	info, err := os.Stat(location)
	if err != nil || confine.Active() || !info.IsDir() && !info.Mode().IsRegular() {
		return origin
	}
	dir, path := location, ""
	if !info.IsDir() {
		dir, path = filepath.Dir(location), filepath.Base(location)+"/"
	}
	top, err := yaml.RealPath(dir)
	if err != nil {
		return origin
	}
	for !exists(filepath.Join(top, ".git")) {
		if top == filepath.Dir(top) {
			return origin
		}
		top, path = filepath.Dir(top), filepath.Base(top)+"/"+path
	}
	s, err := w.byTop.Do(ctx, top, func() (status, error) { return readStatus(ctx, top) })
	if err != nil || s.commit == "" {
		return origin
	}
	// An untracked folder is listed in place of its files.
	overlaps := func(changed string) bool { return strings.HasPrefix(changed, path) || strings.HasPrefix(path, changed) }
	return release.ReleaseSource{GitCommit: s.commit, GitDirty: slices.ContainsFunc(s.changed, overlaps)}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// fieldsBeforePath goes by the first field of a line of git status.
var fieldsBeforePath = map[string]int{"1": 8, "u": 10, "?": 1}

func readStatus(ctx context.Context, top string) (s status, _ error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// A repository's own configuration must not get to run a monitor program.
	git := exec.CommandContext(ctx, "git", "--no-optional-locks", "-c", "core.fsmonitor=false",
		"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames")
	git.Dir = top
	out, err := git.Output()
	if err != nil {
		return s, err
	}
	for line := range strings.SplitSeq(string(out), "\x00") {
		kind, _, _ := strings.Cut(line, " ")
		if commit, ok := strings.CutPrefix(line, "# branch.oid "); ok && commit != "(initial)" {
			s.commit = commit
		} else if n := fieldsBeforePath[kind]; n > 0 {
			fields := strings.SplitN(line, " ", n+1)
			s.changed = append(s.changed, strings.TrimSuffix(fields[len(fields)-1], "/")+"/")
		}
	}
	return s, nil
}
