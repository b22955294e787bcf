package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/release"
)

// followedEdge is a followed stack with a hub. Its followers reach that through a proxy.
type followedEdge struct {
	followed
	admin   hubUser
	workers map[string]*process
	proxy   string
	// steps counts the followers' looks at the stack's orders, and sessions those begun. The proxy refuses paths that end in refused.
	steps    *atomic.Int64
	sessions *atomic.Int64
	refused  *atomic.Value
}

func newFollowedEdge(f followed, workers ...string) followedEdge {
	address := hubtest.Start(f.t, hub.Config{}).URL
	e := followedEdge{followed: f, workers: map[string]*process{}, steps: new(atomic.Int64), sessions: new(atomic.Int64),
		refused: new(atomic.Value)}
	e.admin = newHubUser(f.t, "LOCKSTEP_HUB="+address, "LOCKSTEP_TOKEN="+hubtest.AdminToken, "KUBECONFIG="+f.kubeconfig)
	e.refused.Store("nothing")
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(address))(f.t))
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/releases/orders") {
			e.steps.Add(1)
		} else if strings.HasSuffix(r.URL.Path, "/releases/sessions") {
			e.sessions.Add(1)
		}
		switch refused := e.refused.Load().(string); {
		case !strings.HasSuffix(r.URL.Path, refused):
			forward.ServeHTTP(w, r)
		case refused == "":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	f.t.Cleanup(func() {
		// A follower in a pod may outlast the test.
		_ = proxy.Listener.Close()
		proxy.CloseClientConnections()
		proxy.Close()
	})
	e.proxy = proxy.URL
	for _, name := range workers {
		e.starts(name)
	}
	return e
}

func (e followedEdge) starts(name string) {
	p := e.admin.run("worker", name, "--context", name, "-n", e.Namespace)
	e.workers[name] = p
	e.t.Cleanup(func() {
		kill(p)
		if e.t.Failed() {
			e.t.Logf("worker %s:\n%.3000s", name, p.Output())
		}
	})
	e.awaitWorker(name, "online")
}

func (e followedEdge) stops(name string) {
	e.admin.check(e.workers[name].Process.Signal(syscall.SIGTERM))
	e.awaitWorker(name, "offline")
}

func (e followedEdge) awaitWorker(name, state string) {
	kubetest.Eventually(e.t, name+" to be "+state, func() bool {
		return slices.ContainsFunc(strings.Split(e.admin.run("target", "list").exits(0), "\n"), func(line string) bool {
			return strings.HasPrefix(line, name+" ") && strings.Contains(line, state)
		})
	})
}

func (e followedEdge) labels(name, label string) {
	e.admin.run("target", "update", name, "--label", label).exits(0)
}

// hubEnv is that of a process with no kubeconfig, unless one is added.
func (e followedEdge) hubEnv(more ...string) []string {
	return append([]string{"LOCKSTEP_HUB=" + e.proxy, "LOCKSTEP_TOKEN=" + hubtest.AdminToken, "KUBECONFIG=" + os.DevNull}, more...)
}

func (e followedEdge) asks(line string, env ...string) *process {
	p := e.command("", "lockstep")
	p.Args, p.Dir, p.Env = append(p.Args[:1], strings.Fields(line)...), e.dir, append(p.Env, e.hubEnv(env...)...)
	return p.start()
}

func (e followedEdge) comesToHold(cluster, name, version string) {
	e.t.Helper()
	kubetest.Eventually(e.t, fmt.Sprint(cluster, " to have ", name, "=", version), func() bool {
		return e.in[cluster].Field("ConfigMap/"+name, "data.v") == version
	})
}

func (e followedEdge) takesSteps() {
	until := e.steps.Load() + 4
	kubetest.Eventually(e.t, "the follower to take some steps", func() bool { return e.steps.Load() >= until })
}

// rests checks that some steps of the follower leave nothing in the audit log, and so neither plan nor recover.
func (e followedEdge) rests() {
	e.t.Helper()
	audited := func() string { return e.admin.run("audit", "--action=release.*", "-o=json").exits(0) }
	e.takesSteps()
	before := audited()
	e.takesSteps()
	same(e.t, "the audit log at rest", before, audited())
}

const edgeStack = `clusters: [{target: east, labels: {tier: core}}, {targets: tier=edge}]
waves: [{name: core, selector: tier=core}, {name: edge, selector: tier=edge, approval: true, lag: 1}]
`

func TestFollowTargets_ComeAndGoWithNoKubeconfig(t *testing.T) {
	// A real freeze would stop the other tests.
	var frozen atomic.Bool
	e := newFollowedEdge(followed{newFollowed(t).via(func(_ string, r kubetest.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/lockstep-freeze") && frozen.Load() {
			return kubetest.Reply(http.StatusOK, "a damaged marker counts as a freeze")
		}
		return r.Forward()
	})}, "east", "west", "north")
	west := e.in["west"]
	e.labels("west", "tier=edge")
	e.lists(edgeStack, "a", "b, drift: report")
	first := e.commit("a=1 b=1")
	p := e.followAt(e.dir, "follower", "", e.hubEnv()...)
	p.says("approval", first, "edge")
	e.asks("approve --revision 1").exits(0)
	p.says("committed", first)

	// A new worker gets the commit, whose wave has been approved.
	e.labels("north", "tier=edge")
	p.says("committed", first, "revision=2")
	e.holds("a=1 b=1", "a=1 b=1", "a=1 b=1")

	frozen.Store(true)
	west.Patch("meddler", "ConfigMap/a", "data: {v: sesame}")
	west.Patch("meddler", "ConfigMap/b", "data: {v: sesame}")
	p.drifts(1, "reported", "ConfigMap", "/a", "cluster=west", "frozen")
	p.drifts(1, "reported", "ConfigMap", "/b", "by=meddler", "only reported")
	frozen.Store(false)
	p.drifts(1, "repaired", "ConfigMap", "/a", "fields=data.v")
	e.holds("a=1 b=1", "a=1 b=sesame")
	e.rests()
	begun := e.sessions.Load()
	e.takesSteps()
	same(t, "the sessions begun at rest", "0", fmt.Sprint(e.sessions.Load()-begun))
	e.admin.run("audit", "--action=release.repair").exits(0, "drift of "+e.Namespace+"/a")
	kubetest.Eventually(t, "the status to list the drift", func() bool {
		status := e.asks("status")
		_ = status.Wait()
		return strings.Contains(status.Output(), "of b@west differs in data.v")
	})

	// A commit lands without a worker that is away, and the follower leaves that to catch up by itself.
	// It waits for a freeze first, and is not planned again until that ends.
	frozen.Store(true)
	second := e.commit("a=2")
	p.says("waiting", second, "frozen")
	e.rests()
	e.stops("north")
	frozen.Store(false)
	p.says("approval", second, "edge")
	e.asks("approve --revision 3").exits(0)
	p.says("committed", second)
	e.rests()
	e.stops("west")
	e.starts("north")
	kubetest.Eventually(t, "the catch-up", func() bool {
		return strings.Contains(e.admin.run("audit", "--action=release.catch-up").exits(0), "on north")
	})
	e.holds("a=2 b=1", "a=2 b=1", "a=2 b=1")
	e.rests()
	e.in["north"].Delete("ConfigMap/a")
	p.drifts(1, "repaired", "ConfigMap", "/a", "cluster=north", "deleted=true")
	same(t, "the last revision", "3", fmt.Sprint(e.ledger().Number()))

	// One that stops matching is left alone.
	e.labels("north", "tier-")
	p.logs("msg=departed cluster=north")
	e.takesSteps()
	e.in["north"].Patch("meddler", "ConfigMap/a", "data: {v: own}")
	e.rests()
	e.holds("a=2 b=1", "a=2 b=1", "a=own b=1")
	if strings.Contains(p.Output(), "sesame") {
		t.Error("the follower has logged a field's value")
	}
}

func TestFollowTargets_ALeaseAtATargetOutlastsOutages(t *testing.T) {
	e := newFollowedEdge(newFollowed(t), "east")
	e.lists("clusters: [{target: east}]\n", "a")
	first := e.commit("a=1")
	one := e.followAt(e.dir, "one", "--lock-ttl=4s", e.hubEnv()...)
	one.says("committed", first)
	e.refuses("east", "a", "2")
	bad := e.commit("a=2")
	one.says("reverted", bad)
	e.takesSteps()

	// A leader that is cut off stops before another starts, and that one has its record.
	two := e.followAt(e.dir, "two", "--lock-ttl=4s", e.hubEnv(e.admin.env[0])...)
	e.refused.Store("")
	two.logs("msg=leading")
	const stopped = `level=WARN msg="no longer leading"`
	one.logs(stopped)
	// The lines start with their times, which sort as text.
	lineOf := func(p follower, text string) string {
		return regexp.MustCompile(`time=\S+ ` + text).FindString(p.Output())
	}
	if lineOf(one, stopped) > lineOf(two, "level=INFO msg=leading") {
		t.Error("two replicas have led at once")
	}
	e.refused.Store("nothing")
	two.says("reverted", bad)
	e.refusesStrangers()
	e.stops("east")
	e.starts("east")
	e.refuses("east", "a", "none")
	e.holds("a=1")
	e.asks("retry").exits(0, bad)
	e.comesToHold("east", "a", "2")
	kubetest.Eventually(t, "the retry to commit", func() bool { return e.ledger().Current().Number == 3 })
}

// refusesStrangers makes the calls of a replica that has lost the Lease, and of a person, whose session may only ask for a retry.
func (e followedEdge) refusesStrangers() {
	client := must(hubclient.New([]string{e.proxy}, login.Fixed(hubtest.AdminToken), nil))(e.t)
	for replica, want := range map[string]string{"deposed": "no longer holds", "": "admitted this session to retry"} {
		line := &deploy.Line{Queue: queue.NewClient(client), Target: "east", Replica: replica,
			Stack: release.OwnedBy{Namespace: e.Namespace, Release: "platform"}}
		ctx := e.t.Context()
		for text, err := range map[string]error{
			want:                 following.Lease{Relay: line}.Save(ctx, following.Record{}),
			`to write "another"`: line.Annotate(ctx, "another", "text"),
			"has changed since":  line.Claim(ctx, &coordinationv1.LeaseSpec{}, &coordinationv1.LeaseSpec{HolderIdentity: &replica}),
		} {
			if err == nil || !strings.Contains(err.Error(), text) {
				e.t.Errorf("replica %q got %v, want %q", replica, err, text)
			}
		}
		line.Close()
	}
}

func TestFollowTargets_MendsWhatAWorkerCannot(t *testing.T) {
	e := newFollowedEdge(newFollowed(t), "west", "north")
	const mixed = "clusters: [{context: east}, {target: west}, {target: north}]\nwaves: [{name: all, lag: 1}]\n"
	e.lists(mixed, "a")
	p := e.followAt(e.dir, "follower", "", e.hubEnv("KUBECONFIG="+e.kubeconfig)...)
	p.says("committed", e.commit("a=1"))

	// Too many are away, which is no verdict. Then the hub misses the decision, so the other's catch-up stays held.
	e.stops("west")
	e.stops("north")
	second := e.commit("a=2")
	p.says("waiting", second, "lets 1 of its clusters lag")
	e.rests()
	e.refused.Store("/resolve")
	e.starts("west")
	p.says("committed", second)
	e.refused.Store("nothing")

	// The catch-up fails for a reason that passes, and the follower applies the commit again.
	e.stops("west")
	e.refuses("north", "a", "2")
	e.starts("north")
	p.logs(`msg="a catch-up has failed" cluster=north`)
	p.says("reverted", second, "a@north")
	e.refuses("north", "a", "none")
	e.asks("retry", "KUBECONFIG="+e.kubeconfig).exits(0)
	e.comesToHold("north", "a", "2")
}

func TestFollowTargets_AMassRemovalCountsATargetThatIsAway(t *testing.T) {
	e := newFollowedEdge(newFollowed(t), "west")
	const mixed = "clusters: [{context: east}, {target: west, labels: {edge: it}}]\nwaves: [{name: all, lag: 1}]\n"
	e.lists(mixed, "a", "b, selector: edge", "c, selector: edge", "d, selector: edge")
	p := e.followAt(e.dir, "follower", "", e.hubEnv("KUBECONFIG="+e.kubeconfig)...)
	p.says("committed", e.commit("a=1 b=1 c=1 d=1"))
	e.stops("west")
	e.lists(mixed, "a")
	p.says("approval", e.commit(""), "uninstall 3 of the stack's 5 members")
}

func TestFollowTargets_PromoteAndPreview(t *testing.T) {
	f := newPreviewed(t)
	e := newFollowedEdge(f.followed, "west", "north")
	e.write("staging.yaml", fmt.Sprintf("name: staging\nnamespace: %s\nreleases: [{name: a, namespace: %[1]s, source: ./a}]\n", e.Namespace))
	const production = "clusters: [{context: east}, {target: west}]\nafter: {stack: staging, target: north}\n"
	e.lists(production, "a", "b")
	first := e.commit("a=1 b=1")
	p := f.start(e.hubEnv("KUBECONFIG=" + e.kubeconfig)...)
	p.says("waiting", first, "it has committed nothing in north")
	e.followAt(e.dir, "follower", "--stack=staging.yaml --target=north", e.hubEnv()...)
	p.says("committed", first)

	audited := e.admin.run("audit", "--action=release.*", "-o=json").exits(0)
	f.gives("a", versioned("a", "2"), kubetest.Secret("key", "sesame"))
	comment := f.proposes("success Changes 2 members.", `change +a +east, west +1 create, 1 update`, `data.v: "1" -> "2"`,
		"renderings alone, with no dry run:\n\n```text\n +west\n")
	f.lacks(comment, "sesame", "No longer")
	f.lists(production, "a")
	f.proposes("success Changes 2 members.", `uninstall +b +east, west`)
	f.lists(strings.Replace(production, "target: west", "target: north", 1), "a", "b")
	f.proposes("failed", "only the followed branch's targets")
	same(t, "the audit log after previews", audited, e.admin.run("audit", "--action=release.*", "-o=json").exits(0))
}

func TestFollowTargets_PreviewWithoutAHome(t *testing.T) {
	f := newPreviewed(t)
	e := newFollowedEdge(f.followed, "west")
	e.labels("west", "tier=edge")
	e.lists("home: west\nclusters: [{targets: tier=edge}]\n", "a", "b")
	first := e.commit("a=1 b=1")
	f.start(e.hubEnv()...).says("committed", first)
	f.lists("home: west\nclusters: [{targets: tier=edge}]\n", "c")
	f.sets("c=1")
	comment := f.proposes("success Changes 3 members, and would need an approval.",
		`install +c +west +1 create`, "uninstall 2 of the stack's 2")
	f.lacks(comment, "Revision 0")
}

func TestBootstrap_GivesTheFollowerItsHub(t *testing.T) {
	e, heard := newFollowedEdge(newFollowed(t), "west"), newReceiver(t)
	line := e.bootstrapping(heard)
	e.write("sandbox.yaml", reallyRuns+"  replicas: 1\n")
	e.lists("clusters: [{target: west}]\n", "a")
	first := e.commit("a=1")
	e.write("private/token", "lst_sesame")
	line += " --hub=" + e.proxy
	e.does(line).exits(1, "both --hub and --hub-token-file")
	line += " --hub-token-file=private/token"
	e.does(line).exits(1, "try --hub-token-file")
	e.write("private/token", hubtest.AdminToken)
	if out := e.does(line+" --dry-run").exits(0, "create Deployment"); strings.Contains(out, "ClusterRole") {
		t.Errorf("a follower of targets alone gets rights in its cluster:\n%s", out)
	}
	e.does(line).exits(0, "Stored hub-token")
	heard.await("commit.committed", first)
	e.holds("", "a=1")
}
