package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lockstep-fleet/lockstep/internal/prose"
)

// An environment is one of the platform's clusters, and the contexts that get what it has.
type environment struct {
	Cluster
	contexts []string
	vars     map[string]any
}

// environments gives each cluster its contexts. An entry of contexts is CLUSTER=CONTEXT, or a context
// that has its cluster's name in it. The others go to the remaining clusters, in order.
func (p *Platform) environments(contexts []string) ([]*environment, error) {
	var all []*environment
	var names []string
	for _, c := range p.Clusters {
		c.Labels = maps.Clone(c.Labels)
		all, names = append(all, &environment{Cluster: c, vars: map[string]any{}}), append(names, c.Name)
	}
	var unmatched []string
	for _, given := range contexts {
		if e, context := environmentOf(all, given); e != nil {
			e.contexts = append(e.contexts, context)
		} else {
			unmatched = append(unmatched, given)
		}
	}
	bare := slices.DeleteFunc(slices.Clone(all), func(e *environment) bool { return len(e.contexts) > 0 })
	if len(unmatched) > 0 && len(unmatched) != len(bare) {
		return nil, fmt.Errorf("cannot tell which cluster the context %q is for; write it as CLUSTER=CONTEXT, with one of %s",
			unmatched[0], strings.Join(prose.First(names, 10), ", "))
	}
	for i, e := range bare {
		switch {
		case len(unmatched) > 0:
			e.contexts = unmatched[i : i+1]
			p.Leave(Origin{}, "the context %q gets what %s has, by their order; check that, or write it as CLUSTER=CONTEXT", unmatched[i], e.Name)
		case e.Context != "" || len(all) > 1 || len(p.Waves) > 0:
			e.contexts = []string{cmp.Or(e.Context, e.Name)}
		}
	}
	return all, nil
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

func environmentOf(all []*environment, given string) (_ *environment, context string) {
	words := func(text string) string { return "-" + notAlphanumeric.ReplaceAllString(text, "-") + "-" }
	name, context, paired := strings.Cut(given, "=")
	var within []*environment
	for _, e := range all {
		switch {
		case paired && e.Name == name && context != "":
			return e, context
		case e.Name == given || e.Context == given:
			return e, given
		case len(all) == 1 || !paired && strings.Contains(words(given), words(e.Name)):
			within = append(within, e)
		}
	}
	if len(within) != 1 {
		return nil, ""
	}
	return within[0], given
}

// label gives each environment a label that tells it from the others, and returns its key.
func label(all []*environment) (key string) {
	key = "env"
	for n := 2; slices.ContainsFunc(all, func(e *environment) bool { return e.Labels[key] != "" && e.Labels[key] != e.Name }); n++ {
		key = strings.TrimSuffix(fmt.Sprint("cluster-", n-1), "-1")
	}
	taken := map[string]bool{}
	for _, e := range all {
		base := e.Name
		if base == "" || len(validation.IsValidLabelValue(base)) > 0 {
			base = notAlphanumeric.ReplaceAllString(base, "-")
			base = cmp.Or(strings.Trim(base[max(0, len(base)-50):], "-"), "cluster")
		}
		value := numbered(base, func(name string) bool { return taken[name] })
		if e.Labels == nil {
			e.Labels = map[string]string{}
		}
		taken[value], e.Labels[key] = true, value
	}
	return key
}

func numbered(base string, taken func(string) bool) string {
	name := base
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// selector selects some environments: by one label that only they have, or else by naming them or the rest.
func selector(some, all []*environment, key string) string {
	for _, k := range append([]string{key}, slices.Sorted(maps.Keys(some[0].Labels))...) {
		want := some[0].Labels[k]
		if want != "" && !slices.ContainsFunc(all, func(e *environment) bool { return (e.Labels[k] == want) != slices.Contains(some, e) }) {
			return k + "=" + want
		}
	}
	var in, out []string
	for _, e := range all {
		if slices.Contains(some, e) {
			in = append(in, e.Labels[key])
		} else {
			out = append(out, e.Labels[key])
		}
	}
	// A list of those that get it is safer when a cluster is added, as long as it stays readable.
	if len(in) > 10 && len(out) < len(in) {
		return key + " notin (" + strings.Join(out, ",") + ")"
	}
	return key + " in (" + strings.Join(in, ",") + ")"
}
