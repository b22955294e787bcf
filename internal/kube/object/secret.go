package object

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

// Hidden stands in for a secret value.
const Hidden = "(hidden)"

// isSecret is lenient, since a misspelt Secret holds the same values.
func isSecret(m Map) bool {
	return strings.EqualFold(Get[string](m, "kind"), "Secret") && !strings.Contains(Get[string](m, "apiVersion"), ".")
}

// publicInSecret lists what a diff may show of a Secret. Annotations are not on
// the list, because several tools keep a copy of the whole object in one.
func publicInSecret(path string) bool {
	switch path {
	case "apiVersion", "kind", "type", "immutable":
		return true
	}
	return strings.HasPrefix(path, "metadata.") && !strings.HasPrefix(path, "metadata.annotations")
}

// FoldStringData moves a Secret's stringData into its data. The server never
// returns stringData, so it could neither be compared nor have a key removed.
func FoldStringData(m Map) {
	if !isSecret(m) {
		return
	}
	plain := Get[Map](m, "stringData")
	for key, value := range plain {
		// Anything else stays, for the server to refuse.
		if text, ok := value.(string); ok || value == nil {
			Set(m, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(m, "stringData")
	}
}

// asStored moves a set's keys of stringData to data, where the server put their
// values. Whoever applies stringData owns no key of data, so none is ever removed.
func asStored(m Map, set fields) fields {
	plain := set.child("f:stringData")
	if plain == nil || !isSecret(m) {
		return set
	}
	return set.minus(fields{"f:stringData": Map(plain)}).union(fields{"f:data": Map(plain)})
}

// minBareSecret is the length below which a value is hidden only in quotes:
// replacing every "1" or "on" would garble a message, and so reveal the value.
const minBareSecret = 4

// SecretValues returns a Secret's values, both encoded and plain.
func SecretValues(m Map) []string {
	if !isSecret(m) {
		return nil
	}
	var values []string
	for _, field := range []string{"data", "stringData"} {
		for _, value := range Get[Map](m, field) {
			text, ok := value.(string)
			if !ok {
				text = string(Encode(value))
			}
			values = append(values, text)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
				values = append(values, string(plain), strings.TrimSpace(string(plain)))
			}
		}
	}
	return values
}

// Scrub hides in message the values of those objects that are Secrets. Servers
// and webhooks quote what they refuse.
func Scrub(message string, objects ...Map) string {
	var values []string
	for _, m := range objects {
		values = append(values, SecretValues(m)...)
	}
	return Hide(message, values)
}

// Hide replaces values in a text, whether they stand bare or escaped.
func Hide(text string, values []string) string {
	var forms []string
	for _, value := range values {
		quoted := strconv.Quote(value)
		if len(value) >= minBareSecret {
			forms = append(forms, value, quoted[1:len(quoted)-1])
		} else if value != "" {
			forms = append(forms, quoted)
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, Hidden)
	}
	return text
}

// Mask returns an object's JSON with its secret values hidden.
func Mask(raw []byte) ([]byte, error) {
	m, err := Decode(raw)
	if err != nil || !isSecret(m) {
		return raw, err
	}
	for _, values := range []Map{Get[Map](m, "data"), Get[Map](m, "stringData"), Get[Map](m, "metadata", "annotations")} {
		for key := range values {
			values[key] = Hidden
		}
	}
	return Encode(m), nil
}
