package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

// drifts waits for as many lines as are wanted that give an object's state in east, and have the other texts.
func (p follower) drifts(want int, state, kind, name string, texts ...string) {
	p.t.Helper()
	kubetest.Eventually(p.t, fmt.Sprint(want, " reports that ", name, " is ", state, " with ", texts), func() bool {
		return p.reports(state, kind, name, texts...) >= want
	})
}

func (p follower) reports(state, kind, name string, texts ...string) (n int) {
	for line := range strings.Lines(p.Output()) {
		found := strings.Contains(line, "msg=drift state="+state+` object="`+kind+" ") && strings.Contains(line, name+`" release=`)
		for _, text := range texts {
			found = found && strings.Contains(line, text)
		}
		if found {
			n++
		}
	}
	return n
}

func (f followed) edits(name, version string) {
	f.in["east"].Patch("meddler", "ConfigMap/"+name, fmt.Sprintf("data: {v: %q}", version))
}

func TestFollowDrift_IsRepairedFromTheRecord(t *testing.T) {
	f := newFollowed(t)
	east := f.in["east"]
	f.lists(eastAndWest, "a", "b", "c", "d")
	f.gives("d", kubetest.Secret("key", "first-password"), `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: loose, annotations: {lockstep.dev/ignore-fields: data.free}}, data: {free: a, fixed: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: "post-install,post-upgrade"}}}
`)
	p := f.follow("")
	p.says("committed", f.commit("a=1 b=1 c=1"))
	f.lists(eastAndWest, "a", "b, drift: report", "c, drift: ignore", "d")
	p.says("unchanged", f.commit(""))
	p.says("reverted", f.commit("a=bad"))

	f.edits("c", "x")
	f.edits("b", "x")
	f.edits("a", "x")
	p.drifts(1, "repaired", "ConfigMap", "/a", "fields=data.v", "by=meddler", "cluster=east")
	p.drifts(1, "reported", "ConfigMap", "/b", "by=meddler")
	f.holds("a=1 b=x c=x", "a=1 b=1 c=1")

	// One that was made anew is still known when it loses its labels.
	east.Delete("ConfigMap/a")
	p.drifts(1, "repaired", "ConfigMap", "/a", "deleted=true")
	for i, label := range []string{"release", "release-namespace"} {
		east.Patch("meddler", "ConfigMap/a", "metadata: {labels: {lockstep.dev/"+label+": null}}")
		p.drifts(i+1, "repaired", "ConfigMap", "/a", "fields=metadata.labels")
	}

	east.Delete("ConfigMap/hook")
	east.Patch("meddler", "Secret/key", "stringData: {password: second-password}")
	east.Patch("meddler", "ConfigMap/loose", "data: {free: b, fixed: b, added: b}")
	p.drifts(1, "repaired", "Secret", "/key", "fields=data.password")
	p.drifts(1, "repaired", "ConfigMap", "/loose", "fields=data.fixed ")
	same(t, "the data, and the hook", "map[added:b fixed:a free:b] <nil>",
		fmt.Sprint(east.Get("ConfigMap/loose").Object["data"], east.Get("ConfigMap/hook")))
	if strings.Contains(p.Output(), "-password") {
		t.Error("the log has a password")
	}
	f.decided("committed aborted")
	f.revisions("a", 2)

	// The next leader knows what has been reported, and finds what has drifted while there was none.
	kubetest.Eventually(t, "the status to have the drift", func() bool {
		return strings.Contains(f.does("status").exits(0), "/b of b@east differs in data.v, set by meddler (reported)")
	})
	p.stop()
	same(t, "the reports of b", "1", fmt.Sprint(p.reports("reported", "ConfigMap", "/b")))
	f.edits("a", "x")
	p = f.follow("")
	p.drifts(1, "repaired", "ConfigMap", "/a")
	f.edits("b", "1")
	p.drifts(1, "gone", "ConfigMap", "/b")
	same(t, "the new leader's reports of b", "0", fmt.Sprint(p.reports("reported", "ConfigMap", "/b")))
}

func TestFollowDrift_GivesWayToPeople(t *testing.T) {
	f := newFollowed(t)
	east := f.in["east"]
	f.lists(westLast, "a", "b")
	p := f.follow("")
	p.says("committed", f.commit("a=1 b=1"))

	f.gives("fix", versioned("a", "fix"))
	f.alone("east", "apply a ./fix").exits(0)
	f.edits("a", "x")
	p.drifts(1, "repaired", "ConfigMap", "/a")
	f.holds("a=fix b=1")
	same(t, "the drift that was found", "1", fmt.Sprint(strings.Count(p.Output(), "state=found")))

	f.gives("other", versioned("b", "other"))
	f.alone("east", "apply other ./other --adopt").exits(0)
	p.drifts(1, "reported", "ConfigMap", "/b", "/other has taken it")
	f.holds("a=fix b=other")
	f.alone("east", "uninstall other --yes").exits(0)
	p.drifts(1, "repaired", "ConfigMap", "/b")

	// A parked rollout has changed east, and is not undone.
	f.lists(strings.Replace(westLast, "tier=prod}", "tier=prod, approval: true}", 1), "a", "b")
	parked := f.commit("a=2")
	p.says("approval", parked)
	f.edits("b", "x")
	f.does("status").exits(0)
	f.holds("a=2 b=x", "a=1 b=1")
	f.does("abort").exits(0)
	east.Await("ConfigMap/b", "data.v", "1")
	f.holds("a=fix b=1")

	// A failure that is held in place is for a person to look at.
	f.gives("fix", versioned("a", "bad"))
	f.alone("east", "apply a ./fix --atomic=false").exits(1)
	f.edits("a", "x")
	for range 2 {
		f.edits("b", "x")
		east.Await("ConfigMap/b", "data.v", "1")
	}
	f.holds("a=x b=1")
}

// A freeze would stop the other tests in the cluster, so only the follower sees one.
func TestFollowDrift_WaitsForAFreezeAndNeedsNoClusterWideWatch(t *testing.T) {
	f := newFollowed(t)
	var frozen atomic.Bool
	var writes, reads atomic.Int64
	confined := followed{f.via(func(_ string, r kubetest.Request) (*http.Response, error) {
		switch path := r.URL.Path; {
		case r.URL.Query().Has("labelSelector") && !strings.Contains(path, "/namespaces/"):
			return kubetest.Reply(http.StatusForbidden, "not across namespaces")
		case strings.HasSuffix(path, "/lockstep-freeze") && frozen.Load():
			return kubetest.Reply(http.StatusOK, "a damaged marker counts as a freeze")
		case r.Method != http.MethodGet && !strings.Contains(path, "lockstep-follow."):
			writes.Add(1)
		case strings.HasSuffix(path, "/services/quiet"):
			reads.Add(1)
		}
		return r.Forward()
	})}
	f.lists(eastOnly, "a", "b")
	f.gives("b", kubetest.Service("quiet", 80))
	p := confined.follow("")
	p.says("committed", f.commit("a=1"))
	status := func(n int) {
		f.Patch("controller", "Service/quiet", fmt.Sprintf(`status: {conditions: [{type: Seen, status: "True", reason: R, message: "%d",
			lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, n), "status")
	}
	status(0)
	f.Patch("meddler", "Service/quiet", "spec: {selector: {app: other}}")
	p.drifts(1, "repaired", "Service", "/quiet")

	frozen.Store(true)
	f.edits("a", "x")
	p.drifts(1, "reported", "ConfigMap", "/a", "frozen")
	written, read := writes.Load(), reads.Load()
	for n := range 20 {
		status(n)
		f.holds("a=x")
	}
	f.does("status").exits(0)
	// The repair's own writes cause a look, which may come late.
	if writes.Load() > written || reads.Load()-read > 3 {
		t.Errorf("status updates have caused %d writes and %d reads", writes.Load()-written, reads.Load()-read)
	}
	frozen.Store(false)
	p.drifts(1, "repaired", "ConfigMap", "/a")
	f.holds("a=1")
}

func TestFollowDrift_BacksOffFromAFight(t *testing.T) {
	f := newFollowed(t)
	f.lists(eastOnly, "a")
	p := f.follow("")
	p.says("committed", f.commit("a=1"))
	for i := range 5 {
		f.edits("a", "x")
		p.drifts(i+1, "repaired", "ConfigMap", "/a")
	}
	f.edits("a", "x")
	p.drifts(1, "fight", "ConfigMap", "/a", "by=meddler")
	p.drifts(1, "gone", "ConfigMap", "/a")
	f.holds("a=1")
	same(t, "the repairs that were reported", "5", fmt.Sprint(p.reports("repaired", "ConfigMap", "/a")))
	f.decided("committed")
	f.revisions("a", 1)
}

func TestFollowDrift_RestoresWhatOthersNeedAndLosesNothing(t *testing.T) {
	f := newFollowed(t)
	group := f.Namespace + ".example.com"
	f.lists(eastOnly, "kinds", "user, needs: kinds", "jobs, settle: 0s")
	f.gives("kinds", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.%s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]
`, group))
	f.gives("user", "{apiVersion: "+group+"/v1, kind: Gadget, metadata: {name: one}, size: 1}")
	f.gives("jobs", `---
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 3600,
  template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: sealed, annotations: {lockstep.dev/replace: "true"}}, data: {k: a}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
`, versioned("a", "1"), kubetest.Workload("Deployment", "web", "replicas: 1, revisionHistoryLimit: 3,", "image: web"),
		kubetest.Workload("StatefulSet", "db", `replicas: 0, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],`,
			"image: db"))
	p := f.follow("")
	p.says("committed", f.commit(""))

	f.Delete("Job/once")
	f.Patch("meddler", "ConfigMap/sealed", "{immutable: true, data: {k: b}}")
	p.drifts(1, "reported", "ConfigMap", "/sealed", "replaces nothing")
	f.edits("a", "x")
	p.drifts(1, "repaired", "ConfigMap", "/a")
	same(t, "the Job and the sealed value", "<nil> b", fmt.Sprint(f.Get("Job/once"), " ", f.Field("ConfigMap/sealed", "data.k")))

	f.Patch("meddler", "StatefulSet/db", "spec: {replicas: 1}")
	p.drifts(1, "reported", "StatefulSet", "/db", "would delete the claims")
	f.Patch("meddler", "Deployment/web", "spec: {replicas: 2, revisionHistoryLimit: 4}")
	p.drifts(1, "repaired", "Deployment", "/web", "fields=spec.revisionHistoryLimit ")
	same(t, "the counts", "1 2", f.Field("StatefulSet/db", "spec.replicas")+" "+f.Field("Deployment/web", "spec.replicas"))

	f.Delete("CustomResourceDefinition/gadgets." + group)
	p.drifts(1, "repaired", "CustomResourceDefinition", group)
	p.drifts(1, "repaired", "Gadget", "/one")
}
