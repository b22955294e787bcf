package rollouts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
	"github.com/lockstep-fleet/lockstep/worker"
)

// member is one unit of a rollout. Each step is an operation, which is stored together
// with the part's note of it, so the next leader waits for the same one.
type member struct {
	idle
	*run
	home    *home
	part    atomic.Pointer[Part]
	change  atomic.Pointer[release.FleetChange]
	planned bool
	// checks is set if it carries those of its target.
	checks probe.Checking
	// turn keeps its steps apart, since a soak runs its checks side by side.
	turn sync.Mutex
}

// newMember counts as enlisted once the ledger has a revision, since its part holds
// all that it needs from the start.
func newMember(h *home, p *Part, revision *releases.Revision) *member {
	m := &member{run: h.run, home: h}
	m.part.Store(p)
	if revision != nil {
		m.change.Store(&release.FleetChange{ID: revision.ID, Revision: revision.Number, Home: h.service.ID})
	}
	return m
}

func (m *member) Name() string        { return m.part.Load().Unit }
func (m *member) Home() releases.Home { return m.home }

func (m *member) State() releases.State {
	p := m.part.Load()
	state := releases.State{ID: p.UnitID, Change: m.change.Load()}
	if state.Change != nil {
		state.Phase, state.Unfinished = cmp.Or(p.Phase, releases.Enlisted), !p.settled()
		state.Irreversible = p.Irreversible && !p.settled()
	}
	return state
}

func (m *member) Enlist(_ context.Context, change release.FleetChange) error {
	m.change.Store(&change)
	if len(m.rollout.Supersedes) == 0 {
		return nil
	}
	// The takeover has changed the part.
	return m.edit(func(*catalog.Tx, *UnitRollout, *Part) error { return nil })
}

// Plan also has the worker say whether it would run the checks, before anything has changed.
func (m *member) Plan(ctx context.Context) (proposal releases.Proposal, err error) {
	p := m.part.Load()
	if m.planned {
		return proposal, nil
	}
	blocked, err := m.blocked()
	if err == nil {
		err = m.reach(ctx, p.Target)
	}
	if err == nil && !p.Linked && !blocked {
		err = m.step(ctx, task{step: stepPlan, revision: p.To})
	}
	if err == nil && len(m.checks.Checks) > 0 && !blocked {
		err = m.step(ctx, task{step: stepAdmit, revision: p.To, checks: m.checks})
	}
	m.planned = err == nil
	return proposal, err
}

func (m *member) Stage(ctx context.Context) error {
	p := m.part.Load()
	if p.Phase == releases.Staged {
		return m.Check(ctx)
	}
	failure := m.step(ctx, task{step: string(worker.StepStage), revision: p.To})
	if failure != nil && (ctx.Err() != nil || m.life.Err() != nil) {
		return failure
	}
	return cmp.Or(m.edit(func(tx *catalog.Tx, _ *UnitRollout, p *Part) error {
		last, err := tx.OperationsByID(p.Operation)
		p.Irreversible = p.Irreversible || len(last) > 0 && slices.Contains(last[0].Results, worker.ActionResultIrreversible)
		if err == nil && failure != nil {
			return withdraw(tx, p)
		}
		p.Phase, p.Inherited = releases.Staged, nil
		return err
	}), failure)
}

// Check repeats the stage, which only a staging bridge takes as a question.
func (m *member) Check(ctx context.Context) error {
	if p := m.part.Load(); p.Undo == worker.UndoStaged && p.To > 0 {
		return m.step(ctx, task{step: stepCheck, revision: p.To})
	}
	return nil
}

// probe has the worker run one of the wave's checks.
func (m *member) probe(ctx context.Context, check probe.WaveCheck) error {
	one := probe.Checking{Checks: []probe.WaveCheck{check}, Vars: m.checks.Vars}
	return m.step(ctx, task{step: stepCheck + " " + check.Name, revision: m.part.Load().To, checks: one})
}

func (m *member) Settle(ctx context.Context, verdict releases.Verdict) error {
	if err := m.settle(ctx, verdict); !errors.Is(err, errTaken) {
		return err
	}
	return nil
}

func (m *member) settle(ctx context.Context, verdict releases.Verdict) (err error) {
	p, phase, note := m.part.Load(), releases.Aborted, ""
	if p.settled() {
		return nil
	} else if !verdict.Commit && p.Step != string(worker.StepAbort) {
		if err := m.edit(func(tx *catalog.Tx, _ *UnitRollout, p *Part) error { return withdraw(tx, p) }); err != nil {
			return err
		}
	}
	switch p = m.part.Load(); {
	case p.settled():
		// It was left out, and the commit has queued its catch-up.
		return nil
	case verdict.Commit:
		phase = releases.Committed
		if p.Undo == worker.UndoStaged {
			err = m.step(ctx, task{step: string(worker.StepCommit), revision: p.To})
		}
	case !p.Changed():
	case p.Undo == worker.UndoNever:
		note = "Its bridge cannot revert a change."
	default:
		err = m.abort(ctx, verdict)
	}
	if last, ok := errors.AsType[failedAfter](err); ok {
		err, note = nil, last.Error()
	} else if errors.Is(err, errStranded) {
		err, note = nil, "It has lost its target."
	}
	if err != nil {
		return errors.Join(err, m.edit(func(_ *catalog.Tx, _ *UnitRollout, p *Part) error {
			p.Message = catalog.Brief(err.Error())
			return nil
		}))
	}
	return m.edit(func(tx *catalog.Tx, _ *UnitRollout, p *Part) error {
		p.Phase, p.Message = phase, note
		return free(tx, m.rollout, p)
	})
}

// abort names each rollout whose stage may be in place, so a bridge needs to know nothing of hotfixes to get back to the last commit.
func (m *member) abort(ctx context.Context, verdict releases.Verdict) error {
	for {
		p := m.part.Load()
		stages := p.stages(m.rollout)
		err := m.step(ctx, task{step: string(worker.StepAbort), of: stages[0], revision: p.From, verdict: verdict})
		if err != nil || len(stages) == 1 {
			return err
		}
		if err := m.edit(func(_ *catalog.Tx, _ *UnitRollout, stored *Part) error {
			stored.Reverted, stored.Step = p.Reverted+1, ""
			return nil
		}); err != nil {
			return err
		}
	}
}

// edit fails with errTaken once a hotfix has the unit.
func (m *member) edit(change func(*catalog.Tx, *UnitRollout, *Part) error) error {
	var stored *Part
	err := m.update(func(tx *catalog.Tx, r *UnitRollout) (err error) {
		// It is read again, since a commit whose answer was lost may have been made.
		if stored, err = catalog.One[Part](&tx.Reader, errEnded, `SELECT state FROM rollout_parts WHERE rollout_id = $1 AND position = $2`,
			r.ID, m.part.Load().Position); err != nil {
			return err
		} else if stored.TakenBy != "" {
			return errTaken
		} else if err := change(tx, r, stored); err != nil {
			return err
		}
		savePart(tx, r, stored)
		return nil
	})
	if err == nil || errors.Is(err, errTaken) {
		m.part.Store(stored)
	}
	return err
}
