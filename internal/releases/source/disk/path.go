package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/lockstep-fleet/lockstep/internal/confine"
)

// A record has one of these for each entry on the way to a path. That of a link is followed by its target.
const (
	aFolder = "folder"
	aFile   = "file"
	aLink   = "link to "

	maxLinks = 255
)

// RealPath is absolute, and has no links.
func (d *Disk) RealPath(path string) (string, error) {
	if d != nil {
		real, _, err := d.follow(path)
		return real, err
	}
	// Links are resolved before joining, since ".." in a linked working folder
	// leads somewhere else than its spelling suggests.
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	wd, err := os.Getwd()
	if err == nil {
		wd, err = filepath.EvalSymlinks(wd)
	}
	return filepath.Join(wd, path), err
}

// IsFolder fails for a path that leads nowhere.
func (d *Disk) IsFolder(path string) (bool, error) {
	if d != nil {
		_, kind, err := d.follow(path)
		return kind == aFolder, err
	}
	info, err := confine.Stat(path)
	return err == nil && info.IsDir(), err
}

// IsFile reports anything that exists and is no folder.
func (d *Disk) IsFile(path string) bool {
	folder, err := d.IsFolder(path)
	return err == nil && !folder
}

// follow goes entry by entry, so that the record also answers for other spellings of the path.
func (d *Disk) follow(path string) (real, kind string, _ error) {
	if !strings.HasPrefix(path, "/") {
		wd, err := d.Ask("working folder", func() ([]byte, error) {
			wd, err := os.Getwd()
			return []byte(wd), err
		})
		if err != nil {
			return "", "", err
		}
		path = string(wd) + "/" + path
	}
	real, kind = "/", aFolder
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(real, name)
		if kind != aFolder {
			return "", "", syscall.ENOTDIR
		} else if name == "" || name == "." || name == ".." {
			real = next
			continue
		}
		entry, err := d.entry(next)
		target, isLink := strings.CutPrefix(entry, aLink)
		switch {
		case err != nil:
			return "", "", err
		case !isLink:
			real, kind = next, entry
			continue
		case links == maxLinks || len(target) > 4096:
			return "", "", errors.New("too many links")
		case strings.HasPrefix(target, "/"):
			real = "/"
		}
		links, path = links+1, target+"/"+path
	}
	return real, kind, nil
}

func (d *Disk) entry(path string) (string, error) {
	if kind, found := d.get("entry " + path); found {
		return string(kind), nil
	} else if d.replays {
		return "", &fs.PathError{Op: "lstat", Path: path, Err: syscall.ENOENT}
	}
	info, err := os.Lstat(path)
	kind := aFile
	switch {
	case err != nil:
	case info.IsDir():
		kind = aFolder
	case info.Mode()&fs.ModeSymlink != 0:
		kind, err = os.Readlink(path)
		kind = aLink + kind
	}
	if err != nil {
		return "", err
	}
	d.put("entry "+path, []byte(kind))
	return kind, nil
}
