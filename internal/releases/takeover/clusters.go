package takeover

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/rivals"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// cluster is what the other tools have in one.
type cluster struct {
	*deploy.Cluster
	rivals      *rivals.Cluster
	controllers []*Controller
	// named has them by their references without a namespace, and listing by the objects in the inventories of the local ones.
	named, listing map[release.OwnerRef][]*Controller
	warnings       []string
}

// clusters has the stack's first.
type clusters []*cluster

// open reaches each cluster once. purpose is the command, for the hub's audit log.
func (t *Takeover) open(ctx context.Context, purpose string) error {
	if t.reached != nil {
		return nil
	}
	var all []*deploy.Cluster
	for _, c := range slices.Concat(t.Stack.Clusters, t.Elsewhere) {
		if i := slices.IndexFunc(all, func(have *deploy.Cluster) bool { return have.Name == c.Name }); i < 0 {
			all = append(all, c)
		} else if all[i].IsTarget() != c.IsTarget() {
			return fmt.Errorf("%s names both a context and a target; leave one out, or rename the context if they are two clusters", c.Name)
		}
	}
	opened, end, err := rivals.Open(ctx, all, purpose+" stack "+t.name())
	for i, own := range opened {
		t.reached = append(t.reached, cluster{Cluster: all[i], rivals: own})
	}
	t.end = end
	return err
}

// Close ends the use of the hub, after which no plan can be carried out.
func (t *Takeover) Close() {
	if t.end != nil {
		t.end()
	}
}

func (t *Takeover) readClusters(ctx context.Context) (all clusters, _ error) {
	for _, c := range t.reached {
		c.named, c.listing = map[release.OwnerRef][]*Controller{}, map[release.OwnerRef][]*Controller{}
		all = append(all, &c)
	}
	return all, client.ForEach(ctx, atOnce, all, func(ctx context.Context, c *cluster) error {
		for _, kind := range gitops.Kinds {
			if err := c.read(ctx, kind); err != nil {
				return fmt.Errorf("look for %ss in %s: %w", kind.Kind, c.Name, err)
			}
		}
		return nil
	})
}

func (c *cluster) read(ctx context.Context, kind release.OwnerRef) error {
	listed, err := c.rivals.Controllers(ctx, kind)
	if listed.Forbidden != "" {
		who := "you"
		if c.IsTarget() {
			who = "the worker"
		}
		c.warnings = append(c.warnings, fmt.Sprintf("%s may not list %ss in %s, so none is found there", who, kind.Kind, c.Name))
	}
	for _, live := range listed.Items {
		found := &Controller{Context: c.Name, OwnerRef: kind, cluster: c, live: live}
		found.Name = refOf(found.live).Name
		c.named[found.OwnerRef] = append(c.named[found.OwnerRef], found)
		found.Namespace = refOf(found.live).Namespace
		c.controllers = append(c.controllers, found)
		if found.local() {
			for _, ref := range found.inventory() {
				c.listing[ref] = append(c.listing[ref], found)
			}
		}
	}
	return err
}

// find takes an empty namespace for any.
func (c *cluster) find(ref release.OwnerRef) []*Controller {
	all := slices.Clone(c.named[release.OwnerRef{Group: ref.Group, Kind: ref.Kind, Name: ref.Name}])
	return slices.DeleteFunc(all, func(found *Controller) bool { return ref.Namespace != "" && found.Namespace != ref.Namespace })
}

func (all clusters) named(name string) *cluster {
	if i := slices.IndexFunc(all, func(c *cluster) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// tracker finds the resource that an object in a cluster names. Each cluster may have one of that name for
// itself, so another cluster's counts only if it deploys elsewhere. It is nil if there is none.
func (all clusters) tracker(in *cluster, tracked, ref release.OwnerRef) (*Controller, error) {
	found := slices.DeleteFunc(in.find(ref), func(c *Controller) bool { return !c.local() })
	if len(found) == 0 {
		for _, c := range all {
			found = append(found, slices.DeleteFunc(c.find(ref), (*Controller).local)...)
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	likely := slices.Clone(found)
	if len(found) > 1 {
		likely = slices.DeleteFunc(likely, func(c *Controller) bool { return !slices.Contains(c.inventory(), tracked) })
	}
	if len(likely) != 1 {
		return nil, fmt.Errorf("%s in %s may be managed by %s or by %s; take it over with a stack file that lists only its own cluster",
			tracked, in.Name, found[0], found[1])
	}
	return likely[0], nil
}

// managers finds the resources that manage an object: those that its marks name, and those that list it.
func (p *Plan) managers(in *cluster, m object.Map, skipped string) (found []*Controller) {
	tracked := refOf(m)
	for _, ref := range trackers(m) {
		if ref.Kind == skipped {
			continue
		}
		c, err := p.clusters.tracker(in, tracked, ref)
		switch key := fmt.Sprint(in.Name, ref); {
		case c != nil:
			found = append(found, c)
		case p.reported[key]:
		case err != nil:
			p.reported[key], p.refusals = true, append(p.refusals, err)
		case p.ignoresMissing:
			p.reported[key] = true
			p.warn("%s was not found; if it exists, it will undo changes to %s in %s", ref, tracked, in.Name)
		default:
			p.reported[key], p.refusals = true, append(p.refusals, remedy.Errorf(
				"%s in %s is managed by %s, which was not found; %s or, if it is gone or stopped, %s",
				tracked, in.Name, ref, remedy.GiveControllers, remedy.IgnoreControllers))
		}
	}
	for _, c := range in.listing[tracked] {
		if c.Kind != skipped {
			found = append(found, c)
		}
	}
	return found
}

// parents finds what would undo a resource's suspension. A Kustomization is not among them, since an annotation keeps it away.
func (p *Plan) parents(c *Controller) []*Controller {
	parents := p.managers(c.cluster, c.live, gitops.Kustomization)
	for _, owner := range object.Maps(c.live, "metadata", "ownerReferences") {
		if owner["kind"] == gitops.ApplicationSet {
			parents = append(parents, c.cluster.find(release.OwnerRef{Group: gitops.GroupArgo, Kind: gitops.ApplicationSet,
				Namespace: c.Namespace, Name: object.Get[string](owner, "name")})...)
		}
	}
	return parents
}
