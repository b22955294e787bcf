package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestDemo_KeepLeavesAllFiveJobsUntilSandboxDown(t *testing.T) {
	onlyIfSlow(t)
	t.Parallel()
	f, dir := alone(t), filepath.Join(t.TempDir(), "a box")
	down := func() *process { return f.lockstep("sandbox", "down", "--dir", dir) }
	defer func() { down().exits(0) }()
	output := f.lockstep("demo", "--keep", "--dir", dir).exits(0)
	if strings.Contains(output, "goroutine ") {
		t.Errorf("the demo printed a stack:\n%s", output)
	}
	var env map[string]string
	if err := json.Unmarshal([]byte(f.lockstep("sandbox", "env", "--dir", dir, "-o=json").exits(0)), &env); err != nil {
		t.Fatal(err)
	}
	_, ending, _ := strings.Cut(output, "All five jobs are running")
	for _, text := range []string{env["LOCKSTEP_HUB"] + "/\n", env["LOCKSTEP_TOKEN"], "lockstep sandbox env --dir '" + dir + "'",
		"lockstep sandbox down --dir '" + dir + "'"} {
		if !strings.Contains(ending, text) {
			t.Errorf("the demo does not end with %q:\n%s", text, ending)
		}
	}
	// A second is refused, and leaves the first alone.
	f.lockstep("demo", "--keep", "--dir", dir).exits(1, "already running")

	var settings []string
	for name, value := range env {
		settings = append(settings, name+"="+value)
	}
	user := newHubUser(t, settings...)
	run := func(line string) *process { return user.run(strings.Fields(line)...) }
	user.run("history", "--stack", env["LOCKSTEP_EXAMPLES"]+"/platform/lockstep.yaml").exits(0, "committed", "aborted")
	run("target list").exits(0, "east", "west", "north")
	run("machine list").exits(0, "NotBack", "(now: host-5)")
	run("rollout status gateway-v2").exits(0, "is parked")
	hub, err := hubclient.New([]string{env["LOCKSTEP_HUB"]}, login.Fixed(env["LOCKSTEP_TOKEN"]), nil)
	user.check(err)
	kubetest.Eventually(t, "the hub to know east's machines and releases", func() bool {
		var east json.RawMessage
		user.check(hub.Do(t.Context(), http.MethodGet, "/v1alpha1/clusters/east", nil, &east))
		return strings.Contains(string(east), "NotBack") && strings.Contains(string(east), `"shop"`)
	})

	// What it suggests works, so each job's processes have outlived the demo's own.
	tried := 0
	for line := range strings.Lines(ending) {
		if strings.Contains(line, "  # ") {
			shell := f.command("", "sh", "-c", line)
			shell.Env, tried = user.env, tried+1
			shell.start().exits(0)
		}
	}
	if tried != 5 {
		t.Errorf("the demo suggests %d commands, want one for each job", tried)
	}
	run("rollout status gateway-v2 --wait").exits(0, "is committed")
	run("lease get ticker -n failover").exits(0, "east")
	run("machine reboot host-2").exits(0, "Rebooted")
	run("seat send ops/watcher cart? --wait").exits(0, "scaled to 5 by hand")

	// Every process of the demo's has its folder in its command line or its environment.
	left := func() (commands []string) {
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, process := range all {
			command, _ := os.ReadFile(process + "/cmdline")
			if env, _ := os.ReadFile(process + "/environ"); strings.Contains(string(command)+string(env), dir) {
				commands = append(commands, string(command))
			}
		}
		return commands
	}
	if running := strings.Join(left(), "\n"); strings.Count(running, "\x00daemon\x00") != 4 || !strings.Contains(running, "\x00worker\x00") {
		t.Errorf("these are running:\n%q", running)
	}
	down().exits(0, "The sandbox is down.")
	kubetest.Eventually(t, "every process to end", func() bool { return len(left()) == 0 })
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the folder is still there: %v", err)
	}
}
