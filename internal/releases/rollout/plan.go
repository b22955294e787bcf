package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// Plan has every member plan its part, and writes nothing. The result's Revision
// is the one that Apply would open.
func (c *Coordinator) Plan(ctx context.Context, change releases.Change) (*releases.Result, error) {
	r := c.start()
	if err := r.findHome(ctx, true); err != nil {
		return r.finish(err)
	}
	draft, err := r.plan(ctx, change, r.present())
	r.result.Revision, r.result.Quiet = draft, err == nil && r.quiet(draft)
	return r.finish(err)
}

// plan has some members plan, and drafts the revision from what all have said.
func (r *run) plan(ctx context.Context, change releases.Change, members []*member) (*releases.Revision, error) {
	r.emit(Event{Kind: EventPlanning})
	draft := r.draft(change)
	if err := r.admit(draft); err != nil {
		return draft, err
	}
	err := order{graph: change.Graph}.each(members, func(m *member, blocked bool) error {
		// Without what it needs, its plan would only have faults that are not its own.
		if blocked || r.isLost(m) {
			return errSkipped
		}
		proposal, err := m.Plan(ctx)
		if errors.Is(err, releases.ErrUnavailable) {
			r.lose(m, err)
			return errSkipped
		}
		m.proposal = &proposal
		return err
	})
	draft = r.draft(change)
	err = cmp.Or(context.Cause(ctx), err, r.admit(draft))
	if err == nil && change.Admit != nil {
		err = change.Admit(cmp.Or(r.former, r.ledger()).Current())
	}
	if err == nil && change.Confirm != nil {
		err = change.Confirm()
	}
	if err == nil && change.Again {
		draft.WaiveGates(r.history().Current())
	}
	if err == nil && change.Guard != nil {
		first := &draft.Rollout.Waves[0]
		first.Because = change.Guard()
		first.Approval = first.Approval || first.Because != ""
	}
	return draft, err
}

// admit says why the change cannot do without the members that are lost, if so.
func (r *run) admit(draft *releases.Revision) error {
	lost := r.lostClusters()
	switch {
	case len(lost) == 0:
		return nil
	case r.home.lost != nil:
		return r.homeLost()
	case slices.ContainsFunc(lost, func(f releases.Failure) bool { return !errors.Is(f.Err, releases.ErrUnavailable) }):
		return lost
	}
	if err := draft.Tolerable(); err != nil {
		return errors.Join(lost, err)
	}
	return nil
}

// quiet reports a draft that needs no revision. A stack's also records who its members are.
func (r *run) quiet(draft *releases.Revision) bool {
	idle := len(r.where(func(m *member) bool { return m.proposal == nil || !m.proposal.Quiet })) == 0
	return idle && (r.Stack == nil || recorded(r.history(), draft)) && !awaitsWorker(r.history().Current(), draft)
}

// wantedBy gives the parts' digests by their names. The revision may be nil.
func wantedBy(revision *releases.Revision) map[string]string {
	wanted := map[string]string{}
	for i := 0; revision != nil && i < len(revision.Parts); i++ {
		if p := revision.Parts[i]; p.Wanted != "" {
			wanted[p.Name] = p.Wanted
		}
	}
	return wanted
}

// awaitsWorker reports a draft that has news for a target which it leaves out. That needs a commit to catch up to.
func awaitsWorker(current, draft *releases.Revision) bool {
	wanted, away := wantedBy(current), map[string]bool{}
	for _, p := range draft.Parts {
		if p.LeftOut != "" && p.Wanted != wanted[p.Name] {
			return true
		}
		away[p.ClusterName()] = p.LeftOut != ""
		delete(wanted, p.Name)
	}
	// It may have left the list, or a release that it has yet to install may have left the file.
	return len(releases.Outdated(current, draft)) > 0 || current != nil && slices.ContainsFunc(current.Parts, func(p releases.Part) bool {
		return away[p.ClusterName()] && p.LeftOut != "" && wanted[p.Name] != ""
	})
}

// ShortDigest is as much of one as it takes to tell a revision's objects from the next's.
func ShortDigest(digest string) string { return digest[max(0, len(digest)-12):] }

func (r *run) draft(change releases.Change) *releases.Revision {
	number := max(r.ledger().Number(), r.floor) + 1
	if r.former != nil {
		number = max(number, r.former.Number()+1)
	}
	draft := &releases.Revision{Number: number, ID: fmt.Sprint(r.ID, "-", number), Status: releases.StatusPending,
		Actor: r.Actor, User: r.author, StartedAt: time.Now().UTC(), Unlisted: change.Unlisted, Name: change.Name, Setup: change.Setup,
		Rollout: &releases.Rollout{Owner: r.ID, Runner: r.Actor, Waves: slices.Clone(change.Waves),
			Checks: change.Checks, Tolerate: change.Tolerate, Hold: change.Hold}}
	if r.CatchUp != nil {
		draft.Number, draft.ID = r.CatchUp.Revision, r.CatchUp.ID
	}
	wanted := wantedBy(r.history().Current())
	draft.Operation, draft.RollbackTo = cmp.Or(change.Operation, release.OperationInstall), change.RollbackTo
	var members map[string]releases.Part
	if r.Stack != nil {
		members = r.history().Members()
	}
	sourced := false
	for _, m := range r.members {
		part := releases.Part{ID: m.State().ID, Name: m.Name(), Wave: change.WaveOf[m.cluster], Settings: change.SettingsOf[m.Name()]}
		part.Target = change.Targets[m.Name()]
		if own, told := change.Wanted[m.Name()]; told {
			part.Wanted, part.Stranded = own, own == ""
		} else if part.Target {
			part.Wanted = wanted[m.Name()]
		}
		if cluster := change.ClusterOf[m.Name()]; cluster != "" {
			part.Cluster, part.Wave = cluster, change.WaveOf[m.Name()]
		}
		if m.lost != nil {
			part.LeftOut = releases.Brief(m.lost.Error())
		} else if m.proposal != nil {
			record := m.proposal.Record
			part.Revision, part.Quiet, part.Owes = record.Revision, m.proposal.Quiet, !m.proposal.Quiet
			part.Digest = ShortDigest(record.RenderedDigest)
			if draft.Operation == release.OperationInstall && r.Stack == nil && (part.Quiet || record.Operation != release.OperationInstall) {
				draft.Operation = release.OperationUpgrade
			}
			// A commit may be only for a target that is away.
			if r.Stack == nil && !sourced {
				draft.Source, draft.Package, sourced = record.Source, record.Manifest, !part.Quiet && record.Source.Location != ""
			}
		}
		if r.Stack == nil || stackPart(&part, m, change, members) {
			draft.Parts = append(draft.Parts, part)
		}
	}
	if r.Stack != nil {
		draft.Source, draft.Commit, draft.Followed = change.Source, change.Commit, change.Followed
		r.completeDraft(draft, change.Graph)
		if draft.Operation == release.OperationInstall && len(members) > 0 {
			draft.Operation = release.OperationUpgrade
		}
	}
	if change.Redact != nil {
		change.Description = change.Redact(change.Description)
	}
	draft.Description = releases.Brief(cmp.Or(change.Description, draft.Operation.Describe(draft.RollbackTo)))
	return draft
}

// stayQuiet ends a run with nothing to change. It adds no revision, but a member
// that was behind or has joined is now known to be level.
func (r *run) stayQuiet(ctx context.Context, draft *releases.Revision) error {
	r.result.Quiet, r.result.Revision = true, draft
	if r.Stack != nil {
		// Where nothing changes, nobody's health counts.
		return nil
	}
	if err := each(r.present(), 0, func(m *member) error { return m.Stage(ctx) }); err != nil {
		return err
	}
	level := func(current *releases.Revision) []releases.Part {
		parts := current.ByID()
		return slices.DeleteFunc(slices.Clone(draft.Parts), func(p releases.Part) bool {
			return p.LeftOut != "" || parts[p.ID] != nil && parts[p.ID].LeftOut == ""
		})
	}
	current := r.ledger().Current()
	if current == nil || len(level(current)) == 0 {
		return nil
	}
	return r.update(ctx, func(l *releases.Ledger) error {
		now := l.Current()
		if now == nil || now.ID != current.ID {
			return errSame
		}
		for _, p := range level(now) {
			i := slices.IndexFunc(now.Parts, func(old releases.Part) bool { return old.ID == p.ID || old.ID == "" && old.Name == p.Name })
			if i < 0 {
				now.Parts = append(now.Parts, p)
			} else if !now.Parts[i].Owes {
				now.Parts[i] = p
			}
		}
		return nil
	})
}
