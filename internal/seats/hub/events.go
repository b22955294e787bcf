package hub

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
)

var subscriptionsTable = &catalog.Table{Name: "seat_subscriptions", Key: 1, Columns: []string{"seat_id", "tenant", "state"}}

// listener is what an event needs of a seat, to tell whether it is for that seat.
type listener struct {
	Seat   string               `json:"seat"`
	Actor  string               `json:"actor"`
	Events []seats.Subscription `json:"events"`
	// Spaces and Clusters are those that it may read.
	Spaces   []string `json:"spaces"`
	Clusters []string `json:"clusters,omitempty"`

	full bool
}

func subscribe(tx *catalog.Tx, o *Organization, w *row, spec *seats.Seat) {
	if len(spec.Events) == 0 {
		return
	}
	l := listener{Seat: w.ID, Actor: o.actor(w.Name), Events: spec.Events}
	for _, r := range spec.Rights {
		switch r.Action {
		case seats.UnitRead:
			l.Spaces = append(l.Spaces, r.Resource)
		case seats.ClusterRead:
			l.Clusters = append(l.Clusters, r.Resource)
		}
	}
	tx.Put(subscriptionsTable, w.ID, tx.Tenant, catalog.Encode(l))
}

func (l *listener) wants(e catalog.Event) bool {
	if e.Cluster != "" {
		return slices.ContainsFunc(l.Clusters, func(pattern string) bool { return api.Matches(pattern, e.Cluster) }) &&
			slices.ContainsFunc(l.Events, func(s seats.Subscription) bool {
				return api.Matches(s.Type, e.Type) && api.Matches(s.Cluster, e.Cluster)
			})
	}
	space, _, _ := strings.Cut(e.Data.Subject, "/")
	return e.Data.Actor != l.Actor && slices.ContainsFunc(l.Spaces, func(pattern string) bool { return api.Matches(pattern, space) }) &&
		slices.ContainsFunc(l.Events, func(s seats.Subscription) bool { return api.Matches(s.Type, e.Type) && api.Matches(s.Space, space) })
}

// audience is the catalog's.
func audience(tx *catalog.Tx) (func(catalog.Event) error, error) {
	listeners, err := catalog.All[listener](&tx.Reader, `SELECT state FROM seat_subscriptions WHERE tenant = $1`, tx.Tenant)
	return func(e catalog.Event) error {
		for _, l := range listeners {
			if !l.full && l.wants(e) {
				if err := l.hear(tx, e); err != nil {
					return err
				}
			}
		}
		return nil
	}, err
}

func (l *listener) hear(tx *catalog.Tx, e catalog.Event) error {
	w, err := readRow(&tx.Reader, l.Seat)
	if err != nil {
		return err
	}
	o, err := w.organization(&tx.Reader)
	if err != nil {
		return err
	}
	fields := map[string]string{"type": e.Type, "subject": e.Data.Subject, "actor": e.Data.Actor, "detail": e.Data.Detail}
	if e.Cluster != "" {
		fields["cluster"] = e.Cluster
	}
	l.full, err = w.offer(tx, o, Letter{Kind: platform.FromEvent, From: e.Type, Text: catalog.Encode(fields)})
	return err
}

// offer is post for the hub's own messages, whose transaction a full inbox must not fail.
func (w *row) offer(tx *catalog.Tx, o *Organization, l Letter) (dropped bool, _ error) {
	_, _, err := w.post(tx, o, l)
	if !catalog.Refusal(err) {
		return false, err
	}
	return true, tx.Record(catalog.HubActor, "seat.drop", o.subject(w.Name), fmt.Sprintf("%s %s: %v", l.Kind, l.From, err))
}
