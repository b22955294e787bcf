package workers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
)

const maxTargetSpaces = 100

// ListedTarget is a target, and whether its worker is there.
type ListedTarget struct {
	*catalog.Target
	Online bool `json:"online"`
}

func (s *Service) listTargets(ctx context.Context, caller *api.Identity, _ *catalog.Scope) (list catalog.Items[ListedTarget], _ error) {
	view := s.View(ctx, caller.Tenant)
	targets, err := view.Targets()
	all, workersErr := view.Workers()
	byID := catalog.Index(all, func(w *catalog.Worker) string { return w.ID })
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		if t := targets[name]; caller.Can(api.WorkerRead, t.Worker) && byID[t.WorkerID] != nil {
			list.Items = append(list.Items, ListedTarget{t, byID[t.WorkerID].Online})
		}
	}
	return list, cmp.Or(err, workersErr)
}

// TargetRequest changes a target, whose name may have any character, so it is not
// in the path.
type TargetRequest struct {
	Name string `json:"name"`
	catalog.MetaPatch
	Params map[string]*string `json:"params,omitempty"`
	Spaces *[]string          `json:"spaces,omitzero" doc:"Only units of these spaces may go there. Empty allows all."`
}

func (s *Service) updateTarget(ctx context.Context, caller *api.Identity, in *catalog.Sent[TargetRequest]) (t *catalog.Target, err error) {
	r := in.Body
	if !caller.CanSomewhere(api.WorkerManage) {
		return nil, caller.Require(api.WorkerManage, api.Everywhere)
	}
	err = s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) (err error) {
		if t, err = tx.Target(r.Name); err != nil {
			return err
		} else if err := caller.Require(api.WorkerManage, t.Worker); err != nil {
			return err
		}
		params, paramsErr := catalog.MetaPatch{Annotations: r.Params}.Apply(catalog.Meta{Annotations: t.Params})
		if t.Meta, err = r.Apply(t.Meta); r.Spaces != nil {
			t.Spaces = *r.Spaces
		}
		if t.Params = params.Annotations; len(t.Spaces) > maxTargetSpaces {
			return api.Invalid("spaces", "may be at most %d", maxTargetSpaces)
		}
		for _, pattern := range t.Spaces {
			if start, open := strings.CutSuffix(pattern, "*"); open {
				pattern = start + "a"
			}
			err = cmp.Or(err, api.CheckName("spaces", pattern, catalog.MaxName+1))
		}
		tx.SaveTarget(t)
		return cmp.Or(err, paramsErr, tx.Record(caller.Name, "target.update", t.Name, "spaces: "+cmp.Or(strings.Join(t.Spaces, ", "), "all")))
	})
	return t, err
}
