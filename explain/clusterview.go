package explain

import (
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// clusterView is the cluster at one moment, which all the groups of a call share. Whatever
// takes a pass over the cluster is worked out once, when it is first needed. It is for one goroutine.
type clusterView struct {
	cluster *fit.Cluster
	// objects has the cluster's claims, volumes and classes.
	objects *store.Store
	related *relatedIndex
	waiting []*v1.Pod
	clock   *clock
	// asIfRefused is [Options.AsIfRefused].
	asIfRefused bool
	// isPreventive and withdrawn are [Options.Preventive] and [Options.Withdrawn].
	isPreventive bool
	withdrawn    sets.Set[string]
	// commandsFor says which cluster a command is for.
	commandsFor kubectl.Cluster
	// world simulates fixes, with at most budgetPerGroup of work for one group.
	world          *sim.World
	budgetPerGroup sim.Budget
	// fleet is the autoscalers, and forecast what they do for all pods that wait. The latter is nil if there are none.
	fleet    *fleet.Fleet
	forecast func() *fleet.Forecast
	// refusals are the workloads whose pods are not created.
	refusals []refusal

	// nodes is by name, and is empty unless all are known.
	nodes  []*v1.Node
	byName map[string]*v1.Node
	index  *nodeset.Index
	// unavailable has those of nodes that are out of use for now, such as cordoned or unready ones.
	unavailable []*v1.Node
	// eligibleBuffer is the memory for each pod's list of eligible nodes.
	eligibleBuffer []*v1.Node

	firstUnclaimed func() map[string]*v1.PersistentVolume
	slices         func() map[string][]*resourcev1.ResourceSlice
	labelKeys      func() sets.Set[string]
	schedulers     func() []string
	newNodeModels  func() *newNodeModels
	budgets        func() map[string][]*policyv1.PodDisruptionBudget

	capacities map[v1.ResourceName][]capacity
	repairs    map[*v1.Node]repair
	workloads  map[string]map[Workload]members
}

func newClusterView(cluster *fit.Cluster, waiting []*v1.Pod, options Options) *clusterView {
	view := &clusterView{related: newRelatedIndex(options.Related), waiting: waiting, clock: newClock(options.Now), asIfRefused: options.AsIfRefused}
	view.isPreventive = options.Preventive
	if options.Withdrawn != nil {
		view.withdrawn = sets.New(*options.Withdrawn...)
	}
	view.commandsFor = kubectl.Cluster{Kubeconfig: options.Kubeconfig, Context: options.Context}
	view.schedulers = sync.OnceValue(func() []string { return schedulersOf(waiting) })
	view.budgets = sync.OnceValue(func() map[string][]*policyv1.PodDisruptionBudget {
		return store.ByNamespace[*policyv1.PodDisruptionBudget](view.related.objects())
	})
	view.look(cluster.Clone()) // All groups are to see the same state.
	view.world = sim.New(sim.Options{Cluster: view.cluster, Objects: view.related.objects(), Waiting: view.related.withOtherWaitingPods(waiting)})
	view.newNodeModels = sync.OnceValue(func() *newNodeModels { return modelNewNodes(view.cluster, view.world.NodeKinds()) })
	view.fleet = fleet.New(view.world, view.clock.hasPassed)
	if view.fleet.HasAutoscaler() {
		view.forecast = sync.OnceValue(func() *fleet.Forecast {
			return view.fleet.Forecast(slices.DeleteFunc(view.world.AllWaiting(), func(pod *v1.Pod) bool { return conditions.StateOf(pod) == conditions.Gated }))
		})
	}
	view.refusals = findRefusals(view)
	return view
}

// after returns the view of a model that a simulation has led to. Its world is still the one before.
func (view *clusterView) after(cluster *fit.Cluster) *clusterView {
	later := new(*view)
	later.look(cluster)
	later.forecast = nil
	later.newNodeModels = sync.OnceValue(func() *newNodeModels { return modelNewNodes(cluster, cluster.NodeKinds()) })
	return later
}

// look sets all that follows from the model.
func (view *clusterView) look(cluster *fit.Cluster) {
	view.cluster = cluster
	view.capacities = map[v1.ResourceName][]capacity{}
	view.repairs = map[*v1.Node]repair{}
	view.workloads = map[string]map[Workload]members{}
	view.objects = (*store.Store)(view.cluster.Objects())
	nodes := view.cluster.Nodes()
	if view.knows(fit.Nodes) {
		view.nodes = nodes
	}
	view.byName = make(map[string]*v1.Node, len(nodes))
	for _, node := range nodes {
		view.byName[node.Name] = node
	}
	view.index = nodeset.NewIndex(view.nodes)
	view.unavailable = slices.DeleteFunc(slices.Clone(view.nodes), func(node *v1.Node) bool { return !isUnavailable(node) || view.withdrawn.Has(node.Name) })
	view.eligibleBuffer = make([]*v1.Node, 0, len(nodes))

	view.firstUnclaimed = sync.OnceValue(func() map[string]*v1.PersistentVolume { return firstUnclaimedByClass(view.objects) })
	view.slices = sync.OnceValue(func() map[string][]*resourcev1.ResourceSlice { return slicesByDriver(view.objects) })
	view.labelKeys = sync.OnceValue(func() sets.Set[string] {
		keys := sets.New[string]()
		for _, node := range view.nodes {
			keys.Insert(slices.Collect(maps.Keys(node.Labels))...)
		}
		return keys
	})
}

// refused returns the objects whose controllers fail to make pods.
func (view *clusterView) refused() (keys []workload.Key) {
	for _, r := range view.refusals {
		keys = append(keys, r.creator)
	}
	return keys
}

func (view *clusterView) knows(kind fit.Kind) bool { return view.cluster.IsComplete(kind) }

// labelValues returns the values that the nodes have for a key, in order.
func (view *clusterView) labelValues(key string) []string {
	var values []string
	for _, class := range view.index.By(nodeset.Traits{Labels: []string{key}}).Classes {
		if value, ok := class.Sample.Labels[key]; ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// samples returns one node of each class.
func (view *clusterView) samples(traits nodeset.Traits) []*v1.Node {
	return nodeset.Ask(view.index.By(traits), func(node *v1.Node) *v1.Node { return node })
}

// holderOf returns the pod that is behind a blocker. It returns false if there is none,
// or if that pod exists only on a new node.
func (view *clusterView) holderOf(b fit.Blocker) (fit.Occupant, bool) {
	if b.Subject.Pod.Name == "" {
		return fit.Occupant{}, false
	}
	return view.cluster.Pod(b.Subject.Pod)
}
