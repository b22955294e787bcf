package units

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/inventory/reporting"
	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/agent"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge/cluster"
	"github.com/lockstep-fleet/lockstep/internal/units/function"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workers"
	"github.com/lockstep-fleet/lockstep/worker"
)

func onlineText(online bool) string { return map[bool]string{true: "online", false: "offline"}[online] }

func (u *commands) workerCommand() *cobra.Command {
	var c worker.Connector
	var f bridgeFlags
	var interval time.Duration
	var takesReleases bool
	cmd := command.Verb("worker NAME", "Deliver releases and units to the clusters that this machine can reach",
		"worker edge --context east\nworker infra --tofu cloud --oci registry=registry.example.com/config",
		func(ctx context.Context, args []string) (err error) {
			c.Name, c.Functions, c.Log = args[0], function.Builtins(), slog.New(slog.NewTextHandler(u.Log, nil))
			if u.Name != "" {
				return errors.New("a worker's tenant is that of its token, so it takes no --tenant")
			} else if c.Concurrency < 1 || c.Concurrency > command.MaxConcurrency {
				return fmt.Errorf("--concurrency must be from 1 to %d", command.MaxConcurrency)
			} else if err := command.CheckReportInterval(interval); err != nil {
				return err
			} else if c.Hub, err = u.HubConfig(); err != nil {
				return err
			} else if c.Bridges, err = u.bridges(c.Name, &f); err != nil {
				return err
			} else if len(c.Bridges) == 0 {
				c.Log.Warn("the worker has no target; give it a kubeconfig with a current context, --context, --oci or --tofu")
			}
			hub, err := hubclient.New(c.Hub.Hubs, c.Hub.Token, c.Hub.HTTP)
			if err != nil {
				return err
			}
			reporter := &reporting.Reporter{Hub: hub, Name: "worker " + c.Name, Interval: interval, Log: c.Log}
			if takesReleases {
				u.serveReleases(&c, reporter, f.checks.Allowed)
			}
			return runReporting(ctx, &c, reporter)
		})
	cmd.Long = `A worker dials the hub, and accepts no connection. It has a target for its current
context, or for each --context; in a pod, for its own cluster. Its token needs
worker.connect@NAME, and cluster.report@TARGET to tell the hub of a cluster's
releases. Of several with one name, one works and the others stand by.

It renders, decrypts and applies the releases of stacks and fleets that name its
clusters as targets, with its own credentials and SOPS keys.`
	f.add(cmd)
	command.AddReportInterval(cmd, &interval, "each cluster's releases")
	cmd.Flags().BoolVar(&takesReleases, "releases", true, "take releases and stacks on its clusters; with --releases=false, only units")
	cmd.Flags().DurationVar(&c.TTL, "ttl", worker.DefaultTTL, "how long its operations wait for it if it dies")
	cmd.Flags().IntVar(&c.Concurrency, "concurrency", worker.DefaultConcurrency, "operations at once, beside those that only settle")

	var patch catalog.MetaPatch
	update := command.Verb("update NAME", "Change a worker's labels", "", func(ctx context.Context, args []string) error {
		return u.Tell(ctx, "PATCH /workers/"+url.PathEscape(args[0]), patch, "Updated worker "+args[0])
	})
	addMeta(update, &patch)
	cmd.AddCommand(update, command.ListVerb(u.Tenant, "List workers", "/workers", "NAME STATE SINCE LABELS", func(w catalog.Worker) []string {
		return []string{w.Name, onlineText(w.Online), command.TimeText(w.Since), labelsText(w.Labels)}
	}), command.Verb("delete NAME", "Forget a worker that is gone, with its targets", "", func(ctx context.Context, args []string) error {
		return u.Tell(ctx, "DELETE /workers/"+url.PathEscape(args[0]), nil, "Deleted worker "+args[0])
	}))
	return cmd
}

func (u *commands) targetCommand() *cobra.Command {
	var r workers.TargetRequest
	var spaces *string
	update := command.Verb("update NAME", "Change a target's labels, parameters or spaces",
		"target update east --label region=eu --spaces 'prod*'", func(ctx context.Context, args []string) error {
			r.Name = args[0]
			if spaces != nil {
				r.Spaces = new(append([]string{}, strings.Fields(strings.ReplaceAll(*spaces, ",", " "))...))
			}
			return u.Tell(ctx, "PATCH /targets", r, "Updated target "+r.Name)
		})
	addMeta(update, &r.MetaPatch)
	update.Flags().Var((*patchValue)(&r.Params), "param", "set a parameter for its bridge, or with KEY- remove it (repeatable)")
	update.Flags().Var(optionalValue{&spaces}, "spaces", `only units of these spaces may go there; "" allows all`)
	return command.Group("target", "See where releases and units can be delivered", update,
		command.ListVerb(u.Tenant, "List targets", "/targets", "NAME WORKER STATE PROVIDERS SPACES LABELS",
			func(t workers.ListedTarget) []string {
				var providers []string
				for _, b := range t.Bridges {
					providers = append(providers, string(b.Provider))
				}
				slices.Sort(providers)
				return []string{t.Name, t.Worker, onlineText(t.Online), strings.Join(slices.Compact(providers), ","),
					cmp.Or(strings.Join(t.Spaces, ","), "*"), labelsText(t.Labels)}
			}))
}

// serveReleases gives each of a worker's clusters an agent.
func (u *commands) serveReleases(c *worker.Connector, reporter *reporting.Reporter, allowed probe.Allowed) {
	w := &queue.Worker{Hub: reporter.Hub, Name: c.Name, Agents: map[string]releases.Agent{}, Log: c.Log}
	for name, t := range clustersOf(c) {
		own := agent.New(deploy.AgentOptions{Connect: t.Connect, Namespace: t.Namespace, Abandon: u.Abandon, Allowed: allowed}, command.PlanKey{})
		w.Agents[name] = reporter.After(own, name)
	}
	if len(w.Agents) > 0 {
		c.ServeReleases, c.ReleaseProtocol = w.Run, deploy.Protocol
	}
}

func clustersOf(c *worker.Connector) map[string]cluster.Target {
	for _, bridge := range c.Bridges {
		if clusters, ok := bridge.(*cluster.Bridge); ok {
			return clusters.Targets
		}
	}
	return nil
}

// runReporting runs a worker, and meanwhile tells the hub of the releases in its clusters.
func runReporting(ctx context.Context, c *worker.Connector, reporter *reporting.Reporter) error {
	targets := map[string]reporting.Target{}
	for name, target := range clustersOf(c) {
		if reporter.Interval > 0 {
			targets[name] = reporting.Target{Connect: target.Connect, Namespace: target.Namespace}
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { reporter.Releases(ctx, targets) })
	return c.Run(ctx)
}
