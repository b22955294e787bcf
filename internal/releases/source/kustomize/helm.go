package kustomize

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// helmCharts renders a kustomization's charts, for which Kustomize would run the helm program,
// and lists their output among its resources. It reports whether it changed v.
func (k *buildFiles) helmCharts(file, dir, namespace string, v *textfile.Value) bool {
	charts, resources := v.Get("helmCharts"), v.Get("resources")
	if charts.Kind != textfile.List || resources.Kind != textfile.List && resources.Kind != textfile.Null {
		return false
	}
	home := cmp.Or(v.Str("helmGlobals", "chartHome"), types.HelmDefaultHome)
	entries := slices.Clone(resources.Items)
	for _, entry := range charts.Items {
		for _, address := range slices.Concat(entry.Items, entry.Get("additionalValuesFiles").Items) {
			k.checkLogin(file, address.Line, address.Text)
		}
		if k.unsendable != nil {
			break
		}
		settings := entry.AppendJSON(nil)
		name := fmt.Sprintf(".chart-%.8x.yaml", sha256.Sum256(append(settings, namespace...)))
		path := filepath.Join(dir, name)
		if _, rendered := k.virtual[path]; !rendered {
			text, err := k.inflate(dir, home, namespace, settings)
			if faults, ok := errors.AsType[textfile.Faults](err); ok {
				k.result.Faults = append(k.result.Faults, faults...)
				continue
			} else if err != nil {
				k.refuseEntry(file, entry.Line, "helmCharts", err)
				continue
			}
			k.virtual[path], k.addresses[path] = text, file+": chart "+entry.Str("name")
		}
		k.use(path, dir, asResource)
		entries = append(entries, textfile.NewString(name))
	}
	v.Remove("helmCharts")
	v.Remove("helmGlobals")
	v.Set("resources", textfile.Value{Kind: textfile.List, Items: entries})
	return true
}

func (k *buildFiles) refuseEntry(file string, line int, what string, err error) {
	fault := textfile.Faultf(line, "%s: %v", what, err)
	if remedies := remedy.In(err); len(remedies) > 0 {
		fault.Remedy = remedies[0].Action
	}
	k.result.Refuse(file, "", fault)
}

// inflate returns what "helm template" would print.
func (k *buildFiles) inflate(dir, home, namespace string, settings []byte) ([]byte, error) {
	var h types.HelmChart
	strict := json.NewDecoder(bytes.NewReader(settings))
	strict.DisallowUnknownFields()
	switch err := strict.Decode(&h); {
	case err != nil:
		return nil, fmt.Errorf("%s; correct the entry, and put a version in quotes", strings.TrimPrefix(err.Error(), "json: "))
	case h.Name == "":
		return nil, errors.New(`the entry has no "name"; add it`)
	case strings.Contains(h.NameTemplate, "{{"):
		return nil, errors.New("a nameTemplate is not run; give a releaseName")
	case k.remotes == nil:
		return nil, errors.New("charts cannot be rendered here; render the kustomization to a file first")
	}
	ref, err := k.chartRef(dir, home, h)
	if err != nil {
		return nil, err
	}
	c, err := k.remotes.Chart(k.ctx, ref)
	if err != nil {
		return nil, err
	}
	if k.gathering != nil {
		for _, name := range slices.DeleteFunc(append(h.AdditionalValuesFiles, h.ValuesFile), func(name string) bool { return name == "" }) {
			_, _ = k.valuesFile(dir, name)
		}
		return []byte{}, nil
	}
	values, err := k.chartValues(dir, h, c)
	if err != nil {
		return nil, err
	}
	rendered, err := c.Render(k.ctx, values, chart.Target{
		Name: cmp.Or(h.ReleaseName, h.NameTemplate, "release-name"), Namespace: cmp.Or(h.Namespace, namespace, "default"), Revision: 1,
		KubeVersion: h.KubeVersion, APIVersions: h.ApiVersions, SkipCRDs: !h.IncludeCRDs, Sensitive: k.result.Sensitive,
	})
	if err != nil {
		return nil, err
	}
	k.result.Warnings = append(k.result.Warnings, rendered.Source.Warnings...)
	text := []byte{}
	for _, o := range rendered.Source.Objects {
		if events := o.Annotations[manifest.HookAnnotation]; events != "" && h.SkipHooks || h.SkipTests && strings.Contains(events, "test") {
			continue
		}
		// With this mark Kustomize leaves the namespace to the chart. It takes the mark off itself.
		v := textfile.ParseJSON(o.JSON).Root
		annotate(&v, konfig.HelmGeneratedAnnotation, "true")
		text = v.AppendYAML(append(text, "---\n"...), 0)
	}
	return text, nil
}

// chartRef prefers a copy in the chart home, as Kustomize does, but never writes one.
func (k *buildFiles) chartRef(dir, home string, h types.HelmChart) (chart.Ref, error) {
	if !filepath.IsAbs(home) {
		home = filepath.Join(dir, home)
	}
	if h.Repo != "" && h.Version != "" {
		home = filepath.Join(home, h.Name+"-"+h.Version)
	}
	local, err := k.disk.RealPath(filepath.Join(home, h.Name))
	switch {
	case err == nil && k.isOutside(local):
		return chart.Ref{}, errOutside
	case err == nil:
		return chart.Ref{Location: local, Shown: k.typed(local)}, nil
	case h.Repo == "":
		return chart.Ref{}, fmt.Errorf(`there is no chart at %s; put it there, or add a "repo"`, k.typed(filepath.Join(home, h.Name)))
	case chart.IsOCI(h.Repo):
		return chart.Ref{Location: strings.TrimSuffix(h.Repo, "/") + "/" + h.Name, Version: h.Version, Devel: h.Devel}, nil
	}
	return chart.Ref{Location: h.Name, Repo: h.Repo, Version: h.Version, Devel: h.Devel}, nil
}

func (k *buildFiles) chartValues(dir string, h types.HelmChart, c *chart.Chart) (map[string]any, error) {
	first, err := c.DefaultValues()
	if h.ValuesFile != "" {
		first, err = k.valuesFile(dir, h.ValuesFile)
	}
	if err != nil {
		return nil, err
	}
	if len(h.ValuesInline) > 0 {
		if first, err = mergeInline(first, h.ValuesInline, h.ValuesMerge); err != nil {
			return nil, err
		}
	}
	for _, name := range h.AdditionalValuesFiles {
		next, err := k.valuesFile(dir, name)
		if err != nil {
			return nil, err
		}
		first = slices.Concat(first, next)
	}
	values, _, err := chart.ValueFlags{Layers: first}.Merge(k.ctx, nil)
	return values, err
}

// valuesFile has Kustomize's restriction: a file must be in or below the kustomization's folder.
func (k *buildFiles) valuesFile(dir, name string) ([]chart.Layer, error) {
	var data []byte
	var err error
	if strings.Contains(name, "://") {
		data, err = k.remotes.File(k.ctx, name)
		name = chart.FileRequest(name).Source
	} else {
		name, data, err = k.readBelow(dir, name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read values file %q: %w", name, err)
	}
	documents, warnings, err := yaml.Mappings(name, k.open(name, data, fileUse{}))
	k.result.Warnings = append(k.result.Warnings, warnings...)
	return chart.LayersOf(name, documents), err
}

func (k *buildFiles) readBelow(dir, name string) (typed string, _ []byte, _ error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	real, err := k.disk.RealPath(name)
	if err != nil {
		return k.typed(name), nil, fmt.Errorf("%w; check the path", textfile.WithoutPath(err))
	}
	if k.leaves(dir, real) {
		return k.typed(name), nil, errOutside
	} else if !k.unrestricted && !strings.HasPrefix(real, dir+string(os.PathSeparator)) {
		return k.typed(name), nil, errors.New("it is outside the kustomization's folder; move it there")
	}
	data, err := k.budget.ReadFile(real)
	return k.typed(name), data, err
}

// mergeInline uses Kustomize's own merge, which differs from Helm's over nulls and lists.
func mergeInline(file []chart.Layer, inline map[string]any, how string) ([]chart.Layer, error) {
	base := "{}"
	if len(file) > 0 {
		base = file[0].JSON
	}
	weaker, err := kyaml.Parse(base)
	if err != nil {
		return nil, errUnmergeable
	}
	stronger, err := kyaml.FromMap(inline)
	if err != nil {
		return nil, errUnmergeable
	}
	switch how {
	case "", "override":
	case "merge":
		weaker, stronger = stronger, weaker
	case "replace":
		data, err := json.Marshal(inline)
		return chart.LayersOf("valuesInline", [][]byte{data}), err
	default:
		return nil, fmt.Errorf("valuesMerge is %.40q; write override, merge or replace", how)
	}
	merged, err := merge2.Merge(stronger, weaker, kyaml.MergeOptions{})
	if err != nil {
		return nil, errUnmergeable
	}
	data, err := merged.MarshalJSON()
	if err != nil {
		return nil, errUnmergeable
	}
	return chart.LayersOf("valuesInline", [][]byte{data}), nil
}

// errUnmergeable stands for Kustomize's error, which quotes the values.
var errUnmergeable = errors.New(`valuesInline does not fit the values file; give each key one type, or set "valuesMerge: replace"`)
