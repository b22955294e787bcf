package pack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// unrelated is in each file that no spec reads.
const unrelated = "UNRELATED"

func localFiles() files {
	var many strings.Builder
	for i := range 200 {
		many.WriteString("---\n" + configMap(fmt.Sprintf("n%03d", i)))
	}
	label := func(name string) string { return configMap(name) + "  labels: {patched: here}\n" }
	return join(aChart("app", ""), aChart("lib", ""), aChart("inflated/charts/inner", ""), aChart("typed", ""),
		aChart("umbrella", "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]\n"), files{
			"plain/a.yaml": configMap("a"), "plain/sub/b.yml": configMap("b-${WHO}"), "plain/secret.yaml": encryptedSecret,
			"plain/linked.yaml": "-> ../elsewhere.yaml", "plain/dangling": "-> nowhere", "plain/empty.yaml": "",
			"plain/.env": unrelated, "plain/notes.txt": unrelated, "plain/sub/c.json": "{}", "elsewhere.yaml": configMap("c"),
			"faulty/a.yaml": configMap("a") + "data: {port: 80}\n", "faulty/b.yaml": "-> nowhere",

			"base/kustomization.yaml": "resources: [a.yaml, secret.yaml]\n", "base/a.yaml": configMap("a"), "base/secret.yaml": encryptedSecret,
			"base/.env": unrelated, "base/key.pem": unrelated, "base/other.yaml": unrelated, "to-base": "-> base",
			"prod/kustomization.yaml": "resources: [../to-base]\ncomponents: [../part]\nnamePrefix: p-\npatches: [{path: patch.yaml}]\n" +
				"configMapGenerator: [{name: g, envs: [g.env], files: [logo@2x.bin, 'k=sub/f.txt']}]\ntransformers: [suffix.yaml]\n" +
				"commonAnnotations: {path: 'https://example.invalid/a'}\n",
			"prod/patch.yaml": label("a"), "prod/g.env": "A=1\n", "prod/logo@2x.bin": "\xff\x00", "prod/sub/f.txt": "text",
			"prod/suffix.yaml": "{apiVersion: builtin, kind: SuffixTransformer, metadata: {name: s}, suffix: -s, fieldSpecs: [{path: metadata/name}]}",
			"prod/.git/config": unrelated, "part/kustomization.yaml": "kind: Component\nresources: [p.yaml]\n", "part/p.yaml": configMap("part"),
			"cased/Kustomization":       "Resources: [../base]\n",
			"shared/kustomization.yaml": "resources: [../base]\ntransformers: [../plugins]\n", "shared/patch.yaml": label("a"),
			"plugins/kustomization.yaml": "resources: [t.yaml]\n",
			"plugins/t.yaml":             "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: patch.yaml}",
			"large/kustomization.yaml":   "resources: [many.yaml]\nnamePrefix: x-\n", "large/many.yaml": many.String(),
			"broken/kustomization.yaml": "resources:\n- gone.yaml\n", "lost/kustomization.yaml": "patches: [{path: gone.yaml}]\n",
			"reaching/kustomization.yaml": "configMapGenerator: [{name: g, files: [../base/key.pem]}]\n",
			"inflated/kustomization.yaml": "helmCharts: [{name: inner, valuesFile: v.yaml, additionalValuesFiles: [more.yaml]}]\n",
			"inflated/v.yaml":             encryptedValues, "inflated/more.yaml": "colour: pink\n",

			"app/.helmignore": "values-*.yaml\n", "app/values-edge.yaml": "colour: edge\n", "app/values-other.yaml": unrelated,
			"app/templates/empty.yaml": "", "typed/values.schema.json": `{"properties": {"colour": {"type": "integer"}, "a": {"$ref": "#"}}}`,
			"red.yaml": "colour: red\n", "blank.yaml": "", "secret-values.yaml": encryptedValues, "text.txt": "a\nb", "other.yaml": unrelated,
			"vars.yaml": configMap("vars") + "data: {WHO: ann, more: 'from: map'}\n", "bad.yaml": "a: [\n",
			"patch.yaml": label("app"), "pass/kustomization.yaml": "resources: [extra.yaml]\n", "pass/extra.yaml": configMap("extra"),
		})
}

func TestAWorkerRendersLocalSourcesAsTheCoordinatorWould(t *testing.T) {
	dir := inFolder(t, localFiles())
	rules, err := marks.ParseRules("rules.yaml", []byte("rules: [{kind: ConfigMap, wait: false}, {kind: Job, healthyWhen: 'true'}]"))
	must(t, err)
	vars := keyref.Ref{Kind: keyref.ConfigMap, Name: "vars", File: "vars.yaml", Origin: "stack.yaml:3"}
	edit := func(text string) []kustomize.Edit {
		return []kustomize.Edit{{JSON: text, Dir: ".", Origin: "stack.yaml:7"}}
	}
	for _, c := range []struct {
		name, location string
		change         func(*source.Spec)
		want           []string
	}{
		{"a file", "plain/secret.yaml", nil, []string{"token-one"}},
		{"standard input", "-", nil, []string{"<stdin>:1"}},
		{"a folder", "plain", func(s *source.Spec) {
			s.Rules, s.Reshape.From, s.Reshape.Globs.Exclude = rules, []keyref.Ref{vars}, []string{"**/*.json"}
			s.Reshape.Omit = []kustomize.Target{{Name: "a"}}
		}, []string{"b-ann", "plain/linked.yaml:1", "plain/dangling: skipped", "rules.yaml: rule 2, for Job, matches no", "token-two"}},
		{"faults", "faulty", nil, []string{"faulty/a.yaml:5", "faulty/b.yaml: cannot be read"}},
		{"nothing", "gone", nil, []string{"no such file"}},
		{"a chart's flag", "base", func(s *source.Spec) { s.ChartOnly = "--set" }, []string{"--set is for charts"}},
		{"an overlay", "prod", nil, []string{"base/a.yaml:1", "p-a-s", "logo@2x.bin", "patched", "token-one"}},
		{"an absolute path", filepath.Join(dir, "base/kustomization.yaml"), nil, []string{dir + "/base/a.yaml:1"}},
		{"a field in other case", "cased", nil, []string{`"name":"a"`}},
		{"a folder of transformers", "shared", nil, []string{"patched"}},
		{"a build in parts", "large", nil, []string{"x-n199"}},
		{"a missing resource", "broken", nil, []string{"broken/kustomization.yaml:2"}},
		{"a missing patch", "lost", nil, []string{"gone.yaml"}},
		{"a file outside its folder", "reaching", nil, []string{"is not in or below"}},
		{"helmCharts", "inflated", nil, []string{"pink", "token-one"}},
		{"a folder with edits", "pass", func(s *source.Spec) {
			s.Reshape.Kustomize = edit(`{"namespace": "n", "components": ["part"]}`)
		}, []string{`"namespace":"n"`, "part/p.yaml"}},
		{"a generated kustomization", "faulty", func(s *source.Spec) { s.Reshape.Kustomize = edit(`{}`) }, []string{"b.yaml"}},
		{"kept values", "app", func(s *source.Spec) {
			s.Ref.Version, s.Ref.Wording = "2", func(r remedy.Remedy) string { return "--" + strings.ToUpper(string(r.Action)) }
		}, []string{"earlier", "--A RESET", "--THE REQUESTED VERSION", "shop in web"}},
		{"flags", "app", func(s *source.Spec) {
			s.Values = chart.ValueFlags{Files: []string{"red.yaml", "blank.yaml", "secret-values.yaml", "-"}, Set: []string{"n=1"},
				SetString: []string{"s=1"}, SetFile: []string{"f=text.txt"}, SetJSON: []string{"j=[]"}, SetLiteral: []string{"l=a,b"}}
			s.Target.ReuseValues, s.Patches, s.Rules = true, []string{"patch.yaml", "pass"}, rules
		}, []string{"red", "token-one", "piped", "blank.yaml: the values file is empty", "patched", "pass/extra.yaml", "earlier"}},
		{"layers", "app", func(s *source.Spec) {
			s.Values.Layers = []chart.Layer{{InChart: "values-edge.yaml"}, {File: "gone.yaml", Optional: true},
				{JSON: `{"who": "${WHO}", "long": "` + strings.Repeat("x", maxSpecBytes) + `"}`, Origin: "stack.yaml:4"}}
			s.ValuesFrom = []valuesfrom.Entry{{Ref: vars, Key: "more"}, {File: chart.Layer{File: "text.txt"}, TargetPath: "t", Literal: true},
				{File: chart.Layer{File: "secret-values.yaml"}, Key: "port", TargetPath: "p"},
				{Ref: keyref.Ref{Kind: keyref.Secret, Name: "none", File: "gone.yaml", Optional: true}}}
			s.Reshape.From, s.Reshape.Variables = []keyref.Ref{vars}, map[string]string{"FILE": "patch"}
			s.Reshape.Kustomize = edit(`{"patches": [{"path": "${FILE}.yaml"}]}`)
		}, []string{"edge", `"who":"ann"`, `"from":"map"`, `"p":5432`, "patched"}},
		{"missing values", "app", func(s *source.Spec) { s.Values.Files = []string{"gone.yaml"} }, []string{`values file "gone.yaml"`}},
		{"faulty values", "app", func(s *source.Spec) { s.Values.Files = []string{"bad.yaml"} }, []string{"bad.yaml:"}},
		{"a missing pass", "app", func(s *source.Spec) { s.Patches = []string{"gone"} }, []string{`cannot read patch "gone"`}},
		{"a schema", "typed", nil, []string{"colour: got string, want integer"}},
		{"a dependency", "umbrella", func(s *source.Spec) { s.Ref.DependencyUpdate = true }, []string{"umbrella/charts/lib/templates"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := at(c.location)
			if c.change != nil {
				c.change(&spec)
			}
			got, sent := wantSame(t, spec, nil, dir, os.Getenv("HOME"))
			wantText(t, got, c.want...)
			wantNone(t, sent, unrelated, "token-one", "other.yaml", "/.env")
		})
	}
}

func TestCorpus(t *testing.T) {
	for _, path := range []string{"boutique/release/kubernetes-manifests.yaml", "kube-prometheus/manifests", "boutique/kustomize",
		"podinfo/kustomize", "flux-example/apps/production", "flux-example/infrastructure/controllers"} {
		t.Run(path, func(t *testing.T) {
			if got, _ := wantSame(t, at(testenv.Corpus(t, path)), nil); len(got.Objects) == 0 {
				t.Errorf("no objects: %v", got)
			}
		})
	}
}
