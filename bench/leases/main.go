// Leases measures a hub on SQLite and on PostgreSQL beside etcd, and prints the
// results and the project's targets as Markdown. Run it from the checkout, with etcd
// and PostgreSQL installed:
//
//	go run ./bench/leases
//	go run ./bench/leases -part cycles -only sqlite,etcd -duration 5s
//	go run ./bench/leases -part hold -only postgres -hold 1m -lockstep bin/lockstep
//
// A missed target is a result, not a failure: the exit status is 1 only when a
// measurement could not be taken. CPU time and memory are measured on Linux alone.
//
// Of Lockstep it may import only the lease client and what starts programs, so that
// the hub is measured as a user runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The contenders.
const (
	onSQLite   = "sqlite"
	onPostgres = "postgres"
	etcd       = "etcd"
)

var titles = map[string]string{onSQLite: "Hub on SQLite", onPostgres: "Hub on PostgreSQL", etcd: "etcd"}

type options struct {
	part, lockstep, dir   string
	contenders            []string
	clients, runs, leases int
	duration, hold        time.Duration
}

func main() {
	log.SetFlags(0)
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, o)
		stop()
	}
	if err != nil {
		log.Fatalf("bench: %v", err)
	}
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("leases", flag.ExitOnError)
	flags.StringVar(&o.part, "part", "", "`name` of the one part to run, cycles or hold (default: both)")
	only := flags.String("only", "sqlite,postgres,etcd", "comma-separated `names` of what to measure")
	flags.IntVar(&o.clients, "clients", targetClients, "clients that acquire at once")
	flags.IntVar(&o.runs, "runs", 3, "repetitions of the cycles")
	flags.DurationVar(&o.duration, "duration", 10*time.Second, "length of one run of cycles")
	flags.IntVar(&o.leases, "leases", targetLeases, "leases to hold")
	flags.DurationVar(&o.hold, "hold", targetHold, "how long to hold them, once all are acquired")
	flags.StringVar(&o.lockstep, "lockstep", "", "`path` of the binary to measure (default: build this checkout)")
	flags.StringVar(&o.dir, "dir", "", "`folder` on the disk to measure, which any user may enter (default: that of temporary files)")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.contenders = strings.Split(*only, ",")
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: see -help", flags.Arg(0))
	case o.part != "" && o.part != "cycles" && o.part != "hold":
		return o, fmt.Errorf("-part is cycles or hold, not %q", o.part)
	case slices.ContainsFunc(o.contenders, func(name string) bool { return titles[name] == "" }):
		return o, fmt.Errorf("-only takes sqlite, postgres and etcd, not %q", *only)
	case o.part == "hold" && *only == etcd:
		return o, errors.New("only a hub holds leases: add sqlite or postgres to -only")
	case min(o.clients, o.runs, o.leases) < 1 || min(o.duration, o.hold) <= 0:
		return o, errors.New("-clients, -runs, -leases, -duration and -hold must be above 0")
	}
	return o, nil
}

func run(ctx context.Context, o options) (err error) {
	r, err := newRig(ctx, o)
	if err != nil {
		return err
	}
	rep := report{options: o, versions: r.versions, cycles: map[string][]cycled{}, held: map[string]held{}}
	err = r.measure(ctx, &rep)
	// A later failure must not discard what is already measured.
	_, printErr := fmt.Print(rep.markdown())
	return errors.Join(err, printErr, os.RemoveAll(r.dir))
}

func (r *rig) measure(ctx context.Context, rep *report) error {
	// The contenders take turns, so that a busy minute does not fall on one alone.
	for run := 1; run <= r.runs && r.part != "hold"; run++ {
		for _, name := range r.contenders {
			log.Printf("%s: cycles, run %d of %d", titles[name], run, r.runs)
			result, err := onServer(ctx, r, name, r.cycle)
			if err != nil {
				return err
			}
			rep.cycles[name] = append(rep.cycles[name], result)
		}
	}
	for _, name := range r.contenders {
		if name == etcd || r.part == "cycles" {
			continue
		}
		log.Printf("%s: acquiring %d leases", titles[name], r.leases)
		result, err := onServer(ctx, r, name, r.holdAll)
		if err != nil {
			return err
		}
		rep.held[name] = result
	}
	return nil
}
