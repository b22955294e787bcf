package term

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// Styled is a line in one style.
type Styled struct {
	Style Style
	Text  string
}

// Draw replaces the lines that it last drew, on a terminal. No lines clear them,
// as must be done before anything else is printed. What does not fit the screen
// is cut, since a line that has wrapped or scrolled away cannot be redrawn.
func (w *Writer) Draw(lines []Styled) {
	width := w.width()
	if width == 0 || w.drawn+len(lines) == 0 {
		return
	}
	if f, ok := w.out.(*os.File); ok {
		if _, height, err := term.GetSize(int(f.Fd())); err == nil && height > 1 {
			lines = lines[:min(len(lines), height-1)]
		}
	}
	var screen strings.Builder
	if w.drawn > 0 {
		fmt.Fprintf(&screen, "\x1b[%dA", w.drawn)
	}
	flat := strings.NewReplacer("\n", " ", "\t", " ")
	for _, line := range lines {
		screen.WriteString("\r\x1b[K" + w.paint(line.Style, Shorten(flat.Replace(Escape(line.Text)), width-1)) + "\n")
	}
	w.raw(screen.String() + "\r\x1b[J")
	w.drawn = len(lines)
}
