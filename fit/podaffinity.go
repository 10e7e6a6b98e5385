package fit

import (
	"fmt"
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// checkPodAffinity wants, in the node's domain for each term, a pod that matches
// all of the terms. Nominated pods do not count, since they may never arrive.
func checkPodAffinity(q *query) filter {
	terms := q.ownTerms(PodAffinity, needs.AffinityTerms(&q.pod.Spec))
	if len(terms) == 0 {
		return nil
	}
	partners, anyPartner := make([]*tally, len(terms)), false
	for i, t := range terms {
		partners[i] = q.tallyMatching(t, terms...)
		anyPartner = anyPartner || partners[i].total > 0
	}
	// The first of some pods that must run beside each other may go anywhere.
	isFirst := !anyPartner && q.matchesAll(terms, q.pod.Namespace, q.pod.Labels)
	known := q.requires(Pods) && q.requires(Nodes) && !slices.ContainsFunc(terms, func(t term) bool { return !q.canApply(t) })

	return func(h *host, f *findings) {
		for i, o := range partners {
			domain, labelled := o.domainOf(h)
			switch {
			case !labelled:
				f.block(unsuited, func() Blocker { return o.lacksLabel(PodAffinity, "pod affinity", terms[i].position) })
			case known && !isFirst && o.counts[domain] == 0:
				f.block(lacking, func() Blocker {
					detail := fmt.Sprintf("%s has no pod that matches %q", o.describe(domain), terms[i].selector)
					if len(terms) > 1 {
						detail += " and the other terms too"
					}
					return Blocker{Code: PodAffinity, Detail: detail, Subject: Subject{Term: terms[i].position}}
				})
			}
		}
	}
}
