package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
)

const (
	// The targets are set for this many endpoints, with this latency.
	targetEndpoints = 1000
	targetLatency   = 50 * time.Millisecond
	// linearSlack is how much worse than in proportion still counts as linear.
	linearSlack = 1.2
)

func simulatorSeconds(s sample) float64 { return s.simulatorCPU.Seconds() }
func gapSeconds(s sample) float64       { return s.traffic.LongestGap.Seconds() }
func connections(s sample) float64      { return float64(s.traffic.Connections) }

// lapses is a total, since a median would hide one. Where no lock was seen it is
// NaN: none lapsed, but that shows nothing.
func lapses(all results, name, row string) float64 {
	if math.IsNaN(all.spread(name, row, gapSeconds).max) {
		return math.NaN()
	}
	total := 0
	for _, s := range all[cell{name, row}] {
		total += s.traffic.Lapses
	}
	return float64(total)
}

func simulatedReport(hardware string, o options, all results) string {
	parts := []string{
		fmt.Sprintf("## Simulated endpoints, %d objects each", simulatedObjects), hardware + ".", describeRuns(o.runs),
		fmt.Sprintf("These are not clusters. One process imitates their API, on the same cores as Lockstep, and adds %s to each request. "+
			"It validates nothing, and reports Deployments ready at once. There is a canary wave of a hundredth, and a main wave; "+
			"the upgrade changes every object.", o.fleet.latency),
	}
	if o.fleet.maxParallel > 0 {
		parts = append(parts, fmt.Sprintf("The main wave has `maxParallel: %d`.", o.fleet.maxParallel))
	}
	for _, n := range o.fleet.endpoints {
		name := simulatedName(n)
		var lines [][]string
		add := func(title string, figure func(row string) string) {
			line := []string{title}
			for _, row := range rows {
				line = append(line, figure(row))
			}
			lines = append(lines, line)
		}
		for _, q := range []struct {
			title    string
			quantity func(sample) float64
			decimals int
		}{
			{"Time, s", seconds, 2},
			{"Lockstep's CPU time, s", cpuSeconds, 2},
			{"Lockstep's peak memory, MiB", mebibytes, 0},
			{"The simulator's CPU time, s", simulatorSeconds, 2},
			{"Requests", requests, 0},
			{"Connections", connections, 0},
			{"Longest gap between a lock's renewals, s", gapSeconds, 2},
		} {
			add(q.title, func(row string) string { return all.spread(name, row, q.quantity).format(q.decimals) })
		}
		add("Lapses of a lock, in all runs", func(row string) string { return markdown.Number(lapses(all, name, row), 0) })
		parts = append(parts, markdown.Table(append([]string{name}, rows...), lines))
	}
	if o.fleet.largest() != targetEndpoints || o.fleet.latency != targetLatency {
		parts = append(parts, fmt.Sprintf("The targets are set for %s with %s, and this run had %d with %s.",
			simulatedName(targetEndpoints), targetLatency, o.fleet.largest(), o.fleet.latency))
	}
	return strings.Join(append(parts, targetTable(simulatedTargets(o.fleet, all))), "\n\n") + "\n"
}

func simulatedTargets(o fleetOptions, all results) (targets []target) {
	few, many := o.endpoints[0], o.largest()
	name := simulatedName(many)
	for _, row := range rows {
		took := all.spread(name, row, seconds).median
		targets = append(targets,
			target{row, "Time on " + name + ", s", took, under, 60},
			target{row, "Highest peak on " + name + ", MiB", all.spread(name, row, mebibytes).max, under, 1024},
		)
		if few < many {
			growth := took / all.spread(simulatedName(few), row, seconds).median
			limit := math.Round(100*linearSlack*float64(many)/float64(few)) / 100
			targets = append(targets, target{row, fmt.Sprintf("Time on %s ÷ on %d", name, few), growth, atMost, limit})
		}
		// With nothing to change, no lock need be taken.
		if lapsed := lapses(all, name, row); row != unchanged || !math.IsNaN(lapsed) {
			targets = append(targets, target{row, "Lapses of a lock on " + name, lapsed, atMost, 0})
		}
	}
	return targets
}
