package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/cli/sources"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// stackFlags choose a stack, and the releases of it that a command is about.
type stackFlags struct {
	path         string
	only, disown []string
	// cmd is the running command, once it is known to be about a stack.
	cmd *cobra.Command
}

// errNoStackFile keeps a script's unset variable from choosing other clusters.
var errNoStackFile = errors.New("--stack needs a file")

// orStack lets a command whose first argument is a release be about a stack. It then gets an empty NAME.
func (a *commands) orStack(cmd *cobra.Command) *cobra.Command {
	s, flags := &a.stack, cmd.Flags()
	flags.StringVar(&s.path, "stack", "", "a stack's file, in place of NAME (default: ./"+stackfile.DefaultPath+", if there is no NAME)")
	flags.StringArrayVar(&s.only, "only", nil, "stack: only this release, as NAME or NAMESPACE/NAME (repeatable)")
	_ = cmd.MarkFlagFilename("stack", "yaml", "yml", "json")
	_ = cmd.RegisterFlagCompletionFunc("only", a.completeMember)
	if cmd.Name() == "plan" || cmd.Name() == "apply" {
		flags.StringArrayVar(&s.disown, "disown", nil, "stack: let this release leave the stack, and go on running (repeatable)")
		_ = cmd.RegisterFlagCompletionFunc("disown", a.completeMember)
	}
	check, run := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !namesRelease(cmd, args):
			return nil
		case slices.ContainsFunc([]string{"stack", "only", "disown"}, flags.Changed):
			return fmt.Errorf("a stack's file names its releases, so %.80q has no place here; choose some with --only", args[0])
		case check != nil:
			return check(cmd, args)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if chosen, err := a.choosesStack(cmd, args); err != nil {
			return err
		} else if chosen {
			s.cmd, s.path, args = cmd, cmp.Or(s.path, stackfile.DefaultPath), append([]string{""}, args...)
		}
		if s.cmd != nil && cmd.Name() == "diff" && len(args) == 1 {
			return errors.New("usage: lockstep diff REVISION [REVISION]; to compare a stack's file with the clusters, use plan")
		}
		if check != nil && (s.cmd == nil || takesRevisions(cmd)) {
			if err := check(cmd, args); err != nil {
				return err
			}
		}
		err := run(cmd, args)
		if s.cmd == nil {
			return err
		}
		return a.stackReach(nil).Wording().Error(err)
	}
	return cmd
}

// withStackHint adds to a usage error, for someone who may have meant the stack of this folder.
func withStackHint(usage error) error {
	if _, err := os.Stat(stackfile.DefaultPath); usage != nil && err == nil {
		return fmt.Errorf("%w. For a stack, give no NAME: --stack names its file, and --only its releases", usage)
	}
	return usage
}

func takesRevisions(cmd *cobra.Command) bool { return strings.Contains(cmd.Use, "REVISION") }

// namesRelease takes a number for a stack's revision, where the command has one.
func namesRelease(cmd *cobra.Command, args []string) bool {
	if len(args) == 0 {
		return false
	}
	_, err := strconv.Atoi(args[0])
	return err != nil || !takesRevisions(cmd)
}

// choosesStack reports a command line that is about a stack.
func (a *commands) choosesStack(cmd *cobra.Command, args []string) (bool, error) {
	flags := cmd.Flags()
	_, err := os.Stat(stackfile.DefaultPath)
	missing := errors.Is(err, os.ErrNotExist)
	switch given := flags.Changed("stack"); {
	case given && a.stack.path == "":
		return false, errNoStackFile
	case flags.Changed("plan"):
		// The plan says what it is about.
		return false, nil
	case given || flags.Changed("only") || flags.Changed("disown"):
		return true, nil
	case namesRelease(cmd, args) || a.Cluster.Fleet != "" || len(args) > 0 && missing:
		return false, nil
	case missing:
		return false, fmt.Errorf("usage: %s, or --stack FILE; there is no ./%s, which `lockstep init` would start",
			strings.TrimSuffix(cmd.UseLine(), " [flags]"), stackfile.DefaultPath)
	}
	return true, nil
}

// stackReach has the flags that lead another command to the stack. A file that lists no clusters needs them named.
func (a *commands) stackReach(file *stackfile.File) command.Reach {
	path, clusters := a.stack.path, a.Cluster.Named()
	if file != nil {
		path, clusters = cmp.Or(file.Path, "FILE"), nil
		if file.Unlisted {
			clusters = file.Clusters
		}
	}
	text := strings.TrimSpace("--stack " + prose.ShellWord(path) + " " + command.FlagsOf(clusters...))
	if len(text) > maxNamedBy {
		text = "--stack FILE"
	}
	reach := a.Cluster.Naming(text)
	reach.Stack = true
	return reach
}

func (a *commands) readStack(ctx context.Context, kubeconfig *api.Config, needSources bool) (*stackfile.File, error) {
	file, err := a.ReadStack(ctx, a.stack.path, kubeconfig, needSources)
	if err == nil && a.Cluster.Namespace != "" && a.Cluster.Namespace != file.Stack.Namespace {
		return nil, fmt.Errorf("%s gives each release its namespace; leave out -n, and choose releases with --only", file.Path)
	}
	return file, err
}

// openStack is open for a stack.
func (a *commands) openStack(f *changeFlags, needSources bool) (*deploy.Deployment, *view.Printer, error) {
	kubeconfig := a.KubeconfigIfNeeded()
	file, err := a.readStack(a.stack.cmd.Context(), kubeconfig, needSources)
	if err != nil {
		return nil, nil, err
	}
	d, err := a.onStack(kubeconfig, file, f)
	if err != nil {
		return nil, nil, err
	}
	return d, f.printer(a.Env, d), nil
}

func (a *commands) onStack(kubeconfig *api.Config, file *stackfile.File, f *changeFlags) (*deploy.Deployment, error) {
	d, err := a.onFleet(kubeconfig, file, file.Stack.Namespace, file.Stack.Name, f)
	if err != nil {
		return nil, err
	}
	reach, flags := a.stackReach(file), a.stack.cmd.Flags()
	d.Rollout.NamedBy, d.Options.Wording = reach.Clusters, reach.Wording()
	d.Options.Atomic = d.Options.Atomic && (flags.Changed("atomic") || !file.Stack.Hold)
	if !flags.Changed("tolerate") {
		d.Rollout.Tolerate = file.Stack.Tolerate
	}
	targets := map[string]bool{}
	for _, c := range file.Clusters {
		targets[c.Context] = c.Target
	}
	d.Stack = &deploy.StackOptions{
		Only: a.stack.only, Disown: a.stack.disown, Settings: f.given(flags),
		Wording: func(cluster string) remedy.Wording {
			return reach.MemberWording(a.Cluster.Naming(command.FlagsOf(stackfile.Cluster{Context: cluster, Target: targets[cluster]})))
		},
	}
	return d, nil
}

// given returns the settings whose flags the user has typed, which outrank a stack's file.
func (f *changeFlags) given(flags *pflag.FlagSet) stackfile.Settings {
	return stackfile.Settings{
		Timeout: ifGiven(flags, &f.Timeout, "timeout"), Grace: ifGiven(flags, &f.Grace, "grace"), Settle: ifGiven(flags, &f.Settle, "settle"),
		History: ifGiven(flags, &f.History, "history-max"), Concurrency: ifGiven(flags, &f.Concurrency, "concurrency"),
		Adopt: ifGiven(flags, &f.Adopt, "adopt", "take-ownership"), PruneFirst: ifGiven(flags, &f.PruneFirst, "prune-first"),
		NoHooks: ifGiven(flags, &f.NoHooks, "no-hooks"), Detach: ifGiven(flags, &f.Detach, "detach", "wait"),
		AllowEmpty: ifGiven(flags, &f.AllowEmpty, "allow-empty"), CreateNamespace: ifGiven(flags, &f.CreateNamespace, "create-namespace"),
	}
}

func ifGiven[T any](flags *pflag.FlagSet, value *T, names ...string) *T {
	if slices.ContainsFunc(names, flags.Changed) {
		return value
	}
	return nil
}

// refuseSourceFlags keeps a stack's sources and values in its file, where the next run finds them too.
func (a *commands) refuseSourceFlags(f *sources.SourceFlags) error {
	names := append(slices.Clone(f.ChartFlags), "patch", "rules")
	if i := slices.IndexFunc(names, a.stack.cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s cannot change a stack, whose sources and values come from its file alone; write it in %s", names[i], a.stack.path)
	}
	return nil
}

func (a *commands) stackLoader() *source.Loader {
	return sources.NewLoader(a.Env, func() io.Reader { return a.In })
}

// openStackSources is openWithSource for a stack.
func (a *commands) openStackSources(f *changeFlags) (*view.Printer, deploy.Change, error) {
	if err := a.refuseSourceFlags(&f.source); err != nil {
		return nil, nil, err
	}
	_, printer, err := a.openStack(f, true)
	return printer, deploy.Source{Loader: a.stackLoader(), Description: f.source.Description}, err
}

// completeMember offers the releases of the stack's file.
func (a *commands) completeMember(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), command.CompletionTimeout)
	defer cancel()
	if file, err := a.ReadStack(ctx, cmp.Or(a.stack.path, stackfile.DefaultPath), nil, false); err == nil {
		for _, r := range file.Stack.Releases {
			names = append(names, r.Release)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
