package term

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// usualHeight stands in where a terminal does not tell its own.
const usualHeight = 24

// Styled is a line in one style.
type Styled struct {
	Style Style
	Text  string
}

// Room returns how much [Writer.Draw] can show. The cursor takes a row, and
// terminals differ on what follows a character in the last column.
func (w *Writer) Room() (columns, rows int) {
	height := usualHeight
	if f, ok := w.out.(*os.File); ok {
		if _, told, err := term.GetSize(int(f.Fd())); err == nil && told > 0 {
			height = told
		}
	}
	return max(w.width()-1, 1), height - 1
}

// Draw replaces the lines that it last drew, on a terminal. No lines clear them,
// as must be done before anything else is printed. What does not fit the screen
// is cut, since a line that has wrapped or scrolled away cannot be redrawn.
func (w *Writer) Draw(lines []Styled) {
	if !w.Live() || w.drawn+len(lines) == 0 {
		return
	}
	columns, rows := w.Room()
	lines = lines[:min(len(lines), rows)]
	var screen strings.Builder
	if w.drawn > 0 {
		fmt.Fprintf(&screen, "\x1b[%dA", w.drawn)
	}
	// Wrapping is off meanwhile, because some characters take two columns.
	screen.WriteString("\x1b[?7l")
	flat := strings.NewReplacer("\n", " ", "\t", " ")
	for _, line := range lines {
		screen.WriteString("\r\x1b[K" + w.paint(line.Style, Shorten(flat.Replace(Escape(line.Text)), columns)) + "\n")
	}
	w.raw(screen.String() + "\x1b[?7h\r\x1b[J")
	w.drawn = len(lines)
}

// Leave draws lines that stay: the next [Writer.Draw] starts below them.
func (w *Writer) Leave(lines []Styled) {
	w.Draw(lines)
	w.drawn = 0
}
