package inventory

import (
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Stack is how a stack stands, by the ledger at its home.
type Stack struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Rollout has Contexts only if the file names no cluster. It is zero until a followed stack has a revision.
	Rollout FleetRevision `json:"rollout"`
	// File is the path that the last author gave.
	File string `json:"file,omitempty"`
	// Releases has each as NAMESPACE/NAME, sorted, and Clusters has the Member of each [StackCluster].
	Releases []string `json:"releases,omitempty"`
	Clusters []string `json:"clusters,omitempty"`
	// Waves has the latest revision's clusters, without their members, and Committed is the last commit.
	Waves     []StackWave  `json:"waves,omitempty"`
	Committed StackVersion `json:"committed,omitzero"`
	// Follower is set if the stack has one, or has had.
	Follower *Follower `json:"follower,omitempty"`
	// Digest changes with the stack's detail. A reporter sets it.
	Digest string `json:"digest,omitempty"`
}

// StackWave is enough to say what its clusters run. Passed is set if that is the pending revision.
type StackWave struct {
	Name     string         `json:"name"`
	Passed   bool           `json:"passed,omitzero"`
	Clusters []StackCluster `json:"clusters,omitempty"`
}

// StackVersion is a revision, with its Git commit if it has one.
type StackVersion struct {
	Revision int    `json:"revision"`
	Commit   string `json:"commit,omitempty"`
}

// Key is that of no release.
func (s Stack) Key() string { return "stack:" + s.Namespace + "/" + s.Name }

// StackDetail is all that a stack's home knows of it. How each member is faring is for its own cluster to say.
type StackDetail struct {
	Stack Stack `json:"stack"`
	// View is that of the cluster's releases. A hub sets it.
	View     View           `json:"view,omitzero"`
	Graph    releases.Graph `json:"graph,omitempty"`
	Waves    []WaveProgress `json:"waves,omitempty"`
	Clusters []StackCluster `json:"clusters,omitempty"`
	// History has the newest revision first.
	History []StackRevision `json:"history,omitempty"`
	// Warnings include what a limit has left out.
	Warnings []string `json:"warnings,omitempty"`
}

// StackCluster is a cluster of a stack's latest revision.
type StackCluster struct {
	// Name is what the revision's author called it, and Member is as in its releases' own [Fleet].
	Name    string        `json:"name"`
	Member  string        `json:"member,omitempty"`
	Wave    string        `json:"wave,omitempty"`
	Members []StackMember `json:"members,omitempty"`
	// Behind is set if the last commit has left it out.
	Behind bool `json:"behind,omitzero"`
}

// StackMember is a [Part] in few bytes, as a stack may have 20,000.
type StackMember struct {
	// Release is an index into the graph.
	Release int `json:"release"`
	// Committed is the release's own revision at the stack's last commit of it, or 0.
	Committed int `json:"committed,omitzero"`
	// Behind is set if a commit since then has left it out.
	Behind  bool          `json:"behind,omitzero"`
	Role    releases.Role `json:"role,omitempty"`
	Quiet   bool          `json:"quiet,omitzero"`
	LeftOut bool          `json:"leftOut,omitzero"`
	Failed  bool          `json:"failed,omitzero"`
	Owes    string        `json:"owes,omitempty"`
}

// StackRevision is one entry of a stack's history.
type StackRevision struct {
	Number      int             `json:"number"`
	Status      releases.Status `json:"status"`
	Description string          `json:"description,omitempty"`
	Actor       string          `json:"actor,omitempty"`
	StartedAt   time.Time       `json:"startedAt,omitzero"`
	FinishedAt  time.Time       `json:"finishedAt,omitzero"`
	// Commit is Git's, of the file's folder. Dirty is set if the files differed from it. Only a follower knows its Author and Subject.
	Commit    string              `json:"commit,omitempty"`
	Author    string              `json:"author,omitempty"`
	Subject   string              `json:"subject,omitempty"`
	Dirty     bool                `json:"dirty,omitzero"`
	Cause     string              `json:"cause,omitempty"`
	AbortedBy string              `json:"abortedBy,omitempty"`
	Approvals []releases.Approval `json:"approvals,omitempty"`
	// Changes has the first of the releases that it was about, those that failed before the others. More counts the rest.
	Changes []StackChange `json:"changes,omitempty"`
	More    int           `json:"more,omitzero"`
}

// StackChange is what a revision has done with a release, or had meant to, in some clusters.
type StackChange struct {
	Release string `json:"release"`
	// Action is install, join, change, uninstall or disown.
	Action   string `json:"action"`
	Clusters int    `json:"clusters"`
	Failed   bool   `json:"failed,omitzero"`
}
