package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Recover finishes or undoes a change that was cut short. If there is none it
// writes nothing, and the result's Recovered is nil.
func (r *Release) Recover(ctx context.Context) (_ *Result, err error) {
	defer r.record.RedactError(&err)
	result := &Result{}
	if err := r.open(ctx); err != nil {
		return result, err
	}
	if !r.record.Exists() && r.record.Latest() == nil {
		if err := r.findUnrecorded(ctx, r.inOwnNamespace); err != nil {
			return result, err
		}
	}
	// A first install that died before its journal has changed nothing.
	result.Release = r.record.Latest()
	if result.Release == nil || !result.Release.Unfinished() && r.record.Damage() == nil {
		if err := r.finishMigration(ctx); err != nil {
			return result, err
		}
		if err := r.record.CheckInPlace(ctx); err != nil {
			return &Result{}, r.record.SourceLost(err)
		}
		return result, nil
	}
	if err := r.RefuseUndecided(); err != nil {
		return &Result{}, err
	}
	lock, _, err := r.lock(ctx)
	if err != nil {
		return result, err
	}
	defer lock.Unlock()
	result.Recovered, err = r.settle(ctx, lock, true)
	result.Release = r.record.Latest()
	if err != nil {
		return result, err
	}
	if r.mended {
		result.Recovered = cmp.Or(result.Recovered, result.Release)
		r.noteWarnings(r.searchWarnings)
	}
	if err := r.record.CheckInPlace(ctx); err != nil {
		r.Progress.Note(fmt.Sprintf("Warning: %v.", r.record.SourceLost(err)))
	} else if r.mended && result.Release.Installed() {
		r.Progress.Note("Which objects are as their source has them is unknown until " + r.Wording.Phrase(r.record.Remedy(remedy.Reapply)) + ".")
	}
	return result, nil
}

// settle pays what the latest revision is owed, and returns nil if nothing is.
// A revision whose hooks have begun is finished, so that none runs twice. So is
// one whose author asked for no revert, if last says that no change follows.
func (r *Release) settle(ctx context.Context, lock *state.Lock, last bool) (*release.Release, error) {
	latest := r.record.Latest()
	if latest == nil || !latest.Unfinished() {
		return nil, nil
	} else if err := r.RefuseUndecided(); err != nil {
		return nil, err
	}
	r.Progress.Note(fmt.Sprintf("Recovering revision %d (%s by %s), which is unfinished.", latest.Revision, latest.Description, latest.Actor))
	// Recovery goes on even if the secrets to hide cannot be read.
	_ = r.record.RecallLive(ctx)
	r.client.ForgetKinds()
	if latest.Operation == release.OperationEject {
		return r.finishEject(ctx, lock)
	}
	if latest.Resumable() || last && latest.Status == release.StatusPending && !latest.Journal.Atomic && latest.Cause == "" {
		p := r.newPlanner()
		cast, err := p.PrepareResume(ctx, r.engine(p), latest)
		if client.IsClusterWide(ctx, err) {
			return latest, err
		} else if err == nil {
			settled, err := cast.Execute(ctx, r.newApplier(p, lock))
			return cmp.Or(settled, latest), err
		}
		r.Progress.Note(fmt.Sprintf("It cannot be finished: %v", err))
	}
	r.interrupted = latest.Journal != nil
	return r.engine(nil).Recover(ctx, r.owner.Namespace, r.owner.Release, r.newApplier(r.newPlanner(), lock))
}

// LetGo drops the release's history, once any change that was cut short is
// settled. The objects stay as they are, stamps included, and so does the head. If a
// field manager is named, it first gives the objects to that, and takes the stamp off them.
func (r *Release) LetGo(ctx context.Context, manager string) error {
	if err := r.open(ctx); err != nil || !r.Exists() {
		return err
	}
	lock, _, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	// What the server refuses to undo must not keep the record for ever.
	if _, err := r.settle(ctx, lock, false); err != nil && !errors.Is(err, release.ErrOwed) && r.record.Latest().Unfinished() {
		return err
	}
	if latest := r.record.Latest(); latest != nil && manager != "" {
		if err := r.newApplier(r.newPlanner(), lock).HandOver(ctx, latest.Owns, manager, false); err != nil {
			return err
		}
	}
	return r.record.Clear(context.WithoutCancel(ctx))
}
