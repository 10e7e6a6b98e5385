package fit

import (
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// spread is one hard topology spread constraint, with the pods that it counts.
type spread struct {
	topology
	// position is for [Subject.Term].
	position                    int
	selector                    labels.Selector
	maxSkew, minDomains         int
	honorsAffinity, honorsTaint bool
	// self is 1 if the pod counts under its own constraint.
	self int

	// counts is by domain. eligible is by slot: only such nodes make a domain, or add to one.
	counts   []int
	eligible []bool
	// emptiest is the domain with the fewest pods, and fewestElsewhere is the least
	// count among the others. With too few domains, there is no emptiest.
	emptiest        int32
	fewestElsewhere int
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
		topology:       q.topologyOf(c.TopologyKey),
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

// count fills in the counts. A node is eligible only if it has the keys of all the
// pod's constraints.
func (s *spread) count(q *query, all []*spread) {
	s.counts, s.eligible = make([]int, s.size()), make([]bool, len(q.hosts))
	exists := make([]bool, s.size())
	for slot := range q.hosts {
		lacksKey := slices.ContainsFunc(all, func(other *spread) bool {
			_, labelled := other.domainAt(int32(slot))
			return !labelled
		})
		if lacksKey || (s.honorsAffinity && !q.selected.at(slot)) || (s.honorsTaint && len(q.untolerated.at(slot)) > 0) {
			continue
		}
		domain, _ := s.domainAt(int32(slot))
		s.eligible[slot], exists[domain] = true, true
	}

	neighbours, _ := q.byLabels.Get(q.pod.Namespace)
	for _, g := range neighbours.All() {
		if s.selector.Empty() || !s.selector.Matches(g.value) { // The scheduler counts no pod for an empty selector.
			continue
		}
		for _, r := range g.members {
			if s.eligible[r.slot] && !r.terminating && !r.nominated {
				domain, _ := s.domainAt(r.slot)
				s.counts[domain]++
			}
		}
	}
	s.findEmptiest(exists)
}

func (s *spread) findEmptiest(exists []bool) {
	domains, fewest := 0, math.MaxInt
	s.fewestElsewhere = math.MaxInt
	for domain, count := range s.counts {
		if !exists[domain] {
			continue
		}
		domains++
		s.fewestElsewhere = min(s.fewestElsewhere, max(count, fewest))
		if count < fewest || (count == fewest && s.valueOf(int32(domain)) < s.valueOf(s.emptiest)) {
			s.emptiest, fewest = int32(domain), count
		}
	}
	if domains < max(s.minDomains, 1) {
		s.emptiest = -1
	}
}

// countsFor returns the pods in h's domain and in the emptiest one, as if the
// rivals that are nominated for h were there.
func (s *spread) countsFor(q *query, h *host, domain int32) (count, fewest int) {
	count = s.counts[domain]
	for r := range q.rivalsOn(h) {
		if s.eligible[h.slot] && r.name.Namespace == q.pod.Namespace && s.selector.Matches(r.labels.value) {
			count++
		}
	}
	switch s.emptiest {
	case -1:
		return count, 0
	case domain:
		return count, min(count, s.fewestElsewhere)
	default:
		return count, s.counts[s.emptiest]
	}
}

func (s *spread) describeFewest(fewest int) string {
	if s.emptiest == -1 {
		return fmt.Sprintf("there are fewer domains than the minDomains of %d", s.minDomains)
	}
	return fmt.Sprintf("%d in %s", fewest, s.describe(s.emptiest))
}
