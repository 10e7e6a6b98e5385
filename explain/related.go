package explain

import (
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
)

// The kinds that a [Related] knows, besides those of workloads.
const (
	podKind           = "Pod"
	claimKind         = "PersistentVolumeClaim"
	resourceClaimKind = "ResourceClaim"
	claimTemplateKind = "ResourceClaimTemplate"
	deviceClassKind   = "DeviceClass"
)

// Related holds the objects that help to explain a pod, but do not decide where it fits:
//
//   - Events, of either API, from the autoscalers, provisioners and workload controllers
//   - the ConfigMap cluster-autoscaler-status
//   - Deployments, ReplicaSets, StatefulSets, DaemonSets and Jobs
//   - ResourceClaims, ResourceClaimTemplates and DeviceClasses, of resource.k8s.io/v1
//
// It is a picture of one moment, so nothing can be taken out. The zero value is empty
// and ready for use. Once it is filled, it may be read from several goroutines.
type Related struct {
	events map[objectKey][]event
	// groups is from Cluster Autoscaler's status.
	groups []autoscaler.Group
	// grown has the node groups that its Events say it has asked to grow.
	grown     map[string]bool
	workloads map[objectKey]*workloadStatus
	// deviceRequests has the DeviceClasses that each claim or template cannot do without.
	deviceRequests map[objectKey][]string
	deviceClasses  map[string]bool
	complete       map[string]bool
}

type objectKey struct{ kind, namespace, name string }

// Set keeps a digest of an object, and ignores one that explains nothing.
func (r *Related) Set(object runtime.Object) {
	switch o := object.(type) {
	case *v1.Event:
		r.addEvent(o)
	case *eventsv1.Event:
		r.addEvent(asCoreEvent(o))
	case *v1.ConfigMap:
		if o.Name == autoscaler.StatusName {
			r.groups = append(r.groups, autoscaler.ParseStatus(o)...)
		}
	case *resourcev1.ResourceClaim:
		put(&r.deviceRequests, objectKey{resourceClaimKind, o.Namespace, o.Name}, classesOf(o.Spec))
	case *resourcev1.ResourceClaimTemplate:
		put(&r.deviceRequests, objectKey{claimTemplateKind, o.Namespace, o.Name}, classesOf(o.Spec.Spec))
	case *resourcev1.DeviceClass:
		put(&r.deviceClasses, o.Name, true)
	default:
		if key, status := workloadStatusOf(object); status != nil {
			put(&r.workloads, key, status)
		}
	}
}

// MarkComplete says that r has been given every object of a kind, such as "DeviceClass",
// from the namespaces that are explained. Until then, an absent one is not taken to be missing.
func (r *Related) MarkComplete(kind string) { put(&r.complete, kind, true) }

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func classesOf(spec resourcev1.ResourceClaimSpec) []string {
	var classes []string
	for _, request := range spec.Devices.Requests {
		if request.Exactly != nil {
			classes = append(classes, request.Exactly.DeviceClassName)
		}
		for _, alternative := range request.FirstAvailable { // The scheduler wants the class of each to exist.
			classes = append(classes, alternative.DeviceClassName)
		}
	}
	return classes
}

func (r *Related) namesOf(kind, namespace string) []string {
	var names []string
	for key := range r.deviceRequests {
		if key.kind == kind && key.namespace == namespace {
			names = append(names, key.name)
		}
	}
	return names
}
