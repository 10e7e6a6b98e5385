package fit

import (
	"iter"
	"math"
	"slices"
	"sort"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
)

// State is the answer for a pod and a node, or for a pod and a whole cluster.
type State string

// The states.
const (
	// Fits means that everything that applies was checked, and nothing blocks.
	Fits State = "fits"
	// Unknown means that nothing checked blocks, but that something was not checked.
	Unknown State = "unknown"
	// Blocked means that the scheduler's filters refuse the pod. It may still get
	// the node by preempting other pods.
	Blocked State = "blocked"
)

// NodeResult is the answer for one node.
type NodeResult struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Blockers has all that were found, and is never nil.
	Blockers []Blocker `json:"blockers"`
}

// Result is the answer for one pod. Later changes to its [Cluster] do not affect
// it. It is safe for concurrent use.
type Result struct {
	query *query
	// ranking is worked out when it is first needed, so that [Result.Node] judges one node only.
	ranking func() *ranking
}

func newResult(q *query) *Result { return &Result{q, sync.OnceValue(q.rankAll)} }

type ranking struct {
	// ranks is by slot, and means nothing for a host without a node.
	ranks     []rank
	best      rank
	unchecked []string
}

// rank orders nodes, closest first. Beyond these two, it is a blocked node's distance.
type rank distance

const (
	rankFits rank = iota
	rankUnknown
)

func (r rank) state() State {
	switch r {
	case rankFits:
		return Fits
	case rankUnknown:
		return Unknown
	default:
		return Blocked
	}
}

func (q *query) rankOf(f *findings) rank {
	switch {
	case f.distance > 0:
		return rank(f.distance)
	case len(f.unchecked) > 0 || len(q.everywhere.unchecked) > 0:
		return rankUnknown
	default:
		return rankFits
	}
}

func (q *query) rankAll() *ranking {
	r := &ranking{ranks: make([]rank, len(q.hosts)), best: math.MaxInt64}
	all := findings{unchecked: slices.Clone(q.everywhere.unchecked)}
	var f findings
	failsOn := ""
	for slot, h := range q.hosts {
		if h.node == nil {
			continue
		}
		q.judge(h, &f)
		r.ranks[slot] = q.rankOf(&f)
		r.best = min(r.best, r.ranks[slot])
		if f.fails && (failsOn == "" || h.name < failsOn) {
			failsOn = h.name
		}
		if r.ranks[slot] == rankUnknown {
			for _, what := range f.unchecked {
				all.skip(what)
			}
		}
	}
	if failsOn != "" {
		all.skip(devices.ErrorOn(failsOn))
		for slot := range r.ranks {
			r.ranks[slot] = max(r.ranks[slot], rankUnknown)
		}
		r.best = max(r.best, rankUnknown)
	}
	r.unchecked = slices.Sorted(slices.Values(all.unchecked))
	return r
}

// State is [Fits] if the pod fits some node, [Blocked] if it fits none, and
// otherwise [Unknown].
func (r *Result) State() State {
	if !r.query.isComplete(Nodes) && r.query.everywhere.distance == 0 {
		return Unknown // It may fit a node that the model lacks.
	}
	return r.ranking().best.state()
}

// Unchecked names what applies but was not checked, for the pod as a whole or on
// a node that is [Unknown]. The wording may change.
func (r *Result) Unchecked() []string { return slices.Clone(r.ranking().unchecked) }

// Nodes yields the nodes in a state, by name. They must not be modified.
func (r *Result) Nodes(state State) iter.Seq[*v1.Node] {
	return r.nodesWhere(func(far rank) bool { return far.state() == state })
}

// MeantFor yields, by name, the nodes that suit the pod best, whether or not they are
// healthy and have room. Suiting is, in order of weight: that the pod selects the
// node; that the node has its devices, local volumes and partners; that it tolerates
// the node's lasting taints; and that the node is in the zone of its volumes.
// The nodes must not be modified.
func (r *Result) MeantFor() iter.Seq[*v1.Node] {
	best := r.ranking().best / rank(unsuited)
	return r.nodesWhere(func(far rank) bool { return far/rank(unsuited) == best })
}

func (r *Result) nodesWhere(wanted func(rank) bool) iter.Seq[*v1.Node] {
	ranks := r.ranking().ranks
	return func(yield func(*v1.Node) bool) {
		for _, slot := range r.query.index.ByName() {
			if wanted(ranks[slot]) && !yield(r.query.hosts[slot].node) {
				return
			}
		}
	}
}

// Node returns the answer for one node, or false if the model lacks it. It looks at no other node, so
// it does not know whether a device selector fails on one, which leaves the pod's fit on all of them in doubt.
func (r *Result) Node(name string) (NodeResult, bool) {
	h := r.query.hostNamed(name)
	if h == nil || h.node == nil {
		return NodeResult{}, false
	}
	return r.describe(h), true
}

// Closest returns the answers for at most n nodes. Those that fit come first, and
// then the unknown ones. Among the blocked, those of [Result.MeantFor] lead, with
// the smallest shortfall first. Ties go by name.
func (r *Result) Closest(n int) []NodeResult {
	ranks := r.ranking().ranks
	var closest []int32
	for _, slot := range r.query.index.ByName() {
		if n <= 0 || (len(closest) == n && ranks[slot] >= ranks[closest[n-1]]) {
			continue
		}
		at := sort.Search(len(closest), func(i int) bool { return ranks[closest[i]] > ranks[slot] })
		closest = slices.Insert(closest[:min(len(closest), n-1)], at, slot)
	}
	results := make([]NodeResult, len(closest))
	for i, slot := range closest {
		results[i] = r.describe(r.query.hosts[slot])
		results[i].State = ranks[slot].state()
	}
	return results
}

func (r *Result) describe(h *host) NodeResult {
	f := findings{describe: true, blockers: append([]Blocker{}, r.query.everywhere.blockers...)}
	r.query.judge(h, &f)
	return NodeResult{Name: h.name, State: r.query.rankOf(&f).state(), Blockers: f.blockers}
}
