package pack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sourcetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

func archiveOf(t *testing.T, content files) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content[name]))}))
		_, err := w.Write([]byte(content[name]))
		must(t, err)
	}
	must(t, w.Close())
	return zipped(t, packed.Bytes())
}

func zipped(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(data)
	must(t, err)
	must(t, w.Close())
	return packed.Bytes()
}

func commitAll(t *testing.T, dir string) (commit string) {
	for _, args := range []string{"init -q", "add -A", "-c user.name=a -c user.email=a@a.invalid commit -qm a", "rev-parse HEAD"} {
		git := exec.Command(testenv.Program(t, "git"), strings.Fields(args)...)
		git.Dir = dir
		out, err := git.Output()
		must(t, err)
		commit = strings.TrimSpace(string(out))
	}
	return commit
}

// serve has a folder's files under /files and its repositories under /git. It fails the test for a request while closed is set.
func serve(t *testing.T, root string, more http.Handler) (url string, closed *atomic.Bool) {
	closed, mux := new(atomic.Bool), http.NewServeMux()
	mux.Handle("/files/", http.FileServer(http.Dir(root)))
	mux.Handle("/git/", sourcetest.GitOverHTTP(t, root))
	if more != nil {
		mux.Handle("/v2/", more)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if closed.Load() {
			t.Errorf("%s was asked for", r.URL)
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, closed
}

func TestAWorkerNeedsNoServerAndGetsNoCredential(t *testing.T) {
	dir, root := inFolder(t, nil), t.TempDir()
	url, closed := serve(t, root, nil)
	repository, withLogin := url+"/git/shop.git", strings.Replace(url, "://", "://ann:hunter2@", 1)
	write(t, filepath.Join(root, "git/shop.git"), join(aChart("app", ""), files{
		"app/values-edge.yaml": "colour: edge\n", "values/red.yaml": "red: true\n", "values/other.yaml": unrelated,
		"plain/a.yaml": configMap("a"), "plain/b.yaml": configMap("b") + "data: {port: 80}\n", "part/p.yaml": configMap("part"),
		"part/kustomization.yaml": "kind: Component\nresources: [p.yaml]\n",
		"base/kustomization.yaml": "resources: [s.yaml]\n", "base/s.yaml": encryptedSecret, "base/.env": unrelated,
	}))
	commit := commitAll(t, filepath.Join(root, "git/shop.git"))
	write(t, root, files{
		"files/lib-1.0.0.tgz": string(archiveOf(t, join(aChart("lib", ""), files{"lib/values-edge.yaml": "colour: packed\n"}))),
		"files/index.yaml":    "apiVersion: v1\nentries: {lib: [{apiVersion: v2, name: lib, version: 1.0.0, urls: [lib-1.0.0.tgz]}]}\n",
		"files/v.yaml":        "served: true\n", "files/m.yaml": configMap("served"),
		"files/outer.json": `{"properties": {"colour": {"$ref": "inner.json"}}}`, "files/inner.json": `{"enum": ["red"]}`,
	})
	write(t, dir, join(aChart("umbrella", "dependencies: [{name: lib, version: 1.x, repository: '"+url+"/files'}]\n"),
		aChart("typed", ""), files{
			"typed/values.schema.json": `{"$ref": "` + url + `/files/outer.json"}`,
			"top/kustomization.yaml": fmt.Sprintf("resources: ['%s//base', '%s/files/m.yaml']\n"+
				"helmCharts: [{name: lib, repo: '%[2]s/files', version: 1.0.0, valuesFile: '%[2]s/files/v.yaml'}]\n", repository, url),
			"stale/kustomization.yaml": "resources:\n- " + url + "/files/m.yaml\n",
		}))
	own := commitAll(t, dir)
	for _, c := range []struct {
		name, location string
		change         func(*source.Spec)
		want           []string
	}{
		{"a folder in Git", withLogin + "/git/shop.git//plain", nil, []string{repository + "//plain/b.yaml:5", commit}},
		{"a kustomization in Git", repository + "//base", func(s *source.Spec) {
			s.Reshape.Kustomize = []kustomize.Edit{{JSON: `{"components": ["part"]}`, Dir: ".", Origin: "stack.yaml:7"}}
		}, []string{repository + "//part/p.yaml:1", "token-one"}},
		{"a chart in Git", repository, func(s *source.Spec) {
			s.Git.Path, s.Ref.Username, s.Ref.Password = "app", "ann", "hunter2"
			s.Values.Layers = []chart.Layer{{InChart: "values-edge.yaml"}, {InGit: withLogin + "/git/shop.git//values/red.yaml"}}
		}, []string{"edge", `"red":true`, commit, repository + "//app"}},
		{"a chart in a repository", "lib", func(s *source.Spec) {
			s.Ref.Repo, s.Values.Layers = withLogin+"/files", []chart.Layer{{InChart: "values-edge.yaml"}}
			s.Values.Files, s.Values.SetFile = []string{withLogin + "/files/v.yaml?hunter2"}, []string{"f=" + url + "/files/m.yaml?hunter2"}
		}, []string{"packed", `"served":true`, "name: served"}},
		{"missing values", url + "/files/lib-1.0.0.tgz", func(s *source.Spec) { s.Values.Files = []string{withLogin + "/files/gone?hunter2"} },
			[]string{"the server does not have it"}},
		{"a dependency", "umbrella", func(s *source.Spec) { s.Ref.DependencyUpdate = true }, []string{"charts/lib/templates", own}},
		{"a schema's schemas", "typed", nil, []string{"colour: value must be 'red'"}},
		{"a kustomization's remotes", "top", func(s *source.Spec) { s.Pins = new(pin.Set) },
			[]string{repository + "//base/s.yaml:1", `"name":"served"`, `"served":true`, "fetched anew", own}},
		{"a stale lock file", "stale", func(s *source.Spec) { s.Pins = &pin.Set{File: "the.lock", Closed: true} },
			[]string{"stale/kustomization.yaml:2", "the.lock is stale"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := at(c.location)
			if c.change != nil {
				c.change(&spec)
			}
			got, sent := wantSame(t, spec, nil, func() (restore func()) {
				closed.Store(true)
				return func() { closed.Store(false) }
			}, without(t, dir), without(t, os.Getenv("HOME")))
			wantText(t, got, c.want...)
			wantNone(t, sent, unrelated, "hunter2", "token-one")
		})
	}
}

func TestArtifacts(t *testing.T) {
	inFolder(t, nil)
	url, _ := serve(t, t.TempDir(), sourcetest.Registry(t))
	host := strings.TrimPrefix(url, "http://")
	for name, c := range map[string]struct {
		config, layer, want string
		content             files
	}{
		"app": {"application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "grey", aChart("app", "")},
		"tree": {"application/vnd.cncf.flux.config.v1+json", "application/vnd.cncf.flux.content.v1.tar+gzip", host + "/tree@sha256:",
			files{"kustomization.yaml": "resources: [a.yaml]\n", "a.yaml": configMap("a"), "b.yaml": unrelated}},
	} {
		repo, err := remote.NewRepository(host + "/" + name)
		must(t, err)
		login := auth.Credential{Username: sourcetest.User, Password: sourcetest.Password}
		repo.PlainHTTP, repo.Client = true, &auth.Client{Cache: auth.NewCache(), Credential: auth.StaticCredential(host, login)}
		layer, err := oras.PushBytes(t.Context(), repo, c.layer, archiveOf(t, c.content))
		must(t, err)
		pushed, err := oras.PackManifest(t.Context(), repo, oras.PackManifestVersion1_0, c.config,
			oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}})
		must(t, err)
		must(t, repo.Tag(t.Context(), pushed, "1.0.0"))

		spec := at("oci://" + host + "/" + name + ":1.0.0")
		spec.Ref.PlainHTTP, spec.Ref.Username, spec.Ref.Password = true, login.Username, login.Password
		got, sent := wantSame(t, spec, nil, without(t, os.Getenv("HOME")))
		wantText(t, got, c.want)
		wantNone(t, sent, unrelated, login.Password)
	}
}
