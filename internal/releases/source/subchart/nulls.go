package subchart

import (
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// DropNulledDefaults removes from c's merged values each default of a subchart that a
// chart above it sets to null. Helm did so up to 4.1, and now drops the null instead.
// above holds the values that outrank c's own, the strongest first.
func DropNulledDefaults(c *helm.Chart, merged map[string]any, above []map[string]any) {
	layers := append(slices.Clip(above), c.Values)
	for _, sub := range c.Dependencies() {
		var forSub []map[string]any
		for _, globals := range tablesAt(layers, common.GlobalKey) {
			forSub = append(forSub, map[string]any{common.GlobalKey: globals})
		}
		forSub = append(forSub, tablesAt(layers, sub.Name())...)
		own, _ := merged[sub.Name()].(map[string]any)
		dropNulled(own, sub.Values, forSub)
		DropNulledDefaults(sub, own, forSub)
	}
}

func dropNulled(merged, defaults map[string]any, layers []map[string]any) {
	for key, value := range defaults {
		strongest := slices.IndexFunc(layers, func(layer map[string]any) bool { _, set := layer[key]; return set })
		switch table, _ := value.(map[string]any); {
		case value == nil || strongest < 0:
		case layers[strongest][key] != nil:
			inner, _ := merged[key].(map[string]any)
			dropNulled(inner, table, tablesAt(layers, key))
		case key != common.GlobalKey:
			delete(merged, key)
		}
	}
}

// tablesAt returns the mappings that the layers have under a key.
func tablesAt(layers []map[string]any, key string) (tables []map[string]any) {
	for _, layer := range layers {
		if table, ok := layer[key].(map[string]any); ok {
			tables = append(tables, table)
		}
	}
	return tables
}
