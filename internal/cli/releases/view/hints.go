package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// command gives a command line for this release and fleet, or for this stack, to be pasted.
func (p *Printer) command(verb string) string {
	namedBy := p.Deployment.Rollout.NamedBy
	// What was enough for this command may not be for the next.
	if f := p.fleet; f != nil && p.Deployment.File.Path == "" && (f.Larger || f.Undecided && strings.HasPrefix(f.NamedBy, "--fleet")) {
		namedBy = f.NamedBy
	}
	return p.commandFor(verb, namedBy)
}

// approving gives the command that approves one wave of one revision, and no other.
func (p *Printer) approving(r *releases.Revision, wave string) string {
	flags := fmt.Sprintf(" --revision %d --wave %s", r.Number, prose.ShellWord(wave))
	if r.Followed {
		flags += " --commit " + r.Commit.Short()
	}
	return strings.TrimSuffix(p.command("approve"), "`") + flags + "`"
}

// nextOf has no kind if nothing is pending.
func nextOf(pending *releases.Revision) releases.Step {
	if pending == nil {
		return releases.Step{}
	}
	return pending.Rollout.Next(time.Now())
}

func (p *Printer) commandFor(verb, namedBy string) string {
	return "`" + p.reach(namedBy, p.isStack()).ReleaseCommand(verb, p.Deployment.Namespace, p.Deployment.Name) + "`"
}

func (p *Printer) reach(namedBy string, stack bool) command.Reach {
	reach := p.Cluster.Naming(namedBy)
	reach.Stack = stack
	return reach
}

// collecting gives a recover command that has the clusters in debt.
func (p *Printer) collecting() string {
	if !p.fleet.OwedElsewhere {
		return p.command("recover")
	}
	contexts := command.FlagFor(p.Deployment, p.fleet.Home)
	for _, debt := range p.fleet.Owed {
		if debt.Cluster != p.fleet.Home {
			contexts += " " + command.FlagFor(p.Deployment, debt.Cluster)
		}
	}
	return p.commandFor("recover", contexts)
}

// nextStep says what moves a rollout on.
func (p *Printer) nextStep(pending *releases.Revision) string {
	waves, resume, abort := pending.Rollout, p.command("resume"), p.command("abort")
	otherwise := abort + " reverts it, and an apply with --supersede takes over."
	switch step := waves.Next(time.Now()); {
	case p.followerRuns(pending):
		return p.followedStep(pending)
	case !waves.Parked:
		return fmt.Sprintf("If its process, of %s, has stopped, %s settles it.", waves.Runner, p.command("recover"))
	case step.Kind == releases.StepApproval:
		return fmt.Sprintf("Run %s, and then, unless a process is waiting for it, %s. %s",
			p.approving(pending, step.Wave), resume, otherwise)
	case step.Kind == releases.StepHalted && !waves.Frozen:
		return fmt.Sprintf("%s tries again, %s reverts what can be, and an apply with --supersede brings a fix.", resume, abort)
	}
	return fmt.Sprintf("%s carries it on. %s", resume, otherwise)
}

// whileWaiting is nextStep for the process that waits.
func (p *Printer) whileWaiting(pending *releases.Revision) string {
	text := ""
	switch step := pending.Rollout.Next(time.Now()); step.Kind {
	case releases.StepApproval:
		text = p.approving(pending, step.Wave) + " lets it go on. "
	case releases.StepPaused:
		text = p.command("resume") + " lets it go on. "
	default:
	}
	return text + "This process waits. If it exits, the rollout stays parked for " + p.command("resume") + "."
}

// loneCommand gives a command line for a release on one cluster.
func (p *Printer) loneCommand(verb string) string {
	return p.Cluster.Typed().ReleaseCommand(verb, p.Deployment.Namespace, p.Deployment.Name)
}
