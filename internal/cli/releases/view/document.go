package view

import (
	"cmp"
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// markdownLimit keeps a plan within the 65,536 characters of a comment on GitHub.
const markdownLimit = 60_000

const (
	// minSection is the least room in which a release's diff is begun.
	minSection = 500
	// screenful is how many lines of changes push a summary out of sight, so that it is said again.
	screenful = 20
)

var (
	backticks  = regexp.MustCompile("`+")
	fieldSign  = regexp.MustCompile(`(?m)^( {4}| {8})([-+~])`)
	changeSign = regexp.MustCompile(`(?m)^[~><&]`)
)

// document prints a plan or a diff as text, or for a pull request.
func (p *Printer) document(title, summary string, warnings []string, changes func(*term.Writer)) {
	if p.Output == "markdown" {
		p.Out.Line(term.Plain, "### %s `%s` in `%s`\n\n%s", title, p.Deployment.Name, p.Deployment.Namespace, summary)
		p.printFenced(warnings, changes, markdownLimit)
		return
	}
	p.PrintWarnings(warnings)
	changes(p.Out)
	p.Out.Line(term.Bold, "%s", summary)
}

// stackDocument puts the summary and an overview before the releases' diffs, which a pull request folds.
func (p *Printer) stackDocument(title, summary string, warnings []string, overview func(*term.Writer), sections []*section) {
	if p.Output == "markdown" {
		p.Out.Line(term.Plain, "### %s stack `%s`\n\n%s", title, p.Deployment.Name, summary)
		room := cmp.Or(p.Room, markdownLimit)
		p.printFolded(sections, room-p.printFenced(warnings, overview, room/2))
		return
	}
	p.PrintWarnings(warnings)
	p.Out.Line(term.Bold, "%s", summary)
	overview(p.Out)
	if len(sections) == 0 {
		return
	}
	p.Out.Line(term.Plain, "")
	p.printSections(p.Out, sections...)
	lines := 0
	for _, s := range sections {
		for _, text := range s.Texts {
			lines += strings.Count(text, "\n")
		}
	}
	if lines > screenful {
		p.Out.Line(term.Bold, "%s", summary)
	}
}

func (p *Printer) printFolded(sections []*section, room int) {
	for i, s := range sections {
		if room < minSection && !p.Full {
			p.Out.Line(term.Plain, "\nThe rest is cut, with the changes to %s; `--full` shows all.", prose.Plural(len(sections)-i, "release"))
			return
		}
		opening := "\n<details><summary><code>" + html.EscapeString(s.release) + "</code></summary>"
		const closing = "\n</details>"
		p.Out.Line(term.Plain, "%s", opening)
		room -= len(opening+closing) + p.printFenced(nil, func(w *term.Writer) { p.printSections(w, s) }, room)
		p.Out.Line(term.Plain, closing)
	}
}

// printFenced puts all that comes from the source or the cluster inside a fence that it cannot close. It returns the room that this took.
func (p *Printer) printFenced(warnings []string, changes func(*term.Writer), limit int) int {
	var text strings.Builder
	for _, warning := range warnings {
		text.WriteString("! Warning: " + warning + "\n")
	}
	changes(term.NewPlainWriter(&text))
	// A diff is coloured by its first column.
	body := changeSign.ReplaceAllString(fieldSign.ReplaceAllString(text.String(), "$2$1"), "!")
	if body == "" {
		return 0
	}
	if len(body) > limit && !p.Full {
		body = body[:strings.LastIndexByte(body[:limit], '\n')+1] + "# The rest is cut; --full shows all.\n"
	}
	fence := "```"
	for _, run := range backticks.FindAllString(body, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	fenced := fmt.Sprintf("\n%sdiff\n%s%[1]s", fence, body)
	p.Out.Line(term.Plain, "%s", fenced)
	return len(fenced) + len("\n\n\n")
}
