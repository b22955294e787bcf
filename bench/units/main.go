// Units measures a hub on SQLite, as a process, against the project's targets for
// units, and prints Markdown. Run it from the checkout, with helm on PATH:
//
//	go run ./bench/units
//	go run ./bench/units -part deliver -units 100
//
// A missed target is a result, not a failure. Memory is measured on Linux alone. Of
// Lockstep it may import only worker, lease and what starts programs.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
)

type object = map[string]any

type rig struct {
	ctx                    context.Context
	lockstep, dir          string
	units, stored, workers int
	noHelm                 bool
	url, token             string
	hub                    *exec.Cmd
	rows                   [][]string
}

func main() {
	log.SetFlags(0)
	r := &rig{token: rand.Text()}
	part := flag.String("part", "", "the one part to run: deliver, edit or workers (default: all)")
	flag.StringVar(&r.lockstep, "lockstep", "", "`path` of the binary to measure (default: build this checkout)")
	flag.IntVar(&r.units, "units", 1000, "units to deliver")
	flag.IntVar(&r.stored, "stored", 10_000, "units to query and edit")
	flag.IntVar(&r.workers, "workers", 1000, "workers to connect")
	flag.BoolVar(&r.noHelm, "no-helm", false, "deliver with Lockstep alone")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	r.ctx = ctx
	err := r.run(*part)
	stop()
	fmt.Print(markdown.Table([]string{"Measure", "Result", "Target"}, r.rows))
	if err != nil {
		log.Fatalf("bench: %v", err)
	}
}

func (r *rig) run(only string) (err error) {
	if r.dir, err = os.MkdirTemp("", "lockstep-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(r.dir) }()
	if r.lockstep == "" {
		r.lockstep = filepath.Join(r.dir, "lockstep")
		if out, err := exec.CommandContext(r.ctx, "go", "build", "-o", r.lockstep, "github.com/lockstep-fleet/lockstep/cmd/lockstep").CombinedOutput(); err != nil {
			return fmt.Errorf("build lockstep: %w\n%s", err, out)
		}
	}
	for i, name := range []string{"edit", "workers", "deliver"} {
		if err == nil && (only == "" || only == name) {
			log.Print(name)
			err = r.withHub(name, []func() error{r.edit, r.connect, r.deliver}[i])
		}
	}
	return err
}

// withHub gives a part a hub of its own, with the space "bench".
func (r *rig) withHub(name string, measure func() error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.url, _ = "http://"+listener.Addr().String(), listener.Close()
	r.hub = r.command(r.lockstep, "hub", "--listen", listener.Addr().String(), "--db", filepath.Join(r.dir, name+".db"))
	process, err := child.Start(r.hub, filepath.Join(r.dir, name+".log"))
	if err != nil {
		return err
	}
	defer process.Kill()
	if err := r.until(func() error { return r.ask("POST /spaces", object{"name": "bench"}) }); err != nil {
		return err
	}
	return measure()
}

func (r *rig) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"HOME=" + r.dir, "LOCKSTEP_ADMIN_TOKEN=" + r.token, "LOCKSTEP_TOKEN=" + r.token, "LOCKSTEP_HUB=" + r.url}
	return cmd
}

// timed runs a command that must print want as often as count.
func (r *rig) timed(want string, count int, program string, args ...string) (time.Duration, error) {
	start := time.Now()
	out, err := r.command(program, args...).CombinedOutput()
	if got := bytes.Count(out, []byte(want)); err != nil || got != count {
		return 0, fmt.Errorf("%s %s printed %q %d times, not %d: %.1000s", program, args[0], want, got, count, out[max(len(out)-1000, 0):])
	}
	return time.Since(start), nil
}

func (r *rig) until(try func() error) (err error) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline) && r.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if err = try(); err == nil {
			break
		}
	}
	return err
}

func (r *rig) each(count, atOnce int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(atOnce)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func (r *rig) ask(route string, in any) error {
	method, path, _ := strings.Cut(route, " ")
	body, _ := json.Marshal(in)
	request, err := http.NewRequestWithContext(r.ctx, method, r.url+"/v1alpha1"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", route, body)
	}
	return err
}

func (r *rig) note(measure, result, target string) {
	r.rows = append(r.rows, []string{measure, result, target})
}

func seconds(d time.Duration) string { return markdown.Number(d.Seconds(), 2) + " s" }
