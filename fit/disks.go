package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

func disksOf(pod *v1.Pod) []v1.VolumeSource {
	var disks []v1.VolumeSource
	for i := range pod.Spec.Volumes {
		if source := &pod.Spec.Volumes[i].VolumeSource; needs.IsDisk(source) {
			disks = append(disks, *source)
		}
	}
	return disks
}

// checkDisks keeps two pods that name the same disk in their specs off one node.
func checkDisks(q *query) filter {
	disks := disksOf(q.pod)
	if len(disks) == 0 {
		return nil
	}
	return func(h *host, f *findings) {
		holders := q.holdersOn(h)
		for i := range disks {
			var holder *resident
			for _, r := range holders {
				if slices.ContainsFunc(r.holds.disks, func(other v1.VolumeSource) bool { return cannotShare(&disks[i], &other) }) {
					holder = firstByName(holder, r)
				}
			}
			if holder != nil {
				f.block(taken, func() Blocker {
					return holder.blocker(VolumeLimit, "another pod mounts the same disk")
				})
			}
		}
	}
}

// cannotShare reports whether a and b are one disk, and it cannot be mounted twice.
// Most kinds can be, if both mounts are read-only.
func cannotShare(a, b *v1.VolumeSource) bool {
	switch {
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		return a.GCEPersistentDisk.PDName == b.GCEPersistentDisk.PDName && (!a.GCEPersistentDisk.ReadOnly || !b.GCEPersistentDisk.ReadOnly)
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		sameCeph := slices.ContainsFunc(a.RBD.CephMonitors, func(monitor string) bool { return slices.Contains(b.RBD.CephMonitors, monitor) })
		return sameCeph && a.RBD.RBDPool == b.RBD.RBDPool && a.RBD.RBDImage == b.RBD.RBDImage && (!a.RBD.ReadOnly || !b.RBD.ReadOnly)
	default:
		return false
	}
}
