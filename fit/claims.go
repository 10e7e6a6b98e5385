package fit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

func (m *model) claim(namespace string, ref podclaims.Ref) *v1.PersistentVolumeClaim {
	claim, _ := store.Get[*v1.PersistentVolumeClaim](&m.objects, namespace, ref.Name)
	return claim
}

// checkClaims finds the claims that keep the pod off every node.
func checkClaims(q *query) filter {
	for _, u := range q.uses {
		fault := q.faultOf(u)
		if fault == "" {
			continue
		}
		if blocker := q.claimBlocker(u, fault); !slices.Contains(q.everywhere.blockers, blocker) {
			q.everywhere.block(unsuited, func() Blocker { return blocker })
		}
	}
	return nil
}

// claimBlocker is for a claim that has no usable volume.
func (q *query) claimBlocker(u podclaims.Use, detail string) Blocker {
	return Blocker{
		Code:    VolumeUnbound,
		Detail:  detail,
		Object:  "PersistentVolumeClaim/" + q.pod.Namespace + "/" + u.Name,
		Subject: Subject{Claim: u.Name},
	}
}

// volumeBlocker is for a claim whose volume cannot be reached.
func volumeBlocker(u podclaims.Use, detail string) Blocker {
	return Blocker{
		Code:    VolumeTopology,
		Detail:  detail,
		Object:  "PersistentVolume/" + u.Volume.Name,
		Subject: Subject{Claim: u.Name},
	}
}

// faultOf returns what is known to be wrong with a claim, or "".
func (q *query) faultOf(u podclaims.Use) string {
	switch {
	case u.Claim == nil && !q.requires(PersistentVolumeClaims):
		return ""
	case u.Claim == nil && u.Ephemeral:
		return "the claim for its ephemeral volume has not been created yet"
	case u.Claim == nil:
		return "the claim does not exist"
	case u.Claim.Status.Phase == v1.ClaimLost:
		return fmt.Sprintf("the claim has lost its volume %q", u.Claim.Spec.VolumeName)
	case u.Claim.DeletionTimestamp != nil:
		return "the claim is being deleted"
	case u.IsForeignTo(q.pod):
		return "the claim has the name of its ephemeral volume, but does not belong to the pod"
	case u.Claim.Spec.VolumeName != "":
		return q.faultOfBinding(u)
	default:
		return q.faultOfClass(u)
	}
}

func (q *query) faultOfBinding(u podclaims.Use) string {
	if !metav1.HasAnnotation(u.Claim.ObjectMeta, volume.AnnBindCompleted) {
		if u.Claim.Status.Phase != v1.ClaimBound || verdictSays(q.pod, "unbound immediate PersistentVolumeClaims") {
			return fmt.Sprintf("the claim is not yet bound to its volume %q", u.Claim.Spec.VolumeName)
		}
		// The scheduler goes by the annotation, which a dump may have been stripped of.
		q.everywhere.skip("whether a claim without the annotation " + volume.AnnBindCompleted + " is bound")
	}
	if u.Volume == nil && q.requires(PersistentVolumes) {
		return fmt.Sprintf("the claim's volume %q does not exist", u.Claim.Spec.VolumeName)
	}
	return ""
}

func (q *query) faultOfClass(u podclaims.Use) string {
	class := u.ClassName()
	switch {
	case class == "":
		return "the claim is unbound, and has no StorageClass"
	case u.BindsLate(), u.Class == nil && !q.requires(StorageClasses):
		return ""
	case u.Class == nil:
		return fmt.Sprintf("the claim is unbound, and its StorageClass %q does not exist", class)
	default:
		return fmt.Sprintf("the claim is unbound, though its StorageClass %q binds at once", class)
	}
}
