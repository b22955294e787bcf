package appset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/gobwas/glob"
)

type gitGenerator struct {
	RepoURL         string            `json:"repoURL"`
	Revision        string            `json:"revision"`
	Directories     []gitPattern      `json:"directories"`
	Files           []gitPattern      `json:"files"`
	PathParamPrefix string            `json:"pathParamPrefix"`
	Values          map[string]string `json:"values"`

	RequeueAfterSeconds any `json:"requeueAfterSeconds"`
	Template            any `json:"template"`
}

type gitPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

func (e expansion) git(g *gitGenerator) (sets []params, _ error) {
	patterns, matcher := g.Directories, folderMatcher
	if len(patterns) == 0 {
		patterns, matcher = g.Files, fileMatcher
	}
	if len(patterns) == 0 {
		return nil, errors.New("a git generator must have directories or files")
	}
	files, paths, err := e.Repository(g.RepoURL, g.Revision)
	if err != nil {
		return nil, err
	}
	included, excluded := map[string]bool{}, map[string]bool{}
	for _, pattern := range patterns {
		matches, err := matcher(pattern.Path)
		if err != nil {
			return nil, fmt.Errorf("the path %.200q is a malformed pattern; correct it", pattern.Path)
		}
		for _, name := range paths {
			if matches(name) {
				included[name], excluded[name] = true, excluded[name] || pattern.Exclude
			}
		}
	}
	for _, name := range paths {
		if !included[name] || excluded[name] {
			continue
		}
		contents := []params{nil}
		if len(g.Directories) == 0 {
			if contents, err = readParams(files, name); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		for _, content := range contents {
			p := params{}
			e.set(p, content)
			e.setPath(p, g.PathParamPrefix, name)
			if err := e.addValues(p, g.Values); err != nil {
				return nil, err
			}
			sets = append(sets, p)
		}
	}
	return sets, nil
}

func folderMatcher(pattern string) (func(string) bool, error) {
	_, err := path.Match(pattern, "")
	return func(name string) bool {
		folder, isFolder := strings.CutSuffix(name, "/")
		matches, _ := path.Match(pattern, folder)
		return matches && isFolder && !strings.Contains("/"+folder, "/.")
	}, err
}

// fileMatcher takes a pathspec of git, which is Argo CD's default: "*" crosses folders, and a folder stands for its files.
func fileMatcher(pattern string) (func(string) bool, error) {
	pattern = path.Clean(pattern)
	compiled, err := glob.Compile(strings.NewReplacer("{", `\{`, "}", `\}`, "**", "*").Replace(pattern))
	return func(name string) bool {
		return !strings.HasSuffix(name, "/") && (compiled.Match(name) || strings.HasPrefix(name, pattern+"/"))
	}, err
}

func readParams(files fs.FS, name string) ([]params, error) {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxTextBytes {
		return nil, fmt.Errorf("it is not a file of up to %d MiB; exclude it", maxTextBytes>>20)
	}
	f, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(f)
	if err != nil {
		return nil, err
	}
	if one, err := fromYAML[params](string(text)); err == nil {
		return []params{one}, nil
	}
	several, err := fromYAML[[]params](string(text))
	if err != nil {
		return nil, errors.New("it is neither a mapping nor a list of them; correct or exclude it")
	}
	return several, nil
}

func (e expansion) setPath(p params, prefix, name string) {
	folder := path.Dir(name)
	about := params{"basename": path.Base(folder), "basenameNormalized": Normalize(path.Base(folder))}
	if !strings.HasSuffix(name, "/") {
		about["filename"], about["filenameNormalized"] = path.Base(name), Normalize(path.Base(name))
	}
	segments := strings.Split(folder, "/")
	if e.isGo() {
		about["path"], about["segments"] = folder, segments
		if prefix == "" {
			p["path"] = about
		} else {
			p[prefix] = params{"path": about}
		}
		return
	}
	key := strings.TrimPrefix(prefix+".path", ".")
	e.set(p, params{key: about})
	p[key] = folder
	for i, segment := range segments {
		p[fmt.Sprintf("%s[%d]", key, i)] = segment
	}
}
