package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/doctor"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// examined is a cluster or a hub, with what the doctor found there.
type examined struct {
	Kind     string           `json:"kind"`
	Name     string           `json:"name,omitempty"`
	Findings []doctor.Finding `json:"findings"`

	look func(context.Context) []doctor.Finding
}

func doctorCommand(a *command.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check access, versions, webhooks and the hub",
		Long: `Check each chosen cluster: that it answers, your rights in the namespace, its
version, Lockstep's CRDs, and the webhooks and aggregated APIs that could block a
release. Check each hub: that it is ready, its version, and your access token.

It changes nothing, and gives the next step for whatever it finds. The exit status
is 1 if a check failed. Warnings, and having no hub, are not failures.`,
		Example: "  lockstep doctor\n  lockstep doctor -n shop --context east --context west -o json",
		Args:    command.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hub, noHub := login.Connect(os.Getenv, login.Path())
			all, err := clustersToExamine(a, !errors.Is(noHub, login.ErrNoHub))
			if err != nil {
				return err
			}
			all = append(all, hubsToExamine(hub, noHub)...)
			var group errgroup.Group
			group.SetLimit(rollout.DefaultParallel)
			for i, one := range all {
				if one.look != nil {
					group.Go(func() error { all[i].Findings = one.look(cmd.Context()); return nil })
				}
			}
			_ = group.Wait()
			if cmd.Context().Err() != nil {
				return context.Cause(cmd.Context())
			}
			return printExamined(a, all)
		},
	}
}

func clustersToExamine(a *command.Env, hasHub bool) (all []examined, _ error) {
	kubeconfig, err := a.Cluster.Loader().RawConfig()
	if err != nil && a.Cluster.Fleet == "" && len(a.Cluster.Targets) == 0 {
		return []examined{{Kind: "cluster", Findings: doctor.BadKubeconfig(err)}}, nil
	} else if !a.Cluster.IsFleet() && len(a.Cluster.Targets) == 0 {
		name := cmp.Or(cmp.Or(a.Cluster.Contexts...), a.Cluster.HelmContext, kubeconfig.CurrentContext)
		return []examined{clusterToExamine(name, a.Cluster, hasHub)}, nil
	}
	file, err := a.ReadFleet(a.KubeconfigIfNeeded())
	if err != nil {
		return nil, err
	}
	hub, noHub := a.Queue()
	var once sync.Once
	var targets []queue.Target
	for _, member := range file.Clusters {
		if !member.Target {
			all = append(all, clusterToExamine(member.Context, a.Cluster.For(&kubeconfig, member), hasHub))
			continue
		}
		all = append(all, examined{Kind: "target", Name: member.Context, look: func(ctx context.Context) []doctor.Finding {
			once.Do(func() {
				if noHub == nil {
					targets, noHub = hub.Targets(ctx)
				}
			})
			return []doctor.Finding{examineTarget(member.Context, targets, noHub)}
		}})
	}
	return all, nil
}

// examineTarget has only the hub's word, as the cluster's own checks need its credentials.
func examineTarget(name string, all []queue.Target, err error) doctor.Finding {
	failed := func(next, format string, args ...any) doctor.Finding {
		return doctor.Finding{Check: "worker", Result: doctor.Failed, Message: fmt.Sprintf(format, args...), Next: next}
	}
	switch i := slices.IndexFunc(all, func(t queue.Target) bool { return t.Name == name && t.Kubernetes }); {
	case err != nil:
		return failed("See the hub's findings.", "The hub's targets cannot be listed: %v", err)
	case i < 0:
		return failed("See `lockstep target list`.", "The hub has no such cluster on which you have a right to releases")
	case !all[i].Online:
		return failed("Start it, or see its log.", "Worker %s is offline", all[i].Worker)
	case !all[i].TakesReleases || all[i].Protocol < deploy.Protocol:
		return failed("Upgrade it, and run it without --releases=false.", "Worker %s does not take releases", all[i].Worker)
	default:
		return doctor.Finding{Check: "worker", Result: doctor.OK, Message: "Worker " + all[i].Worker + " is online, and takes releases"}
	}
}

func clusterToExamine(name string, flags command.ClusterFlags, hasHub bool) examined {
	return examined{Kind: "cluster", Name: name, look: func(ctx context.Context) []doctor.Finding {
		config, err := flags.Loader().ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return doctor.NoCluster(hasHub)
		} else if err != nil {
			return doctor.BadKubeconfig(err)
		}
		namespace, err := flags.ChosenNamespace()
		if err != nil {
			return doctor.BadKubeconfig(err)
		}
		config.UserAgent = command.UserAgent()
		return doctor.Cluster(ctx, config, namespace, time.Now())
	}}
}

func hubsToExamine(c login.Connection, err error) (all []examined) {
	if err != nil {
		return []examined{{Kind: "hub", Findings: doctor.NoHub(err)}}
	}
	for _, address := range c.Hubs {
		all = append(all, examined{Kind: "hub", Name: address, look: func(ctx context.Context) []doctor.Finding {
			return doctor.Hub(ctx, c, address, command.BuildVersion().Version, time.Now())
		}})
	}
	return all
}

func printExamined(a *command.Env, all []examined) (err error) {
	counts := map[doctor.Result]int{}
	for _, one := range all {
		for _, f := range one.Findings {
			counts[f.Result]++
		}
	}
	if counts[doctor.Failed] > 0 {
		err = fmt.Errorf("%s failed", prose.Plural(counts[doctor.Failed], "check"))
	}
	if a.WantsJSON() {
		a.PrintJSON(struct {
			Examined []examined `json:"examined"`
			command.Failure
		}{all, command.FailureOf(err)})
		return err
	}
	styles := map[doctor.Result]term.Style{doctor.Warning: term.Yellow, doctor.Failed: term.Red}
	for _, one := range all {
		a.Out.Line(term.Bold, "%s", strings.TrimSuffix(one.Kind+" "+one.Name, " "))
		for _, f := range one.Findings {
			a.Out.Line(styles[f.Result], "  %-8s %-9s %s", f.Result, f.Check, f.Message)
			if f.Next != "" {
				a.Out.Line(term.Plain, "  %-18s Next: %s", "", f.Next)
			}
		}
	}
	if err == nil {
		a.Out.Line(term.Green, "Nothing failed; %s.", prose.Plural(counts[doctor.Warning], "warning"))
	}
	return err
}
