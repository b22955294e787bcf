package rollouts

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// ledgerJSON writes a ledger as a cluster's home does.
var ledgerJSON = jsonv1.DefaultOptionsV1()

// idle is what a member that has nothing to do does. No member needs a lock: the
// leader's term is the lock of them all.
type idle struct{}

func (idle) Look(context.Context) error                        { return nil }
func (idle) Lock(context.Context) error                        { return nil }
func (idle) Unlock(bool)                                       {}
func (idle) Enlist(context.Context, release.FleetChange) error { return nil }
func (idle) Stage(context.Context) error                       { return nil }
func (idle) Check(context.Context) error                       { return nil }
func (idle) Settle(context.Context, releases.Verdict) error    { return nil }

// home is the hub as a member, and the store of the ledger.
type home struct {
	idle
	*run
	user string
	// actor, action and order, if set, are recorded with the first swap.
	actor, action string
	order         Order
	// refusal is why a hotfix could not have its units.
	refusal error
}

func (h *home) Name() string          { return "the hub" }
func (h *home) State() releases.State { return releases.State{ID: h.service.ID} }
func (h *home) Home() releases.Home   { return h }

// Plan has the revision made even if every unit is left out of it, so that they catch up.
func (h *home) Plan(context.Context) (releases.Proposal, error) {
	return releases.Proposal{Quiet: h.rollout.tolerance() == 0}, nil
}

// User is the rollout's actor for all who may be the same person.
func (h *home) User(context.Context) (string, error) { return h.user, nil }

func (h *home) Load(_ context.Context, known *releases.Ledger) (ledger *releases.Ledger, err error) {
	err = h.persist(func() (err error) {
		ledger, err = readLedger(h.service.View(h.life, h.tenant), h.rollout.ID, known)
		return err
	})
	return ledger, err
}

// Swap also keeps the rollout's own row in step with the ledger.
func (h *home) Swap(_ context.Context, ledger *releases.Ledger) error {
	err := h.update(func(tx *catalog.Tx, r *UnitRollout) error {
		serials, err := catalog.Column[int](&tx.Reader, `SELECT serial FROM rollout_ledgers WHERE id = $1`, r.ID)
		if err != nil || append(serials, 0)[0] != ledger.Serial-1 {
			return cmp.Or(err, releases.ErrConflict)
		}
		if r.Status == Planning && len(r.Supersedes) > 0 {
			if h.refusal = h.takeOver(tx, r); h.refusal != nil {
				return h.refusal
			}
		}
		err = saveLedger(tx, r, ledger)
		if err == nil && h.action != "" {
			err = h.record(tx, r, ledger.Last())
		}
		if err != nil {
			return err
		}
		return h.follow(tx, r, ledger.Last())
	})
	if err == nil && h.action != "" {
		h.action = ""
	}
	return err
}

// record tells the audit log of an order, and of the wave that it has met.
func (h *home) record(tx *catalog.Tx, r *UnitRollout, revision *releases.Revision) error {
	wave := r.Wave
	if given := revision.Approvals; h.action == "rollout.approve" && len(given) > 0 {
		wave = given[len(given)-1].Wave
	}
	if h.action == "rollout.resume" && h.order.OverrideFreeze {
		r.OverrideFreeze, wave = true, wave+", overriding freezes"
	}
	return tx.Record(h.actor, h.action, r.Name, withReason("wave "+wave, h.order.Reason))
}

func withReason(detail, reason string) string { return strings.TrimSuffix(detail+": "+reason, ": ") }

func (h *home) follow(tx *catalog.Tx, r *UnitRollout, revision *releases.Revision) error {
	before, committed, owed := r.Status, revision.Status == releases.StatusCommitted, false
	r.Wave, r.Awaits, r.Failed, r.LeftOut = "", "", nil, nil
	r.AbortedBy, r.Approvals = cmp.Or(revision.AbortedBy, r.AbortedBy), revision.Approvals
	for _, p := range revision.Parts {
		if p.Failed {
			r.Failed = append(r.Failed, p.Name)
		}
		if p.LeftOut != "" {
			r.LeftOut = append(r.LeftOut, p.Cluster)
		}
		// After a commit, the queue has the debt of a unit that is left out.
		owed = owed || p.Owes && (p.LeftOut == "" || !committed)
	}
	r.LeftOut = slices.Compact(slices.Sorted(slices.Values(r.LeftOut)))
	note := ""
	if committed && len(r.LeftOut) > 0 {
		note = "It went on without " + prose.Names(r.LeftOut, 10) + ", whose units are behind until their workers return."
	}
	if note != "" && before != Committing {
		if err := h.catchUp(tx, r, revision); err != nil {
			return err
		}
	}
	switch {
	case revision.Rollout != nil:
		// The time that a soak has left is added to each answer.
		pending, now := *revision.Rollout, time.Now()
		pending.SoakEnds = time.Time{}
		step := pending.Next(now)
		r.Status, r.Message, r.Wave = Running, sentence(&pending, now), step.Wave
		if step.Waits() {
			r.Awaits = step.Kind
		}
		if step.Waits() && pending.Parked {
			r.Status = Waiting
		}
	case committed && owed:
		r.Status, r.Message = Committing, note
	case committed:
		return end(tx, r, Committed, note)
	case owed:
		r.Status, r.Message = Reverting, revision.Cause
	default:
		if err := h.revertAbsent(tx, r); err != nil {
			return err
		}
		return end(tx, r, Aborted, revision.Cause)
	}
	save(tx, r)
	if r.Status == Waiting && before != Waiting {
		return tx.Record(catalog.HubActor, "rollout.waiting", r.Name, r.Message)
	}
	return nil
}

// end lets go of the units, and cancels what is still queued for them.
func end(tx *catalog.Tx, r *UnitRollout, status Status, message string) error {
	parts, err := readParts(&tx.Reader, r)
	var stayed []string
	for i := 0; err == nil && i < len(parts); i++ {
		p := parts[i]
		if p.Phase == releases.Aborted && p.Message != "" {
			stayed = append(stayed, p.Unit)
		} else if p.Phase == releases.Committed && p.To == 0 && p.Message != "" {
			r.HookFailed, message = append(r.HookFailed, p.Unit), catalog.Brief(message+"\n"+p.Unit+": "+p.Message)
		}
		if p.settled() {
			continue
		} else if p.Operation != "" {
			var queued []*catalog.Operation
			if queued, err = tx.OperationsByID(p.Operation); len(queued) > 0 {
				err = tx.Cancel(queued[0], catalog.HubActor)
			}
		}
		if err == nil {
			err = free(tx, r, p)
		}
	}
	if len(stayed) > 0 {
		message += "\nNot reverted: " + prose.Names(stayed, 10) + "."
	}
	r.Status, r.Message, r.FinishedAt, r.Wave, r.Awaits = status, strings.TrimSpace(message), tx.Now, "", ""
	save(tx, r)
	actor := r.Actor
	if status == Aborted {
		actor = cmp.Or(r.AbortedBy, catalog.HubActor)
	}
	if err != nil {
		return err
	}
	return tx.Record(actor, "rollout."+strings.ToLower(string(status)), r.Name, r.Message)
}

func free(tx *catalog.Tx, r *UnitRollout, p *Part) error {
	found, err := tx.UnitsByID(p.UnitID)
	if u := found[p.UnitID]; u != nil && u.Rollout == r.Name {
		u.Rollout = ""
		tx.SaveUnit(u)
	}
	return err
}
