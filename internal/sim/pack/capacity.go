package pack

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Capacity returns how many pods like one the room has a place for, without preemption and with it. cluster must be
// the model that the room was measured in. It returns false unless sums decide that, and not volumes, devices or other pods.
func (r *Room) Capacity(cluster *fit.Cluster, pod *v1.Pod) (inFreeRoom, withPreemption int, isKnown bool) {
	c := newClass(pod, r.scale, r.reachOf(pod), devices.AreAskedBy((*store.Store)(cluster.Objects()), pod))
	if c.dependence != onNothing {
		return 0, 0, false
	}
	result := cluster.Check(pod)
	if len(result.Unchecked()) > 0 {
		return 0, 0, false
	}
	for node := range result.Nodes(fit.Fits) {
		inFreeRoom += int(math.Floor(r.measured[r.positions[node.Name]].free.timesHeld(c.size)))
	}
	if ptr.Deref(pod.Spec.PreemptionPolicy, "") == v1.PreemptNever || !cluster.HasPodsBelow(c.level.priority) {
		return inFreeRoom, inFreeRoom, true
	}

	withPreemption = inFreeRoom
	for position, reclaimable := range r.reclaimableBy(cluster, c.level.priority) {
		b := r.measured[position]
		all := slices.Clone(b.free)
		all.add(reclaimable, 1)
		further := int(math.Floor(all.timesHeld(c.size)) - math.Floor(b.free.timesHeld(c.size)))
		if further > 0 && c.reach.has(b.node) && lacksOnlyRoom(result, b.name) {
			withPreemption += further
		}
	}
	return inFreeRoom, withPreemption, true
}

func lacksOnlyRoom(result *fit.Result, node string) bool {
	answer, _ := result.Node(node)
	return answer.State != fit.Unknown &&
		!slices.ContainsFunc(answer.Blockers, func(b fit.Blocker) bool { return b.Code != fit.InsufficientResource && b.Code != fit.TooManyPods })
}

// reclaimableBy returns what the pods below a priority take of each bin, by position.
func (r *Room) reclaimableBy(cluster *fit.Cluster, priority int32) map[int]size {
	if r.reclaimable[priority] == nil {
		taken := map[int]size{}
		for o := range cluster.PodsIn(metav1.NamespaceAll) {
			if position, exists := r.positions[o.Node]; exists && o.Priority < priority && !o.Nominated {
				if taken[position] == nil {
					taken[position] = r.scale.zero()
				}
				taken[position].add(r.scale.of(o.Requests()), 1)
			}
		}
		r.reclaimable[priority] = taken
	}
	return r.reclaimable[priority]
}
