package console_test

import (
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

func TestAFollowerNeedsYouOnlyWhereItCannotGoOn(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	last := release.Commit{ID: "aaaaaaa1", Author: "Ada", Subject: "Earlier"}
	head := release.Commit{ID: "bbbbbbb2", Author: "<b>Eve", Subject: "`Later`"}
	const nothing, retry = "Nothing needs you", "lockstep retry --stack &#39;our stack.yaml&#39; --commit "
	is := func(c release.Commit, state string, revision int) *inventory.CommitStanding {
		return &inventory.CommitStanding{Commit: c, State: state, Revision: revision, Cause: "why"}
	}
	for i, c := range []struct {
		status   releases.Status
		follower inventory.Follower
		want     []string
	}{
		{"committed", inventory.Follower{Head: is(last, "committed", 7)}, []string{nothing}},
		{"committed", inventory.Follower{Head: is(head, "waiting", 0), Target: is(last, "committed", 7)}, []string{nothing}},
		{"committed", inventory.Follower{Head: is(head, "waiting", 0), Retry: head},
			[]string{"Commit bbbbbbb is stalled: why", "&lt;b&gt;Eve", "`Later`", retry + "bbbbbbb"}},
		{"committed", inventory.Follower{Head: is(head, "reverted", 6), Retry: head}, []string{"Commit bbbbbbb is reverted"}},
		{"committed", inventory.Follower{Head: is(last, "committed", 7), Problem: "it is gone"}, []string{"cannot read the branch: it is gone"}},
		{"aborted", inventory.Follower{Head: is(last, "reverted", 7), Retry: last}, []string{"1 thing needs you", retry + "aaaaaaa"}},
		{"aborted", inventory.Follower{Head: is(head, "unchanged", 0)}, []string{nothing}},
	} {
		s := smallStack()
		c.follower.Leader, s.Stack.Digest = "one", string(rune('a'+i))
		s.Stack.Follower, s.Stack.Rollout.Followed, s.Stack.Rollout.Commit, s.Stack.Rollout.Status = &c.follower, true, last, c.status
		r.reportStack(s, 0)
		a.page("/console/", c.want...)
		a.page(stackAt("", ""), "Its leader is one", c.follower.Head.Commit.Short(), "!<b>Eve")
	}
}
