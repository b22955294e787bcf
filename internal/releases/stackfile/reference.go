package stackfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/keyref"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

var referenceShape = shape{"a reference", []string{"secret", "configMap", "namespace", "file", "optional"}}

// writtenReference is a reference with its variables filled in.
type writtenReference struct {
	Secret, ConfigMap, Namespace, File *string
	Optional                           bool
}

// reference reads an entry that names a Secret or a ConfigMap. [placer.referenceOf] takes what it expands to.
func (r *reader) reference(f field) *template {
	m, ok := r.mapping(f, referenceShape)
	if !ok {
		return nil
	}
	r.checkReference(m)
	return r.flatJSON(f, m, "optional")
}

func (r *reader) checkReference(m mapping) {
	if m.get("secret").given() == m.get("configMap").given() && len(m.misspelt) == 0 {
		r.refuse(m.Node, `%s names one object; give it the key "secret" or "configMap"`, m.shape.name)
	}
}

// flatJSON gives the JSON of a mapping whose values are text, apart from the switches.
func (r *reader) flatJSON(f field, m mapping, switches ...string) *template {
	t, separator := literal(f, "{"), ""
	for _, key := range m.shape.keys {
		value := m.get(key)
		if !value.given() {
			continue
		}
		t.write(fmt.Sprintf("%s%q:", separator, key))
		separator = ","
		if slices.Contains(switches, key) {
			t.write(fmt.Sprint(r.boolean(value)))
			continue
		}
		text, _ := r.word(value)
		t.write(`"`)
		r.scan(t, value, text, syntax{text: inJSONString, variables: inJSONString})
		t.write(`"`)
	}
	t.write("}")
	return t
}

// referenceOf has no Kind if the text names only a file.
func (p placer) referenceOf(s setting, text string) keyref.Ref {
	var w writtenReference
	_ = json.Unmarshal([]byte(text), &w) // flatJSON wrote it.
	ref := keyref.Ref{
		Namespace: *cmp.Or(w.Namespace, &p.entry.id.Namespace), Optional: w.Optional, Origin: textfile.Place(p.path, s.Line),
	}
	if w.Secret != nil {
		ref.Kind, ref.Name = keyref.Secret, *w.Secret
	} else if w.ConfigMap != nil {
		ref.Kind, ref.Name = keyref.ConfigMap, *w.ConfigMap
	}
	if ref.Kind != "" && len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		p.refuse(s.Node, "%.80q is not a valid name for a %s; use up to 253 lower-case letters, digits, '-' and '.'", ref.Name, ref.Kind)
	}
	if err := validateNamespace(ref.Namespace); err != nil && w.Namespace != nil {
		p.refuse(s.Node, "%v", err)
	}
	switch {
	case w.File == nil:
	case w.Optional && !p.exists(p.join(*w.File)):
		ref.File = p.join(*w.File)
	default:
		ref.File = p.input(s.field, *w.File, "file", false)
	}
	return ref
}
