package releases

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

type frozen struct {
	Frozen bool           `json:"frozen"`
	Lifted *freeze.Freeze `json:"lifted,omitempty"`
}

// onStacksClusters is [command.Env.OnEachCluster] with --stack. That has no default: without flags, the current context is meant.
func (a *commands) onStacksClusters(cmd *cobra.Command) *cobra.Command {
	path := cmd.Flags().String("stack", "", "a stack's file, for all its clusters")
	_ = cmd.MarkFlagFilename("stack", "yaml", "yml", "json")
	run := a.OnEachCluster(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if given := cmd.Flags().Changed("stack"); given && *path == "" {
			return errNoStackFile
		} else if given && a.Only == nil {
			return a.RunOnStack(cmd.Context(), *path)
		}
		err := run(cmd, args)
		if errors.Is(err, command.ErrNoCluster) {
			return fmt.Errorf("%w, or for a stack's clusters --stack FILE", err)
		}
		return err
	}
	return cmd
}

func (a *commands) freezeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "freeze --reason TEXT",
		Short: "Make every change to some clusters refuse",
		Long: `Freeze stops Lockstep from changing any release in these clusters, in any
namespace, until unfreeze. Reverts still run, and so does a command that is given
--override-freeze. A rollout that meets a freeze halts.`,
		Example: `  lockstep freeze --fleet fleet.yaml --reason "incident: checkout is down"`,
		Args:    command.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(*cobra.Command, []string) error { return freeze.CheckReason(reason) },
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, _, err := a.connect()
			if err == nil {
				err = cluster.Freeze(cmd.Context(), reason, command.Actor())
			}
			if err == nil {
				a.PrintStyled(frozen{Frozen: true}, term.Yellow, "Frozen, until `lockstep unfreeze`.")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "what to tell those who are refused")
	return cmd
}

func (a *commands) unfreezeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unfreeze",
		Short:   "Lift a freeze",
		Example: "  lockstep unfreeze --fleet fleet.yaml",
		Args:    command.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, _, err := a.connect()
			if err != nil {
				return err
			}
			switch was, err := cluster.Unfreeze(cmd.Context()); {
			case err != nil:
				return err
			case was == nil:
				a.PrintStyled(frozen{}, term.Plain, "There was no freeze.")
			default:
				a.PrintResult(frozen{Lifted: was}, "Lifted the freeze by %s: %s", was.Actor, was.Reason)
			}
			return nil
		},
	}
}
