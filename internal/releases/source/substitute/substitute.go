// Package substitute fills in ${NAME} as Flux does after a build: in the text of an object's
// YAML, which is then parsed again. So a value takes the type that its text has in YAML.
//
// Of Lockstep's sources it may import yaml and manifest.
package substitute

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const (
	optOut = "kustomize.toolkit.fluxcd.io/substitute"
	// maxInserted bounds what a few long values can make of many uses.
	maxInserted = 64 << 20
	fewNames    = 5
)

var (
	validName = regexp.MustCompile(`^[_[:alpha:]]\w*$`)

	errMalformed = errors.New(`a "${" starts no variable such as ${NAME} or ${NAME:=default}; write "$${" for the text "${"`)
	errNotYAML   = errors.New("with its variables filled in, it is no longer YAML; put quotes around the value, within the variable")
	errTooLarge  = fmt.Errorf("the variables insert more than the limit of %d MiB; use shorter values", maxInserted>>20)
)

// IsName reports what a variable may be called.
func IsName(name string) bool { return validName.MatchString(name) }

type variable struct {
	text   string
	secret bool
}

// A Run fills in the variables of one rendering. Without any, or if it is nil, it changes nothing.
type Run struct {
	vars  map[string]variable
	unset map[string]bool
	// sensitive has what the secret variables were made into, as [redact.At] gives it.
	sensitive []string
	inserted  int
	withheld  bool
}

// Set adds variables, which win over earlier ones. As in Flux, their line breaks are dropped.
func (r *Run) Set(values map[string]string, secret bool) error {
	if r.vars == nil {
		r.vars, r.unset = map[string]variable{}, map[string]bool{}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !IsName(name) {
			return fmt.Errorf(`the key %.253q cannot be a variable's name; use letters, digits and "_", and no digit first`, name)
		}
		r.vars[name] = variable{strings.ReplaceAll(values[name], "\n", ""), secret}
	}
	return nil
}

// Withhold stands for a Secret that may not be read. A variable that has no value then gets a stand-in.
func (r *Run) Withhold() { r.withheld = true }

func (r *Run) standIn(vars map[string]variable, name string) {
	if _, known := vars[name]; r.withheld && !known {
		vars[name] = variable{confine.StandIn, true}
	}
}

// Nest adds variables whose values use those that are set so far. One that uses a secret is secret.
func (r *Run) Nest(texts map[string]string) error {
	earlier := maps.Clone(r.vars)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		secret, size := false, 0
		value, err := eval(texts[name], func(used string) string {
			r.standIn(earlier, used)
			secret = secret || earlier[used].secret
			size += len(earlier[used].text)
			if r.inserted+size > maxInserted {
				return ""
			}
			return earlier[used].text
		})
		r.inserted += size
		if r.inserted > maxInserted {
			return errTooLarge
		}
		if err != nil {
			return fmt.Errorf("the value of %s: %w", name, err)
		}
		if err := r.Set(map[string]string{name: value}, secret); err != nil {
			return err
		}
	}
	return nil
}

// Sensitive lists the secrets that have been filled in so far.
func (r *Run) Sensitive() []string { return slices.Compact(slices.Sorted(slices.Values(r.sensitive))) }

// Warnings names the variables that had neither a value nor a default.
func (r *Run) Warnings() []string {
	if len(r.unset) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(`nothing is substituted for %s; give each a value or a default, or write "$${" for the text "${"`,
		prose.Names(slices.Sorted(maps.Keys(r.unset)), fewNames))}
}

func (r *Run) skips(text []byte) bool {
	return r == nil || len(r.vars) == 0 && !r.withheld || !bytes.Contains(text, []byte("${")) && !bytes.Contains(text, []byte("$$"))
}

// Objects returns the objects with their variables filled in, and checks them all. A faulty one is left out.
func (r *Run) Objects(ctx context.Context, objects []manifest.Object) (*yaml.Result, error) {
	result := &yaml.Result{Objects: make([]manifest.Object, 0, len(objects))}
	for _, o := range objects {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !bytes.Contains(o.JSON, []byte("$")) {
			result.Objects = append(result.Objects, o)
			continue
		}
		data, err := o.JSON, error(nil)
		if o.Labels[optOut] != "disabled" && o.Annotations[optOut] != "disabled" {
			data, err = r.JSON(data)
		}
		if errors.Is(err, errTooLarge) {
			return nil, err
		} else if err != nil {
			result.Refuse(o.File, o.Title(), textfile.Faultf(o.Line, "%v, or annotate the object with %s: disabled", err, optOut))
			continue
		}
		v := textfile.ParseJSON(data).Root
		faults := yaml.Check(&v, false)
		for _, f := range faults {
			result.Refuse(o.File, o.Title(), textfile.Faultf(o.Line, "with its variables filled in, %s", f.Cause).Advising(f.Remedy))
		}
		if len(faults) == 0 {
			filled := yaml.Describe(&v, o.File)
			filled.Line, filled.Definition = o.Line, o.Definition
			result.Objects = append(result.Objects, yaml.WithContent(filled, &v))
		}
	}
	// Faults then quote no value.
	result.Decrypted = true
	return result, nil
}

// JSON fills in a document as it would be written in YAML, where a string has quotes only if it needs them. Errors quote no value.
func (r *Run) JSON(document []byte) ([]byte, error) {
	if r.skips(document) {
		return document, nil
	}
	text, err := sigsyaml.JSONToYAML(document)
	if err != nil {
		return nil, errNotYAML
	}
	if text, err = r.YAML(text); err != nil {
		return nil, err
	}
	if document, err = sigsyaml.YAMLToJSON(text); err != nil {
		return nil, errNotYAML
	}
	return document, nil
}

// YAML fills in a text as it stands. Errors quote no value.
func (r *Run) YAML(text []byte) ([]byte, error) {
	if r.skips(text) {
		return text, nil
	}
	filled, err := eval(string(text), func(name string) string {
		r.standIn(r.vars, name)
		value := r.vars[name].text
		if r.inserted += len(value); r.inserted > maxInserted {
			return ""
		}
		return value
	})
	switch {
	case r.inserted > maxInserted:
		return nil, errTooLarge
	case err != nil:
		return nil, err
	case yaml.CheckLimits("", []byte(filled)) != nil:
		return nil, errNotYAML
	}
	r.note(string(text), filled)
	return []byte(filled), nil
}

func eval(text string, value func(name string) string) (filled string, err error) {
	defer func() {
		// The library slices a value by numbers that it has not all checked.
		if recover() != nil {
			err = errMalformed
		}
	}()
	if filled, err = envsubst.Eval(text, func(name string) (string, bool) { return value(name), true }); err != nil {
		return "", errMalformed
	}
	return filled, nil
}
