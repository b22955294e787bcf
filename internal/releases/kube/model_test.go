package kube_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
	"github.com/lockstep-fleet/lockstep/release"
)

// model is what a release should hold: each ConfigMap's data, in flow style.
type model map[string]string

func randomModel(random *rand.Rand) model {
	m := model{"anchor": "k: v"}
	for _, name := range []string{"a", "b", "c", "d"} {
		if data := []string{"", "", "x: one", "x: two", "x: one, z: more", "z: more"}[random.IntN(6)]; data != "" {
			m[name] = data
		}
	}
	return m
}

func (m model) source() (source string) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		source += kubetest.ConfigMap(name, m[name])
	}
	return source
}

func (f fixture) model() model {
	m := model{}
	for _, u := range f.List("ConfigMap") {
		if data, _ := u.Object["data"].(map[string]any); u.GetLabels()["lockstep.dev/release"] == "app" && u.GetName() != "sick" {
			var pairs []string
			for _, key := range slices.Sorted(maps.Keys(data)) {
				pairs = append(pairs, fmt.Sprint(key, ": ", data[key]))
			}
			m[u.GetName()] = strings.Join(pairs, ", ")
		}
	}
	return m
}

// sick fails its change at once, after every write.
var sick = annotated(kubetest.ConfigMap("sick", "k: v"), "lockstep.dev/failed-when: 'true'")

// extras are the parts of a drawn source that can lose data, or get in a revert's way.
type extras struct {
	// field is the one field of the CRD's schema, and of its resources.
	field string
	// first and replicas are the ordinals of a StatefulSet that deletes its surplus claims.
	first, replicas int
	// quota is how many Services may exist, and services how many do.
	quota, services int
	hook            string
}

func randomExtras(random *rand.Rand) extras {
	e := extras{field: []string{"size", "capacity"}[random.IntN(2)], first: random.IntN(4) / 3, replicas: 1 + random.IntN(2),
		services: random.IntN(3), hook: []string{"", "", "pre-upgrade", "post-upgrade"}[random.IntN(4)]}
	e.quota = 2 + e.services*random.IntN(2)
	return e
}

func (e extras) source() string {
	source := widgetCRD(e.field+": {type: integer}") + widget("one", e.field+": 1") +
		scaledSet(fmt.Sprintf("replicas: %d, ordinals: {start: %d},", e.replicas, e.first), "Delete") +
		fmt.Sprintf("---\napiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota}\nspec: {hard: {services: %d}}\n", e.quota)
	for n := range e.services {
		source += kubetest.Service(fmt.Sprint("web-", n), 80)
	}
	if e.hook != "" {
		source += annotated(pod("hook", "restartPolicy: Never,", ""), "helm.sh/hook: "+e.hook)
	}
	return source
}

// everything describes the content of each object that a drawn source may have.
func (f fixture) everything() string {
	crd := f.Get(f.crd())
	// A revert recreates what was pruned first, so UIDs are left out.
	return fmt.Sprint(f.Content(), f.Field("ResourceQuota/quota", "spec"), f.Field(f.widget("one"), "spec"), crd.Object["spec"])
}

// TestRandomSequences applies random sources, rollbacks and uninstalls, with
// failures of health, deaths at a random request and edits by hand. After each
// step the cluster must be what a model of the release says, and after a failed
// one, each object and each claim must be as it was.
func TestRandomSequences(t *testing.T) {
	t.Parallel()
	for seed := range testenv.Sample[uint64](2, 4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			f, random := setUp(t), rand.New(rand.NewPCG(seed, 2))
			want, revisions := model{}, map[int]model{}
			// Half of the seeds draw fewer and larger changes.
			steps, requests, more := 20, 22, func() string { return "" }
			large := seed%2 == 1
			if large {
				steps, requests, more = 10, 70, func() string { return randomExtras(random).source() }
				f.apply(more())
			}
			for step := range steps {
				next, options := randomModel(random), []option{impatient, func(r *run) { r.History = 50 }}
				healthy := random.IntN(4) > 0 && (!large || random.IntN(2) == 0)
				var struck atomic.Bool
				if random.IntN(2) == 0 {
					options = append(options, through(fault{lasting: true, after: random.IntN(2) == 0}.at(6+random.IntN(requests), &struck)))
				}
				if random.IntN(3) == 0 {
					options = append(options, pruneFirst)
				}
				if len(want) > 0 && random.IntN(4) == 0 {
					f.Patch("kubectl-edit", "ConfigMap/anchor", "data: {k: edited}")
					want["anchor"] = "k: edited"
				}
				started, claims := f.latest(), f.claimUIDs()
				describe := f.Content
				if large {
					describe = f.everything
				}
				earlier := describe()

				var err error
				switch choice := random.IntN(10); {
				case choice == 0 && len(want) > 0:
					next, healthy = model{}, true
					_, err = f.open(append(options, func(r *run) { r.KeepHistory = true })...).Uninstall(t.Context())
				case choice < 3 && len(revisions) > 0:
					number := slices.Sorted(maps.Keys(revisions))[random.IntN(len(revisions))]
					next, healthy = revisions[number], true
					_, err = f.open(options...).Rollback(t.Context(), number)
				case healthy:
					_, err = f.try(next.source()+more(), options...)
				default:
					_, err = f.try(next.source()+more()+sick, options...)
				}
				if !struck.Load() && (err == nil) != healthy {
					t.Fatalf("step %d returned %v", step, err)
				}
				f.Delete("Lease/lockstep.app")
				// A change whose hooks have begun is resumed, and may then fail.
				_, recoverErr := f.open(func(r *run) { r.History, r.KeepHistory = 50, true }).Recover(t.Context())
				latest := f.latest()
				if latest.Unfinished() || recoverErr != nil && (!latest.Reverted || !large) {
					t.Fatalf("step %d: recover: %v", step, recoverErr)
				}
				if committed := latest.Revision > started.Revision && latest.Status != release.StatusFailed; committed || err == nil {
					want = maps.Clone(next)
					if committed && len(next) > 0 {
						revisions[latest.Revision] = next
					}
				} else {
					same(t, fmt.Sprintf("objects after step %d, which returned %v", step, err), earlier, describe())
					f.expectClaims(claims)
				}
				f.expectAbsent("ConfigMap/sick")
				same(t, fmt.Sprintf("step %d, which returned %v", step, err), want, f.model())
				if t.Failed() {
					return
				}
			}
		})
	}
}

func (f fixture) latest() release.Release {
	history, _ := f.open().Revisions(f.t.Context())
	if len(history) == 0 {
		return release.Release{}
	}
	return history[len(history)-1]
}
