package hub

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// keep leaves orders only to be read, and drops the oldest of their like.
func (e *edit) keep(orders ...*order) {
	for _, o := range orders {
		e.save(o, queue.Kept)
		e.trim(o.Target, keptCatchUps, func(other *order) bool { return other.is(o.Kind, queue.Kept) })
	}
}

// evict drops the older half of what the tenant had kept before this transaction, and reports whether there was any.
func (s *Service) evict(tx *catalog.Tx) (bool, error) {
	kept, err := catalog.All[order](&tx.Reader, `SELECT state FROM release_orders WHERE tenant = $1 AND status = $2`,
		tx.Tenant, string(queue.Kept))
	kept = those(kept, func(o *order) bool { return !o.Since.Equal(tx.Now) })
	if err != nil || len(kept) == 0 {
		return false, err
	}
	slices.SortFunc(kept, func(a, b *order) int { return a.Since.Compare(b.Since) })
	e := &edit{service: s, tx: tx, byTarget: map[string][]*order{}, data: map[string][]byte{}}
	e.drop(kept[:(len(kept)+1)/2]...)
	return true, e.write()
}

func (s *Service) keepOrders(ctx context.Context, caller *api.Identity, in *sentInSession[queue.Placing]) (out none, _ error) {
	return out, s.placeEach(ctx, caller, in, releases.AccessPlan, func(e *edit, target, workerID string, given queue.Order) (*order, error) {
		name := queue.Digest(given.Body)
		e.trim(target, 0, func(o *order) bool { return o.Kind == queue.KindPlanned && o.Change == name })
		o := e.add(target, workerID, queue.KindPlanned, callerOf(caller))
		o.Change, o.Revision = name, given.Revision
		e.fill(o, given.Body)
		e.keep(o)
		return o, nil
	})
}

// keptOrders counts one whose key is lost as gone.
func (s *Service) keptOrders(ctx context.Context, caller *api.Identity, in *sentInSession[queue.Names]) (out queue.Bodies, _ error) {
	names := slices.Sorted(maps.Keys(in.Body.Names))
	err := s.catalog.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		granted, mailbox, err := in.session(&tx.Reader, caller, releases.AccessPlan)
		if err != nil {
			return err
		}
		targets, err := granted.reach(&tx.Reader, caller, names)
		if err != nil {
			return err
		}
		byTarget, err := loadOrders(&tx.Reader, granted.Subject, names)
		if err != nil {
			return err
		}
		out.Bodies = map[string][]byte{}
		var found []*order
		for i, size := 0, 0; i < len(names) && size < queue.MaxOrder; i++ {
			target := names[i]
			if refusal := targets[target].Refusal; refusal != "" {
				return api.Errorf(http.StatusForbidden, "%s", refusal)
			}
			out.Bodies[target] = []byte{}
			for _, o := range byTarget[target] {
				if o.Change == in.Body.Names[target] && (o.Status == queue.Kept || o.is(queue.KindCatchUp, queue.Pending)) {
					found, size = append(found, o), size+o.Size
				}
			}
		}
		sealed, err := sealedData(&tx.Reader, found)
		if err != nil {
			return err
		}
		for _, o := range found {
			if body, err := tx.Unpack(o.ID, sealed[o.ID]); err == nil {
				out.Bodies[o.Target] = body
			}
		}
		return shareBlobs(tx, slices.Collect(maps.Keys(sealed)), mailbox)
	})
	return out, err
}
