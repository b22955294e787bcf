package flux

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const globCharacters = "*?[]"

// A graft is one copy of an ArtifactGenerator: the file or folder "from" of a tree is at "to" in the artifact.
type graft struct {
	tree     *tree
	from, to string
	// selected is empty if all below "from" is copied.
	selected, excluded []pattern
	strategy           string
}

// within returns the way from a folder down to a path.
func within(dir, name string) (string, bool) {
	rel, err := filepath.Rel(dir, name)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

func (g graft) has(file string) bool {
	rel, ok := within(g.from, file)
	return ok && !g.tree.hides(file) && (g.selected == nil || ignores(g.selected, file)) &&
		!ignores(g.excluded, rel) && !ignores(g.excluded, file)
}

// sourceOf returns the path in the tree that stands for one in the artifact, if the copy keeps the layout between them.
func (g graft) sourceOf(name string) (string, bool) {
	if rel, ok := within(g.to, name); ok {
		return path.Join(g.from, rel), true
	}
	rel, ok := within(name, g.to)
	dir, kept := strings.CutSuffix("/"+g.from, "/"+rel)
	return path.Join(".", dir), ok && kept
}

// An artifact is one that an ArtifactGenerator makes.
type artifact struct {
	generator *object
	copies    []copying
	// sources go by "@ALIAS".
	sources map[string]id
}

func (c *cluster) addArtifacts(generator *object) {
	var spec generatorSpec
	c.decode(generator, &spec)
	sources := map[string]id{}
	for _, s := range spec.Sources {
		sources["@"+s.Alias] = generator.target(reference{Kind: s.Kind, Name: s.Name, Namespace: s.Namespace})
	}
	for _, a := range spec.Artifacts {
		c.artifacts[id{"ExternalArtifact", generator.Namespace, a.Name}] = &artifact{generator, a.Copy, sources}
	}
}

// graftsOf reads the copies that make an artifact. It returns none if the generator is refused.
func (c *cluster) graftsOf(ctx context.Context, a *artifact) (all []graft) {
	for _, step := range a.copies {
		alias, from, _ := strings.Cut(step.From, "/")
		if _, listed := a.sources[alias]; !listed {
			c.Refuse(a.generator.origin(), "it copies from %s, which is not among its sources; correct that", alias)
			return nil
		}
		t := c.treeOf(ctx, a.sources[alias], a.generator, "")
		if t == nil {
			return nil
		}
		all = append(all, newGraft(t, from, step))
	}
	if all == nil {
		c.Refuse(a.generator.origin(), "one of its artifacts copies nothing; correct it")
	}
	return all
}

// newGraft follows source-watcher: "a/**" copies what is in a, other globs keep their whole path, and the rest is as for cp.
func newGraft(t *tree, from string, step copying) graft {
	g := graft{tree: t, from: path.Join(".", from), to: path.Join(".", strings.TrimPrefix(step.To, "@artifact")), strategy: step.Strategy}
	g.excluded = parsePatterns(".", strings.Join(step.Exclude, "\n"))
	dir, whole := strings.CutSuffix(g.from, "/**")
	info, err := os.Stat(filepath.Join(t.dir, g.from))
	switch {
	case whole && !strings.ContainsAny(dir, globCharacters):
		g.from = dir
	case strings.ContainsAny(g.from, globCharacters):
		g.from, g.selected = ".", parsePatterns(".", "/"+g.from)
	case strings.HasSuffix(step.To, "/"), err == nil && info.IsDir():
		g.to = path.Join(g.to, path.Base(g.from))
	}
	return g
}

// enter returns the tree and the path there that stand for a folder of an artifact. The tree hides what was not copied.
func enter(grafts []graft, name string) (_ *tree, dir string, ok bool) {
	meeting := slices.DeleteFunc(slices.Clone(grafts), func(g graft) bool {
		source, _ := g.sourceOf(name)
		if _, below := within(g.to, name); below {
			return g.tree.dir != "" && !isDir(filepath.Join(g.tree.dir, source))
		}
		_, above := within(name, g.to)
		return !above
	})
	// A folder with nothing but one other folder in it builds as that does.
	if len(meeting) == 1 && isDir(filepath.Join(meeting[0].tree.dir, meeting[0].from)) {
		if _, above := within(name, meeting[0].to); above {
			name = meeting[0].to
		}
	}
	var first graft
	for _, g := range meeting {
		source, kept := g.sourceOf(name)
		if !kept || g.strategy == "Extract" || first.tree != nil && (g.tree.dir != first.tree.dir || source != dir) {
			return nil, "", false
		}
		first, dir = g, source
	}
	if first.tree == nil {
		return nil, "", false
	}
	view := *first.tree
	view.isArtifact = true
	view.hides = func(file string) bool {
		// A file counts if the way to it from the folder is the same in the artifact.
		way, _ := filepath.Rel(dir, file)
		return !slices.ContainsFunc(grafts, func(g graft) bool {
			source, kept := g.sourceOf(path.Join(name, filepath.ToSlash(way)))
			return g.tree.dir == first.tree.dir && kept && source == file && g.has(file)
		})
	}
	return &view, dir, true
}
