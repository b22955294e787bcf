package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// parked reports a part of a fleet's revision that no process is running.
func parked(r *inventory.Release) bool {
	return r.Owed == inventory.OwesDecision && r.Fleet != nil && r.Fleet.Rollout == ""
}

// Stalled reports a home whose rollout is unfinished, and run by no process.
func Stalled(r *inventory.Release) bool {
	return r.Rollout != nil && (r.Rollout.Step != "" || r.Rollout.Owing > 0) && !r.Rollout.Running
}

// Badge is that of the gravest alert, if there is one.
func (s *Instance) Badge() Badge {
	b := HealthBadge(s.Health)
	if s.Running {
		b = Badge{Busy, "changing"}
	} else if s.Owed == inventory.OwesDecision && b.Tone < Warn {
		b = Badge{Busy, "in a rollout"}
	}
	return Worst(s.Alerts(), b).Doubted(Doubt(s.View))
}

func (s *Instance) alert(group string, b Badge, why, verb string) Alert {
	return Alert{Group: group, Badge: b, Kind: "Release", Name: s.Key(), Where: s.Cluster, Why: why,
		Link: link.Release(s.Cluster, s.Namespace, s.Name), Command: s.commandIn(s.Cluster, verb)}
}

// commandIn is one on the release in one cluster.
func (s *Instance) commandIn(cluster, verb string, more ...string) string {
	return command(append([]string{verb, s.Name, "-n", s.Namespace, s.flagFor(cluster), cluster}, more...)...)
}

// flagFor names a cluster as its rollout has reached it.
func (s *Instance) flagFor(cluster string) string {
	if r := cmp.Or(s.Home, s).Rollout; r != nil && slices.Contains(r.Targets, cluster) {
		return "--target"
	}
	return "--context"
}

// Alerts has one for each thing that is amiss, so that none hides another.
func (s *Instance) Alerts() []Alert {
	return slices.Concat(s.liveAlerts(), s.recordAlerts(), s.RolloutAlerts())
}

// liveAlerts are about the objects as they are now.
func (s *Instance) liveAlerts() (found []Alert) {
	// A change that is half made has an alert of its own.
	halfMade := s.Owed == inventory.OwesRecovery || s.Status == "failed" && !s.Reverted || parked(s.Release) && s.failedHere()
	if s.Running || halfMade {
		return nil
	}
	health := HealthBadge(s.Health)
	if s.Health == inventory.Progressing && s.Fleet != nil && s.Fleet.Staged {
		// It was healthy when it was staged, and nothing watches it while it is parked.
		health = Badge{Bad, "not ready"}
	}
	if health.Tone == Bad {
		why := s.HealthMessage
		if s.Status != "failed" {
			why = cmp.Or(why, s.Message)
		}
		found = append(found, s.alert(GroupFailures, health, cmp.Or(why, "An object is "+health.Text), "status"))
	}
	if s.Drifted > 1 || s.Drifted == 1 && s.Health != inventory.Missing {
		found = append(found, s.alert(GroupDrift, Badge{Warn, "drifted"}, "Someone has changed "+prose.Count(s.Drifted, "object"), "drift"))
	}
	return found
}

// recordAlerts are about how the latest revision has ended, or has not.
func (s *Instance) recordAlerts() []Alert {
	var a Alert
	switch {
	case s.Running:
		return nil
	case parked(s.Release) && s.Home != nil && Stalled(s.Home.Release):
		a = s.Home.StandingAlert()
		a.Badge = Badge{Warn, "undecided"}
	case parked(s.Release) && s.byStack() && s.Home != nil:
		// The process that has the stack's lock is about to see to it, or has done so since this was read.
		return nil
	case parked(s.Release) && s.byStack():
		a = s.undecidedAlert()
	case parked(s.Release):
		home := cmp.Or(s.Fleet.Home, s.Cluster)
		why := fmt.Sprintf("Revision %d of its fleet is undecided; its home, %s, says why", s.Fleet.Revision, home)
		a = s.alert(GroupApprovals, Badge{Warn, "undecided"}, why, "status")
		a.Command = s.commandIn(home, "status")
	case s.Owed == inventory.OwesRecovery:
		a = s.alert(GroupOwed, Badge{Bad, "interrupted"}, "A change was interrupted. "+s.Message, "recover")
	case s.Owed == inventory.OwesRevert:
		a = s.alert(GroupOwed, Badge{Bad, "owes a revert"}, "A failure is not yet reverted. "+s.Message, "recover")
	case s.Owed == inventory.OwesPrune:
		a = s.alert(GroupOwed, Badge{Bad, "owes a prune"}, "Its deletions are not confirmed. "+s.Message, "recover")
	case s.Status != "failed", s.Reverted && s.AbortedBy != "":
		return nil
	case !s.Reverted:
		a = s.alert(GroupFailures, Badge{Bad, "failed"}, s.Message, "status")
	case s.byStack() && s.Home == nil && s.MemberOf != nil, s.Home != nil && s.Home.mended():
		// The stack has gone on, and had no change for this release.
		return nil
	case s.Home != nil && (len(s.Home.FailedIn) > 0 || s.byStack() || s.Home.Rollout.Status == releases.StatusAborted):
		a = s.Home.UndoneAlert()
	default:
		a = s.alert(GroupFailures, Badge{Warn, "reverted"}, fmt.Sprintf("Revision %d was reverted: %s", s.Revision, s.Message), "status")
	}
	if s.failedHere() && s.Reverted {
		a.Badge = Badge{Bad, "failed, reverted"}
	} else if s.failedHere() && parked(s.Release) {
		a.Badge = Badge{Bad, "failed"}
	}
	if !a.whole {
		a.At = s.Updated
	}
	return []Alert{a}
}

// RolloutAlerts are those that only a home knows of. It may have had no part in the rollout.
func (s *Instance) RolloutAlerts() []Alert { return append(s.ledgerAlerts(), s.followerAlerts()...) }

func (s *Instance) ledgerAlerts() []Alert {
	switch r := s.Rollout; {
	case r == nil || s.Home == s && (parked(s.Release) || s.Reverted && r.Owing == 0):
	case Stalled(s.Release):
		a := s.StandingAlert()
		a.Badge.Tone = Warn
		return []Alert{a}
	case s.mended():
	case s.Stack != nil && !r.Running && r.Status == releases.StatusAborted && r.AbortedBy == "",
		!r.Running && len(s.FailedIn) > 0 && r.AbortedBy == "" && s.Updated.Before(r.StartedAt):
		return []Alert{s.UndoneAlert()}
	}
	return nil
}

// fleetAlert is about a home's whole rollout. Its command looks into the cluster that has failed, if one has.
func (s *Instance) fleetAlert(group string, b Badge, state string) Alert {
	r := s.Rollout
	a := s.alert(group, b, fmt.Sprintf("Revision %d of its fleet %s", r.Revision, state), "status")
	a.At, a.Link, a.whole = cmp.Or(r.FinishedAt, r.StartedAt), s.RolloutLink(), true
	if len(s.FailedIn) > 0 && group == GroupFailures {
		a.Where = prose.Names(s.FailedIn, 3)
		a.Command = s.commandIn(s.FailedIn[0], "status")
	}
	if s.Stack != nil {
		a.Kind, a.Why, a.Command = "Stack", fmt.Sprintf("Revision %d of stack %s %s", r.Revision, s.Name, state), s.Command("status")
		a.Commit = r.Commit
	}
	return a
}

// undecidedAlert is that of a stack's member whose home is out of sight, or has gone on without it.
func (s *Instance) undecidedAlert() Alert {
	why := fmt.Sprintf("Revision %d of stack %s is undecided; its home, %s, says why", s.Fleet.Revision, s.Fleet.Stack, s.Fleet.Home)
	a := Alert{Group: GroupApprovals, Badge: Badge{Warn, "undecided"}, Kind: "Stack", Name: s.Fleet.Stack, Why: why, whole: true,
		Link: link.With(link.Page("matrix"), "state", "attention"), Command: command("status", "--stack", "FILE")}
	if s.MemberOf != nil {
		a.Link, a.Command = s.MemberOf.RolloutLink(), s.MemberOf.Command("status")
	}
	return a
}

// Command is one on the whole of a home's fleet or stack.
func (s *Instance) Command(verb string, more ...string) string {
	words := []string{verb, s.Name, "-n", s.Namespace}
	if s.Stack != nil {
		words = []string{verb, "--stack", cmp.Or(s.Stack.File, "FILE")}
	} else if s.Rollout.Contexts == nil {
		words = append(words, "--fleet", "FILE")
	}
	for _, name := range s.Rollout.Contexts {
		words = append(words, s.flagFor(name), name)
	}
	return command(append(words, more...)...)
}

// UndoneAlert is as StandingAlert, for a rollout that has failed.
func (s *Instance) UndoneAlert() Alert {
	if s.undone != nil {
		return *s.undone
	}
	a := s.fleetAlert(GroupFailures, Badge{Warn, "reverted"}, "was aborted: "+s.Rollout.Cause)
	if s.Rollout.Followed && s.Follower() != nil && s.Follower().Retry.ID == a.Commit.ID {
		a.Command = cmp.Or(s.RetryCommand(), a.Command)
	}
	s.undone = &a
	return a
}

// StandingAlert is that of a home whose rollout stands. Each of its members has it too, so it is worded once.
func (s *Instance) StandingAlert() Alert {
	if s.standing == nil {
		s.standing = new(s.standingAlert())
	}
	return *s.standing
}

func (s *Instance) standingAlert() Alert {
	r := s.Rollout
	group, next, state := GroupApprovals, s.Command("resume"), r.Waits
	gate := []string{"--revision", strconv.Itoa(r.Revision), "--wave", r.Wave}
	if r.Followed {
		gate = append(gate, "--commit", r.Commit.Short())
	}
	switch step := (releases.Step{Kind: r.Step}); {
	case r.Step == "":
		group, next = GroupOwed, s.Command("recover")
		state = fmt.Sprintf("is %s, and not yet settled on %s", r.Status, prose.Count(r.Owing, "cluster"))
	case step.Kind == releases.StepApproval && s.Stack != nil:
		next = s.Command("approve", gate...)
	case step.Kind == releases.StepApproval:
		next = s.commandIn(s.Cluster, "approve", gate...)
	case r.Frozen:
		state += ": " + r.Cause
	case step.Kind == releases.StepHalted:
		group, next, state = GroupFailures, s.Command("status"), "is halted: "+r.Cause
	case step.Kind == releases.StepHotfix:
		next = s.Command("status")
	case s.FollowerRuns() && (!step.Waits() || step.Kind == releases.StepWindow):
		next, state = s.Command("status"), state+"; its follower carries it on"
	case step.Waits():
	case r.Parked:
		state += ", parked, and can go on"
	default:
		group, next, state = GroupOwed, s.Command("recover"), state+", and its process has died"
	}
	a := s.fleetAlert(group, FleetBadge(r), state)
	if group != GroupFailures || len(s.FailedIn) == 0 {
		a.Command = next
	}
	return a
}

// releaseAlerts makes one alert of what is the same in many clusters.
func releaseAlerts(all []*Instance) (found []Alert) {
	first := map[[2]string]int{}
	for _, s := range all {
		for _, a := range s.Alerts() {
			key := [2]string{a.Name, a.Why}
			if a.whole {
				// Two fleets may have a release of one name.
				key[0] = a.Link
			}
			if i, seen := first[key]; !seen {
				first[key], found = len(found), append(found, a)
			} else if !a.whole {
				found[i].Others++
			}
		}
	}
	return found
}
