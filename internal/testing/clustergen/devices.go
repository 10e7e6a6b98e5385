package clustergen

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	gpuDriver = podtest.GPUDriver
	// nicDriver's devices are attached over the network. From 1.36 one may be shared.
	nicDriver = "nic.example.com"
	// largeGPUs is a class with a selector of its own. From 1.36 it backs the resource tpu, which some nodes list too.
	largeGPUs                 = "large-gpus"
	tpu       v1.ResourceName = "example.com/tpu"
)

// hasDRA and hasLaterDRA are for what a version has by default.
func (g *generator) hasDRA() bool      { return g.Minor >= 34 }
func (g *generator) hasLaterDRA() bool { return g.Minor >= 36 }

// asksForAll picks the clusters that have requests for all devices. The others may have a pool that is not whole, on which such a request is an error.
func (g *generator) asksForAll() bool { return g.Seed%3 == 1 }

// freeDevice is one that no claim has yet.
type freeDevice struct {
	slice *resourcev1.ResourceSlice
	name  string
}

// addDevices adds classes, and the slices of about two thirds of the nodes.
func (g *generator) addDevices() {
	if !g.hasDRA() {
		return
	}
	large := podtest.DeviceClass(largeGPUs, gpuDriver)
	large.Spec.Selectors = append(large.Spec.Selectors, podtest.Selectors(`device.capacity["gpu.example.com"].memory.compareTo(quantity("40Gi")) >= 0`)...)
	if g.hasLaterDRA() {
		large.Spec.ExtendedResourceName = new(string(tpu))
	}
	g.add(large)
	g.add(podtest.DeviceClass(gpuDriver, gpuDriver))
	g.add(podtest.DeviceClass(nicDriver, nicDriver))
	for i := range g.Nodes {
		if g.chance(70) {
			g.addGPUs(nodeName(i))
		}
	}
	g.addNICs()
	for i := 0; g.Minor >= 37 && i < 1+g.Nodes/8; i++ {
		rule := &resourcev1.DeviceTaintRule{ObjectMeta: g.meta("", "rule")}
		rule.Spec.Taint = resourcev1.DeviceTaint{Key: "example.com/repair", Value: "yes", Effect: resourcev1.DeviceTaintEffectNoSchedule}
		rule.Spec.DeviceSelector = pick(g,
			&resourcev1.DeviceTaintSelector{Pool: new(g.someNode())}, &resourcev1.DeviceTaintSelector{Driver: new(gpuDriver), Pool: new(g.someNode()), Device: new("gpu-0")},
			&resourcev1.DeviceTaintSelector{Driver: new(nicDriver), Device: new("nic-0")}, nil)
		g.add(rule)
	}
}

func (g *generator) addGPUs(node string) {
	slice := podtest.GPUs(node, g.oneOf("t4", "a100", "a100"), pick(g, 0, 1, 2, 2, 4, 4))
	for i := range slice.Spec.Devices {
		device := &slice.Spec.Devices[i]
		device.Attributes["numa"] = resourcev1.DeviceAttribute{IntValue: new(g.Int64N(2))}
		device.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: g.quantity("16Gi", "80Gi", "80Gi")}}
		if g.hasLaterDRA() && g.chance(8) {
			effect := pick(g, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNone)
			device.Taints = []resourcev1.DeviceTaint{{Key: "example.com/overheated", Effect: effect}}
		}
	}
	all := []*resourcev1.ResourceSlice{slice}
	switch other := podtest.GPUs(node, "t4", 0); {
	case g.chance(6): // The driver has yet to delete a slice of the generation before.
		other = podtest.GPUs(node, "t4", 4)
		slice.Spec.Pool.Generation++
		other.Name += "-old"
		g.add(other)
	case g.hasLaterDRA() && !g.asksForAll() && g.chance(9): // Before 1.35, the scheduler uses the devices of a pool that is not whole.
		slice.Spec.Pool.ResourceSliceCount++
	case g.hasLaterDRA() && g.chance(12): // The devices are parts of one, which has room for three.
		counters := func(amount string) map[string]resourcev1.Counter {
			return map[string]resourcev1.Counter{"cores": {Value: resource.MustParse(amount)}}
		}
		other.Name += "-counters"
		other.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: counters("3")}}
		other.Spec.Pool.ResourceSliceCount, slice.Spec.Pool.ResourceSliceCount = 2, 2
		for i := range slice.Spec.Devices {
			slice.Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: counters(g.oneOf("1", "2"))}}
		}
		all = append(all, other)
	}
	for _, s := range all {
		g.add(s)
	}
	for _, device := range slice.Spec.Devices {
		g.freeDevices[node] = append(g.freeDevices[node], freeDevice{slice, device.Name})
	}
}

func (g *generator) addNICs() {
	for _, zone := range []string{"a", "b"} {
		slice := &resourcev1.ResourceSlice{ObjectMeta: g.meta("", "nics")}
		slice.Spec = resourcev1.ResourceSliceSpec{Driver: nicDriver, Pool: resourcev1.ResourcePool{Name: "zone-" + zone, Generation: 1, ResourceSliceCount: 1}}
		slice.Spec.Devices = []resourcev1.Device{{Name: "nic-0"}, {Name: "nic-1"}}
		inZone := &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{requires(v1.LabelTopologyZone, v1.NodeSelectorOpIn, zone)}}}}
		g.add(slice)
		if !g.hasLaterDRA() || zone == "a" {
			slice.Spec.NodeSelector = inZone
			continue
		}
		slice.Spec.PerDeviceNodeSelection = new(true)
		slice.Spec.Devices[0].NodeName = new(g.someNode())
		shared := &slice.Spec.Devices[1]
		shared.NodeSelector, shared.AllowMultipleAllocations = inZone, new(true)
		shared.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"bandwidth": {Value: resource.MustParse("10G")}}

		claim := podtest.DeviceClaim(g.meta("data", "share").Name, bandwidth("4G"))
		claim.Namespace, claim.UID = "data", types.UID(claim.Name)
		podtest.Allocate(claim, slice, nil, shared.Name)
		claim.Status.Allocation.Devices.Results[0].ShareID = new(types.UID("7f3a9c21-0b44-4e7d-9a10-5c2e8d6f1b37"))
		claim.Status.Allocation.Devices.Results[0].ConsumedCapacity = claim.Spec.Devices.Requests[0].Exactly.Capacity.Requests
		g.add(claim)
	}
}

func bandwidth(amount string) resourcev1.DeviceRequest {
	request := podtest.Devices(nicDriver, 1)
	request.Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"bandwidth": resource.MustParse(amount)}}
	return request
}

// holdDevice gives a running pod one of its node's devices, if any is free.
func (g *generator) holdDevice(pod *v1.Pod) {
	free := g.freeDevices[pod.Spec.NodeName]
	if len(free) == 0 {
		return
	}
	i := g.IntN(len(free))
	claim := g.addDeviceClaim(pod, resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{podtest.Devices(gpuDriver, 1)}})
	podtest.Allocate(claim, free[i].slice, pod, free[i].name)
	podtest.DeviceClaims(claim.Name)(pod)
	if g.chance(10) {
		claim.Spec.Devices.Requests[0].Exactly.AdminAccess, claim.Status.Allocation.Devices.Results[0].AdminAccess = new(true), new(true)
		return
	}
	g.freeDevices[pod.Spec.NodeName] = slices.Delete(free, i, i+1)
	g.allocated[pod.Namespace] = append(g.allocated[pod.Namespace], claim.Name)
}

func (g *generator) addDeviceClaim(pod *v1.Pod, spec resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: g.meta(pod.Namespace, "devices"), Spec: resourcev1.ResourceClaimSpec{Devices: spec}}
	g.add(claim)
	return claim
}

// askForDevices gives a waiting pod a claim that is shared, its own, made from a template, or of no use.
func (g *generator) askForDevices(pod *v1.Pod) {
	ref := v1.PodResourceClaim{Name: fmt.Sprint("devices-", len(pod.Spec.ResourceClaims))}
	switch shared := g.allocated[pod.Namespace]; {
	case len(shared) > 0 && len(pod.Spec.ResourceClaims) == 0 && g.chance(12):
		ref.ResourceClaimName = new(g.oneOf(shared...))
	case g.chance(50):
		claim := g.addDeviceClaim(pod, g.deviceClaim())
		ref.ResourceClaimName = &claim.Name
		if !g.IsQueued && g.chance(4) {
			claim.DeletionTimestamp, claim.Finalizers = new(metav1.Unix(1, 0)), []string{"example.com/hold"}
		}
	case !g.IsQueued && g.chance(5):
		ref.ResourceClaimName = new("missing")
	default:
		claim := g.addDeviceClaim(pod, g.deviceClaim())
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: g.meta(pod.Namespace, "template"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}}
		g.add(template)
		ref.ResourceClaimTemplateName = &template.Name
		pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, v1.PodResourceClaimStatus{Name: ref.Name, ResourceClaimName: &claim.Name})
		if g.IsQueued || g.chance(95) {
			claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}}
		}
	}
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, ref)
}

func (g *generator) deviceClaim() (claim resourcev1.DeviceClaim) {
	isConstrained := g.chance(20)
	for i := range pick(g, 1, 1, 1, 2) {
		request := g.deviceRequest(!isConstrained)
		if g.chance(15) {
			request = resourcev1.DeviceRequest{}
			for j := range 2 {
				// Before 1.36, the scheduler mistakes a later alternative that asks for all devices.
				r := g.deviceRequest(!isConstrained && (j == 0 || g.hasLaterDRA())).Exactly
				request.FirstAvailable = append(request.FirstAvailable, resourcev1.DeviceSubRequest{
					Name: fmt.Sprint("choice-", j), DeviceClassName: r.DeviceClassName, Selectors: r.Selectors,
					AllocationMode: r.AllocationMode, Count: r.Count, Tolerations: r.Tolerations, Capacity: r.Capacity,
				})
			}
		}
		request.Name = fmt.Sprint("request-", i)
		claim.Requests = append(claim.Requests, request)
	}
	if isConstrained {
		claim.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(gpuDriver + "/numa"))}}
	}
	return claim
}

// deviceRequest is told whether it may ask for all devices, since it is an error if those do not meet a constraint.
func (g *generator) deviceRequest(mayAskForAll bool) resourcev1.DeviceRequest {
	switch {
	case g.hasLaterDRA() && g.chance(8):
		return bandwidth(g.oneOf("2G", "8G"))
	case g.chance(10):
		return podtest.Devices(nicDriver, pick[int64](g, 1, 2))
	case g.chance(2):
		return podtest.Devices("absent", 1)
	}
	request := podtest.Devices(g.oneOf(gpuDriver, gpuDriver, largeGPUs), pick[int64](g, 1, 1, 1, 2, 2, 3))
	if g.chance(45) {
		request.Exactly.Selectors = podtest.Selectors(g.oneOf(
			podtest.OfModel("a100"), podtest.OfModel("t4"), `device.attributes['gpu.example.com']['numa'] == 1`,
			`device.capacity["gpu.example.com"].memory.isLessThan(quantity("20Gi"))`,
			`cel.bind(gpu, device.attributes["gpu.example.com"], gpu.numa == 0)`,
			`device.attributes["gpu.example.com"].uuid.endsWith("1-0")`,
		))
	}
	if g.hasLaterDRA() && g.chance(25) {
		request.Exactly.Tolerations = []resourcev1.DeviceToleration{pick(g,
			resourcev1.DeviceToleration{Operator: resourcev1.DeviceTolerationOpExists},
			resourcev1.DeviceToleration{Key: "example.com/repair", Operator: resourcev1.DeviceTolerationOpEqual, Value: g.oneOf("yes", "no")},
		)}
	}
	if mayAskForAll && g.asksForAll() && g.chance(15) {
		request.Exactly.AllocationMode, request.Exactly.Count = resourcev1.DeviceAllocationModeAll, 0
	}
	return request
}
