package redact

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Output is what a chart makes of some values.
type Output struct {
	Objects     []map[string]any
	Notes       string
	Conversions []Conversion
}

// A Rendering decodes a chart's output, or only its Secrets.
type Rendering = func(onlySecrets bool) Output

// traced is among the secrets of a chart whose short values have been traced.
var traced = at([]string{"traced"}, "")

const (
	// maxProbes bounds the renderings of one trace.
	maxProbes = 24
	// These replace a value in a probe. The number is small, as a template may count up to it.
	probeSuffix = "q7zk9w"
	probeNumber = 7391
)

// Trace finds out where a chart puts its short secrets, which cannot be told by their
// text. It renders the chart again with one value changed, for each value that is among
// sensitive or may be in a Secret, and sees what moves. The result is for [Redactor.Add].
//
// A value that cannot be probed is secret if it seems to be in a Secret.
func Trace(values map[string]any, sensitive []string, rendered Rendering, render func(values map[string]any) (Rendering, error)) []string {
	if len(values) == 0 {
		return nil
	}
	known, in := New(sensitive...), rendered(true).allContents()
	type suspect struct {
		leaf
		text   string
		secret bool
	}
	var suspects []suspect
	eachLeaf(values, func(l leaf) {
		s := suspect{leaf: l, text: scalarText(l.value)}
		s.secret = known.paths[place{joined(l.path), s.text}] || known.whole[s.text] || l.isCredential()
		if s.text != "" && isShort(s.text) && (s.secret || in.count(s.text)+in.count(withExponent(s.text))+in.count(encoded(s.text)) > 0) {
			suspects = append(suspects, s)
		}
	})
	if len(suspects) == 0 && len(sensitive) == 0 {
		return nil
	} else if len(suspects) == 0 {
		return []string{traced}
	}
	// The probes go first to those that look most like secrets.
	slices.SortFunc(suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(rankOf(b.text), rankOf(a.text)), slices.Compare(a.path, b.path), cmp.Compare(a.text, b.text))
	})
	found, output := []string{traced}, rendered(false)
	for i, s := range suspects {
		var probe Output
		changed, probed := other(s.value), false
		if i < maxProbes {
			if rendering, err := render(replaced(values, s.leaf, changed)); err == nil {
				probe, probed = rendering(false), true
			}
		}
		if text := scalarText(changed); probed {
			moved := probe.allContents()
			s.secret = s.secret || moved.count(text) > in.count(text) || moved.count(encoded(text)) > in.count(encoded(text))
		} else {
			s.secret = s.secret || in.quote(s.text)
		}
		if s.secret {
			found = append(append(found, at(s.path, s.text)), placesOf(s.text, output, probe, probed)...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// TraceLookups is [Trace] for the short values of the Secrets that a chart has looked up. If any shows outside a Secret, it
// renders the chart once more, and has change replace them all in each object that is looked up.
func TraceLookups(secrets []string, rendered Rendering, render func(change func(object map[string]any)) (Rendering, error)) []string {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(text string) bool { return text == "" || !isShort(text) })
	if len(secrets) == 0 {
		return nil
	}
	output := rendered(false)
	fields := slices.Collect(maps.Keys(fieldsOf(output)))
	secrets = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(secrets))), func(text string) bool {
		return !strings.Contains(output.Notes, text) && !slices.ContainsFunc(fields, func(f place) bool { return carries(f.text, text) })
	})
	if len(secrets) == 0 {
		return nil
	}
	var probe Output
	rendering, err := render(func(object map[string]any) {
		data, _ := object["data"].(map[string]any)
		for _, text := range secrets {
			for key, value := range data {
				if IsSecret(object) && value == encoded(text) {
					data[key] = encoded(scalarText(other(text)))
				}
			}
		}
	})
	if err == nil {
		probe = rendering(false)
	}
	var found []string
	for _, text := range secrets {
		found = append(found, placesOf(text, output, probe, err == nil)...)
	}
	return found
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// withExponent spells a number as a template prints one from a values file.
func withExponent(text string) string {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "-.0123456789") != "" {
		return text
	}
	return strconv.FormatFloat(n, 'g', -1, 64)
}

func other(value any) any {
	switch value := value.(type) {
	case bool:
		return !value
	case string:
		if strings.Trim(value, "0123456789") == "" {
			return strconv.Itoa(probeNumber)
		}
		return value + probeSuffix
	case float64:
		return float64(probeNumber)
	}
	return int64(probeNumber)
}

func replaced(values map[string]any, target leaf, with any) map[string]any {
	return mapLeaves(leaf{value: values}, func(l leaf) any {
		if l.value == target.value && slices.Equal(l.path, target.path) {
			return with
		}
		return l.value
	}).(map[string]any)
}

// placesOf lists the fields and the words of the notes that hold a value, and that a probe has changed.
func placesOf(text string, output, probe Output, probed bool) (places []string) {
	after := fieldsOf(probe)
	for field, n := range fieldsOf(output) {
		if n > after[field] && (field.text == text || probed && carries(field.text, text)) {
			places = append(places, at([]string{field.key}, field.text))
		}
	}
	for line := range strings.Lines(output.Notes) {
		if probed && strings.Contains(probe.Notes, line) {
			continue
		}
		for start := range occurrences(line, text) {
			key, alone := lastWord(line[:start]), isWord(line, start, start+len(text), true)
			// The same text may stand twice in a line, and only once for the secret.
			context := line[max(0, strings.LastIndex(fold(line[:start]), key)):min(len(line), start+len(text)+1)]
			if probed && key != "" && strings.Contains(probe.Notes, context) {
				continue
			}
			if key != "" && alone {
				places = append(places, at([]string{key}, text))
			} else if probed {
				places = append(places, strings.TrimSpace(line))
			}
		}
	}
	return places
}

func carries(field, text string) bool {
	plain, _ := base64.StdEncoding.DecodeString(field)
	return strings.Contains(field, text) || strings.Contains(unescape(field).text, text) ||
		strings.Contains(field, encoded(text)) || strings.Contains(string(plain), text)
}

// fieldsOf counts the fields of the objects that are no Secrets.
func fieldsOf(output Output) map[place]int {
	fields := map[place]int{}
	for _, object := range output.Objects {
		if IsSecret(object) {
			continue
		}
		eachLeaf(object, func(l leaf) {
			if !l.isName() {
				fields[place{cmp.Or(l.name, l.key()), scalarText(l.value)}]++
			}
		})
	}
	return fields
}
