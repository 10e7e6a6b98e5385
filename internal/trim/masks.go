package trim

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/wire"
)

// WaitingPodMask has all that [Pods.Trim] reads.
func WaitingPodMask() *wire.Mask {
	return wire.Keep[v1.Pod](slices.Concat(
		wire.Under("ObjectMeta", "Namespace", "Name", "UID", "ResourceVersion", "CreationTimestamp", "DeletionTimestamp",
			"Labels", "Annotations", "OwnerReferences", "ManagedFields.Time", "ManagedFields.FieldsV1"),
		waitingSpec(),
		wire.Under("Status", "Phase", "NominatedNodeName", "Conditions"),
	)...)
}

// RunningPodMask has all that the package fit reads of a pod that takes up room on a node.
func RunningPodMask() *wire.Mask {
	status := []string{"Name", "AllocatedResources", "Resources"}
	return wire.Keep[v1.Pod](slices.Concat(
		wire.Under("ObjectMeta", "Namespace", "Name", "DeletionTimestamp", "Labels"),
		occupyingSpec(),
		wire.Under("Status", "Phase", "NominatedNodeName", "Conditions.Type", "Conditions.Reason", "AllocatedResources", "Resources"),
		wire.Under("Status.ContainerStatuses", status...),
		wire.Under("Status.InitContainerStatuses", status...),
	)...)
}

// NodeMask leaves out the bulk of a node, which no rule needs.
func NodeMask() *wire.Mask { return wire.Drop[v1.Node]("ObjectMeta.ManagedFields", "Status.Images") }

// occupyingSpec is the part of a pod's spec that affects other pods.
func occupyingSpec() []string {
	return slices.Concat(
		wire.Under("Spec", "NodeName", "Priority", "Overhead", "Resources", "Volumes.Name",
			"Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution"),
		ofContainers("Name", "RestartPolicy", "Resources.Requests", "Ports.HostPort", "Ports.HostIP", "Ports.Protocol"),
		wire.Under("Spec.Volumes.VolumeSource", "PersistentVolumeClaim", "Ephemeral",
			"AWSElasticBlockStore", "GCEPersistentDisk", "AzureDisk", "Cinder", "PortworxVolume", "ISCSI", "RBD"),
	)
}

// waitingSpec adds what decides where the pod itself may run.
func waitingSpec() []string {
	return slices.Concat(
		occupyingSpec(),
		wire.Under("Spec", "SchedulerName", "SchedulingGates", "SchedulingGroup", "NodeSelector", "Tolerations",
			"TopologySpreadConstraints", "ResourceClaims",
			"Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution",
			"Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution"),
		// These call for features that a node must declare.
		wire.Under("Spec", "HostNetwork", "HostUsers"),
		ofContainers("RestartPolicyRules", "VolumeMounts.BindMountOptions"),
	)
}

func ofContainers(paths ...string) []string {
	return append(wire.Under("Spec.Containers", paths...), wire.Under("Spec.InitContainers", paths...)...)
}
