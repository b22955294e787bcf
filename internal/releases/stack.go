package releases

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Role is what a stack's revision does with a member, if not to give it a source.
type Role string

// The roles. A member with either of the last two has left the stack once the revision is committed.
const (
	// RoleKept is a member that the change is not about.
	RoleKept Role = "kept"
	// RoleRemoved is uninstalled, and RoleDisowned is left running.
	RoleRemoved  Role = "removed"
	RoleDisowned Role = "disowned"
)

// Leaves reports a role that ends a membership.
func (r Role) Leaves() bool { return r == RoleRemoved || r == RoleDisowned }

// ErrOutdated refuses a stack's change whose members were chosen from a ledger that has moved on.
var ErrOutdated = errors.New("another change to the stack came first")

// MemberID is that of a stack's release, given as NAMESPACE/NAME, in a cluster. It is empty if the cluster's is unknown.
func MemberID(cluster, release string) string {
	if cluster == "" {
		return ""
	}
	return cluster + "/" + release
}

// ClusterID is the ID of the part's cluster.
func (p Part) ClusterID() string {
	if p.Release == "" {
		return p.ID
	}
	return strings.TrimSuffix(p.ID, "/"+p.Release)
}

// ClusterName is what the revision's author called the part's cluster.
func (p Part) ClusterName() string { return cmp.Or(p.Cluster, p.Name) }

// Changes reports a part that is staged in its wave.
func (p Part) Changes() bool { return !p.Quiet && p.LeftOut == "" && p.Role != RoleRemoved }

// endsOutside reports a part whose member is not the stack's once the revision is committed.
func (p Part) endsOutside() bool {
	if p.LeftOut != "" {
		return p.Role == RoleDisowned || p.Outside
	}
	return p.Role.Leaves()
}

// strikeOff takes the members that the revision lets go out of a set, and reports whether there were any.
func (r *Revision) strikeOff(members map[string]bool) (struck bool) {
	for i := 0; r.Status == StatusCommitted && len(members) > 0 && i < len(r.Parts); i++ {
		if p := r.Parts[i]; members[p.ID] && p.endsOutside() {
			delete(members, p.ID)
			struck = true
		}
	}
	return struck
}

// Members returns the stack's members by ID, each with its last committed part. It includes those of
// clusters that are no longer listed, for as long as a revision remembers them.
func (l *Ledger) Members() map[string]Part {
	members := map[string]Part{}
	for _, r := range l.Revisions {
		for i := 0; r.Status == StatusCommitted && i < len(r.Parts); i++ {
			switch p := r.Parts[i]; {
			case p.ID == "":
			case p.endsOutside():
				delete(members, p.ID)
			case p.LeftOut != "":
				before := members[p.ID]
				p.Revision, p.Digest, p.Behind = before.Revision, before.Digest, true
				if p.Role == RoleKept && before.Role == RoleRemoved {
					// It is still to be uninstalled.
					p.Role = RoleRemoved
				}
				members[p.ID] = p
			default:
				members[p.ID] = p
			}
		}
	}
	return members
}

// DisownedSince returns the IDs of the members that were let go after a revision, and have not joined again.
func (l *Ledger) DisownedSince(number int) map[string]bool {
	disowned := map[string]bool{}
	for _, r := range l.Revisions {
		for i := 0; r.Status == StatusCommitted && r.Number > number && i < len(r.Parts); i++ {
			if p := r.Parts[i]; p.LeftOut == "" || p.Role == RoleDisowned {
				disowned[p.ID] = p.Role == RoleDisowned
			}
		}
	}
	return disowned
}

// Compare orders the ledgers that a stack's homes have kept, with the one to be continued last.
// Where two changes have raced at different homes, a commit counts for more than an attempt.
func (l *Ledger) Compare(other *Ledger) int {
	committed := func(l *Ledger) int { return cmp.Or(l.Current(), &Revision{}).Number }
	return cmp.Or(l.Number()-other.Number(), committed(l)-committed(other))
}

// Recall returns the ledger that is to be continued, and the revisions whose members a run must have, newest first:
// its own, and those of the others that are not settled.
func Recall(ledgers []*Ledger) (latest *Ledger, revisions []*Revision) {
	latest = slices.MaxFunc(ledgers, (*Ledger).Compare)
	for _, l := range ledgers {
		for _, r := range l.Revisions {
			if l != latest && (r.Owed() || r.Status == StatusPending) {
				revisions = append(revisions, r)
			}
		}
	}
	revisions = append(revisions, latest.Revisions...)
	slices.Reverse(revisions)
	return latest, revisions
}

// SameAs reports whether two readings of a ledger have the same last revision, and the same last commit.
func (l *Ledger) SameAs(other *Ledger) bool {
	same := func(a, b *Revision) bool { return (a == nil) == (b == nil) && (a == nil || a.ID == b.ID) }
	return same(l.Last(), other.Last()) && same(l.Current(), other.Current())
}

// differsFrom reports another part of the member that has other objects. One that a catch-up has reported has no true digest.
func (p Part) differsFrom(other *Part) bool {
	return p.Digest != other.Digest && (p.Revision != other.Revision || p.Revision == 0)
}

// runsOther reports whether a rollback from the current revision to r would change any cluster that both have.
func (l *Ledger) runsOther(r, current *Revision) bool {
	now, then := current.ByID(), r.ByID()
	if toldOther(r, current) {
		return true
	} else if len(current.Graph)+len(r.Graph) == 0 {
		return slices.ContainsFunc(r.Parts, func(p Part) bool {
			return p.LeftOut == "" && p.Digest != "" && now[p.ID] != nil && now[p.ID].LeftOut == "" && p.differsFrom(now[p.ID])
		})
	}
	shared, disowned := r.Clusters(), l.DisownedSince(r.Number)
	listed := current.Clusters()
	runs := func(p *Part) bool { return p != nil && !p.Role.Leaves() }
	return slices.ContainsFunc(slices.Concat(r.Parts, current.Parts), func(p Part) bool {
		before, after := then[p.ID], now[p.ID]
		switch {
		case !shared[p.ClusterID()] || !listed[p.ClusterID()] || disowned[p.ID]:
			return false
		case runs(before) && runs(after):
			return before.differsFrom(after)
		case runs(after):
			return after.Joined != after.Revision
		}
		return runs(before)
	})
}

// Clusters returns the IDs of those that the revision has not left out.
func (r *Revision) Clusters() map[string]bool {
	clusters := map[string]bool{}
	for _, p := range r.Parts {
		if p.LeftOut == "" {
			clusters[p.ClusterID()] = true
		}
	}
	return clusters
}

// HomeID is that of a stack's home in a cluster. No fleet's home has it, so that neither settles the other's changes.
func HomeID(cluster, stack string) string { return MemberID(cluster, "stack:"+stack) }
