package fit

import v1 "k8s.io/api/core/v1"

// checkCordon lets a pod onto a cordoned node only if it tolerates the taint that
// goes with a cordon, as a DaemonSet's pods do.
func checkCordon(q *query) filter {
	if q.needs.Tolerates(v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}) {
		return nil
	}
	return func(h *host, f *findings) {
		if h.node.Spec.Unschedulable {
			f.block(outOfUse, func() Blocker { return Blocker{Code: NodeUnschedulable, Detail: "the node is cordoned"} })
		}
	}
}
