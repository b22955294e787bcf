package workers

import (
	"cmp"
	"context"
	"database/sql"
	"maps"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/worker"
)

// ready is the condition for an operation that can be given out: it is the first of
// its unit's, and waits for no linked one.
const ready = `worker_id = $2 AND unfinished = 1 AND token = 0
	AND NOT EXISTS (SELECT 1 FROM operations AS earlier WHERE earlier.unit_id = operations.unit_id
		AND earlier.number < operations.number AND earlier.unfinished = 1)
	AND NOT EXISTS (SELECT 1 FROM operation_waits WHERE operation_waits.id = operations.id) ORDER BY turn LIMIT $3`

// Tenure is a request of a worker that holds its lease.
type Tenure struct {
	catalog.Named
	Token int32 `query:"token" doc:"The lease's fencing token."`
}

func (t *Tenure) worker(r *catalog.Reader) (*catalog.Worker, error) {
	w, err := r.Worker(t.Name)
	if err == nil && (!w.Online || w.Token != t.Token) {
		err = superseded(t.Name, t.Token)
	}
	return w, err
}

// feed is one stream to a worker.
type feed struct {
	service *Service
	*Tenure
	self   *catalog.Worker
	view   *catalog.Reader
	events *api.Events
	// sent holds, for each operation that is out, the version that was last dealt with.
	sent map[string]int64
	// idle has those of them that do not count towards the worker's concurrency.
	idle map[string]bool
}

// maxHeld times a worker's concurrency bounds its operations, idle ones included.
const maxHeld = 8

func (s *Service) stream(ctx context.Context, in *Tenure) (*huma.StreamResponse, error) {
	caller, err := in.Caller(ctx)
	if err = cmp.Or(err, caller.Require(api.WorkerConnect, in.Name)); err != nil {
		return nil, err
	}
	f := &feed{service: s, Tenure: in, view: s.View(ctx, caller.Tenant), idle: map[string]bool{}}
	if f.self, err = in.worker(f.view); err != nil {
		return nil, err
	}
	return api.Stream(func(events *api.Events) {
		f.events = events
		bell, stop := s.Bell(f.self.ID)
		defer stop()
		if f.beat(ctx) != nil {
			return
		}
		events.Follow(ctx, bell, s.Draining(), func() error { return f.dispatch(ctx) }, func() error {
			if err := f.beat(ctx); err != nil {
				return err
			}
			return f.dispatch(ctx)
		})
	}), nil
}

func (f *feed) beat(ctx context.Context) error {
	_, err := f.worker(f.view)
	if err := cmp.Or(err, api.StillValid(ctx)); err != nil {
		return err
	}
	return f.tell(worker.ActionHeartbeat, worker.WorkerPayload{})
}

func (f *feed) tell(action worker.ActionType, payload worker.WorkerPayload) error {
	payload.Timestamp = f.service.Now().UnixMilli()
	return f.events.Send(worker.EventWorker, worker.WorkerEventRequest{Action: action, Payload: payload})
}

// dispatch sends what the tenure holds and this stream has not sent, and then what
// more it can take.
func (f *feed) dispatch(ctx context.Context) error {
	held, moved := map[string]int64{}, []string{}
	if err := f.view.Each(func(rows *sql.Rows) error {
		var id string
		var version int64
		err := rows.Scan(&id, &version)
		if held[id] = f.sent[id]; version != held[id] {
			moved = append(moved, id)
		}
		return err
	}, `SELECT id, version FROM operations WHERE worker_id = $1 AND unfinished = 1 AND token = $2`, f.self.ID, f.Token); err != nil {
		return err
	}
	f.sent = held
	operations, err := f.view.OperationsByID(moved...)
	for _, o := range operations {
		f.idle[o.ID] = o.Idle
	}
	maps.DeleteFunc(f.idle, func(id string, idle bool) bool {
		_, out := held[id]
		return !out || !idle
	})
	if room := min(f.self.Concurrency+len(f.idle), maxHeld*f.self.Concurrency) - len(held); err == nil && room > 0 {
		var claimed []*catalog.Operation
		claimed, err = f.claim(ctx, room)
		operations = append(operations, claimed...)
	}
	for i := 0; err == nil && i < len(operations); i++ {
		if o := operations[i]; o.Token == f.Token && !o.Status.Final() {
			err = f.send(ctx, o)
		}
	}
	return err
}

// claim commits before anything is sent, so no operation is out without a record of it.
func (f *feed) claim(ctx context.Context, room int) (claimed []*catalog.Operation, _ error) {
	// Most wake-ups find nothing, and those need no turn at writing.
	if first, err := catalog.Column[string](f.view, `SELECT id FROM operations WHERE tenant = $1 AND `+ready, f.view.Tenant, f.self.ID,
		1); err != nil || len(first) == 0 {
		return nil, err
	}
	err := f.service.Update(ctx, f.view.Tenant, func(tx *catalog.Tx) (err error) {
		if _, err := f.worker(&tx.Reader); err != nil {
			return err
		}
		claimed, err = tx.Operations(ready, f.self.ID, room)
		for _, o := range claimed {
			o.Token, o.Status = f.Token, worker.ActionStatusSubmitted
			tx.SaveOperation(o)
		}
		return err
	})
	return claimed, err
}

func (f *feed) send(ctx context.Context, o *catalog.Operation) error {
	if f.sent[o.ID] == 0 {
		message, err := requestFor(f.view, o)
		if catalog.Refusal(err) {
			return f.abort(ctx, o, err)
		} else if err != nil {
			return err
		} else if err := f.events.Send(message.Event, message.Data); err != nil {
			return err
		} else if err := f.events.Flush(); err != nil {
			return err
		}
	}
	f.sent[o.ID] = o.Version
	if o.CanceledBy == "" {
		return nil
	}
	return f.tell(worker.ActionCancel, worker.WorkerPayload{QueuedOperationID: idOf(o.ID)})
}

// abort ends an operation that cannot be sent.
func (f *feed) abort(ctx context.Context, o *catalog.Operation, cause error) error {
	return f.service.Update(ctx, f.view.Tenant, func(tx *catalog.Tx) error {
		now, err := tx.Operation(o.ID)
		if err != nil || now.Token != f.Token || now.Status.Final() {
			return err
		}
		return tx.Finish(now, nil, worker.ActionStatusAborted, cause.Error())
	})
}
