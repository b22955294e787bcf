package stackfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/release"
)

const platform = `name: platform
clusters:
  - {context: east, labels: {tier: canary}, vars: {domain: east.example.com}}
  - {context: west, labels: {tier: prod}, vars: {domain: example.com}}
  - {context: north, labels: {tier: prod}, vars: {domain: example.com}}
  - {context: 1}
defaults: {timeout: 10m}
releases:
  - name: shop
    namespace: shop
    source: ./charts/shop
    needs: [cert-manager]
    values: ["values/shop.${labels.tier}.yaml", {host: "shop.${vars.domain}"}]
    selector: tier
    overrides:
      - {selector: tier=canary, values: [{replicas: 1}]}
  - name: cert-manager
    namespace: cert-manager
    source: oci://registry.example/charts/cert-manager
    version: 1.x
    values: [values/certs.yaml, {crds: {enabled: true}}]
`

// Only a placement's own options are compared.
var asPlaced = cmp.Options{
	cmpopts.IgnoreFields(source.Spec{}, "Release", "Namespace"), cmpopts.IgnoreFields(chart.Target{}, "ResetValues"),
	cmpopts.IgnoreFields(chart.Ref{}, "Wording"),
}

// readHere reads a stack from its own folder, so that its paths are as they are written.
func readHere(t *testing.T, o Options, text string) *File {
	t.Helper()
	t.Chdir(filepath.Dir(write(t, text)))
	file, err := o.Read(t.Context(), "fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAPlatform(t *testing.T) {
	stack := readHere(t, Options{}, platform).Stack
	certs, shop := stack.Releases[0], stack.Releases[1]
	if got := fmt.Sprint(stack.Name, " ", stack.Namespace, " ", stack.Hold, " ", qualified(certs.OwnedBy), " ", len(certs.On), " ",
		len(shop.On)); got != "platform lockstep false cert-manager/cert-manager 4 3" {
		t.Errorf("got %s", got)
	}
	if diff := cmp.Diff([]release.OwnedBy{certs.OwnedBy}, shop.Needs); diff != "" {
		t.Error(diff)
	}
	want := &Placement{Settings: Settings{Timeout: new(10 * time.Minute)}, Spec: source.Spec{
		Ref: chart.Ref{Location: filepath.Join("charts", "shop")}, ChartOnly: "fleet.yaml:13: values",
		Values: chart.ValueFlags{Layers: []chart.Layer{
			{File: filepath.Join("values", "shop.canary.yaml")},
			{JSON: `{"host":"shop.east.example.com"}`, Origin: "fleet.yaml:13"},
			{JSON: `{"replicas":1}`, Origin: "fleet.yaml:16"},
		}},
	}}
	got := shop.On["east"]
	if diff := cmp.Diff(want, got, asPlaced); diff != "" || got.Spec.Release != "shop" || !got.Spec.Target.ResetValues {
		t.Errorf("%+v: %s", got, diff)
	}
	if shop.On["west"] != shop.On["north"] || certs.On["east"] != certs.On["1"] {
		t.Error("clusters that get the same do not share it")
	}
}

const everyOption = `name: all
namespace: ops
atomic: false
tolerate: 2
historyMax: 30
vars: {tag: "a,b"}
clusters: [{context: east, labels: {tier: canary}}]
defaults: {namespace: apps, set: a=1, patches: overlays, timeout: 1m, adopt: true, requires: db, verify: {cosignKey: ca.pem}}
releases:
  - name: web
    source: nginx
    repo: https://charts.example
    version: 1.10
    devel: true
    verify: {keyring: smoke.sh}
    set: ["b=${vars.tag}"]
    setString: c=3
    setFile: d=east.yaml
    setJSON: 'e=["${context}"]'
    setLiteral: f=${vars.tag}
    skipCRDs: true
    skipSchemaValidation: true
    renderSubchartNotes: true
    shareGenerated: true
    kubeVersion: 1.30
    apiVersions: [a/v1]
    dependencyUpdate: true
    username: robot
    password: ${env.TOKEN}
    passCredentials: true
    caFile: ca.pem
    certFile: east.yaml
    keyFile: smoke.sh
    insecureSkipTLSVerify: true
    plainHTTP: true
    patches: [east.yaml]
    rules: east.yaml
    requires: [infra/queue, db]
    grace: 2m
    settle: 0
    historyMax: 5
    concurrency: 6
    pruneFirst: true
    noHooks: true
    detach: true
    allowEmpty: true
    createNamespace: false
    overrides: [{selector: tier, timeout: 3m, adopt: false, set: g=4}]
  - {name: git, source: "git@git.example:x/y.git", ref: "${labels.tier}", path: "apps/${release}/${namespace}", username: "${env.TOKEN}"}
  - {name: old, disown: true}
`

func TestEveryOption(t *testing.T) {
	stack := readHere(t, Options{Getenv: strings.ToLower}, everyOption).Stack
	yes, no := new(true), new(false)
	want := &Stack{Name: "all", Namespace: "ops", Hold: true, Tolerate: 2, History: 30, Releases: []Release{
		{OwnedBy: release.OwnedBy{Namespace: "apps", Release: "web"}, Line: 10, On: map[string]*Placement{"east": {
			Spec: source.Spec{
				Ref: chart.Ref{Location: "nginx", Repo: "https://charts.example", Version: "1.10", Username: "robot", Password: "token",
					CAFile: "ca.pem", CertFile: "east.yaml", KeyFile: "smoke.sh",
					InsecureSkipTLSVerify: true, PlainHTTP: true, PassCredentials: true, Devel: true, DependencyUpdate: true},
				Values: chart.ValueFlags{Set: []string{"a=1", `b=a\,b`, "g=4"}, SetString: []string{"c=3"}, SetFile: []string{"d=east.yaml"},
					SetJSON: []string{`e=["east"]`}, SetLiteral: []string{"f=a,b"}},
				Target: chart.Target{KubeVersion: "1.30", APIVersions: []string{"a/v1"},
					SkipCRDs: true, SkipSchemaValidation: true, SubNotes: true, ShareGenerated: true},
				Verify:    source.Verify{CosignKey: "ca.pem", Keyring: "smoke.sh"},
				Reshape:   source.Reshape{Passes: []kustomize.Pass{{Location: "overlays"}, {Location: "east.yaml"}}},
				ChartOnly: "fleet.yaml:12: repo",
			},
			Rules: []Rules{{File: "east.yaml"}}, DefaultRules: 1,
			Requires: []release.OwnedBy{{Release: "db"}, {Namespace: "infra", Release: "queue"}},
			Settings: Settings{Timeout: new(3 * time.Minute), Grace: new(2 * time.Minute), Settle: new(time.Duration(0)), History: new(5),
				Concurrency: new(6), Adopt: no, PruneFirst: yes, NoHooks: yes, Detach: yes, AllowEmpty: yes, CreateNamespace: no},
		}}},
		{OwnedBy: release.OwnedBy{Namespace: "apps", Release: "git"}, Line: 49, On: map[string]*Placement{"east": {
			Spec: source.Spec{
				Ref: chart.Ref{Location: "git@git.example:x/y.git", Username: "token"}, Git: source.GitPlace{Ref: "canary", Path: "apps/git/apps"},
				Values: chart.ValueFlags{Set: []string{"a=1"}}, Verify: source.Verify{CosignKey: "ca.pem"},
				Reshape: source.Reshape{Passes: []kustomize.Pass{{Location: "overlays"}}},
			},
			Requires: []release.OwnedBy{{Release: "db"}}, Settings: Settings{Timeout: new(time.Minute), Adopt: yes},
		}}},
		{OwnedBy: release.OwnedBy{Namespace: "apps", Release: "old"}, Line: 50, Disown: true, On: map[string]*Placement{}},
	}}
	if diff := cmp.Diff(want, stack, asPlaced); diff != "" {
		t.Error(diff)
	}
}

func TestDefaultsForChartsSpareOtherSources(t *testing.T) {
	releases := readHere(t, Options{}, lines("name: s",
		`defaults: {repo: "https://charts.example", version: 1.x, values: "${release}.yaml", password: "${env.UNSET}", ref: main}`,
		"releases: [{name: plain, source: ./overlays/west}]")).Stack.Releases
	want := &Placement{Spec: source.Spec{Ref: chart.Ref{Location: filepath.Join("overlays", "west")}}}
	if diff := cmp.Diff(want, releases[0].On[""], asPlaced); diff != "" {
		t.Error(diff)
	}
}

func TestInlineValuesMeanWhatAFileDoes(t *testing.T) {
	const values = `{a: yes, on: 0o17, n1: 010, f: 1.10, big: 12345678901234567890, e: 1e3, none: ~, date: 2024-01-02, s: "1", t: !!str 2,
  1.5: <&>, list: [&x {k: [1, null]}, *x, {<<: *x, j: "é\n\"\\"}], empty: {}, shell: "${HOME} ${NAMESPACE} ${namespace:regex} ${1} $x ${"}`
	file := readHere(t, Options{}, "name: s\nreleases: [{name: a, source: ./charts/shop, values: "+values+"}]")
	if err := os.WriteFile("same.yaml", []byte(values), 0o644); err != nil {
		t.Fatal(err)
	}
	want, _, err := chart.ValueFlags{Files: []string{"same.yaml"}}.Merge(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := file.Stack.Releases[0].On[""].Spec.Values.Merge(t.Context(), nil)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestVariablesInValues(t *testing.T) {
	file := readHere(t, Options{}, `name: s
vars: {count: 1, version: 1.10, host: "${context}.${labels.zone}", tls: {hosts: ["${context}"]}, off: null}
clusters: [{context: east, labels: {zone: 5}, vars: {count: 3, evil: "x\", \"admin\": \"${HOME} $${vars.count}"}}]
releases:
  - name: a
    source: ./charts/shop
    values:
      - {kept: 1, gone: 1, count: 0}
      - east.yaml
      - count: ${vars.count}
        text: !!str ${vars.count}
        tag: v${vars.version}
        zone: ${labels.zone}
        ${vars.host}: ${vars.tls}
        gone: ${vars.off}
        evil: <${vars.evil}>
        escaped: $${vars.count} $${context}
`)
	got, _, err := file.Stack.Releases[0].On["east"].Spec.Values.Merge(t.Context(), nil)
	want := map[string]any{"kept": 1.0, "gone": nil, "count": 3.0, "text": "3", "tag": "v1.10", "zone": "5",
		"east.5": map[string]any{"hosts": []any{"east"}}, "evil": `<x", "admin": "${HOME} ${vars.count}>`, "escaped": "${vars.count} ${context}"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestOrderAndEntriesOfOneRelease(t *testing.T) {
	t.Parallel()
	var got []string
	for _, rel := range mustRead(t, lines("name: s", "clusters: [{context: east, labels: {a: b}}, {context: west}]",
		"defaults: {source: overlays}", "releases:",
		"- {name: first}",
		"- {name: web, selector: a, needs: [b/db, first]}",
		"- {name: db, namespace: a}",
		"- {name: db, namespace: b, selector: '!a'}",
		"- {name: web, selector: '!a', needs: [first, a/db]}",
		"- {name: last}")).Stack.Releases {
		got = append(got, fmt.Sprintf("%s on %d needs %d", qualified(rel.OwnedBy), len(rel.On), len(rel.Needs)))
	}
	if diff := cmp.Diff([]string{"default/first on 2 needs 0", "b/db on 1 needs 0", "a/db on 2 needs 0", "default/web on 2 needs 3",
		"default/last on 2 needs 0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWithoutSources(t *testing.T) {
	t.Parallel()
	path := write(t, withReleases(`{name: a, source: a/b, values: gone.yaml, password: "${env.UNSET}"}`, "{name: b, source: ./gone}"))
	if _, err := (Options{WithoutSources: true}).Read(t.Context(), path); err != nil {
		t.Error(err)
	}
}

func TestPatterns(t *testing.T) {
	t.Parallel()
	path := write(t, lines("home: prod-b", "clusters:", `- {pattern: "prod-*", labels: {by: first}}`,
		"- {context: prod-b, labels: {by: name}}", `- {pattern: "*d-?", labels: {by: second}}`))
	file, err := Read(path, []string{"prod-eu/x", "prod-b", "prod-a", "old-a", "old-ab", "my-prod-ab"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range file.Clusters {
		got = append(got, c.Context+" "+c.Labels["by"])
	}
	if diff := cmp.Diff([]string{"prod-b name", "prod-a first", "prod-eu/x first", "old-a second"}, got); diff != "" {
		t.Error(diff)
	}
	if file, err := (Options{Chosen: []string{"prod-eu"}, Partial: true}).Read(t.Context(), path); err != nil || len(file.Clusters) != 2 {
		t.Errorf("without a kubeconfig: got %v and %v", file, err)
	}
}

// stackOf has releases that differ by tier, and every tenth by cluster.
func stackOf(releases, clusters int) string {
	var b strings.Builder
	b.WriteString("name: big\ndefaults: {timeout: 10m, source: ./charts/shop, values: east.yaml}\nclusters:\n")
	for i := range clusters {
		fmt.Fprintf(&b, "  - {context: c%d, labels: {tier: %s}, vars: {domain: d%[1]d.example}}\n", i, []string{"canary", "prod"}[i%2])
	}
	b.WriteString("releases:\n  - {name: r0}\n")
	for i := 1; i < releases; i++ {
		fmt.Fprintf(&b, "  - {name: r%d, needs: r%d, values: ['values/shop.${labels.tier}.yaml', {host: '${%s}'}], "+
			"overrides: [{selector: tier=canary, set: a=1}]}\n", i, i/2, []string{"vars.domain", "release"}[min(i%10, 1)])
	}
	return b.String()
}

func BenchmarkReadStack(b *testing.B) {
	for _, size := range [][2]int{{5, 200}, {50, 200}, {500, 40}} {
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			path := write(b, stackOf(size[0], size[1]))
			for b.Loop() {
				if _, err := Read(path, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestNamespaceMetadataIsText(t *testing.T) {
	stack := readHere(t, Options{}, lines("name: s", `releases: [{name: web, source: ./overlays/west,`,
		`  namespaceMetadata: {labels: {mesh: true, app: "${release}"}, annotations: {a: 'b"', version: 1.10}}}]`)).Stack
	const want = `{"labels":{"mesh":"true","app":"web"},"annotations":{"a":"b\"","version":"1.10"}}`
	for _, placed := range stack.Releases[0].On {
		if got := placed.Settings.NamespaceMetadata; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
