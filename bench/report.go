package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
)

type report struct {
	options
	setting string
	// large is nil without -scale, and real without -chart.
	base, large, real results
}

func (r report) markdown() string {
	parts := []string{r.setting, describeRuns(r.runs)}
	parts = append(parts, measurements(fmt.Sprintf("%d objects", r.objects), r.contenders, r.base)...)
	if r.large != nil {
		parts = append(parts, measurements(fmt.Sprintf("%d objects", scaleFactor*r.objects), r.scaled(), r.large)...)
	}
	if r.real != nil {
		parts = append(parts, measurements(filepath.Base(r.chart), r.charted(), r.real)...)
	}

	parts = append(parts, "## Targets")
	if r.objects != targetObjects {
		parts = append(parts, fmt.Sprintf("The targets are set for %d objects, and this run had %d.", targetObjects, r.objects))
	}
	parts = append(parts, targetTable(targets(r.objects, r.base, r.large)))
	return strings.Join(parts, "\n\n") + "\n"
}

func describeRuns(runs int) string {
	return fmt.Sprintf("Runs: %d. A figure is the median, with the lowest and highest where they differ.", runs)
}

func targetTable(all []target) string {
	var lines [][]string
	for _, t := range all {
		lines = append(lines, []string{t.row, t.what, markdown.Number(t.measured, 2), fmt.Sprintf("%s %g", t.bound, t.limit), t.verdict()})
	}
	return markdown.Table([]string{"Work", "Measure", "Measured", "Target", "Result"}, lines)
}

func measurements(title string, who []contender, all results) []string {
	parts := []string{"## " + title}
	for _, q := range []struct {
		title    string
		quantity func(sample) float64
		decimals int
	}{
		{"Time, s", seconds, 3},
		{"Requests", requests, 0},
		{"CPU time, s", cpuSeconds, 2},
		{"Peak memory, MiB", mebibytes, 0},
	} {
		header := []string{q.title}
		for _, c := range who {
			header = append(header, c.title)
		}
		var lines [][]string
		for _, row := range rows {
			line := []string{row}
			for _, c := range who {
				line = append(line, all.spread(c.name, row, q.quantity).format(q.decimals))
			}
			lines = append(lines, line)
		}
		parts = append(parts, markdown.Table(header, lines))
	}
	return parts
}

func (s spread) format(decimals int) string {
	median, low, high := markdown.Number(s.median, decimals), markdown.Number(s.min, decimals), markdown.Number(s.max, decimals)
	if low == high {
		return median
	}
	return fmt.Sprintf("%s (%s–%s)", median, low, high)
}
