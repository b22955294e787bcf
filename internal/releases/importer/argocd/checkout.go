package argocd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
)

// A checkout is a folder that has a repository's files.
type checkout struct {
	dir string
	// repositories are those that it stands for, as [repositoryID] gives them.
	repositories []string
	// stated is set if the user gave the URL, and guessed has one that was chosen by its paths.
	stated  bool
	guessed string
	used    bool

	// commit and branch are empty for a folder without .git.
	commit, branch string
	hasRemote      bool
	// assumed is the revision that it is taken to hold, where git cannot tell.
	assumed     string
	wasAssumed  bool
	resolutions map[string]string
}

func (r *reader) openCheckouts(ctx context.Context) error {
	for _, written := range r.Checkouts {
		c := &checkout{dir: written, resolutions: map[string]string{}}
		if url, dir, hasURL := strings.Cut(written, "="); hasURL && !exists(written) {
			c.dir, c.repositories, c.stated = dir, []string{repositoryID(url)}, true
		}
		if info, err := os.Stat(c.dir); err != nil || !info.IsDir() {
			return fmt.Errorf("the checkout %q is not a folder; write DIR, or URL=DIR", download.WithoutCredentials(c.dir))
		}
		if exists(filepath.Join(c.dir, ".git")) {
			c.commit = c.git(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
			c.branch = c.git(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
			for line := range strings.Lines(c.git(ctx, "config", "--get-regexp", `^remote\..*\.url$`)) {
				_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
				c.hasRemote = true
				// A clone of a folder does not tell which repository it is.
				if !c.stated && strings.Contains(url, ":") && !filepath.IsAbs(url) && !strings.HasPrefix(url, "file:") {
					c.repositories = append(c.repositories, repositoryID(url))
				}
			}
		}
		r.checkouts = append(r.checkouts, c)
	}
	return nil
}

// git returns nothing if the command fails.
func (c *checkout) git(ctx context.Context, args ...string) string {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", c.dir}, args...)...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

var urlParts = regexp.MustCompile(`^(?:[\w+]+://)?(?:[^/]*@)?([^/:]*)(?::\d+/|[:/])?(.*?)(?:\.git)?/*$`)

// repositoryID is the same for a repository's addresses over HTTPS and SSH.
func repositoryID(url string) string {
	return strings.ToLower(urlParts.ReplaceAllString(strings.TrimSpace(url), "$1/$2"))
}

func (r *reader) checkoutOf(url string) *checkout {
	id := repositoryID(url)
	if i := slices.IndexFunc(r.checkouts, func(c *checkout) bool { return slices.Contains(c.repositories, id) }); i >= 0 {
		return r.checkouts[i]
	}
	return nil
}

// A mention is a place in a repository that an object names.
type mention struct{ url, revision, path string }

// mentionsOf looks at any mapping with a repoURL, so that it also finds those of generators and templates.
func mentionsOf(spec, value any) (found []mention) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = append(found, mentionsOf(spec, item)...)
		}
	case map[string]any:
		url, _ := value["repoURL"].(string)
		if url == "" {
			return mentionsOf(spec, slices.Collect(maps.Values(value)))
		} else if value["chart"] != nil || strings.Contains(url, "{{") || strings.HasPrefix(url, "oci://") {
			return nil
		}
		revision, _ := cmp.Or(value["targetRevision"], value["revision"]).(string)
		for key, text := range stringsOf("path", []any{value["path"], value["directories"], value["files"]}) {
			if key == "path" {
				found = append(found, mention{url, revision, text})
			}
		}
		if ref, isRef := value["ref"].(string); isRef {
			for _, text := range stringsOf("", spec) {
				if file, refers := strings.CutPrefix(text, "$"+ref+"/"); refers {
					found = append(found, mention{url, revision, file})
				}
			}
		}
	}
	return found
}

var patternStart = regexp.MustCompile(`[^/]*[*?\[{$].*`)

// has is 2 for a path that is there, and 1 for one that any repository has.
func (c *checkout) has(pattern string) int {
	fixed := path.Clean("/" + patternStart.ReplaceAllString(pattern, ""))
	switch {
	case fixed == "/":
		return 1
	case exists(filepath.Join(c.dir, fixed)):
		return 2
	}
	return 0
}

// bindCheckouts decides what git does not tell: which repository a checkout is of, and which revision it holds.
func (r *reader) bindCheckouts(objects []*object) {
	var mentions []mention
	for _, o := range objects {
		if o.deploys() {
			mentions = append(mentions, mentionsOf(o.Spec, o.Spec)...)
		}
	}
	for _, c := range r.checkouts {
		isKnown := func(m mention) bool { return r.checkoutOf(m.url) == c }
		if !c.stated && !c.used && c.guessed == "" && !slices.ContainsFunc(mentions, isKnown) {
			r.guessRepository(c, mentions, objects)
		}
		revisions := map[string]int{}
		for _, m := range mentions {
			switch {
			case !isKnown(m) || strings.Contains(m.revision, "{{"):
			case isDefaultBranch(m.revision):
				revisions[cmp.Or(m.revision, "HEAD")] += len(mentions)
			default:
				revisions[m.revision]++
			}
		}
		c.assumed = cmp.Or(c.assumed, highest(revisions))
	}
}

func (r *reader) guessRepository(c *checkout, mentions []mention, objects []*object) {
	inside := slices.ContainsFunc(objects, func(o *object) bool { return isWithin(c.dir, o.from.File) })
	alone := !slices.ContainsFunc(mentions, func(m mention) bool { return repositoryID(m.url) != repositoryID(mentions[0].url) })
	scores, urls := map[string]int{}, map[string]string{}
	for _, m := range mentions {
		id := repositoryID(m.url)
		// Beside its remotes, a clone can only be of a fork.
		isFork := slices.ContainsFunc(c.repositories, func(own string) bool { return path.Base(own) == path.Base(id) })
		if r.checkoutOf(m.url) != nil || len(c.repositories) > 0 && !isFork {
			continue
		}
		urls[id] = m.url
		switch c.has(m.path) {
		case 2:
			scores[id] += len(mentions)
		case 1:
			if inside || alone {
				scores[id]++
			}
		}
	}
	if id := highest(scores); id != "" {
		c.repositories, c.guessed = append(c.repositories, id), download.WithoutCredentials(urls[id])
	}
}

func isWithin(dir, file string) bool {
	dir, _ = filepath.Abs(dir)
	abs, _ := filepath.Abs(file)
	rel, err := filepath.Rel(dir, abs)
	return err == nil && filepath.IsLocal(rel) && exists(file)
}

func highest(scores map[string]int) (best string) {
	for _, key := range slices.Sorted(maps.Keys(scores)) {
		if scores[key] > scores[best] {
			best = key
		}
	}
	return best
}

func isDefaultBranch(revision string) bool {
	return slices.Contains([]string{"", "HEAD", "main", "master"}, revision)
}

// holds reports whether the files are those of a revision. It also returns the commit, if the checkout knows it.
func (c *checkout) holds(ctx context.Context, revision string) (_ bool, commit string) {
	revision = strings.TrimPrefix(cmp.Or(revision, "HEAD"), "refs/heads/")
	commit, resolved := c.resolutions[revision]
	if !resolved && c.commit != "" {
		for _, name := range []string{"refs/remotes/origin/" + revision, revision} {
			commit = cmp.Or(commit, c.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}"))
		}
		if revision == "HEAD" && c.git(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") == "refs/remotes/origin/"+c.branch {
			commit = c.commit
		}
		c.resolutions[revision] = commit
	}
	switch {
	case c.commit != "" && (revision == c.branch || commit == c.commit):
		return true, c.commit
	case commit != "" || c.hasRemote:
		return false, commit
	}
	c.assumed = cmp.Or(c.assumed, revision)
	holds := revision == c.assumed || isDefaultBranch(revision) && isDefaultBranch(c.assumed) && (revision == "HEAD" || c.assumed == "HEAD")
	c.wasAssumed = c.wasAssumed || holds
	return holds, ""
}

func (r *reader) noteCheckouts() {
	for _, c := range r.checkouts {
		at := importer.Origin{File: c.dir}
		switch {
		case !c.used:
			r.platform.Leave(at, "no Application was found to use this checkout; write URL=DIR to say which repository it is of")
		case c.guessed != "" && c.wasAssumed:
			r.platform.Leave(at, "git cannot tell what this folder is; by the paths that it has, it is taken for %s at %s", c.guessed, c.assumed)
		case c.guessed != "":
			r.platform.Leave(at, "by the paths that it has, this checkout is taken for %s, which is not among its remotes", c.guessed)
		case c.wasAssumed:
			r.platform.Leave(at, "git cannot tell which revision this folder holds; it is taken for %s", c.assumed)
		}
	}
}
