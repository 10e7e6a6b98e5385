package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// OnAnyNewNode returns what would block the pod on every node that could be added, whatever
// its size, labels and taints: a fault of a claim, say, or a tie to a node by name.
func (r *Result) OnAnyNewNode() []Blocker {
	q := r.query
	blockers := slices.Clone(q.everywhere.blockers)
	if names := needs.NamedNodes(q.pod); len(names) > 0 {
		blockers = append(blockers, Blocker{Code: NodeAffinity, Detail: "the pod is pinned to " + describeNodes(names)})
	} else if r, isPinned := q.identifyingLabel(); isPinned {
		blockers = append(blockers, Blocker{Code: NodeAffinity, Detail: "the pod is pinned by " + needs.Describe(r) + ", a label whose value differs on every node"})
	}
	for _, u := range q.uses {
		switch {
		case u.Volume != nil:
			if names := needs.NamedIn(nodeTermsOf(u.Volume), q.namesNodes); len(names) > 0 {
				blockers = append(blockers, volumeBlocker(u, "the volume is local to "+describeNodes(names)))
			}
		case u.BindsLate() && u.Claim.Annotations[volume.AnnSelectedNode] != "":
			blockers = append(blockers, q.claimBlocker(u, fmt.Sprintf(beingProvisioned, u.Claim.Annotations[volume.AnnSelectedNode])))
		}
	}
	for _, claim := range q.deviceClaims {
		if !claim.IsAllocated() || claim.Status.Allocation.NodeSelector == nil {
			continue
		}
		// The scheduler takes back the devices of a claim that no other pod uses.
		if b := q.elsewhereBlocker(claim); b.Subject.Pod.Name != "" && len(needs.NamedIn(claim.Status.Allocation.NodeSelector.NodeSelectorTerms, q.namesNodes)) > 0 {
			blockers = append(blockers, b)
		}
	}
	return blockers
}

// namesNodes reports whether r is about a label that identifies a node, as those of local CSI drivers do.
func (m *model) namesNodes(r v1.NodeSelectorRequirement) bool {
	if r.Key == v1.LabelHostname {
		return true
	}
	return slices.ContainsFunc(m.index.By(nodeset.Traits{Labels: []string{r.Key}}).Classes, func(class nodeset.Class) bool {
		value, isLabelled := class.Sample.Labels[r.Key]
		return isLabelled && slices.Contains(r.Values, value) && m.index.Identifies(class.Sample, r.Key)
	})
}

// identifyingLabel returns the requirement by which a pod's selector, or its one term, picks single nodes.
func (q *query) identifyingLabel() (v1.NodeSelectorRequirement, bool) {
	var requirements []v1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(q.pod.Spec.NodeSelector)) {
		requirements = append(requirements, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{q.pod.Spec.NodeSelector[key]}})
	}
	if terms := needs.NodeTerms(q.pod); len(terms) == 1 {
		requirements = append(requirements, terms[0].MatchExpressions...)
	}
	for _, r := range requirements {
		if r.Operator == v1.NodeSelectorOpIn && q.namesNodes(r) {
			return r, true
		}
	}
	return v1.NodeSelectorRequirement{}, false
}

func describeNodes(names []string) string {
	if len(names) == 1 {
		return "the node " + names[0]
	}
	return "the nodes " + strings.Join(names, ", ")
}
