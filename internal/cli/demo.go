package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/examples"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// demoSteps are run as a user would type them, and must exit as stated.
var demoSteps = []struct {
	say, command string
	exit         int
}{
	{"Install a small shop.", "apply shop shop/v1 -n shop --create-namespace", 0},
	{"Plan an upgrade. Nothing is written, and the Secret's value stays hidden.", "plan shop shop/v2 -n shop", 0},
	{"Upgrade. What left the source is pruned only once the rest is healthy.", "apply shop shop/v2 -n shop --yes", 0},
	{"Now an upgrade that creates, changes and drops objects, with an image that cannot be pulled.",
		"apply shop shop/broken -n shop --yes --grace 3s", exitFailure},
	{"It was undone. The cluster matches the last good revision, and is healthy.", "drift shop -n shop --exit-code", 0},
	{"", "status shop -n shop", 0},
	{"", "history shop -n shop", 0},
	{"Uninstall. The volume claim is kept, since it may hold data.", "uninstall shop -n shop --yes", 0},
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch an install, an upgrade, and a broken upgrade being undone",
		Long:  "Demo starts a cluster of its own, runs a release through it, and cleans up.\nIt does not touch your kubeconfig. " + simulated,
		Args:  arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json() {
				return errors.New("the demo is for watching, and has no JSON output")
			}
			return a.demo(cmd.Context())
		},
	}
}

func (a *app) demo(ctx context.Context) (err error) {
	a.out.Line(term.Bold, "Starting a Kubernetes cluster on this machine.")
	a.out.Line(term.Plain, simulated)
	box, err := sandbox.Start(ctx, sandbox.Options{Progress: func(line string) { a.log.Line(term.Faint, "%s", line) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()

	dir, err := os.MkdirTemp("", "lockstep-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := errors.Join(os.CopyFS(dir, examples.Files), os.Chdir(dir)); err != nil {
		return err
	}

	for _, step := range demoSteps {
		a.out.Line(term.Plain, "")
		if step.say != "" {
			a.out.Line(term.Bold, "# %s", step.say)
		}
		a.out.Line(term.Cyan, "$ lockstep %s", step.command)
		run := &app{in: a.in, out: a.out, log: a.log, abandon: a.abandon}
		exit := run.run(ctx, append(strings.Fields(step.command), "--kubeconfig", box.Kubeconfig()))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if exit != step.exit {
			return fmt.Errorf("that step should have exited with %d, not %d", step.exit, exit)
		}
	}
	a.out.Line(term.Bold, "\nThat is the demo; its cluster is now removed. For one that stays, run `lockstep sandbox up`.")
	return nil
}
