package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// checkPodAntiAffinity keeps the pod out of the domains that have a pod it avoids.
func checkPodAntiAffinity(q *query) filter {
	terms := q.ownTerms(PodAntiAffinity, needs.AntiAffinityTerms(&q.pod.Spec))
	terms = slices.DeleteFunc(terms, func(t term) bool { return !q.canApply(t) })
	if len(terms) == 0 {
		return nil
	}
	avoided := make([]*tally, len(terms))
	for i, t := range terms {
		avoided[i] = q.tallyMatching(t, t)
	}
	return func(h *host, f *findings) {
		for i, o := range avoided {
			domain, labelled := o.domainOf(h)
			if !labelled {
				continue
			}
			var rival *resident
			for r := range q.rivalsOn(h) {
				if q.matchesAll(terms[i:i+1], r.name.Namespace, r.labels.value) {
					rival = firstByName(rival, r)
				}
			}
			if o.counts[domain] > 0 || rival != nil {
				f.block(taken, func() Blocker {
					b := firstByName(o.first[domain], rival).blocker(PodAntiAffinity, o.describe(domain)+" has a pod that it must avoid")
					b.Subject.Term = terms[i].position
					return b
				})
			}
		}
	}
}

// checkAntiAffinityOfOthers keeps the pod out of the domains that have a pod which avoids it.
func checkAntiAffinityOfOthers(q *query) filter {
	byKey := map[string]map[string]group[[]term]{}
	for _, g := range q.byAntiAffinity.All() {
		for _, t := range g.value {
			if !q.isAvoidedBy(t) {
				continue
			}
			if byKey[t.topologyKey] == nil {
				byKey[t.topologyKey] = map[string]group[[]term]{}
			}
			byKey[t.topologyKey][g.key] = g
		}
	}
	// The scheduler skips this whole check, nominated pods and all, for a pod that
	// has no terms of its own and that no bound pod avoids.
	applies := len(needs.AffinityTerms(&q.pod.Spec))+len(needs.AntiAffinityTerms(&q.pod.Spec)) > 0
	var repellers []*tally
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		t := q.tallyGroups(key, byKey[key])
		repellers = append(repellers, t)
		applies = applies || t.total > 0
	}
	if !applies || len(repellers) == 0 {
		return nil
	}
	return func(h *host, f *findings) {
		for _, o := range repellers {
			domain, labelled := o.domainOf(h)
			if !labelled {
				continue
			}
			var rival *resident // A nominated pod repels from its own node only, and not from the whole domain.
			for r := range q.rivalsOn(h) {
				if o.selects(r) {
					rival = firstByName(rival, r)
				}
			}
			if o.counts[domain] > 0 || rival != nil {
				f.block(taken, func() Blocker {
					return firstByName(o.first[domain], rival).blocker(PodAntiAffinity, o.describe(domain)+" has a pod whose anti-affinity refuses it")
				})
			}
		}
	}
}

// tallyGroups counts the members of some groups, which are given by their keys.
func (q *query) tallyGroups(topologyKey string, groups map[string]group[[]term]) *tally {
	keys := slices.Sorted(maps.Keys(groups))
	identity := func() string { return "repellers " + strings.Join(keys, "\x00") }
	return q.tallyOf(topologyKey, identity, func(t *tally) {
		t.selects = func(r *resident) bool { return r.antiAffinity != nil && slices.Contains(keys, r.antiAffinity.key) }
		for _, g := range groups {
			t.addAll(g.members)
		}
	})
}

// isAvoidedBy reports whether another pod's term is known to select the pod.
func (q *query) isAvoidedBy(t term) bool {
	return t.hasLabelsOf(q.pod.Labels) && q.canApply(t) && q.covers(t, q.pod.Namespace)
}

// antiAffinityTrait returns nil for a pod with no terms. As in the scheduler, one
// invalid term of a pod that is on a node already voids them all.
func antiAffinityTrait(pod *v1.Pod) *trait[[]term] {
	specs := needs.AntiAffinityTerms(&pod.Spec)
	if len(specs) == 0 {
		return nil
	}
	terms, parseErr := parseTerms(pod, specs)
	encoded, encodeErr := (&v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: specs}).Marshal()
	if parseErr != nil || encodeErr != nil {
		return nil
	}
	return &trait[[]term]{fmt.Sprintf("%q%s", pod.Namespace, encoded), terms}
}
