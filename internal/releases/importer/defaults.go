package importer

import (
	"fmt"
	"slices"
	"strings"
)

var (
	// forCharts and forAny are the options that may move to the defaults. Local manifests ignore the first kind there.
	forCharts = []string{
		"values", "valuesFrom", "set", "setString", "setJSON", "setLiteral", "skipCRDs", "skipSchemaValidation", "kubeVersion", "apiVersions",
	}
	forAny = []string{
		"source", "omit", "rules", "substitute", "substituteFrom", "timeout", "historyMax", "createNamespace", "noHooks", "detach", "drift",
	}
)

// defaults moves what all the releases have in common out of them.
func defaults(entries []*entry) map[string]any {
	common := map[string]any{}
	charts := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.manifests })
	for _, key := range slices.Concat(forAny, forCharts) {
		among := entries
		if slices.Contains(forCharts, key) {
			among = charts
		}
		// A remote source stays beside the options that qualify it.
		if len(among) < 2 || key == "source" && slices.ContainsFunc(among, func(e *entry) bool { return !isLocal(e.common[key]) }) {
			continue
		}
		sets, names := make([]map[string]any, len(among)), make([]string, len(among))
		for i, e := range among {
			sets[i], names[i] = e.common, e.Release
		}
		byName := func(_ string, texts []string) (string, bool) {
			if len(texts) < 3 || !isLocal(texts[0]) {
				return "", false
			}
			return replaced(texts, names, "${release}")
		}
		if value, ok := shareOption(key, sets, byName); ok {
			common[key] = value
		} else if value, ok := shareMostCommon(key, sets); ok {
			common[key] = value
		}
	}
	return common
}

func isLocal(source tree) bool {
	text, _ := source.(string)
	return strings.HasPrefix(strings.TrimPrefix(text, "optional:"), ".")
}

// shareMostCommon takes a setting that every set has, and most with one value. The others then replace it.
func shareMostCommon(key string, sets []map[string]any) (tree, bool) {
	values, ok := column(sets, key)
	if !ok || !slices.Contains([]string{"namespace", "timeout", "historyMax"}, key) {
		return nil, false
	}
	counts := map[string]int{}
	for _, value := range values {
		text := fmt.Sprint(value)
		counts[text]++
		if counts[text] > max(1, len(values)/2) {
			for _, set := range sets {
				if fmt.Sprint(set[key]) == text {
					delete(set, key)
				}
			}
			return value, true
		}
	}
	return nil, false
}
