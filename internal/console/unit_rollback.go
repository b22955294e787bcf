package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/internal/units/document"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/worker"
)

// lossesInBrief is how many units, or objects of one, a sheet names.
const lossesInBrief = 10

// undoing is what rolling back a rollout of units would do.
type undoing struct {
	// Effects has the gravest first.
	Effects []string
	// Units counts those that would change. Destroyed and Drifted count some of them.
	Units, Destroyed, Drifted int
	// Refused is set if a unit has changed since, so that the hub would roll back none.
	Refused bool
	// Digest changes with what any of the units runs.
	Digest string
}

func undoingOf(v *visit, r *rollouts.UnitRollout, parts []overview.UnitPart) (u undoing) {
	var affected []overview.UnitPart
	var state []any
	for _, p := range parts {
		staged := !r.Status.Final() && p.Changed() && p.TakenBy == ""
		if staged || r.Status == rollouts.Committed && (p.Current == nil || p.Current.Due() != p.From) {
			affected, state = append(affected, p), append(state, p.Unit, p.Runs(), p.Drift())
		}
	}
	overtaken := func(p overview.UnitPart) bool {
		return r.Status == rollouts.Committed && (p.Current == nil || p.Current.Due() != p.To)
	}
	gravity := func(p overview.UnitPart) int {
		return slices.Index([]bool{overtaken(p), p.From == 0, p.Drift() != "", true}, true)
	}
	slices.SortStableFunc(affected, func(a, b overview.UnitPart) int { return gravity(a) - gravity(b) })
	u.Units, u.Digest = len(affected), web.StateDigest(state...)
	for i, p := range affected {
		if p.From == 0 {
			u.Destroyed++
		}
		if p.Drift() != "" {
			u.Drifted++
		}
		switch {
		case overtaken(p):
			u.Refused, u.Effects = true, append(u.Effects, p.Unit+" has changed since, and runs "+p.Runs())
		case u.Refused:
		case i < lossesInBrief:
			u.Effects = append(u.Effects, effectOn(v, r, p))
		default:
			u.Effects = append(u.Effects, p.Unit)
		}
	}
	u.Effects = prose.Abridged(u.Effects, lossesInBrief)
	return u
}

func effectOn(v *visit, r *rollouts.UnitRollout, p overview.UnitPart) string {
	if p.Undo == worker.UndoNever && !r.Status.Final() {
		return p.Unit + " stays as it is, since its bridge cannot revert a change"
	}
	effect := fmt.Sprintf("%s goes from %s to %d.", p.Unit, overview.RevisionName(p.To), p.From)
	if p.From == 0 {
		effect = fmt.Sprintf("%s is destroyed: all that it has put in %s is deleted.", p.Unit, p.Target)
	}
	if lost, err := lostObjects(v, p); err != nil {
		effect += " Which objects that deletes is not known: " + prose.Sentence(err.Error())
	} else if len(lost) > 0 {
		effect += " That deletes " + prose.Names(lost, lossesInBrief) + ", but for those that hold data or are marked to stay."
	}
	if p.Drift() != "" {
		effect += " What was changed there by hand is overwritten: " + p.Drift()
	}
	return effect
}

// lostObjects are those of a part's new revision that its earlier one lacks.
func lostObjects(v *visit, p overview.UnitPart) (names []string, _ error) {
	if p.Current == nil || document.Format(p.Current.Toolchain) != document.Kubernetes {
		return nil, nil
	}
	var sides [2][]*document.Resource
	for i, number := range []int64{p.From, p.To} {
		if number == 0 {
			continue
		}
		got, err := get[units.Got](v, partRoute(p), "revision", number)
		if err != nil {
			return nil, err
		}
		parsed, err := document.ParseStored(document.Kubernetes, p.Unit, []byte(got.Data))
		if err != nil {
			return nil, err
		}
		sides[i] = parsed.Resources()
	}
	kept := map[string]bool{}
	for _, r := range sides[0] {
		kept[r.Identity()] = true
	}
	for _, r := range sides[1] {
		if !kept[r.Identity()] {
			names = append(names, cmp.Or(r.String(), "an object"))
		}
	}
	return names, nil
}
