package feed

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// uncommonEvents leaves out the bulk of Events. A selector cannot ask for one of several
// reasons, and each list makes the API server read all Events in its scope, so one is made.
const uncommonEvents = "source!=kubelet,source!=default-scheduler,reason!=SuccessfulCreate,reason!=SuccessfulDelete,reason!=ScalingReplicaSet"

// RunningPods selects the unfinished pods that match all of some field selectors, with what a model reads of them.
func RunningPods(client kubernetes.Interface, fieldSelectors ...string) Collection {
	c := newCollection(&v1.Pod{}, "pods", client.CoreV1(), client.CoreV1().Pods(metav1.NamespaceAll))
	for _, selector := range fieldSelectors {
		c.FieldSelector += selector + ","
	}
	c.FieldSelector += "status.phase!=Succeeded,status.phase!=Failed"
	c.Decode = trim.NewRunningPods().Decode
	return c
}

// ForModel selects all that a model takes of one of [fit.Kinds].
func ForModel(client kubernetes.Interface, kind fit.Kind) (c Collection) {
	core, storage, resource := client.CoreV1(), client.StorageV1(), string(kind)
	mask := wire.Drop[metav1.PartialObjectMetadata]("ObjectMeta.ManagedFields")
	switch kind {
	case fit.Pods:
		return RunningPods(client)
	case fit.Nodes:
		c, mask = newCollection(&v1.Node{}, resource, core, core.Nodes()), trim.NodeMask()
	case fit.Namespaces:
		c = newCollection(&v1.Namespace{}, resource, core, core.Namespaces())
	case fit.PersistentVolumeClaims:
		c = newCollection(&v1.PersistentVolumeClaim{}, resource, core, core.PersistentVolumeClaims(metav1.NamespaceAll))
	case fit.PersistentVolumes:
		c = newCollection(&v1.PersistentVolume{}, resource, core, core.PersistentVolumes())
	case fit.StorageClasses:
		c = newCollection(&storagev1.StorageClass{}, resource, storage, storage.StorageClasses())
	case fit.CSIDrivers:
		c = newCollection(&storagev1.CSIDriver{}, resource, storage, storage.CSIDrivers())
	case fit.CSINodes:
		c = newCollection(&storagev1.CSINode{}, resource, storage, storage.CSINodes())
	case fit.VolumeAttachments:
		c = newCollection(&storagev1.VolumeAttachment{}, resource, storage, storage.VolumeAttachments())
	}
	c.Decode = Masked(c.Example, mask)
	return c
}

// RelatedKinds returns the kinds that [Related] takes.
func RelatedKinds() []string {
	return []string{"Event", "ConfigMap", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ResourceClaim", "ResourceClaimTemplate", "DeviceClass"}
}

// Related selects the objects of one of [RelatedKinds] that may help to explain a pod.
func Related(client kubernetes.Interface, kind, namespace string) (c Collection) {
	core, apps, batch, devices := client.CoreV1(), client.AppsV1(), client.BatchV1(), client.ResourceV1()
	mask := wire.Drop[metav1.PartialObjectMetadata]("ObjectMeta.ManagedFields", "ObjectMeta.Annotations")
	switch kind {
	case "Event":
		c = newCollection(&v1.Event{}, "events", core, core.Events(namespace))
		c.FieldSelector = uncommonEvents
	case "ConfigMap":
		c = newCollection(&v1.ConfigMap{}, "configmaps", core, core.ConfigMaps(namespace))
		c.FieldSelector = "metadata.name=" + autoscaler.StatusName
	case "Deployment":
		c, mask = newCollection(&appsv1.Deployment{}, "deployments", apps, apps.Deployments(namespace)), trim.WorkloadMask[appsv1.Deployment]()
	case "ReplicaSet":
		c, mask = newCollection(&appsv1.ReplicaSet{}, "replicasets", apps, apps.ReplicaSets(namespace)), trim.WorkloadMask[appsv1.ReplicaSet]()
	case "StatefulSet":
		c, mask = newCollection(&appsv1.StatefulSet{}, "statefulsets", apps, apps.StatefulSets(namespace)), trim.WorkloadMask[appsv1.StatefulSet]()
	case "DaemonSet":
		c, mask = newCollection(&appsv1.DaemonSet{}, "daemonsets", apps, apps.DaemonSets(namespace)), trim.WorkloadMask[appsv1.DaemonSet]()
	case "Job":
		c, mask = newCollection(&batchv1.Job{}, "jobs", batch, batch.Jobs(namespace)), trim.WorkloadMask[batchv1.Job]()
	case "ResourceClaim":
		c = newCollection(&resourcev1.ResourceClaim{}, "resourceclaims", devices, devices.ResourceClaims(namespace))
	case "ResourceClaimTemplate":
		c = newCollection(&resourcev1.ResourceClaimTemplate{}, "resourceclaimtemplates", devices, devices.ResourceClaimTemplates(namespace))
	case "DeviceClass":
		c = newCollection(&resourcev1.DeviceClass{}, "deviceclasses", devices, devices.DeviceClasses())
	}
	c.Namespace, c.Decode = namespace, Masked(c.Example, mask)
	return c
}
