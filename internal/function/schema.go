package function

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	strict "sigs.k8s.io/json"

	"github.com/lockstep-fleet/lockstep/internal/document"
)

var parseSchema = memo(func(text string) (*jsonschema.Schema, error) {
	doc, err := document.Parse(document.YAML, "SCHEMA", []byte(text))
	if err != nil {
		return nil, err
	} else if len(doc.Resources()) != 1 || !strings.Contains(text, ":") {
		return nil, errors.New(`SCHEMA must be the text of one JSON Schema; for a file, give "$(cat FILE)"`)
	}
	return compileSchema(doc.Resources()[0].Value(), jsonschema.Draft2020)
})

// compileSchema follows no reference out of the schema, to a file or a server.
func compileSchema(value any, draft *jsonschema.Draft) (*jsonschema.Schema, error) {
	const name = "urn:schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.DefaultDraft(draft)
	if err := compiler.AddResource(name, value); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
}

func validate(c *call) error {
	var given *jsonschema.Schema
	if c.text("schema") != "" {
		given, _ = parseSchema(c.text("schema"))
	}
	defined := c.definitions()
	c.each(func(r *document.Resource, value *any) {
		if r.Kind != "" {
			c.validateBuiltIn(r, *value)
		}
		if compile := defined[r.APIVersion+"/"+r.Kind]; compile != nil {
			c.validateBy(compile(), r)
		}
		c.validateBy(given, r)
	})
	return nil
}

// definitions holds the schemas of the unit's own CRDs, by API version and kind.
func (c *call) definitions() map[string]func() *jsonschema.Schema {
	defined := map[string]func() *jsonschema.Schema{}
	for _, r := range c.resources {
		spec := document.Get(r.Value(), "spec")
		versions, _ := document.Get(spec, "versions").([]any)
		for i := 0; r.Kind == "CustomResourceDefinition" && i < len(versions); i++ {
			var compiled *jsonschema.Schema
			defined[document.Text(spec, "group")+"/"+document.Text(versions[i], "name")+"/"+document.Text(spec, "names", "kind")] = func() *jsonschema.Schema {
				if value := document.Get(versions[i], "schema", "openAPIV3Schema"); compiled == nil && value != nil {
					var err error
					if compiled, err = compileSchema(value, jsonschema.Draft4); err != nil {
						c.fail(r, "its schema is not valid: %.200v", err)
					}
				}
				return compiled
			}
		}
	}
	return defined
}

func (c *call) validateBy(s *jsonschema.Schema, r *document.Resource) {
	if s == nil {
		return
	}
	var report func(*jsonschema.ValidationError)
	report = func(fault *jsonschema.ValidationError) {
		for _, cause := range fault.Causes {
			report(cause)
		}
		if text := fault.ErrorKind.LocalizedString(message.NewPrinter(language.English)); len(fault.Causes) == 0 && !strings.Contains(text, document.Hidden) {
			c.fail(r, "%s", strings.TrimPrefix(strings.Join(fault.InstanceLocation, ".")+": "+text, ": "))
		}
	}
	if fault, ok := errors.AsType[*jsonschema.ValidationError](s.Validate(r.Value())); ok {
		report(fault)
	}
}

var (
	mismatch = regexp.MustCompile(`cannot unmarshal (\w+).* into Go struct field \w*\.(\S+) of type (\S+)`)
	// vastNumber would take the parser of quantities very long.
	vastNumber = regexp.MustCompile(`^[-+\d.]+[eE][-+]?\d{4,}$`)
)

func (c *call) validateBuiltIn(r *document.Resource, value any) {
	if r.Name == "" && document.Text(value, "metadata", "generateName") == "" {
		c.fail(r, "it has no name")
	}
	kind := schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		if scheme.Scheme.IsGroupRegistered(kind.Group) {
			c.fail(r, "%s has no such kind", r.APIVersion)
		}
		return
	}
	text, err := json.Marshal(document.Leaves(value, func(_ []any, leaf any) any {
		if text, _ := leaf.(string); text == document.Hidden || vastNumber.MatchString(text) {
			return nil
		}
		return leaf
	}))
	var unknown []error
	if err == nil {
		unknown, err = strict.UnmarshalStrict(text, typed)
	}
	if m := mismatch.FindStringSubmatch(fmt.Sprint(err)); m != nil {
		c.fail(r, "%s must be of type %s, and is a %s", m[2], m[3], m[1])
	} else if err != nil {
		c.fail(r, "%.200v", err)
	}
	for _, fault := range unknown {
		c.fail(r, "%v", fault)
	}
	c.validatePods(r)
}

// validatePods checks what Go's types cannot say, and people most often get wrong.
func (c *call) validatePods(r *document.Resource) {
	eachPod(r.Value(), nil, func(pod map[string]any, _ []any) {
		containersOf(pod, func(container map[string]any, path ...any) {
			if container["name"] == nil || container["image"] == nil {
				c.fail(r, "%s needs a name and an image", document.PathText(path))
			}
		})
	})
	if r.Group() != "apps" || r.Kind == "ControllerRevision" {
		return
	} else if document.Get(r.Value(), "spec", "selector") == nil {
		c.fail(r, "spec.selector is required")
	}
	selector, _ := document.Get(r.Value(), "spec", "selector", "matchLabels").(map[string]any)
	for key, wanted := range selector {
		if !document.Equal(document.Get(r.Value(), "spec", "template", "metadata", "labels", key), wanted) {
			c.fail(r, "spec.selector does not match the template's labels")
			return
		}
	}
}
