package chart

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/lockstep-fleet/lockstep/internal/render"
)

// A recipe is what all calls with equal inputs share, whatever their clusters.
type recipe struct {
	inputs

	// ready is closed once the next four are set.
	ready       chan struct{}
	err         error
	enabled     *helm.Chart
	warnings    []string
	definitions func() (*render.Definitions, error)

	// unused goes to the first rendering. Templates can change their values, so
	// each of the others merges its own.
	unused atomic.Pointer[merged]
	// renderings go by the key of the capabilities.
	renderings steps
}

// merged is a chart with its subcharts chosen and its values put together.
type merged struct {
	enabled *helm.Chart
	// values are the user's, after reuse.
	values map[string]any
	// top is what templates know as ".", less the capabilities.
	top      common.Values
	warnings []string
}

// recipeFor prepares inputs in the background, unless another call already has.
func (c *Chart) recipeFor(ctx context.Context, in inputs) (*recipe, error) {
	k := in.key()
	stored, known := c.recipes.LoadOrStore(k, &recipe{inputs: in, ready: make(chan struct{})})
	r := stored.(*recipe)
	if !known {
		go func() {
			defer close(r.ready)
			if r.err = c.prepare(r); r.err != nil {
				// A schema that could not be fetched may be there next time.
				c.recipes.Delete(k)
			}
		}()
	}
	select {
	case <-r.ready:
		return r, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Chart) prepare(r *recipe) error {
	m, err := c.merge(r.inputs)
	if err != nil {
		return err
	}
	var files []helm.CRD
	if !r.target.SkipCRDs {
		files = m.enabled.CRDObjects()
	}
	r.definitions = c.parseDefinitions(files)
	r.enabled, r.warnings = m.enabled, m.warnings
	r.unused.Store(m)
	if r.target.SkipSchemaValidation {
		return nil
	}
	values, err := m.top.Table("Values")
	if err != nil {
		return err
	}
	warnings, err := checkSchemas(m.enabled, values)
	r.warnings = slices.Concat(r.warnings, warnings)
	return err
}

func (c *Chart) merge(in inputs) (_ *merged, err error) {
	t, m := in.target, &merged{enabled: clone(c.loaded)}
	m.warnings, err = captureLog(func() (err error) {
		if m.values, err = t.reuse(m.enabled, in.values); err != nil {
			return err
		}
		if err := chartutil.ProcessDependencies(m.enabled, m.values); err != nil {
			return err
		}
		m.top, err = util.ToRenderValuesWithSchemaValidation(m.enabled, m.values, common.ReleaseOptions{
			Name: t.Name, Namespace: t.Namespace, Revision: max(t.Revision, 1), IsUpgrade: t.IsUpgrade, IsInstall: !t.IsUpgrade,
		}, nil, true)
		return err
	})
	return m, err
}

// parseDefinitions starts to parse the files, unless that has been done, and
// returns a function that waits for the result.
func (c *Chart) parseDefinitions(crds []helm.CRD) func() (*render.Definitions, error) {
	var files []render.ChartFile
	var names strings.Builder
	for _, crd := range crds {
		files = append(files, render.ChartFile{Name: crd.Filename, Text: crd.File.Data})
		names.WriteString(crd.Filename + "\n")
	}
	stored, known := c.definitions.LoadOrStore(names.String(), sync.OnceValues(func() (*render.Definitions, error) {
		return render.ParseDefinitions(context.Background(), files)
	}))
	parse := stored.(func() (*render.Definitions, error))
	if !known {
		go func() { _, _ = parse() }()
	}
	return parse
}
