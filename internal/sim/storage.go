package sim

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// before has the model's objects at the start. exists overrides it, for the claims that have come or gone since.
	before *store.Store
	exists map[types.NamespacedName]bool
	// spare returns the volumes that no claim was bound to at the start, by name. taken has those that are now.
	spare        func() []*v1.PersistentVolume
	taken        sets.Set[*v1.PersistentVolume]
	defaultClass func() *string
}

func newStorage(cluster *fit.Cluster, note func(string, ...any)) *storage {
	s := &storage{
		cluster: cluster,
		note:    note,
		before:  (*store.Store)(cluster.Objects()),
		exists:  map[types.NamespacedName]bool{},
		taken:   sets.New[*v1.PersistentVolume](),
	}
	s.spare = sync.OnceValue(func() []*v1.PersistentVolume {
		return slices.DeleteFunc(store.Sorted[*v1.PersistentVolume](s.before), func(pv *v1.PersistentVolume) bool { return pv.Status.Phase != v1.VolumeAvailable })
	})
	s.defaultClass = sync.OnceValue(func() (name *string) {
		for _, class := range slices.SortedFunc(store.All[*storagev1.StorageClass](s.before), oldestFirst) {
			if class.Annotations[catalog.DefaultClassAnnotation] == "true" || class.Annotations[catalog.BetaDefaultClassAnnotation] == "true" {
				name = &class.Name // The newest wins.
			}
		}
		return cmp.Or(name, s.unreadClass())
	})
	return s
}

// oldestFirst puts last the classes that have yet to be created.
func oldestFirst(a, b *storagev1.StorageClass) int {
	never := time.Unix(math.MaxInt32, 0)
	return cmp.Or(cmp.Or(a.CreationTimestamp.Time, never).Compare(cmp.Or(b.CreationTimestamp.Time, never)), cmp.Compare(b.Name, a.Name))
}

// prepare returns a copy of a claim as the API server would store it, or false if it exists. If claims were
// not read it returns false too, so that none is created and the pods which use it come out as unknown.
func (s *storage) prepare(given *v1.PersistentVolumeClaim) (claim *v1.PersistentVolumeClaim, isNew bool) {
	exists, hasChanged := s.exists[nameOf(given)]
	if !hasChanged {
		exists = s.before.Get(catalog.PersistentVolumeClaims, nameOf(given)) != nil
	}
	if exists || !s.cluster.IsComplete(fit.PersistentVolumeClaims) {
		return nil, false
	}
	claim = given.DeepCopy()
	claim.Status = v1.PersistentVolumeClaimStatus{Phase: v1.ClaimPending}
	if claim.Spec.StorageClassName == nil && !metav1.HasAnnotation(claim.ObjectMeta, v1.BetaStorageClassAnnotation) {
		claim.Spec.StorageClassName = s.defaultClass()
	}
	return claim, true
}

// forget makes a claim as if it had been deleted.
func (s *storage) forget(name types.NamespacedName) { s.exists[name] = false }

// create takes over a claim from prepare.
func (s *storage) create(claim *v1.PersistentVolumeClaim) {
	s.exists[nameOf(claim)] = true
	class, _ := store.Get[*storagev1.StorageClass](s.before, "", volume.GetPersistentVolumeClaimClass(claim))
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
	suitable := slices.DeleteFunc(slices.Clone(s.spare()), func(pv *v1.PersistentVolume) bool {
		return s.taken.Has(pv) || (claim.Spec.VolumeName != "" && pv.Name != claim.Spec.VolumeName) || !volume.CheckAccessModes(claim, pv)
	})
	const delayBinding, attributesClasses = false, true
	pv, _ := volume.FindMatchingVolume(claim, suitable, nil, nil, delayBinding, attributesClasses) // An invalid selector matches none.
	s.taken.Insert(pv)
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
