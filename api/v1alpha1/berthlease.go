package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BerthLease competes for a lease on the hub, and runs a workload while it has it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Lease",type=string,JSONPath=`.spec.leaseName`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.leaseState`
// +kubebuilder:printcolumn:name="Holder",type=string,JSONPath=`.status.currentHolder`
// +kubebuilder:printcolumn:name="Token",type=integer,JSONPath=`.status.fencingToken`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Eligible")].reason`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="has(self.spec)",message="spec is required"
type BerthLease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BerthLeaseSpec   `json:"spec,omitempty"`
	Status BerthLeaseStatus `json:"status,omitempty"`
}

// BerthLeaseList is a page of BerthLeases.
//
// +kubebuilder:object:root=true
type BerthLeaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []BerthLease `json:"items"`
}

// BerthLeaseSpec says which lease to hold, and what depends on it.
//
// +kubebuilder:validation:XValidation:rule="self.heartbeatIntervalSeconds < self.ttlSeconds",message="heartbeatIntervalSeconds must be below ttlSeconds"
// +kubebuilder:validation:XValidation:rule="has(self.target) == has(oldSelf.target)",message="target cannot be added or removed"
type BerthLeaseSpec struct {
	// LeaseName names the lease on the hub, in this object's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="leaseName cannot be changed"
	LeaseName string `json:"leaseName"`

	// HolderIdentity is who asks for it. $(CLUSTER) stands for the operator's cluster.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="holderIdentity cannot be changed"
	HolderIdentity string `json:"holderIdentity"`

	// TTLSeconds is how long a grant or a renewal lasts.
	// +kubebuilder:validation:Minimum=1
	TTLSeconds int32 `json:"ttlSeconds"`

	// HeartbeatIntervalSeconds is the time between renewals.
	// +kubebuilder:validation:Minimum=1
	HeartbeatIntervalSeconds int32 `json:"heartbeatIntervalSeconds"`

	// Semantics chooses a gap (at-most-once) or an overlap (at-least-once) for when
	// the lease moves or the hub is out of reach.
	// +kubebuilder:validation:Enum=at-most-once;at-least-once
	Semantics string `json:"semantics"`

	// Target is the workload, if there is one.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="target cannot be changed"
	Target *TargetRef `json:"target,omitempty"`

	// AcquireAction starts the target. The default undoes the release action.
	AcquireAction *LeaseAction `json:"acquireAction,omitempty"`

	// ReleaseAction stops the target. The default suspends it, or scales it to 0.
	ReleaseAction *LeaseAction `json:"releaseAction,omitempty"`
}

// TargetRef names a workload in the BerthLease's namespace.
type TargetRef struct {
	// APIVersion is such as apps/v1.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	APIVersion string `json:"apiVersion"`
	// Kind is such as Deployment.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// LeaseAction is a change to the target.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.suspend) && has(self.scale))",message="set at most one of suspend and scale"
type LeaseAction struct {
	// Suspend is written to the target's spec.suspend.
	Suspend *bool `json:"suspend,omitempty"`
	// Scale is written to the target's scale subresource.
	Scale *ScaleAction `json:"scale,omitempty"`
}

// ScaleAction is a count of replicas.
type ScaleAction struct {
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`
}
