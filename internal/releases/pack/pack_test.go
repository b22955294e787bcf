package pack

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// unrelated is in each file that no spec reads.
const unrelated = "UNRELATED"

func localFiles() files {
	var many strings.Builder
	for i := range 200 {
		many.WriteString("---\n" + configMap(fmt.Sprintf("n%03d", i)))
	}
	label := func(name string) string { return configMap(name) + "  labels: {patched: here}\n" }
	return join(aChart("app", ""), aChart("lib", ""), aChart("inflated/charts/inner", ""), aChart("typed", ""),
		aChart("reader", ""), aChart("computer", ""),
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
			"prod/suffix.yaml": "{apiVersion: builtin, kind: SuffixTransformer, metadata: {name: s}, suffix: -s, " +
				"fieldSpecs: [{path: metadata/name}]}",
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

			"app/.env": unrelated, "app/.git/config": unrelated, "app/values-edge.yaml": "colour: edge\n", "app/values-other.yaml": unrelated,
			"app/templates/empty.yaml": "", "typed/values.schema.json": `{"properties": {"colour": {"type": "integer"}, "a": {"$ref": "#"}}}`,
			"reader/templates/f.yaml": configMap("f") + `data: {a: {{ tpl (.Files.Get "conf/a") . }}, b: {{ tpl (.Values.text | default "b") . }}}`,
			"reader/conf/a":           `{{ .Files.Get (printf "more/%s" "b") }}`, "reader/more/b": "nested", "reader/values-other.yaml": unrelated,
			"computer/templates/f.yaml": configMap("f") + `data: {a: {{ .Files.Get .Values.colour }}}`, "computer/grey": "computed",
			"computer/values-other.yaml": unrelated, "computer/.git/config": unrelated,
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
	lister := join(aChart("lister", ""), files{"lister/templates/f.yaml": `{{ include "list" . }}`, "lister/values-x.yaml": ""})
	lister["lister/charts/lib.tgz"] = string(archiveOf(t, join(aChart("lib", ""), files{
		"lib/templates/_a.tpl": `{{ define "list" }}` + configMap("f") +
			`data: { {{ range $name, $_ := .Files }}{{ $name }}: a,{{ end }} }{{ end }}`,
	})))
	write(t, dir, lister)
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
		{"files that templates name", "reader", func(s *source.Spec) { s.Values.SetLiteral = []string{`text={{ .Files.Get "more/b" }}`} },
			[]string{`"a":"nested","b":"nested"`}},
		{"files that templates compute", "computer", nil, []string{"computed"}},
		{"files that a library lists", "lister", nil, []string{`"values-x.yaml":"a"`}},
		{"a schema", "typed", nil, []string{"colour: got string, want integer"}},
		{"a dependency", "umbrella", func(s *source.Spec) { s.Ref.DependencyUpdate = true }, []string{"umbrella/charts/lib/templates"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := at(c.location)
			if c.change != nil {
				c.change(&spec)
			}
			got, sent := wantSame(t, spec, nil, without(t, dir), without(t, os.Getenv("HOME")))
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

func TestCorpusChartsGoWithoutOtherValues(t *testing.T) {
	for _, name := range []string{"mobu", "squareone"} {
		spec := at(testenv.Corpus(t, "phalanx/applications/"+name))
		spec.Values.Layers = []chart.Layer{{InChart: "values-idfdev.yaml"}}
		spec.Values.Set = []string{"global.baseUrl=https://a.invalid,global.host=a.invalid",
			"global.vaultSecretsPath=p,global.environmentName=idfdev"}
		got, sent := wantSame(t, spec, nil)
		wantText(t, got, `"kind":"ConfigMap"`)
		wantNone(t, sent, "values-idfint.yaml")
	}
}

func TestAWorkerAsksItsOwnCluster(t *testing.T) {
	config, namespace := sandboxtest.Shared(t).Config(""), sandboxtest.Namespace(t)
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "live"}, StringData: map[string]string{"WHO": "from-the-cluster"}}, metav1.CreateOptions{})
	must(t, err)
	dir := inFolder(t, join(aChart("app", ""), files{"a.yaml": configMap("a") + "data: {who: '${WHO}'}\n",
		"app/templates/found.yaml": configMap("found") + `data: {found: {{ (lookup "v1" "Secret" .Values.ns "live").type }}}`}))
	live := keyref.Ref{Kind: keyref.Secret, Namespace: namespace, Name: "live"}
	plain, app := at("a.yaml"), at("app")
	plain.Reshape.From, app.ValuesFrom = []keyref.Ref{live}, []valuesfrom.Entry{{Ref: live, Key: "WHO", TargetPath: "who"}}
	app.Values.Set = []string{"ns=" + namespace}
	got, _ := wantSame(t, plain, config, without(t, dir))
	wantText(t, got, "from-the-cluster")
	got, _ = wantSame(t, app, config, without(t, dir))
	wantText(t, got, "from-the-cluster", `"found":"Opaque"`)
}

func TestClustersShareTheirBlobs(t *testing.T) {
	content := join(aChart("app", ""), files{"red.yaml": "colour: red\n",
		"app/templates/_large.tpl": strings.Repeat("{{/* text */}}", 300_000)})
	inFolder(t, content)
	p, puts := NewPacker(newLoader(nil)), atomic.Int32{}
	put := p.exporter.Put
	p.exporter.Put = func(what string, items []disk.Item) (string, error) {
		puts.Add(1)
		return put(what, items)
	}
	specOf := func(i int) source.Spec {
		spec := at("app")
		spec.Values = chart.ValueFlags{Files: []string{"red.yaml"}, Layers: []chart.Layer{{JSON: fmt.Sprintf(`{"n": %d}`, i)}}}
		return spec
	}
	sources := make([]Source, 1000)
	var all errgroup.Group
	var before, after runtime.MemStats
	_, err := p.Pack(t.Context(), specOf(0))
	must(t, err)
	runtime.ReadMemStats(&before)
	for i := range sources {
		all.Go(func() (err error) {
			sources[i], err = p.Pack(t.Context(), specOf(i))
			return err
		})
	}
	must(t, all.Wait())
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / 1000; puts.Load() != 2 || each > 200<<10 || len(sources[999].Spec) > 2<<10 {
		t.Errorf("%d blobs were made, and a cluster takes %d bytes to pack and %d to send", puts.Load(), each, len(sources[999].Spec))
	}

	// Another checkout has other times, and other files that are not sent.
	inFolder(t, join(content, files{"app/values-other.yaml": unrelated}))
	again, err := NewPacker(newLoader(nil)).Pack(t.Context(), specOf(0))
	if must(t, err); !slices.Equal(again.Blobs, sources[999].Blobs) {
		t.Errorf("the blobs were %v, and are %v", sources[999].Blobs, again.Blobs)
	}
}

func TestPackRefusesWhatCannotBeSent(t *testing.T) {
	noise := make([]byte, MaxBlobBytes+1<<20)
	_, _ = rand.Read(noise)
	inFolder(t, join(aChart("app", ""), files{
		"huge.yaml": string(noise), "a.bin": string(noise[:22<<20]), "b.bin": string(noise[1 : 22<<20]), "c.bin": string(noise[2 : 22<<20]),
		"login/kustomization.yaml": "resources:\n- http://ann:hunter2@127.0.0.1:1/a.yaml\n",
		"repo/kustomization.yaml":  "helmCharts:\n- {name: a, repo: 'http://hunter2@127.0.0.1:1'}\n",
		"sealed/kustomization.yaml": "resources:\n- ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]\n" +
			encryptedValues[strings.Index(encryptedValues, "sops:"):],
	}))
	for _, c := range []struct {
		location string
		change   func(*source.Spec)
		want     string
	}{
		{"huge.yaml", nil, "source huge.yaml has 33.1 MiB compressed, and the limit for a worker is 32 MiB"},
		{"app", func(s *source.Spec) { s.Values.SetFile = []string{"a=a.bin,b=b.bin,c=c.bin"} },
			`source "app" has 66.1 MiB compressed, and the limit for a worker is 64 MiB`},
		{"app", func(s *source.Spec) { s.Target.ShareGenerated = true }, "generated values cannot be shared"},
		{"app", func(s *source.Spec) { s.Values.Set = []string{"a=\xff"} }, "not UTF-8"},
		{"login", nil, "login/kustomization.yaml:2: this address has credentials"},
		{"repo", nil, "repo/kustomization.yaml:2: this address has credentials"},
		{"sealed", nil, "sealed/kustomization.yaml:2: this path is encrypted"},
	} {
		spec := at(c.location)
		if c.change != nil {
			c.change(&spec)
		}
		_, err := NewPacker(newLoader(nil)).Pack(t.Context(), spec)
		wantText(t, err, c.want)
		wantNone(t, err, "hunter2")
	}
}

func TestAStacksPlacements(t *testing.T) {
	dir := inFolder(t, join(aChart("app", ""), files{
		"east.yaml": "colour: east\n", "west.yaml": "colour: " + unrelated + "\n", "plain/a.yaml": configMap("a-${WHERE}"),
		"lockstep.yaml": `name: shop
clusters: [{context: east, labels: {side: east}}, {context: west, labels: {side: west}}]
releases:
  - name: app
    source: ./app
    values: ["${labels.side}.yaml", {size: 2}]
    rules: [{kind: ConfigMap, wait: false}]
  - name: plain
    source: ./plain
    kustomize: {namePrefix: p-}
    substitute: {WHERE: "${labels.side}"}
`}))
	file, err := stackfile.Read("lockstep.yaml", nil)
	must(t, err)
	for i, want := range [][]string{{`"colour":"east"`, `"size":2`, "lockstep.dev/wait"}, {"p-a-east"}} {
		placement := file.Stack.Releases[i].On["east"]
		spec := placement.Spec
		for _, entry := range placement.Rules {
			spec.Rules, err = marks.InlineRule(entry.Origin, entry.JSON)
			must(t, err)
		}
		got, sent := wantSame(t, spec, nil, without(t, dir))
		wantText(t, got, want...)
		wantNone(t, sent, unrelated, "west")
	}
}
