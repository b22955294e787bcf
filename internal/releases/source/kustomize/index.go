package kustomize

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// listKindName spares a file that has no List the time of a second reading.
var listKindName = regexp.MustCompile(`kind["']?\s*:\s*["']?\w*List\b`)

// A resourceIndex has every file of a kustomization, and says which resources name which.
type resourceIndex struct {
	// texts are the manifests other than resources, and files the resources, by real path.
	texts map[string][]byte
	files map[string][]*indexed
	// names are those of the resources, in the order of first appearance.
	names  []string
	byName map[string][]*indexed

	// settings are the strings of kustomizations, patches and transformers.
	settings           map[string]bool
	prefixes, suffixes map[string]bool
	kustomizations     int
}

// An indexed resource is one document.
type indexed struct {
	text       []byte
	kind, name string
	// builtin marks the settings of a transformer, which no build may lack.
	builtin bool
	strings map[string]bool
}

// index reads the whole kustomization. It returns nil for one that cannot be built in parts.
func (k *buildFiles) index() *resourceIndex {
	x := &resourceIndex{
		texts: map[string][]byte{}, files: map[string][]*indexed{}, byName: map[string][]*indexed{},
		settings: map[string]bool{}, prefixes: map[string]bool{}, suffixes: map[string]bool{},
	}
	roles := map[string]role{}
	k.referenced = append(slices.Sorted(maps.Keys(k.virtual)), k.root)
	// Reading a kustomization adds to the list.
	for i := 0; i < len(k.referenced); i++ {
		path := k.referenced[i]
		if folder, _ := k.disk.IsFolder(path); folder {
			dir, name, err := k.CleanedAbs(k.kustomizationIn(path))
			if err != nil || name == "" {
				return nil
			}
			path = dir.Join(name)
		}
		if _, seen := roles[path]; seen || k.uses[path].roles&asManifest == 0 {
			continue
		}
		roles[path] = k.uses[path].roles
		text, err := k.ReadFile(path)
		if err != nil || len(k.result.Faults) > 0 || k.wholeOnly || !x.add(path, text, roles[path]) {
			return nil
		}
	}
	for path, r := range roles {
		if r != k.uses[path].roles || r&asResource != 0 && r != asResource {
			return nil
		}
	}
	return x
}

// add reports whether the file allows a build in parts.
func (x *resourceIndex) add(path string, text []byte, r role) bool {
	if r == asResource {
		var ok bool
		if text, ok = withoutLists(text); !ok {
			return false
		}
		x.files[path] = []*indexed{}
	} else {
		x.texts[path] = text
	}
	for d := range textfile.Documents(path, text) {
		for t := range d.Trees() {
			v := &t.Root
			if r&asKustomization != 0 {
				x.kustomizations++
				for _, paths := range []string{"resources", "bases", "components"} {
					v.Remove(paths)
				}
			}
			builtin := v.Str("apiVersion") == "builtin"
			hasItems := strings.HasSuffix(v.Str("kind"), "List") && v.At("items") != nil
			if r == asResource && hasItems || (r != asResource || builtin) && !x.addSettings(v) {
				return false
			}
			if r != asResource {
				continue
			}
			doc := &indexed{
				text: d.Text, kind: v.Str("kind"), name: v.Str("metadata", "name"), builtin: builtin, strings: map[string]bool{},
			}
			x.files[path] = append(x.files[path], doc)
			if builtin {
				continue
			}
			collectStrings(v, doc.strings)
			if x.byName[doc.name] == nil {
				x.names = append(x.names, doc.name)
			}
			x.byName[doc.name] = append(x.byName[doc.name], doc)
		}
	}
	return true
}

// withoutLists gives each item of a List a document. Kustomize does the reading, since
// it has its own order for the items, and its own rules for their values.
func withoutLists(text []byte) (_ []byte, ok bool) {
	if !listKindName.Match(text) {
		return text, true
	}
	nodes, err := resource.NewFactory(nil).RNodesFromBytes(text)
	if err != nil {
		return nil, false
	}
	var documents []string
	for _, node := range nodes {
		document, err := node.String()
		if err != nil {
			return nil, false
		}
		// The library does not write every folded scalar as it has read it.
		if again, err := kyaml.Parse(document); err != nil || again.MustString() != document {
			return nil, false
		}
		documents = append(documents, document)
	}
	return []byte(strings.Join(documents, "---\n")), true
}

// addSettings reports false for those that look at all resources at once.
func (x *resourceIndex) addSettings(v *textfile.Value) bool {
	switch {
	case v.Key == "sortOptions" && v.Str("order") != "fifo", v.Key == "source" && v.Kind == textfile.Mapping && v.Str("name") == "":
		return false
	case v.Text == "":
	case v.Key == "namePrefix", v.Key == "prefix":
		x.prefixes[v.Text] = true
	case v.Key == "nameSuffix", v.Key == "suffix":
		x.suffixes[v.Text] = true
	default:
		x.settings[v.Text] = true
	}
	for i := range v.Items {
		if !x.addSettings(&v.Items[i]) {
			return false
		}
	}
	return true
}

func collectStrings(v *textfile.Value, into map[string]bool) {
	if v.Text != "" && len(v.Text) <= longestName {
		into[v.Text] = true
	}
	for i := range v.Items {
		collectStrings(&v.Items[i], into)
	}
}

// meant returns the names of the resources that a string may stand for, at any point of the build.
func (x *resourceIndex) meant(text string) (names []string) {
	forms := []string{text}
	add := func(form string, cut bool) {
		if cut && !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	for i := 0; i < len(forms); i++ {
		if x.byName[forms[i]] != nil {
			names = append(names, forms[i])
		}
		for prefix := range x.prefixes {
			add(strings.CutPrefix(forms[i], prefix))
		}
		for suffix := range x.suffixes {
			add(strings.CutSuffix(forms[i], suffix))
		}
	}
	return names
}

// include adds a name to a set, with all that its resources may refer to.
func (x *resourceIndex) include(set map[string]bool, name string) {
	if set[name] {
		return
	}
	set[name] = true
	for _, doc := range x.byName[name] {
		for text := range doc.strings {
			for _, other := range x.meant(text) {
				x.include(set, other)
			}
		}
	}
}

// pinned returns the names that a patch, a replacement or the like may need.
func (x *resourceIndex) pinned() map[string]bool {
	settings, set := strings.Join(slices.Collect(maps.Keys(x.settings)), "\n"), map[string]bool{}
	for _, name := range x.names {
		if strings.Contains(settings, name) {
			x.include(set, name)
		}
	}
	return set
}
