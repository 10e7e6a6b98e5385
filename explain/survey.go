package explain

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// survey is what the diagnoses of all groups share. Whatever takes a pass over the
// cluster is worked out once, when it is first needed. It is for one goroutine.
type survey struct {
	cluster *fit.Cluster
	// objects has the cluster's claims, volumes and classes.
	objects *store.Store
	related *relatedIndex
	waiting []*v1.Pod
	// now is read only by hasPassed, which keeps in validUntil the first time at which it would answer differently.
	now, validUntil time.Time
	// asIfRefused is [Options.AsIfRefused].
	asIfRefused bool

	// nodes is by name, and is empty unless all are known.
	nodes  []*v1.Node
	byName map[string]*v1.Node
	index  *nodeset.Index
	// ailing has those of nodes that are out of use for now.
	ailing []*v1.Node
	// meantBuffer is the memory for each diagnosis's list of the nodes that its pod was meant for.
	meantBuffer []*v1.Node

	labelKeys  func() sets.Set[string]
	schedulers func() []string
	growth     func() *growth

	stocks    map[v1.ResourceName][]stock
	repairs   map[*v1.Node]repair
	workloads map[string]map[Workload]members
}

func newSurvey(cluster *fit.Cluster, waiting []*v1.Pod, options Options) *survey {
	s := &survey{
		cluster: cluster.Clone(), // All groups are to see the same state.
		related: newRelatedIndex(options.Related), now: options.Now, waiting: waiting, asIfRefused: options.AsIfRefused,
		stocks: map[v1.ResourceName][]stock{}, repairs: map[*v1.Node]repair{}, workloads: map[string]map[Workload]members{},
	}
	if s.now.IsZero() {
		s.now = time.Now()
	}
	s.objects = (*store.Store)(s.cluster.Objects())
	nodes := s.cluster.Nodes()
	if s.knows(fit.Nodes) {
		s.nodes = nodes
	}
	s.byName = make(map[string]*v1.Node, len(nodes))
	for _, node := range nodes {
		s.byName[node.Name] = node
	}
	s.index = nodeset.NewIndex(s.nodes)
	s.ailing = slices.DeleteFunc(slices.Clone(s.nodes), func(node *v1.Node) bool { return !isAiling(node) })
	s.meantBuffer = make([]*v1.Node, 0, len(nodes))

	s.labelKeys = sync.OnceValue(func() sets.Set[string] {
		keys := sets.New[string]()
		for _, node := range s.nodes {
			keys.Insert(slices.Collect(maps.Keys(node.Labels))...)
		}
		return keys
	})
	s.schedulers = sync.OnceValue(func() []string { return schedulersOf(waiting) })
	s.growth = sync.OnceValue(func() *growth { return newGrowth(s.cluster) })
	return s
}

// hasPassed reports whether more than a period has gone by since start.
func (s *survey) hasPassed(period time.Duration, start time.Time) bool {
	end := start.Add(period)
	if s.now.After(end) {
		return true
	}
	if s.validUntil.IsZero() || end.Before(s.validUntil) {
		s.validUntil = end
	}
	return false
}

func (s *survey) knows(kind fit.Kind) bool { return s.cluster.IsComplete(kind) }

// labelValues returns the values that the nodes have for a key, in order.
func (s *survey) labelValues(key string) []string {
	var values []string
	for _, class := range s.index.By(nodeset.Traits{Labels: []string{key}}).Classes {
		if value, ok := class.Sample.Labels[key]; ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// samples returns one node of each class.
func (s *survey) samples(traits nodeset.Traits) []*v1.Node {
	return nodeset.Ask(s.index.By(traits), func(node *v1.Node) *v1.Node { return node })
}

// holderOf returns the pod that is behind a blocker. It returns false if there is none,
// or if that pod exists only on a new node.
func (s *survey) holderOf(b fit.Blocker) (fit.Occupant, bool) {
	if b.Subject.Pod.Name == "" {
		return fit.Occupant{}, false
	}
	return s.cluster.Pod(b.Subject.Pod)
}
