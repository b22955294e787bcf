package cli

import (
	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/release"
)

func (a *app) planCommand() *cobra.Command {
	var f changeFlags
	var exitCode, full bool
	cmd := &cobra.Command{
		Use:        "plan NAME SOURCE",
		SuggestFor: []string{"diff"},
		Short:      "Show what apply would change, field by field",
		Long: `Plan has the cluster judge SOURCE by dry runs, and prints what apply would do to
each object. Secret values are hidden. It writes nothing, and takes the same
flags as apply.`,
		Example: `  lockstep plan shop ./manifests -n shop
  lockstep plan shop ./manifests --exit-code -o json`,
		Args: arguments(2, 2), ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			rel, in, err := a.openWithSource(cmd.Context(), args[0], args[1], f.Options)
			if err != nil {
				return err
			}
			plan, err := rel.Plan(cmd.Context(), in)
			if a.showPlan(plan, err, full); err == nil && exitCode && !plan.Quiet {
				return errDifferent
			}
			return err
		},
	}
	f.addPlanning(cmd)
	f.addSource(cmd)
	f.addRunning(cmd)
	// Accepted so that one set of flags serves both commands, but of no effect.
	for _, name := range []string{"atomic", "timeout", "grace", "lock-ttl", "history-max", "yes"} {
		_ = cmd.Flags().MarkHidden(name)
	}
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 2 if there are changes")
	cmd.Flags().BoolVar(&full, "full", false, "show every field of new objects")
	return cmd
}

// showPlan prints a plan, which may be nil if there is an error.
func (a *app) showPlan(plan *kube.Plan, err error, full bool) {
	switch {
	case plan == nil:
	case a.json():
		a.printJSON(struct {
			*kube.Plan
			Counts map[release.Action]int `json:"counts"`
			failure
		}{plan, countActions(plan), failureOf(err)})
	default:
		a.printWarnings(plan.Warnings)
		printPlan(a.out, plan, full)
	}
}
