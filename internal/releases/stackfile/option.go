package stackfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/release"
)

// An option is a key that the defaults, a release and an override may each have.
type option struct {
	name    string
	applies applicability
	// in points to where its value goes. That type says how it is read, and whether it adds to earlier values.
	in func(p *Placement) any
}

// An applicability says which sources an option means something to.
type applicability int

const (
	toAny applicability = iota
	toCharts
	// toVersioned is for charts and OCI artifacts.
	toVersioned
	// toFetched is for charts and whatever has a URL.
	toFetched
	toGit
	// toTrees is for Git repositories and OCI artifacts.
	toTrees
	toSigned
)

var options = []option{
	{"source", toAny, func(p *Placement) any { return &p.Spec.Ref.Location }},
	{"repo", toCharts, func(p *Placement) any { return &p.Spec.Ref.Repo }},
	{"version", toVersioned, func(p *Placement) any { return &p.Spec.Ref.Version }},
	{"devel", toVersioned, func(p *Placement) any { return &p.Spec.Ref.Devel }},
	{"ref", toGit, func(p *Placement) any { return &p.Spec.Git.Ref }},
	{"path", toTrees, func(p *Placement) any { return &p.Spec.Git.Path }},
	{"cosignKey", toSigned, func(p *Placement) any { return &p.Spec.Verify.CosignKey }},
	{"keyring", toSigned, func(p *Placement) any { return &p.Spec.Verify.Keyring }},

	{"values", toCharts, func(p *Placement) any { return &p.Spec.Values.Layers }},
	{"valuesFrom", toCharts, func(p *Placement) any { return &p.Spec.ValuesFrom }},
	{"set", toCharts, func(p *Placement) any { return &p.Spec.Values.Set }},
	{"setString", toCharts, func(p *Placement) any { return &p.Spec.Values.SetString }},
	{"setFile", toCharts, func(p *Placement) any { return &p.Spec.Values.SetFile }},
	{"setJSON", toCharts, func(p *Placement) any { return &p.Spec.Values.SetJSON }},
	{"setLiteral", toCharts, func(p *Placement) any { return &p.Spec.Values.SetLiteral }},
	{"releaseName", toCharts, func(p *Placement) any { return &p.Spec.Target.Name }},
	{"skipCRDs", toCharts, func(p *Placement) any { return &p.Spec.Target.SkipCRDs }},
	{"skipSchemaValidation", toCharts, func(p *Placement) any { return &p.Spec.Target.SkipSchemaValidation }},
	{"renderSubchartNotes", toCharts, func(p *Placement) any { return &p.Spec.Target.SubNotes }},
	{"shareGenerated", toCharts, func(p *Placement) any { return &p.Spec.Target.ShareGenerated }},
	{"kubeVersion", toCharts, func(p *Placement) any { return &p.Spec.Target.KubeVersion }},
	{"apiVersions", toCharts, func(p *Placement) any { return &p.Spec.Target.APIVersions }},
	{"dependencyUpdate", toCharts, func(p *Placement) any { return &p.Spec.Ref.DependencyUpdate }},

	{"username", toFetched, func(p *Placement) any { return &p.Spec.Ref.Username }},
	{"password", toFetched, func(p *Placement) any { return &p.Spec.Ref.Password }},
	{"passCredentials", toFetched, func(p *Placement) any { return &p.Spec.Ref.PassCredentials }},
	{"caFile", toFetched, func(p *Placement) any { return &p.Spec.Ref.CAFile }},
	{"certFile", toFetched, func(p *Placement) any { return &p.Spec.Ref.CertFile }},
	{"keyFile", toFetched, func(p *Placement) any { return &p.Spec.Ref.KeyFile }},
	{"insecureSkipTLSVerify", toFetched, func(p *Placement) any { return &p.Spec.Ref.InsecureSkipTLSVerify }},
	{"plainHTTP", toFetched, func(p *Placement) any { return &p.Spec.Ref.PlainHTTP }},

	{"include", toAny, func(p *Placement) any { return (*globs)(&p.Spec.Reshape.Globs.Include) }},
	{"exclude", toAny, func(p *Placement) any { return (*globs)(&p.Spec.Reshape.Globs.Exclude) }},
	{"kustomize", toAny, func(p *Placement) any { return &p.Spec.Reshape }},
	{"patches", toAny, func(p *Placement) any { return &p.Spec.Reshape }},
	{"omit", toAny, func(p *Placement) any { return &p.Spec.Reshape }},
	{"substitute", toAny, func(p *Placement) any { return &p.Spec.Reshape }},
	{"substituteNested", toAny, func(p *Placement) any { return &p.Spec.Reshape }},
	{"substituteFrom", toAny, func(p *Placement) any { return &p.Spec.Reshape.From }},

	{"rules", toAny, func(p *Placement) any { return &p.Rules }},
	{"requires", toAny, func(p *Placement) any { return &p.Requires }},
	{"timeout", toAny, func(p *Placement) any { return &p.Settings.Timeout }},
	{"grace", toAny, func(p *Placement) any { return &p.Settings.Grace }},
	{"settle", toAny, func(p *Placement) any { return &p.Settings.Settle }},
	{"historyMax", toAny, func(p *Placement) any { return &p.Settings.History }},
	{"concurrency", toAny, func(p *Placement) any { return &p.Settings.Concurrency }},
	{"adopt", toAny, func(p *Placement) any { return &p.Settings.Adopt }},
	{"pruneFirst", toAny, func(p *Placement) any { return &p.Settings.PruneFirst }},
	{"noHooks", toAny, func(p *Placement) any { return &p.Settings.NoHooks }},
	{"detach", toAny, func(p *Placement) any { return &p.Settings.Detach }},
	{"allowEmpty", toAny, func(p *Placement) any { return &p.Settings.AllowEmpty }},
	{"namespaceMetadata", toAny, func(p *Placement) any { return &p.Settings.NamespaceMetadata }},
	{"createNamespace", toAny, func(p *Placement) any { return &p.Settings.CreateNamespace }},
	{"drift", toAny, func(p *Placement) any { return &p.Drift }},
}

// withOptions returns the keys of a mapping that has options beside its own.
func withOptions(keys ...string) []string {
	for _, o := range options {
		if o.applies != toSigned {
			keys = append(keys, o.name)
		}
	}
	return append(keys, "verify")
}

// A setting is an option's value, or one entry of its list.
type setting struct {
	// option is an index of options.
	option int
	*template
	// constant is the value of an option that is not text.
	constant any
	adds     bool
	// depth is 0 in the defaults, 1 in a release, and more in each of its overrides.
	depth int
}

func (r *reader) settings(m mapping, depth int) (settings []setting) {
	verify, _ := r.mapping(m.get("verify"), verifyShape)
	if verify.Node != nil && len(verify.Content) == 0 {
		r.refuse(verify.Node, "verify is empty; give it a cosignKey or a keyring")
	}
	var blank Placement
	for i, o := range options {
		f := m.get(o.name)
		if o.applies == toSigned {
			f = verify.get(o.name)
		}
		if !f.given() {
			continue
		}
		items, adds := []field{f}, false
		switch o.in(&blank).(type) {
		case *[]string, *[]chart.Layer, *[]release.OwnedBy, *[]keyref.Ref, *[]valuesfrom.Entry, *[]Rules:
			items, adds = r.oneOrMore(f), true
		case *source.Reshape, *globs:
			adds = true
			if o.name != "kustomize" && o.name != "substitute" && o.name != "substituteNested" {
				items = r.oneOrMore(f)
			}
		}
		for _, item := range items {
			before := r.refusals
			s := setting{option: i, adds: adds, depth: depth, constant: r.constant(o.name, o.in(&blank), item)}
			if s.constant != nil {
				s.template = literal(item, fmt.Sprint(s.constant))
			} else {
				s.template = r.optionText(o.name, item)
			}
			// One without a template is faulty, and still hides an earlier value.
			if r.refusals > before {
				s.template = nil
			}
			settings = append(settings, s)
		}
	}
	return settings
}

// constant returns nil for an option that is text.
func (r *reader) constant(name string, target any, f field) any {
	switch target.(type) {
	case *bool, **bool:
		return r.boolean(f)
	case **int:
		if name == "concurrency" {
			return r.integer(f, 1, maxConcurrency)
		}
		return r.integer(f, 1, maxHistory)
	case **time.Duration:
		before := r.refusals
		d := r.duration(f, 0)
		if d == 0 && name != "settle" && r.refusals == before {
			r.refuse(f.Node, "%s must be more than 0; remove it for the default", name)
		}
		return d
	case *[]release.OwnedBy:
		required, _ := r.releaseName(f, "requires")
		return required
	case *releases.DriftPolicy:
		text, ok := r.text(f)
		if ok && !releases.DriftPolicy(text).Valid() {
			r.refuse(f.Node, "drift must be repair, report or ignore, not %.40q", text)
		}
		return releases.DriftPolicy(text)
	}
	return nil
}

var fromEnvironment = regexp.MustCompile(`^\$\{env\.(\w+)\}$`)

func (r *reader) optionText(name string, f field) *template {
	switch name {
	case "values":
		if f.Kind == yaml.MappingNode {
			return r.inline(field{"values", f.Node}, false)
		}
	case "valuesFrom":
		return r.valuesFrom(f)
	case "rules":
		if f.Kind == yaml.MappingNode {
			return r.rule(f)
		}
	case "set", "setString", "setFile", "setJSON", "setLiteral":
		return r.assignment(name, f)
	case "kustomize", "patches", "omit", "substitute", "substituteNested":
		return r.reshaping(name, f)
	case "substituteFrom":
		return r.reference(f)
	case "namespaceMetadata":
		return r.namespaceMetadata(f)
	case "username", "password":
		if fromEnvironment.MatchString(f.Value) {
			return literal(f, f.Value)
		} else if name == "password" {
			r.refuse(f.Node, `a password does not belong in this file; write "${env.NAME}", and set that variable`)
			return nil
		}
	}
	return r.template(f, syntax{})
}

// namespaceMetadata gives JSON in which each value is text as it is written, so "true" needs no quotes.
func (r *reader) namespaceMetadata(f field) *template {
	m, _ := r.mapping(f, namespaceMetadataShape)
	t, s := &template{field: f}, syntax{text: inJSONString, variables: inJSONString, foreign: true}
	for i, section := range namespaceMetadataShape.keys {
		t.write([]string{"{", "},"}[i] + `"` + section + `":{`)
		separator := ""
		for key, value := range r.dictionary(m.get(section)) {
			text, _ := r.text(field{section, value})
			t.write(separator)
			r.writeKey(t, field{section, key}, s)
			t.write(`"`)
			r.scan(t, field{section, value}, text, s)
			t.write(`"`)
			separator = ","
		}
	}
	t.write("}}")
	return t
}

// assignment quotes nothing of an entry, which may be a secret.
func (r *reader) assignment(name string, f field) *template {
	if f.Kind == yaml.MappingNode {
		r.refuse(f.Node, `%s must be text such as "image.tag=v2", not a mapping; a mapping goes in values`, f.name)
		return nil
	}
	s := syntax{foreign: name != "setFile"}
	var err error
	switch name {
	case "set", "setString":
		s.variables = inSet
		_, err = strvals.ParseString(f.Value)
	case "setJSON":
		s.variables = inJSONString
	}
	t := r.template(f, s)
	isObject := name == "setJSON" && strings.HasPrefix(strings.TrimSpace(f.Value), "{")
	if t != nil && (err != nil || !isObject && strings.Index(f.Value, "=") < 1) {
		r.refuse(f.Node, `%s is malformed; write key=value, and in set and setString "\," for a comma in the value`, f.name)
	}
	return t
}

// overlay returns what counts of some settings, of which later ones win, in the order of options.
func overlay(all []setting) (kept []setting) {
	slices.SortStableFunc(all, func(a, b setting) int { return a.option - b.option })
	for i, s := range all {
		if s.adds || i+1 == len(all) || all[i+1].option != s.option {
			kept = append(kept, s)
		}
	}
	return kept
}
