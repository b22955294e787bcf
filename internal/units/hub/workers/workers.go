// Package workers serves workers, their targets and the queue of operations. It may
// import the hub's api, catalog, leases and units, worker, document, term, and
// hubclient for the shapes that both ends share.
//
// A worker holds one of the hub's leases. Each operation that is sent to it is marked
// with that lease's fencing token, and a report counts only if it has the same one.
// When the lease lapses, or the next tenure begins, the operations lose their mark
// and go back into the queue.
package workers

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/leases"
	"github.com/lockstep-fleet/lockstep/internal/units"
)

// LeaseNamespace must be reserved for the workers.
const LeaseNamespace = "_workers"

// Service is safe for concurrent use.
type Service struct {
	*units.Service
	leases leases.Tenures
}

// leaseName is one that no other tenant's worker has.
func leaseName(tenant, name string) string { return name + "." + catalog.TenantID(tenant).String() }

// MayHold lets a caller hold the leases, in [LeaseNamespace], of the workers that it may connect.
func MayHold(caller *api.Identity, lease string) error {
	own, ours := strings.CutSuffix(lease, leaseName(caller.Tenant, ""))
	if !ours {
		return api.Errorf(http.StatusForbidden, "that is not the lease of a worker of tenant %s", caller.Tenant)
	}
	return caller.Require(api.WorkerConnect, own)
}

func New(u *units.Service, l leases.Tenures) *Service { return &Service{u, l} }

func (s *Service) Routes(a *api.API) {
	const one = "/workers/{name}"
	r, large := catalog.Routes{API: a, Tag: "workers"}, catalog.Routes{API: a, Tag: "workers", Large: true}
	catalog.Route(r, "register-worker", "POST "+one+"/register", "Say which lease a worker must hold", s.register)
	catalog.Route(large, "announce-worker", "POST "+one+"/announce", "Begin a worker's tenure, with its targets and functions", s.announce)
	api.Route(a, r.Operation("stream-operations", "GET "+one+"/events", "Stream a worker's operations as server-sent events"), s.stream)
	catalog.Route(large, "report-operation", "POST "+one+"/results", "Report on an operation", s.report)

	catalog.Route(r, "list-workers", "GET /workers", "List workers", s.listWorkers)
	catalog.Route(r, "update-worker", "PATCH "+one, "Change a worker's labels", s.updateWorker)
	catalog.Route(r, "delete-worker", "DELETE "+one, "Forget a worker that is gone, with its targets", s.deleteWorker)
	catalog.Route(r, "list-targets", "GET /targets", "List targets", s.listTargets)
	catalog.Route(r, "update-target", "PATCH /targets", "Change a target's labels, parameters or spaces", s.updateTarget)

	catalog.Route(r, "list-operations", "GET /operations", "List operations, newest first", s.listOperations)
	catalog.Route(r, "get-operation", "GET /operations/{id}", "Get an operation", s.getOperation)
	catalog.Route(r, "cancel-operation", "POST /operations/{id}/cancel", "Cancel an operation", s.cancelOperation)
	api.Route(a, r.Operation("watch-operations", "GET /watch/operations", "Stream a batch of operations until all have ended"), s.watch)
}

func (s *Service) listWorkers(
	ctx context.Context, caller *api.Identity, _ *catalog.Scope,
) (list catalog.Items[*catalog.Worker], err error) {
	list.Items, err = s.View(ctx, caller.Tenant).Workers()
	list.Items = slices.DeleteFunc(list.Items, func(w *catalog.Worker) bool { return !caller.Can(api.WorkerRead, w.Name) })
	return list, err
}

func (s *Service) manage(
	ctx context.Context, caller *api.Identity, name, action string, do func(*catalog.Tx, *catalog.Worker) error,
) (w *catalog.Worker, err error) {
	if err := caller.Require(api.WorkerManage, name); err != nil {
		return nil, err
	}
	err = s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) (err error) {
		if w, err = tx.Worker(name); err != nil {
			return err
		}
		if err := do(tx, w); err != nil {
			return err
		}
		return tx.Record(caller.Name, action, name, "")
	})
	return w, err
}

func (s *Service) updateWorker(ctx context.Context, caller *api.Identity, in *catalog.SentTo[catalog.MetaPatch]) (*catalog.Worker, error) {
	return s.manage(ctx, caller, in.Name, "worker.update", func(tx *catalog.Tx, w *catalog.Worker) (err error) {
		w.Meta, err = in.Body.Apply(w.Meta)
		tx.SaveWorker(w)
		return err
	})
}

// deleteWorker leaves whatever is live where it is, and its units without a target.
func (s *Service) deleteWorker(ctx context.Context, caller *api.Identity, in *catalog.Named) (*catalog.Worker, error) {
	return s.manage(ctx, caller, in.Name, "worker.delete", func(tx *catalog.Tx, w *catalog.Worker) error {
		if w.Online {
			return catalog.Conflict("worker %s is online; stop it first", w.Name)
		}
		if err := tx.AbortAll(fmt.Sprintf("Its worker was deleted by %s.", caller.Name), `worker_id = $2`, w.ID); err != nil {
			return err
		}
		targets, err := tx.TargetsOf(w)
		for i := 0; err == nil && i < len(targets); i++ {
			var stranded []*catalog.Unit
			stranded, err = tx.UnitsOn(targets[i].Name)
			for _, u := range stranded {
				u.Forget()
				u.Target = ""
				tx.SaveUnit(u)
				if err == nil {
					err = tx.SaveUnitBlob(u, catalog.BlobLiveData, nil)
				}
			}
		}
		if err != nil {
			return err
		}
		return tx.Exec([]string{
			`DELETE FROM release_needs WHERE owner IN (SELECT id FROM release_orders WHERE worker_id = $1)`,
			`DELETE FROM release_order_data WHERE id IN (SELECT id FROM release_orders WHERE worker_id = $1)`,
			`DELETE FROM release_orders WHERE worker_id = $1`,
			`DELETE FROM release_blobs WHERE tenant = (SELECT tenant FROM workers WHERE id = $1)
				AND NOT EXISTS (SELECT 1 FROM release_needs WHERE blob_id = release_blobs.id)`,
			`DELETE FROM workers WHERE id = $1`, `DELETE FROM worker_functions WHERE id = $1`,
			`DELETE FROM targets WHERE worker_id = $1`}, w.ID)
	})
}
