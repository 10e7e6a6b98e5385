package trim

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// waitingTemplateMask has what a waiting pod is likely to share with its siblings.
func waitingTemplateMask() *wire.Mask {
	return templateMask(wire.Under("ObjectMeta", "Namespace", "Labels", "OwnerReferences"), []string{"Spec.NodeName"}, waitingSpec())
}

// waitingOwnMask has the rest of what [Pods.Trim] reads.
func waitingOwnMask() *wire.Mask {
	mask := wire.Keep[v1.Pod](slices.Concat(
		wire.Under("ObjectMeta", "Name", "UID", "ResourceVersion", "CreationTimestamp", "DeletionTimestamp",
			"Annotations", "ManagedFields.Time", "ManagedFields.FieldsV1"),
		wire.Under("Status", "Phase", "NominatedNodeName", "Conditions", "ResourceClaimStatuses"),
	)...)
	return wire.Where[v1.Pod](mask, "ObjectMeta.ManagedFields", record.MayOwnMessage)
}

// runningTemplateMask and runningOwnMask have all that the package fit reads of a
// pod that takes up room on a node.
func runningTemplateMask() *wire.Mask {
	status := []string{"Name", "AllocatedResources", "Resources"}
	return templateMask(
		wire.Under("ObjectMeta", "Namespace", "Labels", "OwnerReferences.Kind", "OwnerReferences.Name", "OwnerReferences.Controller"),
		occupyingSpec(),
		wire.Under("Status", "Phase", "NominatedNodeName", "Conditions.Type", "Conditions.Reason", "AllocatedResources", "Resources"),
		wire.Under("Status.ContainerStatuses", status...),
		wire.Under("Status.InitContainerStatuses", status...),
	)
}

func runningOwnMask() *wire.Mask {
	return wire.Keep[v1.Pod]("ObjectMeta.Name", "ObjectMeta.ResourceVersion", "ObjectMeta.DeletionTimestamp", "Spec.NodeName")
}

// templateMask drops a volume of which only the name is left. One of those, for the
// service account's token, has another name in every pod.
func templateMask(paths ...[]string) *wire.Mask {
	return wire.Where[v1.Pod](wire.Keep[v1.Pod](slices.Concat(paths...)...), "Spec.Volumes", wire.HasSeveralFields)
}

// NodeMask leaves out the bulk of a node, which no rule needs.
func NodeMask() *wire.Mask { return wire.Drop[v1.Node]("ObjectMeta.ManagedFields", "Status.Images") }

// WorkloadMask leaves what the package explain reads of a workload of the type T.
func WorkloadMask[T any]() *wire.Mask {
	return wire.Keep[T](slices.Concat(
		wire.Under("ObjectMeta", "Name", "Namespace", "UID", "ResourceVersion", "OwnerReferences", "DeletionTimestamp"),
		wire.Under("Spec", "Replicas", "Strategy", "UpdateStrategy", "Parallelism", "Completions", "Template.ObjectMeta.Labels", "Template.Spec.SchedulerName"),
		[]string{"Status"},
	)...)
}

// occupyingSpec is the part of a pod's spec that affects other pods.
func occupyingSpec() []string {
	return slices.Concat(
		wire.Under("Spec", "SchedulerName", "Priority", "Overhead", "Resources", "Volumes.Name",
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
		wire.Under("Spec", "SchedulingGates", "SchedulingGroup", "NodeSelector", "Tolerations",
			"TopologySpreadConstraints", "ResourceClaims", "RuntimeClassName",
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
