package nodeset

import (
	"time"

	v1 "k8s.io/api/core/v1"
)

// UsableSince reports whether node is Ready, uncordoned, not being deleted and
// has its network. The time is the latest of its creation and the transitions
// of those two conditions.
func UsableSince(node *v1.Node) (since time.Time, usable bool) {
	since = node.CreationTimestamp.Time
	ready, offline := false, false
	for _, c := range node.Status.Conditions {
		switch c.Type {
		case v1.NodeReady:
			ready = c.Status == v1.ConditionTrue
		case v1.NodeNetworkUnavailable:
			offline = c.Status == v1.ConditionTrue
		default:
			continue
		}
		if c.LastTransitionTime.After(since) {
			since = c.LastTransitionTime.Time
		}
	}
	return since, ready && !offline && !node.Spec.Unschedulable && node.DeletionTimestamp == nil
}

// IsHealthy reports whether a condition is as on a working node: Ready is true, and any other is not.
func IsHealthy(c v1.NodeCondition) bool {
	return (c.Type == v1.NodeReady) == (c.Status == v1.ConditionTrue)
}
