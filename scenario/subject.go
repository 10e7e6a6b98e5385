package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// Where replicas have to be placed one by one to count them, all workloads share roomWork, and each gets from minCounted to maxCounted.
const roomWork, minCounted, maxCounted = 100_000, 50, 1000

// subject is a workload that is checked.
type subject struct {
	workload.Key
	// stored is nil if its template is not known.
	stored catalog.Object
	skips  sets.Set[Check]
	// room is zero unless it has replicas.
	replicas int
	room     sim.Headroom
}

// hasFreeRoomFor reports whether some more replicas are sure to get a place, and to take it from no other pod.
func (s *subject) hasFreeRoomFor(replicas int) bool {
	return s.room.IsInAnyOrder && s.room.More-s.room.Preempting >= replicas
}

// selectWorkloads takes those that have a running pod, and those of the manifests.
func (c *checker) selectWorkloads(options CheckOptions, applied []catalog.Object) {
	samples, pods := map[workload.Key]*v1.Pod{}, 0
	for o := range c.world.Cluster().PodsIn(metav1.NamespaceAll) {
		pods++
		key := sim.KeyOf(o)
		if earlier := samples[key]; o.Terminating || key.Kind == "Node" || (earlier != nil && earlier.Name < o.Name) {
			continue
		}
		if samples[key] = o.Pod(); samples[key] == nil {
			c.gaps.needSpecs()
			samples[key] = &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, Labels: o.Labels}}
		}
	}
	c.runs = max(minCheckRuns, runsWithin(checkWork, pods))
	appliedObjects := map[workload.Key]catalog.Object{}
	for _, object := range applied {
		if key := sim.KeyOfObject(object); workload.Template(object) != nil {
			appliedObjects[key], samples[key] = object, sim.SampleOf(object)
		}
	}

	selection := podset.Selection{Namespace: options.Namespace, Labels: options.Selector, SchedulerName: options.SchedulerName}
	if len(applied) > 0 {
		selection.Namespace = metav1.NamespaceAll
	}
	c.subjects = map[workload.Key]*subject{}
	var assumed []string
	for _, key := range slices.SortedFunc(maps.Keys(samples), workload.Key.Compare) {
		pod := samples[key]
		if !selection.Has(pod) || (len(applied) > 0 && !slices.ContainsFunc(applied, func(o catalog.Object) bool { return isAbout(o, key, pod) })) {
			continue
		}
		s := &subject{Key: key, stored: c.world.Stored(key), skips: sets.New[Check]()}
		c.subjects[key] = s
		c.readSkips(s, pod)
		if object := cmp.Or(appliedObjects[key], s.stored); object != nil {
			c.readSkips(s, object)
			c.readSkips(s, workload.Template(object))
		}
		c.gaps.needToReplace(c.world, key)
		if s.stored == nil && key.Kind != workload.Pod && !isUnread(c.world, key) {
			assumed = append(assumed, key.String())
		}
	}
	c.report.Workloads = len(c.subjects)
	if len(assumed) > 0 {
		c.report.Assumed = append(c.report.Assumed, describeAssumed(assumed))
	}
}

// isAbout reports whether an object is a workload, or scales or protects it.
func isAbout(object catalog.Object, key workload.Key, pod *v1.Pod) bool {
	switch o := object.(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		return targetOf(o) == key
	case *policyv1.PodDisruptionBudget:
		selector, err := metav1.LabelSelectorAsSelector(o.Spec.Selector)
		return err == nil && o.Namespace == key.Namespace && selector.Matches(labels.Set(pod.Labels))
	default:
		return sim.KeyOfObject(object) == key
	}
}

func targetOf(scaler *autoscalingv2.HorizontalPodAutoscaler) workload.Key {
	return workload.Key{Kind: scaler.Spec.ScaleTargetRef.Kind, Namespace: scaler.Namespace, Name: scaler.Spec.ScaleTargetRef.Name}
}

// ParseCheck returns the check that has a name, in any case.
func ParseCheck(name string) (_ Check, exists bool) {
	for _, check := range Checks() {
		if strings.EqualFold(string(check), strings.TrimSpace(name)) {
			return check, true
		}
	}
	return "", false
}

func (c *checker) readSkips(s *subject, annotated metav1.Object) {
	for name := range strings.SplitSeq(annotated.GetAnnotations()[workload.SkipChecksAnnotation], ",") {
		note := fmt.Sprintf("Warning: %s in %s skips %q, which is no check.", s.Key, s.Namespace, strings.TrimSpace(name))
		if check, exists := ParseCheck(name); exists {
			s.skips.Insert(check)
		} else if strings.TrimSpace(name) != "" && !slices.Contains(c.report.Assumed, note) {
			c.report.Assumed = append(c.report.Assumed, note)
		}
	}
}

// inOrder returns the subjects that have not accepted the risk of a check.
func (c *checker) inOrder(check Check) (subjects []*subject) {
	for _, key := range slices.SortedFunc(maps.Keys(c.subjects), workload.Key.Compare) {
		if s := c.subjects[key]; !s.skips.Has(check) {
			subjects = append(subjects, s)
		}
	}
	return subjects
}

// measureRoom leaves out what is not known, which is all of it if some running pods were not read.
func (c *checker) measureRoom() {
	scalable := slices.DeleteFunc(c.inOrder(""), func(s *subject) bool { return workload.Replicas(s.stored) == nil })
	most := min(maxCounted, max(minCounted, roomWork/max(1, len(scalable))))
	for _, s := range scalable {
		if c.ctx.Err() != nil {
			return
		}
		s.replicas, s.room = int(ptr.Deref(*workload.Replicas(s.stored), 1)), c.world.Headroom(s.Key, most)
		if !s.room.IsUnknown && !c.lacksPods {
			c.report.Room = append(c.report.Room, Room{workloadAt(s.Key), s.replicas, s.room.More, s.room.Preempting, s.room.IsLowerBound})
		}
	}
	slices.SortStableFunc(c.report.Room, func(a, b Room) int { return (a.More - a.Preempting) - (b.More - b.Preempting) })
}
