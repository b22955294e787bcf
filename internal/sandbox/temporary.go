package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

const temporaryPrefix = "lockstep-sandbox-"

// temporaryFolder makes a marked folder for a sandbox that was given none.
func temporaryFolder() (string, error) {
	sweep()
	dir, err := os.MkdirTemp("", temporaryPrefix)
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, markerName), []byte(madeByUs+temporaryNote), 0o600)
}

// temporaryNote tells these folders from a --dir that happens to be named like one.
const temporaryNote = "It is temporary.\n"

// sweep removes the folders of tests that were killed or that panicked. etcd
// reserves over 100 MB in each, so they would soon fill a disk. Whatever it
// cannot remove is no reason not to start.
func sweep() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), temporaryPrefix) {
			continue
		}
		// A young folder's owner may be about to lock it.
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		f, err := folderAt(filepath.Join(os.TempDir(), entry.Name()))
		if err != nil || !strings.HasSuffix(f.note(), temporaryNote) {
			continue
		}
		if locked, _ := f.tryLock(); locked {
			_ = f.remove()
		}
	}
}
