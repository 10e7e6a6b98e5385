package manifest

import (
	"cmp"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// storage creates claims in a model, and binds those that would be bound before any pod is scheduled.
type storage struct {
	cluster *fit.Cluster
	note    func(format string, args ...any)
	claims  sets.Set[types.NamespacedName]
	classes map[string]*storagev1.StorageClass
	// spare has the volumes that no claim is bound to, by name.
	spare        []*v1.PersistentVolume
	defaultClass *string
}

// newStorage gives cluster the storage and namespaces of the manifests. It leaves a volume that exists as it is.
func newStorage(cluster *fit.Cluster, added *store.Store, note func(string, ...any)) *storage {
	s := &storage{cluster: cluster, note: note, claims: sets.New[types.NamespacedName](), classes: map[string]*storagev1.StorageClass{}}
	existing := cluster.Objects()
	for pv := range store.All[*v1.PersistentVolume](added) {
		if existing.Get(fit.PersistentVolumes, "", pv.Name) == nil {
			pv.Status.Phase = v1.VolumeAvailable
			cluster.Set(pv)
		}
	}
	for namespace := range store.All[*v1.Namespace](added) {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, v1.LabelMetadataName, namespace.Name)
		cluster.Set(namespace)
	}
	for _, kind := range []catalog.Kind{catalog.StorageClasses, catalog.CSIDrivers} {
		for object := range added.All(kind) {
			cluster.Set(object)
		}
	}

	for claim := range cluster.Claims() {
		s.claims.Insert(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
	}
	s.spare = slices.DeleteFunc(slices.Collect(cluster.Volumes()), func(pv *v1.PersistentVolume) bool { return pv.Status.Phase != v1.VolumeAvailable })
	slices.SortFunc(s.spare, func(a, b *v1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	for _, class := range slices.SortedFunc(cluster.StorageClasses(), oldestFirst) {
		s.classes[class.Name] = class
		if class.Annotations[catalog.DefaultClassAnnotation] == "true" || class.Annotations[catalog.BetaDefaultClassAnnotation] == "true" {
			s.defaultClass = &class.Name // The newest wins.
		}
	}
	return s
}

// oldestFirst puts last the classes that have yet to be created.
func oldestFirst(a, b *storagev1.StorageClass) int {
	never := time.Unix(math.MaxInt32, 0)
	return cmp.Or(cmp.Or(a.CreationTimestamp.Time, never).Compare(cmp.Or(b.CreationTimestamp.Time, never)), cmp.Compare(b.Name, a.Name))
}

// createClaim leaves a claim that exists as it is. If claims were not read, it
// creates none, so that the pods which use it come out as unknown.
func (s *storage) createClaim(claim *v1.PersistentVolumeClaim) {
	name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
	if s.claims.Has(name) || !s.cluster.IsComplete(fit.PersistentVolumeClaims) {
		return
	}
	s.claims.Insert(name)
	claim.Status = v1.PersistentVolumeClaimStatus{Phase: v1.ClaimPending}
	if claim.Spec.StorageClassName == nil && !metav1.HasAnnotation(claim.ObjectMeta, v1.BetaStorageClassAnnotation) {
		claim.Spec.StorageClassName = cmp.Or(s.defaultClass, s.unreadClass())
	}
	class := s.classes[volume.GetPersistentVolumeClaimClass(claim)]
	if claim.Spec.VolumeName != "" || class == nil || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		pv := s.takeSpare(claim)
		if pv == nil {
			pv = s.provision(claim, class)
		}
		if pv != nil {
			pv.Spec.ClaimRef, pv.Status.Phase = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}, v1.VolumeBound
			claim.Spec.VolumeName, claim.Status.Phase = pv.Name, v1.ClaimBound
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
			s.cluster.Set(pv)
		}
	}
	s.cluster.Set(claim)
}

// unreadClass stands for a default that may exist, so that the model asks for the classes.
func (s *storage) unreadClass() *string {
	if s.cluster.IsComplete(fit.StorageClasses) {
		return nil
	}
	return new("(the default)")
}

// takeSpare returns a copy of the volume that the claim names, or of the smallest that suits it.
func (s *storage) takeSpare(claim *v1.PersistentVolumeClaim) *v1.PersistentVolume {
	suitable := slices.DeleteFunc(slices.Clone(s.spare), func(pv *v1.PersistentVolume) bool {
		return (claim.Spec.VolumeName != "" && pv.Name != claim.Spec.VolumeName) || !volume.CheckAccessModes(claim, pv)
	})
	const delayBinding, attributesClasses = false, true
	pv, _ := volume.FindMatchingVolume(claim, suitable, nil, nil, delayBinding, attributesClasses) // An invalid selector matches none.
	s.spare = slices.DeleteFunc(s.spare, func(other *v1.PersistentVolume) bool { return other == pv })
	return pv.DeepCopy()
}

// provision returns the volume that class would make at once, or nil if it makes none.
func (s *storage) provision(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass) *v1.PersistentVolume {
	if class == nil || claim.Spec.VolumeName != "" || class.Provisioner == volume.NotSupportedProvisioner {
		return nil
	}
	s.note("The StorageClass %s makes its volumes at once, in a zone that is not known. They are taken to be within reach of any node that it allows.", class.Name)
	pv := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "new volume of " + claim.Namespace + "." + claim.Name}}
	pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: pv.Name}
	var terms []v1.NodeSelectorTerm
	for _, allowed := range class.AllowedTopologies {
		var term v1.NodeSelectorTerm
		for _, r := range allowed.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: r.Key, Operator: v1.NodeSelectorOpIn, Values: r.Values})
		}
		terms = append(terms, term)
	}
	if len(terms) > 0 {
		pv.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: terms}}
	}
	return pv
}

func (s *storage) createEphemeralClaims(pod *v1.Pod) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := &v1.PersistentVolumeClaim{Spec: *v.Ephemeral.VolumeClaimTemplate.Spec.DeepCopy()}
		claim.Namespace, claim.Name = pod.Namespace, ephemeral.VolumeClaimName(pod, v)
		claim.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}}
		s.claims.Delete(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}) // That of a namesake goes with it.
		s.createClaim(claim)
	}
}
