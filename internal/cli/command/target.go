package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// targetValue is --target, which notes its place among the contexts, since a fleet's home is the first cluster that is named.
type targetValue ClusterFlags

func (v *targetValue) Type() string   { return "stringArray" }
func (v *targetValue) String() string { return strings.Join(v.Targets, ",") }

func (v *targetValue) Set(name string) error {
	if name == "" {
		// A script's unset variable must not choose the current context.
		return errors.New("it needs a target's name")
	}
	v.Targets, v.targetFirst = append(v.Targets, name), v.targetFirst || len(v.Contexts) == 0
	return nil
}

func (a *Env) addTargetFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Var((*targetValue)(&a.Cluster), "target", "for releases: a cluster that a worker reaches, in place of a context or beside one")
	flags.StringVar(&a.Cluster.Tenant, "tenant", "", "for an admin: the tenant whose targets are meant (default: your own)")
	_ = root.RegisterFlagCompletionFunc("target", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), CompletionTimeout)
		defer cancel()
		targets, _ := a.Targets(ctx)
		return slices.Sorted(maps.Keys(targets)), cobra.ShellCompDirectiveNoFileComp
	})
}

// RefuseTargets is for a command that knows none, and would otherwise act on the current context or the user's own tenant.
func (f ClusterFlags) RefuseTargets(cmd *cobra.Command) error {
	if len(f.Targets) == 0 && f.Tenant == "" {
		return nil
	}
	flag := "--target"
	if len(f.Targets) == 0 {
		flag = "--tenant"
	}
	return fmt.Errorf("`%s` takes no %s; see `%[1]s --help`", cmd.CommandPath(), flag)
}

// Named returns the clusters of --context and --target, with the first that was named first.
func (f ClusterFlags) Named() []stackfile.Cluster {
	var contexts, targets []stackfile.Cluster
	for _, name := range f.Contexts {
		contexts = append(contexts, stackfile.Cluster{Context: name})
	}
	for _, name := range f.Targets {
		targets = append(targets, stackfile.Cluster{Context: name, Target: true})
	}
	if f.targetFirst {
		return append(targets, contexts...)
	}
	return append(contexts, targets...)
}

// FlagsOf gives the flags that name clusters.
func FlagsOf(clusters ...stackfile.Cluster) string {
	var words []string
	for _, c := range clusters {
		words = append(words, "--"+c.Kind(), prose.ShellWord(c.Context))
	}
	return strings.Join(words, " ")
}

// FlagFor gives the flag that names a cluster. A ledger does not say which kind one is, so one that the deployment lacks
// is taken to be like the first.
func FlagFor(d *deploy.Deployment, name string) string {
	i := max(0, slices.IndexFunc(d.Clusters, func(c *deploy.Cluster) bool { return c.Name == name }))
	return FlagsOf(stackfile.Cluster{Context: name, Target: i < len(d.Clusters) && d.Clusters[i].IsTarget()})
}

func (a *Env) namedFleet(kubeconfig *api.Config) (*stackfile.File, error) {
	f := a.Cluster
	if len(f.Contexts) > 0 {
		if a.badKubeconfig != nil {
			return nil, a.badKubeconfig
		} else if _, err := FleetOf(f.Contexts, kubeconfig); err != nil {
			return nil, err
		}
	}
	for i, name := range f.Targets {
		if slices.Contains(f.Targets[:i], name) {
			return nil, fmt.Errorf("--target %s is given twice", name)
		} else if slices.Contains(f.Contexts, name) {
			return nil, fmt.Errorf("%s is given as a context and as a target, and a name can be only one; leave one out", name)
		}
	}
	return stackfile.OneWave(f.Named()), nil
}

// NotDialled refuses what needs a cluster's own credentials.
func NotDialled(target string) error {
	return fmt.Errorf("%s is a target, and this needs the cluster's own credentials; run it with --context, where those are", target)
}

// Queue returns the way to the targets of the hub that the user has logged in to. It sends no request.
func (a *Env) Queue() (*queue.Client, error) {
	if a.queue == nil {
		hub, err := ConfiguredHub()
		if err != nil {
			return nil, err
		}
		a.queue = queue.NewClient(hub.InTenant(a.Cluster.Tenant))
	}
	return a.queue, nil
}

// ShareHub takes another run's connections to the hub, if it has any.
func (a *Env) ShareHub(other *Env) { a.queue = other.queue }

// Targets returns, by name, those of the hub that are clusters.
func (a *Env) Targets(ctx context.Context) (map[string]stackfile.Target, error) {
	hub, err := a.Queue()
	if err != nil {
		return nil, err
	}
	all, err := hub.Targets(ctx)
	targets := make(map[string]stackfile.Target, len(all))
	for _, t := range all {
		if t.Kubernetes {
			targets[t.Name] = stackfile.Target{Labels: t.Labels, TakesReleases: t.TakesReleases}
		}
	}
	return targets, err
}

// Open returns one cluster of a file, whether it is a context or a target. It sends no request.
func (a *Env) Open(kubeconfig *api.Config, c stackfile.Cluster) (*deploy.Cluster, error) {
	if !c.Target {
		config, err := a.Cluster.ConfigFor(kubeconfig, c)
		if err != nil {
			return nil, err
		}
		return deploy.Connect(c.Context, config)
	}
	if a.Cluster.as != "" || len(a.Cluster.asGroups) > 0 {
		return nil, errors.New("a worker acts as itself, so --as and --as-group cannot apply to a target; leave them out")
	}
	hub, err := a.Queue()
	if err != nil {
		return nil, err
	}
	return deploy.Target(c.Context, hub), nil
}
