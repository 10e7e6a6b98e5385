package demand

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// PlanOptions configure [NewPlan]. The zero value is valid.
type PlanOptions struct {
	// Kinds may be added. Of two that are as good, the first is chosen.
	// Nil means those of [Kinds]. [fit.Cluster.KindLike] makes one from a template.
	Kinds []fit.NodeKind
	// Rollouts are played after the other pods have taken what room they can.
	Rollouts []Rollout
	// Preempt lets a pod that finds no room evict pods of a lower priority, as the scheduler would. Their replacements
	// are planned for too, if the cluster has been given their workloads.
	Preempt bool
	// Autoscalers has the plan count on the nodes that are coming, and add none that cannot come. It goes by the nodes that are
	// booting, and by the NodePools, NodeClaims and status of Cluster Autoscaler that the cluster has been given.
	// An autoscaler that counts its own booting nodes must leave it unset. Now is then the present, and by default the real one.
	Autoscalers bool
	Now         time.Time
}

// Victim is a running pod that is likely to be preempted.
type Victim struct {
	fit.Occupant
	By *v1.Pod
	// Replacement is the pod that its controller would make. It is nil if there is none, or if IsUnknown is set for want of the workload.
	Replacement *v1.Pod
	// MovesTo is where that goes among the nodes that exist, or "" if nowhere. It is then among the pods of [Plan.Add] or [Plan.Coming] if a new node
	// would take it, unless its priority is negative.
	MovesTo string
	// IsUnknown is set if it may find a place for all that is known.
	IsUnknown bool
}

// Rollout is some pods that take the place of others, a few at a time.
type Rollout struct {
	// Old has the pods that run now, in the order in which they go.
	Old []types.NamespacedName
	// New has the pods that come, in order. Each is taken to be available once it has a place.
	New []*v1.Pod
	// OldWaiting has pods of the old template that wait for a node. While fewer than MinAvailable
	// pods have a place, they take room before those of New do. The plan does not list them.
	OldWaiting []*v1.Pod
	// MinAvailable is how many pods, old and new together, must have a place at all
	// times. Old ones go as soon as that allows. With 0, they all go first.
	MinAvailable int
}

// Plan is a packing that exists. It may not be the tightest, nor the one that the scheduler finds.
// Each pod that waits is in exactly one of FitNow, Coming, Add and Unplaced.
type Plan struct {
	// FitNow has the pods that need no new node.
	FitNow []Placement
	// Coming has the nodes that are on their way, under [PlanOptions.Autoscalers]. Those of no known kind take no pod here.
	Coming []Addition
	// Add has an item for each kind that is needed, the most nodes first.
	Add []Addition
	// Unplaced is in the order in which the pods were given.
	Unplaced []Omission
	// Preempted is in the order of eviction. It leaves out the pods that are terminating already.
	Preempted []Victim
	// AtRisk estimates how many of the pods of Add the scheduler may strand, spare nodes and all, if the
	// nodes come at one moment and it tries the pods in a bad order. A second plan then covers them.
	AtRisk int
	// Cluster is the model with the plan carried out, but for the spare nodes.
	Cluster *fit.Cluster
}

// Placement is a pod and its node. A new node has a name that no real one can.
type Placement struct {
	Pod  *v1.Pod
	Node string
}

// Addition is some new nodes of one kind.
type Addition struct {
	Kind  fit.NodeKind
	Count int
	// Supplier names the NodePool or the node group that makes them, for people. It is "" if none is known to.
	Supplier string
	// Spare is how many of Count the packing does not need. They allow for the scheduler,
	// which spreads pods, and so wastes room where sizes are mixed. An autoscaler that
	// will look again soon can leave them out.
	Spare int
	// Pods get a place thanks to these nodes. That is mostly on them, but a new node
	// can also open an old one to a spread or a rollout.
	Pods []Placement
}

// Kinds returns the cluster's kinds of node that are worth adding to, the most numerous
// first. It leaves out those of which no node works, and nodes that are made for one pod.
// If the cluster has been given its DaemonSets, a new node has a pod of each that suits it.
func Kinds(cluster *fit.Cluster) []fit.NodeKind {
	return worthCopying(sim.New(sim.Options{Cluster: cluster}).NodeKinds())
}

func worthCopying(kinds []fit.NodeKind) []fit.NodeKind {
	return slices.DeleteFunc(append([]fit.NodeKind{}, kinds...), func(k fit.NodeKind) bool { return !slices.ContainsFunc(k.Nodes, nodeset.IsWorthCopying) })
}

// NewPlan packs pods, by priority, into the room that cluster has, and the rest into new
// nodes. The pods need no verdict, nor names of their own. Those that are bound, terminating
// or finished are ignored. Without [PlanOptions.Preempt], no pod is preempted unless the scheduler has begun to.
func NewPlan(cluster *fit.Cluster, pods []*v1.Pod, options PlanOptions) *Plan {
	cluster = cluster.Clone() // Informers may be changing it.
	world := sim.New(sim.Options{Cluster: cluster})
	present := world.NodeKinds()
	kinds := slices.DeleteFunc(slices.Clone(options.Kinds), func(k fit.NodeKind) bool { return len(k.Nodes) == 0 })
	if options.Kinds == nil {
		kinds = worthCopying(present)
	}
	judged, omitted := setAside(cluster, pods)
	request := pack.Request{Cluster: cluster, Pods: judged, Kinds: kinds}
	if options.Preempt {
		request.Replace = world.Replacement
	}
	for _, r := range options.Rollouts {
		request.Rollouts = append(request.Rollouts, pack.Rollout{Old: r.Old, New: r.New, OldWaiting: r.OldWaiting, MinAvailable: r.MinAvailable})
	}
	var packing *pack.Packing
	var forecast *fleet.Forecast
	if options.Autoscalers {
		autoscalers := fleet.New(world, fleet.At(options.Now))
		request.Kinds = autoscalers.WithComingKinds(kinds)
		forecast = autoscalers.Pack(request)
		packing = forecast.Packing
	} else {
		packing = pack.NewRoom(cluster, slices.Concat(present, kinds)).Pack(request)
	}
	plan := planOf(packing, request.Kinds)
	plan.Preempted = victimsOf(packing, world)
	plan.Unplaced = inOrderOf(pods, append(omitted, explainLeftover(cluster, packing, request.Kinds, forecast)...))
	if forecast != nil {
		plan.addSuppliers(forecast)
	}
	return plan
}

// setAside parts the pods that can be packed from those that wait and cannot be.
func setAside(cluster *fit.Cluster, pods []*v1.Pod) (judged []*v1.Pod, omitted []Omission) {
	causes := uncheckedCauses{byMessage: map[string]string{}, cluster: cluster}
	for _, pod := range podset.WithoutNil(pods) {
		switch state, cause := conditions.StateOf(pod), causes.of(pod); {
		case state == conditions.None:
		case state == conditions.Gated:
			omitted = append(omitted, gated(pod))
		case cause != "":
			omitted = append(omitted, Omission{pod, Unknown, "the scheduler's cause " + cause + " is not among the rules that are checked"})
		default:
			judged = append(judged, pod)
		}
	}
	return judged, omitted
}

func planOf(packing *pack.Packing, kinds []fit.NodeKind) *Plan {
	spare, atRisk := packing.SpareNodes()
	plan := &Plan{AtRisk: atRisk, Cluster: packing.Cluster}
	additions := make([]Addition, len(kinds))
	for i, kind := range kinds {
		additions[i] = Addition{Kind: kind, Count: spare[i], Spare: spare[i]}
	}
	for _, node := range packing.Added {
		additions[node.Kind].Count++
	}
	for _, placed := range packing.Placed {
		switch placement := (Placement{placed.Pod, placed.Node}); {
		case placed.ThanksTo >= 0:
			additions[placed.ThanksTo].Pods = append(additions[placed.ThanksTo].Pods, placement)
		case placed.Arrival < 0:
			plan.FitNow = append(plan.FitNow, placement)
		}
	}
	for _, victim := range packing.Victims {
		if placed := victim.NewPlace; placed != nil && placed.ThanksTo >= 0 {
			additions[placed.ThanksTo].Pods = append(additions[placed.ThanksTo].Pods, Placement{placed.Pod, placed.Node})
		}
	}
	for _, addition := range additions {
		if addition.Count > 0 {
			plan.Add = append(plan.Add, addition)
		}
	}
	slices.SortStableFunc(plan.Add, func(a, b Addition) int { return cmp.Compare(b.Count, a.Count) })
	return plan
}

func victimsOf(packing *pack.Packing, world *sim.World) (victims []Victim) {
	for _, v := range packing.Victims {
		victim := Victim{Occupant: v.Occupant, By: v.By, Replacement: v.Replacement, IsUnknown: !world.KnowsReplacement(v.Occupant)}
		switch {
		case v.NewPlace != nil && v.NewPlace.ThanksTo < 0 && v.NewPlace.Arrival < 0:
			victim.MovesTo = v.NewPlace.Node
		case v.NewPlace == nil && v.Replacement != nil && !pack.IsExpendable(v.Occupant):
			victim.IsUnknown = packing.Cluster.Check(v.Replacement).State() == fit.Unknown
		}
		victims = append(victims, victim)
	}
	return victims
}

// inOrderOf sorts omissions as their pods are in pods. Others come last.
func inOrderOf(pods []*v1.Pod, omissions []Omission) []Omission {
	position := map[*v1.Pod]int{}
	for i, pod := range pods {
		position[pod] = i - len(pods)
	}
	slices.SortStableFunc(omissions, func(a, b Omission) int { return position[a.Pod] - position[b.Pod] })
	return omissions
}
