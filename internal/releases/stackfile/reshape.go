package stackfile

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/substitute"
	manifests "github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

var (
	kustomizeShape = shape{"kustomize", []string{"namespace", "namePrefix", "nameSuffix", "images", "replicas", "labels", "commonLabels",
		"commonAnnotations", "components", "patches", "transformers", "buildMetadata", "loadRestrictor"}}
	passShape    = shape{"a further pass", []string{"kustomize"}}
	patchShape   = shape{"a patch", []string{"patch", "path", "target", "options"}}
	optionsShape = shape{"a patch's options", []string{"allowNameChange", "allowKindChange"}}
	targetShape  = shape{"a target", []string{"kind", "name", "namespace", "group", "version", "labelSelector", "annotationSelector"}}
	imageShape   = shape{"an image", []string{"name", "newName", "newTag", "digest"}}
	replicaShape = shape{"an entry of replicas", []string{"name", "count"}}
	labelsShape  = shape{"an entry of labels", []string{"pairs", "includeSelectors", "includeTemplates", "fields"}}

	// inKustomize leaves alone the variables that are for substitute.
	inKustomize = syntax{text: inJSONString, variables: inJSONString, foreign: true}
)

// reshaping reads the options that change a source's objects. Those that are mappings become JSON.
func (r *reader) reshaping(name string, f field) *template {
	t := &template{field: f}
	switch {
	case name == "kustomize":
		r.writeShape(t, f, kustomizeShape)
	case name == "omit":
		r.writeShape(t, f, targetShape)
		if f.Kind == yaml.MappingNode && len(f.Content) == 0 {
			r.refuse(f.Node, "%s is empty, and would leave out every object; give it a kind or a name", f.name)
		}
	case name == "substitute", name == "substituteNested":
		r.writePairs(t, f)
	case f.Kind != yaml.MappingNode:
		return r.template(f, syntax{})
	case hasKey(f.Node, "kustomize"):
		m, _ := r.mapping(f, passShape)
		r.writeShape(t, m.get("kustomize"), kustomizeShape)
	default:
		t.write(`{"patches":[`)
		r.writeShape(t, f, patchShape)
		t.write("]}")
	}
	return t
}

func hasKey(n *yaml.Node, name string) bool {
	for key := range textfile.Members(n) {
		if key.Value == name {
			return true
		}
	}
	return false
}

func (r *reader) writeShape(t *template, f field, s shape) {
	m, ok := r.mapping(f, s)
	switch {
	case !ok:
		return
	case s.name == patchShape.name && m.get("patch").given() == m.get("path").given() && len(m.misspelt) == 0:
		r.refuse(m.Node, `a patch is inline or in a file; give it the key "patch" or "path"`)
	case s.name == replicaShape.name:
		r.require(m, "count")
		fallthrough
	case s.name == imageShape.name:
		r.require(m, "name")
	}
	t.write("{")
	for i, key := range slices.DeleteFunc(slices.Clone(s.keys), func(key string) bool { return !m.get(key).given() }) {
		t.write(fmt.Sprintf("%s%q:", comma(i), key))
		r.writeField(t, m.get(key))
	}
	t.write("}")
}

func comma(index int) string { return ","[:min(index, 1)] }

// writeField gives each field the type that Kustomize wants, so that a tag such as 1.10 stays text.
func (r *reader) writeField(t *template, f field) {
	each := func(write func(item field)) {
		t.write("[")
		for i, item := range r.oneOrMore(f) {
			t.write(comma(i))
			write(item)
		}
		t.write("]")
	}
	switch f.name {
	case "images", "replicas", "labels", "patches":
		s := map[string]shape{"images": imageShape, "replicas": replicaShape, "labels": labelsShape, "patches": patchShape}[f.name]
		each(func(item field) { r.writeShape(t, item, s) })
	case "components", "buildMetadata":
		each(func(item field) { r.writeText(t, item) })
	case "transformers", "fields":
		each(func(item field) { r.writeJSON(t, item, inKustomize) })
	case "commonLabels", "commonAnnotations", "pairs":
		r.writePairs(t, f)
	case "target":
		r.writeShape(t, f, targetShape)
	case "options":
		r.writeShape(t, f, optionsShape)
	case "includeSelectors", "includeTemplates", "allowNameChange", "allowKindChange":
		t.write(fmt.Sprint(r.boolean(f)))
	case "count":
		if variableForm.MatchString(f.Value) {
			r.writeJSON(t, f, inKustomize)
		} else {
			t.write(fmt.Sprint(r.integer(f, 0, math.MaxInt32)))
		}
	case "patch":
		r.writeJSON(t, f, inKustomize)
	case "loadRestrictor":
		if text, ok := r.text(f); ok && text != "none" && text != "rootOnly" {
			r.refuse(f.Node, "loadRestrictor must be none or rootOnly, not %.40q", text)
		}
		fallthrough
	default:
		r.writeText(t, f)
	}
}

func (r *reader) writeText(t *template, f field) {
	text, _ := r.text(f)
	t.write(`"`)
	r.scan(t, f, text, inKustomize)
	t.write(`"`)
}

func (r *reader) writePairs(t *template, f field) {
	t.write("{")
	i := 0
	for key, value := range r.dictionary(f) {
		if (f.name == "substitute" || f.name == "substituteNested") && !substitute.IsName(key.Value) {
			r.refuse(key, `a variable's name in substitute is malformed; write "NAME: value", with letters, digits and "_", and no digit first`)
		}
		t.write(comma(i))
		r.writeText(t, field{"a key of " + f.name, key})
		t.write(":")
		r.writeText(t, field{"a value of " + f.name, value})
		i++
	}
	t.write("}")
}

// reshape takes what an option that [reader.reshaping] has read expands to.
func (p placer) reshape(placed *Placement, s setting, text string) {
	to, name := &placed.Spec.Reshape, options[s.option].name
	edit := kustomize.Edit{JSON: text, Dir: p.dir, Origin: textfile.Place(p.path, s.Line)}
	var err error
	switch name {
	case "kustomize":
		to.Kustomize = append(to.Kustomize, edit)
	case "patches":
		last, onlyPatches := len(to.Passes)-1, s.Kind == yaml.MappingNode && !hasKey(s.Node, "kustomize")
		if s.Kind != yaml.MappingNode {
			to.Passes = append(to.Passes, kustomize.Pass{Location: p.input(s.field, text, "patch", true)})
		} else if onlyPatches && last >= 0 && to.Passes[last].OnlyPatches {
			to.Passes[last].Edits = append(to.Passes[last].Edits, edit)
		} else {
			to.Passes = append(to.Passes, kustomize.Pass{Edits: []kustomize.Edit{edit}, OnlyPatches: onlyPatches})
		}
	case "omit":
		var target kustomize.Target
		_ = json.Unmarshal([]byte(text), &target) // writeShape wrote it.
		_, err = target.Matcher()
		to.Omit = append(to.Omit, target)
	case "substitute":
		_ = json.Unmarshal([]byte(text), &to.Variables) // writePairs wrote it. It adds to what the map has.
	case "substituteNested":
		_ = json.Unmarshal([]byte(text), &to.Nested) // Likewise.
	default:
		_, err = manifests.Globs{Include: []string{text}}.Filter()
		globs := options[s.option].in(placed).(*globs)
		*globs = append(*globs, text)
		if s.depth > 0 {
			to.FolderOnly = edit.Origin + ": " + name
		}
	}
	if err != nil {
		p.refuse(s.Node, "%s: %v", name, err)
	}
}

// globs is the type by which include and exclude are told from lists of files.
type globs []string
