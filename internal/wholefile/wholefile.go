// Package wholefile writes a file that appears whole or not at all, whenever the
// process is stopped. It imports only the standard library.
package wholefile

import (
	"cmp"
	"os"
	"path/filepath"
)

// Write puts what fill writes in the place of path, durably. Only the owner can read
// the file, unless fill changes its mode. A link at path is replaced, not followed.
func Write(path string, fill func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".lockstep-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := cmp.Or(fill(file), file.Sync(), file.Close()); err != nil {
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
