package helmfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const maxFile = 16 << 20

func readFile(path string) ([]byte, error) {
	// Opening a pipe would wait.
	if info, err := os.Stat(path); err != nil {
		return nil, textfile.WithoutPath(err)
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, textfile.WithoutPath(err)
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	return text, err
}

// A scanner reads templates without evaluating them, for what evaluation does not tell: lines, and where values come from.
type scanner struct {
	allowExec bool
	files     map[string]*template
	// variables has the first place that names each.
	variables map[string]importer.Origin
}

type template struct {
	path, text string
	// refused has the calls whose results may be secrets.
	refused textfile.Faults
	// reads has the files that it names as bases, or may evaluate in turn.
	reads []*template
	// relative is set if its result may depend on its folder.
	relative bool
}

func newScanner(allowExec bool) *scanner {
	return &scanner{allowExec: allowExec, files: map[string]*template{}, variables: map[string]importer.Origin{}}
}

var (
	action  = regexp.MustCompile("(?s)\\{\\{(?:-? ?/\\*.*?\\*/ ?-?|(?:\"(?:[^\"\\\\\n]|\\\\.)*\"|`[^`]*`|.)*?)\\}\\}")
	literal = regexp.MustCompile("(?s)/\\*.*?\\*/|\"(?:[^\"\\\\\n]|\\\\.)*\"|`[^`]*`")
	call    = regexp.MustCompile(`[^\w.$](exec|envExec|fetchSecretValue|expandSecretRefs|` +
		`readFile|readDir\w*|isFile|isDir|include|template|tpl)\b`)
	envCall  = regexp.MustCompile("[^\\w.$](?:env|requiredEnv)\\s+[\"`](\\w+)[\"`]|\"(\\w+)\"\\s*\\|\\s*(?:env|requiredEnv)\\b")
	bases    = regexp.MustCompile(`(?m)^bases:.*(\n([ \t#{-].*)?)*`)
	fileName = regexp.MustCompile(`[-\w./*]*\w\.\w+`)
)

// read returns a template, which is empty if the file cannot be read: helmfile reports that, if it matters.
func (s *scanner) read(path string) *template {
	if t := s.files[path]; t != nil {
		return t
	}
	text, _ := readFile(path)
	t := &template{path: path, text: string(text)}
	s.files[path] = t
	follow := func(text string) {
		for _, name := range fileName.FindAllString(text, -1) {
			found, _ := filepath.Glob(filepath.Join(filepath.Dir(path), name))
			for _, file := range found {
				t.reads = append(t.reads, s.read(file))
			}
		}
	}
	follow(strings.Join(bases.FindAllString(t.text, -1), "\n"))
	at, counted := importer.Origin{File: shown(path), Line: 1}, 0
	for _, span := range action.FindAllStringIndex(t.text, -1) {
		at.Line, counted = at.Line+strings.Count(t.text[counted:span[0]], "\n"), span[0]
		code := t.text[span[0]:span[1]]
		for _, found := range envCall.FindAllStringSubmatch(code, -1) {
			if _, known := s.variables[found[1]+found[2]]; !known {
				s.variables[found[1]+found[2]] = at
			}
		}
		// helmfile evaluates a release's text twice, so that a literal may hold a template.
		bare := literal.ReplaceAllStringFunc(code, func(text string) string {
			if text[0] != '/' && strings.Contains(text, "{{") && strings.HasPrefix(strings.TrimLeft(code, "{- "), text) {
				return text
			}
			return " "
		})
		for _, found := range call.FindAllStringSubmatch(bare, -1) {
			fault := textfile.Fault{File: at.File, Line: at.Line}
			t.relative = true
			switch found[1] {
			case "exec", "envExec":
				fault.Cause = found[1] + " runs a program, whose output may be a secret; if none is, pass --allow-exec"
				if !s.allowExec {
					t.refused = append(t.refused, fault)
				}
			case "fetchSecretValue", "expandSecretRefs":
				fault.Cause = found[1] + " fetches a secret, which a stack file must not hold; " + moveSecret
				t.refused = append(t.refused, fault)
			case "readFile":
				if strings.Contains(t.text, "tpl") {
					follow(code)
				}
			case "include", "template":
				helpers, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "_*.tpl"))
				for _, helper := range helpers {
					t.reads = append(t.reads, s.read(helper))
				}
			}
		}
	}
	return t
}

const moveSecret = "move it to a SOPS file among the release's secrets, or remove it and add valuesFrom to the stack"

// closure lists the template and all that it reads.
func (t *template) closure() []*template {
	all := []*template{t}
	for i := 0; i < len(all); i++ {
		for _, next := range all[i].reads {
			if !slices.Contains(all, next) {
				all = append(all, next)
			}
		}
	}
	return all
}

func (t *template) refusals() (faults textfile.Faults) {
	for _, read := range t.closure() {
		faults = append(faults, read.refused...)
	}
	return faults
}

// find returns the first line at or after a given one that matches, or 0.
func (t *template) find(pattern *regexp.Regexp, from int) int {
	line := 0
	for text := range strings.Lines(t.text) {
		if line++; line >= from && pattern.MatchString(text) {
			return line
		}
	}
	return 0
}

var releasesKey = regexp.MustCompile(`^releases:`)

func keyLine(key string) *regexp.Regexp {
	return regexp.MustCompile(`^[^#]*\b` + regexp.QuoteMeta(key) + `"?:`)
}

// place finds where a key at the top of a helmfile, or of its bases, is written.
func (t *template) place(key string) importer.Origin {
	pattern := keyLine(key)
	for _, read := range t.closure() {
		if line := read.find(pattern, 1); line > 0 {
			return importer.Origin{File: shown(read.path), Line: line}
		}
	}
	return importer.Origin{File: shown(t.path)}
}

// placeRelease finds a release by its name. One whose name is computed gets the start of the list.
func (t *template) placeRelease(name string) importer.Origin {
	at := t.place("releases")
	at.Object = "release " + name
	pattern := regexp.MustCompile(`^ {0,6}(- +)?(\{.*)?\bname"?: *["']?` + regexp.QuoteMeta(name) + `["']?\s*([#,}]|$)`)
	for _, read := range t.closure() {
		if start := read.find(releasesKey, 1); start > 0 && read.find(pattern, start) > 0 {
			at.File, at.Line = shown(read.path), read.find(pattern, start)
			break
		}
	}
	return at
}
