package read

import (
	"cmp"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxCommitText bounds a commit's author, and its subject.
const maxCommitText = 200

// Follower gives what people are shown of a follower's Lease, which may be nil.
func Follower(f *following.Follower) *inventory.Follower {
	if f == nil {
		return nil
	}
	standing := func(commit release.Commit) *inventory.CommitStanding {
		if commit.ID == "" {
			return nil
		}
		s := f.Of(commit.ID)
		return &inventory.CommitStanding{
			Commit: commitOf(commit), State: string(cmp.Or(s.State, following.Waiting)), Revision: s.Revision, Cause: s.Cause,
		}
	}
	shown := &inventory.Follower{
		Repository: f.Repository, Leader: f.Leader, Problem: f.Problem, Head: standing(f.Head), Retry: commitOf(f.Retriable().Commit),
	}
	if f.Target.ID != f.Head.ID {
		shown.Target = standing(f.Target)
	}
	return shown
}

func commitOf(c release.Commit) release.Commit {
	c.Author, c.Subject = clip(c.Author, maxCommitText), clip(c.Subject, maxCommitText)
	return c
}
