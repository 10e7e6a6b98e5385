package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/needs"
	"github.com/unschedwatch/unschedwatch/internal/nodeset"
)

// maxTaintKeys bounds the keys named in one finding.
const maxTaintKeys = 5

// inspect adds what the nodes show about pod, and corrects the advice by it.
func inspect(g *Group, pod *v1.Pod, nodes *nodeset.Index) {
	asks := needs.Of(pod)
	keys, name := asks.SelectsBy()
	classes := nodes.By(nodeset.Traits{Labels: keys, Name: name, Taints: true, Allocatable: true}).Classes
	var usable []*v1.Node // One of each class.
	selected, taints := 0, map[string]int{}
	for _, class := range classes {
		if !asks.Selects(class.Sample) {
			continue
		}
		selected++
		untolerated := asks.Untolerated(class.Sample)
		for _, taint := range slices.CompactFunc(untolerated, func(a, b v1.Taint) bool { return a.Key == b.Key }) {
			taints[taint.Key] += class.Size
		}
		if len(untolerated) == 0 {
			usable = append(usable, class.Sample)
		}
	}

	if selected == 0 && len(classes) > 0 && pinnedNode(pod) == "" {
		g.Findings = append(g.Findings, unmatched(pod, nodes)...)
		g.revise(remedy(Cause{Code: NodeAffinity}))
	}
	if len(taints) > 0 && (len(usable) == 0 || hasKeylessTaint(g.Causes)) {
		g.Findings = append(g.Findings, describeTaints(taints))
	}
	if tooLarge := oversized(asks, usable); len(tooLarge) > 0 {
		g.Findings = append(g.Findings, tooLarge...)
		g.revise(Unknown, "Lower the request, or add a larger kind of node: more of the same will not help.")
	}
}

// revise replaces the advice, unless no node could remove the main cause anyway.
func (g *Group) revise(helps Answer, nextStep string) {
	if g.NewNodeHelps != No {
		g.NewNodeHelps, g.NextStep = helps, nextStep
	}
}

func hasKeylessTaint(causes []Cause) bool {
	return slices.ContainsFunc(causes, func(c Cause) bool { return c.Code == UntoleratedTaint && c.Detail == "" })
}

func describeTaints(nodesByKey map[string]int) string {
	keys := slices.Sorted(maps.Keys(nodesByKey))
	slices.SortStableFunc(keys, func(a, b string) int { return nodesByKey[b] - nodesByKey[a] })
	var parts []string
	for _, key := range keys[:min(len(keys), maxTaintKeys)] {
		parts = append(parts, fmt.Sprintf("%s (on %d)", key, nodesByKey[key]))
	}
	if len(keys) > maxTaintKeys {
		parts = append(parts, fmt.Sprintf("and %d more", len(keys)-maxTaintKeys))
	}
	return "does not tolerate these taints of the nodes that it selects: " + strings.Join(parts, ", ")
}

// unmatched says which part of pod's selector or affinity no node meets.
func unmatched(pod *v1.Pod, nodes *nodeset.Index) []string {
	var findings []string
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		if want := pod.Spec.NodeSelector[key]; !anySelected(v1.PodSpec{NodeSelector: map[string]string{key: want}}, nodes) {
			findings = append(findings, fmt.Sprintf("no node has the label %s=%s", key, want))
		}
	}
	if terms := needs.NodeTerms(pod); len(terms) == 1 {
		for _, e := range terms[0].MatchExpressions {
			alone := &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{e}}}}
			spec := v1.PodSpec{Affinity: &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: alone}}}
			if !anySelected(spec, nodes) {
				findings = append(findings, strings.TrimSpace(fmt.Sprintf("no node matches %s %s %s", e.Key, e.Operator, strings.Join(e.Values, ","))))
			}
		}
	}
	if len(findings) == 0 {
		return []string{"no node matches the whole of its node selector and affinity"}
	}
	return findings
}

func anySelected(spec v1.PodSpec, nodes *nodeset.Index) bool {
	asks := needs.Of(&v1.Pod{Spec: spec})
	keys, _ := asks.SelectsBy()
	return slices.Contains(nodeset.Ask(nodes.By(nodeset.Traits{Labels: keys}), asks.Selects), true)
}

// oversized says how pod is too large for each of nodes, even an empty one.
func oversized(pod *needs.Pod, nodes []*v1.Node) []string {
	if len(nodes) == 0 || slices.ContainsFunc(nodes, pod.HasRoom) {
		return nil
	}
	var findings []string
	requests := pod.Requests
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		var largest resource.Quantity
		for _, node := range nodes {
			if has := node.Status.Allocatable[name]; has.Cmp(largest) > 0 {
				largest = has
			}
		}
		switch asks := requests[name]; {
		case asks.Cmp(largest) <= 0:
		case largest.IsZero():
			findings = append(findings, fmt.Sprintf("asks for %s %s; no node that it may use has any", &asks, name))
		default:
			findings = append(findings, fmt.Sprintf("asks for %s %s; the largest node that it may use has %s", &asks, name, &largest))
		}
	}
	if len(findings) == 0 {
		return []string{"no single node that it may use has all that it asks for"}
	}
	return findings
}

// pinnedNode returns the one node that pod's affinity names, as a DaemonSet's does.
func pinnedNode(pod *v1.Pod) string {
	pinned := ""
	for _, term := range needs.NodeTerms(pod) {
		i := slices.IndexFunc(term.MatchFields, func(f v1.NodeSelectorRequirement) bool {
			return f.Key == metav1.ObjectNameField && f.Operator == v1.NodeSelectorOpIn && len(f.Values) == 1
		})
		if i < 0 || (pinned != "" && pinned != term.MatchFields[i].Values[0]) {
			return ""
		}
		pinned = term.MatchFields[i].Values[0]
	}
	return pinned
}
