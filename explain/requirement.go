package explain

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// inNodeSelector is the term of a requirement that is not part of an affinity.
const inNodeSelector = -1

// requirement is one thing that a pod asks of a node's labels or name.
type requirement struct {
	v1.NodeSelectorRequirement
	// term and index are its place in the required node affinity.
	term, index int
	isField     bool
}

// requirementsOf returns the pod's alternatives, of which a node must meet one whole. There is at least one.
func requirementsOf(pod *v1.Pod) [][]requirement {
	var always []requirement
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		in := v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeSelector[key]}}
		always = append(always, requirement{NodeSelectorRequirement: in, term: inNodeSelector})
	}
	var alternatives [][]requirement
	for i, term := range needs.NodeTerms(pod) {
		alternatives = append(alternatives, slices.Concat(always, requirementsIn(term, i)))
	}
	if len(alternatives) == 0 {
		return [][]requirement{always}
	}
	return alternatives
}

func requirementsIn(term v1.NodeSelectorTerm, position int) []requirement {
	var all []requirement
	for i, r := range term.MatchExpressions {
		all = append(all, requirement{r, position, i, false})
	}
	for i, r := range term.MatchFields {
		all = append(all, requirement{r, position, i, true})
	}
	return all
}

// fewestUnmet returns what is not met of the alternative that comes closest.
func fewestUnmet(pod *v1.Pod, isMet func(requirement) bool) []requirement {
	alternatives := requirementsOf(pod)
	for i := range alternatives {
		alternatives[i] = slices.DeleteFunc(alternatives[i], isMet)
	}
	return slices.MinFunc(alternatives, func(a, b []requirement) int { return len(a) - len(b) })
}

// contradict reports whether no node at all could meet both the pod's requirements and further ones.
func contradict(pod *v1.Pod, further []requirement) bool {
	return !slices.ContainsFunc(requirementsOf(pod), func(own []requirement) bool { return canAllHold(slices.Concat(own, further)) })
}

// canAllHold is false only if it is certain: if none of the values that one
// requirement allows suits the others on the same key.
func canAllHold(all []requirement) bool {
	for _, r := range all {
		suitsOthers := func(value string) bool {
			node := &v1.Node{}
			node.Name, node.Labels = value, map[string]string{r.Key: value}
			return !slices.ContainsFunc(all, func(other requirement) bool { return other.Key == r.Key && !other.isMetBy(node) })
		}
		if r.Operator == v1.NodeSelectorOpIn && !slices.ContainsFunc(r.Values, suitsOthers) {
			return false
		}
	}
	return true
}

func (r requirement) isMetBy(node *v1.Node) bool {
	term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{r.NodeSelectorRequirement}}
	if r.isField {
		term = v1.NodeSelectorTerm{MatchFields: term.MatchExpressions}
	}
	met, _ := corev1helper.MatchNodeSelectorTerms(node, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}})
	return met
}

func (r requirement) isOneLabel() bool {
	return r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 && !r.isField
}

// picksPool reports whether r asks for more than an operating system or a place.
func (r requirement) picksPool() bool {
	return r.Key != v1.LabelOSStable && r.Key != v1.LabelTopologyZone && r.Key != v1.LabelTopologyRegion
}

// corrected returns r with each typo for one of some keys, or for one of that key's values, put right. It returns false if r cannot have typos.
func (r requirement) corrected(keys iter.Seq[string], valuesOf func(key string) []string) (requirement, bool) {
	if r.isField || (r.Operator != v1.NodeSelectorOpIn && r.Operator != v1.NodeSelectorOpExists) {
		return r, false
	}
	if key, ok := nearmiss.Of(r.Key, keys); ok {
		r.Key = key
	}
	known := valuesOf(r.Key)
	r.Values = slices.Clone(r.Values)
	for i, written := range r.Values {
		if value, ok := nearmiss.Of(written, slices.Values(known)); ok {
			r.Values[i] = value
		}
	}
	return r, true
}

// namesNodes reports whether r lists the nodes themselves, so that no new one can meet it.
func (r requirement) namesNodes() bool {
	return r.Operator == v1.NodeSelectorOpIn && (r.isField || r.Key == v1.LabelHostname)
}

func (r requirement) String() string { return needs.Describe(r.NodeSelectorRequirement) }

// replace returns an edit that puts other in r's place, or removes r if other is nil.
func (r requirement) replace(other *requirement) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		if r.term == inNodeSelector {
			delete(spec.NodeSelector, r.Key)
			if other != nil {
				spec.NodeSelector[other.Key] = other.Values[0]
			}
			return
		}
		affinity := spec.Affinity.NodeAffinity
		term := &affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[r.term]
		list := &term.MatchExpressions
		if r.isField {
			list = &term.MatchFields
		}
		if other != nil {
			(*list)[r.index] = other.NodeSelectorRequirement
			return
		}
		*list = slices.Delete(*list, r.index, r.index+1)
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 { // An empty term would match no node, and not every one.
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	}
}
