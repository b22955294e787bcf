package schema

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// ownURL is where Helm takes a chart's schema to be.
const ownURL = "file:///values.schema.json"

// Others says where the schemas are that a chart's own refer to. With the zero value, Helm reads or downloads them.
type Others struct {
	// Sent has them taken from ByURL alone.
	Sent  bool
	ByURL map[string][]byte
}

type loader func(address string) (any, error)

func (l loader) Load(address string) (any, error) { return l(address) }

func compile(text []byte, l jsonschema.URLLoader) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(l)
	if err := compiler.AddResource(ownURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(ownURL)
}

// NeedsOthers reports a chart with a schema that cannot be used by itself.
func NeedsOthers(c *helm.Chart) bool {
	if _, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema)); err == nil {
		if _, err := compile(c.Schema, jsonschema.SchemeURLLoader{}); err != nil {
			return true
		}
	}
	return slices.ContainsFunc(c.Dependencies(), NeedsOthers)
}

// Gather adds to found the schemas on the web that those of a chart refer to. One that cannot
// be had is left out, since its subchart may be disabled.
func Gather(c *helm.Chart, download func(address string) ([]byte, error), found map[string][]byte) {
	if c.Schema != nil {
		_, _ = compile(c.Schema, loader(func(address string) (any, error) {
			if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
				return true, nil
			}
			text, err := download(address)
			if err != nil {
				return nil, err
			}
			document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
			if err == nil {
				found[address] = text
			}
			return document, err
		}))
	}
	for _, sub := range c.Dependencies() {
		Gather(sub, download, found)
	}
}

// validate returns the validator's report, which is empty if the values fit.
func (o Others) validate(values map[string]any, text []byte) (report string, _ error) {
	if !o.Sent {
		err := util.ValidateAgainstSingleSchema(values, text)
		if _, violated := errors.AsType[util.JSONSchemaValidationError](err); violated {
			return err.Error(), nil
		}
		return "", err
	}
	compiled, err := compile(text, loader(o.load))
	if err != nil {
		return "", err
	}
	if err := compiled.Validate(values); err != nil {
		return fmt.Sprintln(err), nil
	}
	return "", nil
}

func (o Others) load(address string) (any, error) {
	if text, sent := o.ByURL[address]; sent {
		return jsonschema.UnmarshalJSON(bytes.NewReader(text))
	} else if strings.HasPrefix(address, "urn:") {
		// This is what Helm says and does.
		slog.Warn("unresolved URN reference ignored; using permissive schema", "urn", address)
		return true, nil
	}
	return nil, errors.New("a worker has only the schemas that could be downloaded for it, and no file")
}
