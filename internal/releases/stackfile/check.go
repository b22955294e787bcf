package stackfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
)

const (
	defaultInterval = 10 * time.Second
	defaultTimeout  = 30 * time.Second
	maxFailureLimit = 1_000_000
)

var checkKinds = []string{"command", "http", "prometheus", "cel"}

func (r *reader) checks(list field, selected []member) []Check {
	var checks []Check
	s := scope{reader: r, members: selected, judged: map[use]*member{}}
	nameLines := map[string]int{}
	for i, item := range r.boundedList(list, maxChecks) {
		before := r.refusals
		m, ok := r.mapping(item, checkShape)
		if !ok {
			continue
		}
		kinds := slices.DeleteFunc(slices.Clone(checkKinds), func(kind string) bool { return !m.get(kind).given() })
		switch {
		case len(kinds) > 1:
			r.refuse(m.Node, "this check has %s, but a check is of one kind; make a check of each", strings.Join(kinds, " and "))
		case len(kinds) == 0 && (r.refusals == before || len(m.misspelt) == 0):
			r.refuse(m.Node, "this check has nothing to run; give it one of %s", strings.Join(checkKinds, ", "))
		}
		c := Check{
			Interval:     r.duration(m.get("interval"), defaultInterval),
			Timeout:      r.duration(m.get("timeout"), defaultTimeout),
			FailureLimit: r.integer(m.get("failureLimit"), 0, maxFailureLimit),
		}
		for _, kind := range kinds {
			c.Name = fmt.Sprintf("%s-%d", kind, i+1)
			switch f := m.get(kind); kind {
			case "command":
				c.Probe = s.command(f)
			case "http":
				c.Probe = s.http(f)
			case "prometheus":
				c.Probe = s.prometheus(f)
			case "cel":
				c.CEL = r.cel(f)
			}
		}
		if name, ok := r.word(m.get("name")); ok {
			c.Name = name
		}
		if err := c.ForWorker().Storable(); r.forWorkers && err != nil {
			r.refuse(m.Node, "check %.80s: %v", c.Name, err)
		}
		r.claimName(c.Name, list.Content[i], "check", nameLines)
		checks = append(checks, c)
	}
	return checks
}

func (s scope) command(f field) probe.Probe {
	if f.Kind != yaml.SequenceNode || len(f.Content) == 0 {
		s.refuse(f.Node,
			`command must be a list of a program and its arguments, such as [./smoke.sh, --quick]; for a shell, write [sh, -c, "..."]`)
		return nil
	}
	c := probe.Command{Dir: s.dir}
	for i, item := range s.list(f) {
		arg, ok := s.text(item)
		if ok {
			s.checkVariables(item, others)
		}
		// A program on the PATH is left to the machine that runs the check.
		if i == 0 && ok && (arg == "" || strings.Contains(arg, "/") && !filepath.IsAbs(arg) && !strings.Contains(arg, "${")) {
			s.local(item, "program", false)
		}
		c.Argv = append(c.Argv, arg)
	}
	return c
}

func (r *reader) cel(f field) *health.Expectation {
	m, ok := r.mapping(f, celShape)
	if !ok {
		return nil
	}
	literal := func(f field) string {
		text, _ := r.word(f)
		if strings.Contains(text, "${") {
			r.refuse(f.Node, "a cel check has no variables; write its %s out", f.name)
		}
		return text
	}
	c := &health.Expectation{
		APIVersion: literal(r.require(m, "apiVersion")),
		Kind:       literal(r.require(m, "kind")),
		Namespace:  literal(m.get("namespace")),
		Name:       literal(m.get("name")),
	}
	if gv, err := schema.ParseGroupVersion(c.APIVersion); c.APIVersion != "" && (err != nil || gv.Version == "") {
		r.refuse(m.get("apiVersion").Node, "apiVersion %.80q is malformed; write it as in a manifest, such as apps/v1", c.APIVersion)
	}
	if selector := m.get("selector"); selector.given() {
		r.selector(selector)
		c.Selector = selector.Value
		if m.get("name").given() {
			r.refuse(selector.Node, "a cel check has a name or a selector, not both; remove one")
		}
	}
	if c.Expression, ok = r.word(r.require(m, "expression")); ok {
		if err := health.CheckRule(c.Expression); err != nil {
			r.refuse(m.get("expression").Node, "the expression is not valid CEL (%.300v); it may use self, metadata, spec and status", err)
		}
	}
	return c
}
