package fit

import v1 "k8s.io/api/core/v1"

// Rule is a check of the embedder's own, such as a scheduler plugin or extender makes.
type Rule interface {
	// For returns the check of nodes for pod, or nil if the rule does not apply to it.
	For(pod *v1.Pod) NodeCheck
}

// NodeCheck returns what keeps a pod off node, and names what applies there but
// could not be checked. It may be called more than once for a node, and from several
// goroutines. It must answer the same each time, and must not modify the node.
type NodeCheck func(node *v1.Node) (blockers []Blocker, unchecked []string)

// RuleFunc makes a function a [Rule].
type RuleFunc func(pod *v1.Pod) NodeCheck

// For implements [Rule].
func (f RuleFunc) For(pod *v1.Pod) NodeCheck {
	if f == nil || pod == nil {
		return nil
	}
	return f(pod)
}

// RuleWithObjects is a [Rule] that also reads the cluster's objects, such as its
// ResourceClaims or PriorityClasses. Neither it nor its check may keep them for later.
type RuleWithObjects func(objects *Objects, pod *v1.Pod) NodeCheck

// For implements [Rule], with no objects and no kind complete. A [Cluster] gives the rule its own.
func (f RuleWithObjects) For(pod *v1.Pod) NodeCheck { return f.with(&Objects{}).For(pod) }

func (f RuleWithObjects) with(objects *Objects) RuleFunc {
	if f == nil {
		return nil
	}
	return func(pod *v1.Pod) NodeCheck { return f(objects, pod) }
}

func (m *model) checkOf(rule Rule, pod *v1.Pod) NodeCheck {
	if withObjects, ok := rule.(RuleWithObjects); ok {
		return withObjects.with((*Objects)(&m.objects)).For(pod)
	}
	return rule.For(pod)
}

func (check NodeCheck) filter(h *host, f *findings) {
	blockers, unchecked := check(h.node)
	for _, blocker := range blockers {
		f.block(unsuited, func() Blocker { return blocker })
	}
	for _, what := range unchecked {
		f.skip(what)
	}
}
