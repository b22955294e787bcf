package main

import (
	"bytes"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
	"github.com/lockstep-fleet/lockstep/bench/simulated"
)

func TestLockstepReleasesToASimulatedEndpoint(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The rig builds without cgo, which would miss the cache that other tests fill.
	programs := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", programs, module+"/cmd/lockstep").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	o, err := parseOptions([]string{"-fleet", "-part", simulatedPart, "-latency", "0", "-lockstep", filepath.Join(programs, "lockstep")})
	must(err)
	r := &rig{}
	t.Cleanup(func() { must(r.close()) })
	must(r.prepare(t.Context(), o))
	fleet, err := startSimulated(r.dir, 1, o.fleet)
	must(err)
	t.Cleanup(func() { must(fleet.Close()) })
	w, err := generateWhole(r.dir, simulatedObjects)
	must(err)
	fewer, err := generateWhole(r.dir, simulatedObjects-1)
	must(err)

	for i, o := range w[1].objects {
		if bytes.Equal(o.json, w[0].objects[i].json) {
			t.Errorf("the upgrade leaves %s as it is", o.path(simulatedNamespace))
		}
	}
	for _, s := range w {
		m, err := r.simulateStep(t.Context(), o.contenders[0], s, fleet)
		must(err)
		// A dry run and a write for each object, or neither if it is found quiet.
		changes := s.row != unchanged
		if changes && (m.requests < 2*simulatedObjects || m.traffic.LongestGap == 0) || !changes && m.requests >= simulatedObjects || m.traffic.Held > 0 {
			t.Errorf("%s: %s", s.row, describeTraffic(m.traffic))
		}
	}
	e := fleet.Endpoints[0]
	if check(w[0], e.Name, simulatedNamespace, e.Read) == nil {
		t.Error("the check takes the upgraded objects for the installed ones")
	}

	_, err = r.simulateStep(t.Context(), o.contenders[0], fewer[0], fleet)
	must(err)
	pruned := w[0].objects[simulatedObjects-1].path(simulatedNamespace)
	if _, err := e.Read(pruned); err == nil || !strings.Contains(err.Error(), "NotFound") {
		t.Errorf("%s is not pruned: %v", pruned, err)
	}
}

func TestProcessesSideBySide(t *testing.T) {
	var start time.Time
	got := together([]sample{
		{Start: start.Add(2), Wall: 9, CPU: 1, PeakBytes: 10},
		{Start: start, Wall: 10, CPU: 2, PeakBytes: 20},
	})
	if want := (sample{Start: start, Wall: 11, CPU: 3, PeakBytes: 30}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFleetTargets(t *testing.T) {
	held := func(lapses int) sample {
		return sample{Wall: time.Minute, PeakBytes: 900 << 20, traffic: simulated.Traffic{LongestGap: time.Second, Lapses: lapses}}
	}
	all := results{
		{lockstepApply, install}: timed(2), {helmUpgrade, install}: timed(2),
		{lockstepApply, unchanged}: timed(2), {helmUpgrade, unchanged}: timed(9),
		{simulatedName(100), install}:  timed(5),
		{simulatedName(1000), install}: {held(0), held(1), held(0)},
		{simulatedName(1000), upgrade}: {{}},
	}
	got := map[string]string{}
	for _, target := range append(realFleetTargets(all), simulatedTargets(fleetOptions{endpoints: []int{100, 1000}}, all)...) {
		if verdict := target.verdict(); verdict != "not measured" {
			got[target.row+": "+target.what] = markdown.Number(target.measured, 1) + " " + verdict
		}
	}
	want := map[string]string{
		"Install: Helm's time ÷ `apply`'s":                       "1.0 met",
		"Nothing changed: Helm's time ÷ `apply`'s":               "4.5 **missed**",
		"Install: Time on 1000 simulated endpoints, s":           "60.0 **missed**",
		"Install: Highest peak on 1000 simulated endpoints, MiB": "900.0 met",
		"Install: Time on 1000 simulated endpoints ÷ on 100":     "12.0 met",
		"Install: Lapses of a lock on 1000 simulated endpoints":  "1.0 **missed**",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
