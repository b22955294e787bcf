package argocd

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

func (p *part) convertDirectory() {
	d := p.source.Directory
	include, badInclude := glob.Compile(cmp.Or(d.Include, "*"))
	exclude, badExclude := glob.Compile(d.Exclude)
	if badInclude != nil || badExclude != nil {
		p.refuse("directory.include or directory.exclude is a malformed pattern; correct it")
		return
	}
	globs := yaml.Globs{Include: d.globs(d.Include), Exclude: d.globs(d.Exclude)}
	found := folder{needsInclude: true}
	if p.repo.dir != "" {
		found = p.readDirectory(func(name string) bool { return include.Match(name) && (d.Exclude == "" || !exclude.Match(name)) })
		p.setFlag("allowEmpty", len(found.manifests) == 0)
	}
	if found.needsInclude && globs.Include == nil {
		globs.Include = d.globs("*")
	}
	globs = p.fit(globs, found)
	// Unless it is excluded by its very name, it would be built.
	if own := yaml.KustomizationIn(p.repo.path(p.dir)); p.repo.dir != "" && own != "" && !slices.Contains(globs.Exclude, filepath.Base(own)) {
		globs.Exclude = append(globs.Exclude, filepath.Base(own))
	}
	for key, patterns := range map[string][]string{"include": globs.Include, "exclude": globs.Exclude} {
		for _, pattern := range patterns {
			p.options.Add(key, pattern)
		}
	}
	p.spec.Reshape.Globs = globs
}

var stars = regexp.MustCompile(`\*+/?`)

// globs rewrites a pattern of Argo CD's, whose "*" crosses folders if it goes into them at all.
func (d directorySource) globs(pattern string) []string {
	if pattern == "" {
		return nil
	}
	return []string{stars.ReplaceAllStringFunc(pattern, func(run string) string {
		switch slash := strings.TrimLeft(run, "*"); {
		case !d.Recurse:
			return "*" + slash
		case slash != "":
			return "*/**/"
		}
		return "**"
	})}
}

// fit returns globs that take the very files that Argo CD does.
func (p *part) fit(globs yaml.Globs, found folder) yaml.Globs {
	filter, err := globs.Filter()
	takes := func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if filter.Excludes(dir) {
				return false
			}
		}
		return filter.Takes(name)
	}
	if p.repo.dir != "" && (err != nil || slices.ContainsFunc(found.manifests, func(name string) bool { return !takes(name) })) {
		p.leave("its include and exclude mean something else here, so the files that they choose now are listed")
		globs = yaml.Globs{}
		for _, name := range found.manifests {
			globs.Include = append(globs.Include, glob.QuoteMeta(name))
		}
		return globs
	}
	for _, name := range found.others {
		if takes(name) {
			globs.Exclude = append(globs.Exclude, glob.QuoteMeta(name))
		}
	}
	return globs
}

// A folder has the files that Lockstep might read, by whether Argo CD does.
type folder struct {
	manifests, others []string
	// needsInclude is set if it has sub-folders that Argo CD does not go into.
	needsInclude bool
}

func (p *part) readDirectory(isChosen func(name string) bool) (found folder) {
	dir, recurse := p.repo.path(p.dir)+string(filepath.Separator), p.source.Directory.Recurse
	if yaml.IsChart(dir) {
		p.refuse("it reads a chart's folder as plain manifests, which a stack cannot; move them to a folder of their own")
	}
	err := filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, file)
		name = filepath.ToSlash(name)
		hidden, chosen := strings.Contains("/"+name, "/."), isChosen(name) && (recurse || path.Dir(name) == ".")
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			found.needsInclude = found.needsInclude || !hidden && !recurse
		case chosen && path.Ext(name) == ".jsonnet":
			p.refuse("a stack cannot evaluate Jsonnet, such as %s; commit what it renders, or skip this Application", file)
		case !isRegular(file):
			found.others = append(found.others, name)
		case !isManifestName(strings.ToLower(name)):
		case !chosen || !isManifestName(name):
			if !hidden {
				found.others = append(found.others, name)
			}
		default:
			p.classify(&found, name, textOf(file), hidden)
		}
		return nil
	})
	if err != nil {
		p.refuse("%v", err)
	}
	return found
}

func (p *part) classify(found *folder, name string, text []byte, hidden bool) {
	hasObjects, hasContent := false, false
	for document := range textfile.Documents(name, text) {
		for t := range document.Trees() {
			hasContent = hasContent || t.Root.Kind != textfile.Null || len(t.Faults) > 0
			hasObjects = hasObjects || t.Root.Str("kind") != ""
		}
		if hasObjects {
			break
		}
	}
	// Argo CD passes over YAML that is no object, unless it looks like a broken one.
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	isRead := !has("+argocd:skip-file-rendering") && (hasObjects || hasContent && has("apiVersion:") && has("kind:") && has("metadata:"))
	switch file := p.repo.path(path.Join(p.dir, name)); {
	case isRead && hidden:
		p.refuse("Argo CD reads the hidden file %s, and Lockstep does not; rename it", file)
	case isRead && slices.Contains(yaml.KustomizationNames, path.Base(name)):
		p.refuse("it has %s among plain manifests, which Argo CD cannot apply either; exclude it, or remove directory", file)
	case isRead:
		found.manifests = append(found.manifests, name)
		if mentionsArgo(text) {
			p.mentionedIn = append(p.mentionedIn, file)
		}
	case hasContent && !hidden:
		found.others = append(found.others, name)
	}
}
