package trim

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// waitingTemplate has what a waiting pod is likely to share with its siblings.
func waitingTemplate() []string {
	return slices.Concat(wire.Under("ObjectMeta", "Namespace", "Labels", "OwnerReferences"), []string{"Spec.NodeName"}, waitingSpec())
}

// waitingOwn has the rest of what [Pods.Trim] reads.
func waitingOwn() []string {
	return slices.Concat(
		wire.Under("ObjectMeta", "Name", "UID", "ResourceVersion", "CreationTimestamp", "DeletionTimestamp",
			"Annotations["+record.Annotation+"]", "ManagedFields.Time", "ManagedFields.FieldsV1"),
		wire.Under("Status", "Phase", "NominatedNodeName", "Conditions", "ResourceClaimStatuses"),
	)
}

func waitingOwnMask() *wire.Mask {
	return wire.Where[v1.Pod](wire.Keep[v1.Pod](waitingOwn()...), "ObjectMeta.ManagedFields", record.MayOwnMessage)
}

// runningTemplate and runningOwnMask have all that the package fit reads of a
// pod that takes up room on a node.
func runningTemplate() []string {
	status := []string{"Name", "AllocatedResources", "Resources"}
	return slices.Concat(
		wire.Under("ObjectMeta", "Namespace", "Labels", "OwnerReferences.Kind", "OwnerReferences.Name", "OwnerReferences.Controller"),
		occupyingSpec(),
		wire.Under("Status", "Phase", "NominatedNodeName", "Conditions.Type", "Conditions.Status", "Conditions.Reason", "AllocatedResources", "Resources"),
		wire.Under("Status.ContainerStatuses", status...),
		wire.Under("Status.InitContainerStatuses", status...),
	)
}

func runningOwnMask() *wire.Mask {
	return wire.Keep[v1.Pod](runningOwn()...)
}

func runningOwn() []string {
	return []string{"ObjectMeta.Name", "ObjectMeta.UID", "ObjectMeta.ResourceVersion", "ObjectMeta.DeletionTimestamp", "Spec.NodeName", "Status.StartTime"}
}

// templateMask drops a volume of which only the name is left. One of those, for the
// service account's token, has another name in every pod.
func templateMask(paths []string) *wire.Mask {
	return wire.Where[v1.Pod](wire.Keep[v1.Pod](paths...), "Spec.Volumes", wire.HasSeveralFields)
}

// PodMask leaves [PodFields].
func PodMask() *wire.Mask {
	return wire.Where[v1.Pod](templateMask(PodFields()), "ObjectMeta.ManagedFields", record.MayOwnMessage)
}

// PodFields has all that is read of a pod, whether it waits or runs.
func PodFields() []string {
	return slices.Concat(waitingTemplate(), waitingOwn(), runningTemplate(), runningOwn(), specFields())
}

// TemplateFields has all that is read of a workload's pod template.
func TemplateFields() []string {
	return slices.Concat(
		admittedSpec(),
		[]string{"ObjectMeta.Labels", "Spec.NodeName"},
		// A patch that adds a preferred term must repeat the others, and any such term widens the scheduler's choice in a scenario.
		[]string{"Spec.Affinity"},
		// Under hostNetwork, admission makes a host port of it.
		ofContainers("Ports.ContainerPort"),
	)
}

// admittedSpec adds to waitingSpec what admission and the quotas read, and the volumes that an eviction empties.
func admittedSpec() []string {
	return slices.Concat(waitingSpec(), []string{"Spec.ActiveDeadlineSeconds", "Spec.Volumes.VolumeSource.EmptyDir"}, ofContainers("Resources.Limits"))
}

// ClaimSpecFields has all that is read of the spec of a PersistentVolumeClaim.
func ClaimSpecFields() []string {
	return []string{"AccessModes", "Selector", "Resources.Requests", "VolumeName", "StorageClassName", "VolumeMode", "VolumeAttributesClassName"}
}

// DiskFields has what tells one disk from another, of the in-tree kinds that count
// towards a node's limit. The paths are those within a volume's source.
func DiskFields() []string {
	return []string{
		"AWSElasticBlockStore.VolumeID", "GCEPersistentDisk.PDName", "GCEPersistentDisk.ReadOnly",
		"AzureDisk.DataDiskURI", "Cinder.VolumeID", "PortworxVolume.VolumeID",
	}
}

// occupyingSpec is the part of a pod's spec that affects other pods.
func occupyingSpec() []string {
	return slices.Concat(
		wire.Under("Spec", "SchedulerName", "Priority", "Overhead", "Resources", "Volumes.Name",
			"Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution"),
		ofContainers("Name", "RestartPolicy", "Resources.Requests", "Ports.HostPort", "Ports.HostIP", "Ports.Protocol"),
		wire.Under("Spec.Volumes.VolumeSource", DiskFields()...),
		wire.Under("Spec.Volumes.VolumeSource", "PersistentVolumeClaim", "ISCSI.IQN", "ISCSI.ReadOnly",
			"RBD.CephMonitors", "RBD.RBDPool", "RBD.RBDImage", "RBD.ReadOnly"),
		wire.Under("Spec.Volumes.VolumeSource.Ephemeral.VolumeClaimTemplate.Spec", ClaimSpecFields()...),
	)
}

// waitingSpec adds what decides where the pod itself may run.
func waitingSpec() []string {
	return slices.Concat(
		occupyingSpec(),
		wire.Under("Spec", "SchedulingGates", "SchedulingGroup", "NodeSelector", "Tolerations",
			"TopologySpreadConstraints", "ResourceClaims", "RuntimeClassName", "PriorityClassName", "PreemptionPolicy",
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
