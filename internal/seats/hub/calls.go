package hub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
)

// slack is how many calls past a turn's limit are still audited, or may report spend.
const slack = 20

var errTurnOver = catalog.Conflict("the turn has ended, and tools work only within one")

func (t *Tool) granted(s *seats.Seat) bool { return t.Granted == nil || t.Granted(s) }

func (w *row) inTurn(id string) error {
	if w.Turn == nil || w.Turn.ID != id {
		return errTurnOver
	}
	return nil
}

func (s *Service) call(ctx context.Context, caller *api.Identity, in *catalog.Sent[platform.CallRequest]) (out platform.Called, _ error) {
	r, quiet := in.Body, false
	c := s.newCall(ctx, caller, r)
	var tool *Tool
	err := s.asRuntime(ctx, caller, r.Fence, func(tx *catalog.Tx, o *Organization, w *row) (err error) {
		if err := w.inTurn(r.Turn); err != nil {
			quiet = !s.throttle.allow(w.ID, tx.Now)
			return err
		} else if c.Seat, err = w.spec(&tx.Reader); err != nil {
			return err
		}
		w.Turn.Calls++
		w.store(tx)
		c.Organization, c.SeatID, c.turn = o, w.ID, *w.Turn
		tool, out.Refused = s.admit(w, c.Seat, r.Tool, tx.Now)
		if out.Refused == "" || w.Turn.Calls > int64(w.Limits.ToolCallsPerTurn)+slack {
			return nil
		}
		return tx.Record(caller.Name, "seat.refuse", o.subject(w.Name), fmt.Sprintf("%.64s: %s", r.Tool, out.Refused))
	})
	switch {
	case errors.Is(err, errTurnOver) && quiet:
		return platform.Called{Refused: err.Error()}, nil
	case errors.Is(err, errTurnOver):
		return s.answer(ctx, caller, r.Tool, nil, err)
	case err != nil || out.Refused != "":
		return out, err
	case !bytes.HasPrefix(c.Arguments, []byte("{")):
		return s.answer(ctx, caller, r.Tool, nil, api.Invalid("arguments", "must be a JSON object"))
	}
	result, err := tool.Run(ctx, c)
	return s.answer(ctx, caller, r.Tool, result, err)
}

func (s *Service) newCall(ctx context.Context, caller *api.Identity, r platform.CallRequest) *Call {
	c := &Call{Tenant: caller.Tenant, Actor: caller.Name, Arguments: bytes.TrimSpace(r.Arguments), Key: r.Key}
	if len(c.Arguments) == 0 || string(c.Arguments) == "null" {
		c.Arguments = []byte("{}")
	}
	c.Update = func(do func(*catalog.Tx) error) error {
		return s.Update(ctx, c.Tenant, func(tx *catalog.Tx) error {
			if w, err := fenced(&tx.Reader, caller, r.Fence); err != nil {
				return err
			} else if err := w.inTurn(r.Turn); err != nil {
				return err
			}
			return do(tx)
		})
	}
	return c
}

// admit finds the tool of a call that has been counted, or says why it is refused.
func (s *Service) admit(w *row, spec *seats.Seat, name string, now time.Time) (_ *Tool, refused string) {
	i := slices.IndexFunc(s.tools, func(t Tool) bool { return t.Name == name && t.granted(spec) })
	switch over := w.Turn.Calls - int64(w.Limits.ToolCallsPerTurn); {
	case i < 0:
		return nil, fmt.Sprintf("seat %s has no tool %.64q: it is unknown, or not granted", w.Name, name)
	case name == reportSpend.Name && over <= slack:
		// Refusing this would only hide what has been spent.
	case over > 0:
		return nil, fmt.Sprintf("the limit toolCallsPerTurn (%d) is used up; end the turn", w.Limits.ToolCallsPerTurn)
	case w.overspent(now) != "":
		return nil, fmt.Sprintf("the limit %s is used up until midnight UTC; end the turn", w.overspent(now))
	}
	return &s.tools[i], ""
}

// answer audits what has come of a call, with none of its content.
func (s *Service) answer(ctx context.Context, caller *api.Identity, tool string, result any, err error) (out platform.Called, _ error) {
	if _, lost := errors.AsType[shutOut](err); lost {
		return out, s.note(ctx, caller, err)
	} else if refusal, ok := errors.AsType[*api.Error](err); ok {
		return platform.Called{Refused: refusal.Message}, s.record(ctx, caller, "seat.refuse", fmt.Sprintf("%.64s: %s", tool, refusal.Message))
	} else if err != nil {
		return out, errors.Join(err, s.record(ctx, caller, "seat.call", tool+": failed"))
	}
	out.Result = []byte("{}")
	if result != nil {
		out.Result = []byte(catalog.Encode(result))
	}
	return out, s.record(ctx, caller, "seat.call", tool+": ok")
}

// CountPull counts a pull request that the seat is about to open, unless it has had so many in this day of UTC.
func (c *Call) CountPull(tx *catalog.Tx, limit int64) error {
	w, err := readRow(&tx.Reader, c.SeatID)
	if err != nil {
		return err
	} else if w.Pulls.at(tx.Now, day) >= limit {
		return catalog.Conflict("seat %s has tried to open %d pull requests today, which is the limit; wait until midnight UTC", w.Name, limit)
	}
	w.Pulls.add(tx.Now, day, 1)
	w.store(tx)
	return nil
}
