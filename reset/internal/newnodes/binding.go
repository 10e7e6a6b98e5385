package newnodes

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
)

// placeThoseBeingBound gives their room in model to the pods for which the scheduler has chosen a
// node, and which wait for a volume there. Such a pod keeps its old verdict, and before 1.35 only its claim tells.
func placeThoseBeingBound(model *fit.Cluster, pods []*v1.Pod) {
	chosen := map[types.NamespacedName]string{}
	for claim := range model.Claims() {
		if node := claim.Annotations[volume.AnnSelectedNode]; node != "" && claim.Spec.VolumeName == "" {
			chosen[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = node
		}
	}
	for _, pod := range pods {
		for _, claim := range claimsOf(pod) {
			if node := chosen[claim]; node != "" {
				_ = model.Place(pod, node) // If the node has gone, the pod takes no room.
			}
		}
	}
}

// podsWithClaims returns those that wait. The caller holds the lock.
func (t *Tracker) podsWithClaims() (pods []*v1.Pod) {
	for _, known := range t.pods {
		if known.pod != nil && len(claimsOf(known.pod)) > 0 {
			pods = append(pods, known.pod)
		}
	}
	return pods
}

func claimsOf(pod *v1.Pod) (claims []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName})
		case v.Ephemeral != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, v)})
		}
	}
	return claims
}
