package e2e

import (
	"encoding/base64"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
)

func TestUI_ShowsReleasesToOneBrowser(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := func(colour, password string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: look}\ndata: {colour: " + colour + "}\n---\n" +
			"apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {password: " + password + "}\n"
	}
	f.apply(source("red", "hunter1")).exits(0)
	f.apply(source("blue", "hunter2")).exits(0)
	f.lockstep("ui", "--listen", ":0").exits(1, "not a loopback address")

	ui := f.lockstep("ui")
	ui.await("/console/enter")
	address := regexp.MustCompile(`(http://127.0.0.1:\d+)/console/enter\S+`).FindStringSubmatch(ui.Output())
	get := func(browser *http.Client, url, host string) (int, string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		request.Host = host
		response, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		page, _ := io.ReadAll(response.Body)
		return response.StatusCode, html.UnescapeString(string(page))
	}
	jar, _ := cookiejar.New(nil)
	first, late, matrix := &http.Client{Jar: jar}, http.DefaultClient, address[1]+"/console/matrix?q="+f.Namespace
	if status, _ := get(late, address[0]+"x", ""); status != http.StatusUnauthorized {
		t.Errorf("a wrong token got %d", status)
	} else if status, _ := get(late, address[0], "example.com"); status != http.StatusMisdirectedRequest {
		t.Errorf("another host's name got %d", status)
	} else if status, page := get(first, address[0], ""); status != http.StatusOK || !strings.Contains(page, "Owed reverts") ||
		strings.Contains(page, "Leases") {
		t.Errorf("the first browser got %d:\n%s", status, page)
	} else if status, _ := get(late, address[0], ""); status != http.StatusUnauthorized {
		t.Errorf("the token worked twice, with %d", status)
	} else if _, page := get(late, matrix, ""); !strings.Contains(page, "This console opens once") {
		t.Errorf("another browser got:\n%s", page)
	}

	var link, page string
	kubetest.Eventually(t, "the release in the matrix", func() bool {
		_, page = get(first, matrix, "")
		link = regexp.MustCompile(`/console/release[^"]+`).FindString(page)
		return link != ""
	})
	kubetest.Eventually(t, "the release's page", func() (found bool) {
		_, page = get(first, address[1]+link, "")
		return strings.Contains(page, "Revision 2 is in place")
	})
	for _, text := range []string{"ConfigMap</span> look", "healthy", "From revision 1 to 2", "-  colour: red", "+  colour: blue"} {
		if !strings.Contains(page, text) {
			t.Errorf("the release's page lacks %q:\n%s", text, page)
		}
	}
	if strings.Contains(page, "hunter") || strings.Contains(page, base64.StdEncoding.EncodeToString([]byte("hunter"))) {
		t.Errorf("the release's page shows a secret:\n%s", page)
	}

	fleet := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(fleet, []byte("clusters: [{context: sandbox}]\nwaves: [{name: prod, approval: true}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	f.apply(source("green", "hunter2"), "--fleet", fleet, "--park").exits(0, "approval")
	kubetest.Eventually(t, "the wave that waits", func() bool {
		_, page = get(first, address[1]+link, "")
		return strings.Contains(page, "waits for the approval of wave prod") &&
			strings.Contains(page, "lockstep approve app -n "+f.Namespace+" --context sandbox --revision ")
	})
	_, page = get(first, address[1]+strings.Replace(link, "release", "fleet", 1), "")
	if !strings.Contains(page, "needs approval") || strings.Contains(page, "Approve wave") {
		t.Errorf("without --steer, the rollout's page has:\n%s", page)
	}
	_ = ui.Process.Signal(os.Interrupt)
	ui.exits(0)
}

// browse opens the list of the fixture's rollouts, in a console that is about to start.
func (f fleetFixture) browse(ui *process) *browsertest.Browser {
	ui.start().await("/console/enter")
	address := regexp.MustCompile(`(http://127.0.0.1:\d+)(/console/enter\S+)`).FindStringSubmatch(ui.Output())
	b := browsertest.New(f.t, address[1])
	b.Open(address[2])
	b.Open("/console/rollouts?q=" + f.Namespace)
	return b
}

// steering opens the page of the rollout in a browser.
func (f fleetFixture) steering(flags ...string) (*process, *browsertest.Browser) {
	ui := f.command("", "lockstep", append([]string{"ui", "--steer"}, flags...)...)
	b := f.browse(ui)
	b.Press(f.Namespace + "/app")
	b.Sees("as home")
	return ui, b
}

func TestUI_SteersAFleet(t *testing.T) {
	// Not in parallel: the console reads every release that changes in these clusters, and would lag behind the other tests'.
	f := newFleet(t, twoWaves("", "approval: true"))
	f.installed()
	ui, b := f.steering("--fleet", f.file, "--yes")
	b.Sees("Fleet revision 1", "committed")
	b.Lacks("Roll back…")

	// With its author gone, the rollout is carried on by the console's process.
	f.apply(kubetest.After, "--park").exits(0)
	b.Sees("needs approval", "1 of 1 in place", "0 of 2 in place")
	b.Press("Pause")
	b.Sees("is paused by")
	b.Press("Resume")
	b.Sees("needs approval", "but the rollout stays parked. It waits for the approval of wave prod.")
	f.colours("blue red red")
	b.Press("Approve wave prod")
	b.Sees("You have approved", "committed", "Wave prod approved by")
	f.colours("blue blue blue")

	// A hotfix comes after the sheet was read.
	b.Press("Roll back…")
	b.Sees("deletes ConfigMap " + f.Namespace + "/new")
	b.Lacks("changed alone")
	f.command(kubetest.After+kubetest.ConfigMap("hotfix", "k: v"), "lockstep", "apply", "app", "-", "--context=west").start().exits(0)
	b.Press("Delete objects added since then")
	b.Press("Roll back 3 clusters")
	b.Sees("would do more, or less, than you were shown")
	seesRow(b, "tbody tr", "west", "changed alone", "runs rev 3")
	f.colours("blue blue blue")
	b.Press("Roll back…")
	seesRow(b, "section", "west", "changed alone, to its revision 3",
		"deletes ConfigMap "+f.Namespace+"/hotfix", `data.colour: "blue" -> "red"`)
	b.Lacks("-password")
	b.Press("Delete objects added since then")
	b.Press("Roll back 3 clusters")
	b.Sees("rollback to 1", "committed")
	f.colours("red red red")

	author := f.apply(kubetest.After)
	b.Press("Approve wave prod")
	author.exits(0, "app is at fleet revision 4")
	if strings.Contains(ui.Output(), "fleet revision 4") {
		t.Errorf("the console took a rollout from the process that waited for it:\n%s", ui.Output())
	}

	// A form that an update gives to another revision is refused once.
	b.Until(`document.querySelector("h1 .badge").innerText === "committed"`)
	before := f.snapshots()
	f.apply(kubetest.Before, "--park").exits(0)
	b.Sees("Fleet revision 5", "needs approval")
	b.Press("Roll back…")
	b.Fill("[name=reason]", "errors are up\r")
	b.Sees("errors are up", "reverted")
	b.Until(`document.querySelector("h1 .badge").innerText === "aborted"`)
	same(t, "objects", before, f.snapshots())

	// The commit before the rollout that was undone can still be rolled back.
	b.Press("Roll back…")
	b.Sees("back to fleet revision 3")
	b.Press("Delete objects added since then")
	b.Press("Roll back 3 clusters")
	b.Sees("rollback to 3", "committed")
	f.colours("red red red")
	_ = ui.Process.Signal(os.Interrupt)
	ui.exits(0)
}

func TestUI_RollsBackNoPartOfAFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeClusters)
	f.installed()
	f.apply(kubetest.After).exits(0)
	_, b := f.steering("--context=east", "--context=west")
	b.Press("Roll back…")
	b.Sees("The fleet also has north")
	b.Lacks("Roll back 3 clusters")
	f.colours("blue blue blue")
}

func TestUI_GivesTheCommandThatSettlesAFleet(t *testing.T) {
	// Not in parallel: the console reads every release that changes in these clusters, and would lag behind the other tests'.
	// West is a canary too, so it has a change to undo.
	f := newFleet(t, strings.Replace(twoWaves("", "approval: true"), "tier: prod", "tier: canary", 1))
	f.installed()
	f.apply(kubetest.After, "--park").exits(0)
	_, b := f.steering("--context=east")
	b.Press("Roll back…")
	b.Sees("This console lacks 2 clusters")
	b.Press("Roll back 3 clusters")
	b.Sees("aborted, not settled", "reverted", "owes its revert")
	f.colours("red blue red")
	f.lockstep(strings.Fields(browsertest.Eval[string](b, `document.querySelector(".callout .command code").innerText`))[1:]...).exits(0)
	f.colours("red red red")
	b.Until(`document.querySelector("h1 .badge").innerText === "aborted"`)
}
