package tools_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const forgeToken = "token-of-the-forge"

type gitFile struct{ mode, text string }

// files are a commit's, by path.
type files map[string]gitFile

type mockPull struct{ base, branch, title, body, state string }

// A mockForge is one repository, behind the parts of GitHub's and GitLab's APIs that seats use. It fails
// the test at any other request, so nothing can merge, approve, or move a branch. A folder's ID is TREE:PATH in base64.
type mockForge struct {
	*httptest.Server
	mux *http.ServeMux

	sync.Mutex
	// trees has commits too, by the same ID.
	trees    map[string]files
	branches map[string]string
	blobs    map[string]string
	pulls    []mockPull
	// fails is the end of a path at which the next POST is refused. With loses, that has its effect first.
	fails string
	loses bool
}

// forgeRequest has the fields of all the bodies.
type forgeRequest struct {
	Ref, SHA, Branch, Head, Base, Title, Body, Description string
	Parents                                                []string
	Tree                                                   json.RawMessage
	Force                                                  bool
	Actions                                                []struct {
		Action, Content, Encoding string
		Path                      string `json:"file_path"`
	}
	BaseTree     string `json:"base_tree"`
	StartSHA     string `json:"start_sha"`
	SourceBranch string `json:"source_branch"`
	TargetBranch string `json:"target_branch"`
}

func newMockForge(t *testing.T, main files) *mockForge {
	m := &mockForge{mux: http.NewServeMux(), trees: map[string]files{}, blobs: map[string]string{}}
	m.branches = map[string]string{"env/prod": m.store(main)}
	m.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the forge got %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotFound)
	})
	m.github("/api/v3/repos/acme/platform")
	m.gitlab("/api/v4/projects/acme%2Fplatform")
	m.Server = httptest.NewServer(m.mux)
	t.Cleanup(m.Close)
	return m
}

func idOf(value any) string { return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, value))) }

func (m *mockForge) store(tree files) string {
	for _, f := range tree {
		m.blobs[idOf(f.text)] = f.text
	}
	m.trees[idOf(tree)] = tree
	return idOf(tree)
}

func (m *mockForge) locked(do func()) {
	m.Lock()
	defer m.Unlock()
	do()
}

// on sends an answer that is a string as it is, and 404 for nil.
func (m *mockForge) on(pattern string, answer func(*http.Request, forgeRequest, http.Header) any) {
	m.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		m.Lock()
		defer m.Unlock()
		var in forgeRequest
		_ = json.NewDecoder(r.Body).Decode(&in)
		fails := r.Method == http.MethodPost && m.fails != "" && strings.HasSuffix(r.URL.Path, m.fails)
		if fails && m.loses {
			answer(r, in, w.Header())
		}
		if fails || r.Header.Get("Authorization") != "Bearer "+forgeToken {
			m.fails = ""
			http.Error(w, text(object{"message": "not with " + r.Header.Get("Authorization")}), http.StatusForbidden)
			return
		}
		switch out := answer(r, in, w.Header()).(type) {
		case nil:
			http.Error(w, `{"message": "Not Found"}`, http.StatusNotFound)
		case error:
			http.Error(w, text(object{"message": out.Error()}), http.StatusUnprocessableEntity)
		case string:
			_, _ = w.Write([]byte(out))
		default:
			_, _ = w.Write([]byte(text(out)))
		}
	})
}

// list gives each entry with the fields of both forges.
func (m *mockForge) list(tree, folder string) []object {
	entries := map[string]object{}
	for path, f := range m.trees[tree] {
		if rest, below := strings.CutPrefix(path, folder); below {
			name, _, deeper := strings.Cut(rest, "/")
			id, mode := idOf(f.text), f.mode
			if deeper {
				id, mode = base64.RawURLEncoding.EncodeToString([]byte(tree+":"+folder+name+"/")), "040000"
			}
			entries[name] = object{"path": name, "name": name, "sha": id, "id": id, "mode": mode}
		}
	}
	listed := []object{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		listed = append(listed, entries[name])
	}
	return listed
}

func (m *mockForge) branch(name, commit string) any {
	if m.branches[name] != "" || m.trees[commit] == nil {
		return fmt.Errorf("the branch %s exists, or the commit does not", name)
	}
	m.branches[name] = commit
	return object{}
}

func (m *mockForge) open(p mockPull, shown func(int) object) any {
	if m.branches[p.branch] == "" || m.branches[p.base] == "" || slices.Contains(m.pulls, p) {
		return fmt.Errorf("there is no such branch, or it has a pull request")
	}
	m.pulls = append(m.pulls, p)
	return shown(len(m.pulls))
}

func (m *mockForge) matching(base, branch string, all bool, shown func(int) object) []object {
	found := []object{}
	for i, p := range m.pulls {
		if p.base == base && (branch == "" || branch == p.branch) && (all || p.state == "open") {
			found = append(found, shown(i+1))
		}
	}
	return found
}

func (m *mockForge) github(root string) {
	shown := func(number int) object {
		p := m.pulls[number-1]
		out := object{"number": number, "html_url": fmt.Sprint("https://forge.invalid/", number), "state": p.state,
			"head": object{"ref": p.branch, "sha": "1", "repo": object{"id": 1}}, "base": object{"repo": object{"id": 1}}}
		if p.state == "merged" {
			out["state"], out["merged_at"] = "closed", "2026-01-01T00:00:00Z"
		}
		return out
	}
	m.on("GET "+root, func(*http.Request, forgeRequest, http.Header) any { return object{} })
	m.on("GET "+root+"/git/ref/heads/{name...}", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		if commit := m.branches[r.PathValue("name")]; commit != "" {
			return object{"object": object{"sha": commit}}
		}
		return nil
	})
	m.on("GET "+root+"/git/commits/{id}", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		return object{"tree": object{"sha": base64.RawURLEncoding.EncodeToString([]byte(r.PathValue("id") + ":"))}}
	})
	m.on("GET "+root+"/git/trees/{id}", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		tree, folder, _ := strings.Cut(string(must(base64.RawURLEncoding.DecodeString(r.PathValue("id")))), ":")
		return object{"tree": m.list(tree, folder)}
	})
	m.on("GET "+root+"/git/blobs/{id}", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		if !strings.Contains(r.Header.Get("Accept"), "raw") {
			return nil
		}
		return m.blobs[r.PathValue("id")]
	})
	m.on("POST "+root+"/git/trees", func(_ *http.Request, in forgeRequest, _ http.Header) any {
		tree := maps.Clone(m.trees[strings.TrimSuffix(string(must(base64.RawURLEncoding.DecodeString(in.BaseTree))), ":")])
		var entries []map[string]*string
		must(0, json.Unmarshal(in.Tree, &entries))
		for _, e := range entries {
			if id, given := e["sha"]; given && id == nil {
				delete(tree, *e["path"])
			} else {
				tree[*e["path"]] = gitFile{*e["mode"], *e["content"]}
			}
		}
		return object{"sha": m.store(tree)}
	})
	m.on("POST "+root+"/git/commits", func(_ *http.Request, in forgeRequest, _ http.Header) any {
		if !slices.Equal(in.Parents, []string{m.branches["env/prod"]}) {
			return nil
		}
		return object{"sha": in.Tree}
	})
	m.on("POST "+root+"/git/refs", func(_ *http.Request, in forgeRequest, _ http.Header) any {
		return m.branch(strings.TrimPrefix(in.Ref, "refs/heads/"), in.SHA)
	})
	m.on("GET "+root+"/pulls", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		return m.matching(r.FormValue("base"), strings.TrimPrefix(r.FormValue("head"), "acme:"), r.FormValue("state") == "all", shown)
	})
	m.on("POST "+root+"/pulls", func(_ *http.Request, in forgeRequest, _ http.Header) any {
		return m.open(mockPull{in.Base, in.Head, in.Title, in.Body, "open"}, shown)
	})
}

func (m *mockForge) gitlab(root string) {
	shown := func(number int) object {
		p := m.pulls[number-1]
		return object{"iid": number, "web_url": fmt.Sprint("https://forge.invalid/", number), "sha": "1", "source_branch": p.branch,
			"state": strings.Replace(p.state, "open", "opened", 1), "source_project_id": 1, "target_project_id": 1}
	}
	m.on("GET "+root, func(*http.Request, forgeRequest, http.Header) any { return object{"ci_config_path": "values/ci.yaml"} })
	m.on("GET "+root+"/repository/branches/{name}", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		if commit := m.branches[r.PathValue("name")]; commit != "" {
			return object{"commit": object{"id": commit}}
		}
		return nil
	})
	// Its first page has one entry, so that what matters is on the second.
	m.on("GET "+root+"/repository/tree", func(r *http.Request, _ forgeRequest, out http.Header) any {
		entries := m.list(r.FormValue("ref"), strings.TrimPrefix(r.FormValue("path")+"/", "/"))
		if r.FormValue("page") == "2" {
			return entries[1:]
		}
		out.Set("X-Next-Page", "2")
		return entries[:1]
	})
	m.on("GET "+root+"/repository/blobs/{id}/raw", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		return m.blobs[r.PathValue("id")]
	})
	m.on("POST "+root+"/repository/commits", func(_ *http.Request, in forgeRequest, _ http.Header) any {
		tree := maps.Clone(m.trees[in.StartSHA])
		for _, a := range in.Actions {
			if _, exists := tree[a.Path]; in.Force || exists == (a.Action == "create") {
				return fmt.Errorf("cannot %s %s", a.Action, a.Path)
			} else if a.Action == "delete" {
				delete(tree, a.Path)
			} else if a.Encoding == "base64" {
				tree[a.Path] = gitFile{"100644", string(must(base64.StdEncoding.DecodeString(a.Content)))}
			}
		}
		return m.branch(in.Branch, m.store(tree))
	})
	m.on("GET "+root+"/merge_requests", func(r *http.Request, _ forgeRequest, _ http.Header) any {
		return m.matching(r.FormValue("target_branch"), r.FormValue("source_branch"), r.FormValue("state") == "", shown)
	})
	m.on("POST "+root+"/merge_requests", func(_ *http.Request, in forgeRequest, _ http.Header) any {
		return m.open(mockPull{in.TargetBranch, in.SourceBranch, in.Title, in.Description, "open"}, shown)
	})
}
