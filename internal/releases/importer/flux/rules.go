package flux

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

func withGroup(kind, group string) string { return strings.TrimSuffix(kind+"."+group, ".") }

// objectRule carries over the annotations by which an object departs from its Kustomization. It is nil if there are none.
func (c *cluster) objectRule(k *kustomization, o *object) map[string]any {
	rule := map[string]any{}
	ssa := policy(o.Object, "ssa")
	skipped := policy(o.Object, "reconcile") == "disabled" || ssa == "ignore"
	if k.spec.Prune && (skipped || policy(o.Object, "prune") == "disabled") {
		rule["reclaim"] = "retain"
	}
	if !k.spec.Force && policy(o.Object, "force") == "enabled" {
		rule["replace"] = true
	}
	if fields := contentFields(o); len(fields) > 0 && (skipped || ssa == "ifnotpresent") {
		rule["ignoreFields"] = fields
	}
	if skipped {
		rule["wait"] = false
		c.Leave(o.origin(), "Flux skips it; Lockstep creates it if it is missing, and then leaves its content alone")
	}
	if ssa == "merge" {
		c.Leave(o.origin(), "ssa: Merge is left out: adopting it removes the fields that kubectl has set and its manifest lacks")
	}
	if len(rule) == 0 {
		return nil
	}
	rule["kind"], rule["name"] = withGroup(o.Kind, o.Group()), o.Name
	if slices.ContainsFunc(k.objects, func(other *object) bool { return other != o && other.Kind == o.Kind && other.Name == o.Name }) {
		rule["namespace"] = o.Namespace
	}
	return rule
}

func contentFields(o *object) (fields []any) {
	if o.Kind == "Secret" {
		return []any{"data", "stringData"}
	}
	for _, field := range textfile.ParseJSON(o.JSON).Root.Items {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status", "sops"}, field.Key) {
			fields = append(fields, field.Key)
		}
	}
	return fields
}

// topField finds a string, or a field that Flux's expressions have as a variable and a rule's reach through self.
var topField = regexp.MustCompile(`'[^']*'|"[^"]*"|[.?]?\b\w+`)

func expression(text string) string {
	return topField.ReplaceAllStringFunc(strings.TrimSpace(text), func(word string) string {
		if word == "data" || word == "kind" || word == "apiVersion" {
			return "self." + word
		}
		return word
	})
}

func healthRule(e healthExpression) map[string]any {
	group, _, grouped := strings.Cut(e.APIVersion, "/")
	if !grouped {
		group = ""
	}
	rule := map[string]any{"kind": withGroup(cmp.Or(e.Kind, "*"), group), "healthyWhen": expression(e.Current)}
	if e.Failed != "" {
		rule["failedWhen"] = expression(e.Failed)
	}
	if e.InProgress != "" {
		rule["progressingWhen"] = expression(e.InProgress)
	}
	// Flux asks first whether it is in progress, and a rule whether it has failed.
	if e.Failed != "" && e.InProgress != "" {
		rule["failedWhen"] = "!(" + expression(e.InProgress) + ") && (" + expression(e.Failed) + ")"
	}
	return rule
}

var literal = regexp.MustCompile(`^[\w.:-]*$`)

func (c *cluster) ignoreRules(o *object, all []ignoreRule) (rules []any) {
	for _, ignore := range all {
		t := ignore.Target
		exact := t["labelSelector"]+t["annotationSelector"] == "" && literal.MatchString(t["group"]+t["kind"]+t["name"]+t["namespace"])
		var fields []any
		for _, pointer := range ignore.Paths {
			field, err := importer.PointerPath(pointer)
			if err != nil || !exact {
				c.Leave(o.origin(), "a rule that ignores drift by a pattern, a selector or for a whole object is left out; add rules by name")
				continue
			}
			fields = append(fields, field)
		}
		rule := map[string]any{"kind": withGroup(cmp.Or(t["kind"], "*"), t["group"]), "ignoreFields": fields}
		for _, key := range []string{"name", "namespace"} {
			if t[key] != "" {
				rule[key] = t[key]
			}
		}
		if len(fields) > 0 {
			rules = append(rules, rule)
		}
	}
	return rules
}
