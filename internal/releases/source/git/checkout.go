package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
)

const (
	modeProgram, modeLink, modeSubmodule = "100755", "120000", "160000"
	maxLinkTarget                        = 4096
)

// An entry is a file, a link or a submodule of a tree.
type entry struct {
	name, mode, id string
	size           int64
}

// A folder is one that the mirror checks out into. It writes the files itself, so no attribute, filter or hook has a part.
type folder struct {
	dir     string
	written map[string]written
	// modules are the submodules of the last two checkouts, by URL and commit. Their repositories are in store.
	modules   map[[2]string]*module
	store     string
	checkouts int
}

// written has what tells a file that is still as it was left.
type written struct {
	entry
	perm     fs.FileMode
	modified time.Time
}

// Checkout makes a folder hold a commit's files, with those of its submodules, and no others. It writes only those that
// differ, and none unless the commit is signed as it must be. Calls for one folder must not overlap.
func (m *Mirror) Checkout(ctx context.Context, commit, dir string) error {
	m.reading.RLock()
	defer m.reading.RUnlock()
	if err := m.verify(ctx, commit); err != nil {
		return err
	}
	top, err := m.top(ctx, commit)
	if err != nil {
		return err
	}
	m.remember(commit)
	return m.fill(ctx, dir, top, nil)
}

func (m *Mirror) top(ctx context.Context, commit string) (*module, error) {
	c := m.local()
	c.url = m.Address.URL
	return obtaining(ctx, m, commit, func() (*module, error) { return readModule(ctx, c, commit) })
}

// fill takes submodules only from the URLs that trusted has, unless that is nil.
func (m *Mirror) fill(ctx context.Context, dir string, top, trusted *module) error {
	f, err := m.folderAt(dir)
	if err != nil {
		return outage.Mark(err)
	}
	defer f.dropModules()
	tree := &flatTree{mirror: m, folder: f}
	if trusted != nil && len(top.urls) > 0 {
		if err := tree.add(ctx, trusted, "", 0); err != nil {
			return err
		}
		tree = &flatTree{mirror: m, folder: f, allowed: append([]string{}, tree.urls...)}
	}
	if err := tree.add(ctx, top, "", 0); err != nil {
		return err
	}
	err = f.write(ctx, tree.parts)
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("the commit has two entries of one name (%w); remove one", err)
	case errors.Is(err, syscall.ENOSPC):
		return outage.Mark(err)
	}
	return err
}

// folderAt also forgets those that have been removed.
func (m *Mirror) folderAt(dir string) (*folder, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for other, f := range m.folders {
		if other != dir && !exists(other) {
			delete(m.folders, other)
			_ = os.RemoveAll(f.store)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil || m.folders[dir] != nil {
		return m.folders[dir], err
	}
	store, err := os.MkdirTemp(m.Dir, "submodules-")
	if err != nil {
		return nil, err
	}
	if m.folders == nil {
		m.folders = map[string]*folder{}
	}
	m.folders[dir] = &folder{dir: dir, store: store, modules: map[[2]string]*module{}}
	return m.folders[dir], nil
}

func (f *folder) write(ctx context.Context, parts []part) error {
	files, folders := map[string]entry{}, map[string]bool{}
	for _, p := range parts {
		for _, e := range p.files {
			if _, again := files[e.name]; again {
				return &fs.PathError{Op: "write", Path: e.name, Err: fs.ErrExist}
			}
			files[e.name] = e
			for dir := path.Dir(e.name); dir != "." && !folders[dir]; dir = path.Dir(dir) {
				folders[dir] = true
			}
		}
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := f.clean(files, folders); err != nil {
		return err
	}
	// Folders come first, and each must be new, so that nothing is written through a link.
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		if err := root.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	for _, p := range parts {
		missing := slices.DeleteFunc(p.files, func(e entry) bool { return f.written[e.name].entry == e })
		err := p.from.readBlobs(ctx, missing, func(e entry, content io.Reader) error { return f.create(root, e, content) })
		if err != nil {
			return err
		}
	}
	return nil
}

// clean removes all that is not wanted as it is, whoever has put it there. It leaves in folders those that are yet to be made.
func (f *folder) clean(files map[string]entry, folders map[string]bool) error {
	before := f.written
	f.written = make(map[string]written, len(files))
	return filepath.WalkDir(f.dir, func(place string, found fs.DirEntry, err error) error {
		if err != nil || place == f.dir {
			return err
		}
		name, _ := filepath.Rel(f.dir, place) // The place is in the folder.
		name = filepath.ToSlash(name)
		if found.IsDir() && folders[name] {
			delete(folders, name)
			return nil
		}
		info, err := found.Info()
		if w, known := before[name]; err == nil && known && w.entry == files[name] && w.perm == info.Mode() && w.modified.Equal(info.ModTime()) {
			f.written[w.name] = w
			return nil
		}
		if err := os.RemoveAll(place); err != nil || !found.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func (f *folder) create(root *os.Root, e entry, content io.Reader) error {
	write := writeFile
	if e.mode == modeLink {
		write = writeLink
	}
	if err := write(root, e, content); err != nil {
		return err
	}
	info, err := root.Lstat(e.name)
	if err == nil {
		f.written[e.name] = written{e, info.Mode(), info.ModTime()}
	}
	return err
}

func writeFile(root *os.Root, e entry, content io.Reader) error {
	perm := fs.FileMode(0o600)
	if e.mode == modeProgram {
		perm = 0o700
	}
	file, err := root.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, e.size)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	// It is dated back, so that a change within the same tick of the clock shows too.
	return root.Chtimes(e.name, time.Time{}, time.Now().Add(-2*time.Second))
}

func writeLink(root *os.Root, e entry, content io.Reader) error {
	target, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
	if err != nil {
		return err
	}
	link, inside := cache.Confine(cache.File{Name: e.name, Data: target, Link: true})
	if !inside || e.size > maxLinkTarget {
		return fmt.Errorf("%.200q is a link that leads out of the repository; put the file itself there", e.name)
	}
	return root.Symlink(string(link.Data), e.name)
}

// readBlobs has one process read them all, and holds none in memory. take must read each to its end.
func (c clone) readBlobs(ctx context.Context, entries []entry, take func(entry, io.Reader) error) error {
	if len(entries) == 0 {
		return nil
	}
	var ids []byte
	for _, e := range entries {
		ids = append(ids, e.id+"\n"...)
	}
	out, in := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		in.CloseWithError(c.stream(ctx, ids, in, "cat-file", "--batch", "--buffer"))
	}()
	defer func() {
		_ = out.Close()
		<-done
	}()
	blobs := bufio.NewReader(out)
	for _, e := range entries {
		header, err := blobs.ReadString('\n')
		if err != nil {
			return err
		} else if header != e.id+" blob "+strconv.FormatInt(e.size, 10)+"\n" {
			return fmt.Errorf("the server did not send %.200q; check the repository", e.name)
		}
		if err := take(e, io.LimitReader(blobs, e.size)); err != nil {
			return err
		}
		if _, err := blobs.Discard(1); err != nil {
			return err
		}
	}
	return nil
}

var errLargeCheckout = fmt.Errorf("the commit passes the limit of %d MiB or of 100,000 files, with its submodules; "+
	"keep the stack in a smaller repository", cache.MaxTreeBytes>>20)

// list has folders printed too, or a tree of countless empty ones would never reach a limit.
func (c clone) list(ctx context.Context, tree string) (entries []entry, _ error) {
	listing, err := c.run(ctx, nil, "ls-tree", "-r", "-t", "-z", "--long", "--full-tree", tree)
	if errors.Is(err, cache.ErrLargeTree) {
		return nil, errLargeCheckout
	}
	for line := range strings.SplitSeq(string(listing), "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // mode, type, ID, size
		if len(fields) != 4 || fields[1] == "tree" {
			continue
		}
		if _, err := filepath.Localize(name); err != nil || name == "." || strings.Contains("/"+strings.ToLower(name)+"/", "/.git/") {
			return nil, fmt.Errorf("the commit has an entry with the name %.200q, which a checkout cannot have; remove it", name)
		} else if len(entries) == cache.MaxTreeFiles {
			return nil, errLargeCheckout
		}
		size, _ := strconv.ParseInt(fields[3], 10, 64)
		entries = append(entries, entry{name, fields[0], fields[2], size})
	}
	return entries, err
}
