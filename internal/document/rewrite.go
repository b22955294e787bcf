package document

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf16"
)

// Removed, in place of a resource's value, deletes it.
var Removed any = removed{}

type removed struct{}

type splice struct {
	start, end int
	text       string
}

// editor collects the splices of one pass over a text.
type editor struct {
	text    []byte
	splices []splice
	err     error
	// again is set after a first pass, which leaves YAML's aliases to follow their anchors.
	again bool
	// unsure asks for the result to be read back.
	unsure bool
	// spelling, if set, is how a value was written before it was masked.
	spelling func(value any) (string, bool)
}

func (e *editor) put(start, end int, text string) {
	e.splices = append(e.splices, splice{start, end, text})
}

func (e *editor) fail(format string, args ...any) { e.err = cmp.Or(e.err, fmt.Errorf(format, args...)) }

func (e *editor) lineStart(at int) int { return bytes.LastIndexByte(e.text[:at], '\n') + 1 }

// lineEnd is before the line feed.
func (e *editor) lineEnd(at int) int {
	if i := bytes.IndexByte(e.text[at:], '\n'); i >= 0 {
		return at + i
	}
	return len(e.text)
}

// margin returns the blanks before at, and whether its line has nothing else there.
func (e *editor) margin(at int) (string, bool) {
	start := at
	for start > 0 && (e.text[start-1] == ' ' || e.text[start-1] == '\t') {
		start--
	}
	return string(e.text[start:at]), start == 0 || e.text[start-1] == '\n'
}

var errInPlace = errors.New("the change cannot be made without rewriting the file; make it by hand")

func (e *editor) result() ([]byte, error) {
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	out, done := make([]byte, 0, len(e.text)+64), 0
	for _, s := range e.splices {
		if s.start < done && (s.end > done || s.text != "") {
			return nil, errInPlace
		} else if s.start >= done {
			out, done = append(append(out, e.text[done:s.start]...), s.text...), s.end
		}
	}
	return append(out, e.text[done:]...), e.err
}

// Rewrite returns the file with a new value for each resource. Further values, or
// resources of another document, are added at the end. If nothing differs, the
// result is the data itself. Any change but to a plain scalar is read back, so the
// result holds these values or there is an error.
func (d *Document) Rewrite(values []any) ([]byte, error) { return d.rewrite(values, nil) }

func (d *Document) rewrite(values []any, spelling func(any) (string, bool)) ([]byte, error) {
	const passes = 4
	values = slices.Clone(values)
	for i, value := range values {
		if value != Removed {
			values[i] = d.format.normal(value)
		}
	}
	now := d
	for pass := range passes {
		e := &editor{text: now.text, again: pass > 0, unsure: now.aliased > 0 || pass > 0}
		if pass == 0 {
			e.spelling = spelling
		}
		if changed := now.edit(e, values); !changed && pass == 0 {
			return d.data, nil
		} else if !changed {
			return d.dress(now.text), nil
		}
		text, err := e.result()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.name, err)
		} else if !e.unsure {
			return d.dress(text), nil
		}
		values = slices.DeleteFunc(values, func(value any) bool { return value == Removed })
		for i, value := range values {
			if r, ok := value.(*Resource); ok {
				values[i] = r.value
			}
		}
		if now, err = Parse(d.format, d.name, text); err != nil {
			return nil, fmt.Errorf("the change would leave the data invalid: %w", err)
		} else if len(now.resources) != len(values) {
			break
		}
	}
	return nil, fmt.Errorf("%s: %w", d.name, errInPlace)
}

func (d *Document) edit(e *editor, values []any) (changed bool) {
	next, first := 0, true
	for _, p := range d.parts {
		kept := []any{}
		for ; next < len(d.resources) && d.resources[next].part == p; next++ {
			if values[next] != Removed {
				kept = append(kept, values[next])
			}
		}
		if p.list {
			kept = []any{Set(Copy(p.value), kept, "items")}
		}
		if len(kept) == 0 {
			changed = true
			e.dropPart(p, first)
		} else if first = false; !Equal(p.value, kept[0]) {
			changed = true
			p.edit(e, kept[0])
		}
	}
	for _, value := range values[next:] {
		changed = true
		e.addPart(value, first)
		first = false
	}
	return changed
}

// dress gives an edited text the encoding and line ends of the original.
func (d *Document) dress(text []byte) []byte {
	if bytes.Equal(d.data, d.text) {
		return text
	}
	narrow := bytes.ReplaceAll(d.data, []byte{0}, nil)
	if !bytes.HasSuffix(narrow, []byte("\n")) {
		text = bytes.TrimSuffix(text, []byte("\n"))
	}
	if bytes.Contains(narrow, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	const bom = "\ufeff"
	for mark, order := range map[string]binary.AppendByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if bytes.HasPrefix(d.data, []byte(mark)) {
			var wide []byte
			for _, unit := range utf16.Encode([]rune(bom + string(text))) {
				wide = order.AppendUint16(wide, unit)
			}
			return wide
		}
	}
	if bytes.HasPrefix(d.data, []byte(bom)) {
		return append([]byte(bom), text...)
	}
	return text
}
