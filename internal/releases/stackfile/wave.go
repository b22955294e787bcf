package stackfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

func (r *reader) waves(list field, members []member) (waves []releases.Wave, waveOf map[string]string, checks map[string][]Check) {
	before := r.refusals
	items := r.boundedList(list, maxWaves)
	if len(items) == 0 && r.refusals == before {
		r.refuse(list.Node, "waves is empty; list at least one, or remove the key to change all clusters at once")
	}
	// What a broken selector or a broken label would have matched is unknown.
	selectorsKnown := len(items) > 0
	labelsKnown := len(members) > 0 && !slices.ContainsFunc(members, func(c member) bool { return c.doubtful })

	nameLines := map[string]int{}
	waveOf = map[string]string{}
	checks = map[string][]Check{}
	for _, item := range items {
		before := r.refusals
		m, ok := r.mapping(item, waveShape)
		if !ok {
			selectorsKnown = false
			continue
		}
		// An unknown key may be the selector, misspelt.
		known := r.refusals == before || m.get("selector").given()
		selector := r.selector(m.get("selector"))
		known = known && selector != nil
		selectorsKnown = selectorsKnown && known

		var selected []member
		for _, c := range members {
			if known && !c.doubtful && selector.Matches(labels.Set(c.Labels)) {
				selected = append(selected, c)
			}
		}
		w, own := r.wave(m, selected)
		checks[w.Name] = own
		r.claimName(w.Name, m.get("name").Node, "wave", nameLines)
		if w.Lag > 0 && labelsKnown && !r.forWorkers && !r.discovers && len(selected) == 1 && selected[0].Context == members[0].Context {
			r.refuse(m.get("lag").Node, "wave %q has only the home, which cannot lag; remove lag, or name another home", w.Name)
		}
		if known && labelsKnown && !r.sparse && len(selected) == 0 {
			if r.awaitsTarget(selector) {
				continue
			}
			r.refuse(m.get("selector").Node, "wave %q selects no cluster; check its selector against the clusters' labels, or remove the wave",
				w.Name)
		}
		for _, c := range selected {
			if other, taken := waveOf[c.Context]; taken {
				r.refuseLine(c.Line, "cluster %.253q is in two waves, %q and %q; change its labels or their selectors", c.Context, other, w.Name)
			} else {
				waveOf[c.Context] = w.Name
			}
		}
		waves = append(waves, w)
	}
	for _, c := range members {
		if _, taken := waveOf[c.Context]; !taken && selectorsKnown && !c.doubtful {
			r.refuseLine(c.Line, "cluster %.253q is in no wave; give it labels that one selects", c.Context)
		}
	}
	return waves, waveOf, checks
}

func (r *reader) wave(m mapping, selected []member) (releases.Wave, []Check) {
	w := releases.Wave{
		Name:        r.waveName(r.require(m, "name")),
		Soak:        r.duration(m.get("soak"), 0),
		MaxParallel: r.share(m.get("maxParallel"), len(selected)),
		Lag:         r.lag(m.get("lag"), len(selected)),
		Approval:    r.boolean(m.get("approval")),
		Window:      r.schedule(m.get("window")),
	}
	checks := r.checks(m.get("checks"), selected)
	for _, check := range checks {
		w.Checks = append(w.Checks, check.Name)
	}
	prevent := m.get("preventSelfApproval")
	w.PreventSelfApproval = r.boolean(prevent)
	if w.PreventSelfApproval && !w.Approval {
		r.refuse(prevent.Node, "preventSelfApproval is for a wave that waits for an approval; add approval: true")
	}
	return w, checks
}

var percentage = regexp.MustCompile(`^([1-9][0-9]?|100)%$`)

// share is a number of clusters, or a percentage of them that is rounded down to
// no less than one.
func (r *reader) share(f field, of int) int {
	if f.given() && percentage.MatchString(f.Value) {
		percent, _ := strconv.Atoi(strings.TrimSuffix(f.Value, "%"))
		return max(1, of*percent/100)
	}
	return r.integer(f, 1, maxClusters)
}

// lag is a number of clusters, or a percentage of them that is rounded down.
func (r *reader) lag(f field, of int) int {
	if f.given() && (f.Value == "0%" || percentage.MatchString(f.Value)) {
		percent, _ := strconv.Atoi(strings.TrimSuffix(f.Value, "%"))
		return of * percent / 100
	} else if f.given() && strings.HasSuffix(f.Value, "%") {
		r.refuse(f.Node, "lag must be a whole percentage from 0%% to 100%%, or a number of clusters, not %.40q", f.Value)
		return 0
	}
	return r.integer(f, 0, maxClusters)
}

// A wave's name is typed in commands, and may be part of a host name.
var waveNameForm = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$`)

func (r *reader) waveName(f field) string {
	name, ok := r.word(f)
	if ok && !waveNameForm.MatchString(name) {
		r.refuse(f.Node, `%.80q cannot name a wave; use up to 63 letters, digits, "-", "_" and ".", starting with a letter or digit`, name)
		return ""
	}
	return name
}

func (r *reader) claimName(name string, at *yaml.Node, what string, lines map[string]int) {
	if first, taken := lines[name]; taken {
		r.refuse(at, "the %s on line %d is also named %.80q; rename one", what, first, name)
	} else if name != "" {
		lines[name] = at.Line
	}
}

// selector is nil after a fault.
func (r *reader) selector(f field) labels.Selector {
	if !f.given() {
		return labels.Everything()
	}
	if f.Kind != yaml.ScalarNode {
		r.refuse(f.Node, `%s must be text, not %s; write it as for kubectl, such as "tier=prod,region in (eu,us)"`, f.name, kindName(f.Node))
		return nil
	}
	text, ok := r.word(f)
	if !ok {
		return nil
	}
	if len(text) > maxSelectorBytes {
		r.refuse(f.Node, "selector is longer than %d bytes; select by a label that they share", maxSelectorBytes)
		return nil
	}
	selector, err := labels.Parse(text)
	if err != nil {
		r.refuse(f.Node, `selector %.80q is malformed (%.200v); write it as for kubectl, such as "tier=prod,region in (eu,us)"`, text, err)
		return nil
	}
	return selector
}
