package trim

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// Node returns a copy of node with what decides whether, and since when, it
// could hold a pod, and with what it says of any trouble.
func Node(node *v1.Node) *v1.Node {
	out := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              node.Name,
			UID:               node.UID,
			ResourceVersion:   node.ResourceVersion,
			CreationTimestamp: node.CreationTimestamp,
			DeletionTimestamp: node.DeletionTimestamp,
			Labels:            node.Labels,
		},
		Spec:   v1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: node.Status,
	}
	// The status is emptied field by field, so that its declared features stay where
	// k8s.io/api has them.
	s := &out.Status
	s.Capacity, s.Conditions, s.Addresses, s.Images, s.VolumesInUse, s.VolumesAttached = nil, nil, nil, nil, nil, nil
	s.Config, s.RuntimeHandlers, s.Features, s.NodeInfo = nil, nil, nil, v1.NodeSystemInfo{}
	for _, c := range node.Status.Conditions {
		kept := v1.NodeCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}
		switch {
		case !nodeset.IsHealthy(c):
			kept.Reason, kept.Message = c.Reason, c.Message
		case c.Type != v1.NodeReady && c.Type != v1.NodeNetworkUnavailable:
			continue
		}
		s.Conditions = append(s.Conditions, kept)
	}
	return out
}
