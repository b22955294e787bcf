package source

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/release"
)

// Portable is a spec whose source has been fetched and read, but neither decrypted nor rendered. An [Exporter]
// makes it, and an [Importer] on another machine loads it. It is JSON, and has no credentials.
//
// Its paths are only names: the importer looks them up in the records, and never on a disk.
type Portable struct {
	Release, Namespace string
	// Kind is "chart", or as [typeOf] gives it.
	Kind     string
	Location string                `json:",omitempty"`
	Origin   release.ReleaseSource `json:",omitzero"`
	Chart    sentChart             `json:",omitzero"`
	// Records are the digests of what disks have recorded.
	Records []string `json:",omitempty"`
	// Tree is the folder of the repository or artifact that the source is in. Trees has the address of each such folder.
	Tree  string            `json:",omitempty"`
	Trees map[string]string `json:",omitempty"`

	Values     chart.ValueFlags   `json:",omitzero"`
	ValuesFrom []valuesfrom.Entry `json:",omitempty"`
	Target     chart.Target       `json:",omitzero"`
	// Reshape has no edits or passes. Edits and Passes are those that apply to this source.
	Reshape Reshape          `json:",omitzero"`
	Edits   []kustomize.Edit `json:",omitzero"`
	Passes  []kustomize.Pass `json:",omitempty"`

	ChartOnly string `json:",omitempty"`
	// DropValues is that remedy in the words of the user's front end.
	DropValues                         string `json:",omitempty"`
	Quiet, ShowsSecrets, NoLiveSecrets bool   `json:",omitempty"`
}

const (
	chartKind = "chart"

	maxTrees        = 1000
	maxAddressBytes = 2048
)

type sentChart struct {
	// Items is the digest of them.
	Items string
	chart.About
}

// A sentBase is where a kustomization's base was checked out.
type sentBase struct{ Dir, Top string }

// check refuses what no exporter makes, and the code that renders does not expect.
func (s Portable) check() error {
	noEdits := func(pass kustomize.Pass) bool { return pass.Edits != nil && len(pass.Edits) == 0 }
	// Each folder is replaced by its address in messages, which must not make those grow without bounds.
	notInCache := func(dir string) bool {
		return !cache.IsDigest("sha256:"+path.Base(dir)) || len(s.Trees[dir]) > maxAddressBytes
	}
	switch {
	case !slices.Contains([]string{chartKind, "stdin", "file", "folder", "kustomize"}, s.Kind):
		return errors.New("its kind is unknown")
	case slices.ContainsFunc(s.Passes, noEdits):
		return errors.New("it has an empty pass")
	case len(s.Trees) > maxTrees || slices.ContainsFunc(slices.Collect(maps.Keys(s.Trees)), notInCache):
		return errors.New("its list of repositories is malformed")
	}
	return nil
}
