// Package appset works out the Applications of an ApplicationSet, as Argo CD's controller does.
//
// It reads no cluster and no repository itself. Of Lockstep it may import only source/yaml.
package appset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// MaxApplications bounds what a generator may yield, since a matrix multiplies.
const MaxApplications = 20_000

// A Spec is an ApplicationSet's.
type Spec struct {
	GoTemplate        bool             `json:"goTemplate"`
	GoTemplateOptions []string         `json:"goTemplateOptions"`
	Generators        []map[string]any `json:"generators"`
	Template          map[string]any   `json:"template"`
	TemplatePatch     string           `json:"templatePatch"`
	Strategy          struct {
		Type        string `json:"type"`
		RollingSync struct {
			Steps []Step `json:"steps"`
		} `json:"rollingSync"`
		DeletionOrder string `json:"deletionOrder"`
	} `json:"strategy"`

	// These say how the controller treats the Application objects, which a stack does not have.
	SyncPolicy                   any `json:"syncPolicy"`
	PreservedFields              any `json:"preservedFields"`
	IgnoreApplicationDifferences any `json:"ignoreApplicationDifferences"`
	// Argo CD 3 applies them whatever this says.
	ApplyNestedSelectors bool `json:"applyNestedSelectors"`
}

// A Step is one of a rolling sync.
type Step struct {
	MatchExpressions []requirement       `json:"matchExpressions"`
	MaxUpdate        *intstr.IntOrString `json:"maxUpdate"`
}

// Steps is empty unless the strategy is a rolling sync.
func (s *Spec) Steps() []Step {
	if s.Strategy.Type != "RollingSync" {
		return nil
	}
	return s.Strategy.RollingSync.Steps
}

// StepOf returns the index of the first step that selects an Application, or the number of steps.
func (s *Spec) StepOf(labels map[string]string) int {
	i := slices.IndexFunc(s.Steps(), func(step Step) bool { return (&selector{MatchExpressions: step.MatchExpressions}).matches(labels) })
	if i < 0 {
		return len(s.Steps())
	}
	return i
}

// A Cluster is what a cluster's Secret says, without its credentials.
type Cluster struct {
	Name, Server, Project string
	Labels, Annotations   map[string]string
}

// The cluster in which Argo CD runs has this name and address, unless a Secret names it.
const (
	LocalName   = "in-cluster"
	LocalServer = "https://kubernetes.default.svc"
)

// Inputs are what the generators look at.
type Inputs struct {
	// Clusters is told whether the generator has a selector, which only a Secret can match.
	Clusters func(selects bool) ([]Cluster, error)
	// Repository returns a repository's files, and the sorted paths of them all. A folder's path ends with a slash.
	Repository func(url, revision string) (files fs.FS, paths []string, _ error)
}

type params = map[string]any

type expansion struct {
	Inputs
	*renderer
}

// Expand returns the metadata and spec of each Application.
func (s *Spec) Expand(ctx context.Context, in Inputs) (applications []map[string]any, _ error) {
	r, err := newRenderer(ctx, s.GoTemplate, s.GoTemplateOptions)
	if err != nil {
		return nil, err
	}
	for i, raw := range s.Generators {
		sets, own, err := expansion{in, r}.generate(raw)
		if err != nil {
			return nil, fmt.Errorf("generator %d: %w", i+1, err)
		}
		if len(applications)+len(sets) > MaxApplications {
			return nil, errTooMany
		}
		template := merge(s.Template, withoutEmpty(own))
		for _, p := range sets {
			application, err := s.application(r, template, p)
			if err != nil {
				return nil, err
			}
			applications = append(applications, application)
		}
	}
	return applications, nil
}

var errTooMany = fmt.Errorf("it yields more than the limit of %d Applications; narrow its generators", MaxApplications)

func (s *Spec) application(r *renderer, template map[string]any, p params) (map[string]any, error) {
	application := template
	if len(p) > 0 {
		var err error
		if application, err = r.mapping(template, p); err != nil {
			return nil, fmt.Errorf("template: %w", err)
		}
	}
	if s.TemplatePatch == "" {
		return application, nil
	}
	text, err := r.text(s.TemplatePatch, p)
	if err != nil {
		return nil, fmt.Errorf("templatePatch: %w", err)
	}
	patch, err := fromYAML[map[string]any](text)
	if err != nil {
		return nil, errors.New("templatePatch does not render to a mapping in YAML; correct it")
	}
	if spec, ok := patch["spec"].(map[string]any); ok {
		delete(spec, "project")
	}
	return Patch(application, patch), nil
}

// Patch returns base with a JSON merge patch applied, and changes neither.
func Patch(base, patch map[string]any) map[string]any {
	out := map[string]any{}
	maps.Copy(out, base)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(out, key)
		case map[string]any:
			inner, _ := out[key].(map[string]any)
			out[key] = Patch(inner, value)
		default:
			out[key] = value
		}
	}
	return out
}

// merge returns base with over laid on it, and changes neither.
func merge(base, over map[string]any) map[string]any {
	out := map[string]any{}
	maps.Copy(out, base)
	for key, value := range over {
		switch upper := value.(type) {
		case map[string]any:
			lower, _ := out[key].(map[string]any)
			value = merge(lower, upper)
		case map[string]string:
			lower, _ := out[key].(map[string]string)
			both := map[string]string{}
			maps.Copy(both, lower)
			maps.Copy(both, upper)
			value = both
		}
		out[key] = value
	}
	return out
}

// withoutEmpty drops what a generator's template has only because the schema requires it.
func withoutEmpty(m map[string]any) map[string]any {
	out := map[string]any{}
	for key, value := range m {
		switch typed := value.(type) {
		case map[string]any:
			out[key] = withoutEmpty(typed)
		case []any:
			if len(typed) > 0 {
				out[key] = typed
			}
		default:
			if value != nil && value != "" && value != false {
				out[key] = value
			}
		}
	}
	return out
}
