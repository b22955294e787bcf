package releases

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/releases/takeover"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// takeoverFlags are those of migrate and eject on a stack.
type takeoverFlags struct {
	*changeFlags
	contexts, targets           []string
	allowChanges, ignoreMissing bool
}

// orTakeover lets migrate or eject be about a stack. Their other forms run once for each cluster.
func (a *commands) orTakeover(cmd *cobra.Command, f *takeoverFlags, onStack func(context.Context, *takeoverFlags) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.contexts, "controller-context", nil,
		"stack: also look for Argo CD's and Flux's resources in this kubeconfig context (repeatable)")
	flags.StringArrayVar(&f.targets, "controller-target", nil, "stack: the same, for a target of the hub (repeatable)")
	alone := a.OnEachCluster(cmd).RunE
	stackOnly := []string{"stack", "only", "controller-context", "controller-target", "allow-changes", "ignore-missing-controllers"}
	if cmd.Name() == "eject" {
		stackOnly = append(stackOnly, "dry-run")
	}
	runAlone := func(cmd *cobra.Command, args []string) error {
		if i := slices.IndexFunc(stackOnly, flags.Changed); i >= 0 {
			return fmt.Errorf("--%s is for a stack, whose file names its releases; give no NAME and no --all", stackOnly[i])
		}
		return alone(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.stack.cmd == nil {
			return runAlone(cmd, args)
		}
		return onStack(cmd.Context(), f)
	}
	either := a.orStack(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("all") || flags.Changed("all-namespaces") {
			return runAlone(cmd, args)
		}
		return either(cmd, args)
	}
	return cmd
}

func (a *commands) openTakeover(f *takeoverFlags, needSources bool) (*takeover.Takeover, *view.Printer, error) {
	d, printer, err := a.openStack(f.changeFlags, needSources)
	if err != nil {
		return nil, nil, err
	}
	t := &takeover.Takeover{Stack: d, Loader: a.stackLoader(), AllowChanges: f.allowChanges, IgnoreMissing: f.ignoreMissing,
		Note: func(text string) { a.Log.Line(term.Plain, "%s", text) }}
	var kubeconfig *api.Config
	if len(f.contexts) > 0 {
		if kubeconfig, err = a.Cluster.ReadKubeconfig(); err != nil {
			return nil, nil, err
		}
	}
	for i, name := range slices.Concat(f.contexts, f.targets) {
		c := stackfile.Cluster{Context: name, Target: i >= len(f.contexts)}
		if !c.Target && kubeconfig.Contexts[name] == nil {
			return nil, nil, fmt.Errorf("--controller-context: the kubeconfig has no context %.80q", name)
		} else if name == "" {
			return nil, nil, errors.New("--controller-target needs a target's name")
		}
		cluster, err := a.Open(kubeconfig, c)
		if err != nil {
			return nil, nil, fmt.Errorf("%s %s: %w", c.Kind(), name, err)
		}
		t.Elsewhere = append(t.Elsewhere, cluster)
	}
	return t, printer, nil
}

// takeoverResult is what migrate and eject print for a program.
type takeoverResult struct {
	Stack     string `json:"stack"`
	Namespace string `json:"namespace"`
	*takeover.Plan
	// Done is set once the plan has been carried out, and Revision if that has added one to the stack.
	Done     bool `json:"done"`
	Revision int  `json:"revision,omitempty"`
	command.Failure
}

func (a *commands) migrateStack(ctx context.Context, f *takeoverFlags) (err error) {
	t, printer, err := a.openTakeover(f, true)
	if err != nil {
		return err
	}
	defer t.Close()
	plan, err := t.Plan(ctx)
	if plan == nil {
		return err
	}
	result := takeoverResult{Stack: t.Stack.Name, Namespace: t.Stack.Namespace, Plan: plan}
	if a.WantsJSON() {
		defer func() { a.printTakeoverJSON(result, err) }()
		// The apply's own outcome is then only progress.
		printer.Env = new(*a.Env)
		printer.Out, printer.Output = a.Log, "text"
	}
	a.printTakeover(plan, t.Stack)
	if err != nil || f.dryRun {
		return err
	}
	if err := a.confirmTakeover(ctx, plan, f.yes); err != nil {
		return err
	}
	if err := t.Prepare(ctx, plan); err != nil || len(plan.Members) == 0 {
		result.Done = err == nil
		return err
	}
	printer.TakesOver = true
	return printer.Change(ctx, func(ctx context.Context) (*deploy.Outcome, error) {
		o, err := t.Apply(ctx, plan)
		if result.Done = err == nil && o.Changed; result.Done {
			result.Revision = o.Revision.Number
		}
		return o, err
	})
}

func (a *commands) printTakeoverJSON(result takeoverResult, err error) {
	result.Failure = command.FailureOf(a.stackReach(nil).Wording().Error(err))
	a.PrintJSON(result)
}

func (a *commands) confirmTakeover(ctx context.Context, plan *takeover.Plan, yes bool) error {
	active := len(slices.DeleteFunc(slices.Clone(plan.Controllers), func(c *takeover.Controller) bool { return c.Suspended }))
	switch count := prose.Plural(active, "resource"); {
	case yes || active == 0:
		return nil
	case a.Asks(yes):
		return a.Ask(ctx, "Suspend "+count+", and take over?", "the takeover")
	default:
		return remedy.Errorf("this would suspend %s of Argo CD or Flux; %s if that is meant", count, remedy.AllowSuspension)
	}
}

func (a *commands) ejectStack(ctx context.Context, f *takeoverFlags) (err error) {
	t, _, err := a.openTakeover(f, false)
	if err != nil {
		return err
	}
	defer t.Close()
	plan, err := t.PlanEject(ctx)
	if plan == nil {
		return err
	}
	result := takeoverResult{Stack: t.Stack.Name, Namespace: t.Stack.Namespace, Plan: plan}
	if a.WantsJSON() {
		defer func() { a.printTakeoverJSON(result, err) }()
	}
	a.printEject(plan, t.Stack)
	count := prose.Plural(len(plan.Members), "member")
	switch {
	case err != nil || f.dryRun:
		return err
	case len(plan.Members) == 0:
	case a.Asks(f.yes):
		err = a.Ask(ctx, "Eject "+count+"?", "the eject")
	case !f.yes && len(a.stack.only) == 0 && !a.stack.cmd.Flags().Changed("stack"):
		// A script whose NAME is unset must not give away the stack of its folder.
		err = errors.New("this would eject the whole stack; pass --stack FILE or --yes if that is meant")
	}
	if err != nil {
		return err
	}
	if err := t.Eject(ctx, plan); err != nil {
		return err
	}
	result.Done = true
	if len(plan.Members) > 0 {
		a.planWriter().Line(term.Green, "Ejected %s from stack %s.", count, t.Stack.Name)
	}
	return nil
}
