package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
)

// A speller turns options into plain trees, of maps, lists and scalars, whose strings are as a stack file has them.
type speller struct {
	// dir is the stack file's folder.
	dir string
	// inValues lets a shell's variable stand, as inline values do.
	inValues bool
}

func (s speller) options(o Options) (map[string]any, error) {
	spelled := map[string]any{}
	for key, value := range o {
		s.inValues = key == "values"
		tree, err := s.tree(value, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if list, isList := tree.([]any); tree != nil && (!isList || len(list) > 0) {
			spelled[key] = tree
		}
	}
	return spelled, nil
}

func (s speller) tree(value any, depth int) (_ any, err error) {
	switch v := value.(type) {
	case nil, bool, json.Number:
		return v, nil
	case Path:
		return escape(s.path(v), false), nil
	case OptionalPath:
		return "optional:" + escape(s.path(Path(v)), false), nil
	case AssignedPath:
		return escape(v.Key+"="+s.path(v.Path), false), nil
	case Env:
		return "${env." + string(v) + "}", nil
	}
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String:
		// An entry of values that is a string names a file.
		return escape(v.String(), s.inValues && depth > 1), nil
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = s.tree(v.Index(i).Interface(), depth+1)
		}
		return list, err
	case reflect.Map:
		mapping := make(map[string]any, v.Len())
		for entry := v.MapRange(); err == nil && entry.Next(); {
			mapping[escape(fmt.Sprint(entry.Key()), s.inValues)], err = s.tree(entry.Value().Interface(), depth+1)
		}
		return mapping, err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return nil, err
	}
	return s.tree(plain, depth)
}

// path starts with a dot, so that it cannot be taken for a chart in a repository.
func (s speller) path(p Path) string {
	absolute, _ := filepath.Abs(string(p))
	relative, err := filepath.Rel(realFolder(s.dir), filepath.Join(realFolder(filepath.Dir(absolute)), filepath.Base(absolute)))
	switch {
	case err != nil:
		return filepath.ToSlash(absolute)
	case filepath.IsLocal(relative) && relative != ".":
		return "./" + filepath.ToSlash(relative)
	}
	return filepath.ToSlash(relative)
}

// realFolder follows links, since ".." leads out of where a link points.
func realFolder(dir string) string {
	dir, _ = filepath.Abs(dir)
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

var opening = regexp.MustCompile(`\$?\$\{([A-Z_][A-Z0-9_]*[:}])?`)

// escape keeps a stack from seeing a variable in text.
func escape(text string, shellStands bool) string {
	return opening.ReplaceAllStringFunc(text, func(found string) string {
		if shellStands && strings.HasPrefix(found, "${") && len(found) > 2 {
			return found
		}
		return "$" + found
	})
}
