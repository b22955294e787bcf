package clusters

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

// Listing asks for the clusters, unless the caller has them already.
type Listing struct {
	catalog.Scope
	IfNoneMatch string `header:"If-None-Match" doc:"An earlier ETag. The answer is 304 while it holds."`
}

type listed struct {
	Status int
	ETag   string `header:"ETag"`
	Body   inventory.Clusters
}

func (s service) list(ctx context.Context, in *Listing) (*listed, error) {
	caller, err := in.Caller(ctx)
	if err != nil {
		return nil, err
	}
	r, now := s.View(ctx, caller.Tenant), s.Now()
	views, err := catalog.All[view](r, `SELECT state FROM cluster_views WHERE tenant = $1 ORDER BY cluster, part`, r.Tenant)
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *view) bool { return !caller.Can(api.ClusterRead, v.Cluster) })
	// The views are read first, so the content is never older than its version.
	version := versionOf(views, now)
	out := &listed{Status: http.StatusOK, ETag: `"` + version + `"`, Body: inventory.Clusters{Version: version}}
	if strings.Contains(in.IfNoneMatch, out.ETag) {
		out.Status = http.StatusNotModified
		return out, nil
	}
	out.Body.Items, err = s.fill(r, views, now)
	return out, err
}

func versionOf(views []*view, now time.Time) string {
	hash := sha256.New()
	for _, v := range views {
		_, _ = fmt.Fprintf(hash, "%q %s %q %q %s %t\n", v.Cluster, v.Part, v.Reporter, v.Error, v.Digest, v.at(now).Stale)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// fill joins views, in the order of their clusters, with their content.
func (s service) fill(r *catalog.Reader, views []*view, now time.Time) (all []inventory.Cluster, _ error) {
	found, err := s.contents.read(r, views)
	for i, v := range views {
		if len(all) == 0 || all[len(all)-1].Name != v.Cluster {
			all = append(all, inventory.Cluster{Name: v.Cluster})
		}
		if c := &all[len(all)-1]; v.Part == releases {
			c.Releases = new(found[i].releases)
			c.Releases.View = v.at(now)
		} else {
			c.Machines = new(found[i].machines)
			c.Machines.View = v.at(now)
		}
	}
	return all, err
}

func (s service) get(ctx context.Context, caller *api.Identity, in *Named) (inventory.Cluster, error) {
	if err := in.require(caller, api.ClusterRead); err != nil {
		return inventory.Cluster{}, err
	}
	r := s.View(ctx, caller.Tenant)
	views, err := catalog.All[view](r, `SELECT state FROM cluster_views WHERE tenant = $1 AND cluster = $2`, r.Tenant, in.Name)
	if err != nil || len(views) == 0 {
		return inventory.Cluster{}, cmp.Or(err, absent(in.Name))
	}
	found, err := s.fill(r, views, s.Now())
	return found[0], err
}

// OfRelease is a request on one release.
type OfRelease struct {
	Named
	Namespace string `path:"namespace" pattern:"^[a-z0-9-]{1,63}$"`
	Release   string `path:"release" pattern:"^[a-z0-9.-]{1,253}$"`
}

func (s service) detail(ctx context.Context, caller *api.Identity, in *OfRelease) (*inventory.ReleaseDetail, error) {
	key := in.Namespace + "/" + in.Release
	d, view, err := readDetail[inventory.ReleaseDetail](ctx, s, caller, &in.Named, "release "+key, key)
	if err == nil {
		d.View = view
		d.Release.Migrate()
	}
	return d, err
}

// OfStack is a request on one stack, at its home.
type OfStack struct {
	Named
	Namespace string `path:"namespace" pattern:"^[a-z0-9-]{1,63}$"`
	Stack     string `path:"stack" pattern:"^[a-z0-9.-]{1,253}$"`
}

func (s service) stack(ctx context.Context, caller *api.Identity, in *OfStack) (*inventory.StackDetail, error) {
	key := inventory.Stack{Namespace: in.Namespace, Name: in.Stack}.Key()
	d, view, err := readDetail[inventory.StackDetail](ctx, s, caller, &in.Named, "stack "+in.Namespace+"/"+in.Stack, key)
	if err == nil {
		d.View = view
	}
	return d, err
}

func readDetail[T any](ctx context.Context, s service, caller *api.Identity, in *Named, what, key string) (*T, inventory.View, error) {
	if err := in.require(caller, api.ClusterRead); err != nil {
		return nil, inventory.View{}, err
	}
	r := s.View(ctx, caller.Tenant)
	v, err := readView(r, in.Name, releases)
	if err != nil || v == nil {
		return nil, inventory.View{}, cmp.Or(err, absent(in.Name))
	}
	d, err := catalog.One[T](r, catalog.NotFound("no %s has been reported of cluster %s", what, in.Name),
		`SELECT state FROM cluster_releases WHERE tenant = $1 AND cluster = $2 AND name = $3`, r.Tenant, in.Name, key)
	return d, v.at(s.Now()), err
}
