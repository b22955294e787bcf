package console_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
)

// green is in the class of whatever a page shows as sound.
const green = ` good"`

func cart(change func(*inventory.Release)) inventory.ReleaseDetail {
	d := inventory.ReleaseDetail{
		Release: inventory.Release{Namespace: "shop", Name: "cart", Status: "deployed", Revision: 2, Deployed: 2, Health: inventory.Healthy},
		History: []inventory.Revision{{Number: 2, Status: "deployed"}},
	}
	change(&d.Release)
	return d
}

const cartPage = "/console/release?cluster=east&namespace=shop&name=cart"

// These reports have only the fields that the last release's workers send.
func TestOneTroubleOfAReleaseHidesNoOther(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	for _, cause := range []string{"no such image", "It was aborted by ada"} {
		r.report("east", nil, cart(func(c *inventory.Release) {
			c.Status, c.Revision, c.Reverted, c.Message, c.Drifted = "failed", 3, true, cause, 1
		}))
		a.page("/console/?only=drift", "shop/cart")
		a.page(cartPage, "lockstep drift cart", "!"+green)
		r.report("east", nil, cart(func(c *inventory.Release) {
			c.Status, c.Revision, c.Reverted, c.Message, c.Health = "failed", 3, true, cause, inventory.Missing
		}))
		a.page("/console/?only=failures", "An object is missing")
	}

	canary := cart(func(c *inventory.Release) {
		c.Status, c.Revision, c.Owed, c.Health, c.Message = "pending", 3, inventory.OwesDecision, inventory.Stuck,
			"Deployment shop/cart: it crashes"
		c.Fleet = &inventory.Fleet{ID: "x", Revision: 3, Home: "east", Member: "1", Begun: true, Staged: true}
		c.Rollout = &inventory.FleetRevision{ID: "x", Revision: 3, Status: "pending", Step: "approval", Wave: "prod",
			Waits: "waits for the approval"}
	})
	canary.Waves = []inventory.WaveProgress{{Name: "canary", Passed: true, Parts: []inventory.Part{{Cluster: "east", Member: "1"}}},
		{Name: "prod"}}
	r.report("east", nil, canary)
	a.page("/console/?only=failures", "it crashes")
	a.page("/console/?only=approvals", "waits for the approval")
	a.page("/console/matrix", `bad">stuck`, "rev 3")
	a.page("/console/fleet?cluster=east&namespace=shop&name=cart", "it crashes", "runs rev 3", "!"+green)
}

func TestAFleetsFailureIsUnderTheClusterWhereItFailed(t *testing.T) {
	r := newRig(t, nil)
	// The rollout's author has other names for the clusters.
	parts := []inventory.Part{{Cluster: "one", Member: "east"}, {Cluster: "two", Member: "west", Failed: true}}
	for _, cluster := range []string{"east", "west"} {
		d := cart(func(c *inventory.Release) {
			c.Status, c.Revision, c.Reverted, c.Message = "failed", 3, true, "no such image"
			c.Fleet = &inventory.Fleet{ID: "x", Home: "one", Member: cluster}
		})
		if cluster == "east" {
			d.Release.Rollout = &inventory.FleetRevision{ID: "x", Status: "aborted", Cause: "no such image", Failed: parts[1:]}
			d.Waves = []inventory.WaveProgress{{Name: "all", Parts: parts}}
		}
		r.report(cluster, nil, d)
	}
	a, advice := r.agent(admin), "lockstep status cart -n shop --context west"
	a.page("/console/", "1 thing needs you", "Release in west", advice)
	a.page(cartPage, advice)
	a.page("/console/fleet?cluster=east&namespace=shop&name=cart", advice, `west</a></th><td><span class="badge bad">failed`, "runs rev 2")
	a.page("/console/matrix?cluster=west", "failed, reverted")
	a.page("/console/matrix?cluster=east", "!failed, reverted")
}

func TestARecoveredFleetRevisionIsOneFailure(t *testing.T) {
	r := newRig(t, nil)
	const cause = "The process stopped before the commit."
	// Each cluster counts its own revisions.
	for cluster, revision := range map[string]int{"east": 3, "west": 5} {
		d := cart(func(c *inventory.Release) {
			c.Status, c.Revision, c.Reverted, c.Message = "failed", revision, true, cause
			c.Fleet = &inventory.Fleet{ID: "x", Home: "east", Member: cluster}
		})
		if cluster == "east" {
			d.Release.Rollout = &inventory.FleetRevision{ID: "x", Revision: 2, Status: "aborted", Cause: cause}
		}
		r.report(cluster, nil, d)
	}
	r.agent(admin).page("/console/", "1 thing needs you", "Revision 2 of its fleet was aborted")
}

func TestARolloutThatHasMetAFreezeIsNoFailure(t *testing.T) {
	r := newRig(t, nil)
	r.report("east", nil, cart(func(c *inventory.Release) {
		c.Rollout = &inventory.FleetRevision{ID: "x", Status: "pending", Parked: true, Step: "halted", Frozen: true,
			Waits: "waits for the freeze", Cause: "stocktaking"}
	}))
	a := r.agent(admin)
	a.page("/console/?only=failures", "!stocktaking")
	a.page("/console/?only=approvals", "waits for the freeze: stocktaking", "lockstep resume")
	a.page("/console/rollouts", `warn">frozen`)
}

func TestNothingOfAClusterThatIsOutOfSightIsGreen(t *testing.T) {
	r := newRig(t, nil)
	r.ask("POST /spaces", object{"name": "prod"}, nil)
	stop := r.work("edge", "east")
	r.ask("POST /spaces/prod/units", object{"name": "app", "format": "env", "data": "A=1\n", "target": "east"}, nil)
	r.ask("POST /rollouts", object{"name": "first", "space": "prod"}, nil)
	r.await("first", rollouts.Committed)
	d := cart(func(c *inventory.Release) {
		c.Fleet, c.Rollout = &inventory.Fleet{ID: "x", Home: "east", Member: "1"}, &inventory.FleetRevision{ID: "x", Status: "committed"}
	})
	d.Objects = []inventory.Object{{Kind: "Deployment", Name: "cart", Health: inventory.Healthy}}
	d.Waves = []inventory.WaveProgress{{Name: "all", Parts: []inventory.Part{{Cluster: "east", Member: "1"}}}}
	r.report("east", &inventory.Machines{Items: []inventory.Machine{{Name: "a", Node: "Ready"}}}, d)
	a := r.agent(admin)
	pages := []string{"/console/matrix", cartPage, "/console/fleet?cluster=east&namespace=shop&name=cart", "/console/machines"}
	for _, page := range pages {
		a.page(page, green, `class="age">as of <time`)
	}

	for _, part := range []string{"releases", "machines"} {
		r.ask("PUT /clusters/east/"+part, inventory.Report{Reporter: "worker east", IntervalSeconds: 60, Error: "no route"}, nil)
	}
	for _, page := range append(pages, "/console/rollouts/first") {
		a.page(page, "no route", "!"+green)
	}
	a.page("/console/units/prod/app", "no route", "out of sight", "!"+green)
	a.page("/console/rollouts?q=first", "committed", "!"+green)
	a.page("/console/units", "out of sight", "!"+green)
	a.page("/console/rollouts?q=cart", "out of sight", "!"+green)

	r.report("east", nil)
	a.page("/console/units", green)
	a.page("/console/rollouts?q=first", green)
	stop()
	workertest.Until(t, func() bool {
		var workers struct{ Items []struct{ Online bool } }
		r.ask("GET /workers", nil, &workers)
		return !workers.Items[0].Online
	})
	a.page("/console/matrix", "Worker edge is offline", "!"+green)
}

func TestAUnitWhoseObjectsCrashNeedsAPerson(t *testing.T) {
	r := newRig(t, nil)
	r.shop()
	r.roll()
	r.await("second", rollouts.Waiting)
	r.report("east", nil, cart(func(c *inventory.Release) {
		c.Status, c.Owed, c.Unit, c.Health = "pending", inventory.OwesDecision, "prod/east", inventory.Stuck
		c.Fleet = &inventory.Fleet{Rollout: "second"}
	}))
	a := r.agent(admin)
	a.page("/console/?only=failures", "prod/east", "An object is stuck")
	a.page("/console/rollouts/second", `bad">stuck`, "!"+green)
	a.page("/console/units?state=attention", "prod/east", "!prod/west")
}

func TestAnOperationThatOnlyAPersonCanFreeNeedsOne(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	for _, c := range []struct {
		reason, message string
		othersRun       bool
		needs           bool
	}{
		{"Frozen", "ada has frozen the cluster: sale", false, true},
		{"HubBudgetUnknown", "there is no budget rack", false, true},
		{"InvalidBudget", "MachineBudget all is not valid", true, true},
		{"Paused", "MachineBudget all is paused", false, true},
		{"LocalData", "an eviction would delete the volume scratch", true, true},
		{"NotSeen", "no operator has taken it up yet", false, true},
		{"Budget", "MachineBudget all allows 0 to be unavailable", false, true},
		{"Budget", "MachineBudget all allows 1 to be unavailable (now: b)", true, false},
		{"HubBudget", "the hub's budget rack has no permit left (now: west/b)", false, false},
		{"OutsideWindow", "the window opens at two", false, false},
	} {
		machines := &inventory.Machines{
			Items: []inventory.Machine{{Name: "host-a", Node: "Ready", Operation: "patch", Phase: "Pending", Reason: c.reason, Message: c.message}},
			Operations: []inventory.Operation{{Name: "patch", Kind: "Reboot", CreatedAt: time.Now().Add(-time.Hour), Phase: "Pending",
				Reason: c.reason, Message: c.message, Machines: 1}},
		}
		if c.othersRun {
			machines.Items = append(machines.Items, inventory.Machine{Name: "b", Node: "Ready", Permit: &inventory.Permit{Stage: "Running"}})
		}
		r.report("east", machines)
		not := map[bool]string{false: "!"}[c.needs]
		a.page("/console/?only=machines", not+">patch</a>")
		a.page("/console/machines?state=attention", not+"host-a")
	}
}

func TestNeedsAttentionHasWhatNeedsYouHas(t *testing.T) {
	r := newRig(t, nil)
	r.shop()
	r.roll()
	r.await("second", rollouts.Waiting)
	r.ask("POST /rollouts/second/abort", object{}, nil)
	r.await("second", rollouts.Aborted)
	r.ask("POST /spaces/prod/units/east/proposals", object{"data": "VERSION=3\n"}, nil)
	r.report("north", &inventory.Machines{Items: []inventory.Machine{{Name: "cordoned-host", Node: "Ready", Cordoned: true}}})
	a := r.agent(admin)
	pages := map[string]string{"prod/east": "units", "!prod/west": "units", "!>second<": "rollouts", "!cordoned-host": "machines"}
	for name, page := range pages {
		a.page("/console/", name)
		a.page("/console/"+page+"?state=attention", name)
	}
	a.page("/console/matrix?state=attention", "prod/east", "!prod/west")
}

func TestWhatAReaderMayNotSeeIsNotCalledAbsent(t *testing.T) {
	r := newRig(t, nil)
	header := inventory.Report{Reporter: "worker east", IntervalSeconds: 60}
	r.ask("PUT /clusters/east/releases", inventory.ReleasesReport{Report: header,
		Releases: &inventory.Releases{Warnings: []string{"Secrets, and so releases, may be listed only in: shop"}}}, nil)
	header.Error = "machines are forbidden"
	r.ask("PUT /clusters/east/machines", header, nil)
	a := r.agent(admin)
	for _, page := range []string{"", "matrix", "rollouts"} {
		a.page("/console/"+page, "may be listed only in: shop", "! yet</h2>")
	}
	a.page("/console/machines", "machines are forbidden", "!No machines yet")
	a.page("/console/machines?"+url.Values{"cluster": {"west"}}.Encode(), "!machines are forbidden")
}
