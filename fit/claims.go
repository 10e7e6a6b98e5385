package fit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// claimRef is a claim that a pod names, or that is made for its generic ephemeral volume.
type claimRef struct {
	name      string
	ephemeral bool
}

func claimRefsOf(pod *v1.Pod) []claimRef {
	var refs []claimRef
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			refs = append(refs, claimRef{name: v.PersistentVolumeClaim.ClaimName})
		case v.Ephemeral != nil:
			refs = append(refs, claimRef{name: ephemeral.VolumeClaimName(pod, v), ephemeral: true})
		}
	}
	return refs
}

func (m *model) claim(namespace string, ref claimRef) *v1.PersistentVolumeClaim {
	claim, _ := store.Get[*v1.PersistentVolumeClaim](&m.objects, namespace, ref.name)
	return claim
}

// claimUse is one of a pod's claims, with the objects that it leads to. Each of
// those is nil if the model lacks it.
type claimUse struct {
	claimRef
	// object names the claim in a [Blocker].
	object string
	claim  *v1.PersistentVolumeClaim
	volume *v1.PersistentVolume
	class  *storagev1.StorageClass
}

func (m *model) claimUses(pod *v1.Pod) []claimUse {
	var uses []claimUse
	for _, ref := range claimRefsOf(pod) {
		u := claimUse{claimRef: ref, object: "PersistentVolumeClaim/" + pod.Namespace + "/" + ref.name, claim: m.claim(pod.Namespace, ref)}
		if u.claim != nil {
			u.volume, _ = m.volume(u.claim.Spec.VolumeName)
			u.class, _ = m.class(volume.GetPersistentVolumeClaimClass(u.claim))
		}
		uses = append(uses, u)
	}
	return uses
}

// bindsLate reports whether the claim waits for the scheduler to choose a node.
func (u claimUse) bindsLate() bool {
	return u.class != nil && u.claim.Spec.VolumeName == "" &&
		ptr.Deref(u.class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// checkClaims finds the claims that keep the pod off every node.
func checkClaims(q *query) filter {
	for _, u := range q.uses {
		fault := q.faultOf(u)
		blocker := Blocker{Code: VolumeUnbound, Detail: fault, Object: u.object}
		if fault != "" && !slices.Contains(q.everywhere.blockers, blocker) {
			q.everywhere.block(unsuited, func() Blocker { return blocker })
		}
	}
	return nil
}

// faultOf returns what is known to be wrong with a claim, or "".
func (q *query) faultOf(u claimUse) string {
	switch {
	case u.claim == nil && !q.requires(PersistentVolumeClaims):
		return ""
	case u.claim == nil && u.ephemeral:
		return "the claim for its ephemeral volume has not been created yet"
	case u.claim == nil:
		return "the claim does not exist"
	case u.claim.Status.Phase == v1.ClaimLost:
		return fmt.Sprintf("the claim has lost its volume %q", u.claim.Spec.VolumeName)
	case u.claim.DeletionTimestamp != nil:
		return "the claim is being deleted"
	case u.ephemeral && ephemeral.VolumeIsForPod(q.pod, u.claim) != nil:
		return "the claim has the name of its ephemeral volume, but does not belong to the pod"
	case u.claim.Spec.VolumeName != "":
		return q.faultOfBinding(u)
	default:
		return q.faultOfClass(u)
	}
}

func (q *query) faultOfBinding(u claimUse) string {
	if !metav1.HasAnnotation(u.claim.ObjectMeta, volume.AnnBindCompleted) {
		if u.claim.Status.Phase != v1.ClaimBound || verdictSays(q.pod, "unbound immediate PersistentVolumeClaims") {
			return fmt.Sprintf("the claim is not yet bound to its volume %q", u.claim.Spec.VolumeName)
		}
		// The scheduler goes by the annotation, which a dump may have been stripped of.
		q.everywhere.skip("whether a claim without the annotation " + volume.AnnBindCompleted + " is bound")
	}
	if u.volume == nil && q.requires(PersistentVolumes) {
		return fmt.Sprintf("the claim's volume %q does not exist", u.claim.Spec.VolumeName)
	}
	return ""
}

func (q *query) faultOfClass(u claimUse) string {
	class := volume.GetPersistentVolumeClaimClass(u.claim)
	switch {
	case class == "":
		return "the claim is unbound, and has no StorageClass"
	case u.bindsLate(), u.class == nil && !q.requires(StorageClasses):
		return ""
	case u.class == nil:
		return fmt.Sprintf("the claim is unbound, and its StorageClass %q does not exist", class)
	default:
		return fmt.Sprintf("the claim is unbound, though its StorageClass %q binds at once", class)
	}
}
