package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	sigsyaml "sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

const maxOutline = 4 << 20

// Find lists the charts and kustomizations below a folder.
// It leaves out what is only a part of another source: a subchart, a library, a base or a component.
func Find(ctx context.Context, tree string) (sources []string, _ error) {
	root, err := yaml.RealPath(tree)
	if err != nil {
		return nil, textfile.WithoutPath(err)
	} else if yaml.IsFile(root) {
		return nil, errors.New("it is a file; name a folder")
	}
	parts := map[string]bool{}
	err = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(dir); {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, context.Cause(ctx))
		case !entry.IsDir():
			return nil
		case dir != root && (strings.HasPrefix(name, ".") || slices.Contains([]string{"node_modules", "vendor", "testdata"}, name)):
			return fs.SkipDir
		case yaml.IsChart(dir):
			if peek(filepath.Join(dir, yaml.ChartFile)).Type != "library" {
				sources = append(sources, dir)
			}
			return fs.SkipDir
		}
		if path := yaml.KustomizationIn(dir); path != "" {
			k := peek(path)
			for _, part := range slices.Concat(k.Resources, k.Bases, k.Components) {
				parts[filepath.Join(dir, part)] = true
			}
			for _, chart := range k.HelmCharts {
				parts[filepath.Join(dir, cmp.Or(k.HelmGlobals.ChartHome, "charts"), chart.Name)] = true
			}
			if k.Kind != "Component" {
				sources = append(sources, dir)
			}
		}
		return nil
	})
	return slices.DeleteFunc(sources, func(dir string) bool { return parts[dir] }), err
}

// An outline is what a Chart.yaml or a kustomization says of its place among others.
type outline struct {
	Type, Kind                   string
	Resources, Bases, Components []string
	HelmCharts                   []struct{ Name string }
	HelmGlobals                  struct{ ChartHome string }
}

// peek leaves a file's faults for the first plan, which explains them.
func peek(path string) (o outline) {
	raw, _ := wholefile.Read(path, maxOutline)
	_ = sigsyaml.Unmarshal(textfile.Clean(raw), &o)
	return o
}
