package follow

import (
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// An action is what the leader does next.
type action int

const (
	rest action = iota
	// carryOn takes up the follower's own rollout, and settle waits for another's, or ends it if its process has died.
	carryOn
	settle
	apply
)

// A situation is all that a decision rests on.
type situation struct {
	record *following.Record
	ledger *releases.Ledger
	// commits are those that may be applied, newest first. One is tried only if those before it have failed.
	commits []release.Commit
	// due has when each commit that came to nothing may be planned again, and settleDue when debts may be collected.
	due       map[string]time.Time
	settleDue time.Time
	now       time.Time
	// awaited has the targets whose debts it is of no use to collect, and held is set if the hub lacks a decision.
	awaited map[string]bool
	held    bool
}

// next is the follower's state machine.
func (s situation) next() (action, release.Commit) {
	pending := s.ledger.Pending()
	owed := slices.ContainsFunc(s.ledger.Debts(), func(d releases.Debt) bool { return !s.awaited[d.Cluster] })
	switch {
	case s.now.Before(s.settleDue):
		if pending != nil && !pending.Rollout.Parked {
			return rest, release.Commit{}
		}
	case pending != nil && pending.Followed && (!pending.Rollout.Parked || !pending.Rollout.Next(s.now).Waits()):
		return carryOn, pending.Commit
	case pending != nil && !pending.Rollout.Parked, pending == nil && (owed || s.held):
		return settle, release.Commit{}
	}
	if overruling(s.record, s.ledger) != nil {
		return rest, release.Commit{}
	}
	for _, commit := range s.commits {
		state, waits := s.record.Of(commit.ID).State, s.now.Before(s.due[commit.ID])
		isTarget := commit.ID == s.record.Target.ID
		switch {
		case pending != nil && pending.Followed && pending.Commit.ID == commit.ID && (!isTarget || pending.Number > s.record.After):
			return rest, release.Commit{}
		// A refusal has written nothing, and may have been the cluster's or a registry's fault, so the target is planned again.
		// So is the commit that a cluster is to catch up to.
		case state == following.Reverted, state == following.Refused && (waits || !isTarget && commit.ID != s.record.Level):
		case waits:
			return rest, release.Commit{}
		default:
			return apply, commit
		}
	}
	return rest, release.Commit{}
}

// overruling returns the revision by which a person has taken charge since the target was chosen, or nil.
// That is a change of their own, unless it has failed, or their abort of the follower's.
func overruling(r *following.Record, ledger *releases.Ledger) *releases.Revision {
	return ledger.Latest(func(revision *releases.Revision) bool {
		inForce := slices.Contains([]releases.Status{releases.StatusPending, releases.StatusCommitted}, revision.Status)
		return revision.Number > r.After && (inForce && !revision.Followed || revision.Followed && revision.AbortedBy != "")
	})
}

// standingOf is how a revision of the follower's leaves its commit.
func standingOf(r *releases.Revision, now time.Time) following.Standing {
	s := following.Standing{Commit: r.Commit, Revision: r.Number, Cause: r.Cause}
	switch {
	case r.Status == releases.StatusCommitted:
		s.State = following.Committed
	case r.Status == releases.StatusOvertaken:
		s.State = following.Superseded
	case r.Status == releases.StatusAborted && r.Inconclusive:
		s.State = following.Waiting
	case r.Status == releases.StatusAborted:
		s.State = following.Reverted
	default:
		step := r.Rollout.Next(now)
		s.State, s.Wave, s.Cause = following.Parked, step.Wave, "The rollout "+step.Text+"."
		switch {
		case !r.Rollout.Parked || !step.Waits():
			s.State, s.Wave, s.Cause = following.Running, "", ""
		case step.Kind == releases.StepApproval:
			s.State = following.Approval
		case step.Kind == releases.StepHalted:
			s.State, s.Cause = following.Halted, r.Rollout.Halted
		}
	}
	return s
}
