package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
)

func TestUI_ShowsAndSteersAStack(t *testing.T) {
	t.Parallel()
	f, dir := newFleet(t, threeClusters), t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	here := func(args ...string) *process {
		p := f.command("", "lockstep", args...)
		p.Dir = dir
		return p
	}
	apply := func(colour, waves string) {
		write("app.yaml", kubetest.ConfigMap("settings", "colour: "+colour))
		write("lockstep.yaml", "name: platform\nnamespace: "+f.Namespace+"\n"+threeClusters+waves+
			"releases:\n  - {name: db, namespace: "+f.Namespace+", source: ./db.yaml}\n"+
			"  - {name: app, namespace: "+f.Namespace+", source: ./app.yaml, needs: [db]}\n")
		here("apply", "--park").start().exits(0)
	}
	gated := strings.TrimPrefix(twoWaves("", "approval: true"), threeClusters)
	write("db.yaml", kubetest.ConfigMap("db", "size: small"))
	// The ledger of the fleet that app once had stays at its home.
	f.apply(kubetest.ConfigMap("settings", "colour: grey")).exits(0)
	apply("red", "")
	apply("blue", gated)

	// Without the file, a console finds the stack and takes orders, but cannot run its rollout while it lacks a cluster.
	ui := f.command("", "lockstep", "ui", "--steer", "--context=west", "--context=east")
	b := f.browse(ui)
	b.Sees("2 releases on 3 clusters, from east")
	b.Lacks(f.Namespace + "/app")
	b.Press(f.Namespace + "/platform")
	b.Sees("needs approval", "Level 2", "lockstep approve --stack lockstep.yaml --revision 2 --wave prod", `data.colour: "red" -> "blue"`)
	b.Press("Approve wave prod")
	b.Sees("it also needs the clusters north", "lockstep resume --stack lockstep.yaml")
	f.colours("blue red red")
	b.Press("Roll back…")
	b.Sees("This console lacks 1 cluster", f.Namespace+"/app in east goes back to its revision 2")
	b.Press("Roll back 3 clusters")
	b.Sees("aborted, not settled", "lockstep recover --stack lockstep.yaml")
	_ = ui.Process.Signal(os.Interrupt)
	ui.exits(0)
	f.colours("red red red")

	apply("green", gated)
	ui = here("ui", "--steer")
	b = f.browse(ui)
	b.Press(f.Namespace + "/platform")
	b.Press("Grid")
	seesRow(b, "tbody tr", "app", "in place", "waiting")
	b.Press("Review wave prod")
	b.Press("Approve wave prod")
	b.Until(`document.querySelector("h1 .badge").innerText === "committed"`)
	f.colours("green green green")
	f.command(kubetest.ConfigMap("db", "size: large"), "lockstep", "apply", "db", "-", "--context=north").start().exits(0)
	b.Press("History")
	seesRow(b, "tbody tr", "Revision 1", "committed", "install "+f.Namespace+"/db", "join "+f.Namespace+"/app")
	seesRow(b, "tbody tr", "Revision 2", "aborted")
	b.Press("Grid")
	seesRow(b, "tbody tr", "db", "rev 2", "hotfix")
	b.Open(browsertest.Eval[string](b, `document.querySelector(".cell:has(.tag)").getAttribute("href")`))
	b.Sees("A member of stack "+f.Namespace+"/platform, changed alone since its revision 1", "stack revision 1")
	_ = ui.Process.Signal(os.Interrupt)
	ui.exits(0)
}
