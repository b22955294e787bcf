package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
)

func TestUpgradeChangesATenthEvenly(t *testing.T) {
	for _, n := range []int{20, 40, 100, 1000} {
		w, err := generate(t.TempDir(), n)
		if err != nil {
			t.Fatal(err)
		}
		var differ []object
		for i, o := range w[1].objects {
			if !bytes.Equal(o.json, w[0].objects[i].json) {
				differ = append(differ, o)
			}
		}
		if len(differ) != n/10 || len(w[1].changed) != n/10 {
			t.Errorf("of %d objects, %d differ and %d are listed as changed", n, len(differ), len(w[1].changed))
		}
		for _, s := range shapes {
			all, changed := len(byResource(w[0].objects)[s.resource]), len(byResource(differ)[s.resource])
			if all != n/4 || changed < n/40 || changed > (n+39)/40 {
				t.Errorf("of %d objects, %d are %s and %d of those change", n, all, s.resource.plural, changed)
			}
		}
		if w[2].source != w[1].source || len(w[2].changed) != 0 {
			t.Errorf("of %d objects, the last step changes some", n)
		}
	}
}

func timed(walls ...time.Duration) (samples []sample) {
	for _, wall := range walls {
		samples = append(samples, sample{Wall: wall * time.Second})
	}
	return samples
}

func TestSpread(t *testing.T) {
	for want, samples := range map[string][]sample{
		"–":             nil,
		"4.0":           timed(4),
		"2.0 (1.0–9.0)": timed(9, 1, 2),
		"2.5 (1.0–9.0)": timed(9, 3, 1, 2),
	} {
		all := results{{bareClient, install}: samples}
		if got := all.spread(bareClient, install, seconds).format(1); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTargets(t *testing.T) {
	base := results{
		{lockstepApply, install}:   timed(5, 50, 4),
		{helmUpgrade, install}:     timed(10),
		{lockstepDetach, install}:  timed(4),
		{kubectlApply, install}:    timed(3),
		{bareClient, install}:      timed(2),
		{lockstepApply, upgrade}:   {{requests: 240}},
		{lockstepApply, unchanged}: {{requests: 40}},
	}
	large := results{{lockstepApply, install}: {{Wall: time.Minute, PeakBytes: 501 << 20}}}
	got := map[string]string{}
	for _, target := range targets(1000, base, large) {
		if verdict := target.verdict(); verdict != "not measured" {
			got[target.what] = markdown.Number(target.measured, 2) + " " + verdict
		}
	}
	want := map[string]string{
		"Helm's time ÷ `apply`'s":                          "2.00 met",
		"kubectl's time ÷ `--detach`'s":                    "0.75 **missed**",
		"`--detach`'s time ÷ the bare client's":            "2.00 **missed**",
		"`apply`'s requests beyond 40, per changed object": "2.00 met",
		"`apply`'s requests":                               "40.00 **missed**",
		"`apply`'s time on 10000 objects ÷ on 1000":        "12.00 met",
		"`apply`'s highest peak on 10000 objects, MiB":     "501.00 **missed**",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestHolds(t *testing.T) {
	decode := func(text string) (v any) {
		if err := json.Unmarshal([]byte(text), &v); err != nil {
			t.Fatal(err)
		}
		return v
	}
	written := decode(`{"ports": [{"port": 80}]}`)
	for live, want := range map[string]bool{
		`{"ports": [{"port": 80, "protocol": "TCP"}]}`: true,
		`{"ports": [{"port": 81}]}`:                    false,
		`{"ports": [{"port": 80}, {"port": 81}]}`:      false,
		`null`: false,
	} {
		if holds(decode(live), written) != want {
			t.Errorf("holds(%s) is not %t", live, want)
		}
	}
}

func TestParseCounters(t *testing.T) {
	got, err := parseCounters(`# TYPE apiserver_request_total counter
apiserver_request_total{code="200",resource="services",subresource="",verb="LIST"} 1e+06
apiserver_request_total{code="200",resource="services",subresource="",verb="WATCH"} 1
apiserver_request_total{code="200",resource="leases",subresource="",verb="PUT"} 2
apiserver_request_total{code="200",resource="",subresource="/readyz",verb="GET"} 4
apiserver_flowcontrol_dispatched_requests_total{flow_schema="contender",priority_level="exempt"} 7
apiserver_flowcontrol_dispatched_requests_total{flow_schema="exempt",priority_level="exempt"} 8
`)
	if want := (counters{contender: 7, work: 1e6}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestEachContenderGoesFirstInTurn(t *testing.T) {
	all := allContenders()
	for run := range 2 * len(all) {
		order := rotate(all, run)
		if at := slices.IndexFunc(order, func(c contender) bool { return c.name == all[run%len(all)].name }); at != 0 || len(order) != len(all) {
			t.Errorf("run %d: the next contender is at %d of %d", run, at, len(order))
		}
	}
}
