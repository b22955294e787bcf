package workers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/seal"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/internal/units/document"
	"github.com/lockstep-fleet/lockstep/worker"
)

const (
	// maxBlob bounds each of a report's three kinds of data.
	maxBlob      = 2 * document.MaxSize
	maxResources = 2000
	maxResults   = 16
	maxWord      = 320
)

type reportRequest struct {
	Tenure
	Body worker.ActionResult
}

// errRepeat is a final report that has been accepted already.
var errRepeat = errors.New("a repeat")

// held refuses an operation that is not this tenure's. One of another worker's looks
// like one that does not exist.
func (in *reportRequest) held(r *catalog.Reader) (*catalog.Operation, error) {
	o, err := r.Operation(in.Body.QueuedOperationID.String())
	switch {
	case err != nil && !catalog.Refusal(err):
		return nil, err
	case err != nil || o.Worker != in.Name || in.Token == 0 || o.Token != in.Token || o.Status.Final() && !in.Body.Status.Final():
		return nil, catalog.Conflict("the report is stale: worker %s does not hold that operation with fencing token %d", in.Name, in.Token)
	case o.Status.Final():
		return nil, errRepeat
	}
	return o, nil
}

func (s *Service) report(ctx context.Context, caller *api.Identity, in *reportRequest) (none struct{}, err error) {
	r := &in.Body
	if err := cmp.Or(caller.Require(api.WorkerConnect, in.Name), catalog.CheckLine("Result", string(r.Result), maxWord)); err != nil {
		return none, err
	} else if max(len(r.Data), len(r.LiveData), len(r.LiveState)) > maxBlob {
		return none, api.Invalid("body", "may have %d MiB each of Data, LiveData and LiveState", maxBlob>>20)
	}
	for err = units.ErrStale; errors.Is(err, units.ErrStale) && ctx.Err() == nil; {
		err = s.accept(ctx, caller.Tenant, in)
	}
	if errors.Is(err, errRepeat) {
		return none, nil
	}
	return none, err
}

func (s *Service) accept(ctx context.Context, tenant string, in *reportRequest) error {
	r := in.Body
	if err := redactReport(s.View(ctx, tenant), in, &r); err != nil {
		return err
	}
	var found *finding
	if r.Status == worker.ActionStatusCompleted && len(r.Data) > 0 {
		o, err := in.held(s.View(ctx, tenant))
		if err != nil {
			return err
		} else if found, err = s.examine(ctx, tenant, o, &r); err != nil {
			return err
		}
	}
	return s.Update(ctx, tenant, func(tx *catalog.Tx) error {
		o, err := in.held(&tx.Reader)
		if err != nil {
			return err
		} else if found != nil {
			if err := found.commit(s.Service, tx, o); err != nil {
				return err
			}
		}
		// Until it ends, only its start and its data tell the unit anything.
		starts := o.Status == worker.ActionStatusSubmitted
		progress(tx, o, &r)
		var p units.Pick
		if r.Status.Final() || o.Changes() && starts || len(r.LiveState)+len(r.LiveData) > 0 {
			if p, err = pickOf(&tx.Reader, o); err == nil {
				err = settle(tx, o, p, &r)
			} else if p.Unit == nil && catalog.Refusal(err) {
				err = keepOutput(tx, o, &r)
			}
		}
		if err != nil || !r.Status.Final() {
			tx.SaveOperation(o)
			return err
		} else if r.Message == "" && o.CanceledBy != "" {
			return tx.Finish(o, p.Unit, r.Status, "It was cancelled by "+o.CanceledBy+".")
		}
		return tx.Finish(o, p.Unit, r.Status, r.Message)
	})
}

// redactReport does not rely on a bridge, which may be anyone's, to leave a unit's sensitive values out of its messages.
func redactReport(view *catalog.Reader, in *reportRequest, r *worker.ActionResult) error {
	if r.Message == "" && len(r.ResourceStatuses) == 0 {
		return nil
	}
	o, err := in.held(view)
	if err != nil {
		return err
	}
	found, err := view.UnitsByID(o.UnitID)
	u := found[o.UnitID]
	if u == nil || !u.HasSensitive {
		return err
	}
	revisions, err := units.Delivered(view, u, o.Revision)
	if errors.Is(err, seal.ErrKey) {
		r.Message, r.ResourceStatuses = "The worker's message is left out, as the key to the unit's secrets is missing.", nil
		return nil
	} else if err != nil {
		return err
	}
	redactor := units.Redactor(u, revisions...)
	r.Message = redactor.Text(r.Message)
	for key, status := range r.ResourceStatuses {
		status.Message = redactor.Text(status.Message)
		r.ResourceStatuses[key] = status
	}
	return nil
}

// progress notes on an operation what a report says.
func progress(tx *catalog.Tx, o *catalog.Operation, r *worker.ActionResult) {
	if o.Status == worker.ActionStatusSubmitted {
		o.Status, o.Starts, o.StartedAt, o.Message = worker.ActionStatusProgressing, o.Starts+1, tx.Now, ""
	}
	o.Message = catalog.Brief(cmp.Or(r.Message, o.Message))
	if r.Idle && !o.Idle {
		o.Idle = true
		tx.Ring(o.WorkerID)
	}
	if r.Result != "" && r.Result != o.Result {
		o.Result, o.Results = r.Result, append(o.Results[max(0, len(o.Results)-maxResults):], r.Result)
	}
	for key, status := range r.ResourceStatuses {
		if o.Resources == nil {
			o.Resources = worker.ResourceStatusMap{}
		}
		if _, known := o.Resources[key]; len(key) <= 2*maxWord && len(status.SyncStatus)+len(status.Readiness) <= maxWord &&
			(known || len(o.Resources) < maxResources) {
			status.Message, status.UpdatedAt = term.Shorten(status.Message, maxWord), tx.Now
			o.Resources[key] = status
		}
	}
}

func keepOutput(tx *catalog.Tx, o *catalog.Operation, r *worker.ActionResult) error {
	if o.Action != worker.ActionInvokeFunctions && o.Action != worker.ActionListFunctions || len(r.Data) == 0 {
		return nil
	}
	return tx.SaveOperationBlob(o, catalog.BlobOutput, r.Data)
}

// settle carries a report over to the unit.
func settle(tx *catalog.Tx, o *catalog.Operation, p units.Pick, r *worker.ActionResult) error {
	u := p.Unit
	switch {
	case o.Trigger != "":
		return keepVerdict(tx, o, p, r)
	case o.Action == worker.ActionInvokeFunctions:
		return keepOutput(tx, o, r)
	case o.Action == worker.ActionFinalize || u.Deleted || u.Target != o.Target:
		// The unit has left this target.
		return nil
	}
	for name, data := range map[string][]byte{catalog.BlobLiveData: r.LiveData, catalog.BlobLiveState: r.LiveState} {
		if len(data) > 0 && !o.DryRun {
			if err := tx.SaveUnitBlob(u, name, data); err != nil {
				return err
			}
			u.Delivered = true
		}
	}
	drifted := u.Drift
	advance(u, p.Space, o, r, tx.Now)
	if err := keepDrift(tx, o, u, r, drifted != ""); err != nil {
		return err
	}
	tx.SaveUnit(u)
	if o.Changes() && r.Status == worker.ActionStatusCompleted && u.LiveRevisionNum == 0 {
		return tx.SaveUnitBlob(u, catalog.BlobLiveData, nil)
	} else if u.Drift == "" || o.Action != worker.ActionRefresh || r.Result != worker.ActionResultRefreshAndDrifted {
		return nil
	} else if u.Drift != drifted {
		if err := tx.Record(o.Actor, "unit.drift", u.Path(), u.Drift); err != nil {
			return err
		}
	}
	return repair(tx, o, p)
}

// keepDrift keeps what a comparison has found, for a diff, until the drift ends.
func keepDrift(tx *catalog.Tx, o *catalog.Operation, u *catalog.Unit, r *worker.ActionResult, had bool) error {
	if u.Drift != "" && o.Action == worker.ActionRefresh && r.Status == worker.ActionStatusCompleted {
		return tx.SaveUnitBlob(u, catalog.BlobDrift, r.Data)
	} else if u.Drift == "" && had {
		return tx.SaveUnitBlob(u, catalog.BlobDrift, nil)
	}
	return nil
}

func keepVerdict(tx *catalog.Tx, o *catalog.Operation, p units.Pick, r *worker.ActionResult) error {
	response := worker.FunctionInvocationResponse{ErrorMessages: []string{cmp.Or(r.Message, "the worker gave no verdict")}}
	i := slices.IndexFunc(p.Space.Triggers, func(t catalog.Trigger) bool { return t.ID == o.Trigger })
	if !r.Status.Final() || i < 0 {
		return nil
	} else if r.Status == worker.ActionStatusCompleted {
		var answer worker.FunctionInvocationResponse
		if json.Unmarshal(r.Data, &answer) == nil {
			response = answer
		}
	}
	offered, err := catalog.One[worker.FunctionWorkerInfo](&tx.Reader, nil, `SELECT state FROM worker_functions WHERE id = $1`, o.WorkerID)
	if err != nil {
		return err
	}
	verdict, name := units.VerdictOf(response), p.Space.Triggers[i].Function.FunctionName
	if len(verdict.Failures) == 0 && offered != nil && !offered.SupportedFunctions[p.Unit.Toolchain][name].Validating {
		verdict.Failures = []string{name + " is no validating function of worker " + o.Worker + ", so it checks nothing"}
	}
	_, err = units.Review(tx, p, func(revision *catalog.Revision) error {
		revision.Verdicts[o.Trigger] = verdict
		return nil
	})
	return err
}

// advance is a unit's state machine: what a report on one of its operations makes of it.
func advance(u *catalog.Unit, space *catalog.Space, o *catalog.Operation, r *worker.ActionResult, now time.Time) {
	completed := r.Status == worker.ActionStatusCompleted
	var step worker.StepType
	if o.Apply.Rollout != nil {
		step = o.Apply.Rollout.Step
	}
	switch {
	case o.Action == worker.ActionRefresh && completed:
		// A refresh that has made the drift a revision has ended it.
		u.Drift = ""
		if r.Result == worker.ActionResultRefreshAndDrifted && (o.DryRun || len(r.Data) == 0) {
			u.Drift = catalog.Brief(cmp.Or(r.Message, "It differs from its live revision."))
		}
	case o.DryRun:
	case o.Action == worker.ActionImport && completed:
		u.Imported = true
	case o.Action == worker.ActionApply:
		u.Delivered, u.LastAppliedRevisionNum = true, o.Revision
		if completed {
			u.LiveRevisionNum, u.Drift, u.DriftDue = o.Revision, "", space.NextDrift(now)
			// What an abort gives back must be adopted again.
			u.Imported = u.Imported && (step == worker.StepStage || step == worker.StepAbort)
		}
	case o.Action == worker.ActionDestroy && (completed || r.Status.Final() && r.Result == worker.ActionResultDestroyCompleted) &&
		step != worker.StepStage:
		u.LastAppliedRevisionNum, u.LiveRevisionNum, u.Drift = 0, 0, ""
	}
}
