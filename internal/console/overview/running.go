package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

// Spread is a version, and the clusters that run it.
type Spread struct {
	// Wave is set for a stack's.
	Wave, Version string
	Clusters      []string
	// Behind have missed a commit, and Away are out of sight or have a worker that is offline.
	Behind, Away []string
}

// Placement says where a stack or a release runs, and at which versions.
type Placement struct {
	// First is a stack at its home, or a release in one of its clusters.
	First   *Instance
	Badge   Badge
	Spreads []*Spread
	// Behind is set for a fleet's release, whose home names those that have missed a commit.
	Behind []string
	// Places counts the clusters.
	Places int
}

// uneven puts what a person may want to look at before what is the same everywhere.
func (p *Placement) uneven() bool {
	return len(p.Behind) > 0 || slices.ContainsFunc(p.Spreads, func(s *Spread) bool {
		return len(s.Behind)+len(s.Away) > 0 || s.Version != p.Spreads[0].Version
	})
}

func sorted(all []*Placement) []*Placement {
	later := map[bool]int{false: 1}
	slices.SortStableFunc(all, func(a, b *Placement) int {
		return cmp.Or(later[a.uneven()]-later[b.uneven()], strings.Compare(a.First.Namespace, b.First.Namespace),
			strings.Compare(a.First.Name, b.First.Name))
	})
	return all
}

// StackPlacements have a spread for each wave.
func (d *Delivery) StackPlacements() (all []*Placement) {
	for _, home := range d.Stacks {
		if home.Uninstalled() {
			continue
		}
		p := &Placement{First: home, Badge: Worst(home.followerAlerts(), FleetBadge(home.Rollout)).Doubted(d.Doubts[home.Cluster])}
		for _, w := range home.Stack.Waves {
			spread := &Spread{Wave: w.Name, Version: versionIn(home, w)}
			for _, c := range w.Clusters {
				name := cmp.Or(d.nameOf(c, home), c.Name)
				spread.add(name, d.Doubts[name] != "")
				if c.Behind {
					spread.Behind = append(spread.Behind, name)
				}
			}
			if home.Rollout.Step == "" && len(spread.Behind) > 0 && len(spread.Behind) == len(w.Clusters) {
				spread.Version = "lacks " + spread.Version
			}
			p.Spreads, p.Places = append(p.Spreads, spread), p.Places+len(w.Clusters)
		}
		all = append(all, p)
	}
	return sorted(all)
}

func (s *Spread) add(cluster string, away bool) {
	s.Clusters = append(s.Clusters, cluster)
	if away {
		s.Away = append(s.Away, cluster)
	}
}

func versionIn(home *Instance, w inventory.StackWave) string {
	word := func(v inventory.StackVersion) string {
		if v.Revision == 0 {
			return "nothing"
		}
		return strings.TrimSuffix(fmt.Sprintf("revision %d @%.7s", v.Revision, v.Commit), " @")
	}
	r, committed := home.Rollout, word(home.Stack.Committed)
	pending := word(inventory.StackVersion{Revision: r.Revision, Commit: r.Commit.ID})
	switch {
	case r.Step != "" && w.Passed:
		return pending
	case r.Wave == w.Name && (r.Running || len(r.Failed) > 0):
		return committed + " → " + pending
	}
	return committed
}

// ReleasePlacements have a spread for each version, the widest first. On a hub, a unit's release is shown as the unit.
func (d *Delivery) ReleasePlacements(onHub bool) (all []*Placement) {
	type spreadKey struct {
		of      *Placement
		version string
	}
	byName, spreads := map[[2]string]*Placement{}, map[spreadKey]*Spread{}
	for _, s := range d.Releases {
		if s.Unit != "" && onHub {
			continue
		}
		p := byName[[2]string{s.Namespace, s.Name}]
		if p == nil {
			p = &Placement{First: s}
			byName[[2]string{s.Namespace, s.Name}], all = p, append(all, p)
		}
		key := spreadKey{p, s.version()}
		spread := spreads[key]
		if spread == nil {
			spread = &Spread{Version: key.version}
			spreads[key], p.Spreads = spread, append(p.Spreads, spread)
		}
		spread.add(s.Cluster, d.Doubts[s.Cluster] != "")
		p.Places++
		if s.Rollout != nil {
			p.Behind = append(p.Behind, s.Rollout.Behind...)
		}
	}
	for _, p := range all {
		slices.SortStableFunc(p.Spreads, func(a, b *Spread) int { return len(b.Clusters) - len(a.Clusters) })
	}
	return sorted(all)
}

// version is the source of what the cluster runs, which is not that of a change that has yet to reach it.
func (s *Instance) version() string {
	switch whole := s.InPlace(); {
	case whole == 0 && s.Begun():
		return "part of " + cmp.Or(s.Source, "a change")
	case whole == 0 || s.Source == "":
		return s.Runs()
	case whole == s.Revision:
		return s.Source
	}
	return cmp.Or(s.DeployedSource, s.Source)
}
