package stackfile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// listedTargets is the key in [File.Listed] of the targets that a file has, with the hub's labels.
const listedTargets = "targets"

// Target is a cluster that a worker offers.
type Target struct {
	Labels map[string]string
	// TakesReleases is not set if its worker is too old, or declines them. It can then be named, but not selected.
	TakesReleases bool
}

// targetList is what the hub has said. It is asked at most once for a file.
type targetList struct {
	// names are sorted.
	names  []string
	byName map[string]Target
	// err says why the hub's own list is missing. There may still be that of an earlier file.
	err error
}

var errNoHub = errors.New("no hub may be asked here")

func (r *reader) hubTargets(ctx context.Context, line int) *targetList {
	if r.targets != nil {
		return r.targets
	}
	r.targets = &targetList{byName: map[string]Target{}, err: errNoHub}
	for _, c := range r.options.Listed[listedTargets] {
		r.targets.byName[c.Context] = Target{c.Labels, true}
	}
	if r.options.Targets != nil {
		r.targets.byName, r.targets.err = r.options.Targets(ctx)
	}
	switch err := r.targets.err; {
	case err == nil, r.options.Targets == nil:
	// The clusters that are dialled can still be seen, reverted and recovered. No change opens without the hub.
	case r.options.Offline, r.options.WithoutSources && errors.Is(err, releases.ErrUnavailable):
		r.warn("targets have only the labels that %s gives them, as the hub's are unknown: %v", r.path, err)
	default:
		r.stop(fmt.Errorf("%s: cannot list the hub's targets: %w", textfile.Place(r.path, line), err))
	}
	r.targets.names = slices.Sorted(maps.Keys(r.targets.byName))
	return r.targets
}

// target returns the one of that name, with the hub's labels.
func (r *reader) target(ctx context.Context, name string, line int) (found []Cluster, known bool) {
	hub := r.hubTargets(ctx, line)
	own, has := hub.byName[name]
	if !has && hub.err == nil {
		r.refuseLine(line, "the hub has no target %.253q that is a cluster, and on which you have a right to releases; %s", name,
			r.suggest(name, hub.names, `"lockstep target list" shows the targets`))
		return nil, false
	}
	found = []Cluster{{Context: name, Labels: own.Labels}}
	r.keepListed(listedTargets, found)
	return found, true
}

// matchingTargets returns those that an entry of targets stands for, which may be none.
func (r *reader) matchingTargets(ctx context.Context, f field, entry member) (found []Cluster, known bool) {
	selector := r.selector(f)
	if selector == nil {
		return nil, false
	}
	hub := r.hubTargets(ctx, f.Line)
	if _, earlier := r.options.Listed[listedTargets]; hub.err != nil && !earlier {
		if !r.options.Partial {
			r.refuse(f.Node, `cannot find the targets that match: %v; name each with "target" to do without a hub`, hub.err)
		}
		return nil, false
	}
	for _, name := range hub.names {
		if t := hub.byName[name]; t.TakesReleases && selector.Matches(labels.Set(t.Labels)) {
			found = append(found, Cluster{Context: name, Labels: t.Labels})
		}
	}
	r.keepListed(listedTargets, found)
	if len(found) == 0 {
		r.vacancies = append(r.vacancies, vacancy{f.Line, selector, entry.Labels})
	}
	return found, true
}

// A vacancy is an entry of targets that matches nothing yet.
type vacancy struct {
	line     int
	selector labels.Selector
	labels   map[string]string
}

// awaitsTarget reports a selector that may match a target which is still to come.
func (r *reader) awaitsTarget(selector labels.Selector) bool {
	wanted, _ := selector.Requirements()
	return slices.ContainsFunc(r.vacancies, func(v vacancy) bool {
		return !slices.ContainsFunc(wanted, func(w labels.Requirement) bool {
			value, certain := v.labels[w.Key()]
			if !certain {
				value, certain = v.selector.RequiresExactMatch(w.Key())
			}
			return certain && !w.Matches(labels.Set{w.Key(): value})
		})
	})
}
