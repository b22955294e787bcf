// Package member is what a deployment asks of its clusters, whether it dials them or a worker does. [Dial] is the first
// kind, and package remote has a worker run that same code for the second.
//
// It may import kube, pack and what they may.
package member

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/release"
)

// Share is a deployment's share of one cluster, for the length of one call.
type Share interface {
	// Open, which is for a stack, asks who the cluster is, and reads the ledger that it has. A failure is left for the members.
	Open(context.Context) *releases.Ledger
	// ID is the cluster's, or empty if it has not answered. KnownAs replaces it, before any member is added.
	ID() string
	KnownAs(id string)
	// Add sends no request. A fleet has one member in each cluster, and all are added before any is used.
	Add(Definition) (Member, error)
	// Home is what would keep the ledger here. A fleet's is its member.
	Home() Home
	// Config is what a source reads the cluster with. It is nil for a target.
	Config() *rest.Config
	// Reconcile is [kube.Stack.Reconcile].
	Reconcile(context.Context) ([]kube.Claim, error)
}

// Scope says whose share one is.
type Scope struct {
	// Cluster is the user's name for it.
	Cluster string
	Name    release.OwnedBy
	Stack   bool
	Options kube.Options
}

// Subject is as in a [releases.Intent].
func (s Scope) Subject() string {
	if s.Stack {
		return "stack " + s.Name.String()
	}
	return "release " + s.Name.String()
}

// Definition is a member. Outside and Joined are as in a [kube.Member].
type Definition struct {
	Name    string
	Owner   release.OwnedBy
	Options kube.Options
	Outside bool
	Joined  int
}

// Home keeps a ledger, and its lock.
type Home interface {
	releases.Member
	rollout.Authenticator
	Running(ctx context.Context, certain bool) (bool, error)
	LedgerDamage() error
}

// Member is one release in one cluster. The methods without a comment are those of a [kube.Member].
type Member interface {
	Home
	// Assign says what to plan. It is called once, and sends no request.
	Assign(Task)

	// Record is the highest revision as last read or written. Its summary is fit to be shown only as Shown returns it.
	Record() Record
	Shown(context.Context) *release.Release
	Planned() *kube.Plan
	Unverified() []kube.ObjectStatus
	Save(context.Context) (*kube.SavedPlan, error)

	Status(context.Context) (*kube.Status, error)
	RunOf(ctx context.Context, latest *release.Release, certain bool) (kube.RunState, error)
	Drift(context.Context) (*planner.Drift, error)
	Revisions(context.Context) ([]release.Release, error)
	Diff(ctx context.Context, from, to int) (*kube.RevisionDiff, error)
	Expect(ctx context.Context, e health.Expectation, timeout time.Duration) error

	Hide(ctx context.Context, failure error) error
	Recall(ctx context.Context, revision int)
	Redact(text string) string
	RedactError(error) error
}

// Hide removes the secrets of all of a cluster's members from the failure of a check, which may be nil.
func Hide(ctx context.Context, members []Member, failure error) error {
	for _, m := range members {
		if failure = m.Hide(ctx, failure); errors.Is(failure, releases.ErrUnavailable) {
			break
		}
	}
	return failure
}

// Record is a revision's summary, with what only the whole can say. The summary is nil if there is no revision.
type Record struct {
	*release.Release `json:"summary,omitempty"`

	// Unfinished is set while anything is left to do, Journaled while that is to be committed or reverted, and
	// Written once it has written an object.
	Installed  bool `json:"installed,omitempty"`
	Unfinished bool `json:"unfinished,omitempty"`
	Journaled  bool `json:"journaled,omitempty"`
	Written    bool `json:"written,omitempty"`
	// Mended is set if this call has saved a rebuilt record.
	Mended  bool `json:"mended,omitempty"`
	Objects int  `json:"objects,omitempty"`
}

// Held reports an aborted change that has stayed in place.
func (r Record) Held() bool {
	return r.Release != nil && r.Status == release.StatusFailed && !r.Reverted && !r.Unfinished && r.Deployed == 0
}

// PartOf reports whether it belongs to a revision of a fleet or a stack, which may be nil.
func (r Record) PartOf(revision *releases.Revision) bool {
	return r.Release != nil && revision != nil && r.Fleet != nil && r.Fleet.ID == revision.ID
}
