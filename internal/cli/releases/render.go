package releases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/sources"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// renderFlags are those of render and template.
type renderFlags struct {
	sources.SourceFlags
	options offline.RenderOptions
	// validate lets a chart read the cluster.
	validate bool
}

func (f *renderFlags) add(cmd *cobra.Command) {
	f.Add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.options.HideSecrets, "hide-secrets", false, "print "+redact.Mask+" in place of secret values")
	flags.BoolVar(&f.options.NoHooks, "no-hooks", false, "leave out hooks")
	flags.BoolVar(&f.options.SkipTests, "skip-tests", false, "leave out test hooks")
	flags.BoolVar(&f.options.Upgrade, "is-upgrade", false, "chart: render as for an upgrade")
	flags.StringVar(&f.Target.KubeVersion, "kube-version", "", "chart: the Kubernetes version to render for")
	flags.StringSliceVarP(&f.Target.APIVersions, "api-versions", "a", nil, "chart: API versions to add to the capabilities")
	flags.StringArrayVarP(&f.options.Only, "show-only", "s", nil, "print only the objects of this template or file")
}

func (a *commands) renderCommand() *cobra.Command {
	var f renderFlags
	cmd := &cobra.Command{
		Use:   "render NAME SOURCE",
		Short: "Print a source's objects; needs no cluster",
		Long: `Render prints the objects of SOURCE, hooks and CRDs included, as YAML or, with
-o json, as a List. The output is meant to be applied, so it has the values of
Secrets; --hide-secrets leaves them out.

For a stack it prints what one cluster gets, which --context or --target chooses.
With --validate a target's worker renders. No secret leaves it, so output that has
one needs --hide-secrets.`,
		Example: "  lockstep render shop ./overlays/prod\n  lockstep render shop ./chart -f prod.yaml --kube-version 1.34.0\n" +
			"  lockstep render --stack platform.yaml --context east --only shop",
		Args: command.Arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return a.render(cmd.Context(), args[0], args[1], &f) },
	}
	f.add(cmd)
	cmd.Flags().BoolVar(&f.validate, "validate", false, "use the cluster's capabilities, and let lookup and a stack's references read it")
	renderRelease := a.OnEachCluster(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.stack.cmd != nil {
			return a.renderStack(cmd.Context(), &f)
		}
		return renderRelease(cmd, args)
	}
	return cmd
}

func (a *commands) render(ctx context.Context, name, location string, f *renderFlags) error {
	if err := release.ValidateName(name); err != nil {
		return err
	}
	namespace, _ := a.Cluster.ChosenNamespace()
	f.options.Namespace = cmp.Or(namespace, "default")
	f.ShowsSecrets, f.Namespace = !f.options.HideSecrets, f.options.Namespace
	render := a.renderHere
	if f.validate && len(a.Cluster.Targets) > 0 {
		render = a.renderOnTarget
	}
	objects, warnings, err := render(ctx, name, location, f)
	a.PrintWarnings(warnings)
	if err != nil {
		return err
	}
	return a.printObjects(objects)
}

func (a *commands) renderHere(ctx context.Context, name, location string, f *renderFlags) ([]deploy.Object, []string, error) {
	var config *rest.Config
	if f.validate {
		var err error
		if config, _, err = a.Connect(); err != nil {
			return nil, nil, err
		}
	}
	in, err := sources.Load(ctx, a.Env, name, location, &f.SourceFlags, config)
	if err != nil {
		return nil, nil, err
	}
	return offline.Render(ctx, in, f.options)
}

func (a *commands) renderOnTarget(ctx context.Context, name, location string, f *renderFlags) ([]deploy.Object, []string, error) {
	target, err := a.renderer(a.Cluster.Targets[0])
	if err != nil {
		return nil, nil, err
	}
	spec, err := f.SpecFor(name, location)
	if err != nil {
		return nil, nil, err
	}
	if a.Only != nil {
		spec = a.Only.Sent(spec)
	}
	objects, warnings, err := target.Render(ctx, a.stackLoader(), spec, f.options)
	return objects, warnings, a.Cluster.Typed().Wording().Error(err)
}

func (a *commands) renderer(target string) (offline.Target, error) {
	cluster, err := a.Open(nil, stackfile.Cluster{Context: target, Target: true})
	if err != nil {
		return offline.Target{}, err
	}
	return offline.Target{Name: target, Queue: cluster.Queue()}, nil
}

// renderStack prints what one cluster of a stack gets.
func (a *commands) renderStack(ctx context.Context, f *renderFlags) error {
	if err := a.refuseSourceFlags(&f.SourceFlags); err != nil {
		return err
	}
	if len(f.options.Only) > 0 {
		return errors.New("--show-only is for one release's templates; choose a stack's releases with --only")
	}
	file, err := a.readStack(ctx, nil, true)
	if err != nil {
		return err
	}
	cluster, err := a.renderedCluster(file)
	if err != nil {
		return err
	}
	f.options.KubeVersion, f.options.APIVersions = f.Target.KubeVersion, f.Target.APIVersions
	rendered, warnings, err := a.renderReleases(ctx, file, cluster, f)
	var objects []deploy.Object
	for _, r := range rendered {
		objects = append(objects, r.Objects...)
		for _, warning := range r.Warnings {
			warnings = append(warnings, r.Release+": "+warning)
		}
	}
	a.PrintWarnings(warnings)
	if err != nil {
		return err
	}
	return a.printObjects(objects)
}

func (a *commands) renderReleases(
	ctx context.Context, file *stackfile.File, cluster stackfile.Cluster, f *renderFlags,
) (_ []offline.RenderedRelease, warnings []string, _ error) {
	if f.validate && cluster.Target {
		target, err := a.renderer(cluster.Context)
		if err != nil {
			return nil, nil, err
		}
		return target.RenderStack(ctx, file, a.stack.only, a.stackLoader(), f.options)
	} else if f.validate {
		kubeconfig, err := a.Cluster.ReadKubeconfig()
		if err != nil {
			return nil, nil, err
		}
		if f.options.Config, err = a.Cluster.ConfigFor(kubeconfig, cluster); err != nil {
			return nil, nil, file.Fault(cluster, fmt.Sprintf("context %s: %v", cluster.Context, err))
		}
	}
	return offline.RenderStack(ctx, file, cluster.Context, a.stack.only, a.stackLoader(), f.options)
}

// renderedCluster returns the one that the flags choose, or else the file's only one.
func (a *commands) renderedCluster(file *stackfile.File) (stackfile.Cluster, error) {
	named := a.Cluster.Named()
	if len(named) == 0 && a.Cluster.HelmContext != "" {
		named = []stackfile.Cluster{{Context: a.Cluster.HelmContext}}
	} else if len(named) == 0 {
		named = file.Clusters
	}
	var names []string
	flag := "--context"
	for _, c := range file.Clusters {
		if len(named) == 1 && c.Context == named[0].Context && c.Target == named[0].Target {
			return c, nil
		} else if c.Target {
			flag = "--context or --target"
		}
		names = append(names, c.Context)
	}
	return stackfile.Cluster{}, fmt.Errorf("render prints what one cluster of %s gets; give one %s of %s",
		file.Path, flag, prose.Names(names, command.FewNames))
}

func (a *commands) printObjects(objects []manifest.Object) error {
	if a.Output != "json" {
		return manifest.WriteYAML(a.Out, objects)
	}
	a.PrintJSON(map[string]any{"apiVersion": "v1", "kind": "List", "items": jsonOf(objects)})
	return nil
}

func jsonOf(objects []manifest.Object) []json.RawMessage {
	items := make([]json.RawMessage, len(objects))
	for i, o := range objects {
		items[i] = o.JSON
	}
	return items
}
