package marks

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

// Rules put Lockstep's annotations on objects that the user does not write, such
// as those of somebody else's chart.
type Rules []Rule

// Rule is one entry of a rules file.
type Rule struct {
	Kinds          health.Kinds `yaml:"kind"`
	Name           string       `yaml:"name"`
	Namespace      string       `yaml:"namespace"`
	Health         health.Rule  `yaml:",inline"`
	Timeout        string       `yaml:"timeout"`
	IgnoreFields   []string     `yaml:"ignoreFields"`
	IgnoreManagers []string     `yaml:"ignoreManagers"`
	DependsOn      []string     `yaml:"dependsOn"`
	Reclaim        string       `yaml:"reclaim"`
	Wait           *bool        `yaml:"wait"`
	Replace        *bool        `yaml:"replace"`
	Irreversible   *bool        `yaml:"irreversible"`

	// Shared marks a rule that is for many releases, of which some may have nothing that it matches.
	Shared bool `yaml:"-"`
	// Place is such as "rules.yaml: rule 2".
	Place string `yaml:"-"`
}

type rulesFile struct {
	Rules Rules `yaml:"rules"`
}

var (
	// YAML takes the "!" that starts a value for a tag, and may drop it without a word.
	unquotedNot = regexp.MustCompile(`(?m)^[^#'"\n]*When:\s+!`)
	kindPattern = regexp.MustCompile(`^[\w*-]+(\.[\w*.-]*)?$`)

	decoderWords = strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "",
		"type marks.rulesFile", "a rules file", "type marks.Rule", "a rule", "marks.Rules", "a list of rules", "marks.Rule", "a rule")
)

const maxRulesSize = 1 << 20

// ReadRules joins the files' rules, so that a later file wins.
func ReadRules(paths []string) (Rules, error) {
	var all Rules
	for _, path := range paths {
		rules, err := readRulesFile(path)
		if err != nil {
			return nil, err
		}
		all = append(all, rules...)
	}
	return all, nil
}

func readRulesFile(path string) (Rules, error) {
	if path == "" {
		return nil, nil
	}
	raw, err := wholefile.Read(path, maxRulesSize)
	if err != nil {
		return nil, fmt.Errorf("read the rules: %w", err)
	} else if len(raw) > maxRulesSize {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for rules", path)
	}
	return ParseRules(path, raw)
}

// ParseRules reads a rules file, which may have several documents.
func ParseRules(file string, raw []byte) (Rules, error) {
	text, err := textfile.Decode(file, raw)
	if err != nil {
		return nil, err
	}
	if at := unquotedNot.FindIndex(text); at != nil {
		line := 1 + bytes.Count(text[:at[1]], []byte("\n"))
		return nil, textfile.Faults{{File: file, Line: line, Cause: `an expression that starts with "!" needs quotes around it`}}
	}
	// This explains bad syntax, and the decoder knows the lines of bad keys.
	if _, _, err := yaml.Mappings(file, text); err != nil {
		return nil, err
	}
	var rules Rules
	for d := range textfile.Documents(file, text) {
		var document rulesFile
		if err := d.Unmarshal(&document); err != nil {
			return nil, fmt.Errorf("%s: %s", file, decoderWords.Replace(err.Error()))
		}
		rules = append(rules, document.Rules...)
	}
	if len(rules) == 0 {
		return nil, fmt.Errorf(`%s has no "rules"`, file)
	}
	for i := range rules {
		rules[i].Place = fmt.Sprintf("%s: rule %d", file, i+1)
		if err := rules[i].check(); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// InlineRule reads the JSON of one rule, which is written at origin.
func InlineRule(origin, text string) (Rules, error) {
	rule := Rule{Place: origin + ": the rule"}
	for d := range textfile.Documents(origin, []byte(text)) {
		if err := d.Unmarshal(&rule); err != nil {
			return nil, fmt.Errorf("%s has a list or a mapping in place of text; check its variables", rule.Place)
		}
	}
	return Rules{rule}, rule.check()
}

func (r Rule) check() error {
	if len(r.Kinds) == 0 {
		return fmt.Errorf("%s has no kind", r.Place)
	}
	for _, kind := range r.Kinds {
		if !kindPattern.MatchString(kind) {
			return fmt.Errorf("%s has the kind %.80q; write KIND or KIND.GROUP, or a list of them", r.Place, kind)
		}
	}
	annotations := r.annotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := CheckAnnotation(key, annotations[key]); err != nil {
			return fmt.Errorf("%s: %w", r.title(), err)
		}
	}
	return nil
}

func (r Rule) title() string {
	return r.Place + ", for " + strings.TrimSpace(strings.Join(r.Kinds, ", ")+" "+r.Name)
}

func (r Rule) annotations() map[string]string {
	annotations := map[string]string{
		AnnotationReclaim: r.Reclaim, annotationTimeout: r.Timeout,
		AnnotationIgnore: strings.Join(r.IgnoreFields, ", "), AnnotationDependsOn: strings.Join(r.DependsOn, ", "),
		AnnotationIgnoreManagers: strings.Join(r.IgnoreManagers, ", "),
	}
	for key, value := range map[string]*bool{AnnotationWait: r.Wait, AnnotationReplace: r.Replace, AnnotationIrreversible: r.Irreversible} {
		if value != nil {
			annotations[key] = strconv.FormatBool(*value)
		}
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	maps.Copy(annotations, r.Health.Annotations())
	return annotations
}

// Apply annotates the objects that the rules match. Lists add up, with an object's own
// too. Otherwise later rules win, key by key, but one with reportsStatus is whole: it
// drops what earlier ones say of health. An object that names no namespace is in the one given.
func (rules Rules) Apply(objects []manifest.Object, namespace string) (warnings []string) {
	used := make([]bool, len(rules))
	for i := range objects {
		o := &objects[i]
		annotations := map[string]string{}
		var healthKeys []string
		for n, rule := range rules {
			if rule.Kinds.Match(o.Kind, kinds.GroupOf(o.APIVersion)) == "" || rule.Name != "" && rule.Name != o.Name ||
				rule.Namespace != "" && rule.Namespace != cmp.Or(o.Namespace, namespace) {
				continue
			}
			used[n] = true
			if rule.Health.ReportsStatus != nil {
				maps.DeleteFunc(annotations, func(key, _ string) bool { return slices.Contains(healthKeys, key) })
			}
			healthKeys = slices.AppendSeq(healthKeys, maps.Keys(rule.Health.Annotations()))
			for key, value := range rule.annotations() {
				if key == AnnotationIgnore || key == AnnotationIgnoreManagers || key == AnnotationDependsOn {
					value = joinLists(cmp.Or(annotations[key], o.Annotations[key]), value)
				}
				annotations[key] = value
			}
		}
		if len(annotations) > 0 {
			annotateSource(o, annotations)
		}
	}
	for n, rule := range rules {
		if !used[n] && !rule.Shared {
			warnings = append(warnings, rule.title()+", matches no object")
		}
	}
	return warnings
}

func joinLists(first, second string) string {
	if strings.TrimSpace(first) == "" || first == second {
		return second
	}
	return first + ", " + second
}

func annotateSource(o *manifest.Object, annotations map[string]string) {
	m, merged := object.Decoded(o.JSON), map[string]string{}
	for key, value := range annotations {
		object.Set(m, value, "metadata", "annotations", key)
	}
	maps.Copy(merged, o.Annotations)
	maps.Copy(merged, annotations)
	o.JSON, o.Annotations = object.Encode(m), merged
}
