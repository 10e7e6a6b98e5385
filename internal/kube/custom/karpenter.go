package custom

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// KarpenterGroup is the API group of NodePools and NodeClaims.
const KarpenterGroup = "karpenter.sh"

// NodePoolLabel names the pool of a node or a NodeClaim.
const NodePoolLabel = KarpenterGroup + "/nodepool"

// The conditions of a NodePool.
const (
	Ready                   = "Ready"
	NodeClassReady          = "NodeClassReady"
	ValidationSucceeded     = "ValidationSucceeded"
	NodeRegistrationHealthy = "NodeRegistrationHealthy"
)

// The conditions of a NodeClaim, in the order in which they become true.
const (
	Launched    = "Launched"
	Registered  = "Registered"
	Initialized = "Initialized"
)

// Reasons of a NodeClaim's conditions.
const (
	// AwaitingReconciliation means that Karpenter has yet to judge it.
	AwaitingReconciliation = "AwaitingReconciliation"
	// ResourceNotRegistered means that the node does not advertise an extended resource that it was launched for.
	ResourceNotRegistered = "ResourceNotRegistered"
)

// NodePool says which nodes Karpenter may launch.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              NodePoolSpec   `json:"spec"`
	Status            NodePoolStatus `json:"status"`
}

// NodePoolSpec is a part of a [NodePool].
type NodePoolSpec struct {
	Template NodeTemplate `json:"template"`
	// Limits bound the total capacity of its nodes. The resource "nodes" counts those.
	Limits v1.ResourceList `json:"limits,omitempty"`
	// Replicas is set for a static pool, which does not grow for pods.
	Replicas *int64 `json:"replicas,omitempty"`
	// Weight puts a pool before those with a lower one.
	Weight int32 `json:"weight,omitempty"`
}

// NodeTemplate is what all NodeClaims of a pool have.
type NodeTemplate struct {
	Metadata struct {
		Labels map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec NodeClaimSpec `json:"spec"`
}

// NodePoolStatus is a part of a [NodePool].
type NodePoolStatus struct {
	// Resources is the total capacity of its nodes and NodeClaims, as of a few seconds ago.
	Resources  v1.ResourceList `json:"resources,omitempty"`
	Conditions Conditions      `json:"conditions,omitempty"`
}

// DeepCopyObject implements [runtime.Object].
func (p *NodePool) DeepCopyObject() runtime.Object { return deepCopy(p) }

// NodeClaim is a node that Karpenter has asked for. It lasts as long as the node.
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              NodeClaimSpec   `json:"spec"`
	Status            NodeClaimStatus `json:"status"`
}

// NodeClaimSpec is a part of a [NodeClaim], and of a [NodePool].
type NodeClaimSpec struct {
	// Requirements may also have the operators Gte and Lte.
	Requirements []v1.NodeSelectorRequirement `json:"requirements,omitempty"`
	Taints       []v1.Taint                   `json:"taints,omitempty"`
	// StartupTaints are on a node until some agent has prepared it. Karpenter expects no pod to tolerate them.
	StartupTaints []v1.Taint `json:"startupTaints,omitempty"`
	NodeClassRef  struct {
		Kind string `json:"kind,omitempty"`
		Name string `json:"name,omitempty"`
	} `json:"nodeClassRef"`
	// Resources has what the pods that it was launched for ask for, with those of the DaemonSets. A pool has none.
	Resources struct {
		Requests v1.ResourceList `json:"requests,omitempty"`
	} `json:"resources,omitzero"`
}

// NodeClaimStatus is a part of a [NodeClaim].
type NodeClaimStatus struct {
	// NodeName is set once the node has registered, and the amounts once it has been launched.
	NodeName    string          `json:"nodeName,omitempty"`
	Capacity    v1.ResourceList `json:"capacity,omitempty"`
	Allocatable v1.ResourceList `json:"allocatable,omitempty"`
	Conditions  Conditions      `json:"conditions,omitempty"`
}

// DeepCopyObject implements [runtime.Object].
func (c *NodeClaim) DeepCopyObject() runtime.Object { return deepCopy(c) }
