package catalog

import (
	"cmp"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Outcome is how far an operation has come.
type Outcome struct {
	ID      string                  `json:"id"`
	Action  worker.ActionType       `json:"action"`
	Status  worker.ActionStatusType `json:"status"`
	Result  worker.ActionResultType `json:"result"`
	Message string                  `json:"message,omitempty"`
}

// Operation is one action of a worker, usually on a unit.
type Operation struct {
	Outcome
	// Batch is shared by the operations of one request.
	Batch    string `json:"batch"`
	Unit     string `json:"unit,omitempty"`
	UnitID   string `json:"unitId,omitempty"`
	Space    string `json:"space,omitempty"`
	Number   int64  `json:"number,omitzero"`
	Revision int64  `json:"revisionNum,omitzero"`
	Target   string `json:"target,omitempty"`
	Worker   string `json:"worker"`
	WorkerID string `json:"workerId"`
	Actor    string `json:"actor"`
	DryRun   bool   `json:"dryRun,omitzero"`

	Apply  worker.ApplyParams  `json:"apply,omitzero"`
	Import worker.ImportParams `json:"import,omitzero"`
	Check  probe.Checking      `json:"check,omitzero"`
	// CatchUp marks what a committed rollout has left for a worker that was away.
	CatchUp bool `json:"catchUp,omitzero"`
	// Trigger is the ID of the one whose verdict it seeks.
	Trigger string `json:"trigger,omitempty"`
	// Routine marks what the hub repeats by itself. It goes last, and is soon forgotten.
	Routine bool `json:"routine,omitzero"`

	// Token is that of the tenure which holds it. Starts counts the times it was begun.
	Token      int32  `json:"fencingToken,omitzero"`
	Starts     int    `json:"starts,omitzero"`
	CanceledBy string `json:"canceledBy,omitempty"`
	// Idle is set once its worker has said that it only waits for time to pass.
	Idle bool `json:"idle,omitzero"`
	// Results lists those that it has had, in order.
	Results   []worker.ActionResultType `json:"results,omitempty"`
	Resources worker.ResourceStatusMap  `json:"resources,omitempty"`

	CreatedAt    time.Time `json:"createdAt"`
	StartedAt    time.Time `json:"startedAt,omitzero"`
	TerminatedAt time.Time `json:"terminatedAt,omitzero"`
	Turn         int64     `json:"turn,string"`
	Version      int64     `json:"version"`
	// Waiting says why it is still pending. It is worked out for each answer.
	Waiting string `json:"waiting,omitempty"`
	// Blocked says why the apply would be refused. It is only in the answer that queues a dry run.
	Blocked []string `json:"blocked,omitempty"`
}

// Changes reports an operation that may change its target.
func (o *Operation) Changes() bool {
	return !o.DryRun && (o.Action == worker.ActionApply || o.Action == worker.ActionDestroy)
}

// The names of an operation's blobs.
const (
	BlobCalls  = "calls"
	BlobOutput = "output"
)

// routineDelay is how far back in a worker's queue a routine operation starts.
const routineDelay = time.Hour

var (
	operationsTable = &Table{"operations", 1,
		[]string{"id", "tenant", "batch", "unit_id", "number", "worker_id", "turn", "unfinished", "token", "routine", "version", "state"}}
	operationBlobsTable = &Table{"operation_blobs", 2, []string{"id", "name", "data"}}
	waitsTable          = &Table{"operation_waits", 2, []string{"id", "after_id"}}
)

// Enqueue adds an operation for a unit, which it saves. Without a unit, the target
// only names a worker.
func (tx *Tx) Enqueue(o *Operation, u *Unit, t *Target) {
	o.ID, o.Status, o.Result = uuid.NewString(), worker.ActionStatusPending, worker.ActionResultNone
	o.Batch, o.CreatedAt, o.Turn = cmp.Or(o.Batch, o.ID), tx.Now, tx.turn()
	o.Target, o.Worker, o.WorkerID = t.Name, t.Worker, t.WorkerID
	if o.Routine {
		o.Turn += int64(routineDelay)
	}
	if u != nil {
		u.Operations++
		o.Unit, o.UnitID, o.Space, o.Number = u.Path(), u.ID, u.Space, u.Operations
		if o.Changes() && !o.Routine {
			u.Last = new(o.Outcome)
		}
		tx.SaveUnit(u)
	}
	tx.SaveOperation(o)
	tx.Ring(o.WorkerID)
}

// Await holds an operation back until another has completed.
func (tx *Tx) Await(o *Operation, earlier string) { tx.Put(waitsTable, o.ID, earlier) }

// AwaitInstead has those that wait for one operation wait for another.
func (tx *Tx) AwaitInstead(old, next string) error {
	return tx.Exec([]string{`UPDATE operation_waits SET after_id = $2 WHERE after_id = $1`}, old, next)
}

// SaveOperation wakes those who wait on its batch.
func (tx *Tx) SaveOperation(o *Operation) {
	o.Version++
	tx.Put(operationsTable, o.ID, tx.Tenant, o.Batch, cmp.Or(o.UnitID, o.ID), o.Number, o.WorkerID, o.Turn,
		Flag(!o.Status.Final()), o.Token, Flag(o.Routine), o.Version, Encode(o))
	tx.Ring(o.Batch)
}

// Operation refuses an ID that the tenant does not have.
func (r *Reader) Operation(id string) (*Operation, error) {
	return One[Operation](r, NotFound("there is no operation %s; see `lockstep operation list`", id),
		`SELECT state FROM operations WHERE tenant = $1 AND id = $2`, r.Tenant, id)
}

// OperationsByID returns those that exist.
func (r *Reader) OperationsByID(ids ...string) ([]*Operation, error) {
	return among[Operation](r, `SELECT state FROM operations WHERE tenant = $1 AND id IN`, ids)
}

// Operations returns those that meet a condition on the table's columns, whose
// arguments start at $2.
func (r *Reader) Operations(condition string, args ...any) ([]*Operation, error) {
	return All[Operation](r, `SELECT state FROM operations WHERE tenant = $1 AND `+condition, append([]any{r.Tenant}, args...)...)
}

// Unfinished returns a unit's queue.
func (r *Reader) Unfinished(u *Unit) ([]*Operation, error) {
	return r.Operations(`unit_id = $2 AND unfinished = 1 ORDER BY number`, u.ID)
}

// Explain says why those of some operations wait that no worker has.
func (r *Reader) Explain(operations []*Operation) error {
	online := map[string]bool{}
	for _, o := range operations {
		if o.Status != worker.ActionStatusPending {
			continue
		} else if _, known := online[o.WorkerID]; !known {
			found, err := Column[int64](r, `SELECT online FROM workers WHERE id = $1 AND online = 1`, o.WorkerID)
			if err != nil {
				return err
			}
			online[o.WorkerID] = len(found) > 0
		}
		if !online[o.WorkerID] {
			o.Waiting = "worker " + o.Worker + " is offline; it is queued until the worker connects"
		}
	}
	return nil
}

// OperationBlob is empty if there is none.
func (r *Reader) OperationBlob(o *Operation, name string) ([]byte, error) {
	return r.blob(`SELECT data FROM operation_blobs WHERE id = $1 AND name = $2`, o.ID, name)
}

func (tx *Tx) SaveOperationBlob(o *Operation, name string, data []byte) error {
	return tx.saveBlob(operationBlobsTable, o.ID, name, data)
}
