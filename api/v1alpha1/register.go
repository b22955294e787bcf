// Package v1alpha1 has the custom resources of the group lockstep.dev, and their
// definitions. It imports only Kubernetes' apimachinery.
//
// +groupName=lockstep.dev
// +kubebuilder:object:generate=true
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go tool controller-gen object crd paths=. output:crd:dir=.

// GroupVersion is that of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "lockstep.dev", Version: "v1alpha1"}

// BerthLeaseCRD is the definition of [BerthLease], in YAML.
//
//go:embed lockstep.dev_berthleases.yaml
var BerthLeaseCRD string

// MachineCRDs has a YAML file with the definition of each kind for machines.
//
//go:embed lockstep.dev_machine*.yaml
var MachineCRDs embed.FS

// SeatCRDs has the same for seats.
//
//go:embed lockstep.dev_agent*.yaml
var SeatCRDs embed.FS

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &BerthLease{}, &BerthLeaseList{}, &Machine{}, &MachineList{}, &MachineConfiguration{},
		&MachineConfigurationList{}, &MachineOperation{}, &MachineOperationList{}, &MachineBudget{}, &MachineBudgetList{},
		&AgentOrganization{}, &AgentOrganizationList{}, &AgentSeat{}, &AgentSeatList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
