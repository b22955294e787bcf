package rollouts

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/worker"
)

// A hotfix is planned while other rollouts still have its units, so one that cannot work disturbs none. The swap that opens
// its ledger aborts those rollouts, and takes from them the units that it has too. They revert the rest themselves.

// Ref names a rollout to a worker.
type Ref struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Overtaking is what a hotfix does to one rollout's units that it does not select, as they stand at its start.
type Overtaking struct {
	Rollout string `json:"rollout"`
	// Reverts and Keeps have those that the rollout has changed, by whether that can be undone. Drops has the others.
	Reverts []string `json:"reverts,omitempty"`
	Keeps   []string `json:"keeps,omitempty"`
	Drops   []string `json:"drops,omitempty"`
}

var errTaken = catalog.Conflict("a hotfix has taken it over")

// rivals names the rollouts that have some of the units. To overtake one takes the right to abort it.
func (s *Service) rivals(ctx context.Context, caller *api.Identity, picks []units.Pick) (names []string, _ error) {
	for _, p := range picks {
		if name := p.Unit.Rollout; name != "" && !slices.Contains(names, name) {
			if _, err := s.open(ctx, caller, name, api.UnitApply); err != nil {
				return nil, err
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// refuseSplit keeps a hotfix from relying on a change that it would revert.
func refuseSplit(tx *catalog.Tx, r *UnitRollout, picks []units.Pick) error {
	if len(r.Supersedes) == 0 {
		return nil
	}
	links, err := units.ReadLinks(&tx.Reader)
	if err != nil {
		return err
	}
	picked, reversed := map[string]bool{}, links.Reversed()
	for _, p := range picks {
		picked[p.Unit.ID] = true
	}
	for _, p := range picks {
		first := links[p.Unit.ID]
		if p.Revision == 0 {
			first = reversed[p.Unit.ID]
		}
		others, err := tx.UnitsByID(slices.Concat(first, p.Unit.Peers)...)
		if err != nil {
			return err
		}
		for id, other := range others {
			if !picked[id] && slices.Contains(r.Supersedes, other.Rollout) {
				return catalog.Conflict("%s is linked to %s, or has had objects of it, and that would be reverted with rollout %s; select it too",
					p.Unit.Path(), other.Path(), other.Rollout)
			}
		}
	}
	return nil
}

// foresee says what [home.takeOver] is going to do, and gives the hotfix's parts the last commits that they then start from.
func foresee(view *catalog.Reader, r *UnitRollout, parts []*Part) (all []Overtaking, _ error) {
	byUnit := catalog.Index(parts, func(p *Part) string { return p.UnitID })
	for _, name := range r.Supersedes {
		old, err := read(view, name)
		if err != nil {
			return nil, err
		} else if !old.overtakable() {
			continue
		}
		theirs, err := readParts(view, old)
		if err != nil {
			return nil, err
		}
		o := Overtaking{Rollout: name}
		for _, p := range theirs {
			switch heir := byUnit[p.UnitID]; {
			case p.settled():
			case heir != nil:
				heir.From = p.From
			case !p.Changed():
				o.Drops = append(o.Drops, p.Unit)
			case p.Irreversible || p.Undo == worker.UndoNever:
				o.Keeps = append(o.Keeps, p.Unit)
			default:
				o.Reverts = append(o.Reverts, p.Unit)
			}
		}
		all = append(all, o)
	}
	return all, nil
}

func (r *UnitRollout) overtakable() bool { return !r.Status.Final() && r.Status != Committing }

// blocked reports a unit of a hotfix whose plan would wait behind a step which the hotfix is to interrupt.
func (m *member) blocked() (blocked bool, _ error) {
	if len(m.rollout.Supersedes) == 0 {
		return false, nil
	}
	id := m.part.Load().UnitID
	err := m.persist(func() error {
		found, err := m.service.View(m.life, m.tenant).UnitsByID(id)
		u := found[id]
		blocked = u != nil && u.Rollout != m.rollout.Name && u.Last != nil && !u.Last.Status.Final()
		return err
	})
	return blocked, err
}

// takeOver gives a hotfix all its units. Their rollouts may have moved on since its start.
func (h *home) takeOver(tx *catalog.Tx, r *UnitRollout) error {
	parts, err := readParts(&tx.Reader, r)
	if err != nil {
		return err
	}
	byUnit := catalog.Index(parts, func(p *Part) string { return p.UnitID })
	for _, name := range r.Supersedes {
		old, err := read(&tx.Reader, name)
		if err == nil && old.overtakable() {
			err = h.overtake(tx, r, old, byUnit)
		}
		if err != nil {
			return err
		}
	}
	for _, p := range parts {
		found, err := tx.UnitsByID(p.UnitID)
		if u := found[p.UnitID]; u != nil && u.Rollout != r.Name {
			p.From, err = u.Due(), reserve(tx, r, u)
			savePart(tx, r, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *home) overtake(tx *catalog.Tx, r, old *UnitRollout, byUnit map[string]*Part) error {
	cause := fmt.Sprintf("It was superseded by rollout %s, by %s.", r.Name, r.Actor)
	if old.Status == Planning {
		old.OvertakenBy, old.AbortedBy = r.Name, r.Actor
		return end(tx, old, Aborted, cause)
	}
	theirs, err := readParts(&tx.Reader, old)
	if err != nil {
		return err
	}
	for _, p := range theirs {
		if heir := byUnit[p.UnitID]; heir != nil && !p.settled() {
			if err := bequeath(tx, old, p, r, heir); err != nil {
				return err
			}
		}
	}
	ledger, err := readLedger(&tx.Reader, old.ID, nil)
	if err != nil || ledger.Pending() == nil {
		return err
	}
	// To the coordinator this is an abort, since the ledger has no later revision that would settle the other units.
	revision := ledger.Pending()
	revision.Decide(releases.StatusAborted, cause)
	revision.AbortedBy, old.OvertakenBy = r.Actor, r.Name
	ledger.Serial++
	if err := saveLedger(tx, old, ledger); err != nil {
		return err
	} else if err := tx.Record(r.Actor, "rollout.supersede", old.Name, withReason("by rollout "+r.Name, r.Reason)); err != nil {
		return err
	}
	return h.follow(tx, old, revision)
}

// bequeath moves a unit to a hotfix, with all that it takes to bring the unit back to its last commit.
func bequeath(tx *catalog.Tx, old *UnitRollout, p *Part, r *UnitRollout, heir *Part) error {
	if p.Step != string(worker.StepAbort) {
		if err := withdraw(tx, p); err != nil {
			return err
		}
	}
	heir.From, heir.Irreversible, heir.Inherited = p.From, p.Irreversible, p.stages(old)
	p.Phase, p.Message, p.TakenBy = releases.Aborted, "", r.Name
	savePart(tx, old, p)
	savePart(tx, r, heir)
	found, err := tx.UnitsByID(p.UnitID)
	if u := found[p.UnitID]; u != nil {
		u.Rollout = r.Name
		tx.SaveUnit(u)
	}
	return err
}

// stages has the rollouts whose stages may be on the unit's target, and are yet to be aborted, newest first.
func (p *Part) stages(r *UnitRollout) []Ref {
	refs := p.Inherited
	if p.Touched {
		refs = append([]Ref{{r.ID, r.Name}}, refs...)
	}
	if p.Undo != worker.UndoStaged {
		// One apply of the earlier revision reverts them all.
		refs = refs[:min(len(refs), 1)]
	}
	return refs[min(len(refs), p.Reverted):]
}

// Changed reports a unit that may have left its last commit, by this rollout or one that it has overtaken.
func (p *Part) Changed() bool { return p.Touched || len(p.Inherited) > 0 }

// revertAbsent queues the reverts that an aborted hotfix has inherited for units which it never reached, so its ledger has no debt of.
func (h *home) revertAbsent(tx *catalog.Tx, r *UnitRollout) error {
	parts, err := readParts(&tx.Reader, r)
	for _, p := range parts {
		if err == nil && !p.settled() && len(p.Inherited) > 0 {
			p.LeftOut = r.Name + " was aborted while its worker was away."
			err = h.leaveBehind(tx, r, p, false)
			savePart(tx, r, p)
		}
	}
	return err
}
