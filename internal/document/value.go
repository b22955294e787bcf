package document

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Lookup follows a path of string keys and int indexes.
func Lookup(value any, path ...any) (_ any, found bool) {
	for _, step := range path {
		m, _ := value.(map[string]any)
		list, _ := value.([]any)
		if key, ok := step.(string); ok {
			if value, found = m[key]; !found {
				return nil, false
			}
		} else if i := step.(int); i < len(list) {
			value = list[i]
		} else {
			return nil, false
		}
	}
	return value, true
}

// Get is Lookup, with nil for what is missing.
func Get(value any, path ...any) any {
	value, _ = Lookup(value, path...)
	return value
}

// Text is Get for a string.
func Text(value any, path ...any) string {
	text, _ := Get(value, path...).(string)
	return text
}

// Set puts a value at a path in root, which it changes and returns. It makes what
// leads there. An index past a list's end appends.
func Set(root, value any, path ...any) any {
	if len(path) == 0 {
		return value
	} else if i, ok := path[0].(int); ok {
		list, _ := root.([]any)
		if i >= len(list) {
			list, i = append(list, nil), len(list)
		}
		list[i] = Set(list[i], value, path[1:]...)
		return list
	}
	m, _ := root.(map[string]any)
	if m == nil {
		m = map[string]any{}
	}
	key := path[0].(string)
	m[key] = Set(m[key], value, path[1:]...)
	return m
}

// Copy shares nothing with value.
func Copy(value any) any {
	switch v := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, child := range v {
			out[key] = Copy(child)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, child := range v {
			out[i] = Copy(child)
		}
		return out
	}
	return value
}

// Leaves replaces, in place and in order, each value that is no mapping or list.
// visit must not keep the path.
func Leaves(value any, visit func(path []any, leaf any) any) any { return leaves(value, nil, visit) }

func leaves(value any, path []any, visit func([]any, any) any) any {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = leaves(v[key], append(path, key), visit)
		}
	case []any:
		for i, child := range v {
			v[i] = leaves(child, append(path, i), visit)
		}
	default:
		return visit(path, value)
	}
	return value
}

// Equal compares two values. 1 equals 1.0.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case float64:
		if n, ok := b.(int64); ok {
			return a == float64(n)
		}
		b, ok := b.(float64)
		return ok && (a == b || math.IsNaN(a) && math.IsNaN(b))
	case int64:
		return b == any(a) || b == any(float64(a))
	}
	return a == b
}

// PathText spells a path as a pattern that finds it.
func PathText(path []any) string {
	steps := make([]string, len(path))
	for i, step := range path {
		steps[i] = fmt.Sprint(step)
		if key, ok := step.(string); ok && (key == "" || strings.ContainsAny(key, ".*?[]\" \n")) {
			steps[i] = strconv.Quote(key)
		}
	}
	return strings.Join(steps, ".")
}

// sortedKeys starts with those that people write first.
func sortedKeys(m map[string]any) []string {
	keys, first := slices.Sorted(maps.Keys(m)), []string{"metadata", "kind", "apiVersion", "name"}
	slices.SortStableFunc(keys, func(a, b string) int { return slices.Index(first, b) - slices.Index(first, a) })
	return keys
}

func isCollection(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// itemKey finds the field that tells apart the items of all the lists, if there is one.
func itemKey(lists ...[]any) string {
	for _, key := range []string{"mountPath", "name", "containerPort", "port", "key", "id", "host", "path"} {
		if !slices.ContainsFunc(lists, func(list []any) bool { return len(indexBy(key, list)) != len(list) }) {
			return key
		}
	}
	return ""
}

func indexBy(key string, list []any) map[any]int {
	index := map[any]int{}
	for i, item := range list {
		id := Get(item, key)
		if id == nil || isCollection(id) {
			break
		}
		index[id] = i
	}
	return index
}

// align gives, for each new item, the old one that it takes the place of, or -1.
// The indexes rise.
func align(old, now []any) []int {
	from, head, tail := slices.Repeat([]int{-1}, len(now)), 0, 0
	for ; head < min(len(old), len(now)) && Equal(old[head], now[head]); head++ {
		from[head] = head
	}
	for ; head+tail < min(len(old), len(now)) && Equal(old[len(old)-1-tail], now[len(now)-1-tail]); tail++ {
		from[len(now)-1-tail] = len(old) - 1 - tail
	}
	old, now = old[head:len(old)-tail], now[head:len(now)-tail]
	key := itemKey(old, now)
	index, next, shared := indexBy(key, old), 0, false
	for i, item := range now {
		if j, ok := index[Get(item, key)]; key != "" && ok && j >= next {
			from[head+i], next, shared = head+j, j+1, true
		}
	}
	for i := 0; !shared && i < min(len(old), len(now)); i++ {
		from[head+i] = head + i
	}
	return from
}
