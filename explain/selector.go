package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// correctSelector is for a pod that selects no node at all. It corrects or drops a
// requirement that no node meets.
func correctSelector(facts *podFacts, rep *report, fixes *fixList, t trial, _ fit.Blocker) (trial, bool) {
	if facts.isPinnedToNothing() {
		return t, false
	}
	unmet := fewestUnmet(t.pod, facts.view.isMetSomewhere)
	if len(unmet) == 0 {
		return t, false
	}
	r := unmet[0]
	fact := "no node matches " + r.String()
	if r.isOneLabel() {
		fact = "no node has the label " + r.String()
	}
	dropped := t.editing(r.replace(nil)).with(ChangeSelector, costElsewhere, fmt.Sprintf("remove %s from the %s", r, facts.target.placeOf(t.pod, r)))
	if pool := facts.view.poolThatDeclares(r); pool != nil {
		rep.found(NodeAffinity, r.String(), fmt.Sprintf("%s yet, though those of %s would", fact, pool))
		return dropped, true
	}
	if intended, ok := facts.view.nearMissOf(r); ok {
		rep.foundTypo(NodeAffinity, r.String(), fact+didYouMean(intended.String()))
		return t.editing(r.replace(&intended)).with(ChangeSelector, costTypo, fmt.Sprintf("change %s to %s in the %s", r, intended, facts.target.placeOf(t.pod, r))), true
	}
	if intended, pool := correctTowardsPool(facts, fixes, t, r); pool != nil {
		rep.foundTypo(NodeAffinity, r.String(), fact+didYouMean(fmt.Sprintf("%s, of %s", intended, pool)))
		return dropped, true
	}

	rep.found(NodeAffinity, r.String(), fact)
	if class := t.pod.Spec.RuntimeClassName; class != nil && r.term == inNodeSelector && facts.target.stored == nil {
		rep.note("if its template does not ask for that, its RuntimeClass " + *class + " does")
	}
	if values := facts.view.labelValues(r.Key); len(values) > 0 && r.Key != v1.LabelHostname {
		rep.note(fmt.Sprintf("the nodes' values for %s are %s", r.Key, listOf(values)))
	}
	if len(t.steps) == 0 && len(unmet) == 1 {
		text := "add a node that matches " + r.String()
		if !strings.Contains(r.Key, "kubernetes.io/") { // Those labels state facts about a machine.
			text += ", or label one that should"
		}
		fixes.advise(AddNode, costNewKind, text)
	}
	return dropped, true
}

func (view *clusterView) isMetSomewhere(r requirement) bool {
	return slices.ContainsFunc(view.samples(nodeset.Traits{Labels: []string{r.Key}, Name: r.isField}), r.isMetBy)
}

// nearMissOf returns r with a typo in its key or its value corrected, if some node then meets it.
func (view *clusterView) nearMissOf(r requirement) (requirement, bool) {
	r, mayHaveTypo := r.corrected(maps.Keys(view.labelKeys()), view.labelValues)
	return r, mayHaveTypo && view.isMetSomewhere(r)
}

// describeSelector is for requirements that some nodes meet, though none meets all.
func describeSelector(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	if facts.isPinnedToNothing() {
		return
	}
	all := requirementsOf(t.pod)[0]
	var texts []string
	for _, r := range all {
		texts = append(texts, r.String())
	}
	switch {
	case len(all) == 0:
		rep.newNode.ruleOut()
		rep.found(NodeAffinity, "", b.Detail)
	case contradict(t.pod, nil):
		rep.newNode.ruleOut()
		rep.found(NodeAffinity, "", "its node selector and affinity contradict each other: no node can match "+listOf(texts))
	default:
		rep.found(NodeAffinity, "", fmt.Sprintf("no node matches the whole of its node selector and affinity; the closest, %s, %s", t.origin.Name, b.Detail))
	}
}

func selectorRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	unmet := fewestUnmet(t.pod, func(r requirement) bool { return r.isMetBy(t.origin) })
	if len(unmet) == 0 || unmet[0].isField && facts.group.Workload.Kind == daemonSet {
		return nil
	}
	r := unmet[0]
	if t.isOnNewNode() {
		return []trial{t.onOtherKind(b, "add a node that matches the whole of its node selector and affinity")}
	}
	if value, ok := t.origin.Labels[r.Key]; ok && r.Operator == v1.NodeSelectorOpIn && !r.isField && r.Key != v1.LabelHostname {
		other := r
		other.Values = []string{value}
		return []trial{t.editing(r.replace(&other)).with(ChangeSelector, costElsewhere, fmt.Sprintf("change %s to %s in the %s", r, other, facts.target.placeOf(t.pod, r)))}
	}
	return []trial{t.editing(r.replace(nil)).with(ChangeSelector, costElsewhere, fmt.Sprintf("remove %s from the %s", r, facts.target.placeOf(t.pod, r)))}
}
