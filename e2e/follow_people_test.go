package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

const prodIsGated = eastAndWest + "waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod, approval: true}]\n"

// commitAs is commit with an author and a subject.
func (f followed) commitAs(author, subject, versions string) string {
	f.sets(versions)
	f.git("add", "--all")
	f.git("commit", "--quiet", "--allow-empty", "--author", author+" <someone@example.com>", "--message", subject)
	return f.git("rev-parse", "HEAD")[:7]
}

// shows waits for the status to have a text, since a follower logs a state before it records it. It checks the other texts.
func (f followed) shows(text string, others ...string) string {
	f.t.Helper()
	kubetest.Eventually(f.t, "the status to show "+text, func() bool {
		p := f.does("status")
		_ = p.Wait()
		return strings.Contains(p.Output(), text)
	})
	return f.does("status").exits(0, others...)
}

func TestFollow_TheCommandLineNamesCommits(t *testing.T) {
	f := newFollowed(t)
	f.lists(eastAndWest, "a")
	f.gives("a", "# nothing\n")
	empty := f.commit("")
	p := f.follow("")
	p.says("refused", empty)
	f.shows("refused: ", "branch main; its leader is follower/", "Head:     "+empty+" by Ada", "has no objects",
		"`lockstep retry --stack lockstep.yaml")

	first := f.commitAs("Eve", "Clear \x1b[2J the screen", "a=1")
	p.says("committed", first)
	shown := f.shows("committed, as stack revision 1", "Git:      "+first+" by Eve: Clear ") +
		f.does("history").exits(0, "COMMIT", first, "Eve", "the screen")
	if strings.Contains(shown, "\x1b") {
		t.Errorf("a commit's subject has reached the terminal as it is: %q", shown)
	}

	bad := f.commit("a=bad")
	p.says("reverted", bad)
	f.shows("reverted, as stack revision 2", "\na        a @"+first, "--commit "+bad)

	// An approval is for its commit, and no later one.
	f.lists(prodIsGated, "a")
	older := f.commit("a=2")
	p.says("approval", older)
	newer := f.commit("a=3")
	p.says("approval", newer)
	f.shows("approval, as stack revision 4", "--revision 4 --wave prod --commit "+newer+"`, and the follower carries it on")
	f.does("approve --commit "+older).exits(1, "nothing was approved", "commit "+newer+" by Ada", "not that of commit "+older)
	f.does("approve --commit=").exits(1, "first 7 digits")
	f.does("pause").exits(0, "Paused stack revision 4 (commit "+newer, "the follower carries it on")
	f.does("approve --commit "+newer).exits(0, "Approved wave prod", "It still is paused")
	f.does("resume").exits(0, "Resumed stack revision 4", "The follower carries it on by itself")
	p.says("committed", newer)

	f.does("rollback").exits(0, "This holds until the next commit")
	f.shows("held: Revision 5", "Git:      "+first, "Head:     "+newer)
	p.stop()
	f.shows("no follower is alive", "Start `lockstep follow` again")
	var status struct {
		Latest   struct{ Commit struct{ Author string } }
		Follower struct {
			Leader, NextCommand string
			Head                struct{ State string }
		}
	}
	if err := json.Unmarshal([]byte(f.does("status -o json").exits(0)), &status); err != nil {
		t.Fatal(err)
	}
	same(t, "the author, the leader and the head", "Eve,,held",
		strings.Join([]string{status.Latest.Commit.Author, status.Follower.Leader, status.Follower.Head.State}, ","))
	if !strings.HasSuffix(status.Follower.NextCommand, "--commit "+newer) {
		t.Errorf("the next command is %q", status.Follower.NextCommand)
	}
}

// TestUI_SteersAFollowedStack is not parallel, since a freeze covers whole clusters.
func TestUI_SteersAFollowedStack(t *testing.T) {
	f := followed{stackFolder{newFleet(t, threeClusters), t.TempDir()}}
	f.git("init", "--quiet", "--initial-branch=main")
	defer func() { f.does("unfreeze --context east --context west").exits(0) }()
	f.lists(eastAndWest, "a")
	p := f.follow("")
	p.says("committed", f.commit("a=1"))
	f.lists(prodIsGated, "a")
	const subject = "<img src=x> `now`"
	gated := f.commitAs("Eve & co", subject, "a=2")
	p.says("approval", gated)

	ui := f.command("", "lockstep", "ui", "--steer")
	ui.Dir = f.dir
	b := f.browse(ui)
	b.Press(f.Namespace + "/platform")
	b.Sees("Its leader is follower/", gated+" by Eve & co: "+subject, "--commit "+gated)
	b.Press("Approve wave prod of " + gated)
	b.Until(`document.querySelector("h1 .badge").innerText === "committed"`)
	b.Press("Roll back…")
	b.Sees("It holds until the next commit", "/a in east, west")
	b.Press("Roll back 2 clusters")
	p.says("held", gated)
	f.holds("a=1", "a=1")
	b.Press("Freeze…")
	b.Fill("#freeze [name=reason]", "stocktaking")
	b.Press("Freeze 2 clusters")
	b.Sees("Clusters east, west are frozen by", "stocktaking")
	b.Press("Retry " + gated)
	p.says("waiting", gated, "stocktaking")
	b.Press("Unfreeze")
	p.says("approval", gated, "revision=4")
	b.Sees("Approve wave prod of " + gated)
	b.Press("Pause")
	b.Sees("is paused by")
	b.Press("Resume")
	b.Sees("The pause is lifted")
	b.Press("History")
	seesRow(b, "tbody tr", "Revision 2", "by Eve & co", subject)

	f.lists(eastAndWest+"colour: red\n", "a")
	refused := f.commit("")
	p.says("refused", refused)
	b.Open("/console/?only=failures")
	b.Sees("Commit "+refused+" is refused", "unknown key")
	p.stop()
	b.Open("/console/?only=unseen")
	b.Until(`[...document.querySelectorAll(".alerts li")].some(li => /No follower is alive/.test(li.innerText) && li.innerText.includes("` +
		f.Namespace + `/platform"))`)
	_ = ui.Process.Signal(os.Interrupt)
	ui.exits(0)
}

func TestDemoOfFollowing(t *testing.T) {
	onlyIfSlow(t)
	t.Parallel()
	p, scratch := alone(t).command("", "lockstep", "demo", "follow"), t.TempDir()
	p.Env = append(p.Env, "TMPDIR="+scratch)
	p.start().exits(0, "reverted, as stack revision 2", "is back at gateway:1.0", "held: Revision 4")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
