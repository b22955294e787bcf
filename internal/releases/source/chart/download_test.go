package chart

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	helmregistry "helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/sourcetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

var versions = []string{"1.0.0", "1.1.0", "2.0.0-rc.1"}

func packVersion(t *testing.T, version string) string {
	return pack(t, files{"app/" + yaml.ChartFile: metadata("app", version)})
}

// A front answers with a fault, as often as it is told to, in place of a server.
type front struct {
	*httptest.Server
	left, status atomic.Int32
}

// cut stands for a connection that ends in the middle of the answer.
const cut = 0

func newFront(t *testing.T, server http.Handler) *front {
	f := new(front)
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status := int(f.status.Load()); {
		case r.Method != http.MethodGet || f.left.Add(-1) < 0:
			server.ServeHTTP(w, r)
		case status == cut:
			whole := httptest.NewRecorder()
			server.ServeHTTP(whole, r)
			for key, values := range whole.Header() {
				w.Header()[key] = values
			}
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func wantVersion(t *testing.T, r Ref, want string) {
	t.Helper()
	c, err := Open(t.Context(), r)
	must(t, err)
	if !r.IsChart() || c.Version != want || strings.Contains(c.Location, password) {
		t.Errorf("%+v: want %s, got %s from %s", r, want, c.Version, c.Location)
	}
}

func wantRefusal(t *testing.T, r Ref, parts ...string) {
	t.Helper()
	_, err := Open(t.Context(), r)
	wantError(t, err, parts...)
}

func (f *front) wantRetries(t *testing.T, r Ref, version string) {
	t.Helper()
	for _, status := range []int32{http.StatusTooManyRequests, http.StatusBadGateway, cut} {
		f.status.Store(status)
		f.left.Store(3)
		wantVersion(t, r, version)
		f.left.Store(100)
		wantRefusal(t, r, "failed 5 times")
	}
	f.left.Store(0)
}

func withLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "ann" || given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func writeIndex(t *testing.T, folder, address string) {
	index, err := repo.IndexDirectory(folder, address)
	must(t, err)
	index.SortEntries()
	must(t, index.WriteFile(filepath.Join(folder, "index.yaml"), 0o644))
}

func TestRepository(t *testing.T) {
	helmHome(t)
	content := files{"values.yaml": "a: b"}
	for _, version := range versions {
		content["app-"+version+".tgz"] = packVersion(t, version)
	}
	folder := write(t, content)
	writeIndex(t, folder, "")
	server := newFront(t, withLogin(http.FileServer(http.Dir(folder))))
	server.Start()
	withUser := strings.Replace(server.URL, "://", "://ann:"+password+"@", 1)

	flags := Ref{Location: "app", Repo: server.URL, Username: "ann", Password: password}
	wantVersion(t, flags, "1.1.0")
	wantVersion(t, Ref{Location: "app", Repo: withUser, Devel: true}, "2.0.0-rc.1")
	wantVersion(t, Ref{Location: withUser + "/app-1.0.0.tgz"}, "1.0.0")
	wantRefusal(t, Ref{Location: "app", Repo: server.URL}, "refuses access", "401", "helm repo add")
	wantRefusal(t, Ref{Location: withUser + "/absent.tgz?key=" + password}, "does not have it", "404")
	wantRefusal(t, Ref{Location: "app", Repo: withUser, Version: "9"}, "does not have it")
	server.wantRetries(t, flags, "1.1.0")

	values, _, err := ValueFlags{Files: []string{withUser + "/values.yaml"}}.Merge(t.Context(), nil)
	must(t, err)
	wantEqual(t, map[string]any{"a": "b"}, values)

	// An index on one server must not send the password to another.
	elsewhere := write(t, content)
	writeIndex(t, elsewhere, server.URL)
	index := httptest.NewServer(http.FileServer(http.Dir(elsewhere)))
	defer index.Close()
	flags.Repo = index.URL
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	wantRefusal(t, flags, "401")
	flags.PassCredentials = true
	wantVersion(t, flags, "1.1.0")

	settings, known := cli.New(), repo.NewFile()
	known.Add(&repo.Entry{Name: "team", URL: server.URL, Username: "ann", Password: password})
	must(t, known.WriteFile(settings.RepositoryConfig, 0o600))
	wantRefusal(t, Ref{Location: "team/app"}, "helm repo update")
	team, err := repo.NewChartRepository(known.Get("team"), getter.Getters())
	must(t, err)
	team.CachePath = settings.RepositoryCache
	_, err = team.DownloadIndexFile()
	must(t, err)
	wantVersion(t, Ref{Location: "team/app", Version: "~1.0"}, "1.0.0")

	parent := write(t, files{yaml.ChartFile: metadata("parent", "3.0.0") + "dependencies: [{name: app, version: 1.x, repository: '@team'}]\n"})
	wantVersion(t, Ref{Location: parent, DependencyUpdate: true}, "3.0.0")

	server.Close()
	wantVersion(t, Ref{Location: "team/app", Version: "1.0.0"}, "1.0.0") // from the cache
}

func TestRegistry(t *testing.T) {
	helmHome(t)
	registry := sourcetest.Registry(t)
	server, plain := newFront(t, registry), newFront(t, registry)
	server.StartTLS()
	plain.Start()
	host := server.Listener.Addr().String()
	ca := filepath.Join(write(t, files{"ca": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}),
		"ca")

	location := "oci://" + host + "/team/app"
	flags := Ref{Location: location, CAFile: ca, Username: "ann", Password: password}
	client, err := helmregistry.NewClient(helmregistry.ClientOptHTTPClient(server.Client()), helmregistry.ClientOptBasicAuth("ann", password))
	must(t, err)
	var firstDigest string
	for _, version := range versions {
		pushed, err := client.Push([]byte(packVersion(t, version)), host+"/team/app:"+version)
		must(t, err)
		if firstDigest == "" {
			firstDigest = pushed.Manifest.Digest
		}
	}
	wantVersion(t, flags, "1.1.0")
	wantRefusal(t, Ref{Location: location}, string(remedy.GiveAuthority))
	wantRefusal(t, Ref{Location: location, CAFile: ca}, "refuses access", "helm registry login "+host)
	wantRefusal(t, Ref{Location: location, CAFile: ca, Username: "ann", Password: "wrong"}, "refuses access", "401")
	flags.Location = "oci://" + plain.Listener.Addr().String() + "/team/app:1.0.0"
	wantRefusal(t, flags, string(remedy.AllowPlainHTTP))
	flags.PlainHTTP = true
	wantVersion(t, flags, "1.0.0")

	login := base64.StdEncoding.EncodeToString([]byte("ann:" + password))
	must(t, os.WriteFile(cli.New().RegistryConfig, fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, login), 0o600))
	wantVersion(t, Ref{Location: location, CAFile: ca, Devel: true}, "2.0.0-rc.1")
	wantVersion(t, Ref{Location: location + "@" + firstDigest, InsecureSkipTLSVerify: true}, "1.0.0")
	wantRefusal(t, Ref{Location: location, CAFile: ca, Version: "9.0.0"}, "does not have it")
	wantRefusal(t, Ref{Location: location + "s", CAFile: ca}, "does not have it", "404")
	server.wantRetries(t, Ref{Location: location, CAFile: ca, Version: "1.0.0"}, "1.0.0")
}
