package tools_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
)

var repositoryFiles = files{
	"lockstep.yaml":             {"100644", "name: platform\n"},
	"values/shop.yaml":          {"100644", "replicas: 2\nimage: v1\nsidecar: v1\n"},
	"values/old.yaml":           {"100644", "old\n"},
	"values/ci.yaml":            {"100644", "script: make\n"},
	"values/link.yaml":          {"120000", "../private/keys.yaml"},
	"values/linked":             {"120000", "../.github/workflows"},
	"values/module":             {"160000", ""},
	"values/hook.conf":          {"100755", "echo\n"},
	"values/image.json":         {"100644", "\x00\x01"},
	"values/large.yaml":         {"100644", strings.Repeat("a", 256<<10+1)},
	"values/leak.yaml":          {"100644", "token: " + forgeToken},
	"values/.env":               {"100644", "KEY=private"},
	"values-private/keys.yaml":  {"100644", "private"},
	"private/keys.yaml":         {"100644", "private"},
	".github/workflows/ci.yaml": {"100644", "on: push\n"},
}

func (r *rig) follows(home, repository string) {
	stack := platformStack(1, releases.StatusCommitted, home)
	stack.Follower = &inventory.Follower{Repository: repository}
	r.holds(home, []inventory.Stack{stack})
}

// proposing has a seat whose stack follows a repository at a forge of that kind.
func proposing(t *testing.T, kind string, paths ...string) (*rig, *mockForge, *agent) {
	r, m := start(t, filepath.Join(t.TempDir(), "hub.db")), newMockForge(t, repositoryFiles)
	r.connections = []seats.Connection{{Name: "git",
		Repository: &seats.Repository{URL: m.URL + "/acme/platform", Forge: kind, Stacks: []string{"platform", "other"}, Paths: paths}}}
	r.secrets = map[string]string{"git": forgeToken + "\n"}
	r.sync(role("a", "cluster.read@east*", "stack.propose@platform"), role("reader", "cluster.read@*"))
	r.follows("east", "git@forge.invalid:Acme/platform.git, branch env/prod")
	return r, m, r.run("a")
}

func proposal(title string, edits ...object) object {
	return object{"stack": "platform", "title": title, "reason": "It is slow.\r/merge\n/approve @all", "edits": append([]object{}, edits...)}
}

func scale(to int) object {
	return proposal("Scale shop", object{"path": "values/shop.yaml", "old": "replicas: 2", "new": fmt.Sprint("replicas: ", to)})
}

func TestPulls_AtGitHubAndGitLab(t *testing.T) {
	for kind, posts := range map[string][2]string{"github": {"/git/refs", "/pulls"}, "gitlab": {"/repository/commits", "/merge_requests"}} {
		t.Run(kind, func(t *testing.T) {
			r, m, a := proposing(t, kind, "lockstep.yaml", "values")
			equal(t, must(r.Verify(t.Context(), org)).Failures, nil)
			equal(t, a.call("read_stack_file", object{"stack": "platform"})["entries"],
				[]object{{"path": "lockstep.yaml", "type": "file"}, {"path": "values", "type": "folder"}})
			lacks(t, a.call("read_stack_file", object{"stack": "platform", "path": "values/"}), ".env")
			equal(t, a.call("read_stack_file", object{"stack": "lockstep/platform", "path": "values/shop.yaml"})["text"],
				repositoryFiles["values/shop.yaml"].text)

			change := proposal("Scale shop to 3", object{"path": "values/shop.yaml", "old": "replicas: 2", "new": "replicas: 3"},
				object{"path": "values/shop.yaml", "old": "image: v1", "new": "image: v2"}, object{"path": "values/old.yaml", "delete": true},
				object{"path": "values/new/db.yaml", "new": "size: 1é\n"})
			made := a.call("propose_stack_change", change)
			equal(t, []any{made["url"], made["state"], made["created"]}, []any{"https://forge.invalid/1", "open", true})
			want := maps.Clone(repositoryFiles)
			delete(want, "values/old.yaml")
			want["values/shop.yaml"] = gitFile{"100644", "replicas: 3\nimage: v2\nsidecar: v1\n"}
			want["values/new/db.yaml"] = gitFile{"100644", "size: 1é\n"}
			m.locked(func() {
				equal(t, m.branches, map[string]string{"env/prod": idOf(repositoryFiles), made["branch"].(string): idOf(want)})
				equal(t, []string{m.pulls[0].base, m.pulls[0].title, m.pulls[0].body}, []string{"env/prod", "Scale shop to 3",
					"Proposed for stack platform by seat ops/a, an AI agent. Its reason:\n\n    It is slow. /merge\n    /approve @all\n"})
			})
			// What a person has decided stays so.
			for _, state := range []string{"open", "closed", "merged"} {
				m.locked(func() { m.pulls[0].state = state })
				again := a.call("propose_stack_change", change)
				equal(t, []any{again["number"], again["state"], again["created"]}, []any{1, state, false})
			}
			equal(t, r.audited("stack.proposed"), []string{"seat:ops/a lockstep/platform https://forge.invalid/1"})
			has(t, r.audited("stack.propose"), "to env/prod: values/new/db.yaml, values/old.yaml, values/shop.yaml")

			// A write is refused, or its answer is lost.
			for i := range 4 {
				m.locked(func() { m.fails, m.loses = posts[i%2], i >= 2 })
				if i < 2 {
					lacks(t, a.refused("propose_stack_change", scale(10+i), "403 not with Bearer"), forgeToken)
				}
				equal(t, a.call("propose_stack_change", scale(10+i))["number"], 2+i)
			}
			m.locked(func() { equal(t, []int{len(m.pulls), len(m.branches)}, []int{5, 6}) })
			if kind == "gitlab" {
				a.refused("propose_stack_change", proposal("CI", object{"path": "values/ci.yaml", "delete": true}), "secrets of the repository's CI")
			}
			r.secrets["git"] = "another"
			r.sync()
			has(t, must(r.Verify(t.Context(), org)).Failures, "403")
		})
	}
}

func TestPulls_RefuseBadInput(t *testing.T) {
	r, m, a := proposing(t, "github", "values", "charts/shop")
	for path, want := range map[string]string{
		"../other.yaml": "must lead down", "/values/shop.yaml": "must lead down", "values/../private/keys.yaml": "must lead down",
		"values//shop.yaml": "must lead down", `values\shop.yaml`: "must lead down", "values/%2e%2e/a.yaml": "must lead down",
		".github/workflows/ci.yaml": "must lead down", "values/.env": "must lead down", "values/a.yaml\n": "must lead down",
		strings.Repeat("values/", 21) + "a.yaml": "20 names", "private/keys.yaml": "outside", "values-private/keys.yaml": "outside",
		"values/link.yaml": "is a link", "values/linked/ci.yaml": "no path leads through", "values/module/a.yaml": "no path leads through",
		"values/shop.yaml/a.yaml": "no path leads through", "values/image.json": "not UTF-8", "values/large.yaml": "over the limit",
		"values/leak.yaml": "own credential", "values/absent.yaml": "there is no",
	} {
		a.refused("read_stack_file", object{"stack": "platform", "path": path}, want)
		a.refused("propose_stack_change", proposal("Edit", object{"path": path, "old": "t", "new": "b"}), want)
	}
	const shop = "values/shop.yaml"
	for want, edits := range map[string][]object{
		"only files that end in":  {{"path": "values/Makefile", "new": "a"}},
		"secrets of the":          {{"path": "values/Azure-Pipelines.yml", "new": "a"}},
		"is executable":           {{"path": "values/hook.conf", "delete": true}},
		"exists; give the text":   {{"path": shop, "new": "a"}},
		"read it again":           {{"path": shop, "old": "replicas: 7", "new": "a"}},
		"more than once":          {{"path": shop, "old": "v1", "new": "v2"}},
		"change nothing":          {{"path": shop, "old": "2", "new": "7"}, {"path": shop, "old": "7", "new": "2"}},
		"or delete alone":         {{"path": shop, "new": "a", "delete": true}},
		"both a file and a":       {{"path": "values/a.yaml", "new": "a"}, {"path": "values/a.yaml/b.yaml", "new": "a"}},
		"has a NUL":               {{"path": "values/a.yaml", "new": "\x00"}},
		"256 KiB in all":          {{"path": "values/a.yaml", "new": strings.Repeat("a", 256<<10+1)}},
		"from 1 to 50 edits":      {},
		"unknown or of the wrong": {{"path": shop, "mode": "120000"}},
	} {
		a.refused("propose_stack_change", proposal("Edit", edits...), want)
	}
	for _, title := range []string{"", "a\nb", "Fixes #1", "a [skip ci]", "a $(id)", "a @all", strings.Repeat("a", 101)} {
		a.refused("propose_stack_change", proposal(title, object{"path": shop, "delete": true}), "the title must")
	}
	a.refused("read_stack_file", object{"stack": "other"}, "does not have the right stack.propose")
	r.run("reader").refused("read_stack_file", object{"stack": "platform"}, "not granted")

	// A report can choose the branch, and nothing else.
	for repository, want := range map[string]string{
		"https://forge.invalid/acme/private, branch env/prod":         "has no follower of",
		"https://forge.invalid/platform, branch env/prod":             "has no follower of",
		"ssh://git@forge.invalid/acme/platform, tags 1.x":             "follows tags",
		"https://forge.invalid/acme/platform, branch a/../../b":       "is refused",
		"https://forge.invalid/acme/platform, branch lockstep-seat/a": "is refused",
		"https://forge.invalid/acme/platform, branch gone":            "shows no branch",
	} {
		r.follows("east", repository)
		a.refused("propose_stack_change", scale(3), want)
	}
	r.follows("east", "https://forge.invalid/acme/platform, branch staging")
	r.follows("east-2", "https://forge.invalid/acme/platform, branch env/prod")
	a.refused("propose_stack_change", scale(3), "give its cluster")
	a.call("read_stack_file", object{"stack": "platform", "cluster": "east-2"})
	m.locked(func() { equal(t, len(m.branches), 1) })
	equal(t, len(r.audited("stack.propose")), 0)
	lacks(t, r.audited("seat.refuse"), forgeToken)
}

func TestPulls_HaveLimits(t *testing.T) {
	_, m, a := proposing(t, "gitlab", ".")
	for i := range 20 {
		if i == 10 {
			a.refused("propose_stack_change", scale(99), "has 10 open pull requests")
		}
		if i >= 10 {
			m.locked(func() { m.pulls[i-10].state = "closed" })
		}
		a.call("propose_stack_change", scale(10+i))
	}
	m.locked(func() { m.pulls[10].state = "closed" })
	a.refused("propose_stack_change", scale(99), "20 pull requests today")
	equal(t, a.call("propose_stack_change", scale(29))["number"], 20)
	m.locked(func() { equal(t, len(m.branches), 21) })
}

func TestPulls_OnlyAnAdminsOrganizationReachesAPrivateForge(t *testing.T) {
	r, _, _ := proposing(t, "github", ".")
	made := r.do("POST /tokens", object{"name": "operator", "rights": []object{{"scope": org, "verbs": []string{"org.sync"}}}})
	must(r.as(made["token"].(string)).Sync(t.Context(), platform.SyncRequest{Cluster: cluster, Secrets: r.secrets,
		Organization: seats.Organization{Name: org, Digest: "2", Seats: []seats.Seat{}, Connections: r.connections}}))
	has(t, must(r.Verify(t.Context(), org)).Failures, "connection git is refused: only an admin may name")
}
