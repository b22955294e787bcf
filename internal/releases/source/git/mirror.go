package git

import (
	"context"
	"crypto/sha256"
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
	// Credentials, if set, is asked before each request to the repository's own host over HTTP.
	Credentials func(context.Context) (username, password string, err error)

	fetching sync.Mutex
}

// String says what it follows, without credentials.
func (m *Mirror) String() string { return m.Address.Shown() + ", branch " + m.Address.Ref }

func (m *Mirror) clone() clone {
	return clone{dir: filepath.Join(m.Dir, "mirror.git"), url: m.Address.URL, access: m.Address.Access}
}

// Head fetches the branch, and returns its latest commit.
func (m *Mirror) Head(ctx context.Context) (release.Commit, error) {
	m.fetching.Lock()
	defer m.fetching.Unlock()
	c, err := m.remote(ctx)
	if err != nil {
		return release.Commit{}, err
	}
	if !exists(c.dir) {
		if _, err := c.run(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
			return release.Commit{}, err
		}
	}
	err = c.fetch(ctx, false, "+refs/heads/"+m.Address.Ref+":refs/followed")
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
	c := m.clone()
	c.env = []string{"GIT_INDEX_FILE=" + filepath.Join(c.dir, fmt.Sprintf("index-%x", sha256.Sum256([]byte(dir))))}
	_, err := c.run(ctx, nil, "--work-tree", dir, "read-tree", "--reset", "-u", commit)
	return err
}

func (m *Mirror) remote(ctx context.Context) (c clone, err error) {
	c = m.clone()
	if m.Credentials != nil {
		c.access.Username, c.access.Password, err = m.Credentials(ctx)
	}
	return c, err
}

// A Pull is what was checked out for a pull request.
type Pull struct {
	// Head is its latest commit.
	Head string
	// Conflicts is set if it cannot be merged. The folder then has its head.
	Conflicts bool
}

// CheckoutPull fetches a ref such as refs/pull/7/head, and makes a folder hold its merge with base, which is a commit of the branch.
// It asks for no signature, and fetches only those submodules' URLs that base has. Calls for one folder must not overlap.
func (m *Mirror) CheckoutPull(ctx context.Context, ref, base, dir string) (Pull, error) {
	m.fetching.Lock()
	defer m.fetching.Unlock()
	c, err := m.remote(ctx)
	if err != nil {
		return Pull{}, err
	}
	if err := c.fetch(ctx, false, "+"+ref+":refs/pull"); err != nil {
		return Pull{}, err
	}
	head, err := c.run(ctx, nil, "rev-parse", "refs/pull")
	if err != nil {
		return Pull{}, err
	}
	pull := Pull{Head: strings.TrimSpace(string(head))}
	tree, err := c.run(ctx, nil, "merge-tree", "--write-tree", base, pull.Head)
	if err != nil {
		tree, pull.Conflicts = head, true
	}
	return pull, m.Checkout(ctx, strings.TrimSpace(string(tree)), dir)
}
