//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSweep_RemovesOnlyAbandonedTemporaryFolders(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	stays := map[string]bool{}
	for _, c := range []struct {
		dir            string
		age            time.Duration
		running, stays bool
	}{
		{age: time.Hour, running: true, stays: true},
		{age: time.Second, stays: true},
		{age: time.Hour, dir: filepath.Join(os.TempDir(), temporaryPrefix+"chosen"), stays: true},
		{age: time.Hour},
	} {
		f, err := claimFolder(c.dir)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.lock.Close() })
		if !c.running {
			_ = f.lock.Close()
		}
		if err := os.Chtimes(f.path, time.Time{}, time.Now().Add(-c.age)); err != nil {
			t.Fatal(err)
		}
		stays[f.path] = c.stays
	}

	if _, err := temporaryFolder(); err != nil {
		t.Fatal(err)
	}
	for path, want := range stays {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: got error %v, but want it to stay: %t", path, err, want)
		}
	}
}
