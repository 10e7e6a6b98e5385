package fit

import (
	"reflect"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// driver is what the rules need of a CSIDriver.
type driver struct{ reportsCapacity, mustBeInstalled bool }

func (m *model) driver(name string) (_ driver, exists bool) {
	d, exists := store.Get[*storagev1.CSIDriver](&m.objects, "", name)
	if !exists {
		return driver{}, false
	}
	// The field is newer than v0.34, which a host may pin, so it is looked up by name.
	var mustBeInstalled *bool
	if field := reflect.ValueOf(&d.Spec).Elem().FieldByName("PreventPodSchedulingIfMissing"); field.IsValid() {
		mustBeInstalled, _ = reflect.TypeAssert[*bool](field)
	}
	return driver{reportsCapacity: ptr.Deref(d.Spec.StorageCapacity, false), mustBeInstalled: ptr.Deref(mustBeInstalled, false)}, true
}

// checkCSIDrivers keeps the pod off the nodes that lack a driver of its volumes,
// if that driver asks for this.
func checkCSIDrivers(q *query) filter {
	var filters []filter
	drivers, _ := q.ownAttachables()
	for _, name := range drivers {
		d, known := q.driver(name)
		if d.mustBeInstalled || (!known && !q.isComplete(CSIDrivers)) {
			filters = append(filters, q.requireDriver(name, known))
		}
	}
	return allOf(filters)
}

func (q *query) requireDriver(name string, known bool) filter {
	knowsCSINodes := q.isComplete(CSINodes)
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
				return Blocker{
					Code:    VolumeLimit,
					Detail:  "the volume's CSI driver is not installed on the node",
					Object:  "CSIDriver/" + name,
					Subject: Subject{Driver: name},
				}
			})
		}
	}
}
