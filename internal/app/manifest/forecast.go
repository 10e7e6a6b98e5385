package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Forecast is what would follow from applying some manifests.
type Forecast struct {
	// Cluster is the model with the manifests' storage and namespaces.
	Cluster *fit.Cluster
	// Pods are created at once. Those of Rollouts take the place of others.
	Pods     []*v1.Pod
	Rollouts []demand.Rollout
	// Daemons has a pod of each DaemonSet, for the nodes that may be added.
	Daemons []*v1.Pod
	Refused []Refusal
	// Notes say what had to be assumed.
	Notes []string
}

// Refusal is the pods of a workload that the API server would not create, or with [ErrUnknown], might not.
type Refusal struct {
	Key
	Count int
	Err   error
}

// forecaster makes a Forecast.
type forecaster struct {
	Forecast
	Options
	admission
	*storage
	added *Objects
	// running has the pods of the manifests' workloads that have a node, by name.
	running map[Key][]fit.Occupant
	waiting map[Key][]*v1.Pod
	count   int
}

// Options say what [Objects.Apply] should know of a cluster, beyond its model.
type Options struct {
	// Waiting has the pods that wait now. Of those that belong to the manifests'
	// workloads, the forecast has the ones that stay, or others in their place.
	Waiting []*v1.Pod
	// TemplatesAreTrimmed is set if the cluster's workloads have only the fields of the catalog, as in a snapshot.
	TemplatesAreTrimmed bool
}

// Apply forecasts the pods of o in cluster. That should have the [catalog.ForAdmission] kinds, and the namesakes of o's workloads.
func (o *Objects) Apply(cluster *fit.Cluster, options Options) (*Forecast, error) {
	f := &forecaster{Forecast: Forecast{Cluster: cluster.Clone()}, Options: options, added: o}
	for _, entry := range catalog.Used(catalog.ForAdmission) {
		for object := range o.others.All(entry.Kind) {
			f.Cluster.Set(object)
		}
	}
	f.admission = admissionIn(f.Cluster)
	f.findRunning()
	f.waiting = map[Key][]*v1.Pod{}
	for _, pod := range options.Waiting {
		f.waiting[KeyOf(pod)] = append(f.waiting[KeyOf(pod)], pod)
	}
	if len(o.workloads) > 0 && !cluster.IsComplete(fit.Pods) {
		f.notef("The running pods were not read, so all pods of the manifests count as new.")
	}
	f.storage = newStorage(f.Cluster, &o.others, f.notef)
	for _, claim := range store.Sorted[*v1.PersistentVolumeClaim](&o.others) {
		f.createClaim(claim)
	}
	for _, w := range o.workloads {
		replicas := f.replicasOf(w)
		if f.count += replicas; f.count > maxPods {
			return nil, fmt.Errorf("with %s, the manifests make more pods than the limit of %d", w, maxPods)
		}
		switch object := w.object.(type) {
		case *appsv1.Deployment:
			f.addDeployment(w, object, replicas)
		case *appsv1.StatefulSet:
			f.addStatefulSet(w, object, replicas)
		case *appsv1.DaemonSet:
			f.addDaemonSet(w, object)
		default:
			f.addInterchangeable(w, replicas)
		}
	}
	return &f.Forecast, nil
}

// KeyOf returns the workload that pod belongs to.
func KeyOf(pod *v1.Pod) Key {
	w := explain.WorkloadOf(pod)
	return Key{w.Kind, pod.Namespace, w.Name}
}

func (f *forecaster) findRunning() {
	f.running = map[Key][]fit.Occupant{}
	wanted := sets.New(f.added.Workloads()...)
	for o := range f.Cluster.PodsIn("") {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, Labels: o.Labels}}
		if o.OwnerKind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: o.OwnerKind, Name: o.OwnerName, Controller: new(true)}}
		}
		switch key := KeyOf(pod); {
		case !wanted.Has(key):
		case o.Nominated, o.Terminating:
			f.Cluster.Delete(pod)
		default:
			f.running[key] = append(f.running[key], o)
		}
	}
	for _, pods := range f.running {
		slices.SortFunc(pods, byName)
	}
}

// replicasOf returns how many pods w has at a time. It is 0 for a DaemonSet.
func (f *forecaster) replicasOf(w workload) int {
	switch object := w.object.(type) {
	case *appsv1.DaemonSet:
		return 0
	case *batchv1.Job:
		return podsOfJob(&object.Spec)
	case *batchv1.CronJob:
		if ptr.Deref(object.Spec.Suspend, false) {
			return 0
		}
		return podsOfJob(&object.Spec.JobTemplate.Spec)
	}
	// Where none is stated, applying leaves the number as it is.
	present := int32(max(1, len(f.running[w.Key])))
	if old := f.stored(w.Key); old != nil {
		present = ptr.Deref(old.replicas, 1)
	}
	replicas := ptr.Deref(w.replicas, present)
	if replicas == 0 { // An autoscaler leaves that alone.
		return 0
	}
	return int(max(replicas, f.added.minReplicas(w.Key)))
}

// stored returns the cluster's namesake of a workload that can roll out. It returns nil if
// there is none, or if that was not read, or was saved without its template.
func (f *forecaster) stored(key Key) *workload {
	if !key.CanRollOut() {
		return nil
	}
	w := workloadOf(f.objects.Get(catalog.Named(key.Kind).Kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name}))
	if w == nil || len(w.template.Spec.Containers) == 0 {
		return nil
	}
	return w
}

func podsOfJob(job *batchv1.JobSpec) int {
	if ptr.Deref(job.Suspend, false) {
		return 0
	}
	parallelism := ptr.Deref(job.Parallelism, 1)
	return int(min(parallelism, ptr.Deref(job.Completions, parallelism)))
}

// addInterchangeable is for a Pod, a ReplicaSet, a Job, or one run of a CronJob. None replaces a pod that it has.
func (f *forecaster) addInterchangeable(w workload, replicas int) {
	pod, old := w.newPod(), f.running[w.Key]
	if len(old) > 0 {
		f.notef("%s exists, so a change to its pods' spec is not planned for.", w)
	}
	count := replicas - len(old)
	f.remove(old[:max(0, -count)])
	if w.Kind == "Job" || w.Kind == "CronJob" {
		for _, key := range []string{batchv1.JobNameLabel, "job-name", batchv1.ControllerUidLabel, "controller-uid"} {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, key, w.Name)
		}
	}
	switch {
	case count <= 0 || !f.admitted(w, pod, count):
	case w.Kind == "Pod":
		f.Pods = append(f.Pods, f.copyOf(pod, w.Name))
	default:
		f.Pods = append(f.Pods, f.copiesOf(pod, w.Name+"-"+strings.ToLower(w.Kind), count)...)
	}
}

// replace plays a rollout, unless its pods have been refused.
func (f *forecaster) replace(r demand.Rollout) {
	if len(r.New) > 0 || r.MinAvailable <= 0 {
		f.Rollouts = append(f.Rollouts, r)
	}
}

func (f *forecaster) remove(pods []fit.Occupant) {
	if len(pods) > 0 {
		f.replace(demand.Rollout{Old: namesOf(pods)})
	}
}

// admitted admits the pod that stands for some of w's, or records that they are refused.
func (f *forecaster) admitted(w workload, pod *v1.Pod, count int) bool {
	err := f.admit(pod)
	if err != nil && count > 0 {
		f.Refused = append(f.Refused, Refusal{w.Key, count, err})
	}
	return err == nil
}

// copiesOf names the pods so that no real one is their namesake.
func (f *forecaster) copiesOf(pod *v1.Pod, prefix string, count int) (pods []*v1.Pod) {
	for i := range count {
		pods = append(pods, f.copyOf(pod, fmt.Sprintf("%s-#%d", prefix, i+1)))
	}
	return pods
}

// copyOf shares pod's spec, and creates the claims of its ephemeral volumes.
func (f *forecaster) copyOf(pod *v1.Pod, name string) *v1.Pod {
	copied := *pod
	copied.Name, copied.UID = name, types.UID("planned-"+name)
	f.createEphemeralClaims(&copied)
	return &copied
}

// notef says a thing once.
func (f *forecaster) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

func byName(a, b fit.Occupant) int { return cmp.Compare(a.Name, b.Name) }

func namesOf(pods []fit.Occupant) (names []types.NamespacedName) {
	for _, o := range pods {
		names = append(names, o.NamespacedName)
	}
	return names
}
