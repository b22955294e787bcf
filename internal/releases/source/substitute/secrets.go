package substitute

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

var plainUse = regexp.MustCompile(`^\$\{(\w+)\}$`)

// note records the variables that text lacked, and what became of the secret ones.
func (r *Run) note(text, filled string) {
	for use := range Uses(text) {
		if name := plainUse.FindStringSubmatch(use); name != nil {
			if _, set := r.vars[name[1]]; !set {
				r.unset[use] = true
			}
		}
	}
	secrets := r.secretsIn(text)
	if len(secrets) == 0 {
		return
	}
	// A short secret is hidden by its place, so that not every "1" or "true" is. One whose place is not found is hidden anywhere.
	placed := map[string]bool{}
	before, after := parse(text), parse(filled)
	r.place(nil, &before, &after, placed)
	for _, secret := range secrets {
		if !placed[secret] {
			r.sensitive = append(r.sensitive, secret)
		}
	}
}

// Follow notes what has become of secrets that had variables in their own text, as the values of an encrypted file may.
func (r *Run) Follow(secrets []string) {
	for _, secret := range secrets {
		path, text := redact.Split(secret)
		if r.skips([]byte(text)) {
			continue
		}
		if filled, err := eval(text, func(name string) string { return r.vars[name].text }); err == nil && filled != "" {
			r.sensitive = append(r.sensitive, redact.At(path, filled))
		}
		// What looks like a variable may be a piece of a password.
		for use := range r.unset {
			if strings.Contains(text, use) {
				delete(r.unset, use)
				r.unset["a variable in an encrypted value"] = true
			}
		}
	}
}

// parse returns a text's documents as a list.
func parse(text string) textfile.Value {
	all := textfile.Value{Kind: textfile.List}
	for d := range textfile.Documents("", []byte(text)) {
		for t := range d.Trees() {
			all.Items = append(all.Items, t.Root)
		}
	}
	return all
}

// place walks a document as it was and as it is, and records each field that a secret went into.
func (r *Run) place(path []string, before, after *textfile.Value, placed map[string]bool) {
	if before.Kind == textfile.String && len(path) > 0 {
		for _, secret := range r.secretsIn(before.Text) {
			placed[secret] = true
			r.sensitive = append(r.sensitive, redact.At(path, secret))
			// A long one is found by its text, unless YAML has made something else of it.
			if redact.At(path, secret) != secret || !strings.Contains(after.Text, secret) {
				r.hide(path, after)
			}
		}
	}
	for i := range before.Items {
		was := &before.Items[i]
		if before.Kind == textfile.List && len(after.Items) == len(before.Items) {
			r.place(path, was, &after.Items[i], placed)
		} else if now := after.At(was.Key); before.Kind == textfile.Mapping && now != nil {
			r.place(append(slices.Clip(path), was.Key), was, now, placed)
		}
	}
}

func (r *Run) hide(path []string, v *textfile.Value) {
	if v.Text != "" {
		r.sensitive = append(r.sensitive, redact.Field(path, v.Text))
	}
	for i := range v.Items {
		inner := path
		if v.Kind == textfile.Mapping {
			inner = append(slices.Clip(path), v.Items[i].Key)
		}
		r.hide(inner, &v.Items[i])
	}
}

// secretsIn returns the result of each use of a secret, since a string function may have changed it beyond recognition.
func (r *Run) secretsIn(text string) (results []string) {
	seen := map[string]bool{}
	for use := range Uses(text) {
		if seen[use] {
			continue
		}
		seen[use] = true
		secret := false
		result, err := eval(use, func(name string) string {
			secret = secret || r.vars[name].secret && r.vars[name].text != ""
			return r.vars[name].text
		})
		if err == nil && secret && result != "" {
			results = append(results, result)
		}
	}
	return results
}

// Uses yields each outermost ${...}.
func Uses(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, depth := 0, 0
		for i := 0; i < len(text); i++ {
			switch rest := text[i:]; {
			case depth == 0 && strings.HasPrefix(rest, "$$"):
				i++
			case strings.HasPrefix(rest, "${"):
				if depth++; depth == 1 {
					start = i
				}
			case rest[0] == '}' && depth > 0:
				if depth--; depth == 0 && !yield(text[start:i+1]) {
					return
				}
			}
		}
	}
}
