package kustomize

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

// A Target selects objects as that of a patch does. All but the selectors are regular expressions, which match whole.
type Target struct {
	Group, Version, Kind, Namespace, Name string
	LabelSelector, AnnotationSelector     string
}

// Matcher refuses a malformed target.
func (t Target) Matcher() (func(manifest.Object) bool, error) {
	var patterns []*regexp.Regexp
	for _, text := range []string{t.Group, t.Version, t.Kind, t.Namespace, t.Name} {
		re, err := regexp.Compile(`^(?:` + cmp.Or(text, ".*") + `)$`)
		if err != nil {
			return nil, fmt.Errorf(`%.200q is not a regular expression; correct it, and write ".*" for any text`, text)
		}
		patterns = append(patterns, re)
	}
	var selectors []labels.Selector
	for _, text := range []string{t.LabelSelector, t.AnnotationSelector} {
		selector, err := labels.Parse(text)
		if err != nil {
			return nil, fmt.Errorf(`%.200q is not a selector; write one such as "app=web,tier in (a,b)"`, text)
		}
		selectors = append(selectors, selector)
	}
	return func(o manifest.Object) bool {
		version := o.APIVersion
		if o.Group() != "" {
			version = version[len(o.Group())+1:]
		}
		for i, text := range []string{o.Group(), version, o.Kind, cmp.Or(o.Namespace, "default"), o.Name} {
			if !patterns[i].MatchString(text) {
				return false
			}
		}
		return selectors[0].Matches(labels.Set(o.Labels)) && selectors[1].Matches(labels.Set(o.Annotations))
	}, nil
}

// Omit returns the objects that no target selects, and leaves its argument as it is.
func Omit(objects []manifest.Object, targets []Target) ([]manifest.Object, error) {
	objects = slices.Clone(objects)
	for _, t := range targets {
		matches, err := t.Matcher()
		if err != nil {
			return nil, err
		}
		objects = slices.DeleteFunc(objects, matches)
	}
	return objects, nil
}
