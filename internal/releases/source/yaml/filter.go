package yaml

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const maxGlobBytes = 4 << 10

// Globs choose among a folder's files, by their paths from it. The zero value takes them all.
type Globs struct{ Include, Exclude []string }

// IsZero reports that there are none.
func (g Globs) IsZero() bool { return len(g.Include)+len(g.Exclude) == 0 }

// A Filter is [Globs] that are ready for use.
type Filter struct{ include, exclude []*regexp.Regexp }

// Filter refuses a malformed glob.
func (g Globs) Filter() (f Filter, err error) {
	if f.include, err = compileGlobs(g.Include); err != nil {
		return Filter{}, err
	}
	f.exclude, err = compileGlobs(g.Exclude)
	return f, err
}

// Takes reports whether a file is included, and not excluded.
func (f Filter) Takes(rel string) bool {
	return (f.include == nil || matchesAny(f.include, rel)) && !f.Excludes(rel)
}

// Excludes also holds for a folder that is left out whole.
func (f Filter) Excludes(rel string) bool { return matchesAny(f.exclude, rel) }

func matchesAny(globs []*regexp.Regexp, rel string) bool {
	return slices.ContainsFunc(globs, func(glob *regexp.Regexp) bool { return glob.MatchString(filepath.ToSlash(rel)) })
}

func compileGlobs(globs []string) (compiled []*regexp.Regexp, _ error) {
	for _, glob := range globs {
		re, err := compileGlob(glob)
		if err != nil {
			return nil, fmt.Errorf("the glob %.200q %w", glob, err)
		}
		compiled = append(compiled, re)
	}
	return compiled, nil
}

var (
	globToken  = regexp.MustCompile(`(?s)\\.|\*\*/|\*\*|\[[^]]+\]|.`)
	wildcards  = map[string]string{"**/": `(?:.*/)?`, "**": `.*`, "*": `[^/]*`, "?": `[^/]`}
	errBadGlob = errors.New(`is malformed; close each "[" and "{", or write "\" before it`)
)

func compileGlob(glob string) (*regexp.Regexp, error) {
	glob = strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
	if len(glob) > maxGlobBytes {
		return nil, fmt.Errorf("is longer than the limit of %d KiB; split it", maxGlobBytes>>10)
	} else if strings.HasPrefix(glob, "/") || strings.HasPrefix(glob, "../") {
		return nil, errors.New("can match nothing; write it from the source's folder")
	}
	var pattern strings.Builder
	braces, last := 0, "/"
	for _, token := range globToken.FindAllString(glob, -1) {
		switch {
		case token == "**/" && !strings.HasSuffix(last, "/") && last != "{" && last != ",":
			pattern.WriteString(`.*/`)
		case wildcards[token] != "":
			pattern.WriteString(wildcards[token])
		case token == "[", token == `\`:
			return nil, errBadGlob
		case token == "{":
			braces++
			pattern.WriteString("(?:")
		case token == "," && braces > 0:
			pattern.WriteString("|")
		case token == "}" && braces > 0:
			braces--
			pattern.WriteString(")")
		case strings.HasPrefix(token, "[!"):
			pattern.WriteString("[^/" + regexp.QuoteMeta(token[2:len(token)-1]) + "]")
		case token[0] == '[':
			pattern.WriteString("[" + regexp.QuoteMeta(token[1:len(token)-1]) + "]")
		default:
			pattern.WriteString(regexp.QuoteMeta(strings.TrimPrefix(token, `\`)))
		}
		last = token
	}
	re, err := regexp.Compile(`(?s)^` + pattern.String() + `$`)
	if err != nil {
		return nil, errBadGlob
	}
	return re, nil
}
