package stackfile

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

type override struct {
	selector labels.Selector
	settings []setting
}

// A placer works out what each cluster gets of one entry of releases.
type placer struct {
	*reader
	entry *entry
	// overlaid is keyed by the overrides that match, and placements by the settings' values.
	overlaid   map[string][]setting
	placements map[string]*Placement
}

func (p placer) place(c *member) *Placement {
	key := make([]byte, 0, 128)
	for i, o := range p.entry.overrides {
		if o.selector.Matches(labels.Set(c.Labels)) {
			key = append(key, byte(i))
		}
	}
	settings, done := p.overlaid[string(key)]
	if !done {
		settings = slices.Clone(p.entry.settings)
		for _, i := range key {
			settings = append(settings, p.entry.overrides[i].settings...)
		}
		settings = overlay(settings)
		p.overlaid[string(key)] = settings
	}

	key = key[:0]
	values := make([]*value, len(settings))
	for i, s := range settings {
		if s.template != nil {
			values[i] = p.expand(s.template, c, p.entry.id)
		}
		if values[i] != nil {
			key = binary.AppendUvarint(append(key, byte(s.option), byte(min(s.depth, 1))), values[i].id)
		}
	}
	if p.placements[string(key)] == nil {
		p.placements[string(key)] = p.build(settings, values, c)
	}
	return p.placements[string(key)]
}

// A sourceKind is what can be told of a source without reading it.
type sourceKind int

const (
	unknownSource sourceKind = iota
	localManifests
	localChart
	repositoryChart
	ociArtifact
	gitRepository
)

// ignores reports an option that means nothing to a source, which then does not take it from the defaults.
func (k sourceKind) ignores(a applicability) bool {
	switch a {
	case toCharts, toVersioned, toFetched:
		return k == localManifests
	case toGit:
		return k != gitRepository && k != unknownSource
	case toTrees:
		return k != ociArtifact && k.ignores(toGit)
	case toSigned:
		return k == localManifests || k == localChart
	}
	return false
}

func (k sourceKind) needsChartFor(a applicability) bool {
	return a == toCharts || a == toVersioned && k != ociArtifact || a == toFetched && k != ociArtifact && k != gitRepository
}

func (p placer) build(settings []setting, values []*value, c *member) *Placement {
	placed := new(Placement)
	spec := &placed.Spec
	spec.Release, spec.Namespace, spec.Target.ResetValues = p.entry.id.Release, p.entry.id.Namespace, true
	if len(settings) == 0 || options[settings[0].option].name != "source" {
		if !p.entry.doubtful && !p.entry.sourceless {
			p.entry.sourceless = true
			p.refuseLine(p.entry.line, `release %s has no source for cluster %.253q; add the key "source"`, p.entry.id.Release, c.Context)
		}
		return placed
	}
	kind, usesRepo := unknownSource, false
	if values[0] != nil {
		var repo *setting
		if len(settings) > 1 && options[settings[1].option].name == "repo" {
			repo = &settings[1]
		}
		spec.Ref.Location, kind, usesRepo = p.locateSource(settings[0], values[0].text, repo)
	}
	for i, s := range settings {
		o := options[s.option]
		switch {
		case values[i] == nil:
			continue
		case strings.TrimSpace(values[i].text) == "":
			p.refuse(s.Node, "%s is empty for cluster %.253q; give its variable a value", s.name, c.Context)
			continue
		case i == 0, o.name == "repo" && !usesRepo, s.depth == 0 && kind.ignores(o.applies):
			continue
		case s.depth == 0 && o.applies == toTrees && kind == ociArtifact:
			// It may be a chart, which has no paths.
			continue
		case (o.applies == toGit || o.applies == toTrees) && kind.ignores(o.applies):
			// An override may put a source of another kind in a repository's place.
			if s.depth >= settings[0].depth {
				p.refuse(s.Node, "%s is for a source that is a Git URL, and this is not one; remove it", o.name)
			}
			continue
		case spec.ChartOnly == "" && s.depth > 0 && kind.needsChartFor(o.applies) && s.constant != false:
			spec.ChartOnly = textfile.Place(p.path, s.Line) + ": " + o.name
		}
		// A local chart needs credentials only to fetch its dependencies.
		p.assign(placed, s, values[i].text, kind != localChart || spec.Ref.DependencyUpdate)
		if s.depth == 0 {
			placed.DefaultRules = len(placed.Rules)
		}
	}
	return placed
}

var (
	scpLike      = regexp.MustCompile(`^[-\w.]+@[-\w.]+:|^[-\w.]{2,}:.*\.git/?$`)
	plainlyLocal = regexp.MustCompile(`^(\.|[/\\]|[A-Za-z]:[/\\])`)
)

func (p placer) locateSource(s setting, written string, repo *setting) (location string, _ sourceKind, usesRepo bool) {
	remote := isURL(written) || scpLike.MatchString(written)
	switch {
	case repo == nil || repo.template == nil:
	case !remote && !plainlyLocal.MatchString(written) && (repo.depth > 0 || !strings.Contains(written, "/")):
		return written, repositoryChart, true
	case repo.depth > 0 && repo.depth >= s.depth:
		p.refuse(repo.Node, "with repo, source is the name of a chart in it, and not a path or a URL; remove repo, or give the name")
	}
	withoutQuery, _, _ := strings.Cut(written, "?")
	switch {
	case strings.HasPrefix(written, "oci://"):
		return written, ociArtifact, false
	case remote && !isArchive(withoutQuery):
		return written, gitRepository, false
	case remote || p.isInRepository(written):
		return written, repositoryChart, false
	}
	path := p.input(s.field, written, "source", true)
	if _, known := p.kinds[path]; !known && p.exists(path) {
		p.kinds[path] = localManifests
		if isArchive(path) {
			// It may have a provenance file, as one from a repository does.
			p.kinds[path] = repositoryChart
		} else if (chart.Ref{Location: path}).IsChart() {
			p.kinds[path] = localChart
		}
	}
	return path, p.kinds[path], false
}

// input is locate for a file that only loading a source needs.
func (r *reader) input(f field, written, what string, mayBeFolder bool) string {
	if r.options.WithoutSources {
		return r.join(written)
	}
	return r.locate(f, written, what, mayBeFolder)
}

func (p placer) assign(placed *Placement, s setting, text string, fetches bool) {
	switch to := options[s.option].in(placed).(type) {
	case *string:
		*to = p.resolve(s, text, fetches)
	case *[]string:
		*to = append(*to, p.resolve(s, text, fetches))
	case *[]chart.Layer:
		*to = append(*to, p.layerOf(s, text))
	case *[]valuesfrom.Entry:
		*to = append(*to, p.valuesFromOf(s, text))
	case *[]Rules:
		*to = append(*to, p.rulesOf(s, text))
	case *[]keyref.Ref:
		*to = append(*to, p.referenceOf(s, text))
	case *[]release.OwnedBy:
		if required := s.constant.(release.OwnedBy); !slices.Contains(*to, required) {
			*to = append(*to, required)
		}
	case *source.Reshape, *globs:
		p.reshape(placed, s, text)
	case *releases.DriftPolicy:
		*to = s.constant.(releases.DriftPolicy)
	case *bool:
		*to = s.constant.(bool)
	case **bool:
		*to = new(s.constant.(bool))
	case **int:
		*to = new(s.constant.(int))
	case **time.Duration:
		*to = new(s.constant.(time.Duration))
	}
}

// resolve finds the file or the environment variable that a setting names.
func (p placer) resolve(s setting, text string, fetches bool) string {
	switch name := options[s.option].name; name {
	case "cosignKey", "keyring", "caFile", "certFile", "keyFile":
		if confine.Active() {
			return p.join(text) // Whether it may be read is decided where it is used.
		}
		return p.input(s.field, text, name, false)
	case "setFile":
		key, file, _ := strings.Cut(text, "=")
		return key + "=" + inSet.quote(p.fileOrURL(s, file, "file"))
	case "username", "password":
		// What is written decides, so that a var cannot name an environment variable.
		variable := fromEnvironment.FindStringSubmatch(s.Value)
		if variable == nil {
			return text
		} else if p.options.WithoutSources || !fetches {
			return ""
		}
		if p.options.Getenv != nil {
			if secret := p.options.Getenv(variable[1]); secret != "" {
				return secret
			}
		}
		p.refuse(s.Node, "%s is read from the environment variable %.80s, which is unset or empty; set it", name, variable[1])
	}
	return text
}

func (p placer) fileOrURL(s setting, text, what string) string {
	if isURL(text) {
		return text
	}
	return p.input(s.field, text, what, false)
}
