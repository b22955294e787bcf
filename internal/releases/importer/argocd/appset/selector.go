package appset

import (
	"fmt"
	"slices"
)

// A selector is Kubernetes' own, but for values of any spelling, such as URLs.
type selector struct {
	MatchLabels      map[string]string `json:"matchLabels"`
	MatchExpressions []requirement     `json:"matchExpressions"`
}

type requirement struct {
	Key      string   `json:"key"`
	Operator operator `json:"operator"`
	Values   []string `json:"values"`
}

type operator string

func (o *operator) UnmarshalText(text []byte) error {
	*o = operator(text)
	if !slices.Contains([]operator{"In", "NotIn", "Exists", "DoesNotExist"}, *o) {
		return fmt.Errorf("%.40q is not an operator; write In, NotIn, Exists or DoesNotExist", text)
	}
	return nil
}

func (s *selector) isEmpty() bool { return len(s.MatchLabels)+len(s.MatchExpressions) == 0 }

func (s *selector) matches(labels map[string]string) bool {
	for key, want := range s.MatchLabels {
		if got, has := labels[key]; !has || got != want {
			return false
		}
	}
	return !slices.ContainsFunc(s.MatchExpressions, func(r requirement) bool {
		value, holds := labels[r.Key]
		if r.Operator == "In" || r.Operator == "NotIn" {
			holds = holds && slices.Contains(r.Values, value)
		}
		return holds != (r.Operator == "In" || r.Operator == "Exists")
	})
}

// flatten gives each scalar under its keys and indexes, joined by dots.
func flatten(p params) map[string]string {
	flat := map[string]string{}
	var add func(key string, value any)
	add = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for inner, v := range value {
				add(key+"."+inner, v)
			}
		case map[string]string:
			for inner, v := range value {
				add(key+"."+inner, v)
			}
		case []any:
			for i, v := range value {
				add(fmt.Sprint(key, ".", i), v)
			}
		default:
			flat[key] = fmt.Sprint(value)
		}
	}
	for key, value := range p {
		add(key, value)
	}
	return flat
}
