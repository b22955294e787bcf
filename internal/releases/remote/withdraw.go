package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Withdraw drops the catch-ups that a new commit cannot replace: those of the targets that the commit before it left out, and
// that are now dialled, or no longer listed. Their workers would apply a revision that is outdated, or even rolled back.
// It is safe on nil, which is an operation with no target.
func (o *Operation) Withdraw(ctx context.Context, result *releases.Result) error {
	commit := result.Revision
	if commit == nil || commit.Status != releases.StatusCommitted || result.Quiet || result.Unrecorded {
		return nil
	}
	before := result.Ledger.Latest(func(r *releases.Revision) bool {
		return r.Status == releases.StatusCommitted && r.Number < commit.Number
	})
	listed := map[string]bool{}
	for i := 0; o != nil && i < len(o.intent.Targets); i++ {
		listed[o.intent.Targets[i]] = true
	}
	var names []string
	for i := 0; before != nil && i < len(before.Parts); i++ {
		// Only a target's part says what is wanted of it.
		if p := before.Parts[i]; p.LeftOut != "" && p.Wanted != "" && !listed[p.ClusterName()] {
			names = append(names, p.ClusterName())
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > 0 && o != nil {
		names = o.dropCatchUps(ctx, commit.ID, names)
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the hub may still have a catch-up to revision %d for %s, which a worker that returns would apply; "+
		"to drop that, delete the worker at the hub, or apply with it as a target", before.Number, prose.Names(names, 5))
}

// dropCatchUps needs a session of its own, since one reaches only the targets that it began with. It returns those that it missed.
func (o *Operation) dropCatchUps(ctx context.Context, change string, targets []string) (missed []string) {
	intent := o.intent
	intent.Targets = targets
	session, err := o.queue.Begin(ctx, intent)
	if err != nil {
		return targets
	}
	defer session.Close()
	if err := session.Resolve(ctx, change, nil, targets); err != nil {
		return targets
	}
	// That has passed over any target which the hub refuses, and only a dial tells of a refusal.
	for _, target := range targets {
		if conn, err := session.Dial(ctx, target, 0); err == nil {
			conn.Close()
		} else if !errors.Is(err, releases.ErrUnavailable) {
			missed = append(missed, target)
		}
	}
	return missed
}
