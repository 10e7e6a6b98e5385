package devices

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// This file tells which nodes are sure to get the same answer from the allocator. Real devices all
// differ, in a UUID if in nothing else, so only what the pod's claims can read of them is compared.

// reading is the attributes and capacities that some claims can read.
type reading struct {
	// Each name is there with its domain and without, since a slice may leave out that of its own driver.
	attributes, capacities []resourcev1.QualifiedName
	// isAll is set if a selector may read any of them.
	isAll bool
}

// theAccess matches each word "device" in a selector. If that leads to one named attribute or capacity, it captures which of
// the two, the domain, the name in one of two places, and a sign that the name may be that of a method such as exists.
var theAccess = sync.OnceValue(func() *regexp.Regexp {
	const text = `\[\??["']([\w.-]+)["']\]`
	return regexp.MustCompile(`\bdevice\b(?:\.(driver|allowMultipleAllocations)\b|\.(attributes|capacity)` + text + `(?:` + text + `|\.\??(\w+)\s*([(/])?))?`)
})

func (r *reading) addSelector(expression string) {
	for _, match := range theAccess().FindAllStringSubmatch(expression, -1) {
		field, collection, domain, name, isCall := match[1], match[2], match[3], match[4]+match[5], match[6] != ""
		switch {
		case field != "":
		case collection == "" || isCall:
			r.isAll = true
		case collection == "attributes":
			addName(&r.attributes, domain+"/"+name)
		default:
			addName(&r.capacities, domain+"/"+name)
		}
	}
}

func (r *reading) addConstraints(constraints []resourcev1.DeviceConstraint) {
	for _, c := range constraints {
		addName(&r.attributes, string(ptr.Deref(c.MatchAttribute, ptr.Deref(c.DistinctAttribute, ""))))
	}
}

func (r *reading) addCapacities(wanted *resourcev1.CapacityRequirements) {
	for name := range ptr.Deref(wanted, resourcev1.CapacityRequirements{}).Requests {
		r.isAll = r.isAll || !strings.Contains(string(name), "/") // Its domain is that of whichever driver.
		addName(&r.capacities, string(name))
	}
}

func addName(names *[]resourcev1.QualifiedName, qualified string) {
	_, bare, _ := strings.Cut(qualified, "/")
	for _, name := range []resourcev1.QualifiedName{resourcev1.QualifiedName(qualified), resourcev1.QualifiedName(bare)} {
		if !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
}

// appendSignature appends what is equal for two sites only if the allocator answers them alike.
func (c *Check) appendSignature(out []byte, s site) []byte {
	for _, claim := range s.claims {
		out = appendText(out, string(claim.Resource))
	}
	for _, slice := range s.slices {
		p := c.inventory.pool(poolOf(slice))
		if c.reading.isAll || !isPlain(slice, p) {
			out = appendText(append(out, 'n'), slice.Name)
			for i := range slice.Spec.Devices {
				if ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) && reaches(&slice.Spec.Devices[i], s.node) {
					out = binary.AppendUvarint(append(out, 'r'), uint64(i))
				}
			}
			continue
		}
		// It matters how many devices of each sort are allocated, but not which.
		out = appendText(append(out, 's'), slice.Spec.Driver)
		var held []int
		for i := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[i]; p.holderOf(device.Name) == nil {
				out = c.reading.appendDevice(append(out, 'f'), device)
			} else {
				held = append(held, i)
			}
		}
		for _, i := range held {
			out = c.reading.appendDevice(append(out, 'h'), &slice.Spec.Devices[i])
		}
	}
	return out
}

// isPlain reports whether a slice is a whole pool on one node, whose devices are independent of each other and each for one claim.
func isPlain(slice *resourcev1.ResourceSlice, p pool) bool {
	if slice.Spec.NodeName == nil || len(p.slices) != 1 || slice.Spec.Pool.ResourceSliceCount != 1 || len(slice.Spec.SharedCounters) > 0 {
		return false
	}
	for i := range slice.Spec.Devices {
		if d := &slice.Spec.Devices[i]; len(d.Taints)+len(d.ConsumesCounters)+len(d.BindingConditions) > 0 || ptr.Deref(d.AllowMultipleAllocations, false) {
			return false
		}
	}
	return true
}

func (r *reading) appendDevice(out []byte, device *resourcev1.Device) []byte {
	for _, name := range r.attributes {
		attribute, has := device.Attributes[name]
		if !has {
			out = append(out, 0)
			continue
		}
		size := attribute.Size()
		out = binary.AppendUvarint(out, uint64(size+1))
		out = slices.Grow(out, size)[:len(out)+size]
		_, _ = attribute.MarshalToSizedBuffer(out) // It fills the end of a buffer that is large enough.
	}
	for _, name := range r.capacities {
		capacity, has := device.Capacity[name]
		if !has {
			out = append(out, 0)
			continue
		}
		out = binary.AppendVarint(binary.AppendVarint(append(out, 1), capacity.Value.Value()), capacity.Value.MilliValue())
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}
