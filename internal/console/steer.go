package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// orderNotice says what an order has done, and why the rollout stays parked if it does.
func orderNotice(verb, parked string) (_ string, known bool) {
	done, known := map[string]string{"approve": "You have approved the wave", "pause": "The rollout is paused, and nothing more will start",
		"resume": "The pause is lifted", "abort": "The rollout is aborted", "rollback": "The rollback has been asked for"}[verb]
	if parked != "" && (verb == "approve" || verb == "resume") {
		return done + ", but the rollout stays parked. " + prose.Sentence(parked), known
	}
	return done + ".", known
}

const recoveryNotice = "The recovery has been asked for."

// standingNotices has the orders that are about no one revision, and so stand though another has come.
var standingNotices = map[string]string{
	"retry": "The follower has been asked to try the commit again.", "freeze": "The clusters are frozen.", "unfreeze": "The freeze is lifted.",
}

func (page *fleetView) order(verb string) steer.Order {
	home := page.Home
	return steer.Order{Verb: verb, Namespace: home.Namespace, Name: home.Name, Stack: home.Stack != nil, Shown: page.ID,
		Clusters: page.InSight(), Members: page.members, Followed: home.FollowerRuns()}
}

// InSight names the clusters that an order reaches, the home first.
func (page *fleetView) InSight() []string {
	return append([]string{page.Home.Cluster}, slices.Sorted(slices.Values(page.others))...)
}

// finder reads a rollout by the names in an address or a form.
type finder func(v *visit, cluster, namespace, name string) (*fleetView, error)

func ordersOf(find finder) func(*visit) (next, notice string, _ error) {
	return func(v *visit) (string, string, error) { return orderFleet(v, find) }
}

func orderFleet(v *visit, find finder) (next, notice string, _ error) {
	verb := v.Request.PathValue("order")
	if _, known := orderNotice(verb, ""); !known && verb != "recover" && standingNotices[verb] == "" {
		return "", "", errNoOrder
	}
	page, err := find(v, v.Field("cluster"), v.Field("namespace"), v.Field("name"))
	if err != nil {
		return "", "", err
	}
	o := page.order(verb)
	o.Wave, o.Reason, o.Plan, o.Delete = v.Request.PostFormValue("wave"), v.Field("reason"), v.Field("plan"), v.Field("delete") != ""
	o.To, _ = strconv.Atoi(v.Field("to"))
	if verb == "retry" {
		o.Commit = v.Field("commit")
	}
	if err := v.permit(o); err != nil {
		return "", "", err
	} else if err := page.admit(v, o); err != nil {
		return "", "", err
	}
	parked, err := v.give(o)
	notice, _ = orderNotice(verb, parked)
	if verb == "recover" {
		notice = recoveryNotice
	}
	return page.Home.RolloutLink(), cmp.Or(standingNotices[verb], notice), err
}

// admit refuses an order that was given for another state than the present one.
func (page *fleetView) admit(v *visit, o steer.Order) error {
	switch {
	case o.Verb == "retry" && (o.Commit == "" || !o.Stack):
		return web.Refusal(http.StatusBadRequest, "The form names no commit of a stack. Open the page again.")
	case standingNotices[o.Verb] != "":
		return v.Unchanged(page.FreezeState())
	case o.Verb == "approve" && page.Commit.ID != v.Field("commit"):
		return web.Refusal(http.StatusConflict, "Nothing was approved: you were shown commit %.7s, and the rollout is now revision %d%s.",
			cmp.Or(v.Field("commit"), "none"), page.Revision, ofCommit(page.Commit))
	case page.ID != v.Field("shown"):
		return web.Refusal(http.StatusConflict, "Nothing was changed: %v.", releases.ErrMovedOn)
	case o.Verb == "rollback":
		return page.admitRollback(v, o)
	}
	// The forms that stop a rollout name no state, since that is safe in any.
	return v.Unchanged(page.State())
}

func ofCommit(c release.Commit) string {
	if c.ID == "" {
		return ""
	}
	return ", of commit " + c.Short()
}

// noteFreezes needs the page to know which clusters take part.
func (page *fleetView) noteFreezes(clusters []inventory.Cluster) {
	own := page.InSight()
	frozen := slices.DeleteFunc(slices.Clone(clusters), func(c inventory.Cluster) bool {
		return c.Releases == nil || c.Releases.Frozen == "" || !slices.Contains(own, c.Name)
	})
	page.Freezes = overview.Freezes(frozen)
	for _, c := range frozen {
		page.frozen = append(page.frozen, c.Name+": "+c.Releases.Frozen)
	}
}

// FreezeState keeps a form from lifting a freeze that its page has not shown.
func (page *fleetView) FreezeState() string { return web.StateDigest(page.frozen) }

// AllFrozen leaves nothing for a freeze to do.
func (page *fleetView) AllFrozen() bool { return len(page.frozen) > len(page.others) }

// Interrupted reports a rollout that a recovery would settle.
func (page *fleetView) Interrupted() bool {
	return overview.Stalled(page.Home.Release) && !page.Parked
}
