// Package checks binds the checks of a rollout's waves to its clusters. They come from a file, or from what a ledger has
// kept of one for a process that lacks it.
//
// Whoever can write a ledger must gain nothing on that process's machine. So those checks have the rule of a unit rollout's,
// which is [probe.Allowed.Bind]: a worker sends their requests, and only where its owner allows that.
//
// It may import member, stackfile and what they may.
package checks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// Fleet is a release or a stack, in its clusters.
type Fleet struct {
	Name, Namespace string
	// Members go by the names of their clusters.
	Members map[string][]member.Member
	// Env is added to the environment of commands.
	Env []string
}

// CanRun finds a missing credential before a wave has changed, and would have to be reverted for it.
func CanRun(file *stackfile.File, waves []releases.Wave) error {
	for _, wave := range waves {
		for _, check := range file.Checks[wave.Name][:len(wave.Checks)] {
			if err := probe.CheckEnvironment(check.Probe); err != nil {
				return fmt.Errorf("%s: check %s of wave %s: %w", file.Path, check.Name, wave.Name, err)
			}
		}
	}
	return nil
}

// FromFile gives a file's checks by their waves. They are the caller's own, and so run in this process, with all that it may do.
func (f Fleet) FromFile(file *stackfile.File) map[string][]releases.Check {
	clusters := map[string]stackfile.Cluster{}
	for _, c := range file.Clusters {
		clusters[c.Context] = c
	}
	checks := map[string][]releases.Check{}
	for wave, own := range file.Checks {
		for _, check := range own {
			checks[wave] = append(checks[wave], f.bind(check, wave, clusters))
		}
	}
	return checks
}

func (f Fleet) bind(check stackfile.Check, wave string, clusters map[string]stackfile.Cluster) releases.Check {
	vars := func(name string) probe.Vars { return f.vars(wave, name, varsOf(clusters[name])) }
	if command, ok := check.Probe.(probe.Command); ok && f.Env != nil {
		command.Env = f.Env
		check.Probe = command
	}
	return releases.Check{
		Name: check.Name, Interval: check.Interval, FailureLimit: check.FailureLimit,
		Key: func(name string) string {
			if check.CEL != nil {
				return name
			}
			return check.Probe.Key(vars(name))
		},
		Run: func(ctx context.Context, name string) error {
			if check.CEL != nil {
				expected := *check.CEL
				expected.Namespace = cmp.Or(expected.Namespace, f.Namespace)
				return f.Members[name][0].Expect(ctx, expected, check.Timeout)
			}
			bounded, cancel := context.WithTimeoutCause(ctx, check.Timeout, fmt.Errorf("timed out after %s", check.Timeout))
			defer cancel()
			run := check.Probe
			if command, ok := run.(probe.Command); ok && clusters[name].Target {
				// A kubectl must not pass the check by looking at another cluster.
				command.Env = []string{"KUBECONFIG=" + os.DevNull, "LOCKSTEP_TARGET=" + name}
				run = command
			}
			return member.Hide(ctx, f.Members[name], run.Run(bounded, vars(name)))
		},
	}
}

func (f Fleet) vars(wave, cluster string, own probe.Vars) probe.Vars {
	vars := probe.Vars{}
	maps.Copy(vars, own)
	maps.Copy(vars, probe.Vars{"release": f.Name, "namespace": f.Namespace, "wave": wave, "context": cluster})
	return vars
}

func varsOf(c stackfile.Cluster) probe.Vars {
	vars := probe.Vars{}
	for key, value := range c.Labels {
		vars["labels."+key] = value
	}
	for key, value := range c.Vars {
		vars["vars."+key] = value
	}
	return vars
}
