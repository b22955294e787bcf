package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
)

// stopTimeout is how long a bridge has to stop, which may include a revert. After
// that it is left behind, and can report nothing more.
const stopTimeout = 6 * time.Minute

// job is one operation. It is the context of the bridge or function that does it.
type job struct {
	session *session
	subject ActionResult
	ctx     context.Context
	cancel  context.CancelCauseFunc

	mu sync.Mutex
	// outcome gathers the final reports, which are held back.
	outcome ActionResult
	// synced is set once the target has accepted the change.
	synced bool
}

func (j *job) Context() context.Context { return j.ctx }
func (j *job) GetServerURL() string     { return j.session.link.hub.Hubs()[0] }
func (j *job) GetWorkerID() string      { return j.session.link.id }

func (j *job) SendStatus(r *ActionResult) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !r.Status.Final() {
		j.synced = j.synced || r.Result == ActionResultApplySynced
		report := *r
		report.Status = ActionStatusProgressing
		return j.send(report)
	}
	o := &j.outcome
	o.Status, o.Result, o.Message = r.Status, r.Result, cmp.Or(r.Message, o.Message)
	for into, from := range map[*[]byte][]byte{&o.Data: r.Data, &o.LiveData: r.LiveData, &o.LiveState: r.LiveState} {
		if from != nil {
			*into = from
		}
	}
	if o.ResourceStatuses == nil {
		o.ResourceStatuses = ResourceStatusMap{}
	}
	maps.Copy(o.ResourceStatuses, r.ResourceStatuses)
	return nil
}

func (j *job) send(r ActionResult) error {
	r.QueuedOperationID, r.UnitID, r.SpaceID = j.subject.QueuedOperationID, j.subject.UnitID, j.subject.SpaceID
	r.Action, r.RevisionNum, r.StartedAt = j.subject.Action, j.subject.RevisionNum, j.subject.StartedAt
	err := j.session.link.ask(j.session.tenure.Context(), j.session.fenced("/results"), r, nil, len(r.Data)+len(r.LiveData)+len(r.LiveState))
	if hubclient.Status(err) == http.StatusConflict {
		j.cancel(err)
	}
	return err
}

func (j *job) run(do func(*job) error) {
	// The first report also shows that this is not a late copy of one that has ended.
	j.subject.StartedAt = time.Now().UTC()
	if j.SendStatus(&ActionResult{}) != nil {
		return
	}
	patience, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	defer context.AfterFunc(j.ctx, func() { time.AfterFunc(stopTimeout, func() { giveUp(errors.New("the bridge did not stop")) }) })()
	err := contain(patience, func() error { return do(j) })

	j.mu.Lock()
	defer j.mu.Unlock()
	outcome := conclude(j.subject.Action, j.outcome, j.synced, err, errors.Is(context.Cause(j.ctx), errCanceled))
	if outcome.Status == ActionStatusFailed && j.session.work.Err() != nil {
		// It was interrupted, and will be delivered again. Only its state must not be lost.
		outcome = ActionResult{LiveState: outcome.LiveState,
			ActionResultBaseMeta: ActionResultBaseMeta{Status: ActionStatusProgressing, Message: "It was interrupted."}}
	} else {
		outcome.TerminatedAt = new(time.Now().UTC())
	}
	if err = j.send(outcome); hubclient.Refused(err) && hubclient.Status(err) != http.StatusConflict {
		// Otherwise it would stay with this worker for ever.
		outcome = conclude(j.subject.Action, ActionResult{}, false, fmt.Errorf("the hub refused its outcome: %w", err), false)
		err = j.send(outcome)
	}
	j.session.link.log.Info("an operation has ended", "id", j.subject.QueuedOperationID, "action", j.subject.Action, "status", outcome.Status,
		"reported", err == nil)
}

// results gives an action's for success, for failure, and for failure after it has synced.
var results = map[ActionType][3]ActionResultType{
	ActionApply:   {ActionResultApplyCompleted, ActionResultApplyFailed, ActionResultApplyWaitFailed},
	ActionDestroy: {ActionResultDestroyCompleted, ActionResultDestroyFailed, ActionResultDestroyWaitFailed},
	ActionRefresh: {ActionResultRefreshAndNoDrift, ActionResultRefreshFailed, ActionResultRefreshFailed},
	ActionImport:  {ActionResultImportCompleted, ActionResultImportFailed, ActionResultImportFailed},
	ActionInvokeFunctions: {ActionResultFunctionInvocationCompleted, ActionResultFunctionInvocationFailed,
		ActionResultFunctionInvocationFailed},
}

// conclude fills in what a bridge has left unsaid.
func conclude(action ActionType, said ActionResult, synced bool, err error, canceled bool) ActionResult {
	if err == nil && cmp.Or(said.Status, ActionStatusCompleted) == ActionStatusCompleted {
		said.Status, said.Result = ActionStatusCompleted, cmp.Or(said.Result, results[action][0], ActionResultNone)
		return said
	}
	if said.Status == ActionStatusCompleted {
		said.Result, said.Message = "", ""
	}
	usual := results[action][1]
	if synced {
		usual = results[action][2]
	}
	said.Status, said.Result = ActionStatusFailed, cmp.Or(said.Result, usual, ActionResultNone)
	if canceled {
		said.Status = ActionStatusCanceled
	}
	if err != nil && said.Message == "" {
		said.Message = err.Error()
	}
	return said
}

func (j *job) bridge(p BridgeWorkerPayload) error {
	bridge := j.session.link.bridges[bridgeKey{p.ProviderType, p.ToolchainType}]
	if bridge == nil {
		return fmt.Errorf("worker %s has no bridge for provider %s and toolchain %s", j.session.link.Name, p.ProviderType, p.ToolchainType)
	}
	action := j.subject.Action
	method := map[ActionType]func(BridgeWorkerContext, BridgeWorkerPayload) error{ActionApply: bridge.Apply, ActionRefresh: bridge.Refresh,
		ActionImport: bridge.Import, ActionDestroy: bridge.Destroy, ActionFinalize: bridge.Finalize}[action]
	if checker, ok := bridge.(CheckingWorker); ok && action == ActionCheck {
		method = checker.Check
	} else if action == ActionCheck {
		return fmt.Errorf("the bridge of worker %s for provider %s runs no checks", j.session.link.Name, p.ProviderType)
	}
	if method == nil {
		return fmt.Errorf("worker %s does not know the action %s; upgrade it", j.session.link.Name, action)
	} else if err := method(j, p); err != nil || p.DryRun || action != ActionApply && action != ActionDestroy {
		return err
	}
	j.mu.Lock()
	said, synced := j.outcome, j.synced
	failed := said.Status.Final() && said.Status != ActionStatusCompleted
	j.synced = synced || !failed
	j.mu.Unlock()
	if failed {
		return nil
	} else if action == ActionApply && !synced {
		if err := j.SendStatus(&ActionResult{LiveState: said.LiveState,
			ActionResultBaseMeta: ActionResultBaseMeta{Result: ActionResultApplySynced}}); err != nil {
			return err
		}
	}
	watcher, watchable := bridge.(WatchableWorker)
	if !watchable {
		return nil
	} else if action == ActionApply {
		return watcher.WatchForApply(j, p)
	}
	return watcher.WatchForDestroy(j, p)
}

func (j *job) function(request FunctionInvocationRequest) error {
	var answer any = j.session.link.info.FunctionWorkerInfo
	if j.subject.Action != ActionListFunctions {
		if j.session.link.Functions == nil {
			return fmt.Errorf("worker %s has no functions", j.session.link.Name)
		}
		// A FunctionWorker of another kind than Functions may have no limit of its own.
		ctx, cancel := context.WithTimeoutCause(j.ctx, FunctionTimeout+time.Second, errHung)
		defer cancel()
		var response FunctionInvocationResponse
		if err := contain(ctx, func() (err error) {
			response, err = j.session.link.Functions.Invoke(j, request)
			return err
		}); err != nil {
			return err
		} else if !response.Success {
			return errors.New(strings.Join(response.ErrorMessages, "; "))
		}
		answer = response
	}
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return j.SendStatus(&ActionResult{Data: data, ActionResultBaseMeta: ActionResultBaseMeta{Status: ActionStatusCompleted}})
}
