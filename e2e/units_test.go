package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/deploy/deploytest"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// unitRig is hubs and workers as processes, for the clusters east and west.
type unitRig struct {
	hubUser
	namespace, db string
	worker        string
	workerFlags   []string
	addresses     []string
	running       map[string]*process
}

func newUnitRig(t *testing.T, db string, hubs int, workerFlags ...string) *unitRig {
	r := &unitRig{namespace: sandboxtest.FleetNamespace(t), db: db, workerFlags: workerFlags, running: map[string]*process{}}
	r.worker = grantWorker(t, r.namespace)
	var urls []string
	for range hubs {
		r.addresses = append(r.addresses, loopbackAddress(t))
		urls = append(urls, "http://"+r.addresses[len(urls)])
	}
	r.hubUser = newHubUser(t, "LOCKSTEP_HUB="+strings.Join(urls, ","), "LOCKSTEP_TOKEN="+hubtest.AdminToken,
		"LOCKSTEP_ADMIN_TOKEN="+hubtest.AdminToken, "KUBECONFIG="+sandboxtest.Fleet(t).Kubeconfig())
	t.Cleanup(func() {
		for name, p := range r.running {
			kill(p)
			if t.Failed() {
				t.Logf("%s:\n%.3000s", name, p.Output())
			}
		}
	})
	for _, name := range append(r.addresses, "east", "west") {
		r.restart(name)
	}
	kubetest.Eventually(t, "both workers", func() bool { return strings.Count(r.do("worker", "list"), "online") == 2 })
	return r
}

// grantWorker returns a user who has only the chart's rights for a worker of one namespace, in east and west.
func grantWorker(t *testing.T, namespace string) string {
	for _, cluster := range []string{"east", "west"} {
		deploytest.Grant(t, sandboxtest.Fleet(t).Config(cluster), "workers", fmt.Sprintf(`connection: {url: "https://hub.example.com"}
worker: {enabled: true, name: %[1]s, audience: any, namespaces: [%[1]s]}`, namespace))
	}
	return deploytest.User("workers", "lockstep-worker-"+namespace)
}

// restart kills a hub, by its address, or a cluster's worker, and starts it again.
func (r *unitRig) restart(name string) {
	if p := r.running[name]; p != nil {
		kill(p)
	}
	if strings.Contains(name, ":") {
		r.running[name] = r.run("hub", "--listen", name, "--db", r.db)
		r.running[name].await("The hub is ready")
	} else {
		args := []string{"worker", name, "--context", name, "--as", r.worker, "-n", r.namespace, "--grace=1s"}
		r.running[name] = r.run(append(args, r.workerFlags...)...)
	}
}

func (r *unitRig) do(args ...string) string {
	r.t.Helper()
	return r.run(args...).exits(0)
}

func (r *unitRig) cluster(name string) *kubetest.Cluster {
	return kubetest.New(r.t, sandboxtest.Fleet(r.t).Config(name), r.namespace)
}

func TestUnits_TheBoutiqueGoesThroughGatesToTwoClusters(t *testing.T) {
	onlyIfSlow(t)
	t.Parallel()
	source := testenv.Corpus(t, "boutique/release/kubernetes-manifests.yaml")
	testenv.Program(t, "kubectl")
	r := newUnitRig(t, "hub.db", 1)
	original, err := os.ReadFile(source)
	r.check(err)
	r.do("space", "create", "prod")
	r.do("unit", "create", "prod/east", source, "--target", "east")
	r.do("unit", "clone", "prod/east", "prod/west", "--target", "west")
	r.do("trigger", "create", "prod/valid", "validate")
	r.do("trigger", "create", "prod/reviewed", "is-approved")
	var made struct{ Token string }
	r.check(json.Unmarshal([]byte(r.do("token", "create", "reviewer", "--allow=unit.read,unit.approve@prod", "-o=json")), &made))
	reviewer := newHubUser(t, r.env[0], "LOCKSTEP_TOKEN="+made.Token)
	r.check(json.Unmarshal([]byte(r.do("token", "create", "author", "--allow=unit.*@prod", "-o=json")), &made))
	author := newHubUser(t, r.env[0], "LOCKSTEP_TOKEN="+made.Token)
	setImage := func(image, units string) {
		author.run("function", "run", "set-image", "server", image, "Deployment/frontend", units).exits(0)
	}
	image := func(cluster string) string {
		return r.cluster(cluster).Field("Deployment/frontend", "spec.template.spec.containers")
	}
	rollOut := func() *process {
		return r.run("rollout", "start", "--space=prod", "--wave=canary:target = 'east'", "--soak=1s")
	}

	setImage("frontend:v2", "--space=prod")
	rollOut().exits(1, "reviewed", "0 of 1 approvals")
	r.run("unit", "approve", "prod/east").exits(1, "author")
	reviewer.run("unit", "approve", "--space=prod").exits(0)
	rollOut().exits(0, "is committed")
	if !strings.Contains(image("east"), "frontend:v2") || !strings.Contains(image("west"), "frontend:v2") {
		t.Fatalf("the image is not live: %s", image("west"))
	}

	before := r.cluster("east").Snapshot() + r.cluster("west").Snapshot()
	setImage("frontend:v3", "--unit=prod/east")
	setImage("frontend:broken", "--unit=prod/west")
	rollOut().exits(1, "reviewed")
	reviewer.run("unit", "approve", "--space=prod").exits(0)
	rollOut().exits(1, "prod/east on east: in place", "is aborted", "cannot pull")
	same(t, "the clusters after the second wave's failure", before, r.cluster("east").Snapshot()+r.cluster("west").Snapshot())

	r.run("unit", "refresh", "--space=prod", "--wait").exits(0, "prod/east on east: RefreshAndNoDrift", "prod/west on west: RefreshAndNoDrift")
	if out, err := exec.CommandContext(t.Context(), "kubectl", "--kubeconfig", sandboxtest.Fleet(t).Kubeconfig(), "--cache-dir",
		t.TempDir(), "--context=east", "-n", r.namespace, "set", "env", "deployment/frontend", "ENABLE_PROFILER=1").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r.run("unit", "refresh", "prod/east", "--wait").exits(0, "RefreshAndDrifted")
	was, now := strings.Split(string(original), "\n"), strings.Split(r.do("unit", "get", "prod/east"), "\n")
	var changed []string
	for i := range min(len(was), len(now)) {
		if was[i] != now[i] {
			changed = append(changed, strings.TrimSpace(now[i]))
		}
	}
	same(t, "the lines that differ from the corpus", `image: frontend:v3; value: "1"`, strings.Join(changed, "; "))

	r.do("space", "create", "found")
	r.do("unit", "create", "found/all", "--target=west")
	// The boutique's 35, and the worker's own RoleBinding.
	r.run("unit", "import", "found/all", "--all", "--wait").exits(0, "Read 36 objects")
	imported := r.do("unit", "get", "found/all")
	for _, noise := range []string{"status:", "uid:", "managedFields", "lockstep.dev", "clusterIP:", "dnsPolicy", "kind: Pod",
		"kind: Secret"} {
		if strings.Contains(imported, noise) {
			t.Errorf("the imported unit has %q", noise)
		}
	}
	r.do("function", "run", "validate", "--unit=found/all")
	r.do("unit", "destroy", "--space=prod", "--wait")
	same(t, "what is left", "<absent><absent>", image("east")+image("west"))
}

func TestUnits_NoKillLosesAnOperation(t *testing.T) {
	t.Parallel()
	for name, hubs := range map[string]int{"SQLite": 1, "PostgreSQL": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := "hub.db"
			if hubs > 1 {
				db = storetest.Postgres(t)
			}
			newUnitRig(t, db, hubs, "--ttl=3s", "--lock-ttl=2s").killAtRandom(rand.New(rand.NewPCG(7, uint64(hubs))))
		})
	}
}

// killAtRandom changes all units in each round, by applies or by a rollout, and kills
// hubs and workers meanwhile.
func (r *unitRig) killAtRandom(random *rand.Rand) {
	const units = 6
	rounds := testenv.Sample(2, 6)
	clusters := []string{"east", "west"}
	r.do("space", "create", "prod")
	for i := range units {
		name := fmt.Sprint("u", i)
		r.check(os.WriteFile(filepath.Join(r.home, "unit.yaml"),
			[]byte(kubetest.ConfigMap(name, "round: none")+kubetest.Deployment(name, "app:v0")), 0o600))
		r.do("unit", "create", "prod/"+name, "unit.yaml", "--target", clusters[i%2])
	}
	victims, applies := append(clusters, r.addresses...), 0
	for round := range rounds {
		version := fmt.Sprint("v", round+1)
		r.do("function", "run", "set-string-path", "data.round", version, "then", "set-image-reference", "*", version, "--space=prod")
		if round%2 == 0 {
			applies += strings.Count(r.do("unit", "apply", "--space=prod"), "Queued")
		} else {
			r.do("rollout", "start", "--space=prod", "--wave=first:target = 'east'", "--name", version, "--wait=false")
		}
		for kills := range 2 {
			// The moment is the fault that is injected; nothing waits for it.
			time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond)
			r.restart(victims[(round+kills*2+random.IntN(2))%len(victims)])
		}
		if round%2 == 1 {
			r.run("rollout", "status", version, "--wait").exits(0, "is committed")
		}
		kubetest.Eventually(r.t, "an empty queue", func() bool {
			return strings.TrimSpace(r.do("operation", "list", "--unfinished", "-o=json")) == "[]"
		})
		if list := r.do("unit", "list"); strings.Count(list, " live\n") != units {
			r.t.Fatalf("after round %d:\n%s%s", round, list, r.do("operation", "list"))
		}
		for i := range units {
			same(r.t, "what is live", version, r.cluster(clusters[i%2]).Field(fmt.Sprint("ConfigMap/u", i), "data.round"))
		}
	}
	same(r.t, "the applies that were queued", fmt.Sprint(units*rounds/2), fmt.Sprint(applies))
}
