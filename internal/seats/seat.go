// Package seats is the job of running organizations of agents, each in a seat that outlasts its pods.
//
// This package is an organization as it has been compiled: what the other parts agree on. It does
// no I/O. Below it, compile checks one, operator runs its pods, hub keeps its identities, inboxes
// and memory, and runtime takes a seat's turns.
package seats

import (
	"cmp"
	"slices"
	"strings"
)

// The limits of what is sent and kept.
const (
	MaxSeats       = 1000
	MaxConnections = 200
	// MaxListed is for the stacks of a repository, and for its paths.
	MaxListed = 64
	// MaxMessage is in bytes, for a message's text and for a reply.
	MaxMessage = 64 << 10
	// MaxPending is the most messages that wait in one inbox.
	MaxPending = 1000
	// MaxTries is how often a message is delivered before it is a dead letter.
	MaxTries = 5
)

// Organization has every reference resolved, and every default filled in.
type Organization struct {
	Name string `json:"name"`
	// Digest changes with anything in it.
	Digest string `json:"digest"`
	// Seats are in the order of their names.
	Seats       []Seat       `json:"seats"`
	Connections []Connection `json:"connections,omitempty"`
	Retention   Retention    `json:"retention"`
}

// Seat returns nil if there is none of that name.
func (o *Organization) Seat(name string) *Seat {
	if i, found := slices.BinarySearchFunc(o.Seats, name, func(s Seat, name string) int { return strings.Compare(s.Name, name) }); found {
		return &o.Seats[i]
	}
	return nil
}

// Seat is what the hub enforces of a role.
type Seat struct {
	Name string `json:"name"`
	// Revision changes with whatever needs the seat's process to start again.
	Revision string `json:"revision"`
	// Teams include the parents of those that it was put in.
	Teams  []string `json:"teams,omitempty"`
	Rights []Right  `json:"rights,omitempty"`
	// Routes are whom it may write to: "seat:NAME", or "team:NAME" for any member.
	Routes []string `json:"routes,omitempty"`
	// Events reach its inbox as messages.
	Events    []Subscription `json:"events,omitempty"`
	Schedules []Schedule     `json:"schedules,omitempty"`
	Limits    Limits         `json:"limits"`

	// Retired asks for it to retire, as leaving the organization does.
	Retired bool `json:"retired,omitempty"`
	// HandOverTo gets its waiting messages then. Without one they are dead letters.
	HandOverTo string `json:"handOverTo,omitempty"`
	// Adopts names retired seats whose private memory becomes its own.
	Adopts []string `json:"adopts,omitempty"`
}

// Right is an action on a resource.
type Right struct {
	Action string `json:"action"`
	// Resource is the name of a team, a connection, a stack, a space or a cluster, as the action has it.
	// That of a space or a cluster may end in *.
	Resource string `json:"resource"`
}

// The actions. A seat needs none for its own memory, and none lets it approve or apply.
const (
	MemoryRead     = "memory.read"
	MemoryWrite    = "memory.write"
	ConnectionCall = "connection.call"
	UnitRead       = "unit.read"
	FunctionRun    = "function.run"
	UnitPropose    = "unit.propose"
	ClusterRead    = "cluster.read"
	StackPropose   = "stack.propose"
)

// Subscription picks among the hub's events, in either a space or a cluster that the seat may read.
type Subscription struct {
	// Type is as for a webhook. Each of these may end in *.
	Type    string `json:"type"`
	Space   string `json:"space,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}

// EventFamilies are the words before the dot in the types of events on units.
func EventFamilies() []string { return []string{"apply", "destroy", "link", "operation", "unit"} }

// ClusterEvents are the types of the events that come of a cluster's reports.
func ClusterEvents() []string {
	return []string{"release.drift", "release.failed", "release.unhealthy", "stack.failed", "stack.refused"}
}

// Schedule sends a seat a message at set times.
type Schedule struct {
	Name string `json:"name"`
	// Cron is in the standard five fields, or such as @daily or "@every 1h". It is in UTC
	// unless it starts with CRON_TZ=.
	Cron    string `json:"cron"`
	Message string `json:"message"`
}

// Limits bound what a seat can do. None is zero.
type Limits struct {
	TurnsPerHour     int32 `json:"turnsPerHour"`
	ToolCallsPerTurn int32 `json:"toolCallsPerTurn"`
	// CentsPerDay is of the spend that its harness reports.
	CentsPerDay int64 `json:"centsPerDay"`
	// Hops is the longest chain of messages between seats that it may add to.
	Hops        int32 `json:"hops"`
	TurnSeconds int32 `json:"turnSeconds"`
}

// Connection is a way in or out. Its secret travels apart from it.
type Connection struct {
	Name string `json:"name"`
	// DeliverTo is set for a webhook, and names the seats that get each delivery.
	DeliverTo []string `json:"deliverTo,omitempty"`
	// HTTP is set for a way out.
	HTTP *HTTP `json:"http,omitempty"`
	// Repository is set for a way to propose changes to stacks.
	Repository *Repository `json:"repository,omitempty"`
}

// Repository is where the hub opens pull requests. A cluster's report only ever chooses the branch, so
// that whoever can write one cannot lead the credential, or a seat, anywhere else.
type Repository struct {
	URL    string   `json:"url"`
	Stacks []string `json:"stacks"`
	// Paths are the files and folders that may be read and edited.
	Paths       []string `json:"paths"`
	Forge       string   `json:"forge,omitempty"`
	ForgeURL    string   `json:"forgeURL,omitempty"`
	GitHubAppID string   `json:"githubAppID,omitempty"`
}

// Server is an address at the forge that gets the credential.
func (r *Repository) Server() string { return cmp.Or(r.ForgeURL, r.URL) }

// RepositoryOf returns the connection that a stack's pull requests go through, or nil.
func RepositoryOf(connections []Connection, stack string) *Connection {
	for i, c := range connections {
		if c.Repository != nil && slices.Contains(c.Repository.Stacks, stack) {
			return &connections[i]
		}
	}
	return nil
}

// HTTP is a server that seats may call through the hub.
type HTTP struct {
	// BaseURL starts every request's address.
	BaseURL string   `json:"baseURL"`
	Methods []string `json:"methods"`
	// Header is sent with Prefix and then the secret as its value, if there is a secret.
	Header string `json:"header"`
	Prefix string `json:"prefix,omitempty"`
	// VerifyPath must answer a GET with 2xx. Without one, nothing is asked.
	VerifyPath string `json:"verifyPath,omitempty"`
}

// Retention says for how many days the hub keeps what has ended.
type Retention struct {
	MessageDays       int32 `json:"messageDays"`
	RetiredMemoryDays int32 `json:"retiredMemoryDays"`
}
