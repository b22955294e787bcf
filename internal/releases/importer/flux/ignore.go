package flux

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

const maxIgnoreSize = 1 << 20

// A pattern is a line of a .sourceignore, which has the syntax of a .gitignore.
type pattern struct {
	parts               []string
	negated, onlyFolder bool
}

// parsePatterns reads the patterns that are written in the folder dir.
func parsePatterns(dir, text string) (all []pattern) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.onlyFolder = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		p.parts = strings.Split(path.Join(dir, line), "/")
		all = append(all, p)
	}
	return all
}

// matches reports whether the parts match a file, or a folder above it.
func (p pattern) matches(parts, file []string) bool {
	switch {
	case len(parts) == 0:
		return len(file) > 0 || !p.onlyFolder
	case len(file) == 0:
		return false
	case parts[0] == "**" && len(parts) > 1 && parts[1] == "**":
		return p.matches(parts[1:], file)
	case parts[0] == "**":
		return len(parts) == 1 || p.matches(parts[1:], file) || p.matches(parts, file[1:])
	}
	same, _ := path.Match(parts[0], file[0])
	return same && p.matches(parts[1:], file[1:])
}

// ignores lets the last pattern that matches decide. Unlike in Git, that holds below an ignored folder too.
func ignores(patterns []pattern, file string) bool {
	parts := strings.Split(file, "/")
	for _, p := range slices.Backward(patterns) {
		if p.matches(p.parts, parts) {
			return !p.negated
		}
	}
	return false
}

// patternsOf joins the .sourceignore files of a checkout with a source's own patterns. A build leaves out Flux's defaults by itself.
func (r *reader) patternsOf(top, own string) []pattern {
	if _, known := r.patterns[top]; !known {
		r.patterns[top] = patternsBelow(top, ".")
	}
	return slices.Concat(r.patterns[top], parsePatterns(".", own))
}

func patternsBelow(top, dir string) []pattern {
	text, _ := wholefile.Read(filepath.Join(top, dir, ".sourceignore"), maxIgnoreSize)
	all := parsePatterns(dir, string(text))
	entries, _ := os.ReadDir(filepath.Join(top, dir))
	for _, e := range entries {
		if e.IsDir() && e.Name() != ".git" {
			all = append(all, patternsBelow(top, path.Join(dir, e.Name()))...)
		}
	}
	return all
}

var globEscapes = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, `\`, `\\`)

// hiddenIn returns globs for the manifests that Flux would not see in a folder without a kustomization.
func (t *tree) hiddenIn(dir, below string) (globs []any, anySeen bool) {
	entries, _ := os.ReadDir(filepath.Join(t.dir, dir, below))
	for _, e := range entries {
		name := path.Join(below, e.Name())
		switch {
		case e.Name() == ".git":
		case e.IsDir():
			within, seen := t.hiddenIn(dir, name)
			if !seen && len(within) > 0 {
				within = []any{globEscapes.Replace(name) + "/**"}
			}
			globs, anySeen = append(globs, within...), anySeen || seen
		case !isManifest(name):
		case t.hides(path.Join(dir, name)):
			globs = append(globs, globEscapes.Replace(name))
		default:
			anySeen = true
		}
	}
	return globs, anySeen
}
