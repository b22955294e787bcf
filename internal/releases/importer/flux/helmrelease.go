package flux

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/release"
)

const maxHistory = 200

type helmRelease struct {
	*object
	node
	spec helmReleaseSpec
}

func (h *helmRelease) identity() release.OwnedBy {
	return release.OwnedBy{Release: shorten(h.fullName()), Namespace: cmp.Or(h.spec.TargetNamespace, h.Namespace)}
}

func (h *helmRelease) fullName() string {
	if h.spec.ReleaseName == "" && h.spec.TargetNamespace != "" {
		return h.spec.TargetNamespace + "-" + h.Name
	}
	return cmp.Or(h.spec.ReleaseName, h.Name)
}

// fluxCharts install Flux itself.
var fluxCharts = []string{"flux2", "flux2-sync", "flux-operator", "flux-instance"}

func (c *cluster) describeHelmRelease(ctx context.Context, h *helmRelease) {
	h.release, h.options = h.identity(), importer.Options{}
	if h.Namespace == "" {
		c.Refuse(h.origin(), "it has no namespace; give it one, or give its Kustomization a targetNamespace")
		return
	}
	if !c.addChart(ctx, h) {
		return
	}
	if location, _ := h.options["source"].(string); slices.Contains(fluxCharts, path.Base(location)) {
		c.Leave(h.origin(), "Flux's own components are left out")
		return
	}
	h.isRelease = true
	for _, renderer := range h.spec.PostRenderers {
		fields := c.kustomize(h.object, renderer.Kustomize)
		if len(fields) > 0 {
			h.options.Add("patches", map[string]any{"kustomize": map[string]any(fields)})
		}
	}
	h.options.Add("patches", metadataPatch(h.spec.CommonMetadata)...)
	c.addValues(h)
	c.addActions(h)
	c.addHealth(h)
	h.options.Add("rules", c.ignoreRules(h.object, h.spec.DriftDetection.Ignore)...)
	if h.spec.DriftDetection.Mode != "enabled" {
		h.options["drift"] = "report"
	}
	c.noteShifts(h.object, h.spec.reconciled)
	if h.release.Release != h.fullName() {
		c.Leave(h.origin(), "the name %.80q is too long for Helm, so the release is %s, as under Flux", h.fullName(), h.release.Release)
	}
	if stored := cmp.Or(h.spec.StorageNamespace, h.Namespace); stored != h.release.Namespace {
		c.Leave(h.origin(), "Helm's records of it are in the namespace %s, and Lockstep keeps its own beside the release", stored)
	}
	if h.spec.PostRenderStrategy != "" && h.options["patches"] != nil {
		c.Leave(h.origin(), "postRenderStrategy is left out; check what its patches do to hooks")
	}
}

// addActions gives a release one set of options for installs and upgrades.
func (c *cluster) addActions(h *helmRelease) {
	install, upgrade := h.spec.Install, h.spec.Upgrade
	setTimeout(h.options, cmp.Or(upgrade.Timeout, h.spec.Timeout, install.Timeout))
	if h.spec.MaxHistory > 0 {
		h.options["historyMax"] = min(h.spec.MaxHistory, maxHistory)
	}
	switch upgradesCRDs := cmp.Or(upgrade.CRDs, "Skip"); {
	case upgradesCRDs == "Skip" && (install.CRDs == "Skip" || install.CRDs == "" && install.SkipCRDs):
		h.options["skipCRDs"] = true
	case upgradesCRDs != "CreateReplace":
		c.Leave(h.origin(), "Flux does not upgrade what is in its chart's crds/, and Lockstep does; skipCRDs leaves those out")
	}
	if install.DisableSchemaValidation || upgrade.DisableSchemaValidation {
		h.options["skipSchemaValidation"] = true
	}
	if upgrade.DisableHooks {
		h.options["noHooks"] = true
	}
	if upgrade.DisableWait {
		h.options.Add("rules", map[string]any{"kind": "*", "wait": false})
	}
	if install.DisableHooks != upgrade.DisableHooks || install.DisableWait != upgrade.DisableWait {
		c.Leave(h.origin(), "its install and upgrade differ in disableHooks or disableWait, and those of upgrade count for both")
	}
	if upgrade.Force {
		c.Leave(h.origin(), "upgrade.force is left out; a rule with replace: true recreates an object whose immutable field changes")
	}
	if upgrade.PreserveValues {
		c.Refuse(h.origin(), "preserveValues takes values from the last release; write them in the HelmRelease, and remove it")
	}
	if h.spec.Test["enable"] == true {
		c.Leave(h.origin(), `its chart's tests do not run by themselves; run "lockstep test" after an apply`)
	}
}

// addHealth takes the HelmRelease's own expressions, and its Kustomization's for the objects that this waits for and lacks.
func (c *cluster) addHealth(h *helmRelease) {
	k := h.holder
	for _, e := range k.spec.HealthCheckExprs {
		checked := slices.ContainsFunc(k.spec.HealthChecks, func(r reference) bool { return r.Kind == e.Kind })
		if checked && !slices.ContainsFunc(k.objects, func(o *object) bool { return o.Kind == e.Kind }) {
			h.options.Add("rules", healthRule(e))
		}
	}
	for _, e := range h.spec.HealthCheckExprs {
		h.options.Add("rules", healthRule(e))
	}
}

func (c *cluster) addChart(ctx context.Context, h *helmRelease) bool {
	switch ref := h.spec.ChartRef; {
	case (ref == nil) == (h.spec.Chart == nil):
		c.Refuse(h.origin(), "it must have either chart or chartRef; correct it")
	case ref == nil:
		return c.addChartSpec(ctx, h, h.object, h.spec.Chart.Spec)
	case c.artifacts[h.target(*ref)] != nil:
		return c.addArtifactChart(ctx, h, c.artifacts[h.target(*ref)])
	case c.sourceOf(h.object, *ref) == nil:
	case ref.Kind == "HelmChart":
		var spec chartSpec
		o := c.objects[h.target(*ref)]
		return c.decode(o, &spec) && c.addChartSpec(ctx, h, o, spec)
	case ref.Kind == "OCIRepository":
		var spec sourceSpec
		o := c.objects[h.target(*ref)]
		if c.decode(o, &spec) {
			maps.Copy(h.options, c.remoteOptions(ctx, o, spec))
			c.Leave(h.origin(), versionSuffix)
		}
	default:
		c.Refuse(h.origin(), "a stack cannot read %s; put its chart in Git or a registry", h.target(*ref))
	}
	return h.options["source"] != nil
}

const versionSuffix = "Flux adds a digest or a commit to its chart's version, and Lockstep does not, " +
	"so pods that have the version in a label will restart once"

func (c *cluster) sourceOf(user *object, ref reference) *object {
	o := c.objects[user.target(ref)]
	if o == nil {
		c.Refuse(user.origin(), "%s is not among what the cluster's folder leads to; add its manifest there", user.target(ref))
	}
	return o
}

// addChartSpec reads a HelmChart, or the template of one. The object is the one that has it.
func (c *cluster) addChartSpec(ctx context.Context, h *helmRelease, o *object, spec chartSpec) bool {
	files := spec.ValuesFiles
	if spec.ValuesFile != "" {
		files = slices.Concat([]string{spec.ValuesFile}, files)
	}
	chartDir := "."
	if spec.SourceRef.Kind == "HelmRepository" {
		if !c.addRepositoryChart(h, o, spec) {
			return false
		}
	} else {
		t, dir := c.folderOf(ctx, o, o.target(spec.SourceRef), spec.Chart)
		if t == nil || !c.addFolderChart(h, t, dir) {
			return false
		}
		chartDir = path.Join(".", spec.Chart)
		if spec.ReconcileStrategy == "Revision" {
			c.Leave(h.origin(), versionSuffix)
		}
	}
	hasDefaults := false
	for i, file := range files {
		way, _ := filepath.Rel(chartDir, path.Join(".", file))
		way = filepath.ToSlash(way)
		hasDefaults = hasDefaults || way == "values.yaml"
		if i > 0 || !hasDefaults {
			c.addValuesFile(h, way, spec.IgnoreMissingValuesFiles)
		}
	}
	if len(files) > 0 && !hasDefaults {
		c.Refuse(h.origin(), "its valuesFiles replace the chart's values.yaml, which Helm always reads; list that file first")
	} else if len(files) > 0 {
		c.Leave(h.origin(), versionSuffix)
	}
	return true
}

func (c *cluster) addRepositoryChart(h *helmRelease, o *object, spec chartSpec) bool {
	var repository sourceSpec
	s := c.sourceOf(o, spec.SourceRef)
	if s == nil || !c.decode(s, &repository) {
		return false
	}
	maps.Copy(h.options, c.accessOptions(s, repository))
	url := download.WithoutCredentials(repository.URL)
	if strings.HasPrefix(url, "oci://") {
		h.options["source"] = strings.TrimSuffix(url, "/") + "/" + spec.Chart
	} else {
		h.options["source"], h.options["repo"] = spec.Chart, url
	}
	if spec.Version != "" {
		h.options["version"] = spec.Version
	}
	c.verify(o, spec.Verify, h.options)
	return true
}

func (c *cluster) addFolderChart(h *helmRelease, t *tree, dir string) bool {
	t.locate(h.options, dir)
	if strings.HasSuffix(dir, ".tgz") {
		return true
	}
	text, err := new(yaml.Budget).ReadFile(filepath.Join(t.dir, dir, "Chart.yaml"))
	if t.dir != "" && err != nil {
		c.Refuse(h.origin(), "its source has no chart at %s; correct the path", dir)
		return false
	}
	// Flux fetches the dependencies that such a chart lacks.
	if t.dir == "" || strings.Contains("\n"+string(text), "\ndependencies:") {
		h.options["dependencyUpdate"] = true
	}
	return true
}

// addArtifactChart takes an artifact that is a copy of a chart, with values files merged into its own.
func (c *cluster) addArtifactChart(ctx context.Context, h *helmRelease, a *artifact) bool {
	grafts := c.graftsOf(ctx, a)
	if grafts == nil {
		return false
	}
	first := grafts[0]
	for _, g := range grafts[1:] {
		if g.strategy != "Merge" || g.to != path.Join(first.to, "values.yaml") || g.tree.remote != nil {
			c.Refuse(h.origin(), "its artifact is not a copy of one chart with values merged in; refer to the chart itself")
			return false
		}
		h.options.Add("values", importer.Path(filepath.Join(g.tree.dir, g.from)))
	}
	return c.addFolderChart(h, first.tree, first.from)
}
