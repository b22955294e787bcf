package units

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge/cluster"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge/oci"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge/tofu"
	"github.com/lockstep-fleet/lockstep/worker"
)

// bridgeFlags say which targets a worker has.
type bridgeFlags struct {
	lockTTL, grace, settle time.Duration
	badSettle              error
	allContexts            bool
	registries             map[string]string
	tofu                   tofu.Bridge
	checks                 bridge.Checks
}

func (f *bridgeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.DurationVar(&f.lockTTL, "lock-ttl", deploy.DefaultLockTTL, "how long a release's lock outlives this process if it dies")
	flags.DurationVar(&f.grace, "grace", deploy.DefaultGrace, "how long a pod may be unable to start before an apply fails")
	f.badSettle = command.AddSettle(flags, &f.settle)
	flags.BoolVar(&f.allContexts, "all-contexts", false, "offer every context of the kubeconfig as a target, not only the current one")
	flags.StringToStringVar(&f.registries, "oci", nil, "add a target that publishes to a registry, as NAME=REGISTRY/PATH (repeatable)")
	flags.StringArrayVar(&f.tofu.Targets, "tofu", nil, "add a target of this name that runs OpenTofu (repeatable)")
	flags.StringArrayVar((*[]string)(&f.checks.Allowed), "allow-check", nil,
		"let the checks of rollouts use this origin, program, CA file or env.NAME (repeatable)")
	flags.StringVar(&f.tofu.Dir, "state-dir", "", "where OpenTofu works (default: in the user's cache)")
}

// bridges returns the bridges that have a target, which may be none. It sends no request.
func (u *commands) bridges(name string, f *bridgeFlags) ([]worker.BridgeWorker, error) {
	if f.lockTTL < time.Second || f.lockTTL > time.Hour {
		return nil, errors.New("--lock-ttl must be from 1s to 1h")
	} else if f.grace <= 0 {
		return nil, errors.New("--grace must be above zero")
	} else if f.badSettle != nil {
		return nil, f.badSettle
	} else if err := f.checks.Allowed.Validate(); err != nil {
		return nil, fmt.Errorf("--allow-check: %w", err)
	}
	var bridges []worker.BridgeWorker
	clusters, err := u.clusterTargets(name, f.allContexts)
	if err != nil {
		return nil, err
	} else if len(clusters) > 0 {
		bridges = append(bridges, &cluster.Bridge{Targets: clusters, Actor: "worker " + name, Checks: f.checks,
			LockTTL: f.lockTTL, Grace: f.grace, Settle: f.settle, Abandon: u.Abandon})
	}
	if len(f.registries) > 0 {
		publisher, err := oci.New(f.registries)
		if err != nil {
			return nil, fmt.Errorf("--oci: %w", err)
		}
		publisher.Checks, bridges = f.checks, append(bridges, publisher)
	}
	if len(f.tofu.Targets) > 0 {
		cache, err := os.UserCacheDir()
		if err != nil && f.tofu.Dir == "" {
			return nil, errors.New("--tofu needs --state-dir, as this user has no cache folder")
		}
		f.tofu.Checks = f.checks
		f.tofu.Dir, bridges = cmp.Or(f.tofu.Dir, filepath.Join(cache, "lockstep", "tofu")), append(bridges, &f.tofu)
	}
	return bridges, nil
}

// clusterTargets has a target for each context that is named, or else the current one. In a pod with none, it has its own cluster.
func (u *commands) clusterTargets(name string, all bool) (map[string]cluster.Target, error) {
	config, err := u.Cluster.Loader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	contexts := u.Cluster.Contexts
	switch current := cmp.Or(u.Cluster.HelmContext, config.CurrentContext); {
	case all && len(contexts) > 0:
		return nil, errors.New("pass either --context or --all-contexts")
	case all:
		contexts = slices.Sorted(maps.Keys(config.Contexts))
	case len(contexts) == 0 && current != "":
		contexts = []string{current}
	}
	loaders := map[string]clientcmd.ClientConfig{}
	for _, context := range contexts {
		if config.Contexts[context] == nil {
			return nil, fmt.Errorf("the kubeconfig has no context %q; see `kubectl config get-contexts`", context)
		}
		one := u.Cluster
		one.Contexts, one.Loaded = []string{context}, &config
		loaders[context] = one.Loader()
	}
	if own := u.Cluster.Loader(); len(contexts)+len(config.Contexts) == 0 {
		if _, err := own.ClientConfig(); err == nil {
			loaders[name] = own
		}
	}

	targets := map[string]cluster.Target{}
	for name, loader := range loaders {
		// A context that is broken fails its own operations, not the worker.
		target := cluster.Target{Namespace: u.Cluster.Namespace, Connect: sync.OnceValues(func() (*deploy.Cluster, error) {
			config, err := loader.ClientConfig()
			if err != nil {
				return nil, fmt.Errorf("read the worker's kubeconfig: %w", err)
			}
			config.UserAgent = command.UserAgent()
			return deploy.Connect("", config)
		})}
		if target.Namespace == "" {
			target.Namespace, _, _ = loader.Namespace()
		}
		targets[name] = target
	}
	return targets, nil
}
