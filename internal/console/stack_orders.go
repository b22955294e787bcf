package console

import (
	"net/http"

	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/release"
)

// stackNotices has the orders that are about no one revision, and so stand though another has come.
var stackNotices = map[string]string{
	"retry": "The follower has been asked to try the commit again.", "freeze": "The clusters are frozen.", "unfreeze": "The freeze is lifted.",
}

func orderStack(v *visit) (next, notice string, _ error) {
	verb := v.Request.PathValue("order")
	if stackNotices[verb] == "" {
		return orderFleet(v, findStackRollout)
	} else if v.steering == nil {
		return "", "", errNoSteering
	}
	page, err := findStack(v, v.Field("cluster"), v.Field("namespace"), v.Field("name"))
	if err != nil {
		return "", "", err
	}
	o := page.order(verb)
	o.Reason, o.Commit = v.Field("reason"), v.Field("commit")
	if verb == "retry" && o.Commit == "" {
		return "", "", web.Refusal(http.StatusBadRequest, "The form names no commit. Open the page again.")
	} else if err := v.Unchanged(page.FreezeState()); err != nil {
		return "", "", err
	}
	_, err = v.steering.Steer(v.Request.Context(), o)
	v.direct.expire(page.Home)
	for _, cluster := range o.Clusters {
		v.direct.byName[cluster].releases.expire()
	}
	if err != nil {
		return "", "", web.Refusal(http.StatusConflict, "%v", err)
	}
	return page.Home.RolloutLink(), stackNotices[verb], nil
}

// Freezes say which of the stack's clusters are frozen, and why.
func (page *stackView) Freezes() (lines []string) {
	for _, c := range page.Grid.Columns {
		if c.Frozen != "" {
			lines = append(lines, "Cluster "+c.Name+" is frozen by "+c.Frozen)
		}
	}
	return lines
}

// FreezeState keeps a form from lifting a freeze that its page has not shown.
func (page *stackView) FreezeState() string { return web.StateDigest(page.Freezes()) }

// InSight names the clusters that a freeze reaches.
func (page *stackView) InSight() []string { return page.order("").Clusters }

func ofCommit(c release.Commit) string {
	if c.ID == "" {
		return ""
	}
	return ", of commit " + c.Short()
}
