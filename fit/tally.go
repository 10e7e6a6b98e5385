package fit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// maxTallies bounds those that a model keeps current. Pods are placed workload by workload, so few are in use at a time.
const maxTallies = 8

// tally counts some of the bound pods in each domain of a topology. To count them takes a pass over those pods,
// and the pods of a StatefulSet all differ in their labels. So a model keeps the tallies of [Cluster.FirstFit]
// current, and placing many pods in turn takes time in proportion to their number.
type tally struct {
	topology
	// identity is equal for tallies of one topology that count the same.
	identity string
	selects  func(*resident) bool
	// counts is by domain, and so is first, which has one of the pods. Only a check that describes a blocker
	// reads that, and the tallies of such a check are new.
	counts []int32
	first  []*resident
	total  int
	// domains is set if only some nodes count, as for a spread.
	domains *domains
}

// domains is the nodes that a tally counts on, and how many pods the domains of those have.
type domains struct {
	admits func(*v1.Node) bool
	// isEligible is by slot, nodes by domain, and withCount by a number of pods.
	isEligible       []bool
	nodes, withCount []int32
	total            int
}

// tallyOf returns a tally that the model has kept, or else has fill count the pods for a new one.
func (q *query) tallyOf(topologyKey string, identity func() string, fill func(*tally)) *tally {
	t := &tally{topology: q.topologyOf(topologyKey)}
	if q.keepsTallies {
		t.identity = identity()
		if i := slices.IndexFunc(q.tallies, func(kept *tally) bool { return kept.partition == t.partition && kept.identity == t.identity }); i >= 0 {
			return q.tallies[i]
		}
		q.tallies = slices.Insert(q.tallies[:min(len(q.tallies), maxTallies-1)], 0, t)
	}
	t.counts = make([]int32, t.size())
	fill(t)
	return t
}

// tallyMatching counts the pods that all of some terms select, by the topology of one.
func (q *query) tallyMatching(by term, terms ...term) *tally {
	identity := func() (text string) {
		for _, t := range terms {
			text += fmt.Sprintf("%t %q %q %t %v;", t.selector.Empty(), t.selector, t.namespaces, t.namespaceSelector == nil, t.namespaceSelector)
		}
		return text
	}
	m := q.model
	return q.tallyOf(by.topologyKey, identity, func(t *tally) {
		t.selects = func(r *resident) bool { return m.matchesAll(terms, r.name.Namespace, r.labels.value) }
		for pods := range m.matching(terms...) {
			t.addAll(pods)
		}
	})
}

// addAll counts some pods that are known to be selected.
func (t *tally) addAll(pods []*resident) {
	if t.first == nil {
		t.first = make([]*resident, t.size())
	}
	for _, r := range pods {
		if domain, counts := t.add(r, 1); counts {
			t.first[domain] = firstByName(t.first[domain], r)
		}
	}
}

// add counts a pod that is selected, or with a sign of -1 takes it off.
func (t *tally) add(r *resident, sign int32) (domain int32, counts bool) {
	domain, labelled := t.domainAt(r.slot)
	if !labelled || r.nominated || (t.domains != nil && !t.domains.isEligible[r.slot]) {
		return 0, false
	}
	if t.domains != nil {
		t.domains.count(t.counts[domain], -1)
		t.domains.count(t.counts[domain]+sign, 1)
	}
	t.counts[domain] += sign
	t.total += int(sign)
	return domain, true
}

func (d *domains) count(pods, sign int32) {
	d.withCount = extended(d.withCount, int(pods)+1)
	d.withCount[pods] += sign
}

// addNode takes in a node that the tally's domains admit, or with a sign of -1 one that has gone. No pod of it is counted then.
func (t *tally) addNode(slot, sign int32) {
	d := t.domains
	domain, _ := t.domainAt(slot)
	d.isEligible[slot] = sign > 0
	d.nodes[domain] += sign
	if d.nodes[domain] == max(0, sign) { // It is the first or the last.
		d.count(0, sign)
		d.total += int(sign)
	}
}

func extended[T any](items []T, length int) []T {
	return append(items, make([]T, max(0, length-len(items)))...)
}

// tallyPod brings the tallies up to date with a pod that has come, or with a sign of -1 is about to go.
func (m *model) tallyPod(r *resident, sign int32) {
	for _, t := range m.tallies {
		if t.selects(r) {
			t.add(r, sign)
		}
	}
}

// tallyNode is like tallyPod, for a node and its pods.
func (m *model) tallyNode(h *host, sign int32) {
	m.tallies = slices.DeleteFunc(m.tallies, func(t *tally) bool { return t.partition != m.topologyOf(t.key).partition })
	for _, t := range m.tallies {
		t.counts = extended(t.counts, t.size())
		isAdmitted := false
		if d := t.domains; d != nil {
			d.isEligible, d.nodes = extended(d.isEligible, len(m.hosts)), extended(d.nodes, t.size())
			isAdmitted = d.admits(h.node)
		}
		if isAdmitted && sign > 0 {
			t.addNode(h.slot, sign)
		}
		for _, r := range h.bound {
			if t.selects(r) {
				t.add(r, sign)
			}
		}
		if isAdmitted && sign < 0 {
			t.addNode(h.slot, sign)
		}
	}
}
