package redact

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scalarText spells a value as a template would, but a number never with an exponent.
func scalarText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// A leaf is a scalar within decoded JSON. Its path has keys, and no lists' indexes.
type leaf struct {
	path []string
	// name is that of the item which the leaf is the value of, as in a container's env.
	name           string
	value, earlier any
}

// mapLeaves returns a copy of l.value with what replace gives for each leaf.
func mapLeaves(l leaf, replace func(leaf) any) any {
	switch value := l.value.(type) {
	case nil:
		return nil
	case map[string]any:
		was, _ := l.earlier.(map[string]any)
		out := make(map[string]any, len(value))
		for key, inner := range value {
			child := leaf{path: append(slices.Clip(l.path), key), value: inner, earlier: was[key]}
			if key == "value" {
				child.name, _ = value["name"].(string)
			}
			out[key] = mapLeaves(child, replace)
		}
		return out
	case []any:
		was, _ := l.earlier.([]any)
		out := make([]any, len(value))
		for i, inner := range value {
			out[i] = mapLeaves(leaf{path: l.path, value: inner, earlier: twin(was, value, i)}, replace)
		}
		return out
	}
	return replace(l)
}

// twin finds what was in the place of now[i]: the item of its name, or else of its position.
func twin(was, now []any, i int) any {
	if item, _ := now[i].(map[string]any); item["name"] != nil {
		for _, candidate := range was {
			if other, _ := candidate.(map[string]any); reflect.DeepEqual(other["name"], item["name"]) {
				return other
			}
		}
	} else if len(was) == len(now) {
		return was[i]
	}
	return nil
}

// eachLeaf visits the leaves of a value.
func eachLeaf(value any, visit func(leaf)) {
	mapLeaves(leaf{value: value}, func(l leaf) any {
		visit(l)
		return nil
	})
}

func walk(value any, visit func(path []string, text string)) {
	eachLeaf(value, func(l leaf) { visit(l.path, scalarText(l.value)) })
}

func (l leaf) key() string { return l.path[len(l.path)-1] }

// isName reports a field that names something, where a plain word is there by its own right.
func (l leaf) isName() bool {
	return slices.Contains([]string{"name", "image", "kind", "key", "namespace", "mountPath", "path"}, l.key()) ||
		strings.HasSuffix(l.key(), "Name") ||
		slices.ContainsFunc(l.path, func(key string) bool { return key == "labels" || key == "selector" })
}

// field returns a leaf of an object that is no Secret, or what stands in for it.
func (r *Redactor) field(l leaf) any {
	if r == nil {
		return l.value
	}
	text, least := scalarText(l.value), word
	if l.isName() {
		least = rare
	}
	placed := r.fields[place{l.key(), text}] || l.name != "" && r.fields[place{l.name, text}]
	if !r.public[text] && (placed || r.whole[text]) {
		return Mask
	}
	hidden := blank(text, r.find(text, least, maxLayers), Mask)
	switch {
	case hidden == text:
		return l.value
	case !maskAsValue.MatchString(hidden) || l.key() == "description":
		// Such a mask would pass for prose if it were applied.
		return Mask
	}
	return hidden
}

// Holds reports whether there is a secret in a value that an object has under key.
// name is that of the item which has the key, if it has one.
func (r *Redactor) Holds(name, key string, value any) (found bool) {
	if key != "value" {
		name = ""
	}
	mapLeaves(leaf{path: []string{key}, name: name, value: value}, func(l leaf) any {
		found = found || r.field(l) != l.value
		return nil
	})
	return found
}

// HoldsAt is Holds for a scalar whose whole path, which must not be empty, is known.
func (r *Redactor) HoldsAt(path []string, name string, value any) bool {
	return r.field(leaf{path: path, name: name, value: value}) != value
}

// Field is [At] for a value that is secret as a whole, and whose parts need not be.
func Field(path []string, value any) string { return at(path, scalarText(value)) }

// Edit hides the secrets in two versions of a field's text, if they have the same
// ones and differ elsewhere. If not, neither may be shown.
func (r *Redactor) Edit(from, to string) (before, after string, ok bool) {
	var secrets [2][]string
	texts := [2]string{from, to}
	for i, text := range texts {
		spans := r.find(text, word, maxLayers)
		for _, s := range spans {
			secrets[i] = append(secrets[i], text[s.start:s.end])
		}
		slices.Sort(secrets[i])
		secrets[i], texts[i] = slices.Compact(secrets[i]), blank(text, spans, Mask)
	}
	if r.whole[from] || r.whole[to] {
		return Mask, Mask, false
	}
	return texts[0], texts[1], len(secrets[0]) > 0 && slices.Equal(secrets[0], secrets[1]) && texts[0] != texts[1]
}

// Object returns a copy of a Kubernetes object, which may be nil, without secrets.
func (r *Redactor) Object(object map[string]any) map[string]any {
	_, hidden := r.Objects(nil, object)
	return hidden
}

// Keys returns a copy of a value whose maps have no secret in a key. A plain word is there by its own right, as it is in a name.
func (r *Redactor) Keys(value any) any {
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			shown := key
			if !r.public[key] {
				shown = blank(key, r.find(key, rare, maxLayers), Mask)
			}
			out[shown] = r.Keys(value[key])
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = r.Keys(item)
		}
		return out
	}
	return value
}

// Objects is Object for the two sides of a diff. A secret that differs is
// [MaskChanged] in the second, and what replaces a secret is taken for one.
func (r *Redactor) Objects(from, to map[string]any) (before, after map[string]any) {
	secret := IsSecret(from) || IsSecret(to)
	return r.side(from, to, secret, Mask), r.side(to, from, secret, MaskChanged)
}

func (r *Redactor) side(object, other map[string]any, secret bool, changed string) map[string]any {
	if object == nil {
		return nil
	}
	hide := func(l leaf) any {
		switch path := strings.Join(l.path, "."); {
		case path == "apiVersion", path == "kind", path == "metadata.name", path == "metadata.namespace":
			return l.value
		case secret && InSecret(l.path[0], l.path[min(1, len(l.path)-1)]):
			return Mask
		}
		return r.field(l)
	}
	return mapLeaves(leaf{value: object, earlier: other}, func(l leaf) any { return compared(l, hide, changed) }).(map[string]any)
}

// compared hides a leaf, given what the other side of a diff has in its place.
func compared(l leaf, hide func(leaf) any, changed string) any {
	hidden, other := hide(l), l
	other.value = l.earlier
	switch other.value.(type) {
	case nil, map[string]any, []any:
		return hidden
	}
	if scalarText(l.value) == scalarText(other.value) {
		return hidden
	}
	otherHidden := hide(other)
	switch {
	case hidden == l.value && otherHidden != other.value:
		return changed
	case hidden != l.value && (hidden == otherHidden || otherHidden == other.value):
		return strings.ReplaceAll(hidden.(string), Mask, changed)
	}
	return hidden
}
