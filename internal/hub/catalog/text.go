package catalog

import (
	"maps"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Limits of what people and workers write.
const (
	MaxName        = 63
	maxMessage     = 4000
	maxKeys        = 64
	maxLabel       = 253
	maxAnnotations = 16 << 10
)

// Brief makes a message from elsewhere fit to store.
func Brief(text string) string {
	if len(text) > maxMessage {
		text = text[:maxMessage] + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, ""), "\x00", "")
}

// CheckLine refuses text that is long, or is not one printable line.
func CheckLine(field, text string, limit int) error {
	if len(text) > limit || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return api.Invalid(field, "must be one line of up to %d bytes of printable text", limit)
	}
	return nil
}

// Meta is what people attach to a space, a unit, a target or a worker.
type Meta struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// MetaPatch sets keys, and removes those that are null.
type MetaPatch struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

var keyPattern = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._/-]{0,251}[A-Za-z0-9])?$`)

// Apply returns the patched copy.
func (p MetaPatch) Apply(m Meta) (_ Meta, err error) {
	if m.Labels, err = patched("labels", m.Labels, p.Labels); err != nil {
		return m, err
	} else if m.Annotations, err = patched("annotations", m.Annotations, p.Annotations); err != nil {
		return m, err
	}
	for key, value := range m.Labels {
		if err := CheckLine("labels."+key, value, maxLabel); err != nil {
			return m, err
		}
	}
	if name, set := m.Annotations[worker.AnnotationNamespace]; set && !namespacePattern.MatchString(name) {
		return m, api.Invalid("annotations", "has the namespace %.80q; use up to 63 lower-case letters, digits and '-'", name)
	}
	size := 0
	for _, value := range m.Annotations {
		size += len(value)
	}
	if size > maxAnnotations {
		return m, api.Invalid("annotations", "may have %d bytes in all", maxAnnotations)
	}
	return m, nil
}

var namespacePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func patched(field string, values map[string]string, patch map[string]*string) (map[string]string, error) {
	result := map[string]string{}
	maps.Copy(result, values)
	for key, value := range patch {
		if !keyPattern.MatchString(key) {
			return nil, api.Invalid(field, "has the key %.80q; use letters, digits, '-', '_', '.' and '/', with a letter or digit at each end", key)
		} else if value == nil {
			delete(result, key)
		} else {
			result[key] = *value
		}
	}
	if len(result) > maxKeys {
		return nil, api.Invalid(field, "may have %d keys", maxKeys)
	}
	return result, nil
}
