package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/release"
)

// A node is a Kustomization's own objects, or a HelmRelease. One that is no release only passes on what it needs.
type node struct {
	release   release.OwnedBy
	isRelease bool
	options   importer.Options
	needs     []*node
}

// before adds all that n needs, directly or not, to found.
func (n *node) before(found map[*node]bool) map[*node]bool {
	for _, next := range n.needs {
		if !found[next] {
			found[next] = true
			next.before(found)
		}
	}
	return found
}

// need adds an edge, unless that would close a cycle.
func (n *node) need(other *node) bool {
	if other != n && other.before(map[*node]bool{})[n] {
		return false
	}
	if other != n && !slices.Contains(n.needs, other) {
		n.needs = append(n.needs, other)
	}
	return true
}

// nearest returns the releases that n needs, less those that the others need in turn.
func (n *node) nearest() (needs []release.OwnedBy) {
	all, implied := n.before(map[*node]bool{}), map[*node]bool{}
	for other := range all {
		if other.isRelease {
			other.before(implied)
		}
	}
	for other := range all {
		if other.isRelease && !implied[other] {
			needs = append(needs, other.release)
		}
	}
	slices.SortFunc(needs, func(a, b release.OwnedBy) int { return cmp.Compare(a.String(), b.String()) })
	return needs
}

// link adds the orders that Flux keeps, and then those that a dependsOn only implies, which give way in a cycle.
func (c *cluster) link() {
	nodes, kustomizations := map[id]*node{}, map[id]*kustomization{}
	for _, k := range c.kustomizations {
		nodes[k.id()], kustomizations[k.id()] = &k.node, k
		for _, child := range k.children {
			child.need(&k.node)
		}
		for _, h := range k.helmReleases {
			nodes[h.id()] = &h.node
			h.need(&k.node)
		}
	}
	depend := func(o *object, n *node, all []dependency) {
		for _, d := range all {
			switch other := nodes[o.target(reference{Kind: o.Kind, Name: d.Name, Namespace: d.Namespace})]; {
			case other == nil && d.Name == bootstrapName:
			case other == nil:
				c.Leave(o.origin(), "it depends on %s, which is not in the repository; if that is a release, name it in requires", d.Name)
			case !n.need(other):
				c.Leave(o.origin(), "its dependsOn would close a cycle of needs, and is left out")
			case d.ReadyExpr != "":
				c.Leave(o.origin(), "readyExpr is left out: a release starts when those that it needs are healthy")
			}
		}
	}
	for _, h := range c.helmReleases {
		depend(h.object, &h.node, h.spec.DependsOn)
	}
	for _, k := range c.kustomizations {
		depend(k.object, &k.node, k.spec.DependsOn)
	}
	for _, k := range c.kustomizations {
		for _, d := range k.spec.DependsOn {
			other := kustomizations[k.target(reference{Kind: k.Kind, Name: d.Name, Namespace: d.Namespace})]
			if other == nil {
				continue
			}
			awaited := other.contents()
			for _, check := range other.spec.HealthChecks {
				if n := nodes[other.target(check)]; n != nil {
					awaited = append(awaited, n)
				}
			}
			// A Kustomization may depend on the one that holds it, whose other contents then come beside it.
			if slices.Contains(awaited, &k.node) {
				continue
			}
			for _, n := range awaited {
				k.need(n)
			}
		}
	}
}

// contents lists what a Kustomization holds, at any depth.
func (k *kustomization) contents() (all []*node) {
	for _, h := range k.helmReleases {
		all = append(all, &h.node)
	}
	for _, child := range k.children {
		all = append(append(all, &child.node), child.contents()...)
	}
	return all
}

// inOrder has each Kustomization after those that it needs, and otherwise in the order of the files.
func (c *cluster) inOrder() (sorted []*kustomization) {
	owners, seen := map[*node]*kustomization{}, map[*node]bool{}
	for _, k := range c.kustomizations {
		owners[&k.node] = k
	}
	var visit func(n *node)
	visit = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, other := range n.needs {
			visit(other)
		}
		if k := owners[n]; k != nil {
			sorted = append(sorted, k)
		}
	}
	for _, k := range c.kustomizations {
		visit(&k.node)
	}
	return sorted
}

// nameApart renames each Kustomization whose name a HelmRelease, or another Kustomization, has in its namespace.
// It looks at all clusters, so that one has the same name in each.
func nameApart(clusters []*cluster) {
	taken := map[release.OwnedBy]id{}
	for _, c := range clusters {
		own := map[release.OwnedBy]bool{}
		for _, h := range c.helmReleases {
			if own[h.release] {
				c.Refuse(h.origin(), "another HelmRelease has the release name %s too; give one of them another releaseName", h.release)
				h.isRelease = false
			}
			taken[h.release], own[h.release] = h.id(), true
		}
	}
	for _, c := range clusters {
		for _, k := range c.kustomizations {
			if !k.isRelease {
				continue
			}
			base := k.release.Release
			for _, name := range []string{base, base + "-manifests", k.Namespace + "-" + base + "-manifests"} {
				k.release.Release = shorten(name)
				if owner, used := taken[k.release]; !used || owner == k.id() {
					break
				}
			}
			if owner, used := taken[k.release]; used && owner != k.id() {
				c.Refuse(k.origin(), "it and %s would both be the release %s; rename one of them", owner, k.release)
				continue
			}
			taken[k.release] = k.id()
			why := "is taken in the namespace"
			if shorten(base) != base {
				why = "is too long"
			}
			if k.release.Release != base {
				c.Leave(k.origin(), "the name %.80q %s, so the release is %s; the objects are the same", base, why, k.release.Release)
			}
		}
	}
}

// shorten fits a name into Helm's limit, as helm-controller does.
func shorten(name string) string {
	if len(name) <= 53 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:40], sum[:6])
}
