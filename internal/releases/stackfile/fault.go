package stackfile

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// A reader holds one file's faults. Its methods note what is wrong and carry
// on with what is right.
type reader struct {
	path, dir string
	options   Options
	// forWorkers is set if the paths are those of other machines. With sparse, a wave may select no cluster.
	forWorkers, sparse bool

	faults textfile.Faults
	// seen keeps a fault under an anchor from being listed for each alias.
	seen map[textfile.Fault]bool
	// refusals counts those too, so that a step can tell that it failed.
	refusals    int
	suggestions int

	stats map[string]stat
	kinds map[string]sourceKind
	// discovers is set if the clusters can change while the file does not.
	discovers bool
	listed    map[string][]Cluster
	targets   *targetList
	vacancies []vacancy
	// failure is no fault of the file's, and hides those that follow from it.
	failure error

	defaultVars map[string]definition
	varNames    map[string]bool
	values      map[content]*value
	unfit       map[*part]bool
	// checksVars has the vars that checks use, by context.
	checksVars map[string]map[string]string
	// expanded counts the bytes that templates have given.
	expanded int
}

func newReader(path string, o Options) *reader {
	return &reader{
		path: path, dir: filepath.Dir(path), options: o, seen: map[textfile.Fault]bool{},
		stats: map[string]stat{}, kinds: map[string]sourceKind{},
		varNames: map[string]bool{}, values: map[content]*value{}, unfit: map[*part]bool{},
		checksVars: map[string]map[string]string{},
	}
}

func (r *reader) refuse(n *yaml.Node, format string, args ...any) {
	r.refuseLine(n.Line, format, args...)
}

func (r *reader) refuseLine(line int, format string, args ...any) {
	r.refusals++
	if len(r.faults) >= maxFaults {
		return
	}
	if fault := (textfile.Fault{File: r.path, Line: line, Cause: fmt.Sprintf(format, args...)}); !r.seen[fault] {
		r.seen[fault] = true
		r.faults = append(r.faults, fault)
	}
}

func (r *reader) stop(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

func (r *reader) warn(format string, args ...any) {
	if r.options.Warn != nil {
		r.options.Warn(fmt.Sprintf(format, args...))
	}
}

// suggest returns a next step: the name that word was probably meant to be,
// or else the one given.
func (r *reader) suggest(word string, names []string, otherwise string) string {
	if r.suggestions++; r.suggestions <= maxSuggestions {
		if name := nearest(word, names); name != "" {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return otherwise
}

func nearest(word string, names []string) string {
	word = strings.ToLower(word)
	// In a short word, two edits would reach almost anything.
	for edits := range min(len(word)/3, 2) + 1 {
		for _, name := range names {
			if within(word, strings.ToLower(name), edits) {
				return name
			}
		}
	}
	return ""
}

// within reports whether so many edits turn a into b. One adds, drops or
// changes a character, or swaps two.
func within(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	if edits == 0 {
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return swapped && within(a[2:], b[2:], edits-1) ||
		within(a[1:], b[1:], edits-1) || within(a[1:], b, edits-1) || within(a, b[1:], edits-1)
}
