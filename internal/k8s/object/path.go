package object

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path selects fields, in the form that a diff prints: spec.containers[app].image
// or metadata.annotations["a/b"]. In brackets, a bare word is an item's name or
// position, and * is every item.
type Path struct {
	steps   []step
	pattern *regexp.Regexp
}

type step struct {
	name string
	item bool
}

var pathStep = regexp.MustCompile(`^(?:\.([A-Za-z0-9_-]+)|\[("(?:[^"\\]|\\.)*")\]|\[([^\]"]+)\])`)

// ParsePaths reads paths that are separated by commas or line ends.
func ParsePaths(text string) ([]Path, error) {
	var paths []Path
	for rest := text; ; {
		if rest = strings.TrimLeft(rest, ", \n\t"); rest == "" {
			return paths, nil
		}
		var path Path
		pattern := ""
		for rest = "." + rest; rest != "" && !strings.ContainsAny(rest[:1], ", \n\t"); {
			match := pathStep.FindStringSubmatch(rest)
			if match == nil {
				return nil, fmt.Errorf(`%.80q is not a path such as spec.containers[app].image or data["a.b"]`, text)
			}
			quoted, _ := strconv.Unquote(match[2])
			path.steps = append(path.steps, step{match[1] + quoted + match[3], match[3] != ""})
			rest = rest[len(match[0]):]
			if match[3] == "*" {
				pattern += `\[[^\]]*\]`
			} else {
				pattern += regexp.QuoteMeta(match[0])
			}
		}
		path.pattern = regexp.MustCompile("^" + strings.TrimPrefix(pattern, `\.`) + `($|[.\[])`)
		paths = append(paths, path)
	}
}

// PathsOf selects those fields of wanted that one of the managers owns in live.
func PathsOf(live, wanted Map, managers []string) []Path {
	set, _ := owned(live, func(e entry) bool { return slices.Contains(managers, e.manager()) })
	var paths []Path
	var visit func(path string, live, wanted any, set fields)
	visit = func(path string, live, wanted any, set fields) {
		if set == nil || wanted == nil {
			return
		} else if !set.hasChildren() {
			// Whoever has made a mapping or a list does not own what others then put in it.
			if len(set) == 0 {
				parsed, _ := ParsePaths(path) // One that no path can name is not ignored.
				paths = append(paths, parsed...)
			}
			return
		}
		switch live := live.(type) {
		case Map:
			wanted, _ := wanted.(Map)
			for name := range wanted {
				visit(fieldPath(path, name), live[name], wanted[name], set.child("f:"+name))
			}
		case []any:
			wanted, _ := wanted.([]any)
			keys, _ := itemKeys(live, set)
			names, _, named := byName(live)
			_, wantedByName, _ := byName(wanted)
			for i, key := range keys {
				if named {
					visit(path+"["+names[i]+"]", live[i], wantedByName[names[i]], set.child(key))
				} else if i < len(wanted) && isItem(wanted[i], key) {
					visit(path+"["+strconv.Itoa(i)+"]", live[i], wanted[i], set.child(key))
				}
			}
		}
	}
	visit("", live, wanted, asStored(live, set))
	return paths
}

// isItem reports whether an item has a set's key, apart from the fields that it leaves to their defaults.
func isItem(item any, key string) bool {
	entry, _ := item.(Map)
	identity, err := Decode([]byte(key[len("k:"):]))
	for name, value := range identity {
		if entry[name] != nil && !Equal(entry[name], value) {
			return false
		}
	}
	return err == nil && entry != nil
}

// Covers reports whether a change is to a selected field, or to one below it.
func (p Path) Covers(c Change) bool { return p.pattern.MatchString(c.Path) }

// Carry gives each selected field of wanted the value that it has in live. Where
// live lacks the field's parent, such as a new container, wanted's value stays.
func (p Path) Carry(wanted, live Map) { carry(wanted, live, p.steps) }

func carry(wanted, live any, steps []step) {
	at, last := steps[0], len(steps) == 1
	if !at.item {
		to, _ := wanted.(Map)
		from, ok := live.(Map)
		if _, set := to[at.name]; !set || !ok {
			return
		}
		if value, found := from[at.name]; !last {
			carry(to[at.name], value, steps[1:])
		} else if found {
			to[at.name] = value
		} else {
			delete(to, at.name)
		}
		return
	}
	to, _ := wanted.([]any)
	from, _ := live.([]any)
	_, named, byNames := byName(from)
	for i, item := range to {
		entry, _ := item.(Map)
		name := Get[string](entry, "name")
		counterpart := itemAt(from, i).value
		if byNames && name != "" {
			counterpart = named[name]
		}
		switch {
		case counterpart == nil || at.name != "*" && at.name != name && at.name != strconv.Itoa(i):
		case last:
			to[i] = counterpart
		default:
			carry(item, counterpart, steps[1:])
		}
	}
}

// ManagersOf names the managers that own, in live, a field that one of the changes is to.
func ManagersOf(live, wanted Map, changes []Change) (names []string) {
	for _, e := range entriesOf(live) {
		if slices.Contains(names, e.manager()) {
			continue
		}
		covers := func(path Path) bool { return slices.ContainsFunc(changes, path.Covers) }
		if slices.ContainsFunc(PathsOf(live, wanted, []string{e.manager()}), covers) {
			names = append(names, e.manager())
		}
	}
	return names
}
