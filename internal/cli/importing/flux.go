package importing

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/flux"
)

func (c *commands) flux() *cobra.Command {
	var in flux.Input
	var vars []string
	cmd := &cobra.Command{
		Use:   "flux DIR...",
		Short: "Print a stack file for the clusters that Flux syncs from a repository",
		Long: `Flux follows the Kustomizations in each DIR, which is one cluster's folder or a folder
of those. Each HelmRelease becomes a release, and so do the other objects of each
Kustomization. It decrypts nothing and reads no cluster.`,
		Example: `  lockstep import flux clusters --name platform > lockstep.yaml
  lockstep import flux fleet/clusters/staging --repo fleet --name platform --context kind-staging`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			in.Dirs, in.Vars = dirs, map[string]string{}
			for _, pair := range vars {
				name, value, assigned := strings.Cut(pair, "=")
				if !assigned {
					return errors.New("write each --var as NAME=VALUE")
				}
				in.Vars[name] = value
			}
			return c.run(cmd, func(ctx context.Context) (*importer.Platform, error) { return flux.Read(ctx, in) })
		},
	}
	cmd.Flags().StringVar(&in.Repo, "repo", ".", "top of the repository's checkout, where the Kustomizations' paths start")
	cmd.Flags().StringArrayVar(&vars, "var", nil, "NAME=VALUE to write in the file for a variable that is secret or not in the repository")
	cmd.Flags().BoolVar(&in.Offline, "offline", false, "fetch no other repository, artifact or remote base to look for Flux's resources")
	return cmd
}
