package releases

import (
	"maps"
	"slices"
)

// Lagging has the targets that a revision, which may be nil, has left out. One is false if the revision has nothing for it to
// catch up to, as a rollback to before it came has not.
func (r *Revision) Lagging() map[string]bool {
	lagging := map[string]bool{}
	for i := 0; r != nil && i < len(r.Parts); i++ {
		if p := r.Parts[i]; p.Target && p.LeftOut != "" {
			told, seen := lagging[p.ClusterName()]
			lagging[p.ClusterName()] = (told || !seen) && !p.Stranded
		}
	}
	return lagging
}

// Outdated names the targets that have a catch-up to a commit, which may be nil, and that the revision after it does not have.
// Their workers would apply what that revision replaces, or even rolls back.
func Outdated(commit, next *Revision) []string {
	lagging := commit.Lagging()
	for _, p := range next.Parts {
		if p.Target {
			delete(lagging, p.ClusterName())
		}
	}
	return slices.Sorted(maps.Keys(lagging))
}

// toldOther reports a target that one of two revisions has left out, and that they have told to run different things.
func toldOther(a, b *Revision) bool {
	lagging := a.Lagging()
	for name, told := range b.Lagging() {
		before, seen := lagging[name]
		lagging[name] = told && (before || !seen)
	}
	first, second := a.wantedOf(lagging), b.wantedOf(lagging)
	for name, wanted := range first {
		if other, listed := second[name]; listed && !maps.Equal(wanted, other) {
			return true
		}
	}
	return false
}

// wantedOf has what the members of some targets are to run, by target and release.
func (r *Revision) wantedOf(targets map[string]bool) map[string]map[string]string {
	wanted := map[string]map[string]string{}
	for _, p := range r.Parts {
		name := p.ClusterName()
		if !p.Target || !targets[name] {
			continue
		} else if wanted[name] == nil {
			wanted[name] = map[string]string{}
		}
		if !p.Role.Leaves() && p.Wanted != "" {
			wanted[name][p.Release] = p.Wanted
		}
	}
	return wanted
}
