package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/internal/render"
)

// Rules put Lockstep's annotations on objects that the user does not write, such
// as those of somebody else's chart.
type Rules struct {
	file  string
	rules []rule
}

type rule struct {
	Kind         string   `yaml:"kind"`
	Name         string   `yaml:"name"`
	HealthyWhen  string   `yaml:"healthyWhen"`
	FailedWhen   string   `yaml:"failedWhen"`
	IgnoreFields []string `yaml:"ignoreFields"`
	DependsOn    []string `yaml:"dependsOn"`
	Reclaim      string   `yaml:"reclaim"`
	Wait         *bool    `yaml:"wait"`
	Replace      *bool    `yaml:"replace"`
	Irreversible *bool    `yaml:"irreversible"`
}

type rulesFile struct {
	Rules []rule `yaml:"rules"`
}

// ParseRules reads a rules file, which may have several documents.
func ParseRules(file string, raw []byte) (*Rules, error) {
	text, err := render.DecodeText(file, raw)
	if err != nil {
		return nil, err
	}
	r, decoder := &Rules{file: file}, yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	for {
		var document rulesFile
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %s", file, strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "type kube.", "a ").Replace(err.Error()))
		}
		r.rules = append(r.rules, document.Rules...)
	}
	if len(r.rules) == 0 {
		return nil, fmt.Errorf(`%s has no "rules"`, file)
	}
	if i := slices.IndexFunc(r.rules, func(one rule) bool { return one.Kind == "" }); i >= 0 {
		return nil, fmt.Errorf("%s: rule %d has no kind", file, i+1)
	}
	return r, nil
}

// Apply annotates the objects that the rules match. Later rules win.
func (r *Rules) Apply(objects []render.Object) (warnings []string) {
	for n, rule := range r.rules {
		annotations := map[string]string{
			health.AnnotationHealthy: rule.HealthyWhen, health.AnnotationFailed: rule.FailedWhen, annotationReclaim: rule.Reclaim,
			annotationIgnore: strings.Join(rule.IgnoreFields, ", "), annotationDependsOn: strings.Join(rule.DependsOn, ", "),
		}
		for key, value := range map[string]*bool{annotationWait: rule.Wait, annotationReplace: rule.Replace, annotationIrreversible: rule.Irreversible} {
			if value != nil {
				annotations[key] = strconv.FormatBool(*value)
			}
		}
		maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })

		matched := false
		for i := range objects {
			o := &objects[i]
			if !strings.EqualFold(rule.Kind, o.Kind) && !strings.EqualFold(rule.Kind, o.Kind+"."+groupOf(o.APIVersion)) ||
				rule.Name != "" && rule.Name != o.Name {
				continue
			}
			m, merged := decoded(o.JSON), maps.Clone(annotations)
			for key, value := range o.Annotations {
				if merged[key] == "" {
					merged[key] = value
				}
			}
			for key, value := range annotations {
				object.Set(m, value, "metadata", "annotations", key)
			}
			o.JSON, o.Annotations, matched = object.Encode(m), merged, true
		}
		if !matched {
			warnings = append(warnings, fmt.Sprintf("%s: rule %d, for %s, matches no object", r.file, n+1, strings.TrimSpace(rule.Kind+" "+rule.Name)))
		}
	}
	return warnings
}
