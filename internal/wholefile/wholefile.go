// Package wholefile reads a file up to a limit, and writes one that appears whole or not at all,
// whenever the process is stopped. It imports only confine and the standard library.
package wholefile

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/lockstep-fleet/lockstep/internal/confine"
)

// Write puts what fill writes in the place of path, durably. Only the owner can read
// the file, unless fill changes its mode. A link at path is replaced, not followed.
func Write(path string, fill func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".lockstep-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	} else if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	// Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}

// WriteBytes is [Write] for data that is at hand.
func WriteBytes(path string, data []byte, mode os.FileMode) error {
	return Write(path, func(file *os.File) error {
		if _, err := file.Write(data); err != nil {
			return err
		}
		return file.Chmod(mode)
	})
}

// Read returns at most one byte more than limit, by which a caller tells a file that is too long.
func Read(path string, limit int64) ([]byte, error) {
	if err := confine.File(path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
