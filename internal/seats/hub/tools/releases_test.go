package tools_test

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
	"github.com/lockstep-fleet/lockstep/release"
)

func (r *rig) report(cluster string, report inventory.ReleasesReport) {
	report.Reporter, report.IntervalSeconds = "worker", 600
	r.do("PUT /clusters/"+url.PathEscape(cluster)+"/releases", report)
}

func (r *rig) holds(cluster string, stacks []inventory.Stack, items ...inventory.Release) {
	r.report(cluster, inventory.ReleasesReport{Releases: &inventory.Releases{Items: append([]inventory.Release{}, items...), Stacks: stacks}})
}

func deployed(name string) inventory.Release {
	return inventory.Release{Namespace: "web", Name: name, Revision: 2, Deployed: 2, Status: "deployed", Health: inventory.Healthy}
}

func platformStack(revision int, status releases.Status, members ...string) inventory.Stack {
	return inventory.Stack{Namespace: "lockstep", Name: "platform", Clusters: members,
		Rollout: inventory.FleetRevision{ID: fmt.Sprint(revision), Revision: revision, Status: status, Cause: "shop is not ready"}}
}

func TestReleases_ASeatSeesWhatItsClustersReport(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		shop, stack := deployed("shop"), platformStack(4, releases.StatusAborted, "1", "2")
		shop.Status, shop.Message, shop.Drifted, shop.Fleet = "failed", "cannot pull", 1, &inventory.Fleet{Stack: "lockstep/platform"}
		r.report("prod/east", inventory.ReleasesReport{
			Releases: &inventory.Releases{Items: []inventory.Release{deployed("db"), shop}, Stacks: []inventory.Stack{stack}},
			Details: []inventory.ReleaseDetail{{Release: shop,
				Objects: []inventory.Object{{Kind: "Service", Name: "sound", Health: inventory.Healthy},
					{Kind: "Deployment", Name: "cart", Health: inventory.Healthy, Drift: []string{"spec.replicas: 2 -> 5"}}},
				History: []inventory.Revision{{Number: 2, Cause: "cannot pull", Diff: "+image: v2", Against: 1}, {Number: 1, Diff: "+image: v1"}}}},
			Stacks: []inventory.StackDetail{{Stack: stack, Graph: releases.Graph{{Release: "web/db"}, {Release: "web/shop"}},
				Clusters: []inventory.StackCluster{{Name: "sound", Members: []inventory.StackMember{{}}},
					{Name: "west", Members: []inventory.StackMember{{Behind: true}, {Release: 1, Failed: true}, {Release: 7, Failed: true}}}}}},
		})
		// It has been the stack's home, and cannot be read now.
		r.holds("prod-west", []inventory.Stack{platformStack(2, releases.StatusCommitted, "2")}, deployed("shop"))
		r.report("prod-west", inventory.ReleasesReport{Report: inventory.Report{Error: "no route"}})
		r.holds("vault", []inventory.Stack{platformStack(9, releases.StatusCommitted, "3")}, deployed("keys"))
		r.sync(role("prod", "cluster.read@prod*"), role("all", "cluster.read@*"), role("units", "unit.read@*"))

		a := r.run("prod")
		all := a.call("query_releases", nil)
		equal(t, []any{all["total"], all["counts"]}, []any{3, object{"failed": 1, "drifted": 1, "unhealthy": 0}})
		has(t, all["outOfSight"], `"cluster":"prod-west","error":"no route"`)
		lacks(t, all, "vault")
		for _, query := range []object{{"only": "failed"}, {"only": "problems"}, {"stack": "platform"},
			{"cluster": "prod/east", "release": "sh*"}} {
			found := a.call("query_releases", query)
			equal(t, found["total"], 1)
			has(t, found["releases"], `"cluster":"prod/east","drifted":1,"health":"healthy","message":"cannot pull","release":"web/shop"`)
		}
		status := a.call("release_status", object{"cluster": "prod/east", "release": "web/shop"})
		has(t, status["objects"], "spec.replicas: 2")
		has(t, status["history"], "cannot pull")
		has(t, status["diff"], "image: v2")
		lacks(t, status, "sound")
		lacks(t, status, "image: v1")
		has(t, a.call("release_status", object{"cluster": "prod/east", "release": "web/shop", "revision": 1})["diff"], "image: v1")
		equal(t, a.call("query_stacks", nil)["total"], 1)
		status = a.call("stack_status", object{"stack": "platform"})
		has(t, status["rollout"], "shop is not ready")
		equal(t, status["clusters"], []object{{"cluster": "west", "wave": "", "behind": []string{"web/db"}, "failed": []string{"web/shop"}}})

		a.refused("query_releases", object{"cluster": "vault"}, "does not have the right cluster.read in vault")
		a.refused("release_status", object{"cluster": "vault", "release": "web/keys"}, "does not have the right cluster.read in vault")
		a.refused("stack_status", object{"cluster": "vault", "stack": "platform"}, "does not have the right cluster.read in vault")
		a.refused("query_releases", object{"cluster": "prod-north"}, "no releases have been reported")
		a.refused("query_releases", object{"only": "bad"}, "must be failed")
		a.refused("query_stacks", object{"offset": -1}, "negative")
		a.refused("release_status", object{"cluster": "prod/east", "release": "stack:lockstep/platform"}, "NAMESPACE/NAME")
		a.refused("release_status", object{"cluster": "prod/east", "release": "web/shop", "revision": 5}, "no revision 5")
		r.run("all").refused("stack_status", object{"stack": "platform"}, "lockstep/platform in vault")
		r.run("units").refused("query_releases", nil, "not granted")
	})
}

func TestReleases_AGrantNeedsTheOperatorsOwnRight(t *testing.T) {
	r := start(t, filepath.Join(t.TempDir(), "hub.db"))
	made := r.do("POST /tokens", object{"name": "operator", "rights": []object{{"scope": org, "verbs": []string{"org.sync"}},
		{"scope": "prod*", "verbs": []string{"cluster.read"}}}})
	operator := r.as(made["token"].(string))
	for grant, allowed := range map[string]bool{"prod-east": true, "prod*": true, "*": false, "vault": false} {
		_, err := operator.Sync(t.Context(), platform.SyncRequest{Cluster: cluster,
			Organization: seats.Organization{Name: org, Digest: "1", Seats: []seats.Seat{role("a", "cluster.read@"+grant)}}})
		if allowed != (err == nil) || err != nil && !strings.Contains(err.Error(), "add cluster.read@"+grant) {
			t.Errorf("a grant on %s gave %v", grant, err)
		}
	}
}

func TestReleases_ResultsAreBoundedAtFiftyOnTwoHundredClusters(t *testing.T) {
	r := start(t, filepath.Join(t.TempDir(), "hub.db"))
	stack := inventory.StackDetail{Stack: platformStack(1, releases.StatusAborted)}
	var items []inventory.Release
	var members []inventory.StackMember
	long := strings.Repeat("long ", 120)
	for i := range 50 {
		item := deployed(fmt.Sprint("release-with-a-long-name-", i))
		item.Health, item.Message = inventory.Stuck, long
		items, members = append(items, item), append(members, inventory.StackMember{Release: i, Failed: true, Behind: true, Owes: "revert"})
		stack.Graph = append(stack.Graph, releases.Node{Release: item.Key()})
	}
	detail := inventory.ReleaseDetail{Release: items[0]}
	for i := range 200 {
		r.holds(fmt.Sprintf("c%03d", i), nil, items...)
		stack.Clusters = append(stack.Clusters, inventory.StackCluster{Name: fmt.Sprint(i), Members: members})
		stack.History = append(stack.History, inventory.StackRevision{Number: i, Cause: strings.Repeat(long, 8)})
		detail.Objects = append(detail.Objects, inventory.Object{Name: fmt.Sprint(i), Drift: []string{long}, DriftDiff: strings.Repeat(long, 5)})
	}
	detail.History = []inventory.Revision{{Number: 2, Diff: strings.Repeat(long, 200)}}
	r.report("c000", inventory.ReleasesReport{Releases: &inventory.Releases{Items: items, Stacks: []inventory.Stack{stack.Stack}},
		Details: []inventory.ReleaseDetail{detail}, Stacks: []inventory.StackDetail{stack}})
	r.sync(role("a", "cluster.read@*"))
	a := r.run("a")
	for tool, arguments := range map[string]object{"query_releases": nil, "stack_status": {"stack": "lockstep/platform"},
		"release_status": {"cluster": "c000", "release": items[0].Key()}} {
		if got := a.call(tool, arguments); got["truncated"] != true || len(text(got)) > 256<<10 {
			t.Errorf("%s gave %d bytes, and truncated is %v", tool, len(text(got)), got["truncated"])
		}
	}
	last := a.call("query_releases", object{"only": "unhealthy", "offset": 9999})
	equal(t, []any{last["total"], last["truncated"], len(last["releases"].([]any))}, []any{10_000, false, 1})
	has(t, last["releases"], "c199")
}

func TestReleases_WhatGoesWrongIsAnEventOnce(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		listens := func(name, granted string, events ...seats.Subscription) seats.Seat {
			s := role(name, "cluster.read@"+granted, "unit.read@*")
			s.Events = events
			return s
		}
		all := seats.Subscription{Type: "*", Cluster: "*"}
		r.sync(listens("all", "east", all), listens("blind", "west", all), listens("units", "*", seats.Subscription{Type: "*", Space: "*"}),
			listens("drift", "*", seats.Subscription{Type: "release.drift", Cluster: "ea*"}))
		seen := map[string]int{}
		hears := func(seat string, want ...string) {
			t.Helper()
			items, _ := r.do("GET /organizations/ops/seats/"+seat+"/messages?limit=100", nil)["items"].([]any)
			if len(items) != seen[seat]+len(want) {
				t.Errorf("%s has %d new messages, want %q: %s", seat, len(items)-seen[seat], want, text(items))
			}
			seen[seat] = len(items)
			for _, part := range want {
				has(t, items, part)
			}
		}
		shop, member, aborted, stack := deployed("shop"), deployed("member"), deployed("aborted"), platformStack(1, releases.StatusCommitted)
		r.holds("east", []inventory.Stack{stack}, shop, member, aborted)
		hears("all")

		shop.Status, shop.Message, shop.Drifted, shop.Health, shop.HealthMessage = "failed", "cannot pull", 2, inventory.Stuck, "it crashes"
		member.Status, member.Fleet = "failed", &inventory.Fleet{Stack: "lockstep/platform"}
		aborted.Status, aborted.AbortedBy = "failed", "ada"
		stack = platformStack(2, releases.StatusAborted)
		stack.Follower = &inventory.Follower{Head: &inventory.CommitStanding{Commit: release.Commit{ID: "abc"}, State: "refused", Cause: "typo"}}
		r.holds("east", []inventory.Stack{stack}, shop, member, aborted)
		r.holds("east", []inventory.Stack{stack}, shop, member, aborted, deployed("new"))
		hears("all", "revision 2: cannot pull", "stuck: it crashes", "differ: 2", "revision 2: shop is not ready", "commit abc: typo")
		hears("drift", `\"cluster\":\"east\"`)
		hears("blind")
		hears("units")

		var many []inventory.Release
		for i := range 30 {
			many = append(many, deployed(fmt.Sprint("r", i)))
			many[i].Drifted = 1
		}
		r.holds("east", nil, many...)
		hears("drift", append(make([]string, 9), "20 more have no event")...)
		equal(t, len(r.audited("release.drift")), 0)
	})
}
