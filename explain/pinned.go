package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// maxPinsChecked bounds how many of a DaemonSet's pods are checked on their own nodes.
const maxPinsChecked = 100

// pinsOf returns the requirements by which pod names its nodes, as a DaemonSet's
// does, or nil if it may also go to others.
func pinsOf(pod *v1.Pod) []requirement {
	var pins []requirement
	for _, alternative := range requirementsOf(pod) {
		i := slices.IndexFunc(alternative, requirement.namesNodes)
		if i < 0 {
			return nil
		}
		pins = append(pins, alternative[i])
	}
	return pins
}

func pinnedNames(pods ...*v1.Pod) []string {
	var names []string
	for _, pod := range pods {
		for _, pin := range pinsOf(pod) {
			names = append(names, pin.Values...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *podFacts) isPinnedToNothing() bool {
	pins := pinsOf(f.pod)
	return len(pins) > 0 && f.view.knows(fit.Nodes) && !slices.ContainsFunc(pins, f.view.isMetSomewhere)
}

// notePins says which nodes the pods are tied to, by their affinity or by a local volume.
func notePins(facts *podFacts, rep *report, fixes *fixList) {
	noteVolumeTies(facts, rep)
	own := pinnedNames(facts.pod)
	if len(own) == 0 {
		noteOtherTies(facts, rep, fixes)
		return
	}
	rep.newNode.ruleOut()
	switch all := pinnedNames(facts.group.Pods...); {
	case facts.isPinnedToNothing():
		rep.found(NodeAffinity, own[0], "pinned to the node "+listOf(own)+", which no longer exists")
		if facts.group.Workload.Kind == daemonSet {
			fixes.advise(RecreatePod, costUnblock, "delete the pod "+facts.pod.Name+", if its DaemonSet does not")
		}
	case len(all) == 1:
		rep.note("pinned to the node " + all[0])
	case len(all) == len(own):
		rep.note(fmt.Sprintf("pinned to %d nodes: %s", len(all), listOf(all)))
	default:
		rep.note(fmt.Sprintf("its pods are pinned to %d nodes, and each needs the fix on its own: %s", len(all), listOf(all)))
		noteBlockersOnPins(facts, rep)
	}
}

// noteOtherTies is for a pod that is tied to a node by a label which identifies that, or by the devices of a claim.
func noteOtherTies(facts *podFacts, rep *report, fixes *fixList) {
	for _, tie := range facts.result.OnAnyNewNode() {
		switch {
		case tie.Code == fit.NodeAffinity:
			rep.newNode.ruleOut()
			rep.note(strings.TrimPrefix(tie.Detail, "the pod is "))
		case tie.Subject.Fault == fit.Elsewhere && facts.isBlockedEverywhere():
			noteAllocatedClaims(facts, rep, fixes, tie)
		}
	}
}

// noteBlockersOnPins checks each pod on its own node, and puts together the nodes that answer alike.
func noteBlockersOnPins(facts *podFacts, rep *report) {
	nodesByAnswer := map[string][]string{}
	for _, pod := range facts.group.Pods[:min(len(facts.group.Pods), maxPinsChecked)] {
		names := pinnedNames(pod)
		if len(names) != 1 {
			continue
		}
		answer, _ := facts.view.cluster.Check(pod).Node(names[0])
		var phrases []string
		for _, b := range answer.Blockers {
			if b.Code != fit.UntoleratedTaint {
				b.Object = "" // Each node has another holder.
			}
			phrases = append(phrases, b.String())
		}
		if text := strings.Join(phrases, "; "); text != "" {
			nodesByAnswer[text] = append(nodesByAnswer[text], names[0])
		}
	}
	answers := slices.Sorted(maps.Keys(nodesByAnswer))
	slices.SortStableFunc(answers, func(a, b string) int { return len(nodesByAnswer[b]) - len(nodesByAnswer[a]) })
	for _, text := range answers[:min(len(answers), maxListed)] {
		slices.Sort(nodesByAnswer[text])
		rep.note("on " + listOf(nodesByAnswer[text]) + ": " + text)
	}
}
