package explain

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// The kinds that a [Related] knows, besides those of workloads.
const (
	podKind         = "Pod"
	claimKind       = "PersistentVolumeClaim"
	deviceClassKind = "DeviceClass"
)

// Related holds the objects that help to explain a pod, but do not decide where it fits:
//
//   - Events, of either API, from the autoscalers, provisioners and workload controllers, and the scheduler's on its victims
//   - the ConfigMap cluster-autoscaler-status
//   - Karpenter's NodePools and NodeClaims, and Kueue's Workloads. These are given to [Related.Set] as unstructured objects.
//   - Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs and CronJobs
//   - ResourceQuotas, LimitRanges, RuntimeClasses, PriorityClasses, Namespaces and PodDisruptionBudgets, which a fix must heed
//   - pods that wait for a node and are not being explained, since they may take the room that a fix makes
//   - ResourceClaims, ResourceClaimTemplates and DeviceClasses, of resource.k8s.io/v1
//
// It is a picture of one moment, so nothing can be taken out. The zero value is empty
// and ready for use. Once it is filled, it may be read from several goroutines.
type Related store.Store

// Set keeps a copy of an object, and ignores one that explains nothing.
func (r *Related) Set(object runtime.Object) {
	if event, ok := object.(*eventsv1.Event); ok && event != nil {
		object = catalog.AsCoreEvent(event)
	}
	entry, typed := catalog.Of(catalog.FromUnstructured(object))
	pod, _ := typed.(*v1.Pod)
	isWaiting := pod != nil && conditions.StateOf(pod) != conditions.None
	if entry == nil || (!entry.Has(catalog.ForExplain|catalog.ForFixes) && entry.Kind != catalog.Namespaces && !isWaiting) {
		return
	}
	copied := typed.DeepCopyObject().(catalog.Object)
	copied.SetManagedFields(nil)
	if entry.Reduce(copied) {
		r.objects().Set(copied)
	}
}

// MarkComplete says that r has been given every object of a kind, such as "DeviceClass",
// from the namespaces that are explained. Until then, an absent one is not taken to be missing.
func (r *Related) MarkComplete(kind string) {
	r.objects().MarkWhole(kindNamed(kind), metav1.NamespaceAll)
}

// objects takes a nil Related for an empty one.
func (r *Related) objects() *store.Store { return cmp.Or((*store.Store)(r), &store.Store{}) }

// kindNamed lets a name that the catalog lacks stand for itself, since an Event can be about any kind.
func kindNamed(name string) catalog.Kind {
	if entry := catalog.Named(name); entry != nil {
		return entry.Kind
	}
	return catalog.Kind(name)
}

type objectKey struct{ kind, namespace, name string }

// relatedIndex arranges the objects of a [Related] for the questions that are asked of them.
type relatedIndex struct {
	*Related
	// events is by the object that they are about.
	events map[objectKey][]event
	// preemptions is by namespace.
	preemptions map[string][]preemption
	// held has the Workloads that Kueue has not admitted, by their owners.
	held map[objectKey]*custom.Workload
	// grown has the node groups that Cluster Autoscaler's Events say it has asked to grow.
	grown map[string]bool
}

func newRelatedIndex(related *Related) *relatedIndex {
	r := &relatedIndex{Related: related, held: heldByOwner(related.objects())}
	for _, e := range store.Sorted[*v1.Event](related.objects()) {
		r.addEvent(e)
	}
	return r
}

// get returns an object, or nil.
func (r *Related) get(key objectKey) catalog.Object {
	return r.objects().Get(kindNamed(key.kind), types.NamespacedName{Namespace: key.namespace, Name: key.name})
}

// isMissing reports whether an object is known not to exist.
func (r *Related) isMissing(key objectKey) bool {
	return r.get(key) == nil && r.objects().IsWhole(kindNamed(key.kind), key.namespace)
}

// put makes the map if it is nil.
func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

func (r *Related) namesOf(kind, namespace string) []string {
	var names []string
	for object := range r.objects().All(kindNamed(kind)) {
		if namespace == "" || object.GetNamespace() == namespace {
			names = append(names, object.GetName())
		}
	}
	return names
}

// withOtherWaitingPods returns some pods, and those of r that are not among them.
func (r *Related) withOtherWaitingPods(pods []*v1.Pod) []*v1.Pod {
	others := store.Sorted[*v1.Pod](r.objects())
	if len(others) == 0 {
		return pods
	}
	given := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		given.Insert(nameOf(pod))
	}
	return slices.Concat(pods, slices.DeleteFunc(others, func(pod *v1.Pod) bool { return given.Has(nameOf(pod)) }))
}
