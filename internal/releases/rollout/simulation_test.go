package rollout_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

const (
	allSchedules = 10_000
	// A stack's schedule costs several times a fleet's.
	stackSchedules = 500
)

var (
	scheduleCount = flag.Int("schedules", 0, "how many schedules to simulate, of fleets and of stacks each")
	firstSeed     = flag.Uint64("seed", 1, "the seed of the first schedule")
)

var subjects = []subject{aFleet, aStack}

func schedules(of subject) int {
	switch {
	case *scheduleCount > 0:
		return *scheduleCount
	case testing.Short():
		return map[subject]int{aFleet: 300, aStack: 60}[of]
	}
	return map[subject]int{aFleet: testenv.Sample(2000, allSchedules), aStack: stackSchedules}[of]
}

func play(t *testing.T, of subject, seed uint64, broken flaw, verbose bool) (w *world) {
	synctest.Test(t, func(*testing.T) { w = simulate(of, seed, broken, verbose) })
	return w
}

// explore plays schedules on every core, for as long as visit asks for more.
func explore(t *testing.T, of subject, broken flaw, count int, visit func(seed uint64, w *world) bool) {
	var next atomic.Int64
	var mu sync.Mutex
	var workers sync.WaitGroup
	limit := int64(count)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1); i <= limit; i = next.Add(1) {
				seed := *firstSeed + uint64(i) - 1
				w := play(t, of, seed, broken, false)
				mu.Lock()
				if !visit(seed, w) {
					next.Store(limit)
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
}

func TestEveryScheduleEndsInAgreement(t *testing.T) {
	for _, of := range subjects {
		t.Run(string(of), func(t *testing.T) { everyScheduleEndsInAgreement(t, of) })
	}
}

func everyScheduleEndsInAgreement(t *testing.T, of subject) {
	const maxFailures = 20
	counts, failures := map[string]int{}, map[uint64]violation{}
	explore(t, of, "", schedules(of), func(seed uint64, w *world) bool {
		for what, n := range w.counts {
			counts[what] += n
		}
		if len(w.violations) > 0 {
			failures[seed] = w.violations[0]
		}
		return len(failures) < maxFailures
	})
	if seeds := slices.Sorted(maps.Keys(failures)); len(seeds) > 0 {
		for _, seed := range seeds {
			t.Errorf("seed %d: %s: %s", seed, failures[seed].kind, failures[seed].text)
		}
		trace := strings.Join(play(t, of, seeds[0], "", true).trace, "\n")
		t.Fatalf("to repeat the first, pass -run %s -seed %d -schedules 1:\n%s", t.Name(), seeds[0], trace)
	}

	var report strings.Builder
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&report, "\n%8d  %s", counts[what], what)
	}
	t.Logf("%d schedules:%s", schedules(of), &report)
	expected := []string{
		"committed", "aborted", "overtaken", "presumed abort", "commit with no answer", "inherited journal", "quiet apply",
		"member left out from the start", "member left out midway", "takeover of a parked rollout", "takeover of a running rollout",
		"parked: approval", "parked: window", "parked: paused", "parked: halted", "resumed after the faults",
		"contended lock", "lapsed lease", "fenced write", "revision copied to a new home", "trimmed revision",
	}
	if of == aStack {
		expected = append(expected, "member added", "member removed", "member disowned", "member kept", "rollback", "hotfix of one member",
			"check of a quiet need", "check of a quiet dependent", "quiet member changed meanwhile", "outdated choice of members")
	}
	for _, f := range faults {
		expected = append(expected, string(f))
	}
	for _, what := range expected {
		if counts[what] == 0 && schedules(of) >= stackSchedules {
			t.Errorf("no schedule reached this case: %s", what)
		}
	}
}

func TestOneSeedGivesOneHistory(t *testing.T) {
	for _, of := range subjects {
		var previous []string
		for seed := range uint64(min(schedules(of)/10+2, 200)) {
			trace := play(t, of, seed, "", true).trace
			if again := play(t, of, seed, "", true).trace; !slices.Equal(trace, again) {
				t.Fatalf("seed %d gave two histories of a %s:\n%s", seed, of, cmp.Diff(trace, again))
			} else if slices.Equal(trace, previous) {
				t.Fatalf("seed %d gave the history of the seed before it", seed)
			}
			previous = trace
		}
	}
}

func TestABrokenCommitRuleIsCaught(t *testing.T) {
	testenv.Long(t)
	for broken, kind := range map[flaw]string{blindCommit: disagreement, unconfirmedStage: unstaged} {
		t.Run(string(broken), func(t *testing.T) {
			caught := false
			explore(t, aFleet, broken, allSchedules, func(seed uint64, w *world) bool {
				if i := slices.IndexFunc(w.violations, func(v violation) bool { return v.kind == kind }); i >= 0 {
					caught = true
					t.Logf("seed %d: %s: %s", seed, kind, w.violations[i].text)
				}
				return !caught
			})
			if !caught {
				t.Errorf("none of %d schedules showed a %s", allSchedules, kind)
			}
		})
	}
}
