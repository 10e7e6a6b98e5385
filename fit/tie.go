package fit

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// OnAnyNewNode returns what would block the pod on every node that could be added, whatever
// its size, labels and taints: a fault of a claim, say, or a tie to a node by name.
func (r *Result) OnAnyNewNode() []Blocker {
	q := r.query
	blockers := slices.Clone(q.everywhere.blockers)
	if names := needs.NamedNodes(q.pod); len(names) > 0 {
		blockers = append(blockers, Blocker{Code: NodeAffinity, Detail: "the pod is pinned to " + describeNodes(names)})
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
	return blockers
}

// namesNodes reports whether r is about a label that names one node, as those of local CSI drivers do.
func (m *model) namesNodes(r v1.NodeSelectorRequirement) bool {
	return r.Key == v1.LabelHostname || slices.ContainsFunc(r.Values, func(value string) bool {
		h := m.hostNamed(value)
		return h != nil && h.node != nil && namesOneNode(h.node, r.Key)
	})
}

func describeNodes(names []string) string {
	if len(names) == 1 {
		return "the node " + names[0]
	}
	return "the nodes " + strings.Join(names, ", ")
}
