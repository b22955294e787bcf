package hub

import (
	"cmp"
	"context"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

const (
	// keptReports is for each kind, target and subject.
	keptReports = 2
	// These bound a claim of reports to record.
	recordsAtOnce = 200
	recordsBytes  = 8 << 20
)

// next picks what runs now from a target's orders for a subject.
func next(orders []*order, records bool) []*order {
	pending := func(kind queue.OrderKind) []*order {
		return those(orders, func(o *order) bool { return o.is(kind, queue.Pending) })
	}
	if records {
		due, count := pending(queue.KindRecord), 0
		for size := 0; count < min(len(due), recordsAtOnce) && size < recordsBytes; count++ {
			size += due[count].Size
		}
		return due[:count]
	} else if told := pending(queue.KindTold); len(told) > 0 {
		return told
	} else if slices.ContainsFunc(orders, func(o *order) bool { return o.Status == queue.Held }) {
		return nil
	}
	return pending(queue.KindCatchUp)
}

type sentInTenure[T any] struct {
	Tenure
	Body T
}

// due has only orders of the worker's own.
func (t *Tenure) due(r *catalog.Reader, caller *api.Identity, topic queue.Topic) ([]*order, error) {
	w, err := t.worker(r, caller)
	if err != nil {
		return nil, err
	} else if err := checkTopic(topic); err != nil {
		return nil, err
	}
	byTarget, err := loadOrders(r, topic.Subject, []string{topic.Target})
	return next(those(byTarget[topic.Target], func(o *order) bool { return o.WorkerID == w.ID }), topic.Records), err
}

func checkTopic(topic queue.Topic) error {
	if err := catalog.CheckLine("target", topic.Target, maxName); err != nil {
		return err
	}
	return catalog.CheckLine("subject", topic.Subject, maxSubject)
}

// claim marks nothing: a target has one worker, and the fencing token says which of its tenures may end an order.
func (s *Service) claim(ctx context.Context, caller *api.Identity, in *sentInTenure[queue.Topic]) (out queue.Claim, _ error) {
	// Most claims find nothing, and those need no turn at writing.
	if orders, err := in.due(s.catalog.View(ctx, caller.Tenant), caller, in.Body); err != nil || len(orders) == 0 {
		return out, err
	}
	err := s.update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		for {
			orders, err := in.due(&tx.Reader, caller, in.Body)
			if err != nil || len(orders) == 0 {
				return err
			}
			sealed, err := sealedData(&tx.Reader, orders)
			if err != nil {
				return err
			}
			claim, err := unseal(&tx.Reader, orders, sealed)
			if err == nil {
				out = claim
				return nil
			}
			// Otherwise they would keep every later change from the target.
			failure := queue.Outcome{Topic: in.Body, Error: "the hub cannot read the order: " + err.Error()}
			for _, o := range orders {
				failure.IDs = append(failure.IDs, o.ID)
			}
			if err := s.conclude(tx, catalog.HubActor, orders[0].WorkerID, &failure); err != nil {
				return err
			}
		}
	})
	return out, err
}

func unseal(r *catalog.Reader, orders []*order, sealed map[string][]byte) (claim queue.Claim, _ error) {
	for _, o := range orders {
		body, err := r.Unpack(o.ID, sealed[o.ID])
		if err != nil {
			return claim, err
		}
		claim.Kind, claim.Caller, claim.Orders = o.Kind, o.Caller, append(claim.Orders, queue.ClaimedOrder{ID: o.ID, Body: body, From: o.From})
	}
	return claim, nil
}

func (s *Service) finish(ctx context.Context, caller *api.Identity, in *sentInTenure[queue.Outcome]) (out none, _ error) {
	return out, s.update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		w, err := in.worker(&tx.Reader, caller)
		switch {
		case err != nil:
			return err
		case len(in.Body.Report) > queue.MaxReport || len(in.Body.IDs) > recordsAtOnce:
			return api.Invalid("body", "may end %d orders, with a report of %d bytes", recordsAtOnce, queue.MaxReport)
		}
		if err := checkTopic(in.Body.Topic); err != nil {
			return err
		}
		return s.conclude(tx, caller.Name, w.ID, &in.Body)
	})
}

// conclude leaves the outcome with the last of the orders. It passes over those that have ended or been dropped.
func (s *Service) conclude(tx *catalog.Tx, actor, workerID string, outcome *queue.Outcome) error {
	target := outcome.Topic.Target
	e, err := s.edit(tx, outcome.Topic.Subject, []string{target})
	if err != nil {
		return err
	}
	orders := those(e.byTarget[target], func(o *order) bool {
		return o.Status == queue.Pending && o.WorkerID == workerID && slices.Contains(outcome.IDs, o.ID)
	})
	if len(orders) == 0 {
		return nil
	}
	last := orders[len(orders)-1]
	if last.Kind == queue.KindCatchUp {
		// A rollback may ask for any of them, so the outcome is an order of its own.
		e.keep(orders...)
		ended := e.add(target, workerID, last.Kind, last.Caller)
		ended.Change, ended.ReportTo = last.Change, last.ReportTo
		last = ended
	} else {
		e.drop(orders[:len(orders)-1]...)
	}
	for _, failed := range those(e.byTarget[target], func(o *order) bool { return o.is(last.Kind, queue.Failed) }) {
		e.settle(failed)
	}
	if last.Kind == queue.KindRecord {
		outcome.Report = nil
	}
	reported := func(o *order) bool { return o.Kind == last.Kind && o.ended() && o.Size > 0 }
	if len(outcome.Report) > 0 {
		e.trim(target, keptReports-1, reported)
	}
	last.Turn, last.Error = e.nextTurn(target), catalog.Brief(outcome.Error)
	e.fill(last, outcome.Report)
	if last.Error == "" {
		e.settle(last)
	} else {
		e.save(last, queue.Failed)
	}
	if err := e.write(); err != nil {
		return err
	} else if err := s.passOn(tx, last, outcome.Report); err != nil {
		return err
	}
	return audit(tx, actor, last)
}

// passOn leaves a report for the target that its order names.
func (s *Service) passOn(tx *catalog.Tx, from *order, report []byte) error {
	if from.ReportTo == "" || len(report) == 0 {
		return nil
	}
	targets, err := tx.Targets(from.ReportTo)
	to := targets[from.ReportTo]
	if err != nil || to == nil {
		return err
	}
	e, err := s.edit(tx, from.Subject, []string{to.Name})
	if err != nil {
		return err
	}
	e.trim(to.Name, keptCatchUps-1, func(o *order) bool { return o.is(queue.KindRecord, queue.Pending) && o.From == from.Target })
	o := e.add(to.Name, to.WorkerID, queue.KindRecord, from.Caller)
	o.From, o.Change = from.Target, from.Change
	e.fill(o, report)
	e.save(o, queue.Pending)
	tx.Ring(ordersBell(to.WorkerID))
	return e.write()
}

// audit has every catch-up, and every failure.
func audit(tx *catalog.Tx, actor string, o *order) error {
	action, detail := "release.catch-up", "on "+o.Target+", for "+o.By
	if o.Change != "" {
		detail += ", change " + o.Change
	}
	switch {
	case o.Error != "" && o.Kind == queue.KindCatchUp:
		action, detail = "release.catch-up-failed", detail+": "+o.Error
	case o.Error != "":
		action, detail = "release.order-failed", detail+": "+o.Error
	case o.Kind != queue.KindCatchUp:
		return nil
	}
	return tx.Record(actor, action, cmp.Or(o.Subject, "clusters"), detail)
}
