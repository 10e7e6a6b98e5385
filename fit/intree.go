package fit

import v1 "k8s.io/api/core/v1"

// The in-tree volume plugins whose work a CSI driver has taken over.
const (
	awsPlugin      = "kubernetes.io/aws-ebs"
	gcePlugin      = "kubernetes.io/gce-pd"
	azurePlugin    = "kubernetes.io/azure-disk"
	cinderPlugin   = "kubernetes.io/cinder"
	portworxPlugin = "kubernetes.io/portworx-volume"
)

// successorOf returns the CSI driver that stands in for an in-tree plugin, or "".
func successorOf(plugin string) string {
	switch plugin {
	case awsPlugin:
		return "ebs.csi.aws.com"
	case gcePlugin:
		return "pd.csi.storage.gke.io"
	case azurePlugin:
		return "disk.csi.azure.com"
	case cinderPlugin:
		return "cinder.csi.openstack.org"
	case portworxPlugin:
		return "pxd.portworx.com"
	default:
		return ""
	}
}

// inTreeVolume returns the plugin and the name of such a volume, or "" for any other.
func inTreeVolume(v *v1.PersistentVolumeSource) (plugin, id string) {
	if v.Cinder != nil { // The only one whose type differs from that in a pod.
		return cinderPlugin, v.Cinder.VolumeID
	}
	return inTreeDisk(&v1.VolumeSource{
		AWSElasticBlockStore: v.AWSElasticBlockStore, GCEPersistentDisk: v.GCEPersistentDisk,
		AzureDisk: v.AzureDisk, PortworxVolume: v.PortworxVolume,
	})
}

// inTreeDisk is like inTreeVolume, for a volume in a pod's spec.
func inTreeDisk(v *v1.VolumeSource) (plugin, id string) {
	switch {
	case v.AWSElasticBlockStore != nil:
		return awsPlugin, v.AWSElasticBlockStore.VolumeID
	case v.GCEPersistentDisk != nil:
		return gcePlugin, v.GCEPersistentDisk.PDName
	case v.AzureDisk != nil:
		return azurePlugin, v.AzureDisk.DataDiskURI
	case v.Cinder != nil:
		return cinderPlugin, v.Cinder.VolumeID
	case v.PortworxVolume != nil:
		return portworxPlugin, v.PortworxVolume.VolumeID
	default:
		return "", ""
	}
}
