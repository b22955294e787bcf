//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// Whatever happens while west comes and goes, it ends up with what north has, which is always there.
func TestStack_ATargetThatComesAndGoesEndsLevel(t *testing.T) {
	if !testenv.Slow() {
		t.Skip("the scenarios of the other tests stand for it")
	}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := &wanderer{workerRig: newWorkerRig(newStackFolder(t), nil), random: rand.New(rand.NewPCG(seed, 1))}
			t.Cleanup(func() { t.Log(strings.Join(w.steps, "\n")) })
			w.connect("west", "north")
			w.lists(edges, "a")
			w.leave("west")
			w.away = true
			for step := range 16 {
				if w.random.IntN(4) == 0 {
					w.comesOrGoes()
				}
				w.change(step)
			}
			if w.away {
				w.comesOrGoes()
			}
		})
	}
}

type wanderer struct {
	*workerRig
	random *rand.Rand
	away   bool
	steps  []string
}

func (w *wanderer) comesOrGoes() {
	w.away = !w.away
	w.steps = append(w.steps, fmt.Sprint("away: ", w.away))
	if w.away {
		w.leave("west")
		return
	}
	w.connect("west")
	// A plan waits for the orders that are due, and a recovery records their reports.
	_ = w.does("plan").Wait()
	w.does("recover").exits(0)
	w.isLevel()
}

func (w *wanderer) isLevel() {
	same(w.t, "who is behind", "", strings.Join(deploy.Behind(w.ledger().Current()), " "))
	same(w.t, "what west has", w.versionsIn("north"), w.versionsIn("west"))
}

func (w *wanderer) change(step int) {
	var names, versions []string
	for _, name := range []string{"a", "b", "c"} {
		if name == "a" || w.random.IntN(3) > 0 {
			names = append(names, name)
		}
		if step == 0 || w.random.IntN(3) > 0 {
			versions = append(versions, fmt.Sprint(name, "=", step))
		}
	}
	w.lists(edges, names...)
	w.sets(strings.Join(versions, " "))
	w.steps = append(w.steps, fmt.Sprint(names, versions))
	run := func(line string, status int) {
		w.steps = append(w.steps, "  "+line)
		w.does(line, "LOCKSTEP_PLAN_KEY="+strings.Repeat("k", 64)).exits(status)
	}
	commits := slices.DeleteFunc(w.ledger().Revisions, func(r *releases.Revision) bool { return r.Status != releases.StatusCommitted })
	switch choice := w.random.IntN(8); {
	case choice < 2 && len(commits) > 1:
		run(fmt.Sprint("rollback --yes ", commits[w.random.IntN(len(commits)-1)].Number), 0)
	case choice < 4 && len(commits) > 0:
		run("apply --yes --only "+names[w.random.IntN(len(names))], 0)
	case choice == 4:
		run("plan --out plan.gz", 0)
		if w.random.IntN(2) == 0 {
			w.comesOrGoes()
		}
		run("apply --yes --plan plan.gz", 0)
	case choice == 5:
		w.sets("a=bad")
		run("apply --yes", 1)
		w.sets(fmt.Sprint("a=", step))
	default:
		run("apply --yes", 0)
	}
	if !w.away {
		w.isLevel()
	}
}
