package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// TestImportArgoCD_Corpus has Helm, with the arguments that Argo CD gives it, judge a real platform.
func TestImportArgoCD_Corpus(t *testing.T) {
	t.Parallel()
	repo, dir := testenv.Corpus(t, "phalanx"), t.TempDir()
	testenv.Program(t, "helm")
	run := func(dir, program string, args ...string) string {
		t.Helper()
		cmd, log := exec.CommandContext(t.Context(), program, args...), &bytes.Buffer{}
		cmd.Dir, cmd.Stderr = dir, log
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd.Args, err, log)
		}
		return string(out)
	}
	documents := func(text string) (all []string) {
		for document := range strings.SplitSeq(text, "\n---\n") {
			// The last line of a block keeps its end.
			canonical, err := yaml.YAMLToJSON([]byte(document + "\n"))
			if err != nil {
				t.Fatal(err)
			} else if string(canonical) != "null" {
				all = append(all, string(canonical))
			}
		}
		slices.Sort(all)
		return all
	}
	importAs := func(name string, files ...string) string {
		stack := run(dir, "lockstep", append([]string{"import", "argocd", "--repo", repo, "--name", "phalanx"}, files...)...)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(stack), 0o600); err != nil {
			t.Fatal(err)
		}
		return stack
	}
	fileOf := func(environment string) string { return filepath.Join(repo, "argocd-"+environment+".yaml") }
	if stack := importAs("both.yaml", fileOf("idfdev"), fileOf("idfint")); !strings.Contains(stack, "values-${labels.env}.yaml") {
		t.Errorf("the environments share no values files:\n%s", stack)
	}

	for _, environment := range []string{"idfdev", "idfint"} {
		text, err := os.ReadFile(fileOf(environment))
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, document := range documents(string(text)) {
			var app struct {
				Metadata struct{ Name string }
				Spec     struct {
					Destination struct{ Namespace string }
					Source      struct {
						Path string
						Helm struct {
							Values       string
							ValuesObject json.RawMessage
							ValueFiles   []string
							Parameters   []struct{ Name, Value string }
						}
					}
				}
			}
			if err := yaml.Unmarshal([]byte(document), &app); err != nil {
				t.Fatal(err)
			}
			args := []string{"template", ".", "--name-template", app.Metadata.Name, "-n", app.Spec.Destination.Namespace, "--include-crds"}
			for _, p := range app.Spec.Source.Helm.Parameters {
				args = append(args, "--set", p.Name+"="+p.Value)
			}
			for _, file := range app.Spec.Source.Helm.ValueFiles {
				args = append(args, "--values", file)
			}
			inline := filepath.Join(dir, "inline.yaml")
			if err := os.WriteFile(inline, append(app.Spec.Source.Helm.ValuesObject, app.Spec.Source.Helm.Values...), 0o600); err != nil {
				t.Fatal(err)
			}
			args = append(args, "--values", inline)
			want = append(want, documents(run(filepath.Join(repo, app.Spec.Source.Path), "helm", args...))...)
		}
		slices.Sort(want)
		importAs("alone.yaml", fileOf(environment))
		for _, args := range [][]string{{"alone.yaml"}, {"both.yaml", "--context", environment}} {
			got := documents(run(dir, "lockstep", append([]string{"render", "--stack"}, args...)...))
			if diff := cmp.Diff(want, got); diff != "" || len(got) < 50 {
				t.Errorf("%s has %d objects in %s, which differ from Helm's:\n%.4000s", environment, len(got), args[0], diff)
			}
		}
	}
}

func TestImportArgoCD_FromALiveCluster(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kubectl")
	// A cluster of its own, since other tests would take the CRDs for a running Argo CD.
	box := startSandbox(t, sandbox.Options{})
	f, dir := fixture{kubetest.New(t, box.Config(""), ""), t, box.Kubeconfig()}, t.TempDir()
	run := func(stdin, program string, args ...string) *process {
		p := f.command(stdin, program, args...)
		p.Dir = dir
		return p.start()
	}
	for _, kind := range []string{"Application", "ApplicationSet"} {
		run(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.argoproj.io},
			spec: {group: argoproj.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s}, versions: [{name: v1alpha1, served: true,
			storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			kind, strings.ToLower(kind)+"s"), "lockstep", "apply", strings.ToLower(kind), "-").exits(0)
	}
	run(`
apiVersion: v1
kind: Secret
metadata: {name: own, labels: {argocd.argoproj.io/secret-type: cluster, team: shop}}
stringData: {name: hub, server: "https://kubernetes.default.svc", config: hunter2}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: previews}
spec: {generators: [pullRequest: {}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: previews, uid: "1"}]}
spec:
  destination: {name: hub, namespace: shop}
  source: {repoURL: "https://git.example.com/web.git", path: web}
  syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {mesh: "true"}}}
`, "kubectl", "apply", "-f", "-").exits(0)
	folder := stackFolder{fleetFixture{fixture: f}, dir}
	folder.write("web/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}")
	context := strings.TrimSpace(run("", "kubectl", "config", "current-context").exits(0))
	importing := func(stdin string, args ...string) string {
		p := f.command(stdin, "lockstep", append([]string{"import", "argocd", "--live", context, "--repo", ".", "--name", "p"}, args...)...)
		p.Dir, p.Stderr = dir, nil
		return p.start().exits(0)
	}

	// With a file, only the clusters are the live ones. Kubectl has copied the Secret into an annotation.
	stack := importing(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: all}, spec: {goTemplate: true,
		generators: [clusters: {}], template: {metadata: {name: "db-{{.metadata.labels.team}}"}, spec: {destination: {name: "{{.name}}"},
		source: {repoURL: registry.example.com, chart: db, helm: {valuesObject: {all: "{{toJson .}}"}}}}}}}`, "-")
	if !strings.Contains(stack, "name: db-shop") || strings.Contains(stack, "hunter2") || strings.Contains(stack, "./web") {
		t.Errorf("the stack is:\n%s", stack)
	}

	folder.write("lockstep.yaml", importing(""))
	run("", "lockstep", "plan", "--out", "saved.plan").exits(0)
	run("", "lockstep", "apply", "--plan", "saved.plan").exits(0)
	run("", "kubectl", "get", "configmap", "web", "-n", "shop").exits(0)
	run("", "kubectl", "get", "namespace", "shop", "--show-labels").exits(0, "mesh=true")
}
