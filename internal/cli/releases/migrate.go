package releases

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

func (a *commands) migrateCommand() *cobra.Command {
	f := changeFlags{hideNotes: true}
	var all, everywhere bool
	cmd := &cobra.Command{
		Use:   "migrate NAME",
		Short: "Take over from Helm, Argo CD or Flux, and restart nothing",
		Long: `Migrate turns a Helm 3 or 4 release into a Lockstep release, even one that is
stuck in pending-upgrade. Only labels, annotations and field ownership change.
Helm's own record is hidden from Helm, not deleted; eject is the way back.

With no NAME it takes over a stack's releases, from Helm, helmfile, Argo CD or
Flux. It shows a plan, suspends their controllers if you agree, and runs no hook.
It refuses if the stack differs from what runs. If it is killed, run it again.`,
		Example: `  lockstep migrate shop -n shop
  lockstep migrate --all -A --dry-run
  lockstep migrate --stack platform.yaml --only shop --dry-run`,
		Args: command.Arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all = all || everywhere; all == (len(args) == 1) {
				return errors.New("give a release's name, or --all")
			}
			if all {
				return a.migrateAll(cmd.Context(), &f, everywhere)
			}
			return a.change(cmd.Context(), args[0], &f, deploy.Migrate{})
		},
	}
	f.addRunning(cmd)
	f.addDryRun(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "migrate every Helm release in the namespace")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "migrate every Helm release in the cluster")
	t := &takeoverFlags{changeFlags: &f}
	cmd.Flags().BoolVar(&t.allowChanges, "allow-changes", false, "stack: go on though it differs from what runs, and apply the difference")
	cmd.Flags().BoolVar(&t.ignoreMissing, "ignore-missing-controllers", false,
		"stack: go on though an object names an Application, Kustomization or HelmRelease that is not found")
	cmd.Flags().Lookup("yes").Usage = "stack: suspend the controllers without asking"
	return a.orTakeover(cmd, t, a.migrateStack)
}

// migrateAll goes on past a failure, since the releases are independent.
func (a *commands) migrateAll(ctx context.Context, f *changeFlags, everywhere bool) error {
	cluster, namespace, err := a.connect()
	if err != nil {
		return err
	}
	if everywhere {
		namespace = ""
	}
	names, err := cluster.HelmReleases(ctx, namespace)
	if err != nil {
		return err
	}
	type migration struct {
		deploy.HelmRelease
		command.Failure
	}
	migrations, failures := []migration{}, []error{}
	for _, name := range names {
		one := commands{Env: new(*a.Env)}
		one.Cluster.Namespace = name.Namespace
		if a.WantsJSON() {
			one.Out, one.Output = a.Log, "text"
		}
		err := one.change(ctx, name.Name, f, deploy.Migrate{})
		migrations = append(migrations, migration{name, command.FailureOf(err)})
		if err != nil {
			failures = append(failures, fmt.Errorf("%s/%s: %w", name.Namespace, name.Name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if a.WantsJSON() {
		a.PrintJSON(migrations)
	} else if len(names) == 0 {
		a.Out.Line(term.Plain, "There is no Helm release to migrate.")
	}
	return errors.Join(failures...)
}

func (a *commands) ejectCommand() *cobra.Command {
	var f changeFlags
	cmd := a.verb("eject NAME", "Hand a release back to Helm, or a stack to the tools that had it",
		"eject shop -n shop && helm history shop -n shop\neject --stack platform.yaml --only shop",
		func(ctx context.Context, args []string) error {
			d, printer, err := a.open(args[0], &f)
			if err != nil {
				return err
			}
			return printer.Change(ctx, d.Eject)
		})
	cmd.Long = `Eject writes Helm's record of a release, with its history and values, and removes
Lockstep's stamp. No pod restarts.

With no NAME it undoes a stack's migration: Helm gets its releases back, the others
are let go, and the controllers that were suspended resume. Without a terminal,
give --stack, --only or --yes.`
	f.addRunning(cmd)
	f.addDryRun(cmd)
	cmd.Flags().Lookup("dry-run").Usage = "stack: print the plan, and write nothing"
	cmd.Flags().Lookup("yes").Usage = "stack: do not ask"
	return a.orTakeover(cmd, &takeoverFlags{changeFlags: &f}, a.ejectStack)
}
