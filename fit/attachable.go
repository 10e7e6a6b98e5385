package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
)

// attachable is a volume that a CSI driver attaches to a node.
type attachable struct {
	driver string
	// A volume has a handle, or until it exists, is known by its claim.
	handle string
	claim  *v1.PersistentVolumeClaim
}

// attachables adds to list those that some pod's holdings need and list lacks.
func (m *model) attachables(list []attachable, namespace string, holds *holdings) []attachable {
	add := func(a attachable) {
		if a.driver != "" && !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	for _, ref := range holds.claims {
		if claim := m.claim(namespace, ref); claim != nil {
			add(m.attachableFor(claim))
		}
	}
	for i := range holds.disks {
		plugin, id := inTreeDisk(&holds.disks[i])
		add(attachable{driver: successorOf(plugin), handle: id})
	}
	return list
}

func (m *model) attachablesOf(pod *v1.Pod) []attachable {
	return m.attachables(nil, pod.Namespace, &holdings{claims: podclaims.Refs(pod), disks: disksOf(pod)})
}

// attachableFor gives no driver if the claim needs none, or if that is not known.
func (m *model) attachableFor(claim *v1.PersistentVolumeClaim) attachable {
	pv, exists := m.volume(claim.Spec.VolumeName)
	switch {
	case exists && pv.Spec.CSI != nil:
		return attachable{driver: pv.Spec.CSI.Driver, handle: pv.Spec.CSI.VolumeHandle}
	case exists:
		plugin, id := inTreeVolume(&pv.Spec.PersistentVolumeSource)
		return attachable{driver: successorOf(plugin), handle: id}
	case claim.Spec.VolumeName != "" && !m.isComplete(PersistentVolumes):
		return attachable{}
	}
	class, exists := m.class(volume.GetPersistentVolumeClaimClass(claim))
	switch {
	case !exists || class.Provisioner == volume.NotSupportedProvisioner:
		return attachable{}
	case successorOf(class.Provisioner) != "":
		return attachable{driver: successorOf(class.Provisioner), claim: claim}
	default:
		return attachable{driver: class.Provisioner, claim: claim}
	}
}

// ownAttachables returns those of the pod, by driver, with the drivers in order.
func (q *query) ownAttachables() (drivers []string, byDriver map[string][]attachable) {
	byDriver = map[string][]attachable{}
	for _, a := range q.attachablesOf(q.pod) {
		if byDriver[a.driver] == nil {
			drivers = append(drivers, a.driver)
		}
		byDriver[a.driver] = append(byDriver[a.driver], a)
	}
	return drivers, byDriver
}

// csiDriver returns what h's CSINode says of a driver, or nil if it is not installed.
func (h *host) csiDriver(name string) *storagev1.CSINodeDriver {
	if h.csiNode == nil {
		return nil
	}
	for i := range h.csiNode.Spec.Drivers {
		if d := &h.csiNode.Spec.Drivers[i]; d.Name == name {
			return d
		}
	}
	return nil
}
