package rollouts

import (
	"cmp"
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units"
)

// Order goes with a request to steer a rollout.
type Order struct {
	Wave           string `json:"wave,omitempty" doc:"To approve. By default, the one that the rollout has reached."`
	Reason         string `json:"reason,omitempty"`
	Adopt          bool   `json:"adopt,omitzero" doc:"To roll back."`
	OverrideFreeze bool   `json:"overrideFreeze,omitzero" doc:"To roll back, or to resume."`
	// WriteOff is for a unit that can never follow the decision.
	WriteOff bool `json:"writeOff,omitzero" doc:"To abort: end a rollout that is decided, and leave its unsettled units as they are."`
}

type orderRequest = catalog.SentTo[Order]

// steer leaves an order in the ledger, from any hub. The leader finds it there.
func (s *Service) steer(
	ctx context.Context, caller *api.Identity, in *orderRequest, verb api.Verb, action string,
	give func(releases.Coordinator, context.Context) (*releases.Result, error),
) (*UnitRollout, error) {
	r, err := s.open(ctx, caller, in.Name, verb)
	if err = cmp.Or(err, catalog.CheckLine("reason", in.Body.Reason, 500)); err != nil {
		return nil, err
	} else if r.Status == Planning {
		return nil, catalog.Conflict("rollout %s is still being planned; try again in a moment", r.Name)
	}
	h := &home{run: &run{service: s, life: ctx, tenant: caller.Tenant, rollout: r}, actor: caller.Name, action: action,
		order: in.Body, user: caller.Name}
	if caller.Is(r.Actor, r.Person) {
		h.user = r.Actor
	}
	_, err = give(s.Coordinate(Fleet{Actor: caller.Name, Members: []releases.Member{h}}), ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if errors.Is(err, releases.ErrNoRollout) {
		return nil, catalog.Conflict("rollout %s is decided already; see `lockstep rollout status %[1]s`", r.Name)
	} else if err != nil && !errors.Is(err, releases.ErrOwed) {
		return nil, catalog.Conflict("rollout %s: %v", r.Name, err)
	}
	return s.get(ctx, caller, &in.Named)
}

func (s *Service) approve(ctx context.Context, caller *api.Identity, in *orderRequest) (*UnitRollout, error) {
	give := func(c releases.Coordinator, ctx context.Context) (*releases.Result, error) {
		return c.Approve(ctx, in.Body.Wave)
	}
	return s.steer(ctx, caller, in, api.UnitApprove, "rollout.approve", give)
}

func (s *Service) pause(ctx context.Context, caller *api.Identity, in *orderRequest) (*UnitRollout, error) {
	return s.steer(ctx, caller, in, api.UnitApply, "rollout.pause", releases.Coordinator.Pause)
}

func (s *Service) resume(ctx context.Context, caller *api.Identity, in *orderRequest) (*UnitRollout, error) {
	return s.steer(ctx, caller, in, api.UnitApply, "rollout.resume", releases.Coordinator.Unpause)
}

func (s *Service) abort(ctx context.Context, caller *api.Identity, in *orderRequest) (*UnitRollout, error) {
	r, err := s.open(ctx, caller, in.Name, api.UnitApply)
	if err = cmp.Or(err, catalog.CheckLine("reason", in.Body.Reason, 500)); err != nil {
		return nil, err
	}
	ended := false
	endAs := func(tx *catalog.Tx, status Status, detail, message string) error {
		if err := tx.Record(caller.Name, "rollout.abort", r.Name, withReason(detail, in.Body.Reason)); err != nil {
			return err
		}
		return end(tx, r, status, message)
	}
	// These two have no pending revision in the ledger to give an order to.
	err = s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) (err error) {
		if r, err = read(&tx.Reader, r.Name); err != nil {
			return err
		} else if ended = r.Status == Planning; ended {
			r.AbortedBy = caller.Name
			return endAs(tx, Aborted, "before its first wave", "It was aborted by "+caller.Name+" before it had changed anything.")
		} else if ended = in.Body.WriteOff && (r.Status == Committing || r.Status == Reverting); ended {
			return endAs(tx, map[Status]Status{Committing: Committed, Reverting: Aborted}[r.Status], "a write-off",
				r.Message+"\nIts unsettled units were written off by "+caller.Name+".")
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if ended {
		return s.get(ctx, caller, &in.Named)
	}
	give := func(c releases.Coordinator, ctx context.Context) (*releases.Result, error) {
		return c.Abort(ctx, in.Body.Reason)
	}
	return s.steer(ctx, caller, in, api.UnitApply, "rollout.abort", give)
}

// rollback passes no gate, since each revision that it goes to has been live. It
// leaves the heads, and nothing applies a head unasked.
func (s *Service) rollback(ctx context.Context, caller *api.Identity, in *orderRequest) (*UnitRollout, error) {
	old, err := s.open(ctx, caller, in.Name, api.UnitApply)
	if err != nil {
		return nil, err
	} else if old.Status != Committed {
		return nil, catalog.Conflict("rollout %s is %s, and only one that is Committed can be rolled back; abort one that is under way",
			old.Name, old.Status)
	}
	request := Request{Reason: in.Body.Reason, TimeoutSeconds: old.TimeoutSeconds,
		Adopt: in.Body.Adopt, OverrideFreeze: in.Body.OverrideFreeze}
	r, err := request.rollout(caller)
	if err != nil {
		return nil, err
	}
	r.RollsBack, r.Name = old.Name, "undo-"+r.ID[:8]
	view := s.View(ctx, caller.Tenant)
	parts, err := readParts(view, old)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(parts))
	for i, p := range parts {
		ids[i] = p.UnitID
	}
	found, err := view.UnitsByID(ids...)
	spaces, spacesErr := view.Spaces()
	if err = cmp.Or(err, spacesErr); err != nil {
		return nil, err
	}
	var picks []units.Pick
	for _, p := range parts {
		if u := found[p.UnitID]; u == nil || u.Deleted || u.Target != p.Target || u.Due() != p.To && u.Due() != p.From {
			return nil, catalog.Conflict("%s has changed since rollout %s, so nothing was rolled back; roll back the later change first, "+
				"or apply a revision with --revision", p.Unit, old.Name)
		} else if u.Due() != p.From {
			picks = append(picks, units.Pick{Unit: u, Space: spaces[u.Space], Revision: p.From})
		}
	}
	if len(picks) == 0 {
		return nil, catalog.Conflict("rollout %s has been rolled back already", old.Name)
	}
	waves := division{Pacing: Pacing{Waves: []WaveSpec{{Name: "all"}}, Tolerate: old.tolerance()}}
	return r, s.store(ctx, caller, r, picks, waves, false, func(tx *catalog.Tx) error {
		return tx.Record(caller.Name, "rollout.rollback", old.Name, withReason("by rollout "+r.Name, r.Reason))
	})
}

// EndAll gives up a tenant's open rollouts, and leaves their units as they are.
func EndAll(tx *catalog.Tx, why string) error {
	open, err := catalog.All[UnitRollout](&tx.Reader, `SELECT state FROM rollouts WHERE tenant = $1 AND unfinished = 1`, tx.Tenant)
	for _, r := range open {
		if err == nil {
			err = end(tx, r, Aborted, why)
		}
	}
	return err
}
