// Package schema checks a chart's values against its schemas, and words what does not fit without the values.
// Of Lockstep it imports only remedy.
package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// Check checks the merged values against the schemas of c and its subcharts.
func Check(c *helm.Chart, values map[string]any, others Others) error {
	lines, err := others.violations(c, values, nil)
	if err != nil || len(lines) == 0 {
		return err
	}
	return remedy.Errorf("the values do not fit its schema; correct them, or %s:\n%s", remedy.SkipSchema, strings.Join(lines, "\n"))
}

// Has reports a schema in c or in a subchart.
func Has(c *helm.Chart) bool {
	return c.Schema != nil || slices.ContainsFunc(c.Dependencies(), Has)
}

func (o Others) violations(c *helm.Chart, values map[string]any, path []string) (lines []string, _ error) {
	if c.Schema != nil {
		if report, err := o.validate(values, c.Schema); report != "" {
			lines = explainViolations(report, path)
		} else if err != nil {
			return nil, remedy.Errorf("%s/values.schema.json cannot be used: %w; correct it, or %s",
				c.ChartFullPath(), err, remedy.SkipSchema)
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			more, err := o.violations(sub, own, append(slices.Clip(path), sub.Name()))
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
	}
	return lines, nil
}

const singleQuoted = `'(?:[^'\\]|\\.)*'`

// Helm hands over only the validator's text: a line a violation, some with the value.
var (
	violation = regexp.MustCompile(`^( *)- at (` + singleQuoted + `): (.*)`)
	echoes    = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`^` + singleQuoted + ` (does not match pattern)`), "$1"},
		{regexp.MustCompile(`^` + singleQuoted + ` (is not valid [\w-]+).*`), "$1"},
		{regexp.MustCompile(`^(value is not [^:]*):.*`), "$1"},
		{regexp.MustCompile(`^((?:exclusiveM|m)(?:in|ax)imum|multipleOf): got .*, want`), "must have $1"},
	}
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~", ".", `\.`)
)

func explainViolations(report string, prefix []string) (lines []string) {
	for line := range strings.Lines(report) {
		parts := violation.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		for _, echo := range echoes {
			parts[3] = echo.pattern.ReplaceAllString(parts[3], echo.with)
		}
		keys := strings.Split(parts[2][1:len(parts[2])-1], "/")[1:]
		lines = append(lines, fmt.Sprintf("  %s%s: %s", parts[1], setPath(slices.Concat(prefix, keys)), parts[3]))
	}
	if lines == nil {
		return []string{"  " + setPath(prefix) + ": does not fit"}
	}
	return lines
}

// setPath writes a value's path as --set takes it.
func setPath(keys []string) string {
	if len(keys) == 0 {
		return "the top level"
	}
	path := pointerEscapes.Replace(keys[0])
	for _, key := range keys[1:] {
		if key != "" && strings.Trim(key, "0123456789") == "" {
			path += "[" + key + "]"
		} else {
			path += "." + pointerEscapes.Replace(key)
		}
	}
	return path
}
