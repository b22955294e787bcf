package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestFileFollowsLinks(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	root := top + "/root"
	err := errors.Join(os.MkdirAll(root+"/a", 0o700), os.MkdirAll(root+"-other/b", 0o700), os.Symlink("a", root+"/in"),
		os.Symlink("../root-other/b", root+"/out"), os.Symlink("../missing", root+"/dangling"))
	if err != nil {
		t.Fatal(err)
	}
	current.Store(&state{root: root})
	defer current.Store(nil)
	for path, want := range map[string]error{
		"": nil, "/a": nil, "/in": nil, "/a/missing/too": fs.ErrNotExist, "/missing/../../root-other": fs.ErrNotExist,
		"-other": errOutside, "/..": errOutside, "/../missing": errOutside, "/out": errOutside, "/out/..": errOutside,
		"/out/missing": errOutside, "/dangling": errOutside,
	} {
		if got := File(root + path); !errors.Is(got, want) {
			t.Errorf("root%s: got %v, want %v", path, got, want)
		}
	}
}
