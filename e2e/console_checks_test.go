//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
)

func TestConsole_AnApprovalHasTheWorkersRunAStacksChecks(t *testing.T) {
	t.Parallel()
	var asked atomic.Value
	var broken atomic.Bool
	allowed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(fmt.Sprint(r.URL, " ", r.Header.Get("X-Site"), " ", r.Header.Get("Authorization")))
		if broken.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer allowed.Close()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was asked") }))
	defer other.Close()
	gated := func(checks ...string) string { return "approval: true, checks: [" + strings.Join(checks, ", ") + "]" }
	up := `{name: up, http: {url: "` + allowed.URL + `/${context}/${labels.tier}/${vars.key}?q=hunter-query", ` +
		`headers: {X-Site: hunter-header, Authorization: "Bearer ${env.CHECK_TOKEN}"}}}`
	isBlue := `{name: is-blue, cel: {apiVersion: v1, kind: ConfigMap, name: settings, expression: "self.data.colour == 'blue'"}}`

	r := newConsoleRig(t)
	stack := stackFolder{r.fleetFixture, r.dir}
	colours := func(want string) {
		t.Helper()
		same(t, "the colours", want, r.in["east"].Field("ConfigMap/settings", "data.colour")+" "+
			r.in["west"].Field("ConfigMap/settings", "data.colour"))
	}
	r.applyStack("blue", "hunter1", gated(up, isBlue))
	r.work("1s", "--allow-check", allowed.URL, "--allow-check", "env.CHECK_TOKEN")
	b := browsertest.New(t, r.hub.url)
	r.signIn(b, "ada", "cluster.read,release.*,target.use")
	reader := newHubUser(t, r.hub.envWith("vera", "cluster.read,release.read@*")...)
	keepsSecrets := func() {
		t.Helper()
		b.Lacks("hunter", "-token")
		on := []string{"--stack", r.dir + "/targets.yaml", "-o", "json"}
		stack.write("targets.yaml", "name: platform\nnamespace: "+r.Namespace+"\nclusters: [{target: one}, {target: two}]\nreleases: []\n")
		for _, text := range []string{reader.run(append(on, "status")...).exits(0), reader.run(append(on, "history")...).exits(0),
			r.here("status", "-o", "json").exits(0), r.serving.Output(), r.worker.Output()} {
			if strings.Contains(text, "hunter") || strings.Contains(text, "s-token") {
				t.Errorf("a credential is in:\n%s", text)
			}
		}
	}

	b.Press(r.Namespace + "/platform")
	b.Sees("The workers can run its checks")
	// Each order writes the ledger, through the worker.
	b.Press("Pause")
	b.Press("Resume")
	b.Sees("The pause is lifted")
	keepsSecrets()
	same(t, "what was asked before the approval", "<nil>", fmt.Sprint(asked.Load()))
	b.Press("Approve wave prod")
	b.Until(badgeIs("committed"))
	same(t, "what was asked", "/west/prod/hunter-var?q=hunter-query hunter-header Bearer the-workers-token", fmt.Sprint(asked.Load()))
	colours("blue blue")

	broken.Store(true)
	r.applyStack("green", "hunter1", gated(up))
	b.Sees("What revision 2 changes")
	b.Press("Approve wave prod")
	b.Until(badgeIs("aborted"))
	b.Sees("check up of wave prod failed", "/west/prod/${vars.key} answered 503")
	colours("blue blue")
	keepsSecrets()

	r.applyStack("green", "hunter1", gated(`{name: elsewhere, http: {url: "`+other.URL+`"}}`))
	b.Sees("even once it is approved", "check elsewhere of wave prod cannot run on two", "--allow-check "+other.URL)
	b.Press("Approve wave prod")
	b.Sees("You have approved the wave, but the rollout stays parked", "not this one: check elsewhere of wave prod")
	colours("green blue")
	r.here("abort").exits(0)

	r.applyStack("green", "hunter1", gated(`{name: smoke, command: [touch, ran]}`))
	b.Sees("even once it is approved", "check smoke of wave prod needs the file: it is a command", "lockstep resume --stack")
	b.Press("Approve wave prod")
	b.Sees("You have approved the wave, but the rollout stays parked", "not this one: check smoke of wave prod")
	colours("green blue")
	r.here("resume").exits(0)
	stack.decided("committed aborted aborted committed")
	same(t, "the checks that are kept after the decision", "<none>", r.in["east"].Field("Secret/lockstep-stack.platform", "data.checks"))
}
