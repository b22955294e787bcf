// Workers takes a stack through a hub to many workers, and prints the results as Markdown. Run it from the checkout, with
// PostgreSQL installed:
//
//	go run ./bench/workers
//	go run ./bench/workers -workers 100 -only sqlite
//
// The hub and `lockstep apply` are processes. The workers are all in this one, each with its own lease and connections, and run
// the product's code: each renders every chart, and applies it to a simulated endpoint of its own. All share the machine's cores.
//
// Each release is a chart of a ConfigMap, a Secret, a Service and a Deployment, and all but the first need the first. A hundredth
// of the workers are a canary wave. The upgrade changes every release. Each step is checked on every endpoint.
package main

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest/pgserver"
)

type options struct {
	workers, releases int
	latency           time.Duration
}

var titles = map[string]string{"sqlite": "SQLite", "postgres": "PostgreSQL"}

func main() {
	var o options
	flag.IntVar(&o.workers, "workers", 1000, "workers, each with one cluster")
	flag.IntVar(&o.releases, "releases", 10, "releases in the stack")
	flag.DurationVar(&o.latency, "latency", 2*time.Millisecond, "delay of each request from a worker to its cluster")
	only := flag.String("only", "sqlite,postgres", "comma-separated `names` of the hub's databases")
	stage.Main(func(s *stage.Stage) error {
		if o.workers < 2 || o.releases < 1 {
			return errors.New("it takes two workers and one release")
		}
		// The workers would each have a machine of their own, so they spend memory to leave the cores to the rest.
		debug.SetGCPercent(300)
		var lines [][]string
		defer func() {
			fmt.Printf("%d releases go to %s workers.\n\n%s", o.releases, markdown.Count(o.workers), markdown.Table([]string{"Database", "Step",
				"Seconds", "Hub's peak memory, MiB", "Hub's CPU, s", "Workers' CPU, s"}, lines))
		}()
		for name := range strings.SplitSeq(*only, ",") {
			if titles[name] == "" {
				return fmt.Errorf("-only takes sqlite and postgres, not %q", name)
			}
			own, err := measure(s, name, o)
			lines = append(lines, own...)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func measure(s *stage.Stage, name string, o options) (lines [][]string, err error) {
	db, key := name+".db", make([]byte, 32)
	if name == "postgres" {
		server, err := pgserver.Start(os.TempDir())
		if err != nil {
			return nil, err
		}
		defer func() { _ = server.Close() }()
		db = server.URL()
	}
	_, _ = rand.Read(key)
	s.Env = []string{"LOCKSTEP_KEY=" + base64.StdEncoding.EncodeToString(key)}
	hub, err := s.StartHub(name, db)
	if err != nil {
		return nil, err
	}
	defer hub.Kill()
	s.Env = []string{"LOCKSTEP_HUB=" + hub.URL, "LOCKSTEP_TOKEN=" + hub.Token}
	fleet, err := connect(s, hub, o)
	if err != nil {
		return nil, err
	}
	defer fleet.stop()
	for _, step := range []struct {
		name    string
		version int
	}{{"Install", 1}, {"Upgrade", 2}, {"Nothing to change", 2}} {
		if err := writeStack(s.Dir, o, step.version); err != nil {
			return lines, err
		}
		hubBefore, ownBefore := stage.OwnSeconds(hub.PID()), stage.SelfSeconds()
		took, _, err := s.Time(s.Lockstep, "apply")
		line := []string{titles[name], step.name, markdown.Number(took.Seconds(), 1), markdown.Number(stage.MiB(hub.PID(), stage.Peak), 0),
			markdown.Number(stage.OwnSeconds(hub.PID())-hubBefore, 1), markdown.Number(stage.SelfSeconds()-ownBefore, 1)}
		if err != nil {
			return lines, err
		}
		if err := fleet.check(o, step.version); err != nil {
			return lines, err
		}
		log.Print(strings.Join(line, ", "))
		lines = append(lines, line)
	}
	return lines, nil
}
