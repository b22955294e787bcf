// Package markdown formats the figures and tables of the benchmarks' reports.
package markdown

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Number formats a figure, or a dash for NaN, which stands for one not measured.
func Number(v float64, decimals int) string {
	if math.IsNaN(v) {
		return "–"
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// Table formats lines of cells under a header.
func Table(header []string, lines [][]string) string {
	var text []string
	for _, cells := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, lines) {
		text = append(text, "| "+strings.Join(cells, " | ")+" |")
	}
	return strings.Join(text, "\n")
}
