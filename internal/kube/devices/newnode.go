package devices

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// Summary is equal for nodes whose slices seem to be of the same hardware: as many devices of each driver, of the same model and size.
func Summary(all []*resourcev1.ResourceSlice) (summary string) {
	for _, slice := range all {
		devices := slice.Spec.Devices
		if len(devices) == 0 {
			continue
		}
		summary += fmt.Sprintf("%q %d", slice.Spec.Driver, len(devices))
		for _, name := range slices.Sorted(maps.Keys(devices[0].Attributes)) {
			value := devices[0].Attributes[name].StringValue
			if value != nil && !nodeset.IsSerial(*value) && textOf(devices[len(devices)-1].Attributes[name]) == *value {
				summary += fmt.Sprintf(" %q=%q", name, *value)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(devices[0].Capacity)) {
			summary += fmt.Sprintf(" %q=%s", name, new(devices[0].Capacity[name].Value))
		}
	}
	return summary
}

// CountTaints returns how many taints the driver has put on the devices of some slices.
func CountTaints(all []*resourcev1.ResourceSlice) (count int) {
	for _, slice := range all {
		for i := range slice.Spec.Devices {
			count += len(slice.Spec.Devices[i].Taints)
		}
	}
	return count
}

// CopyFor returns one node's slice as its driver would publish it on another, in a pool of that node's own.
func CopyFor(node string, slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	copied := &resourcev1.ResourceSlice{Spec: slice.Spec}
	copied.Name = slice.Name + "-on-" + node
	copied.Spec.NodeName = &node
	copied.Spec.Pool.Name += "-on-" + node
	return copied
}
