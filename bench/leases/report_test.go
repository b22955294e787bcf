package main

import (
	"math"
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestReport_JudgesTheMedians(t *testing.T) {
	o, err := parseOptions([]string{"-hold", "1m"})
	if err != nil {
		t.Fatal(err)
	}
	got := report{options: o,
		cycles: map[string][]cycled{onSQLite: {{rate: 900}, {rate: 100}, {rate: 200}}, onPostgres: {{rate: 199}}, etcd: {{rate: 100}}},
		held:   map[string]held{onSQLite: {lost: 1, peakMiB: 300}, onPostgres: {peakMiB: math.NaN()}},
	}.markdown()
	for _, want := range []string{
		"| Hub on SQLite | 200 (100–900) |",
		"This run differs.",
		"| Hub on SQLite | Cycles, as a multiple of etcd's | 2.00 | at least 2 | met |",
		"| Hub on SQLite | Leases lost | 1 | none | missed |",
		"| Hub on SQLite | Peak memory, MiB | 300 | under 300 | missed |",
		"| Hub on PostgreSQL | Cycles, as a multiple of etcd's | 1.99 | at least 2 | missed |",
		"| Hub on PostgreSQL | Leases lost | 0 | none | met |",
		"| Hub on PostgreSQL | Peak memory, MiB | – | under 300 | not measured |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestPeakMiB_CountsMemoryThatWasTouched(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	text := strings.Repeat("x", 100<<20)
	if peak := peakMiB(os.Getpid()); !(peak >= 100 && peak < 1000) {
		t.Errorf("the peak is %g MiB with %d bytes in use", peak, len(text))
	}
}
