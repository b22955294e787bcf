package preview

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// placementsOf is the same for clusters that get the same sources, since those share their placements.
func placementsOf(file *stackfile.File, c stackfile.Cluster) (key []byte) {
	for _, r := range file.Stack.Releases {
		key = fmt.Appendf(key, "%p", r.On[c.Context])
	}
	return key
}

// addUnasked completes the plan of the clusters that were asked, with what the two renderings say of the others.
func (p *planner) addUnasked(
	d *deploy.Deployment, plan *deploy.Plan, file *stackfile.File, before renderings, changes map[deploy.Member]*change,
	asked func(cluster string) bool,
) {
	listed, owners, disowned := map[string]bool{}, map[release.OwnedBy]bool{}, map[release.OwnedBy]bool{}
	d.File, d.Clusters, plan.Graph, plan.Waves = file, nil, offline.GraphOf(file.Stack).With(plan.Graph), nil
	for _, c := range file.Clusters {
		// The printer needs only their names.
		d.Clusters, listed[c.Context] = append(d.Clusters, &deploy.Cluster{Name: c.Context}), true
	}
	for _, wave := range file.Waves {
		plan.Waves = append(plan.Waves, deploy.Wave{Wave: wave, Clusters: file.ClustersOf(wave.Name)})
	}
	for _, r := range file.Stack.Releases {
		owners[r.OwnedBy], disowned[r.OwnedBy] = true, r.Disown
	}
	for m := range before {
		owners[ownerOf(m)] = true
	}
	plan.Fleet.Departed = slices.DeleteFunc(slices.Concat(plan.Fleet.Departed, p.Chosen), func(name string) bool { return listed[name] })
	plan.Fleet.Departed = slices.Compact(slices.Sorted(slices.Values(plan.Fleet.Departed)))
	names, unasked := deploy.ShortNames(slices.Collect(maps.Keys(owners))), map[string]bool{}
	var lost offline.Removal
	for _, m := range sorted(changes) {
		if !listed[m.Cluster] {
			continue
		}
		own := changes[m].alone(m, disowned[ownerOf(m)])
		lost.Deleted += len(own.Plan.Changes) - len(slices.DeleteFunc(slices.Clone(own.Plan.Changes), isPrune))
		if own.Part.Role == releases.RoleRemoved {
			lost.Removed++
		}
		if !asked(m.Cluster) {
			own.Name, unasked[m.Cluster] = names[ownerOf(m)]+"@"+m.Cluster, true
			plan.Members = append(plan.Members, own)
		}
	}
	for m, was := range before {
		if listed[m.Cluster] {
			lost.Members, lost.Objects = lost.Members+1, lost.Objects+len(slices.DeleteFunc(slices.Clone(was.Objects), manifest.Object.IsHook))
		}
	}
	if plan.Quiet && len(unasked) > 0 {
		plan.Quiet, plan.Revision = false, 0
	}
	plan.MassRemoval = func() string { return lost.Excess(len(file.Clusters)) }
	p.result.Unasked = slices.Sorted(maps.Keys(unasked))
}

func ownerOf(m deploy.Member) release.OwnedBy {
	return release.OwnedBy{Namespace: m.Namespace, Release: m.Release}
}

func isPrune(o deploy.ObjectChange) bool { return o.Action == release.ActionPrune }

// alone is a member's plan by its renderings, as if its cluster had just what the branch renders.
func (c *change) alone(m deploy.Member, disowned bool) deploy.MemberPlan {
	own := deploy.MemberPlan{Member: m, Plan: &deploy.ReleasePlan{Release: m.Release, Namespace: m.Namespace}, Installs: c.was == nil}
	if c.now == nil && disowned {
		own.Part.Role, own.Plan.Quiet = releases.RoleDisowned, true
		return own
	} else if c.now == nil {
		own.Part.Role = releases.RoleRemoved
	}
	all := maps.Clone(c.before)
	maps.Copy(all, c.after)
	for id, o := range all {
		before, after := c.before[id], c.after[id]
		// Whether a kind has a namespace is the cluster's to say, so an object is named as it is written.
		shown := deploy.ObjectChange{PlannedChange: release.PlannedChange{Exists: before.JSON != nil,
			Ref: release.OwnerRef{Group: id.Group, Kind: id.Kind, Namespace: o.Namespace, Name: id.Name}}}
		switch {
		case o.IsHook():
			continue
		case after.JSON == nil:
			shown.Action = release.ActionPrune
		case c.same(id):
			shown.Action = release.ActionUnchanged
		case before.JSON == nil:
			shown.Action, shown.Diff = release.ActionCreate, c.diff(id, before, after)
		default:
			shown.Action, shown.Diff = release.ActionUpdate, c.diff(id, before, after)
		}
		own.Plan.Changes = append(own.Plan.Changes, shown)
	}
	slices.SortFunc(own.Plan.Changes, func(a, b deploy.ObjectChange) int { return a.Ref.Compare(b.Ref) })
	return own
}
