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

// These are for each target and subject.
const (
	keptCatchUps = 20
	maxHolds     = 100
)

func checkOrder(granted *session, target string, o queue.Order, told bool) error {
	switch {
	case len(o.Body) > queue.MaxOrder || told && len(o.Body) == 0:
		return api.Invalid("orders", "must each have a body of up to %d bytes, which only a hold may leave out", queue.MaxOrder)
	case len(o.Blobs) > maxOrderNeeds:
		return api.Invalid("orders", "may each have %d blobs", maxOrderNeeds)
	case o.ReportTo != "" && !granted.has(o.ReportTo):
		return api.Errorf(http.StatusForbidden, "target %s cannot report to %.253q, which is not among those that the operation began with",
			target, o.ReportTo)
	}
	return nil
}

func (s *Service) place(ctx context.Context, caller *api.Identity, in *sentInSession[queue.Placing]) (out none, _ error) {
	least := releases.AccessChange
	if in.Body.Change == "" {
		least = releases.AccessSteer
	}
	return out, s.placeEach(ctx, caller, in, least, func(e *edit, target, workerID string, given queue.Order) (*order, error) {
		return e.place(target, workerID, caller, in.Body.Change, given)
	})
}

func (s *Service) placeEach(
	ctx context.Context, caller *api.Identity, in *sentInSession[queue.Placing], least releases.Access,
	place func(e *edit, target, workerID string, given queue.Order) (*order, error),
) error {
	orders := in.Body.Orders
	return s.update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		granted, _, err := in.session(&tx.Reader, caller, least)
		if err != nil {
			return err
		}
		targets, err := checkPlacing(&tx.Reader, caller, granted, &in.Body)
		if err != nil {
			return err
		}
		e, err := s.edit(tx, granted.Subject, slices.Collect(maps.Keys(orders)))
		if err != nil {
			return err
		}
		placed := map[string]queue.Order{}
		for target, given := range orders {
			o, err := place(e, target, targets[target].worker.ID, given)
			if err != nil {
				return err
			} else if o.Size > 0 {
				placed[o.ID] = given
			}
		}
		// The session keeps the blobs meanwhile, unless they are only a replaced order's.
		if err := e.write(); err != nil || len(placed) == 0 {
			return err
		}
		var digests []string
		for id, given := range placed {
			digests = append(digests, given.Blobs...)
			for _, digest := range given.Blobs {
				tx.Put(needsTable, id, blobID(tx.Tenant, digest), tx.Tenant)
			}
		}
		if missing, err := lacking(&tx.Reader, digests); err != nil {
			return err
		} else if len(missing) > 0 {
			return catalog.Conflict("an order needs blob %s, which the operation has not stored", missing[0])
		}
		return s.makeRoom(tx, 0)
	})
}

func checkPlacing(r *catalog.Reader, caller *api.Identity, granted *session, p *queue.Placing) (map[string]*reached, error) {
	if err := catalog.CheckLine("change", p.Change, maxName); err != nil {
		return nil, err
	}
	targets, err := granted.reach(r, caller, slices.Collect(maps.Keys(p.Orders)))
	if err != nil {
		return nil, err
	}
	for target, o := range p.Orders {
		if refusal := targets[target].Refusal; refusal != "" {
			return nil, api.Errorf(http.StatusForbidden, "%s", refusal)
		} else if err := checkOrder(granted, target, o, p.Change == ""); err != nil {
			return nil, err
		} else if slices.ContainsFunc(o.Blobs, func(digest string) bool { return !digestPattern.MatchString(digest) }) {
			return nil, api.Invalid("orders", "must name blobs by the hex of their SHA-256")
		}
	}
	return targets, nil
}

// place holds an order for a change, or else tells it. Either takes the place of its like.
func (e *edit) place(target, workerID string, caller *api.Identity, change string, given queue.Order) (*order, error) {
	kind, status := queue.KindCatchUp, queue.Held
	if change == "" {
		kind, status = queue.KindTold, queue.Pending
		e.tx.Ring(ordersBell(workerID))
	}
	e.trim(target, 0, func(o *order) bool { return o.is(kind, status) && o.Change == change })
	if held := those(e.byTarget[target], func(o *order) bool { return o.Status == queue.Held }); change != "" && len(held) >= maxHolds {
		return nil, catalog.Conflict("target %s is held for %d changes that have not been resolved, which is the limit", target, maxHolds)
	}
	by := callerOf(caller)
	by.MayApprove = caller.Can(api.ReleaseApprove, target)
	o := e.add(target, workerID, kind, by)
	o.Change, o.Revision, o.ReportTo = change, given.Revision, given.ReportTo
	e.fill(o, given.Body)
	e.save(o, status)
	return o, nil
}

func (s *Service) resolve(ctx context.Context, caller *api.Identity, in *sentInSession[releases.Resolution]) (out none, _ error) {
	behind, level := setOf(in.Body.Behind), setOf(in.Body.Level)
	return out, s.update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		granted, _, err := in.session(&tx.Reader, caller, releases.AccessChange)
		if err != nil {
			return err
		}
		e, err := s.edit(tx, granted.Subject, granted.Targets)
		if err != nil {
			return err
		}
		for target := range e.byTarget {
			if refusal := forbidden(caller, releases.AccessChange, target); refusal != "" {
				return api.Errorf(http.StatusForbidden, "%s", refusal)
			}
			e.resolve(target, in.Body.Change, behind[target], level[target])
			e.trim(target, 0, func(o *order) bool { return o.Status == queue.Kept && o.Revision < in.Body.Oldest })
		}
		return e.write()
	})
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (e *edit) resolve(target, change string, behind, level bool) {
	isDue := func(o *order) bool { return o.is(queue.KindCatchUp, queue.Pending) }
	var own *order
	for _, o := range e.byTarget[target] {
		if o.Status == queue.Held && o.Change == change {
			own = o
		}
	}
	if level {
		e.level(target, own)
	}
	switch {
	case own == nil:
		return
	case behind && !level && own.Size > 0:
		e.trim(target, 0, func(o *order) bool { return isDue(o) && o.Change == change })
		e.save(own, queue.Pending)
		e.trim(target, keptCatchUps, isDue)
	default:
		e.drop(own)
	}
	if slices.ContainsFunc(e.byTarget[target], isDue) {
		e.tx.Ring(ordersBell(own.WorkerID))
	}
}

// level stops what would take a target back. An earlier change's hold stays until it is resolved, with nothing left to run.
func (e *edit) level(target string, own *order) {
	for _, o := range e.byTarget[target] {
		switch {
		case o.is(queue.KindCatchUp, queue.Pending):
			e.keep(o)
		case o.Status == queue.Failed:
			e.settle(o)
		case o.Status == queue.Held && o.Size > 0 && (own == nil || o.Turn < own.Turn):
			e.fill(o, nil)
			e.save(o, queue.Held)
		}
	}
}
