package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// MemberStatus is how one member stands. A lone cluster has only Status.
type MemberStatus struct {
	Member
	Wave  string `json:"wave"`
	State string `json:"state"`
	// FleetRevision is the last commit that the cluster had a part in.
	FleetRevision int            `json:"fleetRevision,omitempty"`
	Status        *ReleaseStatus `json:"status,omitempty"`
	Error         string         `json:"error,omitempty"`
	// CatchUp says what becomes of a target's member that is behind, if not that the next apply catches it up.
	CatchUp string `json:"catchUp,omitempty"`
	// Leaving marks a stack's member that its file no longer has.
	Leaving bool `json:"leaving,omitempty"`
}

// Some of the states of a member.
const (
	StateDamaged   = "damaged"
	StateCurrent   = "current"
	StateAbsent    = "not installed"
	StateHeld      = "held"
	StateAlone     = "changed alone"
	StateBehind    = "behind"
	StateNotJoined = "not joined"
)

func (f *fleet) judgeMembers(ctx context.Context, status *Status, result *releases.Result, homeAnswers bool) {
	status.Members = make([]MemberStatus, len(f.members))
	errs := f.onAnswering(result, func(i int, m *slot) (err error) {
		if m.Record().Release != nil && f.concerns(i) {
			status.Members[i].Status, err = m.Status(ctx)
		}
		// A change to this cluster alone is not covered by the home's lock.
		if own := status.Members[i].Status; err == nil && own != nil && own.Unfinished && !own.Latest.Undecided() {
			own.Run, err = m.RunOf(ctx, &own.Latest, false)
		}
		return err
	})
	// A cluster that does not answer is known only by its name.
	commits, parts, debts := map[string]int{}, map[string]releases.Part{}, map[string]releases.Debt{}
	for _, revision := range result.Ledger.Revisions {
		for _, p := range revision.Parts {
			if revision.Status == releases.StatusCommitted && p.LeftOut == "" {
				commits[p.ID], commits[p.Name], parts[p.ID] = revision.Number, revision.Number, p
			}
		}
	}
	for _, debt := range status.Fleet.Owed {
		debts[debt.ID], debts[debt.Cluster] = debt, debt
	}
	committed, leftOut, failed := 0, map[string]bool{}, map[string]releases.Report{}
	present, lagging := map[string]bool{}, status.Fleet.Committed.Lagging()
	if last := status.Fleet.Committed; last != nil {
		committed = last.Number
		for _, p := range last.Parts {
			leftOut[p.Name] = p.LeftOut != "" && p.Role == ""
			present[p.ID], present[p.Name] = true, true
		}
		for _, report := range f.coordinator.Reports {
			if report.Failed == last.ID {
				failed[report.Cluster] = report
			}
		}
	}
	for i, m := range f.members {
		c, key := &status.Members[i], cmp.Or(m.State().ID, m.Name())
		c.Member, c.Wave, c.FleetRevision, c.Error = f.places[i], f.file.WaveOf[f.places[i].Cluster], commits[key], textOf(errs[i])
		latest, state := m.Record(), m.State()
		if !f.concerns(i) {
			continue
		}
		behind, belongs := c.FleetRevision < committed, true
		if f.stack != nil {
			part, listed := f.stack.belongs[state.ID]
			// A commit has a part for each member of its clusters, so one without was off the list then.
			behind = part.Behind || !listed && leftOut[m.Name()] || listed && !present[m.Name()] && !present[state.ID]
			belongs, c.Leaving = listed, f.stack.places[i].wanted == nil
		}
		// Its own record may know of a commit that went with another home.
		if state.Phase == releases.Committed {
			c.FleetRevision = max(c.FleetRevision, state.Change.Revision)
		}
		switch debt, owes := debts[key]; {
		case owes:
			c.State = "owes its " + debt.Owes
		case behind && !state.Undecided():
			c.State = StateBehind
			switch report, tried := failed[c.Cluster]; {
			case tried && report.Waits:
				c.CatchUp = "it waits to catch up: " + report.Cause
			case tried:
				c.CatchUp = "its worker could not catch up, and the next apply tries again: " + report.Cause
				status.Attention = true
			case !m.remote || !lagging[c.Cluster]:
			case errors.Is(errs[i], releases.ErrUnavailable):
				c.CatchUp = "it catches up when its worker is back"
			case status.Fleet.Pending != nil:
				c.CatchUp = "it catches up when the rollout has ended"
			}
		case errs[i] != nil:
			c.State = "unknown"
		case c.Status != nil && c.Status.Damage != "":
			c.State, status.Attention = StateDamaged, true
		case state.Phase == releases.Staged:
			c.State = "in place, undecided"
		case state.Undecided() && latest.Written:
			c.State = "partly in place"
		case state.Undecided():
			c.State = "waiting"
		case state.Unfinished:
			c.State, status.Attention = "unfinished", status.Attention || c.Status.Run == RunInterrupted
		case !latest.Installed:
			c.State = StateAbsent
		case latest.Held():
			c.State, status.Attention = StateHeld, true
		case !belongs && homeAnswers:
			c.State = StateNotJoined
		case !homeAnswers || committed == 0:
			c.State = "deployed"
		case latest.Deployed != parts[key].Revision:
			c.State = StateAlone
		default:
			c.State = StateCurrent
		}
		status.Healthy = status.Healthy && c.Status != nil && c.Status.Healthy
	}
	status.Members = slices.DeleteFunc(status.Members, func(m MemberStatus) bool { return m.State == "" })
}
