package remote

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/release"
)

// session is the worker's end of one connection. It does not trust the coordinator to take the steps in a sound order.
type session struct {
	Visit
	agent  *Agent
	server *rpc.Server

	// whole is shared by the steps of single members, and taken by the calls that concern them all.
	whole  sync.RWMutex
	local  *local
	served []*served
	home   served
	ledger ledger
}

// served is a member, and what its coordinator has been told of it.
type served struct {
	member.Member
	turn        sync.Mutex
	description string
	// tasked is set once it can plan, planned once it can be enlisted, and unread while it can only be looked at.
	tasked, planned, locked bool
	unread                  error

	state  *releases.State
	record *member.Record
	plan   *kube.Plan
}

var errOrder = errors.New("the coordinator's steps are out of order")

func (s *session) handle() {
	callOpen.Handle(s.server, s.open)
	callSetUp.Handle(s.server, s.setUp)
	callLoad.Handle(s.server, s.load)
	callSwap.Handle(s.server, s.swap)
	callReconcile.Handle(s.server, s.reconcile)
	s.handleReads()
	s.handleChanges()
	s.handleProbes()
}

func (s *session) open(ctx context.Context, in scope) (opened, error) {
	s.whole.Lock()
	defer s.whole.Unlock()
	if s.local != nil {
		return opened{}, errOrder
	}
	l, ledger, err := s.agent.open(ctx, in, s.Intent.Subject)
	if err != nil {
		return opened{}, err
	}
	s.local = l
	if !in.Stack {
		return opened{}, nil
	}
	return opened{l.share.ID(), s.sent(ctx, ledger), s.agent.latestReports(s.Intent.Subject)}, nil
}

func (s *session) setUp(ctx context.Context, in setUp) (views []*view, _ error) {
	s.whole.Lock()
	defer s.whole.Unlock()
	if s.local == nil || in.Tasks != nil && s.Intent.Verb.Access() < releases.AccessPlan {
		return nil, errOrder
	}
	if in.Members != nil {
		if err := s.local.add(in.KnownAs, in.Members, func(i int) kube.Progress { return notices{s.server, i} }); err != nil {
			return nil, err
		}
		for _, m := range s.local.members {
			s.served = append(s.served, &served{Member: m})
		}
	}
	if in.Tasks != nil {
		if err := s.local.assign(ctx, in.Tasks, s.Blobs, notices{s.server, 0}.Note); err != nil {
			return nil, err
		}
		for i, t := range in.Tasks {
			s.served[i].tasked, s.served[i].description = t.Action != "", t.Description
		}
	}
	if in.Members == nil {
		return nil, nil
	}
	views = make([]*view, len(s.served))
	var looks sync.WaitGroup
	for i, m := range s.served {
		looks.Go(func() {
			err := m.look(ctx)
			views[i] = s.view(ctx, m, err)
			views[i].Failure = rpc.ErrorOf(m.RedactError(err))
		})
	}
	looks.Wait()
	return views, nil
}

// ErrUnit refuses the release of a unit, which has the unit's own rights.
var ErrUnit = errors.New("it is a unit's release; use the unit's own commands")

func (m *served) look(ctx context.Context) error {
	m.unread = m.Look(ctx)
	if m.isUnit() {
		m.unread = ErrUnit
	}
	return m.unread
}

func (m *served) isUnit() bool {
	r := m.Record()
	return r.Release != nil && r.Source.Type == "unit"
}

// view has what has changed since the last.
func (s *session) view(ctx context.Context, m *served, failure error) *view {
	v := &view{Unverified: m.Unverified()}
	if m.isUnit() {
		return v
	}
	for i, o := range v.Unverified {
		v.Unverified[i].Message = m.Redact(o.Message)
	}
	if state := m.State(); m.state == nil || !reflect.DeepEqual(state, *m.state) {
		v.State, m.state = &state, &state
	}
	if record := m.Record(); m.record == nil || !reflect.DeepEqual(record, *m.record) {
		// A cluster that has not answered must not hold the answer up.
		reading, end := context.WithCancel(ctx)
		if errors.Is(failure, releases.ErrUnavailable) {
			end()
		}
		m.record, v.Record = &record, new(record)
		v.Record.Release = m.Shown(reading)
		end()
	}
	if plan := m.Planned(); plan != m.plan {
		m.plan, v.Planned = plan, &planned{Plan: plan}
		if plan != nil {
			v.Planned.Facts, v.Planned.Description = plan.Facts(!s.local.scope.Stack), s.local.redact(m.description)
		}
	}
	return v
}

func (s *session) reconcile(ctx context.Context, _ none) (out reconciled, err error) {
	s.whole.Lock()
	defer s.whole.Unlock()
	if s.local == nil {
		return out, errOrder
	}
	out.Claims, err = s.local.share.Reconcile(ctx)
	for _, m := range s.served {
		m.planned = m.planned && err == nil && len(out.Claims) == 0
		out.Views = append(out.Views, s.view(ctx, m, err))
	}
	return out, err
}

// How a step is taken.
type manner int

const (
	// inTurn is after the member's last step, and once it has been looked at.
	inTurn manner = iota
	// atOnce is beside the member's other steps.
	atOnce
	// always is in turn, even after a look that has failed.
	always
)

// onMember handles a step. If onHome is set, it takes that step for a stack's home.
func onMember[In, Out any](
	s *session, st step[In, Out], how manner, do func(context.Context, *served, In) (Out, error),
	onHome func(context.Context, member.Home, In) (Out, error),
) {
	st.Handle(s.server, func(ctx context.Context, r request[In]) (a answer[Out], err error) {
		s.whole.RLock()
		defer s.whole.RUnlock()
		if r.Member == home && onHome != nil && s.local != nil && s.local.scope.Stack {
			s.home.turn.Lock()
			defer s.home.turn.Unlock()
			a.Out, err = onHome(ctx, s.local.share.Home(), r.In)
			return a, err
		} else if r.Member < 0 || r.Member >= len(s.served) {
			return a, errOrder
		}
		m := s.served[r.Member]
		if how == atOnce {
			a.Out, err = do(ctx, m, r.In)
			return a, m.RedactError(err)
		}
		m.turn.Lock()
		defer m.turn.Unlock()
		if err = m.unread; err == nil || how == always {
			a.Out, err = do(ctx, m, r.In)
		}
		a.View = s.view(ctx, m, err)
		return a, m.RedactError(err)
	})
}

func (s *session) handleReads() {
	onMember(s, stepLook, always, func(ctx context.Context, m *served, _ none) (none, error) { return none{}, m.look(ctx) },
		func(ctx context.Context, h member.Home, _ none) (none, error) { return none{}, h.Look(ctx) })
	onMember(s, stepRunning, always, func(ctx context.Context, m *served, certain bool) (bool, error) { return m.Running(ctx, certain) },
		func(ctx context.Context, h member.Home, certain bool) (bool, error) { return h.Running(ctx, certain) })
	onMember(s, stepStatus, inTurn, func(ctx context.Context, m *served, _ none) (status, error) {
		own, err := m.Status(ctx)
		if own == nil {
			return status{}, err
		}
		return status{own, own.Restored}, err
	}, nil)
	onMember(s, stepRunOf, inTurn, func(ctx context.Context, m *served, q runQuery) (kube.RunState, error) {
		return m.RunOf(ctx, &release.Release{Revision: q.Revision}, q.Certain)
	}, nil)
	onMember(s, stepDrift, inTurn, func(ctx context.Context, m *served, _ none) (*planner.Drift, error) { return m.Drift(ctx) }, nil)
	onMember(s, stepRevisions, inTurn, func(ctx context.Context, m *served, _ none) ([]release.Release, error) {
		return m.Revisions(ctx)
	}, nil)
	onMember(s, stepDiff, inTurn, func(ctx context.Context, m *served, between [2]int) (*kube.RevisionDiff, error) {
		return m.Diff(ctx, between[0], between[1])
	}, nil)
	onMember(s, stepPlan, inTurn, func(ctx context.Context, m *served, _ none) (releases.Proposal, error) {
		if !m.tasked {
			return releases.Proposal{}, errOrder
		}
		p, err := m.Plan(ctx)
		m.planned = err == nil && !p.Quiet
		// The rest of a summary may quote a secret, or confirm a guess at one.
		r := p.Record
		p.Record = release.Release{Revision: r.Revision, Operation: r.Operation, Deployed: r.Deployed, Source: r.Source, Manifest: r.Manifest,
			RenderedDigest: rollout.ShortDigest(r.RenderedDigest)}
		return p, err
	}, nil)
	onMember(s, stepSave, inTurn, func(ctx context.Context, m *served, _ none) (*kube.SavedPlan, error) {
		// The plan is sent again, as it may get a warning.
		m.plan = nil
		return m.Save(ctx)
	}, nil)
}

func (s *session) handleChanges() {
	onMember(s, stepLock, inTurn, func(ctx context.Context, m *served, _ none) (_ none, err error) {
		if !m.locked {
			err = m.Lock(ctx)
			m.locked, m.planned = err == nil, false
		}
		return none{}, err
	}, func(ctx context.Context, h member.Home, _ none) (_ none, err error) {
		if !s.home.locked {
			err = h.Lock(ctx)
			s.home.locked = err == nil
		}
		return none{}, err
	})
	onMember(s, stepUnlock, always, func(_ context.Context, m *served, hurry bool) (none, error) {
		m.Unlock(hurry)
		m.locked = false
		return none{}, nil
	}, func(_ context.Context, h member.Home, hurry bool) (none, error) {
		h.Unlock(hurry)
		s.home.locked = false
		return none{}, nil
	})
	// The end of the connection cuts neither an enlisting short, nor a verdict that is being carried out.
	onMember(s, stepEnlist, inTurn, func(ctx context.Context, m *served, change release.FleetChange) (none, error) {
		if !m.locked || !m.planned {
			return none{}, errOrder
		}
		m.planned = false
		return none{}, m.Enlist(context.WithoutCancel(ctx), change)
	}, nil)
	onMember(s, stepSettle, inTurn, func(ctx context.Context, m *served, verdict releases.Verdict) (none, error) {
		return none{}, m.Settle(context.WithoutCancel(ctx), verdict)
	}, nil)
	onMember(s, stepStage, inTurn, func(ctx context.Context, m *served, _ none) (none, error) {
		if !m.locked && m.State().Undecided() {
			return none{}, errOrder
		}
		return none{}, m.Stage(ctx)
	}, nil)
	onMember(s, stepCheck, inTurn, func(ctx context.Context, m *served, _ none) (none, error) { return none{}, m.Check(ctx) }, nil)
	onMember(s, stepExpect, atOnce, func(ctx context.Context, m *served, e expectation) (none, error) {
		return none{}, m.Expect(ctx, e.Expectation, e.Timeout)
	}, nil)
	onMember(s, stepHide, atOnce, func(ctx context.Context, m *served, text string) (none, error) {
		return none{}, m.Hide(ctx, errors.New(text))
	}, nil)
}

// close comes after the last step. It frees the home last, since a rival starts there.
func (s *session) close() {
	var unlocks sync.WaitGroup
	for _, m := range s.served {
		if m.locked {
			unlocks.Go(func() { m.Unlock(false) })
		}
	}
	unlocks.Wait()
	if s.home.locked {
		s.local.share.Home().Unlock(false)
	}
	s.local.close()
}

// notices implements [kube.Progress] for one member.
type notices struct {
	server *rpc.Server
	member int
}

func (n notices) Event(e release.Event) {
	n.server.Notify("progress", progress{Member: n.member, Event: &e})
}
func (n notices) Note(text string) {
	n.server.Notify("progress", progress{Member: n.member, Text: text})
}

func (n notices) Waiting(pending int, example string) {
	n.server.Notify("progress", progress{Member: n.member, Waiting: &pending, Text: example})
}
