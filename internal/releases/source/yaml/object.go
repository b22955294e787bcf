package yaml

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// addTree adds the sound objects of a parsed document, and refuses the others.
func (r *Result) addTree(b *Budget, file string, t *textfile.Tree) {
	r.Warn(file, t.Warnings...)
	if t.Root.Kind == textfile.Null {
		// Counted like an object, so that the limit also bounds the faults.
		b.Objects.Add(int64(len(t.Faults)))
		r.Refuse(file, "", t.Faults...)
		return
	}
	for v, faults := range Objects(t) {
		if b.Objects.Add(1) > maxObjects {
			return
		}
		o := Describe(v, file)
		if faults = slices.Concat(faults, Check(v, b.unfilled)); len(faults) > 0 {
			r.Refuse(file, o.Title(), faults...)
			continue
		}
		r.Objects = append(r.Objects, WithContent(o, v))
	}
}

// Objects yields what the tree offers as objects, each with the parser's
// faults in its lines, so that one item's repeated key spares the others.
func Objects(t *textfile.Tree) iter.Seq2[*textfile.Value, []textfile.Fault] {
	return func(yield func(*textfile.Value, []textfile.Fault) bool) {
		all := flatten(nil, &t.Root)
		if len(all) == 0 && len(t.Faults) > 0 {
			all = append(all, &t.Root)
		}
		rest := t.Faults
		slices.SortStableFunc(rest, func(a, b textfile.Fault) int { return a.Line - b.Line })
		for i, v := range all {
			own := len(rest)
			if i+1 < len(all) {
				own = sort.Search(len(rest), func(j int) bool { return rest[j].Line >= all[i+1].Line })
			}
			if !yield(v, rest[:own]) {
				return
			}
			rest = rest[own:]
		}
	}
}

// flatten appends v, or the items of v if it is a List.
func flatten(all []*textfile.Value, v *textfile.Value) []*textfile.Value {
	if !isList(v) {
		return append(all, v)
	}
	items := v.Get("items").Items
	itemKind := strings.TrimSuffix(v.Str("kind"), "List")
	for i := range items {
		item := &items[i]
		// The API server leaves the type out of a typed list's items.
		if itemKind != "" && item.Kind == textfile.Mapping && item.At("kind") == nil && item.At("apiVersion") == nil {
			typed := *item
			typed.Set("kind", textfile.NewString(itemKind))
			typed.Set("apiVersion", v.Get("apiVersion"))
			item = &typed
		}
		all = flatten(all, item)
	}
	return all
}

// isList tells a collection from a custom resource such as an AllowList, which
// has a name and whose items, if any, are not objects.
func isList(v *textfile.Value) bool {
	kind, items := v.Str("kind"), v.At("items")
	if !strings.HasSuffix(kind, "List") || items == nil || items.Kind != textfile.List && items.Kind != textfile.Null {
		return false
	}
	return kind == "List" || v.Str("metadata", "name") == "" ||
		slices.ContainsFunc(items.Items, func(item textfile.Value) bool { return item.At("metadata") != nil })
}

// Describe returns the identity and place of v, as far as it has them. Strings
// are copied, since each would otherwise keep its whole document in memory.
func Describe(v *textfile.Value, file string) manifest.Object {
	return manifest.Object{
		APIVersion:   strings.Clone(v.Str("apiVersion")),
		Kind:         strings.Clone(v.Str("kind")),
		Namespace:    strings.Clone(v.Str("metadata", "namespace")),
		Name:         strings.Clone(v.Str("metadata", "name")),
		GenerateName: strings.Clone(v.Str("metadata", "generateName")),
		File:         file,
		Line:         v.Line,
	}
}

// scratch lets an object's JSON be allocated once, at its final size.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// WithContent gives o the labels, annotations and JSON of v.
func WithContent(o manifest.Object, v *textfile.Value) manifest.Object {
	o.Labels = stringMap(v.Get("metadata", "labels"))
	o.Annotations = stringMap(v.Get("metadata", "annotations"))
	buffer := scratch.Get().(*[]byte)
	*buffer = v.AppendJSON((*buffer)[:0])
	o.JSON = bytes.Clone(*buffer)
	scratch.Put(buffer)
	return o
}

func stringMap(v textfile.Value) map[string]string {
	if len(v.Items) == 0 {
		return nil
	}
	m := make(map[string]string, len(v.Items))
	for _, member := range v.Items {
		m[strings.Clone(member.Key)] = strings.Clone(member.Text)
	}
	return m
}
