// Package tenants deletes a tenant, with what every job keeps for it. It may import the hub's
// api, auth, catalog and leases.
package tenants

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
)

type Service struct {
	Catalog    *catalog.Catalog
	Leases     *leasehub.Service
	Identities *auth.Service
}

// Deleted counts what has gone with a tenant.
type Deleted struct {
	Name          string `json:"name"`
	Tokens        int    `json:"tokens"`
	Spaces        int    `json:"spaces"`
	Units         int    `json:"units"`
	Organizations int    `json:"organizations"`
}

type request struct {
	Name   string `path:"name" pattern:"^[a-z0-9._-]{1,63}$"`
	DryRun bool   `query:"dryRun" doc:"Only say what would go, or what stands in the way."`
}

func (s *Service) Routes(a *api.API) {
	api.Route(a, huma.Operation{OperationID: "delete-tenant", Method: http.MethodDelete, Path: auth.TenantsPath + "/{name}",
		Summary: "Delete a tenant that has nothing live, with all its data", Tags: []string{"access"}}, s.delete)
}

var errDryRun = errors.New("a dry run")

func (s *Service) delete(ctx context.Context, in *request) (*api.Body[Deleted], error) {
	caller, out := api.Caller(ctx), &api.Body[Deleted]{Body: Deleted{Name: in.Name}}
	if err := caller.RequireAdmin(); err != nil {
		return nil, err
	} else if in.Name == auth.DefaultTenant {
		return nil, catalog.Conflict("tenant %s cannot be deleted, as it has the hub's own admin tokens", in.Name)
	} else if in.Name == caller.Tenant {
		return nil, catalog.Conflict("%s belongs to tenant %s; delete that as an admin of another", caller.Name, in.Name)
	}
	held, owned, err := s.Leases.Owned(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	defer s.Identities.Changed()
	err = s.Catalog.Update(ctx, in.Name, func(tx *catalog.Tx) error {
		// These locks are those that making a token or a trust rule takes.
		if err := tx.Exec([]string{`UPDATE tenants SET created_at = created_at WHERE name = $1`}, auth.DefaultTenant); err != nil {
			return err
		}
		exists, err := count(tx, &out.Body)
		if err != nil {
			return err
		} else if !exists && owned == 0 {
			return catalog.NotFound("there is no tenant %s; see `lockstep tenant list`", in.Name)
		}
		if err := refuseLive(tx, held); err != nil {
			return err
		} else if in.DryRun {
			return errDryRun
		}
		if err := tx.Record(caller.Name, "tenant.delete", in.Name, ""); err != nil {
			return err
		}
		return tx.Exec(deletions, in.Name)
	})
	if errors.Is(err, errDryRun) {
		return out, nil
	} else if err != nil {
		return nil, err
	}
	// If this fails, the same request finishes the work.
	return out, s.Leases.Disown(context.WithoutCancel(ctx), in.Name)
}

// deletions take the tenant as $1. A table's dependents come before it.
var deletions = func() (statements []string) {
	// Fencing tokens go on from here, if the name is used again.
	statements = append(statements, `INSERT INTO budget_floors (tenant, token) SELECT tenant, max(token) FROM budgets WHERE tenant = $1
		GROUP BY tenant ON CONFLICT (tenant) DO UPDATE SET token = excluded.token WHERE budget_floors.token < excluded.token`,
		// No tenant can have this name, so only admins read the entries until they age out.
		`UPDATE audit SET tenant = 'deleted:' || tenant WHERE tenant = $1`,
		`DELETE FROM settings WHERE name = 'transient.queue.' || $1`,
		`DELETE FROM suspensions WHERE id IN (SELECT 'trust:' || name FROM trusts WHERE tenant = $1)`)
	for _, table := range [][]string{
		{"tokens", "token_makers.id", "token_people.id", "token_renewals.id", "suspensions.id"},
		{"units", "revisions.unit_id", "unit_blobs.unit_id"},
		{"workers", "worker_functions.id"},
		{"operations", "operation_blobs.id", "operation_waits.id"},
		{"rollouts", "rollout_ledgers.id", "rollout_parts.rollout_id"},
		{"webhooks", "deliveries.webhook_id"},
		{"seats", "seat_specs.seat_id", "seat_credentials.seat_id"},
		{"organizations", "organization_secrets.org_id", "seat_messages.org_id", "seat_memory.org_id", "memory_entries.org_id"},
		{"trusts"}, {"spaces"}, {"links"}, {"targets"}, {"follows"}, {"budgets"}, {"permits"}, {"seat_subscriptions"},
		{"cluster_views"}, {"cluster_parts"}, {"cluster_releases"},
		{"release_mailboxes"}, {"release_sessions"}, {"release_connections"}, {"release_frames"}, {"release_blobs"}, {"release_needs"},
		{"release_orders"}, {"release_order_data"},
	} {
		for _, dependent := range table[1:] {
			name, column, _ := strings.Cut(dependent, ".")
			statements = append(statements, fmt.Sprintf(`DELETE FROM %s WHERE %s IN (SELECT id FROM %s WHERE tenant = $1)`,
				name, column, table[0]))
		}
		statements = append(statements, `DELETE FROM `+table[0]+` WHERE tenant = $1`)
	}
	return append(statements, `DELETE FROM tenants WHERE name = $1`)
}()

// working holds for a token that has not ended by the time $2.
const working = `revoked_at = 0 AND (expires_at = 0 OR expires_at > $2)`

func count(tx *catalog.Tx, d *Deleted) (exists bool, err error) {
	err = tx.Each(func(rows *sql.Rows) error {
		return rows.Scan(&exists, &d.Tokens, &d.Spaces, &d.Units, &d.Organizations)
	},
		`SELECT EXISTS (SELECT 1 FROM tenants WHERE name = $1), (SELECT count(*) FROM tokens WHERE tenant = $1 AND `+working+`),
		(SELECT count(*) FROM spaces WHERE tenant = $1), (SELECT count(*) FROM units WHERE tenant = $1 AND path NOT LIKE '!%'),
		(SELECT count(*) FROM organizations WHERE tenant = $1)`, tx.Tenant, tx.Now.UnixMilli())
	return exists, err
}
