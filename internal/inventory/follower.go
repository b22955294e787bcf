package inventory

import (
	"strings"

	"github.com/lockstep-fleet/lockstep/release"
)

// Follower is how a stack's follower stands, by its Lease at the home.
type Follower struct {
	Repository string `json:"repository"`
	// Leader is empty if no replica is alive.
	Leader string `json:"leader,omitempty"`
	// Problem is what keeps it from seeing its branch.
	Problem string `json:"problem,omitempty"`
	// Head is the branch's latest commit. Target is the one that the stack is to have, if that is another.
	Head   *CommitStanding `json:"head,omitempty"`
	Target *CommitStanding `json:"target,omitempty"`
	// Retry is the one of them that a retry would be about.
	Retry release.Commit `json:"retry,omitzero"`
}

// Branch takes Repository apart. The branch is empty for a follower of tags.
func (f *Follower) Branch() (url, branch string) {
	url, followed, _ := strings.Cut(f.Repository, ", ")
	if branch, ok := strings.CutPrefix(followed, "branch "); ok {
		return url, strings.TrimPrefix(branch, "refs/heads/")
	}
	return url, ""
}

// CommitStanding is what has become of a commit.
type CommitStanding struct {
	Commit release.Commit `json:"commit"`
	// State is waiting, running, approval, parked, halted, committed, unchanged, refused, reverted, superseded or held.
	State string `json:"state"`
	// Revision is the stack's that it has made or, if it is held, the one that holds it.
	Revision int    `json:"revision,omitzero"`
	Cause    string `json:"cause,omitempty"`
}
