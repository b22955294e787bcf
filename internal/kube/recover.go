package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// Recover finishes or undoes a change that was cut short. If there is none it
// writes nothing, and the result's Recovered is nil.
func (r *Release) Recover(ctx context.Context) (*Result, error) {
	result := &Result{}
	if err := r.store.Load(ctx); err != nil {
		return result, err
	}
	// A first install that died before its journal has changed nothing.
	if result.Release = r.store.Latest(); result.Release == nil || !result.Release.Unfinished() {
		return result, nil
	}
	lock, _, err := r.lock(ctx)
	if err != nil {
		return result, err
	}
	defer lock.Unlock()

	found := r.store.Latest()
	result.Recovered, err = r.settle(ctx, lock)
	result.Release = r.store.Latest()
	if err != nil || found == nil || found.Journal == nil || found.Journal.Atomic {
		return result, err
	}

	// Its author asked for no revert, so the change is finished instead.
	r.Adopt = slices.ContainsFunc(found.Journal.Entries, func(e release.JournalEntry) bool { return e.Action == release.ActionAdopt })
	r.Atomic, r.AllowEmpty = false, true
	in, err := r.recorded(ctx, found.Revision)
	if err != nil {
		return result, err
	}
	in.Description = fmt.Sprintf("finish revision %d", found.Revision)
	if result.Plan, err = r.plan(ctx, in); err != nil {
		return result, err
	}
	return result, r.execute(ctx, result, lock)
}

// settle pays what the latest revision is owed. It returns nil if nothing is.
func (r *Release) settle(ctx context.Context, lock *state.Lock) (*release.Release, error) {
	latest := r.store.Latest()
	if latest == nil || !latest.Unfinished() {
		return nil, nil
	}
	r.Progress.Note(fmt.Sprintf("Recovering revision %d (%s by %s), which is unfinished.", latest.Revision, latest.Description, latest.Actor))
	r.client.ForgetKinds()
	r.interrupted = latest.Journal != nil
	return r.engine(nil).Recover(ctx, r.owner.Namespace, r.owner.Release, newApplier(r.newSurvey(), lock))
}
