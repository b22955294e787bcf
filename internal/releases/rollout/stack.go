package rollout

import (
	"errors"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// Stack is what a coordinator needs to know of members that are many releases on each cluster.
type Stack struct {
	// Name is NAMESPACE/NAME.
	Name string
	// Homes has a member of no release for each cluster, under the cluster's name. It keeps the ledger
	// and the stack's lock if that cluster is the home, as the first is to be.
	Homes []releases.Member
	// Places goes by the members' names.
	Places map[string]Place
	// Graph orders the members where no revision does.
	Graph releases.Graph
	// Seen is the ledger by which the members were chosen, and Keeper the cluster that had it. A quiet
	// member's record does not say where the home is, so the latest ledger has the last word on that.
	Seen   *releases.Ledger
	Keeper string
}

// Place is a cluster's name, and a release's NAMESPACE/NAME.
type Place struct{ Cluster, Release string }

// history is the ledger that a new revision continues.
func (r *run) history() *releases.Ledger {
	l := r.ledger()
	if r.former == nil || l.Number() > r.former.Number() || r.Stack != nil && l.Compare(r.former) >= 0 {
		return l
	}
	return r.former
}

// inherit copies the revisions of an earlier home into a ledger.
func (r *run) inherit(l *releases.Ledger) {
	if r.former == nil || r.Stack != nil && l.Compare(r.former) >= 0 {
		return
	}
	if r.Stack != nil {
		// What is left from its last spell as the home may list members that have gone since.
		l.Revisions = slices.DeleteFunc(l.Revisions, func(own *releases.Revision) bool { return r.former.Find(own.ID) == nil && !own.Owed() })
	}
	for _, earlier := range r.former.Revisions {
		if l.Find(earlier.ID) == nil {
			l.Revisions = append(l.Revisions, earlier)
		}
	}
	slices.SortStableFunc(l.Revisions, func(a, b *releases.Revision) int { return a.Number - b.Number })
}

// upToDate refuses a change whose members, or whose quiet members' plans, another change may have outdated.
func (r *run) upToDate() error {
	if r.Stack != nil && !r.history().SameAs(r.Stack.Seen) {
		return releases.ErrOutdated
	}
	return r.asShown()
}

// involved returns the members that a change must lock. A stack leaves alone those with nothing to do.
func (r *run) involved() []*member {
	if r.Stack == nil {
		return r.members
	}
	owing, pending := r.owing(), r.ledger().Pending().ByID()
	return those(r.members, func(m *member) bool {
		state := m.State()
		return m.proposal != nil && !m.proposal.Quiet || state.Unfinished || owing[state.ID] || pending[state.ID] != nil && pending[state.ID].Owes
	})
}

// loseClusters makes each cluster lost as a whole in which one of the members is out of reach.
func (r *run) loseClusters(members ...*member) {
	if r.Stack == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	lost := map[string]error{}
	for _, m := range members {
		if errors.Is(m.lost, releases.ErrUnavailable) {
			lost[m.cluster] = m.lost
		}
	}
	for i := 0; len(lost) > 0 && i < len(r.all); i++ {
		if m := r.all[i]; m.lost == nil {
			m.lost = lost[m.cluster]
		}
	}
}

// stackPart completes the part of a stack's member, and reports whether the revision lists it.
func stackPart(part *releases.Part, m *member, change releases.Change, members map[string]releases.Part) bool {
	role := change.Roles[m.Name()]
	before, belongs := members[part.ID]
	part.Cluster, part.Release, part.Role, part.Joined = m.cluster, m.release, role, before.Joined
	part.Outside = !belongs && part.ID != ""
	writes := m.lost == nil && m.proposal != nil && !m.proposal.Quiet
	switch {
	case role == "":
		if !belongs && change.TakesOver {
			part.Joined = part.Revision
		} else if !belongs && m.proposal != nil {
			part.Joined = m.proposal.Record.Deployed
		}
	case !writes && role == releases.RoleKept:
		part.Revision, part.Digest, part.Behind = before.Revision, before.Digest, before.Behind
	case writes && m.proposal.Record.Operation == release.OperationUninstall:
		part.Role = releases.RoleRemoved
	case writes && !belongs:
		// It takes back its share of a rollout that is overtaken.
		part.Role = releases.RoleDisowned
	}
	return role == "" || belongs || writes
}

// completeDraft adds to a stack's revision its order, whose health counts, and which gates have a purpose.
func (r *run) completeDraft(draft *releases.Revision, graph releases.Graph) {
	listed, changing, busy := map[string]bool{}, map[string]map[string]bool{}, map[string]bool{}
	for _, p := range draft.Parts {
		listed[p.Release] = true
		if changing[p.Cluster] == nil {
			changing[p.Cluster] = map[string]bool{}
		}
		changing[p.Cluster][p.Release] = p.Changes()
		// A wave that is left out has proved nothing, and must keep its soak for that to be noticed.
		busy[p.Wave] = busy[p.Wave] || !p.Quiet
	}
	draft.Graph = graph.Only(listed)
	healthy := map[string]bool{}
	for _, m := range r.members {
		healthy[m.Name()] = m.proposal != nil && m.proposal.Healthy
	}
	needed, dependent := map[string]map[string]bool{}, map[string]map[string]bool{}
	for cluster, some := range changing {
		needed[cluster], dependent[cluster] = draft.Graph.Around(some)
	}
	for i, p := range draft.Parts {
		if p.Quiet && !p.Role.Leaves() {
			draft.Parts[i].Awaited, draft.Parts[i].Watched = needed[p.Cluster][p.Release], dependent[p.Cluster][p.Release] && healthy[p.Name]
		}
	}
	// A wave with nothing to change has nothing to prove. Its approval and its window still guard the waves after it.
	later := false
	for i, wave := range slices.Backward(draft.Rollout.Waves) {
		switch {
		case busy[wave.Name]:
			later = true
		case later:
			draft.Rollout.Waves[i].Soak, draft.Rollout.Waves[i].Checks = 0, nil
		default:
			draft.Rollout.Waves[i] = releases.Wave{Name: wave.Name, Lag: wave.Lag}
		}
	}
}

// recorded reports whether the ledger says already all that a draft with no writes would.
func recorded(l *releases.Ledger, draft *releases.Revision) bool {
	members, last := l.Members(), map[string]bool{}
	for current, i := l.Current(), 0; current != nil && i < len(current.Parts); i++ {
		last[current.Parts[i].ID] = true
	}
	for _, p := range draft.Parts {
		before, belongs := members[p.ID]
		// A cluster that was off the list for the last commit is behind until one has it again.
		belongs = belongs && last[p.ID]
		if p.LeftOut == "" && (!belongs || p.Role.Leaves() || before.Revision != p.Revision || before.Behind != p.Behind) {
			return false
		}
	}
	return len(draft.Parts) == 0 || l.Current() != nil && draft.Graph.Agrees(l.Current().Graph)
}
