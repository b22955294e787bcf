package stackfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

func isURL(location string) bool { return strings.Contains(location, "://") }

func isArchive(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

type stat struct {
	info fs.FileInfo
	err  error
}

func (r *reader) stat(path string) (fs.FileInfo, error) {
	s, done := r.stats[path]
	if !done {
		s.info, s.err = confine.Stat(path)
		r.stats[path] = s
	}
	return s.info, s.err
}

func (r *reader) exists(path string) bool {
	_, err := r.stat(path)
	return err == nil
}

// join never returns "-", which would mean standard input.
func (r *reader) join(written string) string {
	if filepath.IsAbs(written) {
		return written
	}
	path := filepath.Join(r.dir, written)
	if path == "-" {
		return "." + string(filepath.Separator) + path
	}
	return path
}

// local returns the path of something that must exist.
func (r *reader) local(f field, what string, mayBeFolder bool) string {
	written, ok := r.word(f)
	if !ok || r.forWorkers {
		return written
	}
	return r.locate(f, written, what, mayBeFolder)
}

func (r *reader) locate(f field, written, what string, mayBeFolder bool) string {
	path := r.join(written)
	switch info, err := r.stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		next := "a relative path starts at this file's folder"
		if r.suggestions < maxSuggestions {
			next = r.suggest(filepath.Base(path), namesIn(filepath.Dir(path)), next)
		}
		r.refuse(f.Node, "%s %.400q does not exist; %s", what, path, next)
	case err != nil:
		r.refuse(f.Node, "%s %.400q cannot be read: %v; check the path", what, path, textfile.WithoutPath(err))
	case info.IsDir() && !mayBeFolder:
		r.refuse(f.Node, "%s %.400q is a folder; name a file", what, path)
	}
	return path
}

func namesIn(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "*") // Only a suggestion is lost.
	return names
}

func (r *reader) valuesFile(f field) string {
	if written, ok := r.word(f); !ok || isURL(written) {
		return written
	}
	return r.local(f, "values file", false)
}

var repoChart = regexp.MustCompile(`^(\w[-\w.]*)/\w[-\w.]*$`)

// isInRepository tells repo/chart from a path of two parts by the first part: if that
// is beside the fleet file, this is a path, even a mistyped one. So is one that
// exists under the working directory, where it would be found by accident.
func (r *reader) isInRepository(written string) bool {
	parts := repoChart.FindStringSubmatch(written)
	return parts != nil && !isArchive(written) && !r.exists(r.join(parts[1])) && !r.exists(written)
}

func (r *reader) source(f field) string {
	written, ok := r.word(f)
	if !ok || isURL(written) || scpLike.MatchString(written) || r.isInRepository(written) {
		return written
	}
	return r.locate(f, written, "source", true)
}
