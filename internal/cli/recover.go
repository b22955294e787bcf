package cli

import "github.com/spf13/cobra"

func (a *app) recoverCommand() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "recover NAME",
		Short: "Finish or undo a change whose process died",
		Long: `Recover settles a change that was cut short, from the journal in the cluster. One
that had not committed is undone, or finished if it ran with --atomic=false. One
that had is finished. Apply, rollback and uninstall do this first by themselves.`,
		Example: `  lockstep recover shop -n shop`,
		Args:    arguments(1, 1), ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			rel, err := a.open(args[0], f.Options)
			if err != nil {
				return err
			}
			return a.change(cmd.Context(), rel, &f, args[0], rel.Recover)
		},
	}
	f.addRunning(cmd)
	return cmd
}
