package pack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// files maps paths to contents. A content of "-> target" makes a link.
type files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, content files) {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(text, "-> "); link {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

// inFolder makes a working folder with the files, and a home that has no keys, settings or cache.
func inFolder(t testing.TB, content files) (dir string) {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, home)
	}
	t.Setenv("SOPS_AGE_KEY", "")
	t.Setenv("SOPS_AGE_KEY_FILE", "")
	dir = t.TempDir()
	write(t, dir, content)
	t.Chdir(dir)
	return dir
}

// These are read before any test changes the working folder.
var ageKey, encryptedSecret, encryptedValues = sample("key.txt"), sample("manifests/secret.yaml"), sample("encrypted/default.yaml")

func sample(name string) string {
	text, err := os.ReadFile(filepath.Join("../source/sops/testdata", name))
	if err != nil {
		panic(err)
	}
	return string(text)
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

// aChart prints its values.
func aChart(dir, more string) files {
	name := filepath.Base(dir)
	return files{
		dir + "/Chart.yaml":          "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" + more,
		dir + "/values.yaml":         "colour: grey\n",
		dir + "/templates/all.yaml":  configMap(name) + "data:\n  values: {{ toJson .Values | quote }}\n",
		dir + "/templates/NOTES.txt": "{{ .Release.Name }} in {{ .Release.Namespace }}",
	}
}

func join(all ...files) files {
	joined := files{}
	for _, content := range all {
		for name, text := range content {
			joined[name] = text
		}
	}
	return joined
}

func at(location string) source.Spec {
	return source.Spec{Release: "shop", Namespace: "web", Ref: chart.Ref{Location: location}}
}

func newLoader(warn func(string)) *source.Loader {
	return source.NewLoader(func() io.Reader { return strings.NewReader(configMap("piped")) }, warn)
}

func newUnpacker(t testing.TB, p *Packer, warn func(string)) *Unpacker {
	u := NewUnpacker(func(_ context.Context, digest string) ([]byte, error) { return p.Blob(digest), nil }, warn)
	t.Cleanup(u.Close)
	return u
}

// An outcome is all that a user gets to see of a source.
type outcome struct {
	manifest.Rendered
	Error    string
	Remedies []remedy.Remedy
	Heard    []string
}

func (o *outcome) hear(warning string) { o.Heard = append(o.Heard, warning) }

func (o *outcome) finish(ctx context.Context, in manifest.Rendered, err error) {
	if err == nil && in.Render != nil {
		in, err = in.Render(ctx, manifest.Basis{Namespace: "web", Revision: 2, Upgrade: true,
			Values: map[string]any{"earlier": true}, Chart: json.RawMessage(`{"metadata":{}}`)})
	}
	o.Rendered = in
	if err != nil {
		o.Error, o.Remedies = err.Error(), remedy.In(err)
	}
}

func (o *outcome) String() string {
	text := fmt.Sprintln(o.Error, o.Faults, o.Warnings, o.Heard, o.Source, o.Notes)
	for _, object := range o.Objects {
		text += fmt.Sprintf("%s %s\n", object.Place(), object.JSON)
	}
	return strings.ReplaceAll(text, `\"`, `"`)
}

// wantSame loads a spec here, and through a packer without a key and a worker without the files. It returns all that was sent too.
func wantSame(t *testing.T, spec source.Spec, config *rest.Config, deprivations ...func() (restore func())) (_ *outcome, sent string) {
	t.Helper()
	ctx, local, remote := t.Context(), new(outcome), new(outcome)
	t.Setenv("SOPS_AGE_KEY", ageKey)
	in, err := newLoader(local.hear).Load(ctx, spec, config)
	local.finish(ctx, in, err)

	t.Setenv("SOPS_AGE_KEY", "")
	p := NewPacker(newLoader(nil))
	s, err := p.Pack(ctx, spec)
	in = manifest.Rendered{}
	if err == nil {
		text, _ := json.Marshal(s)
		s = Source{}
		must(t, json.Unmarshal(text, &s))
		sent = string(text) + contentOf(t, p, s)
		t.Setenv("SOPS_AGE_KEY", ageKey)
		for _, deprive := range deprivations {
			defer deprive()()
		}
		in, err = newUnpacker(t, p, remote.hear).Load(ctx, s, config)
	}
	remote.finish(ctx, in, err)
	if diff := cmp.Diff(local, remote, cmpopts.EquateEmpty(), cmp.Comparer(sameObject)); diff != "" {
		t.Errorf("-local +worker:\n%.6000s", diff)
	}
	return remote, sent
}

// sameObject is much faster than a comparison of each byte.
func sameObject(a, b manifest.Object) bool { return reflect.DeepEqual(a, b) }

func without(t *testing.T, dir string) func() (restore func()) {
	return func() func() { return hide(t, dir) }
}

// hide empties a folder, which may be the working one, until restore is called.
func hide(t *testing.T, dir string) (restore func()) {
	move := func(from, to string) {
		entries, err := os.ReadDir(from)
		must(t, err)
		for _, entry := range entries {
			must(t, os.Rename(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
		}
	}
	aside := t.TempDir()
	move(dir, aside)
	return func() {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("the worker has written %v", left)
		}
		move(aside, dir)
	}
}

func contentOf(t *testing.T, p *Packer, s Source) string {
	var all bytes.Buffer
	for _, digest := range s.Blobs {
		items, err := decode(p.Blob(digest), size{})
		must(t, err)
		for _, item := range items {
			fmt.Fprintf(&all, "%s\n%s\n", item.Name, item.Data)
		}
	}
	return all.String()
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("want %q in: %.3000s", part, text)
		}
	}
}

func wantNone(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); strings.Contains(text, part) {
			t.Errorf("want no %q in: %.3000s", part, text)
		}
	}
}
