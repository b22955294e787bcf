// Package wait watches objects until they are healthy, or gone. To the verdicts of package
// health it adds what pods, Nodes and Events say, and how long each kind of trouble may last.
package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
)

const (
	// DefaultTimeout is how long a change may go without progress.
	DefaultTimeout = 5 * time.Minute
	// DefaultGrace is how long a pod may be unable to start. It covers the kubelet's
	// second try, which comes 10 s after the first.
	DefaultGrace = 15 * time.Second
	// DefaultSettle is how long a container without a readiness probe must stay up.
	DefaultSettle = 5 * time.Second

	// reviewInterval is how often a wait looks at what it has been told. Pods
	// are first watched after one interval, so quick waits never watch them.
	reviewInterval = 500 * time.Millisecond
	explainTimeout = 5 * time.Second
	maxListed      = 10
)

// Options adjust a wait.
type Options struct {
	// Timeout is how long the subjects may go without progress. Zero means for ever.
	Timeout time.Duration
	// Grace is how long an object may be stuck before the wait fails.
	Grace time.Duration
	// Settle is how long a verdict that may be premature must hold. It applies to the
	// subjects that were [Subject.Written].
	Settle time.Duration
	// PodsAfter puts off the watch of pods, which costs the server a list.
	PodsAfter time.Duration
	// SharePods has that watch serve all the waits of a connection that set it.
	SharePods bool
	// Settling, if set, is called twice a second while nothing is awaited but the end of a settling time.
	Settling func()
	// Reverting says that pods of another template are those of the failed change.
	Reverting bool
	// Makers, if set, lists the objects that are to make a Secret or a ConfigMap.
	Makers func(namespace, name string) []client.Target
	// Progress, if set, is told what is still awaited, twice a second.
	Progress func(pending int, example string)
	// Verdict, if set, is shown each subject at the start, and whenever its verdict
	// changes. It must not block.
	Verdict func(*Subject)
	// Obstructing, if set, is called for a StatefulSet's pod that was made from
	// an earlier template and cannot start. The StatefulSet waits for such a
	// pod to become ready before it replaces it, which is for ever.
	Obstructing func(ctx context.Context, pod client.Target, uid string)
}

// waiter takes all its times from the client's clock, which stops during a login.
type waiter struct {
	Options
	client *client.Client
	start  time.Time
	end    context.CancelCauseFunc
	all    []*awaited
	// byTarget and owners never change.
	byTarget map[client.Target]*awaited
	owners   owners

	mu sync.Mutex
	// pending counts the subjects that do not pass, and workloadsDown the workloads
	// among them that are not just settling.
	pending, workloadsDown int
	// progressed is when any subject last made progress, provided when one that others
	// may need last came up, and workloadsUp the same for workloads alone.
	progressed, provided, workloadsUp time.Time
	namespaces                        map[string]*podWatch
}

var (
	errDone   = errors.New("all healthy")
	errFailed = errors.New("one has failed")
)

// TimeoutError is that long without progress.
type TimeoutError time.Duration

func (t TimeoutError) Error() string {
	return fmt.Sprintf("timed out after %s without progress", time.Duration(t))
}

func (TimeoutError) Unwrap() error { return context.DeadlineExceeded }

// UntilHealthy returns once all subjects pass, or one has failed, or is in trouble that will
// not clear, or has run out of time. It keeps each subject's report up to date.
// Subjects that pass from the start cost no request.
func UntilHealthy(ctx context.Context, c *client.Client, subjects []*Subject, o Options) error {
	watching, end := context.WithCancelCause(ctx)
	defer end(nil)
	w := newWaiter(c, subjects, o, end)
	if w.pending == 0 {
		return nil
	}
	if o.Timeout > 0 {
		defer client.SuspendTimeout(ctx)()
	}
	var running sync.WaitGroup
	for _, watch := range w.watches(watching) {
		running.Go(watch)
	}
	w.keepReviewing(watching, &running)
	running.Wait()

	cause := context.Cause(watching)
	_, late := errors.AsType[TimeoutError](cause)
	switch {
	case errors.Is(cause, errDone):
		return nil
	case errors.Is(cause, errFailed):
		return w.describe(ctx, "", func(s health.State) bool { return s == health.Failed || s == health.Missing })
	case late || errors.Is(cause, context.DeadlineExceeded) && ctx.Err() != nil:
		return w.describe(ctx, cause.Error()+": ", func(s health.State) bool { return !s.Passes() })
	default:
		return cause
	}
}

func newWaiter(c *client.Client, subjects []*Subject, o Options, end context.CancelCauseFunc) *waiter {
	now := c.Now()
	w := &waiter{Options: o, client: c, start: now, progressed: now, end: end, owners: ownersAmong(subjects),
		byTarget: make(map[client.Target]*awaited, len(subjects)), namespaces: map[string]*podWatch{}}
	for _, s := range subjects {
		a := &awaited{Subject: s, own: s.Report, progressed: now, hasPassed: !s.changed && s.Report.State.Passes()}
		w.all, w.byTarget[s.Target] = append(w.all, a), a
		// Each is counted from a verdict that passes, and that no judge gives.
		s.Report = health.Report{State: health.Healthy, Message: "not judged"}
		w.judge(a, now)
	}
	return w
}

// judge brings a subject's verdict, and the wait's counts, up to date.
func (w *waiter) judge(a *awaited, now time.Time) {
	at := moment{now: now, settle: w.Settle, grace: w.Grace, workloadsUp: w.workloadsUp, podsKnown: w.namespaces[a.Namespace].known()}
	if w.workloadsDown > 0 {
		at.workloadsUp = now
	}
	before := a.Report
	w.count(a, -1)
	a.Report, a.settling = a.verdict(at)
	w.count(a, 1)

	if up := a.Report.State.Passes() || a.settling && a.own.Workload != nil; up && !a.hasPassed {
		a.hasPassed, a.progressed, w.progressed = true, now, now
		if a.provides() {
			w.provided = now
		}
		if a.own.Workload != nil {
			w.workloadsUp = now
		}
	}
	// An operator that retries may report progress between its errors, so the time runs on.
	if a.Report.State.Passes() {
		a.stuckSince = time.Time{}
	} else if a.Report.State == health.Stuck && a.stuckSince.IsZero() {
		a.stuckSince = now
	}
	if w.Verdict != nil && (a.Report.State != before.State || a.Report.Message != before.Message) {
		w.Verdict(a.Subject)
	}
	if a.Report.State == health.Failed || a.Report.State == health.Missing {
		w.end(errFailed)
	}
}

func (w *waiter) count(a *awaited, by int) {
	if !a.Report.State.Passes() {
		w.pending += by
		if a.Report.Workload != nil && !a.settling {
			w.workloadsDown += by
		}
	}
}

// watches returns one for each kind in each namespace where something is awaited.
func (w *waiter) watches(ctx context.Context) (watches []func()) {
	names, from := map[client.Query]map[string]bool{}, map[client.Query]uint64{}
	for _, a := range w.all {
		q := client.Query{Resource: a.Resource, Namespace: a.Namespace}
		if names[q] == nil {
			names[q] = map[string]bool{}
		}
		names[q][a.Name] = true
		if oldest, found := from[q]; !a.Report.State.Passes() && (!found || a.own.Version < oldest) {
			from[q] = a.own.Version
		}
	}
	for q, version := range from {
		watches = append(watches, func() {
			err := follow(ctx, w.client, q, names[q], version, func(name string, m object.Map) {
				w.see(ctx, w.byTarget[q.At(q.Namespace, name)], m)
			})
			w.end(fmt.Errorf("watch %s: %w", q.Plural, err))
		})
	}
	return watches
}

// see takes a new state of a subject, which is nil if it is gone.
func (w *waiter) see(ctx context.Context, a *awaited, m object.Map) {
	report := health.Report{State: health.Missing, Message: "it was deleted"}
	if m != nil {
		report = health.Of(m)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// The watch starts at the oldest version, so it replays the past of the others.
	replayed := m != nil && report.Version != 0 && report.Version <= a.own.Version
	if ctx.Err() != nil || replayed || m == nil && a.own.State == health.Healthy && a.own.SelfDeleting {
		return
	}
	now := w.client.Now()
	a.reach(a.own.Milestone, a.progressed)
	if a.reach(report.Milestone, now) {
		w.progressed, a.stuckSince = now, time.Time{}
	}
	if report.Milestone != a.own.Milestone || report.State != health.Progressing {
		a.excuse = excuse{}
	}
	a.own = report
	w.judge(a, now)
	if w.pending == 0 {
		w.end(errDone)
	}
}

// describe lists the subjects in a state that matches, with their pods' reasons.
func (w *waiter) describe(ctx context.Context, prefix string, match func(health.State) bool) error {
	var subjects []*Subject
	for _, a := range w.all {
		if match(a.Report.State) {
			subjects = append(subjects, a.Subject)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	Explain(ctx, w.client, subjects)
	// What is in trouble comes before what only waits for it.
	var troubled, waiting []string
	for _, s := range subjects {
		if last := w.byTarget[s.Target].podTrouble; last != "" && !strings.Contains(s.Report.Message, "pod ") && s.Kind != "Pod" {
			s.Report.Message += "; " + last
		}
		if line := w.notReady(s, s.Report.Message); s.Report.State == health.Progressing {
			waiting = append(waiting, line)
		} else {
			troubled = append(troubled, line)
		}
	}
	return errors.New(prefix + joinFew(slices.Concat(troubled, waiting), "\n"))
}

func (w *waiter) notReady(s *Subject, reason string) string {
	if s.Report.State == health.Failed {
		return fmt.Sprintf("%s failed: %s", s, reason)
	}
	return fmt.Sprintf("%s is not ready after %s: %s", s, w.client.Now().Sub(w.start).Round(time.Second), reason)
}

// joinFew joins the first items, and counts the rest.
func joinFew(items []string, separator string) string {
	if more := len(items) - maxListed; more > 0 {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(items, separator)
}
