package main

import (
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

const stackReleases, changingReleases, canaries, stackRevisions = 50, 5, 10, 10

const stackQuery = "?cluster=c0&namespace=lockstep&name=platform"

var stackPages = [][3]string{
	{"A stack: the first page", "", "waits for the approval"},
	{"A stack: Clusters", "matrix", "app-00"},
	{"A stack: Rollouts", "rollouts", "needs approval"},
	{"A stack: its graph", "stack" + stackQuery, "Level 2"},
	{"A stack: its grid", "stack/grid" + stackQuery, "in place"},
	{"A stack: its history", "stack/history" + stackQuery, "Revision 9"},
	{"A stack: one member", "release?cluster=c0&namespace=apps&name=app-00", "A member of stack"},
}

// reportStack gives a hub a stack whose canaries have a change, and whose other clusters wait for an approval.
func reportStack(s *stage.Stage, hub *stage.Hub, clusters int) error {
	detail := stackDetail(clusters)
	return s.Each(clusters, 4, func(i int) error {
		report := inventory.ReleasesReport{Report: inventory.Report{Reporter: "bench", IntervalSeconds: inventory.MaxInterval},
			Releases: &inventory.Releases{}}
		for n := range stackReleases {
			r := member(detail.Clusters[i], n)
			report.Releases.Items = append(report.Releases.Items, r)
			report.Details = append(report.Details, inventory.ReleaseDetail{Release: r,
				History: []inventory.Revision{{Number: r.Revision, Fleet: r.Fleet, Diff: "-replicas: 1\n+replicas: 2\n"}}})
		}
		if i == 0 {
			report.Releases.Stacks, report.Stacks = []inventory.Stack{detail.Stack}, []inventory.StackDetail{detail}
		}
		return hub.Ask("PUT /clusters/"+detail.Clusters[i].Name+"/releases", report)
	})
}

func stackDetail(clusters int) inventory.StackDetail {
	d := inventory.StackDetail{
		Waves: []inventory.WaveProgress{{Name: "canary", Passed: true}, {Name: "prod", Pace: releases.Pace{Approval: true}}},
		Stack: inventory.Stack{Namespace: "lockstep", Name: "platform", File: "lockstep.yaml", Digest: "d", Rollout: inventory.FleetRevision{
			ID: "now", Revision: stackRevisions, Status: releases.StatusPending, Description: "upgrade", Actor: "ada", StartedAt: time.Now(),
			Clusters: clusters, Parked: true, Step: releases.StepApproval, Wave: "prod", Waits: "waits for the approval of wave prod"}}}
	for n := range stackReleases {
		node := releases.Node{Release: fmt.Sprintf("apps/app-%02d", n)}
		if n >= changingReleases {
			node.Needs = []string{d.Graph[n/changingReleases-1].Release}
		}
		d.Graph, d.Stack.Releases = append(d.Graph, node), append(d.Stack.Releases, node.Release)
	}
	for i := range clusters {
		c := inventory.StackCluster{Name: fmt.Sprint("c", i), Member: inventory.Digest(i), Wave: d.Waves[min(i/canaries, 1)].Name}
		for n := range stackReleases {
			c.Members = append(c.Members, inventory.StackMember{Release: n, Committed: 3, Quiet: n >= changingReleases})
		}
		d.Clusters, d.Stack.Clusters = append(d.Clusters, c), append(d.Stack.Clusters, c.Member)
	}
	d.Stack.Committed = inventory.StackVersion{Revision: stackRevisions - 1, Commit: "3f2a9c1"}
	for _, w := range d.Waves {
		wave := inventory.StackWave{Name: w.Name, Passed: w.Passed}
		for _, c := range d.Clusters {
			if c.Wave == w.Name {
				wave.Clusters = append(wave.Clusters, inventory.StackCluster{Name: c.Name, Member: c.Member})
			}
		}
		d.Stack.Waves = append(d.Stack.Waves, wave)
	}
	for n := stackRevisions - 1; n > 0; n-- {
		d.History = append(d.History, inventory.StackRevision{Number: n, Status: releases.StatusCommitted, Actor: "ada", StartedAt: time.Now()})
	}
	return d
}

func member(c inventory.StackCluster, n int) inventory.Release {
	r := inventory.Release{Namespace: "apps", Name: fmt.Sprintf("app-%02d", n), Revision: 3, Deployed: 3, Status: "deployed",
		Updated: time.Now(), Source: fmt.Sprintf("app-%02d 1.3.0", n), Health: inventory.Healthy, Digest: "0123456789abcdef",
		Fleet: &inventory.Fleet{ID: "earlier", Revision: stackRevisions - 1, Home: "c0", Stack: "lockstep/platform", Member: c.Member}}
	if n < changingReleases {
		r.Revision, r.Status, r.Owed, r.Source, r.DeployedSource = 4, "pending", inventory.OwesDecision, r.Name+" 1.4.0", r.Source
		r.Fleet.ID, r.Fleet.Revision, r.Fleet.Begun, r.Fleet.Staged = "now", stackRevisions, c.Wave == "canary", c.Wave == "canary"
	}
	return r
}
