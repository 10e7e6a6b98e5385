package catalog

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// The kinds.
const (
	Nodes                    Kind = "nodes"
	Pods                     Kind = "pods"
	Namespaces               Kind = "namespaces"
	PersistentVolumeClaims   Kind = "persistentvolumeclaims"
	PersistentVolumes        Kind = "persistentvolumes"
	StorageClasses           Kind = "storageclasses"
	CSIDrivers               Kind = "csidrivers"
	CSINodes                 Kind = "csinodes"
	VolumeAttachments        Kind = "volumeattachments"
	Events                   Kind = "events"
	ConfigMaps               Kind = "configmaps"
	Deployments              Kind = "deployments"
	ReplicaSets              Kind = "replicasets"
	StatefulSets             Kind = "statefulsets"
	DaemonSets               Kind = "daemonsets"
	Jobs                     Kind = "jobs"
	CronJobs                 Kind = "cronjobs"
	ResourceClaims           Kind = "resourceclaims"
	ResourceClaimTemplates   Kind = "resourceclaimtemplates"
	DeviceClasses            Kind = "deviceclasses"
	ResourceSlices           Kind = "resourceslices"
	DeviceTaintRules         Kind = "devicetaintrules"
	CSIStorageCapacities     Kind = "csistoragecapacities"
	LimitRanges              Kind = "limitranges"
	ResourceQuotas           Kind = "resourcequotas"
	RuntimeClasses           Kind = "runtimeclasses"
	PriorityClasses          Kind = "priorityclasses"
	HorizontalPodAutoscalers Kind = "horizontalpodautoscalers"
	PodDisruptionBudgets     Kind = "poddisruptionbudgets"
	NodePools                Kind = "nodepools"
	NodeClaims               Kind = "nodeclaims"
	Workloads                Kind = "workloads"
)

// The annotations that make a StorageClass the default.
const (
	DefaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	BetaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

// The annotations by which a namespace gives its pods a node selector.
const (
	NodeSelectorAnnotation          = "scheduler.alpha.kubernetes.io/node-selector"
	OpenShiftNodeSelectorAnnotation = "openshift.io/node-selector"
)

// uncommonEvents leaves out the bulk of Events. A selector cannot ask for one of several
// reasons, and each list makes the API server read all Events in its scope, so one is made.
const uncommonEvents = "source!=kubelet,source!=default-scheduler,reason!=SuccessfulCreate,reason!=SuccessfulDelete,reason!=ScalingReplicaSet"

// preemptionEvents are the few of the scheduler's that are read.
const preemptionEvents = "source=default-scheduler,reason=" + Preempted

func rows() []*Entry {
	type (
		clientset = kubernetes.Interface
		informer  = cache.SharedIndexInformer
	)
	return []*Entry{
		{
			Kind: Nodes, example: &v1.Node{}, ClusterScoped: true, Uses: ForFit | InManifests,
			fields: slices.Concat(
				[]string{"ObjectMeta.Labels", "Spec.Unschedulable", "Spec.Taints"},
				wire.Under("Status", "Allocatable", "DeclaredFeatures", "NodeInfo.KubeletVersion"),
				wire.Under("Status.Conditions", "Type", "Status", "LastTransitionTime", "Reason", "Message"),
			),
			reduce: typed(reduceNode), isPrompt: always,
			Client:   func(c clientset, _ string) Client { return clientOf(c.CoreV1(), c.CoreV1().Nodes()) },
			Informer: func(f InformerFactory) informer { return f.Core().V1().Nodes().Informer() },
		},
		{
			Kind: Pods, example: &v1.Pod{}, ShortName: "po", Uses: ForFit | InManifests,
			fields: trim.PodFields(), mask: trim.PodMask, reduce: typed(reducePod),
			Client:   func(c clientset, ns string) Client { return clientOf(c.CoreV1(), c.CoreV1().Pods(ns)) },
			Informer: func(f InformerFactory) informer { return f.Core().V1().Pods().Informer() },
		},
		{
			Kind: Namespaces, example: &v1.Namespace{}, ClusterScoped: true, Uses: ForFit | InManifests,
			fields:   append(annotations(NodeSelectorAnnotation, OpenShiftNodeSelectorAnnotation), "ObjectMeta.Labels"),
			Client:   func(c clientset, _ string) Client { return clientOf(c.CoreV1(), c.CoreV1().Namespaces()) },
			Informer: func(f InformerFactory) informer { return f.Core().V1().Namespaces().Informer() },
		},
		{
			Kind: PersistentVolumeClaims, example: &v1.PersistentVolumeClaim{}, ShortName: "pvc", Uses: ForFit | InManifests,
			fields: slices.Concat(
				[]string{"ObjectMeta.OwnerReferences", "Status.Phase"},
				wire.Under("Spec", trim.ClaimSpecFields()...),
				annotations(v1.BetaStorageClassAnnotation, volume.AnnBindCompleted, volume.AnnSelectedNode, volume.AnnStorageProvisioner, volume.AnnBetaStorageProvisioner),
			),
			isPrompt: always,
			Client: func(c clientset, ns string) Client {
				return clientOf(c.CoreV1(), c.CoreV1().PersistentVolumeClaims(ns))
			},
			Informer: func(f InformerFactory) informer { return f.Core().V1().PersistentVolumeClaims().Informer() },
		},
		{
			Kind: PersistentVolumes, example: &v1.PersistentVolume{}, ShortName: "pv", ClusterScoped: true, Uses: ForFit | InManifests,
			fields: slices.Concat(
				[]string{"ObjectMeta.Labels", "Status.Phase"},
				wire.Under("Spec", "Capacity", "AccessModes", "StorageClassName", "VolumeMode", "VolumeAttributesClassName", "NodeAffinity"),
				wire.Under("Spec.ClaimRef", "Namespace", "Name", "UID"),
				wire.Under("Spec.PersistentVolumeSource", append(trim.DiskFields(), "CSI.Driver", "CSI.VolumeHandle")...),
				annotations(v1.BetaStorageClassAnnotation),
			),
			isPrompt: always,
			Client:   func(c clientset, _ string) Client { return clientOf(c.CoreV1(), c.CoreV1().PersistentVolumes()) },
			Informer: func(f InformerFactory) informer { return f.Core().V1().PersistentVolumes().Informer() },
		},
		{
			Kind: StorageClasses, example: &storagev1.StorageClass{}, ClusterScoped: true, Uses: ForFit | InManifests,
			fields:   append(annotations(DefaultClassAnnotation, BetaDefaultClassAnnotation), "Provisioner", "VolumeBindingMode", "AllowedTopologies"),
			isPrompt: always,
			Client:   func(c clientset, _ string) Client { return clientOf(c.StorageV1(), c.StorageV1().StorageClasses()) },
			Informer: func(f InformerFactory) informer { return f.Storage().V1().StorageClasses().Informer() },
		},
		{
			Kind: CSIDrivers, example: &storagev1.CSIDriver{}, ClusterScoped: true, Uses: ForFit | InManifests,
			fields:   wire.Under("Spec", "StorageCapacity", "PreventPodSchedulingIfMissing"),
			Client:   func(c clientset, _ string) Client { return clientOf(c.StorageV1(), c.StorageV1().CSIDrivers()) },
			Informer: func(f InformerFactory) informer { return f.Storage().V1().CSIDrivers().Informer() },
		},
		{
			Kind: CSINodes, example: &storagev1.CSINode{}, ClusterScoped: true, Uses: ForFit,
			fields:   append(annotations(v1.MigratedPluginsAnnotationKey), "Spec.Drivers.Name", "Spec.Drivers.Allocatable"),
			Client:   func(c clientset, _ string) Client { return clientOf(c.StorageV1(), c.StorageV1().CSINodes()) },
			Informer: func(f InformerFactory) informer { return f.Storage().V1().CSINodes().Informer() },
		},
		{
			Kind: VolumeAttachments, example: &storagev1.VolumeAttachment{}, ClusterScoped: true, Uses: ForFit,
			fields:   wire.Under("Spec", "Attacher", "NodeName", "Source.PersistentVolumeName"),
			Client:   func(c clientset, _ string) Client { return clientOf(c.StorageV1(), c.StorageV1().VolumeAttachments()) },
			Informer: func(f InformerFactory) informer { return f.Storage().V1().VolumeAttachments().Informer() },
		},
		{
			Kind: CSIStorageCapacities, example: &storagev1.CSIStorageCapacity{}, Uses: ForCapacity | IfAllowed,
			fields: []string{"StorageClassName", "NodeTopology", "Capacity", "MaximumVolumeSize"},
			Client: func(c clientset, ns string) Client {
				return clientOf(c.StorageV1(), c.StorageV1().CSIStorageCapacities(ns))
			},
		},
		{
			Kind: Events, example: &v1.Event{}, Uses: ForExplain, LacksBookmarks: true,
			fields: slices.Concat(
				[]string{"Reason", "Message", "Source.Component", "ReportingController"},
				[]string{"FirstTimestamp", "LastTimestamp", "EventTime", "Series.LastObservedTime"},
				wire.Under("InvolvedObject", "Kind", "Namespace", "Name", "UID"),
				wire.Under("Related", "Namespace", "Name"),
			),
			FieldSelector: uncommonEvents, SecondSelector: preemptionEvents, reduce: typed(reduceEvent), isPrompt: always,
			Client: func(c clientset, ns string) Client { return clientOf(c.CoreV1(), c.CoreV1().Events(ns)) },
		},
		{
			// Only Cluster Autoscaler's status is read.
			Kind: ConfigMaps, example: &v1.ConfigMap{}, Uses: ForExplain,
			fields:        []string{"Data[status]"},
			FieldSelector: "metadata.name=" + autoscaler.StatusName, isPrompt: always,
			UsualPlace: types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: autoscaler.StatusName},
			reduce:     func(o Object) bool { return o.GetName() == autoscaler.StatusName },
			Client:     func(c clientset, ns string) Client { return clientOf(c.CoreV1(), c.CoreV1().ConfigMaps(ns)) },
		},
		{
			Kind: Deployments, example: &appsv1.Deployment{}, ShortName: "deploy", Uses: ForExplain | InManifests,
			fields: slices.Concat(
				workloadFields(), rolloutConditions(),
				[]string{"Spec.Replicas", "Spec.Strategy", "Spec.Paused", "Status.Replicas", "Status.UpdatedReplicas"},
			),
			isPrompt: typed(workload.IsRefused),
			Client:   func(c clientset, ns string) Client { return clientOf(c.AppsV1(), c.AppsV1().Deployments(ns)) },
		},
		{
			Kind: ReplicaSets, example: &appsv1.ReplicaSet{}, ShortName: "rs", Uses: ForExplain | InManifests,
			fields: slices.Concat(workloadFields(), rolloutConditions(), []string{"Spec.Replicas", "Status.Replicas"}),
			reduce: typed(reduceReplicaSet),
			isPrompt: typed(func(set *appsv1.ReplicaSet) bool {
				return slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure })
			}),
			Client: func(c clientset, ns string) Client { return clientOf(c.AppsV1(), c.AppsV1().ReplicaSets(ns)) },
		},
		{
			Kind: StatefulSets, example: &appsv1.StatefulSet{}, ShortName: "sts", Uses: ForExplain | InManifests,
			fields: slices.Concat(
				workloadFields(),
				wire.Under("Spec", "Replicas", "Ordinals", "PodManagementPolicy", "UpdateStrategy"),
				wire.Under("Spec.VolumeClaimTemplates", append(annotations(v1.BetaStorageClassAnnotation), "ObjectMeta.Name")...),
				wire.Under("Spec.VolumeClaimTemplates.Spec", trim.ClaimSpecFields()...),
				wire.Under("Status", "Replicas", "CurrentRevision", "UpdateRevision"),
			),
			Client: func(c clientset, ns string) Client { return clientOf(c.AppsV1(), c.AppsV1().StatefulSets(ns)) },
		},
		{
			Kind: DaemonSets, example: &appsv1.DaemonSet{}, ShortName: "ds", Uses: ForExplain | InManifests,
			fields: slices.Concat(
				workloadFields(),
				append(annotations(appsv1.DeprecatedTemplateGeneration), "Spec.UpdateStrategy"),
				wire.Under("Status", "DesiredNumberScheduled", "CurrentNumberScheduled", "UpdatedNumberScheduled", "ObservedGeneration"),
			),
			Client: func(c clientset, ns string) Client { return clientOf(c.AppsV1(), c.AppsV1().DaemonSets(ns)) },
		},
		{
			Kind: Jobs, example: &batchv1.Job{}, Uses: ForExplain | InManifests,
			fields: slices.Concat(
				workloadFields(),
				wire.Under("Spec", "Parallelism", "Completions", "Suspend", "BackoffLimit", "BackoffLimitPerIndex"),
				wire.Under("Spec.PodFailurePolicy.Rules", "Action", "OnPodConditions"),
				wire.Under("Status", "Active", "Succeeded", "Failed", "CompletionTime", "Conditions.Type", "Conditions.Status"),
			),
			Client: func(c clientset, ns string) Client { return clientOf(c.BatchV1(), c.BatchV1().Jobs(ns)) },
		},
		{
			Kind: CronJobs, example: &batchv1.CronJob{}, ShortName: "cj", Uses: ForFixes | InManifests,
			fields: slices.Concat(wire.Under("Spec.JobTemplate.Spec.Template", trim.TemplateFields()...), []string{"Spec.Suspend", "Status.LastScheduleTime"}),
			Client: func(c clientset, ns string) Client { return clientOf(c.BatchV1(), c.BatchV1().CronJobs(ns)) },
		},
		{
			Kind: ResourceClaims, example: &resourcev1.ResourceClaim{}, Uses: ForExplain | ForDevices | InManifests,
			fields: slices.Concat(
				wire.Under("Spec", deviceRequests()...),
				[]string{"ObjectMeta.OwnerReferences", "Status.ReservedFor", "Status.Allocation.Devices.Results", "Status.Allocation.NodeSelector"},
			),
			Client: func(c clientset, ns string) Client {
				return clientOf(c.ResourceV1(), c.ResourceV1().ResourceClaims(ns))
			},
		},
		{
			Kind: ResourceClaimTemplates, example: &resourcev1.ResourceClaimTemplate{}, Uses: ForExplain | ForDevices | InManifests,
			fields: wire.Under("Spec.Spec", deviceRequests()...),
			Client: func(c clientset, ns string) Client {
				return clientOf(c.ResourceV1(), c.ResourceV1().ResourceClaimTemplates(ns))
			},
		},
		{
			Kind: DeviceClasses, example: &resourcev1.DeviceClass{}, ClusterScoped: true, Uses: ForExplain | ForDevices | InManifests,
			fields: wire.Under("Spec", "Selectors", "ExtendedResourceName"), isPrompt: always,
			Client: func(c clientset, _ string) Client { return clientOf(c.ResourceV1(), c.ResourceV1().DeviceClasses()) },
		},
		{
			Kind: ResourceSlices, example: &resourcev1.ResourceSlice{}, ClusterScoped: true, Uses: ForDevices | IfAllowed,
			fields: []string{"Spec"}, isPrompt: always,
			Client: func(c clientset, _ string) Client { return clientOf(c.ResourceV1(), c.ResourceV1().ResourceSlices()) },
		},
		{
			Kind: LimitRanges, example: &v1.LimitRange{}, Uses: ForFixes | ForAdmission | InManifests,
			fields: []string{"Spec.Limits"},
			Client: func(c clientset, ns string) Client { return clientOf(c.CoreV1(), c.CoreV1().LimitRanges(ns)) },
		},
		{
			Kind: ResourceQuotas, example: &v1.ResourceQuota{}, Uses: ForFixes | ForAdmission | InManifests,
			fields: []string{"Spec", "Status.Used"},
			Client: func(c clientset, ns string) Client { return clientOf(c.CoreV1(), c.CoreV1().ResourceQuotas(ns)) },
		},
		{
			Kind: RuntimeClasses, example: &nodev1.RuntimeClass{}, ClusterScoped: true, Uses: ForFixes | ForAdmission | InManifests,
			fields: []string{"Overhead", "Scheduling"},
			Client: func(c clientset, _ string) Client { return clientOf(c.NodeV1(), c.NodeV1().RuntimeClasses()) },
		},
		{
			Kind: PriorityClasses, example: &schedulingv1.PriorityClass{}, ClusterScoped: true, Uses: ForFixes | ForAdmission | InManifests,
			fields: []string{"Value", "GlobalDefault", "PreemptionPolicy"},
			Client: func(c clientset, _ string) Client {
				return clientOf(c.SchedulingV1(), c.SchedulingV1().PriorityClasses())
			},
		},
		{
			Kind: HorizontalPodAutoscalers, example: &autoscalingv2.HorizontalPodAutoscaler{}, Uses: ForChecks | InManifests,
			fields: wire.Under("Spec", "ScaleTargetRef.Kind", "ScaleTargetRef.Name", "MinReplicas", "MaxReplicas"),
			Client: func(c clientset, ns string) Client {
				return clientOf(c.AutoscalingV2(), c.AutoscalingV2().HorizontalPodAutoscalers(ns))
			},
		},
		{
			Kind: PodDisruptionBudgets, example: &policyv1.PodDisruptionBudget{}, Uses: ForFixes | InManifests,
			fields: slices.Concat(
				wire.Under("Spec", "Selector", "MinAvailable", "MaxUnavailable", "UnhealthyPodEvictionPolicy"),
				wire.Under("Status", "DisruptionsAllowed", "CurrentHealthy", "DesiredHealthy", "ExpectedPods"),
			),
			Client: func(c clientset, ns string) Client {
				return clientOf(c.PolicyV1(), c.PolicyV1().PodDisruptionBudgets(ns))
			},
		},
	}
}

// customRows has the custom resources. Their types have only the fields that are read.
func customRows() []*Entry {
	return []*Entry{
		customKind[custom.NodePool](&Entry{
			Kind: NodePools, ClusterScoped: true, Uses: ForFixes, fields: []string{"Spec", "Status"}, isPrompt: always,
		}, schema.GroupKind{Group: custom.KarpenterGroup, Kind: "NodePool"}, "v1"),
		customKind[custom.NodeClaim](&Entry{
			Kind: NodeClaims, ClusterScoped: true, Uses: ForFixes, fields: []string{"ObjectMeta.Labels", "Spec", "Status"},
			reduce: typed(reduceNodeClaim), isPrompt: always,
		}, schema.GroupKind{Group: custom.KarpenterGroup, Kind: "NodeClaim"}, "v1"),
		customKind[custom.Workload](&Entry{
			Kind: Workloads, Uses: ForFixes, fields: []string{"ObjectMeta.OwnerReferences", "Spec", "Status"},
			reduce: typed(reduceWorkload), isPrompt: typed((*custom.Workload).IsHeld),
		}, schema.GroupKind{Group: custom.KueueGroup, Kind: "Workload"}, "v1beta2", "v1beta1"),
	}
}

func always(Object) bool { return true }

// typed adapts a function on one kind's type to the fields of an [Entry].
func typed[T Object](f func(T) bool) func(Object) bool {
	return func(object Object) bool { return f(object.(T)) }
}

func annotations(keys ...string) (paths []string) {
	for _, key := range keys {
		paths = append(paths, "ObjectMeta.Annotations["+key+"]")
	}
	return paths
}

// workloadFields has a workload's owner, the checks that it skips, and all that decides whether and where its pods may run.
func workloadFields() []string {
	return slices.Concat(wire.Under("Spec.Template", trim.TemplateFields()...), []string{"ObjectMeta.OwnerReferences"}, annotations(workload.SkipChecksAnnotation))
}

func rolloutConditions() []string {
	return wire.Under("Status.Conditions", "Type", "Status", "Reason", "Message", "LastTransitionTime")
}

// deviceRequests leaves out a claim's configuration, which is for its driver and could hold anything.
func deviceRequests() []string { return wire.Under("Devices", "Requests", "Constraints") }
