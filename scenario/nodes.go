package scenario

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// maxGrowths bounds how often further nodes are added because some run has left a pod without a place.
const maxGrowths = 12

// Addition is some new nodes of one kind.
type Addition struct {
	// Kind has no nodes for some that are coming, if it is not known what those will be like.
	Kind fit.NodeKind
	// Supplier names the NodePool or the node group that makes them, for people. It is "" if none is known to.
	Supplier string
	// Spare is how many of Count the tightest packing does not need. They allow for the scheduler's other choices.
	Count, Spare int
	// Pods counts those that the tightest packing puts on them, which may include pods that wait already.
	Pods map[Workload]int
}

// addNodes finds the nodes with which no run leaves a pod without a place, as far as nodes can do that.
// They are enough for the evictions that are blocked too. It counts on those that are coming, and adds none that an autoscaler cannot.
func (s *Simulator) addNodes(ctx context.Context, r *rehearsal, outcome *Outcome) {
	kinds, coming := s.kindsFor(r), slices.DeleteFunc(s.fleet().Coming(), func(a fleet.Arrival) bool { return len(a.Kind.Nodes) == 0 })
	var arrivals []int
	run := func(options sim.RunOptions) *sim.Result {
		for _, a := range coming {
			options.Arrivals = append(options.Arrivals, a.Kind)
		}
		counts := make([]int, len(kinds))
		for _, position := range arrivals {
			options.Arrivals = append(options.Arrivals, kinds[position])
			counts[position]++
		}
		options.Limits = s.fleet().Growth(options.Kinds, fleet.Additions(kinds, counts))
		return r.prepare().Run(options)
	}
	grow := func(seed uint64, isForced bool) (hasGrown bool) {
		added := run(sim.RunOptions{Seed: seed, IsForced: isForced, Kinds: kinds}).Added
		arrivals = append(arrivals, added...)
		if len(added) == 0 || len(r.scenario.Rivals) == 0 {
			return len(added) > 0
		}
		// The pods that wait already take such nodes first, so there must be enough for them too.
		used := slices.Compact(slices.Sorted(slices.Values(arrivals)))
		options := sim.RunOptions{IsForced: true, GrowsForRivals: true}
		for _, position := range used {
			options.Kinds = append(options.Kinds, kinds[position])
		}
		for _, i := range run(options).Added {
			arrivals = append(arrivals, used[i])
		}
		return true
	}

	grow(0, true)
	needed := len(arrivals)
	for seed, calm, growths := uint64(1), 0, 0; calm < r.runs && growths < maxGrowths && ctx.Err() == nil; seed++ {
		calm++
		if grow(seed, seed%5 == 0) {
			calm = 0
			growths++
		}
	}

	tightest := run(sim.RunOptions{IsForced: true})
	for i := range outcome.Shortages {
		shortage := &outcome.Shortages[i]
		switch left := tightest.Shortfalls[shortage.key()]; {
		case r.short[shortage.key()].Cause != sim.NoPlace:
		case left == nil:
			shortage.DespiteNewNodes = 0
		default:
			shortage.DespiteNewNodes = min(left.Count, shortage.Count)
		}
	}
	pods, batches := tightest.OnArrivals(), fleet.Batches(s.fleet().Coming())
	for i, a := range coming {
		batch := &outcome.Coming[slices.IndexFunc(batches, a.IsIn)]
		for key, count := range pods[i] {
			batch.Pods[workloadAt(key)] += count
		}
	}
	outcome.Add = additionsOf(kinds, arrivals, needed, pods[len(coming):])
	for i, addition := range outcome.Add {
		outcome.Add[i].Supplier = s.fleet().Supplier(addition.Kind)
	}
}

// coming returns the nodes that are on their way, with no pods.
func (s *Simulator) coming() (additions []Addition) {
	for _, b := range fleet.Batches(s.fleet().Coming()) {
		additions = append(additions, Addition{Kind: b.Kind, Supplier: b.Supplier, Count: b.Count, Pods: map[Workload]int{}})
	}
	return additions
}

// additionsOf takes the position in kinds of each new node, and the pods on each. Those from needed on are spare.
func additionsOf(kinds []fit.NodeKind, arrivals []int, needed int, podsOn []map[workload.Key]int) []Addition {
	additions := make([]Addition, len(kinds))
	for i, pods := range podsOn {
		addition := &additions[arrivals[i]]
		if addition.Count == 0 {
			addition.Kind, addition.Pods = kinds[arrivals[i]], map[Workload]int{}
		}
		addition.Count++
		if i >= needed {
			addition.Spare++
		}
		for key, count := range pods {
			addition.Pods[workloadAt(key)] += count
		}
	}
	additions = slices.DeleteFunc(additions, func(a Addition) bool { return a.Count == 0 })
	slices.SortStableFunc(additions, func(a, b Addition) int { return b.Count - a.Count })
	return additions
}

// kindsFor leaves out the kinds of a zone that loses all of its nodes, since a new one would be lost too.
func (s *Simulator) kindsFor(r *rehearsal) (kinds []fit.NodeKind) {
	lost, lostZones := sets.New(r.scenario.Lost...), sets.New[string]()
	for node := range lost {
		lostZones.Insert(nodeset.Zone(node))
	}
	for _, node := range slices.DeleteFunc(r.world.Cluster().Nodes(), lost.Has) {
		lostZones.Delete(nodeset.Zone(node))
	}
	for _, kind := range s.kinds() {
		if zone := nodeset.Zone(kind.Nodes[0]); zone == "" || !lostZones.Has(zone) {
			kinds = append(kinds, kind.WithDaemons(r.prepare().Daemons()...))
		}
	}
	return kinds
}
