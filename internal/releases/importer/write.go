package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const maxColumns = 100

// A mapping has its keys in the order in which a person reads them.
type mapping []pair

type pair struct {
	key   string
	value tree
}

// keyOrder has the keys that come first in a release, an override, a cluster or a wave. The others follow, sorted.
var keyOrder = []string{
	"name", "context", "namespace", "selector", "source", "repo", "version", "ref", "path", "needs",
	"valuesFrom", "values", "set", "setString", "setFile", "setJSON", "setLiteral",
}

func ordered(m map[string]any, first []string) (pairs mapping) {
	rank := func(key string) int {
		if i := slices.Index(first, key); i >= 0 {
			return i - len(first)
		} else if key == "overrides" {
			return 1
		}
		return 0
	}
	for _, key := range slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		pairs = append(pairs, pair{key, m[key]})
	}
	return pairs
}

// A writer spells YAML in blocks, and what is short and flat on one line. A general encoder would
// not quote each text that the parser, which follows YAML 1.1, takes for something else.
type writer struct {
	strings.Builder
	lines int
}

func (w *writer) line(text string) {
	w.WriteString(text + "\n")
	w.lines += 1 + strings.Count(text, "\n")
}

// entry writes a value after lead, which is a key and its colon or a dash, with any indentation.
func (w *writer) entry(lead string, indent int, value tree) {
	if m, ok := value.(map[string]any); ok {
		value = ordered(m, []string{"apiVersion", "kind", "name"})
	}
	if text, ok := value.(string); ok {
		if block, ok := textfile.BlockYAML(text, indent); ok {
			w.line(lead + " " + strings.TrimSuffix(block, "\n"))
			return
		}
	}
	if flat, ok := flow(value); ok && len(lead)+len(flat) < maxColumns {
		w.line(lead + " " + flat)
		return
	}
	margin := strings.Repeat(" ", indent)
	switch v := value.(type) {
	case mapping:
		for i, p := range v {
			start := margin
			if i == 0 && strings.HasSuffix(lead, "-") {
				start = lead + " "
			} else if i == 0 {
				w.line(lead)
			}
			w.entry(start+scalar(p.key)+":", indent+2, p.value)
		}
		if len(v) == 0 {
			w.line(lead + " {}")
		}
	case []any:
		if len(v) == 0 {
			lead += " []"
		}
		w.line(lead)
		for _, item := range v {
			w.entry(margin+"-", indent+2, item)
		}
	default:
		w.line(lead + " " + scalar(v))
	}
}

// flow spells a list of up to three scalars, or a mapping of up to two, on one line.
func flow(value tree) (_ string, ok bool) {
	item := func(t tree) string {
		text, isText := t.(string)
		switch t.(type) {
		case mapping, []any, map[string]any:
			ok = false
		}
		ok = ok && !strings.Contains(text, "\n")
		if isText && strings.ContainsAny(text, ",:") {
			return fmt.Sprintf("%q", text)
		}
		return scalar(t)
	}
	var items []string
	switch v := value.(type) {
	case []any:
		ok = len(v) <= 3
		for i := 0; ok && i < len(v); i++ {
			items = append(items, item(v[i]))
		}
		return "[" + strings.Join(items, ", ") + "]", ok
	case mapping:
		ok = len(v) <= 2
		for i := 0; ok && i < len(v); i++ {
			items = append(items, item(v[i].key)+": "+item(v[i].value))
		}
		return "{" + strings.Join(items, ", ") + "}", ok
	}
	return "", false
}

func scalar(value tree) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		if (strings.HasPrefix(v, "./") || strings.HasPrefix(v, "../")) && textfile.QuoteYAML("a"+v) == "a"+v {
			return v
		}
		return textfile.QuoteYAML(v)
	case mapping, []any, map[string]any:
		return ""
	}
	return fmt.Sprint(value)
}
