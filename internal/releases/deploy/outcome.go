package deploy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/release"
)

// Outcome is how a call that may write has left the release.
type Outcome struct {
	// Changed is set if a revision was added and, on a fleet, committed. Quiet is set if there was nothing to change.
	Changed, Quiet bool
	Members        []MemberOutcome
	Took           time.Duration

	// The rest is set only with Fleet.
	Fleet *Fleet
	// Revision is the one that was opened or acted on, if any. If Quiet, it is a draft that is in no ledger.
	Revision *releases.Revision
	// Recovered is an earlier revision whose debts were collected.
	Recovered *releases.Revision
	// Approved is the wave that Approve let through, Decided the change that Decide settled, and WrittenOff what WriteOff was given.
	Approved   string
	Decided    *release.FleetChange
	WrittenOff []string
	// Unknown is set when a commit was asked for and not answered.
	Unknown bool
	// Lost has the members that did not answer.
	Lost releases.Failures
	// Revert is set if Revision is aborted.
	Revert *Revert
}

// MemberOutcome is how one member is left.
type MemberOutcome struct {
	Member
	// Plan is nil if none was made.
	Plan *ReleasePlan
	// Part is its share in a stack's Revision, if it has one, and the others are as in a [MemberPlan].
	Part            *releases.Part
	Joins, Installs bool
	// Record is the last revision that was saved or is in place, and Recovered one that was settled first.
	Record, Recovered *Record
	// Leftovers are those of the fleet revisions that the call has settled.
	Leftovers []release.Leftover
	// Unverified lists the objects that passed without evidence of their health.
	Unverified []ObjectStatus
	// Undo is the verb that takes back a failure which has stayed in place on a lone cluster.
	Undo string
	Err  error
}

// Record is the summary of a revision, with what only the whole can say.
type Record struct {
	*release.Release
	// Unfinished is set while anything is left to do, and Journaled while that is to be committed or reverted.
	Unfinished bool `json:"-"`
	Journaled  bool `json:"-"`
}

func recordOf(ctx context.Context, rel *kube.Release, whole *release.Release) *Record {
	if whole == nil {
		return nil
	}
	return &Record{rel.Shown(ctx, whole), whole.Unfinished(), whole.Journal != nil}
}

// Revert is how far an abort has taken a fleet back.
type Revert struct {
	// Level is set if the last commit describes every cluster, and Whole if there is no exception to be named.
	Level, Whole bool
	// The change is held in place in Irreversible because of a hook, and in Damaged because of the record.
	Irreversible, Damaged []string
	// Unread names the clusters of which it is not known what the revert has left.
	Unread []string
}

func (d *Deployment) runDirect(
	ctx context.Context, rel *kube.Release, operation func(context.Context) (*kube.Result, error),
) (*Outcome, error) {
	if d.Confirm != nil {
		rel.Confirm = func(plan *kube.Plan) error { return d.Confirm(ctx, plan.Deletes(), 1) }
	}
	start := time.Now()
	result, err := operation(ctx)
	o := &Outcome{Took: time.Since(start)}
	m := MemberOutcome{Member: d.member(0), Plan: result.Plan, Record: recordOf(ctx, rel, result.Release),
		Recovered: recordOf(ctx, rel, result.Recovered), Err: err}
	if m.Plan != nil {
		o.Quiet = m.Plan.Quiet
		o.Changed = !o.Quiet && m.Record != nil && m.Record.Revision == m.Plan.Revision
	}
	if err == nil {
		m.Unverified = result.Plan.Unverified()
	} else {
		m.Undo = rel.Undo()
	}
	o.Members = []MemberOutcome{m}
	return o, d.advised(err)
}

// run runs an operation that may change the members, and finds out how it has left them.
func (f *fleet) run(ctx context.Context, operation func(context.Context) (*releases.Result, error)) (*Outcome, error) {
	start := time.Now()
	result, err := operation(ctx)
	ctx = context.WithoutCancel(ctx)
	f.conclude(ctx, result)
	f.rereadSettled(ctx, result)
	if failures := f.lastHookFailures(result); len(failures) > 0 {
		err = errors.Join(err, failures)
	}
	if err == nil && result.Quiet && f.mustExist && result.Recovered == nil {
		err = f.notFound()
	}
	o := f.outcome(ctx, result)
	o.Took = time.Since(start)
	// The error may quote the revision's stored cause, whose secrets the members have just recalled.
	err = f.advised(f.located(err))
	for i := 0; err != nil && i < len(f.members); i++ {
		err = f.members[i].RedactError(err)
	}
	return o, err
}

func (f *fleet) outcome(ctx context.Context, result *releases.Result) *Outcome {
	o := &Outcome{
		Quiet: result.Quiet, Fleet: f.standing(ctx, result), Revision: f.shown(ctx, result, result.Revision),
		Recovered: f.shown(ctx, result, result.Recovered), Approved: result.Approved, Decided: result.Decided,
		Unknown: result.Unknown, Lost: result.Lost, Members: make([]MemberOutcome, len(f.members)),
	}
	if !o.Quiet && o.Revision != nil {
		o.Changed = o.Revision.Status == releases.StatusCommitted
		if o.Revision.Status == releases.StatusAborted {
			o.Revert = f.revert(result)
		}
	}
	errs := byCluster(slices.Concat(f.lastHookFailures(result), result.Lost, result.Unsettled))
	// A member that has not answered must not hold the outcome up: it is shown from what has been read.
	lost, parts := byCluster(result.Lost), o.Revision.ByID()
	ended, end := context.WithCancel(ctx)
	end()
	var reads sync.WaitGroup
	for i, m := range f.members {
		own := &o.Members[i]
		*own = MemberOutcome{Member: f.places[i], Plan: m.Planned(), Unverified: m.Unverified(), Err: errs[m.Name()]}
		latest := m.Record()
		if part := parts[m.State().ID]; f.stack != nil && part != nil {
			_, belongs := f.stack.belongs[part.ID]
			own.Part, own.Joins = part, f.joins(part)
			own.Installs = part.Changes() && (!belongs && !own.Joins || latest.Release != nil && latest.Operation == release.OperationInstall)
		}
		reading := ctx
		if lost[m.Name()] != nil {
			reading = ended
		}
		reads.Go(func() {
			if latest.Release != nil {
				own.Record = &Record{m.Shown(reading), latest.Unfinished, latest.Journaled}
			}
			if tookPart(m, result) {
				own.Leftovers = own.Record.Leftovers
			}
		})
	}
	reads.Wait()
	return o
}
