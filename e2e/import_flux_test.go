package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// TestImportFlux needs no cluster. Its scripts have the command "expand FILE", which puts in $WORK.
func TestImportFlux(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/import_flux", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "GIT_CONFIG_NOSYSTEM=1")
			return os.CopyFS(filepath.Join(env.WorkDir, "sops"), os.DirFS("testdata/sops.fixtures"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				writeIn(ts, args[0], []byte(strings.ReplaceAll(ts.ReadFile(args[0]), "$WORK", ts.Getenv("WORK"))))
			},
		},
	})
}

// Charts are compared by their place, version and values, since their servers are out of reach.
func TestImportFlux_MatchesFluxBuild(t *testing.T) {
	t.Parallel()
	flux, dir := testenv.Program(t, "flux"), t.TempDir()
	// Flux edits the kustomizations that it builds.
	if err := os.CopyFS(dir, os.DirFS(testenv.Corpus(t, "flux-example"))); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "KUBECONFIG="+os.DevNull)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd.Args, err, &stderr)
		}
		return out
	}
	text := run("lockstep", "import", "flux", "clusters", "--repo", ".", "--name", "platform")
	for name, content := range map[string][]byte{"lockstep.yaml": text, "local.yaml": localReleases(t, text)} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, env := range []string{"staging", "production"} {
		built := map[string]object.Map{}
		for _, k := range [][3]string{
			{"infra-controllers", "infrastructure", "infrastructure/controllers"},
			{"infra-configs", "infrastructure", "infrastructure/configs"},
			{"apps", "apps", "apps/" + env},
		} {
			file := filepath.Join("clusters", env, k[1]+".yaml")
			addObjects(t, built, run(flux, "build", "kustomization", k[0], "--dry-run", "--path", k[2], "--kustomization-file", file))
		}
		wantObjects, wantCharts := map[string]object.Map{}, map[string]fluxChart{}
		for name, o := range built {
			if o["kind"] == "HelmRelease" {
				wantCharts[object.Get[string](o, "metadata", "namespace")+"/"+object.Get[string](o, "metadata", "name")] = chartIn(built, o)
			} else if !strings.Contains(object.Get[string](o, "apiVersion"), "fluxcd.io") {
				wantObjects[name] = o
			}
		}
		rendered := map[string]object.Map{}
		addObjects(t, rendered, run("lockstep", "render", "--stack", "local.yaml", "--context", env))
		if diff := cmp.Diff(wantObjects, rendered); diff != "" || len(rendered) != 6 {
			t.Errorf("%s has %d objects, which differ from Flux's:\n%s", env, len(rendered), diff)
		}
		if diff := cmp.Diff(wantCharts, chartsOfStack(t, filepath.Join(dir, "lockstep.yaml"), env)); diff != "" || len(wantCharts) != 3 {
			t.Errorf("%s has %d charts, which differ from Flux's:\n%s", env, len(wantCharts), diff)
		}
	}
}

// localReleases drops a stack's remote sources, which even "render --only" would fetch for those that need them.
func localReleases(t *testing.T, text []byte) []byte {
	var stack object.Map
	if err := yaml.Unmarshal(text, &stack); err != nil {
		t.Fatal(err)
	}
	var local []any
	for _, entry := range object.Get[[]any](stack, "releases") {
		if r, _ := entry.(object.Map); strings.HasPrefix(object.Get[string](r, "source"), "./") {
			delete(r, "needs")
			local = append(local, r)
		}
	}
	stack["releases"] = local
	return object.Encode(stack)
}

// addObjects drops the labels by which Flux knows its own.
func addObjects(t *testing.T, to map[string]object.Map, text []byte) {
	for d := range textfile.Documents("", text) {
		var o object.Map
		if err := yaml.Unmarshal(d.Text, &o); err != nil {
			t.Fatal(err)
		}
		meta, labels := object.Get[object.Map](o, "metadata"), object.Get[object.Map](o, "metadata", "labels")
		delete(labels, "kustomize.toolkit.fluxcd.io/name")
		delete(labels, "kustomize.toolkit.fluxcd.io/namespace")
		if len(labels) == 0 {
			delete(meta, "labels")
		}
		to[object.Get[string](o, "kind")+"/"+object.Get[string](meta, "name")] = o
	}
}

type fluxChart struct {
	Repo, Source, Version string
	Values                object.Map
}

func chartIn(built map[string]object.Map, release object.Map) fluxChart {
	c := fluxChart{Values: object.Get[object.Map](release, "spec", "values")}
	if name := object.Get[string](release, "spec", "chartRef", "name"); name != "" {
		from := built["OCIRepository/"+name]
		c.Source, c.Version = object.Get[string](from, "spec", "url"), object.Get[string](from, "spec", "ref", "semver")
		return c
	}
	spec := object.Get[object.Map](release, "spec", "chart", "spec")
	c.Repo = object.Get[string](built["HelmRepository/"+object.Get[string](spec, "sourceRef", "name")], "spec", "url")
	c.Source, c.Version = object.Get[string](spec, "chart"), object.Get[string](spec, "version")
	return c
}

func chartsOfStack(t *testing.T, path, context string) map[string]fluxChart {
	file, err := stackfile.Read(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	charts := map[string]fluxChart{}
	for _, r := range file.Stack.Releases {
		spec := r.On[context].Spec
		if !spec.Ref.IsChart() {
			continue
		}
		c := fluxChart{Repo: spec.Ref.Repo, Source: spec.Ref.Location, Version: spec.Ref.Version}
		values, _, err := spec.Values.Merge(t.Context(), nil)
		text, _ := json.Marshal(values)
		if err != nil || len(values) > 0 && json.Unmarshal(text, &c.Values) != nil {
			t.Fatalf("the values of %s: %v", r.OwnedBy, err)
		}
		charts[r.String()] = c
	}
	return charts
}
