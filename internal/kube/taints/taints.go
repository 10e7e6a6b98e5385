// Package taints knows what the well-known taints say about a node.
package taints

import (
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Meaning is what a taint says about its node.
type Meaning int

// The meanings. Those from Cordoned on tell of a state that is expected to pass.
const (
	// Reserved keeps a node for the pods that tolerate it. Unknown taints have this meaning.
	Reserved Meaning = iota
	// ControlPlane keeps a node for the cluster's own components.
	ControlPlane
	// Fargate marks a node that was made for one pod, and takes no other.
	Fargate
	Cordoned
	Pressure
	// Suspended is on a node that some controller has taken out of use, as for a repair or a reboot.
	Suspended
	// Starting is on a node until some component has prepared it.
	Starting
	NotReady
	// Leaving is on a node that is about to be removed.
	Leaving
)

// CloudUninitialized is lifted by the cloud controller manager.
const CloudUninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// MeaningOf returns the meaning of a taint. That goes by its key, but for one that people also use to reserve a pool.
func MeaningOf(taint v1.Taint) Meaning {
	key := taint.Key
	if key == "eks.amazonaws.com/nodegroup" && taint.Value == "unschedulable" { // An update of the group replaces the node.
		return Leaving
	}
	switch key {
	case "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
		"CriticalAddonsOnly":
		return ControlPlane
	case "eks.amazonaws.com/compute-type":
		return Fargate
	case v1.TaintNodeUnschedulable:
		return Cordoned
	case v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure:
		return Pressure
	case v1.TaintNodeNotReady, v1.TaintNodeUnreachable, v1.TaintNodeNetworkUnavailable:
		return NotReady
	case CloudUninitialized, "node.cluster.x-k8s.io/uninitialized", "karpenter.sh/unregistered", "cni.istio.io/not-ready":
		return Starting
	case "remediator.aks.microsoft.com/unschedulable", "remediator.kubernetes.azure.com/unschedulable", // AKS has renamed it.
		"karpenter.sh/rebooting", "NodeWithImpairedVolumes":
		return Suspended
	case v1.TaintNodeOutOfService, "node.cloudprovider.kubernetes.io/shutdown", "ToBeDeletedByClusterAutoscaler",
		"karpenter.sh/disrupted", "karpenter.sh/disruption", "cloud.google.com/impending-node-termination":
		return Leaving
	}
	switch prefix, name, _ := strings.Cut(key, "/"); {
	case name == "agent-not-ready", // Cilium and several CSI drivers.
		prefix == "startup-taint.cluster-autoscaler.kubernetes.io", prefix == "ignore-taint.cluster-autoscaler.kubernetes.io",
		prefix == "readiness.k8s.io": // The Node Readiness Controller.
		return Starting
	case prefix == "status-taint.cluster-autoscaler.kubernetes.io":
		return Suspended
	case prefix == "aws-node-termination-handler":
		return Leaving
	default:
		return Reserved
	}
}

// IsPassing reports whether taint tells of its node's present state, and not of its purpose.
func IsPassing(taint v1.Taint) bool { return MeaningOf(taint) >= Cordoned }

// IsLasting reports whether a new node of the same kind would have taint too. One that
// only expresses a preference does not count, since autoscalers put those on idle nodes.
func IsLasting(taint v1.Taint) bool {
	return !IsPassing(taint) && taint.Effect != v1.TaintEffectPreferNoSchedule
}

// MarksSpot reports whether a cloud puts the taints with this key on machines that it may reclaim.
func MarksSpot(key string) bool {
	return key == "kubernetes.azure.com/scalesetpriority" || key == "cloud.google.com/gke-spot" || key == "cloud.google.com/gke-preemptible"
}
