package forge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

const (
	// maxQueued is how many commits may wait for their statuses, and how many are remembered once they have them.
	maxQueued = 256
	// maxTries keeps a status that the forge stumbles on from holding up the rest. An outage holds them all, and is waited out.
	maxTries = 5
	// maxRewordings leaves room for a commit's last state, as GitHub takes only 1,000 statuses of a commit and a context.
	maxRewordings = 50
	// flushTime is how long the queue outlives its follower.
	flushTime = 3 * time.Second
)

var looks = map[following.State]struct {
	state State
	text  string
}{
	following.Waiting:    {Pending, "Waiting"},
	following.Running:    {Running, "Rolling out"},
	following.Approval:   {Pending, "Waiting for approval"},
	following.Parked:     {Pending, "Parked"},
	following.Halted:     {Failure, "Halted"},
	following.Committed:  {Success, "Committed"},
	following.Unchanged:  {Success, "Nothing to change"},
	following.Refused:    {Failure, "Refused"},
	following.Reverted:   {Failure, "Reverted"},
	following.Superseded: {Canceled, "Superseded"},
	following.Held:       {Canceled, "Overruled"},
}

func statusOf(e follow.Event) Status {
	look := looks[e.State]
	if e.Revision != 0 && e.State != following.Held {
		look.text += fmt.Sprintf(" (revision %d)", e.Revision)
	}
	if e.Cause != "" {
		look.text += ": " + e.Cause
	}
	return Status{
		Context: strings.TrimSuffix("lockstep/"+e.Stack, "/"), State: look.state, Description: look.text,
		Ref: e.Commit.Ref, Explain: look.state == Failure && !e.Again,
	}
}

// A mark is a status on its way to a commit.
type mark struct {
	commit string
	status Status
	// tries counts the failures that may be its own. rewordings counts those before it that had its state.
	tries, rewordings int
}

func (m *mark) replaces(other *mark) bool {
	return m.commit == other.commit && m.status.Context == other.status.Context
}

func (m *mark) repeats(other *mark) bool {
	return m.replaces(other) && m.status.State == other.status.State && m.status.Description == other.status.Description
}

// Statuses marks commits with what has become of them: one at a time, in order, and only the latest of each.
type Statuses struct {
	forge   Forge
	log     *slog.Logger
	backoff retry.Backoff
	added   chan struct{}

	mu     sync.Mutex
	queued []*mark
	// posted and complaint are Run's own.
	posted    []*mark
	complaint string
}

// NewStatuses returns an empty queue.
func NewStatuses(forge Forge, log *slog.Logger) *Statuses {
	return &Statuses{forge: forge, log: log, backoff: retry.Backoff{First: time.Second, Max: time.Minute}, added: make(chan struct{}, 1)}
}

// Report never blocks. A full queue loses its oldest.
func (q *Statuses) Report(e follow.Event) {
	m := &mark{commit: e.Commit.ID, status: statusOf(e)}
	q.mu.Lock()
	defer q.mu.Unlock()
	if m.commit == "" || slices.ContainsFunc(q.queued, m.repeats) {
		return
	}
	q.queued = append(slices.DeleteFunc(q.queued, m.replaces), m)
	if len(q.queued) > maxQueued {
		q.log.Warn("too many statuses wait for the forge; dropping the oldest", "commit", q.queued[0].commit)
		q.queued = slices.Delete(q.queued, 0, 1)
	}
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// Resign drops what is not a commit's last word, as it could land on top of the next leader's.
func (q *Statuses) Resign() {
	q.drop(func(m *mark) bool { return m.status.State == Pending || m.status.State == Running })
}

func (q *Statuses) drop(which func(*mark) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queued = slices.DeleteFunc(q.queued, which)
}

func (q *Statuses) first() *mark {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued) == 0 {
		return nil
	}
	return q.queued[0]
}

// Run posts until ctx ends, and then for a moment more if any are left.
func (q *Statuses) Run(ctx context.Context) {
	posting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(flushTime, stop) })()
	for failures := 0; ; {
		ended := ctx.Err() != nil
		m := q.first()
		if m == nil && ended {
			return
		} else if m == nil {
			select {
			case <-ctx.Done():
			case <-q.added:
			}
			continue
		}
		err := q.post(posting, m)
		q.complain(m, err)
		if err == nil || !m.retries(err) {
			failures = 0
			q.drop(func(other *mark) bool { return other == m })
			continue
		} else if ended {
			return
		}
		failures++
		pause := q.backoff.Pause(failures)
		if refusal, ok := errors.AsType[*Error](err); ok {
			pause = max(pause, time.Until(refusal.Until))
		}
		_ = retry.Sleep(ctx, pause)
	}
}

func (q *Statuses) post(ctx context.Context, m *mark) error {
	if i := slices.IndexFunc(q.posted, m.replaces); i >= 0 && q.posted[i].status.State == m.status.State {
		m.rewordings = q.posted[i].rewordings + 1
		if m.repeats(q.posted[i]) || m.rewordings > maxRewordings {
			return nil
		}
	}
	// A call that fails may have taken effect.
	q.posted = slices.DeleteFunc(q.posted, m.replaces)
	if err := q.forge.SetStatus(ctx, m.commit, m.status); err != nil {
		return err
	}
	q.posted = append(q.posted[max(0, len(q.posted)-maxQueued):], m)
	return nil
}

func (m *mark) retries(err error) bool {
	refusal, answered := errors.AsType[*Error](err)
	_, unsent := errors.AsType[*url.Error](err)
	switch {
	// A token that has expired is replaced in its file.
	case answered && (!refusal.Until.IsZero() || refusal.Code > http.StatusInternalServerError || refusal.Code == http.StatusUnauthorized):
		return true
	case !answered && unsent:
		return true
	}
	m.tries++
	return !Lasting(err) && m.tries < maxTries
}

func (q *Statuses) complain(m *mark, err error) {
	if err == nil {
		q.complaint = ""
	} else if err.Error() != q.complaint {
		q.complaint = err.Error()
		q.log.Warn("cannot set a commit's status", "commit", m.commit, "error", err)
	}
}
