package releases

import (
	"context"
	"reflect"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// An Opener opens stacks' files for a command that runs for long, with the flags that say how a change is carried out.
type Opener struct {
	commands
	flags changeFlags
	// clusters are kept for their connections, for as long as the kubeconfig stays the same.
	clusters   map[string]*deploy.Cluster
	kubeconfig *api.Config
}

// NewOpener adds its flags to cmd, and sets its PreRunE.
func NewOpener(env *command.Env, cmd *cobra.Command) *Opener {
	o := &Opener{commands: commands{Env: env, stack: stackFlags{cmd: cmd}}}
	o.flags.Atomic = true
	o.flags.addPace(cmd)
	return o
}

// Options are those of each deployment.
func (o *Opener) Options() deploy.Options { return o.flags.Options }

// Open reads the kubeconfig anew. Shown is the file's path for a person who has the repository. It is not safe for concurrent use.
// Unlisted, if set, is the cluster of a file that lists none.
func (o *Opener) Open(ctx context.Context, path, shown string, needSources bool, unlisted *stackfile.Cluster) (*deploy.Deployment, error) {
	a := commands{Env: new(*o.Env), stack: o.stack}
	kubeconfig := a.KubeconfigIfNeeded()
	if unlisted != nil {
		a.Cluster.Contexts, a.Cluster.Targets, a.Cluster.HelmContext = nil, nil, unlisted.Context
		a.Cluster.DefaultIsTarget = unlisted.Target
	}
	a.stack.path = path
	file, err := a.readStack(ctx, kubeconfig, needSources)
	if err != nil {
		return nil, err
	}
	// Advice is for people, who have their own kubeconfig and checkout.
	named := *file
	named.Path = shown
	d, err := a.onStack(kubeconfig, &named, &o.flags)
	if err != nil {
		return nil, err
	}
	o.ShareHub(a.Env)
	ofMember := d.Stack.Wording
	d.File, d.Options.Wording = file, command.ForCommits(d.Options.Wording)
	d.Stack.Wording = func(cluster string) remedy.Wording { return command.ForCommits(ofMember(cluster)) }
	if !reflect.DeepEqual(kubeconfig, o.kubeconfig) {
		o.kubeconfig, o.clusters = kubeconfig, map[string]*deploy.Cluster{}
	}
	for i, c := range file.Clusters {
		if c.Target || c.Kubeconfig != nil {
			continue
		}
		if known := o.clusters[c.Context]; known != nil {
			d.Clusters[i] = known.Renewed()
		} else {
			o.clusters[c.Context] = d.Clusters[i]
		}
	}
	return d, nil
}
