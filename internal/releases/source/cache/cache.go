// Package cache keeps what was downloaded, by digest, in the user's cache folder. An entry appears whole or
// not at all, and is checked whenever it is read, so one that is damaged is only a miss.
package cache

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

const (
	// maxEntry is above the limit of every download.
	maxEntry = 128 << 20
	// abandonedAfter is the age at which a scratch folder is taken for that of a killed run.
	abandonedAfter = 24 * time.Hour
)

// IsDigest reports a SHA-256 digest in the form that [Digest] gives.
var IsDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString

// Digest names data.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// folder makes one of the cache's folders. Only the user can read it, since sources may be private.
func folder(kind string) (string, error) {
	home, err := os.UserCacheDir()
	if err != nil {
		return "", unusable(err)
	}
	dir := filepath.Join(home, "lockstep", "sources", kind)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", unusable(err)
	}
	return dir, nil
}

func unusable(err error) error {
	return fmt.Errorf("cannot write to the cache: %w; make room, or set XDG_CACHE_HOME or HOME to a folder that can be written", err)
}

func place(kind, digest string) (string, error) {
	if !IsDigest(digest) {
		return "", fmt.Errorf("%.80q is not a SHA-256 digest", digest)
	}
	dir, err := folder(kind)
	return filepath.Join(dir, strings.TrimPrefix(digest, "sha256:")), err
}

func read(kind, digest string) ([]byte, bool) {
	path, err := place(kind, digest)
	if err != nil {
		return nil, false
	}
	touch(path)
	data, err := wholefile.Read(path, maxEntry)
	return data, err == nil
}

// write may fail unnoticed: the caller has the data, and the next run downloads it again.
func write(kind, digest string, data []byte) {
	if kept, found := read(kind, digest); found && bytes.Equal(kept, data) {
		return
	}
	if path, err := place(kind, digest); err == nil {
		_ = wholefile.WriteBytes(path, data, 0o600)
	}
}

// Get returns the data that has a digest.
func Get(digest string) (data []byte, found bool) {
	data, found = read("blobs", digest)
	if !found || Digest(data) != digest {
		return nil, false
	}
	return data, true
}

// Put keeps data, and returns its digest.
func Put(data []byte) string {
	digest := Digest(data)
	write("blobs", digest, data)
	return digest
}

// Note keeps data that has no digest to be found by, such as a signature.
func Note(key string, data []byte) { write("notes", Digest([]byte(key)), data) }

// Recall returns what [Note] kept, or nothing. The caller must check it.
func Recall(key string) []byte {
	data, _ := read("notes", Digest([]byte(key)))
	return data
}

// Scratch makes a folder for the caller to remove, and removes those that killed runs have left.
func Scratch() (string, error) {
	dir, err := folder("scratch")
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	made, err := os.MkdirTemp(dir, "")
	if err != nil {
		return "", unusable(err)
	}
	return filepath.EvalSymlinks(made)
}
