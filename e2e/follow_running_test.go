package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// A receiver keeps the notifications that it is sent. At the path /down it fails them.
type receiver struct {
	*httptest.Server
	t   *testing.T
	mu  sync.Mutex
	got []notification
}

type notification struct {
	header http.Header
	body   string
}

func newReceiver(t *testing.T) *receiver {
	in := &receiver{t: t}
	in.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.HasPrefix(r.URL.Path, "/down") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.got = append(in.got, notification{r.Header, r.URL.Path[:min(len(r.URL.Path), 4)] + " " + string(body)})
	}))
	t.Cleanup(func() {
		in.Close()
		if t.Failed() {
			t.Log(in.got)
		}
	})
	return in
}

// await returns the first that has all the texts. Its body comes after the start of its path.
func (in *receiver) await(texts ...string) (found notification) {
	in.t.Helper()
	kubetest.Eventually(in.t, fmt.Sprint("a notification with ", texts), func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		for _, found = range in.got {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(found.body, text) }) {
				return true
			}
		}
		return false
	})
	return found
}

// ask gets a path at the address of a flag, and returns the status and the body.
func (p follower) ask(flag, path, token string) string {
	p.t.Helper()
	p.await("for=" + flag)
	_, port, _ := strings.Cut(regexp.MustCompile(`address=(\S+) for=` + flag).FindStringSubmatch(p.Output())[1], ":")
	request, _ := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://127.0.0.1:"+port+path, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (p follower) answers(path, token, text string) {
	p.t.Helper()
	kubetest.Eventually(p.t, path+" to have "+text, func() bool { return strings.Contains(p.ask("--listen", path, token), text) })
}

func TestFollow_NotifiesAndIsWatched(t *testing.T) {
	const key = "0123456789abcdef"
	f, heard, secrets := newFollowed(t), newReceiver(t), t.TempDir()
	store := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(secrets, name), []byte(text+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf(" --%s-file=%s", name, filepath.Join(secrets, name))
	}
	none := f.commit("a=1")
	p := f.follow("--listen=127.0.0.1:0" + store("metrics-token", "one") + store("slack-url", heard.URL+"/down") +
		store("notify-url", heard.URL+"/old") + store("notify-secret", key))
	p.says("refused", none)
	p.answers("/healthz", "", "200 ok")
	same(t, "readiness with no stack", "503", p.ask("--listen", "/readyz", "")[:3])

	f.lists(eastOnly, "a")
	first := f.commit("")
	told := heard.await("/old", `"commit.committed"`, first, `"author":"Ada"`)
	mac := hmac.New(sha256.New, []byte(key))
	_, _ = fmt.Fprintf(mac, "%s.%s.%s", told.header.Get("Webhook-Id"), told.header.Get("Webhook-Timestamp"), told.body[len("/old "):])
	same(t, "the signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), told.header.Get("Webhook-Signature"))
	p.answers("/readyz", "", "200 ok")

	store("notify-url", heard.URL+"/new")
	store("metrics-token", "two")
	heard.await("/new", `"commit.reverted"`, f.commit("a=bad"))
	same(t, "metrics for an old token", "401", p.ask("--listen", "/metrics", "one")[:3])
	for _, line := range []string{`leader 1`, `commit_state{commit="head",state="reverted"} 1`, `commits_total{state="committed"} 1`,
		`rollout_seconds_count 2`, `notifications_total{outcome="sent",to="webhook"} 3`} {
		p.answers("/metrics", "two", "\nlockstep_follower_"+line+"\n")
	}
	namesOnlyWhatIsServed(t, p.ask("--listen", "/metrics", "two"))

	standby := f.follow("--listen=127.0.0.1:0")
	standby.answers("/readyz", "", "200 ok")
	standby.answers("/metrics", "", "\nlockstep_follower_leader 0\n")
	f.git("branch", "--move", "other")
	standby.answers("/metrics", "", "\nlockstep_follower_repository_readable 0\n")
	standby.answers("/readyz", "", "200 ok")
	p.stop()
	p.await(`msg="a notification is lost" to=slack`)

	cutOff := followed{stackFolder{f.fleetFixture, heard.URL + "/down.git"}}.follow("--listen=127.0.0.1:0")
	cutOff.answers("/readyz", "", "200 ok")
}

func namesOnlyWhatIsServed(t *testing.T, served string) {
	metric, label := regexp.MustCompile(`\b((?:lockstep_follower|process)_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)=~?"([^"]*)"`)
	for _, file := range []string{"alerts.yaml", "follower-dashboard.json"} {
		text, err := os.ReadFile("../deploy/prometheus/" + file)
		_, rules, isAlerts := strings.Cut(string(text), "- name: lockstep-follower")
		if !isAlerts {
			rules = strings.ReplaceAll(string(text), `\"`, `"`)
		}
		found := metric.FindAllStringSubmatch(rules, -1)
		if err != nil || len(found) == 0 {
			t.Fatalf("%s names no metric: %v", file, err)
		}
		for _, selector := range found {
			wanted := []string{""}
			for _, match := range label.FindAllStringSubmatch(selector[2], -1) {
				// Prometheus adds these two.
				if match[1] != "job" && match[1] != "follower" {
					for value := range strings.SplitSeq(match[2], "|") {
						wanted = append(wanted, fmt.Sprintf("%s=%q", match[1], value))
					}
				}
			}
			for _, pair := range wanted {
				if !regexp.MustCompile(`(?m)^` + selector[1] + `\b.*` + pair).MatchString(served) {
					t.Errorf("%s needs %s with %s, which a follower does not serve", file, selector[1], pair)
				}
			}
		}
	}
}

// served returns the repository's URL.
func (f followed) served() string {
	backend := &cgi.Handler{Path: testenv.Program(f.t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + f.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(backend)
	f.t.Cleanup(server.Close)
	return server.URL + "/.git"
}

// reallyRuns has the chart's pods run on loopback.
const reallyRuns = `follower:
  podAnnotations: {lockstep.dev/sandbox: run}
  extraArgs: ["--listen=127.0.0.1:$(LOCKSTEP_SANDBOX_PORT_8471)", "--metrics-listen=127.0.0.1:$(LOCKSTEP_SANDBOX_PORT_9464)"]
`

// bootstrapping returns a command line whose follower tells the receiver what it does, until the test ends.
func (f followed) bootstrapping(heard *receiver) string {
	f.write(".gitignore", "/private\n")
	f.write("private/url", heard.URL+"/new")
	f.write("private/key", "a-long-key-sesame")
	f.write("sandbox.yaml", reallyRuns)
	f.t.Cleanup(func() {
		if east := f.in["east"]; east.Get(followerPods) != nil {
			east.Delete(followerPods)
		}
	})
	return fmt.Sprintf("bootstrap %s --context=east -n %s --image=registry.example.com:5000/lockstep:v1 -f sandbox.yaml --interval=300ms "+
		"--lock-ttl=5s --notify-url-file=private/url --notify-secret-file=private/key", f.served(), f.Namespace)
}

const (
	followerPods   = "Deployment/lockstep-follower-platform"
	followerSecret = "Secret/lockstep-follower-platform"
)

func TestBootstrap_TheFollowerUpgradesItself(t *testing.T) {
	f, heard := newFollowed(t), newReceiver(t)
	east, line := f.in["east"], f.bootstrapping(heard)+" --copy-contexts --save-chart=chart"
	f.lists(eastAndWest, "a")
	first := f.commit("a=1")
	before := east.Snapshot()
	f.does(line+" --dry-run").exits(0, "It would store kubeconfig, notify-secret-file, notify-url-file", "create Deployment")
	same(t, "the cluster after a dry run", before, east.Snapshot())
	out := f.does(line).exits(0, "a selector that only east matches")
	heard.await("commit.committed", first)
	f.holds("a=1", "a=1")
	f.does(line).exits(0, "No changes")
	stored, _ := base64.StdEncoding.DecodeString(east.Field(followerSecret, "data.kubeconfig"))
	if config, err := clientcmd.Load(stored); err != nil || len(config.Contexts) != 1 || config.Contexts["west"] == nil {
		t.Fatalf("the stored kubeconfig must have west alone: %v", err)
	}

	pods := func() (names []string) {
		for _, pod := range east.List("Pod") {
			names = append(names, pod.GetName())
		}
		return names
	}
	old := pods()
	entry := regexp.MustCompile(`(?m)^  - name: .*\n(    .*\n)+`).FindString(out) + "    selector: tier=canary\n"
	f.lists(entry+eastAndWest, "a")
	heard.await("commit.committed", f.commit("a=2"))
	same(t, "the pods once the stack has them", fmt.Sprint(old), fmt.Sprint(pods()))

	// The gate keeps the rollout running until the leader that began it is gone.
	f.gives("gate", `{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {name: gate, annotations: {
  lockstep.dev/healthy-when: "has(self.data.open)"}}}`)
	f.lists(strings.Replace(entry, "tag: v1", "tag: v2", 1)+eastAndWest, "a", "gate, selector: tier=canary")
	upgrade := f.commit("a=3")
	kubetest.Eventually(t, "the old pods to go", func() bool {
		return !slices.ContainsFunc(pods(), func(name string) bool { return slices.Contains(old, name) })
	})
	east.Patch("someone", "ConfigMap/gate", "data: {open: now}")
	heard.await("commit.committed", upgrade, `"revision":3`)
	f.holds("a=3", "a=3")

	// A version that cannot start is reverted by the one before it.
	f.lists(strings.Replace(entry, "interval: 300ms", "interval: 1ms", 1)+eastAndWest, "a", "gate, selector: tier=canary")
	heard.await("commit.reverted", f.commit(""), "crash loop")

	// The first command line now changes only credentials.
	f.write("private/url", heard.URL+"/2nd")
	f.does(line).exits(0, "The stack manages")
	same(t, "the image", "registry.example.com:5000/lockstep:v2", east.Field(followerPods, "spec.template.spec.containers.0.image"))
	same(t, "the URL", base64.StdEncoding.EncodeToString([]byte(heard.URL+"/2nd")), east.Field(followerSecret, "data.notify-url-file"))
}

func TestBootstrap_RefusesOrUndoesWhatCannotWork(t *testing.T) {
	f, heard := newFollowed(t), newReceiver(t)
	east, line := f.in["east"], f.bootstrapping(heard)
	f.commit("a=1")
	f.does(line).exits(1, "push a stack's file first")
	f.lists(eastAndWest, "a")
	f.commit("")
	config, err := clientcmd.LoadFromFile(f.kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.AuthInfos["plugin"], config.Contexts["west"].AuthInfo = &api.AuthInfo{Exec: &api.ExecConfig{Command: "login"}}, "plugin"
	if err := clientcmd.WriteToFile(*config, filepath.Join(f.dir, "private/kubeconfig")); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"": "has no way to west",
		"--copy-contexts --kubeconfig=private/kubeconfig": "signs in by a program",
		"--follower-kubeconfig=private/key":               "not a kubeconfig",
		"--image=registry.example.com:5000/lockstep":      "a tag or a digest",
		"--copy-env=KEY=sesame":                           "without their values",
		"--copy-contexts --only-namespaces=shop":          "where the stack keeps its ledger",
		"--copy-contexts --save-chart=a":                  "has other files",
	} {
		if out := f.does(line+" "+flags).exits(1, want); strings.Contains(out, "sesame") {
			t.Errorf("%s shows a secret: %s", flags, out)
		}
	}
	f.does("bootstrap git@127.0.0.1:a.git").exits(1, "--ssh-key-file")
	f.does("bootstrap https://sesame@127.0.0.1/a.git").exits(1, "has credentials")
	same(t, "the Secret after refusals", "<absent>", east.Field(followerSecret, "kind"))

	// Rights in one namespace are enough for a stack that stays in it.
	f.lists("clusters: [{context: in-cluster}]\n", "a")
	first := f.commit("")
	f.write("sandbox.yaml", reallyRuns+"  replicas: 1\n")
	line += " --only-namespaces=" + f.Namespace
	f.does(line).exits(0)
	heard.await("commit.committed", first)
	f.gives("a", versioned("a", "2"), "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, namespace: default}}")
	heard.await("commit.refused", f.commit(""), "forbidden")

	key := east.Field(followerSecret, "data.notify-secret-file")
	f.write("private/key", "another-long-key-sesame")
	f.write("sandbox.yaml", "follower: {replica: 1}")
	f.does(line).exits(1, "replica")
	same(t, "the secret after a failure", key, east.Field(followerSecret, "data.notify-secret-file"))
}
