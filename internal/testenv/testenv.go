// Package testenv decides whether a test can run here. Only tests and their helpers may
// import it, and it imports nothing else of Lockstep.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Long skips a test under -short: one that starts a cluster, a server or a browser, or that takes seconds.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes too long for -short")
	}
}

// Slow reports whether to run what would take the checks past their time.
func Slow() bool { return os.Getenv("LOCKSTEP_TEST_SLOW") != "" }

// Sample returns all if [Slow], and otherwise the part that stands for it.
func Sample[T any](part, all T) T {
	if Slow() {
		return all
	}
	return part
}

// ToolsRequired reports whether a missing program fails a test, which it otherwise skips.
func ToolsRequired() bool {
	return os.Getenv("LOCKSTEP_TEST_REQUIRE_TOOLS") != "" || os.Getenv("CI") == "true"
}

// Need ends a test if err says that a tool is missing.
func Need(t testing.TB, tool string, err error) {
	t.Helper()
	if err != nil && ToolsRequired() {
		t.Fatalf("this run requires %s: %v", tool, err)
	} else if err != nil {
		t.Skipf("this test needs %s: %v", tool, err)
	}
}

// Program returns the path of the first of some programs that is on PATH. See [Need].
func Program(t testing.TB, names ...string) (path string) {
	t.Helper()
	var err error
	for _, name := range names {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	Need(t, strings.Join(names, " or "), err)
	return path
}

// Corpus returns an absolute path among the real manifests in ../shared/corpus, beside the
// checkout. Without them it skips the test, or fails it under CI=true.
func Corpus(t testing.TB, path string) string {
	t.Helper()
	corpus := filepath.Join(moduleRoot(t), "..", "shared", "corpus")
	if _, err := os.Stat(corpus); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs the corpus: %v", err)
	} else if err != nil {
		t.Skipf("this test needs the corpus: %v", err)
	}
	return filepath.Join(corpus, path)
}

func moduleRoot(t testing.TB) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod is above the test's folder: %v", err)
	return ""
}
