package rollouts

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// retryPause spaces the tries at a database that does not answer.
const retryPause = 500 * time.Millisecond

// maxSteps bounds the operations that one rollout waits for at once.
const maxSteps = 1000

// backoff spaces the runs of a rollout that a unit still owes.
var backoff = retry.Backoff{First: time.Second, Max: time.Minute}

// run is one attempt to take a rollout as far as it goes.
type run struct {
	service *Service
	// life bounds every read and write. Once it has ended the run can decide nothing,
	// so a hub that stops leaves its rollouts as they are.
	life    context.Context
	tenant  string
	rollout *UnitRollout
	// steps has a value for each step that is under way.
	steps chan struct{}
}

// persist outlasts the database's outages, which are no reason to undo a rollout.
func (r *run) persist(do func() error) error {
	for {
		err := do()
		if err == nil || catalog.Refusal(err) || errors.Is(err, releases.ErrConflict) || errors.Is(err, errEnded) ||
			errors.Is(err, catalog.ErrDeposed) || errors.Is(err, releases.ErrUnavailable) {
			return err
		}
		if err := retry.Sleep(r.life, retryPause); err != nil {
			return err
		}
	}
}

// update gives do the rollout as it is now, unless it has ended.
func (r *run) update(do func(*catalog.Tx, *UnitRollout) error) error {
	return r.persist(func() error {
		return r.service.Update(r.life, r.tenant, func(tx *catalog.Tx) error {
			now, err := read(&tx.Reader, r.rollout.Name)
			if err != nil {
				return err
			} else if now.Status.Final() {
				return errEnded
			}
			return do(tx, now)
		})
	})
}

func (r *run) drive() error {
	r.steps = make(chan struct{}, maxSteps)
	h := &home{run: r, user: r.rollout.Actor}
	var parts []*Part
	var ledger *releases.Ledger
	// In a transaction, so that the last leader's has ended.
	if err := r.update(func(tx *catalog.Tx, now *UnitRollout) (err error) {
		if parts, err = readParts(&tx.Reader, now); err == nil {
			ledger, err = readLedger(&tx.Reader, now.ID, nil)
		}
		return err
	}); err != nil {
		return err
	}
	fleet, change := h.fleet(parts, ledger.Last())
	coordinator := r.service.Coordinate(fleet)
	if ledger.Last() != nil {
		_, err := coordinator.Continue(r.life)
		return err
	}
	_, failure := coordinator.Apply(r.life, change)
	return errors.Join(failure, r.update(func(tx *catalog.Tx, now *UnitRollout) error {
		if now.Status != Planning || failure == nil {
			return nil
		} else if h.refusal != nil {
			return end(tx, now, Aborted, "Nothing was changed, because "+h.refusal.Error())
		}
		now.Failed = releases.FailedMembers(failure)
		return end(tx, now, Aborted, "Nothing was changed, because the plan failed on "+failure.Error())
	}))
}

func (r *run) parked() bool {
	now, err := read(r.service.View(r.life, r.tenant), r.rollout.Name)
	return err == nil && now.Status == Waiting
}

// Runner runs rollouts for as long as this hub leads.
type Runner struct {
	*Service
	Log *slog.Logger

	runs sync.WaitGroup
	mu   sync.Mutex
	// turns holds, for a rollout that was run, when it may be again.
	turns map[string]turn
}

type turn struct {
	busy     bool
	next     time.Time
	failures int
}

// Tick takes up the rollouts that can go on. They run until ctx ends.
func (x *Runner) Tick(ctx context.Context) error {
	open, err := catalog.Across[UnitRollout](ctx, x.Catalog, `SELECT tenant, state FROM rollouts WHERE unfinished = 1`)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	turns := map[string]turn{}
	for _, row := range open {
		t, id := x.turns[row.Row.ID], row.Row.ID
		if !t.busy && row.Row.canGoOn(time.Now()) && !time.Now().Before(t.next) {
			t.busy = true
			x.runs.Go(func() { x.take(&run{service: x.Service, life: ctx, tenant: row.Tenant, rollout: row.Row}) })
		}
		turns[id] = t
	}
	x.turns = turns
	return nil
}

func (x *Runner) take(r *run) {
	err := r.drive()
	if err != nil && r.parked() {
		// A halt is no reason to keep a resume waiting.
		err = nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	t := turn{}
	if err != nil {
		x.Log.Debug("a rollout has stopped", "rollout", r.rollout.Name, "error", err)
		t.failures = x.turns[r.rollout.ID].failures + 1
		t.next = time.Now().Add(backoff.Pause(t.failures))
	}
	x.turns[r.rollout.ID] = t
}

// Wait returns once the runs have ended.
func (x *Runner) Wait() { x.runs.Wait() }
