package worker

import (
	"time"

	"github.com/google/uuid"
)

// ActionType is what an operation asks for.
type ActionType string

// The actions.
const (
	ActionApply           ActionType = "Apply"
	ActionRefresh         ActionType = "Refresh"
	ActionImport          ActionType = "Import"
	ActionDestroy         ActionType = "Destroy"
	ActionFinalize        ActionType = "Finalize"
	ActionCheck           ActionType = "Check"
	ActionInvokeFunctions ActionType = "InvokeFunctions"
	ActionListFunctions   ActionType = "ListFunctions"
	ActionHeartbeat       ActionType = "Heartbeat"
	ActionCancel          ActionType = "Cancel"
)

// ActionStatusType is how far an operation has come.
type ActionStatusType string

// The statuses. An operation is Pending in the queue, and Submitted once it is sent
// to a worker. A person cancels it, and the hub aborts it.
const (
	ActionStatusNone        ActionStatusType = "None"
	ActionStatusPending     ActionStatusType = "Pending"
	ActionStatusSubmitted   ActionStatusType = "Submitted"
	ActionStatusProgressing ActionStatusType = "Progressing"
	ActionStatusCompleted   ActionStatusType = "Completed"
	ActionStatusFailed      ActionStatusType = "Failed"
	ActionStatusCanceled    ActionStatusType = "Canceled"
	ActionStatusAborted     ActionStatusType = "Aborted"
)

// Final reports a status that no other follows.
func (s ActionStatusType) Final() bool {
	return s == ActionStatusCompleted || s == ActionStatusFailed || s == ActionStatusCanceled || s == ActionStatusAborted
}

// ActionResultType is what an operation has achieved so far.
type ActionResultType string

// The results. ApplySynced says that the target has accepted the data, and
// ApplyCompleted that it is ready too. A WaitFailed is a failure between the two.
const (
	ActionResultNone                        ActionResultType = "None"
	ActionResultApplySynced                 ActionResultType = "ApplySynced"
	ActionResultApplyCompleted              ActionResultType = "ApplyCompleted"
	ActionResultApplyFailed                 ActionResultType = "ApplyFailed"
	ActionResultApplyWaitFailed             ActionResultType = "ApplyWaitFailed"
	ActionResultDestroyCompleted            ActionResultType = "DestroyCompleted"
	ActionResultDestroyFailed               ActionResultType = "DestroyFailed"
	ActionResultDestroyWaitFailed           ActionResultType = "DestroyWaitFailed"
	ActionResultRefreshAndDrifted           ActionResultType = "RefreshAndDrifted"
	ActionResultRefreshAndNoDrift           ActionResultType = "RefreshAndNoDrift"
	ActionResultRefreshFailed               ActionResultType = "RefreshFailed"
	ActionResultImportCompleted             ActionResultType = "ImportCompleted"
	ActionResultImportFailed                ActionResultType = "ImportFailed"
	ActionResultFunctionInvocationCompleted ActionResultType = "FunctionInvocationCompleted"
	ActionResultFunctionInvocationFailed    ActionResultType = "FunctionInvocationFailed"
)

// These results are for the steps of a rollout. A stage that fails as Frozen halts the rollout, and does not undo it. So does
// any failure once a stage has reported Irreversible as its progress. An abort that fails with that has left the change in place.
const (
	ActionResultFrozen       ActionResultType = "Frozen"
	ActionResultIrreversible ActionResultType = "Irreversible"
)

// ActionResultBaseMeta is the part of a report that holds no configuration.
type ActionResultBaseMeta struct {
	RevisionNum int64
	Action      ActionType
	Result      ActionResultType
	Status      ActionStatusType
	// Message is shown to whoever may read the unit, so it must hold no secret.
	Message      string
	StartedAt    time.Time  `json:",omitzero"`
	TerminatedAt *time.Time `json:",omitempty"`
}

// ActionResult is a report on an operation. The connector fills in the IDs, the
// action, the revision and the times. The tenant is that of the worker's credential.
type ActionResult struct {
	UnitID            uuid.UUID
	SpaceID           uuid.UUID
	QueuedOperationID uuid.UUID
	ActionResultBaseMeta
	// Data becomes a revision of the unit, after a refresh that found drift or an
	// import. After a function action it is the response, as JSON.
	Data []byte `json:",omitempty"`
	// LiveData is what the target holds, in the unit's own format.
	LiveData []byte `json:",omitempty"`
	// LiveState is the bridge's memory, which comes back with the next operation. It
	// is stored with any report that has it, even a failure, unless that is of a dry run.
	LiveState []byte `json:",omitempty"`
	// ResourceStatuses is laid over those of earlier reports.
	ResourceStatuses ResourceStatusMap `json:",omitempty"`
	// Idle says, in a report of progress, that the operation only waits for time to pass. From then on it does not count
	// towards the worker's concurrency, until eight times as many operations are under way.
	Idle bool `json:",omitzero"`
}

// ResourceInfo names a resource.
type ResourceInfo struct {
	// ResourceName is like "default/cart", and ResourceType like "apps/v1/Deployment".
	ResourceName string
	ResourceType string
}

// ResourceTypeAndName is like "apps/v1/Deployment#default/cart".
type ResourceTypeAndName string

// Key is the resource's place in a [ResourceStatusMap].
func (r ResourceInfo) Key() ResourceTypeAndName {
	return ResourceTypeAndName(r.ResourceType + "#" + r.ResourceName)
}

// ResourceSyncStatusType says whether the target has accepted a resource.
type ResourceSyncStatusType string

// ResourceReadinessType says whether a resource works.
type ResourceReadinessType string

// The states of a resource.
const (
	ResourceSynced    ResourceSyncStatusType = "Synced"
	ResourceNotSynced ResourceSyncStatusType = "NotSynced"

	ResourceReady      ResourceReadinessType = "Ready"
	ResourceInProgress ResourceReadinessType = "InProgress"
	ResourceFailed     ResourceReadinessType = "Failed"
	ResourceUnknown    ResourceReadinessType = "Unknown"
)

// ResourceStatus is the state of one resource.
type ResourceStatus struct {
	SyncStatus ResourceSyncStatusType `json:",omitempty"`
	Readiness  ResourceReadinessType  `json:",omitempty"`
	Message    string                 `json:",omitempty"`
	UpdatedAt  time.Time              `json:",omitzero"`
}

// ResourceStatusMap holds the states of a unit's resources.
type ResourceStatusMap map[ResourceTypeAndName]ResourceStatus

// Shorter names for the same types.
type (
	Action           = ActionType
	ActionStatus     = ActionStatusType
	ActionResultMeta = ActionResultBaseMeta
	Bridge           = BridgeWorker
	BridgeContext    = BridgeWorkerContext
	BridgeInfo       = BridgeWorkerInfo
	BridgePayload    = BridgeWorkerPayload
	Toolchain        = ToolchainType
)
