package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
	"github.com/lockstep-fleet/lockstep/internal/store/storetest/pgserver"
)

const startTimeout = time.Minute

type rig struct {
	options
	// parent has this run's folder, dir, and PostgreSQL's.
	parent, dir string
	versions    map[string]string
}

func newRig(ctx context.Context, o options) (r *rig, err error) {
	r = &rig{options: o, versions: map[string]string{}}
	if r.parent, err = filepath.Abs(cmp.Or(o.dir, os.TempDir())); err != nil {
		return nil, err
	} else if r.dir, err = os.MkdirTemp(r.parent, "lockstep-bench-"); err != nil {
		return nil, err
	}
	if r.lockstep == "" {
		log.Print("building lockstep")
		r.lockstep = filepath.Join(r.dir, "lockstep")
		build := exec.CommandContext(ctx, "go", "build", "-o", r.lockstep, "github.com/lockstep-fleet/lockstep/cmd/lockstep")
		if out, err := build.CombinedOutput(); err != nil {
			return nil, errors.Join(fmt.Errorf("build lockstep: %w\n%s", err, out), os.RemoveAll(r.dir))
		}
	}
	return r, nil
}

// server is a contender that is running, with every setting of durability at its default.
type server struct {
	name, url, token string
	// pid is the hub's or etcd's, and database is PostgreSQL's or 0.
	pid, database int
}

// onServer measures a contender that has just started, on empty storage.
func onServer[T any](ctx context.Context, r *rig, name string, measure func(context.Context, server) (T, error)) (result T, err error) {
	dir, err := os.MkdirTemp(r.dir, name)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	addresses, err := freeAddresses(2)
	if err != nil {
		return result, err
	}
	s := server{name: name, url: "http://" + addresses[0], token: rand.Text() + rand.Text()}
	cmd, health := exec.Command(r.lockstep, "hub", "--listen", addresses[0], "--db", filepath.Join(dir, "hub.db")), "/openapi.json"
	switch name {
	case onPostgres:
		postgres, startErr := pgserver.Start(r.parent)
		if startErr != nil {
			return result, startErr
		}
		defer func() { err = errors.Join(err, postgres.Close()) }()
		cmd.Args[len(cmd.Args)-1], s.database = postgres.URL(), int(field(filepath.Join(postgres.Dir(), "data", "postmaster.pid"), "", 0))
		if r.versions[name], err = postgres.Version(); err != nil {
			return result, err
		}
	case etcd:
		peer := "http://" + addresses[1]
		cmd, health = exec.Command("etcd", "--data-dir", filepath.Join(dir, "data"), "--listen-client-urls", s.url, "--advertise-client-urls", s.url,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer), "/health"
		out, err := exec.CommandContext(ctx, "etcd", "--version").Output()
		if err != nil {
			return result, fmt.Errorf("%w; install etcd, or leave it out with -only", err)
		}
		r.versions[name], _, _ = strings.Cut(string(out), "\n")
	}
	// The caller's settings must not reach it.
	cmd.Env = []string{"HOME=" + dir, "LOCKSTEP_ADMIN_TOKEN=" + s.token}
	process, err := child.Start(cmd, filepath.Join(dir, "log"))
	if err != nil {
		return result, err
	}
	defer process.Kill()
	s.pid = cmd.Process.Pid
	if err = awaitAnswer(ctx, s.url+health, process); err == nil {
		result, err = measure(ctx, s)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w; its log ends:\n%s", titles[name], err, child.Tail(filepath.Join(dir, "log")))
	}
	return result, err
}

func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func awaitAnswer(ctx context.Context, url string, process *child.Process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for {
		if response, err := http.DefaultClient.Do(request); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return nil
		}
		select {
		case <-process.Done():
			return fmt.Errorf("it exited with status %d", process.ExitCode())
		case <-ctx.Done():
			return fmt.Errorf("it does not answer: %w", ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}
