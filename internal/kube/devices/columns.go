package devices

import (
	"encoding/binary"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// columns has the devices of a plain pool, in a form that is quick to compare. A pool is plain if it is
// one whole slice on one node, whose devices are independent of each other and each for one claim.
type columns struct {
	// Each column has the encoded value of each device, in the slice's order. That is "" where a device has none.
	attributes, capacities map[resourcev1.QualifiedName][]string
}

// columnsOf returns nil unless the slices of a pool are plain.
func columnsOf(all []*resourcev1.ResourceSlice) *columns {
	if len(all) != 1 || !isPlain(all[0]) {
		return nil
	}
	devices := all[0].Spec.Devices
	t := &columns{map[resourcev1.QualifiedName][]string{}, map[resourcev1.QualifiedName][]string{}}
	put := func(table map[resourcev1.QualifiedName][]string, name resourcev1.QualifiedName, device int, value []byte) {
		if table[name] == nil {
			table[name] = make([]string, len(devices))
		}
		table[name][device] = "=" + string(value)
	}
	for i := range devices {
		for name, attribute := range devices[i].Attributes {
			encoded, _ := attribute.Marshal() // It has no field that could fail.
			put(t.attributes, name, i, encoded)
		}
		for name, capacity := range devices[i].Capacity {
			put(t.capacities, name, i, binary.AppendVarint(binary.AppendVarint(nil, capacity.Value.Value()), capacity.Value.MilliValue()))
		}
	}
	return t
}

func isPlain(slice *resourcev1.ResourceSlice) bool {
	if slice.Spec.NodeName == nil || slice.Spec.Pool.ResourceSliceCount != 1 || len(slice.Spec.SharedCounters) > 0 {
		return false
	}
	for i := range slice.Spec.Devices {
		if d := &slice.Spec.Devices[i]; len(d.Taints)+len(d.ConsumesCounters)+len(d.BindingConditions) > 0 || ptr.Deref(d.AllowMultipleAllocations, false) {
			return false
		}
	}
	return true
}

// appendRead appends the columns that r reads. One that no device has is nil.
func (t *columns) appendRead(out [][]string, r *reading) [][]string {
	for _, name := range r.attributes {
		out = append(out, t.attributes[name])
	}
	for _, name := range r.capacities {
		out = append(out, t.capacities[name])
	}
	return out
}

// appendDevice appends one device's value in each of some columns.
func appendDevice(out []byte, read [][]string, device int) []byte {
	for _, column := range read {
		if column == nil {
			out = append(out, 0)
		} else {
			out = appendText(out, column[device])
		}
	}
	return out
}
