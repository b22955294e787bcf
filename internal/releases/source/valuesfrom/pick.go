package valuesfrom

import (
	"context"
	"fmt"

	"helm.sh/helm/v4/pkg/strvals"
)

// isPick reports an entry that takes one value of a values file, with its type.
func (e Entry) isPick() bool { return e.Ref.Kind == "" && e.Key != "" }

// pick sets the entry's TargetPath to what its file has at Key.
func (m *Merger) pick(ctx context.Context, e Entry, into map[string]any) error {
	if !IsTargetPath(e.Key) {
		return fmt.Errorf(`%s: key %.80q is malformed; write it as for set, such as a.b[0].c, with "\." for a dot in a name`,
			e.Ref.Origin, e.Key)
	}
	values, decrypted, err := m.Files.ReadLayer(ctx, e.File, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", e.Ref.Origin, err)
	}
	way, _ := strvals.ParseString(e.Key + "=here") // It has been checked above.
	value := follow(way, values)
	if value == nil && e.File.Optional {
		return nil
	} else if value == nil {
		return fmt.Errorf("%s: its file has no value at %.200q; correct the key, or make the entry optional", e.Ref.Origin, e.Key)
	}
	alone := map[string]any{}
	for _, target := range []map[string]any{alone, into} {
		if strvals.ParseIntoFile(e.TargetPath+"=here", target, func([]rune) (any, error) { return value, nil }) != nil {
			return e.misplaced()
		}
	}
	if len(decrypted) > 0 {
		m.keepSecret(nil, alone)
	}
	return nil
}

// follow returns what a tree has in the place of the only leaf of way.
func follow(way, tree any) any {
	switch way := way.(type) {
	case map[string]any:
		within, _ := tree.(map[string]any)
		for key, rest := range way {
			return follow(rest, within[key])
		}
	case []any:
		if within, _ := tree.([]any); len(way) > 0 && len(way) <= len(within) {
			return follow(way[len(way)-1], within[len(way)-1])
		}
	default:
		return tree
	}
	return nil
}
