package chart

import (
	"context"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/schema"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// A recipe is what all calls with equal inputs share, whatever their clusters.
type recipe struct {
	inputs

	enabled *helm.Chart
	// given are the user's values, after reuse.
	given       map[string]any
	warnings    []string
	definitions func() (*yaml.Definitions, error)

	// renderings go by the key of the capabilities.
	renderings steps
}

// recipeFor prepares inputs in the background, unless another call already has.
func (c *Chart) recipeFor(ctx context.Context, in inputs) (*recipe, error) {
	k := in.key()
	prepare, _ := c.recipes.LoadOrStore(k, sync.OnceValues(func() (*recipe, error) {
		r := &recipe{inputs: in}
		err := c.prepare(r)
		if err != nil {
			// A schema that could not be fetched may be there next time.
			c.recipes.Delete(k)
		}
		return r, err
	}))
	return yaml.Start(ctx, prepare.(func() (*recipe, error)))()
}

func (c *Chart) prepare(r *recipe) (err error) {
	r.enabled = clone(c.loaded)
	r.warnings, err = captureLog(func() (err error) {
		r.given, err = r.target.reuse(r.enabled, r.values)
		if err != nil {
			return err
		}
		return chartutil.ProcessDependencies(r.enabled, r.given)
	})
	if err != nil {
		return err
	}
	if err := c.kept.Check(r.given); err != nil {
		return err
	}
	var files []helm.CRD
	if !r.target.SkipCRDs {
		files = r.enabled.CRDObjects()
	}
	r.definitions = c.parseDefinitions(files)
	if r.target.skipsSchemas(r.enabled) || !schema.Has(r.enabled) {
		return nil
	}
	check := r.job(nil)
	check.Schemas = c.schemas
	checked, err := subprocesses.run(check, nil)
	r.warnings = slices.Compact(slices.Sorted(slices.Values(append(r.warnings, checked.Warnings...))))
	return err
}

// job runs the templates, or without capabilities checks the schemas.
func (r *recipe) job(capabilities *common.Capabilities) job {
	t := r.target
	return job{
		Chart: treeOf(r.enabled, capabilities != nil), Values: r.given, Capabilities: capabilities,
		VersionParsed: capabilities != nil && capabilities.KubeVersion.String() != capabilities.KubeVersion.Version,
		Release: common.ReleaseOptions{
			Name: t.Name, Namespace: t.Namespace, Revision: max(t.Revision, 1), IsUpgrade: t.IsUpgrade, IsInstall: !t.IsUpgrade,
		},
	}
}

// parseDefinitions starts to parse the files, unless that has been done, and
// returns a function that waits for the result.
func (c *Chart) parseDefinitions(crds []helm.CRD) func() (*yaml.Definitions, error) {
	var files []yaml.File
	var names strings.Builder
	for _, crd := range crds {
		files = append(files, yaml.File{Name: crd.Filename, Text: crd.File.Data})
		names.WriteString(crd.Filename + "\n")
	}
	stored, known := c.definitions.LoadOrStore(names.String(), sync.OnceValues(func() (*yaml.Definitions, error) {
		return yaml.ParseDefinitions(context.Background(), files)
	}))
	parse := stored.(func() (*yaml.Definitions, error))
	if !known {
		go func() { _, _ = parse() }()
	}
	return parse
}
