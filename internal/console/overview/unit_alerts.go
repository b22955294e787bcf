package overview

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
)

// RolloutAlerts takes a rollout of units, and those that the API lists before it.
func RolloutAlerts(r *rollouts.UnitRollout, later []*rollouts.UnitRollout) []Alert {
	a := Alert{Kind: "Rollout", Name: r.Name, Where: prose.Names(r.Failed, 3), Why: r.Message, At: cmp.Or(r.FinishedAt, r.CreatedAt),
		Link: link.Page("rollouts", r.Name)}
	switch {
	case r.Awaits == releases.StepApproval || r.Awaits == releases.StepPaused:
		a.Group = GroupApprovals
	case r.Status == rollouts.Reverting:
		a.Group, a.Why = GroupOwed, "Some of its units are not yet reverted. "+r.Message
	case r.Awaits == releases.StepHalted, r.Status == rollouts.Aborted && time.Since(r.FinishedAt) < failureTime && !settledSince(r, later):
		a.Group = GroupFailures
	default:
		return nil
	}
	return []Alert{a}
}

// settledSince reports an aborted rollout that a person has meant, or has tried again.
func settledSince(r *rollouts.UnitRollout, later []*rollouts.UnitRollout) bool {
	return r.AbortedBy != "" ||
		slices.ContainsFunc(later, func(other *rollouts.UnitRollout) bool {
			return other.CreatedAt.After(r.CreatedAt) && slices.Equal(other.Spaces, r.Spaces)
		})
}

// UnitAlerts are about some units, and all rollouts.
func (d *Delivery) UnitAlerts(units []*catalog.Unit) (found []Alert) {
	for _, u := range units {
		found = append(found, d.alerts(u)...)
	}
	for i, r := range d.Rollouts {
		found = append(found, RolloutAlerts(r, d.Rollouts[:i])...)
	}
	return found
}

func WorkerAlerts(workers []catalog.Worker) (found []Alert) {
	for _, w := range workers {
		if !w.Online {
			found = append(found, Alert{Group: GroupUnreachable, Kind: "Worker", Name: w.Name,
				Why: "It is offline, so its operations wait and nobody looks for drift",
				At:  w.Since, Link: link.With(link.Page("units"), "where", "worker = '"+w.Name+"'"), Command: command("worker", w.Name)})
		}
	}
	return found
}
