package releases

import (
	"fmt"
	"strings"
	"testing"
)

func part(cluster, id, release, leftOut string, owes bool) Part {
	return Part{ID: MemberID(id, release), Name: release + "@" + cluster, Cluster: cluster, Release: release, LeftOut: leftOut, Owes: owes}
}

func TestAReportChangesOnlyItsOwnClustersDecidedParts(t *testing.T) {
	ledger := &Ledger{Revisions: []*Revision{
		{ID: "aborted", Status: StatusAborted, Parts: []Part{part("east", "e", "n/a", "", true), part("west", "w", "n/a", "away", true)}},
		{ID: "committed", Status: StatusCommitted, Parts: []Part{part("east", "e", "n/a", "", false), part("west", "", "n/a", "away", false)}},
		{ID: "pending", Status: StatusPending, Parts: []Part{part("west", "w", "n/a", "", true)}},
	}}
	describe := func(l *Ledger) string {
		var text []string
		for _, r := range l.Revisions {
			for _, p := range r.Parts {
				text = append(text, strings.TrimSpace(fmt.Sprint(p.ID, " ", p.LeftOut, map[bool]string{true: "!"}[p.Owes])))
			}
		}
		return strings.Join(text, ", ")
	}
	before, own := describe(ledger), []Part{part("west", "w", "n/a", "", false), part("west", "w", "n/b", "", false)}
	for name, c := range map[string]struct {
		report Report
		want   string
	}{
		"a verdict":              {Report{Settled: map[string][]string{"aborted": {"w/n/a"}}}, "e/n/a !, w/n/a away, e/n/a, away, w/n/a !"},
		"a catch-up":             {Report{CaughtUp: "committed", Parts: own}, "e/n/a !, w/n/a away!, e/n/a, w/n/a, w/n/b, w/n/a !"},
		"another cluster's debt": {Report{Settled: map[string][]string{"aborted": {"e/n/a"}}}, before},
		"an undecided part":      {Report{Settled: map[string][]string{"pending": {"w/n/a"}}}, before},
		"a reverted revision":    {Report{CaughtUp: "aborted", Parts: own}, before},
		"another cluster's name": {Report{CaughtUp: "committed", Parts: []Part{part("east", "x", "n/a", "", false)}}, before},
		"another cluster's ID":   {Report{CaughtUp: "committed", Parts: []Part{part("west", "e", "n/a", "", false)}}, before},
	} {
		c.report.Cluster = "west"
		after := ledger.With([]Report{c.report})
		if got := describe(after); got != c.want || (after == ledger) != (c.want == before) {
			t.Errorf("%s gives %s, want %s", name, got, c.want)
		}
		if after.With([]Report{c.report}) != after || describe(ledger) != before {
			t.Errorf("%s is taken twice, or changes the ledger that was read", name)
		}
	}
}

func TestALagIsItsOwnWavesAndTolerateAddsToIt(t *testing.T) {
	for _, c := range []struct {
		away     string
		tolerate int
		want     string
	}{
		{"edge", 0, ""},
		{"edge edge", 0, "wave edge lets 1 of its clusters lag, and not 2"},
		{"edge edge", 1, ""},
		{"core", 0, "to go on without 1 of the 1 clusters"},
		{"core edge", 1, ""},
		{"core edge edge", 1, "to go on without 3 of the 3 clusters"},
	} {
		r := Revision{Rollout: &Rollout{Tolerate: c.tolerate, Waves: []Wave{{Name: "core"}, {Name: "edge", Lag: 1}}}}
		for i, wave := range strings.Fields(c.away) {
			r.Parts = append(r.Parts, Part{Name: fmt.Sprint(i), Wave: wave, LeftOut: "away"})
		}
		if err := r.Tolerable(); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("without %s, and tolerating %d: %v, want %q", c.away, c.tolerate, err, c.want)
		}
	}
}
