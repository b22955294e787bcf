package inventory

import (
	"cmp"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Releases are a cluster's, by namespace and name, without those that are uninstalled.
type Releases struct {
	View
	Items []Release `json:"items"`
	// Stacks are those whose home the cluster is, or has been.
	Stacks []Stack `json:"stacks,omitempty"`
	// Warnings name what is left out, such as a record that cannot be read.
	Warnings []string `json:"warnings,omitempty"`
	// Unreadable counts the releases that are left out for that.
	Unreadable int `json:"unreadable,omitzero"`
	// Frozen says by whom the cluster is frozen, and why.
	Frozen string `json:"frozen,omitempty"`
	// Member is as in a [Fleet], for a cluster whose records do not say it.
	Member string `json:"member,omitempty"`
}

// Release is how a release stands, by its latest revision.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Revision  int    `json:"revision"`
	// Status is pending, deployed, failed, uninstalling or uninstalled.
	Status string `json:"status"`
	// Reverted is set on a failure that was undone. Deployed is the revision in place, or 0.
	Reverted bool      `json:"reverted,omitzero"`
	Deployed int       `json:"deployed,omitzero"`
	Updated  time.Time `json:"updated,omitzero"`
	// Overtook is the revision that a pending hotfix has taken over from. What it changed is still in place.
	Overtook int `json:"overtook,omitzero"`
	// Created names the first objects that an undecided revision has made, and that its revert deletes.
	Created []string `json:"created,omitempty"`
	// Source is a chart with its version, or a path. DeployedSource is that of Deployed, if it is another.
	Source         string `json:"source,omitempty"`
	DeployedSource string `json:"deployedSource,omitempty"`
	// Message is the cause of a failure, or else why Health is not Healthy.
	Message string `json:"message,omitempty"`
	// AbortedBy is the person who had it undone, which is then no failure.
	AbortedBy string `json:"abortedBy,omitempty"`

	Health Health `json:"health,omitempty"`
	// HealthMessage says why Health is not Healthy, where Message has a cause.
	HealthMessage string `json:"healthMessage,omitempty"`
	// Drifted counts objects. It is 0 for a unit's release that is reported: the hub knows better.
	Drifted int `json:"drifted,omitzero"`
	// Running is set while a process is changing the release. Otherwise Owed says what is unfinished.
	Running bool `json:"running,omitzero"`
	Owed    Debt `json:"owed,omitempty"`

	Fleet *Fleet `json:"fleet,omitempty"`
	// Rollout is set in a fleet's home.
	Rollout *FleetRevision `json:"rollout,omitempty"`
	// Unit is SPACE/UNIT, if a worker delivers one as this release.
	Unit string `json:"unit,omitempty"`
	// Digest changes with the release's detail. A reporter sets it.
	Digest string `json:"digest,omitempty"`
}

// Key is NAMESPACE/NAME.
func (r Release) Key() string { return r.Namespace + "/" + r.Name }

// Failed reports a latest revision that has failed, and that no person has aborted.
func (r Release) Failed() bool { return r.Status == "failed" && r.AbortedBy == "" }

// Unhealthy reports a verdict that time alone will not mend.
func (r Release) Unhealthy() bool {
	return r.Health == Stuck || r.Health == Missing || r.Health == Failed
}

// Migrate fills in what the records and reports of earlier versions have only in their causes.
func (r *Release) Migrate() {
	r.AbortedBy = cmp.Or(r.AbortedBy, releases.AborterIn(r.Message))
	if r.Rollout != nil {
		r.Rollout.AbortedBy = cmp.Or(r.Rollout.AbortedBy, releases.AborterIn(r.Rollout.Cause))
	}
}

// Debt is what a release waits for. `lockstep recover` pays all but a decision.
type Debt string

const (
	// OwesRecovery is a change that was interrupted.
	OwesRecovery Debt = "recovery"
	// OwesRevert is a failure that is not yet undone.
	OwesRevert Debt = "revert"
	// OwesPrune is a commit or an uninstall whose deletions are not confirmed.
	OwesPrune Debt = "prune"
	// OwesDecision is a part of a fleet's change or a rollout, which may be in good order.
	OwesDecision Debt = "decision"
)

// Fleet is the larger change that a revision is part of: a hub's rollout, or a
// revision that the cluster Home decides.
type Fleet struct {
	Rollout  string `json:"rollout,omitempty"`
	ID       string `json:"id,omitempty"`
	Revision int    `json:"revision,omitzero"`
	Home     string `json:"home,omitempty"`
	// Stack is NAMESPACE/NAME, if the revision is a stack's.
	Stack string `json:"stack,omitempty"`
	// Member tells this cluster from the fleet's others, whatever they are called.
	Member string `json:"member,omitempty"`
	// While the revision is undecided, Begun says that some of it is in place, and Staged all.
	Begun  bool `json:"begun,omitzero"`
	Staged bool `json:"staged,omitzero"`
}

// ReleaseDetail is all that is shown of one release.
type ReleaseDetail struct {
	Release Release `json:"release"`
	// View is that of the cluster's releases. A hub sets it.
	View View `json:"view,omitzero"`
	// Objects are by kind, namespace and name.
	Objects []Object `json:"objects"`
	// History has the newest revision first.
	History []Revision `json:"history"`
	// Waves are those of the release's Rollout.
	Waves []WaveProgress `json:"waves,omitempty"`
	// Warnings include what could not be read, and what a limit has left out.
	Warnings []string `json:"warnings,omitempty"`
}

// Object is one of a release's.
type Object struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Health is empty where the release's is.
	Health Health `json:"health,omitempty"`
	Reason string `json:"reason,omitempty"`
	// NoWait marks an object whose health does not count towards the release's.
	NoWait bool `json:"noWait,omitzero"`
	// Drift has a line for each difference from the record, such as "spec.replicas: 2 -> 5".
	Drift []string `json:"drift,omitempty"`
	// DriftDiff is a unified diff of the values that are too long for such a line.
	DriftDiff string `json:"driftDiff,omitempty"`
	// Additions counts the fields that others have added, which an apply leaves.
	Additions int `json:"additions,omitzero"`
}

// Revision is one entry of a release's history.
type Revision struct {
	Number int `json:"number"`
	// Status may also be superseded or overtaken.
	Status      string    `json:"status"`
	Reverted    bool      `json:"reverted,omitzero"`
	Actor       string    `json:"actor,omitempty"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	Description string    `json:"description,omitempty"`
	Cause       string    `json:"cause,omitempty"`
	Source      string    `json:"source,omitempty"`
	Fleet       *Fleet    `json:"fleet,omitempty"`
	// Diff is a unified diff of its objects against those of revision Against, or against
	// nothing if that is 0. Only the last few have one, and NoDiff says why another has none.
	Diff    string `json:"diff,omitempty"`
	Against int    `json:"against,omitzero"`
	NoDiff  string `json:"noDiff,omitempty"`
}
