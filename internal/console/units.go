package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/worker"
)

const revisionsOnPage, operationsOnPage = 25, 10

func unitRoute(v *visit) string {
	return link.Route("spaces", v.Request.PathValue("space"), "units", v.Request.PathValue("unit"))
}

// mistaken is a fault in what a visitor has typed, which is shown beside the form.
func mistaken(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusForbidden, http.StatusConflict,
		http.StatusRequestEntityTooLarge}, web.StatusOf(err))
}

func unitsPage(v *visit) (any, error) {
	var page struct {
		listing[*catalog.Unit]
		Problem  string
		Delivery *overview.Delivery
	}
	var err error
	if page.Delivery, err = v.delivery(); err != nil {
		return nil, err
	}
	found, err := filteredUnits(v, page.Delivery)
	if mistaken(err) {
		page.Problem, err = err.Error(), nil
	}
	page.listing = listingOf(v, found)
	return page, err
}

type unitView struct {
	units.Got
	History    catalog.Items[*catalog.Revision]
	Operations []*catalog.Operation
	Compared   units.Compared
	// Proposal is the one that is compared, if one is.
	Proposal *catalog.Proposal
	// Release is the page of its objects, if its target has reported them.
	Release  string
	Delivery *overview.Delivery
	// AgainstLive is what an approval or an apply would change, unless Compared shows that.
	AgainstLive *units.Compared
	// Drifted is how the target differs from the live revision.
	Drifted units.Compared
	// Conflicts lists the values that both the proposal and the head have changed.
	Conflicts string
	// Pending is set for a revision that could be applied. Approvable is too, unless it is the visitor's own or approved by them.
	Pending, Approvable bool
}

// seenOfHead tells a unit from itself with another head, and from a later one of its name.
func seenOfHead(u *catalog.Unit) string { return web.StateDigest(u.ID, u.HeadRevisionNum) }

// seenOfTarget also has what an apply would replace.
func seenOfTarget(u *catalog.Unit) string {
	return web.StateDigest(seenOfHead(u), u.Target, u.LiveRevisionNum, cmp.Or(u.Last, &catalog.Outcome{}).ID)
}

// Seen is the state that an order is for.
func (page *unitView) Seen(order string) string {
	if order == "apply" {
		return seenOfTarget(page.Unit)
	}
	return seenOfHead(page.Unit)
}

func (page *unitView) compareProposal(v *visit) (err error) {
	page.Compared, err = get[units.Compared](v, unitRoute(v)+"/diff", "proposal", page.Proposal.Number)
	if err != nil || page.Proposal.Base == page.HeadRevisionNum || !v.Can("unit.edit", page.Space) {
		return err
	}
	// If the two cannot be merged at all, Accept says why.
	accept := fmt.Sprint(unitRoute(v), "/proposals/", page.Proposal.Number, "/accept")
	merged, _ := post[units.Edited](v, accept, units.MergeRequest{DryRun: true})
	page.Conflicts = units.DescribeConflicts(merged.Conflicts)
	return nil
}

func (page *unitView) compareRevisions(v *visit) (err error) {
	// A revision that is live has nothing to differ from but the one before.
	from, shown, live := v.Get("from"), page.Revision.Number, page.LiveRevisionNum
	if from == "" && (v.Get("to") != "" || live == page.HeadRevisionNum) {
		from = strconv.FormatInt(shown-1, 10)
	}
	if from != "0" {
		page.Compared, err = get[units.Compared](v, unitRoute(v)+"/diff", "from", from, "to", shown)
	}
	if err == nil && live != 0 && live != shown && live != page.Compared.From {
		page.AgainstLive, err = get[*units.Compared](v, unitRoute(v)+"/diff", "from", live, "to", shown)
	}
	return err
}

func unitPage(v *visit) (any, error) {
	var page unitView
	var err error
	if page.Got, err = get[units.Got](v, unitRoute(v), "revision", v.Get("to")); err != nil {
		return nil, err
	}
	page.Pending = page.Revision.Number != page.LiveRevisionNum || page.Drift != ""
	page.Approvable = page.Pending && page.Revision.Awaits(v.Who)
	var errs [4]error
	if i := slices.IndexFunc(page.Proposals, func(p catalog.Proposal) bool {
		return strconv.FormatInt(p.Number, 10) == v.Get("proposal")
	}); i >= 0 {
		page.Proposal = &page.Proposals[i]
		errs[0] = page.compareProposal(v)
	} else {
		errs[0] = page.compareRevisions(v)
	}
	page.History, errs[1] = get[catalog.Items[*catalog.Revision]](v, unitRoute(v)+"/revisions", "limit", revisionsOnPage, "continue",
		v.Get("before"))
	page.Operations, errs[2] = list[*catalog.Operation](v, "/operations", "unit", page.Path(), "limit", operationsOnPage)
	if page.Drift != "" {
		page.Drifted, errs[3] = get[units.Compared](v, unitRoute(v)+"/diff", "drift", true)
	}
	if page.Delivery, err = v.delivery(); err != nil {
		return nil, err
	}
	// Without the right, or a report, there is only no link.
	if s := page.Delivery.Delivered[[2]string{page.Target, page.Path()}]; s != nil {
		page.Release = link.Release(s.Cluster, s.Namespace, s.Name)
	}
	return &page, cmp.Or(errs[:]...)
}

// orderUnit acts on the revision or proposal that the page has shown, and never on a later one.
func orderUnit(v *visit) (next, notice string, _ error) {
	path := v.Request.PathValue("space") + "/" + v.Request.PathValue("unit")
	number, err := strconv.ParseInt(v.Field("number"), 10, 64)
	if err != nil || number < 1 {
		return "", "", web.Refusal(http.StatusBadRequest, "The form names no revision or proposal.")
	}
	var now unitView
	if now.Got, err = get[units.Got](v, unitRoute(v), "data", "none"); err != nil {
		return "", "", err
	}
	order := v.Request.PathValue("order")
	if err := v.Unchanged(now.Seen(order)); err != nil {
		return "", "", err
	}
	only := units.Selection{Units: []string{path}, Heads: map[string]int64{path: now.HeadRevisionNum}}
	proposal := fmt.Sprint(unitRoute(v), "/proposals/", number)
	next = link.Unit(path)
	if number != now.HeadRevisionNum && (order == "approve" || order == "apply" || order == "plan") {
		next = link.With(next, "to", number)
	}
	switch order {
	case "approve":
		notice = "You have approved revision %d."
		_, err = post[any](v, "/approvals", units.ApprovalRequest{Selection: only, RevisionNum: number})
	case "apply":
		notice = "Revision %d is queued for its worker."
		_, err = post[any](v, "/operations", units.OperationRequest{Selection: only, Action: worker.ActionApply, RevisionNum: number})
	case "plan":
		notice = "Its worker has been asked for the plan of revision %d, which will be among the latest operations."
		_, err = post[any](v, "/operations", units.OperationRequest{Selection: only, Action: worker.ActionApply, RevisionNum: number,
			DryRun: true})
	case "restore":
		notice = "The head has the data of revision %d. Nothing has been applied."
		_, err = post[any](v, unitRoute(v)+"/restore", units.RestoreRequest{RevisionNum: number, BaseRevisionNum: now.HeadRevisionNum})
	case "accept":
		notice = "Proposal %d is in the head. Nothing has been applied."
		_, err = post[any](v, proposal+"/accept", units.MergeRequest{Prefer: v.Field("prefer"), BaseRevisionNum: now.HeadRevisionNum})
	case "reject", "withdraw":
		notice = map[string]string{"reject": "Proposal %d is rejected.", "withdraw": "Proposal %d is withdrawn."}[order]
		_, err = web.Call[any](v.Visit, http.MethodDelete, proposal, nil)
	default:
		err = errNoOrder
	}
	return next, fmt.Sprintf(notice, number), err
}

var errNoOrder = web.Refusal(http.StatusNotFound, "There is no such action.")
