package term

import (
	"strings"
	"unicode/utf8"
)

// Row is one line of a table.
type Row struct {
	Style Style
	Cells []string
}

// Table prints rows in aligned columns, under a header.
func (w *Writer) Table(header []string, rows []Row) {
	rows = append([]Row{{Bold, header}}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row.Cells {
			row.Cells[i] = oneLine(cell)
			widths[i] = max(widths[i], utf8.RuneCountInString(row.Cells[i]))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row.Cells {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2))
		}
		w.Line(row.Style, "%s", strings.TrimRight(line.String(), " "))
	}
}
