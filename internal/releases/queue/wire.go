// Package queue has both ends of a hub's [releases.Queue]: the coordinator's [Client] and the [Worker], and the shapes that
// they share with the hub. It may import releases, hubclient, and what all of Lockstep shares.
//
// Each session, and each tenure of a worker, has a mailbox at the hub. Its owner posts one batch of messages at a time, and
// numbers them, so that the hub can tell a repeat. It reads its mailbox as one stream, from the last position that it has seen.
package queue

import (
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Limits, in bytes.
const (
	MaxBlob   = 32 << 20
	MaxOrder  = 4 << 20
	MaxReport = 1 << 20
)

// Target is a target as releases see it.
type Target struct {
	Name   string `json:"name"`
	Worker string `json:"worker"`
	// Labels has the worker's, under the target's own.
	Labels map[string]string `json:"labels,omitempty"`
	Online bool              `json:"online"`
	// Kubernetes is set for a cluster, as opposed to a registry or OpenTofu, however old its worker is.
	Kubernetes bool `json:"kubernetes"`
	// TakesReleases is set for a cluster whose worker has announced a Protocol.
	TakesReleases bool `json:"takesReleases"`
	Protocol      int  `json:"protocol,omitempty"`
}

// Targets answers GET /releases/targets.
type Targets struct {
	Items []Target `json:"items"`
}

// Beginning asks for a session. The coordinator chooses the ID, so that it can ask again.
type Beginning struct {
	ID     string          `json:"id"`
	Intent releases.Intent `json:"intent"`
}

// Begun answers a [Beginning].
type Begun struct {
	Caller  releases.Caller      `json:"caller"`
	Targets map[string]*Standing `json:"targets"`
	// TTLMillis is how long the session lasts unheard. It is zero if every target is refused, and then the hub keeps no session.
	TTLMillis int64 `json:"ttlMillis,omitempty"`
}

// Standing is what a session can expect of a target.
type Standing struct {
	// Refusal says why the session cannot use it, and Forbidden whether that is for lack of a right. The rest is then empty.
	Refusal   string   `json:"refusal,omitempty"`
	Forbidden bool     `json:"forbidden,omitempty"`
	Worker    string   `json:"worker,omitempty"`
	Online    bool     `json:"online,omitempty"`
	Protocol  int      `json:"protocol,omitempty"`
	Held      []string `json:"held,omitempty"`
	Reports   [][]byte `json:"reports,omitempty"`
}

// Dialing is the data of a coordinator's [Open].
type Dialing struct {
	Target   string `json:"target"`
	Protocol int    `json:"protocol"`
}

// Opening is the data of the [Open] that the hub passes on. Its intent has one target.
type Opening struct {
	Intent releases.Intent `json:"intent"`
	Caller releases.Caller `json:"caller"`
}

// Digests name blobs: those that a session needs, and in the answer those that the hub lacks.
type Digests struct {
	Digests []string `json:"digests"`
}

// Order is a [releases.Order], with a body that nothing on the way parses.
type Order struct {
	Body     []byte   `json:"body,omitempty"`
	Blobs    []string `json:"blobs,omitempty"`
	Revision int      `json:"revision,omitempty"`
	ReportTo string   `json:"reportTo,omitempty"`
}

// Placing leaves orders, by target. They are held for a change, or else told.
type Placing struct {
	Change string           `json:"change,omitempty"`
	Orders map[string]Order `json:"orders"`
}

// Names has the name of one order, by target.
type Names struct {
	Names map[string]string `json:"names"`
}

// Bodies answers [Names], with an empty one for an order that the hub lacks. It leaves out those that would make it too large.
type Bodies struct {
	Bodies map[string][]byte `json:"bodies"`
}

// OrderKind says which method of a [releases.Agent] an order is for. One of a saved plan is for none.
type OrderKind string

// The kinds of orders.
const (
	KindTold    OrderKind = "told"
	KindCatchUp OrderKind = "catch-up"
	KindRecord  OrderKind = "record"
	KindPlanned OrderKind = "planned"
)

// OrderStatus is where an order stands.
type OrderStatus string

// An order that is done is not listed, and nor is a failure that a later order or change has made good. One that is kept
// only waits to be read, and is not listed either.
const (
	Held    OrderStatus = "held"
	Pending OrderStatus = "pending"
	Failed  OrderStatus = "failed"
	Done    OrderStatus = "done"
	Kept    OrderStatus = "kept"
)

// ListedOrder is an order without what it carries.
type ListedOrder struct {
	Target  string      `json:"target"`
	Subject string      `json:"subject"`
	Kind    OrderKind   `json:"kind"`
	Status  OrderStatus `json:"status"`
	Change  string      `json:"change,omitempty"`
	// By has left it, and Since is when it got its status.
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	Error string    `json:"error,omitempty"`
}

// ListedOrders answers GET /releases/orders.
type ListedOrders struct {
	Items []ListedOrder `json:"items"`
}

// Topic names the orders that run one after another. Those for [releases.Agent.Record] have a topic of their own.
type Topic struct {
	Target  string `json:"target"`
	Subject string `json:"subject"`
	Records bool   `json:"records,omitempty"`
}

// Claim has a topic's next orders, which are of one kind, oldest first. It may have none.
type Claim struct {
	Kind OrderKind `json:"kind,omitempty"`
	// Caller has left the last of them.
	Caller releases.Caller `json:"caller"`
	Orders []ClaimedOrder  `json:"orders,omitempty"`
}

// ClaimedOrder is part of a [Claim].
type ClaimedOrder struct {
	ID   string `json:"id"`
	Body []byte `json:"body"`
	// From is the target whose report the body is.
	From string `json:"from,omitempty"`
}

// Outcome ends the orders of a [Claim].
type Outcome struct {
	Topic  Topic    `json:"topic"`
	IDs    []string `json:"ids"`
	Report []byte   `json:"report,omitempty"`
	Error  string   `json:"error,omitempty"`
}
