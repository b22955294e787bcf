package releases

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxNamedBy bounds what each revision's record keeps of the command line.
const maxNamedBy = 300

// open returns the named release on the clusters that the flags select, with its printer. It sends no request.
func (a *commands) open(name string, f *changeFlags) (*deploy.Deployment, *view.Printer, error) {
	if a.stack.cmd != nil || a.Cluster.IsFleet() && a.Only == nil {
		return a.openFleet(name, f)
	}
	if err := release.ValidateName(name); err != nil {
		return nil, nil, err
	}
	cluster, namespace, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	d := &deploy.Deployment{Name: name, Namespace: namespace, Clusters: []*deploy.Cluster{cluster}, Options: a.options(f, a.Cluster.Typed())}
	return d, f.printer(a.Env, d), nil
}

func (a *commands) connect() (_ *deploy.Cluster, namespace string, _ error) {
	if len(a.Cluster.Targets) > 0 {
		cluster, err := a.Open(nil, stackfile.Cluster{Context: a.Cluster.Targets[0], Target: true})
		return cluster, cmp.Or(a.Cluster.GivenNamespace(), "default"), err
	}
	config, namespace, err := a.Connect()
	if err != nil {
		return nil, "", err
	}
	cluster, err := deploy.Connect(a.Cluster.Context(), config)
	return cluster, namespace, err
}

func (a *commands) options(f *changeFlags, reach command.Reach) deploy.Options {
	o := f.Options
	o.Actor, o.Abandon, o.Wording, o.UserKey = command.Actor(), a.Abandon, reach.Wording(), command.PlanKey{}
	return o
}

// openFleet is open for a command that needs the home's ledger, even if it is given only one cluster.
func (a *commands) openFleet(name string, f *changeFlags) (*deploy.Deployment, *view.Printer, error) {
	if a.stack.cmd != nil {
		return a.openStack(f, false)
	}
	if err := release.ValidateName(name); err != nil {
		return nil, nil, err
	}
	kubeconfig := a.KubeconfigIfNeeded()
	file, err := a.ReadFleet(kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	namespace, err := a.commonNamespace(kubeconfig, file)
	if err != nil {
		return nil, nil, err
	}
	d, err := a.onFleet(kubeconfig, file, namespace, name, f)
	return d, f.printer(a.Env, d), err
}

func (a *commands) onFleet(
	kubeconfig *api.Config, file *stackfile.File, namespace, name string, f *changeFlags,
) (*deploy.Deployment, error) {
	d := &deploy.Deployment{Name: name, Namespace: namespace, File: file, Rollout: f.rollout}
	d.Hub = func() (releases.Queue, error) { return a.Queue() }
	d.Rollout.NamedBy = namedBy(file)
	d.Options = a.options(f, a.Cluster.Naming(d.Rollout.NamedBy))
	// A check runs in the fleet file's folder.
	if path, err := filepath.Abs(a.Cluster.Kubeconfig); err == nil && a.Cluster.Kubeconfig != "" {
		d.Rollout.CheckEnv = []string{"KUBECONFIG=" + path}
	}
	for _, c := range file.Clusters {
		cluster, err := a.Open(kubeconfig, c)
		if err != nil {
			return nil, file.Fault(c, fmt.Sprintf("%s %s: %v", c.Kind(), c.Context, err))
		}
		d.Clusters = append(d.Clusters, cluster)
	}
	return d, nil
}

// commonNamespace does not let the contexts' defaults scatter a release.
func (a *commands) commonNamespace(kubeconfig *api.Config, file *stackfile.File) (string, error) {
	if namespace := a.Cluster.GivenNamespace(); namespace != "" {
		return namespace, nil
	}
	of := func(c stackfile.Cluster) string {
		if c.Target {
			return "default"
		}
		return cmp.Or(c.KubeconfigOr(kubeconfig).Contexts[c.Context].Namespace, "default")
	}
	home := file.Clusters[0]
	for _, c := range file.Clusters {
		if of(c) != of(home) {
			what := "contexts"
			if home.Target || c.Target {
				what = "clusters"
			}
			return "", fmt.Errorf("%s %s and %s have different namespaces, %s and %s; pass -n", what, home.Context, c.Context, of(home), of(c))
		}
	}
	return of(home), nil
}

// namedBy gives the flags that name a fleet.
func namedBy(file *stackfile.File) string {
	text, short := "--fleet "+prose.ShellWord(file.Path), "--fleet FILE"
	if file.Path == "" {
		text, short = command.FlagsOf(file.Clusters...), fmt.Sprintf("--%s … (all %d)", file.Clusters[0].Kind(), len(file.Clusters))
	}
	if len(text) > maxNamedBy {
		return short
	}
	return text
}

// completeRelease offers the installed releases for the first argument.
func (a *commands) completeRelease(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	if cluster, namespace, err := a.connect(); err == nil {
		ctx, cancel := context.WithTimeout(cmd.Context(), command.CompletionTimeout)
		defer cancel()
		releases, _, _ := cluster.List(ctx, deploy.Query{Namespace: namespace})
		for _, rel := range releases {
			names = append(names, rel.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
