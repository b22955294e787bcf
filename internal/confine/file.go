package confine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var errOutside = errors.New("it leads outside the checkout, which a preview may not leave")

// File returns an [fs.PathError] for a path that must not be opened. It does not tell whether something outside exists.
func File(path string) error {
	s := current.Load()
	if s == nil {
		return nil
	}
	const separator = string(filepath.Separator)
	// To clean the path would change what ".." means after a link.
	rest := path
	if !filepath.IsAbs(rest) {
		wd, _ := os.Getwd()
		rest = wd + separator + rest
	}
	cause := error(nil)
	for {
		real, err := filepath.EvalSymlinks(rest)
		if err == nil && strings.HasPrefix(real+separator, s.root+separator) {
			break
		}
		// The system can follow some links that lead to no path, such as those to a process's pipes.
		_, missing := os.Lstat(rest)
		last := strings.LastIndex(rest, separator)
		if missing == nil || last <= 0 {
			cause = errOutside
			break
		}
		cause, rest = errors.Unwrap(missing), rest[:last]
	}
	if cause != nil {
		return &fs.PathError{Op: "open", Path: path, Err: cause}
	}
	return nil
}

// Stat is [os.Stat], for a path that [File] allows.
func Stat(path string) (fs.FileInfo, error) {
	if err := File(path); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

// KeyFiles checks the files of a TLS connection, which may also be those that the trusted input names, wherever they are.
// In a confined process it returns a digest of them, for [Allows].
func KeyFiles(paths ...string) (digest string, _ error) {
	for _, path := range paths {
		if !Active() || path == "" {
			continue
		}
		if err := File(path); err != nil && !Allows("key file", path) {
			return "", err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		digest += fmt.Sprintf("%x ", sha256.Sum256(data))
	}
	return digest, nil
}
