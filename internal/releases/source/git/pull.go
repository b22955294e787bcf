package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
)

// A Pull is what was checked out for a pull request.
type Pull struct {
	// Head is its latest commit.
	Head string
	// Conflicts is set if it cannot be merged. The folder then has its head.
	Conflicts bool
}

// CheckoutPull fetches a ref such as refs/pull/7/head, and makes a folder hold its merge with base, which is a commit of the branch.
// It asks for no signature, and fetches only those submodules' URLs that base has. Calls for one folder must not overlap.
//
// What it fetches is untrusted, and so goes to a repository that only borrows from the mirror, and is removed.
func (m *Mirror) CheckoutPull(ctx context.Context, ref, base, dir string) (pull Pull, _ error) {
	if !strings.HasPrefix(ref, "refs/") || !refName.MatchString(ref) {
		return pull, fmt.Errorf("%.80q cannot be a pull request's ref", ref)
	}
	m.reading.RLock()
	defer m.reading.RUnlock()
	trusted, err := m.top(ctx, base)
	if err != nil {
		return pull, err
	}
	scratch, err := os.MkdirTemp(m.Dir, "pull-")
	if err != nil {
		return pull, outage.Mark(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	c, err := m.remote(ctx, scratch, m.Address.URL)
	if err != nil {
		return pull, err
	}
	if err := m.lend(ctx, c, base); err != nil {
		return pull, outage.Mark(err)
	}
	if pull.Head, err = c.fetchPull(ctx, ref, base); err != nil {
		return pull, err
	}
	tree, err := c.run(ctx, nil, "merge-tree", "--write-tree", "--no-messages", base, pull.Head)
	if says(err, "usage:") {
		return pull, errors.New("this git cannot merge without a work tree; install version 2.38 or later")
	} else if says(err, "") {
		tree, pull.Conflicts = []byte(pull.Head), true
	} else if err != nil {
		return pull, err
	}
	top, err := readModule(ctx, c, strings.TrimSpace(string(tree)))
	if err != nil {
		return pull, err
	}
	return pull, m.fill(ctx, dir, top, trusted)
}

// lend creates a repository that has the mirror's objects, and knows where their history ends.
func (m *Mirror) lend(ctx context.Context, c clone, base string) error {
	if err := c.create(ctx, base); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.dir, "objects", "info", "alternates"), []byte("../../mirror.git/objects\n"), 0o600); err != nil {
		return err
	}
	ends, err := os.ReadFile(filepath.Join(m.local().dir, "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.dir, "shallow"), ends, 0o600)
}

// fetchPull goes back until it has the commit at which the pull request has left the branch, or has reached the limit.
func (c clone) fetchPull(ctx context.Context, ref, base string) (head string, _ error) {
	refspecs := []string{"+" + ref + ":refs/pull"}
	for depth := firstDepth; depth <= maxDepth; depth *= deeper {
		if err := c.fetchRecent(ctx, depth, refspecs...); err != nil {
			return "", judged(c.url, err)
		}
		if _, err := c.run(ctx, nil, "merge-base", base, "refs/pull"); err == nil || !c.isShallow() {
			break
		}
		refspecs = append(refspecs[:1], base)
	}
	id, err := c.run(ctx, nil, "rev-parse", "--verify", "refs/pull^{commit}")
	return strings.TrimSpace(string(id)), err
}
