package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// stack is one that a test reports to a hub, whose names for the clusters are its author's with "my-" in front.
type stack struct {
	inventory.StackDetail
	// lists has the releases of each cluster, in the graph's order. The first is the home.
	lists [][]inventory.Release
}

// newStack is committed at its revision 7, where each member has its own revision 3. The first cluster is its canary.
func newStack(graph releases.Graph, clusters ...string) *stack {
	s := &stack{StackDetail: inventory.StackDetail{Graph: graph, Waves: []inventory.WaveProgress{{Name: "canary"}, {Name: "prod"}},
		Stack: inventory.Stack{Namespace: "lockstep", Name: "platform", File: "our stack.yaml", Clusters: clusters, Digest: "d",
			Rollout: inventory.FleetRevision{ID: "seventh", Revision: 7, Status: "committed", Description: "upgrade", Actor: "ada",
				StartedAt: time.Now(), Clusters: len(clusters), Current: 7, Previous: 5}}}}
	for _, node := range graph {
		s.Stack.Releases = append(s.Stack.Releases, node.Release)
	}
	for i, name := range clusters {
		c, list := inventory.StackCluster{Name: name, Member: name, Wave: s.Waves[min(i, 1)].Name}, []inventory.Release{}
		for j, node := range graph {
			c.Members = append(c.Members, inventory.StackMember{Release: j, Committed: 3, Quiet: true})
			r := inventory.Release{Revision: 3, Deployed: 3, Status: "deployed", Health: inventory.Healthy, Digest: "d",
				Fleet: &inventory.Fleet{ID: "earlier", Revision: 5, Home: clusters[0], Stack: "lockstep/platform", Member: name}}
			r.Namespace, r.Name, _ = strings.Cut(node.Release, "/")
			list = append(list, r)
		}
		s.Clusters, s.lists = append(s.Clusters, c), append(s.lists, list)
	}
	return s
}

func smallStack() *stack {
	return newStack(releases.Graph{{Release: "base/certs"}, {Release: "base/logs"}, {Release: "shop/db", Needs: []string{"base/certs"}},
		{Release: "shop/cart", Needs: []string{"base/certs", "shop/db"}}}, "east", "west")
}

// gate has revision 7 wait for an approval, with some releases in place in the canary.
func (s *stack) gate(nodes ...int) *stack {
	r := &s.Stack.Rollout
	r.Status, r.Step, r.Wave, r.Waits, r.Parked, r.Current, r.Previous = "pending", "approval", "prod", "waits for you", true, 0, 0
	s.Waves[0].Passed, s.Waves[1].Approval = true, true
	for i := range s.Clusters {
		for _, j := range nodes {
			own := &s.lists[i][j]
			s.Clusters[i].Members[j].Quiet, own.Revision, own.Status, own.Owed = false, 4, "pending", inventory.OwesDecision
			own.Fleet.ID, own.Fleet.Revision, own.Fleet.Begun, own.Fleet.Staged = r.ID, r.Revision, i == 0, i == 0
		}
	}
	return s
}

// reportStack sends the details of a cluster's first releases only.
func (r *rig) reportStack(s *stack, from int) {
	for i := from; i < len(s.lists); i++ {
		report := inventory.ReleasesReport{Report: inventory.Report{Reporter: "worker", IntervalSeconds: 3600},
			Releases: &inventory.Releases{Items: s.lists[i]}}
		for _, own := range s.lists[i][:min(len(s.lists[i]), 10)] {
			report.Details = append(report.Details, inventory.ReleaseDetail{Release: own,
				History: []inventory.Revision{{Number: own.Revision, Fleet: own.Fleet, Diff: "+of " + own.Name + "\n"}}})
		}
		if i == 0 {
			report.Releases.Stacks, report.Stacks = []inventory.Stack{s.Stack}, []inventory.StackDetail{s.StackDetail}
		}
		r.ask("PUT /clusters/"+url.PathEscape("my-"+s.Clusters[i].Name)+"/releases", report, nil)
	}
}

func stackAt(tab, query string) string {
	return "/console/stack" + tab + "?cluster=my-west&namespace=lockstep&name=platform&" + query
}

var tags = regexp.MustCompile(`<[^>]*>`)

// parts gives the text of each match of a pattern.
func parts(page, pattern string) (texts []string) {
	for _, found := range regexp.MustCompile(`(?s)`+pattern).FindAllString(page, -1) {
		texts = append(texts, strings.Join(strings.Fields(tags.ReplaceAllString(found, " ")), " "))
	}
	return texts
}

func (a agent) shows(path, pattern string, want ...string) {
	a.t.Helper()
	if got := parts(a.page(path), pattern); !slices.Equal(got, want) {
		a.t.Errorf("%s has\n%q, want\n%q", path, got, want)
	}
}

const (
	boxes = `<svg x=.*?</svg>`
	rows  = `<tr>\s*<th scope="row">.*?</tr>`
)

func TestAStackShowsHowEachMemberFares(t *testing.T) {
	r, s := newRig(t, nil), smallStack()
	a := r.agent(admin)
	// West has a hotfix of cart, a broken database and a stranger, and has lost its logs. East has let logs go.
	west := s.lists[1]
	west[3].Revision, west[3].Deployed, west[3].Fleet, west[2].Health, west[1].Name = 4, 4, nil, inventory.Failed, "stranger"
	west[1].Fleet, s.Clusters[0].Members = nil, slices.Delete(s.Clusters[0].Members, 1, 2)
	s.Clusters[0].Members = append(s.Clusters[0].Members, inventory.StackMember{Release: 99})
	s.History = []inventory.StackRevision{
		{Number: 7, Status: "committed", Actor: "ada", Commit: "0123456789abcdef", Dirty: true, More: 2,
			Changes: []inventory.StackChange{{Release: "base/logs", Action: "disown", Clusters: 1}}},
		{Number: 6, Status: "aborted", Actor: "bob", Cause: "it broke",
			Changes: []inventory.StackChange{{Release: "shop/cart", Action: "change", Failed: true}}}}
	r.reportStack(s, 0)

	a.page("/console/rollouts", "<h2>Stacks</h2>", "4 releases on 2 clusters", "committed, now failed", "!<h2>Releases</h2>")
	a.shows(stackAt("", ""), boxes, "certs healthy", "logs not installed", "db failed in 1 of 2", "cart healthy · hotfix")
	a.shows(stackAt("", "release=shop/db"), boxes, "certs healthy", "db failed in 1 of 2", "cart healthy · hotfix")
	a.shows(stackAt("", "state=attention&q=shop"), boxes, "db failed in 1 of 2")
	a.shows(stackAt("/grid", ""), rows, "certs healthy rev 3 healthy rev 3", "logs 1 of 1 amiss · not installed",
		"db 1 of 2 amiss healthy rev 3 failed rev 3", "cart healthy rev 3 healthy rev 4 hotfix")
	a.shows(stackAt("/grid", "hotfixes=only"), rows, "cart healthy rev 4 hotfix")
	a.page(stackAt("/grid", "q=cart"), `class="cell" href="/console/release?cluster=my-west&amp;name=cart&amp;namespace=shop`)
	a.page(stackAt("/grid", "q=absent"), "Nothing matches")
	a.shows(stackAt("/history", ""), `<tr id=.*?</tr>`, "Revision 7 committed in place ada 01234567 with edits disown base/logs and 2 more",
		"Revision 6 failed bob shop/cart, failed It broke.")
	a.page(stackAt("/history", "q=cart"), "!Revision 7<", "lockstep rollback --stack &#39;our stack.yaml&#39; 5<")

	const release = "/console/release?namespace="
	a.page(release+"shop&name=cart&cluster=my-west", "A member of stack <a", "changed alone since its revision 3")
	a.page(release+"shop&name=cart&cluster=my-east", "A member of stack <a", "!changed alone", "!a fleet")
	a.page(release+"base&name=stranger&cluster=my-west", "!of stack")
	a.page(release+"base&name=logs&cluster=my-east", "!of stack", "!has changed it")
	a.expect(http.StatusNotFound, "GET /console/fleet?namespace=shop&name=cart&cluster=my-east", nil)

	// A former home keeps its ledger, and a cluster of another stack may have the same names.
	former, other := newStack(s.Graph, "north", "west"), newStack(s.Graph, "south")
	former.Stack.Rollout.ID, former.Stack.Rollout.Revision, former.lists = "second", 2, former.lists[:1]
	other.Stack.Rollout.ID, other.Stack.Rollout.Revision = "ninth", 9
	r.reportStack(former, 0)
	r.reportStack(other, 0)
	a.page("/console/rollouts", "from my-east", "from my-south", "!from my-north")
	a.page(stackAt("", ""), "Stack revision 7")

	r.ask("DELETE /clusters/my-north", nil, nil)
	r.ask("DELETE /clusters/my-east", nil, nil)
	a.expect(http.StatusNotFound, "GET "+stackAt("", ""), nil)
	a.page(release+"shop&name=db&cluster=my-west", "Stack lockstep/platform has changed it, and its home, east, is not in sight")
}

func TestAStackThatStandsIsOneAlertWithItsCommand(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	const file = " --stack &#39;our stack.yaml&#39;"
	failed := []inventory.Part{{Cluster: "west", Member: "west", Release: "shop/cart"}}
	for _, c := range []struct {
		edit                func(*inventory.FleetRevision)
		group, why, command string
	}{
		{func(*inventory.FleetRevision) {}, "approvals", "waits for you", "approve" + file + " --revision 7 --wave prod"},
		{func(r *inventory.FleetRevision) { r.Step, r.Contexts = "wave", []string{"east", "west"} }, "approvals", "can go on",
			"resume" + file + " --context east --context west"},
		{func(r *inventory.FleetRevision) { r.Step, r.Cause, r.Failed = "halted", "it broke", failed }, "failures", "in my-west",
			"status" + file},
		{func(r *inventory.FleetRevision) { r.Step, r.Parked = "wave", false }, "owed", "its process has died", "recover" + file},
		{func(r *inventory.FleetRevision) { r.Step, r.Status, r.Owing = "", "aborted", 1 }, "owed", "not yet settled on 1 cluster",
			"recover" + file},
	} {
		s := smallStack().gate(2, 3)
		c.edit(&s.Stack.Rollout)
		r.reportStack(s, 0)
		a.page("/console/?only="+c.group, "1 thing needs you", "Revision 7 of stack platform", c.why, "lockstep "+c.command+"<")
		a.page(stackAt("", ""), "lockstep "+c.command+"<")
	}

	s := smallStack().gate(2, 3)
	r.reportStack(s, 0)
	a.shows(stackAt("/grid", "q=shop"), rows, "db in place rev 4 waiting rev 3", "cart in place rev 4 waiting rev 3")
	a.page(stackAt("/grid", ""), "wave prod, next", "2 of 2 in place", "0 of 2 in place")
	a.page(stackAt("", "release=shop/db"), "<h3>shop/db in my-west</h3>", "of db", "!of cart", "!<h3>shop/db in my-east")

	// The members of a revision that has failed keep that as their latest, even once the stack has gone on.
	rollout := &s.Stack.Rollout
	rollout.Step, rollout.Status, rollout.Parked, rollout.Cause, rollout.Failed = "", "aborted", false, "it broke", failed
	for _, list := range s.lists {
		for i := 2; i < 4; i++ {
			list[i].Status, list[i].Reverted, list[i].Owed, list[i].Fleet.Staged, list[i].Fleet.Begun = "failed", true, "", false, false
		}
	}
	r.reportStack(s, 0)
	a.page("/console/", "1 thing needs you", "Revision 7 of stack platform was aborted: it broke")
	a.shows(stackAt("", "q=shop"), boxes, "db reverted", "cart failed, reverted in 1 of 2")
	*rollout = inventory.FleetRevision{ID: "eighth", Revision: 8, Status: "committed"}
	r.reportStack(s, 0)
	a.page("/console/", "Nothing needs you")

	r.ask("DELETE /clusters/my-east", nil, nil)
	r.reportStack(smallStack().gate(2, 3), 1)
	a.page("/console/", "1 thing needs you", "its home, east, says why", "lockstep status --stack FILE<")
}

// layered has releases in levels, where each needs so many of the level before.
func layered(needs int, sizes ...int) (graph releases.Graph) {
	for level, size := range sizes {
		for i := range size {
			node := releases.Node{Release: fmt.Sprintf("apps/r%d-%d", level, i)}
			for j := 0; level > 0 && j < needs; j++ {
				node.Needs = append(node.Needs, fmt.Sprintf("apps/r%d-%d", level-1, (i+j)%sizes[level-1]))
			}
			graph = append(graph, node)
		}
	}
	return graph
}

func TestALargeStackPutsItsTroubleInReach(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	s := newStack(layered(8, 20, 80, 400), "east", "west", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9")
	s.lists[9][499].Health = inventory.Failed
	r.reportStack(s, 0)
	if page := a.page(stackAt("", ""), "too many needs to draw", "!<path"); len(parts(page, boxes)) != 500 {
		t.Errorf("the graph has %d releases", len(parts(page, boxes)))
	}
	if page := a.page(stackAt("", "release=apps/r2-399"), "<path"); len(parts(page, boxes)) != 1+8+15 {
		t.Errorf("one release is drawn among %d", len(parts(page, boxes)))
	}
	grid := parts(a.page(stackAt("/grid", ""), "Clusters 1–8 of 10", "1–50 of 500"), rows)
	if !strings.HasPrefix(grid[0], "r2-399 1 of 10 amiss failed") {
		t.Errorf("the grid starts with %q", grid[0])
	}
}

func TestAStackIsFollowedLiveAndByKeys(t *testing.T) {
	r, s := newRig(t, nil), smallStack()
	r.reportStack(s, 0)
	b := r.browser(admin)
	b.Press("Rollouts")
	b.Press("lockstep/platform")
	b.Sees("Level 3", "Live")
	s.lists[1][2].Health = inventory.Failed
	r.reportStack(s, 1)
	b.Until(`document.querySelector(".node.bad .state")?.textContent === "failed in 1 of 2"`)
	b.Keys("jjj\r")
	b.Sees("shop/db with what it needs")
	b.Keys("g2")
	b.Sees("1 of 2 amiss")
	b.Fill("[name=q]", "cart\r")
	b.Until(`location.search.includes("q=cart") && document.querySelectorAll("tbody tr").length === 1`)
}
