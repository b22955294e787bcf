//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/socket"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// giteaSettings keep it on loopback, and from asking anything of the world.
const giteaSettings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[1]d/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_TIMEOUT = 60000
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$50
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[log]
LEVEL = Warn
`

// startGitea returns the address of a real one, and a token of its user acme.
func startGitea(t *testing.T) (url, token string) {
	installed := must(filepath.EvalSymlinks(testenv.Program(t, "gitea")))(t)
	port := must(socket.FreePort())(t)
	// Gitea refuses root, and another user can read neither root's cache nor a test's own folder.
	dir := must(os.MkdirTemp("", "lockstep-gitea-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	program, settings := filepath.Join(dir, "gitea"), filepath.Join(dir, "app.ini")
	if os.Link(installed, program) != nil {
		must(exec.Command("cp", installed, program).Output())(t)
	}
	must(0, os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, port), 0o600))(t)
	const nobody = 65534
	how := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		how.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(0, os.Chown(dir, nobody, nobody))(t)
		must(0, os.Chown(settings, nobody, nobody))(t)
	}
	start := func(line string) *process {
		p := &process{Cmd: exec.CommandContext(t.Context(), program, append(strings.Fields(line), "-w", dir, "-c", settings)...), t: t}
		p.Dir, p.Env, p.SysProcAttr, p.Stdout, p.Stderr = dir, []string{"HOME=" + dir, "USER=git", "PATH=" + os.Getenv("PATH")}, how, p, p
		p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
		return p.start()
	}
	server := start("web")
	t.Cleanup(func() {
		_ = server.Wait()
		if t.Failed() {
			t.Log(server.Output())
		}
	})
	url = fmt.Sprint("http://127.0.0.1:", port)
	kubetest.Eventually(t, "Gitea to answer", func() bool {
		response, err := http.Get(url + "/api/v1/version")
		return err == nil && response.Body.Close() == nil
	})
	made := strings.Fields(start("admin user create --username acme --email acme@example.com --random-password " +
		"--must-change-password=false --access-token --access-token-scopes write:repository,write:issue,write:user").exits(0))
	for _, word := range made {
		if len(word) == 40 {
			token = word
		}
	}
	return url, token
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// answered is must for a call of Gitea's.
func answered[T any](value T, _ *gitea.Response, err error) func(*testing.T) T {
	return must(value, err)
}

func TestFollow_AtARealGitea(t *testing.T) {
	f := newFollowed(t)
	url, token := startGitea(t)
	api := must(gitea.NewClient(url, gitea.SetToken(token)))(t)
	remote := answered(api.CreateRepo(gitea.CreateRepoOption{Name: "platform", Private: true, DefaultBranch: "main"}))(t).CloneURL
	f.git("remote", "add", "origin", strings.Replace(remote, "://", "://acme:"+token+"@", 1))
	push := func(branch, versions string) string {
		f.commit(versions)
		f.git("push", "--quiet", "origin", "HEAD:refs/heads/"+branch)
		return f.git("rev-parse", "HEAD")
	}
	shows := func(commit, context, text string) {
		t.Helper()
		kubetest.Eventually(t, fmt.Sprint(commit, " to show ", context, " ", text), func() bool {
			for _, s := range answered(api.GetCombinedStatus("acme", "platform", commit))(t).Statuses {
				if s.Context == context {
					return strings.Contains(string(s.State)+" "+s.Description, text)
				}
			}
			return false
		})
	}
	// Staging is in both clusters, and production has another release in the second.
	f.lists(westLast, "a")
	f.write("production.yaml", fmt.Sprintf("name: production\nnamespace: %s\nclusters: [{context: west}]\n"+
		"after: {stack: platform, held: 1s}\nreleases: [{name: b, namespace: %[1]s, source: ./b, grace: 1s}]\n", f.Namespace))
	first := push("main", "a=1 b=1")
	follow := func(flags string) follower {
		p, hook := f.followHooked(remote, flags+" --forge-token-file="+secretFile(t, token))
		answered(api.CreateRepoHook("acme", "platform", gitea.CreateHookOption{
			Type: gitea.HookTypeGitea, Active: true, Events: []string{"push", "pull_request"},
			Config: map[string]string{"url": hook, "content_type": "json", "secret": hookSecret},
		}))(t)
		return p
	}
	production := follow("--stack=production.yaml")
	shows(first, "lockstep/production", "pending Waiting: It waits for stack platform")
	f.holds("", "")
	staging := follow("")
	shows(first, "lockstep/platform", "success Committed (revision 1)")
	shows(first, "lockstep/production", "success Committed (revision 1)")
	f.holds("a=1", "a=1 b=1")

	head := push("change", "a=draft b=2")
	proposal := gitea.CreatePullRequestOption{Title: "Change", Head: "change", Base: "main"}
	pull := answered(api.CreatePullRequest("acme", "platform", proposal))(t)
	shows(head, "lockstep/platform/plan", "success Changes 2 members")
	shows(head, "lockstep/production/plan", "success Changes 1 member")
	comments := func() (bodies []string) {
		for _, c := range answered(api.ListIssueComments("acme", "platform", pull.Index, gitea.ListIssueCommentOptions{}))(t) {
			bodies = append(bodies, c.Body)
		}
		return bodies
	}
	if got := comments(); len(got) != 2 || !strings.Contains(got[0]+got[1], "draft") {
		t.Fatalf("want a plan for each stack, got %q", got)
	}
	shows(push("change", "a=2"), "lockstep/platform/plan", "success")
	if got := comments(); len(got) != 2 || strings.Contains(got[0]+got[1], "draft") {
		t.Fatalf("want the plan kept up to date, got %q", got)
	}
	f.holds("a=1", "a=1 b=1")

	kubetest.Eventually(t, "the pull request to be merged", func() bool {
		merged, _, _ := api.MergePullRequest("acme", "platform", pull.Index, gitea.MergePullRequestOption{Style: gitea.MergeStyleMerge})
		return merged
	})
	f.git("pull", "--quiet", "--ff-only", "origin", "main")
	merge := f.git("rev-parse", "HEAD")
	shows(merge, "lockstep/platform", "success Committed (revision 2)")
	shows(merge, "lockstep/production", "success Committed (revision 2)")
	f.holds("a=2", "a=2 b=2")

	// It works in the east, and fails in the west.
	f.refuses("west", "a", "3")
	bad := push("main", "a=3 b=3")
	shows(bad, "lockstep/platform", "failure Reverted (revision 3)")
	shows(bad, "lockstep/platform", "a@west")
	shows(bad, "lockstep/production", "pending Waiting")
	f.holds("a=2", "a=2 b=2")

	// A new process polls at once. It repairs drift only when it has nothing to apply.
	staging.stop()
	staging = follow("")
	f.in["west"].Patch("meddler", "ConfigMap/a", `data: {v: "edited"}`)
	staging.await("state=repaired")
	production.stop()
	f.holds("a=2", "a=2 b=2")
	if n := strings.Count(f.does("history -o json").exits(0), `"id": "`+bad); n != 1 {
		t.Errorf("the bad commit has %d revisions, want 1", n)
	}

	// A seat finds the failure, and proposes a cure, which a person merges.
	seat := seatOfStack(f, remote, token)
	seat.comesTo("stack_status", `{"stack": "platform"}`, `"status":"aborted"`, `"cluster":"west","failed":["`+f.Namespace+`/a"]`,
		`"state":"reverted"`)
	seat.comesTo("release_status", `{"cluster": "east", "release": "`+f.Namespace+`/a"}`, `+  v: \"3\"`)
	seat.comesTo("read_stack_file", `{"stack": "platform"}`, `"entries":[{"path":"a","type":"folder"}]`)
	seat.comesTo("read_stack_file", `{"stack": "platform", "path": "a/objects.yaml"}`, `data: {v: \"3\"}`)
	const cure = `{"stack": "platform", "title": "Skip version 3", "reason": "The west refuses it.", "edits": [
		{"path": "a/objects.yaml", "old": "{v: \"3\"}", "new": "{v: \"4\"}"}, {"path": "a/notes/why.md", "new": "3 is bad"}]}`
	address := url + "/acme/platform/pulls/2"
	seat.gives("propose_stack_change", cure, `"created":true`, address)
	seat.gives("propose_stack_change", cure, `"created":false`, `"state":"open"`, address)
	same(t, "the followed branch", bad, answered(api.GetRepoBranch("acme", "platform", "main"))(t).Commit.ID)
	kubetest.Eventually(t, "the seat's pull request to be merged", func() bool {
		merged, _, _ := api.MergePullRequest("acme", "platform", 2,
			gitea.MergePullRequestOption{Style: gitea.MergeStyleMerge, DeleteBranchAfterMerge: new(true)})
		return merged
	})
	seat.comesTo("query_stacks", `{}`, `"revision":4`, `"status":"committed"`)
	f.holds("a=4", "a=4 b=2")
	seat.gives("propose_stack_change", cure, `"created":false`, `"state":"merged"`, address)
	seat.gives("propose_stack_change",
		`{"stack": "platform", "title": "Tidy", "reason": "Done.", "edits": [{"path": "a/notes/why.md", "delete": true}]}`, `"number":3`)
	if files := answered(api.ListPullRequestFiles("acme", "platform", 3, gitea.ListPullRequestFilesOptions{}))(t); len(files) != 1 ||
		files[0].Status != "deleted" {
		t.Errorf("want one file deleted, got %+v", files)
	}
	seat.admin.run("audit").exits(0, "stack.proposed", address)
}
