package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxFallback is how many commits are tried, from the latest back, for one that lands.
const maxFallback = 10

// load takes up the last leader's record or, if there is none, makes one from the ledger.
func (l *leader) load(ctx context.Context, ledger *releases.Ledger) error {
	found, err := l.at.Follower().Read(ctx)
	if err != nil {
		return err
	} else if found == nil {
		return errors.New("the follower's Lease is gone")
	}
	// The same history may have a new address or branch, and what was reverted or rolled back must then stay so.
	repository := l.Mirror.String()
	same := found.Repository == repository || found.Head.ID == l.seen.ID
	if !same && found.Head.ID != "" && l.Mirror.Tags == nil {
		if same, err = l.Mirror.Follows(ctx, l.seen.Commit, found.Head); unreachable(err) {
			return err
		}
	}
	l.record, l.saved, l.loaded = found.Record, found.Record, true
	l.record.Repository = repository
	l.record.Standings = slices.Clone(found.Standings)
	l.retry.CompareAndSwap(nil, &found.Retry)
	if !same {
		l.record = following.Record{Repository: repository, Told: ledger.Number(), Retried: found.Retry}
		if found.Repository == "" {
			l.recall(ledger)
		}
	}
	l.record.Path = l.Path
	for _, s := range l.record.Standings {
		l.Report(Event{Stack: l.at.Name, Standing: s, Again: true})
	}
	return nil
}

func (l *leader) recall(ledger *releases.Ledger) {
	r := &l.record
	for _, revision := range ledger.Revisions {
		if !revision.Followed {
			continue
		}
		r.Standings = append(slices.DeleteFunc(r.Standings, func(s following.Standing) bool { return s.Commit.ID == revision.Commit.ID }),
			standingOf(revision, time.Now()))
		r.Head, r.Target, r.After = revision.Commit, revision.Commit, revision.Number-1
		if revision.Status == releases.StatusCommitted {
			l.level(revision.Commit, revision)
		}
	}
	if pending := ledger.Pending(); pending != nil {
		r.Told = pending.Number - 1
	}
}

// level notes that the clusters agree with a commit, at a revision that may be nil.
func (l *leader) level(commit release.Commit, at *releases.Revision) {
	l.record.Floor, l.record.Level, l.record.LevelAt = commit.ID, commit.ID, ""
	if at != nil {
		l.record.LevelAt = at.ID
	}
}

// tell reports how a commit stands, unless that is known.
func (l *leader) tell(s following.Standing) { l.tellTimed(s, 0) }

func (l *leader) tellTimed(s following.Standing, took time.Duration) {
	s.Cause = l.cause(errors.New(s.Cause))
	before := l.record.Of(s.Commit.ID)
	if before == s {
		return
	}
	l.record.Standings = append(slices.DeleteFunc(l.record.Standings, func(old following.Standing) bool { return old == before }), s)
	// A cause that is only worded otherwise, as by a port's number, is no news.
	l.Report(Event{Stack: l.at.Name, Standing: s, Took: took, Again: before.State == s.State && before.Revision+s.Revision == 0})
}

// absorb reports what the ledger says of the follower's revisions, and of people's.
func (l *leader) absorb(ledger *releases.Ledger) {
	r := &l.record
	// The ledger has started afresh, as after an uninstall.
	r.Told, r.After = min(r.Told, ledger.Number()), min(r.After, ledger.Number())
	for _, revision := range ledger.Revisions {
		if revision.Number <= r.Told {
			continue
		}
		decided := revision.Status != releases.StatusPending
		if revision.Followed && decided {
			l.tellTimed(standingOf(revision, time.Now()), revision.FinishedAt.Sub(revision.StartedAt))
		} else if revision.Followed && (revision.Number > r.After || revision.Commit.ID != r.Target.ID) {
			l.tell(standingOf(revision, time.Now()))
		}
		if revision.Followed && revision.Status == releases.StatusCommitted {
			l.level(revision.Commit, revision)
			l.due[revision.Commit.ID] = time.Now().Add(l.Interval)
		}
		// Should a later commit fail, those that came with the aborted one must not be tried in its place.
		if revision.Followed && revision.AbortedBy != "" {
			r.Floor = revision.Commit.ID
		}
		if decided {
			r.Told = revision.Number
		}
	}
	by := overruling(r, ledger)
	if by == nil || r.Target.ID == "" || by.Status == releases.StatusPending {
		return
	}
	r.Floor = r.Target.ID
	if !by.Followed && r.Of(r.Target.ID).State != following.Reverted {
		l.tell(following.Standing{Commit: r.Target, State: following.Held, Revision: by.Number, Cause: fmt.Sprintf(
			"Revision %d (%s by %s) came after it, and holds until the next commit or a retry.", by.Number, by.Description, by.Actor)})
	}
}

// choose brings the record up to the branch, and returns the commits that may be applied.
func (l *leader) choose(ctx context.Context, ledger *releases.Ledger) ([]release.Commit, error) {
	r, h := &l.record, l.seen
	l.noteProblem(h.err)
	if h.ID != r.Head.ID || h.Ref != r.Head.Ref {
		if err := l.advance(ctx, h.Commit); err != nil {
			return nil, err
		}
	}
	l.meetRetry(ledger)
	target, after := r.Target, l.stack.Load().File.Stack.After
	switch {
	case r.Head.ID == r.Target.ID || r.Of(r.Head.ID).Rewritten:
		l.promotion = promotion{}
	case after != nil:
		target = l.promoted(ctx, after)
	default:
		target = r.Head
	}
	if target.ID != r.Target.ID {
		r.Target, r.After = target, ledger.Number()
	}
	var commits []release.Commit
	if target.ID != r.Floor && target.ID != "" {
		commits = append(commits, target)
	}
	// A branch that has been put back must not be taken for one that has moved on.
	if len(commits) > 0 && r.Floor != "" && after == nil && r.Of(target.ID).State != "" && l.follows(ctx, target, r.Floor) {
		if earlier, err := l.Mirror.Log(ctx, target.ID, r.Floor, maxFallback); err == nil && len(earlier) > 1 {
			commits = append(commits, earlier[1:]...)
		}
	}
	if current := ledger.Current(); current != nil && current.ID == r.LevelAt && l.lags(ctx, ledger) {
		if level, err := l.Mirror.Log(ctx, r.Level, "", 1); err == nil {
			commits = append(commits, level...)
		}
	}
	l.forget(commits, ledger.Pending())
	return commits, nil
}

func (l *leader) follows(ctx context.Context, commit release.Commit, earlier string) bool {
	follows, _ := l.Mirror.Follows(ctx, commit, release.Commit{ID: earlier})
	return follows
}

const rewritten = "The branch was force-pushed, so the clusters stay as they are. To apply this, push a commit on top of it, or retry."

// advance refuses a head that comes after neither the last one, nor the target.
func (l *leader) advance(ctx context.Context, commit release.Commit) error {
	if l.Mirror.Tags != nil {
		return l.advanceTag(ctx, commit)
	}
	r := &l.record
	follows, err := true, error(nil)
	if r.Head.ID != "" {
		follows, err = l.Mirror.Follows(ctx, commit, r.Head)
	}
	if err != nil {
		return err
	}
	if !follows && (r.Head.ID == r.Target.ID || !l.follows(ctx, commit, r.Target.ID)) {
		l.tell(following.Standing{Commit: commit, State: following.Refused, Cause: rewritten, Rewritten: true})
	}
	r.Head = commit
	return nil
}

const retagged = "A tag was moved or deleted, so the clusters stay as they are. To apply this, tag a version above %s, or retry."

// advanceTag goes by the target alone, or a tag could be moved by deleting it first.
func (l *leader) advanceTag(ctx context.Context, commit release.Commit) error {
	r := &l.record
	higher, err := l.Mirror.Follows(ctx, commit, r.Target)
	switch {
	case err != nil:
		return err
	case commit.ID == r.Target.ID:
		r.Target = commit
	case !higher:
		l.tell(following.Standing{Commit: commit, State: following.Refused, Cause: fmt.Sprintf(retagged, r.Target.Ref), Rewritten: true})
	case r.Of(commit.ID).Rewritten:
		l.tell(following.Standing{Commit: commit, State: following.Waiting, Cause: "It has a higher version now."})
	}
	r.Head = commit
	return nil
}

// meetRetry makes the target new again. A head that was force-pushed becomes the target.
func (l *leader) meetRetry(ledger *releases.Ledger) {
	r, asked := &l.record, *l.retry.Load()
	if asked == r.Retried {
		return
	}
	r.Retried = asked
	standing := r.Of(asked.Commit)
	if asked.Commit != r.Target.ID && (asked.Commit != r.Head.ID || !standing.Rewritten) {
		return
	}
	if asked.Commit == r.Target.ID {
		r.After, standing.Commit = ledger.Number(), r.Target
	}
	if r.Floor == asked.Commit {
		r.Floor = ""
	}
	delete(l.due, asked.Commit)
	delete(l.failures, asked.Commit)
	l.targets.absent, l.targets.mends, l.frozen = absence{}, pace{}, frozen{}
	l.tell(following.Standing{Commit: standing.Commit, State: following.Waiting, Cause: asked.Actor + " has asked for a retry."})
}

// noteProblem says on the last commit that the branch is gone, and takes that back when it returns.
func (l *leader) noteProblem(err error) {
	r, problem := &l.record, ""
	if err != nil {
		problem = l.cause(err)
	}
	if problem == r.Problem {
		return
	}
	r.Problem = problem
	if standing := r.Of(r.Head.ID); err == nil && standing.State != "" {
		l.Report(Event{Stack: l.at.Name, Standing: standing, Again: true})
	} else if err != nil && !unreachable(err) && r.Head.ID != "" {
		l.Report(Event{Stack: l.at.Name, Standing: following.Standing{Commit: r.Head, State: following.Refused, Cause: problem}})
	}
}

// forget drops what is known of the commits that are no longer in question.
func (l *leader) forget(commits []release.Commit, pending *releases.Revision) {
	r := &l.record
	kept := map[string]bool{"": true, r.Head.ID: true, r.Target.ID: true, r.Level: true}
	for _, commit := range commits {
		kept[commit.ID] = true
	}
	if pending != nil {
		kept[pending.Commit.ID] = true
	}
	// A new target has no fallback until it has been tried, and must then find the earlier failures.
	excess := len(r.Standings) - 2*maxFallback
	r.Standings = slices.DeleteFunc(r.Standings, func(s following.Standing) bool {
		if kept[s.Commit.ID] || r.Floor != r.Target.ID && excess <= 0 {
			return false
		}
		excess--
		return true
	})
	maps.DeleteFunc(l.due, func(commit string, _ time.Time) bool { return !kept[commit] })
	maps.DeleteFunc(l.failures, func(commit string, _ int) bool { return !kept[commit] })
}
