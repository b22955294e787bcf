package workers

import (
	"cmp"
	"errors"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/seal"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/worker"
)

func idOf(text string) uuid.UUID {
	id, _ := uuid.Parse(text)
	return id
}

// pickOf reads an operation's unit and space. A deleted unit may have outlived its space.
func pickOf(r *catalog.Reader, o *catalog.Operation) (p units.Pick, err error) {
	found, err := r.UnitsByID(o.UnitID)
	if p.Unit, p.Revision = found[o.UnitID], o.Revision; err != nil || p.Unit == nil {
		return p, cmp.Or(err, catalog.NoUnit(o.Unit))
	}
	if p.Space, err = r.Space(p.Unit.Space); catalog.Refusal(err) {
		p.Space, err = &catalog.Space{ID: uuid.Nil.String(), Name: p.Unit.Space, Drift: catalog.DriftOff}, nil
	}
	return p, err
}

// requestFor reads what an operation needs only now, when those before it have ended.
func requestFor(r *catalog.Reader, o *catalog.Operation) (none worker.EventMessage, _ error) {
	if o.Action == worker.ActionListFunctions {
		return worker.EventMessage{Event: worker.EventFunctionWorker,
			Data: worker.FunctionWorkerEventRequest{Action: o.Action, Payload: worker.FunctionWorkerPayload{QueuedOperationID: idOf(o.ID)}}}, nil
	}
	p, err := pickOf(r, o)
	if err != nil {
		return none, err
	}
	target, err := r.Target(o.Target)
	if err != nil {
		return none, err
	}
	if o.Action == worker.ActionDestroy {
		p.Revision = cmp.Or(p.Unit.LiveRevisionNum, p.Unit.LastAppliedRevisionNum, p.Revision)
	}
	revision := &catalog.Revision{}
	if p.Revision > 0 {
		revision, err = r.Revision(p.Unit, p.Revision)
		if givenUp(o, err) {
			revision = &catalog.Revision{Number: p.Revision}
		} else if err != nil {
			return none, err
		}
	}
	if o.Action == worker.ActionInvokeFunctions {
		payload, err := functionPayload(r, o, p, revision)
		payload.InvocationRequest.TargetID = idOf(target.ID)
		return worker.EventMessage{Event: worker.EventFunctionWorker,
			Data: worker.FunctionWorkerEventRequest{Action: o.Action, Payload: payload}}, err
	}
	payload, err := bridgePayload(r, o, p, target)
	payload.Data, payload.Sensitive, payload.RevisionNum = revision.Data, revision.Sensitive, revision.Number
	return worker.EventMessage{Event: worker.EventBridgeWorker, Data: worker.BridgeWorkerEventRequest{Action: o.Action, Payload: payload}}, err
}

// givenUp reports data whose key is lost, and which the operation does without: a Finalize has only records to drop.
func givenUp(o *catalog.Operation, err error) bool {
	return o.Action == worker.ActionFinalize && errors.Is(err, seal.ErrKey)
}

func functionPayload(
	r *catalog.Reader, o *catalog.Operation, p units.Pick, revision *catalog.Revision,
) (payload worker.FunctionWorkerPayload, _ error) {
	var calls units.Calls
	text, err := r.OperationBlob(o, catalog.BlobCalls)
	if err != nil || json.Unmarshal(text, &calls) != nil {
		return payload, cmp.Or(err, catalog.Conflict("its calls are gone"))
	}
	data, err := units.Shown(p.Unit, revision, calls.Reveal)
	return worker.FunctionWorkerPayload{QueuedOperationID: idOf(o.ID), InvocationRequest: worker.FunctionInvocationRequest{
		FunctionContext: units.FunctionContext(r.Tenant, p, revision), ConfigData: data, FunctionInvocations: calls.Functions}}, err
}

func bridgePayload(
	r *catalog.Reader, o *catalog.Operation, p units.Pick, target *catalog.Target,
) (payload worker.BridgeWorkerPayload, _ error) {
	u := p.Unit
	bridge, err := target.Bridge(u)
	if err != nil {
		return payload, err
	}
	params := map[string]any{}
	maps.Copy(params, bridge.Params)
	for key, value := range target.Params {
		params[key] = value
	}
	payload = worker.BridgeWorkerPayload{QueuedOperationID: idOf(o.ID), ToolchainType: u.Toolchain, ProviderType: bridge.Provider,
		UnitSlug: cmp.Or(u.Slug, u.Name), UnitID: idOf(u.ID), UnitLabels: u.Labels, UnitAnnotations: u.Annotations,
		SpaceSlug: u.Space, SpaceID: idOf(p.Space.ID), SpaceLabels: p.Space.Labels, SpaceAnnotations: p.Space.Annotations,
		OrganizationID: catalog.TenantID(r.Tenant), TargetID: idOf(target.ID), TargetSlug: target.Name,
		DryRun: o.DryRun, Secret: u.Secret, LiveRevisionNum: u.LiveRevisionNum, TargetParams: []byte(catalog.Encode(params))}
	var extra any = struct{}{}
	switch o.Action {
	case worker.ActionApply, worker.ActionDestroy:
		params := o.Apply
		params.Adopt = params.Adopt || u.Imported
		// Two repairs would take an object back and forth.
		for i := 0; o.Actor != catalog.HubActor && i < len(u.Peers); i++ {
			params.TakeFrom = append(params.TakeFrom, idOf(u.Peers[i]))
		}
		extra = params
	case worker.ActionCheck:
		extra = o.Check
	case worker.ActionImport:
		extra = o.Import
	case worker.ActionRefresh:
		if u.LiveRevisionNum == 0 {
			return payload, units.NotLive(u)
		}
		base, err := r.Revision(u, u.LiveRevisionNum)
		if err != nil {
			return payload, err
		}
		extra = worker.RefreshParams{BaseRevisionData: base.Data}
	}
	payload.ExtraParams = []byte(catalog.Encode(extra))
	if u.Delivered || u.Imported || o.Action == worker.ActionFinalize {
		var stateErr error
		payload.LiveData, err = r.UnitBlob(u, catalog.BlobLiveData)
		payload.LiveState, stateErr = r.UnitBlob(u, catalog.BlobLiveState)
		err = cmp.Or(err, stateErr)
	}
	if givenUp(o, err) {
		return payload, nil
	}
	return payload, err
}
