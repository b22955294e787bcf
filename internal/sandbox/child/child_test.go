//go:build unix

package child_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
)

// family is a shell with a child of its own. Both hold the pipe, so it ends only
// when both have died.
func family(pipe *os.File) *exec.Cmd {
	cmd := exec.Command("sh", "-c", "sleep 30 & echo up >&3; wait")
	cmd.ExtraFiles = []*os.File{pipe}
	return cmd
}

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "as-parent" {
		fmt.Println(must(child.Start(family(os.NewFile(3, "pipe")), os.DevNull)).ExitCode())
		return
	}
	os.Exit(m.Run())
}

func wantDeath(t *testing.T, start func(pipe *os.File) (kill func())) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	kill := start(w)
	_ = w.Close()
	_ = r.SetDeadline(time.Now().Add(10 * time.Second))
	must(bufio.NewReader(r).ReadString('\n'))
	kill()
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("a process survived: %v", err)
	}
}

func TestKill_EndsDescendants(t *testing.T) {
	wantDeath(t, func(pipe *os.File) func() { return must(child.Start(family(pipe), os.DevNull)).Kill })
}

func TestStart_NothingSurvivesAKilledParent(t *testing.T) {
	wantDeath(t, func(pipe *os.File) func() {
		parent := exec.Command(must(os.Executable()), "as-parent")
		parent.ExtraFiles = []*os.File{pipe}
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
		return func() {
			_ = parent.Process.Kill()
			_ = parent.Wait()
		}
	})
}

func TestStart_OutlivesTheCallersThread(t *testing.T) {
	// Twice, because the runtime spares the main thread.
	for range 2 {
		started := make(chan *child.Process)
		go func() {
			runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
			started <- must(child.Start(exec.Command("sh", "-c", "sleep 0.2; exit 5"), os.DevNull))
		}()
		if code := (<-started).ExitCode(); code != 5 {
			t.Errorf("exited %d, want 5", code)
		}
	}
}

func TestFailure_ShowsTheSignalAndTheEndOfTheLog(t *testing.T) {
	p := must(child.Start(exec.Command("sh", "-c", "seq 5000; kill -s TERM $$"), filepath.Join(t.TempDir(), "log")))
	want := "it exited with status 143; its log ends:"
	for i := 4986; i <= 5000; i++ {
		want += fmt.Sprint("\n  ", i)
	}
	if got := p.Failure("it").Error(); got != want {
		t.Errorf("got %q", got)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
