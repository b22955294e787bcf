package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	plainField = regexp.MustCompile(`^[\w-]+$`)
	position   = regexp.MustCompile(`^(0|[1-9]\d*)$`)
	// keyedByUser has the mappings in which a number is a key, and no position in a list.
	keyedByUser    = []string{"annotations", "labels", "matchLabels", "nodeSelector", "data", "stringData", "binaryData"}
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")
)

func withField(path, name string) string {
	switch {
	case !plainField.MatchString(name):
		return path + "[" + strconv.Quote(name) + "]"
	case path == "":
		return name
	}
	return path + "." + name
}

// PointerPath returns the entry of ignoreFields that stands for a JSON pointer.
func PointerPath(pointer string) (string, error) {
	path, parent := "", ""
	for _, step := range strings.Split(pointer, "/")[1:] {
		step = pointerEscapes.Replace(step)
		if position.MatchString(step) && !slices.Contains(keyedByUser, parent) {
			path += "[" + step + "]"
		} else {
			path = withField(path, step)
		}
		parent = step
	}
	if !strings.HasPrefix(pointer, "/") || strings.HasPrefix(path, "[") {
		return "", fmt.Errorf("%.200q is not a JSON pointer to a field, such as /spec/replicas", pointer)
	}
	return path, nil
}

const jqString = `"(?:[^"\\]|\\.)*"`

var (
	// A step of jq is a field, a position, every item, a choice of items by their names, or something that changes no path.
	jqField  = regexp.MustCompile(`^(?:\.([A-Za-z_]\w*)|\.(` + jqString + `)|\.?\[\s*(` + jqString + `)\s*\])`)
	jqItem   = regexp.MustCompile(`^\.?\[\s*(\d*)\s*\]`)
	jqName   = `\.name\??\s*==\s*` + jqString
	jqSelect = regexp.MustCompile(`^select\(\s*` + jqName + `(?:\s+or\s+` + jqName + `)*\s*\)`)
	jqFiller = regexp.MustCompile(`^[\s|?]+`)
	jqText   = regexp.MustCompile(jqString)
)

// JQPaths returns the entries of ignoreFields that stand for a path expression of jq. It takes fields, positions, "[]",
// select(.name == "x" or …) after "[]", and several such paths with commas between them.
func JQPaths(expression string) (all []string, _ error) {
	unfit := fmt.Errorf(`the jq expression %.200q is more than a path with select(.name == "…")`, expression)
	paths, rest := []string{""}, strings.TrimSpace(expression)+","
	var piped, several bool
	for rest != "" {
		var step string
		if rest[0] != ',' {
			step, paths = jqStep(rest, paths)
			if step == "" {
				return nil, unfit
			}
			rest, piped = rest[len(step):], piped || jqFiller.MatchString(step) && strings.Contains(step, "|")
			continue
		}
		for _, path := range paths {
			// Every entry of a list or a mapping is the whole of it.
			path = strings.TrimSuffix(path, "[*]")
			// A comma binds more tightly than a pipe, so the two together are more than a list of paths.
			if path == "" || path[0] == '[' || piped && (several || rest != ",") {
				return nil, unfit
			}
			all = append(all, path)
		}
		paths, rest, several = []string{""}, rest[1:], true
	}
	return all, nil
}

// jqStep returns the step at the start of rest, or "", and the paths that it leads to.
func jqStep(rest string, paths []string) (step string, next []string) {
	field, item, choice := jqField.FindStringSubmatch(rest), jqItem.FindStringSubmatch(rest), jqSelect.FindString(rest)
	for _, path := range paths {
		switch list, each := strings.CutSuffix(path, "[*]"); {
		case field != nil:
			name, err := strconv.Unquote(field[2] + field[3])
			if err != nil && field[1] == "" {
				return "", nil
			}
			step, next = field[0], append(next, withField(path, field[1]+name))
		case item != nil:
			step, next = item[0], append(next, path+"["+cmp.Or(item[1], "*")+"]")
		case choice != "" && each:
			for _, quoted := range jqText.FindAllString(choice, -1) {
				name, err := strconv.Unquote(quoted)
				if err != nil || name == "" || position.MatchString(name) || strings.ContainsAny(name, `]"*`) {
					return "", nil
				}
				step, next = choice, append(next, list+"["+name+"]")
			}
		default:
			return jqFiller.FindString(rest), paths
		}
	}
	return step, next
}
