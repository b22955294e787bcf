package inventory_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
)

// largest has 500 releases on 40 clusters, and each needs all that come before it.
func largest() *releases.Revision {
	r := &releases.Revision{Number: 1, ID: "first", Status: releases.StatusCommitted, Unlisted: true}
	var names []string
	for i := range 500 {
		name := fmt.Sprint("apps/release-", i)
		r.Graph, names = append(r.Graph, releases.Node{Release: name, Needs: names}), append(names, name)
	}
	for i := range 40 {
		cluster := fmt.Sprint("c", i)
		for _, name := range names {
			r.Parts = append(r.Parts, releases.Part{ID: releases.MemberID("https://sesame."+cluster, name), Name: name + "@" + cluster,
				Cluster: cluster, Release: name, Wave: "all", Revision: 1})
		}
	}
	return r
}

func TestTheLargestStackReachesAHubAndADamagedOneIsAWarning(t *testing.T) {
	f, w := setUp(t), newWire(t, "east")
	home := state.NewStackHome(must(client.New(f.Config)), f.Namespace, "platform")
	ledger := &releases.Ledger{Serial: 1, Revisions: []*releases.Revision{largest()}}
	must(0, home.Swap(t.Context(), ledger))
	w.reportOn(f, f.viewer, "east")
	var d inventory.StackDetail
	await := func(what string, holds func() bool) {
		kubetest.Eventually(t, what, func() bool {
			d = inventory.StackDetail{}
			return w.admin.Do(t.Context(), http.MethodGet, "/v1alpha1/clusters/east/stacks/"+f.Namespace+"/platform", nil, &d) == nil && holds()
		})
	}
	await("the stack", func() bool { return true })
	same(t, "the releases, clusters and members of one", []int{500, 40, 500},
		[]int{len(d.Graph), len(d.Clusters), len(d.Clusters[39].Members)})
	same(t, "the warnings", []string{"what its releases need does not fit here; its file has that"}, d.Warnings)
	same(t, "the contexts", []string{"EACH-CONTEXT"}, d.Stack.Rollout.Contexts)
	same(t, "the first change and the rest", []any{inventory.StackChange{Release: "apps/release-0", Action: "install", Clusters: 40}, 450},
		[]any{d.History[0].Changes[0], d.History[0].More})
	if text := must(json.Marshal(d)); bytes.Contains(text, []byte("sesame")) {
		t.Errorf("a cluster's address is in %.1000s", text)
	}

	// The next revision is for one cluster, and its process dies.
	ledger = ledger.Clone()
	first := ledger.Revisions[0]
	ledger.Serial, ledger.Revisions = 2, append(ledger.Revisions, &releases.Revision{Number: 2, ID: "second", Status: releases.StatusPending,
		Graph: first.Graph[:1], Parts: first.Parts[:1], Rollout: &releases.Rollout{Waves: []releases.Wave{{Name: "all"}}}})
	must(0, home.Lock(t.Context(), state.LockOptions{Actor: "tester", TTL: time.Minute}))
	must(0, home.Swap(t.Context(), ledger))
	await("the rollout", func() bool { return d.Stack.Rollout.Running })
	home.Unlock()
	await("the end of its process", func() bool { return !d.Stack.Rollout.Running })
	mentions(t, fmt.Sprint(d.Warnings), "no longer lists c1, c10,", "and 19 more")

	f.Patch("someone", "Secret/lockstep-stack.platform", "stringData: {ledger: garbled}")
	c := w.await("the stack to go", func(c inventory.Cluster) bool { return len(c.Releases.Stacks) == 0 })
	mentions(t, fmt.Sprint(c.Releases.Warnings), "stack "+f.Namespace+"/platform cannot be read")
}

func TestAFollowedStackIsListedBeforeItHasALedger(t *testing.T) {
	f := setUp(t)
	f.Apply("test", `apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: `+following.LeasePrefix+`platform, labels: {`+following.Label+`: "true"}}
spec: {holderIdentity: one, leaseDurationSeconds: 3600, renewTime: "`+time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")+`"}
`)
	list := must(f.reader(f.viewer, true).Releases(t.Context()))
	if len(list.Stacks) != 1 || list.Member == "" {
		t.Fatalf("the listing is %+v", list)
	}
	s := list.Stacks[0]
	same(t, "the stack", []any{"platform", "one", 0}, []any{s.Name, s.Follower.Leader, s.Rollout.Revision})
}
