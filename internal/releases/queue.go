package releases

import (
	"context"
	"encoding/json"
	"slices"
)

// Queue is how a coordinator reaches the clusters that only workers can. A hub keeps it, and reads nothing that it carries.
type Queue interface {
	// Begin starts one operation on some targets. A target that is unknown or forbidden fails only its own Dial.
	Begin(context.Context, Intent) (Session, error)
}

// Intent is what an operation is about. The hub grants the access of its verb and no more, and audits it.
type Intent struct {
	Verb Verb `json:"verb"`
	// Subject is "stack NAMESPACE/NAME", "release NAMESPACE/NAME", or empty for a cluster as a whole.
	Subject string   `json:"subject,omitempty"`
	Targets []string `json:"targets"`
	// Detail is for the audit log, such as the wave that is approved.
	Detail string `json:"detail,omitempty"`
}

// Verb names an operation. The audit log has each as "release.VERB", except for [VerbRead] and [VerbFollow].
type Verb string

// The verbs.
const (
	VerbRead      Verb = "read"
	VerbDiff      Verb = "diff"
	VerbApprove   Verb = "approve"
	VerbPlan      Verb = "plan"
	VerbApply     Verb = "apply"
	VerbRollback  Verb = "rollback"
	VerbUninstall Verb = "uninstall"
	VerbPause     Verb = "pause"
	VerbResume    Verb = "resume"
	VerbAbort     Verb = "abort"
	VerbRecover   Verb = "recover"
	VerbRepair    Verb = "repair"
	VerbTest      Verb = "test"
	VerbFreeze    Verb = "freeze"
	VerbUnfreeze  Verb = "unfreeze"
	VerbRetry     Verb = "retry"
	// VerbFollow keeps a follower's Lease.
	VerbFollow Verb = "follow"
)

// Access is what a worker lets a session do.
type Access int

// Each access includes those before it, except that to approve always takes [Caller.MayApprove].
const (
	// AccessRead needs the right release.read on the target, and AccessApprove release.approve.
	AccessRead Access = iota + 1
	AccessApprove
	// These need release.apply and target.use, since a plan renders with the worker's keys.
	// AccessSteer writes to no release, and AccessChange does.
	AccessPlan
	AccessSteer
	AccessChange
)

// Access is zero for a verb that is unknown.
func (v Verb) Access() Access {
	switch {
	case v == VerbRead, v == VerbDiff:
		return AccessRead
	case v == VerbApprove:
		return AccessApprove
	case v == VerbPlan:
		return AccessPlan
	case slices.Contains([]Verb{VerbPause, VerbFreeze, VerbUnfreeze, VerbRetry, VerbFollow}, v):
		return AccessSteer
	case slices.Contains([]Verb{VerbApply, VerbRollback, VerbUninstall, VerbResume, VerbAbort, VerbRecover, VerbRepair, VerbTest}, v):
		return AccessChange
	}
	return 0
}

// Caller is who has begun a session, in the hub's words.
type Caller struct {
	// Name is as in the audit log, and Person the same for all of one person's tokens.
	Name   string `json:"name"`
	Person string `json:"person"`
	// MayApprove is set if the caller has release.approve on the target.
	MayApprove bool `json:"mayApprove,omitempty"`
}

// Session is one operation's use of a queue. It lasts until it is closed, or the hub has not heard from its process for
// a while; all of its connections then end. It outlasts a short outage of the hub. It is safe for concurrent use.
type Session interface {
	Caller() Caller
	// Err is set once the session has ended.
	Err() error
	// Dial connects to a target's worker. It sends no request the first time, as Begin has said how each target stands.
	// The error is [ErrUnavailable] for a worker that is offline. It names an unknown target, a missing right,
	// or a worker that speaks an older protocol than the given one.
	Dial(ctx context.Context, target string, protocol int) (Conn, error)
	// Forbids names the right on a target that the caller lacks, if any, as of Begin.
	Forbids(target string) error
	// Store gives the hub blobs for workers to fetch, by the hex of their SHA-256. It sends only those that the hub lacks.
	Store(ctx context.Context, blobs map[string][]byte) error

	// Reports has the outcomes of the subject's latest orders for a target, oldest first, as of Begin.
	Reports(target string) []json.RawMessage
	// Held has the changes for which a target's catch-ups were held, as of Begin.
	Held(target string) []string
	// Hold stores what each target must do if the change commits without it. An order's Body may be empty. Until the
	// change is resolved, no catch-up of the subject runs on those targets. It is safe to repeat.
	Hold(ctx context.Context, change string, orders map[string]Order) error
	// Resolve ends a change's hold on all the session's targets. It is safe to repeat.
	Resolve(context.Context, Resolution) error
	// Keep stores orders that no worker runs, each under the hex of its body's SHA-256, for a later operation to read.
	Keep(ctx context.Context, orders map[string]Order) error
	// Kept gives the body of one order for each target, or nil if the hub does not have it. It takes the name of one that was
	// given to Keep, or the change of a catch-up that has fallen due. Their blobs are the session's from then on.
	Kept(ctx context.Context, names map[string]string) (map[string]json.RawMessage, error)
	// Tell leaves targets an order that no hold delays, in place of any such that has not run.
	Tell(ctx context.Context, orders map[string]Order) error
	Close()
}

// Resolution is the decision on a change. The targets that it does not name drop only its own order.
type Resolution struct {
	Change string `json:"change"`
	// The orders of those that are Behind fall due. Those that are Level run no catch-up that is due.
	Behind []string `json:"behind,omitempty"`
	Level  []string `json:"level,omitempty"`
	// Oldest is the first revision that the ledger still has. What is kept for those before it is dropped.
	Oldest int `json:"oldest,omitempty"`
}

// Order is work that waits at the hub for its worker, for as long as it takes.
type Order struct {
	Body json.RawMessage `json:"body,omitempty"`
	// Blobs are kept for as long as the order is.
	Blobs []string `json:"blobs,omitempty"`
	// Revision is the one that a catch-up, or an order that is kept, is for.
	Revision int `json:"revision,omitempty"`
	// ReportTo, if set, is another of the session's targets, whose worker is given the order's report.
	ReportTo string `json:"reportTo,omitempty"`
}

// Conn carries frames in both directions, in order and once each, to one tenure of a worker. Once that tenure or
// the session has ended, or the hub has been away for too long, both calls fail for good with [ErrUnavailable].
type Conn interface {
	// Send queues a frame of at most [MaxFrame] bytes, and does not wait for the hub. The frame must not change afterwards.
	Send(frame []byte) error
	Receive(context.Context) ([]byte, error)
	// Close ends the other side's Receive too, after the frames that were sent.
	Close()
}

// MaxFrame leaves room for a large plan, and for the ledger of a large stack.
const MaxFrame = 16 << 20

// Agent is what a worker runs for one target. For each subject, the queue calls Serve with [AccessPlan] or [AccessChange]
// and the methods for orders in turns: no order starts while such a connection is open, and such a connection waits for the
// orders that are due. An order is claimed from the hub only when its turn has come.
type Agent interface {
	// Serve returns once the connection has ended, and all its work has stopped. Its context ends with the connection.
	Serve(ctx context.Context, conn Conn, intent Intent, caller Caller, blobs Blobs)
	// Obey carries out an order that was told, and CatchUp those that have fallen due, oldest first. What was told comes first.
	// After an error that is [ErrUnavailable], [ErrLocked] or [ErrFrozen], or the end of ctx, the call is repeated later.
	// Any other error ends the orders, and the hub shows it. A report may come with an error.
	Obey(ctx context.Context, subject string, order json.RawMessage, caller Caller) (report json.RawMessage, _ error)
	CatchUp(ctx context.Context, subject string, orders []json.RawMessage, caller Caller, blobs Blobs) (report json.RawMessage, _ error)
	// Record takes the reports that other targets have made to this one. It is repeated like Obey, and takes no turn.
	Record(ctx context.Context, subject string, reports []TargetReport) error
}

// TargetReport is a report, with the hub's word on whose it is.
type TargetReport struct {
	Target string          `json:"target"`
	Report json.RawMessage `json:"report"`
}

// Blobs fetches what [Session.Store] was given.
type Blobs func(ctx context.Context, digest string) ([]byte, error)
