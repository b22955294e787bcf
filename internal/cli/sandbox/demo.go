package sandbox

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/demo"
)

func (a *commands) demoCommand() *cobra.Command {
	var keep bool
	var dir string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a stack on three clusters take a good rollout, a bad one, and one that is killed",
		Long: `Demo starts three clusters of its own, and installs a stack of four releases on
them, in order and in waves. A change to two of those fails in the last cluster,
and is undone everywhere. The next try is killed halfway, and recovered. Then it
cleans up. It does not touch your kubeconfig.
` + demo.Simulated + `

With --keep it sets all five jobs going instead, and leaves them running, with a
hub and its console, until "lockstep sandbox down".`,
		Example: "  lockstep demo\n  lockstep demo --keep",
		Args:    command.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case keep:
				return demo.Keep(cmd.Context(), a.Env, dir)
			case dir != "":
				return errors.New("--dir is where a demo is kept, so it needs --keep")
			}
			return demo.Releases(cmd.Context(), a.Env)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "leave releases, a lease, units, machines and seats running, and print the console's address")
	cmd.Flags().StringVar(&dir, "dir", "", "with --keep, the folder for the sandbox's files (default: in the user's cache)")
	cmd.AddCommand(
		a.show("follow", demo.Follow, "Watch a stack follow Git: a bad commit is undone, drift is repaired, a rollback holds",
			`This demo starts three clusters, and follows a Git repository in a temporary
folder. It needs git, and no forge.`),
		a.show("failover", demo.Failover, "Watch a workload move between two clusters, and never run in both",
			`This demo starts two clusters, a hub and two operators, and runs one real process
under a lease. It hands the lease over, then cuts its holder off from the hub.

To type the commands yourself, run "lockstep sandbox up --clusters east,west --hub",
and go to examples/failover in Lockstep's source.`),
		a.show("machines", demo.Machines, "Watch five hosts reboot, two at a time, and one fail to come back",
			`This demo starts a cluster, an operator and five real daemons. Their hosts are
simulated: each is a folder, whose reboot kills the daemon and changes the boot ID.
Nothing on this machine is rebooted.`),
		a.show("seats", demo.Seats, "Watch an agent wake for drift, and propose a change that a person approves",
			`This demo starts a cluster, a hub, a worker and an organization of three seats.
Their pods really run, but their harness is scripted: no model is called.`),
	)
	return cmd
}

func (a *commands) show(name string, run func(context.Context, *command.Env) error, short, long string) *cobra.Command {
	cmd := command.Verb(name, short, "", func(ctx context.Context, _ []string) error { return run(ctx, a.Env) })
	cmd.Long, cmd.ValidArgsFunction = long, cobra.NoFileCompletions
	return cmd
}
