package overview

import (
	"cmp"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// CommitBadge is that of a followed commit.
func CommitBadge(s *inventory.CommitStanding) Badge {
	switch s.State {
	case "committed", "unchanged":
		return Badge{Good, s.State}
	case "refused", "reverted", "halted":
		return Badge{Bad, s.State}
	case "approval":
		return Badge{Warn, "needs approval"}
	case "parked", "held":
		return Badge{Warn, s.State}
	case "running", "waiting":
		return Badge{Busy, s.State}
	}
	return Badge{idle, s.State}
}

// Follower is nil unless this is a stack that has one.
func (s *Instance) Follower() *inventory.Follower {
	if s.Stack == nil {
		return nil
	}
	return s.Stack.Follower
}

// FollowerRuns reports a rollout that goes on without a person's process, once nothing holds it.
func (s *Instance) FollowerRuns() bool {
	return s.Follower() != nil && s.Follower().Leader != "" && s.Rollout.Followed
}

// RetryCommand is empty if the follower has nothing to retry.
func (s *Instance) RetryCommand() string {
	if f := s.Follower(); f != nil && f.Retry.ID != "" && s.Rollout.Step == "" {
		return s.Command("retry", "--commit", f.Retry.Short())
	}
	return ""
}

// mended reports a follower's failure that a later commit has taken back. Such a commit makes no revision.
func (s *Instance) mended() bool {
	f := s.Follower()
	if f == nil || f.Head == nil || !s.Rollout.Followed || s.Rollout.Status != releases.StatusAborted {
		return false
	}
	return cmp.Or(f.Target, f.Head).State == "unchanged"
}

// followerAlerts are about what the ledger's last revision does not say.
func (s *Instance) followerAlerts() (found []Alert) {
	f := s.Follower()
	if f == nil {
		return nil
	}
	alert := func(group string, b Badge, why string) Alert {
		return Alert{Group: group, Badge: b, Kind: "Stack", Name: s.Key(), Where: s.Cluster, Why: why, Link: s.RolloutLink(),
			Command: s.Command("status"), whole: true}
	}
	if f.Leader == "" && len(s.Stack.Releases) > 0 {
		return []Alert{alert(GroupUnreachable, Badge{Warn, "not followed"}, "No follower is alive, so new commits are not applied")}
	} else if f.Leader == "" {
		return nil
	} else if f.Problem != "" {
		found = append(found, alert(GroupUnreachable, Badge{Warn, "not following"}, "Its follower cannot read the branch: "+f.Problem))
	}
	for _, c := range []*inventory.CommitStanding{f.Head, f.Target} {
		if c == nil || c.Revision == s.Rollout.Revision && s.Rollout.ID != "" {
			continue
		}
		state := c.State
		// A head that waits behind a target waits for its promotion, which is routine.
		if state == "waiting" && c.Commit.ID == f.Retry.ID {
			state = "stalled"
		} else if state != "refused" && state != "reverted" {
			continue
		}
		a := alert(GroupFailures, Badge{Warn, "a commit is " + state}, fmt.Sprintf("Commit %s is %s: %s", c.Commit.Short(), state, c.Cause))
		a.Commit, a.Command = c.Commit, cmp.Or(s.RetryCommand(), a.Command)
		found = append(found, a)
	}
	return found
}
