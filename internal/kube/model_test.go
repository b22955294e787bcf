package kube_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/kube/kubetest"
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

// TestRandomSequences applies random sources, rollbacks and uninstalls, with
// failures of health, deaths at a random request and edits by hand. After each
// step the cluster must be what a model of the release says.
func TestRandomSequences(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			f, random := setUp(t), rand.New(rand.NewPCG(seed, 2))
			want, revisions := model{}, map[int]model{}
			for step := range 20 {
				next, healthy, options := randomModel(random), random.IntN(4) > 0, []option{impatient, func(r *run) { r.History = 50 }}
				var struck atomic.Bool
				if random.IntN(2) == 0 {
					options = append(options, through(fault{lasting: true, after: random.IntN(2) == 0}.at(6+random.IntN(22), &struck)))
				}
				if random.IntN(3) == 0 {
					options = append(options, pruneFirst)
				}
				if len(want) > 0 && random.IntN(4) == 0 {
					f.Patch("kubectl-edit", "ConfigMap/anchor", "data: {k: edited}")
					want["anchor"] = "k: edited"
				}
				started := f.latest()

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
					_, err = f.try(next.source(), options...)
				default:
					_, err = f.try(next.source()+sick, options...)
				}
				if !struck.Load() && (err == nil) != healthy {
					t.Fatalf("step %d returned %v", step, err)
				}
				f.Delete("Lease/lockstep.app")
				if _, err := f.open(func(r *run) { r.History, r.KeepHistory = 50, true }).Recover(t.Context()); err != nil {
					t.Fatalf("step %d: recover: %v", step, err)
				}

				latest := f.latest()
				if committed := latest.Revision > started.Revision && latest.Status != release.StatusFailed; committed || err == nil {
					want = maps.Clone(next)
					if committed && len(next) > 0 {
						revisions[latest.Revision] = next
					}
				}
				f.expectAbsent("ConfigMap/sick")
				if same(t, fmt.Sprintf("step %d, which returned %v", step, err), want, f.model()); t.Failed() {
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
