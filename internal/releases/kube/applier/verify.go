package applier

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/wait"
	"github.com/lockstep-fleet/lockstep/release"
)

// Verify implements [release.Applier].
func (a *Applier) Verify(ctx context.Context, refs []release.OwnerRef) error {
	ctx, cancel := a.during(ctx)
	defer cancel()
	subjects := a.subjects(refs)
	if err := a.wait(ctx, subjects); err != nil {
		return err
	}
	// A later wait starts from this verdict: by then a dependency that was a Job
	// may have deleted itself, and the server may have forgotten how it ended.
	for _, s := range subjects {
		it, _ := a.item(subjectRef(s))
		verified := *it.Live.Load()
		verified.Health, verified.Verified = s.Report, true
		it.Live.Store(&verified)
	}
	if !a.reverting.Load() {
		a.Unverified = map[release.OwnerRef]string{}
		for _, s := range subjects {
			if s.Report.State == health.Unverified {
				a.Unverified[subjectRef(s)] = a.record.Redact(s.Report.Message)
			}
		}
	}
	return a.verifyDependents(ctx)
}

func (a *Applier) verifyDependents(ctx context.Context) error {
	if a.Dependents == nil {
		return nil
	}
	return a.Dependents(ctx, a.client)
}

// await is [wait.UntilHealthy] under the release's options.
func (a *Applier) await(ctx context.Context, subjects []*wait.Subject, o wait.Options) (err error) {
	a.record.RecallIfIgnorant(ctx)
	defer a.record.RedactError(&err)
	o.Grace = a.Grace
	o.Progress = func(pending int, example string) { a.Progress.Waiting(pending, a.record.Redact(example)) }
	if a.plan.Lean {
		// Where many releases load one server, most waits are slow, and few are stuck.
		o.PodsAfter, o.SharePods = a.Grace/3, true
	}
	if listener, ok := a.Progress.(interface{ Settling() }); ok {
		o.Settling = listener.Settling
	}
	if a.Health == nil {
		return wait.UntilHealthy(ctx, a.client, subjects, o)
	}
	o.Verdict = func(s *wait.Subject) {
		report := s.Report
		report.Message = a.record.Redact(report.Message)
		a.Health(subjectRef(s), report)
	}
	err = wait.UntilHealthy(ctx, a.client, subjects, o)
	// A wait that fails adds the pods' reasons last.
	for _, s := range subjects {
		o.Verdict(s)
	}
	return err
}

// subjects returns the objects among refs that are waited for, as last seen.
func (a *Applier) subjects(refs []release.OwnerRef) []*wait.Subject {
	var subjects []*wait.Subject
	for _, ref := range refs {
		it, _ := a.item(ref)
		l := it.Live.Load()
		if l == nil || l.NoWait {
			continue
		}
		subject := &wait.Subject{Target: it.Target(), Report: l.Health}
		switch entry, written := a.entry(ref); {
		case a.reverting.Load() && !passed(entry.PreImage):
			// A revert does not wait for health that was not there before.
			continue
		case a.reverting.Load():
			subject.Restored(*cmp.Or(it.Undone, &health.Report{}))
		case written && !l.Verified:
			subject.Written(entry.PreImage, l.Raw)
		}
		subjects = append(subjects, subject)
	}
	return subjects
}

func passed(preImage []byte) bool {
	return len(preImage) > 0 && health.Of(object.Decoded(preImage)).State.Passes()
}

func (a *Applier) wait(ctx context.Context, subjects []*wait.Subject) error {
	options := wait.Options{Timeout: a.Timeout, Reverting: a.reverting.Load(), Makers: a.plan.AppliedMakers}
	if !options.Reverting {
		// What a revert brings back has stayed up before.
		options.Settle = max(a.Settle, 0)
	}
	if a.held != nil {
		options.Obstructing = a.replacePod
	}
	return a.await(ctx, subjects, options)
}

// replacePod does what a StatefulSet's controller will not: it deletes a pod of
// an earlier template that is not ready, so that the present one can roll out.
// The pod's claims stay. If this fails, the wait reports the StatefulSet.
func (a *Applier) replacePod(ctx context.Context, pod client.Target, uid string) {
	if a.held.Confirm(ctx) != nil {
		return
	}
	if reply, err := a.client.Delete(ctx, pod, client.Preconditions{UID: uid}, false); err == nil && reply != nil {
		a.Progress.Note("Replacing pod " + pod.Namespace + "/" + pod.Name + ", which is of another template and holds back its StatefulSet.")
	}
}

func subjectRef(s *wait.Subject) release.OwnerRef {
	return release.OwnerRef{Group: s.Group, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
}

// Check waits, for the grace at most, until what is held is in place and healthy.
func (a *Applier) Check(ctx context.Context, holdings []release.Holding) error {
	holdings = slices.DeleteFunc(slices.Clone(holdings), func(h release.Holding) bool { return h.State != release.Owned })
	if err := a.plan.ReadHoldings(ctx, holdings); err != nil {
		return err
	}
	var subjects []*wait.Subject
	for _, h := range holdings {
		it := a.plan.Items[h.Ref]
		switch l := it.Live.Load(); {
		case it.Unread != nil:
			return fmt.Errorf("read %s: %w", it.Ref, it.Unread)
		case l == nil && !it.Expired():
			return fmt.Errorf("%s has been deleted", it.Ref)
		case l != nil && !l.NoWait:
			subjects = append(subjects, &wait.Subject{Target: it.Target(), Report: l.Health})
		}
	}
	ctx, cancel := a.client.WithTimeout(ctx, a.Grace, fmt.Errorf("the grace of %s ran out%.0w", a.Grace, context.DeadlineExceeded))
	defer cancel()
	if err := a.await(ctx, subjects, wait.Options{}); err != nil {
		return err
	}
	return a.verifyDependents(ctx)
}
