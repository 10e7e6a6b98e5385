package source

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// ReadModel reads, from all namespaces, the kinds that the model needs to check pods, and
// some more. It reads nothing for no pods, and nothing further if it cannot read the nodes.
// It fails only if ctx ends.
func (s *Source) ReadModel(ctx context.Context, pods []*v1.Pod, also ...fit.Kind) error {
	mayTry := func(kind fit.Kind) bool {
		return s.gaps[catalog.Kind(kind)] == nil && slices.Contains(s.options.Kinds, catalog.Kind(kind))
	}
	for s.gaps[catalog.Nodes] == nil {
		lacking := append(s.cluster.Lacks(pods), slices.DeleteFunc(slices.Clone(also), s.cluster.IsComplete)...)
		if !slices.ContainsFunc(lacking, mayTry) && namesWhatIsMissing(s.cluster, pods) {
			lacking = slices.DeleteFunc(KindsForVolumes(), s.cluster.IsComplete)
		}
		next := slices.IndexFunc(lacking, mayTry)
		if next < 0 {
			break
		}
		if kind := catalog.Kind(lacking[next]); !s.Read(ctx, Query{Kind: kind}) && ctx.Err() != nil {
			return s.gaps[kind]
		}
	}
	bringsClaims := s.cluster.IsComplete(fit.Pods) && slices.ContainsFunc(pods, s.mayBringClaims)
	if bringsClaims {
		for _, kind := range KindsForVolumes() {
			s.TryRead(ctx, Query{Kind: catalog.Kind(kind)})
		}
	}
	if s.cluster.IsComplete(fit.Nodes) {
		s.readCapacities(ctx, pods, bringsClaims || slices.Contains(also, fit.StorageClasses))
		s.readDevices(ctx, pods)
	}
	return nil
}

// mayBringClaims reports whether pod is of a StatefulSet whose further pods would get claims of their own.
func (s *Source) mayBringClaims(pod *v1.Pod) bool {
	key := workload.Of(pod)
	if key.Kind != workload.StatefulSet {
		return false
	}
	if set, isRead := store.Get[*appsv1.StatefulSet](s.objects(), key.Namespace, key.Name); isRead {
		return len(set.Spec.VolumeClaimTemplates) > 0
	}
	return len(podclaims.Refs(pod)) > 0
}

// KindsForVolumes returns all that the model may need for a claim that it has yet to be given.
func KindsForVolumes() []fit.Kind {
	return slices.DeleteFunc(fit.Kinds(), func(kind fit.Kind) bool { return kind == fit.Namespaces })
}

// namesWhatIsMissing reports whether a pod names a claim, or its claim a class, that is
// missing while others exist. One of those may have been meant, and to try it takes all of the storage.
func namesWhatIsMissing(cluster *fit.Cluster, pods []*v1.Pod) bool {
	missing, classes := sets.New[types.NamespacedName](), sets.New[string]()
	for _, pod := range pods {
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil {
				missing.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName})
			}
		}
	}
	for class := range cluster.StorageClasses() {
		classes.Insert(class.Name)
	}
	hasClaims := false
	for claim := range cluster.Claims() {
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		if missing.Has(name) && claim.Spec.VolumeName == "" && classes.Len() > 0 && !classes.Has(volume.GetPersistentVolumeClaimClass(claim)) {
			return true
		}
		missing.Delete(name)
		hasClaims = true
	}
	return hasClaims && missing.Len() > 0
}
