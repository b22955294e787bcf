package worker

import "github.com/google/uuid"

// WorkerInfo is what a worker announces to the hub.
type WorkerInfo struct {
	BridgeWorkerInfo   BridgeWorkerInfo
	FunctionWorkerInfo FunctionWorkerInfo
}

// EventMessage is one server-sent event from a hub. Event says which of the three
// requests Data is.
type EventMessage struct {
	Event string
	Data  any
}

// The names of the events.
const (
	EventBridgeWorker   = "BridgeWorker"
	EventFunctionWorker = "FunctionWorker"
	EventWorker         = "Worker"
)

// BridgeWorkerEventRequest asks for a bridge's method.
type BridgeWorkerEventRequest struct {
	Action  ActionType
	Payload BridgeWorkerPayload
}

// FunctionWorkerEventRequest asks for InvokeFunctions or ListFunctions.
type FunctionWorkerEventRequest struct {
	Action  ActionType
	Payload FunctionWorkerPayload
}

// FunctionWorkerPayload is one operation of a [FunctionWorker].
type FunctionWorkerPayload struct {
	QueuedOperationID uuid.UUID
	InvocationRequest FunctionInvocationRequest
}

// WorkerEventRequest is a Heartbeat, which shows that the stream is alive, or a Cancel.
type WorkerEventRequest struct {
	Action  ActionType
	Payload WorkerPayload
}

// WorkerPayload goes with a request to the worker itself.
type WorkerPayload struct {
	// Timestamp is in milliseconds since 1970.
	Timestamp int64
	// QueuedOperationID is the operation to cancel.
	QueuedOperationID uuid.UUID `json:",omitzero"`
}
