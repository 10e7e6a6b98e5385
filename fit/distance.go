package fit

import (
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// distance is how far a node is from taking a pod: the sum over its blockers.
type distance int64

// These distances are between the nodes that a pod was meant for.
const (
	// taken is a node that would do, but for the other pods. A lack of some resource
	// adds up to as much again, by the share of the request that is missing.
	taken distance = 1_000
	// outOfUse is a node that is cordoned or unwell.
	outOfUse distance = 4_000
	// tooSmall is a node that would not do even if it were empty.
	tooSmall distance = 8_000
)

// These say that the pod was not meant for a node. Each is beyond any likely sum of those before it.
const (
	// unsuited is a node in the wrong zone, or one that lacks a label or a feature.
	unsuited distance = 1 << (24 + 8*iota)
	// reserved is a node that is kept for other pods.
	reserved
	// lacking is a node without something that the pod cannot do without, and that a
	// reserved node may have: its device, its local volume or its partner.
	lacking
	// unselected is a node that the pod itself rules out.
	unselected
)

func distanceOfTaint(taint v1.Taint) distance {
	switch taints.MeaningOf(taint) {
	case taints.Reserved:
		return reserved
	case taints.ControlPlane, taints.Fargate: // Any pool is a likelier place than these.
		return 4 * reserved
	default:
		return outOfUse
	}
}
