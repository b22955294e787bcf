//go:build unix

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
)

func TestStack_SpansADialledClusterAndAWorker(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west")
	r.lists(mixed, "a", "b, needs: [a]")
	r.sets("a=1 b=1")
	r.does("plan").exits(0, "ConfigMap", "west")
	r.holds("", "")
	r.does("apply").exits(0)
	r.holds("a=1 b=1", "a=1 b=1")
	r.does("plan --exit-code").exits(0)

	// A failure in either undoes both.
	r.sets("a=2 b=2")
	r.refuses("west", "b", "2")
	r.does("apply").exits(1, "wave prod failed on b@west")
	r.holds("a=1 b=1", "a=1 b=1")
	r.lists(eastAndTarget+"waves: [{name: first, selector: tier=prod}, {name: last, selector: tier=canary}]\n", "a", "b, needs: [a]")
	r.sets("a=3 b=3")
	r.refuses("east", "b", "3")
	r.does("apply").exits(1, "wave last failed on b@east")
	r.holds("a=1 b=1", "a=1 b=1")
	r.decided("committed aborted aborted")

	r.lists(mixed, "a", "c, needs: [a]")
	r.sets("a=4 c=4")
	r.does("plan --out saved.plan").exits(0)
	r.does("apply --plan saved.plan").exits(0)
	r.holds("a=4 c=4", "a=4 c=4")
	r.does("diff 1 4").exits(0, "west")
	r.in["west"].Patch("someone", "ConfigMap/a", "data: {v: edited}")
	r.does("drift --exit-code").exits(2, "edited")
	r.does("rollback --yes").exits(0)
	r.holds("a=1 b=1", "a=1 b=1")
	r.does("status --exit-code").exits(0)

	// The same cluster is the same member, however it is reached.
	r.lists(westLast, "a", "b, needs: [a]")
	r.sets("a=1 b=1")
	r.stackFolder.does("plan --exit-code").exits(0)
	r.lists(mixed, "a", "b, needs: [a]")
	r.does("uninstall --yes").exits(0)
	r.holds("", "")
}

func TestStack_OfTargetsAloneHasTheHubsRights(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("east", "west")
	const none = "KUBECONFIG=/nowhere"
	gated := "clusters: [{target: east, labels: {tier: canary}}, {target: west, labels: {tier: prod}}]\n" +
		"waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod, approval: true, preventSelfApproval: true}]\n"
	r.sets("a=1")
	r.lists(strings.Replace(gated, "west", "wets", 1), "a")
	r.does("plan", none).exits(1, "wets")
	// One that announces no protocol, as those before stacks did.
	r.restart("north", "--releases=false").await("the worker is connected")
	r.lists(strings.Replace(gated, "west", "north", 1), "a")
	r.does("plan", none).exits(1, "worker north of target north", "upgrade")
	r.lists(gated, "a", "large")
	r.gives("large", versioned("large", "1"))
	r.write("large/Chart.yaml", "{apiVersion: v2, name: large, version: 1.0.0}")
	for i := range 8 {
		noise := make([]byte, pack.MaxBlobBytes/7)
		_, _ = rand.Read(noise)
		r.write(fmt.Sprint("large/templates/_noise", i), string(noise))
	}
	r.does("apply", none).exits(1, "release large", "32 MiB")
	r.decided("")

	r.lists(gated, "a")
	author := r.token("author", "release.apply,release.approve,target.use@*")
	approver, viewer := r.token("approver", "release.approve@east", "release.read@*"), r.token("viewer", "release.read@*")
	r.does("plan", none, r.token("half", "release.apply@*", "target.use@east")).exits(1, "west", "target.use")
	r.does("apply", none, r.token("units", "unit.*,target.use@*")).exits(1, "east")
	r.does("apply", none, viewer).exits(1, "release.apply")
	r.holds("", "")

	r.does("apply --park", none, author).exits(0)
	r.holds("a=1", "")
	r.does("status", none, viewer).exits(0, "approval")
	r.does("approve", none, viewer).exits(1, "release.approve")
	r.does("approve", none, r.token("runner", "release.apply,target.use@*")).exits(1, "release.approve")
	r.does("approve", none, author).exits(1, "other than the author")
	r.does("abort", none, approver).exits(1, "release.apply")
	r.does("approve", none, approver).exits(0)
	r.does("resume", none, author).exits(0)
	r.holds("a=1", "a=1")
	r.decided("committed")
	r.does("audit --action release.approve").exits(0, "approver", "stack "+r.Namespace+"/platform")
}

// tap keeps all that passes between a hub and its clients.
type tap struct {
	mu     sync.Mutex
	bodies []*bytes.Buffer
}

type tapped struct {
	io.ReadCloser
	tap  *tap
	body *bytes.Buffer
}

func (t tapped) Read(into []byte) (int, error) {
	n, err := t.ReadCloser.Read(into)
	t.tap.mu.Lock()
	defer t.tap.mu.Unlock()
	t.body.Write(into[:n])
	return n, err
}

func (t *tap) wrap(body io.ReadCloser) io.ReadCloser {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bodies = append(t.bodies, new(bytes.Buffer))
	return tapped{body, t, t.bodies[len(t.bodies)-1]}
}

func (t *tap) before(test *testing.T) func(address string) string {
	return func(address string) string {
		server := httptest.NewServer(&httputil.ReverseProxy{
			FlushInterval: -1, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: address})
				if r.Out.Body != nil {
					r.Out.Body = t.wrap(r.Out.Body)
				}
			},
			ModifyResponse: func(r *http.Response) error {
				r.Body = t.wrap(r.Body)
				return nil
			},
		})
		test.Cleanup(server.Close)
		return server.URL
	}
}

// text has each body as it was sent, and its frames unpacked.
func (t *tap) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all strings.Builder
	for _, body := range t.bodies {
		all.Write(body.Bytes())
		for messages := bytes.NewReader(body.Bytes()); ; {
			m, err := queue.ReadMessage(messages, queue.MaxPart)
			if err != nil {
				break
			}
			plain, _ := rpc.Plain(m.Data)
			all.Write(plain)
		}
	}
	return all.String()
}

func TestStack_OnlyTheWorkerHasItsSOPSKey(t *testing.T) {
	var traffic tap
	r := newWorkerRig(newStackFolder(t), traffic.before(t))
	r.connectWithKey("west", map[string]string{"values.yaml": "west.yaml", "secret.yaml": "plain/secret.yaml"})
	// The chart puts its password where a plan, a status, a drift and a failure would each show it.
	chart := func(version string) {
		r.givesChart("app", kubetest.Secret("login", "{{ .Values.password }}")+fmt.Sprintf(`---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app
  annotations: {lockstep.dev/failed-when: "self.data.v == 'bad' && int(self.data.url) > 0 || self.data.v == 'bad'"}
data: {v: %[1]q, url: "db://app:{{ .Values.password }}@db/%[1]s", shown: open-to-all-%[1]s}
`, version))
		r.write("app/templates/NOTES.txt", "Sign in with {{ .Values.password }}.")
	}
	r.lists("home: west\n"+mixed, "app, values: [{password: easts-own}], overrides: [{selector: tier=prod, values: [west.yaml]}]",
		"plain, selector: tier=prod")
	var printed strings.Builder
	run := func(line string, status int) { printed.WriteString(r.does(line).exits(status)) }
	chart("1")
	run("plan --full", 0)
	run("apply", 0)
	same(t, "west's values", "db://app:sops-value-one@db/1", r.in["west"].Field("ConfigMap/app", "data.url"))
	same(t, "west's Secret", "c29wcy12YWx1ZS10d28=", r.in["west"].Field("Secret/from-sops", "data.token"))
	same(t, "east's values", "db://app:easts-own@db/1", r.in["east"].Field("ConfigMap/app", "data.url"))
	chart("2")
	run("plan --out saved.plan -o json", 0)
	run("apply --plan saved.plan -o json", 0)
	r.in["west"].Patch("someone", "ConfigMap/app", "data: {url: elsewhere}")
	run("drift", 0)
	r.lists("home: west\n"+eastAndTarget, "app, selector: tier=prod, values: [west.yaml]", "plain, selector: tier=prod")
	chart("bad")
	run("apply --yes", 1)
	for _, line := range []string{"status -o json", "history -o json", "diff 1 2", "diff 2 3", "rollback 1 --yes", "audit"} {
		run(line, 0)
	}
	r.givesChart("app", "{{ fail .Values.password }}")
	run("plan", 1)

	found := map[string]string{"the hub's traffic": traffic.text(), "what was printed": printed.String()}
	for _, p := range r.processes() {
		found["the log of the "+p.Args[1]] = p.Output()
	}
	files, _ := filepath.Glob(filepath.Join(r.user.home, "hub.db*"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		r.user.check(err)
		found[filepath.Base(file)] = string(data)
	}
	if !strings.Contains(found["the hub's traffic"], "open-to-all-2") || len(files) == 0 {
		t.Fatal("the search does not see the plans that have crossed the hub, or its database")
	}
	if uid := r.in["west"].Get("Secret/lockstep-stack.platform").GetUID(); strings.Contains(traffic.text(), string(uid)) {
		t.Error("the hub has seen the UID that keys the ledger's digests")
	}
	for where, text := range found {
		for _, secret := range []string{"sops-value-", "c29wcy12YWx1ZS", "AGE-SECRET-KEY"} {
			if i := strings.Index(text, secret); i >= 0 {
				t.Errorf("%s has a secret: %q", where, text[max(0, i-200):min(len(text), i+40)])
			}
		}
	}
}
