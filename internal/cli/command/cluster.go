package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const CompletionTimeout = 2 * time.Second

type ClusterFlags struct {
	Kubeconfig, Namespace, as, Fleet string
	// HelmContext keeps a pipeline that was written for Helm on its cluster.
	HelmContext string
	// DefaultIsTarget makes that the name of a target, for a stack's file that lists no cluster.
	DefaultIsTarget    bool
	Contexts, asGroups []string
	// Targets are clusters that workers reach, in the hub's Tenant. targetFirst is set if one was named before any context.
	Targets     []string
	Tenant      string
	targetFirst bool
	// Loaded spares the runs on a fleet's clusters reading the kubeconfig again.
	Loaded *api.Config
}

func (a *Env) AddClusterFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&a.Cluster.Namespace, "namespace", "n", "",
		"namespace (default: the context's, or for the hub's leases $LOCKSTEP_NAMESPACE)")
	flags.StringVar(&a.Cluster.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, or ~/.kube/config)")
	flags.StringArrayVar(&a.Cluster.Contexts, "context", nil,
		"kubeconfig context (default: the current one); several make a fleet, whose home is the first")
	a.addTargetFlags(root)
	flags.StringVar(&a.Cluster.Fleet, "fleet", "", "file that names a fleet's clusters and waves")
	_ = root.MarkPersistentFlagFilename("fleet", "yaml", "yml", "json")
	flags.StringVar(&a.Cluster.HelmContext, "kube-context", os.Getenv("HELM_KUBECONTEXT"), "")
	_ = flags.MarkHidden("kube-context")
	flags.StringVar(&a.Cluster.as, "as", "", "user to impersonate")
	flags.StringArrayVar(&a.Cluster.asGroups, "as-group", nil, "group to impersonate (repeatable)")
	_ = root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.Cluster.Loader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

// Context is the first that was named, or empty for the current one.
func (f ClusterFlags) Context() string {
	if len(f.Contexts) > 0 {
		return f.Contexts[0]
	}
	return f.HelmContext
}

// Loader reads the kubeconfig for the context that the flags select.
func (f ClusterFlags) Loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.Context()}
	overrides.AuthInfo.Impersonate, overrides.AuthInfo.ImpersonateGroups = f.as, f.asGroups
	if f.Loaded != nil {
		return clientcmd.NewNonInteractiveClientConfig(*f.Loaded, f.Context(), overrides, rules)
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Typed gives the flags that lead another command to the same cluster.
func (f ClusterFlags) Typed() Reach {
	if len(f.Targets) > 0 {
		return f.Naming(FlagsOf(f.Named()[0]))
	} else if f.Context() == "" {
		return f.Naming("")
	}
	return f.Naming("--context " + prose.ShellWord(f.Context()))
}

// Naming adds to the flags that name some clusters those that give access to them.
func (f ClusterFlags) Naming(clusters string) Reach {
	var access []string
	if f.Kubeconfig != "" {
		access = append(access, "--kubeconfig", prose.ShellWord(f.Kubeconfig))
	}
	if f.as != "" {
		access = append(access, "--as", prose.ShellWord(f.as))
	}
	for _, group := range f.asGroups {
		access = append(access, "--as-group", prose.ShellWord(group))
	}
	if f.Tenant != "" {
		access = append(access, "--tenant", prose.ShellWord(f.Tenant))
	}
	return Reach{Clusters: clusters, Access: strings.Join(access, " ")}
}

func (f ClusterFlags) IsFleet() bool { return f.Fleet != "" || len(f.Contexts)+len(f.Targets) > 1 }

func (f ClusterFlags) GivenNamespace() string {
	return cmp.Or(f.Namespace, os.Getenv("HELM_NAMESPACE"))
}

func (f ClusterFlags) ChosenNamespace() (string, error) {
	if namespace := f.GivenNamespace(); namespace != "" {
		return namespace, nil
	} else if len(f.Targets) > 0 {
		return "default", nil
	}
	namespace, _, err := f.Loader().Namespace()
	return namespace, err
}

var ErrNoCluster = errors.New("no cluster is configured; set KUBECONFIG, pass --kubeconfig, or start one with `lockstep sandbox up`")

// NoCluster is ErrNoCluster, with the other way to a cluster if the command has it.
func (a *Env) NoCluster() error {
	if a.TakesTargets {
		return fmt.Errorf("%w. For a cluster that a worker reaches, pass --target NAME", ErrNoCluster)
	}
	return ErrNoCluster
}

// Connect returns the way to the cluster that the flags select, and the namespace.
func (a *Env) Connect() (_ *rest.Config, namespace string, _ error) {
	if len(a.Cluster.Targets) > 0 {
		return nil, "", NotDialled(a.Cluster.Targets[0])
	}
	config, err := a.Cluster.Loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", a.NoCluster()
	} else if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace, err = a.Cluster.ChosenNamespace()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.UserAgent = UserAgent()
	return config, namespace, nil
}

// ReadKubeconfig returns all the contexts.
func (f ClusterFlags) ReadKubeconfig() (*api.Config, error) {
	kubeconfig, err := f.Loader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return &kubeconfig, nil
}

// KubeconfigIfNeeded is ReadKubeconfig for a caller that passes the result to ReadFleet or ReadStack.
// They return its error, unless all the clusters are targets.
func (a *Env) KubeconfigIfNeeded() *api.Config {
	kubeconfig, err := a.Cluster.ReadKubeconfig()
	a.badKubeconfig = err
	return cmp.Or(kubeconfig, api.NewConfig())
}

// For returns the flags that select one cluster of a file, given the kubeconfig that has been read.
func (f ClusterFlags) For(kubeconfig *api.Config, c stackfile.Cluster) ClusterFlags {
	f.Contexts, f.Targets, f.Loaded = []string{c.Context}, nil, c.KubeconfigOr(kubeconfig)
	if c.Target {
		f.Contexts, f.Targets = nil, f.Contexts
	}
	return f
}

// ConfigFor returns the way to one cluster of a file.
func (f ClusterFlags) ConfigFor(kubeconfig *api.Config, c stackfile.Cluster) (*rest.Config, error) {
	if c.Target {
		return nil, NotDialled(c.Context)
	}
	f = f.For(kubeconfig, c)
	config, err := f.Loader().ClientConfig()
	if err != nil {
		return nil, err
	}
	config.UserAgent = UserAgent()
	return config, nil
}

var UserAgent = sync.OnceValue(func() string { return "lockstep/" + BuildVersion().Version })

func Actor() string {
	if name := os.Getenv("LOCKSTEP_ACTOR"); name != "" {
		return name
	}
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(name, "unknown") + "@" + cmp.Or(host, "unknown")
}

// ReadFleet returns the fleet file, or one that stands for the --context and --target flags.
// A nil kubeconfig accepts any context.
func (a *Env) ReadFleet(kubeconfig *api.Config) (*stackfile.File, error) {
	switch named := a.Cluster.Named(); {
	case a.Cluster.Fleet != "":
		file, err := a.readFile(cmp.Or(a.running, context.Background()), a.Cluster.Fleet, kubeconfig, false)
		if err == nil && !file.Unlisted && len(named) > 0 {
			return nil, fmt.Errorf("--fleet and --%s both name the clusters; give one of them", named[0].Kind())
		}
		return file, err
	case len(named) > 0:
		return a.namedFleet(kubeconfig)
	case a.badKubeconfig != nil:
		return nil, a.badKubeconfig
	}
	context := cmp.Or(a.Cluster.HelmContext, kubeconfig.CurrentContext)
	if context == "" {
		return nil, errors.New("no cluster is chosen; pass --fleet, --context or --target")
	}
	return FleetOf([]string{context}, kubeconfig)
}

// ReadStack reads a file that has releases. Unless needSources is set, their files and credentials may be missing.
// A nil kubeconfig accepts any context, and leaves it to the caller to pick those of --context from a file's own.
func (a *Env) ReadStack(ctx context.Context, path string, kubeconfig *api.Config, needSources bool) (*stackfile.File, error) {
	if a.Cluster.Fleet != "" {
		return nil, errors.New("a stack's file names its own clusters; leave out --fleet, or name a release")
	}
	file, err := a.readFile(ctx, path, kubeconfig, needSources)
	named := a.Cluster.Named()
	switch {
	case err != nil:
		return nil, err
	case file.Stack == nil:
		return nil, fmt.Errorf(`%s is not a stack: it has no "name" and "releases"; add them, or name a release and pass it as --fleet`, path)
	case kubeconfig == nil || file.Unlisted || len(named) == 0:
		return file, nil
	}
	flags := func(clusters []stackfile.Cluster) sets.Set[string] {
		all := sets.New[string]()
		for _, c := range clusters {
			all.Insert(FlagsOf(c))
		}
		return all
	}
	if !flags(file.Clusters).Equal(flags(named)) {
		return nil, fmt.Errorf("%s lists its clusters, and a stack acts on all of them; leave out --%s", path, named[0].Kind())
	}
	return file, nil
}

func (a *Env) readFile(ctx context.Context, path string, kubeconfig *api.Config, needSources bool) (*stackfile.File, error) {
	o := stackfile.Options{
		Contexts: contextsOf(kubeconfig), BadKubeconfig: a.badKubeconfig, WithoutSources: !needSources, Getenv: os.Getenv,
		ChosenTargets: a.Cluster.Targets, Targets: a.Targets, Offline: kubeconfig == nil,
		Warn: func(warning string) { a.Log.Line(term.Yellow, "Warning: %s", warning) },
	}
	named, err := a.namedFleet(kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, c := range named.Clusters {
		o.Chosen = append(o.Chosen, c.Context)
	}
	available := kubeconfig
	if kubeconfig == nil {
		// A command that needs no cluster still finds a file's clusters in a kubeconfig, if there is a sound one.
		read, _ := a.Cluster.ReadKubeconfig()
		available = cmp.Or(read, api.NewConfig())
		o.Known, o.Partial = contextsOf(available), len(o.Chosen) > 0
	}
	if current := cmp.Or(a.Cluster.HelmContext, available.CurrentContext); len(o.Chosen) == 0 && current != "" {
		o.Chosen = []string{current}
	}
	if a.Cluster.DefaultIsTarget {
		o.ChosenTargets = o.Chosen
	}
	o.Dial = func(context string) (*rest.Config, error) {
		return a.Cluster.ConfigFor(available, stackfile.Cluster{Context: context})
	}
	file, err := o.Read(ctx, path)
	switch {
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), err)
	case !file.Unlisted || kubeconfig == nil || len(named.Clusters) > 0 || a.Cluster.DefaultIsTarget:
		return file, nil
	case len(o.Chosen) == 0:
		return nil, a.NoCluster()
	}
	if _, err := FleetOf(o.Chosen, kubeconfig); err != nil {
		return nil, err
	}
	return file, nil
}

func contextsOf(kubeconfig *api.Config) []string {
	if kubeconfig == nil {
		return nil
	}
	return append([]string{}, slices.Sorted(maps.Keys(kubeconfig.Contexts))...)
}

// FleetOf returns a fleet of one wave.
func FleetOf(contexts []string, kubeconfig *api.Config) (*stackfile.File, error) {
	known := contextsOf(kubeconfig)
	var clusters []stackfile.Cluster
	for i, context := range contexts {
		if _, found := slices.BinarySearch(known, context); known != nil && !found {
			return nil, fmt.Errorf("the kubeconfig has no context %.200q; see `kubectl config get-contexts`", context)
		} else if slices.Contains(contexts[:i], context) {
			return nil, fmt.Errorf("--context %s is given twice", context)
		}
		clusters = append(clusters, stackfile.Cluster{Context: context})
	}
	return stackfile.OneWave(clusters), nil
}
