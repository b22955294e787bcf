package worker

import (
	"context"

	"github.com/google/uuid"
)

// ToolchainType is the format of a unit's data.
type ToolchainType string

// The formats.
const (
	ToolchainKubernetesYAML ToolchainType = "Kubernetes/YAML"
	ToolchainOpenTofuHCL    ToolchainType = "OpenTofu/HCL"
	ToolchainProperties     ToolchainType = "AppConfig/Properties"
	ToolchainEnv            ToolchainType = "AppConfig/Env"
	ToolchainINI            ToolchainType = "AppConfig/INI"
	ToolchainTOML           ToolchainType = "AppConfig/TOML"
	ToolchainJSON           ToolchainType = "AppConfig/JSON"
	ToolchainYAML           ToolchainType = "AppConfig/YAML"
)

// ProviderType names a kind of bridge.
type ProviderType string

// The providers of `lockstep worker`.
const (
	ProviderKubernetes ProviderType = "Kubernetes"
	ProviderConfigMap  ProviderType = "ConfigMap"
	ProviderOCI        ProviderType = "OCI"
	ProviderOpenTofu   ProviderType = "OpenTofu"
)

// BridgeWorker delivers units to one kind of target. Its methods are called for
// several units at once, but for each unit one at a time. With DryRun set they must
// change nothing.
//
// A method that returns nil has completed, and one that returns an error or panics
// has failed. To say more it sends a report with a final status, which the connector
// holds back until the method, and any watch after it, has returned.
type BridgeWorker interface {
	Info(InfoOptions) BridgeWorkerInfo
	// Apply makes the target hold Data. ExtraParams is an [ApplyParams].
	Apply(BridgeWorkerContext, BridgeWorkerPayload) error
	// Refresh compares the target with the base in ExtraParams, a [RefreshParams]. If
	// they differ it reports RefreshAndDrifted, with the base as Data, edited to match
	// the target. The hub merges that with any edits that are not yet applied.
	Refresh(BridgeWorkerContext, BridgeWorkerPayload) error
	// Import reports as Data what the target holds. ExtraParams is an [ImportParams].
	Import(BridgeWorkerContext, BridgeWorkerPayload) error
	// Destroy removes what Apply made. Data is that of the last revision applied,
	// and ExtraParams an [ApplyParams]. It succeeds if there is nothing. A failure with
	// the result DestroyCompleted says that all is removed, and what was to follow has failed.
	Destroy(BridgeWorkerContext, BridgeWorkerPayload) error
	// Finalize drops the bridge's own records of a unit, and leaves whatever is live.
	// It is the last operation when a unit is deleted or leaves its target.
	Finalize(BridgeWorkerContext, BridgeWorkerPayload) error
}

// WatchableWorker is a bridge that waits for its target after Apply or Destroy has
// returned nil. A dry run is not watched.
type WatchableWorker interface {
	WatchForApply(BridgeWorkerContext, BridgeWorkerPayload) error
	WatchForDestroy(BridgeWorkerContext, BridgeWorkerPayload) error
}

// CheckingWorker is a bridge that runs the checks of a rollout's waves. ExtraParams has them as "checks", as the hub's
// API shows them, with their variables as "vars". Check fails unless all pass or, with DryRun, unless it would run them all.
type CheckingWorker interface {
	Check(BridgeWorkerContext, BridgeWorkerPayload) error
}

// BridgeWorkerContext is a bridge's link to one operation. It is the same value in
// a watch as in the call before it.
type BridgeWorkerContext interface {
	// Context ends when the operation is cancelled, when the worker stops, and before
	// the worker's lease can lapse.
	Context() context.Context
	GetServerURL() string
	GetWorkerID() string
	// SendStatus reports progress or the outcome. For progress it waits for the hub,
	// and nil proves that the operation was still this worker's after the call began.
	// A bridge that calls it under its target's own lock is therefore fenced.
	SendStatus(*ActionResult) error
}

// BridgeWorkerPayload is one operation on one unit.
type BridgeWorkerPayload struct {
	QueuedOperationID uuid.UUID
	ToolchainType     ToolchainType
	ProviderType      ProviderType

	UnitSlug         string
	UnitID           uuid.UUID
	UnitLabels       map[string]string
	UnitAnnotations  map[string]string
	SpaceSlug        string
	SpaceID          uuid.UUID
	SpaceLabels      map[string]string
	SpaceAnnotations map[string]string
	OrganizationID   uuid.UUID
	TargetID         uuid.UUID
	// TargetSlug is the name under which the bridge announced the target.
	TargetSlug string

	DryRun bool
	// Secret marks a unit all of whose values are secret.
	Secret bool
	// Sensitive is not empty if Data has secrets outside Kubernetes Secrets, such as values from SOPS.
	// The hub hides them in a bridge's messages.
	Sensitive []string `json:",omitempty"`
	// Data is revision RevisionNum. LiveData and LiveState are as last reported.
	Data      []byte
	LiveData  []byte
	LiveState []byte
	// TargetParams is a JSON object: the target's Params, with the hub's users' own
	// laid over them. ExtraParams is the action's, also as JSON.
	TargetParams    []byte
	ExtraParams     []byte
	RevisionNum     int64
	LiveRevisionNum int64
}

// ApplyParams are the extra parameters of Apply and Destroy.
type ApplyParams struct {
	// Adopt allows taking over what exists and is not the unit's.
	Adopt bool `json:",omitzero"`
	// TakeFrom allows taking over only what belongs to these units, from which it has moved.
	TakeFrom []uuid.UUID `json:",omitempty"`
	// OverrideFreeze lets the change into a target that is frozen, and NoHooks has a Destroy run none.
	OverrideFreeze bool `json:",omitzero"`
	NoHooks        bool `json:",omitzero"`
	// TimeoutSeconds bounds the change. Zero leaves that to the bridge.
	TimeoutSeconds int `json:",omitzero"`
	// Rollout is set only for a bridge whose Undo is [UndoStaged].
	Rollout *RolloutStep `json:",omitempty"`
}

// RolloutStep is a unit's part in a change to many, which the hub decides.
type RolloutStep struct {
	// ID is the same for every step of one rollout, and Name is what people call it.
	ID, Name string
	// Home identifies the hub.
	Home string
	Step StepType
	// Cause comes with an abort, and so does AbortedBy if a person has ordered it.
	Cause, AbortedBy string `json:",omitempty"`
	// Supersede lets a stage, or its dry run, replace the undecided stage of another rollout of the same Home. An abort of this
	// one must then revert both. Until such a stage has succeeded, an abort is followed by one for the other rollout.
	Supersede bool `json:",omitzero"`
}

// StepType tells a rollout's steps apart.
type StepType string

// The steps. Each may be repeated. Stage does all that can be undone, and succeeds
// once it is healthy; a failure stays in place. Commit does the rest. Abort undoes
// the stage, if there was one: it is an Apply whose Data is the revision that was
// live before, or nothing. The rollout's plan is a dry run of Stage.
const (
	StepStage  StepType = "Stage"
	StepCommit StepType = "Commit"
	StepAbort  StepType = "Abort"
)

// RefreshParams are the extra parameters of Refresh.
type RefreshParams struct {
	// BaseRevisionData is the live revision.
	BaseRevisionData []byte
}

// ImportParams are the extra parameters of Import. With none set, it reads again
// what the unit's data names.
type ImportParams struct {
	// Resources are such as "deployment/cart", or "service" for all of a kind.
	Resources []string `json:",omitempty"`
	// Selector picks by labels, and All takes everything in the unit's namespace.
	Selector string `json:",omitempty"`
	All      bool   `json:",omitzero"`
}

// AnnotationNamespace on a unit or its space says where a Kubernetes target keeps
// the unit, and puts objects that name no namespace.
const AnnotationNamespace = "lockstep.dev/namespace"

// InfoOptions says who is asking a bridge for its targets.
type InfoOptions struct {
	WorkerSlug string
}

// BridgeWorkerInfo lists what a bridge can deliver.
type BridgeWorkerInfo struct {
	SupportedConfigTypes []*ConfigType `json:",omitempty"`
}

// ConfigType is one format that a provider delivers. A target may be in several,
// but has one provider for each toolchain.
type ConfigType struct {
	ProviderType  ProviderType
	ToolchainType ToolchainType
	// LiveStateType is the format of LiveState, where that is not ToolchainType.
	LiveStateType    ToolchainType `json:",omitempty"`
	AvailableTargets []Target      `json:",omitempty"`
	Undo             UndoType      `json:",omitempty"`
}

// UndoType says how a rollout that fails takes a unit's change back.
type UndoType string

// The ways. By default the hub applies the earlier revision, or destroys a unit that
// had none. A staging bridge takes a [RolloutStep]. With UndoNever the change stays.
const (
	UndoReapply UndoType = ""
	UndoStaged  UndoType = "Staged"
	UndoNever   UndoType = "Never"
)

// Target is a place that a bridge can deliver to. Its name is unique in a tenant.
type Target struct {
	Name string `json:",omitempty"`
	// Params are shown to the hub's users, so they must hold no secret.
	Params map[string]any `json:",omitempty"`
}
