// Package term writes text for people: colour, tables and a line that updates
// in place. Whatever it is given stays text, so that a name or a message from a
// cluster cannot move the cursor. It imports nothing else of Lockstep.
package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Style is how a piece of text looks where there is colour.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Writer is one output stream.
type Writer struct {
	out    io.Writer
	colour bool
	// width is 0 unless the stream is a terminal that can redraw a line.
	width func() int
	err   error
	// drawn is the height of what Draw last printed.
	drawn int
}

// NewPlainWriter never uses colour.
func NewPlainWriter(out io.Writer) *Writer { return &Writer{out: out, width: func() int { return 0 }} }

// NewWriter uses colour on a terminal unless NO_COLOR is set, and elsewhere
// only if CLICOLOR_FORCE is.
func NewWriter(out io.Writer) *Writer {
	w := NewPlainWriter(out)
	if IsTerminal(out) && os.Getenv("TERM") != "dumb" {
		w.colour = true
		w.width = func() int {
			if columns, _, err := term.GetSize(int(out.(*os.File).Fd())); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	if force := os.Getenv("CLICOLOR_FORCE"); force != "" && force != "0" {
		w.colour = true
	}
	w.colour = w.colour && os.Getenv("NO_COLOR") == ""
	return w
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Write passes bytes through, for output that programs read.
func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	if w.err == nil {
		w.err = err
	}
	return n, err
}

// Err returns the first error in writing.
func (w *Writer) Err() error { return w.err }

func (w *Writer) raw(text string) { _, _ = io.WriteString(w, text) }

// Line prints a line in one style.
func (w *Writer) Line(style Style, format string, args ...any) {
	w.raw(w.paint(style, Escape(fmt.Sprintf(format, args...))) + "\n")
}

func (w *Writer) paint(style Style, text string) string {
	if !w.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Prompt prints a question, and leaves the cursor after it.
func (w *Writer) Prompt(question string) { w.raw(w.paint(Bold, Escape(question)) + " ") }

// Escape spells out the characters that a terminal would obey, other than line
// feeds and tabs.
func Escape(text string) string {
	obeyed := func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, obeyed) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if obeyed(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Live reports whether Status draws anything.
func (w *Writer) Live() bool { return w.width() > 0 }

// Status replaces the line that the cursor is on, and stays on it. Empty text
// clears it, as must be done before anything else is printed.
func (w *Writer) Status(text string) {
	if width := w.width(); width > 0 {
		w.raw("\r\x1b[K" + w.paint(Cyan, Shorten(oneLine(text), width-1)))
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(Escape(text)), " ") }

// Shorten cuts text to a number of characters.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit && limit > 0 {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
