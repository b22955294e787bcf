package appset

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"
)

var files = fstest.MapFS{
	"apps/.hidden/a.yaml":   {},
	"apps/Web_1/a.yaml":     {},
	"apps/db/a.yaml":        {},
	"envs/eu/dev/conf.yaml": {Data: []byte("env: {name: dev, size: 2}")},
	"envs/us/conf.yaml":     {Data: []byte("[{env: {name: qa, size: 3}}, {env: {name: prod, size: 9}}]")},
}

var inputs = Inputs{
	Clusters: func(bool) ([]Cluster, error) {
		return []Cluster{
			{Name: "East_1", Server: "https://east", Labels: map[string]string{"tier": "prod", "set": "db"}},
			{Name: "west", Server: "https://west", Labels: map[string]string{"tier": "dev"}},
		}, nil
	},
	Repository: func(string, string) (_ fs.FS, paths []string, _ error) {
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if entry.IsDir() {
				name += "/"
			}
			paths = append(paths, name)
			return err
		})
		slices.Sort(paths)
		return files, paths[1:], err
	},
}

func TestExpand(t *testing.T) {
	const goTemplate = "goTemplate: true, "
	for _, c := range []struct{ name, spec, text, want string }{
		{"a list keeps what names no parameter", `generators: [list: {elements: [{a: x1, values: {b: z}}]}]`,
			"{{a}}/{{ values.b }}/{{.Values.c}}", "x1/z/{{.Values.c}}"},
		{"a list has only strings", `generators: [list: {elements: [{a: 1}]}]`, "", `"a" is not a string`},
		{"a selector filters results", goTemplate + `generators: [{selector: {matchLabels: {u.v: "https://b"}},
			list: {elements: [u: {v: "https://a"}], elementsYaml: "[u: {v: 'https://b'}]"}}]`, "{{.u.v}}", "https://b"},
		{"all clusters include the local one", `generators: [clusters: {}]`, "{{nameNormalized}}", "east-1 west in-cluster"},
		{"selected clusters do not", `generators: [clusters: {values: {t: "{{metadata.labels.tier}}"},
			selector: {matchExpressions: [{key: tier, operator: NotIn, values: [dev]}]}}]`, "{{server}}/{{values.t}}", "https://east/prod"},
		{"a missing label is empty", goTemplate + `generators: [clusters: {selector: {matchExpressions: [{key: tier, operator: Exists}]}}]`,
			`[{{index .metadata.labels "set"}}]`, "[db] []"},
		{"a flat list", goTemplate + `generators: [clusters: {flatList: true}]`, "{{len .clusters}}", "3"},
		{"folders", `generators: [git: {directories: [{path: apps/db, exclude: true}, path: apps/*]}]`,
			"{{path}}:{{path[0]}}:{{path.basenameNormalized}}", "apps/Web_1:apps:web-1"},
		{"a star crosses folders in files", `generators: [git: {pathParamPrefix: p, files: [path: envs/*/conf.yaml]}]`,
			"{{env.name}}:{{env.size}}:{{p.path.basename}}", "dev:2:dev qa:3:us prod:9:us"},
		{"files for Go", goTemplate + `generators: [git: {files: [path: envs, {path: "*/us/*", exclude: true}]}]`,
			`{{.env.name | upper}}:{{index .path.segments 1}}:{{.path.filename}}`, "DEV:eu:conf.yaml"},
		{"a matrix passes the first to the second", goTemplate + `generators: [matrix: {generators: [
			clusters: {selector: {matchLabels: {tier: prod}}, values: {a: first}},
			git: {directories: [path: "apps/{{.metadata.labels.set}}"], values: {a: second, b: "{{.name}}", c: "{{.path.path}}"}}]}]`,
			"{{.values.a}}:{{.values.b}}:{{.values.c}}", "first:East_1:apps/db"},
		{"a matrix without Go refuses a clash", `generators: [matrix: {generators: [clusters: {}, list: {elements: [name: a]}]}]`,
			"", `give "name" different values`},
		{"a merge adds no result", `generators: [merge: {mergeKeys: [name], generators: [clusters: {values: {v: old}},
			list: {elements: [{name: west, values.v: new}, {name: other, values.v: new}]}]}]`, "{{values.v}}", "old new old"},
		{"a merge refuses repeats", `generators: [merge: {mergeKeys: [project], generators: [clusters: {}, clusters: {}]}]`,
			"", "two results with the same project"},
		{"a generator's template wins unless it is empty", `generators: [list: {elements: [a: b], template: {text: "own-{{a}}"}},
			list: {elements: [a: c], template: {text: ""}}]`, "{{a}}", "own-b c"},
		{"a patch", goTemplate + `generators: [list: {elements: [{a: true}, {a: false}]}], templatePatch: "{{if .a}}text: patched{{end}}"`,
			"plain", "patched plain"},
		{"slugify", goTemplate + `generators: [list: {elements: [a: "Feat/My.long name"]}]`,
			"{{slugify 10 .a}}:{{slugify 10 false .a}}", "feat-my:feat-my-lo"},
		{"a missing key", goTemplate + `goTemplateOptions: [missingkey=error], generators: [list: {elements: [a: b]}]`,
			"{{.c}}", `no entry for key "c"`},
		{"a bad option", goTemplate + `goTemplateOptions: [strict]`, "", "which Go does not know"},
		{"no environment", goTemplate + `generators: [list: {elements: [a: b]}]`, `{{env "HOME"}}`, `"env" not defined`},
		{"too much text", goTemplate + `generators: [list: {elements: [a: b]}]`, `{{repeat 5000000 "x"}}`, "limit of 4 MiB"},
		{"a service", `generators: [pullRequest: {}]`, "", "only Argo CD can ask a pullRequest generator"},
		{"an unknown field", `generators: [git: {folders: []}]`, "", `unknown field "git.folders"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := Spec{Template: map[string]any{"text": c.text}}
			if err := yaml.Unmarshal([]byte("{"+strings.ReplaceAll(c.spec, "\t", " ")+"}"), &spec); err != nil {
				t.Fatal(err)
			}
			applications, err := spec.Expand(t.Context(), inputs)
			var texts []string
			for _, application := range applications {
				texts = append(texts, application["text"].(string))
			}
			if got := strings.Join(texts, " "); got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %q and the error %v, want %q", got, err, c.want)
			}
		})
	}
}
