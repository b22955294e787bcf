package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
)

// RollbackPlan is what rolling back the commit of a fleet or a stack would do, with secrets hidden.
type RollbackPlan struct {
	// Revision is the fleet's, to go back to.
	Revision int
	Groups   []*RollbackGroup
	// Digest changes with anything that the rollback overwrites or deletes.
	Digest string
}

// RollbackGroup is the plan that some clusters share.
type RollbackGroup struct {
	Clusters []string
	// Alone is their own revision, if that is not the fleet's.
	Alone             int
	Deletes, Warnings []string
	// Changes is as `lockstep plan` prints them.
	Changes string
}

// Deletes reports a plan that deletes an object in any cluster.
func (p *RollbackPlan) Deletes() bool {
	return slices.ContainsFunc(p.Groups, func(g *RollbackGroup) bool { return len(g.Deletes) > 0 })
}

var errNoSteering = web.Refusal(http.StatusForbidden, "This console only shows rollouts. `lockstep ui --steer` can steer them.")

func rollbackPage(find finder) func(*visit) (any, error) {
	return func(v *visit) (any, error) { return planRollback(v, find) }
}

func planRollback(v *visit, find finder) (any, error) {
	// A plan costs dry runs in each cluster, and must not change while it is read.
	v.Live = false
	if v.steering == nil {
		return nil, errNoSteering
	}
	found, err := find(v, v.Get("cluster"), v.Get("namespace"), v.Get("name"))
	if err != nil {
		return nil, err
	}
	page := struct {
		*fleetView
		Plan      *RollbackPlan
		PlannedAt time.Time
		Problem   string
	}{fleetView: found, PlannedAt: time.Now()}
	if !found.CanRollBack() {
		return nil, errNoCommit
	}
	page.Plan, err = v.steering.PlanRollback(v.Request.Context(), found.order("rollback"))
	if err != nil {
		page.Problem = err.Error()
	}
	return page, nil
}

var errNoCommit = web.Refusal(http.StatusConflict, "There is no commit to roll back, or none before it.")

// CanRollBack reports a decided rollout with a commit to go back to: the last if a failure is held, or else the one before.
func (page *fleetView) CanRollBack() bool {
	return page.Step == "" &&
		(page.Previous > 0 || page.Current > 0 && slices.ContainsFunc(page.parts, overview.FleetPart.Held))
}
