package fit

import (
	"encoding/json"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
)

// driver is what the rules need of a CSIDriver.
type driver struct{ reportsCapacity, mustBeInstalled bool }

func driverOf(d *storagev1.CSIDriver) driver {
	// The field is newer than v0.34, which a host may pin, so it is read from the
	// JSON. A struct of plain fields survives both calls.
	var newer struct {
		PreventPodSchedulingIfMissing bool `json:"preventPodSchedulingIfMissing"`
	}
	encoded, _ := json.Marshal(d.Spec)
	_ = json.Unmarshal(encoded, &newer)
	return driver{reportsCapacity: ptr.Deref(d.Spec.StorageCapacity, false), mustBeInstalled: newer.PreventPodSchedulingIfMissing}
}

// checkCSIDrivers keeps the pod off the nodes that lack a driver of its volumes,
// if that driver asks for this.
func checkCSIDrivers(q *query) filter {
	var filters []filter
	drivers, _ := q.ownAttachables()
	for _, name := range drivers {
		d, known := q.drivers.get(name)
		if d.mustBeInstalled || (!known && !q.complete.Has(CSIDrivers)) {
			filters = append(filters, q.requireDriver(name, known))
		}
	}
	return allOf(filters)
}

func (q *query) requireDriver(name string, known bool) filter {
	knowsCSINodes := q.complete.Has(CSINodes)
	noDrivers, noCSINodes := notRead(CSIDrivers), notRead(CSINodes)
	return func(h *host, f *findings) {
		switch {
		case h.csiDriver(name) != nil:
		case !known:
			f.skip(noDrivers)
		case h.csiNode == nil && !knowsCSINodes:
			f.skip(noCSINodes)
		default:
			f.block(outOfUse, func() Blocker {
				return Blocker{Code: VolumeLimit, Detail: "the volume's CSI driver is not installed on the node", Object: "CSIDriver/" + name}
			})
		}
	}
}
