package hub

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/worker"
)

// readers are the rights that include reading.
var readers = []api.Verb{api.ReleaseRead, api.ReleaseApprove, api.ReleaseApply}

func mayRead(caller *api.Identity, target string) bool {
	return slices.ContainsFunc(readers, func(verb api.Verb) bool { return caller.Can(verb, target) })
}

// forbidden names the right that is missing, if any.
func forbidden(caller *api.Identity, access releases.Access, target string) string {
	var missing api.Verb
	switch {
	case access == releases.AccessRead && !mayRead(caller, target):
		missing = api.ReleaseRead
	case access == releases.AccessApprove && !caller.Can(api.ReleaseApprove, target):
		missing = api.ReleaseApprove
	case access >= releases.AccessPlan && !caller.Can(api.ReleaseApply, target):
		missing = api.ReleaseApply
	case access >= releases.AccessPlan && !caller.Can(api.TargetUse, target):
		missing = api.TargetUse
	default:
		return ""
	}
	return fmt.Sprintf("%s does not have the right %s on target %s", caller.Name, missing, target)
}

func isCluster(t *catalog.Target) bool {
	return slices.ContainsFunc(t.Bridges, func(b catalog.TargetBridge) bool { return b.Provider == worker.ProviderKubernetes })
}

// reached is a target that a caller has asked for. It has a worker unless it is refused.
type reached struct {
	queue.Standing
	worker *catalog.Worker
}

// reach says nothing of a target, not even whether it exists, to a caller without the right.
func reach(r *catalog.Reader, caller *api.Identity, access releases.Access, names []string) (map[string]*reached, error) {
	if len(names) == 0 {
		return nil, nil
	}
	targets, err := r.Targets(names...)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, t := range targets {
		ids = append(ids, t.WorkerID)
	}
	workers := map[string]*catalog.Worker{}
	err = eachIn(r, func(rows *sql.Rows) error {
		w, err := scanState[catalog.Worker](rows)
		workers[w.ID] = w
		return err
	}, `SELECT state FROM workers WHERE id IN`, ids)
	found := map[string]*reached{}
	for _, name := range names {
		t, one := targets[name], &reached{Standing: queue.Standing{Refusal: forbidden(caller, access, name)}}
		found[name] = one
		switch {
		case one.Refusal != "":
			one.Forbidden = true
		case t == nil || workers[t.WorkerID] == nil:
			one.Refusal = catalog.NoTarget(name).Error()
		case len(t.Bridges) == 0:
			one.Refusal = fmt.Sprintf("worker %s no longer has the target %s; see `lockstep target list`", t.Worker, name)
		case !isCluster(t):
			one.Refusal = fmt.Sprintf("target %s is no Kubernetes cluster, so it takes no releases; see `lockstep target list`", name)
		case len(t.Spaces) > 0 && access >= releases.AccessPlan:
			one.Refusal = fmt.Sprintf("target %s takes only units of the spaces %s, and a release would pass by their gates; "+
				"lift that limit, or use another target", name, strings.Join(t.Spaces, ", "))
		default:
			one.worker = workers[t.WorkerID]
			one.Worker, one.Online, one.Protocol = one.worker.Name, one.worker.Online, one.worker.ReleaseProtocol
		}
	}
	return found, err
}

func scanState[T any](rows *sql.Rows) (*T, error) {
	var state sql.RawBytes
	row := new(T)
	if err := rows.Scan(&state); err != nil {
		return row, err
	}
	return row, json.Unmarshal(state, row)
}

func (s *Service) listTargets(ctx context.Context, caller *api.Identity, _ *catalog.Scope) (list queue.Targets, _ error) {
	view := s.catalog.View(ctx, caller.Tenant)
	targets, err := view.Targets()
	if err != nil {
		return list, err
	}
	all, err := view.Workers()
	workers := catalog.Index(all, func(w *catalog.Worker) string { return w.ID })
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		t, w := targets[name], workers[targets[name].WorkerID]
		if w == nil || !mayRead(caller, name) {
			continue
		}
		listed := queue.Target{Name: name, Worker: w.Name, Labels: map[string]string{}, Online: w.Online, Kubernetes: isCluster(t)}
		maps.Copy(listed.Labels, w.Labels)
		maps.Copy(listed.Labels, t.Labels)
		if listed.Kubernetes {
			listed.TakesReleases, listed.Protocol = w.ReleaseProtocol > 0, w.ReleaseProtocol
		}
		list.Items = append(list.Items, listed)
	}
	return list, err
}

// Tenure is a request of a worker that holds its lease.
type Tenure struct {
	catalog.Named
	Token int32 `query:"token" doc:"The lease's fencing token."`
}

func (t *Tenure) mailbox(caller *api.Identity) string {
	return workerMailbox(caller.Tenant, t.Name, t.Token)
}

func workerMailbox(tenant, name string, token int32) string {
	return key("worker", tenant, name, token)
}

func (t *Tenure) superseded() error {
	return catalog.Conflict("fencing token %d is not that of worker %s's present tenure", t.Token, t.Name)
}

func (t *Tenure) worker(r *catalog.Reader, caller *api.Identity) (*catalog.Worker, error) {
	if err := caller.Require(api.WorkerConnect, t.Name); err != nil {
		return nil, err
	}
	w, err := r.Worker(t.Name)
	if catalog.Refusal(err) || err == nil && (!w.Online || w.Token != t.Token) {
		return nil, t.superseded()
	}
	return w, err
}

func callerOf(id *api.Identity) releases.Caller {
	return releases.Caller{Name: id.Name, Person: id.Person}
}
