package sim

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// Addition is some new nodes of one kind.
type Addition struct {
	Kind  fit.NodeKind
	Count int
}

// Outcome is the worst that was found to follow from a change, with some nodes added and some quotas raised.
type Outcome struct {
	Add    []Addition
	Raises []admission.Raise
	// Placed is how many of the Wanted pods run in the end, at the latest revision.
	Placed, Wanted int
	// Stuck is a pod of the goal that has no place, if any is. Refusal is why one is not made, if any is not.
	Stuck   *v1.Pod
	Refusal error
	// Cluster is the model in the end.
	Cluster *fit.Cluster
	// OldPods is how many pods of an older revision the goal's workloads still have running.
	OldPods int
	// Harmed has the workloads that end with fewer running pods than they had, and than they want.
	Harmed []workload.Key
	// Victims are the pods that were preempted. One that is expendable and finds no new place does no harm, but counts in Expended.
	Victims  []*pack.Victim
	Expended int
	// Doubted has those whose end is not known: their templates were not read, or not all that they use.
	Doubted []workload.Key
	// Rivals is how many pods of other workloads wait for the same room, if that takes more nodes. If IsCrowded is set, the outcome leaves them out.
	Rivals    int
	IsCrowded bool
}

// IsWhole reports whether the goal has all of its pods.
func (o Outcome) IsWhole() bool { return o.Placed == o.Wanted && o.Refusal == nil }

// IsCertain reports whether nothing was left out of the play.
func (o Outcome) IsCertain() bool { return len(o.Doubted) == 0 && !o.IsCrowded }

func (p *player) outcomeOf(packing *pack.Packing) Outcome {
	o := Outcome{Cluster: packing.Cluster, Raises: p.forecast.raises, Victims: packing.Victims}
	counts := make([]int, len(p.Kinds))
	for _, kind := range p.arrivals {
		counts[kind]++
	}
	for i, count := range counts {
		if count > 0 {
			o.Add = append(o.Add, Addition{p.Kinds[i], count})
		}
	}
	slices.SortStableFunc(o.Add, func(a, b Addition) int { return b.Count - a.Count })

	placed, placedNames := map[workload.Key]int{}, sets.New[types.NamespacedName]()
	for _, placement := range packing.Placed {
		placed[workload.Of(placement.Pod)]++
		placedNames.Insert(nameOf(placement.Pod))
	}
	for _, s := range p.forecast.subjects {
		left := len(s.running)
		for _, old := range s.leaving {
			if _, runs := packing.Cluster.Pod(old); !runs || placedNames.Has(old) {
				left--
			}
		}
		isGoal, hasLost := slices.Contains(p.Workloads, s.Key), left+placed[s.Key] < min(s.ranBefore, s.wanted)
		switch {
		case (isGoal || hasLost) && (s.isInDoubt || hasUncheckedPod(packing, s.Key)):
			o.Doubted = append(o.Doubted, s.Key)
		case hasLost && (isGoal || len(s.running) < s.ranBefore): // A rival's own rollout is not the change's doing.
			o.Harmed = append(o.Harmed, s.Key)
		}
		if isGoal {
			o.Wanted += s.wanted
			o.Placed += s.kept + placed[s.Key]
			o.OldPods += max(0, left-s.kept)
		}
	}
	for _, victim := range packing.Victims {
		p.countVictim(&o, victim)
	}
	if i := slices.IndexFunc(packing.Leftover, func(left pack.Leftover) bool { return p.isOfGoal(left.First) }); i >= 0 {
		o.Stuck = packing.Leftover[i].First
	}
	if i := slices.IndexFunc(p.forecast.Refused, func(r Refusal) bool { return slices.Contains(p.Workloads, r.Key) }); i >= 0 {
		o.Refusal = p.forecast.Refused[i].Err
	}
	return o
}

// countVictim adds to an outcome what the end of one victim means.
func (p *player) countVictim(o *Outcome, victim *pack.Victim) {
	key := KeyOf(victim.Occupant)
	addTo := func(keys *[]workload.Key) {
		if !slices.Contains(*keys, key) {
			*keys = append(*keys, key)
		}
	}
	switch {
	case victim.NewPlace != nil:
	case slices.Contains(p.Workloads, key): // One of its own pods, or a rival of a higher priority, has taken the place.
		o.Placed = max(0, o.Placed-1)
		o.Stuck = victim.Replacement
	case p.isOfRival(victim.By): // That is not the change's doing.
	case pack.IsExpendable(victim.Occupant):
		o.Expended++
	case !p.KnowsReplacement(victim.Occupant), victim.Replacement != nil && len(o.Cluster.Check(victim.Replacement).Unchecked()) > 0:
		addTo(&o.Doubted)
	default:
		addTo(&o.Harmed)
	}
}

func (p *player) isOfRival(pod *v1.Pod) bool {
	key := workload.Of(pod)
	return !slices.Contains(p.Workloads, key) && slices.Contains(p.waiting[key], pod)
}

// hasUncheckedPod reports whether a pod of a workload has no place, and might have one for all that the model knows.
func hasUncheckedPod(packing *pack.Packing, key workload.Key) bool {
	i := slices.IndexFunc(packing.Leftover, func(left pack.Leftover) bool { return workload.Of(left.First) == key })
	return i >= 0 && len(packing.Cluster.Check(packing.Leftover[i].First).Unchecked()) > 0
}
