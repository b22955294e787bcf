package hub

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

var (
	ordersTable = &catalog.Table{Name: "release_orders", Key: 1,
		Columns: []string{"id", "tenant", "subject", "target", "worker_id", "kind", "status", "state"}}
	orderDataTable = &catalog.Table{Name: "release_order_data", Key: 1, Columns: []string{"id", "tenant", "size", "data"}}
)

// order has data while it has a body to run or to keep, and again if it has ended with a report.
type order struct {
	ID string `json:"id"`
	queue.ListedOrder
	WorkerID string `json:"workerId"`
	// Turn orders those of a target and subject.
	Turn     int64           `json:"turn"`
	Caller   releases.Caller `json:"caller"`
	Size     int             `json:"size,omitzero"`
	Revision int             `json:"revision,omitzero"`
	ReportTo string          `json:"reportTo,omitempty"`
	From     string          `json:"from,omitempty"`
}

func (o *order) is(kind queue.OrderKind, status queue.OrderStatus) bool {
	return o.Kind == kind && o.Status == status
}

func (o *order) ended() bool { return o.Status == queue.Done || o.Status == queue.Failed }

func ordersBell(workerID string) string { return key("orders", workerID) }

// loadOrders gives a subject's orders by target, oldest first.
func loadOrders(r *catalog.Reader, subject string, targets []string) (map[string][]*order, error) {
	found := map[string][]*order{}
	err := eachIn(r, func(rows *sql.Rows) error {
		o, err := scanState[order](rows)
		found[o.Target] = append(found[o.Target], o)
		return err
	}, `SELECT state FROM release_orders WHERE tenant = $1 AND subject = $2 AND target IN`, targets, r.Tenant, subject)
	for _, orders := range found {
		slices.SortFunc(orders, func(a, b *order) int { return cmp.Compare(a.Turn, b.Turn) })
	}
	return found, err
}

// sealedData gives that of some orders, by ID.
func sealedData(r *catalog.Reader, orders []*order) (map[string][]byte, error) {
	var ids []string
	for _, o := range orders {
		if o.Size > 0 {
			ids = append(ids, o.ID)
		}
	}
	found := map[string][]byte{}
	return found, eachIn(r, func(rows *sql.Rows) error {
		var id string
		var data []byte
		err := rows.Scan(&id, &data)
		found[id] = data
		return err
	}, `SELECT id, data FROM release_order_data WHERE id IN`, ids)
}

func those(orders []*order, keep func(*order) bool) []*order {
	return slices.DeleteFunc(slices.Clone(orders), func(o *order) bool { return !keep(o) })
}

// addOrders fills in the holds and reports of a session's targets. It passes over a report whose key is lost.
func addOrders(r *catalog.Reader, granted *session, standings map[string]*queue.Standing) error {
	byTarget, err := loadOrders(r, granted.Subject, granted.Targets)
	if err != nil {
		return err
	}
	var reported []*order
	for target, orders := range byTarget {
		for _, o := range orders {
			if o.Status == queue.Held {
				standings[target].Held = append(standings[target].Held, o.Change)
			} else if o.ended() {
				reported = append(reported, o)
			}
		}
	}
	sealed, err := sealedData(r, reported)
	for _, o := range reported {
		if report, err := r.Unpack(o.ID, sealed[o.ID]); err == nil {
			standings[o.Target].Reports = append(standings[o.Target].Reports, report)
		}
	}
	return err
}

// edit is a transaction's changes to one subject's orders.
type edit struct {
	service  *Service
	tx       *catalog.Tx
	subject  string
	byTarget map[string][]*order
	// emptied orders lose their data and their blobs, before any data is written.
	emptied, dropped []string
	data             map[string][]byte
}

func (s *Service) edit(tx *catalog.Tx, subject string, targets []string) (_ *edit, err error) {
	e := &edit{service: s, tx: tx, subject: subject, data: map[string][]byte{}}
	e.byTarget, err = loadOrders(&tx.Reader, subject, targets)
	return e, err
}

func (e *edit) nextTurn(target string) (turn int64) {
	for _, o := range e.byTarget[target] {
		turn = max(turn, o.Turn)
	}
	return turn + 1
}

// add makes an order, which the caller fills in and saves.
func (e *edit) add(target, workerID string, kind queue.OrderKind, by releases.Caller) *order {
	o := &order{ID: uuid.NewString(), WorkerID: workerID, Turn: e.nextTurn(target), Caller: by,
		ListedOrder: queue.ListedOrder{Target: target, Subject: e.subject, Kind: kind, By: by.Name}}
	e.byTarget[target] = append(e.byTarget[target], o)
	return o
}

func (e *edit) save(o *order, status queue.OrderStatus) {
	if o.Status != status {
		o.Status, o.Since = status, e.tx.Now
	}
	e.tx.Put(ordersTable, o.ID, e.tx.Tenant, o.Subject, o.Target, o.WorkerID, string(o.Kind), string(o.Status), catalog.Encode(o))
}

// fill replaces an order's data. The order must be saved afterwards.
func (e *edit) fill(o *order, data []byte) {
	if o.Size > 0 {
		e.emptied = append(e.emptied, o.ID)
	}
	o.Size, e.data[o.ID] = len(data), data
}

func (e *edit) drop(orders ...*order) {
	for _, o := range orders {
		e.fill(o, nil)
		e.dropped = append(e.dropped, o.ID)
		e.byTarget[o.Target] = those(e.byTarget[o.Target], func(other *order) bool { return other != o })
	}
}

// trim keeps the last few of a target's orders that match.
func (e *edit) trim(target string, keep int, match func(*order) bool) {
	matching := those(e.byTarget[target], match)
	e.drop(matching[:max(0, len(matching)-keep)]...)
}

// settle takes a failure off the list, and keeps its report.
func (e *edit) settle(o *order) {
	if o.Size == 0 {
		e.drop(o)
	} else {
		e.save(o, queue.Done)
	}
}

func (e *edit) write() error {
	if err := execIn(e.tx, `DELETE FROM release_orders WHERE id IN`, e.dropped); err != nil {
		return err
	} else if err := execIn(e.tx, `DELETE FROM release_order_data WHERE id IN`, e.emptied); err != nil {
		return err
	} else if err := releaseBlobs(e.tx, e.emptied); err != nil {
		return err
	}
	for id, data := range e.data {
		if len(data) == 0 {
			continue
		}
		sealed, err := e.service.catalog.Pack(id, data, true)
		if err != nil {
			return err
		}
		e.tx.Put(orderDataTable, id, e.tx.Tenant, len(sealed), sealed)
	}
	return nil
}

type ordersQuery struct {
	catalog.Scope
	Subject string `query:"subject" doc:"Such as: stack NAMESPACE/NAME. By default, all."`
}

func (s *Service) listOrders(ctx context.Context, caller *api.Identity, in *ordersQuery) (list queue.ListedOrders, _ error) {
	if err := catalog.CheckLine("subject", in.Subject, maxSubject); err != nil {
		return list, err
	}
	query, args := `SELECT state FROM release_orders WHERE tenant = $1 AND status NOT IN ($2, $3)`,
		[]any{caller.Tenant, string(queue.Done), string(queue.Kept)}
	if in.Subject != "" {
		query, args = query+` AND subject = $4`, append(args, in.Subject)
	}
	orders, err := catalog.All[order](s.catalog.View(ctx, caller.Tenant), query, args...)
	slices.SortFunc(orders, func(a, b *order) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Turn, b.Turn))
	})
	for _, o := range orders {
		if mayRead(caller, o.Target) {
			list.Items = append(list.Items, o.ListedOrder)
		}
	}
	return list, err
}

// Restored fails the orders that a backup has as waiting, since they may have run or been dropped since. A backup has
// neither their data nor any report, so what it has as done or kept is of no use.
func Restored(ctx context.Context, tx *sql.Tx, now time.Time) error {
	orders, err := store.All(ctx, tx, func(rows *sql.Rows, o **order) (err error) {
		*o, err = scanState[order](rows)
		return err
	}, `SELECT state FROM release_orders WHERE status <> $1`, string(queue.Done))
	if err != nil {
		return err
	}
	for _, o := range orders {
		if o.Status == queue.Kept || o.Status == queue.Held && o.Size == 0 {
			o.Status = queue.Done
		} else if o.Status != queue.Failed {
			o.Status, o.Since = queue.Failed, now.UTC()
			o.Error = "the hub was restored from a backup that was taken while this waited; apply again when the worker is online"
		}
		o.Size = 0
		err := store.Exec(ctx, tx, `UPDATE release_orders SET status = $2, state = $3 WHERE id = $1`, o.ID, string(o.Status), catalog.Encode(o))
		if err != nil {
			return err
		}
	}
	return store.Exec(ctx, tx, `DELETE FROM release_orders WHERE status = $1`, string(queue.Done))
}
