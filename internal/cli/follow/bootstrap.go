package follow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	shipped "github.com/lockstep-fleet/lockstep/deploy"
	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/cli/sources"
	core "github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	systemNamespace = "lockstep-system"
	// releasePrefix and a follower's name make that of its release, its Secret and the chart's objects.
	releasePrefix = "lockstep-follower-"
)

var followerName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,33}[a-z0-9])?$`)

// A bootstrap has a server that never runs, for its flags and its way to the repository.
type bootstrap struct {
	*server
	// passed are the flags that go on to the follower.
	passed   *pflag.FlagSet
	hubFlags hubFlags

	name, image, kubeconfig, chartDir string
	values, variables, namespaces     []string
	copyContexts, dryRun              bool
}

// Bootstrap returns that command.
func Bootstrap(env *command.Env) *cobra.Command {
	s, follow := newServer(env)
	b := &bootstrap{server: s, passed: pflag.NewFlagSet("follow", pflag.ContinueOnError)}
	cmd := command.Verb("bootstrap URL", "Install a follower of a Git repository in the current cluster",
		"bootstrap https://git.example.com/acme/platform.git --image registry.example.com/lockstep:v1.0.0 --token-file token",
		func(ctx context.Context, args []string) error { return b.run(ctx, args[0]) })
	cmd.Long = `Bootstrap installs two replicas of follow, with the flags of follow that it is given, and
stores the files that those name in a Secret. Unless --only-namespaces is given, or the stack
has only targets, the follower may do anything in the cluster. Repeat the command to change
a flag or a credential.`
	cmd.PreRunE = follow.PreRunE
	follow.Flags().VisitAll(func(flag *pflag.Flag) {
		// The chart has the addresses that its probes ask.
		if !strings.HasSuffix(flag.Name, "listen") {
			b.passed.AddFlag(flag)
		}
	})
	b.passed.Lookup("in-cluster-context").Usage = "what the stack's file calls this cluster (default: the current context, or in-cluster)"
	flags := cmd.Flags()
	flags.AddFlagSet(b.passed)
	b.hubFlags.add(flags)
	flags.StringVar(&b.image, "image", "", "Lockstep's image, with a tag or a digest (required)")
	flags.StringVar(&b.name, "name", "", "the follower's name (default: the stack's)")
	flags.BoolVar(&b.copyContexts, "copy-contexts", false, "store your own credentials for the stack's other clusters")
	flags.StringVar(&b.kubeconfig, "follower-kubeconfig", "", "kubeconfig to store for the stack's other clusters")
	flags.StringSliceVar(&b.variables, "copy-env", nil, "variables to store for the follower's environment, such as SOPS_AGE_KEY")
	flags.StringSliceVar(&b.namespaces, "only-namespaces", nil, "give it rights in these namespaces alone")
	flags.StringArrayVarP(&b.values, "values", "f", nil, "file of more values for the chart (repeatable)")
	flags.StringVar(&b.chartDir, "save-chart", "", "folder to write the chart to, for a stack that manages its own follower")
	flags.BoolVar(&b.dryRun, "dry-run", false, "print the plan, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("copy-contexts", "follower-kubeconfig")
	return cmd
}

func (b *bootstrap) run(ctx context.Context, url string) error {
	if err := b.check(url); err != nil {
		return err
	}
	values, secrets, err := b.valuesFor(url)
	if err != nil {
		return err
	}
	if err := b.useHub(ctx, &values, secrets); err != nil {
		return err
	}
	d, err := b.deployment()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "lockstep-bootstrap-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file, err := b.readStack(ctx, url, dir)
	if err != nil {
		return err
	}
	if err := b.fit(file, &values.Follower, secrets); err != nil {
		return err
	}
	if err := b.fitHub(file, &values); err != nil {
		return err
	}
	d.Name = releasePrefix + values.Follower.Name
	managed, err := isManaged(ctx, d, file)
	if err != nil {
		return err
	}
	if b.chartDir != "" && !b.dryRun {
		if err := saveChart(b.chartDir); err != nil {
			return fmt.Errorf("--save-chart: %w", err)
		}
	}
	undo, err := b.store(ctx, d, secrets)
	if err != nil {
		return err
	}
	if managed {
		b.Log.Line(term.Yellow, "The stack manages the release %s, which stays as it is. To change its image or flags, commit that.", d.Name)
		if b.WantsJSON() {
			b.PrintJSON(map[string]any{"release": d.Name, "namespace": d.Namespace, "managedByStack": true})
		}
		return nil
	}
	if err := b.install(ctx, d, filepath.Join(dir, "lockstep"), values); err != nil {
		return errors.Join(err, undo(context.WithoutCancel(ctx)))
	}
	if values.Follower.ClusterWide && !lists(file, d) {
		b.printEntry(file, d, values)
	}
	return nil
}

func (b *bootstrap) deployment() (*deploy.Deployment, error) {
	if len(b.Cluster.Targets) > 0 {
		return nil, command.NotDialled(b.Cluster.Targets[0])
	} else if b.Cluster.IsFleet() {
		return nil, errors.New("a follower runs in one cluster, and its stack's file names the others; give one --context")
	}
	// It takes --target only to refuse it.
	b.TakesTargets = false
	config, _, err := b.Connect()
	if err != nil {
		return nil, err
	}
	cluster, err := deploy.Connect(b.Cluster.Context(), config)
	o := b.opener.Options()
	o.Actor, o.Abandon, o.Wording, o.UserKey = command.Actor(), b.Abandon, b.Cluster.Typed().Wording(), command.PlanKey{}
	o.CreateNamespace = true
	return &deploy.Deployment{Namespace: cmp.Or(b.Cluster.Namespace, systemNamespace), Clusters: []*deploy.Cluster{cluster}, Options: o}, err
}

// readStack tries the credentials before they replace any. It returns nil for a repository that only the cluster may reach.
func (b *bootstrap) readStack(ctx context.Context, url, dir string) (*stackfile.File, error) {
	b.options.Dir, b.options.Log = dir, b.Logger()
	mirror, err := b.repository.mirror(url, dir)
	if err != nil {
		return nil, err
	}
	// The forge may be what gives a token for Git.
	b.options.Mirror = mirror
	if err := b.findForge(ctx); err != nil {
		return nil, err
	}
	tree := filepath.Join(dir, "checkout")
	head, err := mirror.Head(ctx)
	if err == nil {
		err = mirror.Checkout(ctx, head.ID, tree)
	}
	switch unreached := errors.Is(err, core.ErrUnavailable); {
	case unreached && (b.name == "" || b.inCluster == "" || b.copyContexts):
		return nil, fmt.Errorf("%w\nIf only the cluster can reach it, give --name and --in-cluster-context, and no --copy-contexts", err)
	case unreached:
		b.PrintWarnings([]string{fmt.Sprintf("the stack's file is not checked: %v", err)})
		return nil, nil
	case err != nil:
		return nil, err
	}
	path := filepath.Join(tree, b.options.Path)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("commit %s has no %s; push a stack's file first, or name it with --stack", head.Short(), b.options.Path)
	}
	reader := *b.Env
	reader.Cluster.Contexts = nil
	file, err := reader.ReadStack(ctx, path, nil, false)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), tree+string(filepath.Separator), ""))
	}
	return file, nil
}

func lists(file *stackfile.File, d *deploy.Deployment) bool {
	return file != nil && slices.ContainsFunc(file.Stack.Releases, func(r stackfile.Release) bool {
		return r.Release == d.Name && r.Namespace == d.Namespace && !r.Disown
	})
}

// isManaged reports a release that a stack has taken over, and that an older command line must not put back.
func isManaged(ctx context.Context, d *deploy.Deployment, file *stackfile.File) (bool, error) {
	status, err := d.Status(ctx, deploy.StatusQuery{})
	if errors.Is(err, release.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	own := status.Members[0].Status
	return len(own.Objects) > 0 && (lists(file, d) || file == nil && own.Stack != nil), nil
}

func (b *bootstrap) install(ctx context.Context, d *deploy.Deployment, dir string, values chartValues) error {
	if err := saveChart(dir); err != nil {
		return err
	}
	text, err := json.Marshal(values)
	if err != nil {
		return err
	}
	change := deploy.Source{
		Spec: source.Spec{
			Ref: chart.Ref{Location: dir}, Target: chart.Target{ResetValues: true},
			Values: chart.ValueFlags{Layers: []chart.Layer{{JSON: string(text), Origin: "the command line"}}, Files: b.values},
		},
		Loader: sources.NewLoader(b.Env, func() io.Reader { return b.In }), Description: "bootstrap",
	}
	printer := &view.Printer{Env: b.Env, Deployment: d, Yes: true}
	if b.dryRun {
		plan, err := d.Plan(ctx, change)
		printer.Plan(plan, err)
		return err
	}
	return printer.Change(ctx, func(ctx context.Context) (*deploy.Outcome, error) { return d.Apply(ctx, change) })
}

// saveChart writes over an earlier copy of the chart, and into no other folder that has files.
func saveChart(dir string) error {
	entries, _ := os.ReadDir(dir)
	if earlier, _ := os.ReadFile(filepath.Join(dir, "Chart.yaml")); len(entries) > 0 && !ownChart.Match(earlier) {
		return fmt.Errorf("%s has other files than Lockstep's chart; name a new folder", dir)
	}
	return fs.WalkDir(shipped.Chart(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return os.MkdirAll(filepath.Join(dir, name), 0o755)
		}
		text, err := fs.ReadFile(shipped.Chart(), name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), text, 0o644)
	})
}

var ownChart = regexp.MustCompile(`(?m)^name: lockstep\s*$`)

// printEntry gives the values that were just installed, so that the stack takes the release in without a restart.
func (b *bootstrap) printEntry(file *stackfile.File, d *deploy.Deployment, values chartValues) {
	out := b.Out
	if b.WantsJSON() {
		out = b.Log
	}
	all := []any{values}
	for _, file := range b.values {
		all = append(all, filepath.Base(file))
	}
	entry := map[string]any{"name": d.Name, "namespace": d.Namespace, "source": "./lockstep-chart", "values": all}
	if b.chartDir != "" {
		entry["source"] = "./" + filepath.Base(filepath.Clean(b.chartDir))
	}
	out.Line(term.Plain, "")
	out.Line(term.Bold, "For the follower to upgrade itself, add this to the releases of %s:", b.options.Path)
	text, _ := yaml.Marshal([]any{entry})
	for line := range strings.Lines(strings.ReplaceAll(string(text), "${", "$${")) {
		out.Line(term.Plain, "  %s", strings.TrimSuffix(line, "\n"))
	}
	out.Line(term.Plain, "Commit the chart, which --save-chart DIR writes, and any values files beside that file.")
	if file == nil || len(file.Clusters) > 1 {
		out.Line(term.Plain, "Give the entry a selector that only %s matches.", values.Follower.Context)
	}
}
