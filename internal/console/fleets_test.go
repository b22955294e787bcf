package console_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep-fleet/lockstep/internal/console"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// member is a cluster with the release shop/cart.
type member struct{ inventory.ReleaseDetail }

func (m member) Releases(context.Context) (*inventory.Releases, error) {
	return &inventory.Releases{Items: []inventory.Release{m.ReleaseDetail.Release}}, nil
}

func (member) Machines(context.Context) (*inventory.Machines, error) {
	return &inventory.Machines{}, nil
}

func (m member) Release(context.Context, string, string) (*inventory.ReleaseDetail, error) {
	return &m.ReleaseDetail, nil
}

func (member) Stack(context.Context, string, string) (*inventory.StackDetail, error) {
	return nil, errors.New("it has no stack")
}

// gatedFleet has other names than its author's. Its home has nothing to change, and one
// cluster's release is of another fleet.
func gatedFleet(t *testing.T, steerer console.Steerer) (agent, url.Values) {
	with := func(fleet *inventory.Fleet) member {
		return member{inventory.ReleaseDetail{Release: inventory.Release{Namespace: "shop", Name: "cart", Status: "deployed", Fleet: fleet}}}
	}
	home := with(&inventory.Fleet{ID: "earlier", Member: "1", Home: "east"})
	home.ReleaseDetail.Release.Rollout = &inventory.FleetRevision{ID: "now", Revision: 2, Status: "pending", Clusters: 3, Step: "approval",
		Wave: "prod", Waits: "waits for you"}
	home.Waves = []inventory.WaveProgress{
		{Name: "canary", Passed: true, Parts: []inventory.Part{{Cluster: "east", Member: "1", Quiet: true}, {Cluster: "west", Member: "2"}}},
		{Name: "prod", Pace: releases.Pace{Approval: true}, Parts: []inventory.Part{{Cluster: "north", Member: "3"}}},
	}
	pages, entrance := console.Local(map[string]console.Reader{"my-east": home,
		"my-west": with(&inventory.Fleet{ID: "now", Member: "2", Home: "east", Staged: true}),
		"north":   with(&inventory.Fleet{ID: "other", Member: "9", Home: "elsewhere"})}, steerer, t.Context().Done())
	server := httptest.NewServer(pages)
	t.Cleanup(server.Close)
	a := newAgent(t, server.URL)
	a.expect(http.StatusSeeOther, "GET "+entrance, nil)
	return a, url.Values{"cluster": {"my-west"}, "namespace": {"shop"}, "name": {"cart"}}
}

func TestAFleetIsFoundFromAnyOfItsClusters(t *testing.T) {
	a, release := gatedFleet(t, nil)
	a.page("/console/fleet?"+release.Encode(), "my-east</a> as home", ">my-west</a>", "unchanged", "2 of 2 in place",
		"0 of 1 in place", "!cluster=north", "lockstep approve cart -n shop --context my-east", "!Approve wave")
	a.page("/console/?only=approvals", "waits for you", "/console/fleet?")
	release.Set("cluster", "north")
	a.expect(http.StatusNotFound, "GET /console/fleet?"+release.Encode(), nil)
}

// away refuses each order, once it has noted it.
type away chan steer.Order

func (given away) Steer(_ context.Context, o steer.Order) (steer.Taken, error) {
	given <- o
	return steer.Taken{}, errors.New("the home is away")
}

func (away) PlanRollback(context.Context, steer.Order) (*steer.RollbackPlan, error) {
	return nil, errors.New("the home is away")
}

func (away) Diff(context.Context, steer.Order) (*steer.Diff, error) {
	return nil, errors.New("the home is away")
}

func (away) Obstacles(context.Context, steer.Order) []string { return []string{"the home is away"} }

// leavesOut plans a rollback that leaves west out.
type leavesOut struct{ away }

func (l leavesOut) PlanRollback(_ context.Context, o steer.Order) (*steer.RollbackPlan, error) {
	l.away <- o
	return &steer.RollbackPlan{Revision: 1, Behind: []string{"west"}}, nil
}

func TestAClusterThatWasLeftOutIsStillTheFleets(t *testing.T) {
	with := func(id, own string) member {
		return member{inventory.ReleaseDetail{Release: inventory.Release{Namespace: "shop", Name: "cart", Status: "deployed",
			Fleet: &inventory.Fleet{ID: id, Member: own, Home: "east"}}}}
	}
	home, given := with("now", "1"), make(away, 1)
	home.ReleaseDetail.Release.Rollout = &inventory.FleetRevision{ID: "now", Revision: 2, Status: "committed", Clusters: 2}
	home.Waves = []inventory.WaveProgress{{Name: "all", Passed: true,
		Parts: []inventory.Part{{Cluster: "east", Member: "1"}, {Cluster: "west", LeftOut: true}}}}
	pages, entrance := console.Local(map[string]console.Reader{"east": home, "west": with("earlier", "2")},
		leavesOut{given}, t.Context().Done())
	server := httptest.NewServer(pages)
	t.Cleanup(server.Close)
	a := newAgent(t, server.URL)
	a.expect(http.StatusSeeOther, "GET "+entrance, nil)
	const release = "?cluster=east&namespace=shop&name=cart"
	a.page("/console/fleet"+release, "Freeze 2 clusters", "!not in sight")
	a.page("/console/fleet/rollback"+release+"&to=1", "It leaves out west", "Roll back 1 cluster<", "!every cluster back")
	if diff := cmp.Diff([]string{"east", "west"}, (<-given).Clusters); diff != "" {
		t.Error(diff)
	}
}

func TestAnOrderIsForTheRevisionOnTheScreen(t *testing.T) {
	given := make(chan steer.Order, 10)
	a, form := gatedFleet(t, away(given))
	own := field(a.page("/console/fleet?"+form.Encode(), "This console lacks 1 cluster"), "form")
	form.Set("shown", "now")
	form.Set("wave", "prod")
	a.expect(http.StatusForbidden, "POST /console/fleet/approve", form)
	form.Set("form", own)
	a.expect(http.StatusForbidden, "POST /console/fleet/approve", form, "Origin", "http://127.0.0.1:1")
	a.expect(http.StatusConflict, "POST /console/fleet/rollback", form)
	a.expect(http.StatusNotFound, "POST /console/fleet/uninstall", form)
	form.Set("shown", "earlier")
	a.expect(http.StatusConflict, "POST /console/fleet/approve", form)
	form.Set("shown", "now")
	form.Set("commit", "3f2a9c1")
	a.expect(http.StatusConflict, "POST /console/fleet/approve", form)
	form.Del("commit")
	form.Set("seen", "otherwise")
	a.expect(http.StatusConflict, "POST /console/fleet/approve", form)
	if len(given) > 0 {
		t.Fatalf("this was passed on: %+v", <-given)
	}
	form.Del("seen")
	a.expect(http.StatusConflict, "POST /console/fleet/approve", form)
	want := steer.Order{Verb: "approve", Namespace: "shop", Name: "cart", Clusters: []string{"my-east", "my-west"}, Shown: "now",
		Members: map[string]string{"1": "my-east", "2": "my-west"}, Wave: "prod"}
	if len(given) != 1 {
		t.Fatalf("%d orders were passed on", len(given))
	} else if diff := cmp.Diff(want, <-given); diff != "" {
		t.Error(diff)
	}
}

func TestARolloutThatStandsIsOneMatterWithItsRemedy(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	both := []string{"east", "west"}
	for _, c := range []struct {
		rollout              inventory.FleetRevision
		group, why, verb, on string
	}{
		{inventory.FleetRevision{Step: "wave", Parked: true, Contexts: both}, "approvals", "can go on", "resume",
			"--context east --context west"},
		{inventory.FleetRevision{Step: "approval", Parked: true, Revision: 7, Wave: "prod", Waits: "waits"}, "approvals", "waits", "approve",
			"--context east --revision 7 --wave prod"},
		{inventory.FleetRevision{Step: "wave", Parked: true, Contexts: both, Targets: both[1:]}, "approvals", "can go on", "resume",
			"--context east --target west"},
		{inventory.FleetRevision{Step: "paused", Parked: true, Waits: "is paused"}, "approvals", "is paused", "resume", "--fleet FILE"},
		{inventory.FleetRevision{Step: "wave", Contexts: both}, "owed", "its process has died", "recover", "--context east --context west"},
		{inventory.FleetRevision{Status: "aborted", Owing: 1, Contexts: both}, "owed", "not yet settled on 1 cluster", "recover",
			"--context east --context west"},
	} {
		c.rollout.ID = "x"
		for cluster, rollout := range map[string]*inventory.FleetRevision{"east": &c.rollout, "west": nil} {
			r.report(cluster, nil,
				inventory.ReleaseDetail{Release: inventory.Release{Namespace: "shop", Name: "pay", Status: "pending", Owed: inventory.OwesDecision,
					Fleet: &inventory.Fleet{ID: "x", Home: "east"}, Rollout: rollout}})
		}
		a.page("/console/?only="+c.group, c.why, "lockstep "+c.verb+" pay -n shop "+c.on+"<")
		a.page("/console/", "!is undecided")
	}
}
