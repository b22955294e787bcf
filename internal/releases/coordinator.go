package releases

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/release"
)

// Coordinator takes a fleet's members through their changes. Package rollout has the protocol,
// and says what each method does.
type Coordinator interface {
	Apply(context.Context, Change) (*Result, error)
	Continue(context.Context) (*Result, error)
	Approve(ctx context.Context, wave string) (*Result, error)
	Pause(context.Context) (*Result, error)
	Unpause(context.Context) (*Result, error)
	Abort(ctx context.Context, reason string) (*Result, error)
}

// Change is how to roll out what the members plan.
type Change struct {
	// Operation defaults to an install or an upgrade, as the members plan, and Description to that of the operation.
	Operation   release.Operation
	Description string
	// RollbackTo is the fleet revision that a rollback returns to.
	RollbackTo int
	// Redact, if set, hides secrets in the Description, once the members have planned.
	Redact func(string) string
	// NamedBy is how the user named the fleet.
	NamedBy string
	// Waves must not be empty. WaveOf gives each cluster's, by their names.
	Waves  []Wave
	WaveOf map[string]string
	// These two are for a hub's units, which are many to a cluster and have waves of their own. Name is as in
	// a [Revision]. ClusterOf and WaveOf go by the members' names.
	Name      string
	ClusterOf map[string]string
	// These three are a stack's. Source is its file, and Roles goes by the members' names.
	Source release.ReleaseSource
	Graph  Graph
	Roles  map[string]Role
	// Commit and Followed are as in a [Revision].
	Commit   release.Commit
	Followed bool
	// Again marks a commit that the stack agrees with already, but for clusters that are new or behind. See [Revision.WaiveGates].
	Again bool
	// Guard, if set, gives the reason why what the members have planned needs an approval before its first wave, or nothing.
	Guard func() string
	// Unlisted is set for a stack whose file leaves it to the user to name the clusters.
	Unlisted bool
	// TakesOver says that a stack's new members ran under another tool. They join as they are
	// after this change, so that a rollback to before it leaves them running.
	TakesOver bool
	// Tolerate is how many clusters may be left out because they are unavailable.
	Tolerate int
	// Hold halts the rollout at a failure, in place of reverting it.
	Hold bool
	// Supersede takes over from a rollout that is under way.
	Supersede bool
	// History is how many revisions the ledger keeps.
	History int
	// Setup is kept in the revision. SettingsOf has each [Part.Settings], by the members' names.
	Setup      *Setup
	SettingsOf map[string]int
	// Checks are kept until the decision.
	Checks KeptChecks
	// Admit, if set, may refuse what the members have planned. It is given the last commit, or nil.
	Admit func(current *Revision) error
	// Targets has the members that a worker reaches, and Wanted the [Part.Wanted] of those that get a new one, by their names.
	Targets map[string]bool
	Wanted  map[string]string
	// Opened, if set, is called once the ledger has the revision, and before any member does. Its error aborts the change.
	// It is also given the last commit, or nil.
	Opened func(opened, current *Revision, named release.FleetChange) error
	// Confirm, if set, is called after each round of planning.
	Confirm func() error
}

// Result is how an operation has left the fleet. It comes with an error too.
type Result struct {
	// Home is the member that keeps the ledger, and Ledger is as last read.
	Home   string
	Ledger *Ledger
	// Revision is the one that the operation opened or acted on, if any. After a
	// plan, or if Quiet, it is a draft that is in no ledger.
	Revision *Revision
	Quiet    bool
	// Recovered is an earlier revision whose debts were collected.
	Recovered *Revision
	// Approved is the wave that Approve let through.
	Approved string
	// Decided is the change that Decide settled.
	Decided *release.FleetChange

	// Lost has the members that did not answer, and Unsettled those that could
	// not commit or revert.
	Lost, Unsettled Failures
	// Departed names the clusters of the last commit that the fleet no longer has.
	Departed []string
	// Unknown is set when a commit was asked for and not answered.
	Unknown bool
	// Unrecorded is set when the home has missed what Ledger shows.
	Unrecorded bool
}

var (
	// ErrNoRollout refuses an order to a rollout when none is under way.
	ErrNoRollout = errors.New("no rollout is under way")
	// ErrMovedOn refuses what was meant for an earlier revision.
	ErrMovedOn = errors.New("the fleet has a later revision than the one that was shown")
	// ErrOwed reports a decision that some member has yet to carry out.
	ErrOwed = errors.New("not every cluster has settled")
)
