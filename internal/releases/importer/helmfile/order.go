package helmfile

import (
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/release"
)

// orderFiles has each helmfile's releases wait for those of the one before it, in each cluster.
// It adds only the needs that others do not imply.
func (e *environment) orderFiles(entries []*entry) {
	at := importer.Origin{File: shown(e.r.File)}
	for _, c := range e.Clusters {
		var files [][]*entry
		position := map[release.OwnedBy]int{}
		own := slices.DeleteFunc(slices.Clone(entries), func(x *entry) bool { return x.Cluster != c.Name })
		for i, x := range own {
			if i == 0 || x.state != own[i-1].state {
				files = append(files, nil)
			}
			files[len(files)-1], position[x.OwnedBy] = append(files[len(files)-1], x), len(files)
		}
		needsLater := func(x *entry) bool {
			return slices.ContainsFunc(x.Needs, func(need release.OwnedBy) bool { return position[need] > position[x.OwnedBy] })
		}
		if slices.ContainsFunc(own, needsLater) {
			e.Leave(at, "the order of the helmfiles is not kept, since a release needs one of a later file; add the needs that it stood for")
			continue
		}
		for i := 1; i < len(files); i++ {
			e.Leave(at, "the order of the helmfiles has become needs; remove those between releases that do not depend on each other")
			last := unneeded(files[i-1])
			for _, x := range files[i] {
				if !slices.ContainsFunc(x.Needs, func(need release.OwnedBy) bool { return position[need] == position[x.OwnedBy] }) {
					x.Needs = append(x.Needs, last...)
				}
			}
		}
	}
}

// unneeded returns the releases that none of the others needs.
func unneeded(entries []*entry) (ids []release.OwnedBy) {
	needed := map[release.OwnedBy]bool{}
	for _, x := range entries {
		for _, need := range x.Needs {
			needed[need] = true
		}
	}
	for _, x := range entries {
		if !needed[x.OwnedBy] {
			ids = append(ids, x.OwnedBy)
		}
	}
	return ids
}
