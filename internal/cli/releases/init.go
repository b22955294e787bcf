package releases

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/docs"
	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile/starter"
)

// Authoring returns the commands that help to write a stack's file.
func Authoring(env *command.Env) []*cobra.Command {
	a := &commands{Env: env}
	return []*cobra.Command{a.initCommand(), a.schemaCommand()}
}

func (a *commands) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a stack file from a folder's charts and kustomizations",
		Long: `Init writes ./lockstep.yaml, unless it exists. The stack has the clusters of
--context, or the current one, and a release for each chart or kustomization in
DIR and below it. Subcharts, libraries, bases and components are left out, and
so are hidden folders, vendor, node_modules and testdata. DIR is the current
folder by default. Of an application's overlays, keep one for each cluster.`,
		Example: "  lockstep init\n  lockstep init ./charts --context east --context west -n shop",
		Args:    command.Arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			clusters, err := a.startingClusters()
			if err != nil {
				return err
			}
			first := starter.Starter{Tree: cmp.Or(cmp.Or(args...), "."), Clusters: clusters, Namespace: a.Cluster.GivenNamespace()}
			file, err := first.Create(cmd.Context(), stackfile.DefaultPath)
			if err != nil {
				return err
			}
			names := []string{}
			for _, rel := range file.Stack.Releases {
				names = append(names, rel.Release)
			}
			a.PrintResult(map[string]any{"path": file.Path, "name": file.Stack.Name, "releases": names},
				"Wrote %s, with %s. Edit it, and then run `lockstep plan`.", file.Path, prose.Count(len(names), "release"))
			return nil
		},
	}
}

func (a *commands) startingClusters() ([]stackfile.Cluster, error) {
	if a.Cluster.Fleet != "" {
		return nil, errors.New(`init takes its clusters from --context; to make a stack of a fleet file, add "name" and "releases" to it`)
	}
	named := a.Cluster.Named()
	if len(named) > 0 && len(a.Cluster.Contexts) == 0 {
		return named, nil
	}
	kubeconfig, err := a.Cluster.ReadKubeconfig()
	if err != nil {
		return nil, err
	}
	contexts := a.Cluster.Contexts
	if current := cmp.Or(a.Cluster.HelmContext, kubeconfig.CurrentContext); len(contexts) == 0 && current != "" {
		contexts, named = []string{current}, []stackfile.Cluster{{Context: current}}
	}
	// A file may be written on a machine that reaches no cluster.
	if len(kubeconfig.Contexts) == 0 {
		kubeconfig = nil
	}
	_, err = command.FleetOf(contexts, kubeconfig)
	return named, err
}

func (a *commands) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of fleet and stack files, for an editor",
		Example: "  lockstep schema > fleet.schema.json",
		Args:    command.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, _ = a.Out.Write(docs.FleetSchema)
			return nil
		},
	}
}
