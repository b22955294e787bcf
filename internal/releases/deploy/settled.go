package deploy

import (
	"context"
	"errors"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// rereadSettled reads the records of the clusters that another process has settled, since only
// they say what a revert or a prune has left.
func (f *fleet) rereadSettled(ctx context.Context, result *releases.Result) {
	parts, lost := result.Revision.ByID(), byCluster(result.Lost)
	var reads sync.WaitGroup
	for _, m := range f.members {
		if !result.Quiet && lost[m.Name()] == nil && settledUnseen(m, parts[m.State().ID], result.Revision) {
			reads.Go(func() { _ = m.Look(ctx) })
		}
	}
	reads.Wait()
}

// settledUnseen reports a part that has carried out its decision since its member was read.
func settledUnseen(m *slot, part *releases.Part, revision *releases.Revision) bool {
	if part == nil || part.Quiet || part.Owes || part.LeftOut != "" ||
		revision.Status != releases.StatusCommitted && revision.Status != releases.StatusAborted {
		return false
	}
	return !m.Record().PartOf(revision) || m.Record().Unfinished
}

// lastHookFailures has the hooks that failed after an uninstall. They fail the command, as on one
// cluster, though nothing can be reverted and nothing is owed.
func (f *fleet) lastHookFailures(result *releases.Result) (failures releases.Failures) {
	for _, m := range f.members {
		if latest := m.Record(); tookPart(m, result) && latest.Status == release.StatusUninstalled && latest.Cause != "" {
			failures = append(failures, releases.Failure{Cluster: m.Name(), Err: errors.New(latest.Cause)})
		}
	}
	return failures
}

// unreadParts names the settled parts whose clusters this deployment lacks, or last read as undecided.
func (f *fleet) unreadParts(revision *releases.Revision) (names []string) {
	read := map[string]bool{}
	for _, m := range f.members {
		read[m.State().ID] = !m.Record().PartOf(revision) || !m.Record().Undecided()
	}
	for _, part := range revision.Parts {
		if !part.Quiet && !part.Owes && part.LeftOut == "" && !read[part.ID] {
			names = append(names, part.Name)
		}
	}
	return names
}

func tookPart(m *slot, result *releases.Result) bool {
	return m.Record().PartOf(result.Revision) || m.Record().PartOf(result.Recovered)
}

// revert judges the members' records after an abort.
func (f *fleet) revert(result *releases.Result) *Revert {
	current := result.Ledger.Current()
	parts := current.ByID()
	r := &Revert{Unread: f.unreadParts(result.Revision)}
	r.Level = len(r.Unread) == 0 && current != nil && current.Operation != release.OperationUninstall
	leftovers := false
	for _, m := range f.members {
		latest, part := m.Record(), parts[m.State().ID]
		ours := latest.PartOf(result.Revision)
		switch {
		case ours && latest.Held() && latest.Mended:
			r.Damaged = append(r.Damaged, m.Name())
		case ours && latest.Held():
			r.Irreversible = append(r.Irreversible, m.Name())
		case f.stack != nil && (part == nil || part.Role.Leaves()) && (!ours || latest.Restored()):
			// It is as it was, which is outside the stack.
		case ours && latest.Reverted && !latest.Restored(),
			latest.Release == nil || part == nil || part.LeftOut != "" || part.Revision != latest.Deployed:
			r.Level = false
		}
		leftovers = leftovers || ours && len(latest.Leftovers) > 0
	}
	r.Whole = !leftovers && len(result.Ledger.Debts())+len(r.Unread)+len(r.Damaged)+len(r.Irreversible) == 0
	return r
}
