package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/release"
)

// CatchUp implements [releases.Agent]. The cluster takes the latest of the commits that it has missed as one change of its
// own, under that revision's ID. If that is cut short, any coordinator finds the cluster left out, and reverts what is undecided.
func (a *Agent) CatchUp(
	ctx context.Context, subject string, texts []json.RawMessage, _ releases.Caller, blobs releases.Blobs,
) (json.RawMessage, error) {
	var orders []order
	missed := &releases.Ledger{}
	for _, text := range slices.DeleteFunc(texts, func(text json.RawMessage) bool { return len(text) == 0 }) {
		o, err := readOrder(text)
		if err != nil {
			return nil, err
		}
		orders = append(orders, o)
		missed.Revisions = append(missed.Revisions, &releases.Revision{ID: o.Change.ID, Number: o.Change.Revision, Graph: o.Graph,
			Status: releases.StatusAborted, Cause: "Its worker stopped before the commit."})
	}
	if len(orders) == 0 {
		return nil, nil
	}
	o := orders[len(orders)-1]
	report := releases.Report{CaughtUp: o.Change.ID}
	has, err := a.clear(ctx, subject, o, missed)
	if after := orders[0].After; after == "" || after == has {
		o = merge(orders, record.OverInPlace)
	} else {
		o = merge(orders, record.OverUnknown)
	}
	if now := time.Now(); err == nil && !o.Window.Open(now) {
		err = fmt.Errorf("the window of its wave opens at %s%.0w",
			o.Window.Next(now).Format(time.RFC3339), releases.ErrFrozen)
	} else if err == nil {
		report.Parts, err = a.redo(sops.Renew(ctx), subject, o, blobs)
	}
	if report.Parts == nil {
		report = releases.Report{Failed: o.Change.ID, Cause: releases.Brief(fmt.Sprint(err)), Waits: releases.Defers(err)}
	}
	return a.report(reportKey{subject, true}, report), err
}

// clear reverts what is left of the missed revisions, and refuses a cluster that has gone past them.
// It returns the ID of the commit that a fleet's member has.
func (a *Agent) clear(ctx context.Context, subject string, o order, missed *releases.Ledger) (has string, _ error) {
	c, l, err := a.coordinator(ctx, subject, o, missed)
	if err != nil {
		return "", err
	}
	result, err := c.Recover(ctx)
	for _, m := range l.members {
		s := m.State()
		if s.Change == nil || s.Change.Home != o.Change.Home || s.Phase != releases.Committed {
			continue
		} else if s.Change.Revision > o.Change.Revision {
			return "", fmt.Errorf("%s has %s already, so it does not go back to revision %d", m.Name(), s.Change, o.Change.Revision)
		}
		has = s.Change.ID
	}
	if errors.Is(err, release.ErrOwed) && !errors.Is(err, releases.ErrUnavailable) {
		// The change takes over what could not be reverted.
		err = nil
	}
	return has, l.redactError(errors.Join(err, result.Lost.OrNil()))
}

// redo returns the cluster's parts, if it has committed them.
func (a *Agent) redo(ctx context.Context, subject string, o order, blobs releases.Blobs) (parts []releases.Part, _ error) {
	before := &releases.Revision{ID: "before", Number: o.Change.Revision - 1, Status: releases.StatusCommitted, Graph: o.Graph}
	change := releases.Change{Waves: []releases.Wave{{Name: o.Wave}}, WaveOf: map[string]string{o.Scope.Cluster: o.Wave},
		Graph: o.Graph, Roles: map[string]releases.Role{}, History: 2}
	tasks := make([]member.Task, len(o.Members))
	for i, m := range o.Members {
		// Nobody is there to look into a failure that is held.
		o.Members[i].Definition.Settings.Atomic = true
		tasks[i], change.Roles[m.Definition.Name] = m.Task, m.Role
		if m.Before != nil {
			part := *m.Before
			part.LeftOut, part.Owes, part.Behind, part.Outside, part.Role = "", false, false, false, ""
			before.Parts = append(before.Parts, part)
		}
	}
	c, l, err := a.coordinator(ctx, subject, o, &releases.Ledger{Revisions: []*releases.Revision{before}})
	if err != nil {
		return nil, err
	}
	defer l.close()
	if err := l.assign(ctx, tasks, blobs, nil); err != nil {
		return nil, err
	}
	c.CatchUp = &o.Change
	change.Admit = func(*releases.Revision) error {
		claims, err := l.share.Reconcile(ctx)
		if len(claims) > 0 {
			return fmt.Errorf("releases %s and %s claim one object: %s", claims[0].First.Release, claims[0].Second.Release, claims[0].Fault)
		}
		return err
	}
	result, err := c.Apply(ctx, change)
	if result.Ledger.Pending() != nil {
		// A freeze or an irreversible hook has halted it.
		_, stuck := c.Abort(context.WithoutCancel(ctx), "its catch-up has failed")
		return nil, l.redactError(errors.Join(err, stuck))
	}
	done := result.Quiet && err == nil || result.Revision != nil && result.Revision.Status == releases.StatusCommitted
	if !done || errors.Is(err, releases.ErrUnavailable) {
		return nil, l.redactError(errors.Join(err, context.Cause(ctx)))
	}
	return reported(result.Revision, o.Change.Home), l.redactError(err)
}

// finish commits a revision that was in place here when it went on without the cluster, and returns the cluster's parts.
// To revert it, only to catch up to it again, would take the workloads back for a moment. It leaves any other to be reverted.
func (a *Agent) finish(ctx context.Context, subject string, o order) (parts []releases.Part, _ error) {
	const wave = "all"
	begun := *o.Begun
	begun.Status, begun.Parts = releases.StatusPending, slices.Clone(begun.Parts)
	begun.Rollout = &releases.Rollout{Waves: []releases.Wave{{Name: wave}}, Passed: 1, Parked: true}
	for i := range begun.Parts {
		begun.Parts[i].LeftOut, begun.Parts[i].Wave = "", wave
	}
	c, l, err := a.coordinator(ctx, subject, o, &releases.Ledger{Revisions: []*releases.Revision{&begun}})
	if err != nil {
		return nil, err
	} else if _, err := c.Look(ctx); err != nil {
		return nil, l.redactError(err)
	}
	states := map[string]releases.State{}
	for _, m := range l.members {
		states[m.State().ID] = m.State()
	}
	if slices.ContainsFunc(begun.Parts, func(p releases.Part) bool {
		return !p.Quiet && !states[p.ID].Awaits(begun.ID) || p.Changes() && states[p.ID].Phase != releases.Staged
	}) {
		return nil, nil
	}
	result, err := c.Continue(ctx)
	if errors.Is(err, releases.ErrUnavailable) || ctx.Err() != nil {
		return nil, l.redactError(errors.Join(err, context.Cause(ctx)))
	} else if done := result.Ledger.Find(begun.ID); done != nil && done.Status == releases.StatusCommitted {
		parts = reported(done, o.Change.Home)
	}
	return parts, nil
}

// reported gives the parts of a commit as a report has them.
func reported(commit *releases.Revision, home string) []releases.Part {
	parts := []releases.Part{}
	for _, p := range commit.Parts {
		if p.ID != home {
			// What is left to prune shows in the member's own record. A digest would confirm a guess at a secret, to any reader.
			p.Owes, p.Awaited, p.Watched, p.Digest, p.Wanted = false, false, false, fmt.Sprintf("%012x", p.Revision), ""
			parts = append(parts, p)
		}
	}
	return parts
}
