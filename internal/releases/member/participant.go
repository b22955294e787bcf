package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

// Participant takes a lone cluster's steps in a rollout whose coordinator is elsewhere, such as in a hub. Each may run in
// another process, so it takes the lock anew, passes the options' Fence, and trusts only the record. Each is safe to repeat.
type Participant struct {
	// Open returns a new handle on the release, in the cluster of that name.
	Open    func() (*kube.Release, error)
	Cluster string

	supersede bool
}

// Superseding says whether Plan and Stage may take over from an undecided change that has the same home.
func (d Participant) Superseding(may bool) Participant {
	d.supersede = may
	return d
}

const lockPoll = 200 * time.Millisecond

// Part is how a step has left the member. It comes with an error too, and is not redacted.
type Part struct {
	// Joined is false if the rollout has had nothing to change here.
	Joined bool
	Record *release.Release
	// Plan and Live are set if Stage has applied objects.
	Plan *kube.Plan
	Live []object.Map
}

type participant struct {
	*kube.Member
	change release.FleetChange
	part   *Part
	// supersede is the Participant's, and removes is set for an uninstall.
	supersede, removes bool
}

// step runs do on the member. A nil input is an uninstall.
func (d Participant) step(ctx context.Context, change release.FleetChange, in *record.Input, do func(participant) error) (Part, error) {
	rel, err := d.Open()
	if err != nil {
		return Part{}, err
	}
	p := participant{rel.AsMember(d.Cluster), change, &Part{}, d.supersede, in == nil}
	if err := p.Look(ctx); err != nil {
		return Part{}, err
	}
	if in == nil {
		p.ToUninstall()
	} else {
		p.ToApply(*in)
	}
	defer p.Unlock(false)
	err = do(p)
	p.part.Joined, p.part.Record = p.phase() != "", p.Latest()
	return *p.part, err
}

// Plan says whether Stage could take over from an undecided change, and writes nothing.
func (d Participant) Plan(ctx context.Context, change release.FleetChange, in *record.Input) error {
	_, err := d.step(ctx, change, in, func(p participant) error {
		if err := p.refuseOthers(); err != nil || p.removes {
			return err
		}
		_, err := p.Plan(ctx)
		return err
	})
	return err
}

// Stage puts the input in place, or prepares an uninstall if that is nil, and leaves the change undecided.
func (d Participant) Stage(ctx context.Context, change release.FleetChange, in *record.Input) (Part, error) {
	return d.step(ctx, change, in, func(p participant) error {
		defer func() { p.part.Plan, p.part.Live = p.Planned(), p.Live() }()
		if !p.Exists() {
			// The plan says whether the lock's namespace must be made.
			if _, err := p.Plan(ctx); err != nil {
				return err
			}
		}
		if err := p.lock(ctx); err != nil {
			return err
		}
		switch p.phase() {
		case releases.Aborted:
			return fmt.Errorf("rollout %s was aborted here, and stays so", change.Rollout)
		case "":
			if err := p.enlist(ctx); err != nil {
				return err
			}
		case releases.Enlisted:
		default:
			// An earlier try has made the writes.
			p.Progress.Event(release.Event{Phase: release.PhaseVerify})
		}
		return p.Stage(ctx)
	})
}

// CommitStaged commits what Stage was given. It fails if that was never staged, and is not in place either.
func (d Participant) CommitStaged(ctx context.Context, change release.FleetChange, in *record.Input) (Part, error) {
	return d.step(ctx, change, in, func(p participant) error {
		err := p.decide(ctx, releases.Verdict{Commit: true})
		if err != nil || p.phase() == releases.Committed {
			return err
		}
		if p.phase() == releases.Aborted {
			return fmt.Errorf("rollout %s was aborted here, so it cannot be committed", change.Rollout)
		}
		// A stage with nothing to change left no record. Drift since then is no failure.
		if in != nil && p.Latest() != nil {
			revisions, err := p.Revisions(ctx)
			if err != nil || slices.ContainsFunc(revisions, func(r release.Release) bool {
				return r.Status == release.StatusDeployed && r.RenderedDigest == p.ShownDigest(in.Digest)
			}) {
				return err
			}
		}
		if proposal, err := p.Plan(ctx); err != nil || proposal.Quiet {
			return err
		}
		return fmt.Errorf("rollout %s was never staged here, and its change is not in place", change.Rollout)
	})
}

// AbortStaged reverts what Stage has done, from the journal.
func (d Participant) AbortStaged(ctx context.Context, change release.FleetChange, verdict releases.Verdict) (Part, error) {
	return d.step(ctx, change, nil, func(p participant) error {
		err := p.decide(ctx, verdict)
		if err == nil && p.phase() == releases.Committed {
			return fmt.Errorf("rollout %s was committed here, so it cannot be aborted", change.Rollout)
		}
		return err
	})
}

// phase is empty if the member has no part in the rollout.
func (p participant) phase() releases.Phase {
	if s := p.State(); s.Change != nil && s.Change.ID == p.change.ID {
		return s.Phase
	}
	return ""
}

func (p participant) lock(ctx context.Context) error {
	start := time.Now()
	for err := p.Lock(ctx); err != nil; err = p.Lock(ctx) {
		if !errors.Is(err, releases.ErrLocked) || time.Since(start) > p.LockWait(1) || retry.Sleep(ctx, lockPoll) != nil {
			return fmt.Errorf("take the release's lock: %w", err)
		}
	}
	if p.Fence == nil {
		return nil
	}
	return p.Fence()
}

// refuseOthers fails at an undecided change that this one may not take over.
func (p participant) refuseOthers() error {
	if s := p.State(); s.Undecided() && (!p.supersede || s.Change.Home != p.change.Home) {
		return p.RefuseUndecided()
	}
	return nil
}

// enlist records the member's part, unless it has nothing to change.
func (p participant) enlist(ctx context.Context) error {
	if err := p.refuseOthers(); err != nil {
		return err
	}
	// An uninstall writes nothing before its commit, so it starts from the last one.
	if s := p.State(); s.Unfinished && (!s.Undecided() || p.removes) {
		verdict := releases.Verdict{Cause: "It was superseded by " + p.change.String() + "."}
		if err := p.Settle(ctx, verdict); err != nil && !errors.Is(err, release.ErrOwed) {
			return fmt.Errorf("recover the unfinished revision: %w", err)
		}
	}
	proposal, err := p.Plan(ctx)
	if err != nil || proposal.Quiet {
		return err
	}
	return p.Enlist(ctx, p.change)
}

// decide locks even with nothing to settle, to shut out a stage that has passed the fence and is yet to enlist.
func (p participant) decide(ctx context.Context, verdict releases.Verdict) error {
	if !p.Exists() {
		return nil
	}
	if err := p.lock(ctx); err != nil || p.phase() == "" {
		return err
	}
	return p.Settle(ctx, verdict)
}

// Expect runs a wave's CEL check. Its error is not redacted.
func (d Participant) Expect(ctx context.Context, check probe.CEL, timeout time.Duration) error {
	rel, err := d.Open()
	if err != nil {
		return err
	}
	return rel.AsMember(d.Cluster).Expect(ctx, health.Expectation(check), timeout)
}

// RefuseFrozen fails if a freeze would stop Stage.
func (d Participant) RefuseFrozen(ctx context.Context) error {
	rel, err := d.Open()
	if err != nil {
		return err
	}
	return rel.RefuseFrozen(ctx)
}
