package fit

import (
	"fmt"
	"maps"
	"slices"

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
	avoided := make([]occupants, len(terms))
	for i, t := range terms {
		avoided[i] = q.newOccupants(t.topologyKey)
		for pods := range q.matching(t) {
			avoided[i].add(pods)
		}
	}
	return func(h *host, f *findings) {
		for i, o := range avoided {
			domain, labelled := o.domainOf(h)
			if !labelled {
				continue
			}
			other := o.byDomain[domain]
			for r := range q.rivalsOn(h) {
				if q.matchesAll(terms[i:i+1], r.name.Namespace, r.labels.value) {
					other = firstByName(other, r)
				}
			}
			if other != nil {
				f.block(taken, func() Blocker {
					b := other.blocker(PodAntiAffinity, o.describe(domain)+" has a pod that it must avoid")
					b.Subject.Term = terms[i].position
					return b
				})
			}
		}
	}
}

// checkAntiAffinityOfOthers keeps the pod out of the domains that have a pod which avoids it.
func checkAntiAffinityOfOthers(q *query) filter {
	// A nominated pod repels from its own node only, and not from the whole domain.
	type place struct {
		slot int32
		key  string
	}
	nominated := map[place]*resident{}
	byKey := map[string]occupants{}
	// The scheduler skips this whole check, nominated pods and all, for a pod that
	// has no terms of its own and that no bound pod avoids.
	applies := len(needs.AffinityTerms(&q.pod.Spec))+len(needs.AntiAffinityTerms(&q.pod.Spec)) > 0
	for _, g := range q.byAntiAffinity.All() {
		for _, t := range g.value {
			if !q.isAvoidedBy(t) {
				continue
			}
			if _, ok := byKey[t.topologyKey]; !ok {
				byKey[t.topologyKey] = q.newOccupants(t.topologyKey)
			}
			applies = byKey[t.topologyKey].add(g.members) || applies
			for _, r := range g.members {
				if r.nominated && q.yieldsTo(r) {
					at := place{r.slot, t.topologyKey}
					nominated[at] = firstByName(nominated[at], r)
				}
			}
		}
	}
	if !applies {
		return nil
	}
	var repellers []occupants
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		repellers = append(repellers, byKey[key])
	}

	return func(h *host, f *findings) {
		for _, o := range repellers {
			domain, labelled := o.domainOf(h)
			if !labelled {
				continue
			}
			other := o.byDomain[domain]
			if len(h.nominated) > 0 {
				other = firstByName(other, nominated[place{h.slot, o.key}])
			}
			if other != nil {
				f.block(taken, func() Blocker {
					return other.blocker(PodAntiAffinity, o.describe(domain)+" has a pod whose anti-affinity refuses it")
				})
			}
		}
	}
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
