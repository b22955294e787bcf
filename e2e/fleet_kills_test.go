//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// phases are those of a rollout of two waves, in order. Kills are spread over
// them, since most requests fall in a few, and the commit is only one.
var phases = []string{"locking", "opening", "enlisting", "canary", "prod", "commit", "settling", "pruning", "acknowledging", "unlocking"}

// phaseFinder follows a rollout by its requests.
type phaseFinder struct {
	swaps   int
	staging bool
}

// of returns no phase for planning, nor for the requests that a clock sends.
func (p *phaseFinder) of(r kubetest.Request) string {
	p.staging = p.staging || r.Writes() && !r.OfState() && !swapsLedger(r)
	switch {
	case swapsLedger(r):
		p.swaps++
		return map[int]string{swapOpen: "opening", swapCanary: "canary", swapProd: "prod", swapCommit: "commit",
			swapAcknowledge: "acknowledging"}[p.swaps]
	case p.swaps == 0 && r.Writes():
		return "locking"
	case p.swaps >= swapAcknowledge:
		return "unlocking"
	case p.swaps == 0 || !ofTheWork(r):
		return ""
	case p.swaps == swapOpen && !p.staging:
		return "enlisting"
	case p.swaps == swapOpen:
		return "canary"
	case p.swaps < swapCommit:
		return "prod"
	case r.Method == http.MethodDelete && !r.OfState():
		return "pruning"
	}
	return "settling"
}

func ofTheWork(r kubetest.Request) bool {
	return !ofLease(r) && (r.Writes() || !ofLedger(r))
}

func inPhase(phase string, skip int) moment {
	var finder phaseFinder
	return passing(skip, func(r kubetest.Request) bool { return finder.of(r) == phase })
}

// counter is a count by name, for several goroutines.
type counter struct {
	mu sync.Mutex
	of map[string]int
}

func (c *counter) add(name string, happened bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if happened {
		c.of[name]++
	}
}

// victim is the change that is killed, of a fleet or a stack. Its processes have a short lock.
type victim struct {
	contexts []string
	// open returns a fresh namespace in the clusters.
	open func(*testing.T) fleetFixture
	// change starts an apply of the old state or the new, and run any other command.
	change func(f fleetFixture, upgrade bool, flags ...string) *process
	run    func(f fleetFixture, verb string, flags ...string) *process
	// check, if set, looks at more than the objects.
	check func(f fleetFixture, upgraded bool)
}

// killer is what the rounds of the test share.
type killer struct {
	victim
	// requests is the length of each phase, and whollyNew the end, of a rollout
	// that nothing disturbs.
	requests  map[string]int
	whollyNew string
	tally     counter
}

// TestFleet_KilledAtRandomPoints sends SIGKILL to as many upgrades as
// LOCKSTEP_TEST_KILLS says. With -v it prints what became of them.
func TestFleet_KilledAtRandomPoints(t *testing.T) {
	t.Parallel()
	// The sample has both sides of the commit, each sequel, and a cut-off in an upgrade and in a recovery.
	killAtRandomPoints(t, testenv.Sample([]int{1, 4, 5, 6, 8, 10}, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}), victim{
		contexts: contexts, run: fleetFixture.run,
		open: func(t *testing.T) fleetFixture { return newFleet(t, twoWaves("", "")) },
		change: func(f fleetFixture, upgrade bool, flags ...string) *process {
			if upgrade {
				return f.upgrade(flags...)
			}
			return f.apply(kubetest.Before, shortLock)
		},
	})
}

// killAtRandomPoints plays some rounds, or as many as LOCKSTEP_TEST_KILLS says. A round's number decides its phase.
func killAtRandomPoints(t *testing.T, rounds []int, v victim) {
	if text := os.Getenv("LOCKSTEP_TEST_KILLS"); text != "" {
		kills, err := strconv.Atoi(text)
		if err != nil || kills < len(phases) {
			t.Fatalf("LOCKSTEP_TEST_KILLS must be a number, and at least %d for a kill in each phase", len(phases))
		}
		rounds = make([]int, kills)
		for i := range rounds {
			rounds[i] = i
		}
	}
	k := &killer{victim: v, requests: map[string]int{}, tally: counter{of: map[string]int{}}}
	reference := k.open(t)
	k.change(reference, false).exits(0)
	var finder phaseFinder
	count := func(_ string, r kubetest.Request) bool { k.requests[finder.of(r)]++; return false }
	p, _, _ := reference.runWithFault(fault{kill: count}, func(f fleetFixture) *process { return k.change(f, true, "--lock-ttl=1m") })
	p.exits(0)
	k.whollyNew = reference.contents()
	if finder.swaps != swapAcknowledge || slices.ContainsFunc(phases, func(p string) bool { return k.requests[p] == 0 }) {
		t.Fatalf("the phases are no longer recognised: %d swaps, and the requests %v", finder.swaps, k.requests)
	}

	// A round mostly waits for locks, so more run at once than -parallel allows.
	const lanes = 4
	start := time.Now()
	var running sync.WaitGroup
	for lane := range lanes {
		running.Go(func() {
			t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
				f := k.open(t)
				for i := lane; i < len(rounds); i += lanes {
					round := rounds[i]
					// A process may end before its moment comes, and that is no kill.
					for attempt := uint64(0); !k.round(f, round, rand.New(rand.NewPCG(uint64(round), attempt))); attempt++ {
						if attempt == 10 {
							t.Fatalf("round %d never reaches its kill", round)
						}
					}
				}
			})
		})
	}
	running.Wait()
	for _, name := range slices.Sorted(maps.Keys(k.tally.of)) {
		t.Logf("%4d %s", k.tally.of[name], name)
	}
	t.Log("in", time.Since(start).Round(time.Second))
	for _, name := range []string{"ended old", "ended new", "recoveries killed", "upgrades cut off"} {
		if k.tally.of[name] == 0 && len(rounds) > len(phases) {
			t.Errorf("no %s", name)
		}
	}
}

// round disturbs one upgrade, clears up after it, and checks the fleet.
func (k *killer) round(f fleetFixture, round int, random *rand.Rand) (killed bool) {
	// A cut-off is noticed within the timeout. If it fails a slow cluster too, that
	// is one more thing to recover from.
	const soon = "--timeout=4s"
	k.change(f, false).exits(0)
	whollyOld, before := f.snapshots(), k.lastCommit(f)

	phase, m, flags := phases[round%len(phases)], fault{delivered: random.IntN(2) == 0}, []string{}
	if round >= len(phases) && round%7 == 3 {
		phase, m.lost, flags = phases[2+random.IntN(6)], k.contexts[round/7%len(k.contexts)], []string{soon}
		m.cut, m.kill = inPhase(phase, random.IntN(k.requests[phase])), passing(random.IntN(12), ofTheWork)
	} else {
		m.kill = inPhase(phase, random.IntN(k.requests[phase]))
	}
	p, cut, killed := f.runWithFault(m, func(f fleetFixture) *process { return k.change(f, true, flags...) })
	k.tally.add("upgrades killed", killed)
	k.tally.add("upgrades killed in phase "+phase, killed && !cut)
	k.tally.add("upgrades cut off", cut)
	k.tally.add("upgrades cut off from the home", cut && m.lost == contexts[0])
	k.tally.add("upgrades that ended before their kill", !killed)
	story := fmt.Sprintf("round %d, in phase %s, delivered: %t, cut off: %q\n%s", round, phase, m.delivered, m.lost, p.Output())
	// Without a cut, the moment of the kill tells what a recovery must do.
	mustCommit := !killed || slices.Index(phases, phase) > slices.Index(phases, "commit") || phase == "commit" && m.delivered
	foretold := m.cut == nil

	second, flags := fault{delivered: random.IntN(2) == 0}, []string{shortLock}
	at := passing(random.IntN(1+random.IntN(20)), func(r kubetest.Request) bool { return r.Writes() && !ofLease(r) })
	if round%7 == 4 {
		second.cut, second.lost, flags = at, k.contexts[round/7%len(k.contexts)], append(flags, soon)
	} else {
		second.kill = at
	}
	sequel := []string{"recover", "recover", "recover", "recover", "apply", "resume"}[round%6]
	if second.cut != nil || sequel == "recover" || random.IntN(2) == 0 {
		p, cut, killed := f.runWithFault(second, func(f fleetFixture) *process { return k.run(f, "recover", flags...) })
		k.tally.add("recoveries killed", killed)
		k.tally.add("recoveries cut off", cut)
		k.tally.add("recoveries cut off from the home", cut && second.lost == contexts[0])
		story += fmt.Sprintf("then a recovery, killed: %t, cut off: %q\n%s", killed, second.lost, p.Output())
	}
	defer func() {
		if f.t.Failed() {
			f.t.Logf("%sthen %s", story, sequel)
		}
	}()

	k.tally.add("followed by "+sequel, true)
	switch sequel {
	case "apply":
		k.change(f, true).exits(0)
		mustCommit, foretold = true, true
	case "resume":
		foretold = foretold && mustCommit
		resume := k.run(f, "resume", shortLock)
		if resume.Wait() == nil {
			mustCommit, foretold = true, true
		} else if !strings.Contains(resume.Output(), "no rollout is under way") {
			resume.exits(1, "is aborted")
		} else {
			k.run(f, "recover", shortLock).exits(0)
		}
	default:
		k.run(f, "recover", shortLock).exits(0)
	}

	committed := k.lastCommit(f) > before
	if foretold && committed != mustCommit {
		f.t.Fatalf("the history has a new commit: %t, want %t", committed, mustCommit)
	} else if committed {
		same(f.t, "objects after a commit", k.whollyNew, f.contents())
	} else {
		same(f.t, "objects without a commit", whollyOld, f.snapshots())
	}
	k.run(f, "status", "--exit-code").exits(0)
	if k.check != nil {
		k.check(f, committed)
	}
	k.tally.add("ended new", committed)
	k.tally.add("ended old", !committed)
	return killed
}

// contents describes all three clusters, whatever their namespace and past.
func (f fleetFixture) contents() string {
	var all strings.Builder
	for _, context := range contexts {
		all.WriteString("# " + context + "\n" + f.in[context].Content())
	}
	return all.String()
}

// lastCommit reads the history, in which nothing may be undecided.
func (v victim) lastCommit(f fleetFixture) (number int) {
	f.t.Helper()
	var history []struct {
		Revision int
		Status   string
	}
	if err := json.Unmarshal([]byte(v.run(f, "history", "-o", "json").exits(0)), &history); err != nil {
		f.t.Fatal(err)
	}
	for _, r := range history {
		if r.Status == "committed" {
			number = r.Revision
		} else if r.Status != "aborted" {
			f.t.Fatalf("fleet revision %d is %s", r.Revision, r.Status)
		}
	}
	return number
}
