package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

// followed is a stack's folder that is a Git repository too.
type followed struct{ stackFolder }

func newFollowed(t *testing.T) followed {
	f := followed{newStackFolder(t)}
	f.git("init", "--quiet", "--initial-branch=main")
	return f
}

func (f followed) git(args ...string) string {
	f.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.com"}, args...)...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit takes versions as sets does, and returns the start of the commit's ID.
func (f followed) commit(versions string) string {
	f.sets(versions)
	f.git("add", "--all")
	f.git("commit", "--quiet", "--allow-empty", "--message", "set "+versions)
	return f.git("rev-parse", "HEAD")[:7]
}

// follower is a process that follows, until the test ends.
type follower struct{ *process }

func (f followed) follow(flags string) follower { return f.followAs("follower", flags) }

func (f followed) followAs(actor, flags string) follower { return f.followAt(f.dir, actor, flags) }

func (f followed) followAt(url, actor, flags string, env ...string) follower {
	p := fixture{&kubetest.Cluster{}, f.t, f.kubeconfig}.command("", "lockstep",
		append([]string{"follow", url, "--interval=300ms"}, strings.Fields(flags)...)...)
	p.Env = append(p.Env, "TMPDIR="+f.t.TempDir(), "LOCKSTEP_ACTOR="+actor)
	p.Env = append(p.Env, env...)
	p.start()
	f.t.Cleanup(func() {
		_ = p.Wait()
		if f.t.Failed() {
			f.t.Log(p.Output())
		}
	})
	return follower{p}
}

// says waits for the line that gives a commit's state, and checks its other texts.
func (p follower) says(state, commit string, texts ...string) {
	p.t.Helper()
	kubetest.Eventually(p.t, fmt.Sprint(commit, " to be ", state, " with ", texts), func() bool {
		for line := range strings.Lines(p.Output()) {
			found := strings.Contains(line, "msg="+state+" commit="+commit)
			for _, text := range texts {
				found = found && strings.Contains(line, text)
			}
			if found {
				return true
			}
		}
		return false
	})
}

func (p follower) stop() {
	p.t.Helper()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Fatal(err)
	}
	p.exits(0)
}

func TestFollow_TriesEachCommitOnce(t *testing.T) {
	f := newFollowed(t)
	f.lists(westLast, "a", "b, needs: a")
	first := f.commit("a=1 b=1")
	p := f.follow("")
	p.says("committed", first, "author=Ada", "revision=1")
	f.holds("a=1 b=1", "a=1 b=1")

	f.refuses("west", "b", "2")
	bad := f.commit("a=2 b=2")
	p.says("reverted", bad, "b@west")
	p.stop()
	f.holds("a=1 b=1", "a=1 b=1")

	// Neither a new process nor the loss of the Lease tries it again.
	f.Delete("Lease/lockstep-follow.platform")
	p = f.follow("")
	f.commit("")
	f.git("revert", "--no-edit", "HEAD~")
	same := f.git("rev-parse", "HEAD")[:7]
	p.says("unchanged", same)
	if n := strings.Count(f.does("history -o json").exits(0), `"id": "`+bad); n != 1 {
		t.Errorf("the bad commit has %d revisions, want 1", n)
	}
	p.stop()

	// Of those that come together, the latest that works is live.
	f.commit("a=3")
	good, bad := f.commit("a=4"), f.commit("a=bad")
	p = f.follow("")
	p.says("reverted", bad)
	p.says("committed", good)
	f.holds("a=4 b=1", "a=4 b=1")
}

func TestFollow_PeopleStayInCharge(t *testing.T) {
	f := newFollowed(t)
	f.lists(eastAndWest, "a")
	p := f.follow("")
	p.says("committed", f.commit("a=1"))
	p.says("committed", f.commit("a=2"))
	quiet := f.commit("")
	p.says("unchanged", quiet)

	// A rollback holds, though the follower was away, and its last commit is in no revision.
	p.stop()
	f.does("rollback").exits(0)
	p = f.follow("")
	p.says("held", quiet, "rollback")
	f.holds("a=1", "a=1")
	f.does("retry").exits(0, quiet)
	p.says("committed", quiet)
	f.holds("a=2", "a=2")

	// A newer commit voids the approvals of a parked one.
	f.lists(strings.ReplaceAll(westLast, "selector:", "approval: true, selector:"), "a")
	older := f.commit("a=3")
	p.says("approval", older, "canary")
	f.does("approve --revision 5 --wave prod").exits(0)
	newer := f.commit("a=4")
	p.says("superseded", older)
	p.says("approval", newer, "canary")
	f.does("approve --revision 6 --wave canary").exits(0)
	p.says("approval", newer, "prod")
	f.holds("a=4", "a=2")
	f.does("approve --revision 6 --wave prod").exits(0)
	p.says("committed", newer)
	f.holds("a=4", "a=4")
}

func TestFollow_BadInputLeavesTheClustersAsTheyAre(t *testing.T) {
	f := newFollowed(t)
	f.does("follow no/such").exits(1, "neither a folder nor a URL")
	p := f.follow("")
	p.says("refused", f.commit("a=1 b=1 c=1"), "the commit has no lockstep.yaml")
	f.lists(eastOnly, "a", "b", "c")
	p.says("committed", f.commit(""))
	good := f.commit("a=2")
	p.says("committed", good)

	f.git("branch", "--move", "other")
	p.says("refused", good, "has no branch main")
	f.git("branch", "--move", "main")
	f.git("reset", "--quiet", "--hard", "HEAD~")
	p.says("refused", f.git("rev-parse", "HEAD")[:7], "force-pushed")
	f.holds("a=2 b=1 c=1")
	f.git("reset", "--quiet", "--hard", good)

	f.lists(eastOnly+"colour: red\n", "a", "b", "c")
	p.says("refused", f.commit(""), `cause="lockstep.yaml:9: unknown key`)
	f.lists(eastOnly, "a", "b", "c")
	f.gives("b", "# nothing\n")
	p.says("refused", f.commit(""), "has no objects")
	f.lists(eastOnly, "a")
	most := f.commit("")
	p.says("approval", most, "uninstall 2 of the stack's 3 members")
	f.holds("a=2 b=1 c=1")
	f.does("approve --revision 3").exits(0)
	p.says("committed", most)
	f.holds("a=2")
}

func TestFollow_ARollbackOutlastsAChangeOfURL(t *testing.T) {
	f := newFollowed(t)
	f.lists(eastOnly, "a")
	p := f.follow("")
	p.says("committed", f.commit("a=1"))
	undone := f.commit("a=2")
	p.says("committed", undone)
	p.stop()
	f.does("rollback").exits(0)
	moved := t.TempDir()
	f.git("clone", "--quiet", "--bare", ".", moved)
	f.followAt("file://"+moved, "follower", "").says("held", undone)
	f.holds("a=1")
}

func TestFollow_ACommitMovesTheHome(t *testing.T) {
	f := newFollowed(t)
	f.lists(eastAndWest, "a")
	p := f.follow("")
	p.says("committed", f.commit("a=1"))
	f.lists(eastAndWest+"home: west\n", "a")
	p.says("committed", f.commit("a=2"), "revision=2")
	f.holds("a=2", "a=2")
}

func (f followed) renames(from, to string) {
	text := must(os.ReadFile(filepath.Join(f.dir, "lockstep.yaml")))(f.t)
	f.write("lockstep.yaml", strings.Replace(string(text), "name: "+from, "name: "+to, 1))
}

func TestFollow_ARenameWaitsUntilTheStackHasLetGo(t *testing.T) {
	const refusal = "first commit `disown: true`"
	f := newFollowed(t)
	gated := strings.Replace(westLast, "name: prod,", "name: prod, approval: true,", 1)
	f.lists(gated, "a")
	p := f.follow("")
	parked := f.commit("a=1")
	p.says("approval", parked)
	f.renames("platform", "other")
	p.says("refused", f.commit(""), "/platform to ", refusal)
	f.renames("other", "platform")
	f.does("approve --revision 1").exits(0)
	p.says("committed", parked)

	// Nor does it pass with no rollout open, or with a follower that has never seen the old name.
	f.renames("platform", "other")
	p.says("refused", f.commit("a=2"), refusal)
	p.stop()
	later := f.commit("a=3")
	p = f.follow("")
	p.says("refused", later, refusal)
	f.holds("a=1", "a=1")

	f.lists(westLast, "a, disown: true")
	disowning := f.commit("")
	f.lists(westLast, "a")
	f.renames("platform", "other")
	renamed := f.commit("")
	p.says("committed", disowning, "revision=2")
	p.says("committed", renamed, "revision=1")
	f.holds("a=3", "a=3")
}

func TestFollow_ARenameIsForcePushedAway(t *testing.T) {
	f := newFollowed(t)
	f.lists(eastOnly, "a")
	p := f.follow("")
	first := f.commit("a=1")
	p.says("committed", first)
	f.lists(eastOnly, "a, disown: true")
	p.says("committed", f.commit(""))
	f.lists(eastOnly, "a")
	f.renames("platform", "other")
	p.says("committed", f.commit("a=2"))
	f.git("reset", "--quiet", "--hard", first)
	p.says("refused", first, "force-pushed")
	p.says("refused", f.commit("a=3"), "renames the stack")
	f.renames("platform", "other")
	p.says("committed", f.commit(""))
	f.holds("a=3")
}

func TestFollow_AFailureToReachIsNoVerdict(t *testing.T) {
	f := newFollowed(t)
	var down atomic.Bool
	cut := followed{f.via(func(context string, r kubetest.Request) (*http.Response, error) {
		if context == "west" && down.Load() {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
		}
		return r.Forward()
	})}
	f.lists(eastAndWest, "a")
	p := cut.follow("")
	p.says("committed", f.commit("a=1"))
	down.Store(true)
	commit := f.commit("a=2")
	p.says("waiting", commit, "west", "`tolerate: 1`")
	f.holds("a=1", "a=1")
	down.Store(false)
	p.says("committed", commit)
	f.holds("a=2", "a=2")
}

func TestFollow_PromotesWhatStagingHasHeld(t *testing.T) {
	f := newFollowed(t)
	stack := func(name, context, more string) {
		f.write(filepath.Join(name, "lockstep.yaml"), fmt.Sprintf("name: %s\nnamespace: %s\nclusters: [{context: %s}]\n%s"+
			"releases: [{name: a, namespace: %[2]s, source: ../a, grace: 1s}]\n", name, f.Namespace, context, more))
	}
	stack("staging", "east", "")
	stack("production", "west", "after: {stack: staging, held: 1s}\n")
	first := f.commit("a=1")
	production := f.follow("--stack production/lockstep.yaml")
	production.says("waiting", first, "stack staging: it has committed nothing")
	staging := f.follow("--stack staging/lockstep.yaml")
	production.says("waiting", first, "to stay healthy until")
	production.says("committed", first)

	bad := f.commit("a=bad")
	staging.says("reverted", bad)
	production.says("waiting", bad, "to commit it")

	// Staging commits this, and then loses its health.
	production.stop()
	ill := f.commit("a=2")
	staging.says("committed", ill)
	f.refuses("east", "a", "2")
	production = f.follow("--stack production/lockstep.yaml")
	production.says("waiting", ill, "it is not healthy")
	f.holds("a=2", "a=1")
	f.refuses("east", "a", "none")
	production.says("committed", ill)
	f.holds("a=2", "a=2")
}
