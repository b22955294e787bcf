package releases

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

func (a *commands) testCommand() *cobra.Command {
	var f changeFlags
	var logs bool
	var filters []string
	cmd := a.verb("test NAME", "Run a release's test hooks",
		"test shop -n shop --logs\ntest shop --filter name=shop-smoke", func(ctx context.Context, args []string) error {
			var only, except []string
			for _, filter := range filters {
				if name, ok := strings.CutPrefix(filter, "name="); ok {
					only = append(only, name)
				} else if name, ok := strings.CutPrefix(filter, "!name="); ok {
					except = append(except, name)
				} else {
					return fmt.Errorf("--filter %q is not name=NAME or !name=NAME", filter)
				}
			}
			d, _, err := a.open(args[0], &f)
			if err != nil {
				return err
			}
			progress := view.NewProgress(a.Log)
			d.Progress = func(deploy.Member) deploy.Progress { return progress }
			results, err := d.Test(ctx, deploy.Tests{Only: only, Except: except, Logs: logs})
			progress.Stop()
			if err == nil && len(results) == 0 && only != nil {
				err = fmt.Errorf("no test is named %s", strings.Join(only, " or "))
			}
			a.printTests(results, err)
			return err
		})
	f.addRunning(cmd)
	cmd.Flags().BoolVar(&logs, "logs", false, "print the logs of tests that pass too")
	cmd.Flags().StringSliceVar(&filters, "filter", nil, "run only name=NAME, or all but !name=NAME")
	return cmd
}

func (a *commands) printTests(results []deploy.TestResult, err error) {
	if a.WantsJSON() {
		a.PrintJSON(struct {
			Tests []deploy.TestResult `json:"tests"`
			command.Failure
		}{results, command.FailureOf(err)})
		return
	}
	for _, result := range results {
		if result.Passed {
			a.Out.Line(term.Green, "passed %s", result.Ref)
		} else {
			a.Out.Line(term.Red, "FAILED %s", result.Ref)
		}
		if result.Log != "" {
			a.Out.Line(term.Plain, "%s", result.Log)
		}
	}
	if len(results) == 0 && err == nil {
		a.Out.Line(term.Plain, "There is no test to run.")
	}
}
