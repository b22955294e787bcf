package releases

import (
	"cmp"
	"slices"
)

// Debt is a decision that a member has not acknowledged.
type Debt struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	// Member is the part's name, and Release is set in a stack.
	Member   string `json:"-"`
	Release  string `json:"release,omitempty"`
	Revision int    `json:"revision"`
	// Owes is "commit" or "revert".
	Owes string `json:"owes"`
}

// Debts lists what members owe. A member that has gone on to a later revision
// owes only what that one asks, since it was settled first or its journal was
// taken over.
func (l *Ledger) Debts() []Debt {
	var debts []Debt
	seen := map[string]bool{}
	for _, r := range slices.Backward(l.Revisions) {
		for _, p := range r.Parts {
			if !p.Owes || seen[p.ID] {
				continue
			}
			seen[p.ID] = true
			if verdict, decided := r.Verdict(&p); decided {
				debt := Debt{ID: p.ID, Cluster: p.ClusterName(), Member: p.Name, Release: p.Release, Revision: r.Number, Owes: "revert"}
				if verdict.Commit {
					debt.Owes = "commit"
				}
				debts = append(debts, debt)
			}
		}
	}
	return debts
}

// OwesFor reports whether some member has yet to carry out the revision's verdict.
func (l *Ledger) OwesFor(r *Revision) bool {
	return slices.ContainsFunc(l.Debts(), func(d Debt) bool { return d.Revision == r.Number })
}

// Verdict is what a member that is enlisted in the revision must do.
func (r *Revision) Verdict(p *Part) (verdict Verdict, decided bool) {
	if p != nil && p.LeftOut != "" {
		return Verdict{Cause: "The fleet went on without this cluster: " + p.LeftOut}, true
	}
	// A cluster that was never reached is listed without an ID, and may have stopped while it caught up.
	if p == nil && r.Status == StatusCommitted && slices.ContainsFunc(r.Parts, func(p Part) bool { return p.LeftOut != "" }) {
		return Verdict{Cause: "It did not finish catching up."}, true
	}
	verdict = Verdict{Commit: r.Status == StatusCommitted, Cause: cmp.Or(r.Cause, "The fleet's change was aborted."), AbortedBy: r.AbortedBy}
	return verdict, r.Status != StatusPending
}

// Acknowledge strikes off the settled members' debts, as far as they were
// decided in the ledger that the members were settled by. It returns the latest
// revision that this changes, if any.
func (l *Ledger) Acknowledge(by *Ledger, settled map[string]bool) (changed *Revision) {
	for _, r := range l.Revisions {
		known := by.Find(r.ID)
		for i := 0; known != nil && i < min(len(r.Parts), len(known.Parts)); i++ {
			if _, decided := known.Verdict(&known.Parts[i]); decided && r.Parts[i].Owes && settled[r.Parts[i].ID] {
				r.Parts[i].Owes, changed = false, r
			}
		}
	}
	return changed
}
