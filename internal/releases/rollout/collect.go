package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// owing holds the IDs of the members with a debt.
func (r *run) owing() map[string]bool {
	ids := map[string]bool{}
	for _, debt := range r.ledger().Debts() {
		ids[debt.ID] = true
	}
	return ids
}

// collect settles the locked members as the ledger says, and strikes off their debts. What fails is in the
// result. If it is patient, a release is not uninstalled while one that needs it has anything left to prune.
func (r *run) collect(ctx context.Context, patient bool) {
	ctx = context.WithoutCancel(ctx)
	ledger, owing := r.ledger(), r.owing()
	// By the time that this run next reads the ledger, others may have trimmed it.
	r.result.Revision = cmp.Or(ledger.Find(r.id), r.result.Revision)
	parts := map[string]map[string]*releases.Part{}
	for _, revision := range ledger.Revisions {
		parts[revision.ID] = revision.ByID()
	}
	settled := map[string]bool{}
	partial := r.partlyHeld(ledger)
	due := those(r.members, func(m *member) bool { return (m.State().Unfinished || owing[m.State().ID]) && !partial[m.clusterID()] })
	able := map[*member]bool{}
	for _, m := range r.where(func(m *member) bool { return m.locked }) {
		able[m] = true
	}
	o := order{graphs: graphsOf(ledger, due), reverse: true, waits: true}
	settle := func(m *member, blocked bool) error {
		if !able[m] {
			return errSkipped
		}
		state := m.State()
		var verdict releases.Verdict
		if state.Undecided() {
			var decided bool
			revision := ledger.Find(state.Change.ID)
			if state.Change.Home != r.home.State().ID {
				return &UnknownError{Change: *state.Change, Reason: "is not the home of this fleet"}
			} else if revision == nil {
				return &UnknownError{Change: *state.Change, Reason: "has no record of it", Forgotten: true}
			} else if verdict, decided = revision.Verdict(parts[revision.ID][state.ID]); !decided {
				return nil
			} else if verdict.Commit && blocked && patient && parts[revision.ID][state.ID].Role == releases.RoleRemoved {
				return errors.New("it is uninstalled once the releases that need it have settled")
			}
		}
		if r.isLost(m) {
			return m.lost
		}
		verdict.Presumed = r.result.Unrecorded
		err := r.settle(ctx, m, verdict)
		if errors.Is(err, releases.ErrUnavailable) {
			r.lose(m, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		settled[state.ID] = err == nil
		return err
	}
	r.result.Unsettled, _ = errors.AsType[releases.Failures](o.each(due, settle))
	r.revertAgain(due, o.graphs, settle)

	local := ledger.Clone()
	last := local.Acknowledge(ledger, settled)
	if last == nil {
		return
	} else if last.ID != r.id {
		r.result.Recovered = last
	}
	if r.result.Unrecorded || r.update(ctx, func(l *releases.Ledger) error {
		if l.Acknowledge(ledger, settled) == nil {
			return errSame
		}
		return nil
	}) != nil {
		r.latest, r.result.Unrecorded = local, true
	}
}

// partlyHeld returns the IDs of a stack's clusters in which this run cannot get at every member with a debt, and so
// could not keep their order. A member that answers, and refuses, does not hold up the others.
func (r *run) partlyHeld(ledger *releases.Ledger) map[string]bool {
	held, partial := map[string]bool{}, map[string]bool{}
	for _, m := range r.members {
		held[m.State().ID] = (m.locked || m.lost != nil) && !errors.Is(m.lost, releases.ErrUnavailable)
	}
	for _, debt := range ledger.Debts() {
		if debt.Release != "" && !held[debt.ID] {
			partial[releases.Part{ID: debt.ID, Release: debt.Release}.ClusterID()] = true
		}
	}
	return partial
}

// graphsOf orders each cluster's members as the revisions do that they have yet to settle. A cluster that was left
// out, or out of reach, may be at another revision than the rest.
func graphsOf(ledger *releases.Ledger, members []*member) map[string]releases.Graph {
	clusters := map[string]map[string]bool{}
	for _, m := range members {
		if state := m.State(); state.Unfinished && state.Change != nil {
			if clusters[state.Change.ID] == nil {
				clusters[state.Change.ID] = map[string]bool{}
			}
			clusters[state.Change.ID][m.cluster] = true
		}
	}
	graphs := map[string]releases.Graph{}
	for _, revision := range slices.Backward(ledger.Revisions) {
		for cluster := range clusters[revision.ID] {
			if later := graphs[cluster]; later != nil {
				graphs[cluster] = later.With(revision.Graph)
			} else {
				graphs[cluster] = revision.Graph
			}
		}
	}
	return graphs
}

// revertAgain gives a second try to the reverts that may have been refused by a schema or a webhook
// which another release has since reverted.
func (r *run) revertAgain(due []*member, graphs map[string]releases.Graph, settle func(*member, bool) error) {
	if r.Stack == nil {
		return
	}
	owed := map[string]bool{}
	for _, f := range r.result.Unsettled {
		owed[f.Cluster] = errors.Is(f.Err, release.ErrOwed)
	}
	again := those(due, func(m *member) bool {
		owed[m.Name()] = owed[m.Name()] && m.State().Phase == releases.Aborted
		return owed[m.Name()]
	})
	still, _ := errors.AsType[releases.Failures](order{graphs: graphs, waits: true}.each(again, settle))
	r.result.Unsettled = append(slices.DeleteFunc(r.result.Unsettled, func(f releases.Failure) bool { return owed[f.Cluster] }), still...)
}

func (r *run) settle(ctx context.Context, m *member, verdict releases.Verdict) error {
	// A stack's revert may take a second try.
	undecided, done := m.State().Undecided() || r.Stack != nil && m.State().Unfinished && m.State().Phase == releases.Aborted, EventCommitted
	if undecided && !verdict.Commit {
		done = EventReverted
		r.emit(Event{Kind: EventReverting, Cluster: m.Name()})
	}
	err := m.Settle(ctx, verdict)
	if err != nil {
		r.emit(Event{Kind: EventOwes, Cluster: m.Name(), Text: err.Error()})
	} else if undecided {
		r.emit(Event{Kind: done, Cluster: m.Name()})
	}
	return err
}

// clear is collect before a new change, which may take over what a member could
// not revert or prune, and may tolerate one that is lost.
func (r *run) clear(ctx context.Context) error {
	r.collect(ctx, false)
	blocking := slices.DeleteFunc(r.result.Unsettled, func(f releases.Failure) bool {
		return errors.Is(f.Err, release.ErrOwed) || errors.Is(f.Err, releases.ErrUnavailable)
	})
	r.result.Unsettled = nil
	if r.result.Unrecorded {
		return fmt.Errorf("the home, %s, did not answer", r.home.Name())
	}
	return blocking.OrNil()
}
