package v1alpha1

// The marks that leases leave on other objects, or look for there.
const (
	// NamespaceLabel opts a namespace in, with the value [Enabled].
	NamespaceLabel = "lockstep.dev/leases"
	Enabled        = "enabled"
	// LeaseAnnotation names the BerthLease of a target or a pod.
	LeaseAnnotation = "lockstep.dev/lease"
	// TokenAnnotation has a pod's fencing token.
	TokenAnnotation = "lockstep.dev/fencing-token"
	// GuardAnnotation, if "false" on a BerthLease, leaves out the guard. On a pod,
	// "true" says that the pod has one.
	GuardAnnotation = "lockstep.dev/guard"
	// HandoffWaitsAnnotation, as "false" on a BerthLease, lets a handoff go ahead during a release.
	HandoffWaitsAnnotation = "lockstep.dev/handoff-waits"
	// UnguardedAnnotation lists the init containers of a pod that its guard cannot stop.
	UnguardedAnnotation = "lockstep.dev/unguarded"
	// GuardContainer is the init container that brings the guard to a pod.
	GuardContainer = "lockstep-guard"
	// Gate keeps a pod from being scheduled until it is registered.
	Gate = "lockstep.dev/lease"
	// Finalizer keeps a BerthLease until its pods have stopped.
	Finalizer = "lockstep.dev/stop-workload"
	// FieldManager is the operator's.
	FieldManager = "lockstep-operator"
)

// The values of spec.semantics.
const (
	AtMostOnce  = "at-most-once"
	AtLeastOnce = "at-least-once"
)

// The values of status.workload.phase, beside the empty one.
const (
	PhaseActive   = "Active"
	PhaseStopping = "Stopping"
)

// The values of status.leaseState.
const (
	StateHeld     = "held"
	StateWaiting  = "waiting"
	StateStopping = "stopping"
	StateBlocked  = "blocked"
	// StateUnconfirmed is an at-least-once tenure that has outlived its deadline.
	StateUnconfirmed = "unconfirmed"
)

// The types of conditions. None is Ready, Stalled or Reconciling, since a release
// waits on those, and a standby is as it should be.
const (
	// ConditionEligible is false while the spec or the target rules out a start.
	ConditionEligible = "Eligible"
	// ConditionHubReachable tells how the last request to the hub went.
	ConditionHubReachable = "HubReachable"
	// ConditionPodsGated is true while the holder keeps some pod from starting.
	ConditionPodsGated = "PodsGated"
	// ConditionGuarded is false while an at-most-once pod would outlive a dead operator, or waits for its guard.
	ConditionGuarded = "Guarded"
	// ConditionOverlap is true while at-least-once pods run without the lease.
	ConditionOverlap = "Overlap"
	// ConditionHandoffWaits is there while a handoff waits for a release, or for a stack's rollout.
	ConditionHandoffWaits = "HandoffWaits"
)

// MaxPods is the most pods that run under one BerthLease.
const MaxPods = 1024
