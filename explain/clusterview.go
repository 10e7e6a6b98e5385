package explain

import (
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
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

	// nodes is by name, and is empty unless all are known.
	nodes  []*v1.Node
	byName map[string]*v1.Node
	index  *nodeset.Index
	// unavailable has those of nodes that are out of use for now, such as cordoned or unready ones.
	unavailable []*v1.Node
	// eligibleBuffer is the memory for each pod's list of eligible nodes.
	eligibleBuffer []*v1.Node

	labelKeys     func() sets.Set[string]
	schedulers    func() []string
	newNodeModels func() *newNodeModels

	capacities map[v1.ResourceName][]capacity
	repairs    map[*v1.Node]repair
	workloads  map[string]map[Workload]members
}

func newClusterView(cluster *fit.Cluster, waiting []*v1.Pod, options Options) *clusterView {
	view := &clusterView{
		cluster:     cluster.Clone(), // All groups are to see the same state.
		related:     newRelatedIndex(options.Related),
		waiting:     waiting,
		clock:       newClock(options.Now),
		asIfRefused: options.AsIfRefused,
		capacities:  map[v1.ResourceName][]capacity{},
		repairs:     map[*v1.Node]repair{},
		workloads:   map[string]map[Workload]members{},
	}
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
	view.unavailable = slices.DeleteFunc(slices.Clone(view.nodes), func(node *v1.Node) bool { return !isUnavailable(node) })
	view.eligibleBuffer = make([]*v1.Node, 0, len(nodes))

	view.labelKeys = sync.OnceValue(func() sets.Set[string] {
		keys := sets.New[string]()
		for _, node := range view.nodes {
			keys.Insert(slices.Collect(maps.Keys(node.Labels))...)
		}
		return keys
	})
	view.schedulers = sync.OnceValue(func() []string { return schedulersOf(waiting) })
	view.newNodeModels = sync.OnceValue(func() *newNodeModels { return modelNewNodes(view.cluster) })
	return view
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
