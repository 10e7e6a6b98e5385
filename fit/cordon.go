package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// checkCordon lets a pod onto a cordoned node only if it tolerates the taint that
// goes with a cordon, as a DaemonSet's pods do.
func checkCordon(q *query) filter {
	cordoned := askClasses(q.model, nodeset.Traits{Taints: true}, func(node *v1.Node) bool { return node.Spec.Unschedulable })
	if !slices.Contains(cordoned.answers, true) || q.needs.Tolerates(v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}) {
		return nil
	}
	return func(h *host, f *findings) {
		if cordoned.on(h) {
			f.block(outOfUse, func() Blocker { return Blocker{Code: NodeUnschedulable, Detail: "the node is cordoned"} })
		}
	}
}
