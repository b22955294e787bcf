// Package chartfiles tells which files of a chart its templates may read. A chart's folder often has
// each cluster's values too, which are not for the others. It imports nothing of Lockstep's.
package chartfiles

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// A Choice is the files that a chart keeps beside those that Helm itself reads. Their paths start from the chart or any subchart.
type Choice struct {
	// Prefixes start the paths of those that a text names.
	Prefixes []string `json:",omitempty"`
	// Computed is set if a text gets a file whose path is not written out. It may mean any file but other values, and Git's own.
	Computed bool `json:",omitempty"`
}

var (
	inSubchart = regexp.MustCompile(`^(?:charts/[^/]+/)*`)
	forHelm    = regexp.MustCompile(`^(?:(?:Chart|requirements)\.(?:yaml|lock)$|values\.(?:yaml|schema\.json)$|(?:templates|crds|charts)/)`)
	private    = regexp.MustCompile(`^values[^/]*\.(?:ya?ml|json)$|(?:^|/)\.git(?:/|$)`)

	// use captures the method, and as much of its path as is written out.
	use = regexp.MustCompile(`"Files"|\.Files\b(?:\.(Get|GetBytes|Glob|Lines)\b(?:\s+(?:\(\s*printf\s+)?"([^"*?[{%\\]*))?)?`)
	// valuesName is a text from which the path of other values could be computed.
	valuesName = regexp.MustCompile(`"values[-_]|\bvalues[-_.][^\s/"]+\.(?:ya?ml|json)\b`)
)

// Choose reads the templates and the defaults, and then the files that they name, since tpl runs any text.
func Choose(charts []*helm.Chart) *Choice {
	files := filesOf(charts)
	c, read, namesValues := new(Choice), make([]bool, len(files)), false
	for more := true; more; {
		more = false
		for i, f := range files {
			if read[i] || !c.Keeps(f.Name) {
				continue
			}
			read[i], more = true, true
			if name := inSubchart.ReplaceAllString(f.Name, ""); !strings.HasPrefix(name, "crds/") {
				c.add(string(f.Data))
				namesValues = namesValues || valuesName.Match(f.Data) && name != "values.schema.json"
			}
			if c.Computed && namesValues && !c.covers("values") {
				c.Prefixes = append(c.Prefixes, "values")
			}
		}
	}
	slices.Sort(c.Prefixes)
	return c
}

// filesOf has those of packed subcharts too, whose named templates may read their parent's files.
func filesOf(charts []*helm.Chart) (files []*common.File) {
	for _, c := range charts {
		files = append(append(files, c.Raw...), filesOf(c.Dependencies())...)
	}
	return files
}

func (c *Choice) add(text string) {
	if !strings.Contains(text, "Files") {
		return
	}
	for _, found := range use.FindAllStringSubmatch(text, -1) {
		// Any other use may list all files, which the empty prefix stands for.
		if method, prefix := found[1], found[2]; prefix == "" && method != "" && method != "Glob" {
			c.Computed = true
		} else if !c.covers(prefix) {
			c.Prefixes = append(c.Prefixes, prefix)
		}
	}
}

func (c *Choice) covers(path string) bool {
	return slices.ContainsFunc(c.Prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// Keeps takes a path from the top chart. Nil keeps all files.
func (c *Choice) Keeps(name string) bool {
	name = inSubchart.ReplaceAllString(name, "")
	return c == nil || forHelm.MatchString(name) || c.covers(name) || c.Computed && !private.MatchString(name)
}

var errNotKept = errors.New(`the values read files of the chart that no template names, so they were not sent to the worker; ` +
	`name them in a template's comment, such as {{/* .Files.Glob "config/*" */}}`)

// Check refuses values with a text that may read a file which was not kept, and would take that for empty.
func (c *Choice) Check(values any) error {
	if c == nil {
		return nil
	}
	switch v := values.(type) {
	case map[string]any:
		for _, inner := range v {
			if err := c.Check(inner); err != nil {
				return err
			}
		}
	case []any:
		for _, inner := range v {
			if err := c.Check(inner); err != nil {
				return err
			}
		}
	case string:
		if c.lacks(v) {
			return errNotKept
		}
	}
	return nil
}

func (c *Choice) lacks(value string) bool {
	if c.Computed && strings.HasPrefix(value, "values") && !c.Keeps(value) {
		return true
	}
	var needed Choice
	if strings.Contains(value, "{{") {
		needed.add(value)
	}
	return needed.Computed && !c.Computed && !c.covers("") || slices.ContainsFunc(needed.Prefixes, func(prefix string) bool {
		return !c.covers(prefix) && (!c.Computed || strings.HasPrefix("values", prefix) || strings.HasPrefix(prefix, "values"))
	})
}
