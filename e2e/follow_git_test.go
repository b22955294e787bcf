package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sourcetest"
)

// mounted writes a file outside the repository, that anyone can read.
func (f followed) mounted(path, text string) string {
	if path == "" {
		path = filepath.Join(f.t.TempDir(), "mounted")
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		f.t.Fatal(err)
	}
	return path
}

func (p follower) logs(text string) {
	p.t.Helper()
	kubetest.Eventually(p.t, "the log to have "+text, func() bool { return strings.Contains(p.Output(), text) })
}

func TestFollowGit_HTTPSWithATokenAndSubmodules(t *testing.T) {
	f := newFollowed(t)
	library := f
	library.dir = filepath.Join(filepath.Dir(f.dir), "library")
	library.sets("b=1")
	library.git("init", "--quiet")
	library.commit("")

	var down atomic.Bool
	backend := sourcetest.GitOverHTTP(t, filepath.Dir(f.dir))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, token, _ := r.BasicAuth(); user != "ann" || token != "rotated-token" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		} else if down.Load() && strings.HasPrefix(r.URL.Path, "/library") {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	authority := f.mounted("", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	token := f.mounted("", "expired-token\n")

	f.lists(eastOnly, "a")
	first := f.commit("a=1")
	p := f.followAt(server.URL+"/"+filepath.Base(f.dir), "follower", "--username ann --token-file "+token+" --ca-file "+authority)
	p.logs("Authentication failed")
	f.mounted(token, "rotated-token\n")
	p.says("committed", first)

	down.Store(true)
	f.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "library")
	f.write("lockstep.yaml", fmt.Sprintf("name: platform\nnamespace: %s\nclusters: [{context: east}]\nreleases:\n"+
		"- {name: a, namespace: %[1]s, source: ./a}\n- {name: b, namespace: %[1]s, source: ./library/b}\n", f.Namespace))
	second := f.commit("")
	p.says("waiting", second, "submodule", "429")
	down.Store(false)
	p.says("committed", second)
	f.holds("a=1 b=1")

	f.git("config", "--file", ".gitmodules", "submodule.library.url", "file://"+library.dir)
	p.says("refused", f.commit("a=2"), "local path")
	if strings.Contains(p.Output(), "-token") {
		t.Error("the log has a token")
	}
}

func TestFollowGit_SignedTagsOverSSH(t *testing.T) {
	f := newFollowed(t)
	key, private := sourcetest.SSHKey(t)
	url, host := sourcetest.GitOverSSH(t, filepath.Dir(f.dir), key.PublicKey())
	signingKey := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(signingKey, []byte(private), 0o600); err != nil {
		t.Fatal(err)
	}
	tag := func(name, commit string) string {
		f.git("-c", "gpg.format=ssh", "tag", "--force", "--local-user", signingKey, "--message", name, name, commit)
		return commit
	}
	hosts := f.mounted("", "# none yet\n")
	signers := f.mounted("", "ada@example.com "+string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	f.lists(eastOnly, "a")
	first := tag("v1.9.0", f.commit("a=1"))
	tag("v2.0.0", f.commit("a=9"))
	p := f.followAt(url+"/"+filepath.Base(f.dir), "follower", "--tags 1.x --known-hosts-file "+hosts+
		" --ssh-key-file "+f.mounted("", strings.TrimSpace(private))+" --allowed-signers-file "+signers,
		"GIT_SSH_COMMAND=ssh -F none", "SSH_AUTH_SOCK=")
	p.logs("host key is unknown")
	f.mounted(hosts, host)
	p.says("committed", first)

	// A failed tag has no fallback to the commits before it.
	f.commit("a=8")
	p.says("reverted", tag("v1.9.1", f.commit("a=bad")))
	second := f.commit("a=2")
	f.git("tag", "v1.10.0", second)
	p.says("refused", second, "v1.10.0 is not signed")
	f.holds("a=1")
	p.says("committed", tag("v1.10.0", second))

	f.git("tag", "--delete", "v1.10.0", "v1.9.1")
	p.says("refused", first, "moved or deleted")
	moved := tag("v1.10.0", f.commit("a=3"))
	p.says("refused", moved, "above v1.10.0")
	f.holds("a=2")
	p.says("committed", tag("v1.10.1", moved))
	f.holds("a=3")
}

func TestFollowGit_ASourceThatIsDownIsNoVerdict(t *testing.T) {
	f := newFollowed(t)
	var status atomic.Int32
	status.Store(http.StatusUnauthorized)
	backend := sourcetest.GitOverHTTP(t, filepath.Dir(f.dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := int(status.Load()); code != http.StatusOK {
			w.WriteHeader(code)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	lists := func(entry string) string {
		f.write("lockstep.yaml", fmt.Sprintf("name: platform\nnamespace: %s\nclusters: [{context: east}]\n"+
			"releases: [{name: a, namespace: %[1]s, %s}]\n", f.Namespace, entry))
		return f.commit("")
	}
	f.commit("a=1")
	f.givesChart("chart", versioned("a", "1"))
	repository := server.URL + "/" + filepath.Base(f.dir) + "/.git"
	f.write("base/kustomization.yaml", "resources: ['"+repository+"//a?ref=main']\n")
	p := f.followAt(f.dir, "follower", "", "XDG_CACHE_HOME="+t.TempDir(), "VAULT_ADDR="+server.URL, "VAULT_TOKEN=token")
	for _, entry := range []string{
		"source: a, repo: '" + server.URL + "'",
		"source: 'oci://" + server.Listener.Addr().String() + "/a', version: 1.0.0, plainHTTP: true",
		"source: ./chart, values: ['" + server.URL + "/values.yaml']",
		"source: ./base",
	} {
		p.says("waiting", lists(entry))
	}
	status.Store(http.StatusBadGateway)
	commit := lists("source: '" + repository + "', path: a")
	p.says("waiting", commit, "502")
	status.Store(http.StatusOK)
	p.says("committed", commit)
	p.says("refused", lists("source: '"+server.URL+"/missing.git'"), "not found")
	p.says("refused", lists("source: a, repo: '"+server.URL+"'"), "does not have it")

	// A key service is asked again at each try.
	f.write("sealed/secret.yaml", "kind: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\nsops:\n"+
		"  hc_vault: [{vault_address: '"+server.URL+"', engine_path: transit, key_name: k, enc: wrapped}]\n"+
		"  lastmodified: '2026-01-01T00:00:00Z'\n  mac: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\n  version: 3.9.0\n")
	status.Store(http.StatusForbidden)
	commit = lists("source: ./sealed")
	p.says("waiting", commit, "status 403")
	status.Store(http.StatusBadRequest)
	p.says("refused", commit, "status 400")
}
