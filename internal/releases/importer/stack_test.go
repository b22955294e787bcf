package importer

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

func withFiles(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("name: x\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestStack_ReadsAsAPersonWouldWriteIt(t *testing.T) {
	var files []string
	for _, app := range []string{"db", "shop", "mail"} {
		files = append(files, "apps/"+app+"/Chart.yaml", "apps/"+app+"/values-dev.yaml", "apps/"+app+"/values-prod.yaml")
	}
	dir := withFiles(t, files...)
	p := &Platform{Clusters: []Cluster{{Name: "dev"}, {Name: "prod"}}}
	for _, env := range []string{"dev", "prod"} {
		host := map[string]string{"dev": "test.example.com", "prod": "example.com"}[env]
		for _, app := range []string{"db", "shop", "mail"} {
			m := Member{OwnedBy: release.OwnedBy{Namespace: "web", Release: app}, Cluster: env, Options: Options{
				"source": Path(filepath.Join(dir, "apps", app)), "timeout": "10m",
				"values": []any{Path(filepath.Join(dir, "apps", app, "values-"+env+".yaml"))},
				"set":    []string{"global.host=" + host},
			}}
			if app == "shop" {
				m.Needs, m.Options["timeout"] = []release.OwnedBy{{Namespace: "web", Release: "db"}}, "1h"
				m.Options.Add("values", map[string]any{"url": "https://" + host + "/shop", "tls": "on", "replicas": len(env)})
			}
			if app != "mail" || env == "prod" {
				p.Members = append(p.Members, m)
			}
		}
	}
	p.Members = append(p.Members, Member{OwnedBy: release.OwnedBy{Namespace: "tools", Release: "debug"}, Cluster: "dev", Options: Options{
		"source": Path(filepath.Join(dir, "apps/db/values-dev.yaml")), "timeout": "10m",
	}})
	text, err := p.Stack(t.Context(), Target{Name: "web", Dir: dir, Contexts: []string{"prod=live", "kind-dev"}})
	want := `name: web
clusters:
  - context: kind-dev
    labels: {env: dev}
    vars: {host: test.example.com}
  - context: live
    labels: {env: prod}
    vars: {host: example.com}
defaults:
  namespace: web
  values: ["./apps/${release}/values-${labels.env}.yaml"]
  set: ["global.host=${vars.host}"]
  timeout: 10m
releases:
  - {name: db, source: ./apps/db}
  - name: shop
    source: ./apps/shop
    needs: [db]
    values:
      - {tls: "on", url: "https://${vars.host}/shop"}
    timeout: 1h
    overrides:
      - selector: env=dev
        values:
          - {replicas: 3}
      - selector: env=prod
        values:
          - {replicas: 4}
  - name: mail
    selector: env=prod
    source: ./apps/mail
  - name: debug
    namespace: tools
    selector: env=dev
    source: ./apps/db/values-dev.yaml
`
	if err != nil || string(text) != want {
		t.Errorf("got %v and:\n%s", err, text)
	}
}

// awkward has texts that YAML, --set or a stack's variables could take for something else.
var awkward = []string{
	"", "on", "1.10", "null", "0644", "a: b", "# c", "[x]", "x, y", "${HOME}", "${HOME:-${vars.x}}", "$${A}", "${release}", "${labels.env}",
	"$", "${", "two\nlines\n", " padded ", "\ttab", "é\u00a0", `back\slash`, `"quoted"`, "./path", "-", "- x", "*", "~", "a\n\n", "2026-01-31",
}

type generator struct {
	*rand.Rand
	env, release string
}

// Each cluster draws the same numbers, so that its options differ only where they depend on the cluster.
func (g generator) text(choices ...string) string {
	switch text := choices[g.IntN(len(choices))]; g.IntN(5) {
	case 0:
		return text + g.env
	case 1:
		return text + strings.ToUpper(g.env) + ".example"
	case 2:
		return g.release + text
	default:
		return text
	}
}

func (g generator) value(depth int) any {
	var options []any
	options = append(options, g.text(awkward...), len(g.env), nil, 1.5, true, map[string]any{}, []any{g.text(awkward...)})
	if depth > 0 {
		options = append(options, g.values(depth-1), g.values(depth-1), []any{g.values(0), []any{}})
	}
	return options[(g.IntN(len(options))+len(g.env)*(g.IntN(8)/7))%len(options)]
}

func (g generator) values(depth int) map[string]any {
	values := map[string]any{}
	for range g.IntN(4) {
		values[[]string{"a", "b", "y", "a.b", "${K}", g.env}[g.IntN(6)]] = g.value(depth)
	}
	return values
}

func TestStack_GivesEachClusterWhatItHad(t *testing.T) {
	dir := withFiles(t, "chart/Chart.yaml")
	for seed := range uint64(400) {
		p, want := &Platform{}, map[string]chart.ValueFlags{}
		timeouts := map[string]time.Duration{}
		for _, env := range []string{"qa", "dev", "prod", "a"}[:1+seed%4] {
			p.Clusters = append(p.Clusters, Cluster{Name: env, Context: env})
			for i, name := range []string{"web", "db", "a"}[:1+seed/4%3] {
				g := generator{rand.New(rand.NewPCG(seed, seed/12%2*uint64(i))), env, name}
				timeout := time.Duration(1+(i+len(env))%(1+g.IntN(2))) * time.Minute
				if i > 0 && g.IntN(4) == 0 && env == "dev" {
					continue
				}
				var flags chart.ValueFlags
				options := Options{"source": Path(filepath.Join(dir, "chart")), "timeout": timeout.String()}
				for range g.IntN(3) {
					values := g.values(2)
					encoded, _ := json.Marshal(values)
					options.Add("values", values)
					flags.Layers = append(flags.Layers, chart.Layer{JSON: string(encoded)})
				}
				for range g.IntN(4) {
					entry := []string{"s", "t", "u.v", "u.w", `x\.y`, "l[0]"}[g.IntN(6)] + "=" + g.text("1", "true", `x\,y`, "$", "${HOME}", "", "a=b")
					options.Add("set", entry)
					flags.Set = append(flags.Set, entry)
				}
				want[name+"@"+env], timeouts[name+"@"+env] = flags, timeout
				p.Members = append(p.Members, Member{OwnedBy: release.OwnedBy{Release: name}, Cluster: env, Options: options})
			}
		}
		text, err := p.Stack(t.Context(), Target{Name: "s", Dir: dir})
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
		file, _ := stackfile.Options{}.Parse(t.Context(), filepath.Join(dir, "s.yaml"), text)
		for _, rel := range file.Stack.Releases {
			for env, placed := range rel.On {
				id := rel.Release + "@" + env
				flags, expected := want[id]
				wanted, _, _ := flags.Merge(t.Context(), nil)
				got, _, err := placed.Spec.Values.Merge(t.Context(), nil)
				if !expected || err != nil || !reflect.DeepEqual(got, wanted) || *placed.Settings.Timeout != timeouts[id] {
					t.Fatalf("seed %d: %s has %#v (%v), and had %#v\n%s", seed, id, got, err, wanted, text)
				}
				delete(want, id)
			}
		}
		if len(want) > 0 {
			t.Fatalf("seed %d: these are lost: %v\n%s", seed, want, text)
		}
	}
}

func TestStack_GivesEachClusterItsContexts(t *testing.T) {
	for _, c := range []struct{ clusters, contexts, want string }{
		{"dev", "", "dev:"},
		{"dev", "east west", "dev:east,west"},
		{"dev prod", "", "dev:dev prod:prod"},
		{"dev prod", "gke_acme_prod kind-dev", "dev:kind-dev prod:gke_acme_prod"},
		{"dev prod", "prod=a prod=b", "dev:dev prod:a,b"},
		{"dev prod", "east west", "dev:east prod:west"},
		{"dev prod", "prod east", "dev:east prod:prod"},
		{"dev prod", "east", `cannot tell which cluster the context "east" is for; write it as CLUSTER=CONTEXT, with one of dev, prod`},
		{"dev prod", "porod=a", `cannot tell which cluster the context "porod=a" is for; write it as CLUSTER=CONTEXT, with one of dev, prod`},
	} {
		p := &Platform{}
		for name := range strings.FieldsSeq(c.clusters) {
			p.Clusters = append(p.Clusters, Cluster{Name: name})
		}
		environments, err := p.environments(strings.Fields(c.contexts))
		var got []string
		for _, e := range environments {
			got = append(got, e.Name+":"+strings.Join(e.contexts, ","))
		}
		if text := strings.Join(got, " "); text != c.want && fmt.Sprint(err) != c.want {
			t.Errorf("%s with %q: got %s, %v", c.clusters, c.contexts, text, err)
		}
	}
}

func TestStack_ReportsAFaultWhereItsReleaseCameFrom(t *testing.T) {
	dir := withFiles(t, "chart/Chart.yaml")
	member := func(name string, line int, values ...any) Member {
		return Member{
			OwnedBy: release.OwnedBy{Release: name}, From: Origin{"apps.yaml", line, "Application " + name},
			Options: Options{"source": Path(filepath.Join(dir, "chart")), "values": values},
		}
	}
	for want, members := range map[string][]Member{
		"apps.yaml:9: Application b: in a stack, values file":  {member("a", 1), member("b", 9, Path(filepath.Join(dir, "gone.yaml")))},
		"release a in the namespace default, from apps.yaml:1": {member("a", 1), member("a", 9)},
	} {
		p := &Platform{Clusters: []Cluster{{}}, Members: members}
		if _, err := p.Stack(t.Context(), Target{Name: "s", Dir: dir}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
