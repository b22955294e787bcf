package takeover

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// KindHelm is the kind of a [Remaining] that is a release of Helm's own.
const KindHelm = "Helm release"

// Remaining is a controller's resource, or a Helm release, that a takeover leaves as it is.
type Remaining struct {
	Context string `json:"context"`
	release.OwnerRef
}

// readHelm lists Helm's releases in each cluster that has members, for someone who may.
func (p *Plan) readHelm(ctx context.Context) (map[*cluster][]deploy.HelmRelease, error) {
	found := map[*cluster][]deploy.HelmRelease{}
	for _, m := range p.Members {
		if _, read := found[m.cluster]; read {
			continue
		}
		names, err := m.cluster.rivals.Helms(ctx, "")
		if names.Forbidden != "" {
			names, err = m.cluster.rivals.Helms(ctx, m.Namespace)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Context, err)
		} else if names.Forbidden != "" {
			return nil, fmt.Errorf("%s: %s", m.Context, names.Forbidden)
		}
		found[m.cluster] = names.Items
	}
	return found, nil
}

// findRemains names what the other tools have and the members lack, and warns of the ties between the two.
func (p *Plan) findRemains(
	ctx context.Context, t *Takeover, plans map[*Member]*deploy.ReleasePlan, helms map[*cluster][]deploy.HelmRelease,
) error {
	for _, c := range p.Controllers {
		taken := map[release.OwnerRef]bool{}
		for _, m := range c.members {
			if plans[m] != nil {
				for _, change := range plans[m].Changes {
					taken[change.Ref] = true
				}
			}
		}
		c.Left = slices.DeleteFunc(c.inventory(), func(ref release.OwnerRef) bool { return taken[ref] || isToolsOwn(ref) })
		slices.SortFunc(c.Left, release.OwnerRef.Compare)
	}
	for _, in := range p.clusters {
		if names, hasMembers := helms[in]; hasMembers {
			p.findRemainsIn(in, names, t.name())
		}
	}
	return p.warnOfNamespaces(ctx)
}

func (p *Plan) findRemainsIn(in *cluster, helms []deploy.HelmRelease, stack string) {
	accounted := map[deploy.HelmRelease]bool{}
	for _, m := range p.Members {
		if m.cluster == in {
			accounted[deploy.HelmRelease{Namespace: m.storage, Name: m.Release}] = true
		}
	}
	for _, c := range in.controllers {
		if c.Kind == gitops.HelmRelease {
			owner, storage := c.helmRelease()
			accounted[deploy.HelmRelease{Namespace: storage, Name: owner.Release}] = true
		}
		if c.leaves() || !c.local() {
			continue
		}
		p.Remaining = append(p.Remaining, Remaining{in.Name, c.OwnerRef})
		for _, need := range c.dependsOn() {
			if !slices.ContainsFunc(in.find(need), func(c *Controller) bool { return len(c.members) > 0 }) {
				continue
			}
			stalls := "once that is deleted"
			if c.Kind == gitops.Kustomization {
				stalls = "at their source's next commit, if they share one, or " + stalls
			}
			p.warn("%s depends on %s, and stalls %s; drop it from dependsOn, or move both to stack %s", c, need.Name, stalls, stack)
		}
	}
	for _, name := range helms {
		if !accounted[name] {
			p.Remaining = append(p.Remaining, Remaining{in.Name, release.OwnerRef{Kind: KindHelm, Namespace: name.Namespace, Name: name.Name}})
		}
	}
}

// leaves reports a controller that this run or an earlier one suspends.
func (c *Controller) leaves() bool {
	return len(c.members) > 0 || annotation(c.live, gitops.Record) != ""
}

// warnOfNamespaces finds the members whose namespace another controller may yet delete, with all that is in it.
func (p *Plan) warnOfNamespaces(ctx context.Context) error {
	seen := map[[2]string]bool{}
	for _, m := range p.Members {
		key := [2]string{m.Context, m.Namespace}
		if seen[key] || !slices.ContainsFunc(p.clusters, func(c *cluster) bool { return len(c.controllers) > 0 }) {
			continue
		}
		seen[key] = true
		live, err := m.cluster.rivals.Namespace(ctx, m.Namespace)
		if err != nil {
			return named(m, err)
		}
		for _, ref := range trackers(live) {
			if c, _ := p.clusters.tracker(m.cluster, refOf(live), ref); c != nil && !c.leaves() {
				p.warn("%s still manages namespace %s, and may delete it with all that is in it; take that over before you remove it", c, m.Namespace)
			}
		}
	}
	return nil
}
