package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// TestUnitScripts adds to the fleet's transcripts a hub on the database $DB, the
// chart's account $WORKER, with rights in $NS alone, and:
//
//	keep NAME [REGEXP]          put what was last printed, or its group, in a variable
//	until REGEXP COMMAND...     run a command until it prints that
//	[has:PROGRAM,OTHER]         a condition: one of them is on PATH
//	[slow]                      a condition: LOCKSTEP_TEST_SLOW is set
//	registry                    serve an OCI registry at $REGISTRY
//	listen                      take webhooks at $HOOK, and refuse the first
//	heard SECRET REGEXP         a webhook with a good signature has that body
//	build PACKAGE               build a program of this module into the folder
func TestUnitScripts(t *testing.T) {
	t.Parallel()
	params := scripts(t, "testdata/units", sandboxtest.Fleet(t), sandboxtest.FleetNamespace)
	setup, hooks := params.Setup, &inbox{}
	params.Setup = func(env *testscript.Env) error {
		h := hubtest.Start(t, hub.Config{})
		env.Vars = append(env.Vars, "LOCKSTEP_HUB="+h.URL, "DB="+h.Config.DB, "HOME="+env.WorkDir, "CLUSTER=east",
			"LOCKSTEP_TOKEN="+hubtest.AdminToken, "ADMIN="+hubtest.AdminToken)
		err := setup(env)
		env.Setenv("WORKER", grantWorker(t, env.Getenv("NS")))
		return err
	}
	add := func(name string, do func(*testscript.TestScript, []string)) {
		params.Cmds[name] = func(ts *testscript.TestScript, _ bool, args []string) { do(ts, args) }
	}
	add("keep", func(ts *testscript.TestScript, args []string) {
		found := regexp.MustCompile(append(args, `(\S+)`)[1]).FindStringSubmatch(ts.ReadFile("stdout"))
		if found == nil {
			ts.Fatalf("nothing matches")
		}
		ts.Setenv(args[0], found[1])
	})
	add("until", func(ts *testscript.TestScript, args []string) {
		poll(ts, func() bool {
			_ = ts.Exec(args[1], args[2:]...)
			return regexp.MustCompile("(?m)" + args[0]).MatchString(ts.ReadFile("stdout"))
		})
	})
	add("registry", func(ts *testscript.TestScript, _ []string) { serveRegistry(t, ts) })
	add("listen", func(ts *testscript.TestScript, _ []string) {
		server := httptest.NewServer(hooks)
		ts.Defer(server.Close)
		ts.Setenv("HOOK", server.URL)
	})
	add("heard", func(ts *testscript.TestScript, args []string) {
		poll(ts, func() bool { return regexp.MustCompile(args[1]).MatchString(hooks.signedBy(args[0])) })
	})
	add("build", func(ts *testscript.TestScript, args []string) {
		const module = "github.com/lockstep-fleet/lockstep/"
		build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", ts.MkAbs("."), module+args[0])
		if out, err := build.CombinedOutput(); err != nil {
			ts.Fatalf("%v: %s", err, out)
		}
	})
	// Where programs are required, a missing one must fail.
	params.Condition = func(condition string) (bool, error) {
		if condition == "slow" {
			return slow, nil
		}
		program, _ := strings.CutPrefix(condition, "has:")
		return findProgram(strings.Split(program, ",")...) != "" || testenv.ToolsRequired(), nil
	}
	testscript.Run(t, params)
}

func findProgram(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// poll rests for as long as a check took, which may start a command.
func poll(ts *testscript.TestScript, holds func() bool) {
	deadline := time.Now().Add(time.Minute)
	for start := time.Now(); !holds(); start = time.Now() {
		if start.After(deadline) {
			ts.Fatalf("it did not happen within a minute")
		}
		time.Sleep(100*time.Millisecond + min(time.Since(start), 300*time.Millisecond))
	}
}

func serveRegistry(t *testing.T, ts *testscript.TestScript) {
	address, config := loopbackAddress(t), filepath.Join(ts.MkAbs("."), "registry.yml")
	ts.Check(os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: %q}\n", address), 0o600))
	cmd := exec.CommandContext(t.Context(), findProgram("docker-registry", "registry"), "serve", config)
	cmd.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	ts.Check(cmd.Start())
	ts.Defer(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	ts.Setenv("REGISTRY", address)
	poll(ts, func() bool {
		response, err := http.Get("http://" + address + "/v2/")
		return err == nil && response.Body.Close() == nil
	})
}

// inbox takes webhooks.
type inbox struct {
	mu       sync.Mutex
	refused  bool
	received [][3]string
}

func (i *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if body, _ := io.ReadAll(r.Body); i.refused {
		i.received = append(i.received, [3]string{r.Header.Get("Webhook-Id") + "." + r.Header.Get("Webhook-Timestamp") + ".", string(body),
			r.Header.Get("Webhook-Signature")})
	} else {
		i.refused = true
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (i *inbox) signedBy(secret string) (bodies string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	for _, r := range i.received {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(r[0] + r[1]))
		if r[2] == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			bodies += r[1]
		}
	}
	return bodies
}
