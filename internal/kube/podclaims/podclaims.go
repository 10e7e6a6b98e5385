// Package podclaims resolves a pod's PersistentVolumeClaims to their volumes and classes.
package podclaims

import (
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Ref is a claim that a pod names, or that is made for its generic ephemeral volume.
type Ref struct {
	Name      string
	Ephemeral bool
}

// Refs returns pod's claims, in the order of its volumes.
func Refs(pod *v1.Pod) []Ref {
	var refs []Ref
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			refs = append(refs, Ref{Name: v.PersistentVolumeClaim.ClaimName})
		case v.Ephemeral != nil:
			refs = append(refs, Ref{Name: ephemeral.VolumeClaimName(pod, v), Ephemeral: true})
		}
	}
	return refs
}

// Use is one of a pod's claims, with the objects that it leads to. Each of those is
// nil if it was not found.
type Use struct {
	Ref
	Claim  *v1.PersistentVolumeClaim
	Volume *v1.PersistentVolume
	Class  *storagev1.StorageClass
}

// Resolve looks up each of pod's claims in objects.
func Resolve(objects *store.Store, pod *v1.Pod) []Use {
	var uses []Use
	for _, ref := range Refs(pod) {
		u := Use{Ref: ref}
		u.Claim, _ = store.Get[*v1.PersistentVolumeClaim](objects, pod.Namespace, ref.Name)
		if u.Claim != nil {
			u.Volume, _ = store.Get[*v1.PersistentVolume](objects, "", u.Claim.Spec.VolumeName)
			u.Class, _ = store.Get[*storagev1.StorageClass](objects, "", u.ClassName())
		}
		uses = append(uses, u)
	}
	return uses
}

// ClassName returns the name of the claim's StorageClass, or "" if it has none or was not found.
func (u Use) ClassName() string {
	if u.Claim == nil {
		return ""
	}
	return volume.GetPersistentVolumeClaimClass(u.Claim)
}

// BindsLate reports whether the claim waits for the scheduler to choose a node.
func (u Use) BindsLate() bool {
	return u.Class != nil && u.Claim.Spec.VolumeName == "" &&
		ptr.Deref(u.Class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// IsForeignTo reports whether the claim has the name of an ephemeral volume of pod, but another owner.
func (u Use) IsForeignTo(pod *v1.Pod) bool {
	return u.Ephemeral && u.Claim != nil && ephemeral.VolumeIsForPod(pod, u.Claim) != nil
}
