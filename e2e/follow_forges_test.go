package e2e

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

const (
	forgeToken = "token-of-the-forge"
	hookSecret = "secret-of-the-webhook"
)

// secretFile returns the path of a file that has a text.
func secretFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// followHooked starts a follower that polls too seldom to matter, and returns the address of its webhook too.
func (f followed) followHooked(url, flags string) (follower, string) {
	p := followed{stackFolder{f.fleetFixture, url}}.follow(
		flags + " --interval=1h --listen=127.0.0.1:0 --webhook-secret-file=" + secretFile(f.t, hookSecret))
	p.await("for=--listen")
	_, rest, _ := strings.Cut(p.Output(), "msg=listening address=")
	return p, "http://" + strings.Fields(rest)[0] + "/webhook"
}

// A mockForge serves a folder with Git, and has the parts of GitHub's and GitLab's APIs that are alike.
type mockForge struct {
	t   *testing.T
	url string
	mux *http.ServeMux

	mu sync.Mutex
	// statuses has each commit's, such as "lockstep/platform success Committed", oldest first.
	statuses map[string][]string
	// explained has the comments on commits, and notes those on the pull request, whose head is pull.
	explained, notes []string
	pull             string
	// writes counts the notes that have been made or changed.
	writes int
}

type forgeFields struct{ Context, Name, State, Description, Body, Note, Ref string }

func newMockForge(f followed, repository string) *mockForge {
	m := &mockForge{t: f.t, mux: http.NewServeMux(), statuses: map[string][]string{}}
	git := &cgi.Handler{
		Path: testenv.Program(f.t, "git"), Args: []string{"http-backend"}, Root: "/" + repository + ".git",
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Join(f.dir, ".git"), "GIT_HTTP_EXPORT_ALL=1"},
	}
	m.mux.HandleFunc(git.Root+"/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != forgeToken {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})
	server := httptest.NewServer(m.mux)
	f.t.Cleanup(server.Close)
	m.url = server.URL + git.Root
	return m
}

// on answers the token's requests with a code and a body.
func (m *mockForge) on(pattern string, answer func(r *http.Request, in forgeFields, out http.Header) (int, string)) {
	m.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		var in forgeFields
		_ = json.NewDecoder(r.Body).Decode(&in)
		code, body := http.StatusUnauthorized, "{}"
		if r.Header.Get("Authorization") == "Bearer "+forgeToken {
			code, body = answer(r, in, w.Header())
		}
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
	})
}

// lists has a first page of its own, so that what matters is on the second.
func (m *mockForge) lists(pattern, first string, second func() []string) {
	m.on("GET "+pattern, func(r *http.Request, _ forgeFields, out http.Header) (int, string) {
		if r.FormValue("page") == "2" {
			return http.StatusOK, "[" + strings.Join(second(), ",") + "]"
		}
		out.Set("Link", `<`+r.URL.Path+`?page=2>; rel="next"`)
		out.Set("X-Next-Page", "2")
		return http.StatusOK, "[" + first + "]"
	})
}

// hasPull serves one pull request, on which someone else has made a comment like the follower's.
func (m *mockForge) hasPull(pulls, pull, notes, edit, self string) {
	note := func(id int, author, body string) string {
		text, _ := json.Marshal(body)
		return fmt.Sprintf(`{"id": %d, "user": {"login": %q}, "author": {"username": %[2]q}, "body": %s}`, id, author, text)
	}
	m.lists(pulls, "", func() []string {
		if m.pull == "" {
			return nil
		}
		return []string{fmt.Sprintf(pull, m.pull)}
	})
	m.lists(notes, note(1, "eve", "Looks good."), func() (found []string) {
		for _, body := range m.notes {
			found = append(found, note(2, "eve", body), note(3, self, strings.TrimSpace(body)))
		}
		return found
	})
	m.on("POST "+notes, func(_ *http.Request, in forgeFields, _ http.Header) (int, string) {
		m.notes, m.writes = append(m.notes, in.Body), m.writes+1
		return http.StatusCreated, note(3, self, in.Body)
	})
	m.on(edit+"/3", func(_ *http.Request, in forgeFields, _ http.Header) (int, string) {
		m.notes[0], m.writes = in.Body, m.writes+1
		return http.StatusOK, note(3, self, in.Body)
	})
}

func (m *mockForge) mark(r *http.Request, in forgeFields, limit int) (int, string) {
	if len([]rune(in.Description)) > limit || strings.Contains(in.Description, "🐛") {
		m.t.Errorf("the forge would refuse %q", in.Description)
	}
	commit := r.PathValue("commit")[:7]
	m.statuses[commit] = append(m.statuses[commit], cmp.Or(in.Context, in.Name)+" "+in.State+" "+in.Description)
	return http.StatusCreated, "{}"
}

func (m *mockForge) explain(_ *http.Request, in forgeFields, _ http.Header) (int, string) {
	m.explained = append(m.explained, in.Body+in.Note)
	return http.StatusCreated, "{}"
}

func (m *mockForge) last(commit string) string {
	all := append([]string{""}, m.statuses[commit]...)
	return all[len(all)-1]
}

func (m *mockForge) comesTo(what string, holds func() bool) {
	m.t.Helper()
	kubetest.Eventually(m.t, what, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return holds()
	})
}

func (m *mockForge) shows(commit, text string) {
	m.t.Helper()
	m.comesTo(commit+" to show "+text, func() bool { return strings.Contains(m.last(commit), text) })
}

// deliver sends a webhook as GitLab does, which needs no signature.
func (m *mockForge) deliver(hook, secret string, want int) {
	m.t.Helper()
	r, _ := http.NewRequestWithContext(m.t.Context(), http.MethodPost, hook, strings.NewReader("{}"))
	r.Header.Set("X-Gitlab-Token", secret)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		m.t.Fatal(err)
	}
	_ = response.Body.Close()
	same(m.t, "the webhook's answer", fmt.Sprint(want), fmt.Sprint(response.StatusCode))
}

// propose makes a commit the pull request's head, and leaves the branch as it was.
func (m *mockForge) propose(f followed, ref, versions string) string {
	f.git("checkout", "--quiet", "--detach")
	commit := f.commit(versions)
	f.git("update-ref", ref, commit)
	f.git("checkout", "--quiet", "main")
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pull = f.git("rev-parse", ref)
	return commit
}

// previews has a pull request opened, and then changed.
func (m *mockForge) previews(f followed, hook, ref string) {
	for _, version := range []string{"proposed", "amended"} {
		commit := m.propose(f, ref, "a="+version)
		m.deliver(hook, hookSecret, http.StatusAccepted)
		m.shows(commit, " success ")
		m.comesTo("one comment with "+version, func() bool { return len(m.notes) == 1 && strings.Contains(m.notes[0], version) })
	}
}

func TestFollow_AsAGitHubApp(t *testing.T) {
	f := newFollowed(t)
	m := newMockForge(f, "acme/platform")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	const repository = "/api/v3/repos/acme/platform"
	for pattern, answer := range map[string]string{
		"GET " + repository + "/installation":            `{"id": 5, "app_slug": "deployer"}`,
		"POST /api/v3/app/installations/5/access_tokens": `{"token": "` + forgeToken + `"}`,
	} {
		m.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if _, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
				func(*jwt.Token) (any, error) { return &key.PublicKey, nil }, jwt.WithIssuer("42"), jwt.WithExpirationRequired()); err != nil {
				t.Error(err)
			}
			_, _ = w.Write([]byte(answer))
		})
	}
	limited := false
	m.on("POST "+repository+"/statuses/{commit}", func(r *http.Request, in forgeFields, out http.Header) (int, string) {
		if !limited {
			limited = true
			out.Set("Retry-After", "1")
			return http.StatusForbidden, "{}"
		}
		return m.mark(r, in, 140)
	})
	m.on("POST "+repository+"/commits/{commit}/comments", m.explain)
	m.hasPull(repository+"/pulls", `{"number": 7, "head": {"sha": %q}}`, repository+"/issues/7/comments",
		"PATCH "+repository+"/issues/comments", "deployer[bot]")

	f.lists(eastOnly, "a")
	first := f.commit("a=1")
	flags := "--github-app-id=42 --github-app-key-file=" +
		secretFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	p, hook := f.followHooked(m.url, flags)
	m.shows(first, "lockstep/platform success Committed (revision 1)")
	m.previews(f, hook, "refs/pull/7/head")

	// A standby passes the webhook on.
	standby, hook := f.followHooked(m.url, flags)
	m.deliver(hook, "a guess", http.StatusUnauthorized)
	f.lists(eastOnly, `a, values: ["🐛 @eve `+strings.Repeat("long ", 30)+`.yaml"]`)
	bad := f.commit("")
	kubetest.Eventually(t, "the leader to hear of the push", func() bool {
		m.deliver(hook, hookSecret, http.StatusAccepted)
		return strings.Contains(p.Output(), bad)
	})
	m.shows(bad, "lockstep/platform failure Refused: ")
	m.comesTo("the whole cause", func() bool {
		return len(m.explained) == 1 && regexp.MustCompile(`\n    Refused: .*🐛 @eve (long ){30}`).MatchString(m.explained[0])
	})
	if out := p.Output() + standby.Output(); strings.Contains(out, forgeToken) || strings.Contains(out, hookSecret) {
		t.Error("a secret is in the log")
	}
}

func TestFollow_AtGitLab(t *testing.T) {
	f := newFollowed(t)
	m := newMockForge(f, "acme/infra/platform")
	const project = "/api/v4/projects/acme%2Finfra%2Fplatform"
	m.on("GET /api/v4/{what}", func(*http.Request, forgeFields, http.Header) (int, string) {
		return http.StatusOK, `{"version": "18.6.0", "revision": "abc", "username": "deployer"}`
	})
	m.on("POST "+project+"/statuses/{commit}", func(r *http.Request, in forgeFields, _ http.Header) (int, string) {
		commit := r.PathValue("commit")
		last := m.last(commit[:7])
		switch {
		case commit == m.pull && in.Ref == "":
			return http.StatusNotFound, `{"message": "404 References for commit Not Found"}`
		case strings.HasPrefix(last, in.Name+" running") && (in.State == "running" || in.State == "pending"),
			strings.HasPrefix(last, in.Name+" pending") && in.State == "pending":
			return http.StatusBadRequest, `{"message": "Cannot transition status via :enqueue"}`
		}
		return m.mark(r, in, 255)
	})
	asked := 0
	m.on("GET "+project+"/repository/commits/{commit}/statuses", func(r *http.Request, _ forgeFields, _ http.Header) (int, string) {
		asked++
		last := strings.SplitN(m.last(r.PathValue("commit")[:7]), " ", 3)
		return http.StatusOK, fmt.Sprintf(`[{"status": %q, "description": %q}]`, last[1], last[2])
	})
	notes := project + "/merge_requests/7/notes"
	m.hasPull(project+"/merge_requests", `{"iid": 7, "sha": %q}`, notes, "PUT "+notes, "deployer")

	f.lists(eastOnly, "a")
	first := f.commit("a=1")
	flags := "--forge-token-file=" + secretFile(t, forgeToken)
	p, hook := f.followHooked(m.url, flags)
	m.shows(first, "lockstep/platform success Committed")

	f.lists(eastAndWest+"waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod, approval: true}]\n", "a")
	gated := f.commit("a=2")
	m.deliver(hook, hookSecret, http.StatusAccepted)
	m.shows(gated, "lockstep/platform pending Waiting for approval (revision 2)")
	m.previews(f, hook, "refs/merge-requests/7/head")

	// A leader that has lost its record says it all again, which changes nothing.
	p.stop()
	f.Delete("Lease/lockstep-follow.platform")
	m.mu.Lock()
	statuses, writes, head := slices.Clone(m.statuses[gated]), m.writes, m.pull
	asked = 0
	clear(m.statuses)
	m.statuses[gated] = statuses
	m.mu.Unlock()
	p, _ = f.followHooked(m.url, flags)
	m.comesTo("the status to be refused", func() bool { return asked > 0 })
	m.shows(head[:7], " success ")
	p.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	same(t, "the statuses and the writes of comments", fmt.Sprint(statuses, writes), fmt.Sprint(m.statuses[gated], m.writes))
}

func TestFollow_RefusesBadFlagsOfAForge(t *testing.T) {
	f := newFollowed(t)
	m := newMockForge(f, "acme/platform")
	token := secretFile(t, forgeToken)
	for line, want := range map[string]string{
		m.url + " --forge=bitbucket":                                     "--forge is github, gitlab",
		m.url + " --forge=gitea":                                         "the forge needs a token",
		m.url + " --forge-token-file=" + token:                           "no GitHub, GitLab or Gitea",
		m.url + " --forge-token-file=" + secretFile(t, ""):               "it is empty",
		m.url + " --forge-token-file=" + secretFile(t, forgeToken+"\nx"): "several lines",
		m.url + " --github-app-id=1":                                     "needs both",
		m.url + " --github-app-id=1 --github-app-key-file=" + token:      "not an RSA private key",
		m.url + " --webhook-secret-file=" + token:                        "needs --listen",
		f.dir + " --forge-token-file=" + token:                           "give --forge-url",
	} {
		if strings.Contains(f.does("follow "+line).exits(1, want), forgeToken) {
			t.Errorf("%s printed the token", line)
		}
	}
}
