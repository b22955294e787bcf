package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

const placements = `<li>\s*<div[^>]*>(<span>)?<a[^>]*data-row>[^<]*</a>[^\n]*\n[^\n]*(\n\s*)?<ul class="spreads">.*?</ul>`

// placed gives the stack what its home reports for the first page.
func (s *stack) placed() *stack {
	s.Stack.Committed, s.Stack.Waves = inventory.StackVersion{Revision: 5, Commit: "0123456789"}, nil
	for i, c := range s.Clusters {
		c.Members = nil
		s.Stack.Waves = append(s.Stack.Waves, inventory.StackWave{Name: c.Wave, Passed: s.Waves[i].Passed, Clusters: []inventory.StackCluster{c}})
		for j := range s.lists[i] {
			r := &s.lists[i][j]
			r.Source = r.Name + " 1.0"
			if r.Status == "pending" {
				r.Source, r.DeployedSource = r.Name+" 2.0", r.Source
			}
		}
	}
	return s
}

func (r *rig) reportList(cluster string, list inventory.Releases, details ...inventory.StackDetail) {
	r.ask("PUT /clusters/"+cluster+"/releases", inventory.ReleasesReport{Report: inventory.Report{Reporter: "worker", IntervalSeconds: 3600},
		Releases: &list, Stacks: details}, nil)
}

func TestTheFirstPageSaysWhatChangesAndWhatRunsWhere(t *testing.T) {
	r, s := newRig(t, nil), smallStack().gate(3)
	a := r.agent(r.token("vera", reads))
	s.Clusters[1].Behind = true
	r.reportStack(s.placed(), 0)
	a.shows("/console/", placements,
		"lockstep/platform needs approval Stack of 4 releases on 2 clusters canary revision 7 my-east "+
			"prod revision 5 @0123456 my-west Behind: my-west",
		"shop/cart in platform cart 2.0 my-east cart 1.0 my-west", "base/certs in platform certs 1.0 my-east, my-west",
		"base/logs in platform logs 1.0 my-east, my-west", "shop/db in platform db 1.0 my-east, my-west")
	a.page("/console/", "Revision 7 (upgrade) on 2 clusters, at wave prod", "!Away", "!is frozen")

	// Only its own word tells that a cluster with no record of the stack is one of the stack's.
	r.reportList("my-west", inventory.Releases{Member: "west", Frozen: "ada: <b>sale"})
	r.ask("PUT /clusters/my-west/releases", inventory.Report{Reporter: "worker", IntervalSeconds: 3600, Error: "it is down"}, nil)
	a.page("/console/", "Away: my-west", "Cluster my-west is frozen by ada: &lt;b&gt;sale")
	a.page(stackAt("", ""), "Cluster my-west is frozen by ada", "!Unfreeze")
	a.page("/console/?only=approvals", "!What runs where")
}

func TestAFollowedStackShowsBeforeItsFirstRevision(t *testing.T) {
	r := newRig(t, nil)
	a := r.agent(admin)
	head := &inventory.CommitStanding{State: "refused", Cause: "a key is unknown"}
	head.Commit.ID = "abcdef012"
	s := inventory.Stack{Namespace: "lockstep", Name: "platform", Digest: "d",
		Follower: &inventory.Follower{Repository: "git.example.com/ops", Leader: "one", Head: head, Retry: head.Commit}}
	r.reportList("my-west", inventory.Releases{Stacks: []inventory.Stack{s}}, inventory.StackDetail{Stack: s})
	a.page("/console/", "1 thing needs you", "Commit abcdef0 is refused: a key is unknown", "Follows git.example.com/ops")
	a.page("/console/rollouts", "no revision yet")
	for _, tab := range []string{"", "/grid", "/history"} {
		a.page(stackAt(tab, ""), "has applied no commit yet", "key is unknown", "Retry abcdef0", "!revision 0", "!Roll back")
	}
}

func TestAStacksControlsGoWithTheRights(t *testing.T) {
	r := newRig(t, nil)
	r.reportStack(smallStack().gate(3), 0)
	both := []string{"release.apply", "target.use"}
	var made struct{ Token string }
	r.ask("POST /tokens", object{"name": "home", "rights": []object{{"scope": "*", "verbs": []string{"cluster.read"}},
		{"scope": "my-east", "verbs": both}}}, &made)
	buttons := map[string]string{"approve": "Approve wave prod", "pause": ">Pause<", "abort": "Roll back…", "freeze": "Freeze…"}
	for token, allowed := range map[string]string{
		r.token("viewer", reads): "", r.token("approver", "cluster.read,release.approve"): "approve", made.Token: "pause",
		r.token("planner", "cluster.read,release.apply"): "", r.token("operator", "cluster.read,release.apply,target.use"): "pause abort freeze",
	} {
		a := r.agent(token)
		page := a.page(stackAt("", ""), "of cart")
		form := url.Values{"form": {field(page, "form")}, "cluster": {"my-east"}, "namespace": {"lockstep"}, "name": {"platform"},
			"shown": {"seventh"}, "wave": {"prod"}, "reason": {"why"}}
		for verb, button := range buttons {
			if strings.Contains(page, button) != strings.Contains(allowed, verb) {
				t.Errorf("someone who may %q is wrongly shown, or not shown, %s", allowed, button)
			} else if !strings.Contains(allowed, verb) {
				a.expect(http.StatusForbidden, "POST /console/stack/"+verb, form)
			}
		}
	}
	r.agent(r.token("other", reads)).expect(http.StatusForbidden, "GET "+stackAt("/diff", "from=5"), nil)
}

func TestAHubSaysWhatItCannotDoWithAStack(t *testing.T) {
	r, s := newRig(t, nil), smallStack().gate(3)
	a := r.agent(admin)
	s.Waves[1].Checks = []string{"errors"}
	s.Waves[1].Unkept = map[string]string{"errors": "it is <b>a command"}
	r.reportStack(s, 0)
	a.page(stackAt("", ""), "even once it is approved", "check errors of wave prod needs the file", "!<b>a command", "resume --stack",
		"!>Recover<")
	s.Stack.Rollout.Step, s.Stack.Rollout.Parked = "wave", false
	r.reportStack(s, 0)
	a.page(stackAt("", ""), "interrupted", ">Recover<")

	r.reportStack(smallStack(), 0)
	r.ask("DELETE /clusters/my-west", nil, nil)
	_, page := a.expect(http.StatusConflict, "GET /console/stack/rollback?cluster=my-east&namespace=lockstep&name=platform", nil)
	if !strings.Contains(page, "no worker that you may see reports west") {
		t.Errorf("the cluster is not named:\n%s", page)
	}
}
