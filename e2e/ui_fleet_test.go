package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
)

// seesRow waits for an element that has all the texts.
func seesRow(b *browsertest.Browser, selector string, texts ...string) {
	b.Until(`[...document.querySelectorAll(` + browsertest.JSON(selector) + `)].some(e => ` +
		browsertest.JSON(texts) + `.every(text => e.innerText.includes(text)))`)
}

func TestUI_ShowsWhatEachClusterRunsAndWhereItFailed(t *testing.T) {
	onlyIfSlow(t)
	t.Parallel()
	f := newFleet(t, twoWaves("", "approval: true"))
	f.installed()
	f.apply(kubetest.After, "--park").exits(0)
	_, b := f.steering("--fleet", f.file)
	page := browsertest.Eval[string](b, `location.pathname + location.search.replace(/key=\w+/, "")`)
	seesRow(b, ".waves li li", "east", "runs rev 2")
	seesRow(b, ".waves li li", "west", "runs rev 1")
	b.Sees(`data.colour: "red" -> "blue"`, "data.password: (hidden)")
	b.Lacks("second-password")
	b.Press("Roll back…")
	b.Sees("In east it deletes ConfigMap " + f.Namespace + "/new, ServiceAccount")

	f.in["east"].Patch("someone", "Deployment/web", "spec: {replicas: 1, template: {spec: {containers: [{name: app, image: 'web:broken'}]}}}")
	b.Open("/console/release?cluster=east&name=app&namespace=" + f.Namespace)
	seesRow(b, ".callout.bad", "Deployment "+f.Namespace+"/web")
	b.Open("/console/?only=failures")
	seesRow(b, ".alerts li", f.Namespace+"/app", "in east", "Deployment")
	f.run("abort").exits(0)

	refusing := f.with(threeClusters).through(func(context string, r kubetest.Request) (*http.Response, error) {
		if context == "west" && r.WritesTo("/configmaps/new") {
			return kubetest.Reply(http.StatusForbidden, "not in the west")
		}
		return r.Forward()
	})
	f.in["east"].Patch("someone", "Deployment/web", "spec: {replicas: 0}")
	advice := "lockstep status app -n " + f.Namespace + " --context west"
	refusing.apply(kubetest.After, "--atomic=false").exits(1)
	seesRow(b, ".alerts li", "in west", "halted", advice)
	b.Open(page)
	seesRow(b, ".waves li li", "west", "failed", "part of rev 3")
	f.run("abort").exits(0)

	refusing.apply(kubetest.After).exits(1)
	b.Sees("Fleet revision 4", advice)
	seesRow(b, "tbody tr", "west", "failed", "runs rev 1")
	seesRow(b, "tbody tr", "north", "reverted", "runs rev 1")
	b.Open("/console/?only=failures")
	seesRow(b, ".alerts li", "in west", "was aborted", advice)

	// West never ran what the hotfix overtook, so its approval has all since the last commit.
	f.apply(kubetest.After, "--park").exits(0)
	f.apply(kubetest.After+kubetest.ConfigMap("hotfix", "k: v"), "--park", "--supersede").exits(0)
	b.Open(page)
	b.Sees("add ConfigMap "+f.Namespace+"/hotfix", `data.colour: "red" -> "blue"`)
}

func TestUI_ExplainsDriftAndLimitsAndKeepsItsSessionFromOtherPorts(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeClusters)
	file := func(last string) string {
		return `file: "` + strings.Repeat(`a line that stays as it is\n`, 40) + last + `\n"`
	}
	f.apply(kubetest.ConfigMap("long", file("size = 1"))).exits(0)
	f.in["west"].Patch("someone", "ConfigMap/long", "data: {extra: mine, "+file("size = 2")+"}")
	_, b := f.through(func(_ string, r kubetest.Request) (*http.Response, error) {
		if r.URL.Path == "/api/v1/secrets" || r.URL.Path == "/api/v1/namespaces" {
			return kubetest.Reply(http.StatusForbidden, "only in your own namespace")
		}
		return r.Forward()
	}).steering("--fleet", f.file)
	b.Press("west")
	b.Sees("-size = 1", "+size = 2", "(added by someone)", "An apply leaves a field that someone else has added")
	b.Press("Clusters")
	b.Sees("Cluster west is only partly in sight", "may be listed only in: "+f.Namespace)
	b.Press("Needs you")
	b.Sees("Someone has changed 1 object")

	cookies := make(chan string, 10)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { cookies <- r.Header.Get("Cookie") }))
	defer other.Close()
	console := browsertest.Eval[string](b, "location.origin")
	browsertest.Eval[any](b, "location = "+browsertest.JSON(other.URL+"/console/"))
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, console+"/console/matrix?q="+f.Namespace, nil)
	request.Header.Set("Cookie", <-cookies)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if page, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusUnauthorized || strings.Contains(string(page), "/app") {
		t.Errorf("the cookie that another port was sent gave %d:\n%s", response.StatusCode, page)
	}
}
