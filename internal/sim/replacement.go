package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// successor is what becomes of a running pod that goes.
type successor struct {
	// old is that pod, or nil if the model does not keep its spec.
	old *v1.Pod
	// prototype is the pod that its controller makes next, after admission. It is nil if there is none, or if that is not known.
	prototype *v1.Pod
	// refusal is why admission would refuse the prototype, quotas aside.
	refusal error
	// isAssumed is set if the controller is not known, so that the pod is taken to come back as it is.
	isAssumed bool
	// isOfMany is set if it is that of all the pods of a lineage.
	isOfMany bool
	// set is the StatefulSet whose template the prototype is of, if any.
	set *appsv1.StatefulSet
}

// successors works them out for one API server, and once for the pods that are alike.
type successors struct {
	world  *World
	server *admission.Server
	known  map[lineage]*successor
	latest map[workload.Key]revision
}

// lineage is equal for the pods of a workload that have the same successor.
type lineage struct {
	workload.Key
	labels      string
	cpu, memory int64
}

func newSuccessors(w *World, server *admission.Server) *successors {
	return &successors{world: w, server: server, known: map[lineage]*successor{}, latest: map[workload.Key]revision{}}
}

func (s *successors) of(o fit.Occupant) *successor {
	key := KeyOf(o)
	stored := s.world.Stored(key)
	set, _ := stored.(*appsv1.StatefulSet)
	switch {
	case key.Kind == workload.Pod:
		return &successor{old: o.Pod()}
	case stored == nil:
		next := s.asItIs(o)
		next.isAssumed = workload.Revision(o.Labels) != newRevision
		return next
	case set != nil && s.keepsRevision(o, set): // It has claims of its own.
		if next := s.asItIs(o); next.prototype != nil {
			return next
		}
	}
	requests := o.Requests()
	id := lineage{key, workload.Revision(o.Labels), requests.Cpu().MilliValue(), requests.Memory().Value()}
	if set == nil {
		id.labels = labels.Set(o.Labels).String()
	}
	if s.known[id] == nil {
		next := s.fromTemplate(o, stored)
		next.prototype.Name, next.isOfMany = key.Name+"-#next", true
		s.known[id] = next
	}
	return s.known[id]
}

func (s *successors) latestOf(key workload.Key) revision {
	if _, isKnown := s.latest[key]; !isKnown {
		s.latest[key] = latestRevision(s.world.Stored(key), s.world.Occupants(key), s.world.waiting[key])
	}
	return s.latest[key]
}

// keepsRevision reports whether a pod is made again from a template that is not the stored one.
func (s *successors) keepsRevision(o fit.Occupant, stored catalog.Object) bool {
	if workload.Revision(o.Labels) == newRevision { // A change has made it.
		return true
	}
	switch object := stored.(type) {
	case *appsv1.Deployment: // Its own ReplicaSet makes it.
		return !s.latestOf(KeyOf(o)).has(o.Labels)
	case *appsv1.StatefulSet:
		update := cmp.Or(object.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
		ordinal, _ := ordinalOf(object, o.Name)
		return ordinal-firstOrdinal(object) < int(ptr.Deref(update.Partition, 0)) && !s.latestOf(KeyOf(o)).has(o.Labels)
	default:
		return false
	}
}

func (s *successors) asItIs(o fit.Occupant) *successor {
	next := &successor{old: o.Pod(), prototype: o.Pod()}
	if next.prototype != nil {
		next.refusal = s.server.AdmitPod(next.prototype)
	}
	return next
}

func (s *successors) fromTemplate(o fit.Occupant, stored catalog.Object) *successor {
	key, old, hash := KeyOf(o), o.Pod(), workload.Revision(o.Labels)
	if old != nil && s.keepsRevision(o, stored) {
		return s.asItIs(o)
	}
	isOfTemplate := old != nil && s.latestOf(key).has(o.Labels)
	if old != nil && !isOfTemplate {
		hash = s.latestOf(key).hash
	}
	next := &successor{old: old, prototype: newPod(key, stored, hash)}
	next.set, _ = stored.(*appsv1.StatefulSet)
	next.refusal = s.server.AdmitPod(next.prototype)
	if isOfTemplate {
		template := &workload.Template(stored).Spec
		inherit(&next.prototype.Spec, &sampleFrom(o, template).Spec, next.prototype.Spec.DeepCopy(), template)
	} else {
		keepInjectedRequests(next.prototype, o.Requests())
	}
	if next.set == nil {
		next.prototype.Labels = labels.Merge(o.Labels, next.prototype.Labels)
	}
	next.prototype.Spec.Priority = cmp.Or(next.prototype.Spec.Priority, &o.Priority)
	return next
}

// sampleFrom returns a running pod to inherit from, or nil if the model does not keep its spec. A request that is under the
// template's is raised to that, since a new pod does not get the effect of a resize, unless a VerticalPodAutoscaler sets it.
func sampleFrom(o fit.Occupant, template *v1.PodSpec) *v1.Pod {
	pod := o.Pod()
	if pod == nil || pod.Annotations[workload.VerticalScalerAnnotation] != "" {
		return pod
	}
	for _, stated := range workload.Containers(template) {
		c := workload.Container(&pod.Spec, stated.Name)
		for name, written := range stated.Resources.Requests {
			if c != nil && c.Resources.Requests != nil && written.Cmp(c.Resources.Requests[name]) > 0 {
				c.Resources.Requests[name] = written
			}
		}
	}
	return pod
}

// keepInjectedRequests has a pod ask for no less than an earlier one did, since a webhook may have added a sidecar to that.
func keepInjectedRequests(pod *v1.Pod, earlier v1.ResourceList) {
	stated, overhead := needs.Requests(pod), v1.ResourceList{}
	maps.Copy(overhead, pod.Spec.Overhead)
	for name, amount := range earlier {
		if more := units.Minus(amount, stated[name]); name != v1.ResourcePods && more.Sign() > 0 {
			overhead[name] = units.Plus(overhead[name], more)
		}
	}
	pod.Spec.Overhead = overhead
}

func firstOrdinal(set *appsv1.StatefulSet) int {
	return int(cmp.Or(set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start)
}

func ordinalOf(set *appsv1.StatefulSet, pod string) (ordinal int, isMember bool) {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod, set.Name+"-"))
	return ordinal, err == nil
}

// replacementOf returns the pod that takes the place of another, and creates its claims. The successor must have a prototype.
func (f *forecaster) replacementOf(o fit.Occupant, next *successor) *v1.Pod {
	if next.set != nil {
		if ordinal, isMember := ordinalOf(next.set, o.Name); isMember {
			pod := f.memberOf(next.set, next.prototype, ordinal)
			pod.Labels = labels.Merge(o.Labels, pod.Labels)
			return pod
		}
	}
	name := o.Name + "-#again"
	if o.OwnerKind == workload.StatefulSet {
		name = o.Name
	}
	pod := f.copyOf(next.prototype, name)
	if o.OwnerKind == workload.DaemonSet {
		pinTo(&pod.Spec, o.Node)
	}
	return pod
}

// isShareable reports whether the prototype itself can stand for the replacement of o, which then has nothing of its own.
func (next *successor) isShareable(o fit.Occupant) bool {
	spec := &next.prototype.Spec
	hasOwnClaims := len(spec.ResourceClaims) > 0 || needs.HasExtendedResource(next.prototype) ||
		slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil })
	return next.isOfMany && o.OwnerKind != workload.StatefulSet && !o.IsPerNode() && !hasOwnClaims
}

// KnowsReplacement reports whether it is known what becomes of a pod that is preempted: it has no controller, or that was read.
func (w *World) KnowsReplacement(victim fit.Occupant) bool {
	return victim.OwnerKind == "" || w.Stored(KeyOf(victim)) != nil
}

// Replacement is a [pack.Replacer]. The pod comes from today's template, and takes over the victim's share of any quota.
func (w *World) Replacement(victim fit.Occupant, cluster *fit.Cluster) *v1.Pod {
	next := w.successors().of(victim)
	if next.prototype == nil || (next.refusal != nil && !errors.Is(next.refusal, admission.ErrUnknown)) {
		return nil
	}
	return w.podMaker(w.server(), cluster).replacementOf(victim, next)
}

// podMaker returns a forecaster that only makes pods, whose claims it creates in cluster.
func (w *World) podMaker(server *admission.Server, cluster *fit.Cluster) *forecaster {
	f := &forecaster{world: w, server: server, creations: map[*v1.Pod]creation{}}
	f.storage = newStorage(cluster, f.notef)
	return f
}
