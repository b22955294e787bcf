//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// TestImportHelmfile runs transcripts that need helmfile, and no cluster.
func TestImportHelmfile(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "helmfile")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/helmfile", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			fixtures, err := filepath.Abs("testdata/sops.fixtures")
			env.Setenv("FIXTURES", fixtures)
			return err
		},
	})
}

func TestImportHelmfile_TakesOverWhatItInstalled(t *testing.T) {
	f := withHelm(t)
	testenv.Program(t, "helmfile")
	dir := t.TempDir()
	for name, text := range map[string]string{
		"helmfile.yaml.gotmpl": `environments:
  prod: {values: [{colour: green}]}
---
releases:
  - {name: shop, chart: ` + shopChart(t) + `, needs: [base], values: [shop.yaml.gotmpl], set: [{name: debug, value: true}], wait: true}
  - {name: base, chart: ./base}
`,
		"shop.yaml.gotmpl": "colour: {{ .Values.colour }}-{{ .Release.Name }}\n",
		"base/base.yaml":   "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: base}\ndata: {k: v}\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(f fixture, program string, args ...string) *process {
		p := f.command("", program, args...)
		p.Dir = dir
		return p.start()
	}
	run(f, "helmfile", "--environment", "prod", "sync", "--skip-deps").exits(0)
	pod := f.webPods()

	stack := run(f, "lockstep", "import", "helmfile", ".", "--environment", "prod", "--name", f.Namespace).exits(0, "needs: [base]")
	if err := os.WriteFile(filepath.Join(dir, "lockstep.yaml"), []byte(stack+"namespace: "+f.Namespace+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	everywhere, cluster := f, *f.Cluster
	cluster.Namespace, everywhere.Cluster = "", &cluster
	run(everywhere, "lockstep", "migrate", "--stack", "lockstep.yaml").exits(0)
	run(everywhere, "lockstep", "plan").exits(0, "No changes")
	same(t, "the pod", pod, f.webPods())
	same(t, "the colour", "green-shop", f.Field("ConfigMap/settings", "data.colour"))
}
