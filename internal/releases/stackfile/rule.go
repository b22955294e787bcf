package stackfile

import (
	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Rules is a rules file, or else one rule that is written at Origin.
type Rules struct{ File, JSON, Origin string }

var ruleShape = shape{"a rule", []string{"kind", "name", "namespace", "ignoreFields", "ignoreManagers", "dependsOn", "timeout", "wait",
	"replace", "reclaim", "irreversible", "healthyWhen", "failedWhen", "stuckWhen", "progressingWhen", "suspendedWhen", "message",
	"observedGeneration", "reportsStatus"}}

// rule checks the keys and their types. What the values mean is checked when the source is loaded, as for a rules file.
func (r *reader) rule(f field) *template {
	m, _ := r.mapping(f, ruleShape)
	r.require(m, "kind")
	before := r.refusals
	for _, key := range ruleShape.keys {
		switch value := m.get(key); key {
		case "wait", "replace", "irreversible", "reportsStatus":
			r.boolean(value)
		case "kind":
			for _, item := range r.oneOrMore(value) {
				r.word(item)
			}
		case "ignoreFields", "ignoreManagers", "dependsOn":
			for _, item := range r.list(value) {
				r.word(item)
			}
		default:
			r.word(value)
		}
	}
	if r.refusals > before {
		return nil
	}
	return r.inline(field{"a rule", f.Node}, false)
}

func (p placer) rulesOf(s setting, text string) Rules {
	if s.Kind == yaml.MappingNode {
		return Rules{JSON: text, Origin: textfile.Place(p.path, s.Line)}
	}
	return Rules{File: p.input(s.field, text, "rules file", false)}
}
