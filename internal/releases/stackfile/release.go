package stackfile

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lockstep-fleet/lockstep/release"
)

const defaultNamespace = "lockstep"

// stackKeys mean nothing without releases.
var stackKeys = []string{"name", "namespace", "defaults", "atomic", "tolerate", "historyMax", "after"}

// An entry is one of releases. Several may make one Release, if they select different clusters.
type entry struct {
	id     release.OwnedBy
	line   int
	disown bool
	needs  []field
	// settings start with the defaults.
	settings  []setting
	overrides []override
	// selector is nil after a fault.
	selector labels.Selector
	// doubtful is set if an unknown key may be the source or the selector, misspelt.
	doubtful, sourceless bool
}

// isStack also reports a file that was meant to be one.
func isStack(file mapping) bool {
	return file.get("releases").given() || slices.Contains(file.misspelt, "releases") ||
		slices.ContainsFunc(stackKeys, func(key string) bool { return file.get(key).given() })
}

func (r *reader) stack(file mapping, members []member) *Stack {
	file.shape.name = "a stack file"
	s := &Stack{
		Name:      r.validName(r.require(file, "name"), release.ValidateName),
		Namespace: cmp.Or(r.validName(file.get("namespace"), validateNamespace), defaultNamespace),
		Hold:      file.get("atomic").given() && !r.boolean(file.get("atomic")),
		Tolerate:  uint(r.integer(file.get("tolerate"), 0, maxClusters)),
		History:   r.integer(file.get("historyMax"), 1, maxHistory),
	}
	s.After = r.after(file.get("after"), s.Name)
	if f := file.get("requires"); f.given() {
		r.refuse(f.Node, "in a stack, requires belongs to a release; move it to one, or to defaults for all of them")
	}
	base := entry{id: release.OwnedBy{Namespace: "default"}}
	if f := file.get("defaults"); f.given() && !isNull(f.Node) {
		m, _ := r.mapping(f, defaultsShape)
		base.id.Namespace = cmp.Or(r.validName(m.get("namespace"), validateNamespace), base.id.Namespace)
		base.settings, base.doubtful = r.settings(m, 0), len(m.misspelt) > 0
	}
	list := r.require(file, "releases")
	if list.given() && isNull(list.Node) {
		r.refuse(list.Node, `releases has no value; list them, or write "releases: []" to uninstall them all`)
	}
	var entries []*entry
	allNamed := true
	for i, item := range r.boundedList(list, MaxReleases) {
		e := r.entry(item, base, members)
		// An alias is told from what it repeats by its own line.
		e.line = list.Content[i].Line
		entries, allNamed = append(entries, e), allNamed && e.id.Release != ""
	}
	s.Releases = r.order(r.releases(entries, members), entries, allNamed)
	return s
}

func (r *reader) after(f field, own string) *After {
	m, ok := r.mapping(f, afterShape)
	if !ok {
		return nil
	}
	a := &After{Stack: r.validName(r.require(m, "stack"), release.ValidateName), Held: r.duration(m.get("held"), 0)}
	a.Context, _ = r.word(m.get("context"))
	if target, given := r.word(m.get("target")); given && a.Context != "" {
		r.refuse(f.Node, "after has context and target, but may have only one of them; remove one")
	} else if given {
		a.Context, a.Target = target, true
	}
	if a.Stack == own && own != "" {
		r.refuse(f.Node, "a stack cannot come after itself; name the one that is to have each commit first")
	}
	return a
}

func (r *reader) validName(f field, validate func(string) error) string {
	name, ok := r.word(f)
	if err := validate(name); ok && err != nil {
		r.refuse(f.Node, "%v", err)
	}
	return name
}

func validateNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%.80q is not a valid namespace; use up to 63 lower-case letters, digits and '-'", namespace)
	}
	return nil
}

func (r *reader) releaseName(f field, key string) (_ release.OwnedBy, ok bool) {
	text, ok := r.text(f)
	if !ok {
		return release.OwnedBy{}, false
	}
	id, err := ParseRequirement(text)
	if err != nil {
		r.refuse(f.Node, "%s: %v", key, err)
	}
	return id, err == nil
}

func (r *reader) entry(item field, base entry, members []member) *entry {
	m, ok := r.mapping(item, releaseShape)
	if !ok {
		return new(entry)
	}
	e := &entry{
		id: release.OwnedBy{
			Release:   r.validName(r.require(m, "name"), release.ValidateName),
			Namespace: cmp.Or(r.validName(m.get("namespace"), validateNamespace), base.id.Namespace),
		},
		disown:   r.boolean(m.get("disown")),
		needs:    r.oneOrMore(m.get("needs")),
		settings: slices.Concat(base.settings, r.settings(m, 1)),
		doubtful: base.doubtful || len(m.misspelt) > 0,
	}
	if e.disown {
		members = nil
	}
	if !slices.Contains(m.misspelt, "selector") {
		e.selector = r.matchingSelector(m.get("selector"), members, "release")
	}
	for i, item := range r.boundedList(m.get("overrides"), maxOverrides) {
		m, _ := r.mapping(item, overrideShape)
		if m.Node == nil {
			continue
		}
		o := override{r.matchingSelector(r.require(m, "selector"), members, "override"), r.settings(m, 2+i)}
		if o.selector == nil || !m.get("selector").given() {
			// What the release's clusters would get is unknown.
			e.selector = nil
		}
		e.overrides = append(e.overrides, o)
	}
	return e
}

func (r *reader) matchingSelector(f field, members []member, of string) labels.Selector {
	selector := r.selector(f)
	mayMatch := func(c member) bool { return c.doubtful || selector.Matches(labels.Set(c.Labels)) }
	if selector != nil && len(members) > 0 && !r.toleratesClusters() && !slices.ContainsFunc(members, mayMatch) && !r.awaitsTarget(selector) {
		r.refuse(f.Node, "selector %.80q matches no cluster; check it against the clusters' labels, or remove the %s", f.Value, of)
	}
	return selector
}

// toleratesClusters lets a cluster come or go under a command that only reads or steers.
func (r *reader) toleratesClusters() bool { return r.options.WithoutSources && r.discovers }

// releases merges the entries, and keeps their order.
func (r *reader) releases(entries []*entry, members []member) []Release {
	var all []Release
	index := map[release.OwnedBy]int{}
	count := 0
	for _, e := range entries {
		if e.id.Release == "" {
			continue
		}
		i, listed := index[e.id]
		if !listed {
			i, index[e.id] = len(all), len(all)
			all = append(all, Release{OwnedBy: e.id, Disown: e.disown, Line: e.line, On: map[string]*Placement{}})
		}
		rel := &all[i]
		if listed && (rel.Disown || e.disown) {
			r.refuseLine(e.line, "release %s is already listed on line %d, and one that is disowned has a single entry; remove one",
				qualified(e.id), rel.Line)
		} else if !e.disown && e.selector != nil && count <= maxMembers {
			count = r.placeAll(rel, e, members, count)
		}
	}
	return all
}

// placeAll returns the new count of the stack's members.
func (r *reader) placeAll(rel *Release, e *entry, members []member, count int) int {
	p := placer{reader: r, entry: e, overlaid: map[string][]setting{}, placements: map[string]*Placement{}}
	for i := range members {
		c := &members[i]
		if c.doubtful || !e.selector.Matches(labels.Set(c.Labels)) {
			continue
		}
		if rel.On[c.Context] != nil {
			r.refuseLine(e.line, "release %s is already listed on line %d, and cluster %.253q would get both; "+
				"remove one, or give them selectors that share no cluster", qualified(e.id), rel.Line, c.Context)
			break
		}
		count++
		if count > maxMembers {
			r.refuseLine(e.line, "with this release the stack has more than %d members, which are releases times their clusters; split it",
				maxMembers)
			break
		}
		rel.On[c.Context] = p.place(c)
	}
	return count
}

func qualified(id release.OwnedBy) string { return id.Namespace + "/" + id.Release }
