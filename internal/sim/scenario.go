package sim

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// Scenario is a change, and then what befalls the pods that run.
type Scenario struct {
	Change
	// Lost are nodes that fail, and stay as unreachable ones. Killed are pods that die.
	Lost   []*v1.Node
	Killed []types.NamespacedName
	// Drained are nodes that are cordoned and drained. With OneAtATime, each comes back before the next goes.
	Drained    []*v1.Node
	OneAtATime bool
	// Rivals are pods that wait already, and may take the room first. What becomes of them does not count.
	Rivals []*v1.Pod
}

// Prepared is a scenario whose change the controllers have acted on. It can be run any number of times.
type Prepared struct {
	Scenario
	// Notes say what had to be assumed of the change.
	Notes []string

	world      *World
	forecast   *forecaster
	successors *successors
	budgets    *disruptionBudgets
	isRival    sets.Set[*v1.Pod]
}

// Prepare fails if the change wants more than [MaxPods].
func (w *World) Prepare(scenario Scenario) (*Prepared, error) {
	f, err := w.forecast(scenario.Change, nil, nil)
	if err != nil {
		return nil, err
	}
	p := &Prepared{Scenario: scenario, Notes: f.Notes, world: w, forecast: f, successors: w.successors(), budgets: w.budgets}
	if f.objects != w.objects {
		p.successors, p.budgets = newSuccessors(w, f.server), newDisruptionBudgets(w, f.objects)
	}
	played := sets.New(p.Played()...)
	p.Rivals = slices.DeleteFunc(slices.Clone(p.Rivals), func(pod *v1.Pod) bool {
		return played.Has(workload.Of(pod)) || conditions.StateOf(pod) == conditions.Gated
	})
	p.isRival = sets.New(p.Rivals...)
	return p, nil
}

// Daemons is [Forecast.Daemons].
func (p *Prepared) Daemons() []*v1.Pod { return p.forecast.Daemons }

// Played returns the workloads that the change is about.
func (p *Prepared) Played() (keys []workload.Key) {
	for _, s := range p.forecast.subjects {
		keys = append(keys, s.Key)
	}
	return keys
}

// Doubted returns the workloads of the change that may want more than the simulator can tell.
func (p *Prepared) Doubted() (keys []workload.Key) {
	for _, s := range p.forecast.subjects {
		if s.isInDoubt {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// NewPods counts the pods that the change asks for.
func (p *Prepared) NewPods() int {
	count := p.forecast.podsToPlace()
	for _, refusal := range p.forecast.Refused {
		count += refusal.Count
	}
	return count
}

// Size is about how many pods a run has to place.
func (p *Prepared) Size() int {
	size := 1 + p.forecast.podsToPlace() + len(p.Killed) + len(p.Rivals) + p.world.room().Nodes()/nodesPerUnit
	for _, node := range slices.Concat(p.Lost, p.Drained) {
		size += len(p.world.cluster.PodsOn(node.Name))
	}
	return size
}

// AllWaiting returns the pods that wait for a node, by workload.
func (w *World) AllWaiting() (pods []*v1.Pod) {
	for _, key := range slices.SortedFunc(maps.Keys(w.waiting), workload.Key.Compare) {
		pods = append(pods, w.waiting[key]...)
	}
	return pods
}

// RivalsForRoomOf returns some of the waiting pods that could take the room which some running pods would leave.
func (w *World) RivalsForRoomOf(leaving []fit.Occupant) (pods []*v1.Pod) {
	if len(w.rivals()) == 0 {
		return nil
	}
	vacated := map[string]*v1.Node{}
	for _, o := range leaving {
		if node := w.room().Node(o.Node); node != nil && vacated[o.Node] == nil {
			vacated[o.Node] = new(*node)
			vacated[o.Node].Status.Allocatable = w.cluster.Free(o.Node)
		}
		if node := vacated[o.Node]; node != nil {
			for name, amount := range o.Requests() {
				node.Status.Allocatable[name] = units.Plus(node.Status.Allocatable[name], amount)
			}
		}
	}
	for _, r := range w.rivals() {
		for _, node := range vacated {
			if len(pods) < maxRivals && r.needs.HasRoom(node) && r.needs.MayUse(node) {
				pods = append(pods, w.waiting[r.Key][:min(len(w.waiting[r.Key]), len(leaving))]...)
				break
			}
		}
	}
	return pods
}

// cordoned returns a node as kubectl and the node controller leave it.
func cordoned(node *v1.Node) *v1.Node {
	closed := withTaints(node, v1.TaintNodeUnschedulable, v1.TaintEffectNoSchedule)
	closed.Spec.Unschedulable = true
	return closed
}

// unreachable returns a node as it is once its kubelet has been silent for a while.
func unreachable(node *v1.Node) *v1.Node {
	lost := withTaints(node, v1.TaintNodeUnreachable, v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute)
	lost.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown}}
	return lost
}

// IsUnreachable reports whether the node controller has lost touch with a node.
func IsUnreachable(node *v1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnreachable })
}

func withTaints(node *v1.Node, key string, effects ...v1.TaintEffect) *v1.Node {
	tainted := *node
	tainted.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Key == key })
	for _, effect := range effects {
		tainted.Spec.Taints = append(tainted.Spec.Taints, v1.Taint{Key: key, Effect: effect})
	}
	return &tainted
}
