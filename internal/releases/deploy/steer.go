package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/checks"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// order leaves word at the home, which is the only cluster that it needs.
func (d *Deployment) order(
	ctx context.Context, verb releases.Verb, detail string, give func(*fleet) (*releases.Result, error),
) (*Outcome, error) {
	f, err := d.fleet(ctx, verb, detail)
	defer f.close()
	if err != nil {
		return nil, err
	}
	if err := f.refuseUnselected(); err != nil {
		return nil, err
	}
	result, err := give(f)
	if err != nil {
		return nil, f.located(err)
	}
	return f.outcome(ctx, result), nil
}

// Approval names what the approver has read. What it leaves out is taken from the rollout, unless that is in doubt.
type Approval struct {
	Revision uint
	Wave     string
	// Commit is the start of a Git commit's ID.
	Commit string
	// Ask, if set, shows a person another's revision that they have not named.
	Ask func(pending *releases.Revision, wave string) error
}

// Approve lets a wave start.
func (d *Deployment) Approve(ctx context.Context, a Approval) (*Outcome, error) {
	return d.order(ctx, releases.VerbApprove, a.Wave, func(f *fleet) (*releases.Result, error) {
		if d.Rollout.Shown != "" {
			return f.coordinator.Approve(ctx, a.Wave)
		}
		return f.coordinator.ApproveChosen(ctx, func(ledger *releases.Ledger) (string, error) { return f.meantWave(ctx, ledger, a) })
	})
}

// meantWave returns the pending revision's wave that the approval means, unless it may mean something else.
func (f *fleet) meantWave(ctx context.Context, ledger *releases.Ledger, a Approval) (string, error) {
	pending, actor := ledger.Pending(), f.Options.Actor
	refuse := func(wave, format string, args ...any) (string, error) {
		return "", &ApprovalError{fmt.Sprintf(format, args...), f.standing(ctx, &releases.Result{Ledger: ledger}), wave}
	}
	if a.Revision != 0 && a.Revision != uint(pending.Number) {
		return refuse("", "the rollout under way is %s, not %d", Describe(pending), a.Revision)
	}
	if !strings.HasPrefix(pending.Commit.ID, a.Commit) {
		return refuse("", "the rollout under way is %s, not that of commit %s", Describe(pending), a.Commit)
	}
	named := a.Revision != 0 || a.Commit != ""
	wave, err := pending.Rollout.Gate(a.Wave)
	if err != nil {
		return "", err
	} else if wave.ApprovedBy != "" {
		return wave.Name, nil
	}
	// One commit after another is routine, so a person is shown the new revision, and not turned away.
	earlier := ledger.EarlierRevision(actor)
	if !named && earlier != nil && (a.Ask == nil || earlier.Status != releases.StatusCommitted) {
		return refuse(wave.Name, "%s was %s, and the rollout is now %s", earlier.Title(), earlier.Status, Describe(pending))
	}
	if earlier := pending.Rollout.EarlierGate(actor); a.Wave == "" && earlier != nil {
		return refuse(wave.Name, "%s has approved wave %s, and the rollout now waits at wave %s", earlier.ApprovedBy, earlier.Name, wave.Name)
	}
	if !named && actor != pending.Actor && a.Ask != nil {
		return wave.Name, a.Ask(pending, wave.Name)
	}
	return wave.Name, nil
}

// Pause parks the rollout once the members under way have finished.
func (d *Deployment) Pause(ctx context.Context) (*Outcome, error) {
	return d.order(ctx, releases.VerbPause, "", func(f *fleet) (*releases.Result, error) { return f.coordinator.Pause(ctx) })
}

// Unpause lifts a pause or a halt, and leaves the rollout to whoever runs it.
func (d *Deployment) Unpause(ctx context.Context) (*Outcome, error) {
	return d.order(ctx, releases.VerbResume, "", func(f *fleet) (*releases.Result, error) { return f.coordinator.Unpause(ctx) })
}

// Resume lifts a pause or a halt, and carries the rollout on from the members' records.
func (d *Deployment) Resume(ctx context.Context) (*Outcome, error) {
	f, err := d.fleet(ctx, releases.VerbResume, "")
	defer f.close()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(f.refuseUnselected(), checks.CanRun(f.file, f.file.Waves)); err != nil {
		return nil, err
	}
	return f.run(ctx, f.coordinator.Resume)
}

// Abort decides against the rollout, and returns once the members are reverted.
func (d *Deployment) Abort(ctx context.Context, reason string) (*Outcome, error) {
	f, err := d.fleet(ctx, releases.VerbAbort, "")
	defer f.close()
	if err != nil {
		return nil, err
	}
	if err := f.refuseUnselected(); err != nil {
		return nil, err
	}
	return f.run(ctx, func(ctx context.Context) (*releases.Result, error) { return f.coordinator.Abort(ctx, reason) })
}

// Continue takes the latest revision as far as its orders allow, even if its process has died.
func (d *Deployment) Continue(ctx context.Context) (*Outcome, error) {
	return d.coordinate(ctx, func(c *rollout.Coordinator) (*releases.Result, error) { return c.Continue(ctx) })
}

func (d *Deployment) coordinate(ctx context.Context, operation func(*rollout.Coordinator) (*releases.Result, error)) (*Outcome, error) {
	return afresh(func() (*Outcome, error) {
		f, err := d.fleet(ctx, releases.VerbRecover, "")
		defer f.close()
		if err != nil {
			return nil, err
		}
		return f.run(ctx, func(context.Context) (*releases.Result, error) { return operation(f.coordinator) })
	})
}

// CanCarryOn says what the deployment lacks to carry the pending rollout on, if anything.
func (d *Deployment) CanCarryOn(ctx context.Context) error {
	verb := releases.VerbRead
	if d.Rollout.KeptChecks {
		// A worker gives them to no mere reader.
		verb = releases.VerbPlan
	}
	f, result, err := d.look(ctx, verb)
	defer f.close()
	if err != nil {
		return err
	} else if err := f.admitChecks(ctx, result.Ledger); err != nil {
		return err
	}
	return f.located(f.coordinator.CanCarryOn(ctx))
}

func (f *fleet) admitChecks(ctx context.Context, ledger *releases.Ledger) (err error) {
	if !f.Rollout.KeptChecks {
		return checks.CanRun(f.file, f.file.Waves)
	}
	f.coordinator.Checks, err = f.checks.FromLedger(ctx, ledger.Pending())
	return err
}

// CarryOn runs the revision that was shown, if it can go on, and else returns nil. It first leaves time
// to a process that waits for it, since that has the author's own options and fleet file.
func (d *Deployment) CarryOn(ctx context.Context) (*Outcome, error) {
	if retry.Sleep(ctx, rollout.Handover) != nil {
		return nil, nil // It was told to stop.
	}
	f, result, err := d.look(ctx, releases.VerbResume)
	defer f.close()
	if err != nil {
		return nil, err
	}
	var status Status
	_, err = f.judge(ctx, &status, result, false)
	if err != nil || status.Running || status.Next == nil || status.Next.Waits() || status.Latest.ID != d.Rollout.Shown {
		return nil, err
	}
	if err := f.admitChecks(ctx, result.Ledger); err != nil {
		return nil, err
	}
	return f.run(ctx, f.coordinator.Continue)
}

// Recover finishes or undoes a change that was cut short, and collects what a fleet's members owe. A parked rollout stays parked.
func (d *Deployment) Recover(ctx context.Context) (*Outcome, error) {
	if d.Direct() && d.onTarget() {
		return runOnTarget(ctx, d, whole.Recover, d.target(""), whole.None{})
	} else if d.Direct() {
		rel, err := d.only()
		if err != nil {
			return nil, err
		}
		return d.runDirect(ctx, rel, rel.Recover)
	}
	return d.coordinate(ctx, func(c *rollout.Coordinator) (*releases.Result, error) {
		c.Stay = false
		return c.Recover(ctx)
	})
}

// AwaitsHome reports a lone cluster that must be recovered as a fleet, since only its home can settle it.
// One in a hub's rollout, or in a stack's, is left to refuse for itself.
func (d *Deployment) AwaitsHome(ctx context.Context) bool {
	history, err := d.History(ctx, 1)
	if err != nil || len(history.Records) == 0 {
		return false
	}
	latest := history.Records[0]
	return latest.Undecided() && latest.Fleet.Rollout+latest.Fleet.Stack == ""
}

// Decide commits or aborts the undecided members by the user's word, for a home that is gone for good.
func (d *Deployment) Decide(ctx context.Context, commit bool) (*Outcome, error) {
	return d.coordinate(ctx, func(c *rollout.Coordinator) (*releases.Result, error) { return c.Decide(ctx, commit) })
}

// WriteOff forgets the debts of clusters that are gone for good.
func (d *Deployment) WriteOff(ctx context.Context, clusters []string) (*Outcome, error) {
	o, err := d.coordinate(ctx, func(c *rollout.Coordinator) (*releases.Result, error) {
		c.Stay = false
		return c.WriteOff(ctx, clusters)
	})
	if err == nil {
		o.WrittenOff = clusters
	}
	return o, err
}
