package follow

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// revisionOf takes COMMIT:STATE, where the commit "person" is no follower's.
func revisionOf(number int, text string) *releases.Revision {
	commit, state, _ := strings.Cut(text, ":")
	r := &releases.Revision{Number: number, Followed: commit != "person", Commit: release.Commit{ID: commit}, Status: releases.Status(state)}
	switch state {
	case "running", "parked", "approved":
		r.Status = releases.StatusPending
		r.Rollout = &releases.Rollout{Parked: state != "running", Waves: []releases.Wave{{Approval: state == "parked"}}}
	case "owed":
		r.Status, r.Parts = releases.StatusCommitted, []releases.Part{{ID: "east", Owes: true}}
	case "called-off":
		r.Status, r.AbortedBy = releases.StatusAborted, "ada"
	}
	return r
}

func TestNext(t *testing.T) {
	now := time.Now()
	// The target is the first commit, and was chosen after revision 1. A state that ends in + is not yet due.
	for _, c := range []struct{ why, revisions, commits, want string }{
		{"a new commit is applied", "a:committed", "b", "apply b"},
		{"nothing is left to do", "a:committed b:committed", "", "rest"},
		{"a reverted commit stays so", "a:committed b:aborted", "b:reverted", "rest"},
		{"the one before it is tried", "a:committed c:aborted", "c:reverted b", "apply b"},
		{"but not while the later one is only out of reach", "a:committed", "c:waiting+ b", "rest"},
		{"which is tried again", "a:committed", "c:waiting b", "apply c"},
		{"a refused target is planned again", "a:committed", "c:refused b:refused", "apply c"},
		{"and an earlier refusal is not", "a:committed", "c:refused+ b:refused", "rest"},
		{"a dead leader's rollout comes first", "b:running", "c", "carry on b"},
		{"as does one that has been approved", "b:approved", "c", "carry on b"},
		{"a person's is waited for", "person:running", "c", "settle"},
		{"debts are collected", "b:owed", "c", "settle"},
		{"a parked rollout is superseded", "b:parked", "c", "apply c"},
		{"but not by its own commit", "a:committed b:parked", "b:approval", "rest"},
		{"unless that is retried", "b:parked", "b:waiting", "apply b"},
		{"nor by an earlier one", "b:parked", "c:refused+ b:approval x", "rest"},
		{"a rollback holds", "a:committed person:committed", "b:waiting", "rest"},
		{"until the next commit", "person:committed", "b", "apply b"},
		{"a person's failure does not", "a:committed person:aborted", "b:waiting", "apply b"},
		{"an abort stops the earlier commits too", "a:committed c:called-off", "c:reverted b", "rest"},
	} {
		s := situation{record: &following.Record{After: 1}, ledger: &releases.Ledger{}, due: map[string]time.Time{}, now: now}
		for i, text := range strings.Fields(c.revisions) {
			s.ledger.Revisions = append(s.ledger.Revisions, revisionOf(i+1, text))
		}
		for text := range strings.FieldsSeq(c.commits) {
			id, state, _ := strings.Cut(text, ":")
			state, later := strings.CutSuffix(state, "+")
			s.commits = append(s.commits, release.Commit{ID: id})
			s.record.Target = s.commits[0]
			s.record.Standings = append(s.record.Standings, following.Standing{Commit: release.Commit{ID: id}, State: following.State(state)})
			if later {
				s.due[id] = now.Add(time.Second)
			}
		}
		next, commit := s.next()
		names := map[action]string{rest: "rest", carryOn: "carry on", settle: "settle", apply: "apply"}
		if got := strings.TrimSpace(fmt.Sprint(names[next], " ", commit.ID)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.why, got, c.want)
		}
	}
}

func TestAbsorb_NothingBeforeAnAbortedCommitIsTried(t *testing.T) {
	// The rollout of c was parked when d came, which was refused.
	l := newLeader(New(Options{Report: func(Event) {}}), &stack{Deployment: &deploy.Deployment{}}, t.Context())
	l.record = following.Record{Target: release.Commit{ID: "d"}, After: 2, Told: 1, Floor: "a"}
	l.absorb(&releases.Ledger{Revisions: []*releases.Revision{revisionOf(1, "a:committed"), revisionOf(2, "c:called-off")}})
	if l.record.Floor != "c" {
		t.Errorf("commits are tried back to %s, want c", l.record.Floor)
	}
}

func TestPromotion_HoldsEachCommitInUnbrokenHealth(t *testing.T) {
	// Each reading is a minute after the last, as REVISION:COMMIT. The hold is two minutes.
	for readings, want := range map[string]string{
		"1:a 1:a":             "",
		"1:a 1:a 1:a":         "a",
		"1:a 1: 1:a 1:a":      "",
		"1:a 1:a 2:a 2:a":     "",
		"1:a 1:a 2:b":         "",
		"1:a 1:b 1:c":         "a",
		"1:a 1:b 1:c 1:c 1:c": "c",
	} {
		var p promotion
		var now time.Time
		for reading := range strings.FieldsSeq(readings) {
			revision, commit, _ := strings.Cut(reading, ":")
			now = now.Add(time.Minute)
			p.see(revision, commit, now)
		}
		if got := p.ripe(2*time.Minute, now); got != want {
			t.Errorf("after %s, %q is promoted, want %q", readings, got, want)
		}
	}
}
