// Package starter writes a first stack file, from the sources in a folder.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// maxName leaves room for a number within the limit of a release's name.
const maxName = 48

// A Starter is a first stack file.
type Starter struct {
	// Tree is searched for charts and kustomizations.
	Tree     string
	Clusters []stackfile.Cluster
	// Namespace, if set, is that of every release.
	Namespace string
}

// Create writes a new file at path, and returns it as it reads. It never replaces one.
func (s Starter) Create(ctx context.Context, path string) (*stackfile.File, error) {
	folder, err := yaml.RealPath(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	sources, err := source.Find(ctx, s.Tree)
	if err != nil {
		return nil, fmt.Errorf("cannot search %q: %w", s.Tree, err)
	} else if len(sources) > stackfile.MaxReleases {
		return nil, fmt.Errorf("%q has %d sources, and a stack may have %d releases; name a smaller folder",
			s.Tree, len(sources), stackfile.MaxReleases)
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s already exists; edit it, or remove it to start again", path)
	} else if err != nil {
		return nil, err
	}
	_, err = out.WriteString(s.text(folder, sources))
	err = errors.Join(err, out.Close())
	var file *stackfile.File
	if err == nil {
		file, err = stackfile.Options{}.Read(ctx, path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return file, nil
}

func (s Starter) text(folder string, sources []string) string {
	var b strings.Builder
	b.WriteString("# yaml-language-server: $schema=./fleet.schema.json\n")
	b.WriteString("# For completion in an editor, run: lockstep schema > fleet.schema.json\n")
	fmt.Fprintf(&b, "name: %s\n", textfile.QuoteYAML(nameFrom(filepath.Base(folder), "stack")))
	if len(s.Clusters) > 0 {
		b.WriteString("clusters:\n")
	}
	for _, c := range s.Clusters {
		fmt.Fprintf(&b, "  - %s: %s\n", c.Kind(), textfile.QuoteYAML(c.Context))
	}
	if s.Namespace != "" {
		fmt.Fprintf(&b, "defaults:\n  namespace: %s\n", textfile.QuoteYAML(s.Namespace))
	}
	if len(sources) == 0 {
		b.WriteString("releases: []\n# - name: shop\n#   source: ./charts/shop\n")
		return b.String()
	}
	b.WriteString("releases:\n")
	for i, name := range namesOf(sources) {
		location := sources[i]
		if relative, err := filepath.Rel(folder, location); err == nil {
			location = filepath.ToSlash(relative)
			if filepath.IsLocal(relative) && relative != "." {
				location = "./" + location
			}
		}
		fmt.Fprintf(&b, "  - name: %s\n    source: %s\n", textfile.QuoteYAML(name), textfile.QuoteYAML(strings.ReplaceAll(location, "${", "$${")))
	}
	return b.String()
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameFrom(text, otherwise string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), maxName)], "-"), otherwise)
}

// namesOf names each source as its folder, or an overlay as its application and itself.
func namesOf(sources []string) (names []string) {
	for _, dir := range sources {
		base, parent := filepath.Base(dir), filepath.Dir(dir)
		if filepath.Base(parent) == "overlays" {
			base = filepath.Base(filepath.Dir(parent)) + "-" + base
		} else if slices.Contains([]string{"base", "chart", "helm", "deploy", "k8s", "kustomize"}, base) {
			base = filepath.Base(parent)
		}
		base = nameFrom(base, "app")
		name := base
		for n := 2; slices.Contains(names, name); n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		names = append(names, name)
	}
	return names
}
