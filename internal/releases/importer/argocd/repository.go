package argocd

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
)

// A repository is one at a revision.
type repository struct {
	url, revision, commit string
	// dir has its files, unless they are not at hand.
	dir string
	// local is set if the stack is to read them there.
	local bool
}

var (
	shortCommit  = regexp.MustCompile(`^[0-9a-f]{7,39}$`)
	versionRange = regexp.MustCompile(`[*^~<>=|\s]|\.x$`)
)

// repository asks no server. Another revision of a checkout is read from its history.
func (n *node) repository(ctx context.Context, url, revision string) repository {
	repo := repository{url: n.withoutCredentials(url), revision: revision}
	if git.IsCommit(revision) {
		repo.commit = revision
	}
	if c := n.tree.checkoutOf(url); c != nil {
		c.used = true
		holds, commit := c.holds(ctx, revision)
		if holds || n.tree.AnyRevision {
			if !holds {
				n.leave("its revision %.80q is replaced by what the checkout holds, as you asked", revision)
			}
			return repository{url: repo.url, revision: revision, commit: cmp.Or(c.commit, repo.commit), dir: c.dir, local: true}
		}
		n.leave("the checkout does not hold the revision %.80q, so that stays a remote source", cmp.Or(revision, "HEAD"))
		if commit != "" {
			abs, _ := filepath.Abs(c.dir)
			address := git.Address{URL: "file:///" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), Ref: commit}
			if fetched, err := n.tree.fetcher.Fetch(ctx, address, nil); err == nil {
				repo.dir = fetched.Tree.Dir
			}
			repo.commit = commit
		}
	}
	switch {
	case strings.HasPrefix(url, "oci://"):
	case versionRange.MatchString(revision):
		n.refuse("a Git source takes no range of tags, such as %.80q; name one tag", revision)
	case shortCommit.MatchString(revision) && strings.HasPrefix(repo.commit, revision):
		repo.revision = repo.commit
	case shortCommit.MatchString(revision):
		n.leave("if its revision is a commit, write the whole ID as the ref")
	}
	return repo
}

var webUser = regexp.MustCompile(`^(https?|oci)://[^/]*@`)

func (n *node) withoutCredentials(url string) string {
	if webUser.MatchString(url) {
		n.leave("the login in its URL is left out; give the release a username and a password")
	}
	return webUser.ReplaceAllString(url, "$1://")
}

func (r repository) ref() string {
	if r.revision == "HEAD" {
		return ""
	}
	return r.revision
}

// path returns where a file of the repository is on this machine.
func (r repository) path(name string) string { return filepath.Join(r.dir, filepath.FromSlash(name)) }

// option returns what stands for a file or a folder in a key that takes no URL.
func (r repository) option(name string) any {
	if r.local {
		return importer.Path(r.path(name))
	}
	return name
}

// address returns the URL of one of its files.
func (r repository) address(name string) string {
	address := strings.TrimRight(r.url, "/") + "//" + name
	if !git.IsAddress(address) {
		address = "git::" + address
	}
	if r.ref() != "" {
		address += "?ref=" + strings.NewReplacer("+", "%2B", "&", "%26", "%", "%25", "#", "%23").Replace(r.ref())
	}
	return address
}

const maxPaths = 1_000_000

// A listing has a folder's paths in git's order. That of a folder ends with a slash.
type listing struct {
	root  *os.Root
	paths []string
}

func (r *reader) list(dir string) (listing, error) {
	if l, done := r.listings[dir]; done {
		return l, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return listing{}, err
	}
	l := listing{root: root}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case len(l.paths) == maxPaths:
			return fmt.Errorf("%s has more than the limit of a million files; check that it is the right folder", dir)
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			name += "/"
		}
		l.paths = append(l.paths, name)
		return nil
	})
	if err != nil {
		_ = root.Close()
		return listing{}, err
	}
	slices.Sort(l.paths)
	r.listings[dir] = l
	return l, nil
}

func (r *reader) closeListings() {
	for _, l := range r.listings {
		_ = l.root.Close()
	}
}
