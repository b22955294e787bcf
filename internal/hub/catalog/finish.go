package catalog

import (
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/worker"
)

// keptOperations is how many of a unit's are kept, beside those that are unfinished.
const keptOperations = 25

// AbortAll ends the unfinished operations that meet a condition, as for [Reader.Operations].
func (tx *Tx) AbortAll(why, condition string, args ...any) error {
	for {
		// One at a time, since each may end others.
		open, err := tx.Operations(`unfinished = 1 AND `+condition+` LIMIT 1`, args...)
		if err != nil || len(open) == 0 {
			return err
		} else if err := tx.Finish(open[0], nil, worker.ActionStatusAborted, why); err != nil {
			return err
		}
	}
}

// Finish ends an operation, whoever decides that, and settles what waited for it. u
// is its unit as this transaction has it, or nil to have it read.
func (tx *Tx) Finish(o *Operation, u *Unit, status worker.ActionStatusType, message string) error {
	o.Status, o.Message, o.TerminatedAt = status, Brief(message), tx.Now
	tx.SaveOperation(o)
	tx.Ring(o.WorkerID)
	if u == nil && o.UnitID != "" {
		units, err := tx.UnitsByID(o.UnitID)
		if err != nil {
			return err
		}
		u = units[o.UnitID]
	}
	if u != nil {
		if err := tx.leave(o, u); err != nil {
			return err
		}
	}
	if !o.Changes() {
		return nil
	}
	if !o.Routine {
		detail := strings.TrimSpace(fmt.Sprintf("revision %d, target %s: %s. %s", o.Revision, o.Target, o.Status, o.Message))
		if err := tx.Record(o.Actor, strings.ToLower(fmt.Sprintf("%s.%s", o.Action, o.Status)), o.Unit, detail); err != nil {
			return err
		}
	}
	return tx.release(o)
}

// leave notes the end of an operation on its unit.
func (tx *Tx) leave(o *Operation, u *Unit) error {
	if u.Last != nil && u.Last.ID == o.ID {
		u.Last = new(o.Outcome)
	}
	if u.Behind != nil && u.Behind.Operation == o.ID {
		u.Behind = nil
	}
	tx.SaveUnit(u)
	if o.Action == worker.ActionFinalize && !o.DryRun {
		// However it has ended, the next target must not get this one's state.
		if queue, err := tx.Unfinished(u); err != nil {
			return err
		} else if u.Deleted && len(queue) == 0 {
			return tx.Purge(u)
		}
		return tx.Exec([]string{`DELETE FROM unit_blobs WHERE unit_id = $1 AND name IN ($2, $3)`}, u.ID, BlobLiveData, BlobLiveState)
	} else if o.Number <= keptOperations && !o.Routine {
		return nil
	}
	// Routine operations must not push the others out, so those are counted, not numbered.
	const old = ` FROM operations WHERE unit_id = $1 AND unfinished = 0 AND (routine = 1 AND number < $2 OR routine = 0 AND id NOT IN
		(SELECT id FROM operations WHERE unit_id = $1 AND routine = 0 ORDER BY number DESC LIMIT $3))`
	return tx.Exec([]string{`DELETE FROM operation_blobs WHERE id IN (SELECT id` + old + `)`, `DELETE` + old}, u.ID, o.Number, keptOperations)
}

// release lets those go on that waited for an operation, or aborts them.
func (tx *Tx) release(o *Operation) error {
	waiting, err := Column[string](&tx.Reader, `SELECT id FROM operation_waits WHERE after_id = $1`, o.ID)
	if err == nil && (len(waiting) > 0 || o.Starts == 0) {
		err = tx.Exec([]string{`DELETE FROM operation_waits WHERE after_id = $1 OR id = $1`}, o.ID)
	}
	for i := 0; err == nil && i < len(waiting); i++ {
		// It is read only now, as the abort of one before it may have reached it.
		var next *Operation
		if next, err = tx.Operation(waiting[i]); err != nil || next.Status.Final() {
			continue
		}
		tx.Ring(next.WorkerID)
		if o.Status != worker.ActionStatusCompleted {
			err = tx.Finish(next, nil, worker.ActionStatusAborted, fmt.Sprintf("It is linked to %s, whose %s has ended as %s.",
				o.Unit, o.Action, o.Status))
		}
	}
	return err
}

// Cancel ends an operation that no worker holds, and else asks the worker to.
func (tx *Tx) Cancel(o *Operation, actor string) error {
	if o.Status.Final() || o.CanceledBy != "" {
		return nil
	}
	o.CanceledBy = actor
	if o.Token == 0 {
		message := "It was cancelled by " + actor + " before it ran."
		if o.Starts > 0 {
			message = "It was cancelled by " + actor + " after its worker had stopped in the middle of it. The next apply or destroy clears up."
		}
		return tx.Finish(o, nil, worker.ActionStatusCanceled, message)
	}
	tx.SaveOperation(o)
	tx.Ring(o.WorkerID)
	return nil
}
