//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
)

// consoleRig is a stack on two clusters that its file dials, and a hub whose worker has other names for them.
type consoleRig struct {
	fleetFixture
	hub     adminHub
	host    hubUser
	serving *process
	worker  *process
	dir     string
}

func newConsoleRig(t *testing.T) *consoleRig {
	r := &consoleRig{fleetFixture: newFleet(t, threeClusters), dir: t.TempDir()}
	r.host = newHubUser(t, "LOCKSTEP_ADMIN_TOKEN="+hubtest.AdminToken)
	r.serving, r.hub.url = r.host.serve()
	r.hub.hubUser = newHubUser(t, "LOCKSTEP_HUB="+r.hub.url, "LOCKSTEP_TOKEN="+hubtest.AdminToken)
	return r
}

func (r *consoleRig) work(interval string, flags ...string) {
	configs := map[string]*rest.Config{"one": r.in["east"].Config, "two": r.in["west"].Config}
	// The clusters are shared, and the other tests' releases would only take time.
	limited := kubetest.ProxyEach(r.t, configs, func(_ string, r kubetest.Request) (*http.Response, error) {
		if r.URL.Path == "/api/v1/secrets" || r.URL.Path == "/api/v1/namespaces" && r.Method == http.MethodGet {
			return kubetest.Reply(http.StatusForbidden, "only one namespace")
		}
		return r.Forward()
	})
	env := append(r.hub.envWith("edge", "worker.connect@edge", "cluster.report@*"), "KUBECONFIG="+limited, "CHECK_TOKEN=the-workers-token")
	args := []string{"worker", "edge", "--context=one", "--context=two", "-n", r.Namespace, "--report-interval=" + interval}
	r.worker = newHubUser(r.t, env...).run(append(args, flags...)...)
	r.worker.await("the worker is connected")
}

func (r *consoleRig) applyStack(colour, password, prod string) {
	for name, text := range map[string]string{
		"app.yaml": kubetest.ConfigMap("settings", "colour: "+colour) +
			"\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {password: " + password + "}\n",
		"lockstep.yaml": "name: platform\nnamespace: " + r.Namespace + "\nclusters:\n  - {context: east, labels: {tier: canary}}\n" +
			"  - {context: west, labels: {tier: prod}, vars: {key: hunter-var}}\nwaves:\n  - {name: canary, selector: tier=canary}\n" +
			"  - {name: prod, selector: tier=prod, " + prod + "}\n" +
			"releases:\n  - {name: app, namespace: " + r.Namespace + ", source: ./app.yaml, timeout: 17m}\n",
	} {
		r.hub.check(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
	}
	r.here("apply", "--park").exits(0)
}

func (r *consoleRig) here(args ...string) *process {
	p := r.command("", "lockstep", args...)
	p.Dir, p.Env = r.dir, append(p.Env, "CHECK_TOKEN=the-authors-token")
	return p.start()
}

func (r *consoleRig) signIn(b *browsertest.Browser, name, verbs string) {
	token := strings.TrimPrefix(r.hub.envWith(name, verbs+"@*")[1], "LOCKSTEP_TOKEN=")
	b.Open("/")
	b.Fill("[name=token]", token)
	b.Press("Sign in")
	b.Sees("What runs where")
}

func badgeIs(text string) string {
	return `document.querySelector("h1 .badge")?.innerText === ` + browsertest.JSON(text)
}

func TestConsole_APersonApprovesAndRollsBackAStackThroughAHub(t *testing.T) {
	t.Parallel()
	r := newConsoleRig(t)
	r.applyStack("red", "hunter1", "")
	r.applyStack("blue", "hunter2", "approval: true")
	// It reports only at its start and after an order, so a page that is current has not waited for an interval.
	r.work("15m")
	stack, b := r.Namespace+"/platform", browsertest.New(t, r.hub.url)

	r.signIn(b, "vera", "cluster.read,release.read")
	seesRow(b, ".spreads li", "canary", "revision 2", "one")
	seesRow(b, ".spreads li", "prod", "revision 1", "two")
	b.Press(stack)
	b.Sees("needs approval", `data.colour: "red" -> "blue"`)
	b.Lacks("Approve wave", "Roll back…", "Freeze…")
	b.Until(`(async () => {
		const body = new URLSearchParams(location.search);
		body.set("form", document.querySelector("[name=form]").value);
		body.set("wave", "prod");
		const sent = ["approve", "abort"].map(verb => fetch("/console/stack/" + verb + location.search, {method: "POST", body}));
		window.refused = (await Promise.all((await Promise.all(sent)).map(async r => r.status + await r.text())));
	})(), window.refused?.every(text => text.startsWith("403") && text.includes("You may not do that"))`)
	b.Press("vera")
	b.Press("Sign out")

	r.signIn(b, "ada", "cluster.read,release.*,target.use")
	b.Press(stack)
	seesRow(b, "#review", r.Namespace+"/app in two", `data.colour: "red" -> "blue"`, "data.password: (hidden)", "Approve wave prod")
	b.Lacks("hunter", "app in one")
	b.Press("Pause")
	b.Sees("The rollout is paused, and nothing more will start")
	if !browsertest.Eval[bool](b, badgeIs("paused")) {
		t.Error("the page that follows an order does not show it")
	}
	b.Press("Resume")
	b.Press("Approve wave prod")
	b.Sees("You have approved the wave.")
	// The rollout is the hub's, and not the page's.
	page := browsertest.Eval[string](b, "location.pathname + location.search")
	b.Press("Leases")
	kubetest.Eventually(t, "the last wave", func() bool { return r.in["west"].Field("ConfigMap/settings", "data.colour") == "blue" })
	b.Open(page)
	b.Until(badgeIs("committed"))
	b.Sees("Wave prod approved by ada")

	b.Press("Roll back…")
	b.Sees("back to stack revision 1", "/app in one, two", `data.colour: "blue" -> "red"`)
	b.Lacks("hunter")
	b.Press("Roll back 2 clusters")
	b.Sees("rollback to 1", "Started by ada")
	b.Until(badgeIs("committed"))
	for _, context := range []string{"east", "west"} {
		same(t, "the colour in "+context, "red", r.in[context].Field("ConfigMap/settings", "data.colour"))
	}
	b.Press("Needs you")
	seesRow(b, ".spreads li", "canary", "revision 3", "one")
	seesRow(b, ".spreads li", "prod", "revision 3", "two")
	home, err := deploy.Connect("east", r.in["east"].Config)
	r.hub.check(err)
	ledger, err := home.InspectStack(r.Namespace, "platform").Ledger(t.Context())
	r.hub.check(err)
	same(t, "the timeout of the hub's rollback", "17m0s", ledger.Last().Setup.Settings[0].Timeout.String())
	// The file's names for the clusters still do.
	r.here("status").exits(0, "3, committed (rollback to 1 by ada")

	log := r.hub.run("audit").exits(0)
	for _, verb := range []string{"pause", "approve", "plan", "rollback"} {
		if !regexp.MustCompile(`ada +release\.` + verb + ` +stack ` + stack).MatchString(log) {
			t.Errorf("the audit log lacks ada's %s:\n%s", verb, log)
		}
	}
	if regexp.MustCompile(`vera +release\.(approve|abort)`).MatchString(log) {
		t.Errorf("the audit log has an order of the viewer's:\n%s", log)
	}
}

func TestConsole_FreezesRollsBackAReleaseAndRecoversWhatAHubHasLeft(t *testing.T) {
	// Not in parallel, since it freezes the clusters.
	onlyIfSlow(t)
	r := newConsoleRig(t)
	for _, size := range []string{"small", "large"} {
		r.command(kubetest.ConfigMap("db", "size: "+size), "lockstep", "apply", "db", "-", "--context=west").start().exits(0)
	}
	r.applyStack("red", "hunter1", "")
	r.applyStack("blue", "hunter1", "approval: true, soak: 1h")
	r.work("1s")
	b := browsertest.New(t, r.hub.url)
	r.signIn(b, "ada", "cluster.read,release.*,target.use")

	b.Press(r.Namespace + "/db")
	b.Press("Revision 1")
	b.Press("Compare with what is in place")
	b.Sees("From revision 1 to 2", `data.size: "small" -> "large"`)
	b.Press(r.Namespace + "/db")
	b.Press("Revision 1")
	b.Press("Roll back to it…")
	b.Sees("takes only two back", `data.size: "large" -> "small"`)
	b.Press("Roll back 1 cluster")
	b.Sees("Revision 3 is in place", "rollback to 1")
	same(t, "the size", "small", r.in["west"].Field("ConfigMap/db", "data.size"))

	b.Press("Needs you")
	b.Press(r.Namespace + "/platform")
	defer func() { r.command("", "lockstep", "unfreeze", "--context=east", "--context=west").start().exits(0) }()
	b.Press("Freeze…")
	b.Fill("#freeze [name=reason]", "stocktaking\r")
	b.Sees("Clusters one, two are frozen by ada: stocktaking")
	b.Press("Unfreeze")
	b.Sees("The freeze is lifted")
	b.Press("Approve wave prod")
	b.Sees("soaks for another")
	r.hub.check(r.serving.Process.Signal(syscall.SIGTERM))
	r.serving.exits(0)
	same(t, "what the hub has left", "blue", r.in["west"].Field("ConfigMap/settings", "data.colour"))
	r.host.run("hub", "--listen="+strings.TrimPrefix(r.hub.url, "http://")).await("The hub is ready")
	b.Until(badgeIs("interrupted"))
	b.Press("Recover")
	b.Sees("The recovery has been asked for")
	kubetest.Eventually(t, "the revert", func() bool { return r.in["east"].Field("ConfigMap/settings", "data.colour") == "red" })
}

func TestConsole_HoldsTheRollbackOfAReleaseOnATargetToItsPlan(t *testing.T) {
	t.Parallel()
	r := newConsoleRig(t)
	for _, size := range []string{"small", "large"} {
		r.command(kubetest.ConfigMap("db", "size: "+size), "lockstep", "apply", "db", "-", "--context=west").start().exits(0)
	}
	r.work("15m")
	b := browsertest.New(t, r.hub.url)
	r.signIn(b, "ada", "cluster.read,release.*,target.use")
	b.Press(r.Namespace + "/db")
	review := func(from string) {
		b.Press("Revision 1")
		b.Press("Roll back to it…")
		b.Sees(`data.size: "` + from + `" -> "small"`)
	}
	review("large")
	r.in["west"].Patch("someone", "ConfigMap/db", "data: {size: huge}")
	b.Press("Roll back 1 cluster")
	b.Sees("than you were shown")
	same(t, "the size", "huge", r.in["west"].Field("ConfigMap/db", "data.size"))
	review("huge")
	b.Press("Roll back 1 cluster")
	b.Sees("Revision 3 is in place")
}
