package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
)

// A Fetcher resolves each ref, and fetches each commit, once. It is safe for concurrent use.
type Fetcher struct {
	refs  memo.Map[Address, string]
	trees memo.Map[[3]string, *cache.Tree]
}

// A Checkout has the files of a commit.
type Checkout struct {
	Tree   *cache.Tree
	Commit string
}

// Fetch returns the commit that an address is pinned to, or else the one that its ref is at.
func (f *Fetcher) Fetch(ctx context.Context, a Address, pins *pin.Set) (Checkout, error) {
	a.Path = ""
	return pin.Fetch(pins, a.Request(), func(pinned pin.Content) (_ Checkout, _ pin.Content, err error) {
		commit := pinned.Commit
		if commit == "" {
			commit, err = f.refs.Do(ctx, a, func() (string, error) { return resolve(ctx, a) })
			if err != nil {
				return Checkout{}, pin.Content{}, err
			}
		}
		tree, err := f.trees.Do(ctx, [3]string{a.URL, commit, pinned.Digest}, func() (*cache.Tree, error) {
			return treeOf(ctx, a, commit, pinned.Digest)
		})
		if err != nil {
			return Checkout{}, pin.Content{}, err
		}
		return Checkout{tree, commit}, pin.Content{Commit: commit, Digest: tree.Digest}, nil
	})
}

func resolve(ctx context.Context, a Address) (commit string, _ error) {
	if IsCommit(strings.ToLower(a.Ref)) {
		return strings.ToLower(a.Ref), nil
	}
	// Without a repository, the settings of the one that the user is in play no part, as in the fetch.
	ref, nowhere := cmp.Or(a.Ref, "HEAD"), clone{dir: filepath.Join(os.DevNull, "none"), url: a.URL, access: a.Access}
	out, err := nowhere.run(ctx, nil, "ls-remote", "--", a.URL, ref, ref+"^{}")
	if err != nil {
		return "", noted(ctx, err)
	}
	commits := map[string]string{}
	for line := range strings.Lines(string(out)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		commits[name] = id
	}
	// This is git's own order. An annotated tag's commit is listed with a suffix.
	for _, name := range []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		if commit = cmp.Or(commits[name+"^{}"], commits[name]); IsCommit(commit) {
			return commit, nil
		}
	}
	return "", fmt.Errorf("it has no branch or tag %.80q; name one that it has, or write a commit's whole ID", ref)
}

func treeOf(ctx context.Context, a Address, commit, pinned string) (*cache.Tree, error) {
	key := "tree of " + a.Shown() + " " + commit
	if digest := string(cache.Recall(key)); pinned == "" || pinned == digest {
		if tree := cache.GetTree(digest); tree != nil {
			return tree, nil
		}
	}
	dir, err := cache.Scratch()
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	c := clone{dir: dir, url: a.URL, access: a.Access}
	if err := c.get(ctx, commit); err != nil {
		return nil, noted(ctx, err)
	}
	files, err := c.files(ctx, commit)
	if err != nil {
		return nil, err
	}
	tree, err := cache.PutTree(ctx, files)
	if err == nil {
		cache.Note(key, []byte(tree.Digest))
	}
	return tree, err
}

// create makes a repository for objects whose IDs are like the given one.
func (c clone) create(ctx context.Context, like string) error {
	format := map[int]string{40: "sha1", 64: "sha256"}[len(like)]
	_, err := c.run(ctx, nil, "init", "--quiet", "--bare", "--template=", "--object-format="+format)
	return err
}

func (c clone) get(ctx context.Context, commit string) error {
	if err := c.create(ctx, commit); err != nil {
		return err
	}
	err := c.fetch(ctx, 1, commit)
	// Some servers give a commit only with the history of a ref.
	if says(err, "unadvertised", noShallow) {
		return c.fetch(ctx, 0, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	}
	return err
}

const noShallow = "not support shallow"

func noted(ctx context.Context, err error) error {
	if isOutage(err) {
		outage.Note(ctx)
	}
	return err
}

// files lists a commit first, so that one that is too large is refused unread.
func (c clone) files(ctx context.Context, commit string) ([]cache.File, error) {
	listing, err := c.run(ctx, nil, "ls-tree", "-r", "-z", "--long", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	var files, submodules []cache.File
	var sizes []int
	var wanted []byte
	total := 0
	for line := range strings.SplitSeq(string(listing), "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // mode, type, ID, size
		switch {
		case len(fields) != 4:
		case fields[1] == "commit":
			submodules = append(submodules, cache.Refused(name, "is a submodule, which is not fetched; make its repository the source"))
		default:
			size, _ := strconv.Atoi(fields[3])
			files, sizes = append(files, cache.File{Name: name, Link: fields[0] == "120000"}), append(sizes, size)
			wanted, total = append(wanted, fields[2]+"\n"...), total+size
		}
		if total > cache.MaxTreeBytes || len(files)+len(submodules) > cache.MaxTreeFiles {
			return nil, cache.ErrLargeTree
		}
	}
	rest, err := c.output(ctx, cache.MaxTreeBytes+maxListing, wanted, "cat-file", "--batch", "--buffer")
	if err != nil {
		return nil, err
	}
	for i, size := range sizes {
		header, after, _ := bytes.Cut(rest, []byte("\n"))
		if !bytes.HasSuffix(header, []byte(" blob "+strconv.Itoa(size))) || len(after) <= size {
			return nil, fmt.Errorf("the server did not send %.200q; check the repository", files[i].Name)
		}
		files[i].Data, rest = after[:size], after[size+1:]
	}
	return append(files, submodules...), nil
}
