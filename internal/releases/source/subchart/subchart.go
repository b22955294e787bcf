// Package subchart says which of a chart's dependencies are to be fetched, and from where, as "helm dependency build" would.
// It also drops the defaults of theirs that a chart unsets. It downloads nothing, and imports nothing of Lockstep's.
package subchart

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/repo/v1"
)

// Missing names the dependencies that a chart's charts/ folder has in no version.
func Missing(c *helm.Chart) (names []string) {
	for _, wanted := range c.Metadata.Dependencies {
		present := slices.ContainsFunc(c.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == wanted.Name })
		if !present && !slices.Contains(names, wanted.Name) {
			names = append(names, wanted.Name)
		}
	}
	return names
}

// A Need is a dependency that names a repository, with the version of the chart's lock file if that has one.
type Need struct {
	Name, Version, Repository string
	// Unlocked is set if there is a lock file, and it has no version that fits.
	Unlocked bool
}

// Needs lists each once.
func Needs(c *helm.Chart) (needs []Need) {
	for i, d := range c.Metadata.Dependencies {
		n := Need{Name: d.Name, Version: d.Version, Repository: d.Repository}
		if c.Lock != nil && !n.IsLocal() {
			// Helm writes the entries in the chart's order, which tells two aliases of one chart apart.
			locked := slices.Concat(c.Lock.Dependencies[min(i, len(c.Lock.Dependencies)):], c.Lock.Dependencies)
			at := slices.IndexFunc(locked, func(l *helm.Dependency) bool { return l != nil && n.fits(l.Name, l.Version) })
			n.Unlocked = at < 0
			if at >= 0 {
				n.Version = locked[at].Version
			}
		}
		if n.Repository != "" && !slices.Contains(needs, n) {
			needs = append(needs, n)
		}
	}
	return needs
}

func (n Need) fits(name, version string) bool {
	return name == n.Name && (n.Version == "" || chartutil.IsCompatibleRange(n.Version, version))
}

// MetBy reports a chart of the name and the version.
func (n Need) MetBy(c *helm.Chart) bool { return n.fits(c.Name(), c.Metadata.Version) }

// IsLocal reports a dependency that is in a folder.
func (n Need) IsLocal() bool { return strings.HasPrefix(n.Repository, "file://") }

// Folder is that of a local dependency of the chart in parent. If within is set, it must be below that.
func (n Need) Folder(parent, within string) (string, error) {
	folder := strings.TrimPrefix(n.Repository, "file://")
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(parent, folder)
	}
	if below, err := filepath.Rel(within, folder); within != "" && (err != nil || !filepath.IsLocal(below)) {
		return "", fmt.Errorf("%.200q is outside the repository or artifact; correct its path", n.Repository)
	}
	return folder, nil
}

var repositoryName = regexp.MustCompile(`^(?:@|alias:)(.*)`)

// URL is that of the repository or the registry, which the chart may name as "helm repo add" did.
func (n Need) URL() (string, error) {
	name := repositoryName.FindStringSubmatch(n.Repository)
	if name == nil && strings.Contains(n.Repository, "://") {
		return strings.TrimRight(n.Repository, "/"), nil
	} else if name == nil {
		return "", fmt.Errorf(`its repository %.80q is no URL; write one, or "@NAME" for one that "helm repo add" has named`, n.Repository)
	}
	if known, err := repo.LoadFile(cli.New().RepositoryConfig); err == nil && known.Has(name[1]) {
		return strings.TrimRight(known.Get(name[1]).URL, "/"), nil
	}
	return "", fmt.Errorf(`there is no repository %.80q; run "helm repo add", or write its URL in the chart`, name[1])
}
