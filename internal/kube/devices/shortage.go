package devices

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// Fault says why a node's devices will not do. The package fit has each under the same name.
type Fault string

// The faults. Counting finds the first five, each only where those before it do not apply.
const (
	NotPublished Fault = "NotPublished"
	NoMatch      Fault = "NoMatch"
	TooLarge     Fault = "TooLarge"
	Tainted      Fault = "Tainted"
	InUse        Fault = "InUse"
	Invalid      Fault = "Invalid"
)

func (f Fault) remoteness() int {
	return slices.Index([]Fault{"", InUse, Tainted, TooLarge, NoMatch, NotPublished}, f)
}

// Shortage is what a pod's claims lack on some sort of node.
type Shortage struct {
	Fault Fault
	Claim Claim
	// Request is the one at fault, if any single one is.
	Request Request
	// Needs is how many devices that asks for, and Free how many it could have. Both are 0 if no count shows the fault.
	Needs, Free int
}

// found is a device in its slice.
type found struct {
	slice *resourcev1.ResourceSlice
	index int
	*resourcev1.Device
}

// survey divides a node's devices for one request. Each list is a part of the one before.
type survey struct {
	ofClass, matching, untainted, free []found
	// err is from the first selector that could not be evaluated.
	err error
}

func (c *Check) survey(s site, r Request) (v survey) {
	selects := func(expressions []string, d found) bool {
		return !slices.ContainsFunc(expressions, func(expression string) bool {
			matches, err := c.selects(expression, d)
			if v.err == nil {
				v.err = err
			}
			return !matches
		})
	}
	keep := func(devices []found, wanted func(found) bool) []found {
		return slices.DeleteFunc(slices.Clone(devices), func(d found) bool { return !wanted(d) })
	}
	ofClass, own := c.classSelectors(r), Expressions(r.Selectors)
	v.ofClass = keep(s.devices(), func(d found) bool { return selects(ofClass, d) })
	v.matching = keep(v.ofClass, func(d found) bool { return selects(own, d) && !isTooSmall(d, r) })
	v.untainted = keep(v.matching, func(d found) bool { return untolerated(d.Device, r) == nil })
	v.free = keep(v.untainted, func(d found) bool {
		return ptr.Deref(r.AdminAccess, false) || ptr.Deref(d.AllowMultipleAllocations, false) || c.holderOf(d) == nil
	})
	return v
}

// isTooSmall reports whether a device has less of some capacity than a request asks of it.
func isTooSmall(d found, r Request) bool {
	for name, wanted := range r.capacities() {
		if has, isStated := d.Capacity[name]; isStated && has.Value.Cmp(wanted) < 0 {
			return true
		}
	}
	return false
}

func (c *Check) holderOf(d found) *resourcev1.ResourceClaim {
	return c.inventory.pool(poolOf(d.slice)).holderOf(d.Name)
}

// devices returns those that the node can reach, less those of a pool's older generations.
func (s site) devices() (devices []found) {
	for _, slice := range s.slices {
		if slices.ContainsFunc(s.slices, func(other *resourcev1.ResourceSlice) bool {
			return poolOf(other) == poolOf(slice) && other.Spec.Pool.Generation > slice.Spec.Pool.Generation
		}) {
			continue
		}
		for i := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[i]; !ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) || reaches(device, s.node) {
				devices = append(devices, found{slice, i, device})
			}
		}
	}
	return devices
}

func reaches(device *resourcev1.Device, node *v1.Node) bool {
	if device.NodeSelector == nil {
		return ptr.Deref(device.AllNodes, false) || ptr.Deref(device.NodeName, "") == node.Name
	}
	matches, _ := corev1helper.MatchNodeSelectorTerms(node, device.NodeSelector) // An invalid selector matches none.
	return matches
}

// untolerated returns the first taint that keeps a device from a request, or nil.
func untolerated(device *resourcev1.Device, r Request) *resourcev1.DeviceTaint {
	for i, taint := range device.Taints {
		forbids := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		if forbids && !slices.ContainsFunc(r.Tolerations, func(t resourcev1.DeviceToleration) bool {
			return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) &&
				(t.Operator == resourcev1.DeviceTolerationOpExists || t.Value == taint.Value)
		}) {
			return &device.Taints[i]
		}
	}
	return nil
}

// count returns the shortage of the request that is furthest from being met, if one cannot be met even by itself.
func (c *Check) count(s site) (worst Shortage) {
	for _, claim := range s.claims {
		for _, alternatives := range claim.Requests() {
			var nearest Shortage
			for i, r := range alternatives {
				if shortage := c.survey(s, r).shortage(claim, r); i == 0 || shortage.Fault.remoteness() < nearest.Fault.remoteness() {
					nearest = shortage
				}
			}
			if nearest.Fault.remoteness() > worst.Fault.remoteness() {
				worst = nearest
			}
		}
	}
	return worst
}

func (v survey) shortage(claim Claim, r Request) Shortage {
	s := Shortage{Claim: claim, Request: r, Needs: int(r.Count), Free: len(v.free)}
	if r.AllocationMode == resourcev1.DeviceAllocationModeAll {
		if s.Needs = max(1, len(v.matching)); r.Capacity != nil { // It then asks only for those that are large enough.
			s.Needs = 1
		}
	}
	switch {
	case len(v.ofClass) == 0:
		s.Fault = NotPublished
	case len(v.matching) == 0:
		s.Fault = NoMatch
	case len(v.matching) < s.Needs:
		s.Fault = TooLarge
	case len(v.untainted) < s.Needs:
		s.Fault = Tainted
	case len(v.free) < s.Needs:
		s.Fault = InUse
	}
	return s
}

// combination is the shortage of claims that cannot be met together, or within their constraints.
func (c *Check) combination(s site, fitsWhenIdle bool) Shortage {
	shortage := c.shortageOfAll(s, TooLarge)
	switch {
	case fitsWhenIdle:
		shortage.Fault = InUse
	case c.partialSlice(s) != nil:
		shortage.Fault = NotPublished
	}
	return shortage
}

// failure is the shortage of claims on which the allocator fails.
func (c *Check) failure(s site) Shortage {
	for _, claim := range s.claims {
		for _, r := range slices.Concat(claim.Requests()...) {
			if c.survey(s, r).err != nil {
				return Shortage{Fault: Invalid, Claim: claim, Request: r}
			}
		}
	}
	return c.shortageOfAll(s, Invalid)
}

// shortageOfAll is for a fault that is no single request's. It names the first that could be met by itself.
func (c *Check) shortageOfAll(s site, fault Fault) Shortage {
	for _, claim := range s.claims {
		for _, r := range slices.Concat(claim.Requests()...) {
			if c.survey(s, r).shortage(claim, r).Fault == "" {
				return Shortage{Fault: fault, Claim: claim, Request: r}
			}
		}
	}
	shortage := c.count(s)
	shortage.Fault, shortage.Needs, shortage.Free = fault, 0, 0
	return shortage
}

// partialSlice returns a slice of a pool that the driver has published only in part, or nil.
func (c *Check) partialSlice(s site) *resourcev1.ResourceSlice {
	for _, slice := range s.slices {
		count := int64(0)
		for _, other := range c.inventory.pool(poolOf(slice)).slices {
			if other.Spec.Pool.Generation == slice.Spec.Pool.Generation {
				count++
			}
		}
		if count != slice.Spec.Pool.ResourceSliceCount {
			return slice
		}
	}
	return nil
}
