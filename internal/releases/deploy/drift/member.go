package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/upkeep"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// resync is the time between full comparisons, for what no watch has shown.
	resync = 10 * time.Minute
	// checkTimeout bounds a comparison and its repair.
	checkTimeout = 2 * time.Minute
	// A member whose objects never rest is compared checksPerSecond times, after a burst.
	checksPerSecond, checkBurst = 2, 10
	// maxNamed bounds the fields and the managers of a report, and maxName the length of each.
	maxNamed, maxName = 5, 200
)

// A member is a release in a cluster. One goroutine at a time keeps it.
type member struct {
	kept
	record   upkeep.Release
	cluster  *cluster
	wake     signal
	pace     *rate.Limiter
	verdicts planner.Verdicts
	findings map[release.OwnerRef]*finding
	refs     []release.OwnerRef
	// next is when it is compared if nothing wakes it, and outages counts the tries that have not reached the cluster.
	next    time.Time
	outages int

	// The rest is guarded by the cluster's mutex. sign is when it was first woken since the last comparison.
	sign time.Time
	// hurry ends the pauses after failures, and muted has the objects whose changes can wait for a fight's pause.
	hurry bool
	muted map[release.OwnerRef]bool
	open  []following.Drifted
}

func newMember(c *cluster, owner release.OwnedBy) *member {
	m := &member{cluster: c, wake: make(signal, 1), pace: rate.NewLimiter(checksPerSecond, checkBurst),
		findings: map[release.OwnerRef]*finding{}}
	m.Owner = owner
	return m
}

// rouse needs the cluster's mutex.
func (m *member) rouse() {
	if m.sign.IsZero() {
		m.sign = time.Now()
	}
	m.wake.send()
}

// whole stands for the release, in a finding that is about no one object.
func (m *member) whole() release.OwnerRef {
	return release.OwnerRef{Kind: "Release", Namespace: m.Owner.Namespace, Name: m.Owner.Release}
}

func (m *member) finding(ref release.OwnerRef) *finding {
	if m.findings[ref] == nil {
		m.findings[ref] = &finding{last: planner.Deviation{Ref: ref}}
	}
	return m.findings[ref]
}

func (m *member) keep(ctx context.Context, s *session) {
	for ctx.Err() == nil {
		m.watch(ctx, s)
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		case <-time.After(time.Until(m.next)):
		}
		// If the session ends now, the next one takes this up.
		m.next = time.Time{}
		if m.pace.Wait(ctx) != nil {
			return
		}
		err := m.check(ctx, s)
		m.publish()
		if ctx.Err() == nil {
			m.schedule(err)
		}
	}
}

func (m *member) watch(ctx context.Context, s *session) {
	scopes := map[scope]bool{records.in(m.Owner.Namespace): true}
	for _, ref := range m.refs {
		scopes[kindOf(ref).in(ref.Namespace)] = true
	}
	s.watchAll(ctx, scopes)
}

// errBusy leaves a member until its record changes.
var errBusy = errors.New("the release is being changed")

// schedule takes the outcome of a check.
func (m *member) schedule(err error) {
	now := time.Now()
	m.next = now.Add(resync)
	switch {
	case errors.Is(err, errBusy):
	case err != nil:
		m.outages++
		m.next = now.Add(outage.Pause(m.outages))
		m.cluster.keeper.Log.Debug("cannot look for drift", "cluster", m.cluster.name, "release", m.Owner.String(), "error", err)
	default:
		m.outages = 0
		for ref, f := range m.findings {
			if f.spent(now) {
				delete(m.findings, ref)
			} else if !f.due.IsZero() && f.due.Before(m.next) {
				m.next = f.due
			}
		}
	}
}

// begin takes the wake-ups so far, and returns the time of the first.
func (m *member) begin() time.Time {
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	select {
	case <-m.wake:
	default:
	}
	for _, f := range m.findings {
		if m.hurry && f.failures > 0 {
			f.due = time.Time{}
		}
	}
	sign := cmp.Or(m.sign, time.Now())
	m.sign, m.hurry, m.muted = time.Time{}, false, nil
	return sign
}

// passing reports an error that says nothing of the member.
func passing(ctx context.Context, err error) bool {
	return client.IsClusterWide(ctx, err) || errors.Is(err, upkeep.ErrMoved) || errors.Is(err, releases.ErrFrozen) ||
		errors.Is(err, releases.ErrLocked) || errors.Is(err, release.ErrFenced)
}

// check compares the member with its record, and repairs what is due. It returns only errors that pass.
func (m *member) check(ctx context.Context, s *session) error {
	work, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	sign := m.begin()
	reading, err := m.record.Read(work, &m.verdicts)
	var found []planner.Deviation
	switch {
	case client.Code(err) >= http.StatusInternalServerError:
		return err
	case err != nil:
	case reading.Busy:
		return errBusy
	case reading.Held:
		m.closeAll("the release is held at a failure")
		return nil
	case reading.Absent && m.Behind:
		// It has yet to be installed, or a catch-up has just uninstalled it.
		m.closeAll("the release is no longer watched")
		return nil
	case reading.Absent:
		found = []planner.Deviation{{Ref: m.whole(), Missing: true, Blocked: "it has no record to repair from; the next commit installs it"}}
	default:
		s.index(m, reading.Refs)
		m.watch(ctx, s)
		found, err = m.compare(work, s, reading)
	}
	if passing(work, err) {
		return err
	}
	withheld, unknown := m.withheld(work, s, found)
	if unknown != nil {
		return unknown
	}
	if withheld == frozen {
		s.awaitThaw(ctx, m)
	}
	if due := m.judge(found, withheld, err, sign); len(due) > 0 {
		return m.repair(work, s, reading, due)
	}
	return nil
}

func (m *member) compare(ctx context.Context, s *session, reading *upkeep.Reading) ([]planner.Deviation, error) {
	select {
	case s.comparing <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { <-s.comparing }()
	return reading.Compare(ctx)
}

const frozen = "the cluster is frozen"

// withheld says why nothing of the member is to be repaired now.
func (m *member) withheld(ctx context.Context, s *session, found []planner.Deviation) (string, error) {
	if m.Policy != releases.DriftRepair {
		return "the release's drift is only reported", nil
	} else if !slices.ContainsFunc(found, func(d planner.Deviation) bool { return d.Blocked == "" }) {
		return "", nil
	}
	if f, err := freeze.Get(ctx, s.client); f == nil {
		return "", err
	}
	return frozen, nil
}

// judge moves each finding on, and returns the objects to repair. unjudged is the error of those that could not be compared.
func (m *member) judge(found []planner.Deviation, withheld string, unjudged error, sign time.Time) (due []release.OwnerRef) {
	now, seen := time.Now(), map[release.OwnerRef]bool{}
	for _, d := range found {
		d.Blocked, d.Fields, d.Managers = cmp.Or(d.Blocked, withheld), few(d.Fields), few(d.Managers)
		f := m.finding(d.Ref)
		seen[d.Ref] = true
		m.report(f, f.drifted(d, sign, now), 0)
		if f.needsRepair(now) {
			due = append(due, d.Ref)
		}
	}
	if unjudged != nil {
		f := m.finding(m.whole())
		seen[m.whole()] = true
		if !now.Before(f.due) {
			m.report(f, f.failed(releases.Brief(unjudged.Error()), now), 0)
		}
	}
	for ref, f := range m.findings {
		switch {
		case seen[ref]:
		case unjudged == nil:
			m.report(f, f.matches(now), 0)
		case !f.due.IsZero():
			// It may be among those that were not compared.
			f.due = m.findings[m.whole()].due
		}
	}
	return due
}

func few(names []string) (kept []string) {
	for _, name := range names[:min(len(names), maxNamed)] {
		kept = append(kept, fmt.Sprintf("%.*s", maxName, name))
	}
	return kept
}

func (m *member) repair(ctx context.Context, s *session, reading *upkeep.Reading, refs []release.OwnerRef) error {
	if s.permit != nil {
		permitted, done, err := s.permit(ctx, m.Owner)
		if err != nil {
			return err
		}
		defer done()
		ctx = permitted
	}
	outcomes, err := reading.Repair(ctx, refs)
	now, cut := time.Now(), error(nil)
	for _, ref := range refs {
		failure, tried := outcomes[ref]
		if !tried {
			failure = cmp.Or(err, errors.New("it has changed since it was compared"))
		}
		switch f := m.findings[ref]; {
		case failure == nil:
			took := now.Sub(f.since)
			m.report(f, f.wasRepaired(now), took)
			if ref.Kind == client.Namespaces.Kind || ref.Kind == client.Definitions.Kind {
				// Other members' repairs may have failed for want of it.
				m.cluster.mu.Lock()
				m.cluster.wakeAll()
				m.cluster.mu.Unlock()
			}
		case passing(ctx, failure):
			cut = failure
		default:
			m.report(f, f.failed(releases.Brief(failure.Error()), now), 0)
		}
	}
	return cut
}

// report does nothing for no state.
func (m *member) report(f *finding, state State, took time.Duration) {
	if state == "" {
		return
	}
	c, d := m.cluster, f.last
	c.keeper.Report(Report{State: state, Stack: c.stack, Cluster: c.name, Namespace: m.Owner.Namespace, Release: m.Owner.Release,
		Object: d.Ref.String(), Deleted: d.Missing, Fields: d.Fields, Managers: d.Managers, Cause: f.cause, Took: took})
}

func (m *member) closeAll(cause string) {
	for _, f := range m.findings {
		if f.open() {
			m.report(f, f.tell(Gone, cause), 0)
		}
	}
	clear(m.findings)
	m.publish()
}

// publish shares the findings with the watches and the Lease.
func (m *member) publish() {
	var open []following.Drifted
	muted := map[release.OwnerRef]bool{}
	for ref, f := range m.findings {
		if f.told == Fight && !f.since.IsZero() {
			muted[ref] = true
		}
		if f.open() {
			d := f.last
			open = append(open, following.Drifted{State: string(f.told), Cluster: m.cluster.name, Release: m.Owner, Ref: ref,
				Deleted: d.Missing, Fields: d.Fields, Managers: d.Managers, Cause: f.cause})
		}
	}
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	if len(open)+len(m.open) > 0 {
		m.cluster.keeper.changed.send()
	}
	m.open, m.muted = open, muted
}
