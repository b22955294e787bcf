package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// blockSize is about what even the smallest file takes of a disk.
const blockSize = 4 << 10

// touch records a use. In a cache that cannot be written, nothing is evicted either.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// Evict removes the entries that were used least recently, until the rest fit a limit. It spares those that
// were used after a time, since a run may be reading them.
func Evict(limit int64, spare time.Time) {
	type entry struct {
		path string
		size int64
		used time.Time
	}
	var entries []entry
	var total int64
	for _, kind := range []string{"blobs", "notes", "trees"} {
		dir, err := folder(kind)
		if err != nil {
			return
		}
		found, _ := os.ReadDir(dir)
		for _, e := range found {
			if info, err := e.Info(); err == nil {
				path := filepath.Join(dir, e.Name())
				entries = append(entries, entry{path, sizeOf(path), info.ModTime()})
				total += entries[len(entries)-1].size
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range entries {
		if total <= limit {
			return
		}
		// It may have been used since it was listed.
		if info, err := os.Lstat(e.path); err == nil && info.ModTime().Before(spare) && os.RemoveAll(e.path) == nil {
			total -= e.size
		}
	}
}

func sizeOf(path string) (size int64) {
	// What cannot be read counts for nothing.
	_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			size += max(info.Size(), blockSize)
		}
		return nil
	})
	return size
}
