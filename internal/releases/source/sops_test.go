package source

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// encryptedFiles returns manifests that SOPS wrote, and sets the only key.
func encryptedFiles(t *testing.T) files {
	t.Helper()
	content := files{}
	for _, path := range []string{"key.txt", "manifests/secret.yaml", "manifests/secret.json", "manifests/faulty.yaml"} {
		text, err := os.ReadFile(filepath.Join("sops/testdata", path))
		must(t, err)
		content[filepath.Base(path)] = string(text)
	}
	t.Setenv("SOPS_AGE_KEY", content["key.txt"])
	t.Setenv("SOPS_AGE_KEY_FILE", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	return content
}

func TestEncryptedSourcesAreDecrypted(t *testing.T) {
	e := encryptedFiles(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(e["secret.yaml"], "\n", "\r\n"))
	must(t, err)
	inFolder(t, files{
		"folder/a.yaml": e["secret.yaml"], "folder/b.json": e["secret.json"], "wide.yaml": wide,
		"base/a.yaml": e["secret.yaml"], "base/kustomization.yaml": "resources: [a.yaml]\n",
		"top/kustomization.yaml":     "resources: [../base, b.json]\nnamePrefix: p-\n",
		"top/b.json":                 e["secret.json"],
		"patched/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: b.json}]\n",
		"patched/a.yaml":             "{apiVersion: v1, kind: Secret, metadata: {name: third}}\n",
		"patched/b.json":             e["secret.json"],
	})
	two, three := []string{"token-one", "token-two"}, []string{"token-one", "token-three", "token-two"}
	for location, want := range map[string][]string{
		"folder/a.yaml": two, "wide.yaml": two, "-": two, "folder": three, "top": three, "patched": {"token-three"},
	} {
		source, err := Read(t.Context(), location, strings.NewReader(e["secret.yaml"]))
		must(t, err)
		if diff := cmp.Diff(want, source.Sensitive); diff != "" || len(source.Objects) != len(want) {
			t.Errorf("%s: %d objects, sensitive values (-want +got):\n%s", location, len(source.Objects), diff)
		}
		for _, o := range source.Objects {
			if text := string(o.JSON); !strings.Contains(text, `"token":"token-`) || strings.Contains(text, "sops") {
				t.Errorf("%s: got %s", location, text)
			}
		}
	}
}

func TestCiphertextIsNeverAnObject(t *testing.T) {
	e := encryptedFiles(t)
	t.Setenv("SOPS_AGE_KEY", "")
	const value = "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]"
	stripped, _, _ := strings.Cut(e["secret.yaml"], "sops:")
	inFolder(t, files{
		"folder/a.yaml": e["secret.yaml"], "stripped.yaml": stripped,
		"base/a.yaml": e["secret.yaml"], "base/kustomization.yaml": "resources: [a.yaml]\n",
		"file/a.yaml": e["secret.yaml"], "file/kustomization.yaml": "secretGenerator: [{name: s, files: [a.yaml]}]\n",
		"env/a.env": "A=" + value + "\nsops_mac=" + value + "\n", "env/kustomization.yaml": "secretGenerator: [{name: s, envs: [a.env]}]\n",
		"inline/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}}\n",
		"inline/kustomization.yaml": "resources: [a.yaml]\npatches:\n- patch: |\n    {apiVersion: v1, kind: Secret, metadata: {name: " +
			"s}, stringData: {a: '" + value + "'}}\n",
	})
	for location, want := range map[string]string{
		"folder":        "folder/a.yaml: it is encrypted with SOPS for age1*no age key was found",
		"base":          "base/a.yaml: it is encrypted with SOPS for age1",
		"stripped.yaml": "stripped.yaml:1: *no sops metadata",
		"file":          "file/a.yaml: it is encrypted with SOPS for age1",
		"env":           "env/a.env: the sops metadata lists no key",
		"inline":        "inline/a.yaml:1: Secret s: it is still encrypted",
	} {
		source, err := Read(t.Context(), location, nil)
		wantFaults(t, err, want)
		for _, o := range source.Objects {
			if strings.Contains(string(o.JSON), "ENC[") {
				t.Errorf("%s: got %s", location, o.JSON)
			}
		}
	}
}

func TestFaultInEncryptedFileHasItsLineButNoValue(t *testing.T) {
	_, err := loadText(t, encryptedFiles(t)["faulty.yaml"])
	wantFaults(t, err, "<stdin>:6: ConfigMap faulty: *put the value in quotes")
	if strings.Contains(err.Error(), "918273") {
		t.Errorf("the value shows: %v", err)
	}
}

func TestDecodeText(t *testing.T) {
	text, err := textfile.Decode("values.yaml", []byte("\xff\xfea\x00:\x00\r\x00\n\x00"))
	if err != nil || string(text) != "a:\n" {
		t.Errorf("got %q, %v", text, err)
	}
	_, err = textfile.Decode("values.yaml", []byte("a: b\nc: \xe9\n"))
	wantFaults(t, err, "values.yaml:2: this line is not UTF-8")
}

// A generated Secret's name has the hash of its content, so a file must come out as SOPS prints it, to the byte.
func TestGeneratorsTakeEncryptedFiles(t *testing.T) {
	program, key := testenv.Program(t, "sops"), encryptedFiles(t)["key.txt"]
	identities, err := age.ParseIdentities(strings.NewReader(key))
	must(t, err)
	plain := files{
		"a.yaml": "# head\nuser: admin # beside\nport: 5432\n\"on\": \"yes\"\nlist:\n  # first\n  - one\n  # second\n  - {deep: true}\n" +
			"nested:\n  # inner\n  text: |\n    two\n    lines\n  empty: ''\n# foot\n",
		"b.json": `{"z": "<last>", "a": [1, 2.5, {"b": null}], "c": {}}`, "c.env": "# note\nTOKEN=hunter=two\nLINES=a\\nb\nEMPTY=\n",
		"d.key": "raw\nbytes", "e.yaml": "a: b\n---\nc: d\n",
	}
	const generators = "secretGenerator: [{name: s, files: [a.yaml, b.json, c.env, tls.key=d.key, e.yaml], envs: [c.env]}]\n"
	all := files{"sealed/kustomization.yaml": generators, "opened/kustomization.yaml": generators,
		"public/kustomization.yaml": "configMapGenerator: [{name: c, files: [../sealed/d.key]}]\n"}
	for name, text := range plain {
		all[name] = text
	}
	inFolder(t, all)
	for name := range plain {
		recipient := identities[0].(*age.X25519Identity).Recipient().String()
		for _, args := range [][]string{
			{"encrypt", "--age", recipient, "--output", "sealed/" + name, name}, {"decrypt", "--output", "opened/" + name, "sealed/" + name},
		} {
			if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
				t.Fatalf("sops %v: %v: %s", args, err, output)
			}
		}
	}
	sealed, err := Read(t.Context(), "sealed", nil)
	must(t, err)
	opened, err := Read(t.Context(), "opened", nil)
	must(t, err)
	var got, want struct{ Data map[string][]byte }
	must(t, errors.Join(json.Unmarshal(sealed.Objects[0].JSON, &got), json.Unmarshal(opened.Objects[0].JSON, &want)))
	if diff := cmp.Diff(want, got); diff != "" || !slices.Contains(sealed.Sensitive, "hunter=two") {
		t.Errorf("the secrets are %q, and the data differs by:\n%s", sealed.Sensitive, diff)
	}

	_, err = read(t.Context(), "public", nil, kustomize.Builder{Edits: []kustomize.Edit{{JSON: `{"loadRestrictor":"none"}`}}})
	wantFaults(t, err, "sealed/d.key: it is encrypted with SOPS, and a ConfigMap would show it")
}
