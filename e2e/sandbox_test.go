package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
)

// alone returns a fixture without a cluster.
func alone(t *testing.T) fixture {
	// Any installing of the programs happens here, and not in the test proper.
	sandboxtest.Shared(t)
	return fixture{&kubetest.Cluster{}, t, os.DevNull}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	p, scratch := alone(t).command("", "lockstep", "demo"), t.TempDir()
	p.Env = append(p.Env, "TMPDIR="+scratch)
	output := p.start().exits(0)
	rest := output
	for _, text := range []string{
		"simulated", "needs: [certs, database]", "shop in east: in place", "gateway in east: in place", "4 releases installed",
		"+    values: {maxConnections: 200}", `"100" -> "200"`,
		"wave prod failed on shop@north", `"search-key" not found`, "platform is back at stack revision 1 everywhere", "No drift",
		"shop in east: in place", "$ kill -9", "has stopped, and a decision is owed", "Recovered stack revision 3: it is reverted",
		"2 releases changed, 2 unchanged", "PersistentVolumeClaim", "platform is uninstalled from 3 clusters",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("the demo does not go on to %q:\n%s", text, output)
		}
	}
	if strings.Contains(output, "example-key") {
		t.Errorf("the demo shows a Secret:\n%s", output)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

func TestDemoOfFailover(t *testing.T) {
	onlyIfSlow(t)
	t.Parallel()
	p, scratch := alone(t).command("", "lockstep", "demo", "failover"), t.TempDir()
	p.Env = append(p.Env, "TMPDIR="+scratch)
	output := p.start().exits(0, "lease.handoff", "lease.expire")
	if !regexp.MustCompile(`(?s)east: working with token 1.*east: stopped.*west: working with token 2.*west: stopped.*east: ` +
		`working with token 3`).MatchString(output) {
		t.Errorf("the workload did not move twice, stopping first:\n%s", output)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

func TestSandboxCommands(t *testing.T) {
	t.Parallel()
	f, dir := alone(t), filepath.Join(t.TempDir(), "box")
	down := f.command("", "lockstep", "sandbox", "down", "--dir", dir)
	defer func() {
		down.start().exits(0)
		f.lockstep("sandbox", "env", "--dir", dir).exits(1)
	}()
	f.lockstep("sandbox", "up", "--clusters", "east,west", "--hub", "--dir", dir).exits(0, "export KUBECONFIG=", "export LOCKSTEP_HUB=")
	var env map[string]string
	if err := json.Unmarshal([]byte(f.lockstep("sandbox", "env", "--dir", dir, "-o=json").exits(0)), &env); err != nil {
		t.Fatal(err)
	}
	f.kubeconfig = env["KUBECONFIG"]

	// Its operators take leases from its hub.
	f.lockstep("apply", "ticker", "../examples/failover", "-n", "failover", "--context", "west").exits(0)
	leases := hubtest.Client(t, env["LOCKSTEP_TOKEN"], env["LOCKSTEP_HUB"])
	kubetest.Eventually(t, "west to hold the lease", func() bool {
		found, _ := leases.Get(t.Context(), "failover", "ticker")
		return found.Holder == "west"
	})

	f.apply(kubetest.Deployment("web", "web"), "--context", "west").exits(0)
	f.lockstep("status", "app", "--context", "west").exits(0, "1 of 1 object healthy")
	f.lockstep("status", "app", "--context", "east").exits(1, "release not found")
}
