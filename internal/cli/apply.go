package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/kube"
)

func (a *app) applyCommand() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "apply NAME SOURCE",
		Short: "Install or upgrade a release, and undo it if it fails",
		Long: `Apply makes the cluster match SOURCE: a file, a folder, a kustomization, or - for
standard input. It repairs drift, waits for health, then prunes what has left
the source. If anything fails, or on Ctrl-C, every change is reverted.`,
		Example: `  lockstep apply shop ./manifests -n shop --create-namespace
  lockstep apply shop ./overlays/prod --grace 1m --timeout 10m
  ./generate.sh | lockstep apply shop - --detach`,
		Args: arguments(2, 2), ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			rel, in, err := a.openWithSource(cmd.Context(), args[0], args[1], f.Options)
			if err != nil {
				return err
			}
			return a.change(cmd.Context(), rel, &f, args[0], func(ctx context.Context) (*kube.Result, error) { return rel.Apply(ctx, in) })
		},
	}
	f.addPlanning(cmd)
	f.addSource(cmd)
	f.addRunning(cmd)
	return cmd
}
