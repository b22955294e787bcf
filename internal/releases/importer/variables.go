package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// minVarUses is how many lines of overrides a var must save.
	minVarUses = 4
	// maxVars keeps the list of clusters readable, and bounds the search for a var that fits.
	maxVars = 30
)

// replaced returns one text in which variable stands for each text's own value, if there is such a text.
func replaced(texts, values []string, variable string) (general string, ok bool) {
	for i, text := range texts {
		// Beside a dollar, a variable would read as an escape.
		if values[i] == "" || strings.Contains(anyVariable.ReplaceAllString(text, ""), "$") {
			return "", false
		}
		var b strings.Builder
		done := 0
		for _, span := range append(anyVariable.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
			b.WriteString(strings.ReplaceAll(text[done:span[0]], values[i], variable) + text[span[0]:span[1]])
			done = span[1]
		}
		if i > 0 && b.String() != general {
			return "", false
		}
		general = b.String()
	}
	return general, true
}

var (
	anyVariable = regexp.MustCompile(`\$\{(vars|labels)\.[-\w./]+\}`)
	// plainValue needs no escape in any option.
	plainValue = regexp.MustCompile(`^[-\w./:@+ ]{1,200}$`)
)

// A variable has a value in some of the environments.
type variable struct {
	name   string
	values map[*environment]string
	// uses counts the lines that it would save.
	uses int
}

func (v *variable) general(texts []string, in []*environment) (string, bool) {
	values := make([]string, len(in))
	for i, e := range in {
		values[i] = v.values[e]
	}
	return replaced(texts, values, "${"+v.name+"}")
}

// variables has those that may stand for a difference between environments.
type variables []*variable

func (vs variables) generalizer(in []*environment) generalizer {
	return func(_ string, texts []string) (string, bool) {
		for _, v := range vs {
			if general, ok := v.general(texts, in); ok {
				return general, true
			}
		}
		return "", false
	}
}

// withVars adds a var for each difference that is often repeated, such as a domain, and defines it in the environments.
func (vs variables) withVars(entries []*entry) variables {
	found := map[string]*variable{}
	for _, e := range entries {
		known := vs.generalizer(e.in)
		share(cloned(e.options), func(key string, texts []string) (string, bool) {
			if general, ok := known(key, texts); ok {
				return general, true
			} else if slices.Contains(takesVariables, key) || slices.ContainsFunc(texts, func(t string) bool { return !plainValue.MatchString(t) }) {
				return "", false
			}
			v := &variable{name: key[strings.LastIndex(key, ".")+1:], values: map[*environment]string{}}
			id := ""
			for i, env := range e.in {
				v.values[env], id = texts[i], fmt.Sprintf("%s%q=%q", id, env.Name, texts[i])
			}
			found[id] = cmp.Or(found[id], v)
			found[id].uses += len(texts)
			return "", false
		})
	}
	// A short value comes first, as longer ones may be made of it.
	candidates := slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return cmp.Or(len(found[b].values)-len(found[a].values), len(a)-len(b), strings.Compare(a, b))
	})
	for _, id := range candidates {
		v := found[id]
		in := slices.Collect(maps.Keys(v.values))
		var texts []string
		for _, e := range in {
			texts = append(texts, v.values[e])
		}
		if _, covered := vs.generalizer(in)("", texts); covered || v.uses < minVarUses || len(vs) > maxVars {
			continue
		}
		name := numbered(cmp.Or(strings.Trim(notAlphanumeric.ReplaceAllString(v.name, "_"), "_"), "value"), func(name string) bool {
			return slices.ContainsFunc(vs, func(other *variable) bool { return other.name == "vars."+name })
		})
		for e, value := range v.values {
			e.vars[name] = value
		}
		v.name = "vars." + name
		vs = append(vs, v)
	}
	return vs
}

// conform gives a release of one environment the variables that others have in the same text, so that they can share defaults.
func (vs variables) conform(entries []*entry) {
	used := map[string]bool{}
	pattern := func(e *entry, text string) string { return strings.ReplaceAll(text, e.Release, "${release}") }
	eachText := func(alone bool, do func(e *entry, text string) string) {
		for _, e := range entries {
			for _, key := range takesVariables {
				list, _ := e.common[key].([]any)
				for i, item := range list {
					if text, ok := item.(string); ok && alone == (len(e.in) == 1) {
						list[i] = do(e, text)
					}
				}
			}
		}
	}
	eachText(false, func(e *entry, text string) string {
		used[pattern(e, text)] = true
		return text
	})
	eachText(true, func(e *entry, text string) string {
		for _, v := range vs {
			if general, ok := v.general([]string{text}, e.in); ok && general != text && used[pattern(e, general)] {
				return general
			}
		}
		return text
	})
}

func cloned(sets []map[string]any) []map[string]any {
	var clone func(tree) tree
	clone = func(t tree) tree {
		switch t := t.(type) {
		case map[string]any:
			copied := make(map[string]any, len(t))
			for key, value := range t {
				copied[key] = clone(value)
			}
			return copied
		case []any:
			copied := make([]any, len(t))
			for i, value := range t {
				copied[i] = clone(value)
			}
			return copied
		}
		return t
	}
	copies := make([]map[string]any, len(sets))
	for i, set := range sets {
		copies[i] = clone(set).(map[string]any)
	}
	return copies
}
