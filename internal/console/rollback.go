package console

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/prose"
)

// rollbackView is the plan of a rollback, and the form that carries it out.
type rollbackView struct {
	steer.Order
	// Kind is fleet, stack or release, and Back the page that it was asked for from.
	Kind, Back string
	Follower   bool
	Size       int

	Planned   *steer.RollbackPlan
	PlannedAt time.Time
	Problem   string
}

func (page *rollbackView) plan(v *visit) *rollbackView {
	var err error
	page.PlannedAt = time.Now()
	page.Planned, err = v.steering.as(v).PlanRollback(v.Request.Context(), page.Order)
	if err != nil {
		page.Problem = err.Error()
	} else {
		page.Size -= len(page.Planned.Behind)
	}
	return page
}

func rollbackPage(find finder) func(*visit) (any, error) {
	return func(v *visit) (any, error) {
		// A plan costs dry runs in each cluster, and must not change while it is read.
		if err := v.Static(); err != nil {
			return nil, err
		}
		found, err := find(v, v.Get("cluster"), v.Get("namespace"), v.Get("name"))
		if err != nil {
			return nil, err
		}
		home := found.Home
		page := &rollbackView{Order: found.order("rollback"), Kind: home.Kind(), Back: home.RolloutLink(), Follower: home.Follower() != nil,
			Size: found.Clusters}
		page.To, _ = strconv.Atoi(v.Get("to"))
		if err := v.permit(page.Order); err != nil {
			return nil, err
		} else if err := found.admitRollback(v, page.Order); err != nil {
			return nil, err
		}
		return page.plan(v), nil
	}
}

func (page *fleetView) admitRollback(v *visit, o steer.Order) error {
	switch {
	case page.Step != "" || o.To == 0 && !page.CanRollBack():
		return web.Refusal(http.StatusConflict, "There is no commit to roll back, or none before it.")
	case v.Hub() && len(page.absent) > 0:
		return web.Refusal(http.StatusConflict, "A rollback needs all the clusters, and no worker that you may see reports %s. "+
			"Run `lockstep worker` there, or roll back with a kubeconfig.", prose.Names(page.absent, lossesInBrief))
	}
	return nil
}

// CanRollBack reports a decided rollout with a commit to go back to: the last if a failure is held, or else the one before.
func (page *fleetView) CanRollBack() bool {
	return page.Step == "" &&
		(page.Previous > 0 || page.Current > 0 && slices.ContainsFunc(page.parts, overview.FleetPart.Held))
}

// releaseOrder is about one cluster's own history of a release, as that is now.
func releaseOrder(v *visit, verb string, get func(key string) string) (o steer.Order, _ error) {
	cluster, namespace, name := get("cluster"), get("namespace"), get("name")
	if cluster == "" || namespace == "" || name == "" {
		return o, errNoRelease
	}
	detail, err := v.release(cluster, namespace, name)
	if err != nil {
		return o, err
	} else if detail.Release.Unit != "" {
		return o, web.Refusal(http.StatusConflict, "This release delivers the unit %s. Use that unit's page.", detail.Release.Unit)
	}
	o = aloneIn(cluster, &detail.Release)
	o.Verb = verb
	o.To, _ = strconv.Atoi(get("to"))
	if verb == "rollback" && o.To < 1 {
		return o, web.Refusal(http.StatusBadRequest, "The value of `to` must be the number of a revision.")
	}
	return o, v.permit(o)
}

func releaseRollbackPage(v *visit) (any, error) {
	if err := v.Static(); err != nil {
		return nil, err
	}
	o, err := releaseOrder(v, "rollback", v.Get)
	if err != nil {
		return nil, err
	}
	return (&rollbackView{Order: o, Kind: "release", Back: link.Release(o.Clusters[0], o.Namespace, o.Name), Size: 1}).plan(v), nil
}

func orderRelease(v *visit) (next, notice string, _ error) {
	verb := v.Request.PathValue("order")
	if verb != "rollback" && verb != "recover" {
		return "", "", errNoOrder
	}
	o, err := releaseOrder(v, verb, v.Field)
	if err != nil {
		return "", "", err
	} else if o.Shown != v.Field("shown") {
		return "", "", web.ErrStale
	}
	o.Plan, o.Delete = v.Field("plan"), v.Field("delete") != ""
	_, err = v.give(o)
	notice, _ = orderNotice(verb, "")
	if verb == "recover" {
		notice = recoveryNotice
	}
	return link.Release(o.Clusters[0], o.Namespace, o.Name), notice, err
}
