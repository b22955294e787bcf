package rollouts

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/worker"
)

const (
	maxUnits       = 10_000
	maxRollouts    = 1_000_000
	defaultTimeout = 300
)

// Request asks for the heads of some units to go live.
type Request struct {
	Name string `json:"name,omitempty"`
	units.Selection
	Pacing
	Reason         string `json:"reason,omitempty"`
	Adopt          bool   `json:"adopt,omitzero"`
	OverrideFreeze bool   `json:"overrideFreeze,omitzero"`
	TimeoutSeconds int    `json:"timeoutSeconds,omitzero" doc:"For each unit, and for a worker that is offline."`
	Supersede      bool   `json:"supersede,omitzero" doc:"Take the units over from the rollouts under way, as a hotfix."`
	DryRun         bool   `json:"dryRun,omitzero" doc:"Only say which units would go in which wave."`
	// SkipEmptyWaves is for waves that are set once, for all of a branch's commits.
	SkipEmptyWaves bool `json:"-"`
}

func (r *Request) rollout(caller *api.Identity) (*UnitRollout, error) {
	rollout := &UnitRollout{ID: uuid.NewString(), Name: cmp.Or(r.Name, "rollout-"+strings.ToLower(rand.Text()[:6])), Actor: caller.Name,
		Reason: r.Reason, Adopt: r.Adopt, OverrideFreeze: r.OverrideFreeze, TimeoutSeconds: cmp.Or(r.TimeoutSeconds, defaultTimeout),
		Status: Planning, Person: caller.Person}
	err := cmp.Or(api.CheckName("name", rollout.Name, catalog.MaxName), catalog.CheckLine("reason", r.Reason, 500))
	if rollout.TimeoutSeconds < 1 || rollout.TimeoutSeconds > units.MaxTimeoutSeconds {
		return nil, api.Invalid("timeoutSeconds", "must be from 1 to %d", units.MaxTimeoutSeconds)
	}
	return rollout, cmp.Or(err, r.Validate())
}

// Start checks the gates, and stores a rollout for the leading hub to run. It returns
// one with no units if all are live already. also, if set, joins its transaction.
func (s *Service) Start(ctx context.Context, caller *api.Identity, request Request, also func(*catalog.Tx) error) (*UnitRollout, error) {
	r, err := request.rollout(caller)
	if err != nil {
		return nil, err
	} else if request.Live {
		return nil, api.Invalid("live", "cannot be set, since a rollout delivers heads")
	}
	picks, err := s.Select(ctx, caller, request.Selection, api.UnitApply)
	if err != nil {
		return nil, err
	}
	waves, err := s.assign(s.View(ctx, caller.Tenant), caller, picks, request.Pacing, request.SkipEmptyWaves)
	if err != nil {
		return nil, err
	}
	picks = slices.DeleteFunc(picks, func(p units.Pick) bool {
		u := p.Unit
		return u.HeadIsLive() && u.Drift == "" && u.Rollout == "" && (u.Last == nil || u.Last.Status.Final())
	})
	if err := s.Gate(ctx, caller.Tenant, picks); err != nil {
		return nil, err
	}
	if request.Supersede {
		if r.Supersedes, err = s.rivals(ctx, caller, picks); err != nil {
			return nil, err
		}
	}
	for i, p := range picks {
		if p.Unit.Removed && p.Revision == p.Unit.HeadRevisionNum {
			picks[i].Revision = 0
		}
	}
	return r, s.store(ctx, caller, r, picks, waves, request.DryRun, also)
}

var errPreview = catalog.Conflict("a dry run")

func (s *Service) store(ctx context.Context, caller *api.Identity, r *UnitRollout, picks []units.Pick, waves division,
	dryRun bool, also func(*catalog.Tx) error) error {
	if len(picks) > maxUnits {
		return api.Invalid("units", "are %d, and a rollout may have %d", len(picks), maxUnits)
	}
	var parts []*Part
	var overtakes []Overtaking
	err := s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) (err error) {
		if also != nil {
			err = also(tx)
		}
		r.CreatedAt = tx.Now
		if err != nil || len(picks) == 0 {
			r.Status, r.Message = Committed, "Every unit is live at its head already, so no rollout was made."
			return err
		} else if err := tx.Vacancy("rollouts", "rollout", r.Name, maxRollouts); err != nil {
			return err
		} else if err := units.Reread(tx, picks); err != nil {
			return err
		} else if parts, err = divide(tx, caller, r, picks, waves); err != nil {
			return err
		} else if overtakes, err = foresee(&tx.Reader, r, parts); err != nil {
			return err
		} else if dryRun {
			return errPreview
		}
		for _, p := range parts {
			savePart(tx, r, p)
		}
		save(tx, r)
		return tx.Record(r.Actor, "rollout.start", r.Name, fmt.Sprintf("%d units in %d waves. %s", r.Units, len(r.Waves), r.Reason))
	})
	r.Parts, r.Overtakes = parts, overtakes
	for _, p := range parts {
		p.State = releases.PartWaiting
	}
	if err == errPreview { //nolint:errorlint // It is never wrapped.
		return nil
	}
	return err
}

// divide reserves the units, and gives each its part.
func divide(tx *catalog.Tx, caller *api.Identity, r *UnitRollout, picks []units.Pick, d division) (parts []*Part, _ error) {
	targets, err := units.Targets(&tx.Reader, caller, picks, (*catalog.Target).Admit)
	if err != nil {
		return nil, err
	}
	if err := units.CheckMoves(&tx.Reader, picks, true); err != nil {
		return nil, err
	}
	if err := refuseSplit(tx, r, picks); err != nil {
		return nil, err
	}
	links, behind, err := order(tx, picks, d.waveOf)
	if err != nil {
		return nil, err
	}
	r.Tolerate, r.Hold, r.WaveFile = d.Tolerate, d.Hold, cmp.Or(d.WaveFile, &WaveFile{}).Name
	for i, wave := range d.Waves {
		mine := slices.DeleteFunc(slices.Clone(picks), func(p units.Pick) bool { return d.waveOf[p.Unit.ID] != i })
		if len(mine) == 0 && len(parts) < len(picks) && (wave.Approval || len(wave.Window) > 0) {
			// As in a stack, it has nothing to prove, and still guards the waves after it.
			wave.SoakSeconds, wave.Checks = 0, nil
			r.Waves = append(r.Waves, wave)
		}
		depths := links.Sort(mine)
		var busy [][]string
		for _, p := range mine {
			if depths[p.Unit.ID] == len(busy) {
				busy = append(busy, nil)
			}
			busy[len(busy)-1] = append(busy[len(busy)-1], p.Unit.Target)
		}
		own := steps(wave, busy)
		r.Waves = append(r.Waves, own...)
		for _, p := range mine {
			u := p.Unit
			bridge, _ := targets[u.Target].Bridge(u)
			needs := slices.Concat(links[u.ID], behind[u.ID])
			parts = append(parts, &Part{Position: len(parts), Unit: u.Path(), UnitID: u.ID, Target: u.Target, Wave: own[depths[u.ID]].Name,
				From: u.Due(), To: p.Revision, Undo: bridge.Undo, Linked: len(needs) > 0, Needs: needs})
			if bridge.Undo == worker.UndoNever && len(r.Warnings) < 10 {
				r.Warnings = append(r.Warnings, fmt.Sprintf("%s cannot be undone, so it stays as it is if the rollout fails", u.Path()))
			}
			r.Spaces = append(r.Spaces, u.Space)
			if slices.Contains(r.Supersedes, u.Rollout) {
				continue
			} else if err := reserve(tx, r, u); err != nil {
				return nil, err
			}
		}
	}
	r.Units, r.Spaces = len(parts), slices.Compact(slices.Sorted(slices.Values(r.Spaces)))
	return parts, nil
}

func reserve(tx *catalog.Tx, r *UnitRollout, u *catalog.Unit) error {
	queue, err := tx.Unfinished(u)
	if err = cmp.Or(err, units.Free(u)); err != nil {
		return err
	} else if i := slices.IndexFunc(queue, func(o *catalog.Operation) bool {
		return !o.DryRun && !o.CatchUp && o.Action != worker.ActionInvokeFunctions && o.Action != worker.ActionCheck
	}); i >= 0 {
		return catalog.Conflict("%s has an unfinished %s; wait for it, or run `lockstep operation cancel %s`",
			u.Path(), queue[i].Action, queue[i].ID)
	}
	u.Rollout = r.Name
	tx.SaveUnit(u)
	return nil
}

// order returns the links among the units, turned around for those that are to be destroyed, and those to
// other units that have yet to catch up. It refuses waves that go against them, and a need that is not live.
func order(tx *catalog.Tx, picks []units.Pick, waveOf map[string]int) (links, behind units.Links, _ error) {
	all, err := units.ReadLinks(&tx.Reader)
	if err != nil {
		return nil, nil, err
	}
	byID, reversed := map[string]units.Pick{}, all.Reversed()
	for _, p := range picks {
		byID[p.Unit.ID] = p
	}
	links, behind = units.Links{}, units.Links{}
	for _, p := range picks {
		action, first := worker.ActionApply, all[p.Unit.ID]
		if p.Revision == 0 {
			action, first = worker.ActionDestroy, reversed[p.Unit.ID]
		}
		for _, id := range first {
			if other, inside := byID[id]; !inside {
				if lags, err := awaitsCatchUp(tx, action, p.Unit, id); err != nil {
					return nil, nil, err
				} else if lags {
					behind[p.Unit.ID] = append(behind[p.Unit.ID], id)
				}
			} else if waveOf[id] > waveOf[p.Unit.ID] {
				return nil, nil, catalog.Conflict("%s is linked to %s, which is in a later wave", p.Unit.Path(), other.Unit.Path())
			} else if p.Revision == 0 || other.Revision != 0 {
				links[p.Unit.ID] = append(links[p.Unit.ID], id)
			}
		}
	}
	return links, behind, nil
}

// awaitsCatchUp refuses a linked unit that is changing in any other way.
func awaitsCatchUp(tx *catalog.Tx, action worker.ActionType, u *catalog.Unit, otherID string) (bool, error) {
	pending, err := units.Awaited(tx, action, u, otherID)
	if err != nil || pending == "" {
		return false, err
	}
	o, err := tx.Operation(pending)
	if err == nil && !o.CatchUp {
		err = catalog.Conflict("%s is linked to a unit that is changing; wait for operation %s", u.Path(), pending)
	}
	return true, err
}
