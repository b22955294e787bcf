package term

import (
	"strings"
	"testing"
)

func TestText_StaysText(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "")
	var out strings.Builder
	w := NewWriter(&out)
	w.Line(Red, "%s", "a\x1b[2Jb\rc\u009b\u202e\xff")
	w.Table([]string{"NAME", "NOTE"}, []Row{{Red, []string{"naïve-one", "two\nlines\x07"}}})
	want := "a\\u001b[2Jb\\u000dc\\u009b\\u202e\uFFFD\nNAME       NOTE\nnaïve-one  two lines\\u0007\n"
	if out.String() != want {
		t.Errorf("got  %q\nwant %q", out.String(), want)
	}
}
