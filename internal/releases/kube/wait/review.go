package wait

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// keepReviewing looks into what is awaited, until the wait ends.
func (w *waiter) keepReviewing(ctx context.Context, running *sync.WaitGroup) {
	var in *inspector
	var inspected time.Time
	for first := true; ctx.Err() == nil; first = false {
		// The longer a wait has lasted, the longer it believes what it has read.
		if now := w.client.Now(); in == nil || now.Sub(inspected) >= min(now.Sub(w.start)/10, w.Grace/3) {
			in, inspected = newInspector(w.client), now
		}
		if !first {
			w.watchPods(ctx, running)
		}
		reading, cancel := w.client.WithTimeout(ctx, explainTimeout, context.DeadlineExceeded)
		r := w.newReview(in)
		r.excuse(reading)
		err := r.blame(reading)
		cancel()
		if err == nil {
			err = w.conclude(r)
		}
		if err != nil {
			w.end(err)
		} else if w.Progress != nil && !first && len(r.subjects) > 0 {
			w.Progress(len(r.subjects), cmp.Or(r.example, r.subjects[0].String()+": "+r.subjects[0].Report.Message))
		}
		if w.Settling != nil && err == nil && r.onlySettles() {
			w.Settling()
		}
		_ = retry.Sleep(ctx, w.untilNextReview())
	}
}

// untilNextReview is shorter than the interval if a settling time ends sooner.
func (w *waiter) untilNextReview() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	var last time.Time
	for _, a := range w.all {
		if a.settling && a.passingSince.After(last) {
			last = a.passingSince
		}
	}
	if left := last.Add(w.Settle).Sub(w.client.Now()); left > 0 {
		return min(left, reviewInterval)
	}
	return reviewInterval
}

// review is one look at a copy of all that is awaited, so that its reads hold up no watch.
type review struct {
	*waiter
	in  *inspector
	now time.Time
	// subjects are those that do not pass, and copies has the rest of what is known of them.
	subjects []*Subject
	copies   map[client.Target]*awaited
	pods     map[*Subject][]pod
	// provided is the waiter's, and quota says how each namespace's may be freed.
	provided time.Time
	quota    map[string]surroundings
	// example is a trouble that is still waited out.
	example string
}

func (r *review) onlySettles() bool {
	return len(r.subjects) > 0 && !slices.ContainsFunc(r.subjects, func(s *Subject) bool { return !r.copies[s.Target].settling })
}

func (w *waiter) newReview(in *inspector) *review {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := &review{waiter: w, in: in, now: w.client.Now(), provided: w.provided,
		copies: map[client.Target]*awaited{}, quota: map[string]surroundings{}}
	reporters := map[client.Resource]bool{}
	for _, a := range w.all {
		if a.own.Custom && a.own.Milestone != "" && a.own.State != health.Unverified {
			reporters[a.Resource] = true
		}
	}
	for _, a := range w.all {
		if a.Report.State.Passes() && a.own.State != health.Unverified {
			continue
		}
		if reporters[a.Resource] {
			a.reporting = reports
		}
		copied, subject := *a, *a.Subject
		copied.Subject, r.copies[a.Target] = &subject, &copied
		if !subject.Report.State.Passes() {
			r.subjects = append(r.subjects, &subject)
		}
	}
	var pods []pod
	for namespace, watch := range w.namespaces {
		r.quota[namespace] = surroundings{helpComing: len(watch.leaving) > 0, helpCame: watch.freed}
		pods = slices.AppendSeq(pods, maps.Values(watch.pods))
	}
	r.pods = ownersAmong(r.subjects).group(pods)
	return r
}

// excuse finds the subjects that are as far as they can be, and asks what to expect
// of those that are silent.
func (r *review) excuse(ctx context.Context) {
	for _, s := range r.subjects {
		a := r.copies[s.Target]
		byItself := *s
		byItself.Report = a.own
		a.excuse = r.in.excuse(ctx, &byItself, r.pods[s])
		if a.own.Silent && a.reporting == notAsked {
			a.reporting = r.in.reporting(ctx, s.Resource)
		}
	}
}

// conclude takes over what a review has found, and ends a wait that is done or late.
func (w *waiter) conclude(r *review) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.client.Now()
	for _, s := range r.subjects {
		a, found := w.byTarget[s.Target], r.copies[s.Target]
		a.reporting = max(a.reporting, found.reporting)
		if a.own.Version == found.own.Version {
			a.excuse = found.excuse
		}
		w.judge(a, now)
	}
	if w.pending == 0 {
		return errDone
	}
	return w.checkTime(r.subjects, now)
}

// checkTime fails if a subject's time has run out. One without a timeout of its own may be
// waiting for any of the others, so it has their progress, and the longest of their limits.
func (w *waiter) checkTime(subjects []*Subject, now time.Time) error {
	shared, sharing := w.Timeout, false
	for _, s := range subjects {
		a := w.byTarget[s.Target]
		if w.Timeout == 0 || a.Report.State.Passes() || a.settling {
			continue
		}
		if own := a.own.Timeout; own > 0 && now.Sub(a.progressed) >= own {
			return TimeoutError(own)
		}
		shared, sharing = max(shared, timeLimit(a.own, w.Timeout, w.Grace)), sharing || a.own.Timeout == 0
	}
	if sharing && now.Sub(w.progressed) >= shared {
		return TimeoutError(shared)
	}
	return nil
}
