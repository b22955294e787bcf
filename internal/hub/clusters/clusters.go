// Package clusters keeps what workers and operators report of the clusters that the hub
// cannot dial. It may import inventory, releases, and the hub's api and catalog.
//
// Nothing is decided by a report: it is only shown, and told to seats. Each is whole, so one that was
// lost, or a database that was restored, is mended by the next.
package clusters

import (
	"cmp"
	"context"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

const (
	// maxName is that of a target.
	maxName = 253
	// maxClusters and maxBytes are of a tenant. The bytes are those of its list.
	maxClusters = 10_000
	maxBytes    = 128 << 20
	// missed is how many of a reporter's intervals make its view stale.
	missed = 3
)

// The parts of a cluster.
const (
	releases = "releases"
	machines = "machines"
)

var (
	viewsTable = &catalog.Table{Name: "cluster_views", Key: 3, Columns: []string{"tenant", "cluster", "part", "size", "state"}}
	partsTable = &catalog.Table{Name: "cluster_parts", Key: 3, Columns: []string{"tenant", "cluster", "part", "state"}}
	// detailsTable has those of releases and of stacks, by their keys.
	detailsTable = &catalog.Table{Name: "cluster_releases", Key: 3, Columns: []string{"tenant", "cluster", "name", "digest", "state"}}
)

// view is the stored state of a part, without its content.
type view struct {
	Cluster    string    `json:"cluster"`
	Part       string    `json:"part"`
	Reporter   string    `json:"reporter"`
	ReportedAt time.Time `json:"reportedAt"`
	CheckedAt  time.Time `json:"checkedAt,omitzero"`
	StaleAt    time.Time `json:"staleAt"`
	Error      string    `json:"error,omitempty"`
	// Digest covers the content, and which details are wanted. Size is the content's.
	Digest string `json:"digest,omitempty"`
	Size   int    `json:"size,omitzero"`
}

func (v *view) at(now time.Time) inventory.View {
	return inventory.View{Reporter: v.Reporter, ReportedAt: v.ReportedAt, CheckedAt: v.CheckedAt, Stale: now.After(v.StaleAt), Error: v.Error}
}

// readView returns nil for a part that nobody has reported.
func readView(r *catalog.Reader, cluster, part string) (*view, error) {
	return catalog.One[view](r, nil, `SELECT state FROM cluster_views WHERE tenant = $1 AND cluster = $2 AND part = $3`, r.Tenant,
		cluster, part)
}

type service struct {
	*catalog.Catalog
	contents *contents
}

// Named is a request on one cluster.
type Named struct {
	catalog.Scope
	Name string `path:"name" doc:"A target's name, or an operator's --cluster, escaped as a path segment."`
}

func (n *Named) require(caller *api.Identity, verb api.Verb) error {
	return cmp.Or(catalog.CheckLine("name", n.Name, maxName), caller.Require(verb, n.Name))
}

func Routes(a *api.API, stored *catalog.Catalog) {
	s, r := service{stored, &contents{}}, catalog.Routes{API: a, Tag: "clusters"}
	api.Route(a, r.Operation("list-clusters", "GET /clusters", "List clusters, with their releases and machines"), s.list)
	catalog.Route(r, "get-cluster", "GET /clusters/{name}", "Read a cluster's releases and machines", s.get)
	catalog.Route(r, "get-cluster-release", "GET /clusters/{name}/releases/{namespace}/{release}", "Read a release's objects and history",
		s.detail)
	catalog.Route(r, "get-cluster-stack", "GET /clusters/{name}/stacks/{namespace}/{stack}", "Read a stack's members and history", s.stack)
	catalog.Route(r, "forget-cluster", "DELETE /clusters/{name}", "Forget a cluster, until it is reported again", s.forget)
	reportRoute(r, releases, s.reportReleases)
	reportRoute(r, machines, s.reportMachines)
}

func absent(name string) error {
	return catalog.NotFound("nothing has been reported of a cluster %s; run a worker or an operator there, with the right cluster.report",
		name)
}

func (s service) forget(ctx context.Context, caller *api.Identity, in *Named) (inventory.Cluster, error) {
	if err := in.require(caller, api.ClusterReport); err != nil {
		return inventory.Cluster{}, err
	}
	return inventory.Cluster{Name: in.Name}, s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		const where = ` WHERE tenant = $1 AND cluster = $2`
		if _, err := catalog.One[view](&tx.Reader, absent(in.Name), `SELECT state FROM cluster_views`+where, tx.Tenant, in.Name); err != nil {
			return err
		}
		if err := tx.Exec([]string{`DELETE FROM cluster_views` + where, `DELETE FROM cluster_parts` + where,
			`DELETE FROM cluster_releases` + where}, tx.Tenant, in.Name); err != nil {
			return err
		}
		return tx.Record(caller.Name, "cluster.forget", in.Name, "")
	})
}
