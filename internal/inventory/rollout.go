package inventory

import (
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// FleetRevision is the latest revision of a release's fleet, or of a stack, which only its home knows.
type FleetRevision struct {
	ID          string          `json:"id"`
	Revision    int             `json:"revision"`
	Status      releases.Status `json:"status"`
	Description string          `json:"description,omitempty"`
	Actor       string          `json:"actor,omitempty"`
	StartedAt   time.Time       `json:"startedAt,omitzero"`
	FinishedAt  time.Time       `json:"finishedAt,omitzero"`
	// Followed is set if a stack's follower has made it, from Commit. A rollback has the commit that it restores.
	Followed bool           `json:"followed,omitzero"`
	Commit   release.Commit `json:"commit,omitzero"`
	// Cause is why it was aborted, or has halted. AbortedBy is who ordered the abort, if anyone did.
	Cause     string `json:"cause,omitempty"`
	AbortedBy string `json:"abortedBy,omitempty"`
	// Failed has the first clusters whose failure that was.
	Failed []Part `json:"failed,omitempty"`
	// Behind names the first clusters that a fleet's last commit has left out.
	Behind []string `json:"behind,omitempty"`
	// Owing counts the clusters that have yet to carry out a decision.
	Clusters int `json:"clusters"`
	Owing    int `json:"owing,omitzero"`
	// Running is set while a process works on it, and not while one waits.
	Running bool `json:"running,omitzero"`
	// Parked is set if its process has set it down in good order.
	Parked bool `json:"parked,omitzero"`
	// Frozen is set if it has halted at a freeze, and at no failure.
	Frozen bool `json:"frozen,omitzero"`
	// Contexts name the clusters for a command that resumes or settles it. There are none if
	// that takes the fleet's file, for its checks or for the number of its clusters.
	Contexts []string `json:"contexts,omitempty"`
	// Targets names the first of its clusters that workers reach.
	Targets []string `json:"targets,omitempty"`
	// Step, Wave and Waits are the kind, wave and text of its next [releases.Step], while it is pending.
	Step  releases.StepKind `json:"step,omitempty"`
	Wave  string            `json:"wave,omitempty"`
	Waits string            `json:"waits,omitempty"`
	// Once it is decided, Current is the last commit, and Previous the one that a rollback of that goes to. Either may be 0.
	Current   int                 `json:"current,omitzero"`
	Previous  int                 `json:"previous,omitzero"`
	Approvals []releases.Approval `json:"approvals,omitempty"`
}

// WaveProgress is how far the clusters of one wave have come. A home forgets the waves' gates at its decision.
type WaveProgress struct {
	Name string `json:"name"`
	releases.Pace
	Passed     bool     `json:"passed,omitzero"`
	ApprovedBy string   `json:"approvedBy,omitempty"`
	Checks     []string `json:"checks,omitempty"`
	// Unkept says why some of those need the file, by their names.
	Unkept map[string]string `json:"unkept,omitempty"`
	// Parts is empty for a stack, whose detail has its members.
	Parts []Part `json:"parts"`
}

// Part is one cluster's share in a rollout or, in a stack's, that of one release there.
type Part struct {
	// Cluster is what the change's author called it, and Member is as in its own [Fleet].
	Cluster string `json:"cluster"`
	Member  string `json:"member,omitempty"`
	// Release is NAMESPACE/NAME, in a stack.
	Release string `json:"release,omitempty"`
	// Quiet is set if it has nothing to change, and LeftOut if it could not be reached.
	Quiet   bool `json:"quiet,omitzero"`
	LeftOut bool `json:"leftOut,omitzero"`
	// Failed is set if its failure has halted or aborted the rollout.
	Failed bool `json:"failed,omitzero"`
	// Revision is the cluster's own, which it runs once the rollout is committed.
	Revision int `json:"revision,omitzero"`
	// Owes is commit or revert, from the decision until the cluster has carried it out.
	Owes string `json:"owes,omitempty"`
}
