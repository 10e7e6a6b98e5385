package sim

import (
	"errors"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// Headroom is how many more replicas of a workload would run with no new node.
type Headroom struct {
	// More counts those of Preempting too, which get their place from pods of a lower priority.
	More, Preempting int
	// IsLowerBound is set if the counting was stopped.
	IsLowerBound bool
	// IsUnknown is set if the next pod may have a place for all that is known.
	IsUnknown bool
	// IsInAnyOrder is set if the count holds wherever each pod goes, and whichever other pods of the workload run.
	IsInAnyOrder bool
}

// Headroom is for a stored workload that has replicas. Where it has to place them one by one, it stops at most.
func (w *World) Headroom(key workload.Key, most int) Headroom {
	replicas := int(ptr.Deref(*workload.Replicas(w.Stored(key)), 1))
	if room, isKnown := w.headroomBySums(key, replicas); isKnown {
		return room
	}
	most = min(most, MaxPods-replicas)
	f, err := w.forecast(Change{Scaled: map[workload.Key]int{key: replicas + most}}, nil, nil)
	if err != nil {
		return Headroom{IsUnknown: true}
	}
	more := func(request pack.Request) (int, *pack.Packing) {
		request.Cluster, request.Changed, request.Pods, request.Rollouts = f.Cluster, f.changedNodes, f.Pods, f.Rollouts
		packing := w.room().Pack(request)
		return max(0, f.subjects[0].kept+len(packing.Placed)-replicas), packing
	}
	free, packing := more(pack.Request{})
	room := Headroom{More: free}
	if left := packing.Leftover; len(left) > 0 && w.cluster.HasPodsBelow(ptr.Deref(left[0].First.Spec.Priority, 0)) {
		room.More, packing = more(pack.Request{Replace: pack.NoReplacement})
		room.Preempting = max(0, room.More-free)
	}
	room.IsLowerBound = room.More == most
	room.IsUnknown = f.subjects[0].isInDoubt || hasUncheckedPod(packing, key) ||
		slices.ContainsFunc(f.Refused, func(r Refusal) bool { return errors.Is(r.Err, admission.ErrUnknown) })
	return room
}

// headroomBySums is for a workload whose pods all run, at the latest revision, and need nothing but room.
func (w *World) headroomBySums(key workload.Key, replicas int) (_ Headroom, isKnown bool) {
	running, stored := w.Occupants(key), w.Stored(key)
	isSettled := func(o fit.Occupant) bool { return isMovable(o) && w.successors().latestOf(key).has(o.Labels) }
	if len(running) == 0 || len(running) != replicas || workload.UsesClaims(stored) || slices.ContainsFunc(running, func(o fit.Occupant) bool { return !isSettled(o) }) {
		return Headroom{}, false
	}
	next := w.successors().of(running[0])
	if next.refusal != nil {
		return Headroom{}, false
	}
	free, all, isKnown := w.room().Capacity(w.cluster, next.prototype)
	allowed := w.server().NewLedger(w.chargesIn).Allows(admission.PodCharge(next.prototype))
	free, all = min(free, allowed), min(all, allowed)
	return Headroom{More: all, Preempting: all - free, IsInAnyOrder: true}, isKnown
}
