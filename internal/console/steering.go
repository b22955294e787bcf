package console

import (
	"context"
	"net/http"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
)

// maxJobs bounds the orders whose work one console runs at once.
const maxJobs = 100

// Steerer is a [steer.Steerer].
type Steerer interface {
	Steer(context.Context, steer.Order) (steer.Taken, error)
	PlanRollback(context.Context, steer.Order) (*steer.RollbackPlan, error)
	Diff(context.Context, steer.Order) (*steer.Diff, error)
	Obstacles(context.Context, steer.Order) []string
}

// steering is nil in a console that only shows.
type steering struct {
	// as gives the one that acts for a visitor.
	as       func(*visit) Steerer
	diffs    inquiries[*steer.Diff]
	outlooks inquiries[[]string]

	mu   sync.Mutex
	jobs map[jobKey]job
	busy int
}

type jobKey struct{ tenant, home, namespace, name, shown string }

// job is what has come of the orders for one revision.
type job struct {
	// Busy counts those under way, and Failure is that of the last to end.
	Busy    int
	Failure string
	// rollback is set if the last to end was one, and so is about the next revision.
	rollback bool
}

// rights only decide which controls are shown, and give a plain refusal. On a hub it is the API that enforces them.
type rights struct {
	// Read, Approve and Steer are at the home, and Change is in all the clusters.
	Read, Approve, Steer, Change bool
}

// rightsOn takes the home first.
func (v *visit) rightsOn(clusters []string) rights {
	if !v.Hub() {
		all := v.steering != nil
		return rights{all, all, all, all}
	}
	applies := func(clusters ...string) bool {
		return v.Can("release.apply", clusters...) && v.Can("target.use", clusters...)
	}
	home := clusters[0]
	approves := v.Can("release.approve", home)
	return rights{v.Can("release.read", home) || approves || v.Can("release.apply", home), approves, applies(home), applies(clusters...)}
}

var errNoSteering = web.Refusal(http.StatusForbidden, "This console only shows rollouts. `lockstep ui --steer` can steer them.")

// permit says which right an order lacks, if any.
func (v *visit) permit(o steer.Order) error {
	const lacks = "You may not do that: it takes the %s on %s."
	switch may, home := v.rightsOn(o.Clusters), "the target "+o.Clusters[0]; {
	case v.steering == nil:
		return errNoSteering
	case o.Verb == "diff" && !may.Read:
		return web.Refusal(http.StatusForbidden, lacks, "right `release.read`", home)
	case o.Verb == "approve" && !may.Approve:
		return web.Refusal(http.StatusForbidden, lacks, "right `release.approve`", home)
	case o.Verb == "diff", o.Verb == "approve", may.Change:
	case !may.Steer:
		return web.Refusal(http.StatusForbidden, lacks, "rights `release.apply` and `target.use`", home)
	case o.Verb != "pause" && o.Verb != "retry" && o.Verb != "resume":
		return web.Refusal(http.StatusForbidden, lacks, "rights `release.apply` and `target.use`", "each cluster's target")
	}
	return nil
}

func (v *visit) keyOf(o steer.Order) jobKey {
	return jobKey{v.Tenant, o.Clusters[0], o.Namespace, o.Name, o.Shown}
}

// jobOf is nil unless the visitor may give orders.
func (v *visit) jobOf(o steer.Order) *job {
	if may := v.rightsOn(o.Clusters); !may.Approve && !may.Steer {
		return nil
	}
	v.steering.mu.Lock()
	defer v.steering.mu.Unlock()
	return new(v.steering.jobs[v.keyOf(o)])
}

func (s *steering) note(key jobKey, verb string, busy int, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := job{Busy: s.jobs[key].Busy + busy, rollback: verb == "rollback"}
	if failure != nil {
		j.Failure = failure.Error()
	}
	s.busy, s.jobs[key] = s.busy+busy, j
	if j.Busy == 0 && failure == nil {
		delete(s.jobs, key)
	}
}

func (s *steering) full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy >= maxJobs
}

// give has an order carried out. It returns once a page would show that, and the work goes on though the browser leaves.
func (v *visit) give(o steer.Order) (parked string, _ error) {
	s, key := v.steering, v.keyOf(o)
	if s.full() && o.Verb != "pause" && o.Verb != "abort" {
		return "", web.Refusal(http.StatusTooManyRequests, "This console is running %d orders, which is the limit. Try again later.", maxJobs)
	}
	o.MayNotRun = !v.rightsOn(o.Clusters).Change
	catchUp := v.watch(o)
	taken, err := s.as(v).Steer(v.Request.Context(), o)
	if err != nil {
		return "", web.Refusal(http.StatusConflict, "%v", err)
	}
	if taken.Rest == nil {
		// An order that is taken clears the failure of the one before.
		s.note(key, o.Verb, 0, nil)
	} else {
		s.note(key, o.Verb, 1, nil)
	}
	// These write nothing before their work begins, and a retry is seen only once the follower has taken it up.
	if o.Verb != "abort" && o.Verb != "recover" && o.Verb != "rollback" && o.Verb != "retry" {
		catchUp(false)
	}
	if taken.Rest != nil {
		go func() {
			err := together(taken.Rest)[0]
			catchUp(true)
			s.note(key, o.Verb, -1, err)
		}()
	}
	return taken.Parked, nil
}

// watch returns a function that lets the pages catch up with what an order has done, or with all of its work if that has ended.
func (v *visit) watch(o steer.Order) (catchUp func(ended bool)) {
	if v.direct != nil {
		return func(bool) { v.direct.expire(o) }
	}
	return awaitReport(v.Request.Context(), v.Client(), o)
}
