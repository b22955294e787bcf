package overview

import (
	"cmp"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
)

// UndoneBy is the rollout that has rolled one back, or is doing so, or nil.
func (d *Delivery) UndoneBy(r *rollouts.UnitRollout) *rollouts.UnitRollout {
	for _, other := range d.Rollouts {
		if other.RollsBack == r.Name && other.Status != rollouts.Aborted {
			return other
		}
	}
	return nil
}

// UnitPart is a unit in a rollout.
type UnitPart struct {
	*rollouts.Part
	Badge Badge
	// Why is the unit's trouble, or why its state may be out of date.
	Why string
	// Current is the unit as it is now. It is nil if that has been deleted, or has left the part's target.
	Current *catalog.Unit
	Done    bool
}

// Runs is what the hub knows to be live.
func (p UnitPart) Runs() string {
	if p.Current == nil {
		return "nothing that the hub knows of"
	}
	return RevisionName(p.Current.LiveRevisionNum)
}

func (p UnitPart) Drift() string { return cmp.Or(p.Current, &catalog.Unit{}).Drift }

func RevisionName(number int64) string {
	if number == 0 {
		return "nothing"
	}
	return fmt.Sprint("revision ", number)
}

// PartOf lets what is known of a unit now outweigh what the rollout has done with it.
func (d *Delivery) PartOf(own *rollouts.Part, u *catalog.Unit) UnitPart {
	p := UnitPart{Part: own, Badge: PartBadge(own.State), Why: own.Message}
	if u != nil && u.Target == own.Target {
		p.Current = u
	}
	switch {
	case own.State == releases.PartBehind || own.State == releases.PartLeftOut:
		p.Why = own.LeftOut
	case own.State == releases.PartQuiet:
		// An aborted rollout has not reached it.
		p.Badge.Tone = idle
	case own.Phase != releases.Committed, p.Current != nil && u.LiveRevisionNum == own.To:
	case p.Current != nil && u.LiveRevisionNum == own.From:
		p.Badge = Badge{idle, "rolled back"}
	default:
		p.Badge = Badge{idle, "changed since"}
	}
	p.Done = p.Badge.Tone == Good
	if p.Current == nil || p.Badge.Tone == Bad {
		return p
	}
	live := d.Health(u)
	if u.Drift != "" {
		live = append(live, Alert{Badge: Badge{Warn, "drifted"}, Why: u.Drift})
	}
	if len(live) > 0 {
		p.Why = live[0].Why
	}
	p.Badge, p.Why = Worst(live, p.Badge).Doubted(d.Doubt(u)), cmp.Or(d.Doubt(u), p.Why)
	return p
}
