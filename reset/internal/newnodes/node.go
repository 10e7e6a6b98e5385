package newnodes

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// maxShapes bounds a node's history. Forgetting a shape can make a verdict look
// stale once more than it should, but never hides a stale one.
const maxShapes = 4

// usableNode is one unbroken stretch of a node being usable. A change that
// matters to scheduling retires it and starts another with a longer history.
type usableNode struct {
	serial  uint64
	shapes  []shape // Oldest first.
	retired bool
}

// shape is a node's labels, taints and allocatable resources from some moment.
type shape struct {
	since time.Time
	node  *v1.Node
}

func (n *usableNode) current() *shape { return &n.shapes[len(n.shapes)-1] }

// holdsSince returns from when, without a break, the node could hold pod. A
// change that makes no difference to pod therefore does not count for it.
func (n *usableNode) holdsSince(pod *needs.Pod) (since time.Time, holds bool) {
	for _, s := range slices.Backward(n.shapes) {
		if !pod.Fits(s.node) {
			break
		}
		since, holds = s.since, true
	}
	return since, holds
}

func sameShape(a, b *v1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) &&
		maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, resource.Quantity.Equal) &&
		slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(x, y v1.Taint) bool {
			return x.MatchTaint(&y) && x.Value == y.Value
		})
}

// knownNode is what is remembered of every node, usable or not.
type knownNode struct {
	node   *v1.Node
	usable *usableNode
}

// nextShapes returns the history of a usable node after an update that was seen
// at now, or nil if the update changes nothing that matters.
func (k *knownNode) nextShapes(node *v1.Node, stamp, now time.Time) []shape {
	if k.node == nil || k.node.UID != node.UID {
		return []shape{{stamp, node}}
	}
	if before, _ := nodeset.UsableSince(k.node); stamp.After(before) {
		return []shape{{stamp, node}}
	}
	switch {
	case k.usable == nil: // Uncordoned, which leaves no timestamp.
		return []shape{{now, node}}
	case sameShape(k.node, node):
		return nil
	default:
		kept := k.usable.shapes[max(0, len(k.usable.shapes)-maxShapes+1):]
		return append(slices.Clone(kept), shape{now, node})
	}
}
