package clusters

import (
	"context"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

// Reports reads them for the hub's other parts, with a caller's rights.
type Reports struct{ Catalog *catalog.Catalog }

// Clusters returns those that match a pattern and that the caller may read, by name. Each has its releases, and no machines.
func (p Reports) Clusters(ctx context.Context, caller *api.Identity, pattern string) ([]inventory.Cluster, error) {
	r := p.Catalog.View(ctx, caller.Tenant)
	views, err := catalog.All[view](r, `SELECT state FROM cluster_views WHERE tenant = $1 AND part = $2 ORDER BY cluster`, r.Tenant, releases)
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *view) bool { return !api.Matches(pattern, v.Cluster) || !caller.Can(api.ClusterRead, v.Cluster) })
	return service{p.Catalog, &contents{}}.fill(r, views, p.Catalog.Now())
}

// Release returns one's detail.
func (p Reports) Release(ctx context.Context, caller *api.Identity, cluster, namespace, name string) (*inventory.ReleaseDetail, error) {
	return service{Catalog: p.Catalog}.detail(ctx, caller, &OfRelease{Named: Named{Name: cluster}, Namespace: namespace, Release: name})
}

// Stack returns one's detail, from its home.
func (p Reports) Stack(ctx context.Context, caller *api.Identity, home, namespace, name string) (*inventory.StackDetail, error) {
	return service{Catalog: p.Catalog}.stack(ctx, caller, &OfStack{Named: Named{Name: home}, Namespace: namespace, Stack: name})
}
