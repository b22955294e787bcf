// Units measures a hub on SQLite, as a process, and prints Markdown.
// Run it from the checkout, with helm on PATH:
//
//	go run ./bench/units
//	go run ./bench/units -part deliver -helm-percent 100
//
// Memory is measured on Linux alone. Of Lockstep it may import only worker, lease and what
// starts programs.
//
// Queries and edits are timed as commands. Dispatch is measured at 50 applies a second, and needs idle cores.
// For delivery, Lockstep and Helm each get a new cluster, and Helm one untimed install. The control plane
// takes most of the CPU, and more for each unit as their number grows, so only -helm-percent 100 compares like with like.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
)

type object = map[string]any

type rig struct {
	*stage.Stage
	units, stored, workers, helmPercent int
	hub                                 *stage.Hub
}

func main() {
	r := &rig{}
	part := flag.String("part", "", "`name` of the one part to run: hub, which needs no cluster, or deliver (default: both)")
	flag.IntVar(&r.units, "units", 1000, "units to deliver")
	flag.IntVar(&r.stored, "stored", 10_000, "units to query and edit")
	flag.IntVar(&r.workers, "workers", 1000, "workers to connect")
	flag.IntVar(&r.helmPercent, "helm-percent", 10,
		"share of the units that Helm installs, from which its time for all is reckoned; 0 leaves it out")
	stage.Main(func(s *stage.Stage) (err error) {
		r.Stage = s
		switch {
		case *part != "" && *part != "hub" && *part != "deliver":
			return fmt.Errorf("-part is hub or deliver, not %q", *part)
		case min(r.units, r.stored, r.workers) < 1 || r.helmPercent < 0 || r.helmPercent > 100:
			return errors.New("-units, -stored and -workers must be above 0, and -helm-percent from 0 to 100")
		}
		if *part != "deliver" {
			err = errors.Join(r.withHub("edit", r.edit), r.withHub("workers", r.connect))
		}
		if *part != "hub" {
			err = errors.Join(err, r.deliver())
		}
		return err
	})
}

// withHub gives a measurement a hub of its own, with the space "bench".
func (r *rig) withHub(name string, measure func() error) (err error) {
	log.Print(name)
	r.Env = nil
	if r.hub, err = r.StartHub(name, name+".db"); err != nil {
		return err
	}
	defer r.hub.Kill()
	r.Env = []string{"LOCKSTEP_HUB=" + r.hub.URL, "LOCKSTEP_TOKEN=" + r.hub.Token}
	if err := r.hub.Ask("POST /spaces", object{"name": "bench"}); err != nil {
		return err
	}
	return measure()
}

// timed runs a command that must print want as often as count, and returns its seconds.
func (r *rig) timed(want string, count int, program string, args ...string) (float64, error) {
	took, out, err := r.Time(program, args...)
	if got := bytes.Count(out, []byte(want)); err == nil && got != count {
		err = fmt.Errorf("%s %s printed %q %d times, not %d: %s", program, args[0], want, got, count, out[max(len(out)-1000, 0):])
	}
	return took.Seconds(), err
}

// insist asks until the hub agrees, as it does once a worker has announced its target.
func (r *rig) insist(route string, in any) error {
	for deadline := time.Now().Add(2 * time.Minute); ; {
		if err := r.hub.Ask(route, in); err == nil || time.Now().After(deadline) || r.Sleep(100*time.Millisecond) != nil {
			return err
		}
	}
}
