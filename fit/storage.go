package fit

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Claims yields the PersistentVolumeClaims, in no fixed order. They must not be modified.
func (c *Cluster) Claims() iter.Seq[*v1.PersistentVolumeClaim] { return c.snapshot().claims.values() }

// Volumes is like [Cluster.Claims], for the PersistentVolumes.
func (c *Cluster) Volumes() iter.Seq[*v1.PersistentVolume] { return c.snapshot().volumes.values() }

// StorageClasses is like [Cluster.Claims], for the StorageClasses.
func (c *Cluster) StorageClasses() iter.Seq[*storagev1.StorageClass] {
	return c.snapshot().classes.values()
}
