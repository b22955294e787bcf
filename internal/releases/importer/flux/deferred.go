package flux

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// deferred has the uses of variables whose values are secret, or only in a cluster. A word stands in for
// each, and passes through later builds and substitutions as the value would. In the stack it is the use again.
type deferred struct{ uses []use }

type use struct {
	text string
	from []*variableSource
}

var standIn = regexp.MustCompile(`lockstepvar(\d+)x`)

func (d *deferred) add(text string, from []*variableSource) string {
	i := slices.IndexFunc(d.uses, func(u use) bool {
		return u.text == text && slices.EqualFunc(u.from, from, func(a, b *variableSource) bool { return a.id() == b.id() })
	})
	if i < 0 {
		i, d.uses = len(d.uses), append(d.uses, use{text, from})
	}
	return fmt.Sprintf("lockstepvar%dx", i)
}

func (d *deferred) useOf(word string) use {
	if i, err := strconv.Atoi(standIn.FindStringSubmatch(word)[1]); err == nil && i < len(d.uses) {
		return d.uses[i]
	}
	return use{text: word}
}

func (d *deferred) occursIn(text string) bool { return d.sourcesIn(text) != nil }

func (d *deferred) sourcesIn(text string) (from []*variableSource) {
	for _, word := range standIn.FindAllString(text, -1) {
		from = append(from, d.useOf(word).from...)
	}
	return from
}

func (d *deferred) restore(text string) string {
	return standIn.ReplaceAllStringFunc(text, func(word string) string { return d.useOf(word).text })
}

func (d *deferred) restoreAll(value any) any {
	switch v := value.(type) {
	case string:
		return d.restore(v)
	case []any:
		restored := make([]any, len(v))
		for i, item := range v {
			restored[i] = d.restoreAll(item)
		}
		return restored
	case map[string]any:
		restored := map[string]any{}
		for key, item := range v {
			restored[d.restore(key)] = d.restoreAll(item)
		}
		return restored
	}
	return value
}

// settle puts the uses back where the release will substitute them, and refuses the others.
func (c *cluster) settle(m *importer.Member, substituted ...string) {
	for _, key := range slices.Sorted(maps.Keys(m.Options)) {
		if slices.Contains(substituted, key) {
			m.Options[key] = c.deferred.restoreAll(m.Options[key])
		}
		if text, _ := json.Marshal(m.Options[key]); c.deferred.occursIn(string(text)) {
			c.refuseDeferred(m.From, key, string(text))
		}
	}
	if c.deferred.occursIn(m.String()) {
		c.refuseDeferred(m.From, "name or namespace", m.String())
	}
}

func (c *cluster) refuseDeferred(at importer.Origin, field, text string) {
	var names []string
	for _, word := range standIn.FindAllString(text, -1) {
		names = append(names, namesIn(c.deferred.useOf(word).text)...)
	}
	c.Refuse(at, "a stack cannot substitute in its %s, and %s is secret or not in the repository; give the import its value",
		field, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
}
