package helmfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// fields is a mapping in helmfile's output, which has already checked its types.
type fields map[string]any

func (f fields) text(key string) string {
	text, _ := f[key].(string)
	return text
}

func (f fields) list(key string) []any {
	list, _ := f[key].([]any)
	return list
}

func (f fields) at(key string) fields {
	m, _ := f[key].(map[string]any)
	return m
}

func (f fields) each(key string) (all []fields) {
	for _, entry := range f.list(key) {
		m, _ := entry.(map[string]any)
		all = append(all, m)
	}
	return all
}

// set lists, in order, the keys that have more than their zero value.
func (f fields) set() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(key string) bool {
		switch v := f[key].(type) {
		case []any:
			return len(v) == 0
		case map[string]any:
			return len(v) == 0
		}
		return f[key] == nil || f[key] == false || f[key] == "" || f[key] == json.Number("0")
	})
}

// documents reads mappings as Helm reads a values file. The library's error is dropped, as it may quote the text.
func documents(text []byte) (all []map[string]any, err error) {
	for d := range textfile.Documents("", textfile.Clean(text)) {
		var m map[string]any
		encoded, err := yaml.YAMLToJSON(d.Text)
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(encoded))
			decoder.UseNumber()
			err = decoder.Decode(&m)
		}
		if err != nil {
			return nil, errors.New("it is not a YAML mapping")
		} else if len(m) > 0 {
			all = append(all, m)
		}
	}
	return all, nil
}

// texts yields each string of a tree.
func texts(tree any, yield func(string)) {
	switch t := tree.(type) {
	case string:
		yield(t)
	case []any:
		for _, item := range t {
			texts(item, yield)
		}
	case map[string]any:
		for _, item := range t {
			texts(item, yield)
		}
	}
}

// differences yields the path of each place where two trees differ, and what the first has there.
func differences(a, b any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) { differ(nil, a, b, yield) }
}

func differ(path []string, a, b any, yield func(string, any) bool) (more bool) {
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch keys := slices.Sorted(maps.Keys(mapA)); {
	// A key that only the second has may be a secret itself.
	case isMapA && isMapB && slices.Equal(keys, slices.Sorted(maps.Keys(mapB))):
		for _, key := range keys {
			if !differ(append(path, key), mapA[key], mapB[key], yield) {
				return false
			}
		}
	case len(listA) > 0 && len(listA) == len(listB):
		for i := range listA {
			if !differ(path, listA[i], listB[i], yield) {
				return false
			}
		}
	case !reflect.DeepEqual(a, b) && len(path) == 0:
		return yield("it", a)
	case !reflect.DeepEqual(a, b):
		return yield(strings.Join(path, "."), a)
	}
	return true
}
