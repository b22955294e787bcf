package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/render"
)

// A Target is the release and the cluster that a chart is rendered for.
type Target struct {
	Name, Namespace string
	Revision        int
	IsUpgrade       bool

	// Previous is nil if no revision is deployed. The flags mean what they do to
	// "helm upgrade", which also reuses the previous values if none are given.
	Previous                                       *Previous
	ReuseValues, ResetValues, ResetThenReuseValues bool

	// Without a Config, capabilities are Helm's defaults and lookup finds nothing.
	Config *rest.Config
	// KubeVersion replaces the version in the capabilities; APIVersions add to them.
	KubeVersion string
	APIVersions []string

	SkipCRDs, SkipSchemaValidation, SubNotes bool

	// Sensitive values never appear in errors or warnings, and become the Source's.
	Sensitive []string
}

// Rendered is a chart's output for one target.
type Rendered struct {
	// Source has definitions, then ordinary objects, then hooks, in Helm's order.
	Source *render.Source
	Notes  string
	// Values are the user's, after reuse.
	Values map[string]any
	// Info is [Chart.Info] as Helm would record it for this revision, with the
	// enabled subcharts' defaults. After ReuseValues it holds the user's values too.
	Info json.RawMessage
}

// Render runs the chart's templates, and changes neither c nor its arguments.
//
// When the output has faulty documents, the error is a [render.Faults] and the
// result holds the sound objects. With any other error the result is nil.
func (c *Chart) Render(ctx context.Context, values map[string]any, t Target) (*Rendered, error) {
	l := &lookups{answers: map[question]map[string]any{}}
	r, err := c.render(ctx, values, t, l)
	withhold := render.Withhold(slices.Concat(t.Sensitive, l.secretsSeen()))
	switch {
	case r == nil && ctx.Err() != nil:
		return nil, fmt.Errorf("cannot render chart %s: %w", c.Name, context.Cause(ctx))
	case r == nil:
		return nil, fmt.Errorf("cannot render chart %s: %w", c.Name, explain(err, withhold))
	}
	r.Source.Sensitive = slices.Clone(t.Sensitive)
	for i, warning := range r.Source.Warnings {
		r.Source.Warnings[i] = withhold(warning)
	}
	if faults, ok := errors.AsType[render.Faults](err); ok {
		return r, withholdFaults(faults, withhold)
	}
	return r, nil
}

func (c *Chart) render(ctx context.Context, values map[string]any, t Target, l *lookups) (*Rendered, error) {
	waitForCluster := start(ctx, func() (*cluster, error) { return discover(ctx, t.Config) })

	enabled := clone(c.loaded)
	var waitForDefinitions func() (*render.Definitions, error)
	var top common.Values
	warnings, err := captureLog(func() (err error) {
		if values, err = t.reuse(enabled, values); err != nil {
			return err
		}
		if err := chartutil.ProcessDependencies(enabled, values); err != nil {
			return err
		}
		var files []helm.CRD
		if !t.SkipCRDs {
			files = enabled.CRDObjects()
		}
		waitForDefinitions = start(ctx, func() (*render.Definitions, error) { return c.parseDefinitions(ctx, files) })
		top, err = t.topValues(enabled, values)
		return err
	})
	if err != nil {
		return nil, err
	}

	var e engine.Engine
	if l.cluster, err = waitForCluster(); err != nil {
		return nil, fmt.Errorf("cannot learn the cluster's capabilities: %w; check the kubeconfig and the connection", err)
	}
	if l.cluster != nil {
		definitions, err := waitForDefinitions()
		if err != nil {
			return nil, err
		}
		l.cluster.expect(definitions.Kinds)
		warnings = append(warnings, l.cluster.warnings()...)
		e.CustomTemplateFuncs = template.FuncMap{"lookup": func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			return l.lookup(ctx, question{apiVersion, kind, namespace, name})
		}}
	}
	if err := l.cluster.checkKnown(enabled); err != nil {
		return nil, err
	}
	capabilities, err := t.capabilities(l.cluster)
	if err != nil {
		return nil, err
	}
	if wanted, have := enabled.Metadata.KubeVersion, capabilities.KubeVersion.String(); wanted != "" && !chartutil.IsCompatibleRange(wanted, have) {
		return nil, fmt.Errorf("it needs Kubernetes %s, not %s; choose another version of the chart, or without a cluster give --kube-version", wanted, have)
	}
	top["Capabilities"] = capabilities

	printed, err := start(ctx, func() (map[string]string, error) { return e.RenderWithContext(ctx, enabled, top) })()
	if err != nil {
		return nil, err
	}
	definitions, err := waitForDefinitions()
	if err != nil {
		return nil, err
	}
	r := &Rendered{Values: values}
	if r.Info, err = json.Marshal(info{enabled.Metadata, enabled.Values}); err != nil {
		return nil, err
	}
	var outputs []render.ChartFile
	outputs, r.Notes = splitNotes(printed, c.Name, t.SubNotes)
	if r.Source, err = render.FromChart(ctx, c.Location, t.Namespace, definitions, outputs); r.Source == nil {
		return nil, err
	}
	r.Source.Warnings = slices.Concat(c.warnings, warnings, r.Source.Warnings)
	sortAsHelm(r.Source.Objects)
	return r, err
}

// topValues returns what templates know as ".", less the capabilities.
func (t Target) topValues(c *helm.Chart, values map[string]any) (common.Values, error) {
	release := common.ReleaseOptions{
		Name: t.Name, Namespace: t.Namespace, Revision: max(t.Revision, 1), IsUpgrade: t.IsUpgrade, IsInstall: !t.IsUpgrade,
	}
	top, err := util.ToRenderValuesWithSchemaValidation(c, values, release, nil, true)
	if err != nil || t.SkipSchemaValidation {
		return top, err
	}
	merged, err := top.Table("Values")
	if err != nil {
		return nil, err
	}
	return top, checkSchemas(c, merged)
}

func (c *Chart) parseDefinitions(ctx context.Context, crds []helm.CRD) (*render.Definitions, error) {
	var files []render.ChartFile
	var key strings.Builder
	for _, crd := range crds {
		files = append(files, render.ChartFile{Name: crd.Filename, Text: crd.File.Data})
		key.WriteString(crd.Filename + "\n")
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var err error
	if c.definitions[key.String()] == nil {
		c.definitions[key.String()], err = render.ParseDefinitions(ctx, files)
	}
	return c.definitions[key.String()], err
}

// splitNotes parts the manifests from the notes, of which the chart's own come first.
func splitNotes(printed map[string]string, chart string, subNotes bool) (manifests []render.ChartFile, _ string) {
	const notesFile = "NOTES.txt"
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(printed)) {
		switch text := printed[name]; {
		case !strings.HasSuffix(name, notesFile):
			manifests = append(manifests, render.ChartFile{Name: name, Text: []byte(text)})
		case text == "":
		case name == path.Join(chart, "templates", notesFile):
			notes = slices.Insert(notes, 0, text)
		case subNotes:
			notes = append(notes, text)
		}
	}
	return manifests, strings.Join(notes, "\n")
}

// sortAsHelm matters for hooks, whose ties in weight and name Helm breaks by kind.
func sortAsHelm(objects []render.Object) {
	ranks := map[string]int{}
	for i, kind := range releaseutil.InstallOrder {
		ranks[kind] = i - len(releaseutil.InstallOrder) // unlisted kinds rank 0, and so come last
	}
	part := func(o render.Object) int {
		if o.Definition {
			return 0
		}
		if o.Annotations["helm.sh/hook"] == "" {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(objects, func(a, b render.Object) int {
		if a.Definition && b.Definition {
			return 0
		}
		return cmp.Or(part(a)-part(b), ranks[a.Kind]-ranks[b.Kind], strings.Compare(a.Kind, b.Kind))
	})
}
