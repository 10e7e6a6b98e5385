package fit

import (
	"fmt"
	"math"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// spread is one hard topology spread constraint, with the pods that it counts.
type spread struct {
	*tally
	topologyKey string
	// position is for [Subject.Term].
	position                    int
	selector                    labels.Selector
	maxSkew, minDomains         int
	honorsAffinity, honorsTaint bool
	// self is 1 if the pod counts under its own constraint.
	self int

	// fewest is the least count among the domains, and nextFewest that among all but one that has the fewest.
	// With too few domains, the first is 0.
	fewest, nextFewest int
	hasTooFewDomains   bool
	// emptiest returns the first by name of the domains that have the fewest pods.
	emptiest func() int32
}

// checkSpread keeps the pod out of the domains that would have too many of its kind.
func checkSpread(q *query) filter {
	var spreads []*spread
	for i, c := range q.pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != v1.DoNotSchedule {
			continue
		}
		s, err := q.newSpread(c)
		if err != nil {
			q.everywhere.block(unsuited, func() Blocker {
				return Blocker{Code: TopologySpread, Detail: "a topology spread constraint is invalid: " + err.Error(), Subject: Subject{Term: i + 1}}
			})
			return nil
		}
		s.position = i + 1
		spreads = append(spreads, s)
	}
	if len(spreads) == 0 {
		return nil
	}
	// A node that is not known could raise or lower any skew, and so could a pod of the same namespace.
	countable := (q.objects.IsWhole(catalog.Pods, q.pod.Namespace) || q.requires(Pods)) && q.requires(Nodes)
	for _, s := range spreads {
		s.count(q, spreads)
	}
	return func(h *host, f *findings) {
		for _, s := range spreads {
			domain, labelled := s.domainOf(h)
			if !labelled {
				f.block(unsuited, func() Blocker { return s.lacksLabel(TopologySpread, "spread constraint", s.position) })
				continue
			}
			count, fewest := s.countsFor(q, h, domain)
			if skew := count + s.self - fewest; countable && skew > s.maxSkew {
				f.block(taken, func() Blocker {
					detail := fmt.Sprintf("the skew would be %d, over the maxSkew of %d: matching pods are %d in %s, and %s",
						skew, s.maxSkew, count, s.describe(domain), s.describeFewest(fewest))
					return Blocker{Code: TopologySpread, Detail: detail, Subject: Subject{Term: s.position}}
				})
			}
		}
	}
}

func (q *query) newSpread(c v1.TopologySpreadConstraint) (*spread, error) {
	selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
	if err != nil {
		return nil, err
	}
	for _, key := range c.MatchLabelKeys {
		if value, ok := q.pod.Labels[key]; ok {
			same, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(same...)
		}
	}
	s := &spread{
		topologyKey:    c.TopologyKey,
		selector:       selector,
		maxSkew:        int(c.MaxSkew),
		minDomains:     int(ptr.Deref(c.MinDomains, 1)),
		honorsAffinity: ptr.Deref(c.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor,
		honorsTaint:    ptr.Deref(c.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor,
	}
	if selector.Matches(labels.Set(q.pod.Labels)) {
		s.self = 1
	}
	return s, nil
}

// count gives s its tally. A node is eligible only if it has the keys of all the pod's constraints.
func (s *spread) count(q *query, all []*spread) {
	var keys []string
	for _, other := range all {
		keys = append(keys, other.topologyKey)
	}
	identity := func() string {
		nodes := v1.PodSpec{NodeSelector: q.pod.Spec.NodeSelector, Affinity: q.pod.Spec.Affinity, Tolerations: q.pod.Spec.Tolerations}
		encoded, _ := nodes.Marshal() // It does not fail for these types.
		return fmt.Sprintf("spread %q %q %q %t %t %s", q.pod.Namespace, s.selector, keys, s.honorsAffinity, s.honorsTaint, encoded)
	}
	s.tally = q.tallyOf(s.topologyKey, identity, func(t *tally) {
		s.findDomains(q, t, keys)
		namespace, selector := q.pod.Namespace, s.selector
		matches := func(set labels.Set) bool { return !selector.Empty() && selector.Matches(set) } // The scheduler counts no pod for an empty selector.
		t.selects = func(r *resident) bool {
			return r.name.Namespace == namespace && !r.terminating && matches(r.labels.value)
		}
		neighbours, _ := q.byLabels.Get(namespace)
		for _, g := range neighbours.All() {
			if !matches(g.value) {
				continue
			}
			for _, r := range g.members {
				if !r.terminating {
					t.add(r, 1)
				}
			}
		}
	})
	s.findFewest()
}

func (s *spread) findDomains(q *query, t *tally, keys []string) {
	asks, honorsAffinity, honorsTaint := q.needs, s.honorsAffinity, s.honorsTaint
	t.domains = &domains{isEligible: make([]bool, len(q.hosts)), nodes: make([]int32, t.size()), admits: func(node *v1.Node) bool {
		lacksKey := slices.ContainsFunc(keys, func(key string) bool { return !metav1.HasLabel(node.ObjectMeta, key) })
		return !lacksKey && (!honorsAffinity || asks.Selects(node)) && (!honorsTaint || len(asks.Untolerated(node)) == 0)
	}}
	// For the nodes that there are, the answers of their classes say the same at less cost.
	topologies := make([]topology, len(keys))
	for i, key := range keys {
		topologies[i] = q.topologyOf(key)
	}
	for slot := range q.hosts {
		lacksKey := slices.ContainsFunc(topologies, func(other topology) bool {
			_, labelled := other.domainAt(int32(slot))
			return !labelled
		})
		if !lacksKey && (!honorsAffinity || q.selected.at(slot)) && (!honorsTaint || len(q.untolerated.at(slot)) == 0) {
			t.addNode(int32(slot), 1)
		}
	}
}

func (s *spread) findFewest() {
	if s.hasTooFewDomains = s.domains.total < max(s.minDomains, 1); s.hasTooFewDomains {
		return
	}
	withCount := s.domains.withCount
	s.fewest = slices.IndexFunc(withCount, func(domains int32) bool { return domains > 0 })
	s.nextFewest = math.MaxInt
	for count := s.fewest; count < len(withCount) && s.nextFewest == math.MaxInt; count++ {
		if withCount[count] > 1 || (withCount[count] == 1 && count > s.fewest) {
			s.nextFewest = count
		}
	}
	s.emptiest = sync.OnceValue(func() int32 {
		emptiest := int32(-1)
		for domain := range int32(len(s.counts)) {
			if s.hasFewest(domain) && (emptiest < 0 || s.valueOf(domain) < s.valueOf(emptiest)) {
				emptiest = domain
			}
		}
		return emptiest
	})
}

func (s *spread) hasFewest(domain int32) bool {
	return s.domains.nodes[domain] > 0 && int(s.counts[domain]) == s.fewest
}

// countsFor returns the pods in h's domain and in the emptiest one, as if the
// rivals that are nominated for h were there.
func (s *spread) countsFor(q *query, h *host, domain int32) (count, fewest int) {
	count = int(s.counts[domain])
	for r := range q.rivalsOn(h) {
		if s.domains.isEligible[h.slot] && r.name.Namespace == q.pod.Namespace && s.selector.Matches(r.labels.value) {
			count++
		}
	}
	if !s.hasTooFewDomains && s.hasFewest(domain) {
		return count, min(count, s.nextFewest)
	}
	return count, s.fewest
}

func (s *spread) describeFewest(fewest int) string {
	if s.hasTooFewDomains {
		return fmt.Sprintf("there are fewer domains than the minDomains of %d", s.minDomains)
	}
	return fmt.Sprintf("%d in %s", fewest, s.describe(s.emptiest()))
}
