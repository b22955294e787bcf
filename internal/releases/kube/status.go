package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/wait"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// unknown is the state of an object that could not be read.
const unknown health.State = "unknown"

// Status is how a release stands now.
type Status struct {
	// Latest is the highest revision, without its content or holdings.
	Latest release.Release `json:"release"`
	// Restored is the revision that is in place again, if Latest has been reverted.
	Restored *release.Release `json:"-"`
	// Healthy is set when every object that is waited for is healthy or unverified.
	Healthy bool `json:"healthy"`
	// Unfinished is set while a change is under way or needs recovery.
	Unfinished bool   `json:"unfinished"`
	LockedBy   string `json:"lockedBy,omitempty"`
	// Run is for the caller to set, from [Release.RunOf], which may take some seconds.
	Run RunState `json:"run,omitempty"`
	// Damage says what the record has lost.
	Damage string `json:"damage,omitempty"`
	// Stack is the last change that a stack has made to the release, as far as its history goes.
	Stack *release.FleetChange `json:"stack,omitempty"`
	// Freeze is set while the cluster is frozen.
	Freeze   *freeze.Freeze `json:"freeze,omitempty"`
	Objects  []ObjectStatus `json:"objects"`
	Warnings []string       `json:"warnings,omitempty"`
}

// ObjectStatus is the health of one object.
type ObjectStatus struct {
	Ref     release.OwnerRef `json:"ref"`
	State   health.State     `json:"state"`
	Message string           `json:"message,omitempty"`
	// NoWait marks an object that opted out of the wait for health.
	NoWait bool `json:"noWait,omitempty"`
}

// Status reads the record and the health of its objects. It never writes.
func (r *Release) Status(ctx context.Context) (*Status, error) {
	latest, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	p := r.newPlanner()
	if latest.Journal != nil {
		var touched []release.Holding
		for _, entry := range latest.Journal.Entries {
			touched = append(touched, release.Holding{Ref: entry.Ref, State: release.Unsure})
		}
		err = p.ReadHoldings(ctx, slices.Concat(latest.Owns, touched))
	} else {
		err = p.ReadRecorded(ctx)
	}
	if err != nil {
		return nil, err
	}
	status := &Status{Latest: *Summary(latest), Healthy: true, Unfinished: latest.Unfinished(),
		Objects: []ObjectStatus{}, Warnings: append(p.SortedWarnings(), r.searchWarnings...)}
	status.Stack = r.lastStackChange()
	for _, earlier := range r.record.History() {
		if latest.Reverted && earlier.Revision == latest.Deployed {
			status.Restored = Summary(&earlier)
		}
	}
	if damage := r.record.Damage(); damage != nil {
		status.Damage = damage.Cause.Error()
	} else if err := r.record.CheckInPlace(ctx); err != nil {
		status.Damage = err.Error()
	}
	if status.Unfinished {
		// The holder is a courtesy, which a reader without rights to Leases goes without.
		status.LockedBy, _ = r.record.Holder(ctx)
	}
	if status.Freeze, err = freeze.Get(ctx, r.client); err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	}

	var items []*managed.Item
	var subjects []*wait.Subject
	for _, it := range p.Items {
		if !it.Expected() {
			continue
		}
		subject := &wait.Subject{Target: it.Target(), Report: health.Report{State: health.Missing, Message: "it is not in the cluster"}}
		if l := it.Live.Load(); l != nil {
			subject.Report = l.Health
		} else if it.Expired() {
			subject.Report = health.Report{State: health.Healthy, Message: "it has run, and was removed by its time limit"}
		} else if it.Unread != nil {
			subject.Report = health.Report{State: unknown, Message: it.Unread.Error()}
		}
		items, subjects = append(items, it), append(subjects, subject)
	}
	wait.Explain(ctx, r.client, subjects)
	for i, it := range items {
		l, report := it.Live.Load(), subjects[i].Report
		o := ObjectStatus{Ref: it.Ref, State: report.State, Message: report.Message, NoWait: l != nil && l.NoWait}
		status.Healthy = status.Healthy && (o.State.Passes() || o.NoWait)
		status.Objects = append(status.Objects, o)
	}
	slices.SortFunc(status.Objects, func(a, b ObjectStatus) int { return a.Ref.Compare(b.Ref) })
	r.redactStatus(ctx, status)
	return status, nil
}

// StatusAt is Status for one revision, or the latest if that is 0. Health is given only for the
// latest and for the one in place, as no other's objects are in the cluster.
func (r *Release) StatusAt(ctx context.Context, revision int) (*Status, error) {
	if revision == 0 {
		return r.Status(ctx)
	}
	latest, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	summary := r.record.SummaryOf(revision)
	if summary == nil {
		return nil, r.Wording.Errorf("release %s has no revision %d in its history; see %s",
			r.owner.Release, revision, r.record.Remedy(remedy.History))
	}
	summary = &r.record.Shown(ctx, []release.Release{*summary})[0]
	if revision != latest.Revision && (revision != r.record.InPlace() || latest.Unfinished()) {
		return &Status{Latest: *summary, Objects: []ObjectStatus{}}, nil
	}
	status, err := r.Status(ctx)
	if err == nil && status.Latest.Revision != revision {
		status.Latest = *summary
	}
	return status, err
}

// Drift compares the cluster with the revision that should be in place. It writes nothing.
func (r *Release) Drift(ctx context.Context) (*planner.Drift, error) {
	revision, err := r.InPlace(ctx)
	if err != nil {
		return nil, err
	}
	return r.newPlanner().Drift(ctx, revision)
}

// Compare is [Release.Drift] for any input, recorded or not, and gives whole
// objects. Hooks, and Jobs that have run and expired, are left out.
func (r *Release) Compare(ctx context.Context, in record.Input) ([]planner.Comparison, error) {
	if err := r.open(ctx); err != nil {
		return nil, err
	} else if err := r.RefuseUndecided(); err != nil {
		return nil, err
	} else if latest := r.record.Latest(); latest != nil && latest.Status == release.StatusPending {
		return nil, fmt.Errorf("revision %d of %s is under way or unfinished, and its changes would show as drift; apply again to settle it",
			latest.Revision, latest.Name)
	}
	return r.newPlanner().Compare(ctx, in)
}

// redactStatus hides what operators and kubelets have quoted.
func (r *Release) redactStatus(ctx context.Context, status *Status) {
	status.Latest = *r.Shown(ctx, &status.Latest)
	if !slices.ContainsFunc(status.Objects, func(o ObjectStatus) bool { return o.Message != "" }) {
		return
	}
	// A message may be older than the revision in place. A record that cannot be read
	// must not keep its release's state from being shown.
	since := cmp.Or(r.record.InPlace(), status.Latest.Revision) - 1
	_ = r.record.Recall(ctx, func(rel release.Release) bool { return rel.Revision >= since })
	for i, o := range status.Objects {
		status.Objects[i].Message = r.record.Redact(o.Message)
	}
}

// lastStackChange is nil if no stack has changed the release since it was last installed.
func (r *Release) lastStackChange() *release.FleetChange {
	for i, rel := range slices.Backward(r.record.History()) {
		switch {
		case rel.Reverted:
		case rel.Operation.Removes() && i < len(r.record.History())-1:
			return nil
		case rel.Fleet != nil && rel.Fleet.Stack != "":
			return rel.Fleet
		}
	}
	return nil
}
