package kube

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/internal/render"
)

// Rules put Lockstep's annotations on objects that the user does not write, such
// as those of somebody else's chart.
type Rules struct {
	file  string
	Rules []struct {
		Kind         string   `json:"kind"`
		Name         string   `json:"name"`
		HealthyWhen  string   `json:"healthyWhen"`
		FailedWhen   string   `json:"failedWhen"`
		IgnoreFields []string `json:"ignoreFields"`
		DependsOn    []string `json:"dependsOn"`
		Reclaim      string   `json:"reclaim"`
		Wait         *bool    `json:"wait"`
		Replace      *bool    `json:"replace"`
		Irreversible *bool    `json:"irreversible"`
	} `json:"rules"`
}

// ParseRules reads a rules file.
func ParseRules(file string, raw []byte) (*Rules, error) {
	text, err := render.DecodeText(file, raw)
	if err != nil {
		return nil, err
	}
	rules := &Rules{file: file}
	if err := yaml.UnmarshalStrict(text, rules); err != nil {
		return nil, fmt.Errorf("%s is not a list of rules: %w", file, err)
	}
	if len(rules.Rules) == 0 {
		return nil, fmt.Errorf(`%s has no "rules"`, file)
	}
	for i, rule := range rules.Rules {
		if rule.Kind == "" {
			return nil, fmt.Errorf("%s: rule %d has no kind", file, i+1)
		}
	}
	return rules, nil
}

// Apply annotates the objects that the rules match. Later rules win.
func (r *Rules) Apply(objects []render.Object) (warnings []string) {
	for n, rule := range r.Rules {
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
