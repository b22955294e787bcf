package view

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

// followerStatus is the JSON of a stack's follower.
type followerStatus struct {
	*inventory.Follower
	Drift following.Drift `json:"drift,omitzero"`
	// NextCommand approves or retries a commit.
	NextCommand string `json:"nextCommand,omitempty"`
}

// FindFollower fits the advice that comes next to a stack's follower. It reports whether one is alive.
func (p *Printer) FindFollower(ctx context.Context) bool {
	if p.isStack() && !p.Deployment.Clusters[0].IsTarget() {
		// Advice is not worth a failure.
		found, _ := p.Deployment.Follower().Read(ctx)
		p.follower = read.Follower(found)
	}
	return p.followerLives()
}

func (p *Printer) followerLives() bool { return p.follower != nil && p.follower.Leader != "" }

// followerRuns reports a pending revision that needs no process of a person's.
func (p *Printer) followerRuns(r *releases.Revision) bool { return r.Followed && p.followerLives() }

// commitText gives such as "3f2a9c1 by Ada: Turn on search", or nothing.
func commitText(c release.Commit) string {
	if c.ID == "" {
		return ""
	}
	return fmt.Sprintf("%s by %s: %s", c.Short(), term.Shorten(c.Author, causeLimit), term.Shorten(c.Subject, causeLimit))
}

// withCommit is [Printer.revision] with the commit that a follower has made it from.
func (p *Printer) withCommit(r *releases.Revision) string {
	if r.Followed {
		return deploy.Describe(r)
	}
	return p.revision(r.Number)
}

func (p *Printer) retrying() string {
	return strings.TrimSuffix(p.command("retry"), "`") + " --commit " + p.follower.Retry.Short() + "`"
}

func (p *Printer) followerStatus(s *deploy.Status) *followerStatus {
	if p.follower == nil {
		return nil
	}
	next, pending := "", s.Fleet.Pending
	if step := nextOf(pending); step.Kind == releases.StepApproval {
		next = p.approving(pending, step.Wave)
	} else if pending == nil && p.follower.Retry.ID != "" {
		next = p.retrying()
	}
	return &followerStatus{p.follower, s.Follower.Drift, strings.Trim(next, "`")}
}

func (p *Printer) printFollower(status *fleetStatus) {
	f, latest := status.Follower, status.Latest
	if f == nil {
		return
	}
	if repository := cmp.Or(f.Repository, "a repository that it has yet to read"); p.followerLives() {
		p.field(term.Plain, "Follows", "%s; its leader is %s", repository, f.Leader)
	} else {
		p.field(term.Red, "Follows", "%s; no follower is alive", repository)
	}
	p.optional(term.Red, "Problem", f.Problem)
	p.printStanding("Head", f.Head, latest)
	p.printStanding("Target", f.Target, latest)
	for _, o := range f.Drift.Objects {
		p.field(term.Yellow, "Drift", "%s", o)
	}
	if f.Drift.More > 0 {
		p.field(term.Yellow, "Drift", "and %d more; see %s", f.Drift.More, p.command("drift"))
	}
	switch wanted := cmp.Or(f.Target, f.Head); {
	case !p.followerLives():
		p.field(term.Plain, "Next", "Start `lockstep follow` again. If it is gone for good, `kubectl delete lease %s -n %s --context %s`.",
			following.LeasePrefix+p.Deployment.Name, p.Deployment.Namespace, prose.ShellWord(p.Deployment.Clusters[0].Name))
	case f.Retry.ID == "" || p.fleet.Pending != nil:
	case f.Retry.ID == wanted.Commit.ID && wanted.State == string(following.Waiting):
		p.field(term.Plain, "Next", "The follower tries again by itself, or at once after %s.", p.retrying())
	default:
		p.field(term.Plain, "Next", "Push a new commit, or have this one applied with %s.", p.retrying())
	}
}

var standingStyles = map[following.State]term.Style{
	following.Committed: term.Green, following.Unchanged: term.Green,
	following.Refused: term.Red, following.Reverted: term.Red, following.Halted: term.Red,
}

func (p *Printer) printStanding(label string, s *inventory.CommitStanding, latest *releases.Revision) {
	if s == nil {
		return
	}
	text, held := s.State, s.State == string(following.Held)
	if s.Revision != 0 && !held {
		text += ", as " + p.revision(s.Revision)
	}
	// The latest revision has said its own cause.
	if s.Cause != "" && (held || latest == nil || latest.Number != s.Revision) {
		text += ": " + s.Cause
	}
	p.field(cmp.Or(standingStyles[following.State(s.State)], term.Yellow), label, "%s\n%s", commitText(s.Commit), text)
}

// followedStep is nextStep for a rollout that a live follower runs.
func (p *Printer) followedStep(pending *releases.Revision) string {
	resume, otherwise := p.command("resume"), p.command("abort")+" reverts it, and a newer commit takes over."
	switch step := nextOf(pending); step.Kind {
	case releases.StepApproval:
		return fmt.Sprintf("Run %s, and the follower carries it on. %s", p.approving(pending, step.Wave), otherwise)
	case releases.StepPaused, releases.StepHalted:
		return fmt.Sprintf("After %s, the follower carries it on. %s", resume, otherwise)
	default:
		return "The follower carries it on by itself."
	}
}

// reportFollower says what the follower makes of a person's change.
func (p *Printer) reportFollower(r *report, o *deploy.Outcome) {
	switch made := o.Revision; {
	case p.follower == nil || made == nil || o.Quiet:
	case made.Status == releases.StatusCommitted && !made.Followed:
		r.say(term.Yellow, "The stack follows %s. This holds until the next commit there, or %s.", p.follower.Repository, p.command("retry"))
	case made.Followed && made.AbortedBy != "":
		r.say(term.Plain, "The follower leaves commit %s alone, until %s.", made.Commit.Short(), p.command("retry"))
	}
}

// Resumed is the text of a resume that leaves the work to the follower.
func (p *Printer) Resumed(o *deploy.Outcome) {
	p.Out.Line(term.Green, "Resumed %s.", p.withCommit(o.Revision))
	p.printWhatFollows(o.Revision)
}
