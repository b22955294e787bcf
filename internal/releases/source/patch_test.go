package source

import (
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

func hook(event string) string {
	return "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: migrate\n  annotations: {helm.sh/hook: " + event +
		"}\nspec: {parallelism: 1}\n"
}

var toPatch = strings.Join([]string{
	"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\n" +
		"spec: {template: {spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}}\n",
	hook("pre-install"), hook("pre-upgrade"),
	configMap("old") + "data: {switch: 'on'}\n",
	"apiVersion: v1\nkind: Pod\nmetadata: {generateName: once-}\n",
}, "---\n")

func patched(t *testing.T, location string, content files) (*manifest.Rendered, error) {
	t.Helper()
	content["app.yaml"] = toPatch
	inFolder(t, content)
	source := mustLoad(t, "app.yaml")
	source.Objects[3].Definition = true
	return kustomize.Builder{}.Patch(t.Context(), source, kustomize.Pass{Location: location})
}

func wantContent(t *testing.T, o manifest.Object, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(o.JSON), part) || strings.Contains(string(o.JSON), "config.kubernetes.io") {
			t.Errorf("want %s, and no trace of Kustomize, in %s", part, o.JSON)
		}
	}
}

func TestPatchFile(t *testing.T) {
	source, err := patched(t, "p.yaml", files{"p.yaml": strings.Join([]string{
		"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: b, image: new}]}}}\n",
		"apiVersion: batch/v1\nkind: Job\nmetadata: {name: migrate, namespace: shop}\nspec: {parallelism: 2}\n",
		configMap("old") + "$patch: delete\n",
	}, "---\n")})
	must(t, err)
	wantObjects(t, source, "app.yaml:1 Deployment web", "app.yaml:6 Job migrate", "app.yaml:13 Job migrate", "app.yaml:26 Pod once-")
	wantContent(t, source.Objects[0], `{"image":"a","name":"a"}`, `{"image":"new","name":"b"}`, `"metadata":{"name":"web","namespace":"shop"}`)
	wantContent(t, source.Objects[1], `"parallelism":2`, "pre-install")
	wantContent(t, source.Objects[2], `"parallelism":2`, "pre-upgrade")
	if source.Digest == mustLoad(t, "app.yaml").Digest {
		t.Error("the digest did not change")
	}
}

func TestPatchKustomization(t *testing.T) {
	source, err := patched(t, "k", files{
		"k/extra.yaml": configMap("extra"),
		"k/kustomization.yaml": `namePrefix: x-
resources: [extra.yaml]
images: [{name: a, newTag: "2"}]
patches:
- target: {name: old}
  patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"only": "this"}}]'
`,
	})
	must(t, err)
	wantObjects(t, source, "app.yaml:1 Deployment x-web", "app.yaml:6 Job x-migrate", "app.yaml:13 Job x-migrate",
		"app.yaml:20 ConfigMap x-old", "app.yaml:26 Pod once-", "k/extra.yaml:1 ConfigMap x-extra")
	wantContent(t, source.Objects[0], `"image":"a:2"`)
	wantContent(t, source.Objects[3], `"annotations":{"only":"this"}`, `"switch":"on"`)
	if !source.Objects[3].Definition || source.Objects[0].Definition {
		t.Error("Definition was not kept")
	}
}

func TestPatchFaults(t *testing.T) {
	for name, c := range map[string]struct{ file, text, want string }{
		"no target":  {"p.yaml", "# typo\n" + configMap("odl"), "p.yaml:2: ConfigMap odl: the source has no such object"},
		"bare value": {"p.yaml", configMap("old") + "  annotations: {a: on, b: null}\n", `p.yaml:5: ConfigMap old: key "a" *"on"`},
		"malformed":  {"p.yaml", "a: b: c\n", "p.yaml:1: malformed YAML"},
		"directive":  {"p.yaml", configMap("old") + "$patch: shred\n", "p.yaml: Kustomize cannot build it"},
		"resource":   {"kustomization.yaml", "resources: [all.yaml]\n", `kustomization.yaml:1: cannot read "all.yaml"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := patched(t, c.file, files{c.file: c.text})
			wantFaults(t, err, c.want)
		})
	}
}

func TestHooksMayShareANameOnlyAcrossEvents(t *testing.T) {
	_, err := loadText(t, hook("pre-install")+"---\n"+hook("pre-upgrade")+"---\n"+hook("pre-install"))
	wantFaults(t, err, "<stdin>:15: Job migrate: already defined at <stdin>:1")
}
