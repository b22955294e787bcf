package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"helm.sh/helm/v4/pkg/provenance"
	"helm.sh/helm/v4/pkg/repo/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/sourcetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// TestRemoteSources needs no cluster. Each script has one server at $HOST, which is a registry, serves the
// folder www, and serves each repository in the folder git to the registry's user. It has these commands:
//
//	expand FILE…                     put the variables' values in files
//	pack FILE DIR [ENTRY]            write a gzipped tar archive, with one more entry of that name
//	index                            write www/index.yaml
//	prov ARCHIVE KEYRING             sign a chart with a new key
//	push flux|oras|chart REF FILE…   set $DIGEST too
//	sign classic|bundle|attestation REF KEY [DIGEST]   as cosign does, or with the signature of another digest
//	offline                          any later request fails the script
func TestRemoteSources(t *testing.T) {
	t.Parallel()
	git, registry := testenv.Program(t, "git"), sourcetest.Registry(t)
	type offlineKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/remote", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			var offline atomic.Bool
			repositories := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + env.WorkDir,
				"GIT_HTTP_EXPORT_ALL=1"}}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch _, password, _ := r.BasicAuth(); {
				case offline.Load():
					t.Errorf("%s was asked for", r.URL)
				case strings.HasPrefix(r.URL.Path, "/v2/"):
					registry.ServeHTTP(w, r)
				case !strings.HasPrefix(r.URL.Path, "/git/"):
					http.FileServer(http.Dir(filepath.Join(env.WorkDir, "www"))).ServeHTTP(w, r)
				case password != sourcetest.Password:
					w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
					w.WriteHeader(http.StatusUnauthorized)
				default:
					repositories.ServeHTTP(w, r)
				}
			}))
			env.Defer(server.Close)
			env.Values[offlineKey{}] = &offline
			env.Vars = append(env.Vars, "HOST="+server.Listener.Addr().String(), "HOME="+env.WorkDir, "PASSWORD="+sourcetest.Password,
				"LOGIN="+base64.StdEncoding.EncodeToString([]byte(sourcetest.User+":"+sourcetest.Password)), "GIT_CONFIG_NOSYSTEM=1",
				"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
			fixtures, err := filepath.Abs("testdata/sops.fixtures")
			env.Setenv("FIXTURES", fixtures)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, file := range args {
					writeIn(ts, file, []byte(os.Expand(ts.ReadFile(file), ts.Getenv)))
				}
			},
			"index": func(ts *testscript.TestScript, _ bool, _ []string) {
				index, err := repo.IndexDirectory(ts.MkAbs("www"), "")
				ts.Check(err)
				ts.Check(index.WriteFile(ts.MkAbs("www/index.yaml"), 0o644))
			},
			"offline": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Value(offlineKey{}).(*atomic.Bool).Store(true) },
			"pack":    packFolder, "prov": signChart, "push": pushArtifact, "sign": signArtifact,
		},
	})
}

func writeIn(ts *testscript.TestScript, file string, data []byte) {
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(file)), 0o755))
	ts.Check(os.WriteFile(ts.MkAbs(file), data, 0o644))
}

func packFolder(ts *testscript.TestScript, _ bool, args []string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipped)
	ts.Check(entries.AddFS(os.DirFS(ts.MkAbs(args[1]))))
	for _, name := range args[2:] {
		ts.Check(entries.WriteHeader(&tar.Header{Name: name}))
	}
	ts.Check(entries.Close())
	ts.Check(zipped.Close())
	writeIn(ts, args[0], packed.Bytes())
}

func signChart(ts *testscript.TestScript, _ bool, args []string) {
	key, err := openpgp.NewEntity("t", "", "t@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	ts.Check(err)
	signed, err := (&provenance.Signatory{Entity: key}).ClearSign([]byte(ts.ReadFile(args[0])), filepath.Base(args[0]), []byte("name: app\n"))
	ts.Check(err)
	var keyring bytes.Buffer
	ts.Check(key.Serialize(&keyring))
	writeIn(ts, args[0]+".prov", []byte(signed))
	writeIn(ts, args[1], keyring.Bytes())
}

// A publisher writes to a repository of the script's registry.
type publisher struct {
	ts   *testscript.TestScript
	repo *remote.Repository
}

func publisherOf(ts *testscript.TestScript, ref string) publisher {
	repo, err := remote.NewRepository(ts.Getenv("HOST") + "/" + ref)
	ts.Check(err)
	login := auth.Credential{Username: sourcetest.User, Password: sourcetest.Password}
	repo.PlainHTTP, repo.Client = true, &auth.Client{Credential: auth.StaticCredential(repo.Reference.Registry, login)}
	repo.SkipReferrersGC = true
	return publisher{ts, repo}
}

func (p publisher) blob(mediaType string, data []byte, annotations map[string]string) spec.Descriptor {
	d, err := oras.PushBytes(context.Background(), p.repo, mediaType, data)
	p.ts.Check(err)
	d.Annotations = annotations
	return d
}

func (p publisher) manifest(tag, configType string, subject *spec.Descriptor, layers ...spec.Descriptor) spec.Descriptor {
	d, err := oras.PackManifest(context.Background(), p.repo, oras.PackManifestVersion1_1, "application/vnd.unknown.artifact.v1",
		oras.PackManifestOptions{Subject: subject, Layers: layers, ConfigDescriptor: new(p.blob(configType, []byte("{}"), nil))})
	p.ts.Check(err)
	if tag != "" {
		p.ts.Check(p.repo.Tag(context.Background(), d, tag))
	}
	return d
}

func pushArtifact(ts *testscript.TestScript, _ bool, args []string) {
	types := map[string][]string{
		"flux": {"application/vnd.cncf.flux.config.v1+json", "application/vnd.cncf.flux.content.v1.tar+gzip"},
		"oras": {spec.MediaTypeEmptyJSON, spec.MediaTypeImageLayer, spec.MediaTypeImageLayer},
		"chart": {"application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
			"application/vnd.cncf.helm.chart.provenance.v1.prov"},
	}[args[0]]
	p := publisherOf(ts, args[1])
	var layers []spec.Descriptor
	for i, file := range args[2:] {
		layers = append(layers, p.blob(types[i+1], []byte(ts.ReadFile(file)), map[string]string{spec.AnnotationTitle: file}))
	}
	ts.Setenv("DIGEST", p.manifest(p.repo.Reference.Reference, types[0], nil, layers...).Digest.String())
}

func signArtifact(ts *testscript.TestScript, _ bool, args []string) {
	seed := sha256.Sum256([]byte(args[2]))
	key := ed25519.NewKeyFromSeed(seed[:])
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	ts.Check(err)
	writeIn(ts, args[2], pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))

	p := publisherOf(ts, args[1])
	subject, err := p.repo.Resolve(context.Background(), p.repo.Reference.Reference)
	ts.Check(err)
	signed := append(args[3:], subject.Digest.String())[0]
	if args[0] == "classic" {
		payload := fmt.Appendf(nil, `{"critical":{"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"}}`, signed)
		p.manifest("sha256-"+subject.Digest.Encoded()+".sig", spec.MediaTypeImageConfig, nil,
			p.blob("application/vnd.dev.cosign.simplesigning.v1+json", payload,
				map[string]string{"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(ed25519.Sign(key, payload))}))
		return
	}
	predicate := map[string]string{"bundle": "https://sigstore.dev/cosign/sign/v1", "attestation": "https://slsa.dev/provenance/v1"}[args[0]]
	payload := fmt.Appendf(nil, `{"subject":[{"digest":{"sha256":%q}}],"predicateType":%q}`, strings.TrimPrefix(signed, "sha256:"), predicate)
	sig := ed25519.Sign(key, fmt.Appendf(nil, "DSSEv1 28 application/vnd.in-toto+json %d %s", len(payload), payload))
	bundle, err := json.Marshal(map[string]any{"dsseEnvelope": map[string]any{
		"payload": payload, "payloadType": "application/vnd.in-toto+json", "signatures": []any{map[string]any{"sig": sig}},
	}})
	ts.Check(err)
	p.manifest("", spec.MediaTypeEmptyJSON, &subject, p.blob("application/vnd.dev.sigstore.bundle.v0.3+json", bundle, nil))
}
