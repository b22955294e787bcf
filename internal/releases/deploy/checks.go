package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// checksCanRun finds a missing credential before a wave has changed, and would
// have to be reverted for it.
func (f *fleet) checksCanRun(waves []releases.Wave) error {
	for _, wave := range waves {
		for _, check := range f.file.Checks[wave.Name][:len(wave.Checks)] {
			if err := probe.CheckEnvironment(check.Probe); err != nil {
				return fmt.Errorf("%s: check %s of wave %s: %w", f.file.Path, check.Name, wave.Name, err)
			}
		}
	}
	return nil
}

// checks binds the file's checks to the clusters.
func (f *fleet) checks() map[string][]rollout.Check {
	index, members := map[string]int{}, map[string][]*slot{}
	for i, c := range f.file.Clusters {
		index[c.Context] = i
	}
	for i, m := range f.members {
		members[f.places[i].Cluster] = append(members[f.places[i].Cluster], m)
	}
	checks := map[string][]rollout.Check{}
	for wave, own := range f.file.Checks {
		for _, check := range own {
			checks[wave] = append(checks[wave], f.bind(check, wave, index, members))
		}
	}
	return checks
}

func (f *fleet) bind(check stackfile.Check, wave string, index map[string]int, members map[string][]*slot) rollout.Check {
	vars := func(name string) probe.Vars {
		vars := probe.Vars{"release": f.Name, "namespace": f.Namespace, "wave": wave, "context": name}
		for key, value := range f.file.Clusters[index[name]].Labels {
			vars["labels."+key] = value
		}
		for key, value := range f.file.Clusters[index[name]].Vars {
			vars["vars."+key] = value
		}
		return vars
	}
	if command, ok := check.Probe.(probe.Command); ok && f.Rollout.CheckEnv != nil {
		command.Env = f.Rollout.CheckEnv
		check.Probe = command
	}
	return rollout.Check{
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
				return members[name][0].Expect(ctx, expected, check.Timeout)
			}
			bounded, cancel := context.WithTimeoutCause(ctx, check.Timeout, fmt.Errorf("timed out after %s", check.Timeout))
			defer cancel()
			run := check.Probe
			if command, ok := run.(probe.Command); ok && f.Clusters[index[name]].IsTarget() {
				// A kubectl must not pass the check by looking at another cluster.
				command.Env = []string{"KUBECONFIG=" + os.DevNull, "LOCKSTEP_TARGET=" + name}
				run = command
			}
			err := run.Run(bounded, vars(name))
			for _, m := range members[name] {
				if err = m.Hide(ctx, err); errors.Is(err, releases.ErrUnavailable) {
					break
				}
			}
			return err
		},
	}
}
