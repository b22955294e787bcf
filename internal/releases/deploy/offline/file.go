package offline

import (
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// GraphOf gives a file's releases as a ledger has them.
func GraphOf(file *stackfile.Stack) releases.Graph {
	graph := make(releases.Graph, len(file.Releases))
	for i, r := range file.Releases {
		graph[i].Release = r.String()
		for _, need := range r.Needs {
			graph[i].Needs = append(graph[i].Needs, need.String())
		}
	}
	return graph
}

// FindReleases finds, among those that are known, the ones that a user has named. It is nil for none.
func FindReleases(file *stackfile.File, known []release.OwnedBy, names []string) (found map[release.OwnedBy]bool, _ error) {
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(known), func(o release.OwnedBy) bool { return o.Release != name && o.String() != name })
		switch len(matches) {
		case 0:
			return nil, fmt.Errorf("%s: stack %s has no release %.120q", file.Path, file.Stack.Name, name)
		case 1:
		default:
			return nil, fmt.Errorf("%s: %s and %s are both named %s; write NAMESPACE/NAME", file.Path, matches[0], matches[1], name)
		}
		if found == nil {
			found = map[release.OwnedBy]bool{}
		}
		found[matches[0]] = true
	}
	return found, nil
}

// SpecOf gives the source of a release in one cluster, with its rules read.
func SpecOf(wanted *stackfile.Placement) (source.Spec, error) {
	spec := wanted.Spec
	var all marks.Rules
	for i, entry := range wanted.Rules {
		rules, err := ReadRules([]string{entry.File})
		if entry.File == "" {
			rules, err = marks.InlineRule(entry.Origin, entry.JSON)
		}
		if err != nil {
			return spec, err
		}
		for _, rule := range rules {
			rule.Shared = i < wanted.DefaultRules
			all = append(all, rule)
		}
	}
	if len(all) > 0 {
		spec.Rules = all
	}
	return spec, nil
}

// InRelease gives an error of a release's source its place in the file.
func InRelease(file *stackfile.File, r *stackfile.Release, err error) error {
	if err == nil {
		return nil
	}
	return inRelease(textfile.Place(file.Path, r.Line), r.Release, err)
}

func inRelease(place, name string, err error) error {
	return fmt.Errorf("%s: release %s: %w", place, name, err)
}
