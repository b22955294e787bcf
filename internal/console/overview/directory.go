package overview

import (
	"cmp"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

// Directory has the releases and stacks of all clusters, each joined with its home.
type Directory struct {
	// Stacks has none at a former home.
	Releases, Stacks []*Instance

	// A rollout's author may have other names for the clusters. names has the first of the
	// console's for each member, and members what the records of each cluster call it.
	names   map[string]string
	members map[string][]string
	// own has what each cluster calls itself, which is another text if its reader or the author may not see kube-system.
	own map[string]string
	// stacks go by their keys and a member, and listing has those of each release.
	stacks  map[[2]string]*Instance
	listing map[string][]*Instance
}

func NewDirectory(clusters []inventory.Cluster) *Directory {
	d := &Directory{names: map[string]string{}, members: map[string][]string{}, stacks: map[[2]string]*Instance{},
		listing: map[string][]*Instance{}, own: map[string]string{}}
	total := 0
	for _, c := range clusters {
		total += len(cmp.Or(c.Releases, &inventory.Releases{}).Items)
	}
	d.Releases = make([]*Instance, 0, total)
	for _, c := range clusters {
		if c.Releases != nil {
			d.add(c.Name, c.Releases)
		}
	}
	d.dropFormerHomes()
	homes := map[string]*Instance{}
	for _, some := range [][]*Instance{d.Releases, d.Stacks} {
		for _, s := range some {
			if s.Rollout != nil {
				homes[s.Rollout.ID] = s
			}
		}
	}
	for _, s := range d.Releases {
		if s.Fleet != nil && s.Fleet.ID != "" {
			s.Home = homes[s.Fleet.ID]
		}
		listing := d.listing[s.Namespace+"/"+s.Name]
		if i := slices.IndexFunc(listing, func(home *Instance) bool { return d.spans(home, s.Cluster) }); i >= 0 {
			s.MemberOf = listing[i]
		}
	}
	for _, home := range homes {
		for _, p := range home.Rollout.Failed {
			if name := cmp.Or(d.names[p.Member], p.Cluster); !slices.Contains(home.FailedIn, name) {
				home.FailedIn = append(home.FailedIn, name)
			}
		}
	}
	return d
}

func (d *Directory) add(cluster string, list *inventory.Releases) {
	var members []string
	instances := make([]Instance, len(list.Items))
	for i := range list.Items {
		r := &list.Items[i]
		instances[i] = Instance{Release: r, Cluster: cluster, View: list.View}
		d.Releases = append(d.Releases, &instances[i])
		if r.Fleet != nil && r.Fleet.Member != "" && !slices.Contains(members, r.Fleet.Member) {
			members, d.names[r.Fleet.Member] = append(members, r.Fleet.Member), cmp.Or(d.names[r.Fleet.Member], cluster)
		}
	}
	d.members[cluster] = members
	if list.Member != "" {
		d.own[cluster], d.names[list.Member] = list.Member, cmp.Or(d.names[list.Member], cluster)
	}
	for i := range list.Stacks {
		s := &list.Stacks[i]
		d.Stacks = append(d.Stacks, &Instance{Release: &inventory.Release{Namespace: s.Namespace, Name: s.Name, Rollout: &s.Rollout},
			Stack: s, Cluster: cluster, View: list.View})
	}
}

// dropFormerHomes keeps the longest ledger among those of one name that share a cluster, as a command would go by that.
func (d *Directory) dropFormerHomes() {
	all := d.Stacks
	slices.SortStableFunc(all, func(a, b *Instance) int {
		return cmp.Or(cmp.Compare(b.Rollout.Revision, a.Rollout.Revision), cmp.Compare(b.Rollout.Current, a.Rollout.Current))
	})
	d.Stacks = nil
	for _, s := range all {
		// A home cannot move while its rollout is unfinished.
		finished := s.Rollout.Step == "" && s.Rollout.Owing == 0
		if slices.ContainsFunc(s.Stack.Clusters, func(member string) bool {
			other := d.stacks[[2]string{s.Key(), member}]
			return other != nil && (finished || other.Rollout.ID == s.Rollout.ID)
		}) {
			continue
		}
		d.Stacks = append(d.Stacks, s)
		for _, member := range s.Stack.Clusters {
			d.stacks[[2]string{s.Key(), member}] = cmp.Or(d.stacks[[2]string{s.Key(), member}], s)
		}
		for _, release := range s.Stack.Releases {
			d.listing[release] = append(d.listing[release], s)
		}
	}
}

// spans reports a stack that a cluster is known to be part of.
func (d *Directory) spans(home *Instance, cluster string) bool {
	has := func(member string) bool { return d.stacks[[2]string{home.Namespace + "/" + home.Name, member}] == home }
	return home.Cluster == cluster || slices.ContainsFunc(d.members[cluster], has) || has(d.own[cluster])
}

// Stack finds one by its NAMESPACE/NAME, from its home or any other of its clusters. It is nil unless the home is in sight.
func (d *Directory) Stack(cluster, key string) (found *Instance) {
	for _, s := range d.Stacks {
		if s.Key() == key && (s.Cluster == cluster || found == nil && d.spans(s, cluster)) {
			found = s
		}
	}
	return found
}

// FindStack is [Directory.Stack] without the cost of the other clusters' releases.
func FindStack(clusters []inventory.Cluster, cluster, key string) *Instance {
	return NewDirectory(slices.DeleteFunc(slices.Clone(clusters), func(c inventory.Cluster) bool {
		return c.Name != cluster && (c.Releases == nil || len(c.Releases.Stacks) == 0)
	})).Stack(cluster, key)
}

// MayHave returns the stacks whose details may have a release as their member.
func (d *Directory) MayHave(s *Instance) []*Instance {
	if s.MemberOf != nil {
		return []*Instance{s.MemberOf}
	} else if len(d.members[s.Cluster]) == 0 {
		// Releases that join a stack unchanged get no record of it.
		return d.listing[s.Key()]
	}
	return nil
}

// is reports whether a stack's cluster is the one that the console knows by a name. Names count only where nothing else tells.
func (d *Directory) is(c inventory.StackCluster, cluster string) bool {
	members, seen := d.members[cluster]
	if c.Member != "" && c.Member == d.own[cluster] {
		return true
	}
	return slices.Contains(members, c.Member) || seen && c.Name == cluster && (c.Member == "" || len(members) == 0)
}

// nameOf is the console's for a stack's cluster, or empty if that is not in sight.
func (d *Directory) nameOf(c inventory.StackCluster, home *Instance) string {
	for _, name := range []string{home.Cluster, d.names[c.Member], c.Name} {
		if d.is(c, name) {
			return name
		}
	}
	return ""
}
