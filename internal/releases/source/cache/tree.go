package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

// docs/reference/release-limits.md states these limits on a tree.
const (
	MaxTreeBytes = 256 << 20
	MaxTreeFiles = 100_000
)

// ErrLargeTree refuses a tree over the limits.
var ErrLargeTree = fmt.Errorf("its files pass the limit of %d MiB or of 100,000 files; publish the source by itself", MaxTreeBytes>>20)

// refusedMark starts the target of a link that stands for an entry which cannot be used. The link leads nowhere,
// so that the entry harms only a source that has it.
const refusedMark = "lockstep-refuses: "

// A File is an entry of a tree, with slashes in its name.
type File struct {
	Name string
	// Data is the target, if this is a link.
	Data []byte
	Link bool
}

// Refused returns an entry that cannot be used. why follows its name in a message.
func Refused(name, why string) File { return File{name, []byte(refusedMark + why), true} }

// A Tree is a folder in the cache, in which no link leads outside. Nobody may write to it.
type Tree struct {
	// Dir is a real path. Digest covers the names and content of the files and links.
	Dir, Digest string
	refused     []File
}

// A listing is a tree without its content. Lock files hold its digest, so its form must never change.
type listing struct {
	lines   []string
	refused []File
}

func (l *listing) add(f File) {
	kind := "file"
	if f.Link {
		kind = "link"
	}
	l.lines = append(l.lines, fmt.Sprintf("%s\x00%s %x\n", f.Name, kind, sha256.Sum256(f.Data)))
	if f.Link && strings.HasPrefix(string(f.Data), refusedMark) {
		l.refused = append(l.refused, f)
	}
}

func (l *listing) digest() string {
	slices.Sort(l.lines)
	return Digest([]byte(strings.Join(l.lines, "")))
}

// GetTree returns the tree that has a digest, or nil.
func GetTree(digest string) *Tree {
	dir, err := place("trees", digest)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil
	}
	touch(dir)
	var l listing
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		f, err := readEntry(dir, name, entry.Type())
		l.add(f)
		return err
	})
	if err != nil || l.digest() != digest {
		return nil
	}
	return &Tree{dir, digest, l.refused}
}

func readEntry(dir, name string, mode fs.FileMode) (File, error) {
	if mode.IsRegular() {
		data, err := wholefile.Read(filepath.Join(dir, name), MaxTreeBytes)
		return File{Name: name, Data: data}, err
	}
	target, err := os.Readlink(filepath.Join(dir, name))
	return File{name, []byte(filepath.ToSlash(target)), true}, err
}

// PutTree keeps files as a tree. It may change the slice.
func PutTree(ctx context.Context, files []File) (*Tree, error) {
	var l listing
	for i, f := range files {
		if _, err := filepath.Localize(f.Name); err != nil || f.Name == "." {
			return nil, fmt.Errorf("its entry %.200q lies outside its folder, or has a name that this system does not allow", f.Name)
		}
		if f.Link {
			files[i], _ = Confine(f)
		}
		l.add(files[i])
	}
	digest := l.digest()
	dir, err := place("trees", digest)
	if err != nil {
		return nil, err
	}
	if tree := GetTree(digest); tree != nil {
		return tree, nil
	}
	// Without the lock, a run that found the tree missing could remove the one that another is reading.
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, unusable(err)
	}
	defer func() { _ = lock.Close() }()
	if tree := GetTree(digest); tree != nil {
		return tree, nil
	}
	if err := install(files, dir); err != nil {
		return nil, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	return &Tree{dir, digest, l.refused}, err
}

// Confine returns what to write in place of a link, and whether that leads to a place in the tree. It judges by spelling.
// That is sound because a clean target climbs only at its start, if the caller puts no link below another.
func Confine(link File) (_ File, inside bool) {
	target := path.Clean(string(link.Data))
	if path.IsAbs(target) || strings.ContainsAny(target, "\\\x00") || filepath.VolumeName(target) != "" ||
		!fs.ValidPath(path.Join(path.Dir(link.Name), target)) {
		return Refused(link.Name, "is a link that leads outside the source; put the file itself there"), false
	}
	return File{link.Name, []byte(target), true}, true
}

func install(files []File, dir string) error {
	scratch, err := Scratch()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	switch err := writeFiles(files, scratch); {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("it has two entries of one name (%w); remove one", err)
	case err != nil:
		return unusable(err)
	}
	if err := os.RemoveAll(dir); err != nil {
		return unusable(err)
	}
	if err := os.Rename(scratch, dir); err != nil {
		return unusable(err)
	}
	return nil
}

func writeFiles(files []File, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	// Folders come first, so that a link can take the place of none.
	for _, f := range files {
		if err := root.MkdirAll(path.Dir(f.Name), 0o700); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := writeFile(root, f); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(root *os.Root, f File) error {
	if f.Link {
		return root.Symlink(string(f.Data), f.Name)
	}
	file, err := root.OpenFile(f.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(f.Data)
	return errors.Join(err, file.Close())
}

// Locate returns where a path of the tree is on the disk. It refuses one that has an entry which cannot be used.
func (t *Tree) Locate(name string) (string, error) {
	name = path.Clean("./" + filepath.ToSlash(name))
	if _, err := filepath.Localize(name); err != nil {
		return "", fmt.Errorf("the path %.200q leads outside the source; give one from its top", name)
	}
	located := filepath.Join(t.Dir, name)
	real, missing := filepath.EvalSymlinks(located)
	if missing != nil {
		real = located
	}
	for _, f := range t.refused {
		entry := filepath.Join(t.Dir, f.Name)
		below, inside := strings.CutPrefix(filepath.ToSlash(entry), filepath.ToSlash(real)+"/")
		// Hidden entries are no part of a source.
		if inside && !strings.Contains("/"+below, "/.") || strings.HasPrefix(name+"/", f.Name+"/") {
			return "", fmt.Errorf("%.200q %s", f.Name, strings.TrimPrefix(string(f.Data), refusedMark))
		}
	}
	if missing != nil {
		return "", fmt.Errorf("it has no path %.200q (%w); correct the path", name, textfile.WithoutPath(missing))
	}
	return located, nil
}
