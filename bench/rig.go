package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/sandbox"
)

const module = "github.com/lockstep-fleet/lockstep"

// A rig is the clusters, the programs and the folder that measurements share.
type rig struct {
	dir      string
	programs map[string]string // absolute paths, by name
	sandbox  *sandbox.Sandbox
	// A step goes to all of the clusters.
	clusters   []*cluster
	namespaces int
}

type cluster struct {
	name  string
	admin *api
	user  *rest.Config
}

// prepare may fail half way, so close must be called whatever it returns.
func (r *rig) prepare(ctx context.Context, o options) (err error) {
	if r.dir, err = os.MkdirTemp("", "lockstep-bench-"); err != nil {
		return err
	}
	return r.findPrograms(ctx, o)
}

func (r *rig) startClusters(ctx context.Context, names ...string) (err error) {
	if r.sandbox, err = sandbox.Start(ctx, sandbox.Options{Clusters: names, Progress: func(line string) { log.Print(line) }}); err != nil {
		return err
	}
	for _, name := range names {
		c := &cluster{name: name}
		if c.admin, err = newAPI(r.sandbox.Config(name)); err != nil {
			return err
		}
		if err := c.createUser(ctx, r.sandbox.Config(name)); err != nil {
			return err
		}
		r.clusters = append(r.clusters, c)
	}
	return writeKubeconfig(r.kubeconfig(), r.clusters)
}

func (r *rig) stopClusters() error {
	if r.sandbox == nil {
		return nil
	}
	return r.sandbox.Stop()
}

func (r *rig) close() error { return errors.Join(r.stopClusters(), os.RemoveAll(r.dir)) }

func (r *rig) kubeconfig() string { return filepath.Join(r.dir, "kubeconfig") }

func (r *rig) findPrograms(ctx context.Context, o options) (err error) {
	r.programs = map[string]string{}
	for _, c := range o.contenders {
		switch {
		case c.program == "" || r.programs[c.program] != "":
		case c.program != "lockstep":
			r.programs[c.program], err = find(c.program, "put it on the PATH, or leave it out with -only")
		case o.lockstep != "":
			r.programs[c.program], err = find(o.lockstep, "correct -lockstep")
		default:
			err = r.build(ctx, "cmd/lockstep")
		}
		if err != nil {
			return err
		}
	}
	return r.build(ctx, "bench/launch")
}

func find(program, advice string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, advice)
	}
	return filepath.Abs(path)
}

func (r *rig) build(ctx context.Context, pkg string) error {
	log.Printf("Building %s", pkg)
	name := filepath.Base(pkg)
	path := filepath.Join(r.dir, name)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-o", path, module+"/"+pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	r.programs[name] = path
	return nil
}
