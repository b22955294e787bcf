// Package function has the built-in functions. Each reads a unit's data as plain
// values, and the document writes back only what differs. It may import worker,
// document and where.
package function

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/document"
	"github.com/lockstep-fleet/lockstep/internal/where"
	"github.com/lockstep-fleet/lockstep/worker"
)

// call is one use of a function, with the data parsed.
type call struct {
	*worker.Call
	ctx context.Context
	// resources are as they came, and values are to be changed.
	resources []*document.Resource
	values    []any
}

func (c *call) text(name string) string {
	text, _ := c.Args[name].(string)
	return text
}

// each visits the resources that the argument "resource" picks.
func (c *call) each(visit func(r *document.Resource, value *any)) {
	for i, r := range c.resources {
		if picks(c.text("resource"), r) {
			visit(r, &c.values[i])
		}
	}
}

// picks takes "*", KIND, KIND/NAME or NAMESPACE/KIND/NAME, where any part may be "*".
func picks(selector string, r *document.Resource) bool {
	parts := strings.Split(selector, "/")
	fields := map[int][]string{1: {r.Kind}, 2: {r.Kind, r.Name}, 3: {r.Namespace, r.Kind, r.Name}}[len(parts)]
	return selector == "" || slices.EqualFunc(parts, fields, func(part, field string) bool { return part == "*" || strings.EqualFold(part, field) })
}

func (c *call) found(r *document.Resource, path []any, value any) {
	found := worker.AttributeValue{Path: document.PathText(path), Value: value}
	if r.Kind != "" {
		found.ResourceType, found.ResourceName = r.APIVersion+"/"+r.Kind, r.Namespace+"/"+r.Name
	}
	c.Values = append(c.Values, found)
}

func (c *call) fail(r *document.Resource, format string, args ...any) {
	c.Failures = append(c.Failures, strings.TrimPrefix(r.String()+": ", ": ")+fmt.Sprintf(format, args...))
}

type role int

const (
	reads role = iota
	edits
	validates
	filters
)

// builtin is a function, as its file defines it.
type builtin struct {
	name, summary string
	role          role
	anyFormat     bool
	parameters    []worker.FunctionParameter
	// check refuses arguments that are wrong whatever the data.
	check func(*call) error
	run   func(*call) error
}

func required(name, description, pattern string) worker.FunctionParameter {
	return worker.FunctionParameter{ParameterName: name, Description: description, DataType: worker.DataTypeString, Required: true, Regexp: pattern}
}

func optional(p worker.FunctionParameter) worker.FunctionParameter {
	p.Required = false
	return p
}

func whole(name, description string, least *int) worker.FunctionParameter {
	return worker.FunctionParameter{ParameterName: name, Description: description, DataType: worker.DataTypeInt, Required: true, Min: least}
}

var resourceParameter = optional(required("resource", "Only these: KIND, KIND/NAME or NAMESPACE/KIND/NAME, where a part may be *.", `^[^/\s]+(/[^/\s]+){0,2}$`))

func params(list ...worker.FunctionParameter) []worker.FunctionParameter { return list }

func all() []builtin {
	return slices.Concat(containerFunctions(), podFunctions(), resourceFunctions(), pathFunctions(), gateFunctions())
}

// Builtins returns them all.
func Builtins() (functions worker.Functions) {
	for _, b := range all() {
		f := worker.Function{Run: b.invoke, FunctionSignature: b.signature()}
		for _, format := range document.Formats {
			if b.anyFormat || format == document.Kubernetes {
				f.Toolchains = append(f.Toolchains, worker.ToolchainType(format))
			}
		}
		functions = append(functions, f)
	}
	return functions
}

func (b builtin) signature() worker.FunctionSignature {
	return worker.FunctionSignature{FunctionName: b.name, Description: b.summary, Parameters: b.parameters,
		Mutating: b.role == edits, Validating: b.role == validates, Filtering: b.role == filters}
}

func (b builtin) invoke(ctx context.Context, raw *worker.Call) error {
	c := &call{Call: raw, ctx: ctx}
	if b.check != nil {
		if err := b.check(c); err != nil {
			return err
		}
	}
	doc, err := document.Parse(document.Format(raw.ToolchainType), raw.UnitSlug, raw.Data)
	if err != nil {
		return err
	}
	c.resources, c.values = doc.Resources(), doc.Values()
	if err = b.run(c); err == nil && b.role == edits {
		raw.Data, err = doc.Rewrite(c.values)
	}
	return err
}

// Check refuses an unknown function or a wrong argument, before any data is read.
func Check(calls []worker.FunctionInvocation) error {
	builtins := all()
	for _, invocation := range calls {
		i := slices.IndexFunc(builtins, func(b builtin) bool { return b.name == invocation.FunctionName })
		if i < 0 {
			return fmt.Errorf("there is no function %.80q; see `lockstep function list`", invocation.FunctionName)
		}
		args, err := builtins[i].signature().Bind(invocation.Arguments)
		if err != nil {
			return err
		} else if slices.ContainsFunc(builtins, func(b builtin) bool { return args["resource"] == b.name }) {
			return fmt.Errorf("%s: %s is a function, not a resource; put `then` before it", invocation.FunctionName, args["resource"])
		} else if builtins[i].check == nil {
			continue
		} else if err := builtins[i].check(&call{Call: &worker.Call{Args: args}}); err != nil {
			return fmt.Errorf("%s: %w", invocation.FunctionName, err)
		}
	}
	return nil
}

// memo keeps what compile has made of the latest arguments, as a bulk edit gives the
// same one for every unit.
func memo[T any](compile func(string) (T, error)) func(string) (T, error) {
	const size = 64
	var mu sync.Mutex
	kept := map[string]func() (T, error){}
	return func(text string) (T, error) {
		mu.Lock()
		get := kept[text]
		if get == nil {
			if len(kept) == size {
				clear(kept)
			}
			get = sync.OnceValues(func() (T, error) { return compile(text) })
			kept[text] = get
		}
		mu.Unlock()
		return get()
	}
}

// compiles makes a check of one argument.
func compiles[T any](name string, compile func(string) (T, error)) func(*call) error {
	return func(c *call) (err error) {
		if _, given := c.Args[name]; given {
			_, err = compile(c.text(name))
		}
		return err
	}
}

var (
	parsePattern = memo(where.ParsePattern)
	parseWhere   = memo(where.Parse)
	parseRegexp  = memo(regexp.Compile)
)
