// Package cli is the command line. Each job has a package below it, whose commands parse their flags,
// call the job and print the outcome. Results go to standard output and
// progress to standard error. It may import any package of Lockstep.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/follow"
	"github.com/lockstep-fleet/lockstep/internal/cli/hub"
	"github.com/lockstep-fleet/lockstep/internal/cli/importing"
	"github.com/lockstep-fleet/lockstep/internal/cli/leases"
	"github.com/lockstep-fleet/lockstep/internal/cli/machines"
	"github.com/lockstep-fleet/lockstep/internal/cli/operator"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases"
	"github.com/lockstep-fleet/lockstep/internal/cli/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/cli/seats"
	"github.com/lockstep-fleet/lockstep/internal/cli/units"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// Main runs the process's command line, and returns its exit status. It is given
// SOPS's key services, so that what only imports the commands links no cloud's SDK.
func Main(keys sops.KeyService) int {
	if status, stood := importing.StandIn(); stood {
		return status
	}
	// Libraries must not write over the progress display.
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	paceCollector()
	a := &command.Env{In: os.Stdin, Out: term.NewWriter(os.Stdout), Log: term.NewWriter(os.Stderr), Root: rootCommand}
	ctx, abandon := onSignals()
	a.Abandon = abandon
	return a.Run(sops.WithKeys(ctx, keys), os.Args[1:])
}

func rootCommand(a *command.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "lockstep",
		Short: "Changes to Kubernetes clusters that land everywhere or nowhere",
		Long: `Lockstep releases applications to Kubernetes. A change is planned, journaled,
applied and verified. If it fails it is undone, and if Lockstep is killed, the
next run finishes or undoes it. With --fleet, or several --context flags, that
holds for all the clusters together.

New here? Try "lockstep demo", which needs no cluster.`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.TakesTargets = knowsTargets(cmd)
			if err := a.Cluster.RefuseTargets(cmd); err != nil && !a.TakesTargets {
				return err
			}
			markdown := cmd.Name() == "plan" || cmd.CommandPath() == "lockstep diff"
			// Helm calls text a table.
			if slices.Contains([]string{"text", "table", "json", "yaml"}, a.Output) || a.Output == "markdown" && markdown {
				return nil
			}
			return fmt.Errorf("-o %q is not a format; use text, json or yaml, or markdown for plan and diff", a.Output)
		},
	}
	root.SetOut(a.Out)
	root.SetErr(a.Log)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVarP(&a.Output, "output", "o", "text",
		"format of the result: text, json or yaml, or markdown for plan and diff")
	_ = root.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"text", "json", "yaml", "markdown"}, cobra.ShellCompDirectiveNoFileComp))
	a.AddClusterFlags(root)

	add := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, command := range commands {
			command.GroupID = id
			root.AddCommand(command)
		}
	}
	add("change", "Change a release:", append(releases.Changing(a), follow.Command(a), follow.Bootstrap(a))...)
	add("steer", "Steer a rollout, from any machine:", releases.Steering(a)...)
	add("look", "Look, without writing:", releases.Looking(a)...)
	add("helm", "Coming from Helm:", releases.FromHelm(a)...)
	add("hub", "Run a hub, and say who may use it:", hub.Commands(a)...)
	add("lease", "Run something in exactly one place:", leases.Command(a), operator.Command(a))
	add("unit", "Edit a fleet's configuration as data, and deliver it:", units.Commands(a)...)
	add("machine", "Reboot, upgrade and rebuild hosts:", machines.Commands(a)...)
	add("seat", "Give AI agents a durable identity and narrow rights:", seats.Commands(a)...)
	add("try", "Try it locally:", sandbox.Commands(a)...)
	root.AddCommand(releases.Authoring(a)...)
	root.AddCommand(importing.Command(a))
	root.AddCommand(doctorCommand(a), versionCommand(a))
	refuseRepeats(root)
	return root
}

// knowsTargets reports a command on releases.
func knowsTargets(cmd *cobra.Command) bool {
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	return slices.Contains([]string{"change", "steer", "look", "helm"}, cmd.GroupID) ||
		slices.Contains([]string{"init", "doctor", "help", cobra.ShellCompRequestCmd}, cmd.Name())
}

// Commands returns a new command tree, to be read and not run: the reference is
// made from it, and the manual's command lines are checked against it.
func Commands() *cobra.Command {
	a := &command.Env{Out: term.NewWriter(io.Discard), Log: term.NewWriter(io.Discard)}
	return rootCommand(a)
}

func versionCommand(a *command.Env) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print Lockstep's version",
		Args: command.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			v := command.BuildVersion()
			a.PrintStyled(v, term.Plain, "lockstep %s (%s, %s)", v.Version, v.Go, v.Platform)
		},
	}
}

// refuseRepeats guards the flags that look as if they added up, and of which only the
// last would count. A dropped --where would widen a bulk edit.
func refuseRepeats(cmd *cobra.Command) {
	for _, name := range []string{"where", "selector", "filter", "fleet", "plan", "config"} {
		for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
			if flag := flags.Lookup(name); flag != nil && flag.Value.Type() == "string" {
				flag.Value = &singleValue{Value: flag.Value}
			}
		}
	}
	for _, sub := range cmd.Commands() {
		refuseRepeats(sub)
	}
}

type singleValue struct {
	pflag.Value
	given bool
}

func (v *singleValue) Set(text string) error {
	if v.given && text != v.String() {
		return errors.New("it is given twice, and takes only one value")
	}
	v.given = true
	return v.Value.Set(text)
}
