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
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// A Target is the release and the cluster that a chart is rendered for.
type Target struct {
	Name, Namespace string
	Revision        int
	IsUpgrade       bool

	// Previous is nil if no revision is deployed. The flags mean what they do to
	// "helm upgrade", which also reuses the previous values if none are given.
	Previous                                       *Previous `json:"-"`
	ReuseValues, ResetValues, ResetThenReuseValues bool

	// Without a Config, capabilities are Helm's defaults and lookup finds nothing.
	Config *rest.Config `json:"-"`
	// View, if set, may change each object that lookup finds before the templates see it,
	// and hides one by returning false. It is called only during Render, one call at a time.
	View func(object map[string]any) (visible bool) `json:"-"`
	// Outlook adds to what the capabilities and lookup find.
	Outlook manifest.Outlook `json:"-"`
	// KubeVersion replaces the version in the capabilities; APIVersions add to them.
	KubeVersion string
	APIVersions []string

	SkipCRDs, SkipSchemaValidation, SubNotes bool
	// ShareGenerated lets calls with different Configs have the same random values, keys and certificates.
	ShareGenerated bool

	// Sensitive values never appear in errors or warnings, and become the Source's.
	Sensitive []string
}

// ChoosesValues reports an option that says what becomes of the deployed values.
func (t Target) ChoosesValues() bool { return t.ResetValues || t.ReuseValues || t.ResetThenReuseValues }

// Rendered is a chart's output for one target.
type Rendered struct {
	// Source has definitions, then ordinary objects, then hooks, in Helm's order.
	Source *manifest.Rendered
	Notes  string
	// Values are the user's, after reuse.
	Values map[string]any
	// Info is {"metadata": ..., "values": ...} of the chart, as Helm would record it
	// for this revision, with the enabled subcharts' defaults. After ReuseValues it
	// holds the user's values too.
	Info json.RawMessage
	// Borrowed has the values that lookup has found in Secrets, and that the output shows outside of one.
	Borrowed []string

	conversions []redact.Conversion
	lookedUp    []string
}

// Render returns the chart's output, and does not change its arguments. Calls share
// one run of the templates if their values, targets, capabilities and answers to
// lookup are equal, and it generates no secret. The result is the caller's to change, except for the bytes of
// Info and of each object's JSON.
//
// When the output has faulty documents, the error is a [textfile.Faults] and the
// result holds the sound objects. With any other error the result is nil.
func (c *Chart) Render(ctx context.Context, values map[string]any, t Target) (*Rendered, error) {
	l := lookups{view: t.View, ahead: t.Outlook.Objects, owner: t.owner(), shared: &c.generated}
	r, err := c.render(ctx, values, t, &l)
	secrets := sync.OnceValue(func() *redact.Redactor { return redact.New(slices.Concat(t.Sensitive, l.secrets)...) })
	withhold := func(text string) string { return secrets().Text(text) }
	if err != nil {
		// Without the whole output, any value may be one that was bound for a Secret.
		secrets().AddUnsure(values)
	}
	switch {
	case r == nil && ctx.Err() != nil:
		return nil, fmt.Errorf("cannot render chart %s: %w", c.Name, context.Cause(ctx))
	case r == nil:
		return nil, fmt.Errorf("cannot render chart %s: %w", c.Name, explain(err, withhold))
	}
	r.Source.Sensitive, r.Borrowed, r.lookedUp = slices.Clone(t.Sensitive), l.borrowedBy(r), l.secrets
	for i, warning := range r.Source.Warnings {
		r.Source.Warnings[i] = withhold(warning)
	}
	if faults, ok := errors.AsType[textfile.Faults](err); ok {
		faults = slices.Clone(faults)
		for i, f := range faults {
			faults[i].Object, faults[i].Cause = withhold(f.Object), withhold(f.Cause)
		}
		return r, faults
	}
	return r, nil
}

func (c *Chart) render(ctx context.Context, values map[string]any, t Target, l *lookups) (*Rendered, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	waitForCluster := yaml.Start(ctx, func() (*cluster, error) { return t.cluster(ctx) })
	r, err := c.recipeFor(ctx, newInputs(values, t))
	if err != nil {
		return nil, err
	}
	if l.cluster, err = waitForCluster(); err != nil {
		return nil, fmt.Errorf("cannot learn the cluster's capabilities: %w; check the kubeconfig and the connection", err)
	}
	warnings := slices.Concat(c.warnings, r.warnings)
	if l.cluster != nil {
		definitions, err := yaml.Start(ctx, r.definitions)()
		if err != nil {
			return nil, err
		}
		l.cluster.expect(slices.Concat(definitions.Kinds, t.Outlook.Kinds))
		warnings = append(warnings, l.cluster.warnings()...)
	}
	if err := l.cluster.checkKnown(r.enabled); err != nil {
		return nil, err
	}
	capabilities, err := t.capabilities(l.cluster)
	if err != nil {
		return nil, err
	}
	if wanted, have := r.enabled.Metadata.KubeVersion, capabilities.KubeVersion.String(); wanted != "" &&
		!chartutil.IsCompatibleRange(wanted, have) {
		return nil, remedy.Errorf("it needs Kubernetes %s, not %s; choose another version of the chart, or without a cluster %s",
			wanted, have, remedy.GiveKubeVersion)
	}

	shared, err := r.renderings.walk(ctx, keyOf(*capabilities), l, func(lookup func(question) answer) (*Rendered, error) {
		return c.runTemplates(r, *capabilities, lookup)
	})
	if shared == nil {
		return nil, err
	}
	own := shared.clone()
	own.Source.Warnings = slices.Concat(warnings, own.Source.Warnings)
	return own, err
}

// runTemplates has no context, because its result is not only for the call that
// started it.
func (c *Chart) runTemplates(r *recipe, capabilities common.Capabilities, lookup func(question) answer) (_ *Rendered, err error) {
	ran, err := subprocesses.run(r.job(&capabilities), lookup)
	if err != nil {
		return nil, err
	}
	definitions, err := r.definitions()
	if err != nil {
		return nil, err
	}
	result := &Rendered{Values: r.given, conversions: ran.Conversions}
	if result.Info, err = json.Marshal(info{r.enabled.Metadata, r.enabled.Values, integersIn(r.given)}); err != nil {
		return nil, err
	}
	var outputs []yaml.File
	outputs, result.Notes = splitNotes(ran.Printed, c.Name, r.target.SubNotes)
	result.Source, err = yaml.FromChart(context.Background(), c.Location, r.target.Namespace, definitions, outputs)
	if result.Source == nil {
		return nil, err
	}
	sortAsHelm(result.Source.Objects)
	unsaid := slices.DeleteFunc(ran.Warnings, func(warning string) bool { return slices.Contains(r.warnings, warning) })
	result.Source.Warnings = append(unsaid, result.Source.Warnings...)
	result.Source.EmptyFiles = c.emptyFiles
	return result, err
}

func (r *Rendered) clone() *Rendered {
	source := *r.Source
	source.Objects, source.Warnings = slices.Clone(source.Objects), slices.Clone(source.Warnings)
	for i, o := range source.Objects {
		source.Objects[i].Labels, source.Objects[i].Annotations = maps.Clone(o.Labels), maps.Clone(o.Annotations)
	}
	return &Rendered{Source: &source, Notes: r.Notes, Values: copyValues(r.Values), Info: r.Info, conversions: r.conversions}
}

// splitNotes parts the manifests from the notes, of which the chart's own come first.
func splitNotes(printed map[string]string, chart string, subNotes bool) (manifests []yaml.File, _ string) {
	const notesFile = "NOTES.txt"
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(printed)) {
		switch text := printed[name]; {
		case !strings.HasSuffix(name, notesFile):
			manifests = append(manifests, yaml.File{Name: name, Text: []byte(text)})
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
func sortAsHelm(objects []manifest.Object) {
	ranks := map[string]int{}
	for i, kind := range releaseutil.InstallOrder {
		ranks[kind] = i - len(releaseutil.InstallOrder) // unlisted kinds rank 0, and so come last
	}
	part := func(o manifest.Object) int {
		if o.Definition {
			return 0
		}
		if o.Annotations[manifest.HookAnnotation] == "" {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(objects, func(a, b manifest.Object) int {
		if a.Definition && b.Definition {
			return 0
		}
		return cmp.Or(part(a)-part(b), ranks[a.Kind]-ranks[b.Kind], strings.Compare(a.Kind, b.Kind))
	})
}
