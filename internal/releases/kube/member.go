package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/applier"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// Member is a release as one cluster of a fleet, or as part of a stack. It implements [releases.Member].
type Member struct {
	*Release
	name, id string
	// impatient gives up soon, to tell whether the cluster is there at all.
	impatient *client.Client
	home      *state.Home
	state     atomic.Pointer[releases.State]
	held      *state.Lock

	// Preview makes Plan describe its plans for a reader.
	Preview bool
	// RedactFleet, if set, hides the secrets of all the members, which share one description.
	RedactFleet func(string) string

	makePlan planFunc
	plan     *Plan
	// planned is zero once the record has moved on from the plan.
	planned time.Time

	// unverified is of the last staging, if there was one, and outlasts the lock.
	staged     bool
	unverified []ObjectStatus

	// These are of the present tenure of the lock. cast is the one that is
	// enlisted or staged, and applier the one that staged it.
	cast    *release.PreparedCast
	applier *applier.Applier
	// unsure is set after an enlisting that may have been recorded.
	unsure bool

	// The rest is for a stack. Needs has all the releases that this one needs, directly or not, in their order.
	Needs []release.OwnedBy
	// Outside marks a release that the ledger does not count as a member. Joined is a member's [releases.Part.Joined].
	Outside bool
	Joined  int
	stack   *Stack
	// reading is set while a plan is made from one.
	reading *reading
	// keeps marks a member that is given no source, and unread one that will not read its objects either.
	keeps, unread bool
	// removed marks one that is to be uninstalled.
	removed bool
	// yieldsAsSaved marks one that a saved plan keeps, and takes from it an object that it has left behind.
	yieldsAsSaved bool
	// looked is set after the first look, and counted once the stack's count of locks has the member.
	looked, counted bool
}

// AsMember makes the release a fleet's member, under the name of its context.
func (r *Release) AsMember(name string) *Member {
	m := &Member{Release: r, name: name, impatient: r.client,
		home: state.NewHome(r.client.WithPatience(r.Patience), r.owner.Namespace, r.owner.Release)}
	r.ledger, r.inFleet = m.home, true
	m.state.Store(&releases.State{})
	return m
}

// Name implements [releases.Member].
func (m *Member) Name() string { return m.name }

// State implements [releases.Member].
func (m *Member) State() releases.State { return *m.state.Load() }

// Home implements [releases.Member].
func (m *Member) Home() releases.Home {
	if m.stack != nil {
		return m.stack.Home().Home()
	}
	return reachableHome{m.home, m.record.Store}
}

// Latest returns the member's highest revision as last read or written, or nil.
func (m *Member) Latest() *release.Release { return m.record.Latest() }

// Look implements [releases.Member].
func (m *Member) Look(ctx context.Context) error {
	answer, cancel := m.impatient.WithTimeout(ctx, answerTimeout, errSilent)
	defer cancel()
	id, err := m.identify(answer)
	if err == nil && m.held == nil {
		m.id, m.planned = id, time.Time{}
		err = m.loadOrTrace(answer)
	}
	if latest := m.record.Latest(); err == nil && m.held == nil && latest != nil && latest.Unfinished() {
		// If its process has died, all the fleet's locks then expire together.
		_, _ = m.record.Holder(answer)
	}
	if errors.Is(err, state.ErrDamaged) {
		err = m.rebuild(ctx)
	}
	m.refresh()
	if latest := m.record.Latest(); err == nil && latest.Undecided() && latest.Fleet.Stack != m.stackName() && !m.standsBy() {
		err = m.RefuseUndecided()
	}
	return marked(err)
}

// identify leaves a stack's member without an ID of its own, since its stack knows the cluster's.
func (m *Member) identify(ctx context.Context) (string, error) {
	if m.stack == nil {
		return identify(ctx, m.impatient)
	}
	first := !m.looked
	m.looked = true
	return "", m.stack.look(ctx, first)
}

// needsLock counts the member among its stack's that do.
func (m *Member) needsLock() {
	if m.stack != nil && !m.counted {
		m.counted = true
		m.stack.locks.Add(1)
	}
}

// lockTTL is longer in a large change to a stack.
func (m *Member) lockTTL() time.Duration {
	if m.stack == nil {
		return m.LockTTL
	}
	return max(m.LockTTL, time.Duration(m.stack.locks.Load())*ttlPerLock)
}

// wrote ends what a stack's members have read together.
func (m *Member) wrote() {
	if m.stack != nil {
		m.stack.reading.Store(nil)
	}
}

func (m *Member) refresh() {
	next := releases.State{ID: m.id}
	latest, standsBy := m.record.Latest(), m.standsBy()
	for _, rel := range slices.Backward(m.record.History()) {
		// A release may have been a fleet's, and then a stack's. Each knows only its own history.
		if rel.Fleet == nil || rel.Fleet.Stack != m.stackName() && (!rel.Undecided() || standsBy) {
			continue
		}
		next.Change, next.Phase = rel.Fleet, releases.Committed
		switch {
		case rel.Undecided() && latest.Staged != nil:
			next.Phase = releases.Staged
		case rel.Undecided():
			next.Phase = releases.Enlisted
		case rel.Status == release.StatusPending || rel.Status == release.StatusFailed || rel.Status == release.StatusOvertaken:
			next.Phase = releases.Aborted
		}
		// Someone who may not read kube-system knows the cluster by its address,
		// and must agree with someone who may.
		if known := rel.Fleet.Member; IsAddress(known) || IsAddress(m.id) {
			next.ID = cmp.Or(known, m.id)
		}
		break
	}
	next.Unfinished = latest != nil && !standsBy && (latest.Unfinished() || m.record.Damage() != nil)
	next.Irreversible = latest.Undecided() && !standsBy && !latest.Revertible()
	if m.stack != nil {
		next.ID = releases.MemberID(m.stack.ID(), m.owner.String())
	}
	if next.Unfinished {
		m.needsLock()
	}
	m.state.Store(&next)
}

// Lock implements [releases.Member].
func (m *Member) Lock(ctx context.Context) (err error) {
	defer m.after(ctx, &err)
	if m.plan != nil && m.plan.Quiet && !m.record.Exists() {
		// There is nothing here to guard, and perhaps no namespace for a lock.
		return nil
	} else if m.plan != nil {
		if err := m.makeNamespaceOnce(ctx); err != nil {
			return err
		}
	}
	options := m.lockOptions()
	options.TTL, options.Stack = m.lockTTL(), m.stackName()
	lock, moved, err := m.record.Lock(ctx, options)
	m.wrote()
	if moved || err != nil && !errors.Is(err, releases.ErrLocked) {
		m.planned = time.Time{}
	}
	if err != nil {
		return err
	}
	m.held, m.client = lock, m.impatient.WithPatience(m.Patience)
	mended, err := m.mend(ctx, lock)
	if mended {
		m.planned = time.Time{}
	} else if err != nil {
		m.Unlock(true)
	}
	return err
}

// Unlock implements [releases.Member].
func (m *Member) Unlock(hurry bool) {
	if m.held != nil && hurry {
		m.held.Drop()
	} else if m.held != nil {
		m.held.Unlock()
	}
	m.held, m.cast, m.applier, m.unsure = nil, nil, nil, false
}

// answerTimeout is how long a cluster may be silent before it counts as out of reach.
const answerTimeout = 15 * time.Second

var errSilent = fmt.Errorf("the cluster did not answer within %s", answerTimeout)

// unavailable is an error that also is [releases.ErrUnavailable].
type unavailable struct{ error }

func (u unavailable) Unwrap() []error { return []error{u.error, releases.ErrUnavailable} }

func marked(err error) error {
	if outOfReach(err) {
		return unavailable{err}
	}
	return err
}

func outOfReach(err error) bool {
	_, unreachable := errors.AsType[*client.UnreachableError](err)
	code := client.Code(err)
	return unreachable || errors.Is(err, errSilent) || code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout
}

// after ends an operation. A failure may look like anything when its cause is
// that the cluster has gone, so the cluster is asked.
func (m *Member) after(ctx context.Context, err *error) {
	m.refresh()
	defer m.redactError(err)
	if *err == nil || ctx.Err() != nil || errors.Is(*err, releases.ErrLocked) || errors.Is(*err, releases.ErrUnavailable) {
		return
	}
	ctx, cancel := m.impatient.WithTimeout(ctx, answerTimeout, errSilent)
	defer cancel()
	if unreachable, ok := errors.AsType[*client.UnreachableError](*err); ok {
		*err = unavailable{unreachable}
	} else if ping := m.ping(ctx); outOfReach(ping) {
		*err = unavailable{ping}
	}
}

// redactError also hides the secrets of a stack's other releases in the cluster. A pod may quote one, and the ledger stores the error.
func (m *Member) redactError(err *error) {
	m.record.RedactError(err)
	if m.stack != nil && *err != nil && !errors.Is(*err, releases.ErrLocked) {
		for _, sibling := range m.stack.members {
			sibling.record.RedactError(err)
		}
	}
}

func (m *Member) ping(ctx context.Context) error {
	if m.stack != nil {
		return m.stack.reach(ctx)
	}
	_, err := identify(ctx, m.impatient)
	return err
}

// reachableHome tells the coordinator when its home is out of reach.
type reachableHome struct {
	releases.Home
	// store, if set, gives way to the ledger under a quota.
	store *state.Store
}

func (h reachableHome) Load(ctx context.Context, known *releases.Ledger) (*releases.Ledger, error) {
	ledger, err := h.Home.Load(ctx, known)
	return ledger, marked(err)
}

func (h reachableHome) Swap(ctx context.Context, ledger *releases.Ledger) error {
	if h.store == nil {
		return marked(h.Home.Swap(ctx, ledger))
	}
	return marked(h.store.WithRoom(ctx, func() error { return h.Home.Swap(ctx, ledger) }))
}

// User implements [rollout.Authenticator].
func (m *Member) User(ctx context.Context) (string, error) { return userOf(ctx, m.impatient) }

func userOf(ctx context.Context, c *client.Client) (string, error) {
	ctx, cancel := c.WithTimeout(ctx, answerTimeout, errSilent)
	defer cancel()
	question := object.Map{"apiVersion": client.SelfReviews.APIVersion(), "kind": client.SelfReviews.Kind}
	review, err := object.FromReply(c.Create(ctx, client.SelfReviews.At("", ""), object.Encode(question), client.Write{}))
	if err != nil {
		return "", err
	}
	user := object.Get[string](review, "status", "userInfo", "username")
	if user == "" {
		return "", errors.New("its SelfSubjectReview has no user name")
	}
	return user, nil
}
