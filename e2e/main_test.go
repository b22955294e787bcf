// Package e2e tests the lockstep command, as separate processes, on a real API
// server.
package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lockstep-fleet/lockstep/internal/cli"
	_ "github.com/lockstep-fleet/lockstep/internal/cli/startup"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops/keyservice"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

type withSandbox struct{ *testing.M }

func (m withSandbox) Run() int {
	defer browsertest.Stop()
	// The tests of the settling time ask for one.
	_ = os.Setenv("LOCKSTEP_SETTLE", "0")
	return sandboxtest.Main(m.M)
}

// TestMain puts this binary on PATH as lockstep, and as two workloads.
func TestMain(m *testing.M) {
	lockstep := func() {
		go reportUsage()
		os.Exit(cli.Main(keyservice.Unwrap))
	}
	testscript.Main(withSandbox{m}, map[string]func(){"lockstep": lockstep, "ticker": ticker, "stamper": stamper})
}

var slow = testenv.Slow()

func onlyIfSlow(t *testing.T) {
	t.Helper()
	if !slow {
		t.Skip("set LOCKSTEP_TEST_SLOW=1 to run it")
	}
}

// fixture is a namespace in the shared cluster.
type fixture struct {
	*kubetest.Cluster
	t          *testing.T
	kubeconfig string
}

func newFixture(t *testing.T) fixture {
	box := sandboxtest.Shared(t)
	return fixture{kubetest.New(t, box.Config(""), sandboxtest.Namespace(t)), t, box.Kubeconfig()}
}

// through returns a fixture whose processes' requests pass through hook.
func (f fixture) through(hook kubetest.Hook) fixture {
	f.kubeconfig = kubetest.Proxy(f.t, f.Config, hook)
	return f
}

// process is a program that a test has started.
type process struct {
	*exec.Cmd
	t *testing.T

	mu     sync.Mutex
	output bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output is standard output and standard error so far.
func (p *process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// command prepares a program in the fixture's namespace.
func (f fixture) command(stdin, program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(f.t.Context(), program, args...), t: f.t}
	if f.Namespace != "" {
		p.Args = append(p.Args, "-n", f.Namespace)
	}
	p.Env = append(os.Environ(), "KUBECONFIG="+f.kubeconfig, "KUBECACHEDIR="+f.t.TempDir())
	p.Stdin, p.Stdout, p.Stderr = strings.NewReader(stdin), p, p
	return p
}

// apply starts an apply of the release "app".
func (f fixture) apply(source string, flags ...string) *process {
	return f.command(source, "lockstep", append([]string{"apply", "app", "-"}, flags...)...).start()
}

// shortLock is for a process that is to be killed or stopped, and whose lock is left to expire.
const shortLock = "--lock-ttl=1s"

// expireLocks cuts short the locks of a process that has been killed.
func expireLocks(c *kubetest.Cluster) {
	for _, lock := range c.List("Lease") {
		c.Patch("clock", "Lease/"+lock.GetName(), "spec: {leaseDurationSeconds: 1}")
	}
}

func (f fixture) lockstep(args ...string) *process { return f.command("", "lockstep", args...).start() }

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits waits for the process, and checks its status and what it printed.
func (p *process) exits(status int, texts ...string) string {
	p.t.Helper()
	_ = p.Wait()
	if got := p.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%s exited with %d, want %d:\n%.4000s", p.Args, got, status, p.Output())
	}
	for _, text := range texts {
		if !strings.Contains(p.Output(), text) {
			p.t.Errorf("%s did not print %q:\n%.4000s", p.Args, text, p.Output())
		}
	}
	return p.Output()
}

func (p *process) await(text string) {
	p.t.Helper()
	kubetest.Eventually(p.t, "the output "+text, func() bool { return strings.Contains(p.Output(), text) })
}

func same(t *testing.T, what, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// startSandbox gives a test clusters of its own.
func startSandbox(t *testing.T, options sandbox.Options) *sandbox.Sandbox {
	testenv.Long(t)
	options.Frugal = true
	box, err := sandbox.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = box.Stop() })
	return box
}
