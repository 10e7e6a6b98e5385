package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// Plan is a released format: fields may be added, but not changed or removed.
type Plan struct {
	FitNow    int            `json:"fitNow"`
	Add       []NewNodes     `json:"add"`
	Coming    []NewNodes     `json:"coming"`
	Unplaced  []Unplaced     `json:"unplaced"`
	Short     int            `json:"short"`
	AtRisk    int            `json:"atRisk"`
	Preempted []Preempted    `json:"preempted"`
	Disputed  []WorkloadPods `json:"disputed,omitempty"`
	Explained []Group        `json:"explained,omitempty"`
}

// NewNodes is a [demand.Addition].
type NewNodes struct {
	Like      string            `json:"like"`
	Count     int               `json:"count"`
	Supplier  string            `json:"supplier,omitempty"`
	Spare     int               `json:"spare"`
	Pods      int               `json:"pods"`
	Labels    map[string]string `json:"labels"`
	Workloads []WorkloadPods    `json:"workloads"`
	// Pool and Zone are what Labels seem to give, and may be empty.
	Pool string `json:"-"`
	Zone string `json:"-"`
}

// WorkloadPods counts some pods of one workload.
type WorkloadPods struct {
	Namespace string           `json:"namespace"`
	Workload  explain.Workload `json:"workload"`
	Count     int              `json:"count"`
}

// Unplaced is the pods of a workload that have no place, for one code of reason.
type Unplaced struct {
	WorkloadPods
	Code   demand.Reason `json:"code"`
	Reason string        `json:"reason"`
}

// Preempted is the pods of a workload that are likely to be preempted.
type Preempted struct {
	WorkloadPods
	// Unplaced is how many of them find no new place on the nodes that exist. Unknown is how many of those might.
	Unplaced int `json:"unplaced"`
	Unknown  int `json:"unknown,omitempty"`
	// By is the workload of the first pod that preempts one.
	By string `json:"-"`
}

// IsShort reports whether a victim finds no new place, and is not one of those with a negative priority, which are there to give way.
func IsShort(victim demand.Victim) bool {
	return victim.MovesTo == "" && !pack.IsExpendable(victim.Occupant)
}

// preempted puts the workloads that lose the most pods first.
func preempted(victims []demand.Victim) []Preempted {
	items, position := []Preempted{}, map[WorkloadPods]int{}
	for _, victim := range victims {
		owner := sim.KeyOf(victim.Occupant)
		key := WorkloadPods{Namespace: owner.Namespace, Workload: explain.Workload{Kind: owner.Kind, Name: owner.Name}}
		if _, seen := position[key]; !seen {
			position[key], items = len(items), append(items, Preempted{WorkloadPods: key, By: workloadOf(victim.By).Workload.String()})
		}
		item := &items[position[key]]
		item.Count++
		if victim.MovesTo == "" {
			item.Unplaced++
		}
		if victim.IsUnknown {
			item.Unknown++
		}
	}
	slices.SortStableFunc(items, func(a, b Preempted) int { return cmp.Or(b.Unplaced-a.Unplaced, b.Count-a.Count) })
	return items
}

// Fate says what becomes of the pods.
func (p Preempted) Fate() string {
	var parts []string
	for i, count := range []int{p.Count - p.Unplaced, p.Unplaced - p.Unknown, p.Unknown} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, []string{" placed again", " with no place on the nodes that exist", " unknown"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// NewPlan describes plan. groups must explain the pods of [PlacedDespiteVerdict]. The result keeps no model in memory.
func NewPlan(plan *demand.Plan, groups []explain.Group) Plan {
	r := Plan{FitNow: len(plan.FitNow), Add: []NewNodes{}, Coming: []NewNodes{}, Unplaced: unplaced(plan.Unplaced), Short: len(ShortPods(plan)), AtRisk: plan.AtRisk}
	r.Disputed, r.Preempted = disputed(plan, groups), preempted(plan.Preempted)
	for _, victim := range plan.Preempted {
		if IsShort(victim) {
			r.Short++
		}
	}
	for _, add := range plan.Add {
		r.Add = append(r.Add, newNodes(add.Kind, add.Supplier, add.Count, add.Spare, countByWorkload(add.Pods)))
	}
	for _, coming := range plan.Coming {
		r.Coming = append(r.Coming, newNodes(coming.Kind, coming.Supplier, coming.Count, 0, countByWorkload(coming.Pods)))
	}
	return r
}

// newNodes takes a kind with no nodes for some that are coming, and of which nothing more is known.
func newNodes(kind fit.NodeKind, supplier string, count, spare int, workloads []WorkloadPods) NewNodes {
	nodes := NewNodes{Count: count, Supplier: supplier, Spare: spare, Labels: map[string]string{}, Workloads: append([]WorkloadPods{}, workloads...)}
	for _, w := range workloads {
		nodes.Pods += w.Count
	}
	if len(kind.Nodes) == 0 {
		return nodes
	}
	const name = "new node"
	like := kind.Nodes[0]
	nodes.Like, nodes.Pool, nodes.Zone = like.Name, nodeset.Pool(like), nodeset.Zone(like)
	maps.Copy(nodes.Labels, kind.NewNode(name).Labels)
	maps.DeleteFunc(nodes.Labels, func(_, value string) bool { return value == name })
	return nodes
}

// PlacedDespiteVerdict returns the pods that the scheduler has refused, and that plan places on the nodes that exist.
func PlacedDespiteVerdict(plan *demand.Plan) (pods []*v1.Pod) {
	for _, placed := range plan.FitNow {
		if conditions.StateOf(placed.Pod).IsDemand() {
			pods = append(pods, placed.Pod)
		}
	}
	return pods
}

// disputed counts those of them that fit the cluster as it is, though nothing shows that their verdict is outdated.
func disputed(plan *demand.Plan, groups []explain.Group) []WorkloadPods {
	fitting := sets.New[*v1.Pod]()
	for _, g := range groups {
		if g.State.IsDemand() && g.Fit.State == fit.Fits && g.RootCause.Code != explain.Outdated {
			fitting.Insert(g.Pods...)
		}
	}
	return countByWorkload(slices.DeleteFunc(slices.Clone(plan.FitNow), func(placed demand.Placement) bool { return !fitting.Has(placed.Pod) }))
}

// Doubt says that the plan and the scheduler disagree, or is "" if they do not.
func (r Plan) Doubt() string {
	if len(r.Disputed) == 0 {
		return ""
	}
	count, first := 0, r.Disputed[0]
	for _, w := range r.Disputed {
		count += w.Count
	}
	return fmt.Sprintf("The scheduler and this plan disagree about %s that the plan places (first: %s in %s): room may have come free "+
		"since the verdict, a dump may lack running pods, or the scheduler may have plugins of its own.", units.Count(count, "pod"), first.Workload, first.Namespace)
}

// Warning says that the scheduler may not find the places that the plan has, or is "" if it would.
func (r Plan) Warning() string {
	if r.AtRisk == 0 {
		return ""
	}
	return fmt.Sprintf("The scheduler packs less tightly, and may strand about %s. Plan again once the nodes are there.", units.Count(r.AtRisk, "pod"))
}

// ShortPods returns the pods that ask for a node, and were found no place on the nodes that exist. It leaves out the replacements of victims.
func ShortPods(plan *demand.Plan) (pods []*v1.Pod) {
	replacements := sets.New[*v1.Pod]()
	for _, victim := range plan.Preempted {
		replacements.Insert(victim.Replacement)
	}
	for _, add := range slices.Concat(plan.Coming, plan.Add) {
		for _, placed := range add.Pods {
			if !replacements.Has(placed.Pod) {
				pods = append(pods, placed.Pod)
			}
		}
	}
	for _, o := range plan.Unplaced {
		if o.Reason != demand.Gated {
			pods = append(pods, o.Pod)
		}
	}
	return pods
}

func workloadOf(pod *v1.Pod) WorkloadPods {
	return WorkloadPods{Namespace: pod.Namespace, Workload: new(explain.Related).WorkloadOf(pod)}
}

// countByWorkload puts the workloads with the most pods first.
func countByWorkload(placements []demand.Placement) (workloads []WorkloadPods) {
	position := map[WorkloadPods]int{}
	for _, placed := range placements {
		key := workloadOf(placed.Pod)
		if _, seen := position[key]; !seen {
			position[key], workloads = len(workloads), append(workloads, key)
		}
		workloads[position[key]].Count++
	}
	slices.SortStableFunc(workloads, func(a, b WorkloadPods) int { return b.Count - a.Count })
	return workloads
}

// unplaced has an item for each workload and code, with the reason of its first pod. The largest comes first.
func unplaced(omissions []demand.Omission) []Unplaced {
	items, position := []Unplaced{}, map[Unplaced]int{}
	var firsts []demand.Omission
	for _, o := range omissions {
		key := Unplaced{WorkloadPods: workloadOf(o.Pod), Code: o.Reason}
		if _, seen := position[key]; !seen {
			position[key], items = len(items), append(items, Unplaced{key.WorkloadPods, o.Reason, o.Detail})
			firsts = append(firsts, o)
		}
		item, first := &items[position[key]], firsts[position[key]]
		item.Count++
		if o.Detail != first.Detail {
			item.Reason = "for " + first.Pod.Name + ": " + first.Detail
		}
	}
	slices.SortStableFunc(items, func(a, b Unplaced) int { return b.Count - a.Count })
	return items
}

func totalsOf(all []NewNodes) (nodes, pods int) {
	for _, n := range all {
		nodes += n.Count
		pods += n.Pods
	}
	return nodes, pods
}

// Summary says in one sentence where the pods go.
func (r Plan) Summary() string {
	nodes, onNew := totalsOf(r.Add)
	coming, onComing := totalsOf(r.Coming)
	var unplaced, unknown int
	for _, u := range r.Unplaced {
		if u.Code == demand.Unknown {
			unknown += u.Count
		} else {
			unplaced += u.Count
		}
	}
	parts := []string{fmt.Sprintf("%d placed on the nodes that exist", r.FitNow)}
	if coming > 0 {
		parts = append(parts, fmt.Sprintf("%d on %s on the way", onComing, units.Count(coming, "node")))
	}
	if nodes > 0 {
		parts = append(parts, fmt.Sprintf("%d with %s", onNew, units.Count(nodes, "new node")))
	}
	if unplaced > 0 {
		parts = append(parts, fmt.Sprintf("%d unplaced", unplaced))
	}
	if unknown > 0 {
		parts = append(parts, fmt.Sprintf("%d unknown", unknown))
	}
	summary := fmt.Sprintf("A plan for %s: %s.", units.Count(r.FitNow+onComing+onNew+unplaced+unknown, "pod"), strings.Join(parts, ", "))
	var victims Preempted
	for _, p := range r.Preempted {
		victims.Count += p.Count
		victims.Unplaced += p.Unplaced
		victims.Unknown += p.Unknown
	}
	if victims.Count > 0 {
		summary += fmt.Sprintf(" That preempts %s: %s.", units.Count(victims.Count, "running pod"), victims.Fate())
	}
	return summary
}
