package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/console"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/inventory/read"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// uiRefresh is how old the health of a release that has not changed may be, in a list.
const uiRefresh = 15 * time.Second

func (a *commands) uiCommand() *cobra.Command {
	var listen string
	var all, steers bool
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Show releases, stacks and machines in a browser, with no hub",
		Long: `Show releases, stacks and machines in a browser, with no hub. It has the rights of
your kubeconfig. It listens on loopback, and the address that it prints works once.
If no flag names the clusters, it shows those of ./lockstep.yaml, or else the
current context.

It only reads, unless given --steer. Its pages can then approve, pause, resume and
roll back a rollout, with the flags of a change that are given here, freeze a
stack's clusters, and have its follower retry. If no other process waits for a
rollout, this one runs it to its next gate or its end; for checks, it needs the
file. Ctrl-C reverts a rollout that it is running, and leaves one that is parked.`,
		Example: "  lockstep ui\n  lockstep ui --context east --context west\n  lockstep ui --fleet fleet.yaml --steer\n" +
			"  lockstep ui --stack platform.yaml",
		Args: command.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.chooseUIStack(cmd, all); err != nil {
				return err
			}
			readers, err := a.uiReaders(cmd.Context(), all)
			if err != nil {
				return err
			}
			if !steers {
				return a.serveUI(cmd.Context(), listen, readers, nil)
			}
			s := &steerer{app: a, ctx: cmd.Context(), flags: f}
			defer s.wait()
			return a.serveUI(cmd.Context(), listen, readers, steer.Steerer{Open: s.open, Run: s.run})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "loopback address to listen on; port 0 is any that is free")
	cmd.Flags().BoolVar(&all, "all-contexts", false, "show every context of the kubeconfig")
	cmd.Flags().BoolVar(&steers, "steer", false, "let the pages approve, pause, resume, roll back, retry and freeze")
	cmd.Flags().StringVar(&a.stack.path, "stack", "",
		"a stack's file, whose clusters to show (default: ./"+stackfile.DefaultPath+", if there is one)")
	_ = cmd.MarkFlagFilename("stack", "yaml", "yml", "json")
	f.addRunning(cmd)
	// Each rollback has a box of its own for that.
	_ = cmd.Flags().MarkHidden("yes")
	return cmd
}

// chooseUIStack leaves the stack's path empty unless its file is to name the clusters.
func (a *commands) chooseUIStack(cmd *cobra.Command, all bool) error {
	a.stack.cmd = cmd
	_, missing := os.Stat(stackfile.DefaultPath)
	switch given := cmd.Flags().Changed("stack"); {
	case given && a.stack.path == "":
		return errors.New("--stack needs a file")
	case given && all:
		return errors.New("--all-contexts and --stack both name the clusters; give one of them")
	case !given && !all && a.Cluster.Fleet == "" && a.Cluster.Context() == "" && len(a.Cluster.Targets) == 0 && missing == nil:
		a.stack.path = stackfile.DefaultPath
	}
	return nil
}

// uiFile returns the file that names the console's clusters, or one that stands for the flags.
func (a *commands) uiFile(ctx context.Context, kubeconfig *api.Config) (*stackfile.File, error) {
	if a.stack.path != "" {
		return a.ReadStack(ctx, a.stack.path, kubeconfig, false)
	}
	return a.ReadFleet(kubeconfig)
}

// namespacesOf lists those of a stack's records, for a user who may not list a cluster's namespaces.
func namespacesOf(stack *stackfile.Stack) []string {
	if stack == nil {
		return nil
	}
	namespaces := []string{stack.Namespace}
	for _, r := range stack.Releases {
		namespaces = append(namespaces, r.Namespace)
	}
	return namespaces
}

func (a *commands) uiReaders(ctx context.Context, all bool) (map[string]console.Reader, error) {
	kubeconfig, named := a.KubeconfigIfNeeded(), a.Cluster.Named()
	switch {
	case len(kubeconfig.Contexts) == 0 && a.stack.path == "" && a.Cluster.Fleet == "" && len(a.Cluster.Targets) == 0:
		_, err := a.Cluster.ReadKubeconfig()
		return nil, cmp.Or(err, a.NoCluster())
	case all && len(a.Cluster.Targets) > 0:
		return nil, errors.New("--all-contexts does not go with --target")
	case all && (a.Cluster.Fleet != "" || len(named) > 0):
		return nil, errors.New("--all-contexts goes with neither --fleet nor --context")
	case all:
		a.Cluster.Contexts = slices.Sorted(maps.Keys(kubeconfig.Contexts))
	}
	file, err := a.uiFile(ctx, kubeconfig)
	if err != nil {
		return nil, err
	}
	readers := map[string]console.Reader{}
	var targets []string
	for _, c := range file.Clusters {
		if c.Target {
			targets = append(targets, c.Context)
			continue
		}
		config, err := a.Cluster.ConfigFor(kubeconfig, c)
		if err == nil {
			namespace := cmp.Or(a.Cluster.GivenNamespace(), c.KubeconfigOr(kubeconfig).Contexts[c.Context].Namespace, "default")
			readers[c.Context], err = read.Connect(config, read.Options{Namespaces: append(namespacesOf(file.Stack), namespace), Refresh: uiRefresh})
		}
		if err != nil {
			return nil, fmt.Errorf("context %s: %w", c.Context, err)
		}
	}
	if len(targets) == 0 {
		return readers, nil
	}
	elsewhere := fmt.Sprintf("this console shows no target, such as %s; the hub's console does", targets[0])
	if hub, err := command.ConfiguredHub(); err == nil {
		elsewhere += ", at " + hub.Hubs()[0]
	}
	if len(readers) == 0 {
		return nil, errors.New(elsewhere)
	}
	a.PrintWarnings([]string{elsewhere})
	return readers, nil
}

func (a *commands) serveUI(ctx context.Context, listen string, readers map[string]console.Reader, steerer console.Steerer) error {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil || !address.IP.IsLoopback() {
		return fmt.Errorf("--listen %.80q is not a loopback address with a port, such as 127.0.0.1:8471; "+
			"to share a console, run `lockstep hub`", listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	pages, entrance := console.Local(readers, steerer, ctx.Done())
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}
	url := "http://" + listener.Addr().String() + entrance
	if a.WantsJSON() {
		a.PrintJSON(map[string]string{"url": url})
	} else {
		a.Log.Line(term.Green, "Open this address, which works once. Press Ctrl-C to stop.")
		a.Out.Line(term.Bold, "%s", url)
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
