package chart

import (
	"cmp"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// A Ref names a chart. The fields after Location are Helm's flags of those names.
type Ref struct {
	Location, Repo, Version   string
	Username, Password        string
	CAFile, CertFile, KeyFile string

	InsecureSkipTLSVerify, PlainHTTP, PassCredentials bool
	Devel, DependencyUpdate                           bool

	// Shown, if set, stands for the Location in messages and records. Within is the folder of the cache that has the chart, if one does.
	Shown, Within string

	// Wording words the remedies in warnings.
	Wording remedy.Wording
}

// IsChart tells a chart from other sources, without using the network. It takes all that is in a registry for one.
func (r Ref) IsChart() bool {
	if r.Repo != "" || strings.HasPrefix(r.Location, "oci://") {
		return true
	}
	if isURL(r.Location) {
		return isArchive(withoutCredentials(r.Location))
	}
	switch stat, err := confine.Stat(r.Location); {
	case err != nil:
		return isArchive(r.Location) || r.inKnownRepository()
	case stat.IsDir():
		return yaml.IsChart(r.Location)
	}
	return filepath.Base(r.Location) == yaml.ChartFile || isArchive(r.Location)
}

// Request is what a remote chart or artifact is pinned by.
func (r Ref) Request() pin.Request {
	if r.Repo == "" && isURL(r.Location) && !IsOCI(r.Location) {
		return FileRequest(r.Location)
	}
	return pin.Request{Source: r.shown(), Wanted: r.wanted()}
}

func (r Ref) wanted() string {
	version := strings.TrimSpace(r.Version)
	if version == "" && r.Devel {
		return ">0.0.0-0"
	}
	return version
}

// IsRemote reports what is on a server.
func (r Ref) IsRemote() bool {
	if r.Repo != "" || isURL(r.Location) {
		return true
	}
	_, err := confine.Stat(r.Location)
	return err != nil && r.inKnownRepository()
}

func (r Ref) inKnownRepository() bool {
	name, chart, _ := strings.Cut(r.Location, "/")
	if name == "" || chart == "" {
		return false
	}
	known, err := repo.LoadFile(cli.New().RepositoryConfig)
	return err == nil && known.Has(name)
}

// shown is the location as messages and records give it.
func (r Ref) shown() string {
	if r.Repo != "" {
		return strings.TrimRight(withoutCredentials(r.Repo), "/") + "/" + withoutCredentials(r.Location)
	}
	return cmp.Or(r.Shown, withoutCredentials(r.Location))
}

func isURL(location string) bool { return strings.Contains(location, "://") }

func isArchive(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

var withoutCredentials = download.WithoutCredentials
