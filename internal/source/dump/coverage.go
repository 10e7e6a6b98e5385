package dump

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// Why a [Reader] does not have all objects of a kind. Each text follows the name of the kind.
var (
	// ErrNotSaved means that the inputs show no sign of the kind.
	ErrNotSaved = errors.New("are not in the input")
	// ErrPartial means that they have lost some of its objects, or never had them.
	ErrPartial = errors.New("are only partly in the input")
)

// coverage is the evidence for which kinds the inputs have in full.
type coverage struct {
	// seen has the kinds that were saved. Pods count only if one of them has a node.
	seen sets.Set[catalog.Kind]
	// implied has the kinds that the cluster must have, going by objects of other kinds.
	implied sets.Set[catalog.Kind]
	// partial has the kinds of which some objects are known to be missing.
	partial sets.Set[catalog.Kind]
	// sawPods is set by any pod, or by a list that could have had one.
	sawPods bool
}

func newCoverage() coverage {
	return coverage{seen: sets.New[catalog.Kind](), implied: sets.New[catalog.Kind](), partial: sets.New[catalog.Kind]()}
}

// Gap returns nil if the inputs have every object of a kind, and otherwise why not. It is valid after [Reader.Finish].
func (s *Reader) Gap(kind catalog.Kind) error {
	var ofSnapshot error
	for _, summary := range s.snapshots {
		isEmpty := summary.Kinds[kind] == snapshot.NotServed && kind.Entry().IsEmptyIfNotServed
		if (summary.Kinds[kind] == snapshot.Whole || isEmpty) && !s.coverage.partial.Has(kind) {
			return nil
		}
		ofSnapshot = cmp.Or(ofSnapshot, summary.Gap(kind))
	}
	switch {
	case s.coverage.partial.Has(kind):
		return ErrPartial
	case s.coverage.seen.Has(kind), len(s.snapshots) == 0 && s.isTakenAsEmpty(kind):
		return nil
	default:
		return cmp.Or(ofSnapshot, ErrNotSaved)
	}
}

// isTakenAsEmpty decides about a kind of which the inputs have no object, since kubectl leaves no trace of one that has none.
func (s *Reader) isTakenAsEmpty(kind catalog.Kind) bool {
	switch kind {
	case catalog.LimitRanges: // Most clusters have none.
		return true
	case catalog.DeviceTaintRules, catalog.ResourceClaims: // Whoever saved the slices was after DRA.
		return s.coverage.seen.Has(catalog.ResourceSlices) && !s.coverage.implied.Has(kind)
	case catalog.Deployments, catalog.ReplicaSets, catalog.StatefulSets, catalog.DaemonSets, catalog.Jobs:
		return s.seemsSavedInFull() && s.coverage.seen.Has(catalog.Events)
	default:
		return s.seemsSavedInFull() && slices.Contains(fit.Kinds(), fit.Kind(kind)) && !s.coverage.implied.Has(kind)
	}
}

// seemsSavedInFull reports whether the inputs seem to come from one "kubectl get" of all that
// decides where a pod fits. Every cluster has namespaces and priority classes, and little else
// is saved with both. A bundle has both too, but lacks other kinds.
func (s *Reader) seemsSavedInFull() bool {
	return s.coverage.seen.HasAll(catalog.Namespaces, catalog.PriorityClasses) && s.bundle.layout == noLayout
}

// SawPods reports whether the inputs have any pod, or show that there was none to save.
func (s *Reader) SawPods() bool { return s.coverage.sawPods || s.Gap(catalog.Pods) == nil }

// HasOnlyManifests reports whether the inputs have manifests, and nothing that tells of a cluster's state.
func (s *Reader) HasOnlyManifests() bool {
	return len(s.manifests) > 0 && !s.SawPods() && !s.coverage.seen.HasAny(catalog.Nodes, catalog.Events)
}

// impliedBy returns the kinds that a cluster with this object has, or nearly always
// has. If a dump lacks one of those, kubectl was probably not allowed to list it.
func impliedBy(o catalog.Object) (kinds []catalog.Kind) {
	add := func(shown bool, implied ...catalog.Kind) {
		if shown {
			kinds = append(kinds, implied...)
		}
	}
	switch o := o.(type) {
	case *v1.Pod:
		verdict, _ := conditions.Get(o, v1.PodScheduled)
		bound := o.Spec.NodeName != ""
		add(bound || !strings.HasPrefix(verdict.Message, "no nodes available"), catalog.Nodes)
		add(bound && slices.ContainsFunc(o.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }), catalog.PersistentVolumeClaims)
		add(len(o.Status.ResourceClaimStatuses) > 0 || slices.ContainsFunc(o.Spec.ResourceClaims, func(ref v1.PodResourceClaim) bool { return bound || ref.ResourceClaimName != nil }), catalog.ResourceClaims)
	case *v1.Node: // Each kubelet makes a CSINode, and runs some pod.
		add(o.Status.NodeInfo.KubeletVersion != "", catalog.Pods, catalog.CSINodes)
	case *v1.PersistentVolumeClaim:
		add(o.Status.Phase == v1.ClaimBound, catalog.PersistentVolumes)
		add(metav1.HasAnnotation(o.ObjectMeta, volume.AnnStorageProvisioner), catalog.StorageClasses)
	case *v1.PersistentVolume:
		add(o.Status.Phase == v1.VolumeBound, catalog.PersistentVolumeClaims)
	case *storagev1.VolumeAttachment:
		add(true, catalog.PersistentVolumes, catalog.CSINodes)
	}
	return kinds
}
