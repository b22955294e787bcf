// Package preview says on each open pull request what its merge would do to a stack.
//
// A pull request is untrusted, so it is planned in a process of its own. That process has no credentials for a cluster: it asks
// through a guard in this one. Package confine keeps it to its checkout, and to the servers and credentials that the branch uses.
// What it shows of an object is the difference between two renderings of Git, and never what a cluster or a record holds.
// It has no way to a hub, and so sends nothing to a worker, which has keys.
//
// It may import follow and forge, and what they may.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// maxTries is for a preview that cannot reach a server, which may be the pull request's own doing.
	maxTries = 3
	maxWait  = 15 * time.Minute
)

// A Previewer keeps the pull requests' comments and statuses up to date.
type Previewer struct {
	Forge  forge.Forge
	Mirror *git.Mirror
	// Path is the stack's file in the repository, and Dir a folder for checkouts.
	Path, Dir string
	// Interval is the time between listings of the pull requests, and Changed asks for one at once.
	Interval time.Duration
	Changed  <-chan struct{}
	// Trusted gives the branch's commit and its file, or a nil file.
	Trusted func() (release.Commit, *stackfile.File)
	// Lease is the follower's, and Connect is not for a target.
	Lease   func() following.Lease
	Connect func(stackfile.Cluster) (*rest.Config, error)
	// Command is a command line that calls [Plan]. Environment is this process's.
	Command     []string
	Environment []string
	Log         *slog.Logger
}

// A term is what a leader knows.
type term struct {
	*Previewer
	lease following.Lease
	// told is nil until it has been read from the Lease, which has saved.
	told, saved map[int]following.Preview
	unfinished  map[int]*attempt
}

// An attempt is the work on one pair of commits.
type attempt struct {
	pair     following.Preview
	failures int
	due      time.Time
	// result is kept while the forge does not take it.
	result *Result
}

// Run previews one pull request at a time, until ctx ends.
func (p *Previewer) Run(ctx context.Context) {
	t := &term{Previewer: p, unfinished: map[int]*attempt{}}
	for said := ""; ctx.Err() == nil; {
		more, err := t.sweep(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != said {
			p.Log.Warn("cannot preview pull requests", "error", err)
		}
		said = fmt.Sprint(err)
		if more {
			continue
		}
		select {
		case <-ctx.Done():
		case <-p.Changed:
		case <-time.After(p.Interval):
		}
	}
}

// sweep previews those that have changed. It stops early, with more, if its listing has become stale.
func (t *term) sweep(ctx context.Context) (more bool, _ error) {
	base, file := t.Trusted()
	if file == nil {
		return false, nil
	}
	if err := t.recall(ctx); err != nil {
		return false, err
	}
	pulls, err := t.Forge.Pulls(ctx, t.Mirror.Address.Ref)
	if err != nil {
		return false, err
	}
	listed, open := time.Now(), map[int]bool{}
	var pushed, others []forge.Pull
	for _, pull := range pulls {
		open[pull.Number] = true
		if told := t.told[pull.Number]; told.Head != short(pull.Head) {
			pushed = append(pushed, pull)
		} else if told.Base != short(base.ID) {
			others = append(others, pull)
		}
	}
	maps.DeleteFunc(t.told, func(number int, _ following.Preview) bool { return !open[number] })
	maps.DeleteFunc(t.unfinished, func(number int, _ *attempt) bool { return !open[number] })
	for _, pull := range slices.Concat(pushed, others) {
		pair, a := following.Preview{Head: short(pull.Head), Base: short(base.ID)}, t.unfinished[pull.Number]
		if a == nil || a.pair != pair {
			a = &attempt{pair: pair}
			t.unfinished[pull.Number] = a
		} else if time.Now().Before(a.due) {
			continue
		}
		if err := t.preview(ctx, pull, base, file, a); ctx.Err() != nil {
			return false, context.Cause(ctx)
		} else if err != nil {
			t.Log.Warn("cannot preview", "pull", pull.Number, "error", err)
			a.due = time.Now().Add(min(t.Interval<<min(a.failures, 10), maxWait))
			a.failures++
		}
		t.save(ctx)
		select {
		case <-t.Changed:
			return true, nil
		default:
			if time.Since(listed) > t.Interval {
				return true, nil
			}
		}
	}
	t.save(ctx)
	return false, nil
}

func short(commit string) string { return commit[:min(len(commit), 16)] }

func (t *term) recall(ctx context.Context) error {
	if t.told != nil {
		return nil
	}
	t.lease = t.Lease()
	found, err := t.lease.Read(ctx)
	if err != nil {
		return err
	}
	t.told = map[int]following.Preview{}
	if found != nil {
		maps.Copy(t.told, found.Previews)
	}
	t.saved = maps.Clone(t.told)
	return nil
}

// save may fail: the next leader would only plan again.
func (t *term) save(ctx context.Context) {
	if !maps.Equal(t.told, t.saved) && t.lease.SavePreviews(ctx, t.told) == nil {
		t.saved = maps.Clone(t.told)
	}
}

func (t *term) preview(ctx context.Context, pull forge.Pull, base release.Commit, file *stackfile.File, a *attempt) error {
	status := forge.Status{Context: "lockstep/" + file.Stack.Name + "/plan", Ref: pull.Ref, State: forge.Running, Description: "Planning."}
	if a.result == nil {
		// A forge that refuses this will also refuse the outcome, and is reported then.
		_ = t.Forge.SetStatus(ctx, pull.Head, status)
		result, err := t.plan(ctx, pull, base, file)
		if err != nil {
			t.Log.Warn("cannot plan", "pull", pull.Number, "error", err)
			result = Result{Error: "The follower could not fetch or plan the pull request; its log says why.", Unreachable: true}
		}
		if result.Unreachable && a.failures+1 < maxTries || ctx.Err() != nil {
			return fmt.Errorf("it will be tried again: %.500s", result.Error+strings.Join(result.Unseen, "; "))
		}
		a.result = &result
	}
	told := t.told[pull.Number]
	status.State, status.Description = a.result.status()
	var unsaid error
	if !a.result.quiet() || told.Commented {
		marker := fmt.Sprintf("<!-- lockstep:%s/%s -->", file.Stack.Namespace, file.Stack.Name)
		body := a.result.comment(marker, file.Stack.Name, a.pair, t.Forge.CommentLimit())
		status.URL, unsaid = t.Forge.Comment(ctx, pull.Number, marker, body)
		told.Commented = told.Commented || unsaid == nil
		t.told[pull.Number] = told
	}
	// A comment that is refused, as on a locked pull request, must not leave its check running.
	if err := cmp.Or(t.Forge.SetStatus(ctx, pull.Head, status), unsaid); err != nil {
		return err
	}
	told.Head, told.Base = a.pair.Head, a.pair.Base
	t.told[pull.Number] = told
	delete(t.unfinished, pull.Number)
	t.Log.Info("previewed", "pull", pull.Number, "head", a.pair.Head, "base", a.pair.Base, "outcome", status.Description)
	return nil
}
