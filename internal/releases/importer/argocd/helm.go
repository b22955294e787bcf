package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// locateChart is for one in a chart repository or a registry. Argo CD writes the latter with no scheme.
func (p *part) locateChart() {
	s, ref := p.source, &p.spec.Ref
	url := strings.TrimRight(s.RepoURL, "/")
	if !strings.Contains(url, "://") {
		url = "oci://" + url
	}
	url = p.withoutCredentials(url)
	switch {
	case !strings.HasPrefix(url, "oci://"):
		ref.Location, ref.Repo = s.Chart, url
	case strings.HasPrefix(s.RepoURL, "oci://") && path.Base(url) == s.Chart:
		ref.Location = url
	default:
		ref.Location = url + "/" + s.Chart
	}
	p.options["source"] = ref.Location
	p.setText("repo", ref.Repo)
	p.setVersion()
	ref.Location, _ = p.options["source"].(string)
	ref.Version, _ = p.options["version"].(string)
}

func (p *part) setVersion() {
	if version := p.source.TargetRevision; strings.HasPrefix(version, "sha256:") {
		p.options["source"] = p.options["source"].(string) + "@" + version
	} else if version != "HEAD" {
		p.setText("version", version)
	}
}

func (p *part) convertHelm(ctx context.Context) {
	h, dir := p.source.Helm, p.repo.path(p.dir)
	p.chartRelease = cmp.Or(h.ReleaseName, p.Metadata.Name)
	if h.Namespace != "" && h.Namespace != p.destinationNamespace() {
		p.refuse("helm.namespace is not its destination's, and a release has only one; make them the same")
	}
	switch {
	case p.repo.dir != "" && !yaml.IsChart(dir):
		p.refuse("it has settings for Helm, and %.200q has no %s; correct one of them", p.dir, yaml.ChartFile)
		return
	case p.repo.dir != "":
		dependencies := dependenciesOf(dir)
		p.setFlag("dependencyUpdate", slices.ContainsFunc(dependencies, func(d dependency) bool { return d.Repository != "" }))
		templates, _ := filepath.Glob(filepath.Join(dir, "templates", "[^._]*"))
		p.setFlag("allowEmpty", len(dependencies)+len(templates) == 0)
		p.mentionedIn = inspectChart(dir).mentionedIn
		p.spec.Ref.DependencyUpdate = true
	case p.source.Chart != "":
		if path.Base(p.source.Chart) == applicationsChart {
			p.mentionedIn = []string{noFile}
		}
	default:
		p.setFlag("dependencyUpdate", !strings.HasPrefix(p.source.RepoURL, "oci://"))
	}
	p.addValueFiles(ctx)
	p.addInlineValues()
	p.addParameters(ctx)
	p.setFlag("skipCRDs", h.SkipCrds)
	p.setFlag("skipSchemaValidation", h.SkipSchemaValidation)
	p.setFlag("passCredentials", h.PassCredentials)
	p.setText("kubeVersion", h.KubeVersion)
	for _, version := range h.APIVersions {
		p.options.Add("apiVersions", version)
	}
	p.spec.Target = chart.Target{SkipCRDs: h.SkipCrds, SkipSchemaValidation: h.SkipSchemaValidation,
		KubeVersion: h.KubeVersion, APIVersions: h.APIVersions}
	if p.repo.dir == "" && p.source.Chart == "" {
		p.mentionedIn = nil
	}
}

// A file is one that a chart's settings name. With no repository, its name is a URL or a path in a packaged chart.
type file struct {
	repo repository
	name string
}

func (f file) isURL() bool { return f.repo.url == "" && strings.Contains(f.name, "://") }

func (p *part) resolve(ctx context.Context, written string) (f file, ok bool) {
	f.repo = p.repo
	from := p.dir
	if ref, rest, _ := strings.Cut(written, "/"); strings.HasPrefix(ref, "$") {
		if i := slices.IndexFunc(p.app.Sources, func(s appSource) bool { return s.Ref != "" && s.Ref == ref[1:] }); i >= 0 {
			s := p.app.Sources[i]
			f.repo, written = p.repository(ctx, s.RepoURL, s.TargetRevision), "/"+rest
		} else if !strings.Contains(ref, "ARGOCD_") {
			p.refuse("no source has the ref %.80q; correct it", ref[1:])
			return f, false
		}
	}
	written = p.expand(written)
	if strings.HasPrefix(written, "http://") || strings.HasPrefix(written, "https://") {
		if strings.Contains(written, "?") {
			p.leave("a values file's URL is copied with its query; make sure that it holds no token")
		}
		return file{name: p.withoutCredentials(written)}, true
	} else if strings.Contains(written, "://") {
		scheme, _, _ := strings.Cut(written, "://")
		if !strings.HasPrefix(scheme, "secrets") {
			p.refuse("a values file has the scheme %.40q, which takes a plugin of Helm; commit the file, with SOPS if it is secret", scheme)
			return f, false
		}
		// The helm-secrets plugin takes KEY?FILE, and Lockstep decrypts any values file.
		written = written[max(strings.LastIndex(written, "?")+1, len(scheme)+len("://")):]
		p.leave("what helm-secrets decrypts is read as a SOPS file; give Lockstep the keys")
	}
	if path.IsAbs(written) {
		from = ""
	}
	f.name = path.Join(".", from, strings.TrimLeft(written, "/"))
	if f.name == ".." || strings.HasPrefix(f.name, "../") {
		p.refuse("the file %.200q is outside the repository; correct it", written)
		return f, false
	}
	return f, true
}

func (p *part) addValueFiles(ctx context.Context) {
	var files []file
	for _, written := range p.source.Helm.ValueFiles {
		if f, ok := p.resolve(ctx, written); ok && !slices.Contains(files, f) {
			files = append(files, f)
		}
	}
	// A file that is named keeps its own place, even if a pattern matches it too.
	taken := slices.Clone(files)
	for _, f := range files {
		if f.isURL() || !strings.ContainsAny(f.name, "*?[") {
			p.addValueFile(f)
			continue
		}
		for _, match := range p.glob(f) {
			if !slices.Contains(taken, match) {
				taken = append(taken, match)
				p.addValueFile(match)
			}
		}
	}
}

func (p *part) glob(pattern file) (matches []file) {
	if pattern.repo.dir == "" {
		p.refuse("the pattern %.200q needs its repository's files; give a checkout as URL=DIR, or name each file", pattern.name)
		return nil
	}
	l, err := p.tree.list(pattern.repo.dir)
	if err != nil {
		p.refuse("%v", err)
		return nil
	}
	for _, name := range l.paths {
		if !strings.HasSuffix(name, "/") && matchSegments(strings.Split(pattern.name, "/"), strings.Split(name, "/")) {
			matches = append(matches, file{pattern.repo, name})
		}
	}
	// A folder's own files come before those of its sub-folders.
	slices.SortStableFunc(matches, func(a, b file) int {
		return slices.Compare(strings.Split(path.Dir(a.name), "/"), strings.Split(path.Dir(b.name), "/"))
	})
	if len(matches) == 0 && !p.source.Helm.IgnoreMissingValueFiles {
		p.refuse("no values file matches %.200q; correct or remove it", pattern.name)
	}
	p.leave("a pattern in valueFiles is written out as the files that match now")
	return matches
}

func matchSegments(pattern, name []string) bool {
	// reached[i] is whether the pattern so far matches the first i segments.
	reached := make([]bool, len(name)+1)
	reached[0] = true
	for _, segment := range pattern {
		next := make([]bool, len(reached))
		for i := range next {
			if segment == "**" {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else if i > 0 && reached[i-1] {
				next[i], _ = path.Match(segment, name[i-1])
			}
		}
		reached = next
	}
	return reached[len(name)]
}

func (p *part) addValueFile(f file) {
	optional, atHand := p.source.Helm.IgnoreMissingValueFiles && !f.isURL(), f.repo.path(f.name)
	missing := f.repo.dir != "" && !isRegular(atHand)
	if missing && !optional {
		p.refuse("its values file %.200q is not in the repository; correct or remove it", f.name)
		return
	}
	var address string
	layer := chart.Layer{Optional: optional}
	switch inChart, isInChart := strings.CutPrefix("./"+f.name, "./"+strings.TrimPrefix(p.dir+"/", "./")); {
	case f.isURL():
		address, layer.File = f.name, f.name
	case f.repo.url == "":
		address, layer.InChart = "chart://"+f.name, f.name
	case f.repo == p.repo && isInChart:
		address, layer.InChart = "chart://"+inChart, inChart
	default:
		address = f.repo.address(f.name)
		layer.InGit = address
	}
	if optional {
		address = "optional:" + address
	}
	switch {
	case !f.repo.local:
		p.options.Add("values", address)
	case optional:
		p.options.Add("values", importer.OptionalPath(atHand))
	default:
		p.options.Add("values", importer.Path(atHand))
	}
	if f.repo.dir == "" {
		p.spec.Values.Layers = append(p.spec.Values.Layers, layer)
	} else if !missing {
		p.spec.Values.Layers = append(p.spec.Values.Layers, chart.Layer{File: atHand})
		if fileMentions(atHand) {
			p.mentionedIn = append(p.mentionedIn, atHand)
		}
	}
}

// addInlineValues takes valuesObject in place of values, and not on top of them.
func (p *part) addInlineValues() {
	h := p.source.Helm
	var documents [][]byte
	if h.ValuesObject != nil {
		text, _ := json.Marshal(h.ValuesObject) // It came from JSON.
		documents = [][]byte{text}
		if strings.TrimSpace(h.Values) != "" {
			p.leave("helm.values is left out, since Argo CD ignores it beside valuesObject")
		}
	} else {
		var err error
		if documents, _, err = yaml.Mappings("helm.values", []byte(h.Values)); err != nil {
			// Helm lets a repeated key pass.
			var lenient map[string]any
			if !parseLeniently([]byte(h.Values), &lenient) {
				p.refuse("%v", err)
			}
			text, _ := json.Marshal(lenient)
			documents = [][]byte{text}
		}
	}
	for _, text := range documents {
		var values map[string]any
		if kubejson.Unmarshal(text, &values) != nil {
			p.refuse("a number in its values is too large; put it in quotes")
		} else if len(values) > 0 {
			p.options.Add("values", values)
			p.spec.Values.Layers = append(p.spec.Values.Layers, chart.Layer{JSON: string(text), Origin: p.from.File})
			if mentionsArgo(text) {
				p.mentionedIn = append(p.mentionedIn, noFile)
			}
		}
	}
}

func (p *part) addParameters(ctx context.Context) {
	h, values := p.source.Helm, &p.spec.Values
	last := map[parameter]int{}
	for i, given := range h.Parameters {
		last[parameter{Name: given.Name, ForceString: given.ForceString}] = i
	}
	for i, given := range h.Parameters {
		if last[parameter{Name: given.Name, ForceString: given.ForceString}] != i {
			continue
		}
		key, list := "set", &values.Set
		if given.ForceString {
			key, list = "setString", &values.SetString
		}
		assignment := given.Name + "=" + escapeCommas(p.expand(given.Value))
		p.options.Add(key, assignment)
		*list = append(*list, assignment)
	}
	for _, given := range h.FileParameters {
		f, ok := p.resolve(ctx, given.Path)
		switch {
		case !ok:
		case !f.repo.local:
			p.refuse("setFile takes a local file, and that of %.80q is not one; give a checkout as URL=DIR, or move it into the values", given.Name)
		case !isRegular(f.repo.path(f.name)):
			p.refuse("the file %.200q of a parameter is not in the repository; correct or remove it", f.name)
		default:
			p.options.Add("setFile", importer.AssignedPath{Key: given.Name, Path: importer.Path(f.repo.path(f.name))})
			values.SetFile = append(values.SetFile, given.Name+"="+escapeCommas(f.repo.path(f.name)))
		}
	}
}

// escapeCommas leaves a list in braces as it is.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, `,`, `\,`).Replace(value)
}
