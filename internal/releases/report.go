package releases

import (
	"errors"
	"maps"
	"slices"
)

// Report is what a worker has done in a cluster while no coordinator was there. Whoever next writes the ledger records it.
type Report struct {
	// Cluster is the target's name, by the hub's word.
	Cluster string `json:"-"`
	// Settled has the IDs of the members that have carried out a verdict, by the ID of its revision.
	Settled map[string][]string `json:"settled,omitempty"`
	// CaughtUp is the ID of the committed revision that the cluster now has, and Parts are its share in that.
	CaughtUp string `json:"caughtUp,omitempty"`
	Parts    []Part `json:"parts,omitempty"`
	// Failed is the ID of the revision that it could not catch up to, and Cause says why.
	Failed string `json:"failed,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// Waits is set if the worker tries again by itself, as it does at a freeze, a closed window or a lock.
	Waits bool `json:"waits,omitempty"`
}

// Defers reports whether an order that has ended with this error stays due.
func Defers(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrLocked) || errors.Is(err, ErrFrozen)
}

// With returns a copy of the ledger that has what the reports say, or the ledger itself if it has all that already.
func (l *Ledger) With(reports []Report) *Ledger {
	if len(reports) == 0 || len(l.Revisions) == 0 {
		return l
	}
	byCluster := map[string][]Report{}
	for _, report := range reports {
		byCluster[report.Cluster] = append(byCluster[report.Cluster], report)
	}
	copied, changed := l.Clone(), false
	for _, r := range copied.Revisions {
		changed = r.take(byCluster) || changed
	}
	if !changed {
		return l
	}
	return copied
}

func (r *Revision) take(reports map[string][]Report) (changed bool) {
	caughtUp := map[string]Report{}
	for i, p := range r.Parts {
		for _, report := range reports[p.ClusterName()] {
			if _, decided := r.Verdict(&p); decided && p.Owes && slices.Contains(report.Settled[r.ID], p.ID) {
				r.Parts[i].Owes, changed = false, true
			}
			// A later report of the same revision has found nothing left to do.
			if _, has := caughtUp[report.Cluster]; !has && r.Status == StatusCommitted && p.LeftOut != "" && report.CaughtUp == r.ID {
				caughtUp[report.Cluster] = report
			}
		}
	}
	if len(caughtUp) == 0 {
		return changed
	}
	// A worker has no say about any cluster but its own.
	names, places := map[string]string{}, map[[2]string]int{}
	for i, p := range r.Parts {
		names[p.ClusterID()], places[[2]string{p.ClusterName(), p.Release}] = p.ClusterName(), i
	}
	for _, cluster := range slices.Sorted(maps.Keys(caughtUp)) {
		for _, p := range caughtUp[cluster].Parts {
			i, listed := places[[2]string{cluster, p.Release}]
			switch other, known := names[p.ClusterID()]; {
			case p.ID == "" || p.ClusterName() != cluster || p.LeftOut != "" || p.Owes || known && other != cluster:
			case !listed && p.Release != "":
				p.Target = true
				r.Parts, changed = append(r.Parts, p), true
			case listed && r.Parts[i].LeftOut != "":
				p.Name, p.Wave, p.Target, p.Wanted = r.Parts[i].Name, r.Parts[i].Wave, true, r.Parts[i].Wanted
				r.Parts[i], changed = p, true
			}
		}
	}
	return changed
}
