package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// checkNodeAffinity applies the node selector and the required node affinity.
func checkNodeAffinity(q *query) filter {
	if !slices.Contains(q.selected.answers, false) {
		return nil
	}
	return func(h *host, f *findings) {
		if !q.selected.on(h) {
			f.block(unselected, func() Blocker { return Blocker{Code: NodeAffinity, Detail: describeMismatch(q.pod, h.node)} })
		}
	}
}

func describeMismatch(pod *v1.Pod, node *v1.Node) string {
	var unmet []string
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		want := pod.Spec.NodeSelector[key]
		if value, ok := node.Labels[key]; !ok || value != want {
			unmet = append(unmet, fmt.Sprintf("%s=%s%s", key, want, describeLabel(node, key)))
		}
	}
	unmet = append(unmet, unmetRequirements(needs.NodeTerms(pod), node)...)
	if len(unmet) == 0 {
		return "the pod's node affinity is empty, and so matches no node"
	}
	return "needs " + strings.Join(unmet, " and ")
}

// unmetRequirements describes what node lacks for the term that it comes closest to.
func unmetRequirements(terms []v1.NodeSelectorTerm, node *v1.Node) []string {
	meets := func(term v1.NodeSelectorTerm) bool {
		ok, _ := corev1helper.MatchNodeSelectorTerms(node, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}})
		return ok
	}
	var fewest []string
	for _, term := range terms {
		if meets(term) {
			return nil
		}
		var unmet []string
		for i, r := range term.MatchExpressions {
			if !meets(v1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions[i : i+1]}) {
				unmet = append(unmet, needs.Describe(r)+describeLabel(node, r.Key))
			}
		}
		for i, r := range term.MatchFields {
			if !meets(v1.NodeSelectorTerm{MatchFields: term.MatchFields[i : i+1]}) {
				unmet = append(unmet, needs.Describe(r))
			}
		}
		if len(fewest) == 0 || (len(unmet) > 0 && len(unmet) < len(fewest)) {
			fewest = unmet
		}
	}
	return fewest
}

func describeLabel(node *v1.Node, key string) string {
	if value, ok := node.Labels[key]; ok {
		return fmt.Sprintf(" (the node has %q)", value)
	}
	return " (the node has no such label)"
}
