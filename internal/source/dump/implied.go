package dump

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
)

// impliedBy returns the kinds that a cluster with this object has, or nearly always
// has. If a dump lacks one of those, kubectl was probably not allowed to list it.
func impliedBy(o object) (kinds []fit.Kind) {
	add := func(shown bool, implied ...fit.Kind) {
		if shown {
			kinds = append(kinds, implied...)
		}
	}
	switch o := o.(type) {
	case *v1.Pod:
		verdict, _ := conditions.Get(o, v1.PodScheduled)
		bound := o.Spec.NodeName != ""
		add(bound || !strings.HasPrefix(verdict.Message, "no nodes available"), fit.Nodes)
		add(bound && slices.ContainsFunc(o.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }), fit.PersistentVolumeClaims)
	case *v1.Node: // Each kubelet makes a CSINode, and runs some pod.
		add(o.Status.NodeInfo.KubeletVersion != "", fit.Pods, fit.CSINodes)
	case *v1.PersistentVolumeClaim:
		add(o.Status.Phase == v1.ClaimBound, fit.PersistentVolumes)
		add(metav1.HasAnnotation(o.ObjectMeta, volume.AnnStorageProvisioner), fit.StorageClasses)
	case *v1.PersistentVolume:
		add(o.Status.Phase == v1.VolumeBound, fit.PersistentVolumeClaims)
	case *storagev1.VolumeAttachment:
		add(true, fit.PersistentVolumes, fit.CSINodes)
	}
	return kinds
}
