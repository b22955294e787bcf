package catalog

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/audit"
)

// BellDeliveries is rung when a webhook has an event to take.
const BellDeliveries = "deliveries"

var (
	auditTable      = &Table{"audit", 0, []string{"at", "tenant", "actor", "action", "subject", "detail", "holder", "token"}}
	deliveriesTable = &Table{"deliveries", 0, []string{"id", "webhook_id", "turn", "body"}}
)

// Subscription is the part of a webhook that says what it hears of.
type Subscription struct {
	ID string `json:"id"`
	// Events holds types, each of which may end in *. With none, it hears of all.
	Events []string `json:"events,omitempty"`
}

// Event is the body of a webhook's request.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      EventData `json:"data"`
	// Cluster is set in one that is announced.
	Cluster string `json:"-"`
}

// EventData says who did what.
type EventData struct {
	Tenant  string `json:"tenant"`
	Actor   string `json:"actor"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}

// Audience hears of events within the transactions that record them.
type Audience struct {
	// Families are the words before the dot in the types that it wants.
	Families []string
	// Open is called once in each transaction that has such an event.
	Open func(*Tx) (hear func(Event) error, _ error)
}

// Record adds an entry to the audit log, and an event for the webhooks, which are
// therefore told of exactly what is committed. None of it may be secret.
func (tx *Tx) Record(actor, action, subject, detail string) (err error) {
	detail = Brief(detail)
	tx.Put(auditTable, audit.Entry{At: tx.Now, Tenant: tx.Tenant, Actor: actor, Action: action, Subject: subject, Detail: detail}.Values()...)
	if tx.hooks == nil {
		if tx.hooks, err = All[Subscription](&tx.Reader, `SELECT state FROM webhooks WHERE tenant = $1`, tx.Tenant); err != nil {
			return err
		}
	}
	event := Event{Type: action, Timestamp: tx.Now, Data: EventData{tx.Tenant, actor, subject, detail}}
	for _, hook := range tx.hooks {
		if len(hook.Events) == 0 || slices.ContainsFunc(hook.Events, func(pattern string) bool { return api.Matches(pattern, action) }) {
			tx.Put(deliveriesTable, uuid.NewString(), hook.ID, tx.turn(), Encode(event))
			tx.Ring(BellDeliveries)
		}
	}
	if family, _, _ := strings.Cut(action, "."); !slices.Contains(tx.audience.Families, family) {
		return nil
	}
	return tx.tell(event)
}

// Announce tells the audience of what a cluster has reported. That is for those who may read
// the cluster, so neither the audit log nor a webhook gets it.
func (tx *Tx) Announce(cluster, kind, subject, detail string) error {
	return tx.tell(Event{Type: kind, Timestamp: tx.Now, Data: EventData{tx.Tenant, HubActor, subject, Brief(detail)}, Cluster: cluster})
}

func (tx *Tx) tell(e Event) (err error) {
	if tx.audience.Open == nil {
		return nil
	} else if tx.hear == nil {
		if tx.hear, err = tx.audience.Open(tx); err != nil {
			return err
		}
	}
	return tx.hear(e)
}
