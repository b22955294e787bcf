// Package follow applies the commits of a branch to a stack. It has no engine of its own: it
// decides which commit is next, and deploy does the rest.
//
// Replicas elect a leader by a Lease at the stack's home. The election only saves work. The stack's locks
// fence two leaders as they do two people, and each change names the last revision that its leader has seen.
// A leader that stops leaves its rollout as a crash would, and the next carries it on. That is also
// how a follower upgrades itself.
//
// It may import deploy, and what deploy may.
package follow

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

// Options say what to follow, and how.
type Options struct {
	Mirror *git.Mirror
	// Path is the stack's file in the repository, and Dir a folder for checkouts.
	Path, Dir string
	// Interval is the time between polls of the repository.
	Interval time.Duration
	// Identity is this replica's, and LeaseDuration how long its election outlives it.
	Identity      string
	LeaseDuration time.Duration

	// Open reads a stack's file, and sends no request but to discover clusters. Unless needSources is set,
	// the releases' files and credentials may be missing. Unlisted, if set, is the cluster of a file that lists none.
	Open func(ctx context.Context, path string, needSources bool, unlisted *stackfile.Cluster) (*deploy.Deployment, error)
	// Hub is called only for a stack that has targets.
	Hub func() (*queue.Client, error)
	// Loader gives a new one for each commit.
	Loader func() *source.Loader

	Log *slog.Logger
	// Report is told what becomes of each commit, by the leader. It must not block.
	Report func(Event)
	// Lead, if set, runs while this replica is the leader.
	Lead func(context.Context)
	// Woken, if set, is called on the leader when another replica has heard from the forge. It must not block.
	Woken func()
	// Keep, if set, runs while the leader has no rollout, with the stack as it was last committed. It must
	// return soon after its context ends. It is sent the stack again when its targets have changed.
	Keep func(ctx context.Context, first drift.Stack, later <-chan drift.Stack)
}

// An Event is a change in how a commit stands.
type Event struct {
	// Stack is empty if no commit has had a readable file.
	Stack string
	following.Standing
	// Again marks one that has been reported before. It is for a forge, which may have missed it, and not for people.
	Again bool
	// Took is set at the end of a rollout.
	Took time.Duration
}

// A Follower is one replica.
type Follower struct {
	Options
	// polls wakes the poller, and news the loop that acts.
	polls, news signal
	head        atomic.Pointer[head]
	stack       atomic.Pointer[stack]
	leading     atomic.Bool
	proven      atomic.Bool
	// states are those of the head and the target, as of the leader's last step.
	states atomic.Pointer[[2]following.State]
	// checkedOut is the commit in the work tree, and examined the last head that was asked for the stack's file.
	checkedOut, examined string
	// seen is the head as of the last look for that file.
	seen *head
	// lines has one for each home that is a target. Only that of the election has a session.
	lines map[venue]*deploy.Line
}

// head is the result of the last poll. Its commit is that of the last that worked.
type head struct {
	release.Commit
	err error
}

// A signal holds one wake-up.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New returns a follower that has done nothing yet.
func New(o Options) *Follower {
	return &Follower{Options: o, polls: make(signal, 1), news: make(signal, 1), lines: map[venue]*deploy.Line{}}
}

// Pushed has the repository polled at once, by the leader too.
func (f *Follower) Pushed(ctx context.Context) error {
	f.polls.send()
	if s := f.stack.Load(); s != nil && !f.leading.Load() {
		return s.Follower().Wake(ctx)
	}
	return nil
}

// Leading reports whether this replica is the leader.
func (f *Follower) Leading() bool { return f.leading.Load() }

// States returns how the branch's head stands, and the commit that the stack is to have. Only the leader knows.
func (f *Follower) States() (head, target following.State) {
	if s := f.states.Load(); s != nil && f.leading.Load() {
		return s[0], s[1]
	}
	return "", ""
}

// Trusted returns the latest readable stack file of the branch, and its commit. The file is nil if there is none
// yet. It was read without its sources, and the folder that it names has since moved on.
func (f *Follower) Trusted() (release.Commit, *stackfile.File) {
	if s := f.stack.Load(); s != nil {
		return s.commit, s.File
	}
	return release.Commit{}, nil
}

// Lease is for use once Trusted has a file.
func (f *Follower) Lease() following.Lease { return f.stack.Load().Follower() }

// Reached returns the failure of the last poll, if any.
func (f *Follower) Reached() error {
	if h := f.head.Load(); h != nil {
		return h.err
	}
	return errors.New("the repository has not been fetched yet")
}

// Run follows until ctx ends. A rollout may then still be at work, and the process must exit.
func (f *Follower) Run(ctx context.Context) {
	var poller sync.WaitGroup
	defer poller.Wait()
	poller.Go(func() { f.poll(ctx) })
	poller.Go(func() { trimCache(ctx) })
	for ctx.Err() == nil {
		f.findStack(ctx)
		if f.stack.Load() != nil {
			f.campaign(ctx)
		} else {
			f.await(ctx, f.Interval)
		}
	}
}

// trimCache keeps the downloads of months from filling the disk. docs/reference/follow-git.md states the limit.
func trimCache(ctx context.Context) {
	const limit = 512 << 20
	for retry.Sleep(ctx, time.Hour) == nil {
		cache.Evict(limit, time.Now().Add(-6*time.Hour))
	}
}

// await returns at the next news, or after so long.
func (f *Follower) await(ctx context.Context, most time.Duration) {
	select {
	case <-ctx.Done():
	case <-f.news:
	case <-time.After(most):
	}
}

// backoff is for whatever has failed to be reached.
func (f *Follower) backoff() retry.Backoff {
	return retry.Backoff{First: min(time.Second, f.Interval), Max: f.Interval}
}

func (f *Follower) poll(ctx context.Context) {
	for failures := 0; ; {
		commit, err := f.Mirror.Head(ctx)
		if ctx.Err() != nil {
			return
		}
		now, pause := &head{commit, err}, f.Interval
		before := f.head.Load()
		if err != nil && before != nil {
			now.Commit = before.Commit
		}
		f.head.Store(now)
		if before == nil || now.Commit != before.Commit || textOf(err) != textOf(before.err) {
			f.news.send()
			if err != nil {
				f.Log.Warn("cannot read the branch", "error", err)
			}
		}
		if errors.Is(err, releases.ErrUnavailable) {
			failures++
			pause = f.backoff().Pause(failures)
		} else {
			failures = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-f.polls:
		case <-time.After(pause):
		}
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
