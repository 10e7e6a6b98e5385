package fit

import "strings"

// checkTaints finds each taint that forbids scheduling and is not tolerated.
func checkTaints(q *query) filter {
	return func(h *host, f *findings) {
		taints := q.untolerated.on(h)
		for i := range taints {
			taint, far := &taints[i], unsuited
			if strings.HasPrefix(taint.Key, "node.kubernetes.io/") { // These mirror a node's conditions.
				far = outOfUse
			}
			f.block(far, func() Blocker { return Blocker{Code: UntoleratedTaint, Detail: taint.Key, Object: taint.ToString()} })
		}
	}
}
