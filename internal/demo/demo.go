// Package demo has the demos. Each starts a sandbox and types commands there, as a user would, saying what they do.
// It may import the sandbox, the servers that it runs beside one, and what all commands share.
package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/lockstep-fleet/lockstep/examples"
	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// Simulated says what a sandbox only pretends to do.
const Simulated = "The API server, etcd and the controllers are real. The node is simulated: no image is pulled or run."

// introduce says what a demo is about to start.
func introduce(a *command.Env, clusters []string) error {
	if a.WantsJSON() {
		return errors.New("the demo is for watching, and has no JSON output")
	}
	// Without a logger, the library prints a stack in a process that is half a minute old.
	log.SetLogger(logr.Discard())
	a.Out.Line(term.Bold, "Starting %s on this machine: %s.",
		prose.Plural(len(clusters), "Kubernetes cluster"), strings.Join(clusters, ", "))
	a.Out.Line(term.Plain, Simulated)
	return nil
}

// present runs show on clusters of its own, in a copy of an example's folder.
func present(
	ctx context.Context, a *command.Env, example string, clusters []string, show func(context.Context, stage, *sandbox.Sandbox) error,
) (err error) {
	if err := introduce(a, clusters); err != nil {
		return err
	}
	box, err := sandbox.Start(ctx, sandbox.Options{Clusters: clusters, Progress: func(line string) { a.Log.Line(term.Faint, "%s", line) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()

	dir, err := os.MkdirTemp("", "lockstep-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, examples.Files); err != nil {
		return err
	} else if err := os.Chdir(filepath.Join(dir, example)); err != nil {
		return err
	}
	if err := show(ctx, stage{a, box.Kubeconfig()}, box); err != nil {
		return err
	}
	a.Out.Line(term.Bold,
		"\nThat is the demo; its clusters are now removed. For one that stays, with the console,\nrun `lockstep demo --keep`.")
	return nil
}

// makeFolder returns an absolute path, as a demo changes its working folder.
func makeFolder(parent, name string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(parent, name))
	if err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}
