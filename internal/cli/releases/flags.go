package releases

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/cli/sources"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// changeFlags are the flags of the commands that write.
type changeFlags struct {
	deploy.Options
	yes, dryRun, hideNotes bool
	rollout                deploy.RolloutOptions
	source                 sources.SourceFlags
}

func (f *changeFlags) printer(env *command.Env, d *deploy.Deployment) *view.Printer {
	return &view.Printer{Env: env, Deployment: d, HideNotes: f.hideNotes, Yes: f.yes}
}

// addPlanning adds the flags that decide what a plan holds.
func (f *changeFlags) addPlanning(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Adopt, "adopt", false, "take over objects that belong to no release, or to another")
	flags.BoolVar(&f.PruneFirst, "prune-first", false, "prune before applying, for a new object that clashes with an old one")
	flags.BoolVar(&f.NoHooks, "no-hooks", false, "run no hook")
	flags.BoolVar(&f.Detach, "detach", false, "return once the writes are accepted; no wait for health, and no pruning")
	flags.BoolVar(&f.Atomic, "atomic", true, "revert if the change fails; with --atomic=false a failure stays in place")
}

// addApplying adds all the flags of a command that applies a source.
func (f *changeFlags) addApplying(cmd *cobra.Command) {
	f.addPlanning(cmd)
	f.addRunning(cmd)
	f.source.Add(cmd)
	cmd.Flags().StringVar(&f.source.Description, "description", "", "text for the history, in place of install or upgrade")
	cmd.Flags().BoolVar(&f.hideNotes, "hide-notes", false, "do not print the chart's notes")
	cmd.Flags().BoolVar(&f.CreateNamespace, "create-namespace", false, "create the release's namespace if it is missing")
	cmd.Flags().BoolVar(&f.AllowEmpty, "allow-empty", false, "accept a source or a file that is empty, and prune what it had")
	cmd.Flags().Var((*requirements)(&f.Requires), "require",
		"refuse unless this release, as NAME or NAMESPACE/NAME, is deployed (repeatable)")
	cmd.Flags().BoolVar(&f.rollout.Supersede, "supersede", false, "fleet, stack: take over from the rollout under way, as a hotfix")
	f.addTolerate(cmd)
	f.addPark(cmd)
}

func (f *changeFlags) addTolerate(cmd *cobra.Command) {
	cmd.Flags().UintVar(&f.rollout.Tolerate, "tolerate", 0, "fleet, stack: go on without up to this many clusters that cannot be reached")
}

func (f *changeFlags) addPark(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.rollout.Park, "park", false, "fleet, stack: exit when the rollout has to wait, and leave it to resume")
}

// requirements is the value of --require.
type requirements []release.OwnedBy

func (r *requirements) Type() string   { return "release" }
func (r *requirements) String() string { return "" }

func (r *requirements) Set(text string) error {
	required, err := stackfile.ParseRequirement(text)
	*r = append(*r, required)
	return err
}

// addRunning adds the flags that decide how a change is carried out.
func (f *changeFlags) addRunning(cmd *cobra.Command) {
	f.addPace(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask before deleting")
	cmd.Flags().BoolVar(&f.OverrideFreeze, "override-freeze", false, "change a cluster that is frozen")
}

// addPace adds those of them that need no person.
func (f *changeFlags) addPace(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.DurationVar(&f.Timeout, "timeout", deploy.DefaultTimeout, "how long the change, its revert or its pruning may go without progress")
	badSettle := command.AddSettle(flags, &f.Settle)
	flags.DurationVar(&f.Grace, "grace", deploy.DefaultGrace, "how long a pod may be unable to start before the change fails")
	flags.DurationVar(&f.LockTTL, "lock-ttl", deploy.DefaultLockTTL, "how long the lock outlives this process if it dies")
	flags.IntVar(&f.History, "history-max", deploy.DefaultHistory, "revisions to keep")
	flags.IntVar(&f.Concurrency, "concurrency", deploy.DefaultConcurrency, "requests in flight")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case f.Timeout <= 0 || f.Grace <= 0:
			return errors.New("--timeout and --grace must be above zero")
		case f.LockTTL < time.Second || f.LockTTL > time.Hour:
			return errors.New("--lock-ttl must be from 1s to 1h")
		case f.History < 1 || f.History > deploy.MaxHistory:
			return fmt.Errorf("--history-max must be from 1 to %d", deploy.MaxHistory)
		case f.Concurrency < 1 || f.Concurrency > command.MaxConcurrency:
			return fmt.Errorf("--concurrency must be from 1 to %d", command.MaxConcurrency)
		}
		return badSettle
	}
}

func (f *changeFlags) addDryRun(cmd *cobra.Command) {
	cmd.Flags().VarPF((*dryRunValue)(&f.dryRun), "dry-run", "", "print the plan, and write nothing").NoOptDefVal = "true"
}

// dryRunValue is a boolean that also takes Helm's and kubectl's words.
type dryRunValue bool

func (v *dryRunValue) Type() string   { return "bool" }
func (v *dryRunValue) String() string { return fmt.Sprint(bool(*v)) }

func (v *dryRunValue) Set(word string) error {
	if *v = word == "true" || word == "client" || word == "server"; !*v && word != "false" && word != "none" {
		return errors.New("it is true, false, client, server or none")
	}
	return nil
}
