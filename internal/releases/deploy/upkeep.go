package deploy

import (
	"cmp"
	"context"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/upkeep"
	"github.com/lockstep-fleet/lockstep/release"
)

// What it takes to keep a stack's members as their records have them.
type (
	Reading   = upkeep.Reading
	Deviation = planner.Deviation
	Verdicts  = planner.Verdicts
)

// ErrRecordMoved ends a comparison or a repair that a change has overtaken.
var ErrRecordMoved = upkeep.ErrMoved

// RecordSelector selects the Secrets that change with the releases' records, and RecordLabel names the release on each.
const (
	RecordSelector = state.HeadSelector
	RecordLabel    = state.LabelRelease
)

// ObjectSelector selects the objects of some releases, and may select others too.
func ObjectSelector(owners []release.OwnedBy) string {
	return marks.SelectorForAny(marks.LabelRelease, owners)
}

// Kept is a member that a stack has committed.
type Kept struct {
	upkeep.Release
	Policy releases.DriftPolicy
	// Revision is the member's own, as of the stack's last commit.
	Revision int
}

// Kept lists the members that a stack's ledger has in one of its clusters. It asks only who that is.
func (d *Deployment) Kept(ctx context.Context, ledger *releases.Ledger, cluster int) (kept []Kept, _ error) {
	c, policies := d.Clusters[cluster], map[release.OwnedBy]releases.DriftPolicy{}
	id, err := c.kube.ID(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range d.File.Stack.Releases {
		if p := r.On[d.File.Clusters[cluster].Context]; p != nil {
			policies[r.OwnedBy] = cmp.Or(p.Drift, releases.DriftRepair)
		}
	}
	for _, p := range ledger.Members() {
		if p.ClusterID() != id && (p.Cluster != c.Name || !kube.IsAddress(id) && !kube.IsAddress(p.ClusterID())) {
			continue
		}
		owner, o := ownerOf(p.Release), d.Options
		own := upkeep.Release{Client: c.Client(), Owner: owner, Actor: o.Actor, Wording: o.Wording,
			LockTTL: cmp.Or(o.LockTTL, DefaultLockTTL)}
		// One that a person has applied from another file may have asked not to be repaired.
		kept = append(kept, Kept{own, cmp.Or(policies[owner], releases.DriftReport), p.Revision})
	}
	return kept, nil
}
