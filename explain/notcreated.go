package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// NotCreated is the state of a [Group] that has no pods, because the API server refuses to create them, or Kueue holds their workload.
const NotCreated conditions.State = "NotCreated"

// refusalLife is how long a FailedCreate Event is taken to hold. A controller that
// still fails tries again within 1000 seconds.
const refusalLife = 20 * time.Minute

// refusal is a workload whose pods are refused, and the object whose controller tries to make them.
type refusal struct {
	Group
	creator workload.Key
}

// findRefusals returns one for each workload. They have not been explained yet.
func findRefusals(s *clusterView) (refusals []refusal) {
	keys := s.related.workloadsShortOfPods()
	for key := range s.related.events {
		if s.related.statusOf(key.namespace, Workload{key.kind, key.name}) == nil && !s.related.isMissing(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b objectKey) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
	})
	position := map[workload.Key]int{}
	for _, key := range keys {
		g, refused := refusedGroup(s, key)
		if !refused {
			continue
		}
		top := g.Workload.in(g.Namespace)
		if i, seen := position[top]; seen {
			refusals[i].Missing += g.Missing
			continue
		}
		position[top] = len(refusals)
		refusals = append(refusals, refusal{g, Workload{key.kind, key.name}.in(key.namespace)})
	}
	return refusals
}

func refusedGroup(s *clusterView, key objectKey) (Group, bool) {
	w := Workload{key.kind, key.name}
	status := s.related.statusOf(key.namespace, w)
	isKnown := status != nil
	if !isKnown {
		status = &workloadStatus{missing: 1}
	}
	if key.kind == replicaSet {
		// A Deployment has the condition of its ReplicaSets, so those count only if it was not read.
		if dash := strings.LastIndex(key.name, "-"); !isKnown && dash > 0 && s.related.statusOf(key.namespace, Workload{deployment, key.name[:dash]}) != nil {
			return Group{}, false
		}
		if status.owner.Kind == deployment {
			w = status.owner
		}
		if w.Kind == deployment && s.related.statusOf(key.namespace, w) != nil {
			return Group{}, false
		}
	}
	last := status.refusal
	if hasCondition := key.kind == deployment || key.kind == replicaSet; !hasCondition || !isKnown {
		last = currentRefusal(s, key, status)
	}
	if last == nil || status.missing == 0 {
		return Group{}, false
	}
	g := Group{
		Namespace: key.namespace, Workload: s.related.topOf(key.namespace, w, last.first), State: NotCreated, Since: last.first,
		Message: last.message, Missing: int(status.missing), Requests: v1.ResourceList{}, NewNodeHelps: No,
		Template: &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.namespace, Labels: status.labels}, Spec: v1.PodSpec{SchedulerName: status.scheduler}},
		Fit:      &Fit{State: fit.Unknown, Unchecked: []string{"everything, as the pods do not exist"}, Nodes: []fit.NodeResult{}},
	}
	if stored := s.world.Stored(Workload{key.kind, key.name}.in(key.namespace)); stored != nil {
		g.Template = sim.SampleOf(stored)
	}
	if !isKnown {
		g.Findings = []string{fmt.Sprintf("this is from an Event of %s; the %s itself was not read", units.ClockTime(last.last), key.kind)}
	}
	return g, true
}

// currentRefusal returns the latest FailedCreate Event, unless it is old, or a pod was made after it.
func currentRefusal(s *clusterView, key objectKey, status *workloadStatus) *event {
	if status.missing == 0 {
		return nil
	}
	events := s.related.eventsAbout(key.kind, &metav1.ObjectMeta{Namespace: key.namespace, Name: key.name, UID: status.uid})
	last := latest(events, failedCreate)
	if last == nil || s.clock.hasPassed(refusalLife, last.last) {
		return nil
	}
	if s.isOvertaken(key, last) {
		return nil
	}
	for _, pod := range s.waiting {
		if pod.Namespace == key.namespace && WorkloadOf(pod) == (Workload{key.kind, key.name}) && pod.CreationTimestamp.After(last.last) {
			return nil
		}
	}
	for _, e := range events { // Each try may have an Event of its own.
		if e.first.Before(last.first) {
			last.first = e.first
		}
	}
	return last
}

var theMemberPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\bpod (\S+-(\d+)) in StatefulSet `) })

// isOvertaken reports whether what a FailedCreate Event tells of has been made since, or is no longer wanted.
func (view *clusterView) isOvertaken(key objectKey, failure *event) bool {
	switch o := view.related.get(key).(type) {
	case *batchv1.CronJob:
		lastRun := cmp.Or(o.Status.LastScheduleTime, &metav1.Time{})
		return ptr.Deref(o.Spec.Suspend, false) || !lastRun.Time.Before(failure.last.Truncate(time.Minute))
	case *appsv1.StatefulSet:
		match := theMemberPattern().FindStringSubmatch(failure.message)
		if match == nil {
			return false
		}
		_, runs := view.cluster.Pod(types.NamespacedName{Namespace: key.namespace, Name: match[1]})
		ordinal, _ := strconv.Atoi(match[2])
		position := int32(ordinal) - cmp.Or(o.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start
		// Where the running pods were not read, those of an ordered set are taken to be its first ones.
		isCounted := !view.knows(fit.Pods) && o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && position < o.Status.Replicas &&
			o.Status.CurrentRevision == o.Status.UpdateRevision
		return runs || isCounted || position >= ptr.Deref(o.Spec.Replicas, 1)
	default:
		return false
	}
}
