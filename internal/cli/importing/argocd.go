package importing

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/argocd"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

func (c *commands) argocd() *cobra.Command {
	var request argocd.Request
	var live string
	cmd := &cobra.Command{
		Use:   "argocd [FILE...]",
		Short: "Print a stack file for Argo CD's Applications and ApplicationSets",
		Long: `Each FILE is a file, a folder, a kustomization, a chart or "-". An app of apps is
followed to its children. Destinations become clusters, and so do several FILEs
that each describe the same Applications in Argo CD's own cluster.

A source becomes a local path if a --repo holds its repository and revision, and
stays remote otherwise. With --live and no FILE, the Applications are those of a
cluster. With both, only the clusters' Secrets are read there.`,
		Example: `  lockstep import argocd bootstrap/root.yaml --repo . --name platform > lockstep.yaml
  lockstep import argocd argocd-dev.yaml argocd-prod.yaml --repo . --name platform
  lockstep import argocd --live hub --repo . --name platform --context in-cluster=hub`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 && live == "" {
				return errors.New("name the files that have the Applications, or the context of their cluster with --live")
			}
			return c.run(cmd, func(ctx context.Context) (_ *importer.Platform, err error) {
				request.Files, request.Stdin = files, c.In
				if live != "" {
					if request.Live, err = c.liveArgoCD(live); err != nil {
						return nil, err
					}
				}
				return argocd.Read(ctx, request)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Checkouts, "repo", nil, "checkout of a repository in use, as DIR or URL=DIR (repeatable)")
	flags.BoolVar(&request.AnyRevision, "any-revision", false, "use a checkout even if it does not hold the targetRevision")
	flags.StringArrayVar(&request.Skip, "skip", nil, "name of an Application or ApplicationSet to leave out; * is any text (repeatable)")
	flags.StringVar(&live, "live", "", "context of the cluster in which Argo CD runs, read in all namespaces or that of -n")
	return cmd
}

func (c *commands) liveArgoCD(name string) (*argocd.Live, error) {
	kubeconfig, err := c.Cluster.ReadKubeconfig()
	if err != nil {
		return nil, err
	} else if kubeconfig.Contexts[name] == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q; give --live one that it has", name)
	}
	config, err := c.Cluster.ConfigFor(kubeconfig, stackfile.Cluster{Context: name})
	return &argocd.Live{Config: config, Name: name, Namespace: c.Cluster.Namespace}, err
}
