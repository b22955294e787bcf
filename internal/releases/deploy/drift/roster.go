package drift

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// kept is a member that a stack has committed.
type kept struct {
	Owner  release.OwnedBy
	Policy releases.DriftPolicy
	// Revision is the member's own, as of the last commit that it had a part in. Behind is set if that is not the stack's last.
	Revision int  `json:",omitempty"`
	Behind   bool `json:",omitempty"`
}

// A roster has a ledger's members, by the IDs and the names of their clusters.
type roster struct {
	options      deploy.Options
	listed       map[string]*stackfile.Release
	byID, byName map[string][]releases.Part
}

func newRoster(d *deploy.Deployment, ledger *releases.Ledger) *roster {
	r := &roster{d.Options, map[string]*stackfile.Release{}, map[string][]releases.Part{}, map[string][]releases.Part{}}
	for i, own := range d.File.Stack.Releases {
		r.listed[own.String()] = &d.File.Stack.Releases[i]
	}
	for _, p := range ledger.Members() {
		r.byID[p.ClusterID()], r.byName[p.Cluster] = append(r.byID[p.ClusterID()], p), append(r.byName[p.Cluster], p)
	}
	return r
}

// in lists those of a cluster, in order. Its name counts only if it, or whoever wrote the ledger, could not identify it.
func (r *roster) in(name, id string) (members []kept) {
	namesakes := slices.DeleteFunc(slices.Clone(r.byName[name]), func(p releases.Part) bool {
		return p.ClusterID() == id || !kube.IsAddress(id) && !kube.IsAddress(p.ClusterID())
	})
	for _, p := range slices.Concat(r.byID[id], namesakes) {
		// One that a person has applied from another file may have asked not to be repaired.
		policy := releases.DriftReport
		if listed := r.listed[p.Release]; listed != nil && listed.On[name] != nil {
			policy = cmp.Or(listed.On[name].Drift, releases.DriftRepair)
		}
		namespace, own, _ := strings.Cut(p.Release, "/")
		members = append(members, kept{release.OwnedBy{Namespace: namespace, Release: own}, policy, p.Revision, p.Behind})
	}
	slices.SortFunc(members, func(a, b kept) int { return cmp.Compare(a.Owner.String(), b.Owner.String()) })
	return members
}
