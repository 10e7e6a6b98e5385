package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// MaxPods bounds the pods of a forecast. It is as many as Kubernetes supports in a cluster.
const MaxPods = 150_000

// Change is something that is done to a cluster.
type Change struct {
	// Applied is as by "kubectl apply": workloads, what admission reads, storage, DRA's claims and classes, namespaces and
	// HorizontalPodAutoscalers. A claim or a volume that exists stays as it is, as does an object that would change in an
	// immutable field. The objects are not modified.
	Applied []catalog.Object
	// TemplatesAreTrimmed is set if stored workloads lack fields that those of Applied have, as in a snapshot.
	TemplatesAreTrimmed bool
	// Set has nodes, claims and the like that replace their namesakes.
	Set []runtime.Object
	// Deleted are pods that go. Evicted ones do too, and their nodes take no replacement, as in a drain.
	Deleted, Evicted []types.NamespacedName
	// Replaced are pods that wait, as they would be made again. It is for workloads that have no stored template.
	Replaced []*v1.Pod
	// Scaled gives workloads a number of replicas, and Restarted has their pods rolled. Each must be stored or applied.
	Scaled    map[workload.Key]int
	Restarted []workload.Key
	// RaisesQuotas lets all workloads exceed the quotas, for [Result.Raises].
	RaisesQuotas bool
}

// Forecast is what the controllers and admission make of a [Change].
type Forecast struct {
	// Cluster is the model with the change made, and the claims of the new pods.
	Cluster *fit.Cluster
	// Pods ask for a node at once, and those of Rollouts in turn. Among them are the
	// pods that wait already, of the workloads that were played.
	Pods     []*v1.Pod
	Rollouts []pack.Rollout
	// Daemons has a pod of each DaemonSet that was applied, for the nodes that may be added.
	Daemons []*v1.Pod
	Refused []Refusal
	// Notes say what had to be assumed.
	Notes []string

	subjects []*subject
	objects  *store.Store
	// changedNodes have lost a pod, or were replaced.
	changedNodes []string
	raises       []admission.Raise
}

// Refusal is the pods of a workload that the API server would not create, or with [admission.ErrUnknown], might not.
type Refusal struct {
	workload.Key
	Count int
	Err   error
}

// Objects returns the workloads and what admission reads, as they would be stored. The quotas are left out, since their status would be stale.
func (f *Forecast) Objects() *store.Store {
	objects := f.objects.Draft()
	objects.Forget(catalog.ResourceQuotas)
	for _, s := range f.subjects {
		if s.object == nil || s.Kind == workload.Pod {
			continue
		}
		object := s.object.DeepCopyObject()
		if replicas := workload.Replicas(object); replicas != nil {
			*replicas = new(int32(s.wanted))
		}
		objects.Set(object)
	}
	return objects
}

// forecaster makes a Forecast.
type forecaster struct {
	Forecast
	world  *World
	change Change
	// server has the objects of the change too.
	server  *admission.Server
	storage *storage
	ledger  *admission.Ledger
	// gone has the pods that the change deletes or evicts.
	gone sets.Set[types.NamespacedName]
	// quotaRoles says for which workloads the quotas do not simply hold.
	quotaRoles map[workload.Key]quotaRole
	sequences  []*sequence
	// creations has what it takes to make each new pod, where that may be refused.
	creations map[*v1.Pod]creation
	pods      int
}

// Forecast plays the workloads that a change applies, and those of which it removes a pod.
// It fails if they want more than [MaxPods].
func (w *World) Forecast(change Change) (*Forecast, error) {
	f, err := w.forecast(change, nil, nil)
	if err != nil {
		return nil, err
	}
	return &f.Forecast, nil
}

// forecast plays some further workloads first.
func (w *World) forecast(change Change, watched []workload.Key, roles map[workload.Key]quotaRole) (*forecaster, error) {
	f := &forecaster{
		Forecast:   Forecast{Cluster: w.cluster.Clone()},
		world:      w,
		change:     change,
		gone:       sets.New(slices.Concat(change.Deleted, change.Evicted)...),
		quotaRoles: roles,
		creations:  map[*v1.Pod]creation{},
	}
	keys := slices.Concat(watched, f.removePods())
	applied := map[workload.Key]catalog.Object{}
	for _, object := range change.Applied {
		if workload.Template(object) != nil {
			keys = append(keys, KeyOfObject(object))
			applied[KeyOfObject(object)] = object
		}
	}
	keys = slices.Concat(keys, slices.SortedFunc(maps.Keys(change.Scaled), workload.Key.Compare), change.Restarted)
	f.setObjects()

	played := sets.New[workload.Key]()
	for _, key := range keys {
		if played.Has(key) {
			continue
		}
		played.Insert(key)
		s := f.newSubject(key, applied[key])
		if f.pods += s.wanted; f.pods > MaxPods {
			return nil, fmt.Errorf("with %s, there would be more pods than the limit of %d", key, MaxPods)
		}
		f.subjects = append(f.subjects, s)
		f.play(s)
	}
	f.admitSequences()
	return f, nil
}

func (f *Forecast) podsToPlace() int {
	count := len(f.Pods)
	for _, r := range f.Rollouts {
		count += len(r.New)
	}
	return count
}

// scales returns the replicas of the workloads that were played, and that have a scale.
func (f *Forecast) scales() map[workload.Key]int {
	scales := map[workload.Key]int{}
	for _, s := range f.subjects {
		if workload.Replicas(s.object) != nil {
			scales[s.Key] = s.wanted
		}
	}
	return scales
}

// KeyOfObject returns the key of an object of the catalog.
func KeyOfObject(object catalog.Object) workload.Key {
	entry, _ := catalog.Of(object)
	return workload.Key{Kind: entry.Name(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// removePods returns the workloads that lose a running pod.
func (f *forecaster) removePods() (losers []workload.Key) {
	for _, name := range slices.Concat(f.change.Deleted, f.change.Evicted) {
		if o, takesRoom := f.Cluster.Pod(name); takesRoom {
			f.removeAtOnce(o)
			if !o.Terminating {
				losers = append(losers, KeyOf(o))
			}
		}
	}
	return losers
}

func (f *forecaster) removeAtOnce(o fit.Occupant) {
	f.Cluster.Evict(o.NamespacedName)
	f.changedNodes = append(f.changedNodes, o.Node)
}

// setObjects makes all of the change but that to workloads and pods.
func (f *forecaster) setObjects() {
	for _, object := range f.change.Set {
		f.Cluster.Set(object)
		if node, isNode := object.(*v1.Node); isNode {
			f.changedNodes = append(f.changedNodes, node.Name)
		}
	}
	f.objects, f.server = f.world.objects, f.world.server()
	others := slices.DeleteFunc(slices.Clone(f.change.Applied), func(o catalog.Object) bool { return workload.Template(o) != nil })
	if len(others) > 0 {
		f.objects = f.objects.Draft()
		for _, object := range others {
			f.apply(object)
		}
		f.server = admission.NewServer(f.objects, f.world.traits())
	}
	f.ledger = f.server.NewLedger(f.world.chargesIn)
	f.storage = newStorage(f.Cluster, f.notef)
	for _, object := range others {
		if claim, isClaim := object.(*v1.PersistentVolumeClaim); isClaim {
			f.applyClaim(claim)
		}
	}
}

// apply is for an object that is neither a workload nor a claim.
func (f *forecaster) apply(object catalog.Object) {
	if f.isRefusedUpdate(object) {
		return
	}
	switch o := object.DeepCopyObject().(type) {
	case *v1.PersistentVolumeClaim:
	case *v1.PersistentVolume:
		if f.Cluster.Objects().Get(fit.PersistentVolumes, "", o.Name) == nil {
			o.Status.Phase = v1.VolumeAvailable
			f.Cluster.Set(o)
		}
	case *resourcev1.ResourceClaim:
		if f.Cluster.Objects().Get(fit.ResourceClaims, o.Namespace, o.Name) == nil {
			o.Status = resourcev1.ResourceClaimStatus{}
			f.Cluster.Set(o)
			f.objects.Set(o)
		}
	case *resourcev1.ResourceClaimTemplate, *resourcev1.DeviceClass:
		f.Cluster.Set(o)
		f.objects.Set(o)
	case *storagev1.StorageClass, *storagev1.CSIDriver:
		f.Cluster.Set(o)
	case *v1.Namespace:
		if old, exists := store.Get[*v1.Namespace](f.objects, "", o.Name); exists {
			o.Annotations = labels.Merge(old.Annotations, o.Annotations)
		}
		metav1.SetMetaDataLabel(&o.ObjectMeta, v1.LabelMetadataName, o.Name)
		f.Cluster.Set(o)
		f.objects.Set(o)
	case *v1.ResourceQuota:
		o.Status = v1.ResourceQuotaStatus{}
		if old, exists := store.Get[*v1.ResourceQuota](f.objects, o.Namespace, o.Name); exists {
			o.Status = old.Status
		}
		f.objects.Set(o)
	default:
		f.objects.Set(o)
	}
}

// applyClaim leaves out a claim that is refused, and says so.
func (f *forecaster) applyClaim(given *v1.PersistentVolumeClaim) {
	claim, isNew := f.storage.prepare(given)
	if !isNew {
		return
	}
	charge := admission.ClaimCharge(claim)
	if err := cmp.Or(f.server.AdmitClaim(claim), f.ledger.Check(charge)); err != nil {
		f.Refused = append(f.Refused, Refusal{Key: KeyOfObject(claim), Count: 1, Err: err})
		return
	}
	f.ledger.Take(charge)
	f.storage.create(claim)
}

// play has a subject's controller lay out its sequences.
func (f *forecaster) play(s *subject) {
	if s.stored == nil && s.object != nil && s.Kind != workload.Pod && len(s.running) == 0 {
		s.refusal = f.createObject(s, catalog.Named(s.Kind).Kind)
	}
	f.noteDeviceQuota(s)
	switch object := s.object.(type) {
	case *appsv1.Deployment:
		f.playDeployment(s, object)
	case *appsv1.StatefulSet:
		f.playStatefulSet(s, object)
	case *appsv1.DaemonSet:
		f.playDaemonSet(s, object)
	default:
		f.playInterchangeable(s)
	}
}

// notef says a thing once.
func (f *forecaster) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}
