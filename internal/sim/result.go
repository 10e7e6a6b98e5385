package sim

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// Cause is why a workload lacks a pod. Of several, the first in this list is told.
type Cause int

// The causes.
const (
	// NoPlace is a pod that waits for a node.
	NoPlace Cause = iota + 1
	// Refused is a pod that the API server does not create.
	Refused
	NoController
	// JobFails is a pod whose eviction takes its Job over the backoffLimit.
	JobFails
	// NeverEvicted is a pod that tolerates its lost node. NeverEnds is one of a StatefulSet, which waits for the node to confirm its end.
	NeverEvicted
	NeverEnds
	// OutOfTurn is a pod that an ordered StatefulSet does not create while an earlier one is not ready.
	OutOfTurn
	// Unread is a pod whose replacement is not known.
	Unread
)

// Shortfall is the pods that a workload lacks, at the worst moment of a run.
type Shortfall struct {
	// Count is how many it lacks, and Running how many it has.
	Count, Running int
	Cause          Cause
	// Pod is one that has no place, for NoPlace. Refusal is for Refused. Gone is a pod that is not replaced, and Awaited is for OutOfTurn.
	Pod     *v1.Pod
	Refusal error
	Gone    fit.Occupant
	Awaited string
	// Nodes are those that had just gone out of use when it lost pods. If those go one at a time, Worst is the one that cost it most.
	Nodes []string
	Worst string
}

// Departures is the pods of a workload that were taken off their nodes.
type Departures struct {
	Count int
	// EmptyDirs are the names of their volumes of that kind.
	EmptyDirs []string
	// IsAssumed is set if they were taken to come back as they are, and IsUnread if their specs were not kept.
	IsAssumed, IsUnread bool
	// Next is the prototype of their replacements, or nil. Refusal says why admission cannot judge that, if so.
	Next    *v1.Pod
	Refusal error
}

// Result is how one run of a scenario has gone. It holds on to the run's model.
type Result struct {
	Shortfalls map[workload.Key]*Shortfall
	Blocks     []Block
	Departures map[workload.Key]*Departures
	// Added has the position in [RunOptions.Kinds] of each node that was added.
	Added []int

	run *run
	// lacking has what each workload lacked before the latest node went out of use.
	lacking map[workload.Key]int
}

func newResult(r *run) *Result {
	return &Result{run: r, Shortfalls: map[workload.Key]*Shortfall{}, Departures: map[workload.Key]*Departures{}}
}

func (result *Result) noteDeparture(o fit.Occupant, next *successor) {
	d := result.Departures[KeyOf(o)]
	if d == nil {
		d = &Departures{IsAssumed: next.isAssumed, IsUnread: next.old == nil, Next: next.prototype, Refusal: next.refusal}
		result.Departures[KeyOf(o)] = d
	}
	d.Count++
	if next.old == nil {
		return
	}
	for _, v := range next.old.Spec.Volumes {
		if v.EmptyDir != nil && !slices.Contains(d.EmptyDirs, v.Name) {
			d.EmptyDirs = append(d.EmptyDirs, v.Name)
		}
	}
}

// counts reports whether a pod that waits is the scenario's doing, and is missed.
func (r *run) counts(pod *v1.Pod, replaces *pack.Victim) bool {
	if replaces != nil {
		return !pack.IsExpendable(replaces.Occupant) && !r.isRival.Has(replaces.By)
	}
	return !r.isRival.Has(pod)
}

// shortfalls returns what the workloads lack at present.
func (r *run) shortfalls() map[workload.Key]*Shortfall {
	all := map[workload.Key]*Shortfall{}
	add := func(key workload.Key, s Shortfall) {
		earlier := all[key]
		switch {
		case earlier == nil:
			all[key] = new(s)
		case s.Cause < earlier.Cause:
			s.Count += earlier.Count
			*earlier = s
		default:
			earlier.Count += s.Count
		}
	}
	for pod, replaces := range r.session.Waiting() {
		if r.counts(pod, replaces) {
			add(workload.Of(pod), Shortfall{Count: 1, Cause: NoPlace, Pod: pod})
		}
	}
	for _, refusal := range r.forecast.Refused {
		add(refusal.Key, Shortfall{Count: refusal.Count, Cause: Refused, Refusal: refusal.Err})
	}
	for _, v := range slices.Concat(r.creator.due, r.creator.abandoned) {
		add(KeyOf(v.old), Shortfall{Count: 1, Cause: v.cause, Refusal: v.refusal, Gone: v.old, Awaited: v.awaited})
	}
	return all
}

// takeStock records what the workloads lack while some nodes are out of use.
func (result *Result) takeStock(nodes []*v1.Node) {
	r := result.run
	for key, now := range r.shortfalls() {
		if now.Count <= result.lacking[key] {
			continue
		}
		now.Running = result.Running(key)
		if len(nodes) == 1 && r.OneAtATime && !slices.Contains(r.Lost, nodes[0]) {
			now.Worst = nodes[0].Name
		}
		worst := result.Shortfalls[key]
		if worst == nil {
			worst = &Shortfall{}
			result.Shortfalls[key] = worst
		}
		if now.Nodes = worst.Nodes; now.Count > worst.Count {
			*worst = *now
		}
		if len(nodes) == 1 {
			worst.Nodes = append(worst.Nodes, nodes[0].Name)
		}
	}
	result.noteRecovery()
}

// noteRecovery keeps what is lacking now from being blamed on the next node.
func (result *Result) noteRecovery() {
	if !result.run.OneAtATime {
		return
	}
	result.lacking = map[workload.Key]int{}
	for key, s := range result.run.shortfalls() {
		result.lacking[key] = s.Count
	}
}

// Lacks returns how many pods a workload still lacks at the end, when any nodes that go one at a time are back.
func (result *Result) Lacks(key workload.Key) int {
	if s := result.Shortfalls[key]; s != nil && !result.run.OneAtATime {
		return s.Count
	}
	return result.lacking[key]
}

// Running returns how many pods of a workload have a place.
func (result *Result) Running(key workload.Key) int {
	return result.run.world.RunningPods(key) + result.run.gained[key]
}

// Placed returns how many placements the run has made.
func (result *Result) Placed() int { return result.run.made }

// Cluster returns the model in the end.
func (result *Result) Cluster() *fit.Cluster { return result.run.session.Cluster() }

// Victim is a pod that was preempted.
type Victim struct {
	*pack.Victim
	// HasPlace is set if its replacement has found one.
	HasPlace bool
}

// Victims returns those of the scenario's own pods, in the order of preemption.
func (result *Result) Victims() (victims []Victim) {
	waiting := sets.New[*pack.Victim]()
	for _, replaces := range result.run.session.Waiting() {
		waiting.Insert(replaces)
	}
	for _, victim := range result.run.session.Victims() {
		if !result.run.isRival.Has(victim.By) {
			victims = append(victims, Victim{victim, victim.Replacement != nil && !waiting.Has(victim)})
		}
	}
	return victims
}

// OnArrivals counts the pods on each of [RunOptions.Arrivals], by workload.
func (result *Result) OnArrivals() []map[workload.Key]int {
	counts := make([]map[workload.Key]int, len(result.run.Arrivals))
	for i := range counts {
		counts[i] = map[workload.Key]int{}
	}
	for pod, arrival := range result.run.session.OnArrivals() {
		counts[arrival][workload.Of(pod)]++
	}
	return counts
}

// Raises returns what the quotas would have to allow, under [Change.RaisesQuotas].
func (result *Result) Raises() []admission.Raise { return result.run.creator.ledger.Raises() }

// Waiting returns the pods that have no place in the end and that pick takes, each under a name that no other pod has.
func (result *Result) Waiting(pick func(pod *v1.Pod, counts bool) bool) (pods []*v1.Pod) {
	names := sets.New[types.NamespacedName]()
	for pod, replaces := range result.run.session.Waiting() {
		if !pick(pod, result.run.counts(pod, replaces)) {
			continue
		}
		if o, runs := result.Cluster().Pod(nameOf(pod)); names.Has(nameOf(pod)) || (runs && o.OwnerKind != workload.StatefulSet) {
			pod = new(*pod)
			pod.Name = fmt.Sprintf("%s-#%d", pod.Name, len(pods)+1)
		}
		names.Insert(nameOf(pod))
		pods = append(pods, pod)
	}
	return pods
}

// Objects is [Forecast.Objects].
func (result *Result) Objects() *store.Store { return result.run.forecast.Objects() }

// World returns the world as the run leaves it, in which further scenarios can be played.
func (result *Result) World() *World {
	r, objects := result.run, result.Objects()
	r.creator.ledger.Store(objects)
	if len(r.forecast.subjects) > 0 {
		for _, pdb := range store.Sorted[*policyv1.PodDisruptionBudget](objects) {
			objects.Set(withoutHealthCount(pdb))
		}
	}
	return New(Options{Cluster: result.Cluster(), Objects: objects, Waiting: result.Waiting(func(*v1.Pod, bool) bool { return true })})
}

// ToleratesClosure reports whether a replacement may be sent to a node that is cordoned, or to one that is unreachable.
func (d *Departures) ToleratesClosure() (ofDrain, ofLoss bool) {
	if d.Next == nil {
		return false, false
	}
	asks := needs.Of(d.Next)
	return len(asks.Untolerated(cordoned(&v1.Node{}))) == 0, len(asks.Untolerated(unreachable(&v1.Node{}))) == 0
}
