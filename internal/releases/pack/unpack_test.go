package pack

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
)

// A forgery is a source that no packer has made.
type forgery struct {
	source.Portable
	// files are below /s, and chart has the names of a chart's items.
	files, chart files
}

func (f forgery) load(ctx context.Context, t *testing.T) *outcome {
	p := NewPacker(nil)
	record := []disk.Item{{Name: "answer working folder", Data: []byte("/s")}}
	for name, text := range f.files {
		path := filepath.Join("/s", name)
		entry := disk.Item{Name: "entry " + path, Data: []byte("file")}
		if target, link := strings.CutPrefix(text, "-> "); link {
			entry.Data = []byte("link to " + target)
		}
		record = append(record, entry, disk.Item{Name: "answer file " + path, Data: []byte(text)},
			disk.Item{Name: "answer is a file: " + path, Data: []byte("true")})
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			record = append(record, disk.Item{Name: "entry " + dir, Data: []byte("folder")})
		}
	}
	var items []disk.Item
	for name, text := range f.chart {
		items = append(items, disk.Item{Name: "0/" + strings.TrimPrefix(name, "app/"), Data: []byte(text)})
	}
	recorded, _ := p.put("", record)
	f.Records = append(f.Records, recorded)
	f.Chart.Items, _ = p.put("", items)
	text, err := json.Marshal(sentSpec{Format: format, Source: f.Portable})
	must(t, err)
	got := new(outcome)
	in, err := newUnpacker(t, p, nil).Load(ctx, Source{text, []string{recorded, f.Chart.Items}}, nil)
	got.finish(ctx, in, err)
	return got
}

func TestAWorkerReachesNothingButWhatWasSent(t *testing.T) {
	const private = "of-the-worker"
	dir := inFolder(t, join(aChart(private, ""), files{
		"a.yaml": configMap(private) + "data: {A: " + private + "}\n", "kustomization.yaml": "resources: [a.yaml]\n",
		"schema.json": `{"required": ["` + private + `"]}`,
	}))
	t.Setenv("PRIVATE", private)
	url, closed := serve(t, dir, nil)
	closed.Store(true)
	file, address, repository := filepath.Join(dir, "a.yaml"), url+"/files/a.yaml", url+"/git/a.git"

	plain := func(kind, location string) forgery {
		return forgery{Portable: source.Portable{Kind: kind, Location: location}}
	}
	patched := func(pass kustomize.Pass, content files) forgery {
		f := plain("file", "/s/a.yaml")
		f.Passes, f.files = []kustomize.Pass{pass}, join(files{"a.yaml": configMap("a")}, content)
		return f
	}
	built := func(kustomization string, more ...files) forgery {
		f := plain("kustomize", "/s")
		f.Edits = []kustomize.Edit{{JSON: `{"loadRestrictor": "none"}`, Dir: "/s"}}
		f.files = join(append(more, files{"kustomization.yaml": kustomization})...)
		return f
	}
	charted := func(s source.Portable, more files) forgery {
		s.Kind = "chart"
		return forgery{Portable: s, chart: join(aChart("app", ""), more)}
	}
	valued := func(v chart.ValueFlags) forgery { return charted(source.Portable{Values: v}, nil) }
	printing := func(action string) forgery {
		return charted(source.Portable{}, files{"app/templates/NOTES.txt": "[{{ " + action + " }}]"})
	}
	plugin := func(field string) string {
		return "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, " + field + "}"
	}
	substituted := patched(kustomize.Pass{Location: "/s/a.yaml"}, files{"a.yaml": configMap("a") + "data: {a: '[${PRIVATE}]'}\n"})
	substituted.Reshape.Variables = map[string]string{"A": "a"}
	const notSent, missing, fetches = "not sent", "no such file", "would have to fetch"
	for name, c := range map[string]struct {
		forgery
		want string
	}{
		"a file":          {plain("file", file), notSent},
		"a folder":        {plain("folder", "."), notSent},
		"standard input":  {plain("stdin", "-"), notSent},
		"a kustomization": {plain("kustomize", dir), missing},
		"a patch":         {patched(kustomize.Pass{Location: file}, nil), missing},
		"a pass":          {patched(kustomize.Pass{Edits: []kustomize.Edit{{JSON: `{"components": ["` + dir + `"]}`, Dir: "/s"}}}, nil), missing},
		"an empty pass":   {patched(kustomize.Pass{Edits: []kustomize.Edit{}}, nil), "empty pass"},
		"a plugin's patch": {patched(kustomize.Pass{Location: "/s/a.yaml"}, files{"a.yaml": plugin("path: '" + address + "'")}),
			"fetches nothing"},
		"a variable": {substituted, `"a":"[]"`},

		"a resource":             {built("resources: [.." + file + "]"), missing},
		"a link":                 {built("resources: [l]", files{"l": "-> " + file}), missing},
		"a loop":                 {built("resources: [l]", files{"l": "-> l"}), "too many links"},
		"a generator's file":     {built("configMapGenerator: [{name: a, Files: [" + file + "]}]"), missing},
		"a generator's variable": {built("configMapGenerator: [{name: a, envs: [e]}]", files{"e": "PRIVATE\n"}), `"PRIVATE":""`},
		"a chart's home":         {built("{helmGlobals: {chartHome: " + dir + "}, helmCharts: [{name: " + private + "}]}"), "no chart at"},
		"a chart's repository":   {built("helmCharts: [{name: a, repo: '" + url + "'}]"), notSent},
		"a URL":                  {built("resources: ['" + address + "']"), notSent},
		"a base":                 {built("resources: ['" + repository + "']"), notSent},
		"a URL in other case":    {built("Patches: [{Path: '" + address + "'}]"), fetches},
		"a base in other case":   {built("Components: ['git::" + repository + "']"), fetches},
		"a keyed URL":            {built("secretGenerator: [{name: a, FILES: ['k=" + address + "']}]"), fetches},
		"a URL that is a path":   {built("resources: ['"+address+"']", files{address: configMap("a")}), fetches},
		"a linked kustomization": {built("resources: [d]", files{"d/Kustomization": "-> ../k", "k": "Bases: ['" + address + "']"}), fetches},
		"a plugin's URL":         {built("transformers: [t]", files{"t": plugin("Path: '" + address + "'")}), fetches},
		"an inline plugin's URL": {built(fmt.Sprintf("Transformers: [%q]", plugin("path: '"+address+"'"))), fetches},
		"a plugin that is edited": {built("transformers: [d]", files{"d/kustomization.yaml": "resources: [e]", "d/e/t": plugin("path: x"),
			"d/e/kustomization.yaml": "{resources: [t], patches: [{target: {name: t}, " +
				"patch: '[{op: add, path: /path, value: \"" + address + "\"}]'}]}"}),
			"nothing but resources"},
		"a function": {built("generators: [f]", files{"f": "{apiVersion: a/v1, kind: F, metadata: {name: f, annotations: " +
			"{config.kubernetes.io/function: 'exec: {path: ./absent}'}}}"}), "does not run"},

		"values":       {valued(chart.ValueFlags{Files: []string{file}}), notSent},
		"values' URL":  {valued(chart.ValueFlags{Layers: []chart.Layer{{File: address, InGit: repository}}}), notSent},
		"a set file":   {valued(chart.ValueFlags{SetFile: []string{"a=" + file}}), notSent},
		"a reference":  {charted(source.Portable{ValuesFrom: []valuesfrom.Entry{{Ref: keyref.Ref{Kind: "Secret", File: file}}}}, nil), notSent},
		"a dependency": {charted(source.Portable{}, aChart("app", "dependencies: [{name: a, repository: 'file://"+dir+"'}]")), "lacks a"},
		"a schema": {charted(source.Portable{}, files{"app/values.schema.json": `{"$ref": "file://` + dir + `/schema.json"}`}),
			"only the schemas"},
		"a schema's URL":  {charted(source.Portable{}, files{"app/values.schema.json": `{"$schema": "` + address + `"}`}), "only the schemas"},
		"the environment": {printing(`env "PRIVATE"`), `"env" not defined`},
		"a host's name":   {printing(`getHostByName "localhost"`), "[]"},
		"a chart's file":  {printing(`.Files.Get "` + file + `"`), "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.load(t.Context(), t)
			wantText(t, got, c.want)
			if len(got.Objects) > 0 {
				wantNone(t, got, private)
			}
		})
	}
}

func TestValuesCannotQuietlyMissAChartsFile(t *testing.T) {
	inFolder(t, join(aChart("app", ""), files{"app/conf": "text"}))
	spec, p, got := at("app"), NewPacker(newLoader(nil)), new(outcome)
	spec.Values.SetLiteral = []string{`a={{ .Files.Get "conf" }}`}
	s, err := p.Pack(t.Context(), spec)
	must(t, err)
	in, err := newUnpacker(t, p, nil).Load(t.Context(), s, nil)
	got.finish(t.Context(), in, err)
	wantText(t, got.Error, "that no template names")
}

func TestKeyServicesAreAskedOnlyByAWorkerThatListsTheKey(t *testing.T) {
	const arn = "arn:aws:kms:eu-west-1:1:key/a"
	withKey := func(text, entry string) string {
		return strings.ReplaceAll(text, "    age:", "    kms: [{arn: '"+arn+"', enc: x"+entry+"}]\n    unused:")
	}
	inFolder(t, join(aChart("app", ""), files{"v.yaml": withKey(encryptedValues, ""), "role.yaml": withKey(encryptedValues, ", role: r"),
		"k/kustomization.yaml": "resources: [s.yaml]\n", "k/s.yaml": withKey(encryptedSecret, "")}))
	var asked int
	newContext := func() context.Context {
		asked = 0
		return sops.WithKeys(t.Context(), func(context.Context, sops.Key) ([]byte, error) {
			asked++
			return nil, errors.New("it was asked")
		})
	}
	late, role, patch := at("app"), at("app"), at("app")
	// With a reference to the cluster, the values are read only when the chart is rendered.
	late.Values.Files, late.Reshape.From = []string{"v.yaml"}, []keyref.Ref{{Kind: keyref.Secret, Name: "a", Optional: true}}
	role.Values.Files, patch.Patches = []string{"role.yaml"}, []string{"k/s.yaml"}
	for _, c := range []struct {
		spec source.Spec
		key  string
	}{{at("k"), arn}, {at("k/s.yaml"), arn}, {late, arn}, {patch, arn}, {role, arn + ";role=r"}} {
		p := NewPacker(newLoader(nil))
		s, err := p.Pack(newContext(), c.spec)
		if must(t, err); asked > 0 {
			t.Errorf("the coordinator has asked for the key of %s", c.spec.Ref.Location)
		}
		for list, want := range map[string]string{
			"": `add "kms:` + c.key + `"`, "pgp:" + c.key: "may not use", "a, kms:" + c.key: "it was asked",
		} {
			t.Setenv("LOCKSTEP_WORKER_SOPS_KEYS", list)
			ctx, got := newContext(), new(outcome)
			in, err := newUnpacker(t, p, nil).Load(ctx, s, nil)
			got.finish(ctx, in, err)
			wantText(t, got, want)
		}
	}
}

func TestBadBlobsAndSpecsAreRefused(t *testing.T) {
	inFolder(t, files{"a.yaml": configMap("a")})
	p := NewPacker(newLoader(nil))
	sound, err := p.Pack(t.Context(), at("a.yaml"))
	must(t, err)
	blob, spec := p.Blob(sound.Blobs[0]), string(sound.Spec)
	for _, c := range []struct {
		spec, digest string
		blob         []byte
		want         string
	}{
		{spec, sound.Blobs[0], blob[1:], "does not match its digest"},
		{spec, "../a", blob, "no SHA-256 digest"},
		{spec, "", blob[:len(blob)-9], "unexpected EOF"},
		{spec, "", make([]byte, MaxBlobBytes+1), "32.1 MiB compressed"},
		{spec, "", zipped(t, binary.AppendUvarint(nil, maxUnpackedBytes+1)), "unpacks to more than"},
		{spec, "", encode(make([]disk.Item, maxItems+1)), "unpacks to more than"},
		{spec, "", encode(nil), "lacks its record"},
		{strings.Replace(spec, `"Format":1`, `"Format":2`, 1), "", blob, "upgrade the worker"},
		{strings.Replace(spec, `"Kind"`, `"Target":{"Config":{}},"Kind"`, 1), "", blob, "upgrade the worker"},
		{strings.Replace(spec, `"Kind"`, `"Trees":{"a":"aa"},"Kind"`, 1), "", blob, "malformed"},
	} {
		if c.digest == "" {
			c.digest = digestOf(c.blob)
		}
		u := NewUnpacker(func(context.Context, string) ([]byte, error) { return c.blob, nil }, nil)
		_, err := u.Load(t.Context(), Source{[]byte(c.spec), []string{c.digest}}, nil)
		wantText(t, err, c.want)
	}
}

func TestABlobIsFetchedUntilItHasCome(t *testing.T) {
	inFolder(t, files{"a.yaml": configMap("a")})
	p, fetches := NewPacker(newLoader(nil)), 0
	s, err := p.Pack(t.Context(), at("a.yaml"))
	must(t, err)
	u := NewUnpacker(func(_ context.Context, digest string) ([]byte, error) {
		fetches++
		if fetches == 1 {
			return nil, errors.New("the hub is away")
		}
		return p.Blob(digest), nil
	}, nil)
	for _, want := range []string{"the hub is away 1", "<nil> 2", "<nil> 2"} {
		_, err := u.Load(t.Context(), s, nil)
		wantText(t, fmt.Sprint(err, " ", fetches), want)
	}
	u.Close()
	_, err = u.Load(t.Context(), s, nil)
	wantText(t, err, "closed")
}
