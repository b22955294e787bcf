package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Order steers the rollout of a release to a fleet, or that of a stack.
type Order struct {
	// Verb is approve, pause, resume, abort or rollback, or for a stack retry, freeze or unfreeze.
	Verb            string
	Namespace, Name string
	// Stack is set if the names are a stack's.
	Stack bool
	// Clusters are those of the console that take part, the home first.
	Clusters []string
	// Shown is the ID of the revision that the person saw, and Wave the one to approve.
	Shown, Wave string
	Reason      string
	// Commit is the ID of the one to retry.
	Commit string
	// Plan is the digest of the rollback's plan that the person saw, and Delete lets it delete objects.
	Plan   string
	Delete bool
}

// Freezes reports an order that is about the clusters, and not the rollout.
func (o Order) Freezes() bool { return o.Verb == "freeze" || o.Verb == "unfreeze" }

// Steerer carries out orders.
type Steerer interface {
	// Steer does what of an order is quick.
	Steer(context.Context, Order) (Taken, error)
	// PlanRollback changes nothing.
	PlanRollback(context.Context, Order) (*RollbackPlan, error)
}

// Taken is an order that has been recorded.
type Taken struct {
	// Parked says why the rollout does not go on, after an approval or a resume.
	Parked string
	// Rest must be called, unless it is nil. It lasts as long as the work does.
	Rest func() error
}

// job is what has come of the orders for one revision.
type job struct {
	// Busy counts those under way, and Failure is that of the last to end.
	Busy    int
	Failure string
	// rollback is set if the last to end was one, and so is about the next revision.
	rollback bool
}

// steering is nil in a console that only shows fleets.
type steering struct {
	Steerer
	mu   sync.Mutex
	jobs map[string]job
}

func (s *steering) jobOf(r *inventory.FleetRevision) *job {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[r.ID]
	if r.Cause != "" && !j.rollback {
		// The home's own account says it already.
		j.Failure = ""
	}
	return &j
}

func (s *steering) note(o Order, busy int, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := job{Busy: s.jobs[o.Shown].Busy + busy, rollback: o.Verb == "rollback"}
	if failure != nil {
		j.Failure = failure.Error()
	}
	s.jobs[o.Shown] = j
}

// orderNotice says what an order has done, and why the rollout stays parked if it does.
func orderNotice(verb, parked string) (_ string, known bool) {
	done, known := map[string]string{"approve": "You have approved the wave", "pause": "The rollout is paused, and nothing more will start",
		"resume": "The pause is lifted", "abort": "The rollout is being undone", "rollback": "The rollback has been asked for"}[verb]
	if parked != "" && (verb == "approve" || verb == "resume") {
		return done + ", but the rollout stays parked. " + prose.Sentence(parked), known
	}
	return done + ".", known
}

func (page *fleetView) order(verb string) Order {
	home := page.Home
	return Order{Verb: verb, Namespace: home.Namespace, Name: home.Name, Stack: home.Stack != nil, Shown: page.ID,
		Clusters: append([]string{home.Cluster}, slices.Sorted(slices.Values(page.others))...)}
}

// finder reads a rollout by the names in an address or a form.
type finder func(v *visit, cluster, namespace, name string) (*fleetView, error)

func ordersOf(find finder) func(*visit) (next, notice string, _ error) {
	return func(v *visit) (string, string, error) { return orderFleet(v, find) }
}

func orderFleet(v *visit, find finder) (next, notice string, _ error) {
	verb, s := v.Request.PathValue("order"), v.steering
	if _, known := orderNotice(verb, ""); !known {
		return "", "", errNoOrder
	} else if s == nil {
		return "", "", errNoSteering
	}
	page, err := find(v, v.Field("cluster"), v.Field("namespace"), v.Field("name"))
	switch {
	case err != nil:
		return "", "", err
	case verb == "approve" && page.Commit.ID != v.Field("commit"):
		return "", "", web.Refusal(http.StatusConflict, "Nothing was approved: you were shown commit %.7s, and the rollout is now revision %d%s.",
			cmp.Or(v.Field("commit"), "none"), page.Revision, ofCommit(page.Commit))
	case page.ID != v.Field("shown"):
		return "", "", web.Refusal(http.StatusConflict, "Nothing was changed: %v.", releases.ErrMovedOn)
	case verb == "rollback" && !page.CanRollBack():
		return "", "", errNoCommit
	}
	// The forms that stop a rollout name no state, since that is safe in any.
	if err := v.Unchanged(page.State()); err != nil {
		return "", "", err
	}
	o := page.order(verb)
	o.Wave, o.Reason, o.Plan, o.Delete = v.Request.PostFormValue("wave"), v.Field("reason"), v.Field("plan"), v.Field("delete") != ""
	taken, err := s.Steer(v.Request.Context(), o)
	if err != nil {
		return "", "", web.Refusal(http.StatusConflict, "%v", err)
	}
	if taken.Rest == nil {
		// An order that is taken clears the failure of the one before.
		s.note(o, 0, nil)
	} else {
		s.note(o, 1, nil)
		go func() { s.note(o, -1, taken.Rest()) }()
	}
	v.direct.expire(page.Home)
	notice, _ = orderNotice(verb, taken.Parked)
	return page.Home.RolloutLink(), notice, nil
}
