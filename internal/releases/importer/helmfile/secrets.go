package helmfile

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// A keyPath leads into values. A string is a key of a mapping, and an int an index of a list.
type keyPath []any

var keyEscaper = strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)

// String writes it as a key of --set.
func (p keyPath) String() string {
	var b strings.Builder
	for _, step := range p {
		if key, isKey := step.(string); isKey {
			b.WriteString("." + keyEscaper.Replace(key))
		} else {
			fmt.Fprintf(&b, "[%d]", step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// replacedBy reports whether merging values would replace what is at the path. A list is replaced whole.
func (p keyPath) replacedBy(values any) bool {
	for _, step := range p {
		key, isKey := step.(string)
		m, isMapping := values.(map[string]any)
		if !isKey || !isMapping {
			return true
		}
		inner, found := m[key]
		if !found {
			return false
		}
		values = inner
	}
	return true
}

// takeTexts removes the strings that take accepts, and the mappings that this empties. A list keeps its length.
func takeTexts(tree any, path keyPath, take func(keyPath, string) bool) (gone bool) {
	switch t := tree.(type) {
	case string:
		return take(path, t)
	case []any:
		for i, item := range t {
			if _, isText := item.(string); takeTexts(item, append(slices.Clip(path), i), take) && isText {
				t[i] = ""
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(t)) {
			if takeTexts(t[key], append(slices.Clip(path), key), take) {
				delete(t, key)
				gone = len(t) == 0
			}
		}
	}
	return gone
}

// A secret is an encrypted text in one of the environment's files.
type secret struct {
	file importer.Path
	key  string
}

func (s secret) at(target string) map[string]any {
	return map[string]any{"file": s.file, "key": s.key, "targetPath": target}
}

// indexSecrets notes what each marker stands for. One that it misses is refused later, as any that a template has changed.
func (e *environment) indexSecrets(s *state, names []any) {
	for _, name := range names {
		paths, _ := filepath.Glob(s.file(fmt.Sprint(name)))
		for _, path := range slices.DeleteFunc(paths, e.fetched) {
			for _, d := range mappingsIn(path) {
				takeTexts(d, nil, func(key keyPath, text string) bool {
					if d["sops"] != nil && key[0] != "sops" && strings.HasPrefix(text, "ENC[") {
						e.secrets[markerOf(text, e.pass.name)] = secret{importer.Path(path), key.String()}
					}
					return false
				})
			}
		}
	}
}

// mappingsIn returns nothing for a file that cannot be read, which is reported elsewhere.
func mappingsIn(path string) []map[string]any {
	text, _ := readFile(path)
	all, _ := documents(text)
	return all
}

// referToSecrets turns each of the environment's secrets that is a whole value into an entry of valuesFrom.
// Such an entry wins over all values, so none is written for a secret that later values replace.
func (x *entry) referToSecrets() {
	layers, _ := x.Options["values"].([]any)
	if len(x.env.secrets) == 0 {
		return
	}
	var kept []any
	for i, layer := range layers {
		values, isInline := layer.(map[string]any)
		gone := isInline && takeTexts(values, nil, func(path keyPath, text string) bool {
			s, found := x.env.secrets[text]
			if found && !x.replaces(layers[i+1:], path) {
				x.Options.Add("valuesFrom", s.at(path.String()))
			}
			return found
		})
		if !gone {
			kept = append(kept, layer)
		}
	}
	delete(x.Options, "values")
	x.Options.Add("values", kept...)
}

func (x *entry) replaces(layers []any, path keyPath) bool {
	var all []map[string]any
	for _, layer := range layers {
		switch layer := layer.(type) {
		case map[string]any:
			all = append(all, layer)
		case importer.Path:
			all = append(all, mappingsIn(string(layer))...)
		case importer.OptionalPath:
			all = append(all, mappingsIn(string(layer))...)
		default:
			x.refuse("a remote values file may replace the secret at %s; list that file before the secret", path)
		}
	}
	return slices.ContainsFunc(all, func(values map[string]any) bool { return path.replacedBy(values) })
}

// setsOnce reports a key that only one entry of set and setString has, so that their order plays no part.
func (x *entry) setsOnce(name string) bool {
	same := slices.DeleteFunc(slices.Concat(x.each("set"), x.each("setString")), func(set fields) bool { return set.text("name") != name })
	return len(same) == 1
}
