package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/cli/sources"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

func (a *commands) applyCommand() *cobra.Command {
	var f changeFlags
	var saved string
	cmd := &cobra.Command{
		Use:   "apply NAME SOURCE",
		Short: "Install or upgrade a release or a stack, and undo it if it fails",
		Long: `Apply makes the cluster match SOURCE: a file, a folder, - for standard input, a
kustomization, or a Helm chart (a folder, a .tgz, oci:// or repo/chart). It
repairs drift, waits for health, then prunes what has left the source. If
anything fails, or on Ctrl-C, every change is reverted.

On a fleet it goes wave by wave, and a failure anywhere reverts every cluster.

With no NAME it applies a stack: many releases, in the order of their needs, as
one such change. One that has left the file is uninstalled, if you agree.`,
		Example: `  lockstep apply shop ./manifests -n shop --create-namespace
  lockstep apply shop ./chart -f prod.yaml --set image.tag=1.4 --grace 1m
  lockstep apply shop ./chart --fleet fleet.yaml --tolerate 2
  lockstep apply --stack platform.yaml --only shop
  lockstep apply --plan shop.plan`,
		ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			if saved != "" {
				return a.applySaved(cmd, args, &f, saved)
			}
			if err := a.nameAndSource(cmd, args); err != nil {
				return err
			}
			return a.apply(cmd.Context(), args[0], append(args, "")[1], &f)
		},
	}
	f.addApplying(cmd)
	f.addDryRun(cmd)
	cmd.Flags().StringVar(&saved, "plan", "", "apply a file from plan --out, or refuse if the cluster has moved since")
	return cmd
}

// nameAndSource checks the arguments of a command whose source a fleet file may
// give instead.
func (a *commands) nameAndSource(cmd *cobra.Command, args []string) error {
	if a.stack.cmd != nil {
		return nil
	} else if a.Cluster.Fleet != "" {
		return command.Arguments(1, 2)(cmd, args)
	}
	return withStackHint(command.Arguments(2, 2)(cmd, args))
}

func (a *commands) apply(ctx context.Context, name, location string, f *changeFlags) error {
	if f.rollout.Supersede && !a.Cluster.IsFleet() && a.stack.cmd == nil {
		return errors.New("--supersede takes over a fleet's rollout; name the fleet with --fleet, --context or --target")
	}
	printer, change, err := a.openWithSource(ctx, name, location, f)
	if err != nil {
		return err
	}
	printer.GuardsRemoval, printer.MayDisown = true, true
	return f.run(ctx, printer, change)
}

func (a *commands) applySaved(cmd *cobra.Command, args []string, f *changeFlags, path string) (err error) {
	planning := append(f.source.ChartFlags, "patch", "rules", "adopt", "prune-first", "no-hooks", "dry-run", "description", "only", "disown")
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(planning, flag.Name) {
			err = fmt.Errorf("--%s cannot change a saved plan; give it to `lockstep plan`", flag.Name)
		}
	})
	if len(args) > 1 {
		err = errors.New("a saved plan holds its source; give no other")
	}
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	defer func() { _ = file.Close() }()
	saved, err := deploy.ReadPlan(path, file)
	if err != nil {
		return err
	}
	a.Cluster.Namespace = cmp.Or(a.Cluster.Namespace, saved.Namespace)
	switch {
	case saved.StackFile != "" && len(args) > 0:
		return fmt.Errorf("%s is a plan for stack %s; name no release", path, saved.Release)
	case saved.StackFile != "":
		a.stack.cmd, a.stack.path = cmd, cmp.Or(a.stack.path, saved.StackFile)
	case len(args) == 1 && args[0] != saved.Release || a.Cluster.Namespace != saved.Namespace || a.stack.path != "":
		return fmt.Errorf("%s is a plan for release %s in namespace %s", path, saved.Release, saved.Namespace)
	}
	// What it deletes has been reviewed.
	f.yes = true
	err = a.change(cmd.Context(), saved.Release, f, saved)
	if other, ok := errors.AsType[*deploy.WavesError](err); ok {
		var lines []string
		for _, wave := range other.Waves {
			lines = append(lines, view.WaveText(wave, len(wave.Clusters)))
		}
		return fmt.Errorf("%w; name the same fleet, or plan again. It has:\n%s", err, term.Shorten(strings.Join(lines, "\n"), 2000))
	}
	return err
}

// openWithSource is what plan and apply start with.
func (a *commands) openWithSource(ctx context.Context, name, location string, f *changeFlags) (*view.Printer, deploy.Change, error) {
	if a.stack.cmd != nil {
		return a.openStackSources(f)
	}
	_, printer, err := a.open(name, f)
	if err != nil && a.Cluster.IsFleet() {
		return nil, nil, err
	} else if err != nil {
		// Someone without a cluster still learns what is wrong with the source.
		in, fault := sources.Load(ctx, a.Env, name, location, &f.source, nil)
		if len(in.Faults) > 0 {
			fault = in.Faults
		}
		return nil, nil, errors.Join(err, fault)
	}
	stdin := func() io.Reader { return a.In }
	if a.Cluster.IsFleet() {
		stdin = command.Replayed(a.In)
	}
	spec, err := f.source.SpecFor(name, location)
	return printer, deploy.Source{Spec: spec, Loader: sources.NewLoader(a.Env, stdin), Description: f.source.Description}, err
}

// Apply is that command, for another that releases a source. set changes the options from their flags' defaults.
func Apply(ctx context.Context, env *command.Env, name, location string, set func(*deploy.Options)) error {
	var f changeFlags
	cmd := &cobra.Command{}
	f.addApplying(cmd)
	set(&f.Options)
	if err := cmd.PreRunE(cmd, nil); err != nil {
		return err
	}
	return (&commands{Env: env}).apply(ctx, name, location, &f)
}
