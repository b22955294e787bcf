package importer

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A tree is an option's value, or a part of one: a map, a list or a scalar.
type tree = any

// A generalizer returns one text, with a variable in it, that gives each of some different texts. The key is the one that they are under.
type generalizer func(key string, texts []string) (string, bool)

// takesVariables has the options whose texts a generalizer sees.
var takesVariables = []string{"source", "path", "ref", "values", "valuesFrom", "set", "setString", "setFile", "substitute"}

// share moves what some sets of options have in common out of them, and returns it. Each set means the
// same afterwards, when it is applied over the result.
func share(sets []map[string]any, general generalizer) map[string]any {
	common := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(sets[0])) {
		if value, ok := shareOption(key, sets, general); ok {
			common[key] = value
		}
	}
	return common
}

func shareOption(key string, sets []map[string]any, general generalizer) (_ tree, ok bool) {
	values, ok := column(sets, key)
	if !ok {
		return nil, false
	}
	if !slices.Contains(takesVariables, key) {
		general = nil
	}
	lists, areLists := each[[]any](values)
	mappings, areMappings := each[map[string]any](values)
	var common tree
	switch {
	case areLists:
		shared := shareList(key, lists, general)
		common, ok = shared, len(shared) > 0
		for i := range sets {
			keep(sets[i], key, lists[i], len(lists[i]))
		}
	case areMappings && key == "substitute":
		shared := shareMapping(mappings, general)
		common, ok = shared, len(shared) > 0
		for i := range sets {
			keep(sets[i], key, mappings[i], len(mappings[i]))
		}
	default:
		common, ok = unify(key, values, general)
		for i := 0; ok && i < len(sets); i++ {
			delete(sets[i], key)
		}
	}
	return common, ok
}

func keep(in map[string]any, key string, rest tree, size int) {
	in[key] = rest
	if size == 0 {
		delete(in, key)
	}
}

// shareList takes the entries with which all the lists start, since a later one may outrank an earlier.
func shareList(key string, lists [][]any, general generalizer) (common []any) {
	if strings.HasPrefix(key, "set") && !slices.ContainsFunc(lists, dependsOnOrder) {
		return shareAssignments(lists, general)
	}
	for !slices.ContainsFunc(lists, func(list []any) bool { return len(list) == 0 }) {
		heads := make([]tree, len(lists))
		for i, list := range lists {
			heads[i] = list[0]
		}
		head, same := unify(key, heads, general)
		if !same {
			// Values merge key by key, so one mapping can be written as two.
			if mappings, ok := each[map[string]any](heads); ok && key == "values" {
				if shared := shareMapping(mappings, general); len(shared) > 0 {
					common = append(common, shared)
				}
				for i := range lists {
					lists[i] = lists[i][1-min(1, len(mappings[i])):]
				}
			}
			break
		}
		common = append(common, head)
		for i := range lists {
			lists[i] = lists[i][1:]
		}
	}
	return common
}

func assignedKey(entry tree) string {
	text, _ := entry.(string)
	key, _, _ := strings.Cut(text, "=")
	return key
}

// dependsOnOrder reports assignments of which one may set what another does.
func dependsOnOrder(list []any) bool {
	var keys []string
	for _, entry := range list {
		text, _ := entry.(string)
		key := assignedKey(entry)
		if strings.ContainsAny(key, "[{") || strings.Contains(strings.ReplaceAll(text, `\,`, ""), ",") || strings.Contains(text, `\\`) {
			return true
		}
		keys = append(keys, key+".")
	}
	slices.Sort(keys)
	for i := 1; i < len(keys); i++ {
		if strings.HasPrefix(keys[i], keys[i-1]) {
			return true
		}
	}
	return false
}

func shareAssignments(lists [][]any, general generalizer) (common []any) {
	byKey := make([]map[string]any, len(lists))
	for i, list := range lists {
		byKey[i] = map[string]any{}
		for _, entry := range list {
			byKey[i][assignedKey(entry)] = strings.TrimPrefix(entry.(string), assignedKey(entry)+"=")
		}
	}
	shared := shareMapping(byKey, general)
	for _, entry := range lists[0] {
		if value, ok := shared[assignedKey(entry)]; ok {
			common = append(common, assignedKey(entry)+"="+value.(string))
		}
	}
	for i := range lists {
		lists[i] = slices.DeleteFunc(lists[i], func(entry any) bool { return shared[assignedKey(entry)] != nil })
	}
	return common
}

// shareMapping moves the common leaves out of some mappings.
func shareMapping(mappings []map[string]any, general generalizer) map[string]any {
	common := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(mappings[0])) {
		values, ok := column(mappings, key)
		if !ok {
			continue
		}
		if inner, ok := each[map[string]any](values); ok && slices.ContainsFunc(inner, func(m map[string]any) bool { return len(m) > 0 }) {
			if shared := shareMapping(inner, general); len(shared) > 0 {
				common[key] = shared
				for i := range mappings {
					keep(mappings[i], key, inner[i], len(inner[i]))
				}
			}
		} else if value, ok := unify(key, values, general); ok {
			common[key] = value
			for _, m := range mappings {
				delete(m, key)
			}
		}
	}
	return common
}

// unify returns one tree that gives each of some, and changes none.
func unify(key string, values []tree, general generalizer) (tree, bool) {
	if !slices.ContainsFunc(values[1:], func(v tree) bool { return !reflect.DeepEqual(v, values[0]) }) {
		return values[0], true
	} else if general == nil {
		return nil, false
	}
	if texts, ok := each[string](values); ok {
		return general(key, texts)
	}
	lists, ok := each[[]any](values)
	if ok && !slices.ContainsFunc(lists, func(l []any) bool { return len(l) != len(lists[0]) }) {
		unified := make([]any, len(lists[0]))
		for at := 0; ok && at < len(unified); at++ {
			entries := make([]tree, len(lists))
			for i := range lists {
				entries[i] = lists[i][at]
			}
			unified[at], ok = unify(key, entries, general)
		}
		return unified, ok
	}
	mappings, ok := each[map[string]any](values)
	if !ok || slices.ContainsFunc(mappings, func(m map[string]any) bool { return len(m) != len(mappings[0]) }) {
		return nil, false
	}
	unified := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(mappings[0])) {
		members, ok := column(mappings, key)
		if ok {
			unified[key], ok = unify(key, members, general)
		}
		if !ok {
			return nil, false
		}
	}
	return unified, true
}

// column returns what each mapping has under a key, if all have it.
func column(mappings []map[string]any, key string) ([]tree, bool) {
	values := make([]tree, len(mappings))
	for i, m := range mappings {
		value, ok := m[key]
		if !ok {
			return nil, false
		}
		values[i] = value
	}
	return values, true
}

// each returns the values as a T, if all are one.
func each[T any](values []tree) ([]T, bool) {
	typed := make([]T, len(values))
	for i, v := range values {
		t, ok := v.(T)
		if !ok {
			return nil, false
		}
		typed[i] = t
	}
	return typed, true
}
