package fit

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
)

const (
	// maxCandidates is how many nodes are compared at a time. The scheduler stops at as many, in all but very large clusters.
	maxCandidates = 100
	// maxCompared bounds the nodes that are looked at closely, from the first that lets the pod in.
	maxCompared = 10
)

// Preemption is a way for a pod to get a node by evicting pods of a lower priority.
type Preemption struct {
	Node string
	// Victims has the most important first.
	Victims []Occupant
}

// Preemption returns the one that the scheduler is likely to choose for a pod that fits no node, or false if none is known to let
// it fit. It looks at nodes in their order, or for nil at all. It changes nothing, and holds the model's lock as [Cluster.FirstFit] does.
//
// Whether there is one does not depend on chance. Its node and its victims may: the scheduler
// compares a random sample of nodes, does not tell apart pods that started in the same second,
// and goes through the PodDisruptionBudgets of a pod that has several in no fixed order.
func (c *Cluster) Preemption(pod *v1.Pod, nodes []string) (Preemption, bool) {
	if pod == nil || ptr.Deref(pod.Spec.PreemptionPolicy, "") == v1.PreemptNever {
		return Preemption{}, false
	}
	c = c.locked()
	defer c.mu.Unlock()
	m := &c.model
	if !m.hasPodsBelow(corev1helper.PodPriority(pod)) {
		return Preemption{}, false
	}
	m.buildIndex()
	if _, takesRoom := m.pods.Get(nameOf(pod)); takesRoom { // The query removes it.
		m = m.fork()
	}
	if nodes == nil {
		for _, slot := range m.index.ByName() {
			nodes = append(nodes, m.hosts[slot].name)
		}
	}
	for len(nodes) > 0 {
		var candidates []candidate
		candidates, nodes = newQuery(m, pod, true).candidatesAmong(nodes)
		if best, found := m.bestOf(pod, candidates); found {
			p := Preemption{Node: best.node}
			for _, r := range best.victims {
				p.Victims = append(p.Victims, m.occupant(r))
			}
			return p, true
		}
	}
	return Preemption{}, false
}

// HasPodsBelow reports whether any pod that takes up room has less than some priority. If none has, a pod of that priority preempts nothing.
func (c *Cluster) HasPodsBelow(priority int32) bool {
	c = c.locked()
	defer c.mu.Unlock()
	return c.model.hasPodsBelow(priority)
}

func (m *model) hasPodsBelow(priority int32) bool {
	for other := range m.priorities.All() {
		if other < priority {
			return true
		}
	}
	return false
}

func (m *model) countPriority(priority int32, sign int) {
	if count, _ := m.priorities.Get(priority); count+sign > 0 {
		m.priorities.Set(m.now, priority, count+sign)
	} else {
		m.priorities.Delete(m.now, priority)
	}
}

// candidate is a node and the pods that would have to leave it.
type candidate struct {
	node string
	// lower has all of its pods of a lower priority. That and victims have the most important first.
	lower, victims []*resident
	// violations counts the victims that a PodDisruptionBudget protects, which the scheduler only prefers to spare.
	violations int
	// lacksOnlyRoom is set if nothing but the resources of the node's own pods is in the way.
	lacksOnlyRoom bool
}

func moreImportantFirst(a, b *resident) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.started, b.started), cmp.Compare(a.name.Name, b.name.Name))
}

// lessHarmFirst is the scheduler's order: by budgets, by the most important victim's priority, by the
// sum of the priorities, counted from the least that there can be, and by how late that victim started.
func lessHarmFirst(a, b candidate) int {
	rank := func(c candidate) [4]int64 {
		if len(c.victims) == 0 {
			return [4]int64{0, math.MinInt64}
		}
		sum := int64(0)
		for _, r := range c.victims {
			sum += int64(r.priority) - math.MinInt32
		}
		return [4]int64{int64(c.violations), int64(c.victims[0].priority), sum, -int64(c.victims[0].started)}
	}
	first, second := rank(a), rank(b)
	return slices.Compare(first[:], second[:])
}

// candidatesAmong returns the first few nodes that have nothing against the pod but other pods, and enough room without those of
// a lower priority. Each has the victims that it takes to make that room, which a dry run may change. It also returns the nodes after them.
func (q *query) candidatesAmong(nodes []string) (candidates []candidate, rest []string) {
	var f findings
	for i, name := range nodes {
		if len(candidates) == maxCandidates {
			return candidates, nodes[i:]
		}
		h := q.hostNamed(name)
		if h == nil || h.node == nil {
			continue
		}
		c, used := candidate{node: name}, h.used
		for _, r := range h.bound {
			if r.priority < q.priority {
				c.lower = append(c.lower, r)
				used.add(r.requests, -1)
			}
		}
		if len(c.lower) == 0 || !q.hasRoom(h, &used) {
			continue
		}
		if q.judge(h, &f); f.isFirm || f.distance == 0 {
			continue
		}
		c.lacksOnlyRoom = f.distance == f.forRoom && len(h.nominated) == 0
		slices.SortFunc(c.lower, moreImportantFirst)
		for _, r := range c.lower {
			if used.add(r.requests, 1); !q.hasRoom(h, &used) {
				used.add(r.requests, -1)
				c.victims = append(c.victims, r)
			}
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func (m *model) bestOf(pod *v1.Pod, candidates []candidate) (best candidate, found bool) {
	slices.SortStableFunc(candidates, lessHarmFirst)
	compared := 0
	for _, estimate := range candidates {
		if found {
			if compared++; compared == maxCompared {
				break
			}
			if lessHarmFirst(best, estimate) <= 0 && m.isExact(estimate) {
				continue
			}
		}
		if c, helps := m.dryRun(pod, estimate); helps && (!found || lessHarmFirst(c, best) < 0) {
			best, found = c, true
		}
	}
	return best, found
}

// isExact reports whether a dry run could only confirm an estimate. If not, it may even find less harm: a pod that
// has to go for another reason makes room too, and the pods that a budget protects are put back first.
func (m *model) isExact(estimate candidate) bool {
	protected, _ := m.splitByBudgets(estimate.lower)
	return estimate.lacksOnlyRoom && len(protected) == 0
}

// dryRun takes all pods of a lower priority off a node, and puts back each that the pod can do with: first those that a
// budget protects, and the most important first. Their devices stay allocated meanwhile. It leaves the model as it was.
func (m *model) dryRun(pod *v1.Pod, c candidate) (_ candidate, helps bool) {
	fits := func() bool { return newQuery(m, pod, true).firstFit([]string{c.node}) == 0 }
	putBack := func(r *resident) { m.addResident(new(*r), c.node) } // Other models may be reading r.
	for _, r := range c.lower {
		m.removePod(r.name)
	}
	c.victims, helps = c.lower, fits()
	if helps {
		c.victims = nil
		protected, others := m.splitByBudgets(c.lower)
		for i, r := range slices.Concat(protected, others) {
			if putBack(r); fits() {
				continue
			}
			m.removePod(r.name)
			c.victims = append(c.victims, r)
			if i < len(protected) {
				c.violations++
			}
		}
		slices.SortFunc(c.victims, moreImportantFirst)
	}
	for _, r := range c.victims {
		putBack(r)
	}
	return c, helps && len(c.victims) > 0
}

// budget is a PodDisruptionBudget as preemption reads it.
type budget struct {
	*policyv1.PodDisruptionBudget
	pods labels.Selector
}

func (m *model) indexBudget(pdb *policyv1.PodDisruptionBudget) {
	// Unlike an eviction, the scheduler takes an empty selector to match no pod.
	if pods, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil && !pods.Empty() {
		others, _ := m.budgets.Get(pdb.Namespace)
		at, _ := slices.BinarySearchFunc(others, pdb.Name, func(b budget, name string) int { return cmp.Compare(b.Name, name) })
		m.budgets.Set(m.now, pdb.Namespace, slices.Insert(slices.Clip(others), at, budget{pdb, pods}))
	}
}

func (m *model) unindexBudget(pdb *policyv1.PodDisruptionBudget) {
	cow.EditList(m.now, &m.budgets, pdb.Namespace, func(all []budget) []budget {
		return slices.DeleteFunc(slices.Clone(all), func(b budget) bool { return b.PodDisruptionBudget == pdb })
	})
}

// splitByBudgets takes a pod to be protected if evicting it, and all before it, would exceed some budget. As in the scheduler,
// the pod then counts against no further budget. Here they come in the order of their names, so that the answer is always the same.
func (m *model) splitByBudgets(pods []*resident) (protected, others []*resident) {
	evicted := map[*policyv1.PodDisruptionBudget]int32{}
	exceedsABudget := func(r *resident) bool {
		budgets, _ := m.budgets.Get(r.name.Namespace)
		for _, b := range budgets {
			if len(r.labels.value) == 0 || !b.pods.Matches(r.labels.value) {
				continue
			}
			evicted[b.PodDisruptionBudget]++
			if evicted[b.PodDisruptionBudget] > b.Status.DisruptionsAllowed {
				return true
			}
		}
		return false
	}
	for _, r := range pods {
		if exceedsABudget(r) {
			protected = append(protected, r)
		} else {
			others = append(others, r)
		}
	}
	return protected, others
}
