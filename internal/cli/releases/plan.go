package releases

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

func (a *commands) planCommand() *cobra.Command {
	var f changeFlags
	var exitCode, full bool
	var out string
	cmd := &cobra.Command{
		Use:   "plan NAME SOURCE",
		Short: "Show what apply would change, field by field",
		Long: `Plan has the cluster judge SOURCE by dry runs, and prints what apply would do to
each object. Secret values are hidden. It takes the same flags as apply, and
writes nothing, but that --out may make a key for a first install's secrets.
On a fleet, a change that several clusters share is shown once.`,
		Example: `  lockstep plan shop ./manifests -n shop
  lockstep plan shop ./manifests --exit-code -o json
  lockstep plan shop ./chart -f prod.yaml --out shop.plan -o markdown
  lockstep plan --stack platform.yaml`,
		Args: a.nameAndSource, ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			printer, change, err := a.openWithSource(ctx, args[0], append(args, "")[1], &f)
			if err != nil {
				return err
			}
			printer.Deployment.Rollout.Saving = out != ""
			plan, err := printer.Deployment.Plan(ctx, change)
			if err == nil && out != "" {
				err = savePlan(ctx, plan, out)
			}
			printer.Full = full
			printer.Plan(plan, err)
			return exitIf(exitCode && plan != nil && !plan.Quiet, err)
		},
	}
	f.addApplying(cmd)
	// Accepted so that one set of flags serves both commands, but of no effect.
	for _, name := range []string{"atomic", "timeout", "grace", "settle", "lock-ttl", "history-max", "yes", "hide-notes", "park"} {
		_ = cmd.Flags().MarkHidden(name)
	}
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 2 if there are changes")
	cmd.Flags().BoolVar(&full, "full", false, "show every field of new objects")
	cmd.Flags().StringVar(&out, "out", "", "save the plan for apply --plan, encrypted")
	return cmd
}

// savePlan leaves a whole file that only its owner can read, or none.
func savePlan(ctx context.Context, plan *deploy.Plan, path string) error {
	data, err := plan.Save(ctx)
	if err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("save the plan: %s is not a file", path)
	}
	if err := wholefile.WriteBytes(path, data, 0o600); err != nil {
		return fmt.Errorf("save the plan: %w", err)
	}
	return nil
}
