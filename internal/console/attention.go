package console

import (
	"net/http"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// rowsInBrief is how many each list of the first page shows at once.
const rowsInBrief = 15

type group struct {
	Key, Title string
	Tone       overview.Tone
	// needsHub is set if only a hub knows of such alerts.
	needsHub bool
	listing[overview.Alert]
}

// source finds alerts with one right.
type source struct {
	what string
	verb api.Verb
	find func(*visit, *overview.Delivery) ([]overview.Alert, error)
}

type attention struct {
	Groups []*group
	Total  int
	// Hidden lists what the visitor has no right to. Unread says what could not be read.
	Hidden, Unread []string
	// Limits say what the clusters' readers may not see.
	Limits []string
	// Tenants is for admins.
	Tenants []auth.Tenant

	// The rest is left out of a page that shows one group.
	Freezes          []string
	Changing         listing[overview.Activity]
	Stacks, Releases listing[*overview.Placement]
}

func attentionPage(v *visit) (any, error) {
	sources := []source{{"releases and machines", api.ClusterRead, clusterAlerts}}
	var page attention
	var orders []queue.ListedOrder
	if v.Hub() {
		sources = append(sources, source{"units", api.UnitRead, unitAlerts}, source{"workers", api.WorkerRead, workerAlerts},
			source{"leases", api.LeaseRead, leaseAlerts}, source{"seats", api.SeatRead, seatAlerts})
		sources = slices.DeleteFunc(sources, func(s source) bool {
			if !v.Who.CanSomewhere(s.verb) {
				page.Hidden = append(page.Hidden, s.what)
			}
			return !v.Who.CanSomewhere(s.verb)
		})
		// No right only reads webhooks, so a viewer is not told that they are hidden.
		if v.Who.Can(api.WebhookManage, api.Everywhere) {
			sources = append(sources, source{"webhooks", api.WebhookManage, webhookAlerts})
		}
		sources = append(sources, source{what: "catch-ups", find: func(v *visit, _ *overview.Delivery) ([]overview.Alert, error) {
			err := listInto(v, &orders, "/releases/orders")()
			return overview.OrderAlerts(orders), err
		}})
		if v.Who.Admin {
			page.Tenants, _ = list[auth.Tenant](v, "/tenants")
		}
	}
	d, err := v.delivery()
	if err != nil {
		page.Unread = append(page.Unread, "The clusters and rollouts cannot be read: "+err.Error())
	}
	page.Limits = overview.Caveats(d.Clusters, false)
	found, parts := make([][]overview.Alert, len(sources)), make([]func() error, len(sources))
	for i, s := range sources {
		parts[i] = into(&found[i], func() ([]overview.Alert, error) { return s.find(v, d) })
	}
	for i, err := range together(parts...) {
		if err != nil {
			page.Unread = append(page.Unread, "The "+sources[i].what+" cannot be read: "+err.Error())
		}
	}
	if v.Get("only") == "" {
		page.Freezes = overview.Freezes(d.Clusters)
		page.Changing.Items, page.Changing.Pager = paged(v, "changing", d.Activities(orders, v.Hub()), rowsInBrief)
		page.Stacks.Items, page.Stacks.Pager = paged(v, "stacks", d.StackPlacements(), rowsInBrief)
		page.Releases.Items, page.Releases.Pager = paged(v, "releases", d.ReleasePlacements(v.Hub()), rowsInBrief)
	}
	return &page, page.arrange(v, slices.Concat(found...))
}

func (page *attention) arrange(v *visit, alerts []overview.Alert) error {
	known := v.Get("only") == ""
	for _, g := range []*group{
		{Key: overview.GroupFailures, Title: "Failures", Tone: overview.Bad},
		{Key: overview.GroupOwed, Title: "Owed reverts", Tone: overview.Bad}, {Key: overview.GroupApprovals, Title: "Approvals",
			Tone: overview.Warn}, {Key: overview.GroupDrift, Title: "Drift", Tone: overview.Warn},
		{Key: overview.GroupLeases, Title: "Lost leases", Tone: overview.Bad, needsHub: true},
		{Key: overview.GroupMachines, Title: "Stuck machines", Tone: overview.Bad},
		{Key: overview.GroupSeats, Title: "Blocked seats", Tone: overview.Warn, needsHub: true},
		{Key: overview.GroupUnreachable, Title: "Out of sight", Tone: overview.Warn},
	} {
		if g.needsHub && !v.Hub() {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(alerts), func(m overview.Alert) bool { return m.Group != g.Key })
		if v.Get("only") == g.Key {
			g.listing, known = listingOf(v, own), true
		} else {
			g.Pager.Total = len(own)
			if v.Get("only") == "" {
				g.Items = own[:min(len(own), overview.AlertsInBrief)]
			}
		}
		page.Groups, page.Total = append(page.Groups, g), page.Total+len(own)
	}
	if !known {
		return web.Refusal(http.StatusNotFound, "There is no such group.")
	}
	return nil
}
