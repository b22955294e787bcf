package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/lockstep-fleet/lockstep/internal/fleet"
	"github.com/lockstep-fleet/lockstep/internal/fleetfile"
	"github.com/lockstep-fleet/lockstep/internal/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/probe"
)

// checks binds the file's checks to the clusters. Each of the file's waves has an
// entry, so that a check can be taken out of a halted rollout.
func (fl *fleetRelease) checks() map[string][]fleet.Check {
	if fl.file.Path == "" {
		return nil
	}
	index := map[string]int{}
	for i, c := range fl.file.Clusters {
		index[c.Context] = i
	}
	checks := map[string][]fleet.Check{}
	for _, wave := range fl.file.Waves {
		checks[wave.Name] = nil
		for _, check := range wave.Checks {
			checks[wave.Name] = append(checks[wave.Name], fl.bind(check, wave.Name, index))
		}
	}
	return checks
}

func (fl *fleetRelease) bind(check fleetfile.Check, wave string, index map[string]int) fleet.Check {
	vars := func(name string) probe.Vars {
		vars := probe.Vars{"release": fl.name, "namespace": fl.namespace, "wave": wave, "context": name}
		for key, value := range fl.file.Clusters[index[name]].Labels {
			vars["labels."+key] = value
		}
		return vars
	}
	if command, ok := check.Probe.(probe.Command); ok && fl.cluster.kubeconfig != "" {
		// It runs in the fleet file's folder.
		command.Env = []string{"KUBECONFIG=" + absolute(fl.cluster.kubeconfig)}
		check.Probe = command
	}
	return fleet.Check{
		Name: check.Name, Interval: check.Interval, FailureLimit: check.FailureLimit,
		Key: func(name string) string {
			if check.CEL != nil {
				return name
			}
			return check.Probe.Key(vars(name))
		},
		Run: func(ctx context.Context, name string) error {
			ctx, cancel := context.WithTimeoutCause(ctx, check.Timeout, fmt.Errorf("timed out after %s", check.Timeout))
			defer cancel()
			if check.CEL != nil {
				return fl.members[index[name]].Expect(ctx, health.Expectation(*check.CEL))
			}
			return check.Probe.Run(ctx, vars(name))
		},
	}
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
