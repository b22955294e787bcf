package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// History has the revisions that are kept, oldest first: a fleet's in Revisions, or a lone cluster's in Records.
type History struct {
	Revisions []*releases.Revision
	Records   []release.Release
}

// History returns the last revisions, or all if most is 0.
func (d *Deployment) History(ctx context.Context, most uint) (History, error) {
	if d.Direct() {
		records, err := onLone(ctx, d, whole.History, most, func(rel *kube.Release) ([]release.Release, error) { return rel.Revisions(ctx) })
		return History{Records: lastOf(records, most)}, err
	}
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if err != nil {
		return History{}, err
	} else if len(result.Ledger.Revisions) == 0 && f.stack != nil {
		return History{}, f.notFound()
	} else if len(result.Ledger.Revisions) == 0 {
		return History{}, d.errorf("%w: %s has no fleet revision of %s in namespace %s; for one cluster's history, %s",
			release.ErrNotFound, result.Home, d.Name, d.Namespace, remedy.GiveOneCluster)
	}
	var history History
	for _, r := range lastOf(slices.DeleteFunc(slices.Clone(result.Ledger.Revisions), f.passesOver), most) {
		history.Revisions = append(history.Revisions, f.shown(ctx, result, r))
	}
	return history, nil
}

func lastOf[T any](history []T, most uint) []T {
	if most > 0 && most < uint(len(history)) {
		return history[uint(len(history))-most:]
	}
	return history
}

// Diff is what differs between the records of two revisions. It holds no secret.
type Diff struct {
	Fleet    *Fleet
	From, To int
	// Differing counts the members that differ, those that were added or removed included.
	Differing int
	// Members has those that were compared.
	Members []MemberDiff
	// Added and Removed name the clusters that had a part in only To, or only From.
	Added, Removed []string
	// Skipped names those that had a part in both, and that the deployment lacks.
	Skipped []string
}

// MemberDiff is one member's share of a diff.
type MemberDiff struct {
	Member
	Diff *ReleaseDiff
}

// Diff compares two revisions. If to is 0, it compares from and the one in place, and puts the earlier first, so that a rollout
// under way reads as what it would change. A fleet's diff may come with the errors of the members that could not be compared.
func (d *Deployment) Diff(ctx context.Context, from, to int) (*Diff, error) {
	if d.Direct() {
		return d.diffDirect(ctx, from, to)
	}
	f, result, err := d.look(ctx, releases.VerbDiff)
	defer f.close()
	if err != nil {
		return nil, err
	}
	if to == 0 {
		current := result.Ledger.Current()
		if current == nil {
			return nil, d.errorf("%s to compare with; see %s", d.lacks("committed "), d.history())
		}
		from, to = min(from, current.Number), max(from, current.Number)
	}
	before, err := f.numbered(result.Ledger, from)
	if err != nil {
		return nil, err
	}
	after, err := f.numbered(result.Ledger, to)
	if err != nil {
		return nil, err
	}
	return f.compare(ctx, result, before, after)
}

func (d *Deployment) diffDirect(ctx context.Context, from, to int) (*Diff, error) {
	own, err := onLone(ctx, d, whole.Diff, [2]int{from, to}, func(rel *kube.Release) (own whole.Difference, err error) {
		if to == 0 {
			inPlace, err := rel.InPlace(ctx)
			if err != nil {
				return own, err
			}
			from, to = min(from, inPlace), max(from, inPlace)
		}
		changes, err := rel.Diff(ctx, from, to)
		return whole.Difference{From: from, To: to, Diff: changes}, err
	})
	if err != nil {
		return nil, err
	}
	diff := &Diff{From: own.From, To: own.To}
	diff.add(d.member(0), own.Diff)
	return diff, nil
}

func (d *Diff) add(m Member, own *ReleaseDiff) {
	d.Members = append(d.Members, MemberDiff{m, own})
	if !own.Quiet {
		d.Differing++
	}
}

func (f *fleet) compare(ctx context.Context, result *releases.Result, from, to *releases.Revision) (*Diff, error) {
	diff := &Diff{Fleet: f.standing(ctx, result), From: from.Number, To: to.Number}
	before, after, has := from.ByID(), to.ByID(), f.roster()
	included := func(p *releases.Part) bool {
		return p != nil && p.LeftOut == "" && (f.stack == nil || f.stack.selects(ownerOf(p.Release)))
	}
	own := make([]*ReleaseDiff, len(f.members))
	errs := f.onAnswering(result, func(i int, m *slot) (err error) {
		if id := m.State().ID; included(before[id]) && included(after[id]) {
			own[i], err = diffParts(ctx, m, from, to, before[id], after[id])
		}
		return err
	})
	for i, err := range errs {
		if err == nil && own[i] != nil {
			diff.add(f.places[i], own[i])
		}
	}
	for _, p := range to.Parts {
		if included(&p) && !included(before[p.ID]) {
			diff.Added = append(diff.Added, p.Name)
		} else if included(&p) && !has(p.ID, p.Name) {
			diff.Skipped = append(diff.Skipped, p.Name)
		}
	}
	for _, p := range from.Parts {
		if included(&p) && !p.Role.Leaves() && !included(after[p.ID]) {
			diff.Removed = append(diff.Removed, p.Name)
		}
	}
	diff.Differing += len(diff.Added) + len(diff.Removed)
	return diff, f.failures(errs)
}

func diffParts(ctx context.Context, m *slot, from, to *releases.Revision, before, after *releases.Part) (*kube.RevisionDiff, error) {
	if before.Quiet && after.Quiet && before.Revision == after.Revision {
		return &kube.RevisionDiff{Quiet: true, Changes: []kube.ObjectDiff{}}, nil
	}
	history, err := m.Revisions(ctx)
	if err != nil {
		return nil, err
	}
	// If a change ended before the cluster had stored it, its number has gone to another.
	check := func(revision *releases.Revision, part *releases.Part) error {
		stored := func(r release.Release) bool {
			return r.Revision == part.Revision && (part.Quiet || member.Record{Release: &r}.PartOf(revision))
		}
		if part.Revision == 0 || slices.ContainsFunc(history, stored) {
			return nil
		}
		return fmt.Errorf("it has no record of %s; name a later one", revision.Title())
	}
	if err := check(from, before); err != nil {
		return nil, err
	}
	if err := check(to, after); err != nil {
		return nil, err
	}
	return m.Diff(ctx, before.Revision, after.Revision)
}
