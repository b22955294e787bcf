package releases

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

func (a *commands) pauseCommand() *cobra.Command {
	cmd := a.verb("pause NAME", "Park a rollout where it is",
		"pause shop -n shop --fleet fleet.yaml", func(ctx context.Context, args []string) error {
			d, printer, err := a.openFleet(args[0], &changeFlags{})
			if err != nil {
				return err
			}
			outcome, err := d.Pause(ctx)
			if err == nil {
				printer.FindFollower(ctx)
			}
			return printer.Order(outcome, err, printer.Paused)
		})
	cmd.Long = `Pause lets the clusters that are under way finish, starts no more, and parks the
rollout. It needs only the fleet's home. A soak starts again after a resume.`
	return cmd
}

func (a *commands) resumeCommand() *cobra.Command {
	var f changeFlags
	cmd := a.verb("resume NAME", "Carry on a rollout that is parked, paused or halted",
		"resume shop -n shop --fleet fleet.yaml", func(ctx context.Context, args []string) error {
			d, printer, err := a.openFleet(args[0], &f)
			if err != nil {
				return err
			}
			if printer.FindFollower(ctx) {
				// The follower has the commit's own file and checks, and this checkout may be at another.
				if ledger, err := d.Ledger(ctx); err == nil && ledger.Pending() != nil && ledger.Pending().Followed {
					d.Rollout.Shown = ledger.Pending().ID
					outcome, err := d.Unpause(ctx)
					return printer.Order(outcome, err, printer.Resumed)
				}
			}
			return printer.Change(ctx, d.Resume)
		})
	cmd.Long = `Resume carries a rollout on from the records in its clusters, so it needs no
source. If the waves to come have checks, it needs the fleet file. It also takes up
a rollout whose process has died. If another process is waiting for the rollout,
either may do the work, and both report its outcome. A follower's rollout is left
to the follower, if one is alive.`
	f.addRunning(cmd)
	f.addPark(cmd)
	return cmd
}

func (a *commands) abortCommand() *cobra.Command {
	var f changeFlags
	var reason string
	cmd := a.verb("abort NAME", "End a rollout, and revert every cluster",
		`abort shop -n shop --fleet fleet.yaml --reason "checkout errors"`, func(ctx context.Context, args []string) error {
			d, printer, err := a.openFleet(args[0], &f)
			if err != nil {
				return err
			}
			return printer.Change(ctx, func(ctx context.Context) (*deploy.Outcome, error) { return d.Abort(ctx, reason) })
		})
	cmd.Long = "Abort decides against a rollout, whether it is running, parked or halted, and\n" +
		"returns once every cluster is back at the last commit."
	f.addRunning(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "text for the history")
	return cmd
}

func (a *commands) approveCommand() *cobra.Command {
	var f deploy.Approval
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Let the wave that waits for an approval start",
		Long: `Approve records an approval at the fleet's home, which is the only cluster that it
needs. A process that waits for it goes on; if none does, run resume.

With --revision and --wave, as status gives them, it approves those or nothing.
Without, it is refused if you could have meant an earlier revision or wave.
On a followed stack, --commit names the revision by its Git commit.`,
		Example: `  lockstep approve shop --revision 7 --wave prod -n shop --fleet fleet.yaml
  lockstep approve shop --revision 7 --wave prod -n shop --context east
  lockstep approve --commit 3f2a9c1`,
		Args: command.Arguments(1, 1), ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A script's unset variable must not widen the approval.
			if cmd.Flags().Changed("revision") && f.Revision == 0 {
				return errors.New("--revision must be a fleet revision, from 1 up; `lockstep status` shows the one that waits")
			}
			if err := checkCommit(cmd, &f.Commit); err != nil {
				return err
			}
			d, printer, err := a.openFleet(args[0], &changeFlags{})
			if err != nil {
				return err
			}
			if a.Asks(false) {
				f.Ask = func(pending *releases.Revision, wave string) error {
					return a.Ask(cmd.Context(), fmt.Sprintf("Approve wave %s of %s?", wave, deploy.Describe(pending)), "the approval")
				}
			}
			outcome, err := d.Approve(cmd.Context(), f)
			if err == nil {
				printer.FindFollower(cmd.Context())
			}
			return printer.Order(outcome, err, printer.Approved)
		},
	}
	cmd.Flags().UintVar(&f.Revision, "revision", 0, "approve only this fleet revision")
	cmd.Flags().StringVar(&f.Wave, "wave", "", "approve only this wave, even before the rollout has reached it")
	cmd.Flags().StringVar(&f.Commit, "commit", "", "followed stack: approve only the revision of this commit, given by the start of its ID")
	return cmd
}

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// checkCommit refuses a --commit that would match too much, as a script's unset variable does.
func checkCommit(cmd *cobra.Command, id *string) error {
	*id = strings.ToLower(*id)
	if cmd.Flags().Changed("commit") && !commitID.MatchString(*id) {
		return fmt.Errorf("--commit %.70q must be at least the first 7 digits of a commit's ID; `lockstep status` shows it", *id)
	}
	return nil
}

func (a *commands) retryCommand() *cobra.Command {
	// The other commands would take this flag's default for a file that was named.
	a = &commands{Env: a.Env}
	var commit string
	cmd := command.Verb("retry", "Have a stack's follower try its latest commit again",
		"retry\nretry --stack prod/lockstep.yaml --commit 3f2a9c1", func(ctx context.Context, _ []string) error {
			d, _, err := a.openStack(&changeFlags{}, false)
			if err != nil {
				return err
			}
			asked, err := d.Retry(ctx, commit)
			if err == nil {
				a.PrintResult(asked, "Asked the follower to try %s again (%s). `lockstep status` shows how it goes.", asked.Short(), asked.Subject)
			}
			return err
		})
	cmd.Long = `Retry lifts what keeps a follower from applying a commit: that it was reverted, refused
or force-pushed, or that a person's rollback has come after it.`
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		a.stack.cmd = cmd
		return checkCommit(cmd, &commit)
	}
	cmd.Flags().StringVar(&a.stack.path, "stack", stackfile.DefaultPath, "the stack's file")
	cmd.Flags().StringVar(&commit, "commit", "", "retry only this commit, given by the start of its ID")
	return cmd
}
