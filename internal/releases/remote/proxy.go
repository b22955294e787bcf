package remote

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/release"
)

// proxy implements [member.Member] for a target, or the [member.Home] of a stack there.
type proxy struct {
	*share
	index      int
	definition definition
	options    kube.Options
	task       member.Task
	looked     bool
	tenure

	mu         sync.Mutex
	state      *releases.State
	record     member.Record
	planned    planned
	unverified []kube.ObjectStatus
	firstLook  error
	// plannedOn is the client whose worker has the plan.
	plannedOn atomic.Pointer[rpc.Client]
}

func (m *proxy) see(v *view) {
	if v == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if v.State != nil {
		m.state = v.State
	}
	if v.Record != nil {
		m.record = *v.Record
	}
	if v.Planned != nil {
		m.planned = *v.Planned
	}
	if v.Planned != nil && v.Planned.Plan != nil {
		v.Planned.Plan.Sent = &v.Planned.Facts
	}
	if v.Unverified != nil {
		m.unverified = v.Unverified
	}
	m.firstLook = v.Failure.Err()
}

// send takes one step on a connection.
func send[In, Out any](ctx context.Context, m *proxy, client *rpc.Client, s step[In, Out], in In) (Out, error) {
	a, err := s.Do(ctx, client, request[In]{m.index, in})
	m.see(a.View)
	return a.Out, m.options.Wording.Error(err)
}

// ask takes a step that needs no lock, and may be repeated.
func ask[In, Out any](ctx context.Context, m *proxy, s step[In, Out], in In) (out Out, _ error) {
	err := m.call(ctx, m.lockedOn.Load() != nil, func(client *rpc.Client) (err error) {
		out, err = send(ctx, m, client, s, in)
		return err
	})
	return out, err
}

func (m *proxy) Name() string        { return m.definition.Name }
func (m *proxy) Home() releases.Home { return keeper{m.share} }
func (m *proxy) LedgerDamage() error { return m.ledger.get().Damage.Err() }

func (m *proxy) State() releases.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.index == home:
		return releases.State{ID: releases.HomeID(m.id, m.scope.Name.String())}
	case m.state != nil:
		return *m.state
	case m.scope.Stack:
		return releases.State{ID: releases.MemberID(m.id, m.definition.Owner.String())}
	}
	return releases.State{}
}

func (m *proxy) Record() member.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.record
}

func (m *proxy) Shown(context.Context) *release.Release { return m.Record().Release }

func (m *proxy) Planned() *kube.Plan {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.planned.Plan
}

func (m *proxy) Unverified() []kube.ObjectStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unverified
}

func (m *proxy) Assign(t member.Task) {
	m.connecting.Lock()
	defer m.connecting.Unlock()
	m.task, m.assigned = t, true
}

// Redact knows only what the worker has made of the change's description. All else that it sends is hidden already.
func (m *proxy) Redact(text string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if text == m.task.Description && m.planned.Description != "" {
		return m.planned.Description
	}
	return text
}

func (m *proxy) RedactError(err error) error { return err }
func (m *proxy) Recall(context.Context, int) {}

// User is the hub's word, since the cluster knows only the worker.
func (m *proxy) User(ctx context.Context) (string, error) {
	session, err := m.op.current(ctx)
	if err != nil {
		return "", err
	}
	return userOf(session.Caller()), nil
}

func userOf(caller releases.Caller) string { return "hub:" + caller.Person }

// Look is answered, the first time, by the look that all the share's members have had together.
func (m *proxy) Look(ctx context.Context) error {
	first := !m.looked
	m.looked = true
	if first && m.unopened != nil {
		return m.unopened
	}
	return m.call(ctx, false, func(client *rpc.Client) error {
		if first {
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.options.Wording.Error(m.firstLook)
		}
		_, err := send(ctx, m, client, stepLook, none{})
		return err
	})
}

func (m *proxy) Plan(ctx context.Context) (proposal releases.Proposal, _ error) {
	if m.task.Input != nil {
		return proposal, errors.New("a worker renders for its target, and takes no objects that are rendered already")
	}
	err := m.call(ctx, false, func(client *rpc.Client) (err error) {
		m.plannedOn.Store(client)
		proposal, err = send(ctx, m, client, stepPlan, none{})
		return err
	})
	return proposal, err
}

func (m *proxy) Save(ctx context.Context) (*kube.SavedPlan, error) {
	if client := m.plannedOn.Load(); client != nil && m.Planned() != nil {
		return send(ctx, m, client, stepSave, none{})
	}
	return nil, nil
}

func (m *proxy) Check(ctx context.Context) error {
	_, err := ask(ctx, m, stepCheck, none{})
	return err
}

func (m *proxy) Expect(ctx context.Context, e health.Expectation, timeout time.Duration) error {
	_, err := ask(ctx, m, stepExpect, expectation{e, timeout})
	return err
}

func (m *proxy) Hide(ctx context.Context, failure error) error {
	if failure == nil || m.Record().Release == nil {
		return failure
	}
	_, err := ask(ctx, m, stepHide, failure.Error())
	if err == nil {
		return errors.New("it failed, and its output is withheld")
	}
	return err
}

func (m *proxy) Running(ctx context.Context, certain bool) (bool, error) {
	return ask(ctx, m, stepRunning, certain)
}

func (m *proxy) Status(ctx context.Context) (*kube.Status, error) {
	s, err := ask(ctx, m, stepStatus, none{})
	if s.Status != nil {
		s.Status.Restored = s.Restored
	}
	return s.Status, err
}

func (m *proxy) RunOf(ctx context.Context, latest *release.Release, certain bool) (kube.RunState, error) {
	return ask(ctx, m, stepRunOf, runQuery{latest.Revision, certain})
}

func (m *proxy) Drift(ctx context.Context) (*planner.Drift, error) {
	return ask(ctx, m, stepDrift, none{})
}

func (m *proxy) Revisions(ctx context.Context) ([]release.Release, error) {
	return ask(ctx, m, stepRevisions, none{})
}

func (m *proxy) Diff(ctx context.Context, from, to int) (*kube.RevisionDiff, error) {
	return ask(ctx, m, stepDiff, [2]int{from, to})
}
