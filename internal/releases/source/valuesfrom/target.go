package valuesfrom

import (
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
)

// A placement is an entry that has a TargetPath, with its text.
type placement struct {
	Entry
	text string
}

var literalEscaper = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`)

func (p placement) parse(path string, into map[string]any) error {
	quoted := func(mark string) bool { return strings.HasPrefix(p.text, mark) && strings.HasSuffix(p.text, mark) }
	switch {
	case p.Literal:
		return strvals.ParseIntoString(path+"="+literalEscaper.Replace(p.text), into)
	case quoted(`'`) || quoted(`"`):
		return strvals.ParseIntoString(path+"="+strings.Trim(p.text, `'"`), into)
	}
	return strvals.ParseInto(path+"="+p.text, into)
}

// set also returns the value alone at its path. The parser's messages are left out, since they quote the text.
func (p placement) set(into map[string]any) (alone map[string]any, _ error) {
	alone, probe := map[string]any{}, map[string]any{}
	// After a comma, the rest of a password would become a key, which nothing hides.
	if p.parse(" ", probe) != nil || len(probe) > 1 {
		return nil, fmt.Errorf(`%s: %s is not one value as --set reads it; give the entry "literal: true"`, p.Ref.Origin, p.Entry)
	}
	if p.parse(p.TargetPath, alone) != nil || p.parse(p.TargetPath, into) != nil {
		return nil, p.misplaced()
	}
	return alone, nil
}

func (e Entry) misplaced() error {
	return fmt.Errorf("%s: targetPath %.200q goes into a list or a mapping where an earlier value is of another type; "+
		"correct one of them", e.Ref.Origin, e.TargetPath)
}

// holdsIn reports whether the values have the text at the path.
func (p placement) holdsIn(values map[string]any) bool {
	alone := map[string]any{}
	return p.parse(p.TargetPath, alone) == nil && contains(values, alone)
}

// contains takes nil for anything, since the parser pads a list with it.
func contains(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		within, _ := whole.(map[string]any)
		for key := range part {
			if !contains(within[key], part[key]) {
				return false
			}
		}
		return true
	case []any:
		within, _ := whole.([]any)
		for i := range part {
			if i >= len(within) || !contains(within[i], part[i]) {
				return false
			}
		}
		return true
	}
	return part == nil || fmt.Sprint(whole) == fmt.Sprint(part)
}

// IsTargetPath reports a key of --set, such as a.b[0].c.
func IsTargetPath(path string) bool {
	values, err := strvals.ParseString(path + "=value")
	return err == nil && len(values) == 1 && !strings.Contains(strings.ReplaceAll(path, `\=`, ""), "=")
}
