package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxUnreadable is how far back a follower that has just started looks for a stack's file.
const maxUnreadable = 50

// A stack is a commit's file, read without its sources.
type stack struct {
	*deploy.Deployment
	commit release.Commit
}

// A venue is where a stack's followers hold their election.
type venue struct {
	stack   release.OwnedBy
	cluster string
	target  bool
}

func venueOf(d *deploy.Deployment) venue {
	return venue{release.OwnedBy{Namespace: d.Namespace, Release: d.Name}, d.Clusters[0].Name, d.Clusters[0].IsTarget()}
}

// sharesLease reports whether another file's followers hold the same election.
func (s *stack) sharesLease(d *deploy.Deployment) bool { return venueOf(s.Deployment) == venueOf(d) }

func (f *Follower) tree() string { return filepath.Join(f.Dir, "checkout") }

func (f *Follower) checkOut(ctx context.Context, commit string) error {
	if f.checkedOut == commit {
		return nil
	}
	f.checkedOut = ""
	if err := f.Mirror.Checkout(ctx, commit, f.tree()); err != nil {
		return err
	}
	f.checkedOut = commit
	return nil
}

// open reads a commit's stack. Its files are there until another is opened.
func (f *Follower) open(ctx context.Context, commit string, needSources bool) (*deploy.Deployment, error) {
	if err := f.checkOut(ctx, commit); err != nil {
		return nil, err
	}
	path := filepath.Join(f.tree(), f.Path)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the commit has no %s; put the stack's file back, or follow it where it is now", f.Path)
	}
	d, err := f.Open(ctx, path, needSources, nil)
	if err != nil {
		return nil, err
	}
	d.Rollout.Park = true
	if at := venueOf(d); at.target {
		if f.lines[at] == nil {
			f.lines[at] = &deploy.Line{Queue: d.Clusters[0].Queue(), Target: at.cluster, Stack: at.stack, Replica: f.Identity}
		}
		d.Line = f.lines[at]
	}
	return d, nil
}

// cause words an error for someone who has the repository, and not this folder.
func (f *Follower) cause(err error) string {
	return releases.Brief(strings.ReplaceAll(err.Error(), f.tree()+string(filepath.Separator), ""))
}

// findStack keeps the stack at the latest commit that has a readable file. That says where the Lease is.
func (f *Follower) findStack(ctx context.Context) {
	h, known := f.head.Load(), f.stack.Load()
	f.seen = h
	if h == nil || h.ID == "" || h.ID == f.examined && known != nil {
		return
	}
	// With no stack yet, the head is read again: its signer may have been allowed since.
	commits, fresh := []release.Commit{h.Commit}, h.ID != f.examined
	if known == nil && fresh {
		if earlier, err := f.Mirror.Log(ctx, h.ID, "", maxUnreadable); err == nil && len(earlier) > 0 {
			commits = append(commits, earlier[1:]...)
		}
	}
	var first error
	for _, commit := range commits {
		d, err := f.open(ctx, commit.ID, false)
		if ctx.Err() != nil || unreachable(err) {
			f.Log.Warn("cannot read the stack's file yet", "commit", commit.Short(), "error", err)
			return
		} else if err == nil {
			if f.consider(ctx, &stack{d, commit}) {
				f.examined = h.ID
			}
			return
		} else if first == nil {
			first = err
		}
	}
	f.examined = h.ID
	if known == nil && fresh {
		// There is no Lease, so each replica says it.
		f.Report(Event{Standing: following.Standing{Commit: h.Commit, State: following.Refused, Cause: f.cause(first)}})
	}
}

// consider takes up the latest readable file. It returns false if that must be looked at again, as one that renames the stack.
func (f *Follower) consider(ctx context.Context, latest *stack) bool {
	known := f.stack.Load()
	if known == nil {
		first, err := f.firstStack(ctx, latest)
		if err != nil {
			f.Log.Warn("cannot tell which stack to follow yet", "error", f.cause(err))
			return false
		}
		f.stack.Store(first)
		return first == latest
	}
	if renames(known.Deployment, latest.Deployment) && !mayLeave(ctx, known) {
		return false
	}
	f.adopt(ctx, latest)
	return true
}

// adopt does not let a force-push move the follower to another stack, where no record would show it for one.
// A commit on top of the force-push does.
func (f *Follower) adopt(ctx context.Context, s *stack) {
	known := f.stack.Load()
	if known != nil && !known.sharesLease(s.Deployment) {
		follows, _ := f.Mirror.Follows(ctx, s.commit, known.commit)
		if !follows && f.Mirror.Tags == nil {
			follows, _ = f.Mirror.Follows(ctx, s.commit, release.Commit{ID: f.examined})
		}
		if !follows {
			return
		}
	}
	f.stack.Store(s)
}
