// Package flux reads what Flux would apply from a repository. It starts at a cluster's folder, and builds
// each Kustomization that it meets, as the controllers would. It decrypts nothing and reads no cluster.
//
// Of Lockstep it may import release, textfile, remedy, source and importer.
package flux

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Input says what to read.
type Input struct {
	// Dirs are clusters' folders, or folders of those.
	Dirs []string
	// Repo is the top of the source that Flux was bootstrapped with.
	Repo string
	// Vars stand in for variables that only a cluster or an encrypted file has, where a stack cannot look them up.
	Vars map[string]string
	// Offline leaves other repositories and registries unread.
	Offline bool
}

// Read follows each cluster's Kustomizations.
func Read(ctx context.Context, in Input) (*importer.Platform, error) {
	if !isDir(in.Repo) {
		return nil, fmt.Errorf("the repository %s is not a folder; name the top of its checkout", in.Repo)
	}
	r := &reader{Input: in, Platform: new(importer.Platform), loader: source.NewLoader(nil, nil), patterns: map[string][]pattern{}}
	var clusters []*cluster
	for _, given := range in.Dirs {
		dirs, err := clusterFolders(belowTop(in.Repo, given))
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			c, err := r.newCluster(dir)
			if err != nil {
				return nil, err
			}
			if err := c.follow(ctx); err != nil {
				return nil, err
			}
			clusters = append(clusters, c)
		}
	}
	for _, c := range clusters {
		c.describe(ctx)
	}
	nameApart(clusters)
	for _, c := range clusters {
		c.addMembers()
	}
	for _, faults := range []textfile.Faults{r.Refused, r.Left} {
		for i := range faults {
			faults[i].Cause = standIn.ReplaceAllLiteralString(faults[i].Cause, "${…}")
		}
	}
	return r.Platform, context.Cause(ctx)
}

// A reader has what the clusters share.
type reader struct {
	Input
	*importer.Platform
	loader *source.Loader
	// patterns has those of each checkout, by its folder.
	patterns map[string][]pattern
}

func (r *reader) newCluster(dir string) (*cluster, error) {
	top, err := yaml.RealPath(r.Repo)
	if err != nil {
		return nil, err
	}
	real, err := yaml.RealPath(dir)
	if err != nil {
		return nil, err
	}
	path, err := filepath.Rel(top, real)
	if err != nil || !filepath.IsLocal(path) {
		return nil, fmt.Errorf("%s is not in the repository %s; name the top of the checkout that has it", dir, r.Repo)
	}
	name := filepath.Base(real)
	if slices.ContainsFunc(r.Clusters, func(c importer.Cluster) bool { return c.Name == name }) {
		return nil, fmt.Errorf("two clusters' folders are named %s; import them one at a time", name)
	}
	r.Clusters = append(r.Clusters, importer.Cluster{Name: name})
	return &cluster{reader: r, name: name, path: filepath.ToSlash(path)}, nil
}

// belowTop takes the top of a repository for its folder "clusters", unless Flux syncs the top itself.
func belowTop(repo, dir string) string {
	top, _ := filepath.Abs(repo)
	given, _ := filepath.Abs(dir)
	clusters := filepath.Join(dir, "clusters")
	if given == top && isDir(clusters) && !isDir(filepath.Join(dir, bootstrapName)) && yaml.KustomizationIn(dir) == "" {
		return clusters
	}
	return dir
}

// clusterFolders takes a folder for one cluster's, unless it has only folders, and those look like clusters:
// some have the flux-system that "flux bootstrap" writes, or the folder's name says so.
func clusterFolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; name a cluster's folder, such as clusters/staging", dir, textfile.WithoutPath(err))
	}
	var all, bootstrapped []string
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		switch {
		case e.Name()[0] == '.':
		case e.Name() == bootstrapName, isManifest(path):
			return []string{dir}, nil
		case isDir(filepath.Join(path, bootstrapName)):
			bootstrapped = append(bootstrapped, path)
		case isDir(path):
			all = append(all, path)
		}
	}
	if len(bootstrapped) > 0 {
		return bootstrapped, nil
	}
	if abs, _ := filepath.Abs(dir); filepath.Base(abs) == "clusters" && len(all) > 0 {
		return all, nil
	}
	return []string{dir}, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isManifest(path string) bool {
	return filepath.Ext(path) == ".yaml" || filepath.Ext(path) == ".yml"
}
