package argocd

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/argocd/appset"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// A part is one source of an Application, on its way to be a release.
type part struct {
	*node
	source appSource
	repo   repository
	// dir is the source's path from the top of the repository.
	dir     string
	options importer.Options
	// chartRelease is the name that a chart's templates see. It is empty for other sources.
	chartRelease string

	// spec renders it from the files at hand. That is done only if Argo CD's objects are mentioned in some.
	spec        source.Spec
	mentionedIn []string
	// own is what an app of apps has beside Argo CD's objects.
	own []*object

	member *importer.Member
}

var argoKinds = []string{"Application", "ApplicationSet", "AppProject"}

func (n *node) readApplication(ctx context.Context) {
	app := &application{}
	if !n.decode(n.Spec, app, changesObjects) {
		return
	}
	if len(app.Sources) == 0 && app.Source != nil {
		app.Sources = []appSource{*app.Source}
	}
	switch {
	case app.SourceHydrator != nil:
		n.refuse("a stack has no sourceHydrator; make its drySource the source")
		return
	case len(app.Sources) == 0:
		n.refuse("it has no source; give it one, or skip it")
		return
	case app.Destination.Server == "" && app.Destination.Name == "":
		n.refuse("its destination has no server and no name; give it one, or skip it")
		return
	}
	n.app = app
	for _, s := range app.Sources {
		if s.Ref != "" && s.Path == "" && s.Chart == "" {
			continue
		}
		p := &part{node: n, source: s, options: importer.Options{}}
		if p.convert(ctx) && p.findChildren(ctx) {
			n.parts = append(n.parts, p)
		}
	}
	if len(n.parts) > 1 {
		n.leave("each of its sources is a release, in no order; add needs if one has the CRDs of another, " +
			"and omit if two have the same object")
	}
	if len(n.parts) > 0 {
		n.convertPolicy()
	}
}

func (n *node) destinationNamespace() string { return cmp.Or(n.app.Destination.Namespace, "default") }

// convert fills in the options, and reports whether it could.
func (p *part) convert(ctx context.Context) bool {
	s, refused := &p.source, len(p.notes.Refused)
	if s.RepoURL == "" {
		p.refuse("a source has no repoURL; give it one")
		return false
	}
	if s.Chart != "" {
		p.locateChart()
	} else if !p.locate(ctx) || !p.applyOverrides() {
		return false
	}
	isHelm, isKustomize, isDirectory := isSet(s.Helm), isSet(s.Kustomize), isSet(s.Directory)
	if !isHelm && !isKustomize && !isDirectory && p.repo.dir != "" {
		isKustomize = yaml.KustomizationIn(p.repo.path(p.dir)) != ""
		isHelm = !isKustomize && yaml.IsChart(p.repo.path(p.dir))
		isDirectory = !isKustomize && !isHelm
	} else if !isHelm && !isKustomize && !isDirectory && len(p.app.Sources) == 1 {
		status, _ := p.Status.(map[string]any)
		tool := status["sourceType"]
		isHelm, isKustomize, isDirectory = tool == "Helm", tool == "Kustomize", tool == "Directory"
	}
	switch {
	case s.Plugin != nil:
		p.refuse("a stack cannot run a config management plugin; commit what it renders, or skip this Application")
	case isHelm && isKustomize, isHelm && isDirectory, isKustomize && isDirectory:
		p.refuse("a source has more than one of helm, kustomize and directory, which Argo CD refuses too; keep one")
	case isHelm || s.Chart != "":
		p.convertHelm(ctx)
	case isKustomize:
		p.convertKustomize()
	case isDirectory:
		p.convertDirectory()
	}
	if s.Chart == "" && p.repo.dir == "" {
		p.leave("its repository was not read, so child Applications, .argocd-source.yaml and folders that Argo CD skips go unnoticed; " +
			"give a checkout as URL=DIR to have them followed")
	}
	return len(p.notes.Refused) == refused
}

func (p *part) locate(ctx context.Context) bool {
	s := p.source
	p.repo, p.dir = p.repository(ctx, s.RepoURL, s.TargetRevision), path.Clean(s.Path)
	if path.IsAbs(p.dir) || p.dir == ".." || strings.HasPrefix(p.dir, "../") {
		p.refuse("its path %.200q is outside the repository; correct it", s.Path)
		return false
	}
	p.spec.Ref.Location = p.repo.path(p.dir)
	if info, err := os.Stat(p.spec.Ref.Location); p.repo.dir != "" && (err != nil || !info.IsDir()) {
		p.refuse("its path %.200q is not a folder of the checkout; correct it, or skip this Application", s.Path)
		return false
	}
	if p.repo.local {
		p.options["source"] = p.repo.option(p.dir)
		return true
	}
	p.options["source"] = p.repo.url
	if strings.HasPrefix(s.RepoURL, "oci://") {
		p.setVersion()
	} else {
		p.setText("ref", p.repo.ref())
	}
	if p.dir != "." {
		p.options["path"] = p.dir
	}
	return true
}

func (p *part) setText(key, text string) {
	if text != "" {
		p.options[key] = text
	}
}

func (p *part) setFlag(key string, on bool) {
	if on {
		p.options[key] = true
	}
}

// applyOverrides merges in the files by which a repository overrides an Application's parameters.
func (p *part) applyOverrides() bool {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + p.Metadata.Name + ".yaml"} {
		file := p.repo.path(path.Join(p.dir, name))
		if p.repo.dir == "" || !isRegular(file) {
			continue
		}
		var patch map[string]any
		if !parseLeniently(textOf(file), &patch) {
			p.refuse("%s is not a mapping in YAML; correct it", file)
			return false
		}
		var merged appSource
		if !p.decode(appset.Patch(asMap(p.source), patch), &merged, always) {
			return false
		}
		p.source.Helm, p.source.Kustomize, p.source.Directory, p.source.Plugin = merged.Helm, merged.Kustomize, merged.Directory, merged.Plugin
		p.leave("its .argocd-source files are merged into the stack, and are not read again")
	}
	return true
}

// findChildren reports whether anything but Argo CD's own objects is left for a release.
func (p *part) findChildren(ctx context.Context) bool {
	var objects []*object
	switch {
	case len(p.mentionedIn) > 0:
		p.spec.Release = p.chartRelease
		var err error
		objects, err = p.tree.render(ctx, p.spec, p.destinationNamespace())
		if err != nil && p.bringsNothingNew(ctx) {
			p.omitArgoObjects()
			return true
		} else if err != nil {
			p.refuse("it may deploy Applications, and must be rendered to find them, unless it is skipped: %v", err)
			return false
		}
	case p.repo.dir == "" && len(p.app.Sources) == 1:
		objects = p.liveResources()
	}
	for _, o := range objects {
		if !o.isArgo(argoKinds...) {
			p.own = append(p.own, o)
			continue
		}
		o.Metadata.Namespace = cmp.Or(o.Metadata.Namespace, p.app.Destination.Namespace)
		if p.repo.local && p.chartRelease != "" {
			o.placeInChart(p.repo.path(p.dir))
		}
	}
	if len(p.own) == len(objects) {
		p.own = nil
		p.adopt(objects)
		return true
	}
	p.adopt(slices.DeleteFunc(objects, func(o *object) bool { return len(p.mentionedIn) == 0 && p.tree.live[o.key()] == nil }))
	p.omitArgoObjects()
	return len(p.own) > 0
}

func (p *part) omitArgoObjects() {
	p.leave("the Applications, ApplicationSets and AppProjects that it deploys are omitted, since releases take their place")
	p.options.Add("omit", map[string]any{"group": group, "kind": strings.Join(argoKinds, "|")})
}

// bringsNothingNew reports that a source names only Applications that are known. Such is an Argo CD that
// manages itself, whose installation would otherwise have to be downloaded.
func (p *part) bringsNothingNew(ctx context.Context) bool {
	for _, file := range p.mentionedIn {
		if file == noFile {
			return false
		}
		if text := textOf(file); !argoVersion.Match(text) || !applicationKind.Match(text) {
			continue
		}
		objects, err := p.tree.render(ctx, source.Spec{Ref: chart.Ref{Location: file}}, "")
		if err != nil || slices.ContainsFunc(objects, func(o *object) bool { return o.deploys() && p.tree.nodes[o.key()] == nil }) {
			return false
		}
	}
	return true
}

// liveResources returns what a live Application says that it has deployed, with only their names.
func (p *part) liveResources() (objects []*object) {
	if p.tree.live == nil {
		return nil
	}
	var status struct {
		Resources []struct{ Group, Version, Kind, Namespace, Name string }
	}
	convert(p.Status, &status)
	for _, r := range status.Resources {
		o := &object{APIVersion: path.Join(r.Group, r.Version), Kind: r.Kind}
		o.Metadata.Namespace, o.Metadata.Name = r.Namespace, r.Name
		objects = append(objects, o)
	}
	return objects
}

// expand replaces Argo CD's build variables. Any other is replaced by nothing, as there.
func (p *part) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if length, isRevision := revisionVariables[name]; isRevision {
			return p.revision(length)
		}
		return map[string]string{"$": "$", "ARGOCD_APP_NAME": p.Metadata.Name, "ARGOCD_APP_NAMESPACE": p.app.Destination.Namespace,
			"ARGOCD_APP_PROJECT_NAME": p.app.Project, "ARGOCD_APP_SOURCE_PATH": p.source.Path,
			"ARGOCD_APP_SOURCE_REPO_URL":        webUser.ReplaceAllString(p.source.RepoURL, "$1://"),
			"ARGOCD_APP_SOURCE_TARGET_REVISION": p.source.TargetRevision}[name]
	})
}

var revisionVariables = map[string]int{"ARGOCD_APP_REVISION": 64, "ARGOCD_APP_REVISION_SHORT": 7, "ARGOCD_APP_REVISION_SHORT_8": 8}

func (p *part) revision(length int) string {
	revision := p.repo.commit
	if p.source.Chart != "" && !versionRange.MatchString(p.source.TargetRevision) {
		revision = p.source.TargetRevision
	}
	if revision == "" {
		p.refuse("it uses $ARGOCD_APP_REVISION, which is not known here; give a checkout with its .git, or write the revision out")
	} else if revision != p.source.TargetRevision {
		p.leave("$ARGOCD_APP_REVISION is written out as it is now, and will not follow later commits")
	}
	return revision[:min(len(revision), length)]
}
