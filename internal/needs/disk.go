package needs

import v1 "k8s.io/api/core/v1"

// IsDisk reports whether a pod's volume names a disk that matters to the scheduler:
// one that two pods may not share, or that counts towards a node's attach limit.
func IsDisk(v *v1.VolumeSource) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil ||
		v.Cinder != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil
}
