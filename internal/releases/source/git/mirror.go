package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// A Mirror keeps up with one branch of a repository. It is safe for concurrent use. An error
// that is [releases.ErrUnavailable] is a failure to reach the server, and any other is about what is there.
type Mirror struct {
	// Address has the branch as its Ref.
	Address Address
	// Dir is a folder of its own.
	Dir string

	fetching sync.Mutex
}

// String says what it follows, without credentials.
func (m *Mirror) String() string { return m.Address.Shown() + ", branch " + m.Address.Ref }

func (m *Mirror) clone() clone {
	return clone{filepath.Join(m.Dir, "mirror.git"), m.Address.URL, m.Address.Access}
}

// Head fetches the branch, and returns its latest commit.
func (m *Mirror) Head(ctx context.Context) (release.Commit, error) {
	m.fetching.Lock()
	defer m.fetching.Unlock()
	c := m.clone()
	if !exists(c.dir) {
		if _, err := c.run(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
			return release.Commit{}, err
		}
	}
	err := c.fetch(ctx, false, "+refs/heads/"+m.Address.Ref+":refs/followed")
	if failed, ok := errors.AsType[*failure](err); ok && strings.Contains(failed.message, "find remote ref") {
		return release.Commit{}, fmt.Errorf("%s has no branch %s; the clusters stay as they are until it has", m.Address.Shown(), m.Address.Ref)
	} else if err != nil {
		return release.Commit{}, fmt.Errorf("%s is %w: %w", m.Address.Shown(), releases.ErrUnavailable, err)
	}
	commits, err := m.Log(ctx, "refs/followed", "", 1)
	if err != nil {
		return release.Commit{}, err
	}
	return commits[0], nil
}

// Log returns a commit and its first parents, newest first. It leaves out those that floor has, unless that is empty.
func (m *Mirror) Log(ctx context.Context, commit, floor string, most int) (commits []release.Commit, _ error) {
	args := []string{"log", "--first-parent", "-z", "--format=%H%n%an%n%s", "-n", strconv.Itoa(most), "--end-of-options", commit}
	if floor != "" {
		args = append(args, "^"+floor)
	}
	out, err := m.clone().run(ctx, nil, args...)
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if f := strings.SplitN(entry, "\n", 3); len(f) == 3 {
			commits = append(commits, release.Commit{ID: f[0], Ref: m.Address.Ref, Author: f[1], Subject: f[2]})
		}
	}
	return commits, err
}

// Follows reports whether a commit is an earlier one, or comes after it. One that the mirror lacks is no commit's ancestor.
func (m *Mirror) Follows(ctx context.Context, commit, earlier release.Commit) (bool, error) {
	if commit.ID == earlier.ID {
		return true, nil
	}
	_, err := m.clone().run(ctx, nil, "merge-base", "--is-ancestor", "--end-of-options", earlier.ID, commit.ID)
	if _, no := errors.AsType[*failure](err); no {
		return false, nil
	}
	return err == nil, err
}

// Checkout makes a folder hold a commit's files, and no others. Calls for one folder must not overlap.
func (m *Mirror) Checkout(ctx context.Context, commit, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	_, err := m.clone().run(ctx, nil, "--work-tree", dir, "read-tree", "--reset", "-u", commit)
	return err
}
