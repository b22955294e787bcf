package workers

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/worker"
)

const (
	maxWorkers     = 10_000
	maxHolder      = 253
	maxFunctions   = 2 << 20
	maxConcurrency = 256
	// maxStarts keeps an operation that kills its worker from doing so for ever.
	maxStarts = 20
)

var functionsTable = &catalog.Table{Name: "worker_functions", Key: 1, Columns: []string{"id", "state"}}

func (s *Service) register(ctx context.Context, caller *api.Identity, in *catalog.SentTo[*struct{}]) (out hubclient.Registration, _ error) {
	if err := cmp.Or(caller.Require(api.WorkerConnect, in.Name), api.CheckName("name", in.Name, catalog.MaxName)); err != nil {
		return out, err
	}
	out.LeaseNamespace, out.LeaseName = LeaseNamespace, leaseName(caller.Tenant, in.Name)
	err := s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		w, err := tx.Worker(in.Name)
		if catalog.Refusal(err) {
			w = &catalog.Worker{ID: uuid.NewString(), Name: in.Name, Since: tx.Now}
			err = tx.Vacancy("workers", "worker", w.Name, maxWorkers)
			tx.SaveWorker(w)
		}
		if err == nil {
			out.ID = w.ID
		}
		return err
	})
	return out, err
}

func superseded(name string, token int32) error {
	return catalog.Conflict("fencing token %d is not that of worker %s's present tenure", token, name)
}

// announcement has the protocol in its query, since an older hub refuses a body with a field that it does not know.
type announcement struct {
	catalog.Named
	Releases int `query:"releases" minimum:"0" maximum:"1000000" doc:"The protocol with which its clusters take releases, if they do."`
	Body     hubclient.Announcement[worker.WorkerInfo]
}

func (s *Service) announce(ctx context.Context, caller *api.Identity, in *announcement) (out hubclient.Announced, _ error) {
	a := in.Body
	if err := cmp.Or(caller.Require(api.WorkerConnect, in.Name), catalog.CheckLine("holder", a.Holder, maxHolder)); err != nil {
		return out, err
	}
	functions := catalog.Encode(a.Info.FunctionWorkerInfo)
	offered, err := bridgesOf(a.Info.BridgeWorkerInfo)
	if err != nil {
		return out, err
	} else if a.Concurrency < 1 || a.Concurrency > maxConcurrency {
		return out, api.Invalid("concurrency", "must be from 1 to %d", maxConcurrency)
	} else if len(functions) > maxFunctions {
		return out, api.Invalid("info", "may have %d bytes of functions", maxFunctions)
	} else if token, err := s.leases.Token(ctx, LeaseNamespace, leaseName(caller.Tenant, in.Name)); err != nil || token == 0 ||
		token != a.FencingToken {
		return out, cmp.Or(err, superseded(in.Name, a.FencingToken))
	}
	err = s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		w, err := tx.Worker(in.Name)
		if err != nil {
			return err
		} else if w.Token > a.FencingToken {
			return superseded(w.Name, a.FencingToken)
		} else if w.Token < a.FencingToken {
			if err := requeue(tx, w); err != nil {
				return err
			} else if err := tx.Record(caller.Name, "worker.online", w.Name, fmt.Sprintf("%s, token %d", a.Holder, a.FencingToken)); err != nil {
				return err
			}
		}
		w.Online, w.Token, w.Since, w.Holder, w.Concurrency = true, a.FencingToken, tx.Now, a.Holder, a.Concurrency
		w.ReleaseProtocol = in.Releases
		tx.SaveWorker(w)
		tx.Put(functionsTable, w.ID, functions)
		tx.Ring(catalog.BellLead)
		out, err = placeTargets(tx, w, offered)
		out.Releases = in.Releases > 0
		return err
	})
	return out, err
}

// requeue takes back the operations of a tenure that has ended.
func requeue(tx *catalog.Tx, w *catalog.Worker) error {
	held, err := tx.Operations(`worker_id = $2 AND unfinished = 1 AND token > 0`, w.ID)
	for i := 0; err == nil && i < len(held); i++ {
		switch o := held[i]; {
		case o.CanceledBy != "":
			actor := o.CanceledBy
			o.Token, o.CanceledBy = 0, ""
			err = tx.Cancel(o, actor)
		case o.Starts >= maxStarts:
			o.Token = 0
			err = tx.Finish(o, nil, worker.ActionStatusAborted, fmt.Sprintf("Its worker has stopped in the middle of it %d times.", o.Starts))
		default:
			o.Idle = false
			o.Token, o.Status, o.Message = 0, worker.ActionStatusPending, "Its worker stopped, so it is delivered again."
			tx.SaveOperation(o)
		}
	}
	return err
}

// Reap takes offline the workers whose leases have ended.
func (s *Service) Reap(ctx context.Context) error {
	// These are read before the leases, so that a new tenure is not taken for a lapsed one.
	online, err := catalog.Across[catalog.Worker](ctx, s.Catalog, `SELECT tenant, state FROM workers WHERE online = 1`)
	if err != nil || len(online) == 0 {
		return err
	}
	tokens, err := s.leases.Tokens(ctx, LeaseNamespace)
	for i := 0; err == nil && i < len(online); i++ {
		tenant, seen := online[i].Tenant, online[i].Row
		if tokens[leaseName(tenant, seen.Name)] == seen.Token {
			continue
		}
		err = s.Update(ctx, tenant, func(tx *catalog.Tx) error {
			w, err := tx.Worker(seen.Name)
			if err != nil || w.Token != seen.Token || !w.Online {
				return err
			}
			w.Online, w.Since = false, tx.Now
			tx.SaveWorker(w)
			if err := requeue(tx, w); err != nil {
				return err
			}
			return tx.Record(catalog.HubActor, "worker.offline", w.Name, fmt.Sprint("token ", w.Token))
		})
	}
	return err
}
