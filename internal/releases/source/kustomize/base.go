package kustomize

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Remotes fetches what a kustomization names.
type Remotes interface {
	Chart(ctx context.Context, r chart.Ref) (*chart.Chart, error)
	File(ctx context.Context, address string) ([]byte, error)
	// Base returns where a path of a repository is on the disk, and the top of that checkout.
	Base(ctx context.Context, a git.Address) (dir, top string, _ error)
}

// A Builder has the settings of builds. Its zero value renders no charts.
type Builder struct {
	Remotes Remotes
	// Disk has the files. Unless it is nil, nothing is fetched but by Pinning.
	Disk *disk.Disk
	// Pinning has Remotes fetch files and bases too, which are otherwise left to Kustomize. Quiet drops the warning of each.
	Pinning, Quiet bool
	// Within, if set, is the real path of a folder that the build may not leave.
	Within string
	// Unfilled says that variables will be substituted, and the objects checked again.
	Unfilled bool
	// Sealed decrypts nothing, and gives each encrypted value as [sops.Sealed]. The objects are then only to be looked at.
	Sealed bool
	// Edits and Globs are for the kustomization that is read, and not for patches. With Edits, a folder needs none of its own.
	Edits []Edit
	Globs yaml.Globs
}

var errOutside = errors.New("it leads outside the repository or artifact that it is in; correct the path")

// isOutside holds a source that was fetched to itself and its bases.
func (k *buildFiles) isOutside(real string) bool {
	return k.within != "" && k.checkoutOf(real) == ""
}

func (k *buildFiles) checkoutOf(real string) string {
	for _, top := range append([]string{k.within}, k.checkouts...) {
		if top != "" && strings.HasPrefix(real+string(os.PathSeparator), top+string(os.PathSeparator)) {
			return top
		}
	}
	return ""
}

// leaves reports a path that a kustomization in a checkout must not name.
func (k *buildFiles) leaves(dir, real string) bool {
	top := k.checkoutOf(dir)
	return top != "" && top != k.checkoutOf(real)
}

var (
	manifestURL = regexp.MustCompile(`(?i)^https?://[^?]*\.(ya?ml|json)($|\?)`)
	// Without "//", Kustomize takes the repository to end at ".git", after "_git/NAME", or after an owner and a name.
	repositoryEnds = []*regexp.Regexp{
		regexp.MustCompile(`^([^?]*?(?:\.git|/_git/[^/?]+))(?:/([^?]*))?(\?.*)?$`),
		regexp.MustCompile(`^((?:\w+://[^/]+/|[^/:]+:)[^/?]+/[^/?]+)(?:/([^?]*))?(\?.*)?$`),
	}
	doubleSlash = regexp.MustCompile(`^[^?]*[^:/]//`)
)

// baseAddress reads an entry as a Git base, if it is one. It goes by the spelling alone, so that a run with pins needs no server.
func baseAddress(entry string) (_ git.Address, isBase bool, _ error) {
	entry = strings.TrimPrefix(entry, "git::")
	if strings.HasPrefix(strings.ToLower(entry), "github.com") {
		entry = "https://" + strings.Replace(entry, ":", "/", 1)
	}
	web := strings.HasPrefix(entry, "http://") || strings.HasPrefix(entry, "https://")
	onGitHub := strings.HasPrefix(entry, "https://github.com/") && !strings.Contains(entry, "/releases/")
	if web && (manifestURL.MatchString(entry) || !repositoryMarks.MatchString(entry) && !onGitHub) {
		return git.Address{}, false, nil
	}
	for _, end := range repositoryEnds {
		if parts := end.FindStringSubmatch(entry); parts != nil && !doubleSlash.MatchString(entry) {
			entry = parts[1] + "//" + parts[2] + parts[3]
		}
	}
	a, err := git.Parse(entry, "", "")
	return a, true, err
}

// pinned fetches an entry through the Remotes, and returns the path to give in its place.
func (k *buildFiles) pinned(address, dir string, r role) (string, error) {
	a, isBase, err := baseAddress(address)
	if err != nil {
		return "", err
	}
	if !isBase {
		name, err := k.download(address, dir, r)
		if name == "" && err == nil {
			return "", errors.New("its URL is malformed; correct it")
		}
		return name, err
	}
	base, top, err := k.remotes.Base(k.ctx, a)
	if err != nil {
		return "", err
	}
	k.checkouts = append(k.checkouts, top)
	real, err := k.disk.RealPath(base)
	if err != nil {
		return "", textfile.WithoutPath(err)
	}
	k.use(real, dir, r)
	// Kustomize takes no absolute path for a base.
	return filepath.Rel(dir, real)
}
