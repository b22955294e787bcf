// Package deploy is the only way in to a release. A [Deployment] names one, and the clusters that it is on; its methods
// plan, apply, steer and inspect it. They take values and return values: nothing here reads a flag or prints, progress and
// questions are callbacks, and errors are typed, so that each caller adds the advice that suits its users.
//
// One cluster is a fleet of one, with the same calls and the same types. It only takes a shorter path, with no ledger,
// and so the Fleet of its results is nil. A stack is a fleet with more members: each of its releases in each cluster.
//
// It may import the other packages of releases, but for those that call it.
package deploy

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// Deployment is a release, or a stack of them, on some clusters. Each call reads them afresh, and keeps nothing.
type Deployment struct {
	Name, Namespace string
	// Clusters has the home first.
	Clusters []*Cluster
	// File has the same clusters, in that order, and their waves. Without it they are one wave, and a lone cluster has no ledger.
	File *stackfile.File

	// Options hold for each member, and Rollout for the fleet.
	Options Options
	Rollout RolloutOptions
	// Stack, if set, makes the members the releases of the file.
	Stack *StackOptions
	// Line, if set, is a follower's own, to a home that is a target.
	Line *Line
	// Hub, if set, reaches the targets of an earlier revision, should none of the clusters be one now.
	Hub func() (releases.Queue, error)

	// Progress, if set, gives what is told of the work on one member.
	Progress func(Member) Progress
	// Observe, if set, is told of a rollout's progress, from several goroutines at once.
	Observe func(Event)
	// Confirm, if set, is asked once about each object that a change would delete, in so many clusters.
	Confirm func(ctx context.Context, deletes []release.OwnerRef, clusters int) error
}

// RolloutOptions adjust the operations on a fleet.
type RolloutOptions struct {
	// Tolerate is how many members a change may go on without, if they cannot be reached.
	Tolerate uint
	// Supersede takes over from the rollout under way.
	Supersede bool
	// Park makes a call return when its rollout has to wait.
	Park bool
	// NamedBy is how the user named the fleet. It is stored for whoever must settle a change, and never interpreted.
	NamedBy string
	// Shown, if set, is the ID of the revision that the user has seen as the latest. Once there is another, nothing is changed.
	Shown string
	// Saving keeps [Plan.Save] working where there are targets, whose workers forget a plan when the call ends.
	Saving bool
	// CheckEnv is added to the environment of the checks that are commands.
	CheckEnv []string
	// KeptChecks has CarryOn take the checks from the ledger, for a caller who lacks the file.
	KeptChecks bool
}

// Member is a release in a namespace of a cluster.
type Member struct {
	Cluster   string `json:"context"`
	Namespace string `json:"-"`
	Release   string `json:"-"`
	// Name is what events and errors call it: the cluster's name or, in a stack, RELEASE@CLUSTER.
	Name string `json:"-"`
}

// Event is a piece of a rollout's progress.
type Event struct {
	rollout.Event
	// These come with a Revision. States has those of the members, by their names.
	Members []Member
	States  map[string]releases.State
	// Tally comes with EventStaged, and sums up the member's plan if this process made it.
	Tally string
}

// Direct reports a lone cluster, whose changes need no ledger.
func (d *Deployment) Direct() bool { return d.File == nil && len(d.Clusters) == 1 }

func (d *Deployment) member(i int) Member {
	return Member{d.Clusters[i].Name, d.Namespace, d.Name, d.Clusters[i].Name}
}

func (d *Deployment) optionsAt(i int) Options {
	o := d.Options
	if d.Progress != nil {
		o.Progress = d.Progress(d.member(i))
	}
	return o
}

// only opens the member of a call that knows just one cluster.
func (d *Deployment) only() (*kube.Release, error) {
	if len(d.Clusters) != 1 || d.Stack != nil {
		return nil, errOneCluster
	} else if d.Clusters[0].IsTarget() {
		return nil, d.Clusters[0].errTarget()
	}
	return d.Clusters[0].kube.Release(d.Namespace, d.Name, d.optionsAt(0))
}
