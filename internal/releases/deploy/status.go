package deploy

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
)

// Status is how a release stands.
type Status struct {
	// Attention is set while a commit, a revert or a decision is owed, a record is damaged, or a fleet is halted or held.
	// A lone cluster has it only if the query is Certain.
	Attention bool
	Healthy   bool
	// Members is empty for an earlier fleet revision, whose parts say all that is known.
	Members []MemberStatus

	// The rest is set only with Fleet.
	Fleet *Fleet
	// Latest is the highest fleet revision, or the one that was asked for.
	Latest *releases.Revision
	// Graph is set for a stack, and has at least the releases of Members.
	Graph releases.Graph
	// Follower is set for a stack that has one, or has had.
	Follower *following.Follower
	// Next is set while Latest is pending, and Running while a process works on it.
	Next    *releases.Step
	Running bool
	// Irreversible is set if a recovery would finish the pending revision, and not revert it.
	Irreversible bool
	// Damage says what is wrong with the ledger.
	Damage string
	// NeedsRecover is set if a recovery settles the fleet, and else NeedsApply if an apply of the source mends it.
	NeedsRecover, NeedsApply bool
}

// StatusQuery says which status is wanted.
type StatusQuery struct {
	// Revision is 0 for the latest.
	Revision int
	// Certain watches a lock for as long as it lasts, if that is what it takes to tell a live process from a dead one.
	Certain bool
}

// Status never writes. Without a fleet's home, what the others have to show comes with the error.
func (d *Deployment) Status(ctx context.Context, q StatusQuery) (*Status, error) {
	if d.Direct() {
		return d.statusDirect(ctx, q)
	}
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if f == nil || err != nil && q.Revision != 0 {
		return nil, err
	}
	if q.Revision != 0 {
		r, err := f.numbered(result.Ledger, q.Revision)
		if err != nil {
			return nil, err
		} else if r != result.Ledger.Last() {
			return &Status{Fleet: &Fleet{Home: result.Home}, Latest: f.shown(ctx, result, r), Members: []MemberStatus{}}, nil
		}
	}
	status := &Status{Healthy: true}
	if err == nil {
		result, err = f.judge(ctx, status, result, q.Certain)
	}
	status.Fleet = f.standing(ctx, result)
	f.judgeMembers(ctx, status, result, err == nil)
	f.judgeRepair(status, result.Ledger)
	status.Latest = f.shown(ctx, result, status.Latest)
	if f.stack != nil {
		status.Graph = f.stack.graph
	}
	if f.stack != nil && err == nil {
		// Someone who may not read Leases still gets the rest.
		status.Follower, _ = d.Follower().Read(ctx)
	}
	present := func(m MemberStatus) bool { return m.State != StateAbsent }
	if err == nil && status.Latest == nil && status.Follower == nil && !slices.ContainsFunc(status.Members, present) {
		return nil, f.notFound()
	}
	return status, err
}

func (d *Deployment) statusDirect(ctx context.Context, q StatusQuery) (*Status, error) {
	if d.onTarget() {
		own, err := whole.Status.Do(ctx, d.target(""), whole.StatusQuery(q))
		if err != nil {
			return nil, err
		}
		own.Status.Restored = own.Restored
		members := []MemberStatus{{Member: d.member(0), Status: own.Status}}
		return &Status{Attention: own.Attention, Healthy: own.Status.Healthy, Members: members}, nil
	}
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	own, err := rel.StatusAt(ctx, q.Revision)
	if err != nil {
		return nil, err
	}
	if own.Unfinished {
		if own.Run, err = rel.RunOf(ctx, &own.Latest, q.Certain); err != nil {
			return nil, err
		} else if own.Run == "" {
			return d.statusDirect(ctx, q)
		}
	}
	status := &Status{Healthy: own.Healthy, Members: []MemberStatus{{Member: d.member(0), Status: own}}}
	switch {
	case !q.Certain || own.Run == RunRunning:
	case own.Damage != "":
		status.Attention = true
	case own.Latest.Undecided():
		status.Attention = own.Unfinished && own.Latest.Fleet.Rollout+own.Latest.Fleet.Stack == "" && !d.waitsInGoodOrder(ctx)
	default:
		status.Attention = own.Unfinished
	}
	return status, nil
}

// waitsInGoodOrder reports whether one cluster's undecided change is known to need nobody, which only its home can say.
func (d *Deployment) waitsInGoodOrder(ctx context.Context) bool {
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if err != nil {
		return false
	}
	var status Status
	_, err = f.judge(ctx, &status, result, true)
	return err == nil && !status.Attention
}

// judge tells a rollout that is at work from one that needs someone. What is owed
// for a moment, between a decision and its acknowledgement, must not page.
func (f *fleet) judge(ctx context.Context, status *Status, result *releases.Result, certain bool) (_ *releases.Result, err error) {
	unsettled := func(l *releases.Ledger) bool {
		return l.Pending() != nil && !l.Pending().Rollout.Parked || len(l.Debts()) > 0
	}
	if before := result.Ledger; unsettled(before) {
		status.Running, err = f.homes[result.Home].Running(ctx, certain)
		if err == nil && certain {
			result, err = f.coordinator.Look(ctx)
			status.Running = status.Running || result.Ledger.Serial != before.Serial && unsettled(result.Ledger)
		}
	}
	ledger := result.Ledger
	status.Latest = ledger.Last()
	status.Attention = unsettled(ledger) && !status.Running ||
		slices.ContainsFunc(ledger.Debts(), func(d releases.Debt) bool { return d.Revision != status.Latest.Number })
	if pending := ledger.Pending(); pending != nil {
		status.Next = new(pending.Rollout.Next(time.Now()))
		status.Attention = status.Attention || status.Next.Kind == releases.StepHalted
		status.Irreversible = pending.Rollout.Hold ||
			slices.ContainsFunc(f.members, func(m *slot) bool { return m.State().Irreversible })
	}
	return result, err
}

// judgeRepair finds what a fleet needs whose process has died, or whose record is damaged.
func (f *fleet) judgeRepair(status *Status, ledger *releases.Ledger) {
	if damage := f.homes[status.Fleet.Home].LedgerDamage(); damage != nil {
		status.Damage, status.Attention = damage.Error(), true
	}
	some := func(is func(*ReleaseStatus) bool) bool {
		return slices.ContainsFunc(status.Members, func(m MemberStatus) bool { return m.Status != nil && is(m.Status) })
	}
	pending := status.Latest != nil && status.Latest.Rollout != nil
	// A stack's recovery settles only its own changes, and a fleet's none of a stack's.
	own := ""
	if f.stack != nil {
		own = f.coordinator.Stack.Name
	}
	forgotten := slices.ContainsFunc(f.members, func(m *slot) bool {
		state := m.State()
		return state.Undecided() && state.Change.Rollout == "" && state.Change.Stack == own && ledger.Find(state.Change.ID) == nil
	})
	switch {
	case status.Running || pending && status.Latest.Rollout.Parked:
	case pending || forgotten || len(status.Fleet.Owed) > 0 || some(func(s *ReleaseStatus) bool { return s.Run == RunInterrupted }):
		status.NeedsRecover, status.Attention = true, true
	case status.Damage != "" || some(func(s *ReleaseStatus) bool { return s.Damage != "" }):
		status.NeedsApply = true
	}
}
